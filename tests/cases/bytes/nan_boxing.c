// One word holds either a double or a pointer inside a NaN.
// x: 0.53 -1.21 0.87 1.43 -0.34 5.5
// x: -0.71 0.62 1.31 0.23 0.94 3.5
// outputs: 2
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t V;
static V num(double d) {
  V v;
  memcpy(&v, &d, 8);
  return v;
}
__attribute__((noinline)) static double val(V v) {
  if (v >> 48 == 0xfffc) return *(double *)(v & 0xffffffffffff);
  if (v >> 48 == 0xfffd) return (int)v;
  double d;
  memcpy(&d, &v, 8);
  return d;
}
void f(const double *x, double *y) {
  int n = (int)x[5];
  double cell = x[0] * x[1];
  V s[6];
  for (int i = 0; i < n; i++)
    s[i] = i % 3 == 0 ? num(x[i] * x[2]) : i % 3 == 1 ? 0xfffcULL << 48 | (V)&cell : 0xfffdULL << 48 | i;
  for (int i = 0; i < n; i++) {
    y[0] = y[0] * .5 + val(s[i]);
    y[1] += y[0] * val(s[n - 1 - i]);
  }
}
