// All that code needs of adjit when it runs without the library. The build compiles this file to bitcode,
// and jit/code/standalone.c links that into what it exports.

// NOLINTBEGIN(bugprone-suspicious-include): one module, from the library's own sources
#include "base/error.c"
#include "base/thread_stack.c"
#include "jit/runtime/blas/library.c"
#include "jit/runtime/blas/matrix.c"
#include "jit/runtime/blas/recorder.c"
#include "jit/runtime/blas/replay.c"
#include "jit/runtime/blas/rules.c"
#include "jit/runtime/checkpoints.c"
#include "jit/runtime/enzyme.c"
#include "jit/runtime/exceptions.c"
#include "jit/runtime/inspector.c"
#include "jit/runtime/mpi/channels.c"
#include "jit/runtime/mpi/collectives.c"
#include "jit/runtime/mpi/datatypes.c"
#include "jit/runtime/mpi/messages.c"
#include "jit/runtime/mpi/pairs.c"
#include "jit/runtime/mpi/session.c"
#include "jit/runtime/openmp/locks.c"
#include "jit/runtime/openmp/team.c"
#include "jit/runtime/overlaps.c"
#include "jit/runtime/polygamma.c"
#include "jit/runtime/solvers.c"
#include "jit/runtime/stop_gradient.c"
#include "jit/runtime/taint.c"
#include "jit/runtime/taint_places.c"
#include "jit/runtime/tape/available_memory.c"
#include "jit/runtime/tape/entry.c"
#include "jit/runtime/tape/held.c"
#include "jit/runtime/tape/memory.c"
#include "jit/runtime/tape/notes.c"
#include "jit/runtime/tape/per_thread.c"
#include "jit/runtime/tape/scratch.c"
#include "jit/runtime/tape/shadow_map.c"
#include "jit/runtime/tape/stack.c"
#include "jit/runtime/tape/tape.c"
// NOLINTEND(bugprone-suspicious-include)

// Only rules in IR can be exported, and they don't test what they get.
void *adjit_rule_allocate(size_t bytes) { return tape_is_current() ? adjit_rt_grow(bytes) : NULL; }
