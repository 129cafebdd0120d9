// Smooth functions that are written with kinks, in many spellings, at the point where the kinks meet.
// x: 0.8 -0.3 0.4 1.5
// x: 0.5 0.5 0 1.5
// x: 0 0 -0.0 0.7
// outputs: 16
#include <math.h>

static double tail(double z) { return log1p(exp(-fabs(z))); }

void f(const double *x, double *y) {
  const double a = x[0], b = x[1], z = x[2], t = x[3];
  y[0] = fmax(a, b) + tail(a - b);
  y[1] = fmax(b, a) + tail(a - b);
  y[2] = (a > b ? a : b) + tail(b - a);
  y[3] = fmax(a, b) + log1p(exp(fmin(a, b) - fmax(a, b)));
  y[4] = fmin(a, b) - t * tail((a - b) / t);
  y[5] = fmax(z, 0) - (0.25 * z) + tail(z);
  y[6] = fmax(0, -z) + tail(z);
  y[7] = (z > 0 ? z : 0) + log1p(exp(z < 0 ? z : -z));
  y[8] = fmax(z, 0) - fmax(-z, 0);
  y[9] = fmax(z, 0) + (tail(t * z) / t);
  y[10] = fmax(z, 0) - (tail(-t * z) / -t);
  y[11] = fdim(a, b) - fdim(b, a);
  y[12] = fmax(exp(z), 1) + fmin(expm1(z), 0);
  y[13] = ((z > 0) * z * t) + ((z < 0) * z * t);
  y[14] = fmax(-a * t, -b * t) + tail(t * (a - b));
  y[15] = fmin(fmax(z, 0), 1) + fmin(z, 0);
}
