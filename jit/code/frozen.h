// A frozen program is a program as its derivatives see it: IR that no longer changes, and the one definition
// of each thing that they share, which is compiled when some code first needs it. Any thread may use it.
#ifndef JIT_CODE_FROZEN_H
#define JIT_CODE_FROZEN_H

#include "jit/cache/memory.h"
#include "jit/link/linker.h"
#include "jit/llvm/symbols.h"
#include "jit/passes/emit.h"
#include "jit/passes/extras.h"

typedef struct jit_frozen_program jit_frozen_program;

// Copies the IR and the symbols, and retains the extras, which may be null. The caller gets the first
// reference.
jit_frozen_program *jit_frozen_create(pool *, LLVMModuleRef program, const jit_symbols *added, jit_extras *);
const jit_extras *jit_frozen_extras(const jit_frozen_program *);
const jit_digest *jit_frozen_digest(const jit_frozen_program *); // of its IR and its symbols' names
jit_memory_cache *jit_frozen_cache(jit_frozen_program *);
jit_frozen_program *jit_frozen_retain(jit_frozen_program *);
// The last release runs the program's destructors. Takes null.
void jit_frozen_release(jit_frozen_program *);
// A weak reference keeps only what the memory cache and jit_frozen_compile need, and doesn't put the
// destructors off.
jit_frozen_program *jit_frozen_retain_weak(jit_frozen_program *);
void jit_frozen_release_weak(jit_frozen_program *);

// The function, in a module and a context of its own that are as ad/ad.h wants them.
LLVMValueRef jit_frozen_copy(pool *, const jit_frozen_program *, const char *function);
// What the named things reach, in a context of its own.
LLVMModuleRef jit_frozen_extract(pool *, const jit_frozen_program *, jit_names roots);
// Whether the derivatives share what has this name in a copy, and if so whether the IR kept it to itself.
typedef enum { JIT_UNSHARED, JIT_PRIVATE, JIT_PUBLIC } jit_sharing;
jit_sharing jit_frozen_sharing(const jit_frozen_program *, const char *name);
bool jit_frozen_was_given(const jit_frozen_program *, const char *symbol);
// The name that a variable of the program has in such copies.
const char *jit_frozen_variable(pool *, const jit_frozen_program *, const char *name);
// Takes such a name.
bool jit_frozen_is_constant(const jit_frozen_program *, const char *variable);
void *jit_frozen_address(pool *, jit_frozen_program *, const char *variable);
// Of a variable, or of a function whose address is taken, by its name in a copy. Null if the program neither
// defines nor binds it.
void *jit_frozen_place(pool *, jit_frozen_program *, const char *name);
// The function that runs the program's constructors, or null if it has none.
adjit_fn jit_frozen_constructor(pool *, jit_frozen_program *);

// Compiles a copy. The names of its `exports` must be new to the program, or have JIT_SERIAL in them. `bound`
// holds symbols that only this module sees, whose addresses stay out of the artifact.
jit_artifact jit_frozen_compile(pool *, const jit_frozen_program *, LLVMModuleRef, jit_symbols bound,
                                jit_names exports, jit_goal);
// Gives the addresses of the exports. The disk, or null, is for the shared things that the artifact needs.
jit_unit jit_frozen_link(pool *, jit_frozen_program *, const jit_artifact *, const jit_disk *,
                         jit_symbols bound, void **addresses);
void jit_frozen_unload(jit_frozen_program *, jit_unit);

#endif
