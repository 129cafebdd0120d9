// The teams of base/abi/team.h. They use nothing of LLVM, and need none of OpenMP's headers.
#ifndef JIT_RUNTIME_OPENMP_TEAM_H
#define JIT_RUNTIME_OPENMP_TEAM_H

#include "base/abi/runtime.h"
#include "base/abi/team.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { TEAM_LINE = 64, TEAM_MAX_STRIPES = 160 };

typedef struct team team;

// One thread's part in a team.
typedef struct team_member {
  team *team;
  uint32_t number, size;
  bool alone;          // in this team and those around it
  uint64_t handed_out; // the iterations of the shared loops that it has left
  unsigned entered;
  size_t stripe_count; // more than the array has room for means all
  size_t stripes_held;
  uint16_t stripes[TEAM_MAX_STRIPES];
} team_member;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what threads write has lines of its own
struct team {
  const rt_openmp *openmp;
  void (*body)(void *);
  void *arguments;
  int32_t size;
  adjit_tape *const *tapes;
  const team_member *outer;
  team *outermost;
  _Atomic(adjit_status) status; // the outermost's says that a thread has failed
  char message[1024];
  alignas(TEAM_LINE) _Atomic(uint64_t) arrivals;
  alignas(TEAM_LINE) _Atomic(uint64_t) handed_out;
  alignas(TEAM_LINE) atomic_bool entered;
  _Atomic(int64_t) ticks[RT_MAX_ORDERS], turns[RT_MAX_ORDERS];
};

static inline team_member *team_self(void) { return adjit_rt_tape()->member; } // null outside a team
// One round of a wait, which `rounds` counts from 0. Fails if another thread has.
void team_pause(const team_member *, unsigned *rounds);
// Each ends the current tape's work. The first is for a failure, and gives up the program's locks too.
void team_abandon_locks(void);
void team_forget_locks(void);

#endif
