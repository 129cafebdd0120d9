// The choice of pointers places y before w, as far as the analysis knows, and the copy lies wholly before w.
// x: 0.53 -1.21 0.87 0.4 -0.3 1.1 0.9 -0.6
// x: -0.71 0.62 1.31 0.8 0.2 -0.9 0.35 1.4
// outputs: 8
#include <string.h>

static double w[6];

void f(const double *x, double *y) {
  w[0] = x[0], w[1] = x[1], w[2] = x[2], w[3] = x[3], w[4] = x[4], w[5] = x[5];
  memcpy(y, x + 4, 3 * sizeof *x);
  double *chosen = x[0] > 0 ? y + 7 : w + 1;
  *chosen += x[7];
  y[6] = w[0] * w[1] * w[5];
}
