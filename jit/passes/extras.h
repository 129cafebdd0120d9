// What a program has beside its IR and its symbols. jit/ only keeps it for as long as any code may run, and
// asks it what only api/ knows.
#ifndef JIT_PASSES_EXTRAS_H
#define JIT_PASSES_EXTRAS_H

#include "jit/llvm/digest.h"
#include "jit/llvm/llvm.h"

#include <stdatomic.h>

struct jit_callback_request;

typedef struct jit_annex {
  atomic_size_t references;
  // The functions of `program` that `copy` lacks and needs, although nothing in it refers to them.
  jit_names (*missing)(pool *, const struct jit_annex *, LLVMModuleRef program, LLVMModuleRef copy);
  // Makes the derivatives that a copy's markers ask for, where it is only to be run. Null if there are none.
  void (*complete)(pool *, const struct jit_annex *, LLVMModuleRef copy);
  // Adds all that those two depend on to the key of some code.
  void (*hash)(pool *, const struct jit_annex *, jit_hasher *);
  // The code for a callback that a derivative has met, which the pool holds. The program is frozen.
  struct jit_code *(*differentiate)(pool *, const struct jit_annex *, const struct jit_callback_request *);
  void (*destroy)(struct jit_annex *);
} jit_annex;

static inline void jit_annex_release(jit_annex *annex) {
  if (annex && !--annex->references) annex->destroy(annex);
}

#endif
