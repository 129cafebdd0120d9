// Layers of a network on a batch, with the weights and all the activations as slices of one block.
// sizes: 64 96 4
// x: 36864 -0.15 0.15
// data: 6144 -1 1
#include <stdlib.h>
#include <string.h>

static void layer(long rows, long n, const double *w, const double *in, double *out) {
  for (long r = 0; r < rows; r++)
    for (long o = 0; o < n; o++) {
      double sum = 0;
      for (long i = 0; i < n; i++) sum += in[r * n + i] * w[o * n + i];
      out[r * n + o] = sum / (1 + sum * sum);
    }
}

double f(long rows, long n, long depth, const double *x, const double *data) {
  double *block = malloc((depth * n + (depth + 1) * rows) * n * sizeof *block),
         *values = block + depth * n * n, sum = 0;
  memcpy(block, x, depth * n * n * sizeof *x);
  memcpy(values, data, rows * n * sizeof *x);
  for (long l = 0; l < depth; l++)
    layer(rows, n, block + l * n * n, values + l * rows * n, values + (l + 1) * rows * n);
  for (long i = 0; i < rows * n; i++) sum += values[depth * rows * n + i] * data[i];
  free(block);
  return sum;
}
