// A tape is a stack of chunks that never move, and that it keeps when it is emptied, so that a warm call
// allocates nothing.
#include "jit/runtime/tape/state.h"

#include <stdlib.h>

enum { FIRST_CHUNK_BYTES = 16 << 10, LARGE_CHUNK_BYTES = 4 << 20 };

// A branch's thread takes this to change its lists of chunks and branches, or to look at another tape's.
static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;

void lock_tree(const adjit_tape *tape) {
  if (tape->parent) pthread_mutex_lock(&tree_lock);
}

void unlock_tree(const adjit_tape *tape) {
  if (tape->parent) pthread_mutex_unlock(&tree_lock);
}

adjit_status tape_create(adjit_tape **tape) {
  *tape = calloc(1, sizeof **tape);
  return *tape ? ADJIT_OK : error_out_of_memory();
}

void tape_start_small(adjit_tape *tape) { tape->small = true; }

static size_t room_of(const adjit_tape *tape) {
  if (!tape->limit) return SIZE_MAX;
  const size_t size = tape_size(tape);
  return size < tape->limit ? tape->limit - size : 0;
}

size_t tape_room(void) { return room_of(current_tape()); }

// Generated code checks only `head.limit`, so that stops short where the tape's own limit does.
static void clip(adjit_tape *tape) {
  const size_t room = room_of(tape) & ~(size_t)(RT_ALIGNMENT - 1);
  if (room < (size_t)(tape->head.limit - tape->head.top)) tape->head.limit = tape->head.top + room;
}

void adjit_rt_limit(size_t bytes, const char *message) {
  current_tape()->limit = bytes;
  current_tape()->receives = 0;
  current_tape()->limit_message = message;
  clip(current_tape());
}

static void move_to(adjit_tape *tape, chunk *to) {
  tape->current = to;
  tape->head.top = to ? to->bytes : NULL;
  tape->head.limit = to ? to->bytes + to->size : NULL;
  if (tape->limit) clip(tape);
}

void tape_empty(adjit_tape *tape) {
  for (size_t i = 0; i < tape->branch_count; i++) tape_empty(tape->branches[i]);
  if (tape->scratch) tape_empty(tape->scratch);
  for (const note *n = tape->frees; n; n = n->older) n->release(n->block, n->size, n->alignment);
  if (tape->kept) tape_empty(tape->kept);
  if (tape->shadow_maps) shadow_map_release(&tape->shadow_maps);
  if (tape->kinds) tape_forget_kinds(tape);
  tape->frees = tape->pointers = tape->shadows = tape->undone = NULL;
  tape->pushed = NULL;
  tape->identity = tape->limit = 0;
  move_to(tape, tape->first);
}

static void free_chunks(chunk *c) {
  while (c) {
    chunk *next = c->next;
    tape_return_memory(c, c->size);
    c = next;
  }
}

void tape_shrink(adjit_tape *tape) {
  while (tape->branch_count) tape_destroy(tape->branches[--tape->branch_count]);
  free((void *)tape->branches);
  tape_destroy(tape->scratch);
  tape_destroy(tape->kept);
  free_chunks(tape->first);
  tape_free_held(&tape->held);
  tape->branches = NULL;
  tape->scratch = tape->kept = NULL;
  tape->first = NULL;
  tape->largest = 0;
  tape->grower = 0;
  tape->unwanted = false;
  move_to(tape, NULL);
}

void tape_destroy(adjit_tape *tape) {
  if (!tape) return;
  tape_empty(tape);
  tape_shrink(tape);
  free(tape);
}

static size_t own_size(const adjit_tape *tape) {
  if (!tape->current) return 0;
  size_t size = (size_t)(tape->head.top - tape->current->bytes);
  for (const chunk *c = tape->first; c != tape->current; c = c->next) size += c->used;
  return size;
}

size_t tape_size(const adjit_tape *tape) {
  size_t size = own_size(tape) + (tape->kept ? own_size(tape->kept) : 0);
  for (size_t i = 0; i < tape->branch_count; i++) size += tape_size(tape->branches[i]);
  return size;
}

// Settles for less where memory doesn't allow what is wanted.
static adjit_status new_chunk(size_t least, size_t wanted, chunk **fresh) {
  if (least > PTRDIFF_MAX / 2 || wanted > PTRDIFF_MAX / 2) return ADJIT_OUT_OF_MEMORY;
  for (size_t size = wanted > least ? wanted : least;; size = size / 2 > least ? size / 2 : least) {
    const adjit_status status = tape_obtain_memory(sizeof **fresh + size, (void **)fresh);
    if (status == ADJIT_OK) **fresh = (chunk){.size = size & ~(size_t)(RT_ALIGNMENT - 1)};
    if (status == ADJIT_OK || size == least) return status;
  }
}

// A short tape doubles. A large chunk is touched at once, so a long tape grows by a quarter, and by a whole
// number of blocks like this one.
static size_t next_size(const adjit_tape *tape, size_t least) {
  const size_t size = own_size(tape), step = size / 4 > LARGE_CHUNK_BYTES ? size / 4 : LARGE_CHUNK_BYTES;
  if (size < LARGE_CHUNK_BYTES) return size + least + (tape->small ? 0 : FIRST_CHUNK_BYTES);
  return step - (step % least) + least;
}

