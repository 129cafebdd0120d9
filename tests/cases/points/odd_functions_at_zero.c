// An odd function is often computed for |x|, and given its sign afterwards.
// x: 0.4 1.2
// x: 0 1.2
// x: -0.0 -0.7
// outputs: 8
#include <math.h>

static double sign(double x) { return (x > 0) - (x < 0); }

static double in_three_ways(double x) {
  if (x > 0) return sin(x);
  if (x < 0) return -sin(-x);
  return 0;
}

void f(const double *x, double *y) {
  const double z = x[0], t = x[1];
  y[0] = t * copysign(tanh(fabs(z)), z);
  y[1] = copysign((1 - exp(2 * fabs(z))) / (1 + exp(2 * fabs(z))), z);
  y[2] = copysign(1, z) * t * sinh(fabs(z));
  y[3] = sign(z) * atan(fabs(z));
  y[4] = (z < 0 ? -1 : 1) * erf(fabs(z));
  y[5] = z >= 0 ? asinh(fabs(z)) : -asinh(fabs(z));
  y[6] = in_three_ways(z * t);
  y[7] = copysign(sin(fabs(z)), -z);
}
