// Puts a copy of a loop before it, which runs its first iterations side by side if the run's tests allow.
#include "ad/ir/maths.h"
#include "ad/loops/invariance.h"
#include "ad/loops/nest.h"
#include "ad/nests/nest.h"
#include "ad/reverse/fuse.h"

#include <math.h>
#include <string.h>

// Replaces each loop of one iteration by its body.
static void flatten(ad_context *ad, ir_region *region) {
  IR_EACH (inst, region) {
    if (!inst->regions[0]) continue;
    for (int i = 0; i < 2 && inst->regions[i]; i++) flatten(ad, inst->regions[i]);
    if (inst->op != IR_LOOP || !inst->count || !ir_is(inst->operands[0], 1)) continue;
    ir_replace_within(inst->regions[0], ir_index(inst), ir_i64(ad, 0));
    ir_before(ad, inst);
    IR_EACH (inner, inst->regions[0]) {
      if (inner->op == IR_INDEX) continue;
      ir_remove(inner);
      ir_insert(ad, inner);
    }
    ir_remove(inst);
  }
}

// A dead end becomes an exit to the original loop, which then fails in its place. Prefetches go, as their
// addresses are those of a tape that isn't interleaved.
static void drop_scalar_code(ad_context *ad, ir_region *region, bool drops_prefetches) {
  if (ad_is_dead_end(region)) {
    region->first = region->last = NULL;
    ir_at_end(ad, region);
    ir_emit(ad, IR_LEAVE, NULL, 0, NULL);
  }
  IR_EACH (inst, region) {
    for (int i = 0; i < 2 && inst->regions[i]; i++) drop_scalar_code(ad, inst->regions[i], drops_prefetches);
    if (ad_is_prefetch(inst) && drops_prefetches) ir_remove(inst);
  }
}

// An addition to one place in every iteration is made after the loop, from a variable.
static void sum_in_variables(const ad_nest *n, ir_inst *copy, const map *copies, ir_region *afterwards) {
  ad_context *ad = n->ad;
  IR_WALK (inst, n->loop->regions[0]) {
    if (inst->op != IR_T_ADD_TO || ad_variable_of(inst) || ad_is_in_loop(inst->operands[0], n->loop) ||
        !ad_runs_once(n, inst->parent) || ad_varies(&n->simd.divergence, inst->space.owner))
      continue;
    ir_inst *addition = map_get(copies, inst), *sum = ir_t_variable(ad, inst->operands[2]->type);
    sum->sharing = IR_SUMMED;
    ir_before(ad, copy);
    ir_t_put(ad, IR_T_STORE, sum, NULL);
    ir_before(ad, addition);
    ir_t_put(ad, IR_T_ADD_TO, sum, addition->operands[2]);
    ir_remove(addition);
    ir_at_end(ad, afterwards);
    addition->operands[2] = ir_t_get(ad, sum);
    ir_insert(ad, addition);
  }
}

static ir_inst *mark_tape(ad_context *ad) { return IR_EMIT(ad, IR_ARENA, ad->pointer, ir_i64(ad, 0)); }

// Each group of lanes gives back what it has taken of the tape, once it has done all else.
static void rewind_last(ad_context *ad, ir_inst *copy) {
  bool allocates = false;
  IR_EACH (inst, copy->regions[0])
    if (ad_is_own_rewind(inst, copy)) ir_remove(inst);
  IR_WALK (inst, copy->regions[0]) allocates |= inst->op == IR_ARENA;
  if (!allocates) return;
  ir_before(ad, copy);
  ir_inst *mark = mark_tape(ad);
  ir_at_end(ad, copy->regions[0]);
  ir_runtime(ad, "adjit_rt_rewind", NULL, 1, &mark);
}

static void give_lanes(const ad_nest *n, ir_inst *copy, const map *copies, const map *blocks) {
  ad_context *ad = n->ad;
  copy->lanes = n->simd.factor;
  ir_after(ad, copy);
  ir_region *afterwards = ir_if(ad, n->last_dead_end ? ir_is_set(ad, copy) : ir_bool(ad, true))->regions[0];
  sum_in_variables(n, copy, copies, afterwards);
  if (!n->is_wide) ad_merge_neighbours(ad, copy, afterwards);
  if (!n->pair) rewind_last(ad, copy);
  ad_interleave(n, copy, blocks);
  IR_WALK (inst, copy->regions[0])
    if (inst->op == IR_LOOP) inst->region_flags = (inst->region_flags & IR_DESCENDING) | IR_LEAVE_SCALAR;
}

static bool has_fixed_guard(const ir_inst *inst, const ir_inst *loop) {
  return inst->op == IR_T_SCALE && (inst->flags & (IR_GUARDED | IR_GUARDED_TANGENT)) == IR_GUARDED &&
         !ad_is_in_loop(inst->operands[1], loop);
}

// Pointers that might have no shadows nearly always have them, and partials are nearly always finite.
static ir_inst *test_usual_case(const ad_nest *n) {
  ad_context *ad = n->ad;
  ad_ahead ahead = {.loop = n->loop};
  ir_inst *all = ir_bool(ad, true);
  IR_WALK (inst, n->loop->regions[0]) {
    ir_inst *assumed = NULL;
    if (ad_accesses_shadow(inst) && inst->op != IR_T_RESTORE && !ir_is(inst->operands[1], true))
      assumed = ad_emit_ahead(ad, &ahead, inst->operands[1]);
    if (has_fixed_guard(inst, n->loop)) {
      ir_inst *size = IR_EMIT(ad, IR_MATH, inst->type, inst->operands[1]);
      size->math = ad_math_named("fabs", strlen("fabs"));
      assumed = ir_compare(ad, LLVMRealOLT, size, ir_constant(ad, LLVMConstReal(inst->type, INFINITY)));
    }
    if (assumed) all = ir_binary(ad, LLVMAnd, all, ir_freeze(ad, assumed));
  }
  return all;
}

