// Once its size is known clang dissolves the array, but still saves and restores the stack around it.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, None'
// NEEDS: reuse
static void pairs(const double *x, double *y, long n, int width) {
  for (long i = 0; i < n; i++) {
    double sums[width];
    for (int k = 0; k < width; k++) sums[k] = 0;
    for (long j = 0; j < n; j++)
      for (int k = 0; k < width; k++) sums[k] += x[i + k] * x[j];
    for (int k = 0; k < width; k++) y[(i * width) + k] = sums[k];
  }
}
void f(const double *x, double *y, long n) { pairs(x, y, n, 2); }

// CHECK-NOT: = LOOP
// CHECK: @llvm.stacksave
// CHECK: = LOOP
