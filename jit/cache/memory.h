// The memory cache has the artifacts that some code was loaded from, so that a request is compiled once. It
// keeps each for as long as somebody holds it, and falls back on a disk cache. Any thread may use it.
#ifndef JIT_CACHE_MEMORY_H
#define JIT_CACHE_MEMORY_H

#include "jit/cache/disk.h"

#include <pthread.h>

typedef struct jit_cache_entry jit_cache_entry; // an artifact, with its key and its holders

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  jit_cache_entry *first;
  _Atomic size_t made; // how many artifacts were found nowhere
} jit_memory_cache;

void jit_cache_init(jit_memory_cache *);
void jit_cache_finish(jit_memory_cache *);

// Begins a key with what decides all code: the builds of adjit, LLVM and libc, and the CPU.
void jit_key_start(jit_hasher *, const char *kind);

// The pool holds what these return, and the disk may be null. The first gives null rather than wait or make.
jit_cache_entry *jit_cache_find(pool *, jit_memory_cache *, const jit_disk *, const jit_digest *key);
typedef jit_artifact jit_maker(pool *, void *context);
jit_cache_entry *jit_cache_obtain(pool *, jit_memory_cache *, const jit_disk *, const jit_digest *key,
                                  jit_maker *, void *context);

const jit_artifact *jit_cache_entry_artifact(const jit_cache_entry *);
jit_cache_entry *jit_cache_entry_retain(jit_cache_entry *);
void jit_cache_entry_release(jit_cache_entry *); // takes null

#endif
