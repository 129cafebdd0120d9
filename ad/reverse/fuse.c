#include "ad/reverse/fuse.h"

#include "ad/catalogue/external.h"
#include "ad/loops/access.h"
#include "ad/loops/invariance.h"
#include "ad/loops/nest.h"
#include "ad/loops/sums.h"
#include "ad/memory/memory.h"
#include "ad/reverse/checkpoint.h"
#include "ad/reverse/reverse.h"

// Where the sums of a region's loops must end up, and what holds that place's adjoint. Without
// such a place they are null.
typedef struct {
  const ir_region *region;
  ir_inst *sink, *seed;
} goal;

static bool overlaps_any(const ad_spaces *list, ir_space space) {
  VEC_EACH (other, *list)
    if (ad_may_overlap(other, space)) return true;
  return false;
}

// What the tape gains during an iteration is given back after it, so nothing else may be allocated there.
static bool list_spaces(ad_context *ad, const ir_inst *loop, ad_spaces *read, ad_spaces *written) {
  IR_WALK (inst, loop->regions[0]) {
    if (inst->op == IR_ARENA || inst->op == IR_RUNTIME || (inst->op == IR_OPAQUE && ad->level)) return false;
    ad_spaces *list = !ad_accesses_shadow(inst) ? NULL : inst->op == IR_T_LOAD ? read : written;
    if (list && (!inst->space.owner || inst->op == IR_T_CALL)) return false;
    if (list && !overlaps_any(list, inst->space)) VEC_PUSH(ad->pool, *list, inst->space);
  }
  return true;
}

// The replay will have undone the loop's stores by then.
static bool reads_undone(const ad_context *ad, const ir_inst *inst, const ad_spaces *written) {
  const bool frees = ad_calls_external(inst, AD_RELEASE);
  if (frees || (inst->op != IR_LOAD && inst->op != IR_COPY && inst->op != IR_OPAQUE)) return false;
  VEC_EACH (space, *written) {
    if (space.shadow) continue;
    if (ir_calls(inst, AD_CALLS_DEFINED)) return true;
    for (unsigned i = 0; i < inst->count; i++)
      if (ad_node_of(ad, inst->operands[i]) == space.owner) return true;
  }
  return false;
}

// The loop's adjoints arrive before those of what follows it, which therefore mustn't take any from there.
static bool commutes_with_the_rest(const ad_context *ad, const ir_inst *loop, const goal *g,
                                   const ad_spaces *read, const ad_spaces *written) {
  IR_WALK (inst, g->region) {
    if (inst->position <= loop->end || (inst->count && inst->operands[0] == g->sink)) continue;
    if (ad_accesses_shadow(inst) && inst->op != IR_T_LOAD && overlaps_any(read, inst->space)) return false;
    if ((ad_accesses_shadow(inst) && overlaps_any(written, inst->space)) || reads_undone(ad, inst, written))
      return false;
  }
  return true;
}

static ir_inst *predict_seed(ad_context *ad, ir_inst *loop, const goal *g, const ir_inst *sum,
                             const ir_list *steps) {
  ad_ahead ahead = {.loop = loop, .from_after = true};
  ir_before(ad, loop);
  ir_if(ad, ir_bool(ad, true))->region_flags = IR_REPLAYED;
  ir_inst *seed = ir_t_variable(ad, sum->type);
  ir_inst *adjoint =
      IR_EMIT(ad, IR_T_LOAD, steps->count ? steps->at[0]->type : sum->type, g->seed, ir_bool(ad, true));
  VEC_EACH (step, *steps) {
    ir_inst *partial = step->count > 1 ? ad_emit_ahead(ad, &ahead, step->operands[1]) : NULL,
            *twin = ir_clone(ad, step);
    twin->type = step->operands[0]->type;
    twin->operands[0] = adjoint;
    if (partial) twin->operands[1] = partial;
    adjoint = twin;
  }
  ir_t_put(ad, IR_T_STORE, seed, adjoint);
  return seed;
}

static bool is_stencil(const ad_context *ad, const ad_access *own) {
  ad_access other;
  IR_WALK (inst, own->nest->regions[0])
    if (ad_accesses_shadow(inst) && own->stride && ad_match_strided(ad, inst, own->nest, &other) &&
        ad_differ_by_constant(&own->address, &other.address) &&
        own->address.constant != other.address.constant &&
        (own->address.constant - other.address.constant) % own->stride == 0)
      return true;
  return false;
}

// A sum that must be taken in order keeps its loop scalar, and so does a stencil's scatter. Apart, the other
// half vectorises.
static bool is_better_apart(const ad_context *ad, const ir_inst *loop) {
  enum { MAX_BODY = 600 };
  bool scalar = false;
  if (ad->spec->width > 1 || !ad_is_innermost(loop) || loop->end - loop->position > MAX_BODY) return false;
  IR_WALK (inst, loop->regions[0]) {
    ad_access access;
    if (ad_accesses_shadow(inst) && !ad_match_strided(ad, inst, loop, &access)) return false;
    scalar |= ad_accesses_shadow(inst) && is_stencil(ad, &access);
    scalar |= ad_sums_in_order(inst);
  }
  return scalar;
}

