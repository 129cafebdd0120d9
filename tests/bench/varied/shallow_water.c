// Shallow water in one dimension with Rusanov's flux, on an array of structs.
// sizes: 1000 200 0
// x: 1000 1 1.2
// data: 1000 1 1.2
#include <math.h>
#include <stdlib.h>

typedef struct {
  double h, q;
} cell;

static cell flux(cell a, cell b) {
  const double speed = fmax(fabs(a.q / a.h) + sqrt(9.81 * a.h), fabs(b.q / b.h) + sqrt(9.81 * b.h));
  return (cell){(a.q + b.q - speed * (b.h - a.h)) / 2,
                (a.q * a.q / a.h + b.q * b.q / b.h + 4.905 * (a.h * a.h + b.h * b.h) - speed * (b.q - a.q)) /
                    2};
}

double f(long n, long steps, long unused, const double *x, const double *data) {
  cell *u = malloc(n * sizeof *u), *through = malloc(n * sizeof *through);
  for (long i = 0; i < n; i++) u[i] = (cell){x[i], 1};
  for (long t = 0; t < steps; t++) {
    for (long i = 0; i + 1 < n; i++) through[i] = flux(u[i], u[i + 1]);
    for (long i = 1; i + 1 < n; i++) {
      u[i].h -= 0.1 * (through[i].h - through[i - 1].h);
      u[i].q -= 0.1 * (through[i].q - through[i - 1].q);
    }
  }
  double sum = 0;
  for (long i = 0; i < n; i++) sum += (u[i].h - data[i]) * (u[i].h - data[i]);
  free(u), free(through);
  return sum;
}
