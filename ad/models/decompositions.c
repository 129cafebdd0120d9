// The derivatives of a symmetric eigendecomposition and of an SVD that a library has just computed. Its
// vectors are taken as constants, and refined for the matrix by Ogita and Aishima's iteration. That leaves
// their values as they are, and doubles the orders of their derivatives that are right: 1, 3, 7 and so on. So
// nothing depends on the path that the library took.
#include "base/abi/decompositions.h"

#include "ad/models/model.h"

#include "api/adjit.h"

#include <float.h>
#include <math.h>

#define DECOMPOSITION(name, ...) MODEL_OF(RT_DECOMPOSITION #name SUFFIX, void, name, __VA_ARGS__)
#define EACH(i, count) for (int64_t i = 0; i < (count); i++)
#define AT(view, i, j) ((real *)(view).at)[((i) * (view).down) + ((j) * (view).across)]

// Each array is its own object, so that the analysis tells constants from active numbers.
enum { MOST_ON_STACK = 36 };
#define ROOM(name, count)                                                                                    \
  double name##_on_stack[MOST_ON_STACK],                                                                     \
      *name##_on_heap __attribute__((cleanup(release))) = (count) > MOST_ON_STACK ? allocate(count) : NULL,  \
                      *name = (count) > MOST_ON_STACK ? name##_on_heap : name##_on_stack

PURE double undefined(double x, const void *used, rt_undefined why) __asm__(RT_UNDEFINED);

INLINE double *allocate(int64_t count) {
  double *room = malloc(count * sizeof *room);
  if (!room) fail(ADJIT_OUT_OF_MEMORY, "there is no memory for the derivative of a decomposition");
  return room;
}

INLINE void release(double **room) { free(*room); }

INLINE double constant_at(rt_view v, int64_t i, int64_t j) { return stop_gradient(AT(v, i, j)); }
INLINE void give(rt_view v, int64_t i, int64_t j, double formula) {
  AT(v, i, j) = value_of(AT(v, i, j), (real)formula);
}

// How close two values are if rounding can't tell them apart, when the largest is 1.
#define TIE (64 * (sizeof(real) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON))

INLINE double largest_of(rt_view values) {
  double largest = 0;
  EACH(i, values.rows) largest = fmax(largest, fabs(constant_at(values, i, 0)));
  return largest > 0 ? largest : 1;
}

INLINE double dot(const double *x, const double *y, int64_t n) {
  double sum = 0;
  EACH(i, n) sum += x[i] * y[i];
  return sum;
}

// Arrays are by columns. `to` is m by n.
INLINE void multiply(double *restrict to, const double *a, const double *b, int64_t m, int64_t n,
                     int64_t depth) {
  EACH(i, m * n) to[i] = 0;
  EACH(j, n) EACH(k, depth) EACH(i, m) to[i + (j * m)] += a[i + (k * m)] * b[k + (j * depth)];
}

// The eigenproblem of the n by n matrix `a`, or if it is `squared`, of the transpose of an m by n `a` times
// that.
typedef struct {
  const double *a;
  int64_t m, n;
  bool squared;
  const double *known; // the eigenvalues, or their roots if it is squared
  bool has_vectors;    // they are wanted
  int steps;
} problem;

INLINE bool is_tied(const double *known, int64_t n, int64_t i) {
  return (i > 0 && fabs(known[i] - known[i - 1]) <= TIE) ||
         (i + 1 < n && fabs(known[i] - known[i + 1]) <= TIE);
}

// The first step knows that its vectors are constant and orthonormal.
INLINE void step(problem p, const double *z, double *next, double *values, bool first) {
  const int64_t m = p.m, n = p.n;
  ROOM(images, m * n);
  multiply(images, p.a, z, m, n, n);
  const double *left = p.squared ? images : z;
  EACH(i, n)
  values[i] = dot(left + (i * m), images + (i * m), m) / (first ? 1 : dot(z + (i * n), z + (i * n), n));
  if (!p.has_vectors && p.steps == 1) return;
  ROOM(turn, n * n);
  EACH(j, n) EACH(i, n) {
    const double coupling = dot(left + (i * m), images + (j * m), m), apart = p.known[j] - p.known[i],
                 error = first ? 0 : (i == j) - dot(z + (i * n), z + (j * n), n),
                 gap = !first      ? values[j] - values[i]
                       : p.squared ? apart * (p.known[j] + p.known[i])
                                   : apart;
    turn[i + (j * n)] =
        i == j ? 1 + (error / 2)
        : fabs(apart) > TIE
            ? (first ? coupling : coupling + (values[j] * error)) / gap
            : undefined(coupling, NULL, p.squared ? RT_EQUAL_SINGULAR_VALUES : RT_EQUAL_EIGENVALUES);
  }
  multiply(next, z, turn, n, n, n);
}

