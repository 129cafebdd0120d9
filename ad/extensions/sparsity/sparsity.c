// Detecting sparsity is forward mode in another algebra: a tangent labels a set of inputs
// (base/abi/sparsity.h), a sum is a union, and a product with any partial changes nothing. So no zero and no
// cancellation can hide an input. Only the last order's tangents are labels, and its width is 1.
#include "base/abi/sparsity.h"
#include "ad/extensions/rules/thunk.h"
#include "ad/linearise/linearise.h"

static bool has_labels(const ad_context *ad) { return ad->request->detects_sparsity && !ad->has_later_order; }

static bool compares_active_numbers(ad_context *ad, const ir_inst *condition, int depth) {
  if (condition->op == IR_COMPARE)
    return ir_is_float(condition->operands[0]->type) &&
           (ad_is_active(ad, condition->operands[0]) || ad_is_active(ad, condition->operands[1]));
  for (unsigned i = 0; depth && ir_traits(condition) & IR_PURE && i < condition->count; i++)
    if (condition->operands[i]->type == ad->i1 &&
        compares_active_numbers(ad, condition->operands[i], depth - 1))
      return true;
  return false;
}

// Whether tangents pass on both sides of a select, as its condition may differ at the next point.
// A mask or a test of an index is honoured, or a loop that LLVM has made free of branches would look dense.
static bool takes_both_sides(ad_context *ad, const ir_inst *select) {
  enum { MAX_DEPTH = 4 };
  return ad->request->detects_sparsity && ir_is_float(select->type) &&
         compares_active_numbers(ad, select->operands[0], MAX_DEPTH);
}

_Noreturn static void refuse(ad_context *ad, const ir_inst *call, const char *reason) {
  AD_REFUSE(ad, call->origin, "no pattern can be detected through '%s': %s; supply the pattern instead",
            value_name(ad_callee_of(call)), reason);
}

static ir_inst *extent_of(ad_context *ad, const ir_inst *call, unsigned i, ad_rule_parameter is) {
  ir_inst *none = ir_i64(ad, 0), *count = ir_i64(ad, is.count);
  for (unsigned k = 0; k < is.factor_count; k++) {
    ir_inst *factor = ir_resize(ad, call->operands[is.factors[k]], ad->i64, true);
    count =
        ir_binary(ad, LLVMMul, count, ir_select(ad, ir_compare(ad, LLVMIntSLT, factor, none), none, factor));
  }
  return ir_select(ad, ir_is_set(ad, call->operands[i]), count, none);
}

// Joins the labels of an array's elements to `all`, or else gives each of them that label.
static void visit_array(ad_context *ad, ir_inst *call, unsigned i, ad_rule_parameter is, ir_inst *all,
                        bool spreads) {
  const ad_place array = ad_place_of(ad, call->operands[i]);
  LLVMTypeRef type = is.element == sizeof(float) ? ad->f32 : ad->f64;
  ir_inst *count = extent_of(ad, call, i, is), *any = ir_if(ad, ir_is_set(ad, count));
  if (spreads)
    ad_fail_if(
        ad, ir_not(ad, array.live),
        ad_message(ad, call->origin,
                   "argument %u of '%s' has no shadow, but its rule needs one; supply the pattern instead",
                   i + 1, value_name(ad_callee_of(call))));
  if (array.shadow) {
    ir_inst *element = ad_place_at(ad, array, ir_index(ir_loop(ad, count)), is.element, 0).shadow;
    if (spreads)
      IR_EMIT(ad, IR_T_STORE, NULL, element, array.live, ir_t_convert(ad, ir_t_get(ad, all), type));
    else
      ir_t_put(ad, IR_T_ADD_TO, all,
               ir_t_convert(ad, IR_EMIT(ad, IR_T_LOAD, type, element, array.live), all->type));
  }
  ir_after(ad, any);
}

static bool is_array(ad_rule_parameter is) { return is.active && is.element; }

