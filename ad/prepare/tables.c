// Turns tables of 32-bit offsets back into tables of pointers, whose targets an analysis can see.
#include "ad/prepare/passes.h"
#include "base/text.h"

// An entry is trunc(sub(ptrtoint(target), ptrtoint(table))).
static LLVMValueRef target_of(LLVMValueRef entry, LLVMValueRef table) {
  if (LLVMIsAConstantExpr(entry) && LLVMGetConstOpcode(entry) == LLVMTrunc) entry = LLVMGetOperand(entry, 0);
  if (!LLVMIsAConstantExpr(entry) || LLVMGetConstOpcode(entry) != LLVMSub) return NULL;
  LLVMValueRef target = LLVMGetOperand(entry, 0);
  if (LLVMGetOperand(entry, 1) != LLVMConstPtrToInt(table, LLVMTypeOf(entry))) return NULL;
  return LLVMIsAConstantExpr(target) && LLVMGetConstOpcode(target) == LLVMPtrToInt ? LLVMGetOperand(target, 0)
                                                                                   : NULL;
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

static LLVMValueRef look_up(preparer *p, LLVMValueRef table, LLVMValueRef offset) {
  LLVMBuilderRef b = p->builder;
  LLVMValueRef pointers = pointer_table(p, table);
  if (pointers) {
    LLVMValueRef index = LLVMBuildAShr(b, offset, LLVMConstInt(LLVMTypeOf(offset), 2, false), "");
    return LLVMBuildLoad2(b, p->pointer, LLVMBuildGEP2(b, p->pointer, pointers, &index, 1, ""), "");
  }
  LLVMValueRef distance = LLVMBuildLoad2(b, p->i32, LLVMBuildGEP2(b, p->i8, table, &offset, 1, ""), "");
  return LLVMBuildGEP2(b, p->i8, table, &distance, 1, "");
}

bool prep_lower_tables(preparer *p) {
  bool changed = false;
  for (LLVMValueRef f = LLVMGetFirstFunction(p->module); f; f = LLVMGetNextFunction(f)) {
    if (!text_starts_with(value_name(f), "llvm.load.relative.")) continue;
    PREP_EACH (call, prep_calls_of(p, f)) {
      prep_before(p, call);
      prep_replace(call, look_up(p, LLVMGetOperand(call, 0), LLVMGetOperand(call, 1)));
      changed = true;
    }
  }
  return changed;
}
