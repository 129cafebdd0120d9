// A pool owns the memory and the resources of one job, such as a compilation, and is that job's way out:
// `pool_fail` and a failed allocation both return straight to `pool_run`. So code inside a job checks no
// allocation. It must never fail from a callback that LLVM invoked, as that would skip C++ frames.
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pool pool;

// Runs `job` in a new pool, then runs the deferred calls, latest first, and frees the pool's memory.
adjit_status pool_run(void (*job)(pool *, void *), void *context);
// The same on the stack of base/deep_stack.h, for a job that handles IR. One that calls entries stays on the
// host's stack, and gives its steps that handle IR to `pool_deepen`.
adjit_status pool_run_deep(void (*job)(pool *, void *), void *context);
void pool_deepen(pool *, void (*step)(pool *, void *), void *context);
// Runs a step of the job, whose failure comes back here.
adjit_status pool_try(pool *, void (*step)(pool *, void *), void *context);
_Noreturn void pool_fail(pool *, adjit_status, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void pool_out_of_memory(pool *);
// Ends the job, keeping the current message, unless `status` is ADJIT_OK.
void pool_check(pool *, adjit_status status);
// Returns what an allocator gave, or ends the job if that is null.
static inline __attribute__((returns_nonnull)) void *pool_require(pool *p, void *memory) {
  if (!memory) pool_out_of_memory(p);
  return memory;
}

// Calls `release(resource)` when the job ends, however it ends.
void pool_defer(pool *, void (*release)(void *), void *resource);

// Zeroed, and aligned for any type.
void *pool_alloc(pool *, size_t count, size_t size) __attribute__((returns_nonnull));
char *pool_format(pool *, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));
#define POOL_NEW(pool, type) ((type *)pool_alloc(pool, 1, sizeof(type)))
#define POOL_ARRAY(pool, type, count) ((type *)pool_alloc(pool, count, sizeof(type)))

// A growable array in a pool. All zeros is an empty one.
#define VEC(type)                                                                                            \
  struct {                                                                                                   \
    type *at;                                                                                                \
    size_t count, capacity;                                                                                  \
  }
void *pool_make_room(pool *, void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));
#define VEC_PUSH(pool, vec, item)                                                                            \
  do {                                                                                                       \
    __typeof__(*(vec).at) pushed = (item);                                                                   \
    (vec).at = (__typeof__((vec).at))pool_make_room(pool, (void *)(vec).at, (vec).count, &(vec).capacity,    \
                                                    sizeof pushed);                                          \
    (vec).at[(vec).count++] = pushed;                                                                        \
  } while (0)
// Declares `item` as each element in turn, including those that the body pushes, and `index` as its position.
#define VEC_EACH_INDEXED(item, index, vec)                                                                   \
  for (size_t index = 0, more_after_##item = 1; more_after_##item && index < (vec).count; index++)           \
    for (__typeof__(*(vec).at) item = (more_after_##item = 0, (vec).at[index]); !more_after_##item;          \
         more_after_##item = 1)
#define VEC_EACH(item, vec) VEC_EACH_INDEXED (item, unnamed_index_of_##item, vec)

// A hash map in a pool, from a pointer that isn't null to a pointer. All zeros is an empty one.
typedef struct {
  struct map_entry {
    const void *key;
    void *value;
  } *entries;
  size_t count, capacity;
} map;
void *map_get(const map *, const void *key); // null if absent
void map_put(pool *, map *, const void *key, void *value);

#endif
