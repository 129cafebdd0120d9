// Sums adjoints in memory where the code doesn't show which bytes are which kind of number. An adjoint gets
// there from a use of the number, which does show that. So a replay tags each byte that it adds to, and the
// adjoint of a copy takes the tags along. Only the caller's seeds have none.
#include "jit/runtime/tape/state.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_TAGS = 4096, TAG_BUCKETS = 4096, LARGEST_NUMBER = 8 };

// A tag is 0, or a number's size times 16 plus the byte's place in it. There is one for each primal byte.
typedef struct tag_page {
  struct tag_page *next;
  uintptr_t number;
  unsigned char tags[PAGE_TAGS];
} tag_page;

struct kind_table {
  tag_page *buckets[TAG_BUCKETS], *last;
  unsigned char *buffer;
  size_t capacity;
};

void tape_forget_kinds(adjit_tape *tape) {
  struct kind_table *table = tape->kinds;
  for (size_t i = 0; i < TAG_BUCKETS; i++)
    for (tag_page *page = table->buckets[i], *next = NULL; page; page = next) next = page->next, free(page);
  free(table->buffer);
  free(table);
  tape->kinds = NULL;
}

static void *zeros_or_failure(size_t bytes) {
  void *block = calloc(1, bytes);
  if (!block) tape_fail_for_memory(ADJIT_OUT_OF_MEMORY);
  return block;
}

static struct kind_table *current_kinds(void) {
  adjit_tape *tape = current_tape();
  if (!tape->kinds) tape->kinds = zeros_or_failure(sizeof *tape->kinds);
  return tape->kinds;
}

static unsigned char *tag_at(struct kind_table *table, uintptr_t place) {
  const uintptr_t number = place / PAGE_TAGS;
  if (table->last && table->last->number == number) return &table->last->tags[place % PAGE_TAGS];
  tag_page **page = &table->buckets[number % TAG_BUCKETS];
  while (*page && (*page)->number != number) page = &(*page)->next;
  if (!*page) (*page = zeros_or_failure(sizeof **page))->number = number;
  return &(table->last = *page)->tags[place % PAGE_TAGS];
}

static unsigned char tag_for(size_t size, size_t byte) { return (unsigned char)((size * 16) + byte); }

// How many of the tags from this place on are in its page.
static size_t within_page(uintptr_t place, size_t count) {
  const size_t left = PAGE_TAGS - (place % PAGE_TAGS);
  return count < left ? count : left;
}

static void read_tags(struct kind_table *table, uintptr_t place, unsigned char *tags, size_t count) {
  for (size_t at = 0, run = 0; at < count; at += run)
    memcpy(tags + at, tag_at(table, place + at), run = within_page(place + at, count - at));
}

// Null stands for zeros.
static void write_tags(struct kind_table *table, uintptr_t place, const unsigned char *tags, size_t count) {
  for (size_t at = 0, run = 0; at < count; at += run) {
    run = within_page(place + at, count - at);
    if (tags)
      memcpy(tag_at(table, place + at), tags + at, run);
    else
      memset(tag_at(table, place + at), 0, run);
  }
}

void adjit_rt_note_kind(const char *shadow, size_t bytes, size_t width, int32_t is_number) {
  static const unsigned char of_float[] = {0x40, 0x41, 0x42, 0x43},
                             of_double[] = {0x80, 0x81, 0x82, 0x83, 0x84, 0x85, 0x86, 0x87};
  const unsigned char *tags = bytes == sizeof of_float    ? of_float
                              : bytes == sizeof of_double ? of_double
                                                          : NULL;
  if (shadow) write_tags(current_kinds(), (uintptr_t)shadow / width, is_number ? tags : NULL, bytes);
}

// Some bytes' adjoints, and their tags.
typedef struct {
  unsigned char *adjoints;
  const unsigned char *tags;
} tagged;

// The size of the number that starts there, if all of it is within `room`. Otherwise 0.
static size_t whole_number(const unsigned char *tags, size_t room) {
  const size_t size = tags[0] / 16;
  for (size_t i = 0; i < size; i++)
    if (i == room || tags[i] != tag_for(size, i)) return 0;
  return size;
}

