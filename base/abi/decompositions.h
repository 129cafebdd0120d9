// What ad/extensions/eigen/ and the models of ad/models/decompositions.c agree on.
#ifndef BASE_ABI_DECOMPOSITIONS_H
#define BASE_ABI_DECOMPOSITIONS_H

#include <stdint.h>

#define RT_DECOMPOSITION "adjit.decomposition." // starts the name of each of those models

// Strides are in elements. One that wasn't computed has no columns.
typedef struct {
  void *at;
  int64_t rows, columns, down, across;
} rt_view;

// `double undefined(double x, const double *used, rt_undefined why)` returns `x`, which has no derivative.
// The entry fails if one is asked for, unless `used` points to memory that no active output depends on.
#define RT_UNDEFINED "adjit.undefined"
typedef enum {
  // For these it fails only if a derivative other than zero comes through.
  RT_EQUAL_EIGENVALUES,
  RT_EQUAL_SINGULAR_VALUES,
  RT_ZERO_SINGULAR_VALUE,
  // For these, whenever `x` has a tangent.
  RT_UNREAD_EXPRESSION,
  RT_ZERO_PIVOT,
  RT_SKIPPED_REFLECTION,
  RT_SKIPPED_REDUCTION,
  RT_REDUCIBLE,
  RT_NO_GAP,
} rt_undefined;

#endif
