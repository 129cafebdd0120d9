// Recognises induction variables and trip counts, so that a replay can compute both and store neither.
#include "ad/lift/lift.h"

#include <stdlib.h>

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

// The phi holds `ahead` of the iteration before, and so is the variable of which that is the next value.
static bool match_extended(const ad_lifter *l, const cfg_block *header, LLVMValueRef start,
                           LLVMValueRef ahead, cfg_induction *iv) {
  LLVMValueRef next = LLVMGetOperand(ahead, 0);
  if (!match_stepped(l, header, next, iv) || next != iv->next) return false;
  if (LLVMIsAZExtInst(start)) return LLVMGetOperand(start, 0) == iv->start;
  return LLVMIsAConstantInt(start) && LLVMIsAConstantInt(iv->start) &&
         LLVMGetIntTypeWidth(LLVMTypeOf(start)) <= 64 &&
         LLVMConstIntGetZExtValue(start) == LLVMConstIntGetZExtValue(iv->start);
}

// Also one that is a step behind another, as `i` is where the compiler counts with `i + 1`, and one that is a
// narrower one's extension with zeros.
static bool match_induction(const ad_lifter *l, const cfg_block *header, LLVMValueRef phi,
                            cfg_induction *iv) {
  if (match_stepped(l, header, phi, iv)) return true;
  if (!header->latch || LLVMCountIncoming(phi) != 2) return false;
  const unsigned back = LLVMGetIncomingBlock(phi, 1) == header->latch->llvm;
  LLVMValueRef start = LLVMGetIncomingValue(phi, !back), ahead = LLVMGetIncomingValue(phi, back);
  if (LLVMIsAZExtInst(ahead)) return match_extended(l, header, start, ahead, iv);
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
  return ir_resize(ad, flagged(ad, iv.scale < 0 ? LLVMSub : LLVMAdd, start, distance, flags), LLVMTypeOf(phi),
                   false);
}

static const struct {
  int direction; // in which a variable must move to leave the relation
  bool is_signed, inclusive;
} relations[] = {
    [LLVMIntULT] = {1, false, false}, [LLVMIntULE] = {1, false, true}, [LLVMIntUGT] = {-1, false, false},
    [LLVMIntUGE] = {-1, false, true}, [LLVMIntSLT] = {1, true, false}, [LLVMIntSLE] = {1, true, true},
    [LLVMIntSGT] = {-1, true, false}, [LLVMIntSGE] = {-1, true, true},
};

// Whether the flags say that what is tested meets its bound without first jumping past it and wrapping round.
static bool never_wraps(const cfg_counter *test) {
  const bool is_signed = relations[test->predicate].is_signed;
  if (LLVMIsAGetElementPtrInst(test->iv.next)) return true;
  if (llabs(test->step) == 1 && !relations[test->predicate].inclusive) return true;
  if (test->sum && LLVMGetInstructionOpcode(test->sum) == LLVMAdd &&
      !(is_signed ? LLVMGetNSW : LLVMGetNUW)(test->sum))
    return false;
  return is_signed
             ? LLVMGetNSW(test->iv.next)
             : relations[test->predicate].direction > 0 && test->iv.scale > 0 && LLVMGetNUW(test->iv.next);
}

// A variable that wraps round takes the same values again if its stride is a power of two. With 64 bits and a
// small stride it takes too long to come back for that to matter. Either way the loop is then endless.
static bool is_countable(const cfg_counter *test) {
  enum { SMALL = 256 };
  LLVMTypeRef type = LLVMTypeOf(test->iv.next);
  const int64_t stride = llabs(test->step);
  const bool repeats = !(stride & (stride - 1));
  if (test->extension &&
      (!stride || !repeats || (test->predicate != LLVMIntULT && test->predicate != LLVMIntULE)))
    return false;
  if (test->is_narrowed) return stride && repeats && stride <= SMALL;
  if (test->predicate == LLVMIntNE)
    return stride && (ir_is_pointer(type) || repeats || (!test->sum && LLVMGetNSW(test->iv.next)));
  if (!stride) return relations[test->predicate].direction && ir_is_integer(type) && never_wraps(test);
  return relations[test->predicate].direction == (test->step > 0 ? 1 : -1) &&
         (never_wraps(test) || repeats || (stride <= SMALL && LLVMGetIntTypeWidth(type) == 64));
}

