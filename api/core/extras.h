// What a program has beside its IR and its symbols: its rules, and all that must last as long as its code.
#ifndef API_CORE_EXTRAS_H
#define API_CORE_EXTRAS_H

#include "ad/extensions/rules/rule.h"
#include "api/core/handles.h"

#include <stdalign.h>

// Each leads to the older ones, so a copy of a program shares those that there were when it was made.
typedef struct owned_resource {
  atomic_size_t references;
  struct owned_resource *older;
  void (*release)(void *resource); // or null
  void *resource;
  const char *function; // the one that it is about, or null
  alignas(max_align_t) char storage[];
} owned_resource;

// These grow only before the program is frozen, when no compilation is running.
typedef struct {
  jit_extras base;
  ad_rule *rules;
  size_t rule_count;
  unsigned serial; // makes names unique
  owned_resource *resources;
  // The rest of a frozen program, from which its copies are made.
  LLVMMemoryBufferRef bitcode;
  jit_symbols symbols;
} program_extras;

// Made on demand, with room for two more rules: an allocator and its deallocator.
program_extras *extras_of(pool *, adjit_program *);
// Gives a program that has no extras the contents of `from`, which may be null.
void extras_copy(pool *, adjit_program *, const jit_extras *from);
// The caller fills it in.
owned_resource *extras_keep(pool *, program_extras *, size_t storage_bytes);

#endif
