// The update that a zero skips adds the result of a call that stays one.
// x: 0 0.7
// x: 0.4 0.7
// outputs: 2
static double power(double x, int n) { return n ? x * power(x, n - 1) + power(x, n / 2) : 1; }

void f(const double *x, double *y) {
  const double factor = power(x[1], 3);
  for (int i = 0; i < 2 + (x[1] > 9); i++)
    if (x[0] != 0)
      for (int j = 0; j <= i; j++) y[j] += factor * x[0];
}
