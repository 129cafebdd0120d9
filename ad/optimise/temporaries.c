// Gives a loop's iterations one block in place of a temporary that each of them allocates and frees. That
// makes it scratch memory, with which the loop can be fused, checkpointed and run as SIMD lanes.
#include "ad/catalogue/external.h"
#include "ad/linearise/linearise.h"
#include "ad/llvm/edit.h"
#include "ad/loops/invariance.h"
#include "ad/memory/memory.h"
#include "ad/optimise/optimise.h"
#include "base/abi/exceptions.h"
#include "base/llvm/attributes.h"

// Where the program has pointers to a node.
typedef struct {
  const ir_function *function; // null if several have, or if memory has
  unsigned first, last, allocations;
} extent;

typedef struct {
  ad_context *ad;
  map extents;
  const ir_function *function;
  ir_inst *loop;
} hoister;

static void find_extents(hoister *h) {
  ad_context *ad = h->ad;
  VEC_EACH (function, ad->functions) {
    ir_number(function);
    IR_WALK (inst, &function->body) {
      const ad_node *node = ad_node_of(ad, inst);
      if (!node) continue;
      extent *e = map_get(&h->extents, node);
      if (!e) *(e = POOL_NEW(ad->pool, extent)) = (extent){function, inst->position, 0, 0};
      map_put(ad->pool, &h->extents, node, e);
      if (e->function != function) e->function = NULL;
      e->last = inst->position;
      e->allocations += ad_is_allocation(inst);
    }
  }
  VEC_EACH (node, ad->memory->graph.nodes)
    VEC_EACH (cell, node->cells) {
      extent *e = cell->slot.target.node ? map_get(&h->extents, ad_node_behind(&cell->slot)) : NULL;
      if (e) e->function = NULL;
    }
}

static bool is_invariant(const hoister *h, ir_inst *value) {
  return ad_is_invariant(&(ad_ahead){.loop = h->loop}, value);
}

// No pointer to it outlives an iteration, and no call may count on its shadow being new. Only a loop's own
// phis are read before they are set.
static bool is_short_lived(const hoister *h, const ad_node *node) {
  const extent *e = map_get(&h->extents, node);
  bool is = e && e->function == h->function && e->allocations == 1 && e->first > h->loop->position &&
            e->last <= h->loop->end && !(node->flags & (AD_ESCAPES | AD_EXPOSED | AD_RESIZED | AD_DECODED));
  map set = {0};
  for (const ir_inst *inst = ir_index(h->loop); is && inst; inst = ir_walk(inst, h->loop->regions[0])) {
    if (inst->op == IR_SET) map_put(h->ad->pool, &set, inst->operands[0], h->loop);
    is = inst->op != IR_GET || ad_node_of(h->ad, inst) != node || map_get(&set, inst->operands[0]);
    for (unsigned i = 0; inst->op == IR_OPAQUE && !(inst->flags & IR_NO_RETURN) && i < inst->count; i++)
      is &= ad_calls_external(inst, AD_RELEASE) || ad_node_of(h->ad, inst->operands[i]) != node;
  }
  return is;
}

// The call, or the STACK.
static ir_inst *maker_of(ir_inst *block) { return block->op == IR_RESULT ? block->operands[0] : block; }

static bool calls(const ir_inst *inst, const char *prefix) {
  return inst->op == IR_OPAQUE && prep_calls_prefixed(inst->origin, prefix);
}

static bool has_invariant_branches(const hoister *h, const ir_inst *inst) {
  for (const ir_inst *branch = inst->parent->owner; branch != h->loop; branch = branch->parent->owner)
    if (branch->op != IR_IF || !is_invariant(h, branch->operands[0])) return false;
  return true;
}

// Whether it may throw or exit on grounds that aren't known before the loop.
static bool may_stop_unforeseen(const hoister *h, const ir_inst *inst) {
  if (inst->flags & IR_NO_RETURN) return !has_invariant_branches(h, inst);
  return ir_effects(inst) & IR_CALLS && !ir_calls(inst, AD_COMPUTES) && !calls(inst, "llvm.") &&
         !(inst->op == IR_OPAQUE && inst->external && inst->external->names);
}

// What precedes the allocation may be a check of its size, which must then still come first.
static bool is_same_each_time(const hoister *h, ir_inst *block) {
  const ir_inst *maker = maker_of(block);
  bool same = !(maker->flags & IR_NO_RETURN) && has_invariant_branches(h, block);
  for (unsigned i = 0; same && i < maker->count; i++) same = is_invariant(h, maker->operands[i]);
  for (const ir_inst *inst = ir_index(h->loop); same && inst != maker;
       inst = ir_walk(inst, h->loop->regions[0]))
    same = !may_stop_unforeseen(h, inst);
  return same && ad_node_of(h->ad, block) && is_short_lived(h, ad_node_of(h->ad, block));
}

