// What the two files behind base/abi/taint.h share.
#ifndef JIT_RUNTIME_TAINT_H
#define JIT_RUNTIME_TAINT_H

#include "base/abi/taint.h"

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

// What a record is about.
typedef struct {
  enum {
    TAINT_NOTHING,
    TAINT_LINE,
    TAINT_FILE,
    TAINT_SOCKETS,
    TAINT_UNIT,
    TAINT_STRANGERS,
    TAINT_HANDLE
  } kind;
  uint64_t numbers[3];
  int64_t modified; // when a file last was, which isn't part of its identity
} taint_key;

typedef struct {
  const char *start;
  size_t size;
} taint_range;

// Where the contents of a medium are. A Fortran unit has two keys, and a C++ file has a key and a buffer.
typedef struct {
  taint_range memory;
  taint_key keys[2];
  bool is_buffer;     // `memory` only has a copy of some of the file
  const void *handle; // a FILE or a statement that stands for whatever it was linked to
} taint_place;

static inline int64_t taint_nanoseconds(struct timespec time) {
  return (time.tv_sec * INT64_C(1000000000)) + time.tv_nsec;
}

// Not for RT_VECTORS or RT_ANY_MEMORY, which are in many places.
taint_place taint_locate(rt_medium, const char *address, int64_t size);

#endif
