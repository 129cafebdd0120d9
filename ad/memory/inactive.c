// What an inactive function writes has the derivative zero. So where its body may overwrite active values, it
// is analysed and linearised as any other function is, but that no activity flows in it. Elsewhere it is only
// called.
#include "ad/catalogue/sealed.h"
#include "ad/lift/lift.h"
#include "ad/memory/memory.h"
#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"

bool ad_is_inactive(const ad_context *ad, const ir_function *function) {
  return map_get(&ad->memory->inactive, function->origin) != NULL;
}

// The address at which an instruction may write a number, or null.
static LLVMValueRef place_written(const ad_context *ad, LLVMValueRef inst) {
  if (LLVMIsAStoreInst(inst)) return LLVMGetOperand(inst, 1);
  if (LLVMIsAAtomicRMWInst(inst) || LLVMIsAAtomicCmpXchgInst(inst) || LLVMIsAMemIntrinsic(inst))
    return LLVMGetOperand(inst, 0);
  LLVMValueRef callee = LLVMIsACallInst(inst) ? LLVMIsAFunction(LLVMGetCalledValue(inst)) : NULL;
  const ad_external *row = callee ? ad_external_of(ad, callee) : NULL;
  return row && row->to.medium == RT_BYTES && row->to.at > 0 ? LLVMGetOperand(inst, (unsigned)row->to.at - 1)
                                                             : NULL;
}

typedef struct {
  reach_search reached;
  map variables; // that it writes by name
  bool through_pointers;
} writes;

static void note_place(ad_context *ad, writes *w, LLVMValueRef place) {
  while (place && value_is_offset(place)) place = LLVMGetOperand(place, 0);
  if (LLVMIsAGlobalVariable(place))
    map_put(ad->pool, &w->variables, place, place);
  else
    w->through_pointers |= place && !LLVMIsAAllocaInst(place) && !LLVMIsAConstantPointerNull(place);
}

// The arguments of a function that has no IR and no row, such as one of BLAS. C++'s library writes no
// numbers.
static unsigned count_unseen_writes(const ad_context *ad, LLVMValueRef inst) {
  LLVMValueRef callee = value_is_call(inst) ? LLVMIsAFunction(LLVMGetCalledValue(inst)) : NULL;
  if (!callee || !LLVMIsDeclaration(callee) || LLVMGetIntrinsicID(callee) || attribute_never_writes(callee) ||
      value_is_of_language_library(callee))
    return 0;
  const ad_external *row = ad_external_of(ad, callee);
  return !row || row->writes_anywhere ? LLVMGetNumArgOperands(inst) : 0;
}

static const writes *writes_of(ad_context *ad, LLVMValueRef function) {
  writes *w = map_get(&ad->memory->writes, function);
  if (w) return w;
  map_put(ad->pool, &ad->memory->writes, function, w = POOL_NEW(ad->pool, writes));
  w->reached.pool = ad->pool;
  reach_value(&w->reached, function);
  reach_all(&w->reached);
  VEC_EACH (value, w->reached.found) {
    const value_list body = value_has_body(value) ? value_instructions(ad->pool, value) : (value_list){0};
    VEC_EACH (inst, body) {
      note_place(ad, w, place_written(ad, inst));
      for (unsigned i = 0, count = count_unseen_writes(ad, inst); i < count; i++)
        if (ir_is_pointer(LLVMTypeOf(LLVMGetOperand(inst, i)))) note_place(ad, w, LLVMGetOperand(inst, i));
    }
  }
  return w;
}

static bool may_overwrite_activity(ad_context *ad, ir_inst *call) {
  const writes *w = writes_of(ad, ad_callee_of(call));
  for (unsigned i = 0; w->through_pointers && i + 1 < call->count; i++)
    if (ir_is_pointer(call->operands[i]->type) && ad_is_active(ad, call->operands[i])) return true;
  VEC_EACH (global, ad->memory->globals)
    if (map_get(w->through_pointers ? &w->reached.seen : &w->variables, global->origin) &&
        ad_is_active_variable(ad, global))
      return true;
  return false;
}

void ad_lift_callee(ad_context *ad, ir_inst *call, bool is_inactive) {
  LLVMValueRef callee = ad_callee_of(call);
  const ir_function *known = map_get(&ad->lifted, callee);
  if (known && ad_is_inactive(ad, known) != is_inactive && !map_get(&ad->rules, callee))
    AD_REFUSE(ad, call->origin,
              "'%s' may overwrite active values, both for an inactive function and for other code; give the "
              "inactive function a copy of its own",
              value_name(callee));
  if (is_inactive) map_put(ad->pool, &ad->memory->inactive, callee, callee);
  call->kind = AD_CALLS_DEFINED;
  call->callee = is_inactive ? ad_lift(ad, callee) : ad_lift_variant(ad, call);
  ad->memory->graph.changed = true;
}

const ad_external *ad_row_within_inactive(const ad_context *ad, LLVMValueRef callee) {
  static const ad_external trusted = {.kind = AD_TRUSTED, .keeps_pointers = true, .writes_anywhere = true};
  if (!ad->memory->graph.stops_activity || !callee || LLVMGetIntrinsicID(callee)) return NULL;
  const ad_external *row = ad_external_of(ad, callee);
  if (!row || row->kind == AD_RULED || row->kind == AD_REFUSED || row->kind == AD_UNKNOWN) return &trusted;
  // What it writes as text or to a file is constant too, and so may be read back.
  return row->kind == AD_INACTIVE && row->to.medium && row->to.medium != RT_BYTES ? &trusted : NULL;
}

void ad_constrain_trusted(ad_context *ad, ir_inst *call) {
  if (!value_has_body(ad_callee_of(call)) || ad_is_sealed(ad_callee_of(call)) ||
      !may_overwrite_activity(ad, call)) {
    ad_constrain_unknown(ad, call);
    return;
  }
  map_put(ad->pool, &ad->memory->extensions, call, NULL);
  ad_lift_callee(ad, call, true);
}
