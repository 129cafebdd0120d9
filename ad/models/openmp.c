// OpenMP's barriers and its sharing of work, in terms of the runtime's teams. The OpenMP runtime's own would
// wait for ever on a thread that has failed, and would combine reductions where no derivative can follow.
#include "ad/models/model.h"
#include "base/abi/team.h"

#define NOTHROW __attribute__((nothrow))
NOTHROW int omp_get_num_threads(void);
NOTHROW int omp_get_level(void);
NOTHROW void omp_get_schedule(unsigned *kind, int *chunk);
NOTHROW void critical(void *location, int thread, void *lock) __asm__("__kmpc_critical");
NOTHROW void end_critical(void *location, int thread, void *lock) __asm__("__kmpc_end_critical");

#pragma clang diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the types are the OpenMP runtime's

MODEL_OF("__kmpc_barrier", void, barrier, void *location, int thread) {
  adjit_rt_team_barrier(omp_get_num_threads());
}

MODEL_OF("__kmpc_single", int, single, void *location, int thread) {
  return adjit_rt_team_single(omp_get_num_threads());
}
MODEL_OF("__kmpc_end_single", void, end_single, void *location, int thread) {}

// The result 1 has each thread combine its own values with the shared ones.
#define REDUCE(name)                                                                                         \
  MODEL_OF("__kmpc_" #name, int, name, void *location, int thread, int count, uint64_t bytes, void *values,  \
           void *combine, void *lock) {                                                                      \
    critical(location, thread, lock);                                                                        \
    return 1;                                                                                                \
  }
REDUCE(reduce)
REDUCE(reduce_nowait)

MODEL_OF("__kmpc_end_reduce_nowait", void, end_reduce_nowait, void *location, int thread, void *lock) {
  end_critical(location, thread, lock);
}

MODEL_OF("__kmpc_end_reduce", void, end_reduce, void *location, int thread, void *lock) {
  end_critical(location, thread, lock);
  model_barrier(location, thread);
}

// Takes the compiler's number for a schedule, and `chunk` as the clause gives it.
static void share(int schedule, uint64_t first, int64_t step, uint64_t count, int64_t chunk) {
  enum { KINDS = 31, STATIC_CHUNKED = 1, STATIC, DYNAMIC, RUNTIME = 5, RUNTIME_SIMD = 15 };
  const int kind = schedule & KINDS;
  unsigned policy = kind == DYNAMIC ? RT_DYNAMIC : kind <= STATIC ? RT_STATIC : RT_GUIDED;
  if (kind == STATIC) chunk = 0;
  if (kind == RUNTIME || kind == RUNTIME_SIMD) {
    int wanted = 0;
    omp_get_schedule(&policy, &wanted);
    chunk = wanted;
  }
  adjit_rt_team_share(omp_get_num_threads(), omp_get_level(), policy & KINDS, first, step, count, chunk);
}

// For `simd:static` with a chunk, libomp gives no stride, and clang's loop needs one. Plain chunks do as
// well.
static int plain_schedule(int schedule) {
  enum { KINDS = 0xff, STATIC_CHUNKED = 33, STATIC_SIMD = 45 };
  return (schedule & KINDS) == STATIC_SIMD ? schedule - STATIC_SIMD + STATIC_CHUNKED : schedule;
}

// A static schedule keeps no state. The copies let the loop's bounds stay in registers.
#define LOOPS(suffix, type, step_type)                                                                       \
  void static_init_##suffix(void *, int, int, int *, type *, type *, step_type *, step_type, step_type)      \
      REAL("__kmpc_for_static_init_" #suffix);                                                               \
  MODEL_OF("__kmpc_for_static_init_" #suffix, void, static_init_##suffix, void *location, int thread,        \
           int schedule, int *last, type *low, type *high, step_type *stride, step_type step,                \
           step_type chunk) {                                                                                \
    int own_last = 0;                                                                                        \
    type own_low = *low, own_high = *high;                                                                   \
    step_type own_stride = 0;                                                                                \
    adjit_rt_team_check(omp_get_num_threads());                                                              \
    static_init_##suffix(location, thread, plain_schedule(schedule), &own_last, &own_low, &own_high,         \
                         &own_stride, step, chunk);                                                          \
    *last = own_last, *low = own_low, *high = own_high, *stride = own_stride;                                \
  }                                                                                                          \
  MODEL_OF("__kmpc_dispatch_init_" #suffix, void, dispatch_init_##suffix, void *location, int thread,        \
           int schedule, type low, type high, step_type step, step_type chunk) {                             \
    const uint64_t distance = (uint64_t)high - (uint64_t)low;                                                \
    const bool empty = step > 0 ? high < low : low < high;                                                   \
    share(schedule, (uint64_t)low, step,                                                                     \
          empty ? 0 : (step > 0 ? distance / (uint64_t)step : -distance / -(uint64_t)step) + 1, chunk);      \
  }                                                                                                          \
  MODEL_OF("__kmpc_dispatch_next_" #suffix, int, dispatch_next_##suffix, void *location, int thread,         \
           int *last, type *low, type *high, step_type *stride) {                                            \
    rt_chunk chunk;                                                                                          \
    if (!adjit_rt_team_next(&chunk, omp_get_level())) return 0;                                              \
    *last = chunk.is_last, *low = (type)chunk.low, *high = (type)chunk.high,                                 \
    *stride = (step_type)chunk.step;                                                                         \
    return 1;                                                                                                \
  }
// NOLINTBEGIN(bugprone-macro-parentheses): they are types
LOOPS(4, int32_t, int32_t)
LOOPS(4u, uint32_t, int32_t)
LOOPS(8, int64_t, int64_t)
LOOPS(8u, uint64_t, int64_t)
// NOLINTEND(bugprone-macro-parentheses)

MODEL_OF("__kmpc_dispatch_deinit", void, dispatch_deinit, void *location, int thread) {}

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
