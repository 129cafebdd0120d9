// Follows values back through variables and memory, without regard to order.
#include "ad/points/nearby.h"

enum { MAX_DEPTH = 3, MAX_WRITES = 32 };

// The variable or the cell that a GET, SET, LOAD or STORE touches; otherwise null.
static const void *place_of(const ad_points *p, const ir_inst *inst) {
  if (inst->op == IR_GET || inst->op == IR_SET) return inst->operands[0];
  if ((inst->op != IR_LOAD && inst->op != IR_STORE) || inst->flags & IR_NO_RETURN ||
      !ad_node_of(p->ad, inst->operands[0]))
    return NULL;
  return ad_cell_of(p->ad, inst->operands[0], inst->type ? inst->type : inst->operands[1]->type);
}

void pt_file_under(pool *pool, map *lists, const void *key, ir_inst *inst) {
  ir_list *list = map_get(lists, key);
  if (!list) map_put(pool, lists, key, list = POOL_NEW(pool, ir_list));
  VEC_PUSH(pool, *list, inst);
}

static void note_decision(ad_points *p, ir_inst *branch, const ir_inst *value, int depth) {
  if (ir_is_float(value->type)) return;
  if (value->op == IR_GET) map_put(p->ad->pool, &p->decisions, value->operands[0], branch);
  for (unsigned i = 0; depth && ir_can_move(value) && i < value->count; i++)
    note_decision(p, branch, value->operands[i], depth - 1);
}

void pt_survey(ad_points *p) {
  pool *pool = p->ad->pool;
  AD_WALK_RETURNING (inst, p->ad) {
    if (inst->op == IR_IF) note_decision(p, inst, inst->operands[0], MAX_DEPTH);
    if (inst->op == IR_GET) pt_file_under(pool, &p->reads, inst->operands[0], inst);
    if (!inst->type && place_of(p, inst)) pt_file_under(pool, &p->writes, place_of(p, inst), inst);
    if (pt_is_float_test(inst)) ir_set_note(&p->uses, inst, POOL_NEW(pool, ir_list));
    for (unsigned i = 0; i < inst->count; i++) {
      ir_list *uses = ir_note(&p->uses, inst->operands[i]);
      if (uses) VEC_PUSH(pool, *uses, inst);
    }
  }
}

static ir_list writes_behind(const ad_points *p, const ir_inst *read) {
  const ir_list *writes = place_of(p, read) ? map_get(&p->writes, place_of(p, read)) : NULL;
  return writes && writes->count <= MAX_WRITES ? *writes : (ir_list){0};
}

static bool is_read(const ir_inst *value) { return value->op == IR_LOAD || value->op == IR_GET; }

static bool may_be_same(const ad_points *p, const ir_inst *a, const ir_inst *b) {
  if (a->op == IR_CONSTANT && b->op == IR_CONSTANT) return a == b;
  if (!pt_varies(p, a) || !pt_varies(p, b)) return pt_varies(p, a) == pt_varies(p, b);
  const ir_list writes = writes_behind(p, b);
  VEC_EACH (write, writes)
    if (write->operands[1] == a) return true;
  return pt_is_same(a, b) || (is_read(a) && is_read(b));
}

static bool is_shortcut(const ad_points *, const ir_inst *test, int depth);

// Whether a condition has this outcome only where some shortcut's equality holds.
static bool is_special(const ad_points *p, const ir_inst *test, bool outcome, int depth) {
  if (!depth || test->type != p->ad->i1) return false;
  if (ir_is_binary(test, LLVMXor) && ir_is(test->operands[1], true))
    return is_special(p, test->operands[0], !outcome, depth);
  if (pt_is_conjunction(test) || pt_is_disjunction(test)) {
    const ir_inst *other = test->operands[test->op == IR_SELECT && !pt_is_conjunction(test) ? 2 : 1];
    const bool first = is_special(p, test->operands[0], outcome, depth - 1);
    return first == (pt_is_conjunction(test) == outcome) ? first : is_special(p, other, outcome, depth - 1);
  }
  return is_shortcut(p, test, depth - 1) &&
         outcome == (test->predicate == LLVMRealOEQ || test->predicate == LLVMRealUEQ);
}

