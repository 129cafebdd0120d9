// What a tape remembers besides residuals: blocks to free, shadows to wipe or to find, and stores to redo.
// The lists live in the tape's own chunks.
#include "base/error.h"
#include "jit/runtime/tape/state.h"

#include <malloc.h>
#include <string.h>

static void add_note(note **list, note contents) {
  contents.older = *list;
  *list = memcpy(adjit_rt_grow(sizeof contents), &contents, sizeof contents);
}

static bool is_in_shadow_map(const void *shadow) {
  lock_tree(current_tape());
  const bool found = shadow_map_holds(root_of(current_tape())->shadow_maps, shadow);
  unlock_tree(current_tape());
  return found;
}

static bool holds(const adjit_tape *tape, const void *address) {
  bool found = chunk_of(tape, address) != NULL;
  for (size_t i = 0; !found && i < tape->branch_count; i++) found = holds(tape->branches[i], address);
  return found;
}

static bool is_on_tape(const void *address) {
  lock_tree(current_tape());
  const bool found = holds(root_of(current_tape()), address);
  unlock_tree(current_tape());
  return found;
}

size_t adjit_rt_block_size(char *shadow, int32_t on_heap) {
  if (is_in_shadow_map(shadow)) return SIZE_MAX;
  if (on_heap) return malloc_usable_size(shadow);
  size_t size = 0;
  memcpy(&size, shadow - RT_ALIGNMENT, sizeof size);
  return size;
}

bool tape_holds(const void *address) { return is_on_tape(address) || is_in_shadow_map(address); }

void adjit_rt_free_later(void *block, rt_release *release, size_t size, size_t alignment) {
  if (!block || tape_holds(block)) return;
  add_note(&current_tape()->frees,
           (note){.block = block, .size = size, .alignment = alignment, .release = release});
  adjit_rt_let_go(block);
}

void adjit_rt_note_pointers(void *shadow, size_t bytes, int32_t level) {
  add_note(&current_tape()->pointers, (note){.block = shadow, .size = bytes, .level = level});
}

static void wipe_pointers(const adjit_tape *tape, int32_t level) {
  for (const note *n = tape->pointers; n; n = n->older)
    if (n->level == level) memset(n->block, 0, n->size);
  for (size_t i = 0; i < tape->branch_count; i++) wipe_pointers(tape->branches[i], level);
}

void adjit_rt_wipe_pointers(int32_t level) {
  wipe_pointers(current_tape(), level);
  shadow_map_clear(current_tape()->shadow_maps);
}

void adjit_rt_note_undone(char *block, size_t bytes) {
  if (block)
    add_note(&current_tape()->undone, (note){.block = block, .size = bytes, .copy = adjit_rt_grow(bytes)});
}

void adjit_rt_note_shadow(const char *primal, size_t bytes, char *shadow) {
  add_note(&current_tape()->shadows, (note){.block = shadow, .size = bytes, .primal = primal});
}

char *adjit_rt_find_shadow(const char *primal, size_t width, int32_t create) {
  adjit_tape *root = root_of(current_tape());
  bool at_an_end = false;
  for (const note *n = root->shadows; n; n = n->older) {
    if (n->size && within(primal, n->primal, n->size - 1))
      return n->block + (width * (size_t)(primal - n->primal));
    at_an_end |= primal == n->primal + n->size;
  }
  if (at_an_end)
    adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE,
                  "a variable points just past an active one, and may mean that or its "
                  "neighbour; pass the memory as an argument");
  char *shadow = NULL;
  lock_tree(current_tape());
  const adjit_status status = shadow_map_find(&root->shadow_maps, primal, create ? width : 0, &shadow);
  unlock_tree(current_tape());
  if (status != ADJIT_OK) adjit_rt_fail(ADJIT_OUT_OF_MEMORY, error_message());
  return shadow;
}

char *adjit_rt_unless_in_shadow_map(char *shadow) { return is_in_shadow_map(shadow) ? NULL : shadow; }
