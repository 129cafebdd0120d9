// Loads object files into the process, through ORC. One thread at a time may use a linker.
#ifndef JIT_LINK_LINKER_H
#define JIT_LINK_LINKER_H

#include "jit/llvm/object.h"
#include "jit/llvm/symbols.h"

typedef struct jit_linker jit_linker;
typedef struct jit_loaded *jit_unit; // one loaded object

// `resolve` gives the address of a symbol that no object defines, or null.
jit_linker *jit_linker_create(pool *, void *(*resolve)(void *context, const char *name), void *context);
void jit_linker_destroy(jit_linker *); // takes null, and frees all the code
// Links the object at once, and finds the `names` that it defines. Changes the object. `bound` comes before
// `resolve`, for this object only.
jit_unit jit_linker_load(pool *, jit_linker *, jit_object *, jit_symbols bound, jit_names names,
                         void **addresses);
void jit_linker_unload(jit_linker *, jit_unit);

#endif
