// The stack that the host's thread was started with, and the jumps that are made on it.
#ifndef BASE_THREAD_STACK_H
#define BASE_THREAD_STACK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uintptr_t low, high;
} stack_range;

static inline bool stack_holds(stack_range range, uintptr_t address) {
  return range.low <= address && address < range.high;
}

// Empty if the system won't say. The answer is kept until `thread_stack_forget`, which lets the main thread's
// follow a change of RLIMIT_STACK.
stack_range thread_stack(void);
void thread_stack_forget(void);

// A local variable of the function that it watches over.
typedef struct {
  bool armed; // first, so that a cancelled thread runs the frame's own cleanup before the link's
  struct _pthread_cleanup_buffer link;
} jump_watch;

// Until `jump_watch_end`, a `longjmp` over the watch's frame first calls `abandon`. On a coroutine's stack it
// doesn't, as a jump from there may be a way of yielding.
void jump_watch_begin(jump_watch *, void (*abandon)(void *), void *context);
// Takes a copy too, if the frame is gone.
void jump_watch_end(jump_watch *);

#endif
