#include "ad/nests/nests.h"

#include "ad/catalogue/extension.h"
#include "ad/explain/explain.h"
#include "ad/ir/maths.h"
#include "ad/loops/invariance.h"
#include "ad/loops/nest.h"
#include "ad/nests/nest.h"
#include "ad/optimise/simplify.h"
#include "ad/reverse/fuse.h"

#include <string.h>

// In instructions. Each transformation copies its nest, which costs time to compile.
enum { MAX_NEST = 3000, MAX_COPIED = 12000 };

typedef struct {
  ad_context *ad;
  ir_function *function;
  map nests; // by their loops
  map uses;  // for each variable, the list of its accesses
  size_t copied;
} optimiser;

static void list_uses(optimiser *o) {
  pool *p = o->ad->pool;
  o->uses = (map){0};
  ir_number(o->function);
  IR_WALK (inst, &o->function->body)
    for (unsigned i = 0; i < inst->count; i++) {
      if (inst->operands[i]->op != IR_VARIABLE) continue;
      ir_list *uses = map_get(&o->uses, inst->operands[i]);
      if (!uses) map_put(p, &o->uses, inst->operands[i], uses = POOL_NEW(p, ir_list));
      VEC_PUSH(p, *uses, inst);
    }
}

static bool calls_runtime(const ir_inst *inst, const char *name) {
  return inst->op == IR_RUNTIME && strcmp(inst->text, name) == 0;
}

static bool is_own_rewind(const ad_nest *n, const ir_inst *inst) {
  return calls_runtime(inst, "adjit_rt_rewind") && inst->parent == n->loop->regions[0];
}

static bool fits_in_lane(const ad_context *ad, const ir_inst *inst) {
  LLVMTypeRef type = inst->type;
  if (!type || type == ad->f32 || type == ad->f64) return true;
  return !inst->linear && (type == ad->pointer || type == ad->i1 || type == ad->i8 || type == ad->i32 ||
                           type == ad->i64 || type == LLVMInt16TypeInContext(ad->llvm));
}

static bool has_accumulator(ad_context *ad, const ir_inst *inst) {
  AD_EACH_EXTENSION (extension, ad)
    if (inst->linear && extension->accumulator.takes && extension->accumulator.takes(ad, inst)) return true;
  return false;
}

// What rules out both ways.
static const char *find_obstacle(const optimiser *o, ad_nest *n) {
  if (!n->loop->count) return "its length isn't known when it starts";
  if (n->loop->end - n->loop->position > MAX_NEST) return "it is too long";
  IR_WALK (inst, n->loop->regions[0]) {
    if (inst->flags & IR_SIDE_EFFECT || inst->op == IR_STACK || inst->op == IR_FAIL ||
        inst->op == IR_T_FORBID || inst->op == IR_IS_NAN)
      return "it has an effect whose order matters";
    if (ir_effects(inst) & IR_CALLS && !is_own_rewind(n, inst) && !calls_runtime(inst, "llvm.prefetch.p0"))
      return "it makes a call";
    if (inst->op == IR_ARENA && o->ad->request->tape_limit)
      return "the limit on the tape is for one iteration";
    if (has_accumulator(o->ad, inst)) return "its derivatives aren't summed in the usual way";
    if (!fits_in_lane(o->ad, inst)) return "it has numbers that no vector holds";
    if (ir_operations[inst->op].operands[0] == IR_SHADOW && !ir_is(inst->operands[1], true))
      return "some of its memory may have no shadow";
  }
  return ad_sort_variables(n, &o->uses);
}

static void diverge(const ad_nest *n, ad_divergence *d) {
  const ir_list *carried[] = {&n->variables.summed, &n->variables.leading, &n->variables.trailing};
  d->loop = n->loop;
  for (size_t i = 0; i < COUNT_OF(carried); i++)
    VEC_EACH (variable, *carried[i]) map_put(n->ad->pool, &d->varying, variable, d);
  ad_find_divergence(n->ad, d);
}

static bool goes_its_own_way(const ad_divergence *d, const ir_inst *inst) {
  return (inst->op == IR_LOOP || inst->op == IR_CONTINUE) && inst->count && ad_varies(d, inst->operands[0]);
}

static const char uneven[] = "its inner loops differ from one iteration to the next",
                  overlapping[] = "its iterations may touch the same memory";

