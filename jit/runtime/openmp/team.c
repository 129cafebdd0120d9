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
void team_pause(const team_member *member, unsigned *rounds) {
  enum { SPINS = 400, YIELDS = SPINS + 4000, NAP_NANOSECONDS = 50000 };
  if (member->team->outermost->status != ADJIT_OK)
    adjit_rt_fail(ADJIT_INTERNAL_ERROR, "another thread failed");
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
  team_member *member = adjit_rt_tape()->member = context;
  tape_on_failure(team_abandon_locks);
  member->team->body(member->team->arguments);
  team_forget_locks();
}

static void run_member(team *t, uint32_t number, uint32_t size) {
  team_member member = {.team = t, .number = number, .size = size};
  member.alone = size == 1 && (!t->outer || t->outer->alone);
  const adjit_status status = tape_run_branch(t->tapes[number], work, &member);
  if (status != ADJIT_OK) give_up(t, status);
}

typedef struct {
  team *team;
  uint32_t number;
  pthread_t thread;
} extra_thread;

static void *run_extra_thread(void *context) {
  const extra_thread *s = context;
  run_member(s->team, s->number, (uint32_t)-s->team->size);
  return NULL;
}

// A replay needs as many threads as its record had, whatever the OpenMP runtime has to spare by then.
static void lead_short_team(team *t, uint32_t present, uint32_t size) {
  extra_thread *extras = calloc(size - present, sizeof *extras);
  uint32_t started = 0;
  for (; extras && present + started < size; started++) {
    extras[started] = (extra_thread){.team = t, .number = present + started};
    if (pthread_create(&extras[started].thread, NULL, run_extra_thread, &extras[started]) != 0) break;
  }
  if (present + started < size)
    give_up(t,
            error_set(ADJIT_OUT_OF_MEMORY, "a replay can't start the %u threads that its record had", size));
  run_member(t, 0, size);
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
    run_member(t, number, size);
}

void adjit_rt_team_run(const rt_openmp *openmp, int32_t size, void (*body)(void *), void *arguments) {
  static const struct {
    int32_t reserved, flags, unused, length;
    const char *source;
  } location = {0, 2, 0, 0, ";unknown;unknown;0;0;;"};
  team t = {.openmp = openmp, .body = body, .arguments = arguments, .size = size, .outer = team_self()};
  t.tapes = tape_branch((size_t)abs(size));
  t.outermost = t.outer ? t.outer->team->outermost : &t;
  for (int i = 0; !t.outer && i < RT_MAX_ORDERS; i++) t.turns[i] = own.turns[i], own.turns[i] = 0;
  openmp->ask_for_threads(&location, openmp->global_number(&location), abs(size));
  openmp->fork(&location, 1, region, &t);
  tape_join();
  for (int i = 0; !t.outer && i < RT_MAX_ORDERS; i++) own.ticks[i] = t.ticks[i];
  if (t.outermost->status != ADJIT_OK) adjit_rt_fail(t.outermost->status, t.message);
}

int64_t adjit_rt_team_number(void) { return team_self()->number; }
int32_t adjit_rt_team_size(void) { return (int32_t)team_self()->size; }

void adjit_rt_team_check(int32_t size) {
  const team_member *member = team_self();
  if (size > 1 && (!member || member->size != (uint32_t)size))
    adjit_rt_fail(
        ADJIT_NOT_DIFFERENTIABLE,
        "an OpenMP loop, single or barrier binds to a parallel region of the caller's; differentiate "
        "the function that starts the region");
}

void adjit_rt_team_barrier(int32_t size) {
  if (size == 1) return;
  adjit_rt_team_check(size);
  const team_member *member = team_self();
  const uint64_t all = (member->team->arrivals++ / member->size + 1) * member->size;
  for (unsigned rounds = 0; member->team->arrivals < all;) team_pause(member, &rounds);
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

// All threads meet the same loops, and none leaves one that has iterations left. So one count serves them
// all, even when the threads are in different loops. Returns how many it took, and leaves `next` at the
// first.
static uint64_t take_iterations(team_member *member, shared_loop *loop) {
  uint64_t seen = member->team->handed_out;
  while ((loop->next = seen - member->handed_out) < loop->count) {
    const uint64_t left = loop->count - loop->next,
                   share = loop->policy == RT_DYNAMIC ? 0 : left / (2 * (uint64_t)member->size);
    const uint64_t taken = least(left, share > loop->chunk ? share : loop->chunk);
    if (atomic_compare_exchange_weak(&member->team->handed_out, &seen, seen + taken)) return taken;
  }
  member->handed_out += loop->count;
  return 0;
}

int32_t adjit_rt_team_single(int32_t size) {
  if (size == 1) return 1;
  adjit_rt_team_check(size);
  team_member *member = team_self();
  uint64_t untaken = member->handed_out++;
  return atomic_compare_exchange_strong(&member->team->handed_out, &untaken, member->handed_out);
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
  const uint64_t number = size > 1 ? team_self()->number : 0;
  loop->next = loop->chunk * number;
  if (size > 1 && chunk > 0) return;
  // As in libomp, the first threads each take one of the iterations that are left over.
  const uint64_t each = count / loop->threads, left_over = count % loop->threads;
  loop->chunk = each + (number < left_over);
  loop->next = (each * number) + least(number, left_over);
}

int32_t adjit_rt_team_next(rt_chunk *chunk, int32_t depth) {
  shared_loop *loop = &own.loops[depth];
  const uint64_t taken = loop->policy != RT_STATIC  ? take_iterations(team_self(), loop)
                         : loop->next < loop->count ? least(loop->chunk, loop->count - loop->next)
                                                    : 0;
  const uint64_t low = loop->first + (loop->next * (uint64_t)loop->step);
  *chunk = (rt_chunk){low, low + ((taken - 1) * (uint64_t)loop->step), loop->step,
                      loop->next + taken == loop->count};
  loop->next += loop->chunk * loop->threads;
  return taken > 0;
}

int64_t adjit_rt_team_tick(int32_t level) {
  const team_member *member = team_self();
  return member ? member->team->outermost->ticks[level]++ : 0;
}

void adjit_rt_team_await(int32_t level, int64_t from, int64_t to) {
  const team_member *member = team_self();
  if (!member) return;
  _Atomic(int64_t) *turn = &member->team->outermost->turns[level];
  for (unsigned rounds = 0; *turn != from;) team_pause(member, &rounds);
  atomic_store_explicit(turn, to, memory_order_release);
}

int64_t adjit_rt_team_ticks(int32_t level) { return own.ticks[level]; }

void adjit_rt_team_wind(int32_t level, int64_t count) {
  if (!team_self()) own.turns[level] = count;
}
