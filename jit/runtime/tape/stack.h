// The limit that keeps generated code within its stack. It is in the word that glibc sets aside for one in
// each thread, which can be read without disturbing a function's arguments.
#ifndef JIT_RUNTIME_TAPE_STACK_H
#define JIT_RUNTIME_TAPE_STACK_H

#include "base/thread_stack.h"

#define STACK_LIMIT "%%fs:0x70"

// Returns the limit as it was.
static inline uintptr_t tape_exchange_stack_limit(uintptr_t limit) {
  uintptr_t old = 0;
  __asm__ volatile("mov " STACK_LIMIT ", %0; mov %1, " STACK_LIMIT : "=&r"(old) : "r"(limit));
  return old;
}

// The rest is for small frames, external functions and the failure itself.
static inline uintptr_t limit_within(address_range stack) {
  enum { MOST_RESERVED = 128 << 10, SHARE = 4 };
  const size_t share = (stack.high - stack.low) / SHARE;
  return stack.low + (share < MOST_RESERVED ? share : MOST_RESERVED);
}

// Sets a limit for the stack that it is called on, and returns the old one. Finding a coroutine's stack is
// slow, and waits until the entry has used some of it.
static inline uintptr_t tape_limit_stack(void) {
  enum { UNCHECKED_BYTES = 8 << 10 };
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  const address_range stack = thread_stack();
  return tape_exchange_stack_limit(range_holds(stack, here) ? limit_within(stack) : here - UNCHECKED_BYTES);
}

#endif
