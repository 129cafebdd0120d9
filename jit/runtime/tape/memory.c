// Where a tape's memory comes from, and what is said when there is none.
#include "jit/runtime/tape/available_memory.h"
#include "jit/runtime/tape/state.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, PAGE_BYTES = 4096 };

static void advise(char *start, size_t size, size_t page, int advice) {
  const size_t gap = -(uintptr_t)start % page;
  if (size >= gap + page) madvise(start + gap, (size - gap) / page * page, advice);
}

// A long tape is read once, in short runs, and would miss in the page tables on nearly every one. Huge pages
// are only advice, which a system without them turns down.
static void *allocate_pages(size_t size) {
  void *block = NULL;
  if (size < 2 * (size_t)HUGE_PAGE || posix_memalign(&block, HUGE_PAGE, size) != 0) block = malloc(size);
  if (block) advise(block, size, HUGE_PAGE, MADV_HUGEPAGE);
  return block;
}

// `malloc` keeps the pages of a freed block of up to 32 MiB.
void tape_return_memory(void *block, size_t size) {
  if (size >= HUGE_PAGE / 2) advise(block, size, PAGE_BYTES, MADV_DONTNEED);
  free(block);
}

static adjit_status try_to_obtain(size_t size, void **block) {
  char *fresh = allocate_pages(size);
  if (!fresh) return ADJIT_OUT_OF_MEMORY;
  if (!memory_commit(fresh, size)) {
    tape_return_memory(fresh, size);
    return ADJIT_LIMIT;
  }
  *block = fresh;
  return ADJIT_OK;
}

// The memory goes with the derivative that took the largest part of it.
static void note_grower(adjit_tape *tape, size_t size) {
  adjit_tape *root = root_of(tape);
  if (size < root->largest) return;
  root->largest = size;
  root->grower = root->identity;
}

adjit_status tape_obtain_memory(size_t size, void **block) {
  adjit_status status = try_to_obtain(size, block);
  if (status != ADJIT_OK && tape_reclaim(0)) status = try_to_obtain(size, block);
  if (status == ADJIT_OK) note_grower(current_tape(), size);
  return status;
}

void tape_fail_for_memory(adjit_status status) {
  if (status != ADJIT_LIMIT) adjit_rt_fail(status, "there is no memory left for the tape");
  tape_fail_at_limit(
      "needs more tape than the machine, or the process's cgroup, has memory left for; set a "
      "limit with adjit_options_set_tape_limit, within which the reverse modes checkpoint long "
      "loops, or use Forward mode or a smaller width");
}

// Smaller blocks are reused by `malloc`, and asking about each would cost as much as filling it.
void adjit_rt_check_room(size_t bytes) {
  if (bytes < RT_LARGE_SHADOW_BYTES || bytes <= memory_available() ||
      (tape_reclaim(0) && bytes <= memory_available()))
    return;
  tape_fail_at_limit("needs a shadow for a block on the heap that is larger than the machine, or the "
                     "process's cgroup, has memory left for; use a smaller width");
}
