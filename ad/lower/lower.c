// Lowers functions, control flow and the primal's operations. Variables become stack slots, which LLVM
// promotes.
#include "ad/lower/lower.h"

#include "ad/ir/maths.h"
#include "ad/lift/lift.h"
#include "ad/lower/simd.h"
#include "ad/memory/memory.h"
#include "ad/prepare/prepare.h"
#include "base/abi/exceptions.h"
#include "base/abi/runtime.h"
#include "base/llvm/attributes.h"

#include <string.h>

static LLVMTypeRef type_of(const ad_context *ad, const ir_inst *inst) {
  return inst->linear ? ad_lanes_of(ad, inst->type) : inst->type;
}

// Room for whole chunks of lanes, laid out as a companion is.
static LLVMTypeRef storage_of(const ad_context *ad, const ir_inst *variable) {
  const unsigned chunk = ad->chunk ? ad->chunk : 1, width = (ad->spec->width + chunk - 1) / chunk * chunk;
  const bool in_registers = !ad->chunk && LLVMGetTypeKind(variable->type) != LLVMX86_FP80TypeKind;
  return !variable->linear || in_registers ? type_of(ad, variable) : LLVMArrayType2(variable->type, width);
}

LLVMValueRef ad_stack_slot(ad_lowerer *l, LLVMTypeRef type, bool zeroed) {
  LLVMBasicBlockRef current = LLVMGetInsertBlock(l->b);
  LLVMPositionBuilderBefore(l->b, l->entry_end);
  LLVMValueRef slot = LLVMBuildAlloca(l->b, type, "");
  if (zeroed)
    LLVMBuildMemSet(l->b, slot, LLVMConstNull(l->ad->i8), ad_word(l->ad, (uint64_t)ir_size(l->ad, type)), 1);
  LLVMPositionBuilderAtEnd(l->b, current);
  return slot;
}

LLVMValueRef ad_lowered(ad_lowerer *l, ir_inst *inst) {
  if (inst->op == IR_VARIABLE && !ir_note(l->ad->lowered, inst))
    ir_set_note(l->ad->lowered, inst, ad_stack_slot(l, storage_of(l->ad, inst), inst->linear));
  if (inst->op != IR_CONSTANT) return ir_note(l->ad->lowered, inst);
  if (inst->callee) return (inst->index ? inst->callee->replay : inst->callee)->lowered;
  if (!LLVMIsAGlobalVariable(inst->origin) || !LLVMIsThreadLocal(inst->origin)) return inst->origin;
  return ad_call_intrinsic(l->ad, "llvm.threadlocal.address", 1, &inst->type, 1, &inst->origin);
}

static void lower_failure(ad_context *ad, adjit_status status, const char *message) {
  if (message) {
    LLVMValueRef text = LLVMBuildGlobalString(ad->builder, message, "");
    attribute_mark(ad_call(ad, "adjit_rt_fail", NULL, AD_VALUES(LLVMConstInt(ad->i32, status, false), text)),
                   "cold");
  }
  LLVMBuildUnreachable(ad->builder);
}

void ad_fail_when(ad_context *ad, LLVMValueRef condition, adjit_status status, const char *message) {
  LLVMBasicBlockRef join = ad_begin_if(ad, condition);
  lower_failure(ad, status, message);
  ad_end_if(ad, join);
}

// A marker has no status to give.
static void lower_rejection(ad_lowerer *l, const char *message) {
  ad_context *ad = l->ad;
  if (message) {
    LLVMValueRef text = LLVMBuildGlobalString(l->b, message, "");
    attribute_mark(ad_call(ad, ad->request->marker ? "adjit_rt_escalate" : "adjit_rt_reject", NULL, 1, &text),
                   "cold");
  }
  LLVMValueRef yes = LLVMConstAllOnes(ad->i1);
  if (ad->request->marker)
    LLVMBuildUnreachable(l->b);
  else
    LLVMBuildRet(l->b, LLVMConstStructInContext(ad->llvm, &yes, 1, false));
  LLVMPositionBuilderAtEnd(l->b, ad_new_block(ad));
}

