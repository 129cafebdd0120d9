// Eigen writes its minima, maxima and fused products as single instructions of inline assembly.
#include "ad/prepare/passes.h"
#include "base/text.h"

#include <string.h>

enum { MAX_OPERANDS = 3 };

// Takes the inputs, if they are in the order in which the text names them. Returns how many, or 0.
static unsigned read_operands(LLVMValueRef call, const char *text, LLVMValueRef *values) {
  static const struct {
    const char *operands, *constraints;
  } forms[] = {{"$1, $2, $0", "=x,x,x,0,~"}, {"$1, $2, $0", "=x,x,x,~"}, {"$1, $0", "=x,x,0,~"}};
  size_t length = 0;
  const char *constraints = LLVMGetInlineAsmConstraintString(LLVMGetCalledValue(call), &length);
  for (size_t i = 0; i < COUNT_OF(forms); i++) {
    if (strcmp(text, forms[i].operands) != 0 || !text_starts_with(constraints, forms[i].constraints))
      continue;
    const unsigned count = LLVMGetNumArgOperands(call);
    for (unsigned k = 0; k < count; k++) values[k] = LLVMGetOperand(call, k);
    return count;
  }
  return 0;
}

LLVMValueRef prep_lower_assembly(preparer *p, LLVMValueRef call) {
  size_t length = 0;
  const char *text = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &length);
  const char *space = strchr(text, ' ');
  LLVMValueRef x[MAX_OPERANDS] = {0};
  const unsigned count = space ? read_operands(call, space + 1, x) : 0;
  if (!count || space - text < 2 || LLVMGetTypeKind(LLVMTypeOf(call)) != LLVMVectorTypeKind) return NULL;
  const LLVMTypeKind lane = LLVMGetTypeKind(value_lane_type(LLVMTypeOf(call)));
  const char *kind = lane == LLVMDoubleTypeKind ? "pd" : lane == LLVMFloatTypeKind ? "ps" : "?";
  if (!text_starts_with(space - 2, kind)) return NULL;
  text += *text == 'v';
  if (count == 3 && text_starts_with(text, "fmadd231p")) return prep_call_intrinsic(p, "llvm.fma", x, count);
  const bool least = text_starts_with(text, "minp");
  if (count != 2 || (!least && !text_starts_with(text, "maxp"))) return NULL;
  // The operand that is written first wins a tie, and whenever there is a NaN.
  LLVMValueRef beats = LLVMBuildFCmp(p->builder, least ? LLVMRealOLT : LLVMRealOGT, x[1], x[0], "");
  return LLVMBuildSelect(p->builder, beats, x[1], x[0], "");
}
