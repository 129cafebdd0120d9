// The markers of implicit functions, where no derivative is taken. The differentiator knows them by name.
#include <adjit.h>

double adjit_root(double x, adjit_scalar_function *residual, void *data, double tolerance) {
  (void)residual, (void)data, (void)tolerance;
  return x;
}

double adjit_extremum(double x, adjit_scalar_function *objective, void *data, double tolerance) {
  return adjit_root(x, objective, data, tolerance);
}

void adjit_solve(size_t n, double *x, adjit_solver *solver, adjit_vector_function *residual, void *data,
                 double tolerance) {
  (void)residual, (void)tolerance;
  if (solver) solver(n, x, data);
}

void adjit_fixed_point(size_t n, double *x, adjit_solver *solver, adjit_vector_function *step, void *data,
                       double tolerance) {
  adjit_solve(n, x, solver, step, data, tolerance);
}

void adjit_solve_with(size_t n, double *x, adjit_solver *solver, adjit_vector_function *residual, void *data,
                      double tolerance, size_t size, adjit_vector_function *factor,
                      adjit_substitution *substitute) {
  (void)size, (void)factor, (void)substitute;
  adjit_solve(n, x, solver, residual, data, tolerance);
}