static bool is_all_zero(const unsigned char *bytes, size_t count) {
  while (count && !bytes[count - 1]) count--;
  return !count;
}

#define ADD_LANES(type, to, from, width)                                                                     \
  for (size_t lane = 0; lane < (width); lane++) {                                                            \
    type sum, term;                                                                                          \
    memcpy(&sum, (to) + (lane * sizeof sum), sizeof sum);                                                    \
    memcpy(&term, (from) + (lane * sizeof sum), sizeof sum);                                                 \
    sum += term;                                                                                             \
    memcpy((to) + (lane * sizeof sum), &sum, sizeof sum);                                                    \
  }

static void add_numbers(unsigned char *to, const unsigned char *from, size_t size, size_t width) {
  if (size == sizeof(float)) ADD_LANES(float, to, from, width)
  if (size == sizeof(double)) ADD_LANES(double, to, from, width)
}

// The shadow of an integer may hold a count, which as a number is too small to matter in a sum.
static bool holds_counts(const unsigned char *adjoints, size_t width) {
  enum { SUBNORMAL = 1 << 23 };
  uint32_t word = 0;
  for (size_t lane = 0; lane < width && word < SUBNORMAL; lane++)
    memcpy(&word, adjoints + (lane * sizeof word), sizeof word);
  return word < SUBNORMAL;
}

// Adds the first number, or else the first byte. Returns how many bytes that was, or 0 if it can't be done.
static size_t add_first(tagged to, tagged from, size_t room, size_t width) {
  size_t size = whole_number(from.tags, room);
  const size_t own = whole_number(to.tags, room);
  if (!size && is_all_zero(from.tags, own)) size = own;
  const size_t step = size ? size : 1;
  if (is_all_zero(from.adjoints, step * width)) return step;
  if (is_all_zero(to.adjoints, step * width)) return memcpy(to.adjoints, from.adjoints, step * width), step;
  if (size && (size == own || is_all_zero(to.tags, size)))
    return add_numbers(to.adjoints, from.adjoints, size, width), size;
  return !from.tags[0] && room >= sizeof(uint32_t) && holds_counts(from.adjoints, width) ? sizeof(uint32_t)
                                                                                         : 0;
}

static tagged take_adjoints(struct kind_table *table, char *shadow, size_t bytes, size_t width) {
  if (!table->buffer || table->capacity < bytes * (width + 1)) {
    unsigned char *larger = zeros_or_failure(2 * bytes * (width + 1));
    free(table->buffer);
    table->buffer = larger, table->capacity = 2 * bytes * (width + 1);
  }
  unsigned char *tags = table->buffer + (bytes * width);
  memcpy(table->buffer, shadow, bytes * width);
  memset(shadow, 0, bytes * width);
  read_tags(table, (uintptr_t)shadow / width, tags, bytes);
  write_tags(table, (uintptr_t)shadow / width, NULL, bytes);
  return (tagged){table->buffer, tags};
}

void adjit_rt_undo_copy(char *copy, char *original, size_t bytes, size_t width, const char *message) {
  if (!copy || !bytes) return;
  struct kind_table *table = current_kinds();
  const tagged all = take_adjoints(table, copy, bytes, width); // first, as the two may overlap
  if (!original || (is_all_zero(all.adjoints, bytes * width) && is_all_zero(all.tags, bytes))) return;
  const uintptr_t start = (uintptr_t)original / width;
  for (size_t at = 0, step = 0; at < bytes; at += step) {
    unsigned char own[LARGEST_NUMBER];
    const size_t room = bytes - at < sizeof own ? bytes - at : sizeof own;
    read_tags(table, start + at, own, room);
    const tagged from = {all.adjoints + (at * width), all.tags + at};
    step = add_first((tagged){(unsigned char *)original + (at * width), own}, from, room, width);
    if (!step) adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE, message);
    if (from.tags[0]) write_tags(table, start + at, from.tags, step);
  }
}
