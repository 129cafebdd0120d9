// adjit is written for the C API of LLVM 22. With LLVM 19 the build puts this header in front of every
// source file, and it supplies the difference. No other file asks for LLVM's version.
#ifndef BASE_LLVM_VERSIONS_H
#define BASE_LLVM_VERSIONS_H

#include "base/llvm/attributes.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <stdio.h>
#include <string.h>

#if LLVM_VERSION_MAJOR == 19

enum { LONGEST_PIPELINE = 4096 };

#define LLVMPtrToAddr LLVMUserOp1 // which no instruction has

// The older call disposes of its buffer, so it gets a view. The C API can't tell the buffer's name.
static inline LLVMBool LLVMParseIRInContext2(LLVMContextRef context, LLVMMemoryBufferRef buffer,
                                             LLVMModuleRef *module, char **message) {
  LLVMMemoryBufferRef view =
      LLVMCreateMemoryBufferWithMemoryRange(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer), "IR", 0);
  return LLVMParseIRInContext(context, view, module, message);
}

static inline LLVMValueRef LLVMGetOrInsertFunction(LLVMModuleRef module, const char *name, size_t length,
                                                   LLVMTypeRef type) {
  (void)length; // all our names end with a zero
  LLVMValueRef found = LLVMGetNamedFunction(module, name);
  if (!found) found = LLVMGetNamedGlobal(module, name);
  return found ? found : LLVMAddFunction(module, name, type);
}

static inline LLVMBool LLVMIsAtomic(LLVMValueRef i) {
  if (LLVMIsALoadInst(i) || LLVMIsAStoreInst(i)) return LLVMGetOrdering(i) != LLVMAtomicOrderingNotAtomic;
  return LLVMIsAAtomicRMWInst(i) || LLVMIsAAtomicCmpXchgInst(i) || LLVMIsAFenceInst(i);
}

// Masked loads, stores, gathers and scatters had their alignment as an operand, after the address.
static inline LLVMValueRef old_build_call(LLVMBuilderRef builder, LLVMTypeRef type, LLVMValueRef callee,
                                          LLVMValueRef *arguments, unsigned count, const char *name) {
  size_t length = 0;
  if (count != 3 || LLVMCountParamTypes(type) != 4 ||
      strncmp(LLVMGetValueName2(callee, &length), "llvm.masked.", strlen("llvm.masked.")) != 0)
    return LLVMBuildCall2(builder, type, callee, arguments, count, name);
  LLVMValueRef one = LLVMConstInt(LLVMInt32TypeInContext(LLVMGetTypeContext(type)), 1, 0);
  LLVMValueRef load[] = {arguments[0], one, arguments[1], arguments[2]};
  LLVMValueRef store[] = {arguments[0], arguments[1], one, arguments[2]};
  LLVMBool stores = LLVMGetTypeKind(LLVMGetReturnType(type)) == LLVMVoidTypeKind;
  return LLVMBuildCall2(builder, type, callee, stores ? store : load, 4, name);
}
#define LLVMBuildCall2 old_build_call

// GVN reuses what it has found for an access when it meets a smaller one at the same address. But it finds
// that nothing writes a vector which is larger than its object, as in a SIMD loop that is never entered.
#define LLVM_MISTAKES_OVERSIZED_ACCESSES

#define LLVMSetICmpSameSign(comparison, flag) ((void)0) // there is no such flag

// The `memory` attribute has two bits for each kind of memory, but `errno` isn't a kind yet. It is passed off
// as inaccessible memory that is only written.
enum { INACCESSIBLE_BITS = 3 << 2, INACCESSIBLE_WRITES = 2 << 2, OLD_OTHER_BITS = 3 << 4 };
static inline uint64_t old_attribute_value(LLVMAttributeRef attribute) {
  uint64_t value = LLVMGetEnumAttributeValue(attribute);
  if (LLVMGetEnumAttributeKind(attribute) != attribute_kind("memory")) return value;
  uint64_t moved = value & (OLD_OTHER_BITS |
                            ((value & INACCESSIBLE_BITS) == INACCESSIBLE_WRITES ? INACCESSIBLE_WRITES : 0));
  return (value & ~moved) | moved << 2;
}

