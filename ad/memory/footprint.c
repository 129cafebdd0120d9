// Walks the root once. A branch that the arguments decide narrows `reached`, and any other is taken both
// ways.
#include "ad/memory/footprint.h"

#include "ad/memory/memory.h"
#include "ad/memory/walker.h"

ad_array *ad_add_array(ad_context *ad, ad_footprint *found, ad_array fresh) {
  ad_array *array = POOL_NEW(ad->pool, ad_array);
  *array = fresh;
  array->touched = ir_bool(ad, false);
  VEC_PUSH(ad->pool, found->arrays, array);
  return array;
}

// Zero unless the condition holds.
static ir_inst *load_if(walker *w, ir_inst *condition, LLVMTypeRef type, ir_inst *address) {
  ad_context *ad = w->ad;
  if (!w->dummy && !ir_is(condition, true))
    ir_store(ad, w->dummy = ir_scratch(ad, 8, 8), ir_i64(ad, 0), (ir_space){0});
  return ir_load(ad, type, ir_select(ad, condition, address, w->dummy), (ir_space){0});
}

static ir_inst *load_shadow(walker *w, const ad_array *holder, ir_inst *address, ir_inst *pointer) {
  ad_context *ad = w->ad;
  ir_inst *distance = ir_binary(ad, LLVMSub, ir_bits(ad, address), ir_bits(ad, holder->base));
  ir_inst *shadow = load_if(w, ir_binary(ad, LLVMAnd, w->reached, ir_is_set(ad, holder->shadow)), ad->pointer,
                            ir_offset(ad, holder->shadow, distance, ad->spec->width));
  return ir_select(ad, ir_compare(ad, LLVMIntEQ, shadow, pointer), ir_zero(ad, ad->pointer), shadow);
}

static void add_loaded_array(walker *w, ir_inst *load, ir_inst *base, const ad_array *holder) {
  ir_inst *address = walk_progression_of(w, load->operands[0])->first;
  ad_array array = {load,
                    base,
                    .parameter = holder->parameter,
                    .id = -1,
                    .flags = holder->flags & RT_UNWANTED,
                    .is_first_row = !walk_fixed(w, load)};
  if (walk_without_offsets(address, &array.offset) == holder->base && !array.is_first_row)
    array.holder = holder;
  VEC_EACH (other, w->found->arrays)
    if (array.holder && other->holder && other->holder->id == holder->id && other->offset == array.offset)
      array.id = other->id;
  if (array.id < 0 && w->found->ids == RT_MAX_ARRAYS) return;
  if (array.id < 0) array.id = w->found->ids++;
  if (holder->shadow) array.shadow = load_shadow(w, holder, address, array.base);
  map_put(w->ad->pool, &w->arrays, load, ad_add_array(w->ad, w->found, array));
}

// Sizes and pointers are often in a struct, and Fortran passes even plain ones by reference. Of a table's
// rows only the first is seen. Its pointer isn't noted as known, so its accesses are guesses.
static void load_if_known(walker *w, ir_inst *load) {
  const progression *address = walk_progression_of(w, load->operands[0]);
  const ad_node *node = ad_node_of(w->ad, load->operands[0]);
  if (!address || !node || node->flags & AD_UNSTABLE || load->flags & IR_SIDE_EFFECT || w->is_conditional ||
      w->anything_changed || ir_size(w->ad, load->type) > 8 ||
      (ir_is_float(load->type) && w->numbers_changed))
    return;
  const ad_array *holder = map_get(&w->arrays, load->operands[0]);
  const bool is_array = holder && holder->id >= 0 && load->type == w->ad->pointer && ad_node_of(w->ad, load),
             is_fixed = walk_fixed(w, load->operands[0]);
  if (!is_fixed && !is_array) return;
  ir_inst *first = load_if(w, w->reached, load->type, address->first);
  if (is_fixed) walk_note_known(w, load, (progression){.first = first});
  if (is_array) add_loaded_array(w, load, first, holder);
}

