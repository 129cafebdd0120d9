// Thirty steps of conjugate gradients on a sparse matrix in compressed rows, whose entries depend on x.
// sizes: 4000 30 0
// x: 4000 0.5 1.5
// data: 4000 -1 1
#include <stdlib.h>

static double dot(long n, const double *a, const double *b) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

double f(long n, long steps, long unused, const double *x, const double *data) {
  int *starts = malloc((n + 1) * sizeof *starts), *columns = malloc(5 * n * sizeof *columns), count = 0;
  double *values = malloc(5 * n * sizeof *values), *u = calloc(n, sizeof *u);
  double *r = malloc(n * sizeof *r), *p = malloc(n * sizeof *p), *q = malloc(n * sizeof *q);
  for (long i = 0; i < n; i++) {
    starts[i] = count, r[i] = p[i] = data[i];
    for (long k = 0; k < 5; k++) {
      const long j = i + (long[]){-63, -1, 0, 1, 63}[k];
      if (j >= 0 && j < n)
        columns[count] = (int)j, values[count++] = j == i ? 6.1 + x[i] : -(x[i] + x[j]) / 2;
    }
  }
  starts[n] = count;
  double rr = dot(n, r, r);
  for (long step = 0; step < steps; step++) {
    for (long i = 0; i < n; i++) {
      double sum = 0;
      for (int k = starts[i]; k < starts[i + 1]; k++) sum += values[k] * p[columns[k]];
      q[i] = sum;
    }
    const double alpha = rr / dot(n, p, q), before = rr;
    for (long i = 0; i < n; i++) u[i] += alpha * p[i], r[i] -= alpha * q[i];
    rr = dot(n, r, r);
    for (long i = 0; i < n; i++) p[i] = r[i] + rr / before * p[i];
  }
  const double compliance = dot(n, u, data);
  free(starts), free(columns), free(values), free(u), free(r), free(p), free(q);
  return compliance;
}
