// One shortcut's result is another's operand, and the compiler knows in one's arm how a later test comes out.
// x: 0.4 1.2 0.7 0.3
// x: 0 1 0.7 0
// outputs: 6
#include <math.h>

static double wave(double a, double b) { return a == 0 || b == 0 ? 0 : sin(a * b); }
static double blend(double a, double b) { return a == b ? sin(a) : sin(0.25 * a + 0.75 * b); }

static double times(double a, double b) {
  if (a == 1) return b;
  if (b == 1) return a;
  return a * b;
}

static double turned(double a, double b) {
  if (a == 0 && b == 1) return 1;
  return b * cos(a) + 0.5 * sin(a);
}

static volatile double level = 0;
static volatile int is_given = 1;

void f(const double *x, double *y) {
  const double u = x[2], v = x[1];
  y[0] = blend(level, wave(x[3], u));
  double a = 0.5;
  if (is_given) a = x[0];
  y[1] = turned(a, v);
  const double inner = wave(0.37, x[3]);
  for (int i = 0; i < 2; i++) y[3 + i] = log1p(exp(-fmax(wave(inner, 0.37) - 1, 1 - wave(inner, 0.37))));
  y[5] = inner;
  y[2] = times(times(u, v), 0.37);
}
