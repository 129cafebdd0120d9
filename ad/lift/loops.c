// Recognises induction variables and trip counts, so that a replay can compute both and store neither.
#include "ad/lift/lift.h"

static bool is_invariant(const ad_lifter *l, const cfg_block *header, LLVMValueRef value) {
  return !LLVMIsAInstruction(value) ||
         !cfg_in_loop(map_get(&l->cfg.of_llvm, LLVMGetInstructionParent(value)), header);
}

static bool match_stepped(const ad_lifter *l, const cfg_block *header, LLVMValueRef value,
                          cfg_induction *iv) {
  return header->latch &&
         cfg_match_induction(l->ad->layout, (cfg_edge){header->latch->llvm, header->llvm}, value, iv) &&
         is_invariant(l, header, iv->step);
}

// Returns what is left of an integer without its constant term, or null if that is all of it.
static LLVMValueRef split_constant(LLVMValueRef value, uint64_t *constant) {
  const bool adds = LLVMIsABinaryOperator(value) && LLVMGetInstructionOpcode(value) == LLVMAdd;
  LLVMValueRef term = LLVMIsAConstantInt(adds ? LLVMGetOperand(value, 1) : value);
  *constant = term ? (uint64_t)LLVMConstIntGetSExtValue(term) : 0;
  return !term ? value : adds ? LLVMGetOperand(value, 0) : NULL;
}

static bool is_step_before(LLVMValueRef start, const cfg_induction *iv) {
  uint64_t own = 0, other = 0;
  return LLVMIsAConstantInt(iv->step) && ir_is_integer(LLVMTypeOf(start)) &&
         split_constant(start, &own) == split_constant(iv->start, &other) &&
         other - own == (uint64_t)LLVMConstIntGetSExtValue(iv->step) * (uint64_t)iv->scale;
}

// Also one that is a step behind another, as `i` is where the compiler counts with `i + 1`.
static bool match_induction(const ad_lifter *l, const cfg_block *header, LLVMValueRef phi,
                            cfg_induction *iv) {
  if (match_stepped(l, header, phi, iv)) return true;
  if (!header->latch || LLVMCountIncoming(phi) != 2) return false;
  const unsigned back = LLVMGetIncomingBlock(phi, 1) == header->latch->llvm;
  LLVMValueRef start = LLVMGetIncomingValue(phi, !back), ahead = LLVMGetIncomingValue(phi, back);
  if (!LLVMIsAPHINode(ahead) || !match_stepped(l, header, ahead, iv) || !is_step_before(start, iv))
    return false;
  iv->start = start;
  return true;
}

bool ad_is_induction(ad_lifter *l, const cfg_block *header, LLVMValueRef phi) {
  return match_induction(l, header, phi, &(cfg_induction){0});
}

static ir_inst *flagged(ad_context *ad, LLVMOpcode opcode, ir_inst *a, ir_inst *b, unsigned flags) {
  ir_inst *value = ir_binary(ad, opcode, a, b);
  if (value != a && value != b && value->op == IR_BINARY) value->flags = flags;
  return value;
}

ir_inst *ad_lift_induction(ad_lifter *l, const cfg_block *header, LLVMValueRef phi, ir_inst *index) {
  ad_context *ad = l->ad;
  cfg_induction iv;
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
  unsigned flags =
      start->type == ad->i64 && small && iv.phi == phi && LLVMGetNSW(iv.next) ? IR_NO_SIGNED_WRAP : 0;
  ir_inst *distance = flagged(ad, LLVMMul, ir_resize(ad, index, start->type, false), step, flags);
  return flagged(ad, iv.scale < 0 ? LLVMSub : LLVMAdd, start, distance, flags);
}

static const struct {
  int direction; // in which a variable must move to leave the relation
  bool is_signed, inclusive;
} relations[] = {
    [LLVMIntULT] = {1, false, false}, [LLVMIntULE] = {1, false, true}, [LLVMIntUGT] = {-1, false, false},
    [LLVMIntUGE] = {-1, false, true}, [LLVMIntSLT] = {1, true, false}, [LLVMIntSLE] = {1, true, true},
    [LLVMIntSGT] = {-1, true, false}, [LLVMIntSGE] = {-1, true, true},
};

// Whether the variable meets its bound without first jumping past it and wrapping round.
static bool meets_bound(const cfg_counter *test) {
  LLVMValueRef next = test->iv.next;
  const int64_t stride = test->step < 0 ? -test->step : test->step;
  const bool pointer = LLVMIsAGetElementPtrInst(next), upward = test->step > 0;
  if (test->predicate == LLVMIntNE) return pointer || !(stride & (stride - 1)) || LLVMGetNSW(next);
  if (relations[test->predicate].direction != (upward ? 1 : -1)) return false;
  if (pointer || (stride == 1 && !relations[test->predicate].inclusive)) return true;
  return relations[test->predicate].is_signed ? LLVMGetNSW(next) : upward && LLVMGetNUW(next);
}

ir_inst *ad_lift_trip_count(ad_lifter *l, const cfg_block *header) {
  ad_context *ad = l->ad;
  cfg_counter test;
  if (!cfg_match_counter(ad->layout, (cfg_edge){header->latch->llvm, header->llvm}, &test) ||
      !is_invariant(l, header, test.limit) || !meets_bound(&test))
    return NULL;
  ir_inst *first = ir_bits(ad, *ad_lift_value(l, test.iv.start)),
          *bound = ir_bits(ad, *ad_lift_value(l, test.limit));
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