INLINE void refine(problem p, const double *start, double *vectors, double *values) {
  step(p, start, vectors, values, true);
  for (int done = 1; done < p.steps; done++) {
    ROOM(z, p.n * p.n);
    EACH(i, p.n * p.n) z[i] = vectors[i];
    step(p, z, vectors, values, false);
  }
}

INLINE void rotate(double *x, double *y, int64_t n, double c, double s) {
  EACH(i, n) {
    const double old = x[i];
    x[i] = (c * old) - (s * y[i]), y[i] = (s * old) + (c * y[i]);
  }
}

// Turns two columns of `w` until they are orthogonal and the first is the longer, and `v` along with it.
INLINE bool orthogonalise(double *w, double *v, int64_t m, int64_t n, int64_t i, int64_t j) {
  const double first = dot(w + (i * m), w + (i * m), m), second = dot(w + (j * m), w + (j * m), m),
               both = dot(w + (i * m), w + (j * m), m);
  if (first >= second && !(fabs(both) > 4 * DBL_EPSILON * sqrt(first) * sqrt(second))) return false;
  const double angle = -atan2(2 * both, first - second) / 2;
  rotate(w + (i * m), w + (j * m), m, cos(angle), sin(angle));
  rotate(v + (i * n), v + (j * n), n, cos(angle), sin(angle));
  return true;
}

// The right singular vectors of `w`, by Hestenes' method, for when the library wasn't asked for them.
INLINE void find_vectors(double *w, int64_t m, int64_t n, double *v) {
  enum { MOST_SWEEPS = 40 };
  EACH(j, n) EACH(i, n) v[i + (j * n)] = i == j;
  bool turned = true;
  for (int sweep = 0; turned && sweep < MOST_SWEEPS; sweep++) {
    turned = false;
    EACH(i, n) for (int64_t j = i + 1; j < n; j++) turned |= orthogonalise(w, v, m, n, i, j);
  }
}

INLINE void find_singular_vectors(rt_view matrix, double scale, double *v) {
  const int64_t m = matrix.rows, n = matrix.columns;
  ROOM(w, m * n);
  EACH(j, n) EACH(i, m) w[i + (j * m)] = constant_at(matrix, i, j) / scale;
  find_vectors(w, m, n, v);
}

// They are the singular vectors of a positive matrix, whose largest value stands for the least eigenvalue.
INLINE void find_eigenvectors(rt_view lower, double scale, double *v) {
  const int64_t n = lower.rows;
  ROOM(w, n * n);
  EACH(j, n)
  EACH(i, n) w[i + (j * n)] = (2 * (i == j)) - (constant_at(lower, i > j ? i : j, i > j ? j : i) / scale);
  find_vectors(w, n, n, v);
}

// `left`, times `right` if that has columns.
INLINE double element(rt_view left, rt_view right, int64_t i, int64_t j) {
  if (!right.columns) return AT(left, i, j);
  double sum = 0;
  EACH(k, left.columns) sum += (double)AT(left, i, k) * AT(right, k, j);
  return sum;
}