// Puts a chunk in the place of those from `link` on, which are too small.
static adjit_status replace_chunks(adjit_tape *tape, chunk **link, size_t bytes) {
  chunk *old = *link, *fresh = NULL;
  lock_tree(tape);
  *link = NULL;
  unlock_tree(tape);
  free_chunks(old);
  if (bytes > PTRDIFF_MAX) return ADJIT_OUT_OF_MEMORY;
  const size_t least = bytes + RT_ALIGNMENT, room = room_of(tape), wanted = next_size(tape, least);
  TRY(new_chunk(least, wanted < room ? wanted : room, &fresh));
  lock_tree(tape);
  *link = fresh;
  unlock_tree(tape);
  return ADJIT_OK;
}

static void *grow(adjit_tape *tape, size_t bytes) {
  const size_t room = room_of(tape);
  tape->at_limit = tape->limit && (bytes >= room || room - bytes < RT_ALIGNMENT);
  if (tape->at_limit) return NULL;
  chunk **link = tape->current ? &tape->current->next : &tape->first;
  const adjit_status status = *link && (*link)->size > bytes ? ADJIT_OK : replace_chunks(tape, link, bytes);
  if (status != ADJIT_OK) tape->shortage = status;
  if (!*link) return NULL;
  if (tape->current) tape->current->used = (size_t)(tape->head.top - tape->current->bytes);
  move_to(tape, *link);
  tape->head.top += (bytes + RT_ALIGNMENT - 1) & ~(size_t)(RT_ALIGNMENT - 1);
  return (*link)->bytes;
}

void tape_fail_to_grow(const adjit_tape *tape) {
  if (tape->at_limit) adjit_rt_fail(ADJIT_LIMIT, tape->limit_message);
  tape_fail_for_memory(tape->shortage);
}

static void *try_to_take(adjit_tape *tape, size_t bytes) {
  char *block = tape->head.top;
  if (bytes >= (uintptr_t)tape->head.limit - (uintptr_t)block) return grow(tape, bytes);
  tape->head.top += (bytes + RT_ALIGNMENT - 1) & ~(size_t)(RT_ALIGNMENT - 1);
  return block;
}

void *tape_take(adjit_tape *tape, size_t bytes) {
  void *block = try_to_take(tape, bytes);
  if (!block) tape_fail_to_grow(tape);
  return block;
}

void *adjit_rt_grow(size_t bytes) { return tape_take(current_tape(), bytes); }

// A team's tapes change under each other, so the limit is looked at again only when it has ended.
void *tape_keep(size_t bytes) {
  adjit_tape *tape = root_of(current_tape());
  const bool alone = tape == current_tape();
  if ((tape->at_limit = alone && bytes >= room_of(tape))) return NULL;
  void *block = tape->kept || tape_create(&tape->kept) == ADJIT_OK ? try_to_take(tape->kept, bytes) : NULL;
  if (!block) tape->shortage = tape->kept ? tape->kept->shortage : ADJIT_OUT_OF_MEMORY;
  if (alone) clip(tape);
  return block;
}

void *tape_allocate(size_t bytes) {
  adjit_tape *tape = current_tape();
  void *block = tape ? try_to_take(tape, bytes) : NULL;
  if (tape) tape->allocation_failed |= !block;
  return block;
}

void adjit_rt_check_rule(void) {
  if (current_tape()->allocation_failed) tape_fail_to_grow(current_tape());
}

static bool add_branches(adjit_tape *tape, size_t count) {
  adjit_tape **all = (adjit_tape **)realloc((void *)tape->branches, count * sizeof *all);
  if (all) tape->branches = all;
  for (; all && tape->branch_count < count; tape->branch_count++) {
    if (tape_create(&all[tape->branch_count]) != ADJIT_OK) break;
    all[tape->branch_count]->parent = tape;
  }
  return tape->branch_count == count;
}

adjit_tape *const *tape_branch(size_t count) {
  adjit_tape *tape = current_tape();
  if (count > tape->branch_count) {
    lock_tree(tape);
    const bool added = add_branches(tape, count);
    unlock_tree(tape);
    if (!added) adjit_rt_fail(ADJIT_OUT_OF_MEMORY, "there is no memory left for the threads' tapes");
  }
  const size_t share = tape->limit ? (room_of(tape) / count) + 1 : 0;
  for (size_t i = 0; share && i < count; i++) {
    adjit_tape *branch = tape->branches[i];
    branch->limit = tape_size(branch) + share;
    branch->limit_message = tape->limit_message;
    if (branch->current) branch->head.limit = branch->current->bytes + branch->current->size;
    clip(branch);
  }
  return tape->branches;
}

void tape_join(void) { clip(current_tape()); }

void adjit_rt_rewind(char *mark) { tape_rewind(current_tape(), mark); }

void tape_rewind(adjit_tape *tape, char *mark) {
  if (!mark) { // the tape had no chunk yet
    move_to(tape, tape->first);
    return;
  }
  if (!within(mark, tape->current->bytes, tape->current->size)) move_to(tape, chunk_of(tape, mark));
  tape->head.top = mark;
}
