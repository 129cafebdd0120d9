// What generated code and the runtime agree on for OpenMP. The OpenMP runtime supplies a team's threads. Each
// has a tape of its own. When one fails, those that wait here give up too, and the entry fails after the team
// has ended. Outside a team these functions do what one thread alone would.
#ifndef BASE_ABI_TEAM_H
#define BASE_ABI_TEAM_H

#include <stddef.h>
#include <stdint.h>

#define RT_TEAM __attribute__((nothrow))

// The functions of the OpenMP runtime that a fork needs, which only generated code names.
typedef struct {
  void (*fork)(const void *location, int32_t count, void (*region)(int32_t *, int32_t *, void *), ...);
  void (*ask_for_threads)(const void *location, int32_t thread, int32_t count);
  int32_t (*global_number)(const void *location);
  int (*size)(void), (*number)(void);
} rt_openmp;

// Calls `body(arguments)` on at most `size` threads, or on exactly `-size`.
RT_TEAM void adjit_rt_team_run(const rt_openmp *, int32_t size, void (*body)(void *), void *arguments);
RT_TEAM int64_t adjit_rt_team_number(void);
RT_TEAM int32_t adjit_rt_team_size(void);

// These take the size of the innermost region, and fail if it has several threads and isn't one of ours.
RT_TEAM void adjit_rt_team_check(int32_t size);
RT_TEAM void adjit_rt_team_barrier(int32_t size);
RT_TEAM int32_t adjit_rt_team_single(int32_t size);

// A loop whose iterations are handed out in chunks. `depth` counts the regions around it.
enum { RT_STATIC = 1, RT_DYNAMIC, RT_GUIDED }; // as in omp_sched_t
typedef struct {
  uint64_t low, high; // both included
  int64_t step;
  int32_t is_last;
} rt_chunk;
RT_TEAM void adjit_rt_team_share(int32_t size, int32_t depth, uint32_t policy, uint64_t first, int64_t step,
                                 uint64_t count, int64_t chunk);
RT_TEAM int32_t adjit_rt_team_next(rt_chunk *, int32_t depth); // 0 when there is none left

// A record numbers the points at which threads may hand each other data, and a replay passes them in that
// order or its reverse. Each order of derivative counts its own, over a team and those within it.
enum { RT_MAX_ORDERS = 8 };
RT_TEAM int64_t adjit_rt_team_tick(int32_t level);
// Waits until the count is `from`, and makes it `to`.
RT_TEAM void adjit_rt_team_await(int32_t level, int64_t from, int64_t to);
// How many ticks the team that has just ended took; and the count with which the next one starts.
RT_TEAM int64_t adjit_rt_team_ticks(int32_t level);
RT_TEAM void adjit_rt_team_wind(int32_t level, int64_t count);

// One thread at a time is between these two, which may nest.
RT_TEAM void adjit_rt_team_enter(void);
RT_TEAM void adjit_rt_team_leave(void);

// Gives this thread ranges of a shadow to itself. They are taken together, with the one that is `last`.
RT_TEAM void adjit_rt_team_lock(const char *start, size_t bytes, int32_t last);
RT_TEAM void adjit_rt_team_unlock(void);
// The same for one number's lanes, at less cost. Nothing may fail in between.
RT_TEAM void *adjit_rt_team_lock_one(const char *start);
RT_TEAM void adjit_rt_team_unlock_one(void *lock);
// Whether this thread needs any of those locks.
RT_TEAM int32_t adjit_rt_team_has_company(void);

// Between these two, a failure calls `release(a, b, c)`.
RT_TEAM void adjit_rt_team_hold(uintptr_t lock, void (*release)(uintptr_t, uintptr_t, uintptr_t), uintptr_t a,
                                uintptr_t b, uintptr_t c);
RT_TEAM void adjit_rt_team_let_go(uintptr_t lock);

#endif
