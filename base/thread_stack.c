#include "base/thread_stack.h"

#include <errno.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): glibc's own way to unlock its files after a jump
void _pthread_cleanup_push(jump_link *, void (*routine)(void *), void *argument);
void _pthread_cleanup_pop(jump_link *, int execute);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

static _Thread_local struct {
  address_range range;
  bool known;
} own_stack;

static address_range ask_for_stack(void) {
  const int saved = errno;
  pthread_attr_t attributes;
  void *start = NULL;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
  }
  errno = saved;
  return (address_range){(uintptr_t)start, (uintptr_t)start + size};
}

address_range thread_stack(void) {
  if (own_stack.known) return own_stack.range;
  own_stack.known = true;
  return own_stack.range = ask_for_stack();
}

void thread_stack_forget(void) { own_stack.known = false; }

void jump_watch_begin(jump_watch *watch, jump_link *link, void (*abandon)(void *), void *context) {
  watch->armed = range_holds(thread_stack(), (uintptr_t)link);
  if (!watch->armed) return;
  _pthread_cleanup_push(link, abandon, context);
  watch->outer = link->__prev;
}

void jump_watch_end(const jump_watch *watch) {
  if (watch->armed) _pthread_cleanup_pop(&(jump_link){.__prev = watch->outer}, 0);
}
