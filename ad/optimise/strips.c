// Cuts an innermost loop of the replay into strips of iterations that touch no memory in common, which
// LLVM then vectorises without a test of its own. Its tests fail whenever a loop around it runs downwards.
// How long a strip may be is found at run time, and is usually the whole loop.
#include "ad/loops/dependence.h"
#include "ad/loops/nest.h"
#include "ad/loops/ranges.h"
#include "ad/optimise/optimise.h"

enum { MAX_ACCESSES = 64, MAX_TESTS = 32 };

typedef struct {
  const ad_access *a, *b;
} pair;

typedef struct {
  ad_context *ad;
  ir_inst *loop;
  VEC(ad_access) strided;
  ir_list scattered; // reads whose addresses aren't affine
  ir_list variables; // the accesses of them
  VEC(pair) tests;
  bool has_totals;
} plan;

static bool writes(const ir_inst *access) { return !access->type; }

// It adds to the same place in every iteration, so its terms can be summed in a register.
static bool is_total(const ad_access *s) { return s->inst->op == IR_T_ADD_TO && !s->stride; }

static bool add_access(plan *p, ir_inst *inst) {
  const bool linear = ir_accesses_tangent(inst);
  ad_access access;
  if (inst->op == IR_GET || inst->op == IR_SET || (linear && inst->operands[0]->op == IR_VARIABLE)) {
    VEC_PUSH(p->ad->pool, p->variables, inst);
    return true;
  }
  if (!linear && inst->op != IR_LOAD && inst->op != IR_STORE && inst->op != IR_T_RESTORE) return false;
  if (inst->flags & IR_SIDE_EFFECT || p->strided.count + p->scattered.count == MAX_ACCESSES) return false;
  if (!ad_match_strided(p->ad, inst, p->loop, &access)) {
    VEC_PUSH(p->ad->pool, p->scattered, inst);
    return !writes(inst);
  }
  VEC_PUSH(p->ad->pool, p->strided, access);
  p->has_totals |= is_total(&access);
  return !is_total(&access) || (ir_is(inst->operands[1], true) && ir_is_float(inst->operands[2]->type));
}

static bool is_same(const ad_access *a, const ad_access *b) {
  return ad_are_equal(&a->address, &b->address) && a->size == b->size;
}

// `a` is `b`, or comes before it. False if they are sure to stand in the way.
static bool add_pair(plan *p, const ad_access *a, const ad_access *b) {
  if (!(writes(a->inst) || writes(b->inst)) || !ad_may_overlap(a->inst->space, b->inst->space)) return true;
  // A total is added after its strip. That may pass other additions, but nothing else of its own iteration.
  if (is_total(a)) return b->inst->op == IR_T_ADD_TO;
  if (is_total(b) && a->inst->op == IR_T_ADD_TO) return true;
  if (ad_differ_by_constant(&a->address, &b->address))
    return !ad_meet_across_iterations(p->ad, a->inst, b->inst, p->loop);
  VEC_EACH (known, p->tests)
    if ((is_same(known.a, a) && is_same(known.b, b)) || (is_same(known.a, b) && is_same(known.b, a)))
      return true;
  VEC_PUSH(p->ad->pool, p->tests, ((pair){a, b}));
  return p->tests.count <= MAX_TESTS;
}

// A total under a branch of the primal's may have an address that is good only there.
static bool is_always_run(const ir_inst *inst, const ir_inst *loop) {
  const ir_inst *owner = inst->parent->owner;
  return owner == loop ||
         (inst->parent == owner->regions[0] && ir_is(owner->operands[0], true) && is_always_run(owner, loop));
}

static bool make_plan(plan *p) {
  IR_WALK (inst, p->loop->regions[0])
    if (inst->op != IR_INDEX && inst->op != IR_IF && !(ir_traits(inst) & IR_PURE) && !add_access(p, inst))
      return false;
  for (const ad_access *b = p->strided.at; b != p->strided.at + p->strided.count; b++) {
    if (is_total(b) && !is_always_run(b->inst, p->loop)) return false;
    for (const ad_access *a = p->strided.at; a <= b; a++)
      if (!add_pair(p, a, b)) return false;
    VEC_EACH (read, p->scattered)
      if (writes(b->inst) && ad_may_overlap(read->space, b->inst->space)) return false;
  }
  const ir_inst *outer = ir_enclosing_loop(p->loop);
  const bool downwards = (p->loop->region_flags | (outer ? outer->region_flags : 0)) & IR_DESCENDING;
  return (p->tests.count && downwards) || p->has_totals; // otherwise LLVM's own tests serve, and cost less
}

// Whether each variable is only read, or only added to.
static bool variables_allow_any_order(const plan *p) {
  VEC_EACH (a, p->variables) {
    if (a->op == IR_SET || a->op == IR_T_STORE) return false;
    VEC_EACH (b, p->variables)
      if (a->operands[0] == b->operands[0] && a->op != b->op) return false;
  }
  return true;
}

static void sum_in_register(const plan *p, ir_inst *addition) {
  ad_context *ad = p->ad;
  ir_inst *sum = ir_t_variable(ad, addition->operands[2]->type);
  ir_before(ad, p->loop);
  ir_t_put(ad, IR_T_STORE, sum, NULL);
  ir_before(ad, addition);
  ir_t_put(ad, IR_T_ADD_TO, sum, addition->operands[2]);
  ir_remove(addition);
  ir_after(ad, p->loop);
  ad_ahead first = ad_at_iteration(ad, p->loop, ir_i64(ad, 0));
  addition->operands[0] = ad_emit_ahead(ad, &first, addition->operands[0]);
  addition->operands[2] = ir_t_get(ad, sum);
  ir_insert(ad, addition);
}

static void cut_into_strips(const plan *p) {
  ad_context *ad = p->ad;
  ir_inst *longest = NULL;
  ir_before(ad, p->loop);
  VEC_EACH (test, p->tests) {
    ir_inst *run = ad_independent_run(ad, test.a, test.b);
    longest = longest ? ir_least(ad, longest, run) : run;
  }
  ad_strip_mine(ad, p->loop, longest);
}

static void free_iterations(ad_context *ad, ir_inst *loop) {
  plan p = {.ad = ad, .loop = loop};
  if (!make_plan(&p)) return;
  if (p.tests.count) cut_into_strips(&p);
  VEC_EACH (access, p.strided)
    if (is_total(&access)) sum_in_register(&p, access.inst);
  loop->region_flags |= IR_PARALLEL;
  if (variables_allow_any_order(&p)) loop->region_flags &= ~(unsigned)IR_DESCENDING;
}

void ad_find_strips(ad_context *ad) {
  if (ad->spec->width > 1) return; // LLVM vectorises no loop that has vectors already
  VEC_EACH (function, ad->functions) {
    ir_list loops = {0};
    IR_WALK (inst, &function->body)
      if (inst->op == IR_LOOP && inst->count && (inst->region_flags & IR_REPLAYED || inst->fusion) &&
          !(inst->region_flags & IR_LEAVE_SCALAR) && ad_is_innermost(inst))
        VEC_PUSH(ad->pool, loops, inst);
    VEC_EACH (loop, loops) free_iterations(ad, loop);
  }
}
