// A loop replaces a variable with an integer, so its replay has nothing to do but clear an adjoint.
// x: 0.53 2.5
// x: -0.71 0.5
// outputs: 1
#include <math.h>

void f(const double *x, double *y) {
  double u = x[0];
  for (int i = (int)x[1]; i-- > 0;) u = floor(3.3 * sin(u + 1));
  y[0] = x[0] * (u + 0.3);
}
