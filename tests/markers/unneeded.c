// An enzyme_dupnoneed primal that is only written may be null, or a dummy that must stay as it is.
#include "markers.h"

#include <string.h>

void __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...), __enzyme_reverse(void *, ...);
void *__enzyme_augmentfwd(void *, ...);

// Each leaves r = (x0 x1, x1², 0).
static void stores(const double *x, double *r) { r[0] = x[0] * x[1], r[1] = x[1] * x[1], r[2] = 0; }

static void copies(const double *x, double *r) {
  const double own[] = {x[0] * x[1], x[1] * x[1]};
  memset(r, 0, (size_t)x[1] * sizeof *r);
  memcpy(r, own, (size_t)x[0] * sizeof *r);
}

// It can't be inlined, and it writes a buffer that is read as well.
static void scale(double *to, const double *from, double factor, int n) {
  if (n > 1) scale(to + 1, from + 1, factor, n - 1);
  *to = factor * *from;
}
static void calls(const double *x, double *r) {
  double *own = calloc((size_t)x[1], sizeof *own);
  scale(own, x, x[1], (int)x[0]);
  scale(r, own, 1, (int)x[1]);
  free(own);
}

static void accumulates(const double *x, double *r) {
  for (int i = 0; i < (int)x[1]; i++) r[i] = 0;
  for (int i = 0; i < (int)x[0]; i++) r[i] += x[i] * x[1];
}

static void overwrites(const double *x, double *r) { r[0] = x[0] * x[1], r[1] = x[0] * x[1]; }

#define WITH(f, primal, ...) f, x, dx, enzyme_dupnoneed, (double *)(primal), __VA_ARGS__
#define FORWARD(f, primal)                                                                                   \
  do {                                                                                                       \
    double dx[] = {1, 0}, ex[] = {0, 1}, dr[] = {9, 9, 9}, er[] = {9, 9, 9};                                 \
    __enzyme_fwddiff(f, enzyme_width, 2, x, dx, ex, enzyme_dupnoneed, (double *)(primal), dr, er);           \
    EXPECT(dr[0], 3), EXPECT(dr[1], 0), EXPECT(dr[2], 0), EXPECT(er[0], 2), EXPECT(er[1], 6);                \
  } while (0)
#define REVERSE(f, primal)                                                                                   \
  do {                                                                                                       \
    double dx[] = {0, 0}, dr[] = {1, 10, 100};                                                               \
    __enzyme_autodiff(WITH(f, primal, dr));                                                                  \
    EXPECT(dx[0], 3), EXPECT(dx[1], 62), EXPECT(dr[2], 0);                                                   \
    dr[0] = 1;                                                                                               \
    __enzyme_reverse(f, x, dx, enzyme_dup, (double *)(primal), dr,                                           \
                     __enzyme_augmentfwd(WITH(f, primal, dr)));                                              \
    EXPECT(dx[0], 6), EXPECT(dx[1], 64);                                                                     \
  } while (0)

int main(void) {
  static const double dummy = 7; // writing it would be fatal
  double x[] = {2, 3};
  for (int i = 0; i < 2; i++) {
    const double *volatile primal = i ? &dummy : NULL;
    FORWARD(stores, primal);
    REVERSE(stores, primal);
    FORWARD(copies, primal);
    REVERSE(copies, primal);
    FORWARD(calls, primal);
    REVERSE(calls, primal);
  }
  FORWARD(accumulates, NULL);
  REVERSE(accumulates, NULL);

  double dx[] = {1, 0};
  __enzyme_fwddiff(WITH(overwrites, x, dx)); // in place, what is written is read
  EXPECT(dx[0], 3), EXPECT(dx[1], 9);
  return 0;
}
