#include "base/llvm/dispose.h"
#include "jit/code/frozen_state.h"
#include "jit/llvm/host.h"
#include "jit/passes/passes.h"
#include "jit/runtime/thread_storage.h"

#include <llvm-c/BitWriter.h>
#include <llvm-c/Target.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*): the C++ ABI's, which no C header declares
void __cxa_finalize(void *dso_handle);

static int by_name(const void *left, const void *right) {
  return strcmp(((const jit_shared *)left)->name, ((const jit_shared *)right)->name);
}

jit_shared *jit_find_shared(const jit_frozen_program *frozen, const char *name) {
  return bsearch(&(jit_shared){.name = (char *)name}, frozen->shared, frozen->shared_count,
                 sizeof(jit_shared), by_name);
}

static bool is_public(LLVMValueRef global) { return global && !value_is_static(global); }

static void list_shared(pool *p, jit_frozen_program *frozen, LLVMModuleRef program, value_list globals) {
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(program);
  frozen->shared = pool_require(p, calloc(globals.count + 1, sizeof(jit_shared)));
  VEC_EACH (global, globals) {
    jit_shared *s = &frozen->shared[frozen->shared_count++];
    s->name = pool_require(p, strdup(value_name(global)));
    s->is_public = is_public(jit_find_global(program, s->name));
    s->variable = LLVMIsAGlobalVariable(global) != NULL;
    s->constant = s->variable && LLVMIsGlobalConstant(global);
    s->thread_local = s->variable && LLVMIsThreadLocal(global);
    if (!s->thread_local) continue;
    s->size = LLVMABISizeOfType(layout, LLVMGlobalGetValueType(global));
    s->alignment = LLVMPreferredAlignmentOfGlobal(layout, global);
  }
  qsort(frozen->shared, frozen->shared_count, sizeof(jit_shared), by_name);
}

// Compiling checks that the host has the thread-local variables that it needs, and linking doesn't.
static jit_digest digest_of(const jit_frozen_program *frozen, LLVMModuleRef module) {
  jit_hasher hasher;
  jit_hash_start(&hasher);
  jit_hash_bytes(&hasher, LLVMGetBufferStart(frozen->bitcode), LLVMGetBufferSize(frozen->bitcode));
  for (size_t i = 0; i < frozen->added.count; i++) jit_hash_text(&hasher, frozen->added.at[i].name);
  for (LLVMValueRef g = LLVMGetFirstGlobal(module); g; g = LLVMGetNextGlobal(g))
    if (LLVMIsThreadLocal(g) && LLVMIsDeclaration(g))
      jit_hash_number(&hasher, jit_process_symbol(value_name(g)) != NULL);
  return jit_hash_finish(&hasher);
}

static void release_frozen(void *frozen) { jit_frozen_release(frozen); }

jit_frozen_program *jit_frozen_create(pool *p, LLVMModuleRef program, const jit_symbols *added,
                                      jit_extras *extras) {
  jit_frozen_program *frozen = pool_require(p, calloc(1, sizeof *frozen));
  frozen->references = frozen->weak_references = 1;
  jit_cache_init(&frozen->cache);
  frozen->extras = extras;
  if (extras) extras->references++;
  pthread_mutex_init(&frozen->lock, NULL);
  pool_defer(p, release_frozen, frozen);
  pool_check(p, jit_symbols_add_all(&frozen->added, added));
  LLVMModuleRef module = LLVMCloneModule(program);
  pool_defer(p, dispose_module, module);
  list_shared(p, frozen, program, jit_share(p, module));
  frozen->bitcode = LLVMWriteBitcodeToMemoryBuffer(module);
  frozen->digest = digest_of(frozen, module);
  return jit_frozen_retain(frozen);
}

const jit_extras *jit_frozen_extras(const jit_frozen_program *frozen) { return frozen->extras; }

const jit_digest *jit_frozen_digest(const jit_frozen_program *frozen) { return &frozen->digest; }

jit_memory_cache *jit_frozen_cache(jit_frozen_program *frozen) { return &frozen->cache; }

jit_frozen_program *jit_frozen_retain(jit_frozen_program *frozen) {
  frozen->references++;
  return frozen;
}

void jit_frozen_release(jit_frozen_program *frozen) {
  if (!frozen || --frozen->references) return;
  jit_storage_release(frozen);
  __cxa_finalize(frozen);
  jit_storage_release(frozen); // the destructors may have made more
  jit_linker_destroy(frozen->linker);
  jit_extras_release(frozen->extras);
  jit_frozen_release_weak(frozen);
}

jit_frozen_program *jit_frozen_retain_weak(jit_frozen_program *frozen) {
  frozen->weak_references++;
  return frozen;
}

void jit_frozen_release_weak(jit_frozen_program *frozen) {
  if (--frozen->weak_references) return;
  pthread_mutex_destroy(&frozen->lock);
  jit_cache_finish(&frozen->cache);
  for (size_t i = 0; i < frozen->shared_count; i++) free(frozen->shared[i].name);
  free(frozen->shared);
  jit_symbols_clear(&frozen->added);
  if (frozen->bitcode) LLVMDisposeMemoryBuffer(frozen->bitcode);
  free(frozen);
}

LLVMValueRef jit_frozen_copy(pool *p, const jit_frozen_program *frozen, const char *function) {
  LLVMValueRef copy = jit_extract_function(p, frozen->bitcode, function, frozen->extras);
  jit_validate_for_target(p, LLVMGetGlobalParent(copy));
  jit_retarget(p, LLVMGetGlobalParent(copy));
  return copy;
}

LLVMModuleRef jit_frozen_extract(pool *p, const jit_frozen_program *frozen, jit_names roots) {
  LLVMModuleRef module = jit_extract(p, frozen->bitcode, roots, frozen->extras);
  jit_validate_for_target(p, module);
  return module;
}

jit_sharing jit_frozen_sharing(const jit_frozen_program *frozen, const char *name) {
  const jit_shared *found = jit_find_shared(frozen, name);
  return !found ? JIT_UNSHARED : found->is_public ? JIT_PUBLIC : JIT_PRIVATE;
}

bool jit_frozen_was_given(const jit_frozen_program *frozen, const char *symbol) {
  return jit_symbols_find(&frozen->added, symbol) != NULL;
}

const char *jit_frozen_variable(pool *p, const jit_frozen_program *frozen, const char *name) {
  const jit_shared *found = jit_find_shared(frozen, name);
  if (!found) found = jit_find_shared(frozen, pool_format(p, "%s" JIT_LOCAL_SUFFIX, name));
  if (found && found->variable) return found->name;
  if (jit_symbols_find(&frozen->added, name)) return name;
  pool_fail(p, ADJIT_NOT_FOUND, "the program defines no variable named '%s'", name);
}

bool jit_frozen_is_constant(const jit_frozen_program *frozen, const char *variable) {
  const jit_shared *found = jit_find_shared(frozen, variable);
  return found && found->constant;
}
