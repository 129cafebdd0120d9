// Chooses between storing and recomputing, as a minimum cut. Each value that a replay might use has two
// vertices, "is recomputed" and "is available", true on the sink's side. The edge into the first costs the
// computation, and the edge between them the storage. Recomputing a value makes its operands available.
#include "ad/ir/maths.h"
#include "ad/reverse/reverse.h"
#include "base/min_cut.h"

// In quarters of an addition. A stored value is written, read, and takes room in the caches.
enum { INTEGER_COST = 1, FLOAT_COST = 4, LOAD_COST = 6, WORD_COST = 40, BYTE_COST = 24, MAX_NESTING = 10 };

enum { STREAM_STORAGE_FACTOR = 2 };
enum { GPU_STORAGE_FACTOR = 4 }; // its threads' tapes don't fit in any cache

int64_t ad_frequency(const ir_region *region) {
  int64_t times = 1;
  for (unsigned i = 0; i < region->loops && i < MAX_NESTING; i++) times *= AD_TRIPS;
  return times;
}

bool ad_is_discontinuous(const ir_inst *inst) {
  if (inst->op == IR_MATH) return inst->math->traits & AD_STEPS;
  return inst->count && ir_is_float(inst->operands[0]->type) && !ir_is_float(inst->type);
}

// Marks the values that LLVM may round otherwise when it compiles them a second time.
static void mark_inexact(pool *p, map *marks, ir_inst *inst) {
  bool inexact = inst->op == IR_MATH &&
                 (inst->fast_math || inst->math == ad_math_named("fmuladd", sizeof "fmuladd" - 1));
  for (unsigned i = 0; i < inst->count; i++) inexact |= map_get(marks, inst->operands[i]) != NULL;
  if (inexact && (inst->op == IR_MATH || (ir_traits(inst) == IR_PURE && ir_is_float(inst->type))))
    map_put(p, marks, inst, inst);
}

static bool follows_the_replay(const ir_inst *inst) {
  return inst->op == IR_OFFSET &&
         (inst->operands[0]->flags & IR_REPLAY_HAS_ITS_OWN || follows_the_replay(inst->operands[0]));
}

// Negative if it can't be recomputed.
static int64_t cost_to_recompute(const ad_context *ad, const map *inexact, const ir_inst *inst) {
  if (!ad_may(ad, AD_RECOMPUTE) && !follows_the_replay(inst)) return -1;
  if (inst->op == IR_LOAD) return inst->flags & IR_RELOADABLE ? LOAD_COST : -1;
  if (ir_traits(inst) != IR_PURE || inst->op == IR_RESULT) return -1;
  // A branch, an index or a trip count must come out as it did.
  for (unsigned i = 0; i < inst->count && ad_is_discontinuous(inst); i++)
    if (map_get(inexact, inst->operands[i])) return -1;
  if (inst->op == IR_MATH) return (int64_t)FLOAT_COST * inst->math->cost;
  if (inst->op == IR_BINARY && inst->opcode >= LLVMUDiv && inst->opcode <= LLVMSRem)
    return ir_is_number(inst->operands[1], NULL) ? FLOAT_COST : 2 * WORD_COST;
  return ir_is_float(inst->type) ? FLOAT_COST : INTEGER_COST;
}

typedef struct {
  ad_context *ad;
  ir_function *function;
  cut_graph graph;
  ir_list values;
  map inexact;
  map vertices; // from a value to the first of its two
  map undoings; // from a buffer to the list of its T_RESTOREs, which are kept or dropped together
} planner;

static void add_dependence(planner *p, ir_inst *value, size_t by) {
  size_t *vertex = map_get(&p->vertices, value);
  if (!vertex) {
    *(vertex = POOL_NEW(p->ad->pool, size_t)) = CUT_FIRST_VERTEX + (2 * p->values.count);
    map_put(p->ad->pool, &p->vertices, value, vertex);
    VEC_PUSH(p->ad->pool, p->values, value);
  }
  cut_add_edge(&p->graph, *vertex + 1, by, CUT_INFINITE);
}

// `user` is the region that wants the value.
static void require(planner *p, ir_inst *value, const ir_region *user, size_t by) {
  if (!ir_encloses(value->parent, user) && value->op != IR_INDEX && !(value->flags & IR_REPLAY_HAS_ITS_OWN))
    add_dependence(p, value, by);
}

// A loop that is run again under a limit may rely on the restored contents too.
static bool is_optional(const ad_context *ad, const ir_inst *inst) {
  return inst->op == IR_T_RESTORE && inst->space.owner && !ad->request->tape_limit;
}

static void add_undoing(planner *p, ir_inst *restore) {
  ir_list *all = map_get(&p->undoings, restore->space.owner);
  if (!all) map_put(p->ad->pool, &p->undoings, restore->space.owner, all = POOL_NEW(p->ad->pool, ir_list));
  VEC_PUSH(p->ad->pool, *all, restore);
}