static ir_inst *move_before_loop(const hoister *h, ir_inst *value) {
  if (!ad_is_in_loop(value, h->loop)) return value;
  for (unsigned i = 0; i < value->count; i++) move_before_loop(h, value->operands[i]);
  ir_remove(value);
  ir_before(h->ad, h->loop);
  ir_insert(h->ad, value);
  return value;
}

// Chooses, before the loop, by whether the branches in it lead to the instruction.
static ir_inst *if_reached(const hoister *h, const ir_inst *inst, ir_inst *then, ir_inst *otherwise) {
  for (const ir_region *side = inst->parent; side->owner != h->loop; side = side->owner->parent) {
    ir_inst *condition = move_before_loop(h, side->owner->operands[0]);
    ir_before(h->ad, h->loop);
    then = side == side->owner->regions[0] ? ir_select(h->ad, condition, then, otherwise)
                                           : ir_select(h->ad, condition, otherwise, then);
  }
  return then;
}

// Where the iterations wouldn't get to the allocation, its size may be anything. It is then a byte.
static void hoist_block(const hoister *h, ir_inst *block) {
  ir_inst *maker = maker_of(block);
  ir_list exits = {0};
  for (ir_inst *inst = ir_index(h->loop); inst != maker; inst = ir_walk(inst, h->loop->regions[0]))
    if (inst->flags & IR_NO_RETURN) VEC_PUSH(h->ad->pool, exits, inst);
  for (unsigned i = 0; i < maker->count; i++) {
    if (maker != block && !ad_has_operand(maker->external->size, i)) continue;
    ir_inst *size = move_before_loop(h, maker->operands[i]), *one = ir_integer(h->ad, size->type, 1);
    size = if_reached(h, block, size, one);
    VEC_EACH (stop, exits) size = if_reached(h, stop, one, size);
    maker->operands[i] = size;
  }
  move_before_loop(h, block);
}

static bool sets(const ir_inst *inst, const ir_inst *variable) {
  for (int i = 0; i < 2 && inst->regions[i]; i++)
    IR_EACH (inner, inst->regions[i])
      if (sets(inner, variable)) return true;
  return inst->op == IR_SET && inst->operands[0] == variable;
}

// What the code up to `last`, which is null at the region's start, leaves in the variable that `get` reads.
// It is computed before the loop, or is null unless it is the same in every iteration.
static ir_inst *value_left(const hoister *h, const ir_region *region, const ir_inst *last,
                           const ir_inst *get) {
  while (last && !sets(last, get->operands[0])) last = last->previous;
  if (!last)
    return region->owner->op == IR_IF ? value_left(h, region->owner->parent, region->owner->previous, get)
                                      : NULL;
  if (last->op == IR_LOOP || !is_invariant(h, last->operands[last->op == IR_SET])) return NULL;
  ir_inst *operand = move_before_loop(h, last->operands[last->op == IR_SET]);
  if (last->op == IR_SET) return operand;
  ir_inst *first = value_left(h, last->regions[0], last->regions[0]->last, get),
          *second = value_left(h, last->regions[1], last->regions[1]->last, get);
  if (!first || !second) return NULL;
  ir_before(h->ad, h->loop);
  ir_inst *either = ir_select(h->ad, operand, first, second);
  if (!ad_known_slot(h->ad, either) && either->parent) ad_set_slot(h->ad, either, ad_known_slot(h->ad, get));
  return either;
}

// The same address, given that it is used.
static ir_inst *without_null(ad_context *ad, ir_inst *address) {
  for (int i = 1; i <= 2 && address->op == IR_SELECT; i++)
    if (ir_is(ir_base(address->operands[i]), 0)) return without_null(ad, address->operands[3 - i]);
  ir_inst *base = address->op == IR_OFFSET ? without_null(ad, address->operands[0]) : NULL;
  if (!base || base == address->operands[0]) return address;
  ir_inst *copy = ir_clone(ad, address);
  copy->operands[0] = base;
  ad_set_slot(ad, copy, ad_known_slot(ad, address));
  return copy;
}

// A container's pointers come out of branches on its size, as do the flags that lead round its code.
static void use_block_directly(const hoister *h, const ad_node *node) {
  ir_list reads = {0};
  IR_WALK (inst, h->loop->regions[0])
    if (inst->op == IR_GET && (inst->type == h->ad->i1 || ad_node_of(h->ad, inst) == node))
      VEC_PUSH(h->ad->pool, reads, inst);
  VEC_EACH (get, reads) {
    ir_inst *known = value_left(h, get->parent, get, get);
    if (known) ir_replace_within(h->loop->regions[0], get, known);
  }
  IR_WALK (inst, h->loop->regions[0])
    for (unsigned i = 0; i < ir_count_addresses(inst); i++) {
      ir_before(h->ad, inst);
      if (ad_node_of(h->ad, inst->operands[i]) == node)
        inst->operands[i] = without_null(h->ad, inst->operands[i]);
    }
}

