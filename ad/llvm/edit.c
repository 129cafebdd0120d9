// What the passes need to read and change LLVM IR, and its C API lacks.
#include "ad/llvm/edit.h"
#include "base/llvm/attributes.h"
#include "base/llvm/dispose.h"
#include "base/llvm/names.h"
#include "base/text.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/Error.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

// With no target machine LLVM takes no vector operation for legal, and every host gets the same result.
preparer prep_start(pool *pool, LLVMModuleRef module) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
  pool_defer(pool, dispose_builder, builder);
  return (preparer){.pool = pool,
                    .module = module,
                    .context = context,
                    .layout = LLVMGetModuleDataLayout(module),
                    .builder = builder,
                    .i8 = LLVMInt8TypeInContext(context),
                    .i32 = LLVMInt32TypeInContext(context),
                    .i64 = LLVMInt64TypeInContext(context),
                    .pointer = LLVMPointerTypeInContext(context, 0)};
}

void prep_run(preparer *p, LLVMValueRef function, const char *pipeline) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = function ? LLVMRunPassesOnFunction(function, pipeline, NULL, options)
                                : LLVMRunPasses(p->module, pipeline, NULL, options);
  LLVMDisposePassBuilderOptions(options);
  if (!error) return;
  char *message = LLVMGetErrorMessage(error);
  pool_defer(p->pool, dispose_error_message, message);
  pool_fail(p->pool, ADJIT_INVALID_IR, "LLVM can't simplify the program: %s", message);
}

// What follows a dot in a function's name was added to the source's.
void prep_refuse(preparer *p, LLVMValueRef instruction, const char *cause, const char *remedy) {
  const char *function = value_name(prep_function_of(instruction));
  const char *place = value_place(p->pool, instruction);
  function = name_in_source(p->pool, pool_format(p->pool, "%.*s", (int)strcspn(function, "."), function));
  pool_fail(p->pool, ADJIT_NOT_DIFFERENTIABLE, "cannot differentiate '%s'%s%s: %s; %s", function,
            place ? " at " : "", place ? place : "", cause, remedy);
}

bool prep_is_new(preparer *p, map *seen, void *thing) {
  if (map_get(seen, thing)) return false;
  map_put(p->pool, seen, thing, thing);
  return true;
}

value_list prep_bodies(preparer *p) {
  value_list bodies = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(p->module); f; f = LLVMGetNextFunction(f))
    if (!LLVMIsDeclaration(f)) VEC_PUSH(p->pool, bodies, f);
  return bodies;
}

value_list prep_instructions(preparer *p) {
  value_list all = {0};
  PREP_EACH (function, prep_bodies(p))
    PREP_EACH (instruction, value_instructions(p->pool, function)) VEC_PUSH(p->pool, all, instruction);
  return all;
}

value_list prep_block_instructions(preparer *p, LLVMBasicBlockRef block) {
  value_list all = {0};
  for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
    VEC_PUSH(p->pool, all, i);
  return all;
}

value_list prep_calls_of(preparer *p, LLVMValueRef function) {
  value_list calls = {0};
  if (!function) return calls;
  PREP_EACH (user, value_users(p->pool, function))
    if (prep_callee(user) == function) VEC_PUSH(p->pool, calls, user);
  return calls;
}

value_list prep_new_targets(preparer *p, map *seen, LLVMValueRef call) {
  value_list targets = {0};
  if (!value_is_call(call) || prep_callee(call) || !prep_is_new(p, seen, LLVMGetCalledFunctionType(call)))
    return targets;
  for (LLVMValueRef f = LLVMGetFirstFunction(p->module); f; f = LLVMGetNextFunction(f))
    if (LLVMGlobalGetValueType(f) == LLVMGetCalledFunctionType(call)) VEC_PUSH(p->pool, targets, f);
  return targets;
}

LLVMValueRef prep_callee(LLVMValueRef instruction) {
  if (!value_is_call(instruction)) return NULL;
  LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(instruction));
  return callee && LLVMGlobalGetValueType(callee) == LLVMGetCalledFunctionType(instruction) ? callee : NULL;
}

bool prep_starts_with_any(const char *name, const char *prefixes) {
  for (size_t length; (length = strcspn(prefixes, " ")); prefixes += length + (prefixes[length] == ' '))
    if (strncmp(name, prefixes, length) == 0) return true;
  return false;
}

bool prep_calls(LLVMValueRef instruction, const char *names) {
  return prep_callee(instruction) && text_list_has(names, ' ', value_name(prep_callee(instruction)));
}

bool prep_calls_prefixed(LLVMValueRef instruction, const char *prefixes) {
  return prep_callee(instruction) && prep_starts_with_any(value_name(prep_callee(instruction)), prefixes);
}

