// Starts and ends teams, and keeps their threads in step.
#include "jit/runtime/openmp/team.h"

#include "base/error.h"
#include "jit/runtime/tape/tape.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_DEPTH = 16 };

typedef struct {
  uint64_t first, count, chunk, next;
  int64_t step;
  uint32_t policy, threads;
} shared_loop;

static _Thread_local struct {
  int64_t ticks[RT_MAX_ORDERS], turns[RT_MAX_ORDERS]; // of the last team, and for the next
  shared_loop loops[MAX_DEPTH];
} own;

// There may be more threads than processors, so the one that is waited for may need this one's.
void team_pause(const team_seat *seat, unsigned *rounds) {
  enum { SPINS = 400, YIELDS = SPINS + 4000, NAP_NANOSECONDS = 50000 };
  if (seat->team->outermost->status != ADJIT_OK) adjit_rt_fail(ADJIT_INTERNAL_ERROR, "another thread failed");
  if (*rounds >= YIELDS)
    nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
  else if (++*rounds > SPINS)
    sched_yield();
}

// The first failure is the one to report.
static void give_up(team *t, adjit_status status) {
  adjit_status none = ADJIT_OK;
  if (atomic_compare_exchange_strong(&t->outermost->status, &none, status))
    (void)snprintf(t->outermost->message, sizeof t->message, "%s", error_message());
}

static void work(void *context) {
  team_seat *seat = adjit_rt_tape()->seat = context;
  tape_on_failure(team_abandon_locks);
  seat->team->body(seat->team->arguments);
  team_forget_locks();
}

static void take_seat(team *t, uint32_t number, uint32_t size) {
  team_seat seat = {.team = t, .number = number, .size = size};
  seat.alone = size == 1 && (!t->outer || t->outer->alone);
  const adjit_status status = tape_run_branch(t->tapes[number], work, &seat);
  if (status != ADJIT_OK) give_up(t, status);
}

typedef struct {
  team *team;
  uint32_t number;
  pthread_t thread;
} stand_in;

static void *run_stand_in(void *context) {
  const stand_in *s = context;
  take_seat(s->team, s->number, (uint32_t)-s->team->size);
  return NULL;
}

