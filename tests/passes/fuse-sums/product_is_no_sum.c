// The adjoint of a product's factor depends on all the later iterations.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Active' -X-ffast-math
// UNCHANGED: no iteration can be replayed at once
double f(const double *x, long n) {
  double product = 1;
  for (long i = 0; i < n; i++) product *= __builtin_sin(x[i]);
  return product;
}

// CHECK: = LOOP %
