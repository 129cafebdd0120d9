// Smooth functions whose kinks lie behind pointers and in a recursion.
// x: 0.4 0.4 0
// x: 0.1 0.4 -0.3
// outputs: 4
#include <math.h>

static double larger(double a, double b) { return a > b ? a : b; }
static double smaller(double a, double b) { return a < b ? a : b; }
static double magnitude(double a) { return fabs(a); }
double (*volatile choices[])(double, double) = {larger, smaller}, (*volatile size)(double) = magnitude;

static double series(double a, int n) {
  return n ? sin(fabs(a)) / n + series(a, n - 1) * cos(series(a, 0)) : 0;
}

void f(const double *x, double *y) {
  y[0] = choices[0](x[0], x[1]) + log1p(exp(-size(x[0] - x[1])));
  y[1] = choices[0](x[0], x[1]) + choices[1](x[0], x[1]);
  y[2] = (x[2] < 0 ? -1 : 1) * series(x[2], 3);
  const double odd = tanh(fabs(x[0] - x[1]));
  y[3] = signbit(x[0] - x[1]) ? -odd : odd;
}
