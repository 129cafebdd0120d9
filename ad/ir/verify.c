// Checks what the passes assume of each other, so that a fault is found in the pass that made it.
#include "ad/ir/ir.h"
#include "ad/ir/maths.h"

#include <string.h>

typedef struct {
  const ad_context *ad;
  const char *pass;
  const ir_function *function;
  ir_notes functions; // for each instruction that has been met, its function
} verifier;

static void require(const verifier *v, const ir_inst *inst, bool condition, const char *rule) {
  if (condition) return;
  pool_fail(
      v->ad->pool, ADJIT_INTERNAL_ERROR,
      "after the pass '%s', a %s in '%s' breaks a rule of adjit's IR: %s. ADJIT_DUMP=%s shows it as %%%zu",
      v->pass, ir_operations[inst->op].name, value_name(v->function->origin), rule, v->pass,
      ir_number_in_dump(v->ad, v->function, inst));
}

static bool has_kind(const ad_context *ad, const ir_inst *value, ir_kind kind) {
  const bool is_variable = value->op == IR_VARIABLE, is_plain = value->type && !value->linear && !is_variable;
  switch (kind) {
  case IR_NOTHING: return !value->type;
  case IR_VALUE: return is_plain;
  case IR_INTEGER: return is_plain && ir_is_integer(value->type);
  case IR_SIZE: return is_plain && value->type == ad->i64;
  case IR_CONDITION: return is_plain && value->type == ad->i1;
  case IR_OPENING:
    return has_kind(ad, value, IR_CONDITION) ||
           (value->op == IR_CONSTANT && value->type == LLVMVectorType(ad->i1, ad->spec->width));
  case IR_POINTER:
  case IR_ADDRESS: return is_plain && ir_is_pointer(value->type);
  case IR_LOCAL: return is_variable && !value->linear;
  case IR_SHADOW: return is_variable ? value->linear : has_kind(ad, value, IR_ADDRESS);
  case IR_TANGENT: return value->type && value->linear && !is_variable;
  case IR_CALLED: return value->op == IR_OPAQUE || value->op == IR_CALL;
  case IR_ANYTHING: return true;
  }
  return false;
}

static void verify_kinds(const verifier *v, const ir_inst *inst) {
  const ir_operation *row = &ir_operations[inst->op];
  unsigned fixed = 0;
  while (fixed < COUNT_OF(row->operands) && row->operands[fixed]) fixed++;
  require(v, inst, inst->count == fixed || (inst->count > fixed && row->more),
          "it has the wrong number of operands");
  require(v, inst, has_kind(v->ad, inst, row->result), "its result is of the wrong kind");
  for (unsigned i = 0; i < inst->count; i++)
    require(v, inst,
            inst->operands[i] && has_kind(v->ad, inst->operands[i], i < fixed ? row->operands[i] : row->more),
            "an operand is of the wrong kind; only a linear operation may take a linear value");
  require(v, inst, v->ad->stage >= row->from && (!row->until || v->ad->stage <= row->until),
          "it doesn't belong in this stage");
}

static bool matches_callee(const ir_inst *call) {
  const ir_list *parameters = &call->callee->parameters;
  bool same = call->count == parameters->count;
  for (unsigned i = 0; same && i < call->count; i++)
    same = call->operands[i]->type == parameters->at[i]->type &&
           call->operands[i]->linear == parameters->at[i]->linear;
  return same;
}

static bool types_agree(const ir_inst *inst) {
  ir_inst *const *o = inst->operands;
  switch (inst->op) {
  case IR_GET:
  case IR_OFFSET:
  case IR_T_GATE: return inst->type == o[0]->type;
  case IR_SET:
  case IR_COMPARE: return o[0]->type == o[1]->type;
  case IR_BINARY:
  case IR_T_ADD:
  case IR_T_SCALE: return inst->type == o[0]->type && inst->type == o[1]->type;
  case IR_SELECT: return inst->type == o[1]->type && inst->type == o[2]->type;
  case IR_MATH: return inst->count == strlen(inst->math->operands) && ir_is_float(inst->type);
  case IR_T_LOAD: return o[0]->op != IR_VARIABLE || inst->type == o[0]->type;
  case IR_T_STORE:
  case IR_T_ADD_TO: return o[0]->op != IR_VARIABLE || o[2]->type == o[0]->type;
  case IR_LOOP: return inst->count <= 1;
  case IR_CALL: return matches_callee(inst);
  default: return true;
  }
}

