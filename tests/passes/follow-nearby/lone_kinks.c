// A rectifier and a clamp cost nothing.
// RUN: adjit explain %s f 'Reverse, Const, Duplicated, Active'
// UNCHANGED: no two of these kinks meet
#include <math.h>
double f(long n, const double *x) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += (x[i] > 0 ? x[i] : 0) + fmin(fmax(x[i], -1), 1) + fabs(x[i] - 0.5);
  return sum;
}

// CHECK-NOT: value_of
