// A rotation about an axis that is arbitrary at rest, and a scaled norm, which has no limit to take.
// x: 0 0
// x: 0.1 0.2
// outputs: 5
#include <math.h>

void f(const double *x, double *y) {
  const double p = x[0], q = x[1], angle = sqrt(p * p + q * q);
  double u = 1, v = 0;
  if (angle != 0) u = p / angle, v = q / angle;
  y[0] = cos(angle) + (1 - cos(angle)) * u * u + sin(angle) * v;
  y[1] = sin(angle / 2) * (u + 2 * v);
  const double scale = fmax(fabs(p), fabs(q)), a = scale > 0 ? p / scale : 0, b = scale > 0 ? q / scale : 0;
  y[2] = cosh(scale * sqrt(a * a + b * b)) + p;
  y[3] = angle == 0 ? 0 : tanh(angle) * q / angle;
  if (p * p + q * q > 0) y[4] = sin(p) + 2 * q;
}
