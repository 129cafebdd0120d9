// Doubles are copied to an array of integers, negated there by their sign bits, and copied out.
// x: 0.53 -1.21 0.87 1.43 -0.34 5.5
// x: -0.71 0.62 1.31 0.23 0.94 3.5
// outputs: 3
#include <math.h>
#include <stdint.h>
#include <string.h>

void f(const double *x, double *y) {
  int n = (int)x[5];
  uint64_t w[5];
  memcpy(w, x, 40);
  for (int i = 0; i < n; i++) w[i] ^= 1ULL << 63;
  memcpy(y, w, 24);
}