// Whether the first or the second arm of a choice is a shortcut's own, and so holds at no points around.
static bool is_special_arm(const ad_points *p, const ir_inst *choice, bool is_first, int depth) {
  return is_special(p, choice->operands[0], is_first, depth);
}

static bool is_in_special_arm(const ad_points *p, const ir_inst *inst, int depth) {
  const ir_inst *owner = inst->parent->owner;
  return owner && owner->op == IR_IF && is_special_arm(p, owner, inst->parent == owner->regions[0], depth);
}

// Whether `value` may be a copy of `other` all over a neighbourhood, as a maximum is of one of its operands.
static bool may_copy(const ad_points *p, const ir_inst *value, const ir_inst *other, int depth) {
  ir_inst *pair[2] = {0};
  if (value->op == IR_SELECT) pair[0] = value->operands[1], pair[1] = value->operands[2];
  for (int i = 0; i < 2 && (pair[0] || pt_is_extremum(value, pair)); i++)
    if ((may_be_same(p, pair[i], other) || (depth && may_copy(p, pair[i], other, depth - 1))) &&
        !(value->op == IR_SELECT && is_special_arm(p, value, !i, depth)))
      return true;
  const ir_list writes = writes_behind(p, value);
  VEC_EACH (write, writes) {
    const bool is_chosen = value->op == IR_GET && write->id < value->id && write->parent != value->parent;
    const bool copies = (is_chosen && write->operands[1] == other && pt_varies(p, other)) ||
                        (depth && may_copy(p, write->operands[1], other, depth - 1));
    if (copies && !is_in_special_arm(p, write, depth)) return true;
  }
  return false;
}

static bool is_gap(const ir_inst *inst, const ir_inst *a, const ir_inst *b) {
  bool has_a = false, has_b = b->op == IR_CONSTANT;
  for (unsigned i = 0; inst->op == IR_MATH && i < inst->count; i++)
    has_a |= inst->operands[i] == a, has_b |= inst->operands[i] == b && pt_is_math(inst, "sub");
  return has_a && has_b;
}

static bool computes_gap(const ir_inst *inst, const ir_inst *test, int depth) {
  if (is_gap(inst, test->operands[0], test->operands[1])) return true;
  for (int i = 0; i < 2 && inst->regions[i]; i++)
    IR_WALK (inner, inst->regions[i])
      if (is_gap(inner, test->operands[0], test->operands[1])) return true;
  for (unsigned i = 0; depth && (inst->op == IR_MATH || inst->op == IR_SELECT) && i < inst->count; i++)
    if (computes_gap(inst->operands[i], test, depth - 1)) return true;
  return false;
}

// An arm that is a formula in the operands' difference, as in `v == top ? 1 : exp(v - top)`, is right even
// where they stay equal.
static bool has_general_formula(const ad_points *p, const ir_inst *test) {
  const ir_list *uses = ir_note(&p->uses, test);
  VEC_EACH (use, *uses)
    if (use->type == p->ad->i1 ? test->operands[1]->op != IR_CONSTANT : !computes_gap(use, test, MAX_DEPTH))
      return false;
  return true;
}

static bool is_shortcut(const ad_points *p, const ir_inst *test, int depth) {
  if (!pt_is_float_test(test)) return false;
  const int predicate = test->predicate;
  if (predicate != LLVMRealOEQ && predicate != LLVMRealUEQ && predicate != LLVMRealONE &&
      predicate != LLVMRealUNE)
    return false;
  const ir_inst *a = test->operands[0], *b = test->operands[1];
  if (a == b || pt_is_real(b, __builtin_inf()) || pt_is_real(b, -__builtin_inf())) return false;
  if (!pt_varies(p, a) && !pt_varies(p, b)) return false;
  return !(may_copy(p, a, b, depth) || may_copy(p, b, a, depth)) || has_general_formula(p, test);
}

bool pt_is_shortcut(const ad_points *p, const ir_inst *test) { return is_shortcut(p, test, MAX_DEPTH); }

bool pt_is_in_special_arm(const ad_points *p, const ir_inst *inst) {
  return is_in_special_arm(p, inst, MAX_DEPTH);
}

