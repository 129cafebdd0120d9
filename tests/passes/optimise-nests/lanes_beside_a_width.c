// The function's own arithmetic is most of the work here, so a wide derivative's loop gets lanes too.
// RUN: adjit explain %s f 'Reverse, 8, Duplicated, Const, Const, Active' -X-ffast-math
// NEEDS: vectorise
#include <math.h>
double f(const double *x, const double *samples, long count) {
  double total = 0;
  for (long i = 0; i < count; i++) total += exp(*x / samples[i]) / sqrt(samples[i]);
  return total;
}

// CHECK: = LOOP lanes=4
// CHECK: = MATH exp
// CHECK: = T_SCALE
