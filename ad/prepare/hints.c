// Drops what the front end said about optimising the primal, none of which holds for a derivative: `optnone`,
// wishes about inlining, tail calls, and the marks on loops that stop unrolling and vectorisation.
// flang's alias tags go too. They say that dummy arguments don't overlap, which is no longer so once two
// calls have been inlined.
#include "ad/prepare/passes.h"

#include <string.h>

static void drop_attributes(LLVMValueRef function_or_call) {
  PREP_DROP(function_or_call, LLVMAttributeFunctionIndex, "optnone", "noinline", "alwaysinline", "optsize",
            "minsize");
}

static void drop_tail_call(preparer *p, LLVMValueRef function, LLVMValueRef call) {
  if (LLVMGetTailCallKind(call) == LLVMTailCallKindMustTail &&
      LLVMIsFunctionVarArg(LLVMGlobalGetValueType(function)))
    prep_refuse(p, call, "a tail call forwards variadic arguments", "pass a va_list instead");
  LLVMSetTailCallKind(call, LLVMTailCallKindNone);
}

// A tag's second operand is a type, and so is a type's, up to a root that has only its name.
static bool is_flangs(LLVMValueRef node) {
  static const char root[] = "Flang ";
  LLVMValueRef operands[4] = {0};
  for (; node && LLVMIsAMDNode(node) && LLVMGetMDNodeNumOperands(node) <= COUNT_OF(operands);
       node = operands[1]) {
    operands[1] = NULL;
    LLVMGetMDNodeOperands(node, operands);
  }
  unsigned length = 0;
  const char *name = operands[0] ? LLVMGetMDString(operands[0], &length) : NULL;
  return length >= strlen(root) && strncmp(name, root, strlen(root)) == 0;
}

// LLVM 22's vectoriser leaves `nuw` on the step of an index that counts down. The code generator ignores
// that, but the passes that run here would take the loop for undefined.
static void drop_false_promise(LLVMValueRef instruction) {
  if (LLVMGetInstructionOpcode(instruction) == LLVMAdd &&
      LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMVectorTypeKind)
    LLVMSetNUW(instruction, false);
}

void prep_drop_hints(preparer *p) {
  unsigned loop = value_metadata_kind(p->context, "llvm.loop"),
           alias_tag = value_metadata_kind(p->context, "tbaa");
  PREP_EACH (function, prep_bodies(p)) {
    drop_attributes(function);
    PREP_EACH (instruction, value_instructions(p->pool, function)) {
      drop_false_promise(instruction);
      if (LLVMIsATerminatorInst(instruction)) LLVMSetMetadata(instruction, loop, NULL);
      if (is_flangs(LLVMGetMetadata(instruction, alias_tag))) LLVMSetMetadata(instruction, alias_tag, NULL);
      if (LLVMIsACallInst(instruction)) drop_tail_call(p, function, instruction);
      if (value_is_call(instruction)) drop_attributes(instruction);
    }
  }
}
