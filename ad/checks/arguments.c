// Compares the addresses that an entry is given, before it has any effect. Equal or null addresses are fine
// where the call doesn't touch that memory, as with an empty array. So a suspicious call first follows those
// of the function's branches that its arguments decide, and is rejected only if the memory is still in reach.
#include "ad/checks/arguments.h"

#include "ad/lift/lift.h"
#include "ad/memory/memory.h"
#include "ad/optimise/simplify.h"

// A pointer among the entry's arguments.
typedef struct pointer {
  ir_inst *value;   // the root's parameter
  ir_inst *touched; // a variable of the check's
  unsigned parameter;
  bool read, written;
  bool filled; // which leaves no mark on the cells
  bool is_companion;
  const struct pointer *primal; // for a shadow
} pointer;

typedef struct {
  ir_inst *condition;
  const pointer *a, *b; // it matters only if the call touches both
  const char *message;
} breach;

typedef struct {
  ad_context *ad;
  VEC(pointer *) pointers;
  map bases;  // from an address to the pointer that it is an offset of
  map copies; // from a value that is known on entry to the check's copy of it
  VEC(breach) breaches;
  bool has_had_effects;
} checker;

ad_arguments ad_list_arguments(ad_context *ad) {
  const ir_function *root = ad_root(ad);
  const unsigned count = LLVMCountParams(root->origin);
  ad_arguments all = {0};
  ir_inst **next = root->parameters.at;
  for (unsigned i = 0; i <= count; i++) {
    LLVMTypeRef type = i < count ? LLVMTypeOf(LLVMGetParam(root->origin, i)) : NULL;
    const bool active = (type ? ad->spec->parameters[i] : ad->spec->result) != AD_CONST;
    ir_inst **companions = active ? POOL_ARRAY(ad->pool, ir_inst *, ad_shadow_count(ad)) : NULL;
    VEC_PUSH(
        ad->pool, all,
        ((ad_argument){next, type ? ad_count_scalars(type) : 0, companions, type && ir_is_pointer(type)}));
    next += all.at[i].count;
  }
  for (unsigned shadow = 0; shadow < ad_shadow_count(ad); shadow++)
    VEC_EACH (argument, all)
      if (argument.companions) argument.companions[shadow] = *next++;
  return all;
}

static void add_parameter(checker *c, ir_function *check, ir_inst *value) {
  map_put(c->ad->pool, &c->copies, value, ir_parameter(c->ad, check, value->type));
}

static const pointer *add_pointer(checker *c, pointer fresh) {
  pointer *p = POOL_NEW(c->ad->pool, pointer);
  *p = fresh;
  p->touched = ir_variable(c->ad, c->ad->i1);
  VEC_PUSH(c->ad->pool, c->pointers, p);
  map_put(c->ad->pool, &c->bases, p->value, p);
  return p;
}

// Returns the function's own scalars, which are the arguments of the order before.
static ir_list add_parameters(checker *c, ir_function *check) {
  const ad_marker *marker = c->ad->request->marker;
  const ad_arguments arguments = ad_list_arguments(c->ad);
  ir_list own = {0};
  VEC_EACH_INDEXED (a, index, arguments) {
    const unsigned number = (unsigned)index;
    for (size_t i = 0; i < a.count; i++) {
      add_parameter(c, check, a.scalars[i]);
      VEC_PUSH(c->ad->pool, own, map_get(&c->copies, a.scalars[i]));
    }
    const pointer *primal = a.is_pointer ? add_pointer(c, (pointer){*a.scalars, .parameter = number}) : NULL;
    for (unsigned i = 0; a.companions && i < ad_shadow_count(c->ad); i++) {
      add_parameter(c, check, a.companions[i]);
      if (!primal || !marker || !marker->runtime_activity)
        add_pointer(c,
                    (pointer){a.companions[i], .parameter = number, .is_companion = true, .primal = primal});
    }
  }
  return own;
}

// The pointer whose memory this operand may let the instruction touch, if any.
static pointer *touched_by(const checker *c, const ir_inst *inst, unsigned operand) {
  const bool only_looks =
      inst->op == IR_OFFSET || inst->op == IR_COMPARE ||
      (inst->op == IR_CAST && !(ad_known_slot(c->ad, inst) && ad_known_slot(c->ad, inst)->addresses));
  return only_looks || inst->flags & IR_NO_RETURN ? NULL : map_get(&c->bases, inst->operands[operand]);
}

