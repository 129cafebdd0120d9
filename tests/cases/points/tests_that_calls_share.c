// The compiler makes one comparison of those that several calls make of the same number, moves what doesn't
// change out of a loop, and copies a loop for each outcome of a test in it.
// x: 0.4 1.2 3 0.3 0.2 0.9
// x: 0 1.2 3 0.3 0.2 1.2
// x: -0.0 -0.7 3 0.3 0.2 -0.7
// outputs: 8
#include <math.h>

static double in_three_ways(double x, double scale) {
  if (x > 0) return sin(scale * x);
  if (x < 0) return -sin(-scale * x);
  return 0;
}

static double chosen(double x, double scale) {
  return x > 0 ? scale * x * (1 + x * x * x) : x < 0 ? scale * x : 0;
}
static double softened(double x) { return x < 5 ? log1p(exp(x)) : cosh(x); }
static double odd(double x, double scale) { return scale * copysign(tanh(fabs(x)), x); }
static double log_add(double a, double b) { return b + fmax(a - b, 0) + log1p(exp(-fabs(b - a))); }

void f(const double *x, double *y) {
  const double z = x[0], t = x[1];
  const int count = (int)(x[2] + 0.5);
  for (int i = 0; i < 2; i++) y[i] = softened(t + in_three_ways(z, t + i));
  y[2] = chosen(z, t) + 2 * chosen(z, 1 + t);
  for (int i = 0; i < count; i++) y[3 + i] = odd(-z, t + i);
  double last = 0;
  y[6] = 0;
  for (int i = 0; i < count; i++) {
    if (x[3] < 1 && count > 2) y[6] += sin(y[6] + t);
    if (count > 5) y[6] = cos(y[6]);
    last = log_add(t, x[3 + i]);
  }
  y[7] = last;
}
