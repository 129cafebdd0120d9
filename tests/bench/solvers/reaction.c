// Steady diffusion along a rod, with a source in each cell and an exponential sink.
// sizes: 100 0 0
// larger: 220 0 0
// x: 100 0.5 4
// data: 100 0 1
#include "newton.h"

static void residual(size_t n, const double *u, double *r, void *sources) {
  for (size_t i = 0; i < n; i++)
    r[i] =
        2 * u[i] - (i ? u[i - 1] : 0) - (i + 1 < n ? u[i + 1] : 0) + exp(u[i]) - ((const double *)sources)[i];
}

static void find_jacobian(int n, const double *h, const double *r, const double *parameters,
                          double *jacobian) {
  for (int i = 0; i < n; i++) {
    jacobian[i * n + i] = 2 + exp(h[i]);
    if (i) jacobian[i * n + i - 1] = jacobian[(i - 1) * n + i] = -1;
  }
}
