// The last lanes of a sparse matrix's derivative hold marks (base/abi/sparsity.h), which show what the other
// lanes have depended on, however little. There a sum is a bitwise or, and a partial counts as 1 unless it is
// 0. Only the last order has them.
#include "ad/extensions/rules/thunk.h"
#include "ad/linearise/linearise.h"

static bool has_marks(const ad_context *ad) { return ad->request->marks.lanes && !ad->has_later_order; }

static LLVMValueRef lanes_of_numbers(const ad_context *ad) {
  const unsigned width = ad->spec->width;
  LLVMValueRef *lanes = POOL_ARRAY(ad->pool, LLVMValueRef, width);
  for (unsigned i = 0; i < width; i++)
    lanes[i] = LLVMConstInt(ad->i1, i + ad->request->marks.lanes < width, 0);
  return LLVMConstVector(lanes, width);
}

static bool takes(ad_context *ad, const ir_inst *linear) {
  if (!has_marks(ad)) return false;
  LLVMTypeRef narrowest = ad->request->marks.fit_floats ? ad->f32 : ad->f64;
  if (linear->type && ir_is_float(linear->type) && ir_size(ad, linear->type) < ir_size(ad, narrowest))
    AD_REFUSE(ad, linear->origin, "a number is too narrow for the marks that check a pattern");
  return true;
}

// A wider format holds the same marks as a double does.
static LLVMValueRef unite(ad_context *ad, LLVMValueRef sum, LLVMValueRef a, LLVMValueRef b) {
  LLVMBuilderRef builder = ad->builder;
  const bool single = LLVMGetElementType(LLVMTypeOf(sum)) == ad->f32;
  LLVMTypeRef floats = LLVMVectorType(single ? ad->f32 : ad->f64, ad->spec->width),
              words = LLVMVectorType(single ? ad->i32 : ad->i64, ad->spec->width);
  a = LLVMBuildBitCast(builder, LLVMBuildFPCast(builder, a, floats, ""), words, "");
  b = LLVMBuildBitCast(builder, LLVMBuildFPCast(builder, b, floats, ""), words, "");
  LLVMValueRef both = LLVMBuildBitCast(builder, LLVMBuildOr(builder, a, b, ""), floats, "");
  return LLVMBuildSelect(builder, lanes_of_numbers(ad), sum,
                         LLVMBuildFPCast(builder, both, LLVMTypeOf(sum), ""), "");
}

static LLVMValueRef factors(ad_context *ad, LLVMValueRef partials) {
  LLVMTypeRef type = LLVMTypeOf(partials);
  LLVMValueRef counts = LLVMBuildFCmp(ad->builder, LLVMRealUNE, partials, LLVMConstNull(type), "");
  return LLVMBuildSelect(ad->builder, lanes_of_numbers(ad), partials,
                         LLVMBuildUIToFP(ad->builder, counts, type, ""), "");
}

// A gate whose condition is a vector opens lane by lane.
static ir_inst *only(ad_context *ad, ir_inst *tangent, bool numbers) {
  return ir_t_gate(ad, tangent, ir_constant(ad, lanes_of_numbers(ad)), numbers);
}

static bool is_users_rule_on_values(ad_context *ad, ir_inst *call) {
  bool plain = map_get(&ad->rules, ad_callee_of(call)) == call->external;
  for (unsigned i = 0; i + 1 < call->count; i++)
    plain &= ir_is_float(call->operands[i]->type) || !ad_is_active(ad, call->operands[i]);
  for (const ir_inst *result = call->next; result && result->op == IR_RESULT; result = result->next)
    plain &= !ir_is_pointer(result->type);
  return plain;
}

// The rule serves the lanes of numbers, and its results get the marks of all its arguments.
static void pass_round_rule(ad_context *ad, ir_inst *call) {
  ir_inst *all = NULL;
  ir_list results = {0};
  ir_before(ad, call);
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (ir_is_float(call->operands[i]->type))
      all = ir_t_add(ad, all, ir_t_convert(ad, only(ad, ad_tangent(ad, call->operands[i]), false), ad->f64));
  AD_EACH_RESULT(result, call) VEC_PUSH(ad->pool, results, result);
  ad_linearise_rule(ad, call);
  VEC_EACH (result, results) {
    if (!ir_is_float(result->type) || !ad_tangent(ad, result)) continue;
    ir_before(ad, result);
    ad_companions(ad, result)->tangents[0] =
        ir_t_add(ad, only(ad, ad_tangent(ad, result), true), ir_t_convert(ad, all, result->type));
  }
}

// Derivatives that are made elsewhere would take marks for numbers.
static bool intercept(ad_context *ad, ir_inst *inst) {
  if (!has_marks(ad)) return false;
  const bool is_callback =
      ir_calls(inst, AD_CALLS_POINTER) &&
      ad_ref_of(ad, inst->operands[inst->count - 1]).node->flags & (AD_DUAL | AD_FOREIGN | AD_BEHIND_GLOBAL);
  if (!(is_callback || ad_calls_external(inst, AD_RULED)) || !ad_passes_activity(ad, inst)) return false;
  if (is_callback || !is_users_rule_on_values(ad, inst))
    AD_REFUSE(ad, inst->origin, "the marks that check a pattern can't pass through this call");
  pass_round_rule(ad, inst);
  return true;
}

AD_EXTENSION(marks) = {.intercept = intercept,
                       .accumulator = {.takes = takes, .amend_sum = unite, .amend_partials = factors}};
