// The passes that make replays and their tape, in the order in which they run.
#ifndef AD_REVERSE_REVERSE_H
#define AD_REVERSE_REVERSE_H

#include "ad/ir/ir.h"

// Moves the root's last stores to its caller's memory into an IR_DEFERRED `if`, which the replay will
// precede.
void ad_delay_last_stores(ad_context *);
// That `if`, or else the RETURN.
ir_inst *ad_end_of_replay(const ir_function *);
// Whether two accesses are at constant offsets from one pointer, and have no byte in common.
bool ad_are_distinct_fields(const ad_context *, const ir_inst *, const ir_inst *);

// Marks the loads that a replay may repeat, keeping their memory alive and undoing stores to it where that
// pays.
void ad_plan_reloads(ad_context *);
// Keeps the memory that these loops use until the replay, which runs them again.
void ad_keep_memory_of(ad_context *, const ir_list *loops);

void ad_copy_ranges(ad_context *);
void ad_order_loops(ad_context *);
void ad_reuse_shadows(ad_context *);
void ad_find_updates(ad_context *);
// Then only a replay touches its shadow. The record writes pointers into others.
struct ad_node;
bool ad_holds_only_numbers(const struct ad_node *);

// Moves the linear operations out into replays, transposed in reverse mode. A replay still refers straight to
// the primal's values. In combined mode the root's replay is a region at its end, as is a fused callee's.
void ad_transpose(ad_context *);
// Those of the values that are linear, or else those that are not.
ir_list ad_linear_among(ad_context *, ir_inst *const *values, size_t count, bool linear);

// Puts the cursor at a region's end, but before its RETURN or CONTINUE.
static inline void ad_at_end_of_work(ad_context *ad, ir_region *region) {
  const bool is_closed = region->last->op == IR_RETURN || region->last->op == IR_CONTINUE;
  ad->cursor = (ir_cursor){region, is_closed ? region->last : NULL};
}

// Whether the replay of the value's loop or function is within that, and so can use the value as it is.
static inline bool ad_stays_in_register(const ir_function *function, const ir_inst *value) {
  const ir_inst *loop = ir_enclosing_loop(value);
  const ir_region *region = loop ? loop->regions[0] : &function->body;
  return region->counterpart && ir_encloses(region, region->counterpart);
}
// Whether a change in the last digit of an operand can make the value jump.
bool ad_is_discontinuous(const ir_inst *);

// Marks, among the values that a replay needs, those that are cheapest to store; the rest are recomputed.
void ad_plan_residuals(ad_context *);
// Stores them, and gives the replay values of its own.
void ad_build_tape(ad_context *);
// Emitted before a loop starts on a block. The direction is 1 in a record, and -1 in a reverse replay. Leaves
// the cursor anywhere.
void ad_prefetch_tape(ad_context *, ir_inst *block, ir_inst *bytes, int direction);
void ad_prefetch_frames(ad_context *, ir_inst *frame, int64_t bytes, int direction); // as a callee starts
// An estimate, made before the replay exists, of whether it will want values of the loop's from the tape.
bool ad_has_residuals(ad_context *, const ir_inst *loop);
// A rough count of how often a region runs, if each loop makes this many trips.
enum { AD_TRIPS = 8 };
int64_t ad_frequency(const ir_region *);

#endif
