// The reference BLAS and LINPACK skip work for zeros and ones. Inputs: alpha, beta, a vector, a matrix and a
// second vector.
// x: 0.7 -0.4 0.3 0.9 1.1 0.2 -0.5 1.3 0.6 0.8
// x: 0 1 0.3 0.9 1.1 0.2 -0.5 1.3 0.6 0.8
// x: 0 0 0 0.9 1.1 0 -0.5 1.3 0.6 0.8
// x: 0.7 1 0 0 1.1 0.2 0 1.3 0 0
// outputs: 10
// flags: -fno-unroll-loops -fno-vectorize
static volatile int size = 2;

static void axpy(int n, double a, const double *x, double *y) {
  if (n <= 0 || a == 0) return;
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}

static void gemv(int n, double alpha, const double *a, const double *x, double beta, double *y) {
  if (n == 0 || (alpha == 0 && beta == 1)) return;
  if (beta != 1) {
    if (beta == 0)
      for (int i = 0; i < n; i++) y[i] = 0;
    else
      for (int i = 0; i < n; i++) y[i] *= beta;
  }
  if (alpha == 0) return;
  for (int j = 0; j < n; j++)
    if (x[j] != 0)
      for (int i = 0; i < n; i++) y[i] += alpha * x[j] * a[(j * n) + i];
}

static void gemm(int n, double alpha, const double *a, double beta, double *c) {
  if (alpha == 0) {
    for (int i = 0; i < n * n; i++) c[i] = beta == 0 ? 0 : beta * c[i];
    return;
  }
  for (int j = 0; j < n; j++) {
    for (int i = 0; i < n; i++) c[(j * n) + i] *= beta;
    for (int k = 0; k < n; k++) axpy(n, alpha * a[(j * n) + k], &a[k * n], &c[j * n]);
  }
}

static void trsv(int n, const double *a, double *x) {
  for (int j = 0; j < n; j++) {
    if (x[j] == 0) continue;
    x[j] /= a[(j * n) + j];
    for (int i = j + 1; i < n; i++) x[i] -= x[j] * a[(j * n) + i];
  }
}

void f(const double *x, double *y) {
  const int n = size;
  for (int i = 0; i < n; i++) y[i] = y[2 + i] = x[8 + i], y[4 + i] = x[2 + i];
  for (int i = 0; i < n * n; i++) y[6 + i] = x[2 + i];
  axpy(n, x[0], &x[2], y);
  gemv(n, x[0], &x[4], &x[2], x[1], &y[2]);
  trsv(n, &x[4], &y[4]);
  gemm(n, x[0], &x[4], x[1], &y[6]);
}