// What happens to each sum on its way to the goal. Null unless all of that is known before the loop.
static const ir_list *follow_sums(ad_context *ad, ir_inst *loop, const goal *g, const ir_list *sums) {
  const ad_ahead ahead = {.loop = loop, .from_after = true};
  ir_list *steps = POOL_ARRAY(ad->pool, ir_list, sums->count);
  VEC_EACH_INDEXED (sum, i, *sums) {
    if (!g->sink || !ad_follow_sum(ad, loop, sum, g->region, g->sink, &steps[i])) return NULL;
    VEC_EACH (step, steps[i])
      if (step->count > 1 && !ad_is_invariant(&ahead, step->operands[1])) return NULL;
  }
  return steps;
}

// Running a loop twice takes longer than taping even a cheap recurrence, so it is only a way to save memory.
static bool is_worth_deferring(ad_context *ad, const ir_inst *loop) {
  return ad_may(ad, AD_RECOMPUTE) && ad_has_residuals(ad, loop) && ad_can_checkpoint(ad, loop);
}

// One of the two loops makes a single iteration, so the sum of their indices is the old one.
static ir_inst *take_one_or_all(ad_context *ad, ir_inst *loop, ir_inst *all, ad_fusion *fusion) {
  ir_inst *count = loop->operands[0], *one = ir_i64(ad, 1);
  loop->operands[0] = fusion->length = ir_select(ad, all, count, one);
  ir_inst *outer = ir_loop(ad, ir_select(ad, all, one, count));
  outer->region_flags = IR_LEAVE_SCALAR;
  ir_remove(loop);
  ir_insert(ad, loop);
  ir_shift_index(ad, loop, ir_index(outer));
  return outer;
}

// Returns the loop that was fused, if any.
static ir_inst *try_to_fuse(ad_context *ad, ir_inst *loop, const goal *g, ir_list *deferred) {
  ad_fusion *fusion = POOL_NEW(ad->pool, ad_fusion);
  ad_spaces read = {0}, written = {0};
  const bool limited = ad->request->tape_limit && !loop->parent->loops;
  if (!loop->count || (!limited && is_better_apart(ad, loop)) || !list_spaces(ad, loop, &read, &written) ||
      !ad_find_sums(ad, loop, &fusion->sums) || !fusion->sums.count)
    return NULL;
  const ir_list *steps = follow_sums(ad, loop, g, &fusion->sums);
  const bool in_place = steps && commutes_with_the_rest(ad, loop, g, &read, &written);
  if (!in_place && !(limited && is_worth_deferring(ad, loop) &&
                     commutes_with_the_rest(ad, loop, g, &(ad_spaces){0}, &written)))
    return NULL;
  // If the iterations turned out to depend on each other, the tape would hold them all.
  if (written.count && (ad_is_innermost(loop) || (limited && ad_can_checkpoint(ad, loop)))) return NULL;
  if (written.count && !ad_can_inspect(ad, loop, &written)) return NULL;
  ir_inst *dependent = written.count ? ad_inspect_scratch(ad, loop, &written) : NULL;
  fusion->scratch = written;
  VEC_EACH_INDEXED (sum, i, fusion->sums)
    VEC_PUSH(ad->pool, fusion->seeds,
             in_place ? predict_seed(ad, loop, g, sum, &steps[i]) : ir_t_variable(ad, sum->type));
  if (!in_place) {
    ad_defer(ad, loop);
    VEC_PUSH(ad->pool, *deferred, loop);
  }
  ir_before(ad, loop);
  if (dependent) loop = take_one_or_all(ad, loop, dependent, fusion);
  loop->fusion = fusion;
  return loop;
}

static void fuse_within(ad_context *ad, const ir_region *region, const goal *g, ir_list *deferred) {
  IR_EACH (inst, region) {
    for (int i = 0; i < 2 && inst->op == IR_IF; i++) fuse_within(ad, inst->regions[i], g, deferred);
    if (inst->op != IR_LOOP || try_to_fuse(ad, inst, g, deferred) != inst) continue;
    const ad_fusion *fusion = inst->fusion;
    const goal within = {inst->regions[0], fusion->sums.at[0], fusion->seeds.at[0]};
    if (fusion->sums.count == 1) fuse_within(ad, inst->regions[0], &within, deferred);
  }
}

void ad_fuse_sums(ad_context *ad) {
  ir_function *root = ad_root(ad);
  const bool has_seed = ad->spec->result != AD_CONST && root->body.last->count == 1;
  AD_WALK (inst, ad)
    if (inst->flags & IR_LEAVES_POINTERS) return;
  ir_inst *companion = has_seed ? root->parameters.at[root->parameters.count - 1] : NULL;
  ir_list deferred = {0};
  ir_number(root);
  fuse_within(ad, &root->body, &(goal){&root->body, companion, companion}, &deferred);
  ad_keep_memory_of(ad, &deferred);
}
