// The choice of pointers places y before x, as far as the analysis knows, and the copies lie wholly before x.
// x: 0.53 -1.21 0.87 0.4 -0.3 1.1 0.9 -0.6
// x: -0.71 0.62 1.31 0.8 0.2 -0.9 0.35 1.4
// outputs: 8
#include <string.h>

void f(const double *x, double *y) {
  y[7] = x[0] * x[1] * x[2] * x[3];
  memcpy(y, x + 4, 3 * sizeof *x);
  const double *chosen = x[0] > 0 ? y + 7 : x + 1;
  y[6] = *chosen * x[7];
}
