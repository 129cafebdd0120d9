// Tells gdb, and perf if $ADJIT_PERF_MAP is set, the names of the functions in a loaded object.
#ifndef JIT_LINK_DEBUGGERS_H
#define JIT_LINK_DEBUGGERS_H

#include "jit/llvm/object.h"

typedef struct jit_debug_entry jit_debug_entry;

// `names` are some that the object defines, at `addresses`. Null if there is nothing to tell, or no memory.
jit_debug_entry *jit_debuggers_add(jit_object *, jit_names names, void *const *addresses);
void jit_debuggers_remove(jit_debug_entry *); // takes null

#endif
