// Array functions, for the dense ready calls and the sparse ones.
#ifndef API_MATRICES_ARRAYS_H
#define API_MATRICES_ARRAYS_H

#include "api/core/handles.h"
#include "api/matrices/evaluation.h"

// The dense calls' widths are powers of two, so that few derivatives serve all sizes.
enum { WIDEST_LOG2 = 3 };
// A reverse pass costs about as much as this many forward ones.
enum { REVERSE_COST = 2 };

struct adjit_array_function {
  adjit_program *program;
  adjit_options options;
  char *name;
  array_roles roles;
  // On anything but the input and the output. Several passes then replay one record. Otherwise each runs the
  // function, which no one can tell, and which needs no tape in forward mode and can be checkpointed in
  // reverse.
  bool has_effects;
  bool writes_input;
  pthread_mutex_t lock; // over all that follows
  adjit_derivative *compiled[METHODS][WIDEST_LOG2 + 1];
  adjit_derivative *split[METHODS];   // at the greatest width, as only that takes several passes
  adjit_derivative *tracers[METHODS]; // never called again: they keep a detection's code in the cache
};

void array_check_sizes(pool *, const adjit_array_function *, size_t n, size_t m);
// Begins an evaluation in the pool's memory, once its width is set, and gives the derivative for it.
const adjit_derivative *array_begin(pool *, adjit_array_function *, evaluation *, void **given);

// A spec, and the derivative that it applies to, unless that is the function itself.
typedef struct {
  const adjit_derivative *gradient;
  const char *spec;
  bool split;
} array_request;

array_request array_request_for(pool *, adjit_array_function *, method, size_t width, bool split);
adjit_status array_compile(const adjit_array_function *, array_request, const adjit_options *,
                           adjit_derivative **);

#endif
