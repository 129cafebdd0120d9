// The runtime's functions of scalars, and those that put new numbers in a variable.
#include "ad/models/fortran.h"

#include <tgmath.h>

#if PRECISION == 1
#define KIND "4"
#define COMPLEX_PREFIX "c"
#else
#define KIND "8"
#define COMPLEX_PREFIX "z"
#endif

FORTRAN_OF("ModReal" KIND, real, mod, real x, real y) { return fmod(x, y); }

FORTRAN_OF("ModuloReal" KIND, real, modulo, real x, real y) {
  const real rest = fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

FORTRAN_OF("Scale" KIND, real, scale, real x, int64_t power) { return scalbln(x, power); }

FORTRAN_OF("Nearest" KIND, real, nearest, real x, bool upwards) {
  return nextafter(x, upwards ? (real)INFINITY : -(real)INFINITY);
}

FORTRAN_OF("Fraction" KIND, real, fraction, real x) {
  int power = 0;
  return isinf(x) ? NAN : frexp(x, &power);
}

FORTRAN_OF("SetExponent" KIND, real, set_exponent, real x, int64_t power) {
  return scalbln(model_fraction(known, x), power);
}

real real_erfc_scaled(real) REAL("_FortranAErfcScaled" KIND);

// As x grows, the product's derivative cancels and its factors leave the range. There it has a continued
// fraction, which converges the faster the larger x is.
FORTRAN_OF("ErfcScaled" KIND, real, erfc_scaled, real x) {
  const real value = real_erfc_scaled(stop_gradient(x));
  if (x < 1) return value_of(value, exp(x * x) * erfc(x));
  real denominator = x;
  for (int k = 16 + (int)(240 / (x * x)); k > 0; k--) denominator = x + (real)k / 2 / denominator;
  return value_of(value, (real)0.564189583547756287 / denominator);
}

FORTRAN_OF("FPow" KIND "i", real, power, real x, int n) { return pow(x, (real)n); }
FORTRAN_OF("FPow" KIND "k", real, long_power, real x, int64_t n) { return pow(x, (real)n); }

FORTRAN_OF(COMPLEX_PREFIX "powk", complex_real, long_complex_power, complex_real z, int64_t n) {
  complex_real product = 1;
  for (uint64_t bits = n < 0 ? -(uint64_t)n : (uint64_t)n; bits; bits /= 2) {
    if (bits % 2) product *= z;
    if (bits > 1) z *= z;
  }
  return n < 0 ? 1 / product : product;
}

FORTRAN_OF(COMPLEX_PREFIX "powi", complex_real, complex_power, complex_real z, int n) {
  return model_long_complex_power(known, z, n);
}
