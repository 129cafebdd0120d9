// The machine code of one derivative, which lives as long as a handle that ever led to it, or a tape that it
// recorded: such a tape holds memory that only this code knows how to free.
#ifndef JIT_CODE_CODE_H
#define JIT_CODE_CODE_H

#include "base/abi/runtime.h"
#include "jit/code/frozen.h"
#include "jit/passes/adapters.h"

#include <stdatomic.h>

enum { JIT_PARTS = 3 };

typedef struct jit_upgrade jit_upgrade;

// Its address is the derivative's identity, which its tapes carry. Once it is loaded, only `successor` and
// `callbacks` change.
typedef struct jit_code {
  atomic_size_t references;
  jit_frozen_program *frozen;
  jit_cache_entry *cached; // what it was linked from, or null
  jit_unit unit;
  adjit_fn entries[JIT_PARTS];    // by adjit_part; null for those that it doesn't have
  jit_caller *callers[JIT_PARTS]; // null unless they were asked for
  adjit_fn replay_selector;
  jit_upgrade *upgrade;                     // if it is quick code
  struct jit_code *successor;               // the outcome of that: see jit/code/dispatcher.h
  _Atomic(struct jit_callback *) callbacks; // see jit/code/callbacks.h
} jit_code;

// Code with nothing loaded. The pool holds the first reference.
jit_code *jit_code_create(pool *, jit_frozen_program *);
// Readies a module, in which `entries` names the functions for the parts that there are, for the next call.
// It gets their adapters, and whatever identity they had gives way to that of the code. Returns its exports.
jit_names jit_code_prepare(pool *, LLVMModuleRef, const char *const entries[JIT_PARTS], bool with_callers);
// These two are as for a frozen program.
jit_artifact jit_code_compile(pool *, const jit_frozen_program *, LLVMModuleRef, jit_symbols bound,
                              jit_names exports, jit_goal);
void jit_code_link(pool *, jit_code *, jit_cache_entry *, jit_symbols bound, const jit_disk *);
// All three, for code that isn't shared.
void jit_code_load(pool *, jit_code *, LLVMModuleRef, jit_symbols bound,
                   const char *const entries[JIT_PARTS]);
jit_code *jit_code_retain(jit_code *);
void jit_code_release(jit_code *); // takes null

// What the host and the entries know as an adjit_tape is this pair, around one of jit/runtime/tape/tape.h.
typedef struct {
  adjit_tape *tape;
  jit_code *recorder;
} jit_tape;

adjit_status jit_tape_create(jit_tape **);
void jit_tape_destroy(jit_tape *); // takes null
// What generated code gets for adjit_rt_enter.
rt_head *jit_tape_enter(jit_tape *, int32_t part, jit_code *identity, rt_watch *);

#endif
