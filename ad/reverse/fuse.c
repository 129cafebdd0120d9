#include "ad/reverse/fuse.h"

#include "ad/catalogue/external.h"
#include "ad/ir/maths.h"
#include "ad/loops/access.h"
#include "ad/loops/invariance.h"
#include "ad/loops/nest.h"
#include "ad/memory/memory.h"
#include "ad/reverse/defer.h"
#include "ad/reverse/fuse_calls.h"
#include "ad/reverse/reverse.h"

// A loop or a call that is to be fused.
typedef struct {
  ir_inst *inst;
  ad_fusion *fusion;          // for a call, the sums are its linear results
  ad_prediction *predictions; // one for each sum; null if the loop is deferred
} site;

// Planning changes nothing, so it can start again when a callee turns out not to be fused.
typedef struct {
  ad_context *ad;
  ad_callees callees;
  VEC(site) sites;
  map planned; // the calls among those
  bool in_root;
} planner;

static bool overlaps_any(const ad_spaces *list, ir_space space) {
  VEC_EACH (other, *list)
    if (ad_may_overlap(other, space)) return true;
  return false;
}

// What the tape gains during an iteration is given back after it, so nothing else may be allocated there.
static bool list_spaces(const planner *p, const ir_inst *loop, ad_spaces *read, ad_spaces *written) {
  const ad_context *ad = p->ad;
  bool calls = false;
  IR_WALK (inst, loop->regions[0]) {
    if (inst->op == IR_ARENA || inst->op == IR_RUNTIME || (inst->op == IR_OPAQUE && ad->level)) return false;
    if (inst->op == IR_CALL && !ad_only_reads(&p->callees, inst->callee)) return false;
    calls |= inst->op == IR_CALL;
    ad_spaces *list = !ad_accesses_shadow(inst) ? NULL : inst->op == IR_T_LOAD ? read : written;
    if (list && (!inst->space.owner || inst->op == IR_T_CALL)) return false;
    if (list && !overlaps_any(list, inst->space)) VEC_PUSH(ad->pool, *list, inst->space);
  }
  for (size_t i = 0; calls && i < p->callees.read.count; i++)
    VEC_PUSH(ad->pool, *read, p->callees.read.at[i]);
  return !calls || !written->count;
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

static bool is_sink(const ad_goal *g, const ir_inst *place) {
  VEC_EACH (sink, g->sinks)
    if (sink == place) return true;
  return false;
}

// The site's adjoints arrive before those of what follows it, which therefore mustn't take any from there.
static bool commutes_with_the_rest(const planner *p, const ir_inst *site, const ad_goal *g,
                                   const ad_spaces *read, const ad_spaces *written) {
  IR_WALK (inst, g->region) {
    if (inst->position <= site->end || (inst->count && is_sink(g, inst->operands[0]))) continue;
    if ((inst->op == IR_CALL || inst->op == IR_T_CALL) &&
        (written->count ||
         (read->count && (inst->op != IR_CALL || !ad_only_reads(&p->callees, inst->callee)))))
      return false;
    if (ad_accesses_shadow(inst) && inst->op != IR_T_LOAD && overlaps_any(read, inst->space)) return false;
    if ((ad_accesses_shadow(inst) && overlaps_any(written, inst->space)) ||
        reads_undone(p->ad, inst, written))
      return false;
  }
  return true;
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
    if (inst->op == IR_CALL) return false;
    if (ad_accesses_shadow(inst) && !ad_match_strided(ad, inst, loop, &access)) return false;
    scalar |= ad_accesses_shadow(inst) && is_stencil(ad, &access);
    scalar |= ad_sums_in_order(inst);
  }
  return scalar;
}

// Null unless each sum's adjoint is known before the site.
static ad_prediction *predict(const planner *p, ir_inst *site, const ad_goal *g, const ir_list *sums) {
  ad_prediction *all = POOL_ARRAY(p->ad->pool, ad_prediction, sums->count + 1);
  VEC_EACH_INDEXED (sum, i, *sums) {
    all[i] = (ad_prediction){.goal = g, .anchor = site};
    if (!ad_predict(p->ad, &all[i], sum, !p->in_root && p->callees.all_return)) return NULL;
  }
  return all;
}

