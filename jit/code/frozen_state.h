// What frozen.c and frozen_link.c share.
#ifndef JIT_CODE_FROZEN_STATE_H
#define JIT_CODE_FROZEN_STATE_H

#include "jit/code/frozen.h"

#include <stdatomic.h>

typedef struct {
  char *name;
  bool variable, constant, thread_local, is_public;
  size_t size, alignment; // of a thread-local variable
  bool defined;           // this and `address` are under the program's lock
  void *address;
} jit_shared;

struct jit_frozen_program {
  atomic_size_t references;
  atomic_size_t weak_references; // all the references together count as one
  LLVMMemoryBufferRef bitcode;
  jit_digest digest;
  jit_symbols added;
  jit_extras *extras;
  jit_shared *shared; // sorted by name
  size_t shared_count;
  jit_memory_cache cache;
  pthread_mutex_t lock;
  jit_linker *linker; // under the lock; made for the first object
};

jit_shared *jit_find_shared(const jit_frozen_program *, const char *name); // null if absent

#endif
