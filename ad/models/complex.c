// <complex.h>, and the compiler's complex product and quotient. The library gives each value, and a formula
// in real functions its derivatives. A formula may be off by a constant, such as a multiple of 2πi, but it is
// smooth wherever the function is, and on a cut it continues the side that the sign of zero picks.
#include "ad/models/model.h"

#include <tgmath.h>

typedef complex_real number;

// Unlike arithmetic with I, these keep the signs of zeros.
static number make(real x, real y) { return __builtin_complex(x, y); }
static number times_i(number z) { return make(-cimag(z), creal(z)); }
static number over_i(number z) { return make(cimag(z), -creal(z)); }
static number plus(real x, number z) { return make(x + creal(z), cimag(z)); }

static number stop(number z) { return make(stop_gradient(creal(z)), stop_gradient(cimag(z))); }

// Zero, with the derivatives of z.
static number change(number z) { return make(value_of(0, creal(z)), value_of(0, cimag(z))); }

static number with_value(number value, number formula) {
  return make(value_of(creal(value), creal(formula)), value_of(cimag(value), cimag(formula)));
}

static number exponential(number z) { return exp(creal(z)) * make(cos(cimag(z)), sin(cimag(z))); }

static number logarithm(number z) { return make(log(hypot(creal(z), cimag(z))), atan2(cimag(z), creal(z))); }

static number hyperbolic_sine(number z) {
  return make(sinh(creal(z)) * cos(cimag(z)), cosh(creal(z)) * sin(cimag(z)));
}

static number hyperbolic_cosine(number z) {
  return make(cosh(creal(z)) * cos(cimag(z)), sinh(creal(z)) * sin(cimag(z)));
}

static real size_of(number z) { return fmax(fabs(stop_gradient(creal(z))), fabs(stop_gradient(cimag(z)))); }

// The scale keeps the divisor's square in range.
static number quotient(number z, number divisor) {
  real scale = size_of(divisor);
  return (z / scale) / (divisor / scale);
}

// By the addition theorem, which can't overflow as sinh and cosh do. 1 - tanh² would cancel in the tails.
static number hyperbolic_tangent(number z, number value) {
  number step = hyperbolic_sine(change(z)) / hyperbolic_cosine(change(z));
  number root = exponential(-copysign((real)1, creal(stop(z))) * stop(z)), decay = root * root;
  number slope = size_of(value) > 2 ? plus(1, -value * value) : 4 * decay / plus(1, decay) / plus(1, decay);
  return slope * step / plus(1, value * step);
}

// The larger part comes from a sum that can't cancel. The halves can't overflow.
static number square_root(number z) {
  real x = creal(z), y = cimag(z), side = copysign((real)1, stop_gradient(x));
  real larger =
      size_of(z) > 1 ? sqrt((side * x / 2) + hypot(x / 2, y / 2)) : sqrt(2 * ((side * x) + hypot(x, y))) / 2;
  real smaller = y / 2 / larger;
  return side > 0 ? make(larger, smaller) : copysign((real)1, stop_gradient(y)) * make(smaller, larger);
}

// Defines the model of a function of z, whose formula may use the function's `value`.
#define ANALYTIC(name, formula)                                                                              \
  number real_##name(number) REAL(#name SUFFIX);                                                             \
  MODEL_OF(#name SUFFIX, number, name, number z) {                                                           \
    number value = real_##name(stop(z));                                                                     \
    return with_value(value, formula);                                                                       \
  }

ANALYTIC(csqrt, square_root(z))

// The function is odd, which keeps z and the root from cancelling. Their quarters can't overflow.
static number area_sine(number z) {
  number root = square_root(plus(1, times_i(z))) / 4 * square_root(plus(1, over_i(z)));
  real sign = copysign((real)1, stop_gradient(creal(z)));
  return sign * logarithm(root + sign * z / 4);
}

static number area_cosine(number z) {
  return logarithm(z / 4 + square_root(plus(1, z)) / 4 * square_root(plus(-1, z)));
}

// Far out, the two logarithms' slopes would cancel. There atanh(1/z) differs only by a constant.
static number area_tangent(number z) {
  if (size_of(z) > 2) z = quotient(1, z);
  return (logarithm(plus(1, z)) - logarithm(plus(1, -z))) / 2;
}

