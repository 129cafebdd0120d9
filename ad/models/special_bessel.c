// Bessel functions, as smooth functions of both their order `nu` and their argument `x`.
#include "ad/models/special.h"

enum { MOST_STEPS = 1000000 };

static bool is_inside(double nu, double x) { return x > 0 && x < INFINITY && nu >= 0 && nu < MOST_STEPS; }
static bool is_small(double nu, double x) { return !(x * x >= 10 * (nu + 1)); }

// The power series of J (`sign` is -1) or of I, over its first term.
static double series(double nu, double x, double sign) {
  double sum = 1;
  for (int k = 26; k > 0; k--) sum = 1 + (sum * sign * x * x / (4 * k * (nu + k)));
  return sum;
}

FORMULA(bessel_series, double nu, double x, double sign) {
  const double logarithm = pure_lgamma(nu + 1);
  const double first = nu > 20 ? pow(x / 2 * exp(-logarithm / nu), nu) : pow(x / 2, nu) * exp(-logarithm);
  return first * series(nu, x, sign);
}

// J or I of the next order over that of this one, by their continued fraction.
static double ratio(double nu, double x, double sign) {
  double r = 0;
  for (int k = 24 + (int)(7 * sqrt(fmin(stop_gradient(x), MOST_STEPS))); k > 0; k--)
    r = 1 / ((2 * (nu + k) / x) + (sign * r));
  return r;
}

// exp(x) K is the integral of exp(x - x cosh t) cosh(nu t), on which the trapezoidal rule converges
// exponentially.
static double scaled_k(double nu, double x) {
  const double step = fmin(0.2, 0.55 / sqrt(hypot(stop_gradient(x), stop_gradient(nu))));
  double sum = 0.5, term = 1;
  for (int i = 1; i < MOST_STEPS && term > 1e-24 * sum; i++) {
    const double t = i * step, half = sinh(t / 2), decay = -2 * half * half * x;
    term = (exp(decay + (nu * t)) + exp(decay - (nu * t))) / 2;
    sum += term;
  }
  return step * sum;
}

FORMULA(bessel_k, double nu, double x) { return is_inside(nu, x) ? exp(-x) * scaled_k(nu, x) : -log(x); }

// Beyond the series it comes from the Wronskian.
FORMULA(bessel_i, double nu, double x) {
  if (is_small(nu, x) || !is_inside(nu, x)) return model_bessel_series(nu, x, 1);
  return exp(x) / (x * (scaled_k(nu + 1, x) + (ratio(nu, x, 1) * scaled_k(nu, x))));
}

// One function at an order and at the next.
typedef struct {
  complex_real at, next;
} neighbours;

INLINE complex_real exponential(complex_real z) {
  return exp(__real__ z) * __builtin_complex(cos(__imag__ z), sin(__imag__ z));
}

INLINE complex_real sinh_over(complex_real z) {
  if (fabs(__real__ z) > 1) return (exponential(z) - exponential(-z)) / (2 * z);
  complex_real sum = 1;
  for (int k = 24; k > 0; k -= 2) sum = 1 + (sum * z * z / (k * (k + 1.0)));
  return sum;
}

