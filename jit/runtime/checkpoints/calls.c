// A call with effects is made once. What it gave is logged for the repetitions of its step.
#include "jit/runtime/checkpoints/journal.h"

#include <string.h>

void journal_fail_to_repeat(void) {
  tape_fail_at_limit("would pass the tape's limit, and a step of a loop took another course when it was "
                     "repeated; raise the limit, or remove what makes the step vary, such as fast-math");
}

void adjit_rt_step_obstacle(const char *message, int32_t harms) {
  journal *j = running_journal();
  root_of(current_tape())->obstacle = message;
  if (j && (j->depth || harms)) j->obstacle = message;
}

int32_t adjit_rt_step_repeats(void) {
  const journal *j = running_journal();
  return j && j->is_repeating;
}

int32_t adjit_rt_step_may_repeat(void) {
  const journal *j = running_journal();
  return j && j->depth;
}

void adjit_rt_step_count_receives(int change) { current_tape()->receives += change; }

// Null unless the step may be repeated.
static journal *logging_journal(void) {
  journal *j = running_journal();
  if (j && j->depth && is_in_team())
    tape_fail_at_limit(
        "would pass the tape's limit, and a loop can't be checkpointed: a parallel region uses "
        "what a call with effects gives; make the call outside the region");
  return j && j->depth ? j : NULL;
}

// A library may do work on its first use that it then skips, so a strip needn't repeat all of its calls.
static void read_logged(journal *j, uintptr_t key, char *to, size_t bytes) {
  log_cursor *c = &j->next_call;
  for (const piece *p = log_piece(&j->calls, c); bytes;) {
    if (!p || p->key >> STRIP_SHIFT > key >> STRIP_SHIFT) journal_fail_to_repeat();
    const size_t left = p->key == key ? p->bytes - c->taken : 0, part = left < bytes ? left : bytes;
    memcpy(to, (const char *)(p + 1) + c->taken, part);
    to += part, bytes -= part, c->taken += part;
    if (bytes) p = log_next(&j->calls, c);
  }
}

static void exchange_logged(journal *j, int32_t callee, char *value, size_t bytes) {
  const uintptr_t key = (j->clock >> STRIP_SHIFT << STRIP_SHIFT) | (uint32_t)callee;
  if (j->is_repeating)
    read_logged(j, key, value, bytes);
  else
    log_append(j, &j->calls, (piece){.key = key}, value, bytes, false);
}

void adjit_rt_step_result(int32_t callee, char *value, size_t bytes) {
  journal *j = logging_journal();
  if (j) exchange_logged(j, callee, value, bytes);
}

char *adjit_rt_step_watch(char *start, size_t bytes, int32_t flags) {
  adjit_rt_save(start, bytes, flags);
  journal *j = start && bytes ? logging_journal() : NULL;
  return j && !j->is_repeating ? memcpy(journal_take(j, bytes), start, bytes) : NULL;
}

void adjit_rt_step_changes(int32_t callee, char *start, size_t bytes, char *watch) {
  journal *j = start && bytes ? logging_journal() : NULL;
  if (!j) return;
  struct {
    size_t low, high;
  } changed = {0, bytes};
  while (watch && changed.low < bytes && start[changed.low] == watch[changed.low]) changed.low++;
  while (watch && changed.high > changed.low && start[changed.high - 1] == watch[changed.high - 1])
    changed.high--;
  if (watch) journal_give(j, watch, bytes);
  exchange_logged(j, callee, (char *)&changed, sizeof changed);
  if (changed.low > changed.high || changed.high > bytes) journal_fail_to_repeat();
  exchange_logged(j, callee, start + changed.low, changed.high - changed.low);
}
