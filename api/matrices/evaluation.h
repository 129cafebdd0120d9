// Runs of an array function's derivative: the arrays and companions that its entry is given. Each run is a
// whole call from the same arguments, or else the first run records and every run replays.
#ifndef API_MATRICES_EVALUATION_H
#define API_MATRICES_EVALUATION_H

#include "base/pool.h"

typedef enum { FORWARD, REVERSE, FORWARD_OVER_REVERSE, METHODS } method;

typedef struct {
  size_t parameter_count, input, output;
} sweep_roles;

static inline bool sweep_is_array(sweep_roles roles, size_t parameter) {
  return parameter == roles.input || parameter == roles.output;
}

// An array and the companions that follow it in an entry's parameters. In the second order, those are its
// tangent, its adjoint and that adjoint's tangent.
enum { PRIMAL, COMPANION, ADJOINT, ADJOINT_TANGENT, PARTS };
typedef struct {
  size_t count;
  double *start; // its values on entry
  double *parts[PARTS];
} sweep_array;

typedef struct {
  sweep_roles roles;
  method how;
  size_t width;
  bool runs_once; // so that nothing need be restored
  bool replays;   // the derivative is split
  adjit_tape *tape;
  sweep_array input, output;
  void **arguments; // the entry's
  size_t runs;      // since `sweep_begin`
} sweep;

static inline sweep sweep_of(sweep_roles roles, method how, size_t n, size_t m) {
  return (sweep){.roles = roles, .how = how, .width = 1, .input.count = n, .output.count = m};
}

// Once the width is set: how many doubles it needs, and where they are. They stay the caller's.
size_t sweep_room(pool *, const sweep *);
void sweep_place(sweep *, double *room);

// Takes the function's arguments. The sweep mustn't move from here on, and its runs end with the pool.
void sweep_begin(pool *, sweep *, void **given);
// Applies the derivative at those arguments. All the seeds must be written before each run.
adjit_status sweep_run(sweep *, const adjit_derivative *);
adjit_status sweep_run_cleared(sweep *, const adjit_derivative *); // if the products are zero already
void sweep_restore(const sweep *);                                 // both arrays, as they were on entry

// A packed companion, of `count` elements.
typedef struct {
  double *at;
  size_t count;
} sweep_lanes;

sweep_lanes sweep_seeds(const sweep *);
sweep_lanes sweep_products(const sweep *);

#endif
