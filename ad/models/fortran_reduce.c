// Reductions and matrix products. The type code is a constant by the time that these are differentiated.
#include "ad/models/fortran.h"

#include <float.h>
#include <math.h>

// One of any type: integers use only `whole`, and reals only `re`.
typedef struct {
  double re, im;
  int64_t whole;
} number;

enum { SUM, PRODUCT, MAXIMUM, MINIMUM, NORM };

UNSUPPORTED(number_kind);

// A product in which zero wins over infinity, in the derivatives too.
PURE double times_zero_wins(double, double) __asm__("adjit_times");

INLINE bool is_complex(int code) { return code == COMPLEX4 || code == COMPLEX8; }
INLINE bool is_single(int code) { return code == REAL4 || code == COMPLEX4; }
INLINE bool is_integer(int code) { return code >= INTEGER1 && code <= INTEGER8; }

INLINE number load(int code, const char *place) {
  if (is_integer(code)) {
    const int64_t whole = integer_at((array){.length = 1 << (code - INTEGER1)}, place);
    return (number){(double)whole, 0, whole};
  }
  if (is_single(code))
    return (number){*(const float *)place, is_complex(code) ? ((const float *)place)[1] : 0, 0};
  if (code != REAL8 && code != COMPLEX8) unsupported_number_kind();
  return (number){*(const double *)place, is_complex(code) ? ((const double *)place)[1] : 0, 0};
}

INLINE void store(int code, char *place, number x) {
  if (is_integer(code)) memcpy(place, &x.whole, 1 << (code - INTEGER1));
  if (is_single(code)) *(float *)place = (float)x.re;
  if (code == COMPLEX4) ((float *)place)[1] = (float)x.im;
  if (code == REAL8 || code == COMPLEX8) *(double *)place = x.re;
  if (code == COMPLEX8) ((double *)place)[1] = x.im;
}

INLINE number times(int code, number a, number b) {
  if (is_complex(code)) return (number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re, 0};
  return (number){a.re * b.re, 0, (int64_t)((uint64_t)a.whole * (uint64_t)b.whole)};
}

INLINE number plus(number a, number b) {
  return (number){a.re + b.re, a.im + b.im, (int64_t)((uint64_t)a.whole + (uint64_t)b.whole)};
}

typedef struct {
  number value;
  double lost[2]; // to rounding, by a sum
  bool any;
} total;

// The runtime's sums are compensated. What they make up for has no derivative.
INLINE double add_compensated(double sum, double term, double *lost) {
  const double corrected = term - *lost, next = sum + corrected;
  const double error = stop_gradient((next - sum) - corrected);
  *lost = isfinite(error) ? error : 0;
  return next;
}

INLINE total start(int operation, int code) {
  const double most = is_single(code) ? FLT_MAX : DBL_MAX;
  const int64_t largest = is_integer(code) ? INT64_MAX >> (64 - (8 << (code - INTEGER1))) : 0;
  if (operation == MAXIMUM) return (total){.value = {-most, 0, -largest - 1}};
  if (operation == MINIMUM) return (total){.value = {most, 0, largest}};
  return (total){.value = {operation == PRODUCT, 0, operation == PRODUCT}};
}

INLINE void include(int operation, int code, total *t, number x) {
  number *v = &t->value;
  if (operation == SUM)
    *v = (number){add_compensated(v->re, x.re, &t->lost[0]), add_compensated(v->im, x.im, &t->lost[1]),
                  plus(*v, x).whole};
  if (operation == PRODUCT) *v = times(code, *v, x);
  if (operation == NORM) v->re += x.re * x.re;
  if (operation != MAXIMUM && operation != MINIMUM) return;
  if (!t->any || isnan(v->re) || (operation == MAXIMUM ? x.re > v->re : x.re < v->re)) v->re = x.re;
  if (operation == MAXIMUM ? x.whole > v->whole : x.whole < v->whole) v->whole = x.whole;
  t->any = true;
}

// Some of an array's lines, and those of its mask.
typedef struct {
  array a, mask;
  int along;
  int64_t first, end;
} lines;

#define EACH_PLACE(l)                                                                                        \
  for (int64_t line = (l).first; line < (l).end; line++)                                                     \
    for (int64_t i = 0; i < line_length((l).a, (l).along); i++)

INLINE number number_at(lines l, int64_t line, int64_t i) {
  return load(l.a.code, at(l.a, l.along, line, i));
}

