// The state of the walk that finds a footprint, which footprint.c, progressions.c and sweeps.c share.
#ifndef AD_MEMORY_WALKER_H
#define AD_MEMORY_WALKER_H

#include "ad/memory/footprint.h"

// A value of the root that moves by a fixed step in each loop around it.
typedef struct {
  ir_inst *first;               // its value where all indices are 0
  ir_inst *steps[RT_MAX_LOOPS]; // of 64 bits; null for 0
  ad_array *array;              // that it points into, if a variable holds it
} progression;

typedef struct {
  ad_context *ad;
  ad_footprint *found;
  map known, arrays; // from a value to its progression, and from an address to its array
  map products;      // from a step to its last multiple
  ir_inst *reached, *dummy;
  ad_sweep nest; // the loops around the instruction
  int32_t position;
  bool is_conditional;  // a branch that only the run decides may keep it from here
  bool may_be_guarded;  // and that branch may be what keeps an index within its array
  bool lacks_counts;    // the nest's loops may go on for longer than they are known to
  bool numbers_changed; // the caller's may no longer be as they were on entry
  bool anything_changed;
} walker;

// progressions.c

const progression *walk_note_known(walker *, const ir_inst *value, progression);
const progression *walk_progression_of(walker *, ir_inst *value); // null unless it is known
ir_inst *walk_fixed(walker *, ir_inst *value);
void walk_copy_if_known(walker *, ir_inst *);
ir_inst *walk_without_offsets(ir_inst *address, int64_t *offset); // the constant ones, which it adds up

// sweeps.c

void walk_note_uses(walker *, ir_inst *, map *seen);

#endif
