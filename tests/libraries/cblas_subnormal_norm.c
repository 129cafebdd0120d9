// The slopes of a norm are its direction, though the norm itself is subnormal and has a single digit.
// x: 3e-310 4e-310
// row: 0.6 0.8
// row: 0.6 0.8
// x: 5e-324 -5e-324
// row: 0.70710678 -0.70710678
// row: 0.70710678 -0.70710678
// outputs: 2
// link: -lopenblas
#include <cblas.h>
#include <math.h>

void f(const double *x, double *y) {
  y[0] = cblas_dnrm2(2, x, 1);
  y[1] = hypot(x[0], x[1]);
}
