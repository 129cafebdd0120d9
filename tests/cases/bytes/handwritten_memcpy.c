// A hand-written memcpy moves active doubles byte by byte.
// x: 0.53 -1.21 0.87 1.43 -0.34 5.5
// x: -0.71 0.62 1.31 0.23 0.94 3.5
// outputs: 3
#include <math.h>
#include <stddef.h>
#include <stdint.h>

__attribute__((noinline)) static void cp(void *d, const void *s, size_t k) {
  char *a = d;
  const char *b = s;
  for (size_t i = 0; i < k; i++) a[i] = b[i];
}
__attribute__((noinline)) static void cpw(void *d, const void *s, size_t k) {
  typedef uint32_t __attribute__((may_alias)) w;
  w *a = d;
  const w *b = s;
  for (k /= 4; k--;) *a++ = *b++;
}
void f(const double *x, double *y) {
  int n = (int)x[5];
  double a[5] = {0}, b[5] = {0};
  cp(a, x, 8 * n);
  for (int i = 0; i < n; i++) a[i] *= a[0];
  cpw(b, a, 8 * n);
  b[1] *= b[2];
  cp(y, b, 24);
}
