// Tells which expressions are zero at the same points, however they are written.
//
// A function is evaluated at two random points in a finite field, with its loads, parameters and calls as
// unknowns. Two expressions that differ by a constant factor have the same ratio between their two values,
// and others almost surely don't. A third evaluation, in real numbers, gives that factor's sign. A mistake
// can only change the side from which a tie is approached.
#ifndef AD_POINTS_SAMPLES_H
#define AD_POINTS_SAMPLES_H

#include "ad/ir/ir.h"

typedef struct {
  uint64_t at[2];
  double real;
} ad_sample;

// Notes an ad_sample for each of the function's values.
void pt_take_samples(ad_context *, ir_function *, map *samples);

typedef struct {
  map callees;   // to descend into
  size_t budget; // how many more instructions may be evaluated
  void (*visit)(void *context, const ir_function *, const map *samples);
  void *context;
} pt_descent;
// Samples a function, and a few levels of its calls with their arguments. Visits each when it is done.
void pt_sample_calls(ad_context *, ir_function *, pt_descent *);

// Of `a - b`, where `b` may be null for zero.
ad_sample pt_sample_difference(const map *samples, const ir_inst *a, const ir_inst *b);
// A key that is the same for expressions that are zero together.
const void *pt_zero_set(ad_sample);

#endif