static LLVMValueRef with_flags(LLVMValueRef value, const ir_inst *inst) {
  if (!LLVMIsAInstruction(value)) return value;
  if (inst->flags & IR_IN_BOUNDS) LLVMSetIsInBounds(value, true);
  if (inst->flags & IR_NO_SIGNED_WRAP) LLVMSetNSW(value, true);
  if (inst->flags & IR_NO_UNSIGNED_WRAP) LLVMSetNUW(value, true);
  if (inst->flags & IR_EXACT) LLVMSetExact(value, true);
  if (inst->flags & IR_DISJOINT) LLVMSetIsDisjoint(value, true);
  if (inst->flags & IR_NON_NEGATIVE) LLVMSetNNeg(value, true);
  if (LLVMCanValueUseFastMathFlags(value)) LLVMSetFastMathFlags(value, inst->fast_math);
  return value;
}

// Null if there is none. An older LLVM lacks some, such as atan2's.
static const char *intrinsic_for(const ad_context *ad, const ad_math *row) {
  const char *name = pool_format(ad->pool, "llvm.%s", row->name);
  return row->traits & AD_INTRINSIC && LLVMLookupIntrinsicID(name, strlen(name)) ? name : NULL;
}

bool ad_has_vector_form(const ad_context *ad, const ir_inst *math) {
  const ad_math *row = math->math;
  return row->opcode || (intrinsic_for(ad, row) && !strchr(row->operands, 'i') &&
                         !(ad->reads_errno && row->cost >= AD_LIBRARY_COST));
}

static LLVMValueRef call_libm(ad_context *ad, const ir_inst *inst, LLVMValueRef *operands, bool sets_errno) {
  const ad_math *row = inst->math;
  const char *name = sets_errno ? NULL : intrinsic_for(ad, row);
  if (name) {
    LLVMTypeRef types[] = {LLVMTypeOf(operands[0]), inst->count > 1 ? inst->operands[1]->type : NULL};
    return ad_call_intrinsic(ad, name, row->operands[1] == 'i' ? 2 : 1, types, inst->count, operands);
  }
  const char *stem = pool_format(ad->pool, "%s%s", row->traits & AD_ABSTRACT ? "adjit_" : "", row->name);
  LLVMValueRef call = ad_call_pure(ad, stem, inst->type, inst->count, operands);
  if (sets_errno && LLVMIsACallInst(call)) attribute_unmark(call, "memory");
  return call;
}

// A partial, such as the logarithm in that of `pow`, must not disturb an `errno` that the program looks at.
static LLVMValueRef call_libm_unseen(ad_context *ad, const ir_inst *inst, LLVMValueRef *operands) {
  LLVMValueRef address = ad_call(ad, "__errno_location", ad->pointer, 0, NULL);
  LLVMValueRef saved = LLVMBuildLoad2(ad->builder, ad->i32, address, ""),
               value = call_libm(ad, inst, operands, true);
  LLVMSetVolatile(LLVMBuildStore(ad->builder, saved, address), true);
  return value;
}

static LLVMValueRef lower_math(ad_lowerer *l, const ir_inst *inst, LLVMValueRef *operands) {
  const LLVMOpcode opcode = inst->math->opcode;
  if (opcode == LLVMFNeg) return LLVMBuildFNeg(l->b, operands[0], "");
  if (opcode) return LLVMBuildBinOp(l->b, opcode, operands[0], operands[1], "");
  if (l->ad->reads_errno && !(inst->flags & IR_SIDE_EFFECT) && inst->math->cost >= AD_LIBRARY_COST)
    return call_libm_unseen(l->ad, inst, operands);
  return call_libm(l->ad, inst, operands, inst->flags & IR_SIDE_EFFECT);
}

static LLVMValueRef lower_offset(ad_lowerer *l, const ir_inst *inst, LLVMValueRef *operands) {
  const uint64_t size = (uint64_t)(inst->scale < 0 ? -inst->scale : inst->scale);
  LLVMValueRef index = inst->scale < 0 ? LLVMBuildNeg(l->b, operands[1], "") : operands[1];
  return LLVMBuildGEP2(l->b, size == 1 ? l->ad->i8 : LLVMArrayType2(l->ad->i8, size), operands[0], &index, 1,
                       "");
}

static LLVMValueRef lower_pure(ad_lowerer *l, const ir_inst *inst, LLVMTypeRef result, LLVMValueRef *v) {
  switch (inst->op) {
  case IR_BINARY: return LLVMBuildBinOp(l->b, inst->opcode, v[0], v[1], "");
  case IR_CAST:
    return inst->opcode == LLVMFreeze ? LLVMBuildFreeze(l->b, v[0], "")
                                      : LLVMBuildCast(l->b, inst->opcode, v[0], result, "");
  case IR_COMPARE:
    return ir_is_float(inst->operands[0]->type)
               ? LLVMBuildFCmp(l->b, (LLVMRealPredicate)inst->predicate, v[0], v[1], "")
               : LLVMBuildICmp(l->b, (LLVMIntPredicate)inst->predicate, v[0], v[1], "");
  case IR_SELECT: return LLVMBuildSelect(l->b, v[0], v[1], v[2], "");
  case IR_OFFSET: return lower_offset(l, inst, v);
  default: return lower_math(l, inst, v);
  }
}

