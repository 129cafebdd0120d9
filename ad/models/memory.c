// Copying and allocation, in terms of LLVM's intrinsics, aligned_alloc and realloc.
#include "ad/models/model.h"

#include <errno.h>
#include <wchar.h>

enum { PAGE_BYTES = 4096 };

static size_t checked(size_t size, size_t room) {
  if (size > room) report_overflow();
  return size;
}

MODEL(void *, memcpy, void *to, const void *from, size_t size) { return memcpy(to, from, size); }
MODEL(void *, memmove, void *to, const void *from, size_t size) { return memmove(to, from, size); }
MODEL(void *, memset, void *to, int byte, size_t size) { return memset(to, byte, size); }
MODEL(void *, mempcpy, void *to, const void *from, size_t size) {
  return (char *)memcpy(to, from, size) + size;
}
MODEL(void, bcopy, const void *from, void *to, size_t size) { memmove(to, from, size); }
MODEL(void, bzero, void *to, size_t size) { memset(to, 0, size); }
MODEL(void, explicit_bzero, void *to, size_t size) { memset(to, 0, size); }

MODEL(void, __explicit_bzero_chk, void *to, size_t size, size_t room) { memset(to, 0, checked(size, room)); }

// C11 wants the size to be a multiple of the alignment.
MODEL(void *, memalign, size_t alignment, size_t size) {
  size_t rounded = alignment ? size + (-size & (alignment - 1)) : size;
  return aligned_alloc(alignment, rounded < size ? size : rounded);
}

MODEL(void *, valloc, size_t size) { return model_memalign(PAGE_BYTES, size); }

MODEL(int, posix_memalign, void **result, size_t alignment, size_t size) {
  if (alignment < sizeof(void *) || (alignment & (alignment - 1))) return EINVAL;
  void *block = model_memalign(alignment, size);
  if (!block) return ENOMEM;
  *result = block;
  return 0;
}

MODEL(void *, reallocarray, void *block, size_t count, size_t size) {
  size_t bytes = 0;
  if (!__builtin_mul_overflow(count, size, &bytes)) return realloc(block, bytes);
  errno = ENOMEM;
  return NULL;
}

MODEL(wchar_t *, wmemcpy, wchar_t *to, const wchar_t *from, size_t count) {
  return memcpy(to, from, count * sizeof *to);
}

MODEL(wchar_t *, wmemmove, wchar_t *to, const wchar_t *from, size_t count) {
  return memmove(to, from, count * sizeof *to);
}

MODEL(wchar_t *, wmempcpy, wchar_t *to, const wchar_t *from, size_t count) {
  return model_wmemcpy(to, from, count) + count;
}

MODEL(wchar_t *, wmemset, wchar_t *to, wchar_t value, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = value;
  return to;
}

// The form that _FORTIFY_SOURCE calls, which is told the room.
#define FORTIFIED(name, pointer, type)                                                                       \
  MODEL(pointer, __##name##_chk, pointer to, type from, size_t count, size_t room) {                         \
    return model_##name(to, from, checked(count, room));                                                     \
  }

FORTIFIED(memcpy, void *, const void *)
FORTIFIED(memmove, void *, const void *)
FORTIFIED(mempcpy, void *, const void *)
FORTIFIED(memset, void *, int)
FORTIFIED(wmemcpy, wchar_t *, const wchar_t *)
FORTIFIED(wmemmove, wchar_t *, const wchar_t *)
FORTIFIED(wmempcpy, wchar_t *, const wchar_t *)
FORTIFIED(wmemset, wchar_t *, wchar_t)

MODEL(void *, memccpy, void *to, const void *from, int last, size_t size) {
  const char *found = memchr(from, last, size);
  char *end = model_mempcpy(to, from, found ? (size_t)(found - (const char *)from) + 1 : size);
  return found ? end : NULL;
}
