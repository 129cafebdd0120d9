// Roots are guessed by dividing a number's bits. One guess is refined by Newton's method.
// x: 0.45 0.9 -0.6
// x: 1.35 -0.4 0.8
// outputs: 2
#include <stdint.h>
#include <string.h>
static double inverse_root(double v) {
  uint64_t bits;
  double r;
  memcpy(&bits, &v, 8);
  bits = 0x5fe6eb50c7b537a9 - (bits >> 1);
  memcpy(&r, &bits, 8);
  for (int i = 0; i < 5; i++) r *= 1.5 - 0.5 * v * r * r;
  return r;
}
static double rough_cube_root(double v) {
  union {
    double d;
    uint64_t u;
  } word = {v};
  word.u = word.u / 3 + 0x2a9f7893782da1ce;
  return word.d;
}
void f(const double *x, double *y) {
  y[0] = inverse_root(x[0] + x[1] * x[1]);
  y[1] = rough_cube_root(x[2] * x[2] + x[0]);
}