// A replay needs as many threads as its record had, whatever the OpenMP runtime has to spare by then.
static void lead_short_team(team *t, uint32_t present, uint32_t size) {
  stand_in *extras = calloc(size - present, sizeof *extras);
  uint32_t started = 0;
  for (; extras && present + started < size; started++) {
    extras[started] = (stand_in){.team = t, .number = present + started};
    if (pthread_create(&extras[started].thread, NULL, run_stand_in, &extras[started]) != 0) break;
  }
  if (present + started < size)
    give_up(t,
            error_set(ADJIT_OUT_OF_MEMORY, "a replay can't start the %u threads that its record had", size));
  take_seat(t, 0, size);
  while (started) pthread_join(extras[--started].thread, NULL);
  free(extras);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is the OpenMP runtime's
static void region(int32_t *global_number, int32_t *bound_number, void *context) {
  (void)global_number, (void)bound_number;
  team *t = context;
  const uint32_t present = (uint32_t)t->openmp->size(), number = (uint32_t)t->openmp->number(),
                 size = t->size < 0 ? (uint32_t)-t->size : present;
  if (number == 0 && present < size)
    lead_short_team(t, present, size);
  else
    take_seat(t, number, size);
}

void adjit_rt_team_run(const rt_openmp *openmp, int32_t size, void (*body)(void *), void *arguments) {
  static const struct {
    int32_t reserved, flags, unused, length;
    const char *source;
  } location = {0, 2, 0, 0, ";unknown;unknown;0;0;;"};
  team t = {.openmp = openmp, .body = body, .arguments = arguments, .size = size, .outer = team_own_seat()};
  t.tapes = tape_branch((size_t)abs(size));
  t.outermost = t.outer ? t.outer->team->outermost : &t;
  for (int i = 0; !t.outer && i < RT_MAX_ORDERS; i++) t.turns[i] = own.turns[i], own.turns[i] = 0;
  openmp->ask_for_threads(&location, openmp->global_number(&location), abs(size));
  openmp->fork(&location, 1, region, &t);
  tape_join();
  for (int i = 0; !t.outer && i < RT_MAX_ORDERS; i++) own.ticks[i] = t.ticks[i];
  if (t.outermost->status != ADJIT_OK) adjit_rt_fail(t.outermost->status, t.message);
}

int64_t adjit_rt_team_number(void) { return team_own_seat()->number; }
int32_t adjit_rt_team_size(void) { return (int32_t)team_own_seat()->size; }

void adjit_rt_team_check(int32_t size) {
  const team_seat *seat = team_own_seat();
  if (size > 1 && (!seat || seat->size != (uint32_t)size))
    adjit_rt_fail(
        ADJIT_NOT_DIFFERENTIABLE,
        "an OpenMP loop, single or barrier binds to a parallel region of the caller's; differentiate "
        "the function that starts the region");
}

void adjit_rt_team_barrier(int32_t size) {
  if (size == 1) return;
  adjit_rt_team_check(size);
  const team_seat *seat = team_own_seat();
  const uint64_t all = (seat->team->arrivals++ / seat->size + 1) * seat->size;
  for (unsigned rounds = 0; seat->team->arrivals < all;) team_pause(seat, &rounds);
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

// All threads meet the same loops, and none leaves one that has iterations left. So one count serves them
// all, even when the threads are in different loops. Returns how many it took, and leaves `next` at the
// first.
static uint64_t take_iterations(team_seat *seat, shared_loop *loop) {
  uint64_t seen = seat->team->handed_out;
  while ((loop->next = seen - seat->handed_out) < loop->count) {
    const uint64_t left = loop->count - loop->next,
                   share = loop->policy == RT_DYNAMIC ? 0 : left / (2 * (uint64_t)seat->size);
    const uint64_t taken = least(left, share > loop->chunk ? share : loop->chunk);
    if (atomic_compare_exchange_weak(&seat->team->handed_out, &seen, seen + taken)) return taken;
  }
  seat->handed_out += loop->count;
  return 0;
}

int32_t adjit_rt_team_single(int32_t size) {
  if (size == 1) return 1;
  adjit_rt_team_check(size);
  team_seat *seat = team_own_seat();
  uint64_t untaken = seat->handed_out++;
  return atomic_compare_exchange_strong(&seat->team->handed_out, &untaken, seat->handed_out);
}

void adjit_rt_team_share(int32_t size, int32_t depth, uint32_t policy, uint64_t first, int64_t step,
                         uint64_t count, int64_t chunk) {
  adjit_rt_team_check(size);
  if (depth >= MAX_DEPTH)
    adjit_rt_fail(ADJIT_LIMIT, "parallel regions nest too deeply for a dynamic schedule");
  shared_loop *loop = &own.loops[depth];
  *loop = (shared_loop){first, count, chunk > 0 ? (uint64_t)chunk : 1, 0, step, policy, (uint32_t)size};
  if (size == 1) loop->policy = RT_STATIC;
  if (loop->policy != RT_STATIC) return;
  if (size == 1 || chunk <= 0) loop->chunk = (count / loop->threads) + (count % loop->threads != 0);
  if (size > 1) loop->next = loop->chunk * team_own_seat()->number;
}

int32_t adjit_rt_team_next(rt_chunk *chunk, int32_t depth) {
  shared_loop *loop = &own.loops[depth];
  const uint64_t taken = loop->policy != RT_STATIC  ? take_iterations(team_own_seat(), loop)
                         : loop->next < loop->count ? least(loop->chunk, loop->count - loop->next)
                                                    : 0;
  const uint64_t low = loop->first + (loop->next * (uint64_t)loop->step);
  *chunk = (rt_chunk){low, low + ((taken - 1) * (uint64_t)loop->step), loop->step,
                      loop->next + taken == loop->count};
  loop->next += loop->chunk * loop->threads;
  return taken > 0;
}

int64_t adjit_rt_team_tick(int32_t level) {
  const team_seat *seat = team_own_seat();
  return seat ? seat->team->outermost->ticks[level]++ : 0;
}

void adjit_rt_team_await(int32_t level, int64_t from, int64_t to) {
  const team_seat *seat = team_own_seat();
  if (!seat) return;
  _Atomic(int64_t) *turn = &seat->team->outermost->turns[level];
  for (unsigned rounds = 0; *turn != from;) team_pause(seat, &rounds);
  atomic_store_explicit(turn, to, memory_order_release);
}

int64_t adjit_rt_team_ticks(int32_t level) { return own.ticks[level]; }

void adjit_rt_team_wind(int32_t level, int64_t count) {
  if (!team_own_seat()) own.turns[level] = count;
}