// The entry's check lets a call work in place unless the replay repeats the load.
static bool may_lose_inputs(const ad_context *ad, const ir_inst *loop) {
  const ir_inst *end = ad_end_of_replay(ad_root(ad));
  bool is_unchecked = false, writes = false;
  for (const ir_inst *inst = loop; inst != end; inst = ir_walk(inst, &ad_root(ad)->body)) {
    const bool is_shared = inst->space.owner == ad || !inst->space.owner;
    is_unchecked |= inst->position <= loop->end && is_shared && inst->flags & IR_UNCHANGED &&
                    !(inst->flags & IR_RELOADABLE);
    if (ir_writes_primal(inst) && !inst->space.shadow) {
      const ad_node *node = ad_node_of(ad, inst->operands[0]);
      writes |= !node || node->flags & AD_ESCAPES;
    }
    writes |= ir_effects(inst) & IR_CALLS && inst->op != IR_RUNTIME && !(inst->flags & IR_NO_RETURN) &&
              !ir_calls(inst, AD_COMPUTES) && !ad_calls_external(inst, AD_ALLOCATE) &&
              !ad_calls_external(inst, AD_RELEASE);
  }
  return is_unchecked && writes;
}

static bool is_inner_index(void *loop, ir_inst *inst) {
  return inst->op == IR_INDEX && inst->parent->owner != loop;
}

// A taped recurrence stays scalar in both directions. Without the tape the loop around it runs as SIMD lanes,
// which more than pays for running twice. Any other nest vectorises well enough with a tape.
static bool is_faster_twice(ad_context *ad, ir_inst *loop) {
  bool recurs = false;
  IR_WALK (inst, loop->regions[0]) {
    if (inst->op == IR_MATH && inst->math->cost >= AD_LIBRARY_COST && !(inst->math->traits & AD_DEFINED) &&
        !(inst->fast_math & LLVMFastMathApproxFunc))
      return false;
    if (inst->op != IR_LOOP) continue;
    if (!inst->count || !ad_is_invariant(&(ad_ahead){.loop = loop, .admits = is_inner_index, .context = loop},
                                         inst->operands[0]))
      return false;
    recurs |= ad_is_innermost(inst) && !ad_find_sums(ad, inst, &(ir_list){0});
  }
  return recurs && ad->spec->width == 1 && ad_may(ad, AD_VECTORISE) && !ad->request->map;
}

static bool is_worth_deferring(const planner *p, ir_inst *loop) {
  ad_context *ad = p->ad;
  return p->in_root && !loop->parent->loops && ad_may(ad, AD_RECOMPUTE) && ad_has_residuals(ad, loop) &&
         ad_can_defer(ad, loop) &&
         (ad->request->tape_limit || (is_faster_twice(ad, loop) && !may_lose_inputs(ad, loop)));
}

static void add_site(planner *p, site s) {
  VEC_EACH (sum, s.fusion->sums) VEC_PUSH(p->ad->pool, s.fusion->seeds, ir_t_variable(p->ad, sum->type));
  VEC_PUSH(p->ad->pool, p->sites, s);
}

static const ad_fusion *plan_loop(planner *p, ir_inst *loop, const ad_goal *g) {
  ad_context *ad = p->ad;
  ad_fusion *fusion = POOL_NEW(ad->pool, ad_fusion);
  ad_spaces read = {0}, written = {0};
  const bool limited = ad->request->tape_limit && !loop->parent->loops;
  if ((!limited && loop->count && is_better_apart(ad, loop)) || !list_spaces(p, loop, &read, &written) ||
      !ad_find_sums(ad, loop, &fusion->sums) || !fusion->sums.count)
    return NULL;
  ad_prediction *predictions = predict(p, loop, g, &fusion->sums);
  const bool in_place = predictions && commutes_with_the_rest(p, loop, g, &read, &written);
  if (!in_place &&
      !(is_worth_deferring(p, loop) && commutes_with_the_rest(p, loop, g, &(ad_spaces){0}, &written)))
    return NULL;
  // If the iterations turned out to depend on each other, the tape would hold them all.
  if (written.count && (!loop->count || ad_is_innermost(loop) || limited)) return NULL;
  if (written.count && !ad_can_inspect(ad, loop, &written)) return NULL;
  fusion->scratch = written;
  add_site(p, (site){loop, fusion, in_place ? predictions : NULL});
  return fusion;
}

