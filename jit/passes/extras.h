// What a program has beside its IR and its symbols. jit/ only keeps these for as long as any code may run,
// and asks them what only api/ knows.
#ifndef JIT_PASSES_EXTRAS_H
#define JIT_PASSES_EXTRAS_H

#include "jit/llvm/digest.h"
#include "jit/llvm/llvm.h"

#include <stdatomic.h>

struct jit_callback_request;

typedef struct jit_extras {
  atomic_size_t references;
  // The functions of `program` that `copy` lacks and needs, although nothing in it refers to them.
  jit_names (*missing)(pool *, const struct jit_extras *, LLVMModuleRef program, LLVMModuleRef copy);
  // Makes the derivatives that a copy's markers ask for, where it is only to be run. Null if there are none.
  void (*complete)(pool *, const struct jit_extras *, LLVMModuleRef copy);
  // Adds all that those two depend on to the key of some code.
  void (*hash)(pool *, const struct jit_extras *, jit_hasher *);
  // The code for a callback that a derivative has met, which the pool holds. The program is frozen.
  struct jit_code *(*differentiate)(pool *, const struct jit_extras *, const struct jit_callback_request *);
  void (*destroy)(struct jit_extras *);
} jit_extras;

static inline void jit_extras_release(jit_extras *extras) {
  if (extras && !--extras->references) extras->destroy(extras);
}

#endif
