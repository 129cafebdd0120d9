// The callees that replay themselves before they return. A recursion whose results only enter sums then needs
// no tape. A callee is fused at all of its calls or at none, and changes no shadow but by adding adjoints.
#ifndef AD_REVERSE_FUSE_CALLS_H
#define AD_REVERSE_FUSE_CALLS_H

#include "ad/reverse/fuse.h"
#include "ad/reverse/seeds.h"

typedef struct {
  map readers;     // the functions that only load tangents from memory, as do all that they call
  map goals;       // of those that may yet be fused
  ad_spaces read;  // by any of them
  bool all_return; // none throws, exits or calls what might
} ad_callees;

ad_callees ad_find_callees(ad_context *);
static inline bool ad_only_reads(const ad_callees *c, const ir_function *f) {
  return map_get(&c->readers, f);
}
static inline const ad_goal *ad_goal_of_callee(const ad_callees *c, const ir_function *f) {
  return map_get(&c->goals, f);
}
// Gives up both ends of each call that isn't among the `planned`. Returns whether that changed anything.
bool ad_drop_callees(ad_context *, ad_callees *, const map *planned);

// The fusion's sums are the call's linear results.
void ad_fuse_call(ad_context *, ir_inst *call, const ad_fusion *);
void ad_fuse_callees(ad_context *, const ad_callees *);

#endif
