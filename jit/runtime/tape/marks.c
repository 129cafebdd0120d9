// Gives back all that a tape and its branches have taken since a mark.
#include "jit/runtime/tape/state.h"

struct tape_mark {
  char *top;
  note *pointers;
  size_t branch_count;
  const tape_mark *branches[];
};

static const tape_mark *mark_of(const adjit_tape *tape) {
  char *top = tape->head.top;
  tape_mark *mark = adjit_rt_grow(sizeof *mark + (tape->branch_count * sizeof(void *)));
  *mark = (tape_mark){top, tape->pointers, tape->branch_count};
  for (size_t i = 0; i < tape->branch_count; i++) mark->branches[i] = mark_of(tape->branches[i]);
  return mark;
}

const tape_mark *tape_take_mark(void) { return mark_of(current_tape()); }

static void return_to(adjit_tape *tape, const tape_mark *mark) {
  static const tape_mark start = {0};
  for (size_t i = 0; i < tape->branch_count; i++)
    return_to(tape->branches[i], i < mark->branch_count ? mark->branches[i] : &start);
  tape->pointers = mark->pointers;
  tape_rewind(tape, mark->top);
}

void tape_return_to(const tape_mark *mark) { return_to(current_tape(), mark); }
