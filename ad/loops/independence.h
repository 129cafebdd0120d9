// Whether the iterations of a loop leave each other's memory alone, so that they may run side by side. They
// may read the same bytes, or add to the same shadows. What can't be told here is left to a test at run time.
#ifndef AD_LOOPS_INDEPENDENCE_H
#define AD_LOOPS_INDEPENDENCE_H

#include "ad/loops/access.h"

typedef struct {
  ir_inst *loop;
  const map *private_spaces; // the owners of memory that each iteration will have a copy of; may be null
  // Allows an innermost loop to update elements that every iteration updates, as a product of matrices does.
  // The iterations must then take turns at each element.
  bool allows_turns;
  // Allows a descending loop to add to the elements of the two iterations before, which have taken their
  // adjoints. If it is to run upwards, those additions must be delayed until then.
  bool allows_delays;
  map in_turn; // the accesses that do so
  VEC(struct ad_overlap_test) tests;
} ad_independence;

// Looks at the loads, stores and additions of single values; the caller must account for all else.
bool ad_may_be_independent(ad_context *, ad_independence *);
// Emits the test, which belongs before the loop.
ir_inst *ad_test_independence(ad_context *, const ad_independence *);

#endif
