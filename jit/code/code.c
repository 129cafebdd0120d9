#include "jit/code/code.h"

#include "jit/code/callbacks.h"
#include "jit/code/upgrade.h"
#include "jit/runtime/tape/tape.h"

#include <stdlib.h>

#define IDENTITY "adjit.identity"

static void release_code(void *code) { jit_code_release(code); }

jit_code *jit_code_create(pool *p, jit_frozen_program *frozen) {
  jit_code *code = pool_require(p, calloc(1, sizeof *code));
  code->references = 1;
  code->frozen = jit_frozen_retain(frozen);
  pool_defer(p, release_code, code);
  return code;
}

static void bind_identity(pool *p, LLVMModuleRef module) {
  enum { IDENTITY_ARGUMENT = 2 };
  LLVMValueRef enter = LLVMGetNamedFunction(module, "adjit_rt_enter");
  if (!enter) return;
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMValueRef symbol = LLVMAddGlobal(module, LLVMInt8TypeInContext(context), IDENTITY);
  value_list calls = value_users(p, enter);
  VEC_EACH (call, calls)
    LLVMSetOperand(call, IDENTITY_ARGUMENT, LLVMConstPtrToInt(symbol, LLVMInt64TypeInContext(context)));
}

// The exports are the entries, then the selector if there is a replay, and then any callers.
jit_names jit_code_prepare(pool *p, LLVMModuleRef module, const char *const entries[JIT_PARTS],
                           bool with_callers) {
  bind_identity(p, module);
  jit_names exports = {0};
  for (size_t part = 0; part < JIT_PARTS; part++)
    if (entries[part]) VEC_PUSH(p, exports, entries[part]);
  if (entries[ADJIT_REPLAY])
    VEC_PUSH(p, exports, jit_add_replay_selector(p, LLVMGetNamedFunction(module, entries[ADJIT_REPLAY])));
  for (size_t part = 0; with_callers && part < JIT_PARTS; part++)
    if (entries[part]) VEC_PUSH(p, exports, jit_add_caller(p, LLVMGetNamedFunction(module, entries[part])));
  return exports;
}

static jit_symbols with_identity(pool *p, jit_symbols bound, void *identity) {
  jit_symbols all = {.at = POOL_ARRAY(p, jit_symbol, bound.count + 1), .count = bound.count + 1};
  for (size_t i = 0; i < bound.count; i++) all.at[i] = bound.at[i];
  all.at[bound.count] = (jit_symbol){IDENTITY, identity};
  return all;
}

jit_artifact jit_code_compile(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module,
                              jit_symbols bound, jit_names exports, jit_goal goal) {
  return jit_frozen_compile(p, frozen, module, with_identity(p, bound, module), exports, goal);
}

static void link_artifact(pool *p, jit_code *code, const jit_artifact *artifact, jit_symbols bound,
                          const jit_disk *disk) {
  const size_t count = jit_unpack_names(p, artifact->sections[JIT_EXPORTS]).count;
  void **next = POOL_ARRAY(p, void *, count + JIT_PARTS); // absent callers are null
  code->unit = jit_frozen_link(p, code->frozen, artifact, disk, with_identity(p, bound, code), next);
  const bool is_split = count > 2;
  const size_t first = is_split ? ADJIT_RECORD : ADJIT_WHOLE, last = is_split ? ADJIT_REPLAY : ADJIT_WHOLE;
  for (size_t part = first; part <= last; part++) code->entries[part] = (adjit_fn)*next++;
  if (is_split) code->replay_selector = (adjit_fn)*next++;
  for (size_t part = first; part <= last; part++) code->callers[part] = (jit_caller *)*next++;
}

void jit_code_link(pool *p, jit_code *code, jit_cache_entry *cached, jit_symbols bound,
                   const jit_disk *disk) {
  code->cached = jit_cache_entry_retain(cached);
  link_artifact(p, code, jit_cache_entry_artifact(cached), bound, disk);
}

void jit_code_load(pool *p, jit_code *code, LLVMModuleRef module, jit_symbols bound,
                   const char *const entries[JIT_PARTS]) {
  const jit_artifact artifact = jit_code_compile(p, code->frozen, module, bound,
                                                 jit_code_prepare(p, module, entries, false), JIT_FOR_SPEED);
  link_artifact(p, code, &artifact, bound, NULL);
}

jit_code *jit_code_retain(jit_code *code) {
  code->references++;
  return code;
}

void jit_code_release(jit_code *code) {
  if (!code || --code->references) return;
  tape_reclaim((uintptr_t)code);
  jit_upgrade_abandon(code->upgrade);
  jit_code_release(code->successor);
  jit_callbacks_release(code);
  jit_cache_entry_release(code->cached);
  if (code->unit) jit_frozen_unload(code->frozen, code->unit);
  jit_frozen_release(code->frozen);
  free(code);
}

adjit_status jit_tape_create(jit_tape **tape) {
  adjit_tape *inner = NULL;
  TRY(tape_create(&inner));
  *tape = calloc(1, sizeof **tape);
  if (!*tape) {
    tape_destroy(inner);
    return error_out_of_memory();
  }
  (*tape)->tape = inner;
  return ADJIT_OK;
}

void jit_tape_destroy(jit_tape *tape) {
  if (!tape) return;
  tape_destroy(tape->tape);
  jit_code_release(tape->recorder);
  free(tape);
}

rt_head *jit_tape_enter(jit_tape *tape, int32_t part, jit_code *identity, rt_watch *place) {
  if (part == ADJIT_WHOLE || !tape) return adjit_rt_enter(NULL, part, (uintptr_t)identity, place);
  rt_head *head = adjit_rt_enter(tape->tape, part, (uintptr_t)identity, place);
  if (head && tape->recorder != identity) { // only now is the old recording gone
    jit_code_release(tape->recorder);
    tape->recorder = jit_code_retain(identity);
  }
  return head;
}
