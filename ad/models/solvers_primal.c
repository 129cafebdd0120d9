// The markers of implicit functions where nothing is differentiated: in a description of a function, and in a
// GPU's `Primal`. Their models for a derivative are in solvers.c.
#include "ad/models/model.h"

typedef void solver_type(size_t n, double *x, void *data);

#define SCALAR(name)                                                                                         \
  MODEL(double, name, double x, void *function, void *data, double tolerance) {                              \
    (void)function, (void)data, (void)tolerance;                                                             \
    return x;                                                                                                \
  }
SCALAR(adjit_root)
SCALAR(adjit_extremum)

MODEL(void, adjit_solve, size_t n, double *x, solver_type *solver, void *residual, void *data,
      double tolerance) {
  (void)residual, (void)tolerance;
  if (solver) solver(n, x, data);
}

MODEL(void, adjit_fixed_point, size_t n, double *x, solver_type *solver, void *step, void *data,
      double tolerance) {
  model_adjit_solve(n, x, solver, step, data, tolerance);
}

MODEL(void, adjit_solve_with, size_t n, double *x, solver_type *solver, void *residual, void *data,
      double tolerance, size_t size, void *factor, void *substitute) {
  (void)size, (void)factor, (void)substitute;
  model_adjit_solve(n, x, solver, residual, data, tolerance);
}
