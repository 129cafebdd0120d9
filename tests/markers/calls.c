// Activities, and the ways in which arguments and results travel.
#include "markers.h"

typedef struct {
  float a, b;
} two_floats;

double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
two __enzyme_autodiff2(void *, ...);
two __enzyme_fwddiff2(void *, ...);
three __enzyme_autodiff3(void *, ...);
three __enzyme_fwddiff3(void *, ...);
two_floats __enzyme_autodiff_floats(void *, ...);
float __enzyme_autodiff_typed(float (*)(float, float), float, int, float);
void __enzyme_double(void *, size_t);
double __enzyme_ignore_derivatives(double);

static double product(double x, double y) { return x * x * y; }
static float product_of_floats(float x, float y) { return x * x * y; }
static two square_and_cube(double x) { return (two){x * x, x * x * x}; }
static three powers(double x) { return (three){x * x, x * x * x, 5 * x}; }
static double by_value(three t, double s) { return (t.a *= s) * t.c; }

static double sum_of_squares(const double *x, long n, _Bool negate) {
  __enzyme_double((void *)x, n * sizeof *x);
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i] * x[i];
  return negate ? -sum : sum;
}

static void scale(double *out, const double *in, double s) { *out = *in * s; }
static double half_stopped(double x) { return x * __enzyme_ignore_derivatives(x); }

static void values(void) {
  two both = __enzyme_autodiff2(product, 3.0, 5.0);
  EXPECT(both.a, 30), EXPECT(both.b, 9);
  EXPECT(__enzyme_autodiff(product, 3.0, 5.0), 30);
  EXPECT(__enzyme_autodiff(product, enzyme_const, 3.0, enzyme_out, 5.0), 9);
  three all = __enzyme_autodiff3(product, enzyme_primal_return, 3.0, 5.0);
  EXPECT(all.a, 45), EXPECT(all.b, 30), EXPECT(all.c, 9);
  EXPECT(__enzyme_fwddiff(product, 3.0, 1.0, 5.0, 2.0), 48);
  both = __enzyme_fwddiff2(product, enzyme_primal_return, enzyme_dup, 3.0, 1.0, enzyme_const, 5.0);
  EXPECT(both.a, 45), EXPECT(both.b, 30);
  EXPECT(__enzyme_fwddiff(product, enzyme_dup, 3.0, 5.0, enzyme_interleave, 0.0, 1.0), 9);
  EXPECT(__enzyme_autodiff(sin, 1.0), cos(1));
  EXPECT(__enzyme_autodiff(half_stopped, 3.0), 3);
}

static void floats(void) {
  two_floats both = __enzyme_autodiff_floats(product_of_floats, 3.0F, 5.0F);
  EXPECT_FLOAT(both.a, 30), EXPECT_FLOAT(both.b, 9);
  EXPECT_FLOAT(__enzyme_fwddiff(product_of_floats, 3.0F, 1.0F, 5.0F, 0.0F), 30);
  EXPECT_FLOAT(__enzyme_autodiff_typed(product_of_floats, 3, enzyme_const, 5), 30);
}

static void pointers(void) {
  double x[] = {1, 2, 3}, dx[] = {10, 0, 0}, y = 0, dy = 1;
  __enzyme_autodiff(sum_of_squares, x, dx, 3, (_Bool)1);
  EXPECT(dx[0], 8), EXPECT(dx[2], -6);
  EXPECT(__enzyme_autodiff(sum_of_squares, enzyme_const_return, enzyme_primal_return, x, dx, 3L, 0), 14);
  EXPECT(dx[0], 8);
  EXPECT(__enzyme_autodiff(scale, enzyme_dupnoneed, &y, &dy, enzyme_const, x + 2, 7.0), 3);
  EXPECT(dy, 0);
  __enzyme_fwddiff(scale, &y, &dy, x, dx, enzyme_const, 7.0);
  EXPECT(y, 7), EXPECT(dy, 56);
  __enzyme_fwddiff(scale, enzyme_runtime_activity, &y, &dy, x + 1, x + 1, 7.0, 1.0);
  EXPECT(dy, 2);
}

static void structs(void) {
  two tangents = __enzyme_fwddiff2(square_and_cube, 3.0, 1.0);
  EXPECT(tangents.a, 6), EXPECT(tangents.b, 27);
  EXPECT(__enzyme_autodiff(square_and_cube, 3.0), 33);
  three t = __enzyme_fwddiff3(powers, 3.0, 1.0), seed = {1, 0, 1}, dt = {0, 0, 0};
  EXPECT(t.a, 6), EXPECT(t.b, 27), EXPECT(t.c, 5);
  EXPECT(__enzyme_autodiff(powers, &seed, 3.0), 11);
  EXPECT(__enzyme_autodiff(by_value, t, &dt, 2.0), 30);
  EXPECT(dt.a, 10), EXPECT(dt.c, 12), EXPECT(t.a, 6);
  EXPECT(__enzyme_fwddiff(by_value, t, dt, 2.0, 0.0), (10 * 10) + (12 * 12));
  EXPECT(dt.a, 10);
  dt = __enzyme_autodiff3(by_value, enzyme_out, t, enzyme_const, 2.0);
  EXPECT(dt.a, 10), EXPECT(dt.b, 0), EXPECT(dt.c, 12);
}

