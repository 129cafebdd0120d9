// Every iteration's vector has the same size, so one serves them all.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Const, Active'
// NEEDS: reuse
#include <vector>

extern "C" double f(const double *x, long n, long m) {
  double sum = 0;
  for (long i = 0; i < n; i++) {
    std::vector<double> squares(m);
    for (long j = 0; j < m; j++) squares[j] = x[i + j] * x[i + j];
    for (long j = 0; j < m; j++) sum += squares[j] * squares[m - 1 - j];
  }
  return sum;
}

// CHECK-NOT: = LOOP
// CHECK: @_Znwm
// CHECK: = LOOP
