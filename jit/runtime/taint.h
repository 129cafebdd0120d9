// What the files behind base/abi/taint.h share.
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
  // The rest isn't part of a file's identity.
  int64_t modified;
  bool is_regular, is_empty; // the second only if the system has just been asked
  int descriptor;            // or a Fortran unit,
  const char *unit_name;     // if it has this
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
  const void *file;   // the FILE that has the key's descriptor
  const void *handle; // a FILE or a statement that stands for whatever it was linked to
} taint_place;

static inline int64_t taint_nanoseconds(struct timespec time) {
  return (time.tv_sec * INT64_C(1000000000)) + time.tv_nsec;
}

// Not for RT_VECTORS or RT_ANY_MEMORY, which are in many places.
taint_place taint_locate(rt_medium, const char *address, int64_t size);
// Which file a descriptor stands for, and that file's taint, are remembered until the epoch changes. These
// two need no lock.
uint64_t taint_epoch(void);
void taint_next_epoch(void);
void taint_path_of(taint_key file, char path[static RT_NAME_BYTES + 1]);

#endif