// Scratch memory is known by the analysis, which hasn't seen a copy.
static const char *examine_for_simd(const optimiser *o, ad_nest *n, bool is_copy) {
  ad_option_for_loop *way = &n->simd;
  if (o->ad->spec->width > 1) return "the derivative's own lanes fill the vectors";
  way->divergence.shares_tape = true;
  diverge(n, &way->divergence);
  const char *obstacle =
      ad_find_private_memory(n, is_copy || o->ad->request->tape_limit ? NULL : o->function);
  if (obstacle) return obstacle;
  IR_WALK (inst, n->loop->regions[0]) {
    if (goes_its_own_way(&way->divergence, inst)) return uneven;
    if ((inst->op == IR_ARENA && !n->loop->fusion) || calls_runtime(inst, "llvm.prefetch.p0"))
      return "its inner loops are on the tape until a later replay";
    if (inst->op == IR_BINARY && !ir_can_move(inst) && ad_is_masked(&way->divergence, inst))
      return "it divides integers under a condition";
  }
  map *private_spaces = POOL_NEW(o->ad->pool, map);
  VEC_EACH (s, way->scratch) map_put(o->ad->pool, private_spaces, s.owner, s.block);
  way->independence = (ad_independence){.loop = n->loop, .private_spaces = private_spaces};
  return ad_may_be_independent(o->ad, &way->independence) ? NULL : overlapping;
}

static const char *examine_for_jam(const optimiser *o, ad_nest *n) {
  ad_option_for_loop *way = &n->jam;
  if (ad_is_innermost(n->loop)) return "it has no inner loop";
  diverge(n, &way->divergence);
  IR_WALK (inst, n->loop->regions[0]) {
    if (goes_its_own_way(&way->divergence, inst) ||
        (inst->op == IR_LOOP && ad_is_masked(&way->divergence, inst)))
      return uneven;
    if (ir_effects(inst) & IR_BULK) return "it copies or fills a block of memory";
  }
  way->independence =
      (ad_independence){.loop = n->loop, .allows_turns = !(n->loop->region_flags & IR_DESCENDING)};
  return ad_may_be_independent(o->ad, &way->independence) ? NULL : overlapping;
}

// An earlier pass has made it, and has said how to compile it.
static bool is_left_alone(const ir_inst *loop) {
  return loop->region_flags & (IR_LEAVE_SCALAR | IR_PARALLEL) && !loop->fusion;
}

// The inner loops come first, as a loop's cost includes theirs.
static void examine(optimiser *o, const ir_region *region, bool is_tile) {
  IR_EACH (inst, region) {
    for (int i = 0; i < 2 && inst->regions[i]; i++) examine(o, inst->regions[i], is_tile);
    if (inst->op != IR_LOOP) continue;
    ad_nest *n = POOL_NEW(o->ad->pool, ad_nest);
    *n = (ad_nest){.ad = o->ad, .loop = inst};
    const char *obstacle = is_left_alone(inst) ? "" : find_obstacle(o, n);
    static const char off[] = "that is turned off";
    n->simd.obstacle = obstacle                      ? obstacle
                       : ad_may(o->ad, AD_VECTORISE) ? examine_for_simd(o, n, is_tile)
                                                     : off;
    n->jam.obstacle = obstacle ? obstacle : ad_may(o->ad, AD_JAM) ? examine_for_jam(o, n) : off;
    ad_choose(n, &o->nests, is_tile);
    map_put(o->ad->pool, &o->nests, inst, n);
  }
}

