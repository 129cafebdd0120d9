// Runs the linear operations on coefficients: how much of one chosen variable each value holds.
#include "ad/loops/sums.h"

// Beyond these a loop is simply not known to be a sum.
enum { MAX_VARIABLES = 48, MAX_STEPS = 20000 };

// Null is none of it. Otherwise it is `step` applied to `before`, or one of these three.
typedef struct coefficient {
  ir_inst *step;
  const struct coefficient *before;
} coefficient;
// Only the variables of a loop's own phis carry anything into an iteration. The others are set before they
// are read.
static const coefficient one, unknown, unset;

typedef struct {
  const ir_inst *variable;
  const coefficient *holds;
} binding;
typedef VEC(binding) state;

typedef struct {
  ad_context *ad;
  map values;
  const ir_inst *sink;
  size_t steps;
  bool failed;
} tracer;

static const coefficient *lookup(const state *s, const ir_inst *variable) {
  VEC_EACH (b, *s)
    if (b.variable == variable) return b.holds;
  return NULL;
}

static void bind(tracer *t, state *s, const ir_inst *variable, const coefficient *holds) {
  size_t i = 0;
  while (i < s->count && s->at[i].variable != variable) i++;
  if (i < s->count)
    s->at[i].holds = holds;
  else if (holds)
    VEC_PUSH(t->ad->pool, *s, ((binding){variable, holds}));
  t->failed |= s->count > MAX_VARIABLES;
}

static state copy(const tracer *t, const state *s) {
  state other = {0};
  VEC_EACH (b, *s) VEC_PUSH(t->ad->pool, other, b);
  return other;
}

// Returns whether `s` changed.
static bool join(tracer *t, state *s, const state *other) {
  bool changed = false;
  for (int side = 0; side < 2; side++)
    VEC_EACH (b, *(side ? other : s)) {
      const coefficient *mine = lookup(s, b.variable), *theirs = lookup(other, b.variable);
      const coefficient *both = mine == theirs || theirs == &unset ? mine
                                : mine == &unset                   ? theirs
                                                                   : &unknown;
      changed |= both != mine;
      bind(t, s, b.variable, both);
    }
  return changed;
}

static const coefficient *of(const tracer *t, const ir_inst *value) { return map_get(&t->values, value); }
static const coefficient *sum_of(const coefficient *a, const coefficient *b) {
  return a && b ? &unknown : a ? a : b;
}

static const coefficient *evaluate(const tracer *t, ir_inst *inst) {
  const coefficient *first = inst->count ? of(t, inst->operands[0]) : NULL;
  if (inst->op == IR_T_ADD) {
    const ir_inst *a = inst->operands[0], *b = inst->operands[1];
    const bool select = a->op == IR_T_GATE && b->op == IR_T_GATE && a->operands[1] == b->operands[1] &&
                        a->open_when != b->open_when;
    return select && of(t, a->operands[0]) == of(t, b->operands[0]) ? of(t, a->operands[0])
                                                                    : sum_of(first, of(t, b));
  }
  if (!first || first == &unknown || (inst->op != IR_T_SCALE && inst->op != IR_T_CONVERT))
    return first ? &unknown : NULL;
  coefficient *next = POOL_NEW(t->ad->pool, coefficient);
  *next = (coefficient){inst, first};
  return next;
}

static void run(tracer *t, state *s, ir_inst *first);

static void run_regions(tracer *t, state *s, const ir_inst *inst) {
  state other = copy(t, s);
  run(t, s, inst->regions[0]->first);
  if (inst->op == IR_IF) {
    run(t, &other, inst->regions[1]->first);
    join(t, s, &other);
  }
  while (inst->op == IR_LOOP && !t->failed && join(t, &other, s)) {
    *s = copy(t, &other);
    run(t, s, inst->regions[0]->first);
  }
}

static void run_access(tracer *t, state *s, ir_inst *inst) {
  const ir_inst *place = inst->operands[0];
  const bool tracked = place->op == IR_VARIABLE || place == t->sink;
  const coefficient *old = tracked ? lookup(s, place) : NULL,
                    *value = inst->count > 2 ? of(t, inst->operands[2]) : NULL;
  t->failed |= (old == &unset && inst->op != IR_T_STORE) || (value && !tracked);
  if (inst->op == IR_T_LOAD)
    map_put(t->ad->pool, &t->values, inst, (void *)old);
  else if (tracked)
    bind(t, s, place, inst->op == IR_T_STORE ? value : sum_of(old, value));
}

