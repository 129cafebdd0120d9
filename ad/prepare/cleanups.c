// Finds the cleanups that must run when compiled code throws, though nothing in the module catches. Nearly
// every call in C++ has a cleanup, and a way out to each would cost the loops their trip counts. So those
// that only take the library's containers apart are left out.
#include "ad/prepare/catching.h"
#include "base/llvm/attributes.h"

#include <string.h>

enum { MOST_OFFSETS = 8 };

static bool is_librarys(const char *name) {
  return prep_starts_with_any(name, "_ZSt _ZNS _ZNKS _ZN9__gnu_cxx _Zd __cxa_") || strcmp(name, "free") == 0;
}

static bool is_effectful_external(LLVMValueRef function) {
  const char *name = value_name(function);
  if (LLVMGetIntrinsicID(function)) return false;
  return !is_librarys(name) || strstr(name, "basic_file") || strstr(name, "fstream"); // which flush and close
}

// A destructor's first parameter is the dying object.
static bool is_lasting_store(LLVMValueRef store, LLVMValueRef function, bool in_pad) {
  LLVMValueRef place = LLVMGetOperand(store, 1);
  for (int i = 0; i < MOST_OFFSETS && value_is_offset(place); i++) place = LLVMGetOperand(place, 0);
  if (LLVMIsAAllocaInst(place) || is_librarys(value_name(function))) return false;
  if (LLVMIsAGlobalVariable(place)) return true;
  if (!in_pad && place == LLVMGetFirstParam(function)) return false;
  return !LLVMIsAConstantExpr(LLVMGetOperand(store, 0)); // as a destructor resets its object's vtable
}

typedef struct {
  preparer *p;
  map harmless; // blocks that have been searched, or are being
} search;

static bool leads_to_effect(search *s, LLVMBasicBlockRef start, bool in_pad);

static bool has_effect(search *s, LLVMValueRef callee) {
  if (attribute_find(callee, LLVMAttributeFunctionIndex, "noreturn")) return false;
  return LLVMIsDeclaration(callee) ? is_effectful_external(callee)
                                   : leads_to_effect(s, LLVMGetEntryBasicBlock(callee), false);
}

// Such as that of a virtual destructor. If the module has nothing that it could reach, the host has.
static bool indirect_call_has_effect(search *s, LLVMValueRef call) {
  bool has_target = false;
  for (LLVMValueRef f = LLVMGetFirstFunction(s->p->module); f; f = LLVMGetNextFunction(f)) {
    if (LLVMGlobalGetValueType(f) != LLVMGetCalledFunctionType(call)) continue;
    for (LLVMUseRef use = LLVMGetFirstUse(f); use; use = LLVMGetNextUse(use)) {
      if (value_is_callee(use)) continue;
      if (has_effect(s, f)) return true;
      has_target = true;
    }
  }
  return !has_target;
}

static bool is_effect(search *s, LLVMValueRef instruction, LLVMValueRef function, bool in_pad) {
  if (LLVMIsAStoreInst(instruction)) return is_lasting_store(instruction, function, in_pad);
  if (LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction)) return true;
  if (!value_is_call(instruction)) return false;
  return prep_callee(instruction) ? has_effect(s, prep_callee(instruction))
                                  : indirect_call_has_effect(s, instruction);
}

static bool leads_to_effect(search *s, LLVMBasicBlockRef start, bool in_pad) {
  prep_blocks blocks = {0};
  VEC_PUSH(s->p->pool, blocks, start);
  VEC_EACH (block, blocks) {
    if (!prep_is_new(s->p, &s->harmless, block)) continue;
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
      if (is_effect(s, i, LLVMGetBasicBlockParent(block), in_pad)) return true;
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(end); i++)
      VEC_PUSH(s->p->pool, blocks, LLVMGetSuccessor(end, i));
  }
  return false;
}

value_list catch_with_effects(preparer *p, value_list invokes) {
  search s = {.p = p};
  value_list found = {0};
  VEC_EACH (invoke, invokes) {
    if (!catch_is_cxx(invoke) || !leads_to_effect(&s, LLVMGetUnwindDest(invoke), true)) continue;
    VEC_PUSH(p->pool, found, invoke);
    s.harmless = (map){0}; // some of those blocks lead to the effect
  }
  return found;
}