// A loop of one iteration, and an `if` that is always taken, give way to their contents.
static void flatten(ad_context *ad, ir_region *region) {
  IR_EACH (inst, region) {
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

// An addition to one place in every iteration is made after the loop, from a variable.
static void sum_in_variables(const ad_nest *n, ir_inst *copy, const map *copies) {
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
    ir_after(ad, copy);
    addition->operands[2] = ir_t_get(ad, sum);
    ir_insert(ad, addition);
  }
}

static ir_inst *mark_tape(ad_context *ad) { return IR_EMIT(ad, IR_ARENA, ad->pointer, ir_i64(ad, 0)); }

// Emits the first `count` iterations, side by side. Returns their loop.
static ir_inst *emit_side_by_side(const ad_nest *n, ir_inst *count) {
  ad_context *ad = n->ad;
  const bool is_simd = n->chosen == &n->simd;
  map copies = {0}, blocks = {0};
  ir_inst *mark = is_simd && n->simd.scratch.count ? mark_tape(ad) : NULL;
  if (mark) ad_allocate_scratch(n, &blocks);
  if (mark && is_own_rewind(n, n->loop->regions[0]->last))
    map_put(ad->pool, &copies, n->loop->regions[0]->last->operands[0], mark_tape(ad));
  if (n->loop->fusion && n->loop->fusion->length)
    map_put(ad->pool, &copies, n->loop->fusion->length, ir_i64(ad, 1));
  ad_lend_variables(n, &copies);
  ad_copy_whole(ad, n->loop, &copies, true);
  ir_inst *copy = map_get(&copies, n->loop);
  copy->operands[0] = count;
  copy->region_flags = 0;
  ad_take_back_variables(n, &copies);
  if (mark) ir_runtime(ad, "adjit_rt_rewind", NULL, 1, &mark);
  flatten(ad, copy->regions[0]);
  ad_isolate_turns(n, copy, &copies);
  ir_before(ad, copy);
  if (!is_simd) return ad_jam(n, copy, &copies);
  copy->lanes = n->simd.factor;
  sum_in_variables(n, copy, &copies);
  ad_merge_neighbours(ad, copy);
  ad_interleave(n, copy, &blocks);
  IR_WALK (inst, copy->regions[0])
    if (inst->op == IR_LOOP) inst->region_flags = (inst->region_flags & IR_DESCENDING) | IR_LEAVE_SCALAR;
  return copy;
}

// The loop itself is left with the iterations that fill no group, or with all if a test fails.
static ir_inst *transform(const ad_nest *n) {
  ad_context *ad = n->ad;
  ir_inst *loop = n->loop, *count = loop->operands[0];
  ad->origin = loop->origin;
  ir_before(ad, loop);
  ir_inst *allowed = n->chosen == &n->simd ? ad_test_scratch(n) : ir_bool(ad, true);
  allowed = ir_binary(ad, LLVMAnd, allowed, ad_test_independence(ad, &n->chosen->independence));
  ir_inst *done =
      ir_select(ad, allowed, ir_binary_by(ad, LLVMAnd, count, -(int64_t)n->chosen->factor), ir_i64(ad, 0));
  ir_if(ad, ir_is_set(ad, done));
  ir_inst *made = emit_side_by_side(n, done);
  ir_before(ad, loop);
  loop->operands[0] = ir_binary(ad, LLVMSub, count, done);
  ir_if(ad, ir_is_set(ad, loop->operands[0]));
  ir_remove(loop);
  ir_insert(ad, loop);
  ir_shift_index(ad, loop, done);
  if (ad_is_innermost(loop)) loop->region_flags |= IR_LEAVE_SCALAR;
  return made;
}

static const char *describe(const ad_nest *n, bool is_over_budget) {
  pool *p = n->ad->pool;
  if (is_over_budget) return "not vectorised, as the derivative is large already";
  if (n->chosen == &n->simd) return pool_format(p, "run as %u SIMD lanes", n->simd.factor);
  if (n->chosen) return pool_format(p, "tiled, with %u iterations sharing its inner loops", n->jam.factor);
  if (n->is_vectorised) return "left for LLVM to vectorise";
  if (ad_is_innermost(n->loop)) return pool_format(p, "not vectorised, as %s", n->simd.obstacle);
  if (strcmp(n->simd.obstacle, n->jam.obstacle) == 0)
    return pool_format(p, "neither vectorised nor tiled, as %s", n->simd.obstacle);
  return pool_format(p, "not vectorised, as %s, and not tiled, as %s", n->simd.obstacle, n->jam.obstacle);
}

static void apply(optimiser *o, const ir_region *region) {
  IR_EACH (inst, region) {
    const ad_nest *n = inst->op == IR_LOOP ? map_get(&o->nests, inst) : NULL;
    if (n && o->ad->request->explanation && !is_left_alone(inst))
      ad_explain_nest(o->ad, inst, describe(n, n->chosen && o->copied > MAX_COPIED));
    if (!n || !n->chosen || o->copied > MAX_COPIED) {
      for (int i = 0; i < 2 && inst->regions[i]; i++) apply(o, inst->regions[i]);
      continue;
    }
    o->copied += (size_t)(inst->end - inst->position) * (n->chosen == &n->jam ? n->jam.factor : 1);
    const ir_inst *made = transform(n);
    if (made->lanes) continue;
    ad_simplify_within(o->ad, made->parent);
    list_uses(o);
    examine(o, made->regions[0], true);
    apply(o, made->regions[0]);
  }
}

void ad_optimise_nests(ad_context *ad) {
  optimiser o = {.ad = ad};
  if (ad->request->checks_finite || (!ad_may(ad, AD_VECTORISE) && !ad_may(ad, AD_JAM))) return;
  VEC_EACH (function, ad->functions) {
    if (!function->is_active) continue;
    o.function = function;
    list_uses(&o);
    examine(&o, &function->body, false);
    apply(&o, &function->body);
  }
  if (o.copied) ad_simplify(ad);
}
