// Indexing a struct's array hides its layout, and LLVM then copies from the middle of what might be a number.
// x: 0.53 -1.21 0.87
// outputs: 2
#include <string.h>

struct cell {
  double v;
  int tag;
  double w[2];
  double *at;
  struct cell *next;
};
long n = 4, m = 5;

void f(const double *x, double *y) {
  struct cell c = {x[0], 0, {x[1], 0.2}, y, 0}, d = c;
  for (long i = m; i-- > 0;)
    for (long j = n - 1; j >= 0; j--) {
      const double t = c.w[d.tag];
      c.w[d.tag] = d.v * x[2];
      d.v = t;
      for (long k = j + 1; k < n; k++) memcpy(&c, &d, sizeof c);
      memcpy(&d, &c, sizeof d);
    }
  y[0] = c.v + 0.6 * c.w[d.tag];
  y[1] = d.v * d.w[1];
}
