// Gives a trial to each IF that may go the other way nearby:
//
//     if (it does) { the trial }
//     the IF, as it was
//     if (the trial got to its end) { each result that agrees takes the trial's derivative }
//
// So the usual path only gains the two tests. The lifter makes flags of early returns and of `&&`, which
// leaves the general code after the IF rather than in it. A trial then goes on as far as those flags are
// read.
#include "ad/points/trial.h"

#include <limits.h>

enum { FAILURE_DISCOUNT = 16 }; // a trial that is thrown away takes only the time to build it

typedef struct {
  ad_points *p;
  ir_inst *branch, *last; // the span: `last` is the IF, or follows it or something around it
  const ad_nearby *nearby;
  int general; // the arm that is taken nearby, or -1 if only the run can tell
} shortcut;

// Positions are those from before this pass added any trial.
static unsigned last_read(const ad_points *p, const ir_inst *variable) {
  const ir_list *reads = map_get(&p->reads, variable);
  return reads ? reads->at[reads->count - 1]->position : 0;
}

// The last IF, up to `limit`, that is decided by a flag or an integer that the construct sets.
static unsigned reach_of(const ad_points *p, const ir_inst *construct, unsigned limit) {
  unsigned reach = 0;
  for (int i = 0; i < 2 && construct->regions[i]; i++)
    IR_WALK (inst, construct->regions[i]) {
      const ir_inst *decided = inst->op == IR_SET ? map_get(&p->decisions, inst->operands[0]) : NULL;
      if (decided && decided->position > reach && decided->position <= limit) reach = decided->position;
    }
  return reach;
}

// A trial follows the code out of a loop only if the IF itself leaves it.
static unsigned limit_of(const shortcut *s) {
  const ir_inst *loop = ir_enclosing_loop(s->branch);
  bool leaves = false;
  for (int i = 0; loop && i < 2; i++)
    IR_EACH (inst, s->branch->regions[i])
      leaves |= inst->op == IR_SET && pt_is_flag(s->p, inst->operands[0]) &&
                last_read(s->p, inst->operands[0]) > loop->end;
  if (leaves) loop = ir_enclosing_loop(loop);
  return loop ? loop->end : UINT_MAX;
}

static ir_inst *successor(const ir_inst *inst) {
  return inst->next && inst->next->op != IR_CONTINUE ? inst->next : inst->parent->owner;
}

static bool writes(const ir_inst *construct) {
  for (int i = 0; i < 2 && construct->regions[i]; i++)
    IR_EACH (inst, construct->regions[i])
      if (writes(inst)) return true;
  return ir_effects(construct) & (IR_WRITES | IR_CALLS);
}

// A span ends before a result is read where the code after it could use that. It takes in the merges of the
// trials within it, each of which is a GET and an IF.
static ir_inst *end_of_span(const shortcut *s) {
  const unsigned limit = limit_of(s);
  ir_inst *last = s->branch;
  bool has_written = writes(last);
  for (unsigned reach = reach_of(s->p, last, limit);;) {
    ir_inst *next = successor(last);
    const bool merges = next && next->op == IR_GET && map_get(&s->p->trials, next);
    if (!next || next->op == IR_RETURN || (last->end >= reach && !merges)) return last;
    if ((next->op == IR_GET || (next->op == IR_LOAD && has_written)) && pt_varies(s->p, next)) return last;
    const unsigned further = next == last->next ? reach_of(s->p, next, limit) : 0;
    if (further > reach) reach = further;
    has_written |= next == last->next && writes(next);
    if (merges) next->next->end = last->end;
    last = merges ? next->next : next;
  }
}

// It looks for one number in a table. Any other loop that ends on an equality has converged, and would go on
// for nothing.
static bool is_search(const shortcut *s, const ir_inst *loop) {
  const ir_inst *test = s->nearby->test;
  for (int i = 0; i < 2 && test && pt_is_float_test(test); i++)
    if (test->operands[i]->op == IR_LOAD && test->operands[!i]->position < loop->position) return true;
  return false;
}

