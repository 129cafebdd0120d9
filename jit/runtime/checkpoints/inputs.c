// The caller of a record may change or free its memory. So what the steps read of it is copied, a few lines
// at a time, and their repetitions read the copies.
#include "jit/runtime/checkpoints/journal.h"

enum { INPUT_BYTES = 512 };

typedef struct {
  span place; // of its first byte
  char bytes[INPUT_BYTES];
} input_copy;

// The bytes around those that a step reads are in the same page, but may be anyone's.
__attribute__((no_sanitize("address", "thread"))) static void copy_input(char *to,
                                                                         const volatile char *from) {
  for (size_t i = 0; i < INPUT_BYTES; i++) to[i] = from[i];
}

static const input_copy *find_input(journal *j, const char *start) {
  input_copy *copy = (input_copy *)span_find(j->inputs, (uintptr_t)start);
  if (copy) return copy;
  if (j->is_repeating) j->failed = true, journal_fail_to_repeat();
  if (!(copy = tape_keep(sizeof *copy))) j->failed = true, tape_fail_to_grow(j->tape);
  copy->place = (span){.low = (uintptr_t)start, .high = (uintptr_t)start};
  copy_input(copy->bytes, start);
  span_insert(j->inputs, &copy->place);
  return copy;
}

void adjit_rt_input_near(const char *address, rt_window *window) {
  journal *j = running_journal();
  *window = (rt_window){.length = UINTPTR_MAX};
  if (!j || !j->depth) return;
  const char *start = address - ((uintptr_t)address % INPUT_BYTES);
  journal_lock(j);
  const input_copy *copy = find_input(j, start);
  journal_unlock(j);
  *window = (rt_window){(uintptr_t)start, INPUT_BYTES,
                        j->is_repeating ? (uintptr_t)copy->bytes - (uintptr_t)start : 0};
}
