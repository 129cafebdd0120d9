// The parts of the C library that need no host and that GPUs' makers don't supply. runtime.c includes this.
#ifndef GPU_EMBEDDED_LIBRARY_H
#define GPU_EMBEDDED_LIBRARY_H

#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Defines `device_NAME` under the library's symbol, clear of its headers' declarations.
#define LIBRARY(symbol, result, name, ...)                                                                   \
  result device_##name(__VA_ARGS__) __asm__(symbol);                                                         \
  result device_##name(__VA_ARGS__)

LIBRARY("memcmp", int, memcmp, const unsigned char *a, const unsigned char *b, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    if (a[i] != b[i]) return a[i] - b[i];
  return 0;
}
LIBRARY("bcmp", int, bcmp, const void *a, const void *b, size_t bytes) { return device_memcmp(a, b, bytes); }

LIBRARY("strncmp", int, strncmp, const unsigned char *a, const unsigned char *b, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    if (a[i] != b[i] || !a[i]) return a[i] - b[i];
  return 0;
}
LIBRARY("strcmp", int, strcmp, const void *a, const void *b) { return device_strncmp(a, b, SIZE_MAX); }

LIBRARY("strlen", size_t, strlen, const char *text) {
  size_t length = 0;
  while (text[length]) length++;
  return length;
}

LIBRARY("strcpy", char *, strcpy, char *to, const char *from) {
  return __builtin_memcpy(to, from, device_strlen(from) + 1);
}

LIBRARY("strcat", char *, strcat, char *to, const char *from) {
  device_strcpy(to + device_strlen(to), from);
  return to;
}

LIBRARY("memchr", const char *, memchr, const char *bytes, int wanted, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (bytes[i] == (char)wanted) return bytes + i;
  return NULL;
}

LIBRARY("strchr", const char *, strchr, const char *text, int wanted) {
  return device_memchr(text, wanted, device_strlen(text) + 1);
}

// C's Annex G: a number with one infinite part is infinite, whatever the other part is. This gives its
// direction.
static bool is_infinite(double complex z) { return isinf(creal(z)) || isinf(cimag(z)); }
static double direction(double part, bool infinite) {
  return infinite || isnan(part) ? copysign(isinf(part) ? 1 : 0, part) : part;
}

static double complex product(double a, double b, double c, double d) {
  return __builtin_complex((a * c) - (b * d), (a * d) + (b * c));
}
static double complex scaled(double complex z, double by) {
  return __builtin_complex(creal(z) * by, cimag(z) * by);
}
static bool is_lost(double complex z) { return isnan(creal(z)) && isnan(cimag(z)); }

LIBRARY("__muldc3", double complex, multiply, double a, double b, double c, double d) {
  const bool left = is_infinite(__builtin_complex(a, b)), right = is_infinite(__builtin_complex(c, d));
  if (!is_lost(product(a, b, c, d)) || !(left || right)) return product(a, b, c, d);
  return scaled(product(direction(a, left), direction(b, left), direction(c, right), direction(d, right)),
                INFINITY);
}

// The divisor is brought near 1 first, so that its square neither overflows nor vanishes.
LIBRARY("__divdc3", double complex, divide, double a, double b, double c, double d) {
  const bool left = is_infinite(__builtin_complex(a, b)), right = is_infinite(__builtin_complex(c, d));
  const double size = fmax(fabs(c), fabs(d));
  if (c == 0 && d == 0) return scaled(__builtin_complex(a, b), copysign(INFINITY, c));
  if (right && !left) return scaled(product(a, b, direction(c, true), -direction(d, true)), 0);
  if (left && !right) return scaled(product(direction(a, true), direction(b, true), c, -d), INFINITY);
  const int shift = isfinite(size) ? ilogb(size) : 0;
  const double x = ldexp(c, -shift), y = ldexp(d, -shift), norm = (x * x) + (y * y);
  const double complex z = product(a, b, x, -y);
  return __builtin_complex(ldexp(creal(z) / norm, -shift), ldexp(cimag(z) / norm, -shift));
}

LIBRARY("__mulsc3", float complex, multiplyf, float a, float b, float c, float d) {
  return (float complex)device_multiply(a, b, c, d);
}

LIBRARY("__divsc3", float complex, dividef, float a, float b, float c, float d) {
  return (float complex)device_divide(a, b, c, d);
}

#endif
