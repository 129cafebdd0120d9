#include "tests/support/gradients.h"

const char reverse[] = "Reverse, Const, Const, Duplicated, Active";

double *samples(long count) {
  double *x = zeros((size_t)count, sizeof *x);
  for (long i = 0; i < count; i++) x[i] = 0.6 + (0.4 * sin((double)i + 1));
  return x;
}

gradient gradient_of(const adjit_derivative *d, long n, long m, long count) {
  gradient g = {.slopes = zeros((size_t)count, sizeof(double))};
  g.value = WHOLE(d, double, long, long, double *, double *, double *)(n, m, samples(count), g.slopes,
                                                                       VALUE(double, 1));
  g.status = adjit_take_status();
  return g;
}

void assert_same_gradient(const adjit_derivative *d, const adjit_derivative *reference, long n, long m,
                          long count) {
  const gradient got = gradient_of(d, n, m, count), wanted = gradient_of(reference, n, m, count);
  assert_ok(got.status);
  assert_ok(wanted.status);
  assert_close(got.value, wanted.value);
  for (long i = 0; i < count; i++) assert_within(got.slopes[i], wanted.slopes[i], 1e-10);
}
