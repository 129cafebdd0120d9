// Inputs reach the outputs through a loop that copies one byte at a time.
// x: 0.53 -1.21 0.87 1.43 -0.34 5.5
// x: -0.71 0.62 1.31 0.23 0.94 3.5
// outputs: 5
#include <math.h>

void f(const double *x, double *y) {
  int n = (int)x[5];
  const char *s = (const char *)x;
  char *d = (char *)y;
  for (int k = 8 * n; k--;) *d++ = *s++;
}
