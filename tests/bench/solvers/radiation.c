// Chandrasekhar's H-equation, with an albedo for each unknown. Every equation reads every unknown.
// sizes: 100 0 0
// larger: 220 0 0
// x: 100 0.7 0.99
// data: 100 1 2
#include "newton.h"

static double weight(int n, int i, int j) { return (i + 0.5) / (2.0 * n * (i + j + 1)); }

static void residual(size_t n, const double *h, double *r, void *albedos) {
  const double *c = albedos;
  for (int i = 0; i < (int)n; i++) {
    double sum = 0;
    for (int j = 0; j < (int)n; j++) sum += weight((int)n, i, j) * h[j];
    r[i] = h[i] - 1 / (1 - c[i] * sum);
  }
}

static void find_jacobian(int n, const double *h, const double *r, const double *parameters,
                          double *jacobian) {
  for (int i = 0; i < n; i++) {
    const double factor = parameters[i] * (h[i] - r[i]) * (h[i] - r[i]);
    for (int j = 0; j < n; j++) jacobian[i * n + j] = -factor * weight(n, i, j);
    jacobian[i * n + i] += 1;
  }
}
