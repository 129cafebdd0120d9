// What a program has beside its IR and its symbols: its rules, and all that must last as long as its code.
#ifndef API_CORE_EXTRAS_H
#define API_CORE_EXTRAS_H

#include "ad/extensions/rules/rule.h"
#include "api/core/handles.h"

#include <stdalign.h>

// Each leads to the older ones, so a copy of a program shares those that there were when it was made.
typedef struct belonging {
  atomic_size_t references;
  struct belonging *older;
  void (*release)(void *resource); // or null
  void *resource;
  const char *function; // the one that it is about, or null
  alignas(max_align_t) char storage[];
} belonging;

// It grows only before the program is frozen, when no compilation is running.
typedef struct {
  jit_annex base;
  ad_rule *rules;
  size_t rule_count;
  unsigned serial; // makes names unique
  belonging *belongings;
  // The rest of a frozen program, from which its copies are made.
  LLVMMemoryBufferRef bitcode;
  jit_symbols symbols;
} annex;

// Made on demand, with room for two more rules: an allocator and its deallocator.
annex *annex_of(pool *, adjit_program *);
// Gives a program that has no annex the contents of `from`, which may be null.
void annex_copy(pool *, adjit_program *, const jit_annex *from);
// The caller fills it in.
belonging *annex_keep(pool *, annex *, size_t storage_bytes);

#endif
