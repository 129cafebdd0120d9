// Finite differences that know their own error, for a function of one number with any number of outputs.
#ifndef API_MATRICES_DIFFERENCES_H
#define API_MATRICES_DIFFERENCES_H

#include "base/pool.h"

typedef struct {
  double slope;       // NaN if no step gave one
  double uncertainty; // from rounding and truncation
} difference;

typedef struct {
  void (*run)(pool *, void *context, double x, double *outputs); // NaNs where it isn't defined
  void *context;
  size_t outputs;
  const double *centre; // the outputs at the point
  double epsilon;       // of the narrowest numbers that it computes with
} sampled_function;

typedef struct differencer differencer;

double differences_first_step(double x);
differencer *differencer_create(pool *, sampled_function);
// Fills in a difference for each output. It tries further steps for as long as one of the `claimed`
// derivatives is neither confirmed nor beyond their help.
void differences_at(differencer *, double x, const double *claimed, difference *);
// How far a derivative lies outside the difference's uncertainty, as adjit_discrepancy defines it.
double difference_error(difference, double derivative);

#endif