// K(-ix) for x below 2 and |mu| up to a half, by Temme's series.
INLINE neighbours near_k(double mu, double x) {
  // Taylor's coefficients of 1 / gamma(1 + mu), two in each row.
  static const double taylor[][2] = {{1.0, 0.57721566490153286},
                                     {-0.65587807152025388, -0.042002635034095236},
                                     {0.16653861138229149, -0.042197734555544337},
                                     {-0.0096219715278769736, 0.0072189432466630995},
                                     {-0.0011651675918590651, -0.00021524167411495097},
                                     {0.00012805028238811619, -2.0134854780788239e-5},
                                     {-1.2504934821426707e-6, 1.1330272319816959e-6},
                                     {-2.0563384169776071e-7, 6.1160951044814158e-9},
                                     {5.0020076444692229e-9, -1.1812745704870201e-9},
                                     {1.0434267116911005e-10, 7.7822634399050713e-12},
                                     {-3.6968056186422057e-12, 5.100370287454476e-13},
                                     {-2.0583260535665068e-14, -5.348122539423018e-15}};
  double even = 0, odd = 0;
  for (size_t k = sizeof taylor / sizeof *taylor; k-- > 0;)
    even = (even * mu * mu) + taylor[k][0], odd = (odd * mu * mu) + taylor[k][1];
  const double above = even + (mu * odd), below = even - (mu * odd);
  const complex_real logarithm = __builtin_complex(-log(x / 2), PI / 2), up = exponential(mu * logarithm),
                     down = exponential(-mu * logarithm);
  complex_real f = ((even * logarithm * sinh_over(mu * logarithm)) - (odd * (up + down) / 2)) /
                   (above * below),
               p = up / (2 * above), q = down / (2 * below);
  neighbours sums = {f, p};
  double power = 1;
  for (int k = 1; k <= 18; k++) {
    f = ((k * f) + p + q) / ((k * k) - (mu * mu));
    power *= -x * x / (4 * k), p /= k - mu, q /= k + mu;
    sums.at += power * f, sums.next += power * (p - (k * f));
  }
  return (neighbours){sums.at, sums.next * __builtin_complex(0.0, 2 / x)};
}

// The same for larger x, by the backward recurrence of Tricomi's function.
INLINE neighbours far_k(double mu, double x) {
  const complex_real z = __builtin_complex(0.0, -x);
  complex_real r = 0, sum = 1;
  for (int n = 14 + (int)(440 / stop_gradient(x)); n > 0; n--) {
    r = 1 / ((2 * (n + z)) - ((((n + 0.5) * (n + 0.5)) - (mu * mu)) * r));
    sum = 1 + ((((n - 0.5) * (n - 0.5)) - (mu * mu)) / n * r * sum);
  }
  const complex_real at = sqrt(PI / (4 * x)) * __builtin_complex(1.0, 1.0) * exponential(-z) / sum;
  return (neighbours){at, at * (mu + 0.5 + z + (((mu * mu) - 0.25) * r)) / z};
}

// J + iY. Going up in the order is stable for Y, and for J while the order is below x.
static neighbours hankel(double nu, double x) {
  const int whole = (int)(stop_gradient(nu) + 0.5);
  const double mu = nu - whole;
  neighbours h = x < 2 ? near_k(mu, x) : far_k(mu, x);
  const complex_real turn = 2 / PI * exponential(__builtin_complex(0.0, -(mu + 1) * PI / 2));
  h = (neighbours){turn * h.at, turn * __builtin_complex(0.0, -1.0) * h.next};
  for (int k = 1; k <= whole; k++) h = (neighbours){h.next, (2 * (mu + k) / x * h.next) - h.at};
  return h;
}

FORMULA(bessel_y, double nu, double x) { return is_inside(nu, x) ? __imag__ hankel(nu, x).at : log(x); }

FORMULA(bessel_j, double nu, double x) {
  if (is_small(nu, x) || !is_inside(nu, x)) return model_bessel_series(nu, x, -1);
  const neighbours h = hankel(nu, x);
  return nu < x ? __real__ h.at : 2 / (PI * x * ((ratio(nu, x, -1) * __imag__ h.at) - __imag__ h.next));
}

// The library returns the slopes too.
#define SLOPE(name, sign)                                                                                    \
  FORMULA(name##_slope, double nu, double x) {                                                               \
    return (nu / x * model_##name(nu, x)) + ((sign) * model_##name(nu + 1, x));                              \
  }
SLOPE(bessel_j, -1)
SLOPE(bessel_y, -1)
SLOPE(bessel_i, 1)
SLOPE(bessel_k, -1)

// `factor` times the function whose order is `nu` less a half.
FORMULA(spherical_series, double nu, double x, double factor) {
  for (int k = 1; k < nu; k++) factor *= x / ((2.0 * k) + 1);
  return factor * series(nu, x, -1);
}

FORMULA(spherical_j, unsigned n, double x) {
  return is_small(n + 0.5, x) ? model_spherical_series(n + 0.5, x, 1)
                              : sqrt(PI / (2 * x)) * model_bessel_j(n + 0.5, x);
}

FORMULA(spherical_y, unsigned n, double x) { return sqrt(PI / (2 * x)) * model_bessel_y(n + 0.5, x); }
