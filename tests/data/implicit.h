// Solvers for tests/core/implicit_test.c. Each `double NAME(double p)` comes to exp(p), as do all its
// derivatives.
#include "api/adjit.h"

#include <math.h>
#include <stdlib.h>

int iterations = 60;
size_t unknowns = 11; // more than one pass of lanes, and no multiple of it

static double log_less(double x, void *p) { return log(x) - *(double *)p; }

// It starts from the answer, so its steps say nothing of the derivative.
double warm_start(double p) { return adjit_root(exp(adjit_stop_gradient(p)), log_less, &p, 0); }

double newton(double p) {
  double x = 1;
  for (int i = 0; i < iterations; i++) x -= log_less(x, &p) * x;
  return adjit_root(x, log_less, &p, 0);
}

static double valley(double x, void *p) { return (x * log(x)) - (x * (1 + *(double *)p)); }

double extremum(double p) { return adjit_extremum(exp(adjit_stop_gradient(p)), valley, &p, 0); }

// A system with the solution x[i] = (i + 1) exp(p). Its Jacobian isn't symmetric, and needs pivoting.
typedef struct {
  const double *p;
  double last; // a by-product
} problem;

static void chain(size_t n, const double *x, double *r, void *data) {
  problem *given = data;
  for (size_t i = 0; i < n; i++) {
    const size_t next = (i + 1) % n;
    r[i] =
        log(x[next] / (double)(next + 1)) - *given->p + (0.1 * ((x[i] / (double)(i + 1)) - exp(*given->p)));
  }
  given->last = x[0];
}

static void relax(size_t n, double *x, void *data) {
  double *r = malloc(n * sizeof *r);
  for (size_t i = 0; i < n; i++) x[i] = (double)(i + 1);
  for (int k = 0; k < iterations; k++) {
    chain(n, x, r, data);
    for (size_t i = 0; i < n; i++) x[(i + 1) % n] *= exp(-r[i]);
  }
  free(r);
}

static double weighted_mean(size_t n, const double *x) {
  double sum = 0, weights = 0;
  for (size_t i = 0; i < n; i++) sum += x[i] * (double)i, weights += (double)(i * (i + 1));
  return sum / weights;
}

double dense(double p) {
  double x[16];
  adjit_solve(unknowns, x, relax, chain, &(problem){&p, 0}, 0);
  return weighted_mean(unknowns, x);
}

double by_product(double p) {
  double x[3];
  problem given = {&p, 0};
  adjit_solve(3, x, relax, chain, &given, 0);
  return given.last;
}

double solved_beforehand(double p) {
  double x[3];
  relax(3, x, &(problem){&p, 0});
  adjit_solve(3, x, NULL, chain, &(problem){&p, 0}, 0);
  return weighted_mean(3, x);
}

static void step(size_t n, const double *x, double *y, void *data) {
  double *r = malloc(n * sizeof *r);
  chain(n, x, r, data);
  for (size_t i = 0; i < n; i++) y[(i + 1) % n] = x[(i + 1) % n] * exp(-r[i] / 2);
  free(r);
}

// The parameter is gone before any replay.
double fixed_point(double p) {
  double x[16], copy = p;
  adjit_fixed_point(unknowns, x, relax, step, &(problem){&copy, 0}, 0);
  *(volatile double *)&copy = NAN;
  return weighted_mean(unknowns, x);
}

// Two unknowns, by Cramer's rule.
static void jacobian(size_t n, const double *x, double *j, void *data) {
  (void)n, (void)data;
  j[0] = 0.1, j[1] = 1 / x[1], j[2] = 1 / x[0], j[3] = 0.05;
}

static void cramer(size_t n, const double *j, double *b, int transposed) {
  (void)n;
  const double upper = j[1 + transposed], lower = j[2 - transposed], first = b[0];
  b[0] = ((j[3] * first) - (upper * b[1])) / ((j[0] * j[3]) - (upper * lower));
  b[1] = ((j[0] * b[1]) - (lower * first)) / ((j[0] * j[3]) - (upper * lower));
}

double own_solver(double p) {
  double x[2];
  adjit_solve_with(2, x, relax, chain, &(problem){&p, 0}, 0, 4, jacobian, cramer);
  return weighted_mean(2, x);
}

static double dense_less(double x, void *p) { return dense(log(x)) - exp(*(double *)p); }

double nested(double p) { return adjit_root(exp(adjit_stop_gradient(p)), dense_less, &p, 0); }

static __attribute__((noinline)) double root_of(adjit_scalar_function *f, double x, double p) {
  return adjit_root(x, f, &p, 0);
}

double through_a_wrapper(double p) { return root_of(log_less, exp(adjit_stop_gradient(p)), p); }

static double global_parameter;

static void chain_of_global(size_t n, const double *x, double *r, void *data) {
  static double scratch[3];
  (void)data;
  chain(n, x, scratch, &(problem){&global_parameter, 0});
  for (size_t i = 0; i < n; i++) r[i] = ((volatile double *)scratch)[i];
}

double in_a_loop_with_globals(double p) {
  double x[3], sum = 0;
  for (int k = 1; k <= iterations / 20; k++) {
    global_parameter = p - log(k);
    for (int i = 0; i < 3; i++) x[i] = (i + 1) * exp(adjit_stop_gradient(global_parameter));
    adjit_solve(3, x, NULL, chain_of_global, NULL, 0);
    sum += k * x[0];
  }
  return sum / (iterations / 20);
}

typedef struct {
  double p, *work;
} workspace;

static double log_less_by_scratch(double x, void *data) {
  const workspace *w = data;
  for (size_t i = 0; i < unknowns; i++) w->work[i] = log(x) - w->p;
  return w->work[unknowns / 2];
}

static void one_by_scratch(size_t n, const double *x, double *r, void *data) {
  r[n - 1] = log_less_by_scratch(*x, data);
}

double with_scratch(double p) {
  workspace w = {p, malloc(unknowns * sizeof(double))};
  double x = exp(adjit_stop_gradient(p));
  adjit_solve(1, &x, NULL, one_by_scratch, &w, 0);
  x += adjit_root(x, log_less_by_scratch, &w, 0);
  free(w.work);
  return x / 2;
}
