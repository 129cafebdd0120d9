#include "ad/loops/invariance.h"

enum { MAX_SLICE = 64 };

// The instructions that would be repeated.
typedef struct {
  size_t count;
  const ir_inst *at[MAX_SLICE];
} slice;

static bool is_available(const ad_ahead *ahead, const ir_inst *value) {
  const ir_inst *loop = ahead->loop;
  if (!ahead->from_after) return !ad_is_in_loop(value, loop);
  return !value->parent || (value->position < loop->position && ir_encloses(value->parent, loop->parent));
}

static bool add_to_slice(const ad_ahead *ahead, slice *s, ir_inst *value) {
  if (is_available(ahead, value)) return true;
  for (size_t i = 0; i < s->count; i++)
    if (s->at[i] == value) return true;
  if (s->count == MAX_SLICE || (ahead->most && s->count == ahead->most)) return false;
  s->at[s->count++] = value;
  bool possible = ir_can_move(value) || (ahead->admits && ahead->admits(ahead->context, value));
  for (unsigned i = 0; possible && i < value->count; i++)
    possible = add_to_slice(ahead, s, value->operands[i]);
  return possible;
}

bool ad_is_invariant(const ad_ahead *ahead, ir_inst *value) {
  return add_to_slice(ahead, &(slice){0}, value);
}

ir_inst *ad_emit_ahead(ad_context *ad, ad_ahead *ahead, ir_inst *value) {
  ir_inst *copy = map_get(&ahead->copies, value);
  if (copy || is_available(ahead, value)) return copy ? copy : value;
  ir_inst **operands = POOL_ARRAY(ad->pool, ir_inst *, value->count);
  for (unsigned i = 0; i < value->count; i++) operands[i] = ad_emit_ahead(ad, ahead, value->operands[i]);
  copy = ir_clone(ad, value);
  copy->operands = operands;
  map_put(ad->pool, &ahead->copies, value, copy);
  return copy;
}

ad_ahead ad_at_iteration(ad_context *ad, const ir_inst *loop, ir_inst *index) {
  ad_ahead ahead = {.loop = loop};
  map_put(ad->pool, &ahead.copies, ir_index(loop), index);
  return ahead;
}
