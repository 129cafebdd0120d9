// A second stack, for local variables and shadows that are too large for the first. It is a tape of its own,
// as the entry's tape takes blocks meanwhile that outlive them.
#include "jit/runtime/tape/state.h"

typedef struct scratch_block {
  struct scratch_block *older;
  char *mark; // the top before it
} scratch_block;

void *adjit_rt_push(size_t bytes, size_t alignment) {
  adjit_tape *tape = current_tape();
  const size_t spare = sizeof(scratch_block) + alignment;
  if (bytes > SIZE_MAX - spare || (!tape->scratch && tape_create(&tape->scratch) != ADJIT_OK))
    tape_fail_for_memory(ADJIT_OUT_OF_MEMORY);
  char *mark = tape->scratch->head.top;
  scratch_block *block = tape_take(tape->scratch, bytes + spare);
  *block = (scratch_block){tape->pushed, mark};
  tape->pushed = block;
  char *start = (char *)(block + 1);
  return start + (-(uintptr_t)start & (alignment - 1));
}

void adjit_rt_pop(size_t count) {
  adjit_tape *tape = current_tape();
  for (; count; count--) {
    tape_rewind(tape->scratch, tape->pushed->mark);
    tape->pushed = tape->pushed->older;
  }
}
