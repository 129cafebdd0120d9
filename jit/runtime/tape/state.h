// What the tape's own files share.
#ifndef JIT_RUNTIME_TAPE_STATE_H
#define JIT_RUNTIME_TAPE_STATE_H

#include "base/abi/runtime.h"
#include "base/error.h"
#include "base/thread_stack.h"
#include "jit/runtime/tape/shadow_map.h"
#include "jit/runtime/tape/tape.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct chunk {
  struct chunk *next;
  size_t size, used; // `used` is up to date only below the current chunk
  alignas(RT_ALIGNMENT) char bytes[];
} chunk;

typedef struct note {
  struct note *older;
  char *block;
  size_t size, alignment;
  rt_release *release;
  const char *primal;
  char *copy;
  int32_t level;
} note;

typedef struct {
  void *block;
  rt_release *release;
  size_t size, alignment;
} held_block;

typedef struct {
  held_block *at;
  size_t count, capacity;
  size_t hashed;        // how many of the first are in the table
  pthread_mutex_t lock; // only a branch's is used
} held_set;

struct adjit_tape {
  rt_head head;
  chunk *first, *current;
  note *frees, *pointers, *shadows, *undone;
  shadow_map *shadow_maps;
  struct kind_table *kinds;  // or null
  uint64_t identity;         // of the derivative that recorded it, or 0
  size_t limit;              // 0 for none
  const char *limit_message; // for a failure at the limit
  bool small;
  bool at_limit;          // that is why it last failed to grow
  adjit_status shortage;  // or else this is
  bool allocation_failed; // tape_allocate has failed, and the entry has yet to
  adjit_tape *parent, **branches;
  size_t branch_count;
  adjit_tape *kept;               // for memory that rewinding leaves alone, or null
  _Atomic(const char *) obstacle; // why the loop that is being taped must stay so, or null
  int receives;                   // that it has yet to wait for
  struct journal *journal;        // see jit/runtime/checkpoints/; null until a snapshot is taken

  // Of the entry that is running.
  atomic_bool busy;
  adjit_part part;
  adjit_tape *outer; // the tape that was current before this one
  uintptr_t outer_stack_limit;
  const rt_watch *place; // in the entry's frame
  jump_watch watch;
  void (*on_failure)(void); // or null
  held_set held;
  atomic_bool branches_hold;
  adjit_tape *scratch; // the second stack, or null
  struct scratch_block *pushed;

  // Of a thread's own tapes.
  adjit_tape *spare, *next_registered; // the same thread's next, and any thread's
  atomic_size_t largest;               // of its allocations
  _Atomic(uint64_t) grower;            // the derivative that made that
  atomic_bool unwanted;                // which has been destroyed meanwhile
};

extern __attribute__((visibility("hidden"))) _Thread_local struct tape_thread {
  adjit_tape *current;
  adjit_tape *own; // the first of the list in per_thread.c
  adjit_status status;
} tape_thread;

static inline adjit_tape *current_tape(void) { return tape_thread.current; }
static inline bool tape_try_to_occupy(adjit_tape *tape) {
  return !atomic_exchange_explicit(&tape->busy, true, memory_order_acquire);
}

// tape.c
void *tape_take(adjit_tape *, size_t bytes); // or fails the entry
void tape_rewind(adjit_tape *, char *mark);
void *tape_keep(size_t bytes); // null on failure; only one thread of a team may call it at a time
_Noreturn void tape_fail_to_grow(const adjit_tape *);
void tape_empty(adjit_tape *);
void tape_shrink(adjit_tape *); // frees all that an empty tape keeps

// entry.c: fails with ADJIT_LIMIT, and a message that says what the entry's derivative does.
_Noreturn void tape_fail_at_limit(const char *predicate);

// held.c: forgets the blocks that are still held, and frees them if the entry has failed.
void tape_settle_held(adjit_tape *, bool failed);
void tape_free_held(held_set *); // once it is empty

// marks.c: how far the current tape and its branches have come. Returning gives back the mark too.
typedef struct tape_mark tape_mark;
const tape_mark *tape_take_mark(void);
void tape_return_to(const tape_mark *);

// notes.c
bool tape_holds(const void *); // it is on the current tape, or in a shadow map

// kinds.c
void tape_forget_kinds(adjit_tape *);

// memory.c: memory for the current tape. ADJIT_LIMIT says that touching it would kill the process.
adjit_status tape_obtain_memory(size_t size, void **block);
void tape_return_memory(void *block, size_t size);
_Noreturn void tape_fail_for_memory(adjit_status);

// per_thread.c: gives this thread another tape of its own, which is busy.
adjit_status tape_add_own(adjit_tape **);

// These do nothing unless the tape is a branch.
void lock_tree(const adjit_tape *);
void unlock_tree(const adjit_tape *);

static inline adjit_tape *root_of(adjit_tape *tape) { return tape->parent ? root_of(tape->parent) : tape; }

static inline bool within(const void *address, const void *start, size_t size) {
  return (uintptr_t)address - (uintptr_t)start <= size;
}

static inline chunk *chunk_of(const adjit_tape *tape, const void *address) {
  chunk *c = tape->first;
  while (c && !within(address, c->bytes, c->size)) c = c->next;
  return c;
}

#endif