// As in `y = general; if (x == 0) y = special;`.
static void keep_what_is_overwritten(ad_trial *t, const ir_region *actual) {
  IR_EACH (inst, actual) {
    if (inst->op == IR_OFFSET && inst->operands[0]->parent != actual && inst->operands[1]->parent != actual)
      pt_copy_instruction(t, inst);
    if (inst->op == IR_STORE && !(inst->flags & IR_SIDE_EFFECT) &&
        pt_copy_of(t, inst->operands[0])->parent != actual)
      pt_keep_what_is_there(t, inst);
  }
}

// Where the real arm leaves a sum as it is, and the general one adds a term.
static void separate_terms(ad_trial *t, const shortcut *s) {
  ad_context *ad = s->p->ad;
  map sums = {0};
  IR_EACH (inst, s->branch->regions[s->general])
    if (inst->op == IR_SET) map_put(ad->pool, &sums, inst->operands[0], inst->operands[1]);
  IR_EACH (inst, s->branch->regions[!s->general]) {
    ir_inst *sum = inst->op == IR_SET ? map_get(&sums, inst->operands[0]) : NULL;
    ir_inst *term = sum ? pt_term_of(ad, pt_copy_of(t, sum), inst->operands[1]) : NULL;
    for (size_t i = 0; term && i < t->variables.count; i++) {
      ad_variable_pair *pair = &t->variables.at[i];
      if (pair->real != inst->operands[0]) continue;
      pair->own = pt_like(ad, ir_variable(ad, term->type), pair->real);
      pair->is_term = true;
      ir_set(ad, pair->own, term);
    }
  }
}

static void copy_span(ad_trial *t, const shortcut *s) {
  ad_context *ad = s->p->ad;
  if (s->general >= 0)
    pt_copy_region(t, s->branch->regions[s->general]);
  else
    pt_copy_instruction(t, s->branch);
  if (s->general >= 0 && !s->nearby->is_tie && !t->refusal) {
    if (s->last == s->branch) separate_terms(t, s);
    keep_what_is_overwritten(t, s->branch->regions[!s->general]);
  }
  for (ir_inst *inst = s->branch; inst != s->last && !t->refusal; inst = successor(inst))
    if (successor(inst) == inst->next)
      pt_copy_instruction(t, inst->next);
    else if (inst->next && is_search(s, successor(inst)))
      pt_finish_loop(t, successor(inst));
    else if (inst->next)
      pt_require(t, ir_not(ad, pt_copy_of(t, inst->next->operands[0])));
}

static bool leaves_loop(const shortcut *s) { return s->last->parent->loops != s->branch->parent->loops; }

// Whether the stores may be frozen

static bool updates_by(const ir_inst *store, const ir_inst *tested) {
  return pt_is_update(store) && pt_depends_on(store->operands[1], tested);
}

static bool only_updates(const ad_points *p, const ir_region *region, const ir_inst *tested) {
  IR_EACH (inst, region) {
    if (ir_calls(inst, AD_CALLS_DEFINED) || (ir_writes_primal(inst) && !updates_by(inst, tested)))
      return false;
    for (int i = 0; i < 2 && inst->regions[i] && !map_get(&p->trials, inst); i++)
      if (!only_updates(p, inst->regions[i], tested)) return false;
  }
  return true;
}

static bool can_freeze(const shortcut *s) {
  if (s->general < 0 || !s->nearby->test || s->nearby->is_tie || leaves_loop(s)) return false;
  IR_EACH (inst, s->branch->regions[!s->general])
    if (writes(inst)) return false;
  for (const ir_inst *inst = s->branch; inst != s->last; inst = successor(inst))
    if (inst->next && !map_get(&s->p->trials, inst->next) && writes(inst->next)) return false;
  return only_updates(s->p, s->branch->regions[s->general], s->nearby->test->operands[0]);
}

// Merging

// It is read after the span, if only by the next iteration of a loop around that.
static bool is_result(const shortcut *s, const ir_inst *variable) {
  const ir_list *reads = map_get(&s->p->reads, variable);
  if (!reads) return false;
  const ir_inst *first = reads->at[0], *loop = ir_enclosing_loop(first);
  return last_read(s->p, variable) > s->last->end ||
         (loop && first->position < s->branch->position && ir_encloses(loop->regions[0], s->last->parent));
}