// A function of the matrix such as its logarithm may send nothing back to the vectors of equal eigenvalues,
// and still depends on how they turn. So where the vectors are used, those values have no derivative either.
DECOMPOSITION(symmetric, const rt_view *left, const rt_view *right, const rt_view *eigenvectors,
              const rt_view *eigenvalues, int32_t has_vectors, int32_t steps) {
  const rt_view z = *eigenvectors, lambda = *eigenvalues;
  const int64_t n = lambda.rows;
  const double scale = largest_of(lambda);
  ROOM(a, n * n);
  ROOM(start, n * n);
  ROOM(vectors, n * n);
  ROOM(known, n);
  ROOM(values, n);
  EACH(j, n) EACH(i, n) a[i + (j * n)] = element(*left, *right, i > j ? i : j, i > j ? j : i) * (1 / scale);
  EACH(j, z.columns) EACH(i, n) start[i + (j * n)] = constant_at(z, i, j);
  if (!z.columns) find_eigenvectors(*left, scale, start);
  EACH(i, n) known[i] = constant_at(lambda, i, 0) / scale;
  refine((problem){a, n, n, false, known, has_vectors, steps}, start, vectors, values);
  if (has_vectors) EACH(j, n) EACH(i, n) give(z, i, j, vectors[i + (j * n)]);
  EACH(i, n) { // NOLINT(clang-analyzer-unix.Malloc): the analyser doesn't know of `cleanup`
    const bool tied = has_vectors && is_tied(known, n, i);
    give(lambda, i, 0, scale * (tied ? undefined(values[i], z.at, RT_EQUAL_EIGENVALUES) : values[i]));
  }
}

// Each is the image of a right vector. Any further columns are one basis among many of what is left, and turn
// no more than they must.
INLINE void give_thin_left(problem right, const double *vectors, rt_view u) {
  const int64_t m = right.m, n = right.n;
  ROOM(images, m * n);
  multiply(images, right.a, vectors, m, n, n);
  EACH(j, n) {
    double *x = images + (j * m), along = 0;
    EACH(i, m) along += stop_gradient((real)x[i]) * constant_at(u, i, j);
    const double factor = right.known[j] > TIE ? copysign(1, along) / sqrt(dot(x, x, m)) : 0;
    EACH(i, m) x[i] = right.known[j] > TIE ? x[i] * factor : undefined(x[i], NULL, RT_ZERO_SINGULAR_VALUE);
    EACH(i, m) give(u, i, j, x[i]);
  }
  ROOM(column, m);
  for (int64_t j = n; j < u.columns; j++) {
    EACH(i, m) column[i] = constant_at(u, i, j);
    EACH(k, n) {
      const double along = dot(images + (k * m), column, m);
      EACH(i, m) column[i] -= along * images[i + (k * m)];
    }
    EACH(i, m)
    give(u, i, j, right.steps == 1 ? column[i] : undefined(column[i], NULL, RT_EQUAL_SINGULAR_VALUES));
  }
}

// They are the right vectors of the transpose, which holds at a singular value of zero too.
INLINE void give_whole_left(problem right, rt_view u, double *vectors) {
  const int64_t m = right.m, n = right.n;
  ROOM(turned, m * n);
  ROOM(start, m * m);
  ROOM(known, m);
  ROOM(values, m);
  EACH(j, n) EACH(i, m) turned[j + (i * n)] = right.a[i + (j * m)];
  EACH(j, m) EACH(i, m) start[i + (j * m)] = constant_at(u, i, j);
  EACH(i, m) known[i] = i < n ? right.known[i] : 0;
  refine((problem){turned, n, m, true, known, true, right.steps}, start, vectors, values);
  EACH(j, m) EACH(i, m) give(u, i, j, vectors[i + (j * m)]);
}

// The last singular value of a square matrix goes through zero, as far as the two vectors' signs say so.
INLINE double signed_last_value(problem p, rt_view u, rt_view v, const double *left, const double *right) {
  const int64_t n = p.n, last = n - 1;
  double sum = 0;
  EACH(j, n)
  EACH(i, n)
  sum += p.a[i + (j * n)] * (p.steps == 1 ? constant_at(u, i, last) * constant_at(v, j, last)
                                          : left[i + (last * n)] * right[j + (last * n)]);
  return sum;
}