// A power of two by which a norm's elements are multiplied, so that their squares are in range.
INLINE double scale_of(lines l) {
  double largest = 0;
  EACH_PLACE (l) largest = fmax(largest, fabs(stop_gradient(number_at(l, line, i).re)));
  return largest > 0x1p400 ? 0x1p-600 : largest > 0 && largest < 0x1p-400 ? 0x1p600 : 1;
}

// Derivatives that were scaled too would underflow. So they come from the identity
// |x + d| = |x| + s / (1 + sqrt(1 + s / |x|)), where s = 2 d·x / |x| + d·d / |x|, at d = 0.
INLINE double scaled_norm(lines l, double scale) {
  double sum = 0, along = 0, squares = 0;
  EACH_PLACE (l) {
    const double x = stop_gradient(number_at(l, line, i).re) * scale;
    sum += x * x;
  }
  const double root = sqrt(sum), norm = root / scale;
  EACH_PLACE (l) {
    const double x = number_at(l, line, i).re, d = value_of(0, x), fixed = stop_gradient(x);
    along += d * (scale > 1 ? fixed * scale / root : fixed / root * scale);
    squares += times_zero_wins(d, d);
  }
  const double s = (2 * along) + (squares / norm);
  return value_of(norm, times_zero_wins(s, 1 / (1 + sqrt(1 + (s / norm)))));
}

INLINE number reduce(int operation, lines l) {
  const double scale = operation == NORM && !is_single(l.a.code) ? scale_of(l) : 1;
  if (scale != 1) return (number){.re = scaled_norm(l, scale)};
  total t = start(operation, l.a.code);
  EACH_PLACE (l)
    if (!l.mask.base || integer_at(l.mask, at(l.mask, l.along, line, i)))
      include(operation, l.a.code, &t, number_at(l, line, i));
  if (operation == NORM) t.value.re = t.value.re == 0 ? 0 : sqrt(t.value.re);
  return t.value;
}

INLINE number reduce_all(int operation, int code, descriptor *source, facts of_source, descriptor *chosen,
                         facts of_mask) {
  of_source.intrinsic = of_mask.intrinsic = true;
  VIEW(a, source, of_source);
  VIEW(mask, chosen, of_mask);
  a.code = code;
  return reduce(operation, (lines){a, mask, 0, 0, count_lines(a, 0)});
}

INLINE void reduce_along(int operation, const facts *known, descriptor *result, descriptor *source, int dim,
                         descriptor *chosen) {
  const facts numbers = {.rank = -1, .intrinsic = true};
  VIEW(to, result, with_type(known[0], numbers));
  VIEW(a, source, with_type(with_rank(known[1], known[0].rank < 0 ? -1 : known[0].rank + 1), numbers));
  VIEW(mask, chosen, chosen ? with_type(known[5], numbers) : numbers);
  a.code = to.code;
  for (int k = 0; k < to.rank; k++) to.dim[k] = (dimension){1, a.dim[k + (k >= dim - 1)].extent, 0};
  to = temporary(to);
  for (int64_t line = 0; line < size_of(to); line++)
    store(to.code, to.base + line * to.length, reduce(operation, (lines){a, mask, dim - 1, line, line + 1}));
  result->base = to.base;
  publish_shape(result, to);
}

#define LOCATION __attribute__((unused)) const char *file, __attribute__((unused)) int source_line
#define WHOLLY LOCATION, __attribute__((unused)) int dim, descriptor *mask

#define REDUCTION(Name, operation)                                                                           \
  FORTRAN(float, Name##Real4, descriptor *a, WHOLLY) {                                                       \
    return (float)reduce_all(operation, REAL4, a, known[0], mask, known[4]).re;                              \
  }                                                                                                          \
  FORTRAN(double, Name##Real8, descriptor *a, WHOLLY) {                                                      \
    return reduce_all(operation, REAL8, a, known[0], mask, known[4]).re;                                     \
  }                                                                                                          \
  FORTRAN(void, Name##Dim, descriptor *result, descriptor *a, int dim, LOCATION, descriptor *mask) {         \
    reduce_along(operation, known, result, a, dim, mask);                                                    \
  }

REDUCTION(Sum, SUM)
REDUCTION(Product, PRODUCT)
REDUCTION(Maxval, MAXIMUM)
REDUCTION(Minval, MINIMUM)

FORTRAN(float, Norm2_4, descriptor *a) { return (float)reduce_all(NORM, REAL4, a, *known, NULL, *known).re; }
FORTRAN(double, Norm2_8, descriptor *a) { return reduce_all(NORM, REAL8, a, *known, NULL, *known).re; }
FORTRAN(void, Norm2Dim, descriptor *result, descriptor *a, int dim) {
  reduce_along(NORM, known, result, a, dim, NULL);
}

