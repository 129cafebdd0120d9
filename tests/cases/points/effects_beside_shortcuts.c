// The general arm lends its derivative and nothing else: no count, no output and no change of a zero's sign.
// x: 0.4 1.2 0.7
// x: 0 1.2 0.7
// outputs: 7
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int size = 3;
static int calls;
static double last, remembered;

__attribute__((noinline)) static double work(const double *x, int n) {
  double *scratch = malloc(n * sizeof *scratch), sum = 0;
  calls++;
  for (int i = 0; i < n; i++) scratch[i] = sin(x[i]);
  for (int i = 0; i < n; i++) sum += scratch[i] * scratch[n - 1 - i];
  free(scratch);
  return sum;
}

static double memoised(double t) {
  if (t != last) last = t, remembered = exp(t), calls += 10;
  return remembered;
}

void f(const double *x, double *y) {
  const double weight = 1e3 * x[0] * x[0] < 1 ? x[0] : 0.4;
  const int n = size;
  calls = 0, last = 1.2, remembered = exp(1.2);
  y[0] = memoised(x[1]);
  y[1] = -0.0 * x[2];
  if (weight != 0) {
    printf("the general arm\n");
    y[1] += weight * x[1];
    y[2] = weight * work(x, n);
  }
  if (x[0] == 0) {
    y[3] = 1, y[4] = 0;
  } else {
    y[3] = cos(x[0]), y[4] = sin(x[0]);
  }
  printf("%d calls, and %g\n", calls, y[1]);
  y[5] = y[3] * x[1], y[6] = y[4] * x[2];
}
