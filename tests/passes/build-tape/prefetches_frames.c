// A product's adjoints aren't known before its calls, so this recursion has a frame for each.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Active'
// NEEDS: prefetch
static double product(const double *x, long n) {
  return n == 1 ? x[0] : product(x, n / 2) * product(x + n / 2, n - n / 2);
}
double f(const double *x, long n) { return product(x, n); }

// CHECK: function @product.replay
// CHECK: @llvm.prefetch
