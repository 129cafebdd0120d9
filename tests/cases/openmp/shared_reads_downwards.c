// Every thread reads the same weights, downwards, with gaps, and over several strips of a long loop.
// x: 0.3 1.2 -0.7
// outputs: 2
// flags: -fopenmp
// link: -fopenmp
#include <math.h>
#include <stdlib.h>

long rows = 12, length = 1100;

void f(const double *x, double *y) {
  const long n = rows, m = length;
  double *weights = malloc(sizeof *weights * ((2 * m) + n)), shared = 0, sliding = 0;
  for (long j = 0; j < (2 * m) + n; j++) weights[j] = sin(x[j % 3] + (0.01 * (double)j));
#pragma omp parallel for num_threads(3) reduction(+ : shared, sliding)
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < m; j++) shared += weights[2 * (m - j)] * (double)(i + j) * 1e-5;
    for (long j = 0; j < m; j++) sliding += weights[i + m - j] * weights[i + m - j] * (double)j * 1e-5;
  }
  y[0] = shared;
  y[1] = sliding;
  free(weights);
}
