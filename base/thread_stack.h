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

// Every entry that takes a tape comes through these functions, so they are inline. Hidden thread-local
// variables share one look-up in a function.
extern __attribute__((visibility("hidden"))) _Thread_local struct thread_stack_memo {
  address_range range;
  bool known;
} thread_stack_memo;

// Empty if the system won't say. The first asks afresh, which lets the main thread's stack follow a change of
// RLIMIT_STACK. The second gives the latest answer.
address_range thread_stack_ask(void);
static inline address_range thread_stack(void) {
  return thread_stack_memo.known ? thread_stack_memo.range : thread_stack_ask();
}

// The link is a local variable of the function that is watched over. The watch may outlive it.
typedef struct _pthread_cleanup_buffer jump_link;
typedef struct {
  bool armed;
  jump_link *outer;
} jump_watch;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): glibc's own way to unlock its files after a jump
void _pthread_cleanup_push(jump_link *, void (*routine)(void *), void *argument);
void _pthread_cleanup_pop(jump_link *, int execute);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

// Until `jump_watch_end`, a `longjmp` over the link's frame first calls `abandon`. On a coroutine's stack it
// doesn't, as a jump from there may be a way of yielding.
static inline void jump_watch_begin(jump_watch *watch, jump_link *link, void (*abandon)(void *),
                                    void *context) {
  watch->armed = range_holds(thread_stack(), (uintptr_t)link);
  if (!watch->armed) return;
  _pthread_cleanup_push(link, abandon, context);
  watch->outer = link->__prev;
}

static inline void jump_watch_end(const jump_watch *watch) {
  if (watch->armed) _pthread_cleanup_pop(&(jump_link){.__prev = watch->outer}, 0);
}

#endif
