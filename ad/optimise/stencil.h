// Recognises a replay's loop as the adjoint of a stencil: straight code that adds to elements near each
// other.
#ifndef AD_OPTIMISE_STENCIL_H
#define AD_OPTIMISE_STENCIL_H

#include "ad/loops/access.h"

typedef struct {
  ad_access to;
  int64_t shift,
      reach; // how many iterations it is ahead of the lowest of its neighbours, and behind the highest
} ad_addition;

// An adjoint that each iteration hands to the next in a variable, where the primal handed on a loaded value.
typedef struct {
  ir_inst *take;
  ir_list terms;
  map dependants; // the values that are computed from it
  bool cleared;
} ad_carry;

typedef struct {
  ad_context *ad;
  ir_inst *loop;
  VEC(ad_addition) additions;
  VEC(ad_access) others;
  VEC(ad_carry *) carries;
  int64_t reach;         // the largest shift
  int64_t lag;           // the most iterations through which an adjoint is handed on
  bool leaves_conflicts; // some additions meet across iterations even when shifted
} ad_stencil;

bool ad_match_stencil(ad_context *, ir_inst *loop, ad_stencil *);

#endif
