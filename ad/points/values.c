// Questions about values, and the small things that this folder's passes build.
#include "ad/points/nearby.h"

#include "ad/explain/explain.h"
#include "base/text.h"

#include <string.h>

bool pt_is_math(const ir_inst *inst, const char *names) {
  return inst->op == IR_MATH && text_list_has(names, ' ', inst->math->name);
}

bool pt_is_real(const ir_inst *inst, double value) {
  return inst->op == IR_CONSTANT && LLVMIsAConstantFP(inst->origin) &&
         LLVMConstRealGetDouble(inst->origin, &(LLVMBool){0}) == value;
}

bool pt_is_float_test(const ir_inst *inst) {
  return inst->op == IR_COMPARE && ir_is_float(inst->operands[0]->type);
}

// An entry takes each active parameter's companion straight after it.
static bool next_order_activates_more(const ad_context *ad) {
  const ad_activity *next = ad->spec[1].parameters;
  for (unsigned i = 0; i < LLVMCountParams(ad->source); i++) {
    if (ad->spec->parameters[i] == AD_CONST && *next != AD_CONST) return true;
    next += ad->spec->parameters[i] == AD_CONST ? 1 : 2;
  }
  return false;
}

bool pt_is_inequality(const ir_inst *inst) {
  const int relation = inst->predicate & (LLVMRealOGT | LLVMRealOLT);
  return pt_is_float_test(inst) && (relation == LLVMRealOGT || relation == LLVMRealOLT);
}

bool pt_is_conjunction(const ir_inst *inst) {
  return ir_is_binary(inst, LLVMAnd) || (inst->op == IR_SELECT && ir_is(inst->operands[2], false));
}

bool pt_is_disjunction(const ir_inst *inst) {
  return ir_is_binary(inst, LLVMOr) || (inst->op == IR_SELECT && ir_is(inst->operands[1], true));
}

bool pt_all_vary(const ad_context *ad) {
  const ad_request *request = ad->request;
  return ad->has_later_order && (request->marker || request->order != 2 || request->active_global_count ||
                                 next_order_activates_more(ad));
}

bool pt_varies(const ad_points *p, const ir_inst *value) {
  if (!value->type || !ir_is_float(value->type) || value->op == IR_CONSTANT) return false;
  const ad_slot *slot = ad_known_slot(p->ad, value);
  if (!slot || !p->all_vary) return slot && slot->active;
  if (value->op == IR_MATH) return value->math->partials[0] || value->math->partials[1];
  return value->op != IR_CAST || (value->opcode != LLVMSIToFP && value->opcode != LLVMUIToFP);
}

bool pt_carries(const ad_points *p, const ad_slot *slot) {
  return slot && (ad_has_tangent(slot) || (p->all_vary && slot->kinds & AD_FLOATS));
}

static bool is_same(const ir_inst *a, const ir_inst *b, int depth) {
  if (a == b) return true;
  if (!depth || ir_traits(a) != IR_PURE || a->op != b->op || a->type != b->type || a->count != b->count ||
      a->immediate != b->immediate || a->math != b->math)
    return false;
  for (unsigned i = 0; i < a->count; i++)
    if (!is_same(a->operands[i], b->operands[i], depth - 1)) return false;
  return true;
}

bool pt_is_same(const ir_inst *a, const ir_inst *b) { return is_same(a, b, 4); }

static bool depends_on(const ir_inst *value, const ir_inst *on, int depth) {
  if (value == on ||
      (value->op == IR_LOAD && on->op == IR_LOAD && pt_is_same(value->operands[0], on->operands[0])))
    return true;
  for (unsigned i = 0; depth && ir_can_move(value) && i < value->count; i++)
    if (ir_is_float(value->operands[i]->type) && depends_on(value->operands[i], on, depth - 1)) return true;
  return false;
}

bool pt_depends_on(const ir_inst *value, const ir_inst *on) { return depends_on(value, on, 8); }

bool pt_is_update(const ir_inst *store) {
  return store->op == IR_STORE && ir_is_float(store->operands[1]->type) &&
         pt_depends_on(store->operands[1], &(ir_inst){.op = IR_LOAD, .operands = store->operands});
}

bool pt_is_extremum(const ir_inst *inst, ir_inst *pair[2]) {
  if (pt_is_math(inst, "fmin fmax minnum maxnum minimum maximum minimumnum maximumnum fminimum fmaximum "
                       "fminimum_num fmaximum_num")) {
    pair[0] = inst->operands[0], pair[1] = inst->operands[1];
    return true;
  }
  if (inst->op != IR_SELECT || !pt_is_float_test(inst->operands[0])) return false;
  ir_inst *const *compared = inst->operands[0]->operands;
  pair[0] = inst->operands[1], pair[1] = inst->operands[2];
  return (pair[0] == compared[0] && pair[1] == compared[1]) ||
         (pair[0] == compared[1] && pair[1] == compared[0]);
}

ir_inst *pt_real(ad_context *ad, LLVMTypeRef type, double value) {
  return ir_constant(ad, LLVMConstReal(type, value));
}

ir_inst *pt_and(ad_context *ad, ir_inst *a, ir_inst *b) { return a == b ? a : ir_binary(ad, LLVMAnd, a, b); }

ir_inst *pt_like(ad_context *ad, ir_inst *value, const ir_inst *model) {
  if (!ad_known_slot(ad, value) && value->op != IR_CONSTANT) ad_set_slot(ad, value, ad_known_slot(ad, model));
  return value;
}

ir_inst *pt_copy(ad_context *ad, const ir_inst *inst) {
  ir_inst *copy = pt_like(ad, ir_clone(ad, inst), inst);
  copy->fast_math &= ~(unsigned)(LLVMFastMathNoInfs | LLVMFastMathNoNaNs);
  if (copy->op == IR_MATH) copy->flags = 0; // nor does it set `errno`
  return copy;
}

ir_inst *pt_get(ad_context *ad, ir_inst *variable) { return pt_like(ad, ir_get(ad, variable), variable); }

ir_inst *pt_with_slope_of(ad_context *ad, ir_inst *value, ir_inst *formula) {
  return pt_like(ad, ad_emit_math(ad, "value_of", value->type, IR_OPERANDS(value, formula)), value);
}

ir_inst *pt_split(ad_context *ad, ir_inst *inst) {
  ad->origin = inst->origin;
  ir_before(ad, inst);
  return pt_like(ad, ir_clone(ad, inst), inst);
}

void pt_rejoin(ad_context *ad, ir_inst *inst, ir_inst *value, ir_inst *formula) {
  inst->op = IR_MATH;
  inst->math = ad_math_named("value_of", strlen("value_of"));
  inst->flags = inst->fast_math = inst->count = 0;
  ir_add_operand(ad, inst, value);
  ir_add_operand(ad, inst, pt_like(ad, formula, inst));
}

ad_nearby *pt_set_nearby(ad_points *p, const ir_inst *inst, ad_nearby nearby) {
  ad_nearby *note = POOL_NEW(p->ad->pool, ad_nearby);
  *note = nearby;
  return ir_set_note(&p->nearby, inst, note);
}

void pt_remark(const ad_points *p, const ir_inst *where, bool is_tie, const char *what, const char *why) {
  if (p->ad->request->explanation)
    ad_remark(p->ad, where->origin, is_tie ? ADJIT_TOPIC_TIE : ADJIT_TOPIC_SHORTCUT, what, why, 0);
}
