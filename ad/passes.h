// The passes after linearisation, in the order in which they run.
#ifndef AD_PASSES_H
#define AD_PASSES_H

#include "ad/ir.h"

void ad_find_private_blocks(ad_context *);

// Removes what has no effect.
void ad_prune(ad_context *);
// Shares equal values, lifts invariant ones out of loops, and prunes.
void ad_simplify(ad_context *);

void ad_hoist_reciprocals(ad_context *);

// Marks the loads that a replay may repeat, keeping their memory alive and undoing stores to it where that
// pays.
void ad_plan_reloads(ad_context *);
// Keeps the memory that these loops use until the replay, which runs them again.
void ad_keep_memory_of(ad_context *, const ir_list *loops);

void ad_order_loops(ad_context *);
void ad_find_updates(ad_context *);

// Moves the linear operations out into replays, transposed in reverse mode. A replay still refers straight to
// the primal's values. In combined mode the root's replay is a region at its end.
void ad_separate(ad_context *);
static inline bool ad_is_combined_root(const ad_context *ad, const ir_function *function) {
  return function == ad_root(ad) && !ad_is_split(ad);
}

void ad_skip_zeros(ad_context *);
// Whether the region's replay is within it, and so can use its values as they are.
static inline bool ad_replays_itself(const ir_region *region) {
  return region->mirror && ir_encloses(region, region->mirror);
}

// Marks, among the values that a replay needs, those that are cheapest to store; the rest are recomputed.
void ad_plan_residuals(ad_context *);
// Stores them, and gives the replay values of its own.
void ad_build_tape(ad_context *);
// Emitted before a loop starts on a block. The direction is 1 in a record, and -1 in a reverse replay. Leaves
// the cursor anywhere.
void ad_prefetch_tape(ad_context *, ir_inst *block, ir_inst *bytes, int direction);
// An estimate, made before the replay exists, of whether it will want values of the loop's from the tape.
bool ad_has_residuals(ad_context *, const ir_inst *loop);
// A rough count of how often a region runs, if each loop makes this many trips.
enum { AD_TRIPS = 8 };
int64_t ad_frequency(const ir_region *);

void ad_gather_scatters(ad_context *);
void ad_find_stretches(ad_context *);
void ad_speculate(ad_context *);
void ad_shorten_recurrences(ad_context *);
void ad_batch_calls(ad_context *);
void ad_chunk_lanes(ad_context *);

void ad_lower(ad_context *);
void ad_free_on_failure(ad_context *);
// Whether a local variable's shadow may be a stack block of any size, which `ad_spill_stack` moves if it is
// larger than this.
enum { AD_MOST_STACK_BYTES = 32 << 10 };
bool ad_stacks_any_shadow(const ad_context *);
void ad_spill_stack(ad_context *);
// Has what `body` reaches check the stack, if that is free or needed. Returns whether it did.
bool ad_check_stack(ad_context *, LLVMValueRef body, bool has_tape);
// Adds the entries with the public calling convention, and returns one of them.
LLVMValueRef ad_add_entries(ad_context *);
// Defines the operations that were left as calls.
void ad_define_helpers(ad_context *);

#endif
