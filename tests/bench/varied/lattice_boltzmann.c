// Nine-velocity lattice Boltzmann flow in a box, with two buffers that swap.
// sizes: 64 30 0
// x: 4096 0.9 1.1
// data: 4096 0 1
#include <stdlib.h>

static const int across[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, up[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const double share[9] = {4. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 36, 1. / 36, 1. / 36, 1. / 36};

static void step(long n, const double *restrict from, double *restrict to) {
  for (long i = 1; i + 1 < n; i++)
    for (long j = 1; j + 1 < n; j++) {
      double in[9], density = 0, u = 0, v = 0;
      for (int k = 0; k < 9; k++) {
        in[k] = from[(k * n + i - up[k]) * n + j - across[k]];
        density += in[k], u += across[k] * in[k], v += up[k] * in[k];
      }
      u /= density, v /= density;
      for (int k = 0; k < 9; k++) {
        const double along = across[k] * u + up[k] * v;
        const double rest =
            share[k] * density * (1 + 3 * along + 4.5 * along * along - 1.5 * (u * u + v * v));
        to[(k * n + i) * n + j] = in[k] + 1.2 * (rest - in[k]);
      }
    }
}

double f(long n, long steps, long unused, const double *x, const double *data) {
  double *a = malloc(9 * n * n * sizeof *a), *b = malloc(9 * n * n * sizeof *b), sum = 0;
  for (int k = 0; k < 9; k++)
    for (long i = 0; i < n * n; i++) a[k * n * n + i] = b[k * n * n + i] = share[k] * x[i];
  for (long t = 0; t < steps; t++) {
    step(n, a, b);
    double *swap = a;
    a = b, b = swap;
  }
  for (long i = 0; i < n * n; i++) sum += data[i] * a[n * n + i];
  free(a), free(b);
  return sum;
}
