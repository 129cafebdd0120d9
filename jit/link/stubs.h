// Stubs are the entries that the host sees: each jumps through a slot of its own. A page of stubs is written
// once, before it becomes executable, and their slots are in the page after it. Any thread may use a set.
#ifndef JIT_LINK_STUBS_H
#define JIT_LINK_STUBS_H

#include "base/error.h"

#include <pthread.h>

typedef struct {
  _Atomic(adjit_fn) target;
  void *context; // the holder's; in a free slot, the next one
} jit_slot;

typedef struct {
  pthread_mutex_t lock;
  jit_slot *free;
  jit_slot *pages; // the first slot of each page links it to the next
} jit_stubs;

void jit_stubs_init(jit_stubs *);
void jit_stubs_finish(jit_stubs *);
adjit_status jit_stubs_take(jit_stubs *, jit_slot **);
void jit_stubs_give_back(jit_stubs *, jit_slot *); // takes a null slot
adjit_fn jit_stub_of(const jit_slot *);

#endif
