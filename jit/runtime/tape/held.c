// The blocks that only the running entry can reach. A failure jumps past their `free`, so each tape lists
// them. Most are freed soon, or in reverse order, and are found at the list's end. Only a search for another
// puts the list in a hash table. A thread of a team may let go of a block that another holds.
#include "jit/runtime/tape/state.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4, RECENT = 8 };

static void lock_held(adjit_tape *tape) {
  if (tape->parent) pthread_mutex_lock(&tape->held.lock);
}

static void unlock_held(adjit_tape *tape) {
  if (tape->parent) pthread_mutex_unlock(&tape->held.lock);
}

// The table follows the list in memory. It is at most half full, and has positions in the list, counted
// from 1.
static size_t *table_of(const held_set *set) { return (size_t *)(set->at + set->capacity); }
static size_t mask_of(const held_set *set) { return (2 * set->capacity) - 1; }
static size_t bytes_for(size_t capacity) { return capacity * (sizeof(held_block) + (2 * sizeof(size_t))); }

static size_t home_of(const held_set *set, const void *block) {
  return (((uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & mask_of(set);
}

static size_t *slot_of(const held_set *set, const void *block) {
  size_t *table = table_of(set), i = home_of(set, block);
  while (table[i] && set->at[table[i] - 1].block != block) i = (i + 1) & mask_of(set);
  return &table[i];
}

static void clear_table(held_set *set) {
  memset(table_of(set), 0, 2 * set->capacity * sizeof(size_t));
  set->hashed = 0;
}

void tape_free_held(held_set *set) {
  tape_return_memory(set->at, bytes_for(set->capacity));
  set->at = NULL;
  set->capacity = 0;
}

static adjit_status enlarge(held_set *set) {
  const size_t capacity = set->capacity ? 2 * set->capacity : FIRST_CAPACITY;
  void *fresh = NULL;
  TRY(tape_obtain_memory(bytes_for(capacity), &fresh));
  if (set->count) memcpy(fresh, set->at, set->count * sizeof *set->at);
  tape_free_held(set);
  set->at = fresh;
  set->capacity = capacity;
  clear_table(set);
  return ADJIT_OK;
}

static __attribute__((noinline)) void hold_slowly(adjit_tape *tape, void *block, rt_release *release,
                                                  size_t size, size_t alignment) {
  if (tape->parent && !root_of(tape)->branches_hold) root_of(tape)->branches_hold = true;
  lock_held(tape);
  held_set *set = &tape->held;
  const adjit_status status = set->count < set->capacity ? ADJIT_OK : enlarge(set);
  if (status == ADJIT_OK) set->at[set->count++] = (held_block){block, release, size, alignment};
  unlock_held(tape);
  if (status == ADJIT_OK) return;
  release(block, size, alignment);
  tape_fail_for_memory(status);
}

// This and `adjit_rt_let_go` come with every `malloc` and `free`, so what takes a lock or makes a call is
// kept out of line, where it costs the common case no saved registers.
void adjit_rt_hold(void *block, rt_release *release, size_t size, size_t alignment) {
  adjit_tape *tape = current_tape();
  if (!block || !tape) return;
  if (tape->parent || tape->held.count == tape->held.capacity)
    hold_slowly(tape, block, release, size, alignment);
  else
    tape->held.at[tape->held.count++] = (held_block){block, release, size, alignment};
}

// Each later entry of the run moves into the gap, unless that would put it before its home.
static void vacate(const held_set *set, size_t gap) {
  size_t *table = table_of(set);
  const size_t mask = mask_of(set);
  for (size_t i = (gap + 1) & mask; table[i]; i = (i + 1) & mask) {
    if (((i - home_of(set, set->at[table[i] - 1].block)) & mask) < ((i - gap) & mask)) continue;
    table[gap] = table[i];
    gap = i;
  }
  table[gap] = 0;
}

static bool forget_hashed(held_set *set, const void *block) {
  for (; set->hashed < set->count; set->hashed++) *slot_of(set, set->at[set->hashed].block) = set->hashed + 1;
  const size_t *slot = slot_of(set, block), position = *slot;
  if (!position) return false;
  vacate(set, (size_t)(slot - table_of(set)));
  const held_block last = set->at[set->hashed = --set->count];
  if (last.block != block) *slot_of(set, last.block) = position;
  set->at[position - 1] = last;
  return true;
}

static inline bool forget_recent(held_set *set, const void *block) {
  for (size_t i = set->count; i > set->hashed && i + RECENT > set->count; i--) {
    if (set->at[i - 1].block != block) continue;
    if (i <= --set->count) set->at[i - 1] = set->at[set->count];
    return true;
  }
  return false;
}

static bool forget_in(adjit_tape *tape, const void *block) {
  held_set *set = &tape->held;
  lock_held(tape);
  const bool found = set->count && (forget_recent(set, block) || forget_hashed(set, block));
  unlock_held(tape);
  return found;
}

static bool forget_anywhere(adjit_tape *tape, const void *block) {
  bool found = forget_in(tape, block);
  for (size_t i = 0; !found && i < tape->branch_count; i++) found = forget_anywhere(tape->branches[i], block);
  return found;
}

static __attribute__((noinline)) void let_go_slowly(adjit_tape *tape, const void *block) {
  if (forget_in(tape, block) || !(tape->parent || tape->branches_hold)) return;
  lock_tree(tape);
  forget_anywhere(root_of(tape), block);
  unlock_tree(tape);
}

void adjit_rt_let_go(const void *block) {
  adjit_tape *tape = current_tape();
  if (block && tape && (tape->parent || !forget_recent(&tape->held, block))) let_go_slowly(tape, block);
}

static void settle(adjit_tape *tape, bool failed, bool with_branches) {
  for (size_t i = 0; with_branches && i < tape->branch_count; i++) settle(tape->branches[i], failed, true);
  held_set *set = &tape->held;
  for (size_t i = 0; failed && i < set->count; i++)
    set->at[i].release(set->at[i].block, set->at[i].size, set->at[i].alignment);
  if (set->hashed) clear_table(set);
  set->count = 0;
}

void tape_settle_held(adjit_tape *tape, bool failed) {
  const bool with_branches = tape->branches_hold;
  if (with_branches) tape->branches_hold = false;
  settle(tape, failed, with_branches);
}
