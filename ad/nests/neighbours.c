// The adjoint of a stencil adds to a[i-1], a[i] and a[i+1]. As vectors those overlap, and each would wait for
// the store before it. So a term for a later element is delayed until the iteration that comes to that
// element, which then makes one addition. In a SIMD loop a delay is a shuffle.
#include "ad/loops/invariance.h"
#include "ad/nests/nest.h"

#include <stdlib.h>

enum { MAX_DELAY = 8 };

typedef VEC(ad_access) accesses;

// How many iterations `a` is ahead of `b`, if it is a neighbour. The loop is sure to add to every element
// between two that are no more than its lanes apart.
static bool is_ahead(const ad_access *a, const ad_access *b, int64_t *iterations) {
  const int64_t gap = a->address.constant - b->address.constant;
  if (!a->inst || !b->inst || a->inst->parent != b->inst->parent ||
      a->inst->operands[2]->type != b->inst->operands[2]->type ||
      !ad_differ_by_constant(&a->address, &b->address))
    return false;
  *iterations = gap / a->stride;
  return gap % a->stride == 0 && llabs(*iterations) <= MAX_DELAY && llabs(*iterations) <= a->nest->lanes;
}

static ir_inst *delay(ad_context *ad, ir_inst *loop, ir_region *afterwards, ir_inst *tangent,
                      const ir_inst *addition, int64_t overhang) {
  ir_inst *held = ir_t_variable(ad, tangent->type);
  held->sharing = IR_DELAYED;
  ir_inst *delayed = IR_EMIT(ad, IR_T_DELAY, tangent->type, held, tangent);
  const ir_cursor saved = ad->cursor;
  ir_at_end(ad, afterwards); // what is still held then belongs to an element beyond the last
  ad_ahead beyond = ad_at_iteration(ad, loop, ir_binary_by(ad, LLVMAdd, loop, overhang));
  ir_inst *address = ad_emit_ahead(ad, &beyond, addition->operands[0]), *rest = ir_t_get(ad, held),
          *last = ir_clone(ad, addition);
  last->operands[0] = address;
  last->operands[2] = rest;
  ad->cursor = saved;
  return delayed;
}

static void merge(ad_context *ad, ir_inst *loop, ir_region *afterwards, accesses *all,
                  const ad_access *lowest) {
  ir_inst *terms[MAX_DELAY + 1] = {0}, *addition = lowest->inst, *sum = NULL;
  const ad_access own = *lowest;
  int64_t ahead = 0;
  ir_at_end(ad, addition->parent);
  for (ad_access *a = all->at; a < all->at + all->count; a++) {
    if (!is_ahead(a, &own, &ahead) || ahead < 0) continue;
    terms[ahead] = ir_t_add(ad, terms[ahead], a->inst->operands[2]);
    ir_remove(a->inst);
    a->inst = NULL;
  }
  for (ahead = MAX_DELAY; ahead >= 0; ahead--)
    sum = ir_t_add(ad, terms[ahead], sum ? delay(ad, loop, afterwards, sum, addition, ahead) : NULL);
  addition->operands[2] = sum;
  ir_insert(ad, addition);
}

static bool is_lowest_of_several(const accesses *all, const ad_access *a) {
  bool is_lowest = true, has_neighbours = false;
  int64_t ahead = 0;
  for (const ad_access *b = all->at; b < all->at + all->count; b++) {
    if (!is_ahead(b, a, &ahead)) continue;
    is_lowest &= ahead >= 0;
    has_neighbours |= ahead > 0;
  }
  return is_lowest && has_neighbours;
}

static bool always_runs(const ir_inst *inst, const ir_inst *loop) {
  const ir_inst *owner = inst->parent->owner;
  return owner == loop || (owner->op == IR_IF && inst->parent == owner->regions[0] &&
                           ir_is(owner->operands[0], true) && always_runs(owner, loop));
}

void ad_merge_neighbours(ad_context *ad, ir_inst *loop, ir_region *afterwards) {
  accesses all = {0};
  IR_WALK (inst, loop->regions[0]) {
    ad_access a;
    if (inst->op == IR_T_ADD_TO && !ad_variable_of(inst) && always_runs(inst, loop) &&
        ad_match_strided(ad, inst, loop, &a) && a.stride)
      VEC_PUSH(ad->pool, all, a);
  }
  for (size_t i = 0; i < all.count; i++)
    if (is_lowest_of_several(&all, &all.at[i])) merge(ad, loop, afterwards, &all, &all.at[i]);
}
