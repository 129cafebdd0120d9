// A pattern that active numbers have decided is safe to follow at a zero load.
// x: 0.7 -0.4 0.9 1.5
// x: 0 0 0.9 1.5
// outputs: 3
#include <math.h>
#include <stdlib.h>

static volatile int size = 3;

void f(const double *x, double *y) {
  const int n = size;
  int *starts = malloc((n + 1) * sizeof *starts), *rows = malloc(n * n * sizeof *rows), count = 0;
  double *values = malloc(n * n * sizeof *values);
  for (int j = 0; j < n; j++) {
    starts[j] = count;
    for (int i = j + 1; i < n; i++) {
      const double entry = x[3] * (2 + j - i);
      if (fabs(entry) > 0.1) rows[count] = i, values[count++] = entry;
    }
    y[j] = x[j];
  }
  starts[n] = count;
  for (int j = 0; j < n; j++)
    if (y[j] != 0)
      for (int k = starts[j]; k < starts[j + 1]; k++) y[rows[k]] -= y[j] * values[k];
  free(starts), free(rows), free(values);
}
