// A trial runs the code that the nearby points would, with its derivative, and leaves no trace in the primal.
//
// It is a copy of that code, with variables of its own. It makes no output, frees nothing, and gives up where
// the code would fail, or might not be safe. Its stores are treated in one of two ways. Usually they are
// made, noted in a journal and undone, and what they stored is compared afterwards with what the real code
// left there. But where the real code stores nothing, and the trial only updates numbers in place, as in `if
// (a != 0) y[i] += a * x[i]`, they are *frozen*: each is compared at once, and changes only a tangent.
#ifndef AD_POINTS_TRIAL_H
#define AD_POINTS_TRIAL_H

#include "ad/points/nearby.h"

typedef struct {
  ir_inst *real, *own;
  bool is_term; // the trial's has only what it adds to the real one
} ad_variable_pair;

typedef struct {
  ad_points *p;
  const ir_inst *test;
  ir_inst *branch;  // the IF that holds the trial
  ir_inst *alive;   // a variable: the trial has run, and hasn't given up
  ir_inst *regular; // a variable: all that it has computed is finite
  bool frozen, may_be_singular, has_results;

  bool is_certain;             // what is being copied runs whenever the trial does
  const char *refusal;         // why there can't be one
  const char *doubt;           // why it may give up in one of its branches
  size_t size, exits;          // how many instructions it has so far, and places to give up
  unsigned calls;              // how many are being copied in place
  const ir_inst *steered_loop; // the outermost around the cursor whose end depends on active numbers
  map copies, checked;
  VEC(ad_variable_pair) variables;
  VEC(struct ad_site *) sites; // the journal's
  ir_inst *entries;            // a variable: how many stores in loops it has noted
} ad_trial;

// trial.c

void pt_copy_instruction(ad_trial *, ir_inst *);
void pt_copy_region(ad_trial *, const ir_region *); // leaves the cursor where its values are visible
void pt_finish_loop(ad_trial *, ir_inst *loop);     // which has no count: its remaining iterations
ir_inst *pt_copy_of(ad_trial *, ir_inst *value);
// What follows at the cursor runs only if the condition holds; otherwise the trial gives up.
void pt_require(ad_trial *, ir_inst *condition);
void pt_refuse(ad_trial *, const char *why);
void pt_pair_variable(ad_trial *, ir_inst *real); // lists it in `variables`
void pt_check_regular(ad_trial *, ir_inst *value);
bool pt_fails(const ir_region *); // it never returns
// A variable that has this value when the trial starts.
ir_inst *pt_start_variable(ad_trial *, ir_inst *value);

// safety.c

void pt_check_pointers(ad_trial *, const ir_inst *loop); // ahead of it, once for all its iterations
void pt_check_address(ad_trial *, const ir_inst *access, unsigned operand);

// journal.c

// `access` is the STORE, COPY or FILL that this stands for.
void pt_store(ad_trial *, const ir_inst *access, ir_inst *address, ir_inst *value);
void pt_store_range(ad_trial *, const ir_inst *bulk);         // a COPY or a FILL
void pt_keep_what_is_there(ad_trial *, const ir_inst *store); // for one that only the real code makes
void pt_undo_stores(ad_trial *);
ir_inst *pt_stores_agree(ad_trial *); // all of them; this and the next come after the real code
void pt_merge_stores(ad_trial *);
// The actual value, with the other's derivative if they agree.
ir_inst *pt_merged(ad_context *, ir_inst *actual, ir_inst *nearby, ir_inst *condition);

#endif
