#include "ad/optimise/simplify.h"

#include "ad/loops/invariance.h"

static ir_inst *variable_set_by(const ir_inst *inst) {
  bool sets = inst->op == IR_SET || inst->op == IR_T_STORE || inst->op == IR_T_ADD_TO;
  return sets && inst->operands[0]->op == IR_VARIABLE ? inst->operands[0] : NULL;
}

static void keep(ir_notes *marks, ir_list *kept, ir_inst *inst) {
  if (inst && !ir_note(marks, inst)) VEC_PUSH(marks->pool, *kept, ir_set_note(marks, inst, inst));
}

static void remove_unmarked(const ir_notes *marks, ir_region *region) {
  IR_EACH (inst, region) {
    if (!ir_note(marks, inst)) ir_remove(inst);
    for (int i = 0; i < 2 && inst->regions[i]; i++) remove_unmarked(marks, inst->regions[i]);
  }
}

static void prune(ad_context *ad, ir_notes *marks, ir_function *function) {
  ir_list kept = {0};
  map earlier = {0}; // chains each variable to the instructions that set it
  IR_WALK (inst, &function->body) {
    ir_inst *variable = variable_set_by(inst);
    if (variable) {
      map_put(ad->pool, &earlier, inst, map_get(&earlier, variable));
      map_put(ad->pool, &earlier, variable, inst);
    } else if (ir_traits(inst) & IR_EFFECT) {
      keep(marks, &kept, inst);
    }
  }
  VEC_EACH (inst, kept) {
    for (unsigned i = 0; i < inst->count; i++) keep(marks, &kept, inst->operands[i]);
    if (inst->op == IR_VARIABLE || variable_set_by(inst)) keep(marks, &kept, map_get(&earlier, inst));
    if (inst->parent) keep(marks, &kept, inst->parent->owner);
    if (inst->op == IR_LOOP) keep(marks, &kept, ir_index(inst));
    if (inst->op == IR_LOOP && !inst->count) keep(marks, &kept, inst->regions[0]->last);
  }
  remove_unmarked(marks, &function->body);
}

void ad_prune(ad_context *ad) {
  ir_notes marks = {.pool = ad->pool};
  VEC_EACH (function, ad->functions)
    if (function->is_active) prune(ad, &marks, function);
}

static const void *hash_of(const ir_inst *inst) {
  uintptr_t hash =
      (uintptr_t)inst->op ^ (uintptr_t)inst->type ^ ((uintptr_t)inst->immediate << 8) ^ (uintptr_t)inst->math;
  for (unsigned i = 0; i < inst->count; i++) hash = (hash * 1000003) ^ (uintptr_t)inst->operands[i];
  return (const void *)(hash | 1); // NOLINT(performance-no-int-to-ptr): only a key
}

static bool is_same(const ir_inst *a, const ir_inst *b) {
  bool same = a->op == b->op && a->type == b->type && a->immediate == b->immediate && a->math == b->math;
  for (unsigned i = 0; same && i < a->count; i++) same = a->operands[i] == b->operands[i];
  return same;
}

// The loop that it can leave, or null. Its operands have left already, if they can.
static ir_inst *loop_to_leave(ir_inst *inst) {
  ir_inst *loop = inst->parent->loops ? ir_enclosing_loop(inst) : NULL;
  if (loop && inst->parent->owner != loop && ir_is_float(inst->type))
    return NULL; // a branch may save its cost
  return loop && ad_is_invariant(&(ad_ahead){.loop = loop, .most = 1}, inst) ? loop : NULL;
}

static void share(ad_context *ad, ir_region *region, map *values, map *replaced) {
  IR_EACH (inst, region) {
    for (unsigned i = 0; i < inst->count; i++) {
      ir_inst *replacement = map_get(replaced, inst->operands[i]);
      if (replacement) inst->operands[i] = replacement;
    }
    for (int i = 0; i < 2 && inst->regions[i]; i++) share(ad, inst->regions[i], values, replaced);
    if (ir_traits(inst) != IR_PURE || inst->op == IR_RESULT) continue;
    for (ir_inst *loop = NULL; (loop = loop_to_leave(inst));) {
      ir_remove(inst);
      ir_before(ad, loop);
      ir_insert(ad, inst);
    }
    ir_inst *twin = map_get(values, hash_of(inst));
    if (twin && is_same(twin, inst) && ir_encloses(twin->parent, inst->parent)) {
      if (!ad_known_slot(ad, twin)) ad_set_slot(ad, twin, ad_known_slot(ad, inst));
      twin->flags &= inst->flags;
      twin->fast_math &= inst->fast_math;
      map_put(ad->pool, replaced, inst, twin);
    } else {
      map_put(ad->pool, values, hash_of(inst), inst);
    }
  }
}

void ad_simplify_within(ad_context *ad, ir_region *region) { share(ad, region, &(map){0}, &(map){0}); }

void ad_simplify(ad_context *ad) {
  VEC_EACH (function, ad->functions)
    if (function->is_active) ad_simplify_within(ad, &function->body);
  ad_prune(ad);
}
