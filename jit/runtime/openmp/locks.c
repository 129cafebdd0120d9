// The locks of a team. Memory is locked by stripes: each page has a lock, which it shares with a few others
// far away. A thread takes all its stripes in ascending order, and nothing else while it holds them.
#include "jit/runtime/openmp/team.h"
#include "jit/runtime/tape/tape.h"

#include <string.h>

enum { PAGE_BITS = 12, STRIPE_BITS = 10, STRIPES = 1 << STRIPE_BITS, MAX_HELD = 16 };

static struct {
  alignas(TEAM_LINE) atomic_bool taken;
} stripes[STRIPES];

static void take(const team_member *member, atomic_bool *lock) {
  unsigned rounds = 0;
  while (atomic_exchange_explicit(lock, true, memory_order_acquire))
    while (atomic_load_explicit(lock, memory_order_relaxed)) team_pause(member, &rounds);
}

static void give_back(atomic_bool *lock) { atomic_store_explicit(lock, false, memory_order_release); }

void adjit_rt_team_enter(void) {
  team_member *member = team_self();
  if (member && !member->entered++) take(member, &member->team->outermost->entered);
}

void adjit_rt_team_leave(void) {
  team_member *member = team_self();
  if (member && !--member->entered) give_back(&member->team->outermost->entered);
}

static bool wants_all(const team_member *member) { return member->stripe_count > TEAM_MAX_STRIPES; }

// The hash keeps threads whose parts of an array are a power of two apart from meeting on every page.
static uint16_t stripe_of(uintptr_t page) {
  return (uint16_t)(page * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STRIPE_BITS));
}

static void want(team_member *member, uintptr_t page) {
  const uint16_t stripe = stripe_of(page);
  size_t place = member->stripe_count;
  while (place && member->stripes[place - 1] > stripe) place--;
  if (place && member->stripes[place - 1] == stripe) return;
  const size_t count = member->stripe_count++;
  if (wants_all(member)) return;
  for (size_t i = count; i > place; i--) member->stripes[i] = member->stripes[i - 1];
  member->stripes[place] = stripe;
}

static atomic_bool *stripe_at(const team_member *member, size_t place) {
  return &stripes[wants_all(member) ? place : member->stripes[place]].taken;
}

void adjit_rt_team_lock(const char *start, size_t bytes, int32_t last) {
  team_member *member = team_self();
  if (!member || member->alone) return;
  const uintptr_t first = (uintptr_t)start >> PAGE_BITS, skipped = (uintptr_t)start - (first << PAGE_BITS);
  if (bytes >> PAGE_BITS > TEAM_MAX_STRIPES) member->stripe_count = STRIPES;
  for (uintptr_t i = 0; bytes && !wants_all(member) && i << PAGE_BITS < skipped + bytes; i++)
    want(member, first + i);
  const size_t count = wants_all(member) ? STRIPES : member->stripe_count;
  for (; last && member->stripes_held < count; member->stripes_held++)
    take(member, stripe_at(member, member->stripes_held));
}

void adjit_rt_team_unlock(void) {
  team_member *member = team_self();
  if (!member) return;
  while (member->stripes_held) give_back(stripe_at(member, --member->stripes_held));
  member->stripe_count = 0;
}

// All who add to a number lock the page on which it starts.
void *adjit_rt_team_lock_one(const char *start) {
  atomic_bool *lock = &stripes[stripe_of((uintptr_t)start >> PAGE_BITS)].taken;
  if (atomic_exchange_explicit(lock, true, memory_order_acquire)) take(team_self(), lock);
  return (void *)lock;
}

void adjit_rt_team_unlock_one(void *lock) { give_back(lock); }

int32_t adjit_rt_team_has_company(void) {
  const team_member *member = team_self();
  return member && !member->alone;
}

// The program's own locks. Other threads wait for those where they can't see a failure.
static _Thread_local struct {
  size_t count;
  struct held_lock {
    const rt_head *tape;
    void (*release)(uintptr_t, uintptr_t, uintptr_t);
    uintptr_t lock, arguments[3];
  } locks[MAX_HELD];
} held;

static void forget(size_t place) {
  memmove(&held.locks[place], &held.locks[place + 1], (--held.count - place) * sizeof *held.locks);
}

void adjit_rt_team_hold(uintptr_t lock, void (*release)(uintptr_t, uintptr_t, uintptr_t), uintptr_t a,
                        uintptr_t b, uintptr_t c) {
  tape_on_failure(team_abandon_locks);
  if (held.count == MAX_HELD) forget(0);
  held.locks[held.count++] = (struct held_lock){adjit_rt_tape(), release, lock, {a, b, c}};
}

void adjit_rt_team_let_go(uintptr_t lock) {
  size_t place = held.count;
  while (place && held.locks[place - 1].lock != lock) place--;
  if (place) forget(place - 1);
}

static void release_locks(bool failed) {
  adjit_rt_team_unlock();
  while (held.count && held.locks[held.count - 1].tape == adjit_rt_tape()) {
    const struct held_lock *l = &held.locks[--held.count];
    if (failed) l->release(l->arguments[0], l->arguments[1], l->arguments[2]);
  }
}

void team_abandon_locks(void) { release_locks(true); }
void team_forget_locks(void) { release_locks(false); }
