// Sorting and searching. Elements move whole, so that once a model is inlined their size is a constant.
#include "ad/models/model.h"

typedef int plain_order(const void *, const void *);
typedef int order_in_context(const void *, const void *, void *);

typedef struct {
  char *base;
  size_t size;
  plain_order *plain;
  order_in_context *in_context;
  void *context;
} array;

INLINE int compare(array a, bool plain, size_t i, size_t j) {
  const char *x = a.base + i * a.size, *y = a.base + j * a.size;
  return plain ? a.plain(x, y) : a.in_context(x, y, a.context);
}

INLINE void merge(array a, bool plain, size_t start, size_t middle, size_t end, char *merged) {
  for (size_t left = start, right = middle, to = start; to < end; to++) {
    bool from_left = right == end || (left < middle && compare(a, plain, left, right) <= 0);
    memcpy(merged + to * a.size, a.base + (from_left ? left++ : right++) * a.size, a.size);
  }
}

static size_t least(size_t x, size_t y) { return x < y ? x : y; }

INLINE void swap(char *x, char *y, size_t size) {
  char held[256];
  for (size_t done = 0; done < size; done += sizeof held) {
    size_t part = least(size - done, sizeof held);
    memcpy(held, x + done, part);
    memcpy(x + done, y + done, part);
    memcpy(y + done, held, part);
  }
}

INLINE void sort_in_place(array a, bool plain, size_t count) {
  for (size_t i = 1; i < count; i++)
    for (size_t j = i; j > 0 && compare(a, plain, j - 1, j) > 0; j--)
      swap(a.base + (j - 1) * a.size, a.base + j * a.size, a.size);
}

// Stable, as glibc's is, so that ties fall the same way.
INLINE void sort(array a, bool plain, size_t count) {
  if (count < 2 || a.size == 0) return;
  char *merged = malloc(count * a.size);
  if (!merged) {
    sort_in_place(a, plain, count);
    return;
  }
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t start = 0; start < count; start += 2 * run)
      merge(a, plain, start, least(start + run, count), least(start + 2 * run, count), merged);
    for (size_t i = 0; i < count; i++) memcpy(a.base + i * a.size, merged + i * a.size, a.size);
  }
  free(merged);
}

MODEL(void, qsort, void *base, size_t count, size_t size, plain_order *order) {
  sort((array){.base = base, .size = size, .plain = order}, true, count);
}

MODEL(void, qsort_r, void *base, size_t count, size_t size, order_in_context *order, void *context) {
  sort((array){.base = base, .size = size, .in_context = order, .context = context}, false, count);
}

MODEL(const void *, bsearch, const void *key, const char *base, size_t count, size_t size,
      plain_order *order) {
  for (size_t low = 0, high = count; low < high;) {
    size_t middle = (low + high) / 2;
    int side = order(key, base + middle * size);
    if (side == 0) return base + middle * size;
    if (side < 0)
      high = middle;
    else
      low = middle + 1;
  }
  return NULL;
}

MODEL(const void *, lfind, const void *key, const char *base, const size_t *count, size_t size,
      plain_order *order) {
  for (size_t i = 0; i < *count; i++)
    if (order(key, base + i * size) == 0) return base + i * size;
  return NULL;
}
