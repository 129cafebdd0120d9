// A float shares a register with bit-fields that a recursive function edits.
// x: 0.53 -1.21 0.87 1.43 -0.34 5.5
// x: -0.71 0.62 1.31 0.23 0.94 3.5
// outputs: 2
// step: 4e-3
// tolerance: 2e-3
#include <math.h>

typedef struct {
  unsigned on : 1, kind : 3;
  int w : 12;
  float v;
} C;
static C walk(C c, const double *x, int d) {
  if (!d) return c;
  c.kind++;
  c.on ^= 1;
  c.w -= 3;
  c.v = c.on ? c.v * x[d - 1] : c.v + x[d - 1];
  C r = walk(c, x, d - 1);
  r.v += .3f * c.v * c.kind;
  r.w++;
  return r;
}
void f(const double *x, double *y) {
  int n = (int)x[5];
  C c = walk((C){0, 1, 5, x[0]}, x, n);
  y[0] = c.v * c.w;
  y[1] = c.v * c.v;
}
