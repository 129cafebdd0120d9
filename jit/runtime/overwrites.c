// See base/abi/overwrites.h.
#include "base/abi/overwrites.h"

#include "base/abi/runtime.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct rt_copy {
  const char *start;
  int64_t bytes, element;
  char contents[];
};

// A pointer may be just past its array, so the page before it is the last that is sure to be there.
static bool is_mapped(const char *start, int64_t bytes) {
  enum { PAGE = 4096, FEW_BYTES = 256 };
  const char *last = start + bytes - 1;
  if ((uintptr_t)start < PAGE) return false;
  if (bytes > FEW_BYTES || ((uintptr_t)start - 1) / PAGE == (uintptr_t)last / PAGE) return true;
  const int saved = errno;
  const bool mapped = msync((void *)(last - ((uintptr_t)last % PAGE)), 1, MS_ASYNC) == 0 || errno != ENOMEM;
  errno = saved;
  return mapped;
}

static void release_copy(void *copy, size_t size, size_t alignment) {
  (void)size, (void)alignment;
  free(copy);
}

rt_copy *adjit_rt_copy_take(const char *start, int64_t bytes, int64_t element) {
  bytes -= bytes % element;
  if (!start || bytes <= 0 || !is_mapped(start, bytes)) return NULL;
  rt_copy *copy = malloc(sizeof *copy + (size_t)bytes);
  if (!copy)
    adjit_rt_fail(ADJIT_OUT_OF_MEMORY, "there is no memory left to see what an inactive function writes");
  *copy = (rt_copy){start, bytes, element};
  memcpy(copy->contents, start, (size_t)bytes);
  adjit_rt_hold(copy, release_copy, 0, 0);
  return copy;
}

static bool differs(const rt_copy *copy, int64_t offset, int64_t bytes) {
  return memcmp(copy->contents + offset, copy->start + offset, (size_t)bytes) != 0;
}

int64_t adjit_rt_copy_find(const rt_copy *copy, int64_t offset, int32_t changed) {
  if (changed && !offset && !differs(copy, 0, copy->bytes)) return copy->bytes;
  while (offset < copy->bytes && differs(copy, offset, copy->element) != (changed != 0))
    offset += copy->element;
  return offset;
}

void adjit_rt_copy_drop(rt_copy *copy) {
  adjit_rt_let_go(copy);
  free(copy);
}
