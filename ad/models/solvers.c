// Implicit functions: see docs/solvers.md. Each call of a marker gets its own copy of this file, in which
// ad/solvers/instance.c binds the `site.` symbols.
//
// If r(x, p) = 0 and J is the Jacobian of r in x at the solution, the step x - r(x, p) / J leaves the value
// of x alone and makes one more order of its derivatives right, even though J is held constant. So only these
// steps are differentiated, one for each order. The solver, and all that finds J, is sealed.
#include "ad/models/dense.h"
#include "ad/models/model.h"
#include "api/adjit.h"

#include <float.h>
#include <math.h>

#define SITE(name) __asm__("site." #name)
// It runs as it is: nothing in it is analysed, differentiated or taped.
#define SEALED(result, name, ...)                                                                            \
  static result name(__VA_ARGS__) __asm__("sealed." #name);                                                  \
  static result name(__VA_ARGS__)
#define MARKER(result, name, ...) MODEL_OF("site." #name, result, name, __VA_ARGS__)

// The user's functions.
double scalar_function(double x, void *data) SITE(scalar_function);
void function(size_t n, const double *x, double *y, void *data) SITE(function);
void solver(size_t n, double *x, void *data) SITE(solver);
void own_factor(size_t n, const double *x, double *factors, void *data) SITE(factor);
void own_substitute(size_t n, const double *factors, double *b, int transposed) SITE(substitute);

// Their derivatives in x. The split ones run on the current tape, and take a place for their frame.
double scalar_tangent(double x, const double *dx, void *data, double *dy) SITE(scalar_tangent);
void tangent(size_t n, const double *x, double *dx, double *y, double *dy, void *data) SITE(tangent);
typedef void split_entry(size_t n, const double *x, double *dx, double *y, double *dy, void *data,
                         void **frame);
split_entry record_tangent SITE(record_tangent), replay_tangent SITE(replay_tangent);
split_entry record_adjoint SITE(record_adjoint), replay_adjoint SITE(replay_adjoint);

// Calls of these become constants.
size_t lanes(void) SITE(lanes);         // the width of `tangent`
size_t uses_tape(void) SITE(uses_tape); // the factors must last until a replay
size_t rewinds(void) SITE(rewinds);     // the user's functions leave nothing on the tape that must last
size_t records_tangents(void) SITE(records_tangents);
size_t records_adjoints(void) SITE(records_adjoints);

_Noreturn void refuse(const char *cause) SITE(refuse); // with the site's function and line
PURE int64_t order(void) __asm__("adjit_order");       // how many times this code has been differentiated

typedef void release(void *block, size_t size, size_t alignment);
void *tape_allocate(size_t bytes) __asm__("adjit_rt_allocate");
PURE char **tape_top(void) __asm__("adjit_rt_tape");
void rewind_to(char *top) __asm__("adjit_rt_rewind");
void hold(void *block, release *, size_t size, size_t alignment) __asm__("adjit_rt_hold");
void let_go(const void *block) __asm__("adjit_rt_let_go");

#define NOT_SOLVED                                                                                           \
  "the residual isn't small at the solution that was given; make the solver converge, or pass a larger "     \
  "tolerance"
#define SINGULAR                                                                                             \
  "the residual's Jacobian is singular or not finite at the solution, which therefore has no derivative; "   \
  "remove redundant equations, or move away from the multiple root"

static void tape_rewind(char *top) {
  if (rewinds()) rewind_to(top);
}

static double allowed(double tolerance, double size) {
  return tolerance > 0 ? tolerance : (1e-4 * size) + 1e-7;
}

// Near a simple root Newton's step hardly changes the slope. Near a multiple one it halves it, or more.
#define MOST_CHANGE_OF_SLOPE 0.25

// Scalars

typedef struct {
  double slope, step; // Newton's
  bool is_simple;
} scalar_root;

// The residual is never called further than `reach` from `x`, where it may not be defined.
static scalar_root examine(double x, void *data, double reach) {
  const double one = 1;
  char *top = *tape_top();
  scalar_root root = {0};
  double next = 0;
  root.step = scalar_tangent(x, &one, data, &root.slope);
  root.step = root.step == 0 ? 0 : root.step / root.slope;
  if (fabs(root.step) <= reach && isfinite(1 / root.slope) && isfinite(root.slope)) {
    if (root.step != 0) scalar_tangent(x - root.step, &one, data, &next);
    root.is_simple = root.step == 0 || fabs(next - root.slope) <= MOST_CHANGE_OF_SLOPE * fabs(root.slope);
  }
  tape_rewind(top);
  return root;
}

SEALED(double, slope_at_root, double x, void *data, double tolerance) {
  const scalar_root root = examine(x, data, allowed(tolerance, fabs(x)));
  if (!(fabs(root.step) <= allowed(tolerance, fabs(x)))) refuse(NOT_SOLVED);
  if (!root.is_simple) refuse(SINGULAR);
  return root.slope;
}

// The last call leaves the right derivatives in whatever else the residual writes.
INLINE double correct_scalar(double x, double slope, void *data) {
  for (int64_t k = 0; k < order(); k++) x = value_of(x, x - (value_of(0, scalar_function(x, data)) / slope));
  scalar_function(x, data);
  return x;
}

MARKER(double, adjit_root, double x, void *residual, void *data, double tolerance) {
  (void)residual;
  if (!order()) return x;
  x = stop_gradient(x);
  return correct_scalar(x, slope_at_root(x, data, stop_gradient(tolerance)), data);
}

// 0 unless a simple root lies within the bracket.
SEALED(double, slope_in_bracket, double x, void *data, double width) {
  const scalar_root root = width >= 0 && isfinite(x) ? examine(x, data, width) : (scalar_root){0};
  return root.is_simple ? root.slope : 0;
}

// For ad/solvers/correct.c, which has only guessed the residual. The result is a constant, unless the
// guess proves right. Then `*is_root` is set.
MARKER(double, adjit_bracketed_root, double x, void *residual, void *data, double width, int32_t *is_root) {
  (void)residual;
  const double fixed = stop_gradient(x), slope = slope_in_bracket(fixed, data, stop_gradient(width));
  *is_root = slope != 0;
  return slope != 0 ? correct_scalar(fixed, slope, data) : fixed;
}

// An extremum is a root of the slope. These markers become the two above, with this for their residual.
static double slope_of(double x, void *data) {
  const double one = 1;
  double slope = 0;
  scalar_tangent(x, &one, data, &slope);
  return slope;
}

typedef double residual_type(double, void *);
double adjit_bracketed_root(double x, residual_type *, void *data, double width, int32_t *is_root);

MARKER(double, adjit_extremum, double x, void *objective, void *data, double tolerance) {
  (void)objective;
  return adjit_root(x, slope_of, data, tolerance);
}

MARKER(double, adjit_bracketed_extremum, double x, void *objective, void *data, double width,
       int32_t *found) {
  (void)objective;
  return adjit_bracketed_root(x, slope_of, data, width, found);
}

// Vectors

typedef enum { DENSE, OWN, ITERATIVE } method;
size_t chosen_method(void) SITE(method);

// All that a linear solve needs, which outlasts the user's memory. The arrays follow it in its block.
typedef struct {
  double *factors;
  dense_lu lu;             // DENSE
  double *x, *dx, *y, *dy; // ITERATIVE: the arguments of the step's derivatives
  void *data, *frames[2];  // ITERATIVE
} system_of;

static void release_block(void *block, size_t size, size_t alignment) {
  (void)size, (void)alignment;
  free(block);
}

static size_t product(size_t a, size_t b) {
  enum { HEADROOM = 64 }; // so that a few of these can be added, and made into bytes
  size_t result = 0;
  return __builtin_mul_overflow(a, b, &result) || result > SIZE_MAX / HEADROOM ? SIZE_MAX / HEADROOM : result;
}

static double *take(double **next, size_t count) { return (*next += count) - count; }

static system_of *new_system(size_t count) {
  const size_t bytes = sizeof(system_of) + (product(count, 1) * sizeof(double));
  system_of *system = uses_tape() ? tape_allocate(bytes) : malloc(bytes);
  if (!system) fail(ADJIT_OUT_OF_MEMORY, "there is no memory left for an implicit function's Jacobian");
  if (!uses_tape()) hold(system, release_block, bytes, 0);
  system->factors = (double *)(system + 1);
  return system;
}

// They start a cache line, so that no vector of lanes lies in two.
static double *zeros_on_tape(size_t count) {
  enum { LINE = 64 };
  char *block = tape_allocate((count * sizeof(double)) + LINE);
  return memset(block + (-(uintptr_t)block % LINE), 0, count * sizeof(double));
}

// By rows. Also leaves the residual in `r`.
static void find_jacobian(size_t n, const double *x, double *r, double *jacobian, void *data) {
  double *dx = zeros_on_tape(n * lanes()), *dr = zeros_on_tape(n * lanes());
  char *top = *tape_top();
  for (size_t first = 0; first < n; first += lanes()) {
    const size_t count = n - first < lanes() ? n - first : lanes();
    for (size_t lane = 0; lane < count; lane++) dx[((first + lane) * lanes()) + lane] = 1;
    memset(r, 0, n * sizeof *r);
    memset(dr, 0, n * lanes() * sizeof *dr);
    tangent(n, x, dx, r, dr, data);
    tape_rewind(top);
    for (size_t lane = 0; lane < count; lane++) dx[((first + lane) * lanes()) + lane] = 0;
    for (size_t i = 0; i < n; i++)
      for (size_t lane = 0; lane < lanes(); lane++)
        if (lane < count) jacobian[(i * n) + first + lane] = dr[(i * lanes()) + lane];
  }
}

// Multiplies by the Jacobian of the fixed point's step, or by its transpose.
static void multiply(size_t n, system_of *s, double *term, bool transposed) {
  double *in = transposed ? s->dy : s->dx, *out = transposed ? s->dx : s->dy;
  char *top = *tape_top();
  memcpy(in, term, n * sizeof *term);
  memset(out, 0, n * sizeof *out);
  if (records_adjoints() && transposed)
    replay_adjoint(n, s->x, s->dx, s->y, s->dy, s->data, &s->frames[1]);
  else if (records_tangents())
    replay_tangent(n, s->x, s->dx, s->y, s->dy, s->data, &s->frames[0]);
  else
    tangent(n, s->x, s->dx, memset(s->y, 0, n * sizeof *s->y), s->dy, s->data);
  memcpy(term, out, n * sizeof *term);
  tape_rewind(top);
}

// Sums b + G b + G G b + ... until no element changes. One that should be 0 is judged by the others.
static void sum_series(size_t n, system_of *system, double *b, bool transposed) {
  enum { MOST_TERMS = 200000 };
  double *term = memcpy(system->factors, b, n * sizeof *b);
  if (!isfinite(largest(n, b))) return;
  for (int count = 0; count < MOST_TERMS; count++) {
    multiply(n, system, term, transposed);
    for (size_t i = 0; i < n; i++) b[i] += term[i];
    const double floor = DBL_EPSILON * largest(n, b);
    if (!isfinite(floor)) break;
    size_t i = 0;
    while (i < n && fabs(term[i]) <= DBL_EPSILON / 16 * (fabs(b[i]) + floor)) i++;
    if (i == n) return;
  }
  refuse("the step doesn't contract at the fixed point, so iterating gives no derivative; use adjit_solve, "
         "with x minus the step for its residual");
}

// Replaces `b` with the solution of J s = b, or of the transposed system.
static void substitute(size_t n, system_of *system, double *b, bool transposed) {
  const double size = largest(n, b);
  if (size == 0) return;
  if (chosen_method() == ITERATIVE) sum_series(n, system, b, transposed);
  if (chosen_method() == DENSE) (transposed ? lu_solve_transposed : lu_solve)(&system->lu, b);
  if (chosen_method() != OWN) return;
  own_substitute(n, system->factors, b, transposed);
  if (isfinite(size) && !isfinite(largest(n, b))) refuse(SINGULAR);
}

// Whether the Jacobian, after Newton's step, still takes that step to the same residual.
static bool is_simple(size_t n, system_of *system, const double *x, const double *step, void *data) {
  if (largest(n, step) <= 1e-13 * largest(n, x)) return true; // it is only rounding
  double *moved = zeros_on_tape(n), *r = zeros_on_tape(n);
  double *dx = zeros_on_tape(n * lanes()), *dr = zeros_on_tape(n * lanes());
  for (size_t i = 0; i < n; i++) moved[i] = x[i] - (dx[i * lanes()] = step[i]);
  tangent(n, moved, dx, r, dr, data);
  for (size_t i = 0; i < n; i++) r[i] = dr[i * lanes()];
  substitute(n, system, r, false);
  subtract_multiple(n, r, 1, step);
  return largest(n, r) <= MOST_CHANGE_OF_SLOPE * largest(n, step);
}

static system_of *start_dense(size_t n, const double *x, void *data, double tolerance) {
  system_of *system = new_system(product(n, n + 2));
  double *scales = system->factors + (n * n);
  system->lu = (dense_lu){n, system->factors, scales, (size_t *)(scales + n)};
  char *top = *tape_top();
  double *step = zeros_on_tape(n);
  find_jacobian(n, x, step, system->factors, data);
  if (!isfinite(largest(n, step))) refuse(NOT_SOLVED);
  if (!lu_factor(&system->lu, zeros_on_tape(n))) refuse(SINGULAR);
  substitute(n, system, step, false);
  if (!(largest(n, step) <= allowed(tolerance, largest(n, x)))) refuse(NOT_SOLVED);
  if (!is_simple(n, system, x, step, data)) refuse(SINGULAR);
  tape_rewind(top);
  return system;
}

static system_of *start_own(size_t n, const double *x, void *data, double tolerance, size_t size) {
  system_of *system = new_system(size);
  own_factor(n, x, system->factors, data);
  char *top = *tape_top();
  double *step = zeros_on_tape(n);
  function(n, x, step, data);
  substitute(n, system, step, false);
  if (!(largest(n, step) <= allowed(tolerance, largest(n, x)))) refuse(NOT_SOLVED);
  tape_rewind(top);
  return system;
}

// A replay can't call the step again, as `data` may be gone by then. It has a recording of one step instead.
static system_of *start_iterative(size_t n, const double *x, void *data, double tolerance) {
  enum { ARRAYS = 5 };
  system_of *s = new_system(product(n, ARRAYS));
  double *next = (double *)memset(s->factors, 0, ARRAYS * n * sizeof *x) + n;
  s->x = memcpy(take(&next, n), x, n * sizeof *x);
  s->dx = take(&next, n);
  s->y = take(&next, n);
  s->dy = take(&next, n);
  s->data = data;
  function(n, x, s->y, data);
  subtract_multiple(n, s->y, 1, x);
  if (!(largest(n, s->y) <= allowed(tolerance, largest(n, x))))
    refuse("the step still moves the fixed point that was given; make the solver converge, or pass a larger "
           "tolerance");
  if (records_tangents())
    record_tangent(n, s->x, s->dx, memset(s->y, 0, n * sizeof *x), s->dy, data, &s->frames[0]);
  if (records_adjoints())
    record_adjoint(n, s->x, s->dx, memset(s->y, 0, n * sizeof *x), s->dy, data, &s->frames[1]);
  return s;
}

SEALED(void, solve, size_t n, double *x, void *data) { solver(n, x, data); }

// Differentiated code holds the system as an integer, which no analysis takes for active memory.
SEALED(uintptr_t, start, size_t n, const double *x, void *data, double tolerance, size_t size) {
  if (chosen_method() == DENSE) return (uintptr_t)start_dense(n, x, data, tolerance);
  if (chosen_method() == OWN) return (uintptr_t)start_own(n, x, data, tolerance, size);
  return (uintptr_t)start_iterative(n, x, data, tolerance);
}

static system_of *system_at(uintptr_t address) {
  return (system_of *)address; // NOLINT(performance-no-int-to-ptr): see `start`
}

SEALED(void, finish, uintptr_t system) {
  let_go(system_at(system));
  free(system_at(system));
}

SEALED(void, substitute_sealed, size_t n, double *b, uintptr_t system, int32_t transposed) {
  substitute(n, system_at(system), b, transposed);
}

// The linear solve, and the parts of its custom rules. It is its own derivative.
void divide(size_t n, double *b, uintptr_t system, int32_t transposed) SITE(divide);
void divide(size_t n, double *b, uintptr_t system, int32_t transposed) {
  substitute_sealed(n, b, system, transposed);
}

typedef void rule_part(size_t n, double *b, double *db, uintptr_t system, int32_t transposed, void *tape);
rule_part divide_record SITE(divide_record), divide_forward SITE(divide_forward),
    divide_reverse SITE(divide_reverse);

// NOLINTBEGIN(readability-non-const-parameter): the parts have one type
void divide_record(size_t n, double *b, double *db, uintptr_t system, int32_t transposed, void *tape) {
  (void)db, (void)tape;
  divide(n, b, system, transposed);
}

void divide_forward(size_t n, double *b, double *db, uintptr_t system, int32_t transposed, void *tape) {
  (void)b, (void)tape;
  divide(n, db, system, transposed);
}

void divide_reverse(size_t n, double *b, double *db, uintptr_t system, int32_t transposed, void *tape) {
  (void)b, (void)tape;
  divide(n, db, system, !transposed);
}
// NOLINTEND(readability-non-const-parameter)

static double *new_zeros(size_t n) {
  double *zeros = calloc(n, sizeof *zeros);
  if (!zeros) fail(ADJIT_OUT_OF_MEMORY, "there is no memory left for an implicit function's residual");
  return zeros;
}

INLINE void take_step(size_t n, double *x, void *data, uintptr_t system) {
  double *r = new_zeros(n), *step = new_zeros(n);
  function(n, x, r, data);
  for (size_t i = 0; i < n; i++) step[i] = value_of(0, chosen_method() == ITERATIVE ? x[i] - r[i] : r[i]);
  divide(n, step, system, false);
  for (size_t i = 0; i < n; i++) x[i] = value_of(x[i], x[i] - step[i]);
  free(step);
  free(r);
}

// As with a scalar, the last call is for whatever else the residual writes.
INLINE void solve_and_correct(size_t n, double *x, void *data, double tolerance, size_t size) {
  solve(n, x, data);
  if (!order() || !n) return;
  for (size_t i = 0; i < n; i++) x[i] = stop_gradient(x[i]);
  const uintptr_t system = start(n, x, data, stop_gradient(tolerance), size);
  for (int64_t k = 0; k < order(); k++) take_step(n, x, data, system);
  if (!uses_tape()) finish(system);
  double *unused = new_zeros(n);
  function(n, x, unused, data);
  free(unused);
}

MARKER(void, adjit_solve, size_t n, double *x, void *solver_given, void *residual, void *data,
       double tolerance) {
  (void)solver_given, (void)residual;
  solve_and_correct(n, x, data, tolerance, 0);
}

MARKER(void, adjit_solve_with, size_t n, double *x, void *solver_given, void *residual, void *data,
       double tolerance, size_t size, void *factor_given, void *substitute_given) {
  (void)solver_given, (void)residual, (void)factor_given, (void)substitute_given;
  solve_and_correct(n, x, data, tolerance, size);
}
