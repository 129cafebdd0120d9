// A vector's lanes are read and written at indices that only the run knows.
// x: 0.53 -1.21 0.87 1.43 2.5
// x: -0.71 0.62 1.31 0.23 7.5
// outputs: 4
typedef double four __attribute__((vector_size(32)));

void f(const double *x, double *y) {
  const int n = (int)x[4];
  four v = {x[0], x[1], x[2], x[3]};
  for (int i = 0; i < n; i++) {
    v[(i + n) & 3] = v[i & 3] * v[(3 * i + 1) & 3] + x[1];
    v = v * 0.5 + v * v * 0.25;
  }
  for (int i = 0; i < 4; i++) y[i] = v[i];
}
