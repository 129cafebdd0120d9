// Wide tangents outnumber the registers and go on the stack, whose top an array of each length has moved.
// x: 0.53 -1.21 0.87 2.5
// x: -0.71 0.62 1.31 3.5
// x: 0.24 0.91 -0.42 4.5
// x: 1.13 -0.35 0.66 5.5
// outputs: 1
#include <math.h>

static double mix(const double *w, long n, double a, double b, double c, double d, double e, double g) {
  if (n == 0) return (a * b) + (c * d) + (e * g);
  return sin(mix(w, n - 1, b, c, d, e, g, a * w[n - 1])) + cos(mix(w, n - 1, g, a, b, c, d, e + w[n - 1]));
}

void f(const double *x, double *y) {
  const long n = (long)x[3];
  double w[n];
  for (long i = 0; i < n; i++) w[i] = x[i % 3] * x[(i + 1) % 3];
  y[0] = mix(w, n, x[0], x[1], x[2], x[0] * x[1], x[1] * x[2], x[2] * x[0]);
}