LLVMValueRef ad_lower_pure(ad_lowerer *l, const ir_inst *inst, LLVMTypeRef result, LLVMValueRef *operands) {
  return with_flags(lower_pure(l, inst, result, operands), inst);
}

static LLVMValueRef lower_access(ad_lowerer *l, const ir_inst *inst, LLVMValueRef access) {
  if (inst->flags & IR_SIDE_EFFECT) {
    LLVMSetVolatile(access, LLVMGetVolatile(inst->origin));
    LLVMSetOrdering(access, LLVMGetOrdering(inst->origin));
  }
  return ad_describe_access(l, access, inst->space, inst->alignment);
}

static LLVMValueRef lower_stack(ad_lowerer *l, const ir_inst *inst, LLVMValueRef bytes) {
  int64_t size = 0;
  LLVMValueRef block =
      (!inst->parent->loops || inst->flags & IR_REUSABLE_SLOT) && ir_is_number(inst->operands[0], &size)
          ? ad_stack_slot(l, LLVMArrayType2(l->ad->i8, (uint64_t)size), false)
          : LLVMBuildArrayAlloca(l->b, l->ad->i8, bytes, "");
  LLVMSetAlignment(block, inst->alignment);
  return block;
}

static LLVMValueRef lower_arena(ad_lowerer *l, const ir_inst *inst, LLVMValueRef bytes) {
  ad_context *ad = l->ad;
  if (inst->alignment <= RT_ALIGNMENT) return ad_call(ad, "adjit_rt_allocate", ad->pointer, 1, &bytes);
  LLVMValueRef spare = ad_word(ad, inst->alignment - 1);
  LLVMValueRef block =
      ad_call(ad, "adjit_rt_allocate", ad->pointer, AD_VALUES(LLVMBuildAdd(l->b, bytes, spare, "")));
  LLVMValueRef gap =
      LLVMBuildAnd(l->b, LLVMBuildNeg(l->b, LLVMBuildPtrToInt(l->b, block, ad->i64, ""), ""), spare, "");
  return LLVMBuildGEP2(l->b, ad->i8, block, &gap, 1, "");
}

static LLVMValueRef lower_opaque(ad_lowerer *l, const ir_inst *inst, LLVMValueRef *scalars) {
  ad_context *ad = l->ad;
  const unsigned count = (unsigned)LLVMGetNumOperands(inst->origin);
  LLVMValueRef *operands = POOL_ARRAY(ad->pool, LLVMValueRef, count), copy = NULL;
  for (unsigned i = 0; i < count; i++) {
    operands[i] = LLVMGetOperand(inst->origin, i);
    if (ad_is_lifted_operand(operands[i])) operands[i] = ad_pack(ad, LLVMTypeOf(operands[i]), &scalars);
  }
  if (inst->flags & IR_DROP_ATTRIBUTES) {
    copy = LLVMBuildCall2(l->b, LLVMGetCalledFunctionType(inst->origin), operands[count - 1], operands,
                          count - 1, "");
    LLVMSetInstructionCallConv(copy, LLVMGetInstructionCallConv(inst->origin));
  } else {
    LLVMInsertIntoBuilder(l->b, copy = LLVMInstructionClone(inst->origin));
    for (unsigned i = 0; i < count; i++) LLVMSetOperand(copy, i, operands[i]);
    ad_forget_facts(ad, copy);
  }
  map_put(ad->pool, &l->results, inst, (void *)ad_unpacked(ad, copy).at);
  return copy;
}

static LLVMValueRef lower_runtime(ad_context *ad, const ir_inst *inst, LLVMValueRef *arguments) {
  if (!(inst->flags & IR_MAY_THROW)) return ad_call(ad, inst->text, inst->type, inst->count, arguments);
  LLVMValueRef call = ad_call_as_declared(ad, LLVMGetNamedFunction(ad->module, inst->text), arguments);
  if (inst->op == IR_RUNTIME && attribute_text(inst->origin, EXCEPTION_GUARD))
    attribute_set_text(call, EXCEPTION_GUARD, "");
  return call;
}

