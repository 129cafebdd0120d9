#include "jit/runtime/tape/shadow_map.h"

#include "base/error.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum { SMALLEST_PAGE = 4096, MOST_ADDRESS_BITS = 56 }; // with five levels of page tables

struct shadow_map {
  shadow_map *older;
  address_range primal;
  size_t width;
  char *shadow;
  char *aside[2]; // null until it is swapped: its other contents, and then an empty place
};

static size_t shadow_bytes(const shadow_map *m) { return (m->primal.high - m->primal.low) * m->width; }

bool tape_is_mapped(address_range range) {
  const uintptr_t low = range.low & -(uintptr_t)SMALLEST_PAGE;
  const int saved = errno;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): only the kernel looks at it
  const bool mapped = msync((void *)low, range.high - low, MS_ASYNC) == 0 || errno != ENOMEM;
  errno = saved;
  return mapped;
}

// The argument of PROCMAP_QUERY, which Linux has had since 6.11, and which older headers lack.
typedef struct {
  uint64_t size, query_flags, address, low, high, flags, others[7];
} mapping_query;

static bool query_mapping(int maps, uintptr_t address, mapping_query *answer) {
  *answer = (mapping_query){.size = sizeof *answer, .address = address};
  return ioctl(maps, _IOWR('f', 17, mapping_query), answer) == 0;
}

static bool same_access(const mapping_query *a, const mapping_query *b) {
  enum { WRITABLE = 2 };
  return !((a->flags ^ b->flags) & WRITABLE);
}

// Empty if the kernel can't say. It takes microseconds, however many mappings the process has.
static address_range query_run(int maps, uintptr_t address) {
  mapping_query first, next;
  if (!query_mapping(maps, address, &first)) return (address_range){0};
  address_range run = {first.low, first.high};
  while (query_mapping(maps, run.low - 1, &next) && same_access(&first, &next)) run.low = next.low;
  while (query_mapping(maps, run.high, &next) && same_access(&first, &next)) run.high = next.high;
  return run;
}

static address_range read_run(FILE *maps, uintptr_t address) {
  address_range run = {0};
  char *line = NULL, writable = 0;
  size_t capacity = 0;
  while (getline(&line, &capacity, maps) > 0) {
    char *rest = NULL;
    uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
    bool continues = start == run.high && rest[2] == writable;
    if (!continues && address < run.high) break;
    if (!continues) run.low = start;
    run.high = end;
    writable = rest[2];
  }
  free(line);
  return range_holds(run, address) ? run : (address_range){0};
}

// One object may span adjacent mappings, so a run of them with the same permissions counts as one.
adjit_status tape_mapping_of(uintptr_t address, address_range *found) {
  *found = (address_range){0};
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps) return ADJIT_OUT_OF_MEMORY;
  *found = query_run(fileno(maps), address);
  if (!found->high) *found = read_run(maps, address);
  (void)fclose(maps);
  return ADJIT_OK;
}

// Sentinels, small integers and most hashes are ruled out without asking the kernel. Its answer for the rest
// isn't kept, since the function may yet map memory there.
static bool leads_somewhere(uintptr_t address) {
  return address >= SMALLEST_PAGE && !(address >> MOST_ADDRESS_BITS) &&
         tape_is_mapped((address_range){address, address + 1});
}

static char *map_zeros(const shadow_map *m) {
  char *zeros =
      mmap(NULL, shadow_bytes(m), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return zeros == MAP_FAILED ? NULL : zeros;
}

static adjit_status add_shadow_map(shadow_map **list, shadow_map m) {
  m.shadow = map_zeros(&m);
  shadow_map *kept = m.shadow ? malloc(sizeof m) : NULL;
  if (!kept && m.shadow) munmap(m.shadow, shadow_bytes(&m));
  if (!kept)
    return error_set(ADJIT_OUT_OF_MEMORY, "there is no room to shadow memory that a variable points to");
  while (*list) list = &(*list)->older; // the oldest map of an address must stay the one that is found
  *kept = m;
  *list = kept;
  return ADJIT_OK;
}

adjit_status shadow_map_find(shadow_map **list, const char *primal, size_t width, char **shadow) {
  uintptr_t address = (uintptr_t)primal;
  const shadow_map *m = *list;
  while (m && !range_holds(m->primal, address)) m = m->older;
  *shadow = m ? m->shadow + ((address - m->primal.low) * m->width) : NULL;
  if (m || !width || !leads_somewhere(address)) return ADJIT_OK;
  shadow_map fresh = {.width = width};
  int saved = errno;
  if (tape_mapping_of(address, &fresh.primal) != ADJIT_OK)
    return error_set(ADJIT_OUT_OF_MEMORY, "/proc/self/maps is needed to shadow memory, and is unreadable");
  errno = saved;
  if (!fresh.primal.high) return ADJIT_OK;
  TRY(add_shadow_map(list, fresh));
  return shadow_map_find(list, primal, width, shadow);
}

bool shadow_map_holds(const shadow_map *m, const void *shadow) {
  while (m && (uintptr_t)shadow - (uintptr_t)m->shadow >= shadow_bytes(m)) m = m->older;
  return m != NULL;
}

void shadow_map_clear(const shadow_map *m) {
  for (; m; m = m->older) madvise(m->shadow, shadow_bytes(m), MADV_DONTNEED);
}

// The old place stays mapped, so that no other thread can take it.
static bool move_pages(const shadow_map *m, char *from, char *to) {
  return mremap(from, shadow_bytes(m), shadow_bytes(m), MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
                to) == to;
}

bool shadow_map_swap(shadow_map *m) {
  for (; m; m = m->older) {
    for (int i = 0; i < 2; i++)
      if (!m->aside[i] && !(m->aside[i] = map_zeros(m))) return false;
    char *other = m->aside[0], *empty = m->aside[1];
    if (!move_pages(m, m->shadow, empty) || !move_pages(m, other, m->shadow)) return false;
    m->aside[0] = empty, m->aside[1] = other;
  }
  return true;
}

void shadow_map_release(shadow_map **list) {
  while (*list) {
    shadow_map *m = *list;
    *list = m->older;
    munmap(m->shadow, shadow_bytes(m));
    for (int i = 0; i < 2; i++)
      if (m->aside[i]) munmap(m->aside[i], shadow_bytes(m));
    free(m);
  }
}
