// An objective that remembers its last arguments, as one that is shared with a gradient does.
// x: 0.3 0.6 0.2
// x: 0.5 0.25 1
// x: 0.5 0.3 1
// outputs: 1
#include <math.h>
#include <string.h>

static volatile int size = 3;
static double last[3], remembered;

static double objective(const double *x, int n) {
  int i = 0;
  while (i < n && x[i] == last[i]) i++;
  if (i == n) return remembered;
  memcpy(last, x, n * sizeof *x);
  return remembered = (x[0] * x[1]) + sin(x[2]);
}

void f(const double *x, double *y) {
  last[0] = 0.5, last[1] = 0.25, last[2] = 1, remembered = 0.125 + sin(1);
  y[0] = objective(x, size);
}