// The values that a latch compares. The first is that of the first iteration.
typedef struct {
  ir_inst *first, *step, *bound;
  ir_inst *is_endless; // if it goes round at all
} progression;

static progression lift_progression(ad_lifter *l, const cfg_counter *test) {
  ad_context *ad = l->ad;
  progression p = {.first = ir_bits(ad, *ad_lift_value(l, test->iv.start)),
                   .bound = ir_bits(ad, *ad_lift_value(l, test->limit)),
                   .is_endless = ir_bool(ad, false)};
  p.step = test->step ? ir_integer(ad, p.first->type, test->step)
                      : ir_binary_by(ad, LLVMMul, *ad_lift_value(l, test->iv.step), test->iv.scale);
  if (test->stepped) p.first = ir_binary(ad, LLVMAdd, p.first, p.step);
  if (test->sum) p.first = ir_binary(ad, LLVMAdd, p.first, *ad_lift_operand(l, test->sum, 1));
  if (test->is_narrowed) p.first = ir_resize(ad, p.first, ad->i32, false);
  return p;
}

// How many more iterations follow the second, or the first if the test is of equality.
static ir_inst *count_steps(ad_context *ad, const cfg_counter *test, progression *p) {
  const bool is_upward = test->step ? test->step > 0 : relations[test->predicate].direction > 0;
  ir_inst *zero = ir_zero(ad, p->step->type), *bound = ir_resize(ad, p->bound, p->first->type, false);
  ir_inst *distance = ir_binary(ad, LLVMSub, is_upward ? bound : p->first, is_upward ? p->first : bound);
  if (test->predicate != LLVMIntNE && !relations[test->predicate].inclusive)
    distance = ir_binary_by(ad, LLVMSub, distance, 1);
  distance = ir_resize(ad, distance, ad->i64, false);
  if (test->step) return ir_binary_by(ad, LLVMUDiv, distance, llabs(test->step));
  const int away = !relations[test->predicate].is_signed ? LLVMIntEQ : is_upward ? LLVMIntSLE : LLVMIntSGE;
  ir_inst *step = ir_freeze(ad, p->step),
          *stride = ir_resize(ad, is_upward ? step : ir_binary(ad, LLVMSub, zero, step), ad->i64, false);
  p->is_endless = ir_compare(ad, away, step, zero);
  return ir_binary(ad, LLVMUDiv, distance, ir_select(ad, p->is_endless, ir_i64(ad, 1), stride));
}

static ir_inst *goes_on(ad_context *ad, const cfg_counter *test, const progression *p, ir_inst *value) {
  return ir_compare(ad, (int)test->predicate, ir_resize(ad, value, p->bound->type, false), p->bound);
}

// An endless loop may yet be left by an exception. Its count is more than any run reaches or any tape holds.
ir_inst *ad_lift_trip_count(ad_lifter *l, const cfg_block *header) {
  ad_context *ad = l->ad;
  cfg_counter test;
  if (!cfg_match_counter(ad->layout, (cfg_edge){header->latch->llvm, header->llvm}, &test) ||
      !is_invariant(l, header, test.limit) || !is_invariant(l, header, test.iv.step) || !is_countable(&test))
    return NULL;
  progression p = lift_progression(l, &test);
  ir_inst *steps = count_steps(ad, &test, &p);
  if (test.predicate == LLVMIntNE) return ir_binary_by(ad, LLVMAdd, steps, 1);
  if (test.extension || !never_wraps(&test)) {
    ir_inst *more = ir_resize(ad, ir_binary_by(ad, LLVMAdd, steps, 1), p.first->type, false);
    p.is_endless =
        goes_on(ad, &test, &p, ir_binary(ad, LLVMAdd, p.first, ir_binary(ad, LLVMMul, more, p.step)));
  }
  ir_inst *count =
      ir_select(ad, p.is_endless, ir_i64(ad, INT64_C(1) << 48), ir_binary_by(ad, LLVMAdd, steps, 2));
  return ir_select(ad, goes_on(ad, &test, &p, p.first), count, ir_i64(ad, 1));
}