LLVMValueRef prep_function_of(LLVMValueRef instruction) {
  return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

void prep_drop_attributes(LLVMValueRef holder, LLVMAttributeIndex index, const char *const *names) {
  while (*names) attribute_drop(holder, index, *names++);
}

static void copy_signature_attributes(preparer *p, LLVMValueRef from, LLVMValueRef to, unsigned parameters) {
  for (unsigned i = 0; i <= parameters; i++) attribute_copy(p->pool, from, i, to, i);
  unsigned convention = (LLVMIsAFunction(from) ? LLVMGetFunctionCallConv : LLVMGetInstructionCallConv)(from);
  (LLVMIsAFunction(to) ? LLVMSetFunctionCallConv : LLVMSetInstructionCallConv)(to, convention);
}

void prep_copy_attributes(preparer *p, LLVMValueRef from, LLVMValueRef to, unsigned parameters) {
  attribute_copy(p->pool, from, LLVMAttributeFunctionIndex, to, LLVMAttributeFunctionIndex);
  copy_signature_attributes(p, from, to, parameters);
}

void prep_before(preparer *p, LLVMValueRef instruction) {
  LLVMPositionBuilderBefore(p->builder, instruction);
  LLVMSetCurrentDebugLocation2(p->builder, LLVMInstructionGetDebugLoc(instruction));
}

void prep_at_end(preparer *p, LLVMBasicBlockRef block) {
  LLVMPositionBuilderAtEnd(p->builder, block);
  LLVMSetCurrentDebugLocation2(p->builder, NULL);
}

void prep_replace(LLVMValueRef instruction, LLVMValueRef value) {
  if (LLVMGetFirstUse(instruction)) LLVMReplaceAllUsesWith(instruction, value);
  LLVMInstructionEraseFromParent(instruction);
}

bool prep_rewrite(preparer *p, LLVMValueRef (*lower)(preparer *, LLVMValueRef)) {
  bool changed = false;
  PREP_EACH (instruction, prep_instructions(p)) {
    prep_before(p, instruction);
    LLVMValueRef value = lower(p, instruction);
    if (value) prep_replace(instruction, value);
    changed |= value != NULL;
  }
  return changed;
}

LLVMValueRef prep_slot(LLVMBuilderRef at, LLVMTypeRef type, unsigned alignment) {
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(LLVMGetInsertBlock(at)));
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(type));
  LLVMPositionBuilder(builder, entry, LLVMGetFirstInstruction(entry));
  LLVMValueRef slot = LLVMBuildAlloca(builder, type, "");
  LLVMDisposeBuilder(builder);
  if (alignment > LLVMGetAlignment(slot)) LLVMSetAlignment(slot, alignment);
  return slot;
}

LLVMValueRef prep_slot_holding(preparer *p, LLVMValueRef value, unsigned alignment) {
  LLVMValueRef slot = prep_slot(p->builder, LLVMTypeOf(value), alignment);
  LLVMBuildStore(p->builder, value, slot);
  return slot;
}

LLVMValueRef prep_offset(preparer *p, LLVMValueRef pointer, uint64_t bytes) {
  LLVMValueRef offset = LLVMConstInt(p->i64, bytes, false);
  return LLVMBuildGEP2(p->builder, p->i8, pointer, &offset, 1, "");
}

LLVMValueRef prep_call(preparer *p, LLVMValueRef function, LLVMValueRef *arguments, unsigned count) {
  return LLVMBuildCall2(p->builder, LLVMGlobalGetValueType(function), function, arguments, count, "");
}

LLVMValueRef prep_call_for(preparer *p, LLVMValueRef site, LLVMValueRef function, LLVMValueRef *arguments) {
  const unsigned count = LLVMCountParams(function);
  if (!LLVMIsAInvokeInst(site)) return prep_call(p, function, arguments, count);
  return LLVMBuildInvoke2(p->builder, LLVMGlobalGetValueType(function), function, arguments, count,
                          LLVMGetNormalDest(site), LLVMGetUnwindDest(site), "");
}

LLVMValueRef prep_call_named(preparer *p, const char *name, LLVMTypeRef result, LLVMValueRef *arguments,
                             unsigned count) {
  return value_build_call(p->pool, p->builder, name, result, arguments, count);
}

LLVMValueRef prep_intrinsic(preparer *p, const char *name, LLVMTypeRef *overloads, size_t count) {
  return LLVMGetIntrinsicDeclaration(p->module, LLVMLookupIntrinsicID(name, strlen(name)), overloads, count);
}

LLVMValueRef prep_call_intrinsic(preparer *p, const char *name, LLVMValueRef *arguments, unsigned count) {
  LLVMTypeRef type = LLVMTypeOf(arguments[0]);
  return prep_call(p, prep_intrinsic(p, name, &type, 1), arguments, count);
}

const char *prep_libm_suffix(LLVMTypeRef type) {
  const LLVMTypeKind kind = LLVMGetTypeKind(type);
  return kind == LLVMDoubleTypeKind     ? ""
         : kind == LLVMFloatTypeKind    ? "f"
         : kind == LLVMX86_FP80TypeKind ? "l"
                                        : NULL;
}

LLVMValueRef prep_pure(LLVMValueRef call) {
  attribute_make_pure(call);
  return call;
}

static bool touches_no_memory(LLVMValueRef function_or_call) {
  LLVMAttributeRef memory = attribute_find(function_or_call, LLVMAttributeFunctionIndex, "memory");
  return memory && LLVMGetEnumAttributeValue(memory) == 0;
}