static void plan_call(planner *p, ir_inst *call, const ad_goal *g) {
  ad_fusion *fusion = POOL_NEW(p->ad->pool, ad_fusion);
  AD_EACH_RESULT(result, call)
  if (result->linear) VEC_PUSH(p->ad->pool, fusion->sums, result);
  ad_prediction *predictions = predict(p, call, g, &fusion->sums);
  if (!predictions || !commutes_with_the_rest(p, call, g, &p->callees.read, &(ad_spaces){0})) return;
  add_site(p, (site){call, fusion, predictions});
  map_put(p->ad->pool, &p->planned, call, call);
}

static void plan_within(planner *p, const ir_region *region, const ad_goal *g) {
  IR_EACH (inst, region) {
    for (int i = 0; i < 2 && inst->op == IR_IF; i++) plan_within(p, inst->regions[i], g);
    if (inst->op == IR_CALL && ad_goal_of_callee(&p->callees, inst->callee)) plan_call(p, inst, g);
    const ad_fusion *fusion = inst->op == IR_LOOP ? plan_loop(p, inst, g) : NULL;
    if (!fusion || fusion->scratch.count) continue;
    ad_goal *within = POOL_NEW(p->ad->pool, ad_goal);
    *within = (ad_goal){inst->regions[0], fusion->sums, fusion->seeds};
    plan_within(p, inst->regions[0], within);
  }
}

static void plan(planner *p, const ad_goal *root) {
  do {
    p->sites.count = 0;
    p->planned = (map){0};
    VEC_EACH (function, p->ad->functions) {
      p->in_root = function == ad_root(p->ad);
      const ad_goal *g = p->in_root ? root : ad_goal_of_callee(&p->callees, function);
      if (g) plan_within(p, &function->body, g);
    }
  } while (ad_drop_callees(p->ad, &p->callees, &p->planned));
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

static void fuse_loop(ad_context *ad, const site *s) {
  ir_inst *loop = s->inst;
  ir_inst *dependent = s->fusion->scratch.count ? ad_inspect_scratch(ad, loop, &s->fusion->scratch) : NULL;
  if (!s->predictions) ad_defer(ad, loop);
  ir_before(ad, loop);
  if (dependent) loop = take_one_or_all(ad, loop, dependent, s->fusion);
  loop->fusion = s->fusion;
}

// The first of the root's own instructions that holds a loop over a sum, or a call.
static ir_inst *first_candidate(ad_context *ad) {
  IR_WALK (inst, &ad_root(ad)->body) {
    ir_list sums = {0};
    if (inst->op == IR_CALL ||
        (inst->op == IR_LOOP && !inst->parent->loops && ad_find_sums(ad, inst, &sums) && sums.count))
      return ir_ancestor_in(inst, &ad_root(ad)->body);
  }
  return NULL;
}

void ad_fuse_sums(ad_context *ad) {
  AD_WALK (inst, ad)
    if (inst->flags & IR_LEAVES_POINTERS) return;
  ir_inst *first = first_candidate(ad), *taker = NULL;
  if (!first) return;
  ir_number(ad_root(ad));
  const ad_goal root = ad_goal_of_root(ad, first, &taker);
  planner p = {.ad = ad, .callees = ad_find_callees(ad)};
  VEC_EACH (function, ad->functions) ir_number(function);
  plan(&p, &root);

  ir_list deferred = {0};
  bool is_early = false;
  VEC_EACH (s, p.sites) {
    is_early |= s.predictions && !s.inst->parent->loops;
    if (!s.predictions) VEC_PUSH(ad->pool, deferred, s.inst);
    for (size_t i = 0; s.predictions && i < s.fusion->sums.count; i++)
      ad_emit_seed(ad, &s.predictions[i], s.fusion->seeds.at[i]);
  }
  VEC_EACH (s, p.sites)
    if (s.inst->op == IR_LOOP)
      fuse_loop(ad, &s);
    else
      ad_fuse_call(ad, s.inst, s.fusion);
  ad_fuse_callees(ad, &p.callees);
  ad_keep_memory_of(ad, &deferred);
  if (!taker || is_early) return;
  ir_remove(taker); // so a call that fails on the way leaves its caller's seeds alone
  ir_before(ad, ad_end_of_replay(ad_root(ad)));
  ir_insert(ad, taker);
}