OPAQUE static double through_wrapper(void *function, int activity, double x) {
  return __enzyme_autodiff(function, activity, x, 5.0);
}

static double quotient(double x, double y) { return x / y; }
double (*chosen[])(double, double) = {product, quotient};

// LLVM makes one call of these two.
OPAQUE double either(int first, double x, double y) {
  if (first) return __enzyme_autodiff(product, enzyme_out, x, enzyme_const, y);
  return __enzyme_autodiff(product, enzyme_const, x, enzyme_out, y);
}

static void indirect(int one) {
  EXPECT(either(one, 3, 5), 30), EXPECT(either(!one, 3, 5), 9);
  EXPECT(__enzyme_autodiff(product, "enzyme_const", 3.0, 5.0), 9);
  double (*local)(double, double) = product;
  int activity = enzyme_const;
  EXPECT(__enzyme_autodiff((void *)local, activity, 3.0, 5.0), 9);
  EXPECT(through_wrapper(product, enzyme_const, 3), 9);
  EXPECT(through_wrapper(quotient, enzyme_out, 3), 0.2);
  EXPECT(__enzyme_autodiff(chosen[one], 3.0, 5.0), 0.2);
  EXPECT(__enzyme_autodiff(chosen[one - 1], 3.0, 5.0), 30);
}

static double square(const double *x) { return *x * *x; }
static double squares(const double *x, long n) { return sum_of_squares(x, n, 0); }

// `point` is `slope`, so the second derivative changes what the third reads.
__attribute__((noinline)) static void chain(double *x, double *slope, double *point, double *found, long n) {
  __enzyme_autodiff(square, point, found);
  __enzyme_autodiff(square, x, slope);
  __enzyme_autodiff(square, point, found + 1);
  __enzyme_autodiff(squares, point, found + 2, n);
  __enzyme_autodiff(squares, x, slope, n);
  __enzyme_autodiff(squares, point, found + 3, n);
}

static void shadow_as_next_primal(int one) {
  double x = 3, slopes[2] = {0}, found[4] = {0};
  chain(&x, slopes, slopes + one - 1, found, one);
  EXPECT(found[0], 0), EXPECT(found[1], 12), EXPECT(found[2], 12), EXPECT(found[3], 24);
}

// Its address is taken, so it is compiled apart from `main`.
static void callback(void) { EXPECT(__enzyme_autodiff(quotient, enzyme_const, 3.0, 2.0), -0.75); }
void (*volatile hook)(void) = callback;

typedef struct {
  long top, bottom, left, right;
  const double *cells;
} box;

static box *clone(const box *b) {
  box *c = malloc(sizeof *c);
  *c = *b;
  return c;
}

// Clang merges the arms' copies and drops their types. The bounds' shadows hold the same counts as they do.
double total(const box *b) {
  double sum = 0;
  if (b->bottom - b->top > 1 || b->right - b->left > 1) {
    const long row = b->top + ((b->bottom - b->top) / 2), column = b->left + ((b->right - b->left) / 2);
    box *p = NULL, *q = NULL;
    if (b->bottom - b->top > b->right - b->left)
      p = clone(b), q = clone(b), p->bottom = row, q->top = row;
    else
      p = clone(b), q = clone(b), p->right = column, q->left = column;
    sum = total(p) + total(q);
    free(p), free(q);
    return sum;
  }
  for (long row = b->top; row < b->bottom; row++)
    for (long column = b->left; column < b->right; column++) sum += b->cells[(4 * row) + column];
  return sum;
}

static void copied_counts(void) {
  double x[16] = {0}, dx[16] = {0};
  __enzyme_autodiff((void *)total, &(box){0, 4, 0, 4, x}, &(box){0, 0, 0, 0, dx});
  for (int i = 0; i < 16; i++) EXPECT(dx[i], 1);
}

typedef struct {
  size_t count;
  double value;
} counted;

static void copy_bytes(const counted *from, counted *to) {
  __builtin_memcpy(to, from, sizeof *to);
  to->value *= 2;
}
static void copy_array(const double *from, double *to, long n) { __builtin_memcpy(to, from, n * sizeof *to); }

static void large_counts_and_subnormal_numbers(int one) {
  const size_t large = (size_t)one << 30;
  counted shadow = {large, 0}, seed = {0, 1};
  __enzyme_autodiff((void *)copy_bytes, &(counted){large, 3}, &shadow, &(counted){0}, &seed);
  EXPECT((double)shadow.count, (double)large), EXPECT((double)seed.count, (double)large),
      EXPECT(shadow.value, 2);
  double slope = 0;
  __enzyme_autodiff((void *)copy_array, &(double){0x1p-1074}, &slope, &(double){0}, &(double){7}, (long)one);
  EXPECT(slope, 7);
}

int main(int argc, char **argv) {
  values(), floats(), pointers(), structs(), indirect(argc), shadow_as_next_primal(argc), hook();
  copied_counts(), large_counts_and_subnormal_numbers(argc);
  return 0;
}
