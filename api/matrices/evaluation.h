// Runs of an array function's derivative: the arrays and companions that its entry is given. Each run is a
// whole call from the same arguments, or else the first run records and every run replays.
#ifndef API_MATRICES_EVALUATION_H
#define API_MATRICES_EVALUATION_H

#include "base/pool.h"

typedef enum { FORWARD, REVERSE, FORWARD_OVER_REVERSE, METHODS } method;

typedef struct {
  size_t parameter_count, input, output;
} array_roles;

static inline bool is_array_parameter(array_roles roles, size_t parameter) {
  return parameter == roles.input || parameter == roles.output;
}

// An array and the companions that follow it in an entry's parameters. In the second order, those are its
// tangent, its adjoint and that adjoint's tangent.
enum { PRIMAL, COMPANION, ADJOINT, ADJOINT_TANGENT, PARTS };
typedef struct {
  size_t count;
  double *start; // its values on entry
  double *parts[PARTS];
} evaluation_array;

typedef struct {
  array_roles roles;
  method how;
  size_t width;
  bool runs_once; // so that nothing need be restored
  bool replays;   // the derivative is split
  adjit_tape *tape;
  evaluation_array input, output;
  void **arguments; // the entry's
  size_t runs;      // since `evaluation_begin`
} evaluation;

static inline evaluation evaluation_of(array_roles roles, method how, size_t n, size_t m) {
  return (evaluation){.roles = roles, .how = how, .width = 1, .input.count = n, .output.count = m};
}

// Once the width is set: how many doubles it needs, and where they are. They stay the caller's.
size_t evaluation_room(pool *, const evaluation *);
void evaluation_place(evaluation *, double *room);

// Takes the function's arguments. The evaluation mustn't move from here on, and its runs end with the pool.
void evaluation_begin(pool *, evaluation *, void **given);
// Applies the derivative at those arguments. All the seeds must be written before each run.
adjit_status evaluation_run(evaluation *, const adjit_derivative *);
adjit_status evaluation_run_cleared(evaluation *,
                                    const adjit_derivative *); // if the products are zero already
void evaluation_restore(const evaluation *);                   // both arrays, as they were on entry

// A packed companion, of `count` elements.
typedef struct {
  double *at;
  size_t count;
} packed_lanes;

packed_lanes evaluation_seeds(const evaluation *);
packed_lanes evaluation_products(const evaluation *);

#endif