bool prep_has_effect(LLVMValueRef instruction) {
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMLoad:
    return LLVMGetVolatile(instruction) || LLVMGetOrdering(instruction) != LLVMAtomicOrderingNotAtomic;
  case LLVMStore:
  case LLVMAlloca:
  case LLVMAtomicRMW:
  case LLVMAtomicCmpXchg:
  case LLVMFence:
  case LLVMVAArg:
  case LLVMInvoke: return true;
  case LLVMCall: break;
  default: return false;
  }
  LLVMValueRef callee = prep_callee(instruction);
  if (!callee) return true;
  return !touches_no_memory(instruction) && !touches_no_memory(callee) &&
         !prep_calls(instruction, "llvm.assume llvm.experimental.noalias.scope.decl");
}

void prep_mark_real(LLVMValueRef call) { attribute_set_text(call, AD_REAL, ""); }

bool prep_is_real(LLVMValueRef call) { return attribute_text(call, AD_REAL) != NULL; }

LLVMValueRef prep_start_function(preparer *p, const char *name, LLVMTypeRef type) {
  LLVMValueRef function = LLVMAddFunction(p->module, name, type);
  LLVMSetLinkage(function, LLVMInternalLinkage);
  prep_at_end(p, LLVMAppendBasicBlockInContext(p->context, function, ""));
  return function;
}

LLVMValueRef prep_move_body(preparer *p, LLVMValueRef function, const char *name, LLVMTypeRef type) {
  LLVMValueRef twin = LLVMAddFunction(p->module, name, type);
  LLVMSetLinkage(twin, LLVMInternalLinkage);
  prep_copy_attributes(p, function, twin, LLVMCountParams(function));
  for (LLVMBasicBlockRef block; (block = LLVMGetFirstBasicBlock(function));) {
    LLVMRemoveBasicBlockFromParent(block);
    LLVMAppendExistingBasicBlock(twin, block);
  }
  for (unsigned i = 0; i < LLVMCountParams(function); i++)
    LLVMReplaceAllUsesWith(LLVMGetParam(function, i), LLVMGetParam(twin, i));
  LLVMSetSubprogram(twin, LLVMGetSubprogram(function));
  LLVMGlobalClearMetadata(function);
  if (LLVMHasPersonalityFn(function)) LLVMSetPersonalityFn(twin, LLVMGetPersonalityFn(function));
  LLVMSetPersonalityFn(function, NULL);
  return twin;
}

void prep_set_callee(LLVMValueRef call, LLVMValueRef callee) {
  LLVMSetOperand(call, (unsigned)LLVMGetNumOperands(call) - 1, callee);
}

LLVMValueRef prep_call_like(preparer *p, LLVMValueRef call, LLVMValueRef callee) {
  unsigned count = LLVMGetNumArgOperands(call);
  LLVMValueRef *arguments = POOL_ARRAY(p->pool, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++) arguments[i] = LLVMGetOperand(call, i);
  LLVMValueRef copy =
      LLVMBuildCall2(p->builder, LLVMGetCalledFunctionType(call), callee, arguments, count, "");
  prep_copy_attributes(p, call, copy, count);
  return copy;
}

void prep_forward(preparer *p, LLVMValueRef empty, LLVMValueRef callee) {
  unsigned count = LLVMCountParams(empty);
  prep_at_end(p, LLVMAppendBasicBlockInContext(p->context, empty, ""));
  LLVMValueRef call = prep_call(p, callee, value_parameters(p->pool, empty), count);
  copy_signature_attributes(p, callee, call, count);
  value_build_return(p->builder, call);
}

LLVMValueRef prep_wrap(preparer *p, LLVMValueRef function, const char *suffix) {
  const char *name = pool_format(p->pool, "%s.%s", value_name(function), suffix);
  LLVMValueRef wrapper = LLVMAddFunction(p->module, name, LLVMGlobalGetValueType(function));
  prep_copy_attributes(p, function, wrapper, LLVMCountParams(wrapper));
  attribute_unmark(wrapper, "naked");
  prep_forward(p, wrapper, function);
  return wrapper;
}

static bool is_vector(LLVMTypeRef type) { return LLVMGetTypeKind(type) == LLVMVectorTypeKind; }

unsigned prep_lane_count(LLVMTypeRef type) { return is_vector(type) ? LLVMGetVectorSize(type) : 1; }

static LLVMValueRef lane_index(LLVMValueRef vector, unsigned lane) {
  return LLVMConstInt(LLVMInt32TypeInContext(LLVMGetTypeContext(LLVMTypeOf(vector))), lane, false);
}

LLVMValueRef prep_lane(LLVMBuilderRef b, LLVMValueRef all, unsigned lane) {
  return is_vector(LLVMTypeOf(all)) ? LLVMBuildExtractElement(b, all, lane_index(all, lane), "") : all;
}

LLVMValueRef prep_with_lane(LLVMBuilderRef b, LLVMValueRef all, unsigned lane, LLVMValueRef value) {
  return is_vector(LLVMTypeOf(all)) ? LLVMBuildInsertElement(b, all, value, lane_index(all, lane), "")
                                    : value;
}
