// Turns the scatter that is a stencil's adjoint into a gather. A loop that adds to a[i-1], a[i] and a[i+1]
// reads back what it has just written, and can't be vectorised. Instead each element is visited once, and
// each addition to it is computed for the iteration that would have made it. What the loop clears or restores
// is left to a second loop, as the first still reads it.
#include "ad/loops/ranges.h"
#include "ad/optimise/optimise.h"
#include "ad/optimise/simplify.h"
#include "ad/optimise/stencil.h"

#include <stdlib.h>

static ir_inst *handed_on(const ad_stencil *, const ad_carry *, ir_inst *index, bool near_end);

// What the iteration before this one in the replay handed it. The first gets what the variable holds.
static ir_inst *received(const ad_stencil *s, const ad_carry *carry, ir_inst *index, bool near_end) {
  ad_context *ad = s->ad;
  ir_inst *before = ir_binary_by(ad, LLVMAdd, index, 1);
  if (!near_end) return ir_t_or_zero(ad, handed_on(s, carry, before, false), carry->take->type);
  ir_inst *result = ir_t_variable(ad, carry->take->type);
  ir_inst *exists = ir_if(ad, ir_compare(ad, LLVMIntULT, before, s->loop->operands[0]));
  ir_t_put(ad, IR_T_STORE, result, handed_on(s, carry, before, true));
  ir_at_end(ad, exists->regions[1]);
  ir_t_put(ad, IR_T_STORE, result, ir_t_get(ad, carry->take->operands[0]));
  ir_after(ad, exists);
  return ir_t_get(ad, result);
}

static ir_inst *in_iteration(const ad_stencil *s, ir_inst *value, ad_ahead *iteration, bool near_end) {
  ir_inst *index = map_get(&iteration->copies, ir_index(s->loop));
  VEC_EACH (carry, s->carries)
    if (map_get(&carry->dependants, value) && !map_get(&iteration->copies, carry->take))
      map_put(s->ad->pool, &iteration->copies, carry->take, received(s, carry, index, near_end));
  return ad_emit_ahead(s->ad, iteration, value);
}

static ir_inst *handed_on(const ad_stencil *s, const ad_carry *carry, ir_inst *index, bool near_end) {
  ad_ahead iteration = ad_at_iteration(s->ad, s->loop, index);
  ir_inst *sum = NULL;
  VEC_EACH (term, carry->terms) sum = ir_t_add(s->ad, sum, in_iteration(s, term, &iteration, near_end));
  return sum;
}

// An addition's range takes in those of its higher neighbours.
static ad_range range_of(ad_context *ad, ad_ahead *ahead, ad_addition a) {
  a.to.size += a.reach * llabs(a.to.stride);
  if (a.to.stride < 0) a.to.address.constant += a.reach * a.to.stride;
  return ad_emit_range(ad, ahead, &a.to);
}

static ir_inst *and_disjoint(const ad_stencil *s, ir_inst *all, const ad_addition *a, const ad_addition *b) {
  if (!ad_accesses_shadow(a->to.inst) || !ad_accesses_shadow(b->to.inst) ||
      !ad_may_overlap(a->to.inst->space, b->to.inst->space))
    return all;
  ad_ahead ahead = {.loop = s->loop};
  const ad_range first = range_of(s->ad, &ahead, *a), second = range_of(s->ad, &ahead, *b);
  return ir_binary(s->ad, LLVMAnd, all, ad_test_apart(s->ad, &ahead, &first, &second));
}

static ir_inst *test_disjoint(const ad_stencil *s) {
  ir_inst *all = ir_bool(s->ad, true);
  VEC_EACH_INDEXED (a, i, s->additions) {
    if (a.shift && !s->leaves_conflicts) continue; // the lowest of its neighbours stands for it
    VEC_EACH (other, s->others) all = and_disjoint(s, all, &a, &(ad_addition){.to = other});
    VEC_EACH_INDEXED (b, k, s->additions)
      if (k < i && !b.shift && !s->leaves_conflicts && !ad_differ_by_constant(&a.to.address, &b.to.address))
        all = and_disjoint(s, all, &a, &b);
  }
  return all;
}

// Moves the additions after all the loads, and makes one of those to the same element.
static void merge_additions(const ad_stencil *s, const ir_list *additions) {
  const ir_inst *loop = s->ad->cursor.region->owner;
  for (size_t i = 0; i < additions->count; i++) {
    ir_inst *own = additions->at[i], *twin = NULL;
    ad_affine mine, theirs;
    ir_remove(own);
    for (size_t k = i + 1;
         k < additions->count && own->operands[0]->parent && ad_match_affine(own->operands[0], loop, &mine);
         k++) {
      const ir_inst *other = additions->at[k];
      if (ad_match_affine(other->operands[0], loop, &theirs) && ad_are_equal(&mine, &theirs) &&
          other->operands[1] == own->operands[1] && other->operands[2]->type == own->operands[2]->type)
        twin = additions->at[k];
    }
    if (twin)
      twin->operands[2] = ir_t_add(s->ad, own->operands[2], twin->operands[2]);
    else
      ir_insert(s->ad, own);
  }
}