static void find_uses(checker *c) {
  IR_WALK (inst, &ad_root(c->ad)->body) {
    void *base = inst->op == IR_OFFSET ? map_get(&c->bases, inst->operands[0]) : NULL;
    if (base) map_put(c->ad->pool, &c->bases, inst, base);
    for (unsigned i = 0; i < inst->count; i++) {
      pointer *p = touched_by(c, inst, i);
      if (!p) continue;
      const bool reads = inst->op == IR_LOAD || (inst->op == IR_COPY && i == 1) ||
                         (inst->op == IR_T_LOAD && !ad_is_reverse(c->ad));
      const bool writes = i == 0 && ir_writes_primal(inst);
      p->read |= !writes;
      p->written |= !reads;
      p->filled |= inst->op == IR_FILL;
    }
  }
}

typedef enum { ANY_USE, READ, ACTIVE_VALUE_READ } conflict;

static bool conflicts(const ad_cell *written, const ad_cell *other, conflict kind) {
  if (kind == ACTIVE_VALUE_READ)
    return written->slot.active && written->slot.kinds & AD_FLOATS && other->read && other->slot.useful;
  return other->read || (kind == ANY_USE && other->written);
}

// If the two pointers were equal, whether what is written through one would be used through the other. They
// may stand for different members of one struct.
static bool writes_under(const checker *c, const pointer *writer, const pointer *other, conflict kind) {
  if (!writer->written || !(other->read || (kind == ANY_USE && other->written))) return false;
  if (writer->filled && kind != ACTIVE_VALUE_READ) return true;
  const ad_ref a = ad_ref_of(c->ad, writer->value), b = ad_ref_of(c->ad, other->value);
  const int64_t period = ad_gcd(a.node->stride, b.node->stride);
  VEC_EACH (first, a.node->cells)
    for (size_t i = 0; first->written && i < b.node->cells.count; i++) {
      const ad_cell *second = b.node->cells.at[i];
      int64_t gap = (second->offset - b.offset) - (first->offset - a.offset);
      if (period) gap = ((gap % period) + period) % period;
      const bool meet = (gap < first->size && -gap < second->size) || (period && period - gap < second->size);
      if (meet && conflicts(first, second, kind)) return true;
    }
  return false;
}

static bool either_writes(const checker *c, const pointer *a, const pointer *b, conflict kind) {
  return writes_under(c, a, b, kind) || writes_under(c, b, a, kind);
}

static ir_inst *is_given(const checker *c, const pointer *p) {
  return ir_is_set(c->ad, map_get(&c->copies, p->value));
}

static ir_inst *are_equal(const checker *c, const pointer *a, const pointer *b) {
  return ir_compare(c->ad, LLVMIntEQ, map_get(&c->copies, a->value), map_get(&c->copies, b->value));
}

static bool is_used(const pointer *p) { return p->read || p->written; }

static void add_breach(checker *c, ir_inst *condition, const pointer *a, const pointer *b,
                       const char *cause) {
  const char *message =
      pool_format(c->ad->pool, "cannot call the derivative of '%s': %s", c->ad->request->function, cause);
  VEC_PUSH(c->ad->pool, c->breaches, ((breach){condition, a, b, message}));
}

static void list_null(checker *c, const pointer *p) {
  ad_context *ad = c->ad;
  const bool is_result = p->parameter == LLVMCountParams(ad_root(ad)->origin);
  ir_inst *missing = ir_not(ad, is_given(c, p));
  // A call that does without an array does without its shadow.
  if (p->primal && ad->spec->parameters[p->parameter] == AD_ACTIVE)
    missing = ir_binary(ad, LLVMAnd, missing, is_given(c, p->primal));
  add_breach(c, missing, p, p,
             pool_format(ad->pool, "the companion of %s is NULL; give it memory, or make it Const",
                         is_result ? "the result" : pool_format(ad->pool, "parameter %u", p->parameter + 1)));
}

// Null pointers stand for arrays that are empty or left out, and share no memory.
static void add_overlap(checker *c, ir_inst *condition, const pointer *a, const pointer *b,
                        const char *cause) {
  ir_inst *either = ir_binary(c->ad, LLVMOr, is_given(c, a), is_given(c, b));
  add_breach(c, ir_binary(c->ad, LLVMAnd, condition, either), a, b, cause);
}