static void pair_variables(ad_trial *t, ir_inst *inst) {
  if (inst->op == IR_SET && !ir_is_float(inst->operands[0]->type)) pt_pair_variable(t, inst->operands[0]);
  for (int i = 0; i < 2 && inst->regions[i] && !map_get(&t->p->trials, inst); i++)
    IR_EACH (inner, inst->regions[i]) pair_variables(t, inner);
}

// Those that only the real way sets must be compared too.
static void pair_all_variables(ad_trial *t, const shortcut *s) {
  pair_variables(t, s->branch);
  for (const ir_inst *inst = s->branch; inst != s->last; inst = successor(inst))
    if (inst->next) pair_variables(t, inst->next);
}

static bool decides(const shortcut *s, const ir_inst *variable) {
  return pt_is_flag(s->p, variable) || map_get(&s->p->decisions, variable);
}

static bool gives_a_value(const ir_region *region, const ir_inst *variable) {
  IR_WALK (inst, region)
    if (inst->op == IR_SET && inst->operands[0] == variable && !ir_is(inst->operands[1], 0) &&
        !pt_is_real(inst->operands[1], 0))
      return true;
  return false;
}

// The real arm leaves it undefined, as it does a lane that a vectorised loop doesn't load. So it may have the
// trial's very value, for the code that goes on to choose by the same test.
static bool is_left_open(const shortcut *s, const ir_inst *variable) {
  if (s->general < 0 || !is_result(s, variable)) return false;
  const ir_list *reads = map_get(&s->p->reads, variable);
  LLVMValueRef phi = LLVMIsAPHINode(reads->at[0]->origin);
  return phi && LLVMCountIncoming(phi) == 2 &&
         (LLVMIsUndef(LLVMGetIncomingValue(phi, 0)) || LLVMIsUndef(LLVMGetIncomingValue(phi, 1))) &&
         gives_a_value(s->branch->regions[s->general], variable) &&
         !gives_a_value(s->branch->regions[!s->general], variable);
}

// Both ways must go on to the same code. A tie's two ways must agree in everything, as they may be two orders
// of one list, whereas a shortcut may well skip a counter.
static ir_inst *is_comparable(ad_trial *t, const shortcut *s) {
  ad_context *ad = s->p->ad;
  ir_inst *all = s->nearby->is_tie ? pt_stores_agree(t) : ir_bool(ad, true);
  VEC_EACH (pair, t->variables) {
    if (!is_result(s, pair.real) || is_left_open(s, pair.real) ||
        (!s->nearby->is_tie && (!decides(s, pair.real) || map_get(&s->p->settled, pair.real))))
      continue;
    ir_inst *real = ir_freeze(ad, pt_get(ad, pair.real)), *own = ir_freeze(ad, pt_get(ad, pair.own));
    all = pt_and(ad, all,
                 ir_is_float(real->type) ? pt_agree(ad, real, own) : ir_compare(ad, LLVMIntEQ, real, own));
  }
  return all;
}

static bool is_merged(const shortcut *s, const ir_inst *variable) {
  return ir_is_float(variable->type) && pt_carries(s->p, ad_known_slot(s->p->ad, variable)) &&
         is_result(s, variable);
}

static ir_inst *with_term(ad_context *ad, ir_inst *sum, ir_inst *term) {
  ir_inst *formula = pt_add_term_if(ad, sum, term, pt_agree(ad, ir_zero(ad, term->type), term));
  return pt_with_slope_of(ad, sum, pt_like(ad, formula, sum));
}

static ir_inst *merge(ad_trial *t, const shortcut *s) {
  ad_context *ad = s->p->ad;
  ir_after_results(ad, s->last);
  ir_inst *branch = ir_if(ad, ir_get(ad, t->alive));
  ir_if(ad, pt_and(ad, is_comparable(t, s), ir_get(ad, t->regular)));
  VEC_EACH (pair, t->variables) {
    const bool is_open = is_left_open(s, pair.real);
    if (!is_open && !is_merged(s, pair.real)) continue;
    ir_inst *actual = pt_get(ad, pair.real), *own = pt_get(ad, pair.own);
    if (!is_open)
      own = pair.is_term ? with_term(ad, actual, own) : pt_merged(ad, actual, own, ir_bool(ad, true));
    ir_set(ad, pair.real, own);
    t->has_results = true;
  }
  pt_merge_stores(t);
  return branch;
}