// The caller has turned a wide matrix into a tall one.
DECOMPOSITION(singular, const rt_view *tall, const rt_view *left_vectors, const rt_view *right_vectors,
              const rt_view *values, int32_t steps) {
  const rt_view matrix = *tall, u = *left_vectors, v = *right_vectors, sigma = *values;
  const int64_t m = matrix.rows, n = matrix.columns;
  const bool whole = u.columns == m && m - n <= 1;
  const double scale = largest_of(sigma);
  ROOM(a, m * n);
  ROOM(start, n * n);
  ROOM(right, n * n);
  ROOM(left, whole ? m * m : 0);
  ROOM(known, n);
  ROOM(squares, n);
  EACH(j, n) EACH(i, m) a[i + (j * m)] = AT(matrix, i, j) * (1 / scale);
  EACH(i, n) known[i] = constant_at(sigma, i, 0) / scale;
  if (v.columns) EACH(j, n) EACH(i, n) start[i + (j * n)] = constant_at(v, i, j);
  if (!v.columns) find_singular_vectors(matrix, scale, start);
  const problem p = {a, m, n, true, known, v.columns || (u.columns && !whole), steps};
  refine(p, start, right, squares);
  if (v.columns) EACH(j, n) EACH(i, n) give(v, i, j, right[i + (j * n)]);
  if (whole) give_whole_left(p, u, left);
  if (u.columns && !whole) give_thin_left(p, right, u);
  EACH(i, n) {
    double value = known[i] > TIE ? sqrt(squares[i]) : 0;
    if (known[i] <= TIE && i == m - 1 && whole && v.columns) value = signed_last_value(p, u, v, left, right);
    if (u.columns && is_tied(known, n, i)) value = undefined(value, u.at, RT_EQUAL_SINGULAR_VALUES);
    if (v.columns && is_tied(known, n, i)) value = undefined(value, v.at, RT_EQUAL_SINGULAR_VALUES);
    give(sigma, i, 0, scale * value);
  }
}

// The rest are checks, for where the library's own code is differentiated.

INLINE void forbid(rt_view v, rt_undefined why) {
  if (v.rows > 0 && v.columns > 0) AT(v, 0, 0) = (real)undefined(AT(v, 0, 0), NULL, why);
}

// Whether the matrix was zero below its first two rows in the first column, which spares Eigen a reflection.
// Without eigenvectors, their place holds that column or its multiple.
INLINE bool began_tridiagonal(rt_view z, rt_view lambda, bool has_vectors) {
  bool zeros = z.rows > 2;
  for (int64_t i = 2; zeros && i < z.rows; i++) {
    double sum = has_vectors ? 0 : constant_at(z, i, 0);
    EACH(k, has_vectors ? z.rows : 0)
    sum += constant_at(z, i, k) * constant_at(lambda, k, 0) * constant_at(z, 0, k);
    zeros = fabs(sum) <= (has_vectors ? TIE * largest_of(lambda) : 0);
  }
  return zeros;
}

// An exact zero in a vector shows that some rotation was skipped.
INLINE bool has_special_vectors(rt_view z, rt_view values) {
  const double tie = TIE * largest_of(values);
  bool special = false;
  EACH(j, z.columns) EACH(i, z.rows) special |= constant_at(z, i, j) == 0;
  EACH(i, z.columns ? values.rows - 1 : 0)
  special |= fabs(constant_at(values, i, 0) - constant_at(values, i + 1, 0)) <= tie;
  return special;
}

// `reduces` is false if the user gave a tridiagonal matrix.
DECOMPOSITION(check_symmetric, const rt_view *vectors, const rt_view *values, int32_t has_vectors,
              int32_t reduces) {
  if (!(reduces && began_tridiagonal(*vectors, *values, has_vectors)) &&
      !(has_vectors && has_special_vectors(*vectors, *values)))
    return;
  forbid(*vectors, RT_UNREAD_EXPRESSION), forbid(*values, RT_UNREAD_EXPRESSION);
}

DECOMPOSITION(check_singular, const rt_view *u, const rt_view *v, const rt_view *values) {
  if (has_special_vectors(*u, *values) || has_special_vectors(*v, *values))
    forbid(*u, RT_UNREAD_EXPRESSION), forbid(*v, RT_UNREAD_EXPRESSION), forbid(*values, RT_UNREAD_EXPRESSION);
}

// `first_zero` is -1 if no pivot is zero. Nothing is divided by the last one.
DECOMPOSITION(check_lu, const rt_view *factors, int64_t first_zero) {
  if (first_zero >= 0 && first_zero + 1 < factors->rows) forbid(*factors, RT_ZERO_PIVOT);
}

