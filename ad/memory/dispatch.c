// Turns a call through a pointer into a choice between the functions that the pointer may name.
#include "ad/ir/maths.h"
#include "ad/memory/memory.h"
#include "base/llvm/attributes.h"
#include "base/llvm/marks.h"

#include <string.h>

static void keep_results(ad_context *ad, ir_inst *call, const ir_list *variables) {
  ir_list results = {0};
  VEC_EACH_INDEXED (variable, i, *variables)
    VEC_PUSH(ad->pool, results, ir_result(ad, call, i, variable->type));
  VEC_EACH_INDEXED (variable, index, *variables)
    if (index < results.count) ir_set(ad, variable, results.at[index]);
}

// Emits `call` as a call of `target`, and keeps its results in `variables`.
static void call_directly(ad_context *ad, const ir_inst *call, LLVMValueRef target,
                          const ir_list *variables) {
  const ad_math *row =
      LLVMIsDeclaration(target) && !map_get(&ad->rules, target) ? ad_math_of_function(target) : NULL;
  if (row && variables->count) {
    ir_inst *value = ir_emit(ad, IR_MATH, variables->at[0]->type, call->count - 1, call->operands);
    value->math = row;
    value->flags = ad->reads_errno ? IR_SIDE_EFFECT : 0;
    ir_set(ad, variables->at[0], value);
    return;
  }
  ir_inst *direct = ir_emit(ad, IR_OPAQUE, NULL, call->count, call->operands);
  direct->operands[call->count - 1] = ir_constant(ad, target);
  keep_results(ad, direct, variables);
}

// Makes `if (pointer == target) target(...) else pointer(...)` of a call through a pointer.
static void add_branch(ad_context *ad, ir_inst *call, LLVMValueRef target) {
  ir_list variables = {0};
  AD_EACH_RESULT(result, call) {
    result->op = IR_GET;
    result->immediate = 0;
    result->operands[0] = ir_variable(ad, result->type);
    VEC_PUSH(ad->pool, variables, result->operands[0]);
  }
  ad->origin = call->origin;
  ir_before(ad, call);
  ir_inst *choice =
      ir_if(ad, ir_compare(ad, LLVMIntEQ, call->operands[call->count - 1], ir_constant(ad, target)));
  call_directly(ad, call, target, &variables);
  ir_remove(call);
  ir_at_end(ad, choice->regions[1]);
  ir_insert(ad, call);
  keep_results(ad, call, &variables);
  ad->memory->graph.changed = true;
}

static void consider_target(ad_context *ad, ir_inst *call, LLVMValueRef target) {
  if (LLVMGlobalGetValueType(target) != LLVMGetCalledFunctionType(call->origin)) return;
  map *tried = map_get(&ad->memory->tried, call);
  if (!tried) map_put(ad->pool, &ad->memory->tried, call, tried = POOL_NEW(ad->pool, map));
  if (map_get(tried, target)) return;
  map_put(ad->pool, tried, target, target);
  add_branch(ad, call, target);
}

bool ad_has_address_taken(LLVMValueRef function) {
  for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
    if (!LLVMIsACallInst(LLVMGetUser(use)) || LLVMGetCalledValue(LLVMGetUser(use)) != function) return true;
  return false;
}

enum { SETBUF = 24, XSGETN = 64, XSPUTN = 96 }; // in the table of std::streambuf

static bool uses_streams(const ad_context *ad) {
  static const char *const classes[] = {"St15basic_streambufIc", "St9basic_iosIc", "St8ios_base", "_ZNSi",
                                        "_ZNSo"};
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    for (size_t i = 0; i < COUNT_OF(classes); i++)
      if (strstr(value_name(f), classes[i])) return true;
  return LLVMGetNamedGlobal(ad->module, "_ZTVSt15basic_streambufIcSt11char_traitsIcEE");
}

// Once they are inlined, `sgetn`, `sputn` and `pubsetbuf` are virtual calls into libstdc++, which show only
// their type and their slot in the table. The catalogue knows the functions that may be there.
static int64_t streambuf_slot(ad_context *ad, const ir_inst *call) {
  enum { TABLE_HEAD = 16 };
  LLVMTypeRef types[] = {ad->pointer, ad->pointer, ad->i64};
  const ir_inst *callee = call->operands[call->count - 1],
                *slot = callee->op == IR_LOAD ? callee->operands[0] : callee;
  int64_t offset = 0;
  if (slot->op != IR_OFFSET || !ir_is_number(slot->operands[1], &offset)) return 0;
  offset = (offset * slot->scale) - (slot->operands[0]->op == IR_CONSTANT ? TABLE_HEAD : 0);
  LLVMTypeRef type =
      LLVMFunctionType(offset == SETBUF ? ad->pointer : ad->i64, types, COUNT_OF(types), false);
  const bool known = offset == SETBUF || offset == XSGETN || offset == XSPUTN;
  return known && LLVMGetCalledFunctionType(call->origin) == type && uses_streams(ad) ? offset : 0;
}

bool ad_calls_streambuf(ad_context *ad, const ir_inst *call) { return streambuf_slot(ad, call); }

static void consider_streambufs(ad_context *ad, ir_inst *call) {
  static const struct {
    int64_t slot;
    const char *name;
  } members[] = {{SETBUF, "_ZNSt7__cxx1115basic_stringbufIcSt11char_traitsIcESaIcEE6setbufEPcl"},
                 {XSGETN, "_ZNSt15basic_streambufIcSt11char_traitsIcEE6xsgetnEPcl"},
                 {XSGETN, "_ZNSt13basic_filebufIcSt11char_traitsIcEE6xsgetnEPcl"},
                 {XSGETN, "_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEE6xsgetnEPcl"},
                 {XSPUTN, "_ZNSt15basic_streambufIcSt11char_traitsIcEE6xsputnEPKcl"},
                 {XSPUTN, "_ZNSt13basic_filebufIcSt11char_traitsIcEE6xsputnEPKcl"},
                 {XSPUTN, "_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEE6xsputnEPKcl"}};
  LLVMTypeRef types[] = {ad->pointer, ad->pointer, ad->i64};
  const int64_t slot = streambuf_slot(ad, call);
  for (size_t i = 0; i < COUNT_OF(members); i++)
    if (members[i].slot == slot)
      consider_target(ad, call,
                      ad_declare(ad, members[i].name, LLVMTypeOf(call->origin), COUNT_OF(types), types));
}

// The call that is left when no branch matches goes to an unknown function, unless it is given something
// active. Then its extension has it.
void ad_constrain_through_pointer(ad_context *ad, ir_inst *call) {
  const ad_node *node = ad_ref_of(ad, call->operands[call->count - 1]).node;
  VEC_EACH (target, node->functions) consider_target(ad, call, target);
  if (!(node->flags & (AD_DUAL | AD_FOREIGN | AD_BEHIND_GLOBAL))) return;
  consider_streambufs(ad, call);
  for (LLVMValueRef target = LLVMGetFirstFunction(ad->module); target; target = LLVMGetNextFunction(target))
    if (LLVMGlobalGetValueType(target) == LLVMGetCalledFunctionType(call->origin) &&
        ad_has_address_taken(target) && !attribute_text(target, MARK_ONLY_FOR_FAILURES))
      consider_target(ad, call, target);
  if (ad->memory->phase == AD_GUESSING && !ad_passes_activity(ad, call)) ad_constrain_unknown(ad, call);
}
