// Straight-line geometry for each item: a point is rotated by a quaternion, and projected through a lens.
// sizes: 4000 50 0
// x: 500 0.2 1
// data: 20000 1 2
#include <math.h>
static double residual(const double *c, const double *p) {
  double n = 1 / sqrt(c[0] * c[0] + c[1] * c[1] + c[2] * c[2] + c[3] * c[3]);
  double w = c[0] * n, i = c[1] * n, j = c[2] * n, k = c[3] * n, a = p[0] - c[4], b = p[1] - c[5],
         d = p[2] - c[6];
  double ta = 2 * (j * d - k * b), tb = 2 * (k * a - i * d), td = 2 * (i * b - j * a);
  double ra = a + w * ta + j * td - k * tb, rb = b + w * tb + k * ta - i * td,
         rd = d + w * td + i * tb - j * ta + 9;
  double u = ra / rd, v = rb / rd, r = u * u + v * v, lens = c[7] * (1 + r * (c[8] + r * c[9]));
  double eu = lens * u - p[3], ev = lens * v - p[4];
  return eu * eu + ev * ev;
}
double f(long items, long cameras, long unused, const double *x, const double *data) {
  double total = 0;
  for (long i = 0, c = 0; i < items; i++, c = c + 1 == cameras ? 0 : c + 1)
    total += residual(x + 10 * c, data + 5 * i);
  return total;
}