// LLVM says of libm's functions that they may write anything. Where the module can't reach `errno`, they
// write nothing that it can see.
static inline void old_confine_libm(LLVMModuleRef module) {
  enum { WRITES_ANYTHING = 0x2a };
  const LLVMAttributeIndex whole = LLVMAttributeFunctionIndex;
  if (LLVMGetNamedFunction(module, "__errno_location") || LLVMGetNamedGlobal(module, "signgam")) return;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    LLVMAttributeRef memory = attribute_find(f, whole, "memory");
    LLVMBool is_libm = LLVMIsDeclaration(f) && memory && LLVMGetEnumAttributeValue(memory) == WRITES_ANYTHING;
    for (LLVMValueRef given = LLVMGetFirstParam(f); is_libm && given; given = LLVMGetNextParam(given))
      is_libm = LLVMGetTypeKind(LLVMTypeOf(given)) != LLVMPointerTypeKind;
    if (is_libm && LLVMCountParams(f) && !LLVMGetIntrinsicID(f))
      LLVMAddAttributeAtIndex(f, whole,
                              LLVMCreateEnumAttribute(LLVMGetModuleContext(module), attribute_kind("memory"),
                                                      INACCESSIBLE_WRITES));
  }
}
#define LLVMGetEnumAttributeValue old_attribute_value

// The pass that only removes unreachable blocks has no name yet. Propagating constants removes them too.
static inline LLVMErrorRef old_run_passes(LLVMModuleRef module, const char *passes,
                                          LLVMTargetMachineRef machine, LLVMPassBuilderOptionsRef options) {
  static const char missing[] = "unreachableblockelim", inference[] = "inferattrs";
  const char *at = strstr(passes, missing);
  if (at) {
    char renamed[LONGEST_PIPELINE];
    (void)snprintf(renamed, sizeof renamed, "%.*ssccp%s", (int)(at - passes), passes, at + strlen(missing));
    return old_run_passes(module, renamed, machine, options);
  }
  if (strstr(passes, inference)) {
    LLVMErrorRef error = LLVMRunPasses(module, inference, machine, options);
    if (error) return error;
    old_confine_libm(module);
  }
  return LLVMRunPasses(module, passes, machine, options);
}
#define LLVMRunPasses old_run_passes

// Passes skip a function that has `optnone`, so the others get it for the while.
static inline LLVMErrorRef LLVMRunPassesOnFunction(LLVMValueRef function, const char *passes,
                                                   LLVMTargetMachineRef machine,
                                                   LLVMPassBuilderOptionsRef options) {
  static const char mark[] = "adjit-skipped";
  const LLVMAttributeIndex whole = LLVMAttributeFunctionIndex;
  const unsigned optnone = LLVMGetEnumAttributeKindForName("optnone", strlen("optnone"));
  LLVMModuleRef module = LLVMGetGlobalParent(function);
  LLVMContextRef context = LLVMGetModuleContext(module);
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (f == function || LLVMIsDeclaration(f) || LLVMGetEnumAttributeAtIndex(f, whole, optnone)) continue;
    LLVMAddAttributeAtIndex(f, whole, LLVMCreateEnumAttribute(context, optnone, 0));
    LLVMAddTargetDependentFunctionAttr(f, mark, "");
  }
  char pipeline[LONGEST_PIPELINE];
  (void)snprintf(pipeline, sizeof pipeline, "function(%s)", passes);
  LLVMErrorRef error = LLVMRunPasses(module, pipeline, machine, options);
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (!LLVMGetStringAttributeAtIndex(f, whole, mark, sizeof mark - 1)) continue;
    LLVMRemoveStringAttributeAtIndex(f, whole, mark, sizeof mark - 1);
    LLVMRemoveEnumAttributeAtIndex(f, whole, optnone);
  }
  return error;
}

#endif
#endif
