// A derivative's frames are larger than its function's, so it may overflow a stack that the function fits in.
// Only the code generator knows a frame's size. It is asked to call a probe, which fails the entry, before it
// takes a frame of a page or more, an alloca of a run-time size, or any frame of a recursion.
#include "ad/lower/lower.h"
#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"

// Without a tape there is nowhere for a failure to land, and a derivative that can't need more isn't given
// one.
enum { MOST_UNCHECKED_BYTES = 64 << 10 };

typedef struct {
  ad_context *ad;
  map entered, left; // functions
  size_t bytes;      // the most that all their frames can take
  bool recurs;
} call_walk;

static void check_every_frame(call_walk *w, LLVMValueRef function) {
  attribute_set_text(function, "stack-probe-size", "0");
  w->recurs = true;
}

// The most that it can add to its frame, as unoptimised code gives each value a slot.
static size_t most_bytes_for(const ad_context *ad, LLVMValueRef instruction) {
  LLVMTypeRef type = LLVMTypeOf(instruction);
  if (!LLVMIsAAllocaInst(instruction)) return LLVMTypeIsSized(type) ? LLVMABISizeOfType(ad->layout, type) : 0;
  const uint64_t bytes = ad_bytes_of_alloca(ad, instruction);
  const bool in_entry = !LLVMGetPreviousBasicBlock(LLVMGetInstructionParent(instruction));
  return in_entry && bytes != UINT64_MAX ? bytes : MOST_UNCHECKED_BYTES + 1;
}

// Every cycle of calls has a function that this meets again, and one check on each way round is enough. A
// call through a pointer may lead back too, by way of a callback's derivative. So may a team's body, which is
// an argument.
static void walk(call_walk *w, LLVMValueRef function) {
  if (!value_has_body(function) || value_is_shared(function) || map_get(&w->left, function)) return;
  if (map_get(&w->entered, function)) {
    check_every_frame(w, function);
    return;
  }
  map_put(w->ad->pool, &w->entered, function, w);
  PREP_EACH (instruction, value_instructions(w->ad->pool, function)) {
    w->bytes += most_bytes_for(w->ad, instruction);
    if (!value_is_call(instruction)) continue;
    LLVMValueRef called = LLVMGetCalledValue(instruction);
    if (!LLVMIsAFunction(called) && !LLVMIsAInlineAsm(called) &&
        LLVMGetNamedFunction(w->ad->module, "adjit_rt_callback"))
      check_every_frame(w, function);
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
      walk(w, LLVMGetOperand(instruction, (unsigned)i));
  }
  map_put(w->ad->pool, &w->left, function, w);
}

// What the program's derivatives share is compiled elsewhere, and takes no more stack than it does natively.
bool ad_check_stack(ad_context *ad, LLVMValueRef body, bool has_tape) {
  if (ad->has_later_order || ad_is_for_gpu(ad)) return false;
  const value_list reached = reach_from(ad->pool, body, value_is_shared).found;
  call_walk w = {.ad = ad};
  VEC_EACH (value, reached) walk(&w, value);
  const bool checks = has_tape || w.recurs || w.bytes > MOST_UNCHECKED_BYTES;
  VEC_EACH (value, reached)
    if (checks && value_has_body(value)) attribute_set_text(value, "probe-stack", "adjit_rt_probe");
  return checks;
}