static void note_changes(walker *w, const ir_inst *inst) {
  if (ir_writes_primal(inst)) {
    const ad_node *node = ad_node_of(w->ad, inst->operands[0]);
    if (!node || !(node->flags & AD_ESCAPES)) return;
    w->numbers_changed = true;
    if (inst->op == IR_STORE && ir_is_float(inst->operands[1]->type)) return;
    w->anything_changed |= inst->op == IR_STORE || !node->cells.count;
    VEC_EACH (cell, node->cells)
      w->anything_changed |= !(cell->slot.kinds & AD_FLOATS) || cell->slot.target.node;
  } else if (ir_effects(inst) & IR_CALLS && !inst->linear && !(inst->flags & IR_NO_RETURN)) {
    w->anything_changed |= inst->op == IR_RUNTIME
                               ? (inst->flags & IR_MAY_THROW) != 0
                               : !ir_calls(inst, AD_COMPUTES) && !ad_calls_external(inst, AD_ALLOCATE) &&
                                     !ad_calls_external(inst, AD_RELEASE);
  }
}

static bool is_about_data(const ir_inst *condition, int depth) {
  if (condition->op == IR_CONSTANT) return true;
  if (condition->op == IR_COMPARE)
    return ir_is_float(condition->operands[0]->type) ||
           (condition->operands[0]->op == IR_LOAD && ir_is(condition->operands[1], 0) &&
            condition->operands[0]->operands[0]->parent == condition->parent);
  bool all = depth && (condition->op == IR_BINARY || condition->op == IR_SELECT);
  for (unsigned i = 0; all && i < condition->count; i++)
    all = is_about_data(condition->operands[i], depth - 1);
  return all;
}

bool ad_is_about_data(const ir_inst *condition) {
  enum { DEPTH = 4 };
  return is_about_data(condition, DEPTH);
}

static void follow_variable(walker *w, ir_inst *inst) {
  const progression *p =
      inst->op == IR_SET ? walk_progression_of(w, inst->operands[1]) : map_get(&w->known, inst->operands[0]);
  if (inst->op == IR_SET) map_put(w->ad->pool, &w->known, inst->operands[0], NULL);
  if (!p) return;
  progression copy = *p;
  if (inst->op == IR_SET) copy.array = map_get(&w->arrays, inst->operands[1]);
  if (inst->op == IR_GET) map_put(w->ad->pool, &w->arrays, inst, p->array);
  walk_note_known(w, inst->op == IR_SET ? inst->operands[0] : inst, copy);
}

// A variable that a branch or a loop sets, and what it holds before that and after each side.
typedef struct {
  ir_inst *variable;
  progression *before, *after[2];
} change;
typedef VEC(change *) change_list;

static change_list list_changes(walker *w, const ir_inst *owner) {
  change_list all = {0};
  map listed = {0};
  for (int i = 0; i < 2 && owner->regions[i]; i++)
    IR_WALK (inst, owner->regions[i]) {
      if (inst->op != IR_SET || map_get(&listed, inst->operands[0])) continue;
      change *c = POOL_NEW(w->ad->pool, change);
      *c = (change){inst->operands[0], .before = map_get(&w->known, inst->operands[0])};
      map_put(w->ad->pool, &listed, c->variable, c);
      VEC_PUSH(w->ad->pool, all, c);
    }
  return all;
}

static void merge_sides(walker *w, const change *c, ir_inst *condition) {
  const progression *a = c->after[0], *b = c->after[1];
  map_put(w->ad->pool, &w->known, c->variable, NULL);
  if (!condition || !a || !b) return;
  ir_inst *zero = ir_i64(w->ad, 0);
  progression merged = {ir_select(w->ad, condition, a->first, b->first),
                        .array = a->array == b->array ? a->array : NULL};
  for (int i = 0; i < RT_MAX_LOOPS; i++)
    if (a->steps[i] || b->steps[i])
      merged.steps[i] =
          ir_select(w->ad, condition, a->steps[i] ? a->steps[i] : zero, b->steps[i] ? b->steps[i] : zero);
  walk_note_known(w, c->variable, merged);
}

static void follow(walker *, const ir_region *, map *seen);