// A buffer's first T_RESTORE stands for its old contents, as a value that can only be recomputed.
static void add_restoration(planner *p, ir_inst *first, size_t restored) {
  const ir_list *all = map_get(&p->undoings, first->space.owner);
  cut_add_edge(&p->graph, restored, restored + 1, CUT_INFINITE);
  VEC_EACH (restore, *all) {
    cut_add_edge(&p->graph, CUT_SOURCE, restored, ad_frequency(restore->parent) * LOAD_COST);
    for (unsigned i = 0; i < restore->count; i++) require(p, restore->operands[i], restore->parent, restored);
  }
}

// Its loop vectorises, which makes arithmetic cheaper, and runs many times before any of its tape is read.
static bool is_streamed(const ir_inst *value) {
  const ir_inst *loop = ir_enclosing_loop(value);
  if (!loop || !(loop->region_flags & IR_ANY_ORDER) || !loop->parent->loops) return false;
  while (!loop->fusion && loop->parent->loops) loop = ir_enclosing_loop(loop);
  return !loop->fusion;
}

static void add_choice(planner *p, ir_inst *value, size_t recomputed) {
  const int64_t times = ad_frequency(value->parent), cost = cost_to_recompute(p->ad, &p->inexact, value);
  int64_t storage = ir_size(p->ad, value->type) == 1 ? BYTE_COST : WORD_COST;
  if (ad_is_for_gpu(p->ad))
    storage *= GPU_STORAGE_FACTOR;
  else if (is_streamed(value))
    storage *= STREAM_STORAGE_FACTOR;
  // But an address that has been through a variable hides its form from the analysis of loops.
  if (ad_stays_in_register(p->function, value))
    storage = ir_is_float(value->type) ? INTEGER_COST : LOAD_COST - 1;
  cut_add_edge(&p->graph, CUT_SOURCE, recomputed, cost < 0 ? CUT_INFINITE : times * cost);
  cut_add_edge(&p->graph, recomputed, recomputed + 1,
               follows_the_replay(value) ? CUT_INFINITE : times * storage);
  for (unsigned i = 0; cost >= 0 && i < value->count; i++)
    require(p, value->operands[i], value->parent->counterpart, recomputed);
  const bool overwritten = cost >= 0 && value->op == IR_LOAD && !(value->flags & IR_UNCHANGED);
  const ir_list *undoings =
      overwritten && value->space.owner ? map_get(&p->undoings, value->space.owner) : NULL;
  if (undoings) add_dependence(p, undoings->at[0], recomputed);
}

static void drop_needless_undoings(const planner *p, const ir_region *users, const bool *chosen) {
  ir_list needless = {0};
  IR_WALK (inst, users) {
    if (!is_optional(p->ad, inst)) continue;
    const ir_list *all = map_get(&p->undoings, inst->space.owner);
    const size_t *vertex = map_get(&p->vertices, all->at[0]);
    if (!vertex || !chosen[*vertex - CUT_FIRST_VERTEX]) VEC_PUSH(p->ad->pool, needless, inst);
  }
  VEC_EACH (inst, needless) ir_remove(inst);
}

static void plan(ad_context *ad, ir_function *function) {
  planner p = {.ad = ad, .function = function, .graph = {.pool = ad->pool}};
  IR_WALK (inst, &function->body) mark_inexact(ad->pool, &p.inexact, inst);
  const ir_region *users = function->replay ? &function->replay->body : &function->body;
  IR_WALK (inst, users) {
    if (is_optional(ad, inst))
      add_undoing(&p, inst);
    else
      for (unsigned i = 0; i < inst->count; i++) require(&p, inst->operands[i], inst->parent, CUT_SINK);
  }
  VEC_EACH_INDEXED (value, index, p.values)
    (value->op == IR_T_RESTORE ? add_restoration : add_choice)(&p, value, CUT_FIRST_VERTEX + (2 * index));
  const bool *chosen = cut_solve(&p.graph) + CUT_FIRST_VERTEX;
  for (size_t i = 0; i < p.values.count; i++)
    if (!chosen[2 * i] && chosen[(2 * i) + 1]) p.values.at[i]->flags |= IR_STORED;
  drop_needless_undoings(&p, users, chosen);
}

void ad_plan_residuals(ad_context *ad) {
  VEC_EACH (function, ad->functions)
    if (ir_is_differentiated(function)) plan(ad, function);
}

static bool needs_storage(ad_context *ad, const ir_inst *value, const ir_inst *loop, map *seen) {
  if (value->linear || value->op == IR_INDEX || !value->parent ||
      !ir_encloses(loop->regions[0], value->parent) || map_get(seen, value))
    return false;
  map_put(ad->pool, seen, value, seen);
  const int64_t cost = cost_to_recompute(ad, &(map){0}, value);
  bool needed = cost < 0 || cost > WORD_COST;
  for (unsigned i = 0; !needed && i < value->count; i++)
    needed = needs_storage(ad, value->operands[i], loop, seen);
  return needed;
}

bool ad_has_residuals(ad_context *ad, const ir_inst *loop) {
  map seen = {0};
  IR_WALK (inst, loop->regions[0])
    for (unsigned i = 0; (inst->linear || inst->regions[0]) && i < inst->count; i++)
      if (needs_storage(ad, inst->operands[i], loop, &seen)) return true;
  return false;
}