static ir_inst *goes_other_way(const shortcut *s) {
  ad_context *ad = s->p->ad;
  ir_inst *actual = s->branch->operands[0], *nearby = s->nearby->value;
  if (s->general < 0) return ir_binary(ad, LLVMXor, actual, nearby);
  return s->general ? pt_and(ad, actual, ir_not(ad, nearby)) : pt_and(ad, ir_not(ad, actual), nearby);
}

// A trial that leaves a loop is made only in the first iteration that asks for it.
static ad_trial try_trial(const shortcut *s) {
  ad_context *ad = s->p->ad;
  ad_trial t = {.p = s->p,
                .test = s->nearby->is_tie ? NULL : s->nearby->test,
                .alive = ir_variable(ad, ad->i1),
                .frozen = can_freeze(s),

                .is_certain = true};
  ad->origin = s->branch->origin;
  ir_before(ad, ir_ancestor_in(s->branch, s->last->parent));
  ir_set(ad, t.alive, ir_bool(ad, false));
  ir_before(ad, s->branch);
  ir_inst *asks = goes_other_way(s);
  if (leaves_loop(s)) asks = pt_and(ad, asks, ir_not(ad, ir_get(ad, t.alive)));
  t.branch = ir_if(ad, asks);
  map_put(ad->pool, &s->p->trials, t.branch, t.branch);
  ir_set(ad, t.alive, ir_bool(ad, true));
  t.regular = pt_start_variable(&t, ir_bool(ad, true));
  copy_span(&t, s);
  pair_all_variables(&t, s);
  ad->origin = s->branch->origin;
  ir_at_end(ad, t.branch->regions[0]);
  pt_undo_stores(&t);
  ir_inst *end = merge(&t, s);
  if (t.refusal || !t.has_results) {
    ir_remove(t.branch), ir_remove(end->previous), ir_remove(end);
    t.size /= FAILURE_DISCOUNT;
    s->p->budget -= t.size < s->p->budget ? t.size : s->p->budget;
    return t;
  }
  s->p->budget -= t.size;

  map_put(ad->pool, &s->p->trials, end, end);
  map_put(ad->pool, &s->p->trials, end->previous, end);
  return t;
}

// The code that a flag leads to may be common to both ways, and have effects. Then the IF alone is tried.
static void follow(shortcut *s) {
  s->last = end_of_span(s);
  map_put(s->p->ad->pool, &s->p->followed, s->branch, s->nearby->value);
  ad_trial t = try_trial(s);
  if (t.refusal && s->last != s->branch) {
    s->last = s->branch;
    const ad_trial shorter = try_trial(s);
    if (!shorter.refusal && shorter.has_results) t = shorter;
  }
  if (t.refusal) map_put(s->p->ad->pool, &s->p->followed, s->branch, NULL);
  const bool is_tie = s->nearby->is_tie;
  if (t.refusal)
    pt_remark(s->p, s->branch, is_tie, "a branch",
              pool_format(s->p->ad->pool, "its own arm stands, and not the %s one, as %s",
                          is_tie ? "other" : "general", t.refusal));
  else if (t.has_results && !is_tie)
    pt_remark(s->p, s->branch, false, "a branch",
              pool_format(s->p->ad->pool,
                          "the derivative follows the general arm, if that is finite and agrees%s%s",
                          t.doubt ? ", but not on the paths where " : "", t.doubt ? t.doubt : ""));
}

void pt_follow_branches(ad_points *p, ir_function *function) {
  ir_list branches = {0};
  IR_WALK (inst, &function->body)
    if (inst->op == IR_IF && ir_note(&p->nearby, inst->operands[0]) && !pt_fails(inst->regions[0]) &&
        !pt_fails(inst->regions[1]))
      VEC_PUSH(p->ad->pool, branches, inst);
  if (!branches.count) return;
  pt_is_steered(p, branches.at[0]); // before any trial is there to be analysed
  ir_number(function);
  for (size_t i = branches.count; i-- > 0;) { // inner ones first
    const ad_nearby *nearby = ir_note(&p->nearby, branches.at[i]->operands[0]);
    follow(&(shortcut){p, branches.at[i], .nearby = nearby,
                       .general = nearby->rises == nearby->falls ? -1 : nearby->falls});
  }
}