static void follow_branch(walker *w, const ir_inst *branch, map *seen) {
  ad_context *ad = w->ad;
  const walker before = *w;
  ir_inst *condition = walk_fixed(w, branch->operands[0]), *after = ir_bool(ad, false);
  const change_list changes = list_changes(w, branch);
  bool stops = false;
  w->is_conditional |= !condition;
  w->may_be_guarded |= !condition && !(branch->parent->loops && ad_is_about_data(branch->operands[0]));
  for (int i = 0; i < 2; i++) {
    ir_inst *side = !condition
                        ? before.reached
                        : ir_binary(ad, LLVMAnd, before.reached, i ? ir_not(ad, condition) : condition);
    w->reached = side;
    follow(w, branch->regions[i], seen);
    VEC_EACH (c, changes) {
      c->after[i] = map_get(&w->known, c->variable);
      map_put(ad->pool, &w->known, c->variable, c->before);
    }
    stops |= w->reached != side;
    after = ir_binary(ad, LLVMOr, after, w->reached);
  }
  VEC_EACH (c, changes) merge_sides(w, c, condition);
  w->reached = condition && stops ? after : before.reached;
  w->anything_changed |= !condition && stops; // what follows may be unsafe to load
  w->is_conditional = before.is_conditional;
  w->may_be_guarded = before.may_be_guarded;
}

// Every loop runs at least once. The last of a sweep's loops is kept for the bytes of a copy.
static void follow_loop(walker *w, const ir_inst *loop, map *seen) {
  const walker before = *w;
  const int depth = w->nest.row.depth;
  ir_inst *count = loop->count && depth + 1 < RT_MAX_LOOPS ? walk_fixed(w, loop->operands[0]) : NULL;
  progression index = {.first = ir_i64(w->ad, 0)};
  if (!loop->parent->loops)
    IR_WALK (inst, loop->regions[0]) note_changes(w, inst);
  w->may_be_guarded |= w->is_conditional;
  w->lacks_counts |= !count;
  if (depth + 1 < RT_MAX_LOOPS) {
    index.steps[depth] = ir_i64(w->ad, 1);
    walk_note_known(w, ir_index(loop), index);
    w->nest.counts[depth] = count ? count : index.steps[depth];
    w->nest.row.loops[w->nest.row.depth++].id = ++w->position;
  }
  const change_list changes = list_changes(w, loop);
  VEC_EACH (c, changes) map_put(w->ad->pool, &w->known, c->variable, NULL);
  follow(w, loop->regions[0], seen);
  VEC_EACH (c, changes)
    if (!walk_fixed(w, c->variable)) map_put(w->ad->pool, &w->known, c->variable, NULL);
  if (count) walk_note_known(w, loop, (progression){.first = count});
  w->nest = before.nest;
  w->may_be_guarded = before.may_be_guarded;
  w->lacks_counts = before.lacks_counts;
}

static void follow(walker *w, const ir_region *region, map *seen) {
  IR_EACH (inst, region) {
    // The function itself goes on where its derivative may fail, so what follows is still safe to load.
    if (inst->op == IR_FAIL && inst->text && w->is_conditional) return;
    if (inst->op == IR_FAIL || inst->flags & IR_NO_RETURN) {
      w->reached = ir_bool(w->ad, false);
      return;
    }
    walk_note_uses(w, inst, seen);
    if (inst->op == IR_IF) follow_branch(w, inst, seen);
    if (inst->op == IR_LOOP) follow_loop(w, inst, seen);
    if (inst->op == IR_GET || inst->op == IR_SET) follow_variable(w, inst);
    if (inst->op == IR_LOAD) load_if_known(w, inst);
    walk_copy_if_known(w, inst);
    note_changes(w, inst);
  }
}

void ad_find_footprint(ad_context *ad, ad_footprint *found) {
  walker w = {.ad = ad, .found = found, .reached = ir_bool(ad, true)};
  VEC_EACH (array, found->arrays) map_put(ad->pool, &w.arrays, array->pointer, array);
  follow(&w, &ad_root(ad)->body, &(map){0});
}
