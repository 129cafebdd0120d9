// For tests of the transformations, whose functions are `double f(long n, long m, const double *x)`.
#ifndef TESTS_SUPPORT_GRADIENTS_H
#define TESTS_SUPPORT_GRADIENTS_H

#include "tests/support/support.h"

extern const char reverse[]; // the spec of such a function's gradient

typedef struct {
  adjit_status status;
  double value, *slopes;
} gradient;

double *samples(long count);
// At `count` samples.
gradient gradient_of(const adjit_derivative *, long n, long m, long count);
void assert_same_gradient(const adjit_derivative *, const adjit_derivative *reference, long n, long m,
                          long count);

#endif
