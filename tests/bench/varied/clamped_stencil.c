// A five-point stencil whose neighbours are clamped at the edges.
// sizes: 200 0 0
// x: 40000 0 1
// data: 40000 0 1
#include <stdlib.h>

double f(long n, long unused, long unused_too, const double *x, const double *data) {
  double *rate = calloc(n * n, sizeof *rate), total = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      const long up = i > 0 ? i - 1 : i, down = i < n - 1 ? i + 1 : i, left = j > 0 ? j - 1 : j,
                 right = j < n - 1 ? j + 1 : j;
      const double here = x[i * n + j];
      rate[i * n + j] = x[up * n + j] + x[down * n + j] + x[i * n + left] + x[i * n + right] - 4 * here +
                        data[i * n + j] * here * here;
    }
  for (long i = 1; i < n; i++) total += rate[i * n + i / 2];
  free(rate);
  return total;
}
