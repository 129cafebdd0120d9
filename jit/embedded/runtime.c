// All that code needs of adjit when it runs without the library. runtime.cmake compiles this file to bitcode,
// and jit/standalone.c links that into what it exports.

// NOLINTBEGIN(bugprone-suspicious-include): one module, from the library's own sources
#include "base/error.c"
#include "base/thread_stack.c"
#include "jit/blas/library.c"
#include "jit/blas/matrix.c"
#include "jit/blas/recorder.c"
#include "jit/blas/replay.c"
#include "jit/blas/rules.c"
#include "jit/checkpoints.c"
#include "jit/exceptions.c"
#include "jit/inspection.c"
#include "jit/marker_calls.c"
#include "jit/memory_room.c"
#include "jit/mpi/channels.c"
#include "jit/mpi/collectives.c"
#include "jit/mpi/datatypes.c"
#include "jit/mpi/letters.c"
#include "jit/mpi/pairs.c"
#include "jit/mpi/session.c"
#include "jit/polygamma.c"
#include "jit/taint.c"
#include "jit/taint_places.c"
#include "jit/tape.c"
#include "jit/tape_entry.c"
#include "jit/tape_held.c"
#include "jit/tape_memory.c"
#include "jit/tape_mirror.c"
#include "jit/tape_notes.c"
#include "jit/tape_own.c"
#include "jit/tape_scratch.c"
#include "jit/tape_stack.c"
#include "jit/team.c"
#include "jit/team_locks.c"
// NOLINTEND(bugprone-suspicious-include)

double adjit_stop_gradient(double x) { return x; }
float adjit_stop_gradientf(float x) { return x; }
long double adjit_stop_gradientl(long double x) { return x; }

// Only rules in IR can be exported, and they don't test what they get.
void *adjit_rule_allocate(size_t bytes) { return tape_is_current() ? adjit_rt_grow(bytes) : NULL; }
