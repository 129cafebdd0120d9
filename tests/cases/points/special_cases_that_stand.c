// The general arm isn't finite, or has no finite slope, or disagrees, or isn't safe to run.
// x: 0 2
// row: 0 0
// row: 0 0
// row: 0 0
// row: 3 0
// row: 0.5 0
// row: 0 0
// row: 0 0
// row: 0 0
// row: 0 0
// row: 0 0
// row: 1 0
// row: 0 0
// outputs: 12
#include <math.h>
#include <stdlib.h>

static const double *volatile absent;
static volatile int seven = 7;

static double normalised(double t) {
  if (t == 0) return 0;
  double scale = 1;
  double u = fabs(t);
  while (u < 1) u *= 2, scale /= 2;
  return t * scale;
}

static double at_last_knot(double t) {
  static const double knots[] = {1, 3, 5};
  const int i = (int)t;
  return t == i ? knots[i] : knots[i] + ((t - i) * (knots[i + 1] - knots[i]));
}

static double checked(double t) {
  if (t == 0) return t;
  if (t * t < 1e-300) abort();
  return 5 * sin(t);
}

static double weighted(double weight, const double *values) { return weight == 0 ? 0 : weight * values[1]; }

void f(const double *x, double *y) {
  const double z = x[0], safe = z == 0 ? 1 : z, larger = fmax(z - 1, z * 2);
  y[0] = z == 0 ? 1 : sin(z) / z;
  y[1] = z * z == 0 ? 0 : sqrt(z * z);
  y[2] = z == 0 ? 0 : exp(-1 / (z * z));
  y[3] = z == 0 ? 3 * z : 1 + z;
  y[4] = z == 0 ? z / 2 : (1 - cos(z)) / safe;
  y[5] = normalised(z);
  y[6] = at_last_knot(x[1]);
  y[7] = weighted(z, z == 0 ? absent : x);
  y[8] = z == 0 ? 0 : z * (seven / (int)ceil(fabs(z))); // NOLINT(bugprone-integer-division): it may trap
  y[9] = z == 0 ? 0 : z * x[(long)(1e-6 / (fabs(z) + 1e-21))];
  y[10] = checked(z);
  y[11] = larger == z * 2 ? z * z : sin(z); // the test holds all around the point
}
