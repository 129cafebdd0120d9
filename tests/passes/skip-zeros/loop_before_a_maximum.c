// Where the constant wins, the loop's adjoint is zero and its replay is skipped.
// RUN: adjit explain %s f 'ReverseSplit, Duplicated, Const, Active'
// NEEDS: skip-zeros
double f(const double *x, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i] * x[i];
  return sum > 1 ? sum : 1;
}

// CHECK: function @f.root.replay(
// CHECK: [[ANY:%[0-9]+]]: i1 = NONZERO
// CHECK-NEXT: = IF only_saves_time [[ANY]]
// CHECK-NEXT: = LOOP