ANALYTIC(cexp, (value * exponential(change(z))))
ANALYTIC(clog, logarithm(z))
ANALYTIC(clog10, logarithm(z) / log((real)10))
ANALYTIC(csinh, hyperbolic_sine(z))
ANALYTIC(ccosh, hyperbolic_cosine(z))
ANALYTIC(ctanh, hyperbolic_tangent(z, value))
ANALYTIC(csin, over_i(hyperbolic_sine(times_i(z))))
ANALYTIC(ccos, hyperbolic_cosine(times_i(z)))
ANALYTIC(ctan, over_i(hyperbolic_tangent(times_i(z), times_i(value))))
ANALYTIC(casinh, area_sine(z))
ANALYTIC(cacosh, area_cosine(z))
ANALYTIC(catanh, area_tangent(z))
ANALYTIC(casin, over_i(area_sine(times_i(z))))
ANALYTIC(cacos, times_i(area_sine(times_i(z))))
ANALYTIC(catan, over_i(area_tangent(times_i(z))))

MODEL_OF("cabs" SUFFIX, real, cabs, number z) { return hypot(creal(z), cimag(z)); }
MODEL_OF("carg" SUFFIX, real, carg, number z) { return atan2(cimag(z), creal(z)); }
MODEL_OF("creal" SUFFIX, real, creal, number z) { return creal(z); }
MODEL_OF("cimag" SUFFIX, real, cimag, number z) { return cimag(z); }
MODEL_OF("conj" SUFFIX, number, conj, number z) { return make(creal(z), -cimag(z)); }

MODEL_OF("cproj" SUFFIX, number, cproj, number z) {
  number fixed = stop(z);
  bool infinite = isinf(creal(fixed)) || isinf(cimag(fixed));
  return infinite ? make(INFINITY, copysign((real)0, cimag(fixed))) : z;
}

number real_cpow(number, number) REAL("cpow" SUFFIX);

enum { HIGHEST_ORDER = 8 };

// z^exponent by the binomial series, as far as its coefficients are in range.
static number series_of_power(number z, number exponent) {
  number sum = 0, binomial = 1, coefficient = 0, step = 1;
  for (int k = 0; k <= HIGHEST_ORDER && binomial != 0; k++) {
    coefficient = isnormal(size_of(coefficient)) ? quotient(coefficient, stop(z))
                                                 : binomial * real_cpow(stop(z), plus(-k, exponent));
    if (k > 1 && !(isfinite(creal(coefficient)) && isfinite(cimag(coefficient)))) break;
    sum += coefficient * step;
    step *= change(z);
    number ratio = plus(-k, exponent) / (real)(k + 1);
    binomial *= ratio, coefficient *= ratio;
  }
  return sum;
}

// At zero the logarithm is of no use. A whole power is a product, and any other whose real part exceeds 1 is
// flat. Near zero the power may underflow, or the logarithm's slope overflow, where the power's slope does
// neither.
MODEL_OF("cpow" SUFFIX, number, cpow, number z, number w) {
  number base = stop(z), exponent = stop(w), value = real_cpow(base, exponent);
  real power = creal(exponent), size = size_of(base);
  bool whole = cimag(exponent) == 0 && power == trunc(power) && power >= 0 && power <= HIGHEST_ORDER;
  if (base != 0 && size < 1 && !(isnormal(size) && isnormal(size_of(value))))
    return with_value(value, series_of_power(z, exponent) *
                                 exponential(change(w) * logarithm(isnormal(size) ? z : base)));
  if (base != 0 || (!whole && power <= 1))
    return with_value(value, value * exponential(change(w * logarithm(z))));
  number product = whole;
  for (int i = 0; whole && i < (int)power; i++) product *= z;
  return with_value(value, product);
}

number real_multiply(real, real, real, real) REAL("__mul" COMPLEX_MODE) PURE;
number real_divide(real, real, real, real) REAL("__div" COMPLEX_MODE) PURE;

MODEL_OF("__mul" COMPLEX_MODE, number, multiply, real a, real b, real c, real d) {
  number value = real_multiply(stop_gradient(a), stop_gradient(b), stop_gradient(c), stop_gradient(d));
  return with_value(value, make(a, b) * make(c, d));
}

MODEL_OF("__div" COMPLEX_MODE, number, divide, real a, real b, real c, real d) {
  number value = real_divide(stop_gradient(a), stop_gradient(b), stop_gradient(c), stop_gradient(d));
  return with_value(value, quotient(make(a, b), make(c, d)));
}
