#include "base/pool.h"

#include "base/deep_stack.h"
#include "base/thread_stack.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 << 10 };

typedef struct block {
  struct block *older;
  max_align_t bytes[];
} block;

typedef struct deferred {
  struct deferred *older;
  void (*release)(void *);
  void *resource;
} deferred;

struct pool {
  block *blocks;
  char *top;
  size_t room;
  deferred *deferred;
  adjit_status status;
  jmp_buf *exit;
  jump_watch watch;
  jump_link link;
};

typedef struct {
  pool *pool;
  void (*job)(pool *, void *);
  void *context;
  adjit_status status;
} deep_job;

// Apart from `pool_run`, so that the pool is no local of the function that calls `setjmp`.
static void attempt(void *context) {
  const deep_job *e = context;
  jmp_buf exit, *const outer = e->pool->exit;
  e->pool->exit = &exit;
  if (setjmp(exit) == 0) e->job(e->pool, e->context);
  e->pool->exit = outer;
}

static void drain(void *context) {
  pool *p = context;
  for (const deferred *d = p->deferred; d; d = d->older) d->release(d->resource);
  while (p->blocks) {
    block *older = p->blocks->older;
    free(p->blocks);
    p->blocks = older;
  }
}

static void finish(pool *p) {
  jump_watch_end(&p->watch);
  drain(p);
}

// A job that calls an entry may be left by the host's `longjmp`, or by an exception.
adjit_status pool_run(void (*job)(pool *, void *), void *context) {
  __attribute__((cleanup(finish))) pool p = {0};
  jump_watch_begin(&p.watch, &p.link, drain, &p);
  attempt(&(deep_job){.pool = &p, .job = job, .context = context});
  return p.status;
}

static void run_errand(void *context) {
  deep_job *e = context;
  e->status = pool_run(e->job, e->context);
}

adjit_status pool_run_deep(void (*job)(pool *, void *), void *context) {
  deep_job e = {.job = job, .context = context};
  return deep_stack_run(run_errand, &e) ? e.status : error_out_of_memory();
}

void pool_deepen(pool *p, void (*step)(pool *, void *), void *context) {
  if (!deep_stack_run(attempt, &(deep_job){.pool = p, .job = step, .context = context}))
    pool_out_of_memory(p);
  pool_check(p, p->status);
}

adjit_status pool_try(pool *p, void (*step)(pool *, void *), void *context) {
  attempt(&(deep_job){.pool = p, .job = step, .context = context});
  const adjit_status status = p->status;
  p->status = ADJIT_OK;
  return status;
}

static _Noreturn void leave(pool *p, adjit_status status) {
  p->status = status;
  longjmp(*p->exit, 1);
}

void pool_out_of_memory(pool *p) { leave(p, error_out_of_memory()); }

void pool_check(pool *p, adjit_status status) {
  if (status != ADJIT_OK) leave(p, status);
}

void pool_fail(pool *p, adjit_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error_set_list(status, format, arguments);
  va_end(arguments);
  leave(p, status);
}

static void *try_alloc(pool *p, size_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) return NULL;
  bytes = (bytes + !bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  if (bytes > p->room) {
    bool alone = bytes > BLOCK_BYTES / 4;
    block *fresh = calloc(1, sizeof *fresh + (alone ? bytes : BLOCK_BYTES));
    if (!fresh) return NULL;
    fresh->older = p->blocks;
    p->blocks = fresh;
    if (alone) return fresh->bytes;
    p->top = (char *)fresh->bytes;
    p->room = BLOCK_BYTES;
  }
  p->top += bytes;
  p->room -= bytes;
  return p->top - bytes;
}

void *pool_alloc(pool *p, size_t count, size_t size) { return pool_require(p, try_alloc(p, count, size)); }

void pool_defer(pool *p, void (*release)(void *), void *resource) {
  deferred *d = try_alloc(p, 1, sizeof *d);
  if (!d) {
    release(resource);
    pool_out_of_memory(p);
  }
  *d = (deferred){p->deferred, release, resource};
  p->deferred = d;
}

char *pool_format(pool *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  size_t size = length < 0 ? 1 : (size_t)length + 1;
  char *text = pool_alloc(p, size, 1);
  va_start(arguments, format);
  if (vsnprintf(text, size, format, arguments) < 0) text[0] = '\0';
  va_end(arguments);
  return text;
}

void *pool_make_room(pool *p, void *items, size_t count, size_t *capacity, size_t size) {
  if (count < *capacity) return items;
  *capacity = count ? 2 * count : 4;
  void *larger = pool_alloc(p, *capacity, size);
  return count ? memcpy(larger, items, count * size) : larger;
}

static struct map_entry *find(const map *m, const void *key) {
  size_t i = (size_t)(((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
  while (m->entries[i &= m->capacity - 1].key && m->entries[i].key != key) i++;
  return &m->entries[i];
}

void *map_get(const map *m, const void *key) { return m->capacity ? find(m, key)->value : NULL; }

void map_put(pool *p, map *m, const void *key, void *value) {
  if (2 * m->count >= m->capacity) {
    map larger = {.count = m->count, .capacity = m->capacity ? 2 * m->capacity : 16};
    larger.entries = POOL_ARRAY(p, struct map_entry, larger.capacity);
    for (size_t i = 0; i < m->capacity; i++)
      if (m->entries[i].key) *find(&larger, m->entries[i].key) = m->entries[i];
    *m = larger;
  }
  struct map_entry *entry = find(m, key);
  m->count += !entry->key;
  *entry = (struct map_entry){key, value};
}
