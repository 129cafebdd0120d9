// Rodrigues' formula divides by the angle, so its first-order arm must stand. A rotation about a given axis
// doesn't, so its shortcut must not.
// x: 0.2 -0.1 0.3 1 2 3
// x: 0 0 0 1 2 3
// outputs: 7
// flags: -fno-unroll-loops -fno-vectorize
#include <math.h>
#include <string.h>

static volatile int count = 2;

static void rodrigues(const double *w, const double *p, double *out) {
  const double angle = sqrt((w[0] * w[0]) + (w[1] * w[1]) + (w[2] * w[2]));
  const double along = (w[0] * p[0]) + (w[1] * p[1]) + (w[2] * p[2]);
  for (int i = 0; i < 3; i++) {
    const double across = (w[(i + 1) % 3] * p[(i + 2) % 3]) - (w[(i + 2) % 3] * p[(i + 1) % 3]);
    if (angle == 0)
      out[i] = p[i] + across;
    else
      out[i] = (p[i] * cos(angle)) + (across * sin(angle) / angle) +
               (w[i] * along * (1 - cos(angle)) / angle / angle);
  }
}

static void turn_about(double angle, double centre, int n, double *points) {
  if (angle == 0) return;
  for (int i = 0; i < 2 * n; i++) points[i] -= centre;
  for (double *p = points; p < points + (2 * n); p += 2) {
    const double u = p[0];
    p[0] = (cos(angle) * u) - (sin(angle) * p[1]), p[1] = (sin(angle) * u) + (cos(angle) * p[1]);
  }
  for (int i = 0; i < 2 * n; i++) points[i] += centre;
}

void f(const double *x, double *y) {
  rodrigues(x, &x[3], y);
  memcpy(&y[3], &x[2], 4 * sizeof *y);
  turn_about(x[0], x[3], count, &y[3]);
}