static void list_primals(checker *c, const pointer *a, const pointer *b) {
  const ad_activity *activities = c->ad->spec->parameters;
  const bool a_is_const = activities[a->parameter] == AD_CONST,
             b_is_const = activities[b->parameter] == AD_CONST;
  if (a_is_const != b_is_const && either_writes(c, a, b, ANY_USE))
    add_overlap(
        c, are_equal(c, a, b), a, b,
        pool_format(c->ad->pool,
                    "parameters %u and %u are the same memory, which is written, but only one of them "
                    "is active; make both active, with the same shadow, or pass a copy",
                    a->parameter + 1, b->parameter + 1));
  if (a_is_const && b_is_const && either_writes(c, a, b, ACTIVE_VALUE_READ))
    add_overlap(c, are_equal(c, a, b), a, b,
                pool_format(c->ad->pool,
                            "parameters %u and %u are the same Const memory, and active values are stored "
                            "through one and read through the other; make both active, with the same shadow",
                            a->parameter + 1, b->parameter + 1));
}

// Outputs that the caller doesn't need may share one scratch array.
static void list_shadows(checker *c, const pointer *a, const pointer *b) {
  const ad_activity *activities = c->ad->spec->parameters;
  const bool needed = activities[a->parameter] == AD_ACTIVE && activities[b->parameter] == AD_ACTIVE;
  if (ad_shadow_count(c->ad) > 1 || !either_writes(c, a->primal, b->primal, needed ? ANY_USE : READ)) return;
  ir_inst *primals = are_equal(c, a->primal, b->primal), *shadows = are_equal(c, a, b);
  add_overlap(
      c, ir_binary(c->ad, LLVMXor, primals, shadows), a->primal, b->primal,
      pool_format(c->ad->pool,
                  "parameters %u and %u share either their memory or their shadow, and one is written; "
                  "let them share both or neither",
                  a->parameter + 1, b->parameter + 1));
}

// A tangent that is only read may be any array, even the point itself.
static void list_shadow_and_primal(checker *c, const pointer *shadow, const pointer *primal) {
  if (!(shadow->written &&
        (ad_is_reverse(c->ad) || writes_under(c, shadow->primal, shadow->primal, ANY_USE))) &&
      !writes_under(c, primal, primal, ANY_USE))
    return;
  add_overlap(
      c, are_equal(c, shadow, primal), shadow, primal,
      pool_format(c->ad->pool,
                  "the shadow of parameter %u is the memory of parameter %u; give the shadow memory of "
                  "its own, or make the parameter Const",
                  shadow->parameter + 1, primal->parameter + 1));
}

static void list_breaches(checker *c) {
  VEC_EACH_INDEXED (a, i, c->pointers) {
    if (!is_used(a)) continue;
    if (a->primal) list_null(c, a);
    VEC_EACH_INDEXED (b, index, c->pointers) {
      if (!is_used(b)) continue;
      if (a->primal && !b->is_companion) list_shadow_and_primal(c, a, b);
      if (i < index && a->primal && b->primal) list_shadows(c, a, b);
      if (i < index && !a->is_companion && !b->is_companion) list_primals(c, a, b);
    }
  }
}

static ir_inst *copy_of(const checker *c, ir_inst *value) {
  return value->op == IR_CONSTANT &&
                 (LLVMIsAConstantInt(value->origin) || LLVMIsAConstantFP(value->origin) || ir_is(value, 0))
             ? value
             : map_get(&c->copies, value);
}

// Fortran passes even its sizes by reference, so the first loads count too.
static void copy_if_known(checker *c, ir_inst *inst) {
  bool known = inst->op == IR_LOAD
                   ? !c->has_had_effects && !(inst->flags & IR_SIDE_EFFECT) && !ir_is_pointer(inst->type)
                   : ir_can_move(inst) && inst->op != IR_MATH;
  for (unsigned i = 0; known && i < inst->count; i++) known = copy_of(c, inst->operands[i]) != NULL;
  if (!known) return;
  ir_inst *copy = ir_clone(c->ad, inst);
  copy->space = (ir_space){0};
  for (unsigned i = 0; i < inst->count; i++) copy->operands[i] = copy_of(c, inst->operands[i]);
  map_put(c->ad->pool, &c->copies, inst, copy);
}

