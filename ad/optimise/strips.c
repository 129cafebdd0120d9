// Cuts an innermost loop of the replay into stretches of iterations that touch no memory in common, which
// LLVM then vectorises without a test of its own. Its tests fail whenever a loop around it runs downwards.
// How long a stretch may be is found at run time, and is usually the whole loop.
#include "ad/loops/overlap.h"
#include "ad/optimise/optimise.h"

enum { MAX_ACCESSES = 64, MAX_TESTS = 32 };

typedef struct {
  const ad_sweep *a, *b;
} pair;

typedef struct {
  ad_context *ad;
  ir_inst *loop;
  VEC(ad_sweep) sweeps;
  ir_list scattered; // reads whose addresses aren't affine
  ir_list variables; // the accesses of them
  VEC(pair) tests;
  bool has_totals;
} plan;

static bool writes(const ir_inst *access) { return !access->type; }

// It adds to the same place in every iteration, so its terms can be summed in a register.
static bool is_total(const ad_sweep *s) { return s->inst->op == IR_T_ADD_TO && !s->address.stride; }

static bool add_access(plan *p, ir_inst *inst) {
  const bool linear = ir_accesses_tangent(inst);
  ad_sweep sweep = {.inst = inst};
  if (inst->op == IR_GET || inst->op == IR_SET || (linear && inst->operands[0]->op == IR_VARIABLE)) {
    VEC_PUSH(p->ad->pool, p->variables, inst);
    return true;
  }
  if (!linear && inst->op != IR_LOAD && inst->op != IR_STORE && inst->op != IR_T_RESTORE) return false;
  if (inst->flags & IR_SIDE_EFFECT || p->sweeps.count + p->scattered.count == MAX_ACCESSES) return false;
  if (!ad_match_affine(inst->operands[0], p->loop, &sweep.address)) {
    VEC_PUSH(p->ad->pool, p->scattered, inst);
    return !writes(inst);
  }
  VEC_PUSH(p->ad->pool, p->sweeps, sweep);
  p->has_totals |= is_total(&sweep);
  return !is_total(&sweep) || (ir_is(inst->operands[1], true) && ir_is_float(inst->operands[2]->type));
}

static bool is_same(const ad_context *ad, const ad_sweep *a, const ad_sweep *b) {
  return ad_differ_by_constant(&a->address, &b->address) && a->address.constant == b->address.constant &&
         ad_bytes_accessed(ad, a->inst) == ad_bytes_accessed(ad, b->inst);
}

// `a` is `b`, or comes before it. False if they are sure to stand in the way.
static bool add_pair(plan *p, const ad_sweep *a, const ad_sweep *b) {
  if (!(writes(a->inst) || writes(b->inst)) || !ad_may_overlap(a->inst->space, b->inst->space)) return true;
  // A total is added after its stretch. That may pass other additions, but nothing else of its own iteration.
  if (is_total(a)) return b->inst->op == IR_T_ADD_TO;
  if (is_total(b) && a->inst->op == IR_T_ADD_TO) return true;
  if (ad_differ_by_constant(&a->address, &b->address))
    return !ad_meet_across_iterations(p->ad, a->inst, b->inst, p->loop);
  VEC_EACH (known, p->tests)
    if ((is_same(p->ad, known.a, a) && is_same(p->ad, known.b, b)) ||
        (is_same(p->ad, known.a, b) && is_same(p->ad, known.b, a)))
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
  for (const ad_sweep *b = p->sweeps.at; b != p->sweeps.at + p->sweeps.count; b++) {
    if (is_total(b) && !is_always_run(b->inst, p->loop)) return false;
    for (const ad_sweep *a = p->sweeps.at; a <= b; a++)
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
  map copies = {0};
  map_put(ad->pool, &copies, ir_index(p->loop), ir_i64(ad, 0));
  addition->operands[0] = ad_copy_slice(ad, addition->operands[0], p->loop->regions[0], &copies);
  addition->operands[2] = ir_t_get(ad, sum);
  ir_insert(ad, addition);
}

// The stretches keep the order that the iterations had.
static void cut_into_stretches(const plan *p) {
  ad_context *ad = p->ad;
  ir_inst *loop = p->loop, *count = loop->operands[0], *longest = NULL, *left = ir_variable(ad, ad->i64);
  ir_before(ad, loop);
  VEC_EACH (test, p->tests) {
    ir_inst *run = ad_independent_run(ad, test.a, test.b, count);
    longest = longest ? ir_least(ad, longest, run) : run;
  }
  ir_set(ad, left, count);
  ir_loop(ad, NULL)->region_flags = IR_LEAVE_SCALAR;
  ir_inst *before = ir_get(ad, left), *length = loop->operands[0] = ir_least(ad, longest, before),
          *after = ir_binary(ad, LLVMSub, before, length);
  ir_inst *first = loop->region_flags & IR_DESCENDING ? after : ir_binary(ad, LLVMSub, count, before);
  ir_remove(loop);
  ir_insert(ad, loop);
  ir_set(ad, left, after);
  IR_EMIT(ad, IR_CONTINUE, NULL, ir_is_set(ad, after));
  ir_shift_index(ad, loop, first);
}

static void free_iterations(ad_context *ad, ir_inst *loop) {
  plan p = {.ad = ad, .loop = loop};
  if (!make_plan(&p)) return;
  if (p.tests.count) cut_into_stretches(&p);
  VEC_EACH (sweep, p.sweeps)
    if (is_total(&sweep)) sum_in_register(&p, sweep.inst);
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
