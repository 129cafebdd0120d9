// The stack that the host's thread was started with, and the jumps that are made on it.
#ifndef BASE_THREAD_STACK_H
#define BASE_THREAD_STACK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uintptr_t low, high;
} address_range;

static inline bool range_holds(address_range range, uintptr_t address) {
  return range.low <= address && address < range.high;
}

// Empty if the system won't say. The answer is kept until `thread_stack_forget`, which lets the main thread's
// follow a change of RLIMIT_STACK.
address_range thread_stack(void);
void thread_stack_forget(void);

// The link is a local variable of the function that is watched over. The watch may outlive it.
typedef struct _pthread_cleanup_buffer jump_link;
typedef struct {
  bool armed;
  jump_link *outer;
} jump_watch;

// Until `jump_watch_end`, a `longjmp` over the link's frame first calls `abandon`. On a coroutine's stack it
// doesn't, as a jump from there may be a way of yielding.
void jump_watch_begin(jump_watch *, jump_link *, void (*abandon)(void *), void *context);
void jump_watch_end(const jump_watch *);

#endif
