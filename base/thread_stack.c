#include "base/thread_stack.h"

#include <errno.h>

_Thread_local struct thread_stack_memo thread_stack_memo;

address_range thread_stack_ask(void) {
  const int saved = errno;
  pthread_attr_t attributes;
  void *start = NULL;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
  }
  errno = saved;
  thread_stack_memo = (struct thread_stack_memo){{(uintptr_t)start, (uintptr_t)start + size}, true};
  return thread_stack_memo.range;
}