static LLVMValueRef lower_result(ad_lowerer *l, const ir_inst *inst) {
  const ir_inst *call = inst->operands[0];
  if (call->op == IR_CALL) return LLVMBuildExtractValue(l->b, ir_note(l->ad->lowered, call), inst->index, "");
  return ((LLVMValueRef *)map_get(&l->results, call))[inst->index];
}

static void lower_if(ad_lowerer *l, const ir_inst *inst, LLVMValueRef condition) {
  LLVMBasicBlockRef sides[] = {ad_new_block(l->ad), ad_new_block(l->ad)}, join = ad_new_block(l->ad);
  LLVMBuildCondBr(l->b, condition, sides[0], sides[1]);
  for (int i = 0; i < 2; i++) {
    LLVMPositionBuilderAtEnd(l->b, sides[i]);
    ad_lower_region(l, inst->regions[i]);
    ad_end_if(l->ad, join);
  }
}

static LLVMValueRef first_index(const ad_lowerer *l, const ir_inst *loop) {
  LLVMValueRef zero = ad_word(l->ad, 0);
#ifdef LLVM_MISTAKES_OVERSIZED_ACCESSES // so it mustn't see that the first vector is at the object's start
  LLVMTypeRef type = LLVMFunctionType(l->ad->i64, &l->ad->i64, 1, false);
  LLVMValueRef hide =
      LLVMGetInlineAsm(type, "", 0, "=r,0", strlen("=r,0"), false, false, LLVMInlineAsmDialectATT, false);
  if (loop->lanes) attribute_make_pure(zero = LLVMBuildCall2(l->b, type, hide, &zero, 1, ""));
#else
  (void)loop;
#endif
  return zero;
}

static LLVMValueRef lower_loop(ad_lowerer *l, const ir_inst *loop, LLVMValueRef count) {
  LLVMValueRef zero = first_index(l, loop), step = ad_word(l->ad, loop->lanes ? loop->lanes : 1);
  if (loop->lanes) ad_enter_simd(l, loop);
  const bool descending = loop->region_flags & IR_DESCENDING;
  LLVMBasicBlockRef before = LLVMGetInsertBlock(l->b), body = ad_new_block(l->ad);
  LLVMBuildBr(l->b, body);
  LLVMPositionBuilderAtEnd(l->b, body);
  LLVMValueRef counter = LLVMBuildPhi(l->b, l->ad->i64, "");
  LLVMValueRef next =
      descending ? LLVMBuildNSWSub(l->b, counter, step, "") : LLVMBuildNSWAdd(l->b, counter, step, "");
  if (!descending) LLVMSetNUW(next, true);
  ir_set_note(l->ad->lowered, ir_index(loop), descending ? next : counter);
  if (loop->region_flags & IR_OVER_LANES) l->chunk = counter;
  l->in_parallel_loop = ad_can_mark_parallel(l->ad, loop);
  ad_lower_region(l, loop->regions[0]);
  l->chunk = NULL;
  LLVMValueRef again = count ? LLVMBuildICmp(l->b, LLVMIntNE, next, descending ? zero : count, "")
                             : ad_lowered(l, loop->regions[0]->last->operands[0]);
  LLVMBasicBlockRef latch = LLVMGetInsertBlock(l->b), after = ad_new_block(l->ad);
  LLVMValueRef branch = LLVMBuildCondBr(l->b, again, body, after);
  ad_describe_loop(l, loop, branch);
  l->in_parallel_loop = false;
  LLVMAddIncoming(counter, (LLVMValueRef[]){descending ? count : zero, next},
                  (LLVMBasicBlockRef[]){before, latch}, 2);
  LLVMPositionBuilderAtEnd(l->b, after);
  if (loop->lanes) return ad_leave_simd(l, count);
  return count ? count : next;
}

