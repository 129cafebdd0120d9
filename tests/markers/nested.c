// Markers within what is differentiated.
#include "markers.h"

double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

static double fifth(double x) {
  double y = 1;
  for (int i = 0; i < 5; i++) y *= x;
  return y;
}
static double first(double x) { return __enzyme_autodiff(fifth, x); }
static double second(double x) { return __enzyme_fwddiff(first, x, 1.0); }

// Its Hessian at x = a is all from a term whose adjoint is zero there.
static double residual(double x, double a) { return (sin(x) - sin(a)) * (sin(x) - sin(a)); }
static double slope(double x, double a) { return __enzyme_autodiff(residual, x, enzyme_const, a); }

static double chain(double *x, int n) {
  double *work = malloc(n * sizeof *work), y = 1;
  for (int i = 0; i < n; i++) work[i] = x[i] * x[i];
  for (int i = 0; i < n; i++) y *= work[i];
  free(work);
  return y;
}
static void gradient(double *x, double *dx, int n) { __enzyme_autodiff(chain, x, dx, n); }

// The inner derivative must not take the outer one's perturbation for its own.
static double sum(double x, double y) { return x + y; }
static double confusing(double x) { return x * __enzyme_fwddiff(sum, enzyme_const, x, 1.0, 1.0); }

static double descend(double x) {
  for (int i = 0; i < 3; i++) x -= 0.5 * __enzyme_autodiff(sum, x, enzyme_const, 0.0) * x;
  return x;
}

// With 2 terms, exp(x) is 1 + x, and so is each derivative that has one more.
unsigned long __enzyme_iter(unsigned long, unsigned long);
static double series(double x) {
  double total = 0, term = 1;
  for (unsigned long k = 1; k <= __enzyme_iter(2, 1); k++) total += term, term *= x / (double)k;
  return total;
}
static double series_slope(double x) { return __enzyme_fwddiff(series, x, 1.0); }

int main(void) {
  EXPECT(series(0.5), 1.5), EXPECT(series_slope(0.5), 1.5), EXPECT(__enzyme_autodiff(series_slope, 0.5), 1.5);
  EXPECT(__enzyme_autodiff(fifth, 2.0), 80); // this one serves as an inner order too
  EXPECT(__enzyme_autodiff(first, 2.0), 160);
  EXPECT(second(2), 160);
  EXPECT(__enzyme_autodiff(second, 2.0), 240);
  EXPECT(__enzyme_autodiff(slope, 1.0, enzyme_const, 1.0), 2 * cos(1) * cos(1));
  EXPECT(__enzyme_fwddiff(confusing, 3.0, 1.0), 1);
  EXPECT(__enzyme_autodiff(descend, 3.0), 0.125);
  double x[] = {2, 3}, v[] = {1, 0}, g[] = {0, 0}, h[] = {0, 0};
  __enzyme_fwddiff(gradient, x, v, g, h, 2);
  EXPECT(g[0], 36), EXPECT(g[1], 24), EXPECT(h[0], 18), EXPECT(h[1], 24);
  return 0;
}
