// What stands in the way of running a loop's iterations side by side. An obstacle is a clause for `explain`.
#include "ad/catalogue/extension.h"
#include "ad/loops/invariance.h"
#include "ad/loops/nest.h"
#include "ad/nests/nest.h"
#include "ad/reverse/fuse.h"

#include <string.h>

enum { MAX_NEST = 3000 }; // in instructions
enum { MAX_WIDTH = 16 };  // past which a derivative has loops over its own lanes

static const char uneven[] = "its inner loops differ from one iteration to the next",
                  overlapping[] = "its iterations may touch the same memory",
                  limited[] = "the limit on the tape is for one iteration";

static bool calls_runtime(const ir_inst *inst, const char *name) {
  return inst->op == IR_RUNTIME && strcmp(inst->text, name) == 0;
}

bool ad_is_prefetch(const ir_inst *inst) { return calls_runtime(inst, "llvm.prefetch.p0"); }

bool ad_is_own_rewind(const ir_inst *inst, const ir_inst *loop) {
  return calls_runtime(inst, "adjit_rt_rewind") && inst->parent == loop->regions[0];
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

static const char *obstacle_in(ad_nest *n, ir_inst *inst) {
  ad_context *ad = n->ad;
  if (ad_is_dead_end(inst->parent) || inst->flags & IR_NO_RETURN) {
    n->last_dead_end = inst;
    return NULL;
  }
  if (inst->flags & IR_SIDE_EFFECT || inst->op == IR_STACK || inst->op == IR_T_FORBID)
    return "it has an effect whose order matters";
  if (ir_effects(inst) & IR_CALLS && !ad_is_own_rewind(inst, n->loop) && !ad_is_prefetch(inst))
    return "it makes a call";
  if (inst->op == IR_LOOP && inst->lanes) return "a loop within it has lanes";
  if (inst->op == IR_ARENA && ad->request->tape_limit) return limited;
  if (has_accumulator(ad, inst)) return "its derivatives aren't summed in the usual way";
  if (!fits_in_lane(ad, inst)) return "it has numbers that no vector holds";
  if (ad_accesses_shadow(inst) && inst->op != IR_T_RESTORE &&
      !(n->pair ? ir_is(inst->operands[1], true)
                : ad_is_invariant(&(ad_ahead){.loop = n->loop}, inst->operands[1])))
    return "some of its memory may have no shadow";
  return NULL;
}

// What rules out both ways.
static const char *find_obstacle(ad_nest *n, const map *uses) {
  if (!n->loop->count) return "its length isn't known when it starts";
  if (n->loop->end - n->loop->position > MAX_NEST) return "it is too long";
  IR_WALK (inst, n->loop->regions[0]) {
    const char *obstacle = obstacle_in(n, inst);
    if (obstacle) return obstacle;
  }
  return ad_sort_variables(n, uses);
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

// A group of lanes that meets a dead end is left to the loop itself, so it must have done nothing by then.
static bool can_give_up(const ad_nest *n, const map *private_spaces) {
  const ir_inst *last = n->last_dead_end;
  for (const ir_inst *loop = ir_enclosing_loop(last); !ad_runs_once(n, loop->regions[0]);
       loop = ir_enclosing_loop(loop))
    last = loop;
  IR_WALK (inst, n->loop->regions[0]) {
    if (inst->position > last->end || inst->flags & (IR_NO_RETURN | IR_TO_TAPE) || inst->type) continue;
    if (ad_variable_of(inst) ? ad_is_sum(n, inst->operands[0])
                             : ir_effects(inst) && (inst->op == IR_T_ADD_TO || !inst->space.owner ||
                                                    !map_get(private_spaces, inst->space.owner)))
      return false;
  }
  return !n->variables.leading.count;
}

// A check may be all that keeps a loop within its array, as at a sentinel. So the later lanes mustn't read
// ahead until a check of their own indices has let them through.
static bool reads_before_checking(const ad_nest *n, const map *private_spaces) {
  const ad_divergence *d = &n->simd.divergence;
  IR_WALK (inst, n->loop->regions[0]) {
    if (inst->position > n->last_dead_end->position) break;
    if (inst->op == IR_IF && ad_varies(d, inst->operands[0]) &&
        (ad_is_dead_end(inst->regions[0]) || ad_is_dead_end(inst->regions[1])))
      break;
    if (inst->op == IR_LOAD && !ad_is_dead_end(inst->parent) && ad_varies(d, inst->operands[0]) &&
        !(inst->space.owner && map_get(private_spaces, inst->space.owner)))
      return true;
  }
  return false;
}

static const char *examine_for_simd(ad_nest *n, const ir_function *function) {
  ad_context *ad = n->ad;
  ad_option_for_loop *way = &n->simd;
  IR_WALK (inst, n->loop->regions[0]) n->is_wide |= ad_is_wide(ad, inst);
  if (n->is_wide && ad->spec->width > MAX_WIDTH) return "the derivative's own lanes fill the vectors";
  if (n->variables.trail_in_loops && ad->request->tape_limit) return limited;
  way->divergence.shares_tape = true;
  if (n->pair) ad_vary_tape(n, &way->divergence);
  diverge(n, &way->divergence);
  const char *obstacle =
      ad_find_private_memory(n, ad->request->tape_limit || ad->spec->width > 1 ? NULL : function);
  if (obstacle) return obstacle;
  IR_WALK (inst, n->loop->regions[0]) {
    if (goes_its_own_way(&way->divergence, inst)) return uneven;
    if (!n->pair && ((inst->op == IR_ARENA && !n->loop->fusion) || ad_is_prefetch(inst)))
      return "its inner loops are on the tape until a later replay";
    if (inst->op == IR_BINARY && !ir_can_move(inst) && ad_is_masked(&way->divergence, inst))
      return "it divides integers under a condition";
  }
  map *private_spaces = POOL_NEW(ad->pool, map);
  VEC_EACH (s, way->scratch) map_put(ad->pool, private_spaces, s.owner, s.block);
  if (n->last_dead_end && !can_give_up(n, private_spaces)) return "it may fail after it has had an effect";
  if (n->last_dead_end && reads_before_checking(n, private_spaces))
    return "a check may be what keeps it within its arrays";
  way->independence = (ad_independence){.loop = n->loop,
                                        .private_spaces = private_spaces,
                                        .allows_delays = n->loop->region_flags & IR_DESCENDING &&
                                                         !n->last_dead_end && !n->is_wide};
  return n->pair || ad_may_be_independent(ad, &way->independence) ? NULL : overlapping;
}

static const char *examine_for_jam(ad_nest *n) {
  ad_option_for_loop *way = &n->jam;
  if (ad_is_innermost(n->loop)) return "it has no inner loop";
  if (n->last_dead_end) return "it may fail";
  if (n->variables.trail_in_loops) return "its inner loops continue a sum that must be taken in order";
  way->independence =
      (ad_independence){.loop = n->loop, .allows_turns = !(n->loop->region_flags & IR_DESCENDING)};
  const bool is_independent = ad_may_be_independent(n->ad, &way->independence);
  IR_WALK (inst, n->loop->regions[0]) // each turn finds another value at the same address
    if (map_get(&way->independence.in_turn, inst)) map_put(n->ad->pool, &way->divergence.varying, inst, inst);
  diverge(n, &way->divergence);
  IR_WALK (inst, n->loop->regions[0]) {
    if (goes_its_own_way(&way->divergence, inst) ||
        (inst->op == IR_LOOP && ad_is_masked(&way->divergence, inst)))
      return uneven;
    if (ir_effects(inst) & IR_BULK) return "it copies or fills a block of memory";
  }
  return is_independent ? NULL : overlapping;
}

void ad_examine(ad_nest *n, const map *uses, const ir_function *function) {
  static const char off[] = "that is turned off";
  n->simd.obstacle = n->jam.obstacle = find_obstacle(n, uses);
  if (n->simd.obstacle) return;
  n->simd.obstacle = ad_may(n->ad, AD_VECTORISE) ? examine_for_simd(n, function) : off;
  n->jam.obstacle = ad_may(n->ad, AD_JAM) ? examine_for_jam(n) : off;
}
