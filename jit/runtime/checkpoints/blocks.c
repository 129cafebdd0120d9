// Gives a repeated step the heap that it had the first time. A block that was alive at a snapshot isn't freed
// until the replay has passed its allocation, and a repetition of that allocation gives the same block. So
// the pointers in snapshots stay good, and adjoints stay in their shadows. Other blocks are made anew.
#include "jit/runtime/checkpoints/journal.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

typedef struct heap_block {
  span place;                         // of its first byte
  struct heap_block *previous, *next; // in the order of their births
  struct heap_block *shadow, *next_dying;
  char *start, *other_view; // of a mixed shadow: its pointers while it shows adjoints, or the other way round
  size_t bytes;
  uint64_t born, died; // by the clock; 0 if it is older than the journal, or still alive
  rt_release *release;
  size_t size, alignment;
  rt_block_role role;
  bool is_ours;     // it is in the journal's memory
  bool is_recalled; // so a later step's adjoints or pointers depend on it
  bool is_local;    // it can't be recalled, so it must die in its strip
  bool is_repetition, needs_zeros;
} heap_block;

static heap_block *block_at(journal *j, const void *start) {
  return (heap_block *)span_find(&j->blocks, (uintptr_t)start);
}

static void *take_for_block(journal *j, size_t bytes) {
  j->block_bytes += journal_rounded(bytes);
  return journal_take(j, bytes);
}

static void give_for_block(journal *j, void *memory, size_t bytes) {
  j->block_bytes -= journal_rounded(bytes);
  journal_give(j, memory, bytes);
}

static size_t cost_of(const heap_block *b) {
  return journal_rounded(sizeof *b) + ((b->other_view ? 2 : 1) * journal_rounded(b->bytes));
}

static heap_block *add_block(journal *j, void *start, size_t bytes, heap_block *before) {
  heap_block *b = take_for_block(j, sizeof *b);
  *b = (heap_block){.place = {.low = (uintptr_t)start, .high = (uintptr_t)start},
                    .previous = before ? before->previous : j->last_block,
                    .next = before,
                    .start = start,
                    .bytes = bytes};
  *(b->previous ? &b->previous->next : &j->first_block) = b;
  *(b->next ? &b->next->previous : &j->last_block) = b;
  span_insert(&j->blocks, &b->place);
  return b;
}

// One that the program hasn't freed is only forgotten.
static void drop_block(journal *j, heap_block *b) {
  span *own = span_find(&j->covered, (uintptr_t)b->start); // the allocator may never give that address again
  if (own && own->low == (uintptr_t)b->start && own->high == own->low + b->bytes && !b->is_ours)
    span_remove(&j->covered, own), journal_give(j, own, sizeof *own);
  if (b->other_view) give_for_block(j, b->other_view, b->bytes), j->mixed_blocks--;
  if (b->is_ours) give_for_block(j, b->start, b->bytes);
  if (b->release) b->release(b->start, b->size, b->alignment);
  if (b->died) j->dead_bytes -= cost_of(b);
  if (j->next_block == b) j->next_block = b->next;
  *(b->previous ? &b->previous->next : &j->first_block) = b->next;
  *(b->next ? &b->next->previous : &j->last_block) = b->previous;
  span_remove(&j->blocks, &b->place);
  give_for_block(j, b, sizeof *b);
}

// The first that was born then or later.
static heap_block *first_born(const journal *j, uint64_t clock) {
  heap_block *b = j->next_block;
  while (b && b->born < clock) b = b->next;
  for (heap_block *p = b ? b->previous : j->last_block; p && p->born >= clock; p = p->previous) b = p;
  return b;
}

void blocks_seek(journal *j, uint64_t clock) { j->next_block = first_born(j, clock); }

// The threads of a team allocate in no fixed order, and a library can't be given a block, so theirs leave the
// clock alone.
static heap_block *note_birth(journal *j, void *start, size_t bytes, rt_block_role role) {
  heap_block *stale = block_at(j, start); // a library has freed it unseen
  if (stale) drop_block(j, stale);
  heap_block *b = add_block(j, start, bytes, j->next_block);
  b->born = j->clock;
  b->role = role;
  b->is_repetition = j->is_replaying;
  b->is_local = is_in_team() || role == RT_LIBRARYS_BLOCK;
  j->clock += !b->is_local;
  span_cover(j, &j->covered, (uintptr_t)start, bytes, NULL, NULL, 0);
  b->needs_zeros = role == RT_SHADOW_OF_NUMBERS && j->is_untaped;
  return b;
}

