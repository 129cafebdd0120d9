// What the optimiser's files share. It examines a loop, estimates what each way of running it would cost, and
// then transforms a copy. The loop itself stays, for the iterations that are left over or fail a test.
#ifndef AD_NESTS_NEST_H
#define AD_NESTS_NEST_H

#include "ad/loops/divergence.h"
#include "ad/loops/independence.h"

// The variables that a loop writes.
typedef struct {
  ir_list all;
  ir_list summed;  // it only adds to them, in any order
  ir_list cleared; // each iteration sets them first, and leaves them zero
  // The others that outlive an iteration. The iterations must take turns at these, either before all else
  // that they do, or after it.
  ir_list leading, trailing;
  double turns;        // roughly how many operations of an iteration wait for each other in that way
  bool trail_in_loops; // some of that later work is in inner loops
} ad_variables;

// A block that every iteration writes before it reads it, and of which each lane therefore gets its own.
typedef struct {
  ir_inst *block;
  const void *owner;
  LLVMTypeRef element;
  bool is_inspected; // the loop's fusion has asked the run whether that is so
} ad_scratch;

// One way to run a loop's iterations side by side. It is possible unless there is an obstacle.
typedef struct {
  const char *obstacle;
  ad_divergence divergence;
  ad_independence independence;
  VEC(ad_scratch) scratch;
  unsigned factor; // how many at a time
  double cost;     // in cycles, for each iteration
} ad_option_for_loop;

// What a record and its replay must agree on. These are sets of the tape's spaces.
typedef struct {
  map varying, uniform, interleaved;
} ad_pair;

typedef struct {
  ad_context *ad;
  ad_pair *pair; // if the loop is one of the two, whose iterations are known to be independent
  ir_inst *loop;
  ad_variables variables;
  const ir_inst *last_dead_end; // the last instruction from which the function never returns, or null
  ad_option_for_loop simd, jam, *chosen; // null to leave it to LLVM
  // In cycles for each iteration: as scalar code, for its longest recurrence, and as it will be.
  double scalar_cost, latency, cost;
  bool is_vectorised; // by us or by LLVM
  bool is_wide;       // it has tangents with lanes of their own
} ad_nest;

static inline bool ad_is_dead_end(const ir_region *region) {
  return region->last && region->last->op == IR_FAIL;
}

// legality.c

// Fills in all but the costs. `uses` has, for each variable, the list of its accesses in the function. That
// function is null for a copy, whose memory the analysis hasn't seen.
void ad_examine(ad_nest *, const map *uses, const ir_function *);
bool ad_is_prefetch(const ir_inst *);
bool ad_is_own_rewind(const ir_inst *, const ir_inst *loop); // of the tape, at the end of each iteration

// transform.c

// Returns the new loop. The old one is left with the iterations that fill no group, or with all if a test
// fails.
ir_inst *ad_transform(const ad_nest *);

// pairs.c

// Makes SIMD loops of both, whose `loop` and `simd.factor` must be set. False, with nothing changed, if
// either turns out to have an obstacle.
bool ad_give_pair_lanes(ad_nest *record, const map *record_uses, ad_nest *replay, const map *replay_uses);

// variables.c

const char *ad_sort_variables(ad_nest *, const map *uses); // returns an obstacle, or null
bool ad_is_sum(const ad_nest *, const ir_inst *variable);
// Emitted before a copy of the loop and after it, these give it variables of its own.
void ad_lend_variables(const ad_nest *, map *copies);
void ad_take_back_variables(const ad_nest *, const map *copies);
// Moves the copy's work on the leading and trailing variables into regions that run lane by lane.
void ad_isolate_turns(const ad_nest *, ir_inst *copy, const map *copies);
// Whether the region runs exactly once in each iteration, if several run side by side.
bool ad_runs_once(const ad_nest *, const ir_region *);

// scratch.c

// Fills in `simd.scratch`, and makes it vary. Returns an obstacle, or null.
const char *ad_find_private_memory(ad_nest *, const ir_function *);
ir_inst *ad_test_scratch(const ad_nest *); // emitted before the loop
// Emits the lanes' blocks, and adds them to `copies`.
void ad_allocate_scratch(const ad_nest *, map *blocks);
// For one of a pair: marks as varying the tape's spaces in which the record's lanes store different values.
void ad_vary_tape(const ad_nest *, ad_divergence *);
// Makes the copy's accesses of its scratch and its tape those of blocks in which the lanes are interleaved.
void ad_interleave(const ad_nest *, ir_inst *copy, const map *blocks);

// neighbours.c

// `afterwards` runs after the loop if that has made any iterations.
void ad_merge_neighbours(ad_context *, ir_inst *simd_loop, ir_region *afterwards);

// cost.c

double ad_usual_trips(const ad_nest *, const ir_inst *inner_loop);
// The nests within it are done, and `nests` has them by their loops. Fills in the costs, and chooses.
void ad_choose(ad_nest *, const map *nests, bool is_tile);

// jam.c

// Emits at the cursor a loop that does the work of `copy`, which it removes, several iterations at a time.
ir_inst *ad_jam(const ad_nest *, ir_inst *copy, const map *copies);

#endif
