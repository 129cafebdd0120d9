// A derivative's frames are larger than its function's, so it may overflow a stack that the function fits in.
// Only the code generator knows a frame's size. It is asked to call a probe, which fails the entry, before it
// takes a frame of a page or more, an alloca of a run-time size, or any frame of a recursion.
#include "ad/lower/lower.h"
#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"

// Without a tape there is nowhere for a failure to land, and a derivative that can't need more isn't given
// one.
enum { MOST_UNCHECKED_BYTES = 64 << 10 };

typedef struct frame {
  LLVMValueRef function;
  VEC(struct frame *) callees;
  enum { UNSEEN, OPEN, CLOSED } state;
  bool recurs;
} frame;

// Every cycle of calls has a function that this marks, and one check on each way round is enough.
static void find_recursion(frame *f) {
  f->recurs |= f->state == OPEN;
  if (f->state != UNSEEN) return;
  f->state = OPEN;
  VEC_EACH (callee, f->callees) find_recursion(callee);
  f->state = CLOSED;
}

// The most that it can add to its frame, as unoptimised code gives each value a slot.
static size_t most_bytes_for(const ad_context *ad, LLVMValueRef instruction) {
  LLVMTypeRef type = LLVMTypeOf(instruction);
  if (!LLVMIsAAllocaInst(instruction)) return LLVMTypeIsSized(type) ? LLVMABISizeOfType(ad->layout, type) : 0;
  const uint64_t bytes = ad_bytes_of_alloca(ad, instruction);
  const bool in_entry = !LLVMGetPreviousBasicBlock(LLVMGetInstructionParent(instruction));
  return in_entry && bytes != UINT64_MAX ? bytes : MOST_UNCHECKED_BYTES + 1;
}

// Lists the callees, and returns the most bytes that the frame can take. A call through a pointer may lead
// back here, by way of a callback's derivative. So may a team's body, which is an argument.
static size_t survey(ad_context *ad, frame *f, const map *frames) {
  size_t bytes = 0;
  const value_list all = value_instructions(ad->pool, f->function);
  VEC_EACH (instruction, all) {
    bytes += most_bytes_for(ad, instruction);
    if (!value_is_call(instruction)) continue;
    LLVMValueRef called = LLVMGetCalledValue(instruction);
    f->recurs |= !LLVMIsAFunction(called) && !LLVMIsAInlineAsm(called) &&
                 LLVMGetNamedFunction(ad->module, "adjit_rt_callback");
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
      frame *callee = map_get(frames, LLVMGetOperand(instruction, (unsigned)i));
      if (callee) VEC_PUSH(ad->pool, f->callees, callee);
    }
  }
  return bytes;
}

// What the program's derivatives share is compiled elsewhere, and takes no more stack than it does natively.
bool ad_check_stack(ad_context *ad, LLVMValueRef body, bool has_tape) {
  if (ad->has_later_order || ad_is_for_gpu(ad)) return false;
  reach_search search = {.pool = ad->pool, .skips = value_is_shared};
  reach_value(&search, body);
  reach_all(&search);
  VEC(frame *) all = {0};
  map frames = {0};
  VEC_EACH (function, search.found) {
    if (!value_has_body(function)) continue;
    VEC_PUSH(ad->pool, all, POOL_NEW(ad->pool, frame));
    all.at[all.count - 1]->function = function;
    map_put(ad->pool, &frames, function, all.at[all.count - 1]);
  }
  size_t bytes = 0;
  VEC_EACH (f, all) bytes += survey(ad, f, &frames);
  VEC_EACH (f, all) find_recursion(f);
  bool checks = has_tape || bytes > MOST_UNCHECKED_BYTES;
  VEC_EACH (f, all) checks |= f->recurs;
  VEC_EACH (f, all) {
    if (checks) attribute_set_text(f->function, "probe-stack", "adjit_rt_probe");
    if (f->recurs) attribute_set_text(f->function, "stack-probe-size", "0");
  }
  return checks;
}
