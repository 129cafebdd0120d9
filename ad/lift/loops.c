// Recognises induction variables and trip counts, so that a replay can compute both and store neither.
#include "ad/lift/lift.h"

// A phi that goes from `start` by `step` * `scale`, both fixed throughout the loop.
typedef struct {
  LLVMValueRef start, step, next;
  int64_t scale;
} induction;

static bool is_invariant(const ad_lifter *l, const ad_block *header, LLVMValueRef value) {
  return !LLVMIsAInstruction(value) ||
         !ad_in_loop(map_get(&l->cfg.of_llvm, LLVMGetInstructionParent(value)), header);
}

static bool match_induction(const ad_lifter *l, const ad_block *header, LLVMValueRef phi, induction *found) {
  if (!header->latch || header->entries != 1 || !LLVMIsAPHINode(phi) ||
      LLVMGetInstructionParent(phi) != header->llvm)
    return false;
  LLVMValueRef next = ad_incoming(phi, header->latch);
  if (!LLVMIsAInstruction(next) || LLVMGetNumOperands(next) != 2) return false;
  LLVMOpcode opcode = LLVMGetInstructionOpcode(next);
  unsigned own = opcode == LLVMAdd && LLVMGetOperand(next, 1) == phi;
  *found = (induction){ad_incoming(phi, header->dominator), LLVMGetOperand(next, !own), next,
                       opcode == LLVMSub ? -1 : 1};
  if (LLVMGetOperand(next, own) != phi || !ir_is_integer(LLVMTypeOf(found->step)) ||
      LLVMGetIntTypeWidth(LLVMTypeOf(found->step)) > 64 || !is_invariant(l, header, found->step))
    return false;
  if (opcode != LLVMGetElementPtr) return opcode == LLVMAdd || opcode == LLVMSub;
  found->scale = ir_size(l->ad, LLVMGetGEPSourceElementType(next));
  return ir_is_pointer(LLVMTypeOf(phi));
}

bool ad_is_induction(ad_lifter *l, const ad_block *header, LLVMValueRef phi) {
  induction unused;
  return match_induction(l, header, phi, &unused);
}

static ir_inst *flagged(ad_context *ad, LLVMOpcode opcode, ir_inst *a, ir_inst *b, unsigned flags) {
  ir_inst *value = ir_binary(ad, opcode, a, b);
  if (value != a && value != b && value->op == IR_BINARY) value->flags = flags;
  return value;
}

ir_inst *ad_lift_induction(ad_lifter *l, const ad_block *header, LLVMValueRef phi, ir_inst *index) {
  ad_context *ad = l->ad;
  induction iv;
  if (!match_induction(l, header, phi, &iv)) return NULL;
  ir_inst *start = *ad_lift_value(l, iv.start), *step = *ad_lift_value(l, iv.step);
  if (ir_is_pointer(start->type)) {
    ir_inst *steps = flagged(ad, LLVMMul, index, ir_resize(ad, step, ad->i64, true), IR_NO_SIGNED_WRAP);
    ir_inst *pointer = ir_offset(ad, start, steps, iv.scale);
    if (pointer != start && LLVMIsInBounds(iv.next)) pointer->flags = IR_IN_BOUNDS;
    return pointer;
  }
  // The distance covered may overflow where the variable doesn't, unless that takes 2^63 steps.
  bool small = ir_is(step, 1) || ir_is(step, -1) || ir_is(start, 0);
  unsigned flags = start->type == ad->i64 && small && LLVMGetNSW(iv.next) ? IR_NO_SIGNED_WRAP : 0;
  ir_inst *distance = flagged(ad, LLVMMul, ir_resize(ad, index, start->type, false), step, flags);
  return flagged(ad, iv.scale < 0 ? LLVMSub : LLVMAdd, start, distance, flags);
}

// The loop goes on while `first` + i * `step` stands in the relation `predicate` to `bound`.
typedef struct {
  induction iv;
  LLVMValueRef bound;
  LLVMIntPredicate predicate;
  int64_t step;
  bool stepped; // the test sees the variable after its step
} exit_test;