// Until the tape is built, a replay may use any value of the region that it replays, or of one around that.
static bool is_left_to_the_tape(const verifier *v, const ir_inst *value, const ir_inst *user) {
  return v->ad->stage == IR_TRANSPOSED && !value->linear && value->parent->counterpart &&
         ir_encloses(value->parent->counterpart, user->parent);
}

static void verify_visibility(const verifier *v, const ir_inst *inst) {
  for (unsigned i = 0; i < inst->count; i++) {
    const ir_inst *operand = inst->operands[i];
    if (operand->op == IR_CONSTANT || operand->op == IR_VARIABLE) continue;
    require(v, inst, ir_note(&v->functions, operand), "an operand comes after it, or has been removed");
    require(
        v, inst,
        (ir_encloses(operand->parent, inst->parent) && ir_ancestor_in(inst, operand->parent) != operand) ||
            is_left_to_the_tape(v, operand, inst),
        "an operand isn't visible from here; pass it through a variable, or the tape");
  }
}

static void verify_flags(const verifier *v, const ir_inst *inst) {
#define X(name, bit) | IR_##name
  require(v, inst, !(inst->flags & ~(unsigned)(0 IR_FLAGS(X))), "a region's flag is among its own");
  const unsigned allowed = inst->op == IR_LOOP ? 0 IR_REGION_FLAGS(X)
                           : inst->op == IR_IF ? IR_REPLAYED | IR_DEFERRED
                                               : 0;
#undef X
  require(v, inst, !(inst->region_flags & ~allowed), "it can't have one of its region flags");
}

static void verify_place(const verifier *v, const ir_inst *inst, const ir_region *region) {
  const ir_inst *owner = region->owner;
  const bool in_loop = owner && owner->op == IR_LOOP;
  require(v, inst, inst->parent == region && (inst->next ? inst->next->previous : region->last) == inst,
          "its links to its neighbours are broken");
  require(v, inst, !ir_note(&v->functions, inst), "it appears twice");
  require(v, inst, inst->op != IR_CONSTANT && inst->op != IR_VARIABLE, "it belongs to no region");
  require(v, inst, inst->op != IR_PARAMETER || !owner, "parameters belong to the function's body");
  require(v, inst, (inst->op == IR_INDEX) == (in_loop && !inst->previous),
          "a loop's body opens with its INDEX");
  require(v, inst, (inst->op == IR_CONTINUE) == (in_loop && !owner->count && !inst->next),
          "the body of a loop without a count ends with its CONTINUE");
  require(v, inst, (inst->op == IR_RETURN) == (!owner && !inst->next), "a function ends with its RETURN");
}

// MPI and OpenMP plan their calls for the replay before linearisation, as those calls take no tangents.
static bool is_planned_for_replay(const verifier *v, const ir_inst *inst) {
  return inst->op == IR_T_CALL && v->ad->stage == IR_LIFTED && v->function->is_active && ad_has_replay(v->ad);
}

static void verify_region(verifier *v, const ir_region *region, bool may_be_linear) {
  IR_EACH (inst, region) {
    verify_place(v, inst, region);
    verify_kinds(v, inst);
    require(v, inst, types_agree(inst), "the types of its operands and its result disagree");
    verify_visibility(v, inst);
    verify_flags(v, inst);
    require(v, inst, !inst->linear || may_be_linear || is_planned_for_replay(v, inst),
            "a linear operation is outside the derivative's linear half");
    ir_set_note(&v->functions, inst, (void *)v->function);
    for (int i = 0; i < 2; i++) {
      const ir_region *inner = inst->regions[i];
      require(v, inst, !inner == (inst->op != IR_IF && (inst->op != IR_LOOP || i)),
              "it has the wrong number of regions");
      if (!inner) continue;
      require(v, inst,
              inner->owner == inst && inner->depth == region->depth + 1 &&
                  inner->loops == region->loops + (inst->op == IR_LOOP),
              "a region of it has the wrong owner or depth");
      verify_region(v, inner, may_be_linear || inst->region_flags & IR_REPLAYED);
    }
  }
}

// A primal comes before its replay among the functions.
void ir_verify(const ad_context *ad, const char *pass) {
  verifier v = {.ad = ad, .pass = pass, .functions = {.pool = ad->pool}};
  const bool are_mixed = ad->stage != IR_LIFTED && (ad->stage != IR_TRANSPOSED || !ad_has_replay(ad));
  VEC_EACH (function, ad->functions) {
    v.function = function;
    verify_region(&v, &function->body, function->is_replay || (function->is_active && are_mixed));
  }
}
