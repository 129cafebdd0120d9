// Turns tables of 32-bit offsets back into tables of pointers, whose targets an analysis can see.
#include "ad/prepare/passes.h"

static bool is_expression(LLVMValueRef value, LLVMOpcode opcode) {
  return LLVMIsAConstantExpr(value) && LLVMGetConstOpcode(value) == opcode;
}

// An entry is trunc(sub(ptrtoint(target), ptrtoint(table))).
static LLVMValueRef target_of(LLVMValueRef entry, LLVMValueRef table) {
  if (is_expression(entry, LLVMTrunc)) entry = LLVMGetOperand(entry, 0);
  const bool fits = is_expression(entry, LLVMSub) && is_expression(LLVMGetOperand(entry, 0), LLVMPtrToInt) &&
                    LLVMGetOperand(entry, 1) == LLVMConstPtrToInt(table, LLVMTypeOf(entry));
  return fits ? LLVMGetOperand(LLVMGetOperand(entry, 0), 0) : NULL;
}

static LLVMValueRef pointer_table(preparer *p, LLVMValueRef table) {
  if (!LLVMIsAGlobalVariable(table) || !LLVMIsGlobalConstant(table)) return NULL;
  LLVMValueRef entries = LLVMGetInitializer(table);
  if (!LLVMIsAConstantArray(entries)) return NULL;
  unsigned count = (unsigned)LLVMGetNumOperands(entries);
  LLVMValueRef *targets = POOL_ARRAY(p->pool, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++) {
    targets[i] = target_of(LLVMGetOperand(entries, i), table);
    if (!targets[i] || LLVMTypeOf(targets[i]) != p->pointer) return NULL;
  }
  return value_add_constant(p->module, LLVMConstArray2(p->pointer, targets, count), "pointers");
}

LLVMValueRef prep_lower_table(preparer *p, LLVMValueRef call) {
  LLVMBuilderRef b = p->builder;
  LLVMValueRef table = LLVMGetOperand(call, 0), offset = LLVMGetOperand(call, 1),
               pointers = pointer_table(p, table);
  if (pointers) {
    LLVMValueRef index = LLVMBuildAShr(b, offset, LLVMConstInt(LLVMTypeOf(offset), 2, false), "");
    return LLVMBuildLoad2(b, p->pointer, LLVMBuildGEP2(b, p->pointer, pointers, &index, 1, ""), "");
  }
  LLVMValueRef distance = LLVMBuildLoad2(b, p->i32, LLVMBuildGEP2(b, p->i8, table, &offset, 1, ""), "");
  return LLVMBuildGEP2(b, p->i8, table, &distance, 1, "");
}
