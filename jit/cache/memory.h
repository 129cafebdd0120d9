// A shelf has the parcels that some code was loaded from, so that a request is compiled once. It keeps each
// for as long as somebody holds it, and falls back on a disk cache. Any thread may use it.
#ifndef JIT_CACHE_MEMORY_H
#define JIT_CACHE_MEMORY_H

#include "jit/cache/disk.h"

#include <pthread.h>

typedef struct jit_stock jit_stock; // a parcel on a shelf

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  jit_stock *first;
  _Atomic size_t made; // how many parcels were found nowhere
} jit_shelf;

void jit_shelf_init(jit_shelf *);
void jit_shelf_finish(jit_shelf *);

// Begins a key with what decides all code: the builds of adjit, LLVM and libc, and the CPU.
void jit_key_start(jit_hasher *, const char *kind);

// The pool holds what these return, and the disk may be null. The first gives null rather than wait or make.
jit_stock *jit_shelf_find(pool *, jit_shelf *, const jit_disk *, const jit_digest *key);
typedef jit_parcel jit_maker(pool *, void *context);
jit_stock *jit_shelf_obtain(pool *, jit_shelf *, const jit_disk *, const jit_digest *key, jit_maker *,
                            void *context);

const jit_parcel *jit_stock_parcel(const jit_stock *);
jit_stock *jit_stock_retain(jit_stock *);
void jit_stock_release(jit_stock *); // takes null

#endif