static const struct {
  int negated, swapped;
  int direction;
  bool is_signed, inclusive;
} relations[] = {
    [LLVMIntEQ] = {LLVMIntNE, LLVMIntEQ, 0, false, true},
    [LLVMIntNE] = {LLVMIntEQ, LLVMIntNE, 0, false, false},
    [LLVMIntULT] = {LLVMIntUGE, LLVMIntUGT, 1, false, false},
    [LLVMIntULE] = {LLVMIntUGT, LLVMIntUGE, 1, false, true},
    [LLVMIntUGT] = {LLVMIntULE, LLVMIntULT, -1, false, false},
    [LLVMIntUGE] = {LLVMIntULT, LLVMIntULE, -1, false, true},
    [LLVMIntSLT] = {LLVMIntSGE, LLVMIntSGT, 1, true, false},
    [LLVMIntSLE] = {LLVMIntSGT, LLVMIntSGE, 1, true, true},
    [LLVMIntSGT] = {LLVMIntSLE, LLVMIntSLT, -1, true, false},
    [LLVMIntSGE] = {LLVMIntSLT, LLVMIntSLE, -1, true, true},
};

static bool match_tested(const ad_lifter *l, const ad_block *header, LLVMValueRef tested, exit_test *test) {
  test->stepped = !match_induction(l, header, tested, &test->iv);
  if (!test->stepped) return true;
  return LLVMIsAInstruction(tested) && LLVMGetNumOperands(tested) == 2 &&
         match_induction(l, header, LLVMGetOperand(tested, 0), &test->iv) && test->iv.next == tested;
}

static bool match_exit(const ad_lifter *l, const ad_block *header, exit_test *test) {
  LLVMValueRef comparison = LLVMGetCondition(LLVMGetBasicBlockTerminator(header->latch->llvm));
  if (!LLVMIsAICmpInst(comparison)) return false;
  bool swapped = is_invariant(l, header, LLVMGetOperand(comparison, 0));
  test->bound = LLVMGetOperand(comparison, !swapped);
  test->predicate = LLVMGetICmpPredicate(comparison);
  if (swapped) test->predicate = (LLVMIntPredicate)relations[test->predicate].swapped;
  if (header->latch->successors[0] != header)
    test->predicate = (LLVMIntPredicate)relations[test->predicate].negated;
  if (!is_invariant(l, header, test->bound) ||
      !match_tested(l, header, LLVMGetOperand(comparison, swapped), test))
    return false;
  return LLVMIsAConstantInt(test->iv.step) &&
         !__builtin_mul_overflow(LLVMConstIntGetSExtValue(test->iv.step), test->iv.scale, &test->step) &&
         test->step != 0 && test->step != INT64_MIN && test->predicate != LLVMIntEQ;
}

// Whether the variable meets its bound without first jumping past it and wrapping round.
static bool meets_bound(const exit_test *test) {
  LLVMValueRef next = test->iv.next;
  const int64_t stride = test->step < 0 ? -test->step : test->step;
  const bool pointer = LLVMIsAGetElementPtrInst(next), upward = test->step > 0;
  if (test->predicate == LLVMIntNE) return pointer || !(stride & (stride - 1)) || LLVMGetNSW(next);
  if (relations[test->predicate].direction != (upward ? 1 : -1)) return false;
  if (pointer || (stride == 1 && !relations[test->predicate].inclusive)) return true;
  return relations[test->predicate].is_signed ? LLVMGetNSW(next) : upward && LLVMGetNUW(next);
}

ir_inst *ad_lift_trip_count(ad_lifter *l, const ad_block *header) {
  ad_context *ad = l->ad;
  exit_test test;
  if (!match_exit(l, header, &test) || !meets_bound(&test)) return NULL;
  ir_inst *first = ir_bits(ad, *ad_lift_value(l, test.iv.start)),
          *bound = ir_bits(ad, *ad_lift_value(l, test.bound));
  if (test.stepped) first = ir_binary_by(ad, LLVMAdd, first, test.step);
  ir_inst *distance =
      test.step > 0 ? ir_binary(ad, LLVMSub, bound, first) : ir_binary(ad, LLVMSub, first, bound);
  bool exact = test.predicate == LLVMIntNE;
  if (!exact && !relations[test.predicate].inclusive) distance = ir_binary_by(ad, LLVMSub, distance, 1);
  distance = ir_resize(ad, distance, ad->i64, false);
  ir_inst *steps = ir_binary_by(ad, LLVMUDiv, distance, test.step < 0 ? -test.step : test.step);
  ir_inst *count = ir_binary_by(ad, LLVMAdd, steps, exact ? 1 : 2);
  return exact ? count
               : ir_select(ad, ir_compare(ad, (int)test.predicate, first, bound), count, ir_i64(ad, 1));
}
