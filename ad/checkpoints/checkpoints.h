// Keeps the tape of long loops within the request's limit: see docs/internals/checkpoints.md.
#ifndef AD_CHECKPOINTS_CHECKPOINTS_H
#define AD_CHECKPOINTS_CHECKPOINTS_H

#include "ad/memory/memory.h"

// The pass. It has the entry enforce the limit, and hands the loops that it chooses to the runtime.
void ad_plan_checkpoints(ad_context *);

// The rest is for this folder's own files.

typedef struct {
  ir_function *function;
  ir_inst *loop;
  bool has_inner; // its steps reach another such loop
} ad_time_loop;

// The memory that some steps use, apart from what they give to calls that are made only once.
typedef struct {
  map spaces; // by their owners
  map nodes, loaded;
  VEC(const ad_node *) list;
  map handled;        // the nodes that are used other than by aligned loads
  bool writes_shared; // so the caller's memory may change
  bool is_unknown;    // it may be any
} ad_used_memory;

typedef struct {
  ad_context *ad;
  VEC(ad_time_loop) loops;
  map holders; // the functions that may be running when a snapshot is taken
  ad_used_memory used;
  ir_notes in_step, after_step; // the instructions that may be repeated, and those that may run later
  map obstacles;  // from an instruction that only some steps may reach to why it can't be repeated
  map untaped;    // from a function to its copy without linear operations
  map new_blocks; // the results of allocations on the heap
  map saved[2];   // the owners of the spaces, and of the shadows, whose writes are reported
  bool saves_unknown, has_mixed_seeds; // the second: a shadow of the caller's may be mixed
} ad_checkpoints;

static inline bool ad_follows_a_snapshot(const ad_checkpoints *c, const ir_inst *inst) {
  return ir_note(&c->in_step, inst) || ir_note(&c->after_step, inst);
}

// obstacles.c. An obstacle is a cause and a remedy, or null if there is none.
void ad_add_used_memory(ad_context *, ad_used_memory *, ir_inst *); // of a step
bool ad_may_be_used(const ad_context *, const ad_used_memory *, const ir_inst *, unsigned operand);
bool ad_has_mixed_memory(const ad_context *, unsigned flag); // in a node that has it
bool ad_is_at_callers_mercy(const ad_context *, const ad_node *);
const char *ad_obstacle_in_memory(ad_context *, const ad_used_memory *);
const char *ad_obstacle_in_step(ad_context *, const ad_used_memory *, ir_inst *);
const char *ad_obstacle_after_step(ad_context *, const ad_used_memory *, ir_inst *);
bool ad_calls_prefixed(const ir_inst *, const char *prefixes);

// calls.c
bool ad_is_external_call(const ir_inst *);
bool ad_is_made_once(const ir_inst *call);
bool ad_is_unknown_call(const ir_inst *);
bool ad_knows_outputs(const ad_context *, const ir_inst *call); // its extension does
typedef enum {
  AD_LEFT_ALONE,
  AD_OF_ITS_PORT,
  AD_OF_ITS_OBJECT,
  AD_OF_ITS_RULE,
  AD_UNBOUNDED
} ad_written_extent;
ad_written_extent ad_extent_written(ad_context *, ir_inst *call, unsigned operand);
ir_inst *ad_size_of_object(ad_context *, ir_inst *base);
void ad_make_calls_once(ad_checkpoints *);

// text.c
bool ad_is_string_call(const ir_inst *);
void ad_report_strings(ad_checkpoints *, ir_inst *call);
bool ad_begins_internal_io(const ir_inst *);                // on one of Fortran's scalar character variables
const ir_inst *ad_internal_write_ended_by(const ir_inst *); // the call that began it, or null

// heap.c
const ad_external *ad_heap_row_of(const ad_context *, const ir_inst *);
void ad_become_get(ir_inst *, ir_inst *variable); // which spares replacing its uses
void ad_report_blocks(ad_checkpoints *);
void ad_keep_frames(ad_checkpoints *);

// stores.c
ir_inst *ad_saving_flags(ad_checkpoints *, const ir_inst *pointer); // and notes that its space is saved
void ad_report_stores(ad_checkpoints *);

// steps.c
void ad_take_in_inactive_callees(ad_checkpoints *);
ir_function *ad_outline(ad_checkpoints *, const ad_time_loop *);
void ad_fill_untaped_copies(ad_checkpoints *);

#endif
