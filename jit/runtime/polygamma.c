// The derivatives of lgamma, which libm lacks.
#include "base/abi/runtime.h"

#include <math.h>
#include <stddef.h>

enum { MAX_ORDER = 30 };

// The nth derivative of cot is a polynomial in cot, as cot' = -(1 + cot²).
static double cotangent_derivative(int n, double angle) {
  double terms[MAX_ORDER + 3] = {0, 1};
  for (int pass = 0; pass < n; pass++) {
    double below = 0;
    for (int k = 0; k <= pass + 2; k++) {
      double own = terms[k];
      terms[k] = -((k + 1) * terms[k + 1]) - ((k - 1) * below);
      below = own;
    }
  }
  double cotangent = 1 / tan(angle), value = 0;
  for (int k = n + 1; k >= 0; k--) value = (value * cotangent) + terms[k];
  return value;
}

// The asymptotic series, without its sign.
static double far_from_zero(int n, double x) {
  static const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                     5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
  double factorial = tgamma(n + 1), power = pow(x, -n);
  double sum = (n ? factorial / n * power : -log(x)) + (factorial * power / (2 * x));
  double term = factorial * (n + 1) / 2 * power / (x * x);
  for (int k = 1; k <= (int)(sizeof bernoulli / sizeof *bernoulli); k++) {
    sum += bernoulli[k - 1] * term;
    term *= (double)((2 * k) + n) * ((2 * k) + n + 1) / (((2 * k) + 1) * ((2 * k) + 2) * x * x);
  }
  return sum;
}

// Without its sign too.
static double right_of_zero(int n, double x) {
  double sum = 0;
  while (x < 12 + n) {
    sum += n ? pow(x, -n - 1) : 1 / x;
    x += 1;
  }
  return (tgamma(n + 1) * sum) + far_from_zero(n, x);
}

double adjit_rt_polygamma(double order, double x) {
  if (!(order >= 0 && order <= MAX_ORDER) || isnan(x) || (x <= 0 && x == floor(x))) return NAN;
  int n = (int)order;
  double size = right_of_zero(n, x < 0 ? 1 - x : x);
  if (x < 0) return -size - (pow(M_PI, n + 1) * cotangent_derivative(n, M_PI * (x - round(x))));
  return n % 2 ? size : -size;
}
