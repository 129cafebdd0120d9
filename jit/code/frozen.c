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

jit_shared *jit_find_shared(const jit_image *image, const char *name) {
  return bsearch(&(jit_shared){.name = (char *)name}, image->shared, image->shared_count, sizeof(jit_shared),
                 by_name);
}

static bool is_public(LLVMValueRef global) { return global && !value_is_static(global); }

static void list_shared(pool *p, jit_image *image, LLVMModuleRef program, value_list globals) {
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(program);
  image->shared = pool_require(p, calloc(globals.count + 1, sizeof(jit_shared)));
  VEC_EACH (global, globals) {
    jit_shared *s = &image->shared[image->shared_count++];
    s->name = pool_require(p, strdup(value_name(global)));
    s->is_public = is_public(jit_find_global(program, s->name));
    s->variable = LLVMIsAGlobalVariable(global) != NULL;
    s->constant = s->variable && LLVMIsGlobalConstant(global);
    s->thread_local = s->variable && LLVMIsThreadLocal(global);
    if (!s->thread_local) continue;
    s->size = LLVMABISizeOfType(layout, LLVMGlobalGetValueType(global));
    s->alignment = LLVMPreferredAlignmentOfGlobal(layout, global);
  }
  qsort(image->shared, image->shared_count, sizeof(jit_shared), by_name);
}

// Compiling checks that the host has the thread-local variables that it needs, and linking doesn't.
static jit_digest digest_of(const jit_image *image, LLVMModuleRef module) {
  jit_hasher hasher;
  jit_hash_start(&hasher);
  jit_hash_bytes(&hasher, LLVMGetBufferStart(image->bitcode), LLVMGetBufferSize(image->bitcode));
  for (size_t i = 0; i < image->added.count; i++) jit_hash_text(&hasher, image->added.at[i].name);
  for (LLVMValueRef g = LLVMGetFirstGlobal(module); g; g = LLVMGetNextGlobal(g))
    if (LLVMIsThreadLocal(g) && LLVMIsDeclaration(g))
      jit_hash_number(&hasher, jit_process_symbol(value_name(g)) != NULL);
  return jit_hash_finish(&hasher);
}

static void release_image(void *image) { jit_image_release(image); }

jit_image *jit_image_create(pool *p, LLVMModuleRef program, const jit_symbols *added, jit_annex *annex) {
  jit_image *image = pool_require(p, calloc(1, sizeof *image));
  image->references = image->holders = 1;
  jit_shelf_init(&image->shelf);
  image->annex = annex;
  if (annex) annex->references++;
  pthread_mutex_init(&image->lock, NULL);
  pool_defer(p, release_image, image);
  pool_check(p, jit_symbols_add_all(&image->added, added));
  LLVMModuleRef module = LLVMCloneModule(program);
  pool_defer(p, dispose_module, module);
  list_shared(p, image, program, jit_share(p, module));
  image->bitcode = LLVMWriteBitcodeToMemoryBuffer(module);
  image->digest = digest_of(image, module);
  return jit_image_retain(image);
}

const jit_annex *jit_image_annex(const jit_image *image) { return image->annex; }

const jit_digest *jit_image_digest(const jit_image *image) { return &image->digest; }

jit_shelf *jit_image_shelf(jit_image *image) { return &image->shelf; }

jit_image *jit_image_retain(jit_image *image) {
  image->references++;
  return image;
}

void jit_image_release(jit_image *image) {
  if (!image || --image->references) return;
  jit_storage_release(image);
  __cxa_finalize(image);
  jit_storage_release(image); // the destructors may have made more
  jit_linker_destroy(image->linker);
  jit_annex_release(image->annex);
  jit_image_let_go(image);
}

jit_image *jit_image_hold(jit_image *image) {
  image->holders++;
  return image;
}

void jit_image_let_go(jit_image *image) {
  if (--image->holders) return;
  pthread_mutex_destroy(&image->lock);
  jit_shelf_finish(&image->shelf);
  for (size_t i = 0; i < image->shared_count; i++) free(image->shared[i].name);
  free(image->shared);
  jit_symbols_clear(&image->added);
  if (image->bitcode) LLVMDisposeMemoryBuffer(image->bitcode);
  free(image);
}

LLVMValueRef jit_image_copy(pool *p, const jit_image *image, const char *function) {
  LLVMValueRef copy = jit_extract_function(p, image->bitcode, function, image->annex);
  jit_screen(p, LLVMGetGlobalParent(copy));
  jit_retarget(p, LLVMGetGlobalParent(copy));
  return copy;
}

LLVMModuleRef jit_image_extract(pool *p, const jit_image *image, jit_names roots) {
  LLVMModuleRef module = jit_extract(p, image->bitcode, roots, image->annex);
  jit_screen(p, module);
  return module;
}

jit_sharing jit_image_sharing(const jit_image *image, const char *name) {
  const jit_shared *found = jit_find_shared(image, name);
  return !found ? JIT_UNSHARED : found->is_public ? JIT_PUBLIC : JIT_PRIVATE;
}

bool jit_image_was_given(const jit_image *image, const char *symbol) {
  return jit_symbols_find(&image->added, symbol) != NULL;
}

const char *jit_image_variable(pool *p, const jit_image *image, const char *name) {
  const jit_shared *found = jit_find_shared(image, name);
  if (!found) found = jit_find_shared(image, pool_format(p, "%s" JIT_LOCAL_SUFFIX, name));
  if (found && found->variable) return found->name;
  if (jit_symbols_find(&image->added, name)) return name;
  pool_fail(p, ADJIT_NOT_FOUND, "the program defines no variable named '%s'", name);
}

bool jit_image_is_constant(const jit_image *image, const char *variable) {
  const jit_shared *found = jit_find_shared(image, variable);
  return found && found->constant;
}
