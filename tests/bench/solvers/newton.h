// A misfit of the solution of n equations, by Newton's method with a dense LU. The file that includes this
// defines the equations and their Jacobian.
#include <math.h>
#include <stdlib.h>

typedef void solver_type(size_t n, double *h, void *parameters);
typedef void residual_type(size_t n, const double *h, double *r, void *parameters);
// For the native run, which has no libadjit.
__attribute__((weak)) void adjit_solve(size_t n, double *h, solver_type *solver, residual_type *residual,
                                       void *parameters, double tolerance) {
  (void)residual, (void)tolerance;
  solver(n, h, parameters);
}

static residual_type residual;
// The matrix starts as zeros. `r` is the residual.
static void find_jacobian(int n, const double *h, const double *r, const double *parameters,
                          double *jacobian);

// The matrix is diagonally dominant, so it needs no pivoting.
static void eliminate(size_t n, double *restrict a, double *restrict b) {
  for (size_t k = 0; k < n; k++)
    for (size_t i = k + 1; i < n; i++) {
      const double factor = a[i * n + k] / a[k * n + k];
      for (size_t j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
      b[i] -= factor * b[k];
    }
  for (size_t i = n; i-- > 0;) {
    for (size_t j = i + 1; j < n; j++) b[i] -= a[i * n + j] * b[j];
    b[i] /= a[i * n + i];
  }
}

static void newton(size_t n, double *h, void *parameters) {
  double *jacobian = malloc((n + 1) * n * sizeof *jacobian), *r = jacobian + n * n;
  for (double change = 1; change > 1e-12;) {
    residual(n, h, r, parameters);
    for (size_t i = 0; i < n * n; i++) jacobian[i] = 0;
    find_jacobian((int)n, h, r, parameters, jacobian);
    eliminate(n, jacobian, r);
    change = 0;
    for (size_t i = 0; i < n; i++) h[i] -= r[i], change = fmax(change, fabs(r[i]));
  }
  free(jacobian);
}

double f(long n, long unused_b, long unused_c, const double *x, const double *target) {
  double *h = malloc(n * sizeof *h), misfit = 0;
  for (long i = 0; i < n; i++) h[i] = 1;
  adjit_solve(n, h, newton, residual, (void *)x, 0);
  for (long i = 0; i < n; i++) misfit += (h[i] - target[i]) * (h[i] - target[i]);
  free(h);
  return misfit;
}