// Extents name parameters by their numbers, which are those of the operands only if no struct has been split.
static void check_rule(ad_context *ad, const ir_inst *call, const ad_chosen_rule *chosen) {
  const unsigned count = LLVMCountParams(chosen->function);
  for (unsigned i = 0; i <= count; i++) {
    if (!chosen->rule->parameters[i].active || !ir_is_pointer(ad_type_at(chosen->function, i))) continue;
    if (i == count) refuse(ad, call, "its rule returns an active pointer");
    if (!chosen->rule->parameters[i].element)
      refuse(ad, call, pool_format(ad->pool, "its rule gives no extent for argument %u", i + 1));
    if (call->count != count + 1) refuse(ad, call, "it takes a struct as well as an array");
  }
}

// The function runs as it is, and all that its rule may write depends on all that its rule may read.
static void pass_through_rule(ad_context *ad, ir_inst *call, const ad_chosen_rule *chosen) {
  const ad_rule_parameter *parameters = chosen->rule->parameters;
  const unsigned count = LLVMCountParams(chosen->function);
  check_rule(ad, call, chosen);
  ir_before(ad, call);
  ir_inst *all = ir_t_variable(ad, ad->f64);
  ir_t_put(ad, IR_T_STORE, all, NULL);
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (i < chosen->covered.count && chosen->covered.at[i] && ir_is_float(call->operands[i]->type))
      ir_t_put(ad, IR_T_ADD_TO, all, ir_t_convert(ad, ad_tangent(ad, call->operands[i]), ad->f64));
  for (unsigned i = 0; i < count; i++)
    if (is_array(parameters[i])) visit_array(ad, call, i, parameters[i], all, false);
  for (unsigned i = 0; i < count; i++)
    if (is_array(parameters[i]) && !parameters[i].read_only)
      visit_array(ad, call, i, parameters[i], all, true);
  AD_EACH_RESULT(result, call) {
    if (ir_is_float(result->type) && ad_has_tangent(ad_slot_of(ad, result)))
      ad_companions(ad, result)->tangents[0] = ir_t_convert(ad, ir_t_get(ad, all), result->type);
  }
}

// A rule would treat labels as numbers.
static bool intercept(ad_context *ad, ir_inst *inst) {
  if (inst->op == IR_SELECT && takes_both_sides(ad, inst)) {
    ad_linearise_select(ad, inst, false);
    return true;
  }
  if (!has_labels(ad) || !ad_calls_external(inst, AD_RULED) || !ad_passes_activity(ad, inst)) return false;
  if (map_get(&ad->rules, ad_callee_of(inst)) != inst->external)
    refuse(ad, inst, "its derivative works on numbers, and doesn't show which depends on which");
  pass_through_rule(ad, inst, (const ad_chosen_rule *)inst->external);
  return true;
}

static LLVMValueRef label_of(const ad_context *ad, LLVMValueRef tangent) {
  return LLVMBuildBitCast(ad->builder, LLVMBuildFPCast(ad->builder, tangent, ad->f32, ""), ad->i32, "");
}

static LLVMValueRef lower_union(ad_context *ad, LLVMValueRef a, LLVMValueRef b) {
  LLVMValueRef graph = ad_declare_variable(ad, SPARSITY_GRAPH);
  LLVMValueRef label =
      ad_call(ad, SPARSITY_JOIN, ad->i32, AD_VALUES(graph, label_of(ad, a), label_of(ad, b)));
  return LLVMBuildFPCast(ad->builder, LLVMBuildBitCast(ad->builder, label, ad->f32, ""), LLVMTypeOf(a), "");
}

static bool works_on_labels(ad_context *ad, const ir_inst *linear) {
  if (!has_labels(ad)) return false;
  if (linear->type && ir_is_float(linear->type) && ir_size(ad, linear->type) < (int64_t)sizeof(float))
    AD_REFUSE(ad, linear->origin,
              "no pattern can be detected through a number that is narrower than a float; supply the pattern "
              "instead");
  return true;
}

AD_EXTENSION(sparsity) = {
    .intercept = intercept,
    .accumulator = {.takes = works_on_labels, .sum = lower_union, .ignores_partials = true}};
