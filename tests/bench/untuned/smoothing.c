// Steps of nonlinear diffusion of an image in single precision, with 32-bit indices.
// sizes: 96 12 0
// x: 9216 0 1
// data: 9216 0 1
// precision: single
#include <stdlib.h>

static float flow(float difference) { return difference / (1 + (difference * difference)); }

double f(long size, long steps, long unused, const double *x, const double *target) {
  const int n = (int)size;
  float *image = malloc(size * size * sizeof *image), *change = calloc(size * size, sizeof *change);
  double misfit = 0;
  for (int i = 0; i < n * n; i++) image[i] = (float)x[i];
  for (int step = 0; step < steps; step++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        const int at = (i * n) + j;
        change[at] = flow(image[at - 1] - image[at]) + flow(image[at + 1] - image[at]) +
                     flow(image[at - n] - image[at]) + flow(image[at + n] - image[at]);
      }
    for (int i = 0; i < n * n; i++) image[i] += 0.2F * change[i];
  }
  for (int i = 0; i < n * n; i++) misfit += (image[i] - target[i]) * (image[i] - target[i]);
  free(image), free(change);
  return misfit;
}
