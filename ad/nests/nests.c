#include "ad/nests/nests.h"

#include "ad/explain/explain.h"
#include "ad/loops/nest.h"
#include "ad/nests/nest.h"
#include "ad/optimise/simplify.h"
#include "ad/reverse/fuse.h"
#include "ad/reverse/reverse.h"

#include <string.h>

enum { MAX_COPIED = 12000 }; // in instructions, which cost time to compile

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

// Either an earlier pass has made the loop and said how to compile it, or it is a fused loop's inner one,
// which makes more than one iteration only when they depend on each other.
static bool is_left_alone(const ir_inst *loop) {
  const ir_inst *outer = ir_enclosing_loop(loop);
  if (outer && outer->fusion && loop->count && loop->operands[0] == outer->fusion->length) return true;
  return loop->region_flags & (IR_LEAVE_SCALAR | IR_PARALLEL) ? !loop->fusion : loop->lanes > 0;
}

// The inner loops come first, as a loop's cost includes theirs.
static void examine(optimiser *o, const ir_region *region, bool is_tile) {
  IR_EACH (inst, region) {
    for (int i = 0; i < 2 && inst->regions[i]; i++) examine(o, inst->regions[i], is_tile);
    if (inst->op != IR_LOOP) continue;
    ad_nest *n = POOL_NEW(o->ad->pool, ad_nest);
    *n = (ad_nest){.ad = o->ad, .loop = inst, .simd.obstacle = "", .jam.obstacle = ""};
    if (!is_left_alone(inst)) ad_examine(n, &o->uses, is_tile ? NULL : o->function);
    ad_choose(n, &o->nests, is_tile);
    map_put(o->ad->pool, &o->nests, inst, n);
  }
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

// The original loop makes all the iterations if they are too few for a group. So its innermost loops are
// still worth vectorising, which LLVM wouldn't do for a replay's.
static void optimise_remainder(optimiser *o, const ir_inst *loop) {
  ir_list loops = {0};
  list_uses(o);
  IR_WALK (inner, loop->regions[0])
    if (inner->op == IR_LOOP && ad_is_innermost(inner) && !is_left_alone(inner))
      VEC_PUSH(o->ad->pool, loops, inner);
  VEC_EACH (inner, loops) {
    ad_nest n = {.ad = o->ad, .loop = inner};
    ad_examine(&n, &o->uses, NULL);
    ad_choose(&n, &o->nests, true);
    if (n.chosen) ad_transform(&n);
  }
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
    const ir_inst *made = ad_transform(n);
    if (!ad_is_innermost(inst)) optimise_remainder(o, inst);
    if (made->lanes) continue;
    ad_simplify_within(o->ad, made->parent);
    list_uses(o);
    examine(o, made->regions[0], true);
    apply(o, made->regions[0]);
  }
}

static bool is_wanted(const ad_context *ad) {
  return !ad->request->checks_finite && (ad_may(ad, AD_VECTORISE) || ad_may(ad, AD_JAM));
}

static bool tapes_inner_loops(ad_context *ad, const ir_inst *loop) {
  bool tapes = false;
  IR_WALK (inner, loop->regions[0]) {
    if (inner->op == IR_LOOP && inner->fusion) return false;
    tapes |= inner->op == IR_LOOP && ad_has_residuals(ad, inner);
  }
  return tapes;
}

static void split_for_pairs(optimiser *o, const ir_region *region) {
  IR_EACH (inst, region) {
    const ad_nest *n = inst->op == IR_LOOP ? map_get(&o->nests, inst) : NULL;
    if (n && inst->fusion) continue;
    if (n && n->chosen == &n->simd && !n->last_dead_end && !n->variables.trail_in_loops &&
        o->copied <= MAX_COPIED && tapes_inner_loops(o->ad, inst)) {
      o->copied += inst->end - inst->position;
      ad_transform(n);
    } else {
      for (int i = 0; i < 2 && inst->regions[i]; i++) split_for_pairs(o, inst->regions[i]);
    }
  }
}

static bool has_unfused_nest(const ir_region *region) {
  IR_EACH (inst, region) {
    if (inst->op == IR_LOOP
            ? !inst->fusion && !ad_is_innermost(inst)
            : inst->op == IR_IF && (has_unfused_nest(inst->regions[0]) || has_unfused_nest(inst->regions[1])))
      return true;
  }
  return false;
}

void ad_plan_pairs(ad_context *ad) {
  optimiser o = {.ad = ad};
  if (!is_wanted(ad) || ad->spec->width > 1 || ad->request->tape_limit || ad->teams) return;
  VEC_EACH (function, ad->functions) {
    if (!function->is_active || !has_unfused_nest(&function->body)) continue;
    o.function = function;
    list_uses(&o);
    examine(&o, &function->body, false);
    split_for_pairs(&o, &function->body);
  }
}

// A loop that nothing needed is gone by now.
static ir_inst *replay_of(const ir_function *function, const ir_inst *loop) {
  IR_WALK (inst, &function->body)
    if (inst->op == IR_LOOP && inst->regions[0] == loop->regions[0]->counterpart) return inst;
  return NULL;
}

static void give_pairs_lanes(ad_context *ad, ir_function *function) {
  optimiser own = {.ad = ad, .function = function},
            later = {.ad = ad, .function = function->replay ? function->replay : function};
  ir_list loops = {0};
  IR_WALK (inst, &function->body)
    if (inst->op == IR_LOOP && inst->lanes) VEC_PUSH(ad->pool, loops, inst);
  VEC_EACH (loop, loops) {
    ad_nest record = {.ad = ad, .loop = loop, .simd.factor = loop->lanes}, replay = record;
    replay.loop = replay_of(later.function, loop);
    loop->lanes = 0;
    list_uses(&own);
    list_uses(&later);
    if (replay.loop && ad_give_pair_lanes(&record, &own.uses, &replay, &later.uses) &&
        ad->request->explanation)
      ad_explain_nest(ad, loop, pool_format(ad->pool, "%s, and so is its replay", describe(&record, false)));
  }
}

void ad_optimise_nests(ad_context *ad) {
  optimiser o = {.ad = ad};
  if (!is_wanted(ad)) return;
  VEC_EACH (function, ad->functions)
    if (ir_is_differentiated(function)) give_pairs_lanes(ad, function);
  VEC_EACH (function, ad->functions) {
    if (!function->is_active) continue;
    o.function = function;
    list_uses(&o);
    examine(&o, &function->body, false);
    apply(&o, &function->body);
  }
  ad_simplify(ad);
}