static void assume_usual_case(const ad_nest *n, const ir_inst *copy) {
  IR_WALK (inst, copy->regions[0]) {
    if (ad_accesses_shadow(inst) && inst->op != IR_T_RESTORE) inst->operands[1] = ir_bool(n->ad, true);
    if (has_fixed_guard(inst, copy)) inst->flags = (inst->flags & ~(unsigned)IR_GUARDED) | IR_NO_REGROUPING;
  }
}

// Emits the first `count` iterations, side by side. Returns their loop.
static ir_inst *emit_side_by_side(const ad_nest *n, ir_inst *count, map *copies) {
  ad_context *ad = n->ad;
  const bool is_simd = n->chosen == &n->simd;
  map blocks = {0};
  ir_inst *mark = is_simd && n->simd.scratch.count ? mark_tape(ad) : NULL;
  if (mark) ad_allocate_scratch(n, &blocks);
  if (n->loop->fusion && n->loop->fusion->length)
    map_put(ad->pool, copies, n->loop->fusion->length, ir_i64(ad, 1));
  ad_lend_variables(n, copies);
  ad_copy_whole(ad, n->loop, copies, true);
  ir_inst *copy = map_get(copies, n->loop);
  copy->operands[0] = count;
  copy->region_flags = 0;
  ad_take_back_variables(n, copies);
  if (mark) ir_runtime(ad, "adjit_rt_rewind", NULL, 1, &mark);
  if (!n->pair) assume_usual_case(n, copy);
  if (ad->stage == IR_LINEARISED) { // see pairs.c
    copy->lanes = n->simd.factor;
    return copy;
  }
  flatten(ad, copy->regions[0]);
  drop_scalar_code(ad, copy->regions[0], is_simd);
  ad_isolate_turns(n, copy, copies);
  ir_before(ad, copy);
  if (!is_simd) return ad_jam(n, copy, copies);
  give_lanes(n, copy, copies, &blocks);
  return copy;
}

// The lanes' tapes are together that many times as long as one iteration's, which must then be short.
static ir_inst *test_short_tape(const ad_nest *n) {
  enum { MAX_RECORDS = 1 << 17 };
  ad_context *ad = n->ad;
  ad_ahead ahead = {.loop = n->loop};
  ir_inst *all = ir_bool(ad, true);
  IR_WALK (loop, n->loop->regions[0]) {
    bool is_taped = n->variables.trail_in_loops;
    if (loop->op != IR_LOOP) continue;
    IR_WALK (inst, loop->regions[0]) is_taped |= inst->flags & IR_TO_TAPE && ir_enclosing_loop(inst) == loop;
    ir_inst *records = ir_i64(ad, 1), *most = ir_i64(ad, MAX_RECORDS);
    for (const ir_inst *around = loop; is_taped && around != n->loop; around = ir_enclosing_loop(around)) {
      if (!around->count || !ad_is_invariant(&ahead, around->operands[0])) continue;
      ir_inst *count = ir_freeze(ad, ad_emit_ahead(ad, &ahead, around->operands[0]));
      // The count of a loop that isn't entered may be anything, but is usually 0 or negative.
      count = ir_select(ad, ir_compare(ad, LLVMIntSLT, count, ir_i64(ad, 1)), ir_i64(ad, 1), count);
      records = ir_least(ad, ir_binary(ad, LLVMMul, records, ir_least(ad, count, most)), most);
    }
    if (!ir_is(records, 1)) all = ir_binary(ad, LLVMAnd, all, ir_compare(ad, LLVMIntULT, records, most));
  }
  return all;
}

static ir_inst *test_all(const ad_nest *n) {
  ad_context *ad = n->ad;
  ir_inst *all = n->chosen == &n->simd ? ad_test_scratch(n) : ir_bool(ad, true);
  if (n->chosen == &n->simd) all = ir_binary(ad, LLVMAnd, all, test_short_tape(n));
  all = ir_binary(ad, LLVMAnd, all, test_usual_case(n));
  return ir_binary(ad, LLVMAnd, all, ad_test_independence(ad, &n->chosen->independence));
}

ir_inst *ad_transform(const ad_nest *n) {
  ad_context *ad = n->ad;
  ir_inst *loop = n->loop, *count = loop->operands[0], *zero = ir_i64(ad, 0);
  ad->origin = loop->origin;
  ir_before(ad, loop);
  if (n->pair) {
    ir_inst *made = emit_side_by_side(n, count, &(map){0});
    ir_remove(loop);
    return made;
  }
  ir_inst *allowed = test_all(n),
          *done = ir_select(ad, allowed, ir_binary_by(ad, LLVMAnd, count, -(int64_t)n->chosen->factor), zero);
  ir_inst *progress = n->last_dead_end ? ir_variable(ad, ad->i64) : NULL;
  if (progress) ir_set(ad, progress, zero);
  if (loop->region_flags & IR_DESCENDING && !progress) ir_after(ad, loop);
  ir_inst *branch = ir_if(ad, ir_is_set(ad, done)), *made = emit_side_by_side(n, done, &(map){0});
  ir_at_end(ad, branch->regions[0]);
  if (progress) ir_set(ad, progress, made);
  ir_before(ad, loop);
  if (progress) done = ir_get(ad, progress);
  loop->operands[0] = ir_binary(ad, LLVMSub, count, done);
  ir_if(ad, ir_is_set(ad, loop->operands[0]));
  ir_remove(loop);
  ir_insert(ad, loop);
  ir_shift_index(ad, loop, done);
  loop->region_flags |= IR_LEAVE_SCALAR;
  return made;
}
