// What the files of the checkpoints' runtime share. The journal is a stack of snapshots. A snapshot holds the
// old contents of the bytes that were overwritten between it and the next, so undoing them in turn takes
// memory back to any of their times.
#ifndef JIT_RUNTIME_CHECKPOINTS_JOURNAL_H
#define JIT_RUNTIME_CHECKPOINTS_JOURNAL_H

#include "base/abi/checkpoints.h"
#include "jit/runtime/tape/state.h"

typedef struct span {
  struct span *left, *right;
  uintptr_t low, high;
} span;

// Its bytes follow it. Its key is their address, or in the log of calls the strip and the callee.
typedef struct {
  uintptr_t key;
  uint32_t bytes, flags;
} piece;
enum { OF_RECALLED_BLOCK = RT_AMONG_ADJOINTS << 1 }; // a further flag

typedef struct log_page {
  struct log_page *next;
  size_t used;
  char bytes[];
} log_page;

typedef struct {
  log_page *first, *last;
  piece *open; // the last one
  size_t pages;
} piece_log;

typedef struct {
  log_page *page;   // null at the log's start
  size_t at, taken; // where a piece is, and how many of its bytes have been read
} log_cursor;

// The clock counts allocations in its low half, and the strips of the outermost loop in its high half. It
// reads the same whenever a step is repeated.
enum { STRIP_SHIFT = 32 };

typedef struct {
  size_t step;
  uint64_t clock;
  log_cursor calls;
} moment;

typedef struct snapshot {
  struct snapshot *older;
  moment when;
  piece_log saved;
  bool is_repetition; // a replay took it
} snapshot;

enum { SIZE_CLASSES = 96 };

typedef struct journal {
  adjit_tape *tape;
  atomic_bool locked, failed;     // among the threads of a team
  _Atomic(const char *) obstacle; // why its steps can't be repeated after all, or null
  void *spare[SIZE_CLASSES];
  size_t page_bytes, pages_made, pages_used;
  size_t block_bytes, dead_bytes; // what blocks take here, and all that those take which have been freed

  snapshot *top, *final_top; // the second is as the record left it
  span *covered;             // the bytes that need no more saving until the next snapshot
  span *likely;              // those that the strips before, or the same ones, have overwritten
  piece_log final;           // what a replay must leave in memory

  uint64_t clock;
  unsigned depth; // how many of the strips that are running may be repeated
  bool is_split, is_replaying, is_repeating, is_untaped, is_idle, shows_adjoints, has_gone_back,
      has_mixed_maps;
  void (*on_failure)(void); // the hook that a replay's own has displaced

  struct heap_block *first_block, *last_block, *next_block, *dying;
  span *blocks;
  uint64_t needed_before; // the clock as a taped strip began or a loop ended, which counts as a snapshot
  uint64_t replayed_from; // and as the strip began that was last replayed
  size_t mixed_blocks;

  span **inputs; // the outermost loop's copies of them
  piece_log calls;
  log_cursor next_call;
} journal;

// Null if no loop has taken a snapshot, or while a replay does its own work.
static inline journal *running_journal(void) {
  journal *j = current_tape() ? root_of(current_tape())->journal : NULL;
  return j && !j->is_idle ? j : NULL;
}
static inline bool is_in_team(void) { return current_tape()->parent; }

// storage.c. This memory counts towards the tape's limit, and outlives rewinding.
size_t journal_rounded(size_t bytes); // what a request really takes
void *journal_take(journal *, size_t bytes);
void journal_give(journal *, void *, size_t bytes);
void journal_lock(journal *);
void journal_unlock(journal *);
void swap_bytes(char *, char *, size_t);
// The key of the bytes' later parts advances with them if `is_address`.
void log_append(journal *, piece_log *, piece, const char *bytes, size_t count, bool is_address);
void log_clear(journal *, piece_log *);
piece *log_piece(const piece_log *, log_cursor *); // the one at the cursor; null at the end
piece *log_next(const piece_log *, log_cursor *);
#define LOG_EACH(p, log)                                                                                     \
  for (log_cursor p##_at = {0}, *p##_once = &p##_at; p##_once; p##_once = NULL)                              \
    for (piece *p = log_piece(log, &p##_at); p; p = log_next(log, &p##_at))

// spans.c: a splay tree of disjoint spans. Both ends of a span count as within it.
span *span_find(span **root, uintptr_t address);
void span_insert(span **root, span *);
void span_remove(span **root, span *);
// Adds the bytes to a set. Those that are new to it go in the log, if there is one, with their `contents`.
span *span_cover(journal *, span **root, uintptr_t low, size_t bytes, piece_log *, const char *contents,
                 uint32_t flags);
void span_clear(journal *, span **root);

// snapshots.c
void snapshot_take(journal *, size_t step);
moment snapshot_undo(journal *);            // takes memory back to the top one, and removes that
void snapshot_merge(journal *, snapshot *); // into the one before it, which stays
void snapshot_keep_final(journal *);
void snapshot_restore_final(journal *);

// blocks.c
void blocks_seek(journal *, uint64_t clock);                              // for a repetition that starts then
void blocks_end_strip(journal *, uint64_t start);                         // an untaped one
void blocks_cover(journal *, span **root, uint64_t from, uint64_t until); // those that were new in that time
void blocks_cover_doomed(journal *, span **root);                         // those that the replay will free
void blocks_drop_unseen(journal *, uint64_t from);                        // those that lived at no snapshot
void blocks_drop_replayed(journal *, uint64_t from);
void blocks_drop_all(journal *);
void blocks_swap_mixed(journal *);

// calls.c
_Noreturn void journal_fail_to_repeat(void);

#endif
