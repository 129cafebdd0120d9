// Tells gdb, and perf if $ADJIT_PERF_MAP is set, the names of the functions in a loaded object.
#ifndef JIT_LINK_DEBUGGERS_H
#define JIT_LINK_DEBUGGERS_H

#include "jit/llvm/object.h"

typedef struct jit_announcement jit_announcement;

// `names` are some that the object defines, at `addresses`. Null if there is nothing to tell, or no memory.
jit_announcement *jit_announce(jit_object *, jit_names names, void *const *addresses);
void jit_retract(jit_announcement *); // takes null

#endif
