#include "base/deep_stack.h"

#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

// The stack costs only the pages that are touched. Under a limit it takes a share of the address space.
enum { MOST_BYTES = 1 << 30, LEAST_BYTES = 2 << 20, GUARD_BYTES = 256 << 10, SHARE = 32 };

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): a host's sanitizer must be told of a change of stack
#define WEAK __attribute__((weak, visibility("default")))
WEAK void __sanitizer_start_switch_fiber(void **saved, const void *start, size_t size);
WEAK void __sanitizer_finish_switch_fiber(void *saved, const void **old_start, size_t *old_size);
WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);
WEAK void __tsan_destroy_fiber(void *fiber);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

typedef struct {
  void (*work)(void *);
  void *context;
  char *start;
  size_t size;
  volatile bool begun;
} task;

static _Thread_local task *running;

static size_t wanted_size(void) {
  static const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
  size_t size = MOST_BYTES;
  struct rlimit limit;
  for (size_t i = 0; i < sizeof resources / sizeof *resources; i++)
    while (getrlimit(resources[i], &limit) == 0 && size > LEAST_BYTES && size > limit.rlim_cur / SHARE)
      size /= 2;
  return size;
}

// It is unlocked before it is writable, or a host's `mlockall` would fill it.
static bool map_stack(task *t) {
  t->start = mmap(NULL, t->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (t->start == MAP_FAILED) return false;
  munlock(t->start, t->size);
  if (mprotect(t->start + GUARD_BYTES, t->size - GUARD_BYTES, PROT_READ | PROT_WRITE) == 0) return true;
  munmap(t->start, t->size);
  return false;
}

static void work_as_fiber(const task *t) {
  void *outer = __tsan_get_current_fiber(), *fiber = __tsan_create_fiber(0);
  __tsan_switch_to_fiber(fiber, 0);
  t->work(t->context);
  __tsan_switch_to_fiber(outer, 0);
  __tsan_destroy_fiber(fiber);
}

static void begin(void) {
  const void *old_start = NULL;
  size_t old_size = 0;
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(NULL, &old_start, &old_size);
  running->begun = true;
  if (__tsan_create_fiber)
    work_as_fiber(running);
  else
    running->work(running->context);
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(NULL, old_start, old_size);
}

// `swapcontext` would do, but for the warning that AddressSanitizer prints of it.
static void switch_to(task *t, void **saved) {
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = t->start + GUARD_BYTES, .ss_size = t->size - GUARD_BYTES};
  there.uc_link = &here;
  makecontext(&there, begin, 0);
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(saved, t->start, t->size);
  getcontext(&here);
  if (!t->begun) setcontext(&there);
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(*saved, NULL, NULL);
}

bool deep_stack_run(void (*work)(void *), void *context) {
  if (running) {
    work(context);
    return true;
  }
  task t = {.work = work, .context = context, .size = wanted_size()};
  while (!map_stack(&t))
    if ((t.size /= 2) < LEAST_BYTES) return false;
  running = &t;
  switch_to(&t, &(void *){NULL});
  running = NULL;
  munmap(t.start, t.size);
  return true;
}
