// A root by bisection, and a minimum by ternary search. The inputs only steer the comparisons.
// x: 0.11 1.05
// x: 0.2 0.9
// outputs: 2
#include <math.h>

static double normal(double z) { return 0.5 * erfc(-z / sqrt(2)); }

static double call_price(double volatility, double strike) {
  const double d = -log(strike) / volatility + volatility / 2;
  return normal(d) - strike * normal(d - volatility);
}

static double cost(double t, const double *x) { return exp(t) * x[0] - t * x[1]; }

void f(const double *x, double *y) {
  double low = 0.01, high = 3;
  while (high - low > 1e-15) {
    const double middle = (low + high) / 2;
    if (call_price(middle, x[1]) < x[0])
      low = middle;
    else
      high = middle;
  }
  y[0] = (low + high) / 2;
  for (low = 0, high = 4; high - low > 1e-9;) {
    const double third = (high - low) / 3;
    if (cost(low + third, x) < cost(high - third, x))
      high -= third;
    else
      low += third;
  }
  y[1] = cost(low, x);
}