bool pt_is_flag(const ad_points *p, const ir_inst *variable) {
  const ir_list *reads = map_get(&p->reads, variable);
  return reads && variable->type == p->ad->i1 && !LLVMIsAPHINode(reads->at[0]->origin);
}

bool pt_is_stored_root(const ad_points *p, const ir_inst *read) {
  const ir_list writes = writes_behind(p, read);
  bool any = false;
  VEC_EACH (write, writes) {
    const bool is_root = pt_is_math(write->operands[1], "sqrt cbrt acos");
    if (!is_root && pt_varies(p, write->operands[1])) return false;
    any |= is_root;
  }
  return any;
}

// Steering

typedef struct {
  ad_points *p;
  // From a place to the region outside which its contents are steered, or to `everywhere`.
  map scopes;
  bool changed;
} steering;

static const ir_region everywhere;

static bool is_marked(const ad_points *p, const ir_inst *inst) { return ir_note(&p->steered, inst) != NULL; }

static void mark(steering *s, ir_inst *inst) {
  s->changed |= !is_marked(s->p, inst);
  ir_set_note(&s->p->steered, inst, inst);
}

// Compilers compute one value in both arms of a branch.
static bool is_always_same(const ad_points *p, const ir_inst *write) {
  const ir_list writes = write->op == IR_SET ? writes_behind(p, write) : (ir_list){0};
  VEC_EACH (other, writes)
    if (!pt_is_same(other->operands[1], write->operands[1])) return false;
  return writes.count;
}

static bool is_converted(const ir_inst *value, int depth) {
  if (value->op == IR_CAST && ir_is_float(value->operands[0]->type)) return !ir_is_float(value->type);
  for (unsigned i = 0; depth && ir_can_move(value) && i < value->count; i++)
    if (is_converted(value->operands[i], depth - 1)) return true;
  return false;
}

// Integers that comparisons have put in memory, such as pivots or a sparse pattern, are valid as they stand.
static void note_write(steering *s, const ir_inst *write) {
  if (write->op == IR_STORE && !is_converted(write->operands[1], 2 * MAX_DEPTH)) return;
  const ir_region *scope = write->parent, *known = map_get(&s->scopes, place_of(s->p, write));
  // Outside loops, a branch only chooses among values that are each in range, unless it is a search.
  const bool ignores_branches =
      is_always_same(s->p, write) || (!write->parent->loops && !ir_is_number(write->operands[1], NULL));
  while (scope->owner && (!is_marked(s->p, scope->owner) || (ignores_branches && scope->owner->op == IR_IF)))
    scope = scope->owner->parent;
  if (is_marked(s->p, write->operands[1]))
    scope = &everywhere;
  else if (!scope->owner)
    return;
  if (known == &everywhere || (known && ir_encloses(scope, known))) return;
  if (known && !ir_encloses(known, scope)) scope = &everywhere;
  map_put(s->p->ad->pool, &s->scopes, place_of(s->p, write), (void *)scope);
  s->changed = true;
}

static void steer(steering *s, ir_inst *inst) {
  const void *place = place_of(s->p, inst);
  const ir_region *scope = place && inst->type ? map_get(&s->scopes, place) : NULL;
  bool steered = pt_varies(s->p, inst) || (scope && !ir_encloses(scope, inst->parent));
  for (unsigned i = 0; i < inst->count; i++) steered |= is_marked(s->p, inst->operands[i]);
  if (steered) mark(s, inst->op == IR_CONTINUE ? inst->parent->owner : inst);
  if (place && !inst->type) note_write(s, inst);
  for (size_t i = 0; ir_calls(inst, AD_CALLS_DEFINED) && i < inst->callee->parameters.count; i++)
    if (is_marked(s->p, inst->operands[i])) mark(s, inst->callee->parameters.at[i]);
}

bool pt_is_steered(ad_points *p, const ir_inst *value) {
  for (steering s = {p, .changed = !p->has_steering}; s.changed;) {
    s.changed = false;
    AD_WALK_RETURNING (inst, p->ad) steer(&s, inst);
  }
  p->has_steering = true;
  return is_marked(p, value);
}