// An operand of another type than the result's says so only in its descriptor.
INLINE number dot(int code, descriptor *left, descriptor *right) {
  VIEW(x, left, ((facts){.rank = 1, .intrinsic = true}));
  VIEW(y, right, ((facts){.rank = 1, .intrinsic = true}));
  require(size_of(x) == size_of(y), "DOT_PRODUCT's arguments differ in size");
  number sum = {0};
  for (int64_t i = 0; i < size_of(x); i++) {
    number a = load(x.code, element(x, i));
    a.im = -a.im;
    sum = plus(sum, times(code, a, load(y.code, element(y, i))));
  }
  return sum;
}

FORTRAN(float, DotProductReal4, descriptor *x, descriptor *y) { return (float)dot(REAL4, x, y).re; }
FORTRAN(double, DotProductReal8, descriptor *x, descriptor *y) { return dot(REAL8, x, y).re; }

#define COMPLEX_REDUCTIONS(kind)                                                                             \
  FORTRAN(void, CppSumComplex##kind, char *result, descriptor *a, WHOLLY) {                                  \
    store(COMPLEX##kind, result, reduce_all(SUM, COMPLEX##kind, a, known[1], mask, known[5]));               \
  }                                                                                                          \
  FORTRAN(void, CppProductComplex##kind, char *result, descriptor *a, WHOLLY) {                              \
    store(COMPLEX##kind, result, reduce_all(PRODUCT, COMPLEX##kind, a, known[1], mask, known[5]));           \
  }                                                                                                          \
  FORTRAN(void, CppDotProductComplex##kind, char *result, descriptor *x, descriptor *y) {                    \
    store(COMPLEX##kind, result, dot(COMPLEX##kind, x, y));                                                  \
  }

COMPLEX_REDUCTIONS(4)
COMPLEX_REDUCTIONS(8)

// A vector is a row on the left, and a column on the right.
INLINE void multiply(const facts *known, descriptor *result, descriptor *left, descriptor *right, int x_code,
                     int y_code, bool transposed) {
  const facts numbers = {.rank = known[0].rank == 2 ? 2 : -1, .intrinsic = true};
  VIEW(to, result, with_type(known[0], numbers));
  VIEW(x, left, with_type(with_rank(known[1], numbers.rank), numbers));
  VIEW(y, right, with_type(with_rank(known[2], numbers.rank), numbers));
  const int along = x.rank == 2 && !transposed;
  const int64_t rows = count_lines(x, along), columns = count_lines(y, 0), inner = line_length(y, 0);
  require(line_length(x, along) == inner, "MATMUL's arguments don't conform");
  to.dim[0] = (dimension){1, x.rank == 2 ? rows : columns, 0};
  if (to.rank == 2) to.dim[1] = (dimension){1, columns, 0};
  to = temporary(to);
  for (int64_t j = 0; j < columns; j++)
    for (int64_t i = 0; i < rows; i++) {
      number sum = {0};
      for (int64_t k = 0; k < inner; k++)
        sum = plus(sum, times(to.code, load(x_code, at(x, along, i, k)), load(y_code, at(y, 0, j, k))));
      store(to.code, to.base + (i + j * rows) * to.length, sum);
    }
  result->base = to.base;
  publish_shape(result, to);
}

#define PRODUCT_OF(X, x_code, Y, y_code)                                                                     \
  FORTRAN(void, Matmul##X##Y, descriptor *result, descriptor *x, descriptor *y) {                            \
    multiply(known, result, x, y, x_code, y_code, false);                                                    \
  }                                                                                                          \
  FORTRAN(void, MatmulTranspose##X##Y, descriptor *result, descriptor *x, descriptor *y) {                   \
    multiply(known, result, x, y, x_code, y_code, true);                                                     \
  }
#define PRODUCTS_OF(X, x_code)                                                                               \
  PRODUCT_OF(X, x_code, Integer4, INTEGER4)                                                                  \
  PRODUCT_OF(X, x_code, Real4, REAL4)                                                                        \
  PRODUCT_OF(X, x_code, Real8, REAL8)                                                                        \
  PRODUCT_OF(X, x_code, Complex4, COMPLEX4)                                                                  \
  PRODUCT_OF(X, x_code, Complex8, COMPLEX8)

PRODUCTS_OF(Integer4, INTEGER4)
PRODUCTS_OF(Real4, REAL4)
PRODUCTS_OF(Real8, REAL8)
PRODUCTS_OF(Complex4, COMPLEX4)
PRODUCTS_OF(Complex8, COMPLEX8)
