// Code that divides by a norm guards against zero, as in `r > 0 ? v / r : v`. Neither arm has the derivative
// that a later product has, such as sin(r) times that. This cancels the powers of the guarded number, the
// *scale*, in the general arms, which leaves a formula that holds at zero too.
#include "ad/points/guards.h"

enum { MAX_DEPTH = 10, MAX_SEARCH = 4 };

// Near zero, a value is `factor` times the scale's square root to the power `order`.
typedef struct {
  ir_inst *factor; // null if it isn't known
  int order;
  bool has_scale;
} term;

typedef struct {
  ad_context *ad;
  ir_inst *model; // the formula is for this instruction, and goes before it
  const ir_inst *test;
  ir_inst *scale;
  bool emits;       // otherwise it only finds the orders
  bool is_singular; // it has met a division by the scale, or its root
} expansion;

static ir_inst *emit(expansion *e, const char *name, ir_inst *x, ir_inst *y) {
  if (!e->emits) return e->model;
  return pt_like(e->ad, ad_emit_math(e->ad, name, x->type, y ? 2 : 1, (ir_inst *[]){x, y}), e->model);
}

static term product(expansion *e, const char *name, term a, term b) {
  if (!a.factor || !b.factor) return (term){0};
  e->is_singular |= name[0] == 'd' && b.order > 0;
  return (term){emit(e, name, a.factor, b.factor), name[0] == 'd' ? a.order - b.order : a.order + b.order,
                a.has_scale || b.has_scale};
}

// The same value, with a lower order.
static term lowered(expansion *e, term t, int order) {
  for (; t.factor && t.order > order; t.order -= 2) t.factor = emit(e, "mul", t.factor, e->scale);
  return t.order == order ? t : (term){0};
}

static term sum(expansion *e, const char *name, term a, term b) {
  const int order = a.order < b.order ? a.order : b.order;
  a = lowered(e, a, order), b = lowered(e, b, order);
  return a.factor && b.factor ? (term){emit(e, name, a.factor, b.factor), order, a.has_scale || b.has_scale}
                              : (term){0};
}

static term expand(expansion *, ir_inst *, int depth);

// 1 - cos(t), if t vanishes.
static term expand_versine(expansion *e, const ir_inst *difference, int depth) {
  if (!pt_is_math(difference, "sub") || !pt_is_real(difference->operands[0], 1) ||
      !pt_is_math(difference->operands[1], "cos"))
    return (term){0};
  const term t = expand(e, difference->operands[1]->operands[0], depth);
  return t.order > 0 ? product(e, "mul", product(e, "mul", t, t),
                               (term){.factor = pt_real(e->ad, difference->type, 0.5)})
                     : (term){0};
}

static bool is_magnitude(const ir_inst *value) {
  return pt_is_math(pt_is_math(value, "value_of") ? value->operands[0] : value, "fabs");
}

static term expand_math(expansion *e, const ir_inst *value, const term *t, int depth) {
  const term versine = expand_versine(e, value, depth);
  if (versine.factor) return versine;
  if (pt_is_math(value, "mul div")) return product(e, value->math->name, t[0], t[1]);
  if (pt_is_math(value, "add sub")) return sum(e, value->math->name, t[0], t[1]);
  if (pt_is_math(value, "fmuladd fma")) return sum(e, "add", product(e, "mul", t[0], t[1]), t[2]);
  if (pt_is_math(value, "neg") || (pt_is_math(value, "sqrt") && t[0].order % 2 == 0))
    return (term){emit(e, value->math->name, t[0].factor, NULL), t[0].order / (1 + pt_is_math(value, "sqrt")),
                  t[0].has_scale};
  if (t[0].order <= 0) return (term){0};
  if (pt_is_math(value, "atan2") && !t[1].order && is_magnitude(value->operands[1]))
    return product(e, "div", t[0], t[1]);
  return pt_is_math(value, "sin tan sinh tanh asin atan asinh atanh") ? t[0] : (term){0};
}

