// A generic swap exchanges active values byte by byte.
// x: 0.53 -1.21 0.87 1.43 -0.34 5.5
// x: -0.71 0.62 1.31 0.23 0.94 3.5
// outputs: 5
#include <math.h>
#include <stddef.h>

__attribute__((noinline)) static void swap(void *a, void *b, size_t s) {
  unsigned char *p = a, *q = b;
  while (s--) {
    unsigned char t = *p;
    *p++ = *q;
    *q++ = t;
  }
}
void f(const double *x, double *y) {
  int n = (int)x[5];
  for (int i = 0; i < 5; i++) y[i] = x[i] * x[(i + 1) % 5];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++)
      if (y[j] > y[i]) swap(y + i, y + j, 8);
}