static heap_block *recall(journal *j, size_t bytes, rt_block_role role) {
  if (!j->is_repeating || is_in_team()) return NULL;
  while (j->next_block && (j->next_block->born < j->clock || j->next_block->is_local))
    j->next_block = j->next_block->next;
  heap_block *b = j->next_block;
  if (!b || b->born != j->clock) return NULL;
  if (b->bytes != bytes || b->role != role) journal_fail_to_repeat();
  j->clock++;
  j->next_block = b->next;
  b->is_recalled = true;
  if (role <= RT_ZEROED_BLOCK || role == RT_MIXED_SHADOW) adjit_rt_save(b->start, bytes, OF_RECALLED_BLOCK);
  if (role == RT_ZEROED_BLOCK || role == RT_MIXED_SHADOW) memset(b->start, 0, bytes);
  return b;
}

void *adjit_rt_block_recall(size_t bytes, int32_t role) {
  journal *j = running_journal();
  const heap_block *b = j ? recall(j, bytes, (rt_block_role)role) : NULL;
  return b ? b->start : NULL;
}

void adjit_rt_block_made(void *block, size_t bytes, int32_t role) {
  journal *j = running_journal();
  if (!block) return;
  bool needs_zeros = role >= RT_SHADOW_OF_NUMBERS;
  if (j) {
    journal_lock(j);
    needs_zeros &= !note_birth(j, block, bytes, (rt_block_role)role)->needs_zeros;
    journal_unlock(j);
  }
  if (needs_zeros) memset(block, 0, bytes);
}

static heap_block *new_shadow(journal *j, size_t bytes, rt_block_role role) {
  heap_block *b = note_birth(j, take_for_block(j, bytes), bytes, role);
  b->is_ours = true;
  if (!b->needs_zeros) memset(b->start, 0, bytes);
  if (role != RT_MIXED_SHADOW) return b;
  b->other_view = memset(take_for_block(j, bytes), 0, bytes);
  j->mixed_blocks++;
  return b;
}

void *adjit_rt_block_shadow(void *block, size_t bytes, int32_t role) {
  journal *j = running_journal();
  if (!j || !j->depth) {
    void *shadow = memset(adjit_rt_grow(bytes), 0, bytes);
    if (role == RT_MIXED_SHADOW) adjit_rt_note_pointers(shadow, bytes, 0);
    return shadow;
  }
  journal_lock(j);
  heap_block *b = recall(j, bytes, (rt_block_role)role), *owner = block_at(j, block);
  if (!b) b = new_shadow(j, bytes, (rt_block_role)role);
  if (owner) owner->shadow = b;
  journal_unlock(j);
  return b->start;
}

static bool is_needed(const journal *j, const heap_block *b) {
  return b->is_recalled || b->born < j->top->when.clock || b->born < j->needed_before;
}

// What must wait for a replay waits, in an untaped strip, only until that ends.
static void note_death(journal *j, heap_block *b, bool later) {
  b->died = j->clock;
  j->dead_bytes += cost_of(b);
  if (is_needed(j, b)) return;
  if (!later)
    drop_block(j, b);
  else if (j->is_untaped)
    b->next_dying = j->dying, j->dying = b;
}

void adjit_rt_block_free(void *block, rt_release *release, size_t size, size_t alignment, int32_t later) {
  journal *j = running_journal();
  if (!j && later) adjit_rt_free_later(block, release, size, alignment);
  if (!block || (later && (!j || tape_holds(block)))) return;
  adjit_rt_let_go(block);
  if (!j) {
    release(block, size, alignment);
    return;
  }
  journal_lock(j);
  heap_block *b = block_at(j, block);
  if (!b) b = add_block(j, block, 0, j->first_block);
  if (!b->died) {
    heap_block *shadow = b->shadow;
    b->release = release, b->size = size, b->alignment = alignment;
    note_death(j, b, later);
    if (shadow && !shadow->died) note_death(j, shadow, true);
  }
  journal_unlock(j);
}

// The host may have bound `realloc` to an allocator of its own, which can't be asked.
static size_t size_of_block(void *block, rt_resize *resize) {
  if (resize == realloc) return malloc_usable_size(block);
  journal *j = running_journal();
  journal_lock(j);
  const heap_block *known = block_at(j, block);
  const size_t bytes = known ? known->bytes : 0;
  journal_unlock(j);
  if (!bytes)
    adjit_rt_fail(ADJIT_LIMIT,
                  "the tape would pass its limit, and a loop can't be checkpointed: the host's own "
                  "'realloc' resizes a block from before it; allocate a new block and copy");
  return bytes;
}

