// clang counts in 64 bits here, but compares only the low 32 with the bound. The loop still has a count.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Const, Active'
double f(const double *x, int first, int last) {
  double product = 1;
#pragma clang loop unroll(disable)
  for (int i = first; i <= last; i++) product *= x[i];
  return product;
}

// CHECK: = LOOP %
// CHECK-NOT: = CONTINUE
