// Runs the linear operations on coefficients: how much of one chosen variable each value holds.
#include "ad/loops/sums.h"

// Beyond these a loop is simply not known to be a sum.
enum { MAX_VARIABLES = 48, MAX_STEPS = 20000 };

typedef ad_coefficient coefficient;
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
  ir_list sinks;
  size_t steps;
  bool failed;
} tracer;

static binding *binding_of(const state *s, const ir_inst *variable) {
  for (size_t i = 0; i < s->count; i++)
    if (s->at[i].variable == variable) return &s->at[i];
  return NULL;
}

static const coefficient *lookup(const state *s, const ir_inst *variable) {
  return binding_of(s, variable) ? binding_of(s, variable)->holds : NULL;
}

static void bind(tracer *t, state *s, const ir_inst *variable, const coefficient *holds) {
  binding *b = binding_of(s, variable);
  if (b)
    b->holds = holds;
  else if (holds)
    VEC_PUSH(t->ad->pool, *s, ((binding){variable, holds}));
  t->failed |= s->count > MAX_VARIABLES;
}

static state copy(const tracer *t, const state *s) {
  state other = {0};
  VEC_EACH (b, *s) VEC_PUSH(t->ad->pool, other, b);
  return other;
}

static const coefficient *combine(const tracer *t, ir_inst *step, const coefficient *before,
                                  const coefficient *other) {
  if (!step || before == &unknown || other == &unknown) return &unknown;
  coefficient *next = POOL_NEW(t->ad->pool, coefficient);
  *next = (coefficient){step, before, other};
  return next;
}

// The two are the sides of `branch`, or if that is null the ways into a loop. Returns whether `s` changed.
static bool join(tracer *t, state *s, const state *other, ir_inst *branch) {
  bool changed = false;
  VEC_EACH (b, *other)
    if (!binding_of(s, b.variable)) VEC_PUSH(t->ad->pool, *s, ((binding){b.variable, NULL}));
  VEC_EACH (b, *s) {
    const coefficient *mine = b.holds, *theirs = lookup(other, b.variable);
    const coefficient *both = mine == theirs || theirs == &unset ? mine
                              : mine == &unset                   ? theirs
                                                                 : combine(t, branch, mine, theirs);
    changed |= both != mine;
    bind(t, s, b.variable, both);
  }
  return changed;
}

static const coefficient *of(const tracer *t, const ir_inst *value) { return map_get(&t->values, value); }
static const coefficient *sum_of(const tracer *t, ir_inst *step, const coefficient *a, const coefficient *b) {
  return a && b ? combine(t, step, a, b) : a ? a : b;
}

static const coefficient *evaluate(const tracer *t, ir_inst *inst) {
  const coefficient *first = inst->count ? of(t, inst->operands[0]) : NULL;
  if (inst->op == IR_T_ADD) {
    const ir_inst *a = inst->operands[0], *b = inst->operands[1];
    const bool select = a->op == IR_T_GATE && b->op == IR_T_GATE && a->operands[1] == b->operands[1] &&
                        a->open_when != b->open_when;
    return select && of(t, a->operands[0]) == of(t, b->operands[0]) ? of(t, a->operands[0])
                                                                    : sum_of(t, inst, first, of(t, b));
  }
  return first ? combine(t, ir_combines_tangents(inst) ? inst : NULL, first, NULL) : NULL;
}

static void run(tracer *t, state *s, ir_inst *first);

static void run_regions(tracer *t, state *s, ir_inst *inst) {
  state other = copy(t, s);
  run(t, s, inst->regions[0]->first);
  if (inst->op == IR_IF) {
    run(t, &other, inst->regions[1]->first);
    join(t, s, &other, inst);
  }
  while (inst->op == IR_LOOP && !t->failed && join(t, &other, s, NULL)) {
    *s = copy(t, &other);
    run(t, s, inst->regions[0]->first);
  }
}

static bool contains(const ir_list *list, const ir_inst *inst) {
  VEC_EACH (item, *list)
    if (item == inst) return true;
  return false;
}

static void run_access(tracer *t, state *s, ir_inst *inst) {
  const ir_inst *place = inst->operands[0];
  const bool tracked = place->op == IR_VARIABLE || contains(&t->sinks, place);
  const coefficient *old = tracked ? lookup(s, place) : NULL,
                    *value = inst->count > 2 ? of(t, inst->operands[2]) : NULL;
  t->failed |= (old == &unset && inst->op != IR_T_STORE) || (value && !tracked);
  if (inst->op == IR_T_LOAD)
    map_put(t->ad->pool, &t->values, inst, (void *)old);
  else if (tracked)
    bind(t, s, place, inst->op == IR_T_STORE ? value : sum_of(t, inst, old, value));
}

static void run(tracer *t, state *s, ir_inst *first) {
  for (ir_inst *inst = first; inst && !t->failed; inst = inst->next) {
    t->failed = ++t->steps > MAX_STEPS || inst->op == IR_T_CALL;
    for (unsigned i = 0; inst->op == IR_CALL && i < inst->count; i++)
      t->failed |= of(t, inst->operands[i]) != NULL;
    if (inst->regions[0])
      run_regions(t, s, inst);
    else if (inst->op == IR_T_LOAD || inst->op == IR_T_STORE || inst->op == IR_T_ADD_TO)
      run_access(t, s, inst);
    else if (inst->linear && inst->type && inst->op != IR_RESULT)
      map_put(t->ad->pool, &t->values, inst, (void *)evaluate(t, inst));
  }
}

static const ir_inst *variable_of(const ir_inst *inst) {
  return inst->linear && inst->count && inst->operands[0]->op == IR_VARIABLE ? inst->operands[0] : NULL;
}

// Every variable that the loop writes starts unset. Those that it reads first are the candidates.
static state initial_state(tracer *t, const ir_inst *loop, ir_list *carried) {
  state s = {0};
  ir_list read = {0};
  IR_WALK (inst, loop->regions[0]) {
    t->failed |= inst->op == IR_T_CALL;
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

bool ad_follow_tangent(ad_context *ad, const ir_inst *from, const ir_inst *source, const ir_region *within,
                       const ir_list *sinks, const coefficient **shares) {
  tracer t = {.ad = ad, .sinks = *sinks};
  state s = {0};
  if (source->op == IR_VARIABLE)
    bind(&t, &s, source, &one);
  else
    map_put(ad->pool, &t.values, source, (void *)&one);
  // It has run, so the other sides of the branches around it haven't.
  for (; from; from = from->parent == within ? NULL : from->parent->owner) run(&t, &s, from->next);
  VEC_EACH_INDEXED (sink, i, *sinks) {
    shares[i] = of(&t, sink) ? of(&t, sink) : lookup(&s, sink);
    t.failed |= shares[i] == &unknown;
  }
  return !t.failed;
}
