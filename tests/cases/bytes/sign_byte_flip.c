// A double is negated through the byte that holds its sign.
// x: 0.53 -1.21 0.87 1.43 -0.34 5.5
// x: -0.71 0.62 1.31 0.23 0.94 3.5
// outputs: 2
#include <math.h>

void f(const double *x, double *y) {
  int n = (int)x[5];
  double a[5];
  for (int i = 0; i < n; i++) a[i] = x[i] * x[0];
  for (int i = 0; i < n; i++) ((unsigned char *)(a + i))[7] ^= 0x80;
  y[0] = a[1] * a[2];
  y[1] = a[n - 1];
}