// A column with only zeros below its diagonal gets no reflection, and any column near it gets a whole one.
DECOMPOSITION(check_qr, const rt_view *factors, const real *coefficients) {
  const rt_view r = *factors;
  EACH(k, r.rows - 1 < r.columns ? r.rows - 1 : r.columns)
  if (stop_gradient(coefficients[k]) == 0 && constant_at(r, k, k) != 0) forbid(r, RT_SKIPPED_REFLECTION);
}

INLINE bool is_zero_from(rt_view a, int64_t first, int64_t column) {
  bool zeros = true;
  for (int64_t i = first; i < a.rows; i++) zeros &= constant_at(a, i, column) == 0;
  return zeros;
}

INLINE bool is_diagonal(rt_view a) {
  bool zeros = true;
  EACH(j, a.columns) EACH(i, a.rows) zeros &= i == j || constant_at(a, i, j) == 0;
  return zeros;
}

// By an angle whose value is zero.
INLINE void turn_rows(rt_view a, int64_t p, int64_t q, double angle) {
  EACH(j, a.columns) {
    const double upper = AT(a, p, j), lower = AT(a, q, j);
    give(a, p, j, (cos(angle) * upper) + (sin(angle) * lower));
    give(a, q, j, (cos(angle) * lower) - (sin(angle) * upper));
  }
}

// The Hessenberg reduction skips the first columns if they have its zeros already. Rotating their derivatives
// away keeps the eigenvalues right, though the vectors miss those rotations.
DECOMPOSITION(start_hessenberg, const rt_view *matrix) {
  const rt_view a = *matrix, turned = {a.at, a.columns, a.rows, a.across, a.down};
  for (int64_t k = 0; k + 2 < a.rows && is_zero_from(a, k + 2, k) && constant_at(a, k + 1, k) != 0; k++)
    for (int64_t i = k + 2; i < a.rows; i++) {
      const double angle = atan(AT(a, i, k) / AT(a, k + 1, k));
      turn_rows(a, k + 1, i, angle), turn_rows(turned, k + 1, i, angle);
    }
}

// Only a diagonal matrix can afford a zero below the diagonal, which also spares the Schur form its steps.
DECOMPOSITION(check_hessenberg, const rt_view *matrix, const rt_view *coefficients, int32_t schur_follows) {
  const rt_view a = *matrix;
  bool has_reflected = false, skips = false;
  EACH(k, a.rows - 1) {
    const bool reflects = constant_at(*coefficients, k, 0) != 0;
    skips |=
        constant_at(a, k + 1, k) == 0 || ((has_reflected || !schur_follows) && !reflects && k + 2 < a.rows);
    has_reflected |= reflects;
  }
  if (skips && (has_reflected || !schur_follows || !is_diagonal(a))) forbid(a, RT_REDUCIBLE);
}

// It returns at once for a matrix of zeros. `reduced` and `coefficients` are those of its Hessenberg
// reduction.
DECOMPOSITION(check_schur, const rt_view *form, const rt_view *vectors, const rt_view *reduced,
              const rt_view *coefficients, int32_t has_vectors) {
  const rt_view u = *vectors;
  bool zeros = true;
  EACH(j, form->columns) zeros &= is_zero_from(*form, 0, j);
  if (zeros) forbid(*form, RT_REDUCIBLE);
  if (zeros || !has_vectors || u.rows < 2 ||
      (u.rows > 2 ? constant_at(*coefficients, 0, 0) : constant_at(*reduced, 1, 0)) != 0)
    return;
  EACH(j, u.columns) EACH(i, u.rows) AT(u, i, j) = (real)undefined(AT(u, i, j), NULL, RT_SKIPPED_REDUCTION);
}

DECOMPOSITION(check_gap, real *gap) {
  if (stop_gradient(*gap) == 0) *gap = (real)undefined(*gap, NULL, RT_NO_GAP);
}

// `lanes` is a tangent or an adjoint.
#if PRECISION != 1
DECOMPOSITION(require_zero, const double *lanes, int64_t width, const char *message) {
  EACH(i, width) if (lanes[i] != 0) fail(ADJIT_NOT_DIFFERENTIABLE, message);
}
#endif
