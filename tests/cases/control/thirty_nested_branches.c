// Branches so deep that what their replay needs goes on the tape: alone, and in a sum whose terms are fused.
// x: 0.53 -0.21 9.5
// x: -0.71 0.62 27.5
// x: 0.31 0.87 40.5
// outputs: 2
#include <math.h>

#define LEVEL(inner)                                                                                         \
  if (depth-- > 0) {                                                                                         \
    u += 0.1 * sin(u * x[1]);                                                                                \
    inner u += 0.1 * cos(u);                                                                                 \
  }
#define FIVE(inner) LEVEL(LEVEL(LEVEL(LEVEL(LEVEL(inner)))))

static double nest(const double *x, double u, int depth) {
  FIVE(FIVE(FIVE(FIVE(FIVE(FIVE())))))
  return u;
}

void f(const double *x, double *y) {
  const int depth = (int)x[2];
  double sum = 0;
  y[0] = nest(x, x[0], depth);
  for (int i = 0; i < depth; i += 9) sum += nest(x, x[i % 2], depth - i);
  y[1] = sum;
}
