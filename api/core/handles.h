// What lies behind the public handles. Each holds references to what it needs, so they end in any order.
#ifndef API_CORE_HANDLES_H
#define API_CORE_HANDLES_H

#include "ad/specialise.h"
#include "api/spec/caller.h"
#include "jit/code/dispatcher.h"

// Returns from a public function if one of its arguments is null.
#define REQUIRE(argument)                                                                                    \
  do {                                                                                                       \
    if (!(argument)) return error_set(ADJIT_INVALID_ARGUMENT, "%s: '%s' is NULL", __func__, #argument);      \
  } while (0)
// The same for the place of a new handle, which it clears.
#define REQUIRE_OUTPUT(place)                                                                                \
  do {                                                                                                       \
    REQUIRE(place);                                                                                          \
    *(place) = NULL;                                                                                         \
  } while (0)

// Whatever changes the code must also change its key: see api/core/key.c.
struct adjit_options {
  jit_symbols active_globals; // each with its shadow
  ad_binding *bindings;
  size_t binding_count;
  size_t tape_limit;
  bool inputs_unchanged, vector_maths, checks_finite, tiered;
  enum { HELPER_FOR_FILES, HELPER_ALWAYS, HELPER_NEVER } helper; // that reads a module first
  jit_disk cache;
  unsigned disabled;                  // the bits of ad_options
  const struct ad_map *map;           // only in a map's own copy
  struct ad_explanation *explanation; // only in adjit_explain's
  const jit_symbols *sparsity;        // only in a detection's: the symbols of base/abi/sparsity.h
  ad_marks marks;                     // only in a sparse matrix's
};

// `to` starts as all zeros, and needs `options_clear` even after a failure.
adjit_status options_copy(adjit_options *to, const adjit_options *from);
void options_clear(adjit_options *);
// The bits of the options and of $ADJIT_DISABLE.
enum { OPTION_LLVM = 1 << 29, OPTION_BUDGET = 1 << 30 }; // above those of ad/, for jit/
adjit_status options_disabled(const adjit_options *, unsigned *bits);

struct adjit_engine {
  atomic_size_t references;
  adjit_options options;
  jit_stubs stubs;
};

adjit_engine *engine_retain(adjit_engine *);

struct adjit_program {
  atomic_size_t references;
  adjit_engine *engine;
  pthread_mutex_t lock; // over all that follows
  LLVMContextRef context;
  LLVMModuleRef module; // null until there is IR, and once `is_frozen`
  jit_symbols symbols;
  jit_extras *extras;         // see api/core/extras.h; null until it is needed
  jit_frozen_program *frozen; // made on demand; until `is_frozen`, a change drops it
  bool is_frozen;
  bool half_constructed; // a constructor threw
};

adjit_program *program_retain(adjit_program *);

// Runs a job that changes the program's sources, unless it is frozen.
adjit_status program_change(adjit_program *, void (*job)(pool *, void *), void *context);

// Fills an empty program with a copy of the frozen one that has these extras.
void program_thaw(pool *, adjit_program *empty, const jit_extras *extras);

typedef enum { PROGRAM_INSPECT, PROGRAM_FREEZE } program_use;
// Runs `job` on the program's frozen form. With PROGRAM_FREEZE, success runs the constructors and forbids
// changes.
adjit_status program_run(adjit_program *, program_use, void (*job)(pool *, jit_frozen_program *, void *),
                         void *context);

struct adjit_derivative {
  atomic_size_t references; // the host's, and those of closures
  adjit_engine *engine;
  jit_dispatcher *dispatcher;
  // The rest is borrowed from the dispatcher's first code. Derivatives can stand in for each other if their
  // shapes and ABI classes are equal.
  const char *shape; // the spec and the function's type
  const char *abi;   // see api/spec/abi_class.h
  caller caller;
};

adjit_derivative *derivative_retain(adjit_derivative *);
// Leaves a status, unless it is ADJIT_OK, for this thread's adjit_take_status.
void derivative_note_failure(adjit_status);

#endif