static void run(tracer *t, state *s, ir_inst *first) {
  for (ir_inst *inst = first; inst && !t->failed; inst = inst->next) {
    t->failed = ++t->steps > MAX_STEPS || inst->op == IR_CALL || inst->op == IR_T_CALL;
    if (inst->regions[0])
      run_regions(t, s, inst);
    else if (inst->op == IR_T_LOAD || inst->op == IR_T_STORE || inst->op == IR_T_ADD_TO)
      run_access(t, s, inst);
    else if (inst->linear && inst->type)
      map_put(t->ad->pool, &t->values, inst, (void *)evaluate(t, inst));
  }
}

static const ir_inst *variable_of(const ir_inst *inst) {
  return inst->linear && inst->count && inst->operands[0]->op == IR_VARIABLE ? inst->operands[0] : NULL;
}

static bool contains(const ir_list *list, const ir_inst *inst) {
  VEC_EACH (item, *list)
    if (item == inst) return true;
  return false;
}

// Every variable that the loop writes starts unset. Those that it reads first are the candidates.
static state initial_state(tracer *t, const ir_inst *loop, ir_list *carried) {
  state s = {0};
  ir_list read = {0};
  IR_WALK (inst, loop->regions[0]) {
    t->failed |= inst->op == IR_CALL || inst->op == IR_T_CALL;
    if (!variable_of(inst) || t->failed) continue;
    if (inst->op != IR_T_LOAD)
      bind(t, &s, inst->operands[0], &unset);
    else if (!lookup(&s, inst->operands[0]) && !contains(&read, inst->operands[0]))
      VEC_PUSH(t->ad->pool, read, inst->operands[0]);
  }
  VEC_EACH (variable, read)
    if (lookup(&s, variable)) VEC_PUSH(t->ad->pool, *carried, variable);
  return s;
}

// Variables are set before they are read, so a read outside the loop is of the loop's value only if it comes
// after.
static bool is_read_later(const ir_inst *loop, const state *written, const ir_list *sums) {
  const ir_region *body = loop->parent;
  while (body->owner) body = body->owner->parent;
  const ir_inst *last = loop;
  while (last->regions[0] && (last->regions[0]->last || (last->regions[1] && last->regions[1]->last)))
    last = last->regions[1] && last->regions[1]->last ? last->regions[1]->last : last->regions[0]->last;
  size_t steps = 0;
  for (const ir_inst *inst = ir_walk(last, body); inst; inst = ir_walk(inst, body))
    if (++steps > MAX_STEPS ||
        (inst->op == IR_T_LOAD && lookup(written, inst->operands[0]) && !contains(sums, inst->operands[0])))
      return true;
  return false;
}

bool ad_find_sums(ad_context *ad, ir_inst *loop, ir_list *sums) {
  tracer t = {.ad = ad};
  const state written = initial_state(&t, loop, sums);

  for (size_t i = 0; i < sums->count && !t.failed; i++) {
    state s = copy(&t, &written);
    for (size_t k = 0; k < sums->count; k++) bind(&t, &s, sums->at[k], k == i ? &one : NULL);
    run(&t, &s, loop->regions[0]->first);
    for (size_t k = 0; k < sums->count; k++) t.failed |= lookup(&s, sums->at[k]) != (k == i ? &one : NULL);
  }
  return !t.failed && (written.count == sums->count || !is_read_later(loop, &written, sums));
}

bool ad_follow_sum(ad_context *ad, ir_inst *loop, ir_inst *sum, const ir_region *within, const ir_inst *sink,
                   ir_list *steps) {
  tracer t = {.ad = ad, .sink = sink};
  state s = {0};
  bind(&t, &s, sum, &one);
  // The loop has run, so the other sides of the branches around it haven't.
  for (const ir_inst *from = loop; from; from = from->parent == within ? NULL : from->parent->owner)
    run(&t, &s, from->next);
  const coefficient *c = lookup(&s, sink);
  for (; c && c->step; c = c->before) VEC_PUSH(ad->pool, *steps, c->step);
  return !t.failed && c == &one;
}
