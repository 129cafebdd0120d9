#include "jit/runtime/tape/shadow_map.h"

#include "base/error.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

struct shadow_map {
  shadow_map *older;
  address_range primal;
  size_t width;
  char *shadow;
};

static size_t shadow_bytes(const shadow_map *m) { return (m->primal.high - m->primal.low) * m->width; }

// One object may span adjacent mappings, so a run of them with the same permissions counts as one.
adjit_status tape_mapping_of(uintptr_t address, address_range *found) {
  *found = (address_range){0};
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps) return ADJIT_OUT_OF_MEMORY;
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
  (void)fclose(maps);
  if (range_holds(run, address)) *found = run;
  return ADJIT_OK;
}

static adjit_status add_shadow_map(shadow_map **list, shadow_map m) {
  m.shadow = mmap(NULL, shadow_bytes(&m), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                  -1, 0);
  shadow_map *kept = m.shadow == MAP_FAILED ? NULL : malloc(sizeof m);
  if (!kept && m.shadow != MAP_FAILED) munmap(m.shadow, shadow_bytes(&m));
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
  if (m || !primal || !width) return ADJIT_OK;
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

void shadow_map_release(shadow_map **list) {
  while (*list) {
    shadow_map *m = *list;
    *list = m->older;
    munmap(m->shadow, shadow_bytes(m));
    free(m);
  }
}