static bool is_visible(expansion *e, const ir_inst *value) {
  return value->op == IR_CONSTANT || ir_encloses(value->parent, e->model->parent);
}

// Of a variable on the stack that is still the same where the formula goes.
static bool can_reload(expansion *e, const ir_inst *load) {
  if (load->op != IR_LOAD || load->flags & IR_SIDE_EFFECT) return false;
  const ir_inst *base = load->operands[0];
  while (base->op == IR_OFFSET && ir_is_number(base->operands[1], NULL)) base = base->operands[0];
  if (base->op != IR_STACK || !ir_is_number(base->operands[0], NULL)) return false;
  const ir_region *around = e->model->parent;
  while (!ir_encloses(around, load->parent)) around = around->owner->parent;
  if (around->loops != e->model->parent->loops) return false;
  for (const ir_inst *next = ir_ancestor_in(load, around); next != e->model; next = ir_walk(next, around))
    if (!next || ir_effects(next) & IR_CALLS ||
        (ir_writes_primal(next) && (!next->space.owner || next->space.owner == load->space.owner)))
      return false;
  return load->space.owner;
}

// A root has no slope at zero, so it mustn't stay in its own square.
static term expand_square(expansion *e, ir_inst *value, int depth) {
  const bool is_root = pt_is_math(value, "sqrt");
  if (pt_is_same(value, e->scale) || !depth || !(is_root || pt_is_math(value, "mul"))) {
    const term t = expand(e, value, depth);
    return product(e, "mul", t, t);
  }
  const term first = (is_root ? expand : expand_square)(e, value->operands[0], depth - 1);
  e->is_singular |= is_root && first.has_scale;
  return is_root ? first : product(e, "mul", first, expand_square(e, value->operands[1], depth - 1));
}

static term expand_operation(expansion *e, ir_inst *value, int depth) {
  term t[3] = {0};
  bool has_scale = false, is_regular = true;
  if (pt_is_math(value, "mul") && value->operands[0] == value->operands[1])
    return expand_square(e, value->operands[0], depth);
  if (!(ir_can_move(value) || (!is_visible(e, value) && can_reload(e, value))) || value->count > COUNT_OF(t))
    return (term){0};
  for (unsigned i = 0; i < value->count; i++) {
    if (!(t[i] = expand(e, value->operands[i], depth)).factor) return t[i];
    has_scale |= t[i].has_scale;
    is_regular &= t[i].order == (value->op == IR_SELECT && i ? t[1].order : 0);
  }
  if (!has_scale && is_visible(e, value)) return (term){.factor = value};
  if (!is_regular) return value->op == IR_MATH ? expand_math(e, value, t, depth) : (term){0};
  ir_inst *copy = e->emits ? pt_copy(e->ad, value) : e->model;
  for (unsigned i = 0; e->emits && i < value->count; i++) copy->operands[i] = t[i].factor;
  return (term){copy, t[value->op == IR_SELECT].order, has_scale};
}

// What has no known order, such as exp(-r), is taken as it is. It is then finite, or the formula isn't used.
static term expand(expansion *e, ir_inst *value, int depth) {
  if (pt_is_same(value, e->scale)) return (term){pt_real(e->ad, value->type, 1), 2, true};
  term t = {0};
  if (depth && value->op != IR_CONSTANT && (value->id > e->scale->id || !is_visible(e, value))) {
    const pt_guard g = pt_guard_of(value);
    ir_inst *inner = g.test == e->test               ? g.general
                     : pt_is_math(value, "value_of") ? value->operands[0]
                                                     : NULL;
    t = inner ? expand(e, inner, depth - 1) : expand_operation(e, value, depth - 1);
  }
  if (t.factor && (t.has_scale || !is_visible(e, value))) return t;
  return (term){.factor = is_visible(e, value) ? value : NULL};
}

// Products

static pt_guard guard_within(const ir_inst *value, int depth) {
  pt_guard g = pt_guard_of(value);
  for (unsigned i = 0;
       !g.general && depth && pt_is_math(value, "mul neg add sub fmuladd") && i < value->count; i++)
    g = guard_within(value->operands[i], depth - 1);
  return g;
}

