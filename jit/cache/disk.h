// The disk cache: a folder with a file for each key, which processes share without locks. A file appears
// whole, by renaming, and its reader checks it anyway. Once the folder is open, no failure is reported: it
// costs a compilation.
#ifndef JIT_CACHE_DISK_H
#define JIT_CACHE_DISK_H

#include "jit/cache/artifact.h"

// All zeros is no cache.
typedef struct {
  char *folder;
  size_t max_bytes;
} jit_disk;

// Makes the folder if need be, and checks that nobody else can write to it.
adjit_status jit_disk_open(jit_disk *, const char *folder, size_t max_bytes);
adjit_status jit_disk_copy(jit_disk *to, const jit_disk *from);
void jit_disk_close(jit_disk *);

bool jit_disk_has(const jit_disk *, const jit_digest *key);
// Empty, or bytes that the caller frees.
jit_bytes jit_disk_read(const jit_disk *, const jit_digest *key);
// Removes the files that were used longest ago, until the folder is within its limit.
void jit_disk_write(const jit_disk *, const jit_digest *key, jit_bytes);

#endif