LLVMValueRef ad_lower_instruction(ad_lowerer *l, ir_inst *inst, LLVMValueRef *v) {
  ad_context *ad = l->ad;
  switch (inst->op) {
  case IR_PARAMETER:
  case IR_INDEX:
  case IR_CONTINUE: return ir_note(l->ad->lowered, inst);
  case IR_GET: return LLVMBuildLoad2(l->b, inst->type, v[0], "");
  case IR_SET: return LLVMBuildStore(l->b, v[1], v[0]);
  case IR_LOAD: return lower_access(l, inst, LLVMBuildLoad2(l->b, inst->type, v[0], ""));
  case IR_STORE:
  case IR_T_RESTORE: return lower_access(l, inst, LLVMBuildStore(l->b, v[1], v[0]));
  case IR_COPY:
    return (inst->may_overlap ? LLVMBuildMemMove : LLVMBuildMemCpy)(l->b, v[0], inst->alignment, v[1],
                                                                    inst->alignment, v[2]);
  case IR_FILL:
    return ad_describe_access(l, LLVMBuildMemSet(l->b, v[0], v[1], v[2], inst->alignment), inst->space, 0);
  case IR_STACK: return lower_stack(l, inst, v[0]);
  case IR_ARENA: return lower_arena(l, inst, v[0]);
  case IR_OPAQUE: return lower_opaque(l, inst, v);
  case IR_CALL: return ad_call_as_declared(ad, inst->callee->lowered, v);
  case IR_RESULT: return lower_result(l, inst);
  case IR_NONZERO: return ad_is_nonzero(l, v[0], inst->operands[0]->type);
  case IR_IS_NAN: return ad_is_nan(l, v[0]);
  case IR_RUNTIME:
  case IR_T_CALL: return lower_runtime(ad, inst, v);
  case IR_IF: lower_if(l, inst, v[0]); return NULL;
  case IR_LOOP: return lower_loop(l, inst, inst->count ? v[0] : NULL);
  case IR_RETURN: return LLVMBuildAggregateRet(l->b, v, inst->count);
  case IR_REJECT: lower_rejection(l, inst->text); return NULL;
  case IR_FAIL:
    lower_failure(ad, inst->status ? inst->status : ADJIT_NOT_DIFFERENTIABLE, inst->text);
    LLVMPositionBuilderAtEnd(l->b, ad_new_block(ad));
    return NULL;
  default: return inst->linear ? ad_lower_linear(l, inst, v) : ad_lower_pure(l, inst, inst->type, v);
  }
}

void ad_lower_region(ad_lowerer *l, ir_region *region) {
  IR_EACH (inst, region) {
    LLVMValueRef few[3] = {0}, *operands = few;
    if (inst->count > COUNT_OF(few)) operands = POOL_ARRAY(l->ad->pool, LLVMValueRef, inst->count);
    for (unsigned i = 0; i < inst->count; i++) operands[i] = ad_lowered(l, inst->operands[i]);
    ir_set_note(l->ad->lowered, inst, (l->simd ? ad_lower_in_simd : ad_lower_instruction)(l, inst, operands));
  }
}

static LLVMTypeRef *types_of(ad_context *ad, ir_inst *const *values, size_t count) {
  LLVMTypeRef *types = POOL_ARRAY(ad->pool, LLVMTypeRef, count);
  for (size_t i = 0; i < count; i++) types[i] = type_of(ad, values[i]);
  return types;
}

static void declare(ad_context *ad, ir_function *function) {
  const ir_inst *end = function->body.last;
  const unsigned count = (unsigned)function->parameters.count;
  LLVMTypeRef result =
      LLVMStructTypeInContext(ad->llvm, types_of(ad, end->operands, end->count), end->count, false);
  LLVMTypeRef type = LLVMFunctionType(result, types_of(ad, function->parameters.at, count), count, false);
  const char *role = function->is_replay ? "replay" : function->replay ? "record" : "derivative";
  function->lowered =
      ad_start_function(ad, pool_format(ad->pool, "%s.%s", value_name(function->origin), role), type);
  if (!function->is_replay && ad_is_inactive(ad, function))
    attribute_set_text(function->lowered, AD_STAYS_INACTIVE, "");
  for (unsigned i = 0; i < count; i++)
    ir_set_note(ad->lowered, function->parameters.at[i], LLVMGetParam(function->lowered, i));
}

void ad_lower(ad_context *ad) {
  ad_lowerer l = {
      .ad = ad, .b = ad->builder, .has_tags = ad_has_alias_tags(ad), .independent = ad_new_access_group(ad)};
  VEC_EACH (function, ad->functions)
    if (function->is_active) declare(ad, function);
  VEC_EACH (function, ad->functions) {
    if (!function->is_active) continue;
    LLVMPositionBuilderAtEnd(l.b, LLVMGetEntryBasicBlock(function->lowered));
    LLVMBasicBlockRef body = ad_new_block(ad);
    l.entry_end = LLVMBuildBr(l.b, body);
    LLVMPositionBuilderAtEnd(l.b, body);
    ad_lower_region(&l, &function->body);
  }
}
