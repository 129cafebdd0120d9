// Special cases that agree with the general one, and so take its derivative.
// x: 0.3 1.7 1.2 2.4
// x: 0 1 2 3
// outputs: 13
#include <math.h>

static double power(double base, double exponent) {
  if (exponent == 0 || base == 1) return 1;
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  return pow(base, exponent);
}

static double from_table(double t) {
  static const double powers[] = {1, 2, 4, 8};
  return t == floor(t) && t >= 0 && t < 4 ? powers[(int)t] : exp2(t);
}

static double between_knots(double t) {
  static const double knots[] = {1, 3, 5, 7, 9};
  const int i = (int)t;
  if (t == i) return knots[i];
  return knots[i] + ((t - i) * (knots[i + 1] - knots[i]));
}

static volatile int count = 4;

static double after_search(double t, int n) {
  static const double at[] = {0, 1, 2, 3, 4}, knots[] = {1, 3, 5, 7, 9};
  for (int i = 0; i < n; i++)
    if (t == at[i]) return knots[i];
  int i = 0;
  while (i < n - 1 && at[i + 1] < t) i++;
  return knots[i] + ((t - at[i]) * (knots[i + 1] - knots[i]));
}

static double log_sum_exp(double a, double b) {
  const double top = fmax(a, b);
  return top + log((a == top ? 1 : exp(a - top)) + (b == top ? 1 : exp(b - top)));
}

static double series(double t) {
  if (t == 0) return 1;
  double sum = 1, term = 1;
  for (int k = 1; k < 4 || fabs(term) > 1e-18; k++) sum += term *= t / k;
  return sum;
}

static double scaled(double value, double factor, double offset) {
  if (factor == 1 && offset == 0) return value;
  return (value * factor) + sin(offset);
}

// The product is a copy of `a` only at a shortcut, so the test after it is a shortcut too.
static double after_product(double a, double b) {
  double product = a;
  if (b != 1) product = a * b;
  return product == a ? sin(a) : sin((a + product) / 2);
}

void f(const double *x, double *y) {
  y[0] = power(x[3], x[0]) + power(x[1], x[3]);
  y[1] = power(x[3], x[1]) + power(x[3], x[2]) + power(x[1], x[2]);
  y[2] = from_table(x[3]);
  y[3] = between_knots(x[2]);
  y[4] = series(x[0]);
  y[5] = scaled(x[2], x[1], x[0]);
  y[6] = x[1] >= 1 && x[1] <= 1 ? x[1] * x[1] * x[2] : exp(2 * log(x[1])) * x[2];
  y[7] = x[3] == floor(x[3]) ? 0 : sin(M_PI * x[3]);
  y[8] = (x[0] != 0) * x[0] * x[2];
  y[9] = after_search(x[2], count);
  y[10] = log_sum_exp(x[1] + 1, x[2]);
  y[11] = x[0] * x[3];
  if (x[0] == 0) y[11] = 0;
  y[12] = after_product(x[2], x[1]);
}
