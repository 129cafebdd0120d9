// What the code around a marker's call needs when it runs: a way to fail, and tapes that the program holds.
#include "base/abi/runtime.h"
#include "base/error.h"
#include "jit/runtime/tape/tape.h"

#include <stdio.h>
#include <stdlib.h>

struct rt_split {
  adjit_fn replay; // comes first, where the record leaves it
  adjit_tape *tape;
  uint64_t key, shadows;
  bool is_kept; // by the replay that is running
};

static _Noreturn void escalate(adjit_status status, const char *message) {
  if (tape_is_current()) adjit_rt_fail(status, message);
  fflush(stdout);
  fprintf(stderr, "adjit: %s\n", message);
  abort();
}

void adjit_rt_escalate(const char *message) {
  escalate(message ? ADJIT_NOT_DIFFERENTIABLE : tape_take_status(), message ? message : error_message());
}

rt_split *adjit_rt_split_open(uint64_t key, uint64_t shadows) {
  rt_split *split = malloc(sizeof *split);
  if (split) *split = (rt_split){.key = key, .shadows = shadows};
  if (split && tape_create(&split->tape) == ADJIT_OK) return split;
  free(split);
  escalate(ADJIT_OUT_OF_MEMORY, "there is no memory left for the tape");
}

rt_head *adjit_rt_split_enter(rt_split *split, int32_t part, uint64_t identity, rt_watch *place) {
  return adjit_rt_enter(split ? split->tape : NULL, part, identity, place);
}

adjit_fn adjit_rt_split_replay(rt_split *split, uint64_t key, uint64_t shadows, uint64_t keeps) {
  if (!split || split->key != key)
    escalate(ADJIT_INVALID_ARGUMENT,
             "a split marker's tape must come from __enzyme_augmentfwd for the same function, with the same "
             "activities and width, and serve only one direction");
  split->is_kept = keeps;
  if (split->shadows == shadows) return split->replay;
  adjit_rt_split_close(split);
  escalate(ADJIT_INVALID_ARGUMENT,
           "a split marker must be given the same shadows as the __enzyme_augmentfwd that made its tape");
}

void adjit_rt_split_close(rt_split *split) {
  if (!split || split->is_kept) return;
  tape_destroy(split->tape);
  free(split);
}
