// Lifts the calls that are operations in disguise: maths, copies and hints.
#include "ad/catalogue/external.h"
#include "ad/ir/maths.h"
#include "ad/lift/lift.h"
#include "ad/llvm/edit.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

static ir_inst **lift_math(ad_lifter *l, LLVMValueRef call, const ad_math *row) {
  const bool sets_errno =
      l->ad->reads_errno && !LLVMGetIntrinsicID(prep_callee(call)) && !(row->traits & AD_ABSTRACT);
  ir_inst **lanes = ad_lift_lanes(l, call, IR_MATH, (unsigned)strlen(row->operands));
  for (size_t i = 0, count = ad_count_scalars(LLVMTypeOf(call)); i < count; i++) {
    lanes[i]->math = row;
    lanes[i]->flags = sets_errno ? IR_SIDE_EFFECT : 0;
  }
  return lanes;
}

unsigned ad_alignment_of(LLVMValueRef call, unsigned argument) {
  LLVMAttributeRef attribute = attribute_find(call, argument + 1, "align");
  return attribute ? (unsigned)LLVMGetEnumAttributeValue(attribute) : 1;
}

static ir_inst **lift_bulk(ad_lifter *l, LLVMValueRef call, ir_op op, bool overlaps) {
  ad_context *ad = l->ad;
  ir_inst **to = ad_lift_operand(l, call, 0), *from = *ad_lift_operand(l, call, 1);
  ir_inst *bytes = ir_resize(ad, *ad_lift_operand(l, call, 2), ad->i64, false);
  ir_inst *bulk = IR_EMIT(ad, op, NULL, *to, from, bytes);
  unsigned alignments = ad_alignment_of(call, 0) | (op == IR_COPY ? ad_alignment_of(call, 1) : 0);
  bulk->alignment = alignments & -alignments;
  bulk->may_overlap = overlaps;
  return to;
}

static ir_inst **lift_arena(ad_lifter *l, LLVMValueRef call) {
  ir_inst **block = ad_lift_operand(l, call, 0);
  *block = IR_EMIT(l->ad, IR_ARENA, l->ad->pointer, *block);
  return block;
}

// A difference that stops at 0 is the greater operand less the second.
static ir_inst **lift_extremum(ad_lifter *l, LLVMValueRef call, const char *name) {
  const int less = name[0] == 's' ? LLVMIntSLT : LLVMIntULT;
  const bool least = text_starts_with(name + 1, "min");
  ir_inst **a = ad_lift_operand(l, call, 0), **b = ad_lift_operand(l, call, 1);
  for (size_t i = 0, count = ad_count_scalars(LLVMTypeOf(call)); i < count; i++) {
    a[i] = ir_select(l->ad, ir_compare(l->ad, less, a[i], b[i]), least ? a[i] : b[i], least ? b[i] : a[i]);
    if (text_starts_with(name, "usub")) a[i] = ir_binary(l->ad, LLVMSub, a[i], b[i]);
  }
  return a;
}

// Empty assembly only keeps the compiler from reasoning about its operands, and hands back the one tied to
// it. A prefetch does no more.
static ir_inst **lift_barrier(ad_lifter *l, LLVMValueRef call) {
  LLVMValueRef assembly = LLVMGetCalledValue(call);
  size_t length = 0;
  const char *text = LLVMGetInlineAsmAsmString(assembly, &length);
  const bool prefetches = text_starts_with(text, "prefetch") && !strpbrk(text, ";\n");
  if (length && !prefetches) return NULL;
  if (!ad_count_scalars(LLVMTypeOf(call))) return POOL_NEW(l->ad->pool, ir_inst *);
  const char *constraints = LLVMGetInlineAsmConstraintString(assembly, &length),
             *comma = strchr(constraints, ',');
  const bool tied = comma && comma[1] == '0' && LLVMTypeOf(LLVMGetOperand(call, 0)) == LLVMTypeOf(call);
  return tied ? ad_lift_operand(l, call, 0) : NULL;
}

ir_inst **ad_lift_call(ad_lifter *l, LLVMValueRef call) {
  if (LLVMIsAInlineAsm(LLVMGetCalledValue(call))) return lift_barrier(l, call);
  LLVMValueRef function = prep_callee(call);
  if (!function || !LLVMIsDeclaration(function)) return NULL;
  const ad_math *row = map_get(&l->ad->rules, function) ? NULL : ad_math_of_function(function);
  if (row) return lift_math(l, call, row);
  const ad_external *external = ad_external_of(l->ad, function);
  switch (external ? external->lifted : AD_NOT_LIFTED) {
  case AD_HINT: return POOL_NEW(l->ad->pool, ir_inst *);
  case AD_IDENTITY: return ad_lift_operand(l, call, 0);
  case AD_EXTREMUM: return lift_extremum(l, call, value_name(function) + strlen("llvm."));
  case AD_COPY: return lift_bulk(l, call, IR_COPY, false);
  case AD_MOVE: return lift_bulk(l, call, IR_COPY, true);
  case AD_FILL: return lift_bulk(l, call, IR_FILL, false);
  case AD_ARENA: return lift_arena(l, call);
  default: return NULL;
  }
}
