// In which iterations two accesses of a nest may touch the same byte. It is assumed that no address wraps
// round the address space as the loops run.
#ifndef AD_LOOPS_DEPENDENCE_H
#define AD_LOOPS_DEPENDENCE_H

#include "ad/loops/access.h"

enum { AD_MAX_NEST = 6 };

typedef struct {
  enum { AD_INDEPENDENT, AD_AT_DISTANCES, AD_UNKNOWN_DEPENDENCE } kind;
  // For each loop around both, outermost first: bounds on the second's index less the first's, whichever way
  // the loop runs. A distance is known if they are equal.
  unsigned depth;
  struct {
    int64_t least, most;
  } distances[AD_MAX_NEST];
} ad_dependence;

ad_dependence ad_find_dependence(const ad_context *, ir_inst *first, ir_inst *second, const ir_inst *nest);
// Whether they may meet in different iterations of `loop`, and in the same one.
bool ad_meet_across_iterations(const ad_context *, ir_inst *, ir_inst *, const ir_inst *loop);
bool ad_meet_within_iteration(const ad_context *, ir_inst *, ir_inst *, const ir_inst *loop);

#endif
