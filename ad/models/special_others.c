// Orthogonal polynomials, elliptic integrals and the zeta function.
#include "ad/models/special.h"

FORMULA(laguerre, unsigned n, unsigned m, double x) {
  double before = 0, at = 1;
  for (unsigned k = 0; k < n; k++) {
    const double next = ((((2.0 * k) + 1 + m - x) * at) - (((double)k + m) * before)) / (k + 1);
    before = at, at = next;
  }
  return at;
}

// Goes from degree m, where the function is `at`, to degree l. `normalised` is for spherical harmonics.
static double raise_degree(unsigned l, unsigned m, double x, double at, bool normalised) {
  double before = 0;
  for (unsigned degree = m; degree < l; degree++) {
    const double k = degree,
                 step = normalised ? sqrt(((2 * k) + 3) / ((2 * k) + 1) * (k + 1 - m) / (k + 1 + m)) : 1;
    const double next = ((((2 * k) + 1) * x * at) - ((k + m) * before)) / (k + 1 - m);
    before = step * at, at = step * next;
  }
  return m > l ? 0 : at;
}

FORMULA(legendre, unsigned l, double x) { return raise_degree(l, 0, x, 1, false); }

FORMULA(associated_legendre, unsigned l, unsigned m, double x, double phase) {
  double first = pow((1 - x) * (1 + x), m / 2.0);
  for (unsigned k = 0; k < m && m <= l; k++) first *= phase * ((2.0 * k) + 1);
  return raise_degree(l, m, x, first, false);
}

// At a pole it has the slope from within the range of angles.
FORMULA(spherical_legendre, unsigned l, unsigned m, double theta) {
  const double sine = sin(theta) * (sin(stop_gradient(theta)) < 0 ? -1 : 1);
  double first = 1 / sqrt(4 * PI);
  for (unsigned k = 1; k <= m && m <= l; k++) first *= -sqrt(1 + (0.5 / k)) * sine;
  return raise_degree(l, m, cos(theta), first, true);
}

// Carlson's integrals take the roots of their arguments, one of which is a cosine. Each duplication divides
// the arguments' differences by four, and the error is their square. Some steps follow once they are close.
typedef struct {
  double x, y, z, p;
} roots;

enum { LAST_STEPS = 14, MOST_STEPS = 100 };

INLINE bool are_apart(roots r) { return fabs(r.x - r.y) + fabs(r.y - r.z) + fabs(r.z - r.p) > 0.01 * r.z; }

INLINE roots duplicated(roots r) {
  const double sum = (r.x * (r.y + r.z)) + (r.y * r.z);
  return (roots){sqrt((r.x * r.x) + sum) / 2, sqrt((r.y * r.y) + sum) / 2, sqrt((r.z * r.z) + sum) / 2,
                 sqrt((r.p * r.p) + sum) / 2};
}

FORMULA(carlson_f, double x, double y, double z) {
  roots r = {x, y, z, z};
  for (int step = 0, close = 0; step < MOST_STEPS && close < LAST_STEPS; step++) {
    close += !are_apart(r);
    r = duplicated(r), r.p = r.z;
  }
  return 3 / (r.x + r.y + r.z);
}

// RC(1, 1 + e).
static double degenerate(double e) {
  if (e > 0.1) return atan(sqrt(e)) / sqrt(e);
  if (e < -0.1) return atanh(sqrt(-e)) / sqrt(-e);
  double sum = 0;
  for (int k = fabs(e) < 1e-6 ? 6 : 22; k >= 0; k--) sum = (1.0 / ((2 * k) + 1)) - (e * sum);
  return sum;
}

INLINE double third_kind(roots r, bool has_own_p) {
  double sum = 0, weight = 1;
  for (int step = 0, close = 0; step < MOST_STEPS && close < LAST_STEPS; step++, weight /= 4) {
    const double d = (r.p + r.x) * (r.p + r.y) * (r.p + r.z);
    sum += weight / d * (has_own_p ? degenerate((r.p - r.x) * (r.p - r.y) * (r.p - r.z) / d) : 1);
    close += !are_apart(r);
    r = duplicated(r);
  }
  const double mean = (r.x + r.y + r.z + (2 * r.p)) / 5;
  return (6 * sum) + (weight / (mean * mean * mean));
}

FORMULA(carlson_d, double x, double y, double z) { return third_kind((roots){x, y, z, z}, false); }
FORMULA(carlson_j, double x, double y, double z, double p) { return third_kind((roots){x, y, z, p}, true); }

// By the Euler-Maclaurin formula. The table has Bernoulli's numbers B(2k).
static double right_zeta(double s) {
  enum { TERMS = 14 };
  static const double bernoulli[] = {1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,    5.0 / 66,
                                     -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798};
  double sum = 0, tail = (TERMS / (s - 1)) + 0.5, factor = s / (2 * TERMS);
  for (int n = 2; n < TERMS; n++) sum += exp(-s * log(n));
  for (int k = 1; k <= (int)(sizeof bernoulli / sizeof *bernoulli); k++) {
    tail += bernoulli[k - 1] * factor;
    factor *= (s + (2 * k) - 1) * (s + (2 * k)) / (((2 * k) + 1) * ((2 * k) + 2) * TERMS * TERMS);
  }
  return 1 + sum + (tail * exp(-s * log(TERMS)));
}

FORMULA(zeta, double s) {
  const bool reflects = s < -0.5;
  const double right = right_zeta(reflects ? 1 - s : s);
  return reflects ? exp((s * log(2 * PI)) + pure_lgamma(1 - s)) / PI * sin(PI / 2 * s) * right : right;
}
