// An image is a program as its derivatives see it: IR that no longer changes, and the one definition of each
// thing that they share, which is compiled when some code first needs it. Any thread may use it.
#ifndef JIT_CODE_FROZEN_H
#define JIT_CODE_FROZEN_H

#include "jit/cache/memory.h"
#include "jit/link/linker.h"
#include "jit/llvm/symbols.h"
#include "jit/passes/emit.h"
#include "jit/passes/extras.h"

typedef struct jit_image jit_image;

// Copies the IR and the symbols, and retains the annex, which may be null. The caller gets the first
// reference.
jit_image *jit_image_create(pool *, LLVMModuleRef program, const jit_symbols *added, jit_annex *);
const jit_annex *jit_image_annex(const jit_image *);
const jit_digest *jit_image_digest(const jit_image *); // of its IR and its symbols' names
jit_shelf *jit_image_shelf(jit_image *);
jit_image *jit_image_retain(jit_image *);
// The last release runs the program's destructors. Takes null.
void jit_image_release(jit_image *);
// A hold keeps only what the shelf and jit_image_compile need, and doesn't put the destructors off.
jit_image *jit_image_hold(jit_image *);
void jit_image_let_go(jit_image *);

// The function, in a module and a context of its own that are as ad/ad.h wants them.
LLVMValueRef jit_image_copy(pool *, const jit_image *, const char *function);
// What the named things reach, in a context of its own.
LLVMModuleRef jit_image_extract(pool *, const jit_image *, jit_names roots);
// Whether the derivatives share what has this name in a copy, and if so whether the IR kept it to itself.
typedef enum { JIT_UNSHARED, JIT_PRIVATE, JIT_PUBLIC } jit_sharing;
jit_sharing jit_image_sharing(const jit_image *, const char *name);
bool jit_image_was_given(const jit_image *, const char *symbol);
// The name that a variable of the program has in such copies.
const char *jit_image_variable(pool *, const jit_image *, const char *name);
// Takes such a name.
bool jit_image_is_constant(const jit_image *, const char *variable);
void *jit_image_address(pool *, jit_image *, const char *variable);
// Of a variable, or of a function whose address is taken, by its name in a copy. Null if the program neither
// defines nor binds it.
void *jit_image_place(pool *, jit_image *, const char *name);
// The function that runs the program's constructors, or null if it has none.
adjit_fn jit_image_constructor(pool *, jit_image *);

// Compiles a copy. The names of its `exports` must be new to the image, or have JIT_SERIAL in them. `bound`
// holds symbols that only this module sees, whose addresses stay out of the parcel.
jit_parcel jit_image_compile(pool *, const jit_image *, LLVMModuleRef, jit_symbols bound, jit_names exports,
                             jit_goal);
// Gives the addresses of the exports. The disk, or null, is for the shared things that the parcel needs.
jit_unit jit_image_link(pool *, jit_image *, const jit_parcel *, const jit_disk *, jit_symbols bound,
                        void **addresses);
void jit_image_unload(jit_image *, jit_unit);

#endif