// The heap

// The library's own, as the user's allocator may have other effects.
static bool is_plain(const ir_inst *call) {
  return call->external->names && !attribute_text(call->origin, EXCEPTION_GUARD);
}

// Empty unless they are all alike, and any can free the block given only that and its size.
static ir_list releases_of(const hoister *h, const ad_node *node) {
  ir_list all = {0};
  IR_WALK (call, h->loop->regions[0]) {
    if (!ad_calls_external(call, AD_RELEASE) || ad_node_of(h->ad, call->operands[0]) != node) continue;
    VEC_PUSH(h->ad->pool, all, call);
    bool fits = is_plain(call) && call->external == all.at[0]->external;
    for (unsigned i = 1; i < call->count; i++)
      fits &= call->operands[i]->op == IR_CONSTANT || ad_has_operand(call->external->old_size, i);
    if (!fits) return (ir_list){0};
  }
  return all;
}

static void hoist_from_heap(const hoister *h, ir_inst *block) {
  ad_context *ad = h->ad;
  ir_inst *call = maker_of(block);
  if (!ad_calls_external(call, AD_ALLOCATE) || !is_plain(call) || !is_same_each_time(h, block)) return;
  const ir_list releases = releases_of(h, ad_node_of(ad, block));
  if (!releases.count) return;
  if (ad_allocates_zeros(call)) {
    ir_after(ad, block);
    ir_inst *bytes = ad_size_of_allocation(ad, block);
    ir_if(ad, ir_is_set(ad, block));
    IR_EMIT(ad, IR_FILL, NULL, block, ir_zero(ad, ad->i8), bytes)->alignment = 1;
  }
  hoist_block(h, block);
  VEC_EACH (release, releases) ir_remove(release);
  ir_inst *release = releases.at[0];
  ir_after(ad, h->loop);
  release->operands[0] = block;
  for (unsigned i = 1; i + 1 < release->count; i++)
    if (ad_has_operand(release->external->old_size, i))
      release->operands[i] = ad_size_of_allocation(ad, block);
  ir_insert(ad, release);
  use_block_directly(h, ad_node_of(ad, block));
}

// The stack

// Arrays of a run-time size lie between a save and a restore of the stack, so all must leave together. The
// two calls also outlast an array that has become registers.
static void hoist_from_stack(const hoister *h) {
  ad_context *ad = h->ad;
  ir_list blocks = {0}, restores = {0};
  IR_WALK (inst, h->loop->regions[0]) {
    const bool restores_stack = calls(inst, "llvm.stackrestore");
    if (inst->op == IR_STACK && !is_same_each_time(h, inst)) return;
    if (restores_stack && (inst->operands[0]->op != IR_RESULT || !ad_is_in_loop(inst->operands[0], h->loop)))
      return;
    if (inst->op == IR_STACK) VEC_PUSH(ad->pool, blocks, inst);
    if (restores_stack) VEC_PUSH(ad->pool, restores, inst);
  }
  if (!restores.count) return;
  VEC_EACH (restore, restores) {
    move_before_loop(h, restore->operands[0]);
    ir_remove(restore);
  }
  VEC_EACH (block, blocks) hoist_block(h, block);
  ir_after(ad, h->loop);
  ir_insert(ad, restores.at[0]);
}

static void hoist_within(hoister *h, const ir_region *region) {
  IR_EACH (loop, region) {
    for (int i = 0; i < 2 && loop->regions[i]; i++) hoist_within(h, loop->regions[i]);
    if (!loop->regions[0] || loop->op != IR_LOOP) continue;
    ir_list blocks = {0};
    IR_WALK (inst, loop->regions[0])
      if (inst->op == IR_RESULT && ad_is_allocation(inst)) VEC_PUSH(h->ad->pool, blocks, inst);
    h->loop = loop;
    h->ad->origin = loop->origin;
    VEC_EACH (block, blocks) hoist_from_heap(h, block);
    hoist_from_stack(h);
  }
}

void ad_hoist_temporaries(ad_context *ad) {
  hoister h = {.ad = ad};
  bool any = false;
  AD_WALK (inst, ad)
    any |= inst->parent->loops && (ad_is_allocation(inst) || calls(inst, "llvm.stackrestore"));
  if (!any) return;
  find_extents(&h);
  VEC_EACH (function, ad->functions) {
    h.function = function;
    if (function->is_active) hoist_within(&h, &function->body);
  }
}
