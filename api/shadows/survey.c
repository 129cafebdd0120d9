#include "api/shadows/survey.h"

#include "jit/runtime/tape/shadow_map.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(void *), LOWEST_ADDRESS = 4096, ADDRESS_BITS = 47, MOST_STEPS_TOLD = 8 };

static uintptr_t start_of(const adjit_extent *e) { return (uintptr_t)e->start; }
static uintptr_t end_of(const adjit_extent *e) { return start_of(e) + e->bytes; }

static int compare_starts(const void *a, const void *b) {
  return (start_of(a) > start_of(b)) - (start_of(a) < start_of(b));
}

void extents_join(extent_list *list, bool or_touch) {
  size_t kept = 0;
  if (list->count) qsort(list->at, list->count, sizeof *list->at, compare_starts);
  VEC_EACH (next, *list) {
    adjit_extent *last = kept ? &list->at[kept - 1] : NULL;
    if (!last || start_of(&next) >= end_of(last) + or_touch) {
      list->at[kept++] = next;
      continue;
    }
    if (end_of(&next) > end_of(last)) last->bytes = end_of(&next) - start_of(last);
    last->is_constant &= next.is_constant;
  }
  list->count = kept;
}

const adjit_extent *extents_find(const adjit_extent *sorted, size_t count, const void *address) {
  size_t low = 0, high = count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (start_of(&sorted[middle]) <= (uintptr_t)address)
      low = middle + 1;
    else
      high = middle;
  }
  return low && (uintptr_t)address <= end_of(&sorted[low - 1]) ? &sorted[low - 1] : NULL;
}

// A pointer that is still to be followed.
typedef struct step {
  const char *address;
  ad_pointer pointer;
  const struct step *from; // null for an argument
  ptrdiff_t offset;        // of the word that held it, from that one's address; or the parameter's number
} step;
typedef VEC(const step *) step_list;

typedef struct visit {
  const ad_layout *layout;
  const char *origin;
  const struct visit *next;
} visit;

static const char *path_of(pool *p, const step *s) {
  const char *path = "";
  for (int told = 0; s->from; s = s->from, told++)
    if (told <= MOST_STEPS_TOLD)
      path = told < MOST_STEPS_TOLD ? pool_format(p, "%sthe pointer at offset %td behind ", path, s->offset)
                                    : pool_format(p, "%s... ", path);
  return pool_format(p, "%sparameter %td", path, s->offset + 1);
}

static int holds_read_only(struct dl_phdr_info *file, size_t size, void *address) {
  (void)size;
  for (const ElfW(Phdr) *h = file->dlpi_phdr; h < file->dlpi_phdr + file->dlpi_phnum; h++) {
    const bool is_fixed = h->p_type == PT_GNU_RELRO || (h->p_type == PT_LOAD && !(h->p_flags & PF_W));
    if (is_fixed && (uintptr_t)address - file->dlpi_addr - h->p_vaddr < h->p_memsz) return 1;
  }
  return 0;
}

// Not null, a sentinel or a number; nor code, a virtual table or a literal, which are constant.
static bool leads_to_data(const char *start, size_t bytes) {
  const uintptr_t low = (uintptr_t)start;
  return low >= LOWEST_ADDRESS && !(low >> ADDRESS_BITS) &&
         tape_is_mapped((address_range){low, low + bytes}) &&
         !dl_iterate_phdr(holds_read_only, (void *)start);
}

static bool is_new(survey *s, const char *start, const char *origin, const ad_layout *layout) {
  const visit *first = map_get(&s->visits, start);
  for (const visit *v = first; v; v = v->next)
    if (v->layout == layout && v->origin == origin) return false;
  visit *own = POOL_NEW(s->pool, visit);
  *own = (visit){layout, origin, first};
  map_put(s->pool, &s->visits, start, own);
  return true;
}

static void follow_word(survey *s, step_list *steps, const step *from, const char *word, ad_pointer pointer) {
  step next = {.pointer = pointer, .from = from, .offset = word - from->address};
  memcpy((void *)&next.address, word, WORD);
  VEC_PUSH(s->pool, s->words, word);
  if (pointer.layout && pointer.layout->leads_to_numbers && next.address)
    VEC_PUSH(s->pool, *steps, memcpy(POOL_NEW(s->pool, step), &next, sizeof next));
}

// A stride that is no multiple of a word tells nothing of where the pointers are, so each aligned word may
// be.
static void follow_links(survey *s, step_list *steps, const step *from, adjit_extent within) {
  const ad_layout *layout = from->pointer.layout;
  const char *start = within.start;
  const int64_t stride = layout->stride % WORD ? WORD : layout->stride;
  int64_t origin = from->address - start - from->pointer.offset;
  if (stride) origin = (layout->stride % WORD ? -(int64_t)start_of(&within) : origin) % stride;
  if (!is_new(s, stride ? start : from->address, start + origin, layout)) return;
  VEC_EACH (link, layout->links) {
    int64_t at = origin + (layout->stride % WORD ? 0 : link.offset);
    if (stride) at = (at + stride) % stride;
    for (; at >= 0 && at + WORD <= (int64_t)within.bytes; at = stride ? at + stride : -1)
      follow_word(s, steps, from, start + at, link.target);
  }
}

// What the function may touch of an object of its own size. It is empty if the pointer leads to none.
static adjit_extent find_object(survey *s, const step *at) {
  const ad_layout *layout = at->pointer.layout;
  const uintptr_t low = (uintptr_t)at->address - at->pointer.offset + layout->low;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be a number, on which pointer arithmetic is undefined
  const adjit_extent object = {(void *)low, (size_t)(layout->high - layout->low), false};
  if (at->from && !leads_to_data(object.start, object.bytes)) return (adjit_extent){0};
  VEC_PUSH(s->pool, s->found, object);
  return object;
}

static void take_step(survey *s, step_list *steps, const step *at) {
  const ad_layout *layout = at->pointer.layout;
  const adjit_extent *given = extents_find(s->given.at, s->given.count, at->address);
  const bool is_inside = given && (uintptr_t)at->address < end_of(given);
  if (is_inside && given->is_constant) return;
  if (!given && !layout->is_bounded && (!at->from || leads_to_data(at->address, 1)))
    pool_fail(s->pool, ADJIT_INVALID_ARGUMENT,
              "%s leads to an array of unknown length at %p; give its extent, even if it is constant",
              path_of(s->pool, at), (const void *)at->address);
  const adjit_extent object = is_inside            ? *given
                              : layout->is_bounded ? find_object(s, at)
                                                   : (adjit_extent){0};
  if (!object.start) return;
  follow_links(s, steps, at, object);
}

void survey_argument(survey *s, size_t parameter, const char *address, ad_pointer pointer) {
  const step first = {address, pointer, NULL, (ptrdiff_t)parameter};
  step_list steps = {0};
  if (address && pointer.layout) VEC_PUSH(s->pool, steps, &first);
  VEC_EACH (at, steps) take_step(s, &steps, at);
}