// The guard's own arm may be a series that is better than the limit, unless a factor grows without bound, or
// that arm doesn't depend on the scale.
static ir_inst *limit_of(expansion *e, pt_guard g) {
  if (!pt_is_math(e->model, "mul fmuladd fma")) {
    if (!g.own || (g.own->op != IR_CONSTANT && g.own->id > g.tested->id)) return NULL;
    const term t = expand(e, g.general, MAX_DEPTH);
    return e->is_singular ? lowered(e, t, 0).factor : NULL;
  }
  const term a = expand(e, e->model->operands[0], MAX_DEPTH), b = expand(e, e->model->operands[1], MAX_DEPTH);
  return a.factor && b.factor && a.order && a.order == -b.order ? emit(e, "mul", a.factor, b.factor) : NULL;
}

static void take_limit(ad_points *p, ir_inst *inst) {
  ad_context *ad = p->ad;
  const bool is_product = pt_is_math(inst, "mul fmuladd fma");
  pt_guard g = is_product ? guard_within(inst->operands[0], MAX_SEARCH) : pt_guard_of(inst);
  if (is_product && !g.general) g = guard_within(inst->operands[1], MAX_SEARCH);
  expansion e = {ad, inst, g.test, g.tested, .emits = false};
  if (!g.general || !pt_varies(p, g.tested) || !limit_of(&e, g)) return;
  pt_remark(p, inst, false, is_product ? "a product" : "a choice",
            "where its divisor is zero, it has the derivative of its limit");
  ir_inst *value = pt_split(ad, inst);
  e.emits = true;
  ir_inst *limit = limit_of(&e, g), *holds = pt_is_regular(p, limit, NULL);
  if (is_product && value->count > 2) limit = emit(&e, "add", limit, value->operands[2]);
  holds = pt_and(ad, holds, ir_compare(ad, LLVMRealOEQ, g.tested, ir_zero(ad, g.tested->type)));
  pt_rejoin(ad, inst, value, ir_select(ad, pt_and(ad, holds, pt_agree(ad, value, limit)), limit, value));
}

// From the last, so that each sees what it uses as that was.
void pt_take_limits(ad_points *p, ir_function *function) {
  ir_list values = {0};
  bool has_guards = false;
  IR_WALK (inst, &function->body) {
    has_guards |= pt_is_guard_test(inst);
    if (has_guards && pt_varies(p, inst) && inst->op != IR_LOAD) VEC_PUSH(p->ad->pool, values, inst);
  }
  for (size_t i = values.count; i-- > 0;) take_limit(p, values.at[i]);
}

// Norms

// It is the root of the scale, or the scale times a root.
static ir_inst *square_beside(ad_context *ad, ir_inst *model, const ir_inst *value, bool emits) {
  const pt_guard g = pt_guard_of(value);
  expansion e = {ad, model, g.test, g.tested, .emits = emits};
  if (!g.general) return NULL;
  if (pt_is_math(g.general, "sqrt")) return pt_is_same(g.general->operands[0], g.tested) ? g.tested : NULL;
  if (!pt_is_math(g.general, "mul")) return NULL;
  const bool is_second = pt_is_math(g.general->operands[1], "sqrt");
  e.scale = g.general->operands[!is_second];
  if (!pt_is_math(g.general->operands[is_second], "sqrt") || !is_visible(&e, e.scale) ||
      (g.tested != e.scale && g.tested != g.general))
    return NULL;
  const term t = expand(&e, g.general->operands[is_second]->operands[0], MAX_DEPTH);
  return t.order == -4 ? t.factor : NULL;
}

bool pt_is_guarded_norm(ad_context *ad, ir_inst *user, const ir_inst *value) {
  return square_beside(ad, user, value, false);
}
ir_inst *pt_square_of_guarded(ad_context *ad, ir_inst *user, const ir_inst *value) {
  return square_beside(ad, user, value, true);
}
