// Each sample clears one half of a block and reads the other, which was filled before the loop.
// x: 0.3 0.9 0.5 0.7 0.2 0.8 0.6
// outputs: 1
// flags: -fno-unroll-loops -fno-vectorize
#include <stdlib.h>
#include <string.h>

static volatile long samples = 37, half = 4;

void f(const double *x, double *y) {
  const long n = samples, m = half;
  double *work = calloc(2 * m, sizeof *work), sum = 0;
  for (long j = 0; j < m; j++) work[m + j] = 0.1 * (double)j;
  for (int i = 0; i < (int)n; i += (int)(1 + m % 3)) {
    double u = 0.01 * i, v = 0.3 * x[i * 5 % 7];
    memset(work, 0, m * sizeof *work);
    for (long j = 1; j < m; j++) u += 0.37 * work[m + j];
    for (long j = 0; j != m; j++) {
      u = 0.7 * u + 0.1;
      if (v > 0.2) {
        v = 0.7 * v + 0.3 * x[j + 2] * u;
        u = 0.7 * u + 0.3 * x[j / 2] * v;
      }
    }
    sum += u * v;
  }
  free(work);
  y[0] = sum * sum;
}
