#include "ad/nests/nests.h"

#include "ad/explain/explain.h"
#include "ad/loops/nest.h"
#include "ad/nests/nest.h"
#include "ad/optimise/simplify.h"
#include "ad/reverse/fuse.h"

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

// An earlier pass has made it, and has said how to compile it. Or it makes several iterations only if they
// depend on each other.
static bool is_left_alone(const ir_inst *loop) {
  const ir_inst *outer = ir_enclosing_loop(loop);
  if (outer && outer->fusion && loop->count && loop->operands[0] == outer->fusion->length) return true;
  return loop->region_flags & (IR_LEAVE_SCALAR | IR_PARALLEL) && !loop->fusion;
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
