// One list, under one lock, holds every thread's copies and destructors, as they end with either the thread
// or the program. A small cache in each thread keeps the lock off the usual path.
#include "jit/runtime/thread_storage.h"

#include "base/abi/runtime.h"
#include "jit/runtime/tape/tape.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct item {
  struct item *older;
  const void *owner, *thread;
  const void *initial; // null for a destructor
  void *object;
  void (*destroy)(void *);
} item;

enum { CACHED = 31 };

static _Thread_local struct {
  unsigned long epoch;
  struct {
    const void *initial;
    void *object;
  } cache[CACHED];
} thread;

// Recursive, because destructors run under it and may use thread-local variables themselves.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static item *items;
static atomic_ulong epoch; // changes whenever copies are freed, which empties the caches
static pthread_key_t exit_key;
static bool has_exit_key;

static item *unlink_newest(const void *whose, bool destructor) {
  for (item **link = &items; *link; link = &(*link)->older) {
    item *found = *link;
    if ((found->owner != whose && found->thread != whose) || (destructor && found->initial)) continue;
    *link = found->older;
    return found;
  }
  return NULL;
}

// `whose` is a program or a thread. All destructors run before any memory goes.
static void release(void *whose) {
  pthread_mutex_lock(&lock);
  for (item *it; (it = unlink_newest(whose, true)) || (it = unlink_newest(whose, false)); free(it)) {
    if (it->initial) epoch++;
    it->destroy(it->object);
  }
  pthread_mutex_unlock(&lock);
}

void jit_storage_release(const void *owner) { release((void *)owner); }

__attribute__((destructor)) static void stop_watching_exits(void) {
  if (has_exit_key) pthread_key_delete(exit_key);
}

static bool add(item contents) {
  if (!has_exit_key) has_exit_key = pthread_key_create(&exit_key, release) == 0;
  item *added = has_exit_key && pthread_setspecific(exit_key, &thread) == 0 ? malloc(sizeof *added) : NULL;
  if (!added) return false;
  *added = contents;
  added->older = items;
  added->thread = &thread;
  items = added;
  return true;
}

int jit_storage_at_exit(void (*destroy)(void *), void *object, const void *owner) {
  pthread_mutex_lock(&lock);
  bool added = add((item){.owner = owner, .object = object, .destroy = destroy});
  pthread_mutex_unlock(&lock);
  return added ? 0 : -1;
}

static void *find_or_make(const void *owner, const void *initial, size_t size, size_t alignment) {
  for (const item *it = items; it; it = it->older)
    if (it->initial == initial && it->thread == &thread) return it->object;
  void *object = aligned_alloc(alignment, ((size / alignment) + 1) * alignment);
  if (object && add((item){.owner = owner, .initial = initial, .object = object, .destroy = free}))
    return memcpy(object, initial, size);
  free(object);
  return NULL;
}

void *jit_storage_address(const void *owner, const void *initial, size_t size, size_t alignment) {
  unsigned long now = epoch;
  if (thread.epoch != now) memset(thread.cache, 0, sizeof thread.cache);
  thread.epoch = now;
  size_t slot = (uintptr_t)initial % CACHED;
  if (thread.cache[slot].initial != initial || !thread.cache[slot].object) {
    pthread_mutex_lock(&lock);
    thread.cache[slot].initial = initial;
    thread.cache[slot].object = find_or_make(owner, initial, size, alignment);
    pthread_mutex_unlock(&lock);
  }
  return thread.cache[slot].object;
}

void *jit_storage_address_or_fail(const void *owner, const void *initial, size_t size, size_t alignment) {
  void *object = jit_storage_address(owner, initial, size, alignment);
  if (!object && tape_is_current())
    adjit_rt_fail(ADJIT_OUT_OF_MEMORY, "there is no memory left for a thread-local variable");
  return object;
}