static void *allocate_and_copy(void *old, size_t bytes, rt_resize *resize, rt_release *release,
                               bool *is_new) {
  const size_t room = old ? size_of_block(old, resize) : 0;
  void *block = adjit_rt_block_recall(bytes, RT_PRIMAL_BLOCK);
  *is_new = !block;
  if (*is_new) adjit_rt_block_made(block = resize(NULL, bytes), bytes, RT_PRIMAL_BLOCK);
  if (!block || !old) return block;
  memcpy(block, old, room < bytes ? room : bytes);
  adjit_rt_block_free(old, release, 0, 0, false);
  return block;
}

void *adjit_rt_block_resize(void *block, size_t bytes, rt_resize *resize, rt_release *release,
                            int32_t is_private) {
  if (block && !bytes) return adjit_rt_block_free(block, release, 0, 0, false), NULL;
  bool is_new = true;
  if (!running_journal()) adjit_rt_let_go(block);
  void *resized =
      running_journal() ? allocate_and_copy(block, bytes, resize, release, &is_new) : resize(block, bytes);
  if (is_private && is_new) adjit_rt_hold(resized, release, 0, 0);
  return resized;
}

// As libstdc++ lays it out.
typedef struct {
  char *text;
  size_t length;
  union {
    char own[16];
    size_t capacity;
  };
} cxx_string;

void adjit_rt_string_lend(char *string, int32_t flags, int32_t exists) {
  const cxx_string *s = (const cxx_string *)string;
  journal *j = running_journal();
  adjit_rt_save(string, sizeof *s, flags);
  if (!j || !exists || s->text == s->own) return;
  journal_lock(j);
  heap_block *b = block_at(j, s->text);
  if (b && !is_needed(j, b))
    drop_block(j, b);
  else if (j->depth)
    adjit_rt_step_obstacle("the tape would pass its limit, and a loop can't be checkpointed: it changes a "
                           "std::string that is older than the step; make the string within the step",
                           false);
  journal_unlock(j);
}

void adjit_rt_string_return(const char *string) {
  const cxx_string *s = (const cxx_string *)string;
  if (s->text != s->own) adjit_rt_string_buffer(s->text, s->capacity);
}

void adjit_rt_string_buffer(char *buffer, size_t capacity) {
  const journal *j = running_journal();
  if (j && j->depth && !j->obstacle) adjit_rt_block_made(buffer, capacity + 1, RT_LIBRARYS_BLOCK);
}

void blocks_end_strip(journal *j, uint64_t start) {
  for (heap_block *b = j->dying; b; b = j->dying) j->dying = b->next_dying, drop_block(j, b);
  for (heap_block *b = first_born(j, start); b && b != j->next_block; b = b->next) {
    if (b->is_local && !b->died)
      tape_fail_at_limit("would pass the tape's limit, and a loop can't be checkpointed: a block that a "
                         "parallel region allocates, or a std::string's, outlives the step; allocate it "
                         "outside the region, or make the string within the step");
    if (b->needs_zeros) memset(b->start, 0, b->bytes);
    b->needs_zeros = false;
  }
}

void blocks_cover(journal *j, span **root, uint64_t from, uint64_t until) {
  for (const heap_block *b = j->next_block = first_born(j, from); b && b->born < until; b = b->next)
    if (!b->is_recalled) span_cover(j, root, (uintptr_t)b->start, b->bytes, NULL, NULL, 0);
}

void blocks_cover_doomed(journal *j, span **root) {
  for (const heap_block *b = j->first_block; b; b = b->next)
    if (b->died || b->is_ours) span_cover(j, root, (uintptr_t)b->start, b->bytes, NULL, NULL, 0);
}

// It goes backwards, as the snapshots do. `next` is the earliest of them after the block's birth.
void blocks_drop_unseen(journal *j, uint64_t from) {
  const snapshot *next = NULL, *before = j->top;
  blocks_seek(j, j->clock);
  for (heap_block *b = j->next_block ? j->next_block->previous : j->last_block, *previous = NULL;
       b && b->born >= from; b = previous) {
    previous = b->previous;
    while (before && before->when.clock > b->born) next = before, before = before->older;
    if (b->died && !b->is_recalled && (!next || next->when.clock > b->died)) drop_block(j, b);
  }
}

void blocks_drop_replayed(journal *j, uint64_t from) {
  for (heap_block *b = first_born(j, from), *next = NULL; b && b->born < j->replayed_from; b = next) {
    next = b->next;
    if (b->is_repetition || !j->is_split) drop_block(j, b);
  }
  j->replayed_from = from;
}

void blocks_drop_all(journal *j) {
  while (j->last_block) drop_block(j, j->last_block);
}

void blocks_swap_mixed(journal *j) {
  for (heap_block *b = j->mixed_blocks ? j->first_block : NULL; b; b = b->next)
    if (b->other_view) swap_bytes(b->start, b->other_view, b->bytes);
}