// A branch that only the run decides is taken both ways, and a loop once.
static void follow(checker *c, const ir_region *region) {
  ad_context *ad = c->ad;
  map noted = {0};
  IR_EACH (inst, region) {
    for (unsigned i = 0; i < inst->count; i++) {
      pointer *p = touched_by(c, inst, i);
      if (!p || map_get(&noted, p)) continue;
      map_put(ad->pool, &noted, p, p);
      ir_set(ad, p->touched, ir_bool(ad, true));
    }
    copy_if_known(c, inst);
    ir_inst *condition = inst->op == IR_IF ? copy_of(c, inst->operands[0]) : NULL,
            *twin = condition ? ir_if(ad, condition) : NULL;
    c->has_had_effects |= (inst->regions[0] && !twin) ||
                          (ir_traits(inst) & IR_EFFECT && !inst->linear && inst->op != IR_PARAMETER);
    for (int i = 0; i < 2 && inst->regions[i]; i++) {
      if (twin) ir_at_end(ad, twin->regions[i]);
      follow(c, inst->regions[i]);
    }
    if (twin) ir_after(ad, twin);
  }
}

static void reject_if(ad_context *ad, ir_inst *condition, const char *message) {
  ir_inst *branch = ir_if(ad, condition);
  ir_emit(ad, IR_REJECT, NULL, 0, NULL)->text = message;
  ir_after(ad, branch);
}

static void reject_breaches(checker *c) {
  ad_context *ad = c->ad;
  if (!c->breaches.count) return;
  ir_inst *suspicious = ir_bool(ad, false);
  VEC_EACH (b, c->breaches) suspicious = ir_binary(ad, LLVMOr, suspicious, b.condition);
  ir_inst *branch = ir_if(ad, suspicious);
  VEC_EACH (p, c->pointers) ir_set(ad, p->touched, ir_bool(ad, false));
  c->has_had_effects = false;
  follow(c, &ad_root(ad)->body);
  VEC_EACH (b, c->breaches) {
    ir_inst *first = ir_get(ad, b.a->touched),
            *both = ir_binary(ad, LLVMAnd, first, ir_get(ad, b.b->touched));
    reject_if(ad, ir_binary(ad, LLVMAnd, b.condition, both), b.message);
  }
  ir_after(ad, branch);
  c->breaches.count = 0;
}

static ir_inst *unless_part(ad_context *ad, ir_inst *part, adjit_part skipped) {
  return ir_if(ad, ir_compare(ad, LLVMIntNE, part, ir_integer(ad, ad->i32, skipped)));
}

static void check_earlier_order(ad_context *ad, ir_list arguments) {
  VEC_PUSH(ad->pool, arguments, ir_integer(ad, ad->i32, ADJIT_WHOLE));
  ir_inst *call = ir_emit(ad, IR_CALL, NULL, arguments.count, arguments.at);
  call->callee = ad->checks.at[ad->checks.count - 1];
  reject_if(ad, ir_result(ad, call, 0, ad->i1), NULL);
}

void ad_check_arguments(ad_context *ad) {
  if (ad->request->is_callback) return; // its caller is a derivative
  checker c = {.ad = ad};
  ir_function *check = POOL_NEW(ad->pool, ir_function);
  check->is_active = true;
  ad->origin = NULL;
  ir_at_end(ad, &check->body);
  const ir_list own = add_parameters(&c, check);
  ir_inst *part = ir_parameter(ad, check, ad->i32);
  find_uses(&c);

  ir_inst *branch = unless_part(ad, part, ADJIT_REPLAY);
  if (ad->checks.count) check_earlier_order(ad, own);
  list_breaches(&c);
  reject_breaches(&c);
  ir_after(ad, branch);

  // A record has no use for the companions of values, and a replay for nothing else.
  branch = unless_part(ad, part, ADJIT_RECORD);
  VEC_EACH (p, c.pointers)
    if (p->is_companion && !p->primal && is_used(p)) list_null(&c, p);
  VEC_EACH (b, c.breaches) reject_if(ad, b.condition, b.message);
  ir_after(ad, branch);
  IR_EMIT(ad, IR_RETURN, NULL, ir_bool(ad, false));
  VEC_PUSH(ad->pool, ad->checks, check);
}

void ad_include_checks(ad_context *ad) {
  if (ad->spec + 1 < ad->request->specs + ad->request->order) return;
  VEC_EACH (check, ad->checks) {
    check->origin = ad_root(ad)->origin;
    VEC_PUSH(ad->pool, ad->functions, check);
  }
  ad_prune(ad);
}