// Visits `element`, counted from the lowest. Near the ends, only some of its iterations exist.
static void emit_additions(const ad_stencil *s, ir_inst *element, bool near_end) {
  ad_context *ad = s->ad;
  ir_list sums = {0};
  for (int64_t shift = 0; shift <= s->reach; shift++) {
    ir_inst *index = ir_binary_by(ad, LLVMSub, element, shift);
    ad_ahead iteration = ad_at_iteration(ad, s->loop, index);
    ir_inst *exists = near_end ? ir_if(ad, ir_compare(ad, LLVMIntULT, index, s->loop->operands[0])) : NULL;
    VEC_EACH (a, s->additions)
      if (a.shift == shift) VEC_PUSH(ad->pool, sums, in_iteration(s, a.to.inst, &iteration, near_end));
    if (exists) ir_after(ad, exists);
  }
  if (!near_end) merge_additions(s, &sums);
}

// Returns how many elements have all their iterations.
static ir_inst *emit_middle(const ad_stencil *s) {
  ad_context *ad = s->ad;
  ir_inst *ends = ir_i64(ad, s->reach + s->lag),
          *any = ir_compare(ad, LLVMIntUGT, s->loop->operands[0], ends),
          *count = ir_binary(ad, LLVMSub, s->loop->operands[0], ends);
  ir_inst *branch = ir_if(ad, any), *loop = ir_loop(ad, count);
  loop->region_flags = s->leaves_conflicts ? 0 : IR_PARALLEL;
  emit_additions(s, ir_binary_by(ad, LLVMAdd, ir_index(loop), s->reach), false);
  ir_after(ad, branch);
  return ir_select(ad, any, count, ir_i64(ad, 0));
}

static void emit_ends(const ad_stencil *s, ir_inst *middle) {
  ad_context *ad = s->ad;
  ir_inst *elements = ir_binary_by(ad, LLVMAdd, s->loop->operands[0], s->reach);
  ir_inst *loop = ir_loop(ad, ir_binary(ad, LLVMSub, elements, middle));
  loop->region_flags = IR_LEAVE_SCALAR;
  ir_inst *low = ir_compare(ad, LLVMIntULT, ir_index(loop), ir_i64(ad, s->reach));
  emit_additions(s, ir_binary(ad, LLVMAdd, ir_index(loop), ir_select(ad, low, ir_i64(ad, 0), middle)), true);
  ir_after(ad, loop);
}

static void emit_gather(const ad_stencil *s) {
  ad_context *ad = s->ad;
  ir_list left_over = {0};
  emit_ends(s, emit_middle(s));
  VEC_EACH (carry, s->carries) VEC_PUSH(ad->pool, left_over, handed_on(s, carry, ir_i64(ad, 0), true));
  VEC_EACH_INDEXED (carry, i, s->carries) ir_t_put(ad, IR_T_STORE, carry->take->operands[0], left_over.at[i]);
  ir_inst *loop = ir_loop(ad, s->loop->operands[0]);
  loop->region_flags = s->loop->region_flags & (IR_DESCENDING | IR_REPLAYED);
  ad_ahead iteration = ad_at_iteration(ad, s->loop, ir_index(loop));
  VEC_EACH (other, s->others) ad_emit_ahead(ad, &iteration, other.inst);
}

// A SIMD loop merges such additions without computing anything twice. But the locks of a team come before
// that.
static bool will_be_vectorised(const ad_context *ad) {
  return ad_may(ad, AD_VECTORISE) && ad->spec->width == 1 && !ad->has_later_order && !ad->request->map &&
         !ad->teams;
}

static void gather(ad_context *ad, ir_inst *loop) {
  ad_stencil s;
  if (!ad_match_stencil(ad, loop, &s) || (!s.lag && will_be_vectorised(ad))) return;
  ir_before(ad, loop);
  ir_inst *disjoint = test_disjoint(&s), *choice = ir_is(disjoint, true) ? NULL : ir_if(ad, disjoint);
  emit_gather(&s);
  ir_remove(loop);
  if (!choice) return;
  ir_at_end(ad, choice->regions[1]);
  ir_insert(ad, loop);
  loop->region_flags |= IR_LEAVE_SCALAR;
}

void ad_gather_scatters(ad_context *ad) {
  VEC_EACH (function, ad->functions) {
    ir_list loops = {0};
    ir_number(function);
    IR_WALK (inst, &function->body)
      if (inst->op == IR_LOOP && inst->region_flags & IR_REPLAYED) VEC_PUSH(ad->pool, loops, inst);
    VEC_EACH (loop, loops) gather(ad, loop);
  }
  ad_simplify(ad);
}
