// Loops of a fixed length leave no scalar form behind, and their branches become masked loads and stores.
// x: 0 1 0.5
// outputs: 4
#include <math.h>

enum { N = 16 };

__attribute__((noinline)) double dot(const double *restrict a, const double *restrict b) {
  double sum = 0;
#pragma clang loop unroll(disable) interleave(disable)
  for (int i = 0; i < N; i++)
    if (a[i] != 0) sum += a[i] * b[i];
  return sum;
}

__attribute__((noinline)) void update(const double *restrict a, const int *restrict at,
                                      const double *restrict data, double *restrict sums) {
#pragma clang loop unroll(disable) interleave(disable)
  for (int i = 0; i < N; i++)
    if (a[i] != 0) sums[i] += a[i] * at[i] * data[i];
}

__attribute__((noinline)) double both_sides(const double *restrict a, const double *restrict b,
                                            const double *restrict same) {
  double sum = 0;
#pragma clang loop unroll(disable) interleave(disable)
  for (int i = 0; i < N; i++) sum += (a[i] > 0 ? a[i] * b[i] : 0) + (a[i] < 0 ? a[i] * same[i] : 0);
  return sum;
}

static volatile int length = N;

void f(const double *x, double *y) {
  double a[N], b[N], same[N], data[N];
  int at[N];
  for (int i = 0; i < length; i++) a[i] = x[i % 3], same[i] = b[i] = sin(x[2] + i), data[i] = at[i] = i + 1;
  y[0] = dot(a, b);
  y[1] = both_sides(a, b, same);
  update(a, at, data, b);
  y[2] = b[3];
  y[3] = b[4];
}
