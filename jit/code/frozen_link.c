// From a frozen program's modules to objects, and from objects to code in the process.
#include "base/text.h"
#include "jit/code/frozen_state.h"
#include "jit/code/runtime_symbols.h"
#include "jit/llvm/host.h"
#include "jit/llvm/object.h"
#include "jit/passes/passes.h"
#include "jit/runtime/thread_storage.h"

#include <llvm-c/BitWriter.h>
#include <string.h>

// In objects, the names of shared things start with this, so that none is taken for a library's.
#define SHARED_PREFIX "adjit.shared."
// The frozen program's address serves as its `__dso_handle`, by a name that ORC doesn't define itself.
#define DSO_HANDLE "adjit.dso_handle"

static void *resolve(void *context, const char *name) {
  const jit_frozen_program *frozen = context;
  if (strcmp(name, DSO_HANDLE) == 0) return context;
  void *address = jit_symbols_find(&frozen->added, name);
  if (!address) address = jit_runtime_symbol(name);
  return address ? address : jit_process_symbol(name);
}

static _Noreturn void fail_to_resolve(pool *p, LLVMValueRef symbol) {
  const char *where = "";
  value_list users = value_users(p, symbol);
  VEC_EACH (user, users)
    if (LLVMIsAInstruction(user)) {
      const char *function = value_name(LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)));
      if (!text_starts_with(function, "adjit.")) where = pool_format(p, ", which '%s' uses,", function);
    }
  pool_fail(p, ADJIT_NOT_FOUND,
            "the symbol '%s'%s is defined neither in the program nor in the process; add its IR, load its "
            "library with RTLD_GLOBAL, or give its address to adjit_program_add_symbol",
            value_name(symbol), where);
}

// Gives the shared things their names in objects, and checks that the rest can be found.
static void bind_symbols(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module, jit_symbols bound) {
  size_t assembly_size = 0; // assembly may define symbols, and then only the linker can tell what is missing
  LLVMGetModuleInlineAsm(module, &assembly_size);
  LLVMValueRef handle = LLVMGetNamedGlobal(module, "__dso_handle");
  if (handle && LLVMIsDeclaration(handle)) jit_rename(handle, DSO_HANDLE);
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) {
    const char *name = value_name(global);
    if (LLVMGetLinkage(global) != LLVMExternalLinkage || text_starts_with(name, "llvm.")) continue;
    if (jit_find_shared(frozen, name))
      jit_rename(global, pool_format(p, SHARED_PREFIX "%s", name));
    else if (LLVMIsDeclaration(global) && !assembly_size && !jit_symbols_find(&bound, name) &&
             !resolve((void *)frozen, name))
      fail_to_resolve(p, global);
  }
}

static jit_artifact compile(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module,
                            jit_symbols bound, jit_names exports, jit_goal goal) {
  LLVMTargetMachineRef machine = goal == JIT_FOR_LATENCY ? jit_host_quick_machine(p) : jit_host_machine(p);
  jit_artifact artifact = {.sections[JIT_EXPORTS] = jit_pack_names(p, exports)};
  jit_optimise(p, module, machine, exports, goal);
  jit_dump(module, "optimised");
  bind_symbols(p, frozen, module, bound);
  artifact.sections[JIT_OBJECT] = jit_bytes_of(jit_emit(p, module, machine));
  return artifact;
}

jit_artifact jit_frozen_compile(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module,
                                jit_symbols bound, jit_names exports, jit_goal goal) {
  jit_delete_global(LLVMGetNamedGlobal(module, JIT_CALLBACKS));
  jit_bytes source = {0};
  if (goal == JIT_FOR_LATENCY)
    source = jit_bytes_of(jit_own_buffer(p, LLVMWriteBitcodeToMemoryBuffer(module)));
  const jit_names hot = jit_skip_cold_code(p, module, exports);
  jit_artifact artifact = compile(p, frozen, module, bound, exports, goal);
  artifact.sections[JIT_HOT] = jit_pack_names(p, hot);
  artifact.sections[JIT_SOURCE] = source;
  return artifact;
}

// What happens under the frozen program's lock: defining the `needed` shared things, then loading an object.
typedef struct {
  jit_frozen_program *frozen;
  const jit_disk *disk;
  jit_names needed;
  jit_names hot;      // those that are worth optimising, among other names
  jit_object *object; // or null
  jit_symbols bound;
  jit_names exports;
  void **addresses;
  jit_unit unit;
} linking;

static jit_names still_undefined(pool *p, const jit_frozen_program *frozen, jit_names names) {
  jit_names undefined = {0};
  VEC_EACH (name, names) {
    const jit_shared *s = jit_find_shared(frozen, name);
    if (s && !s->defined) VEC_PUSH(p, undefined, s->name);
  }
  return undefined;
}

// The shared functions that only a panic leads to, if they are worth an object of their own.
static jit_names cold_functions(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module,
                                jit_names hot) {
  enum { MANY_INSTRUCTIONS = 10000 };
  map is_hot = {0};
  VEC_EACH (name, hot)
    if (jit_find_global(module, name)) map_put(p, &is_hot, jit_find_global(module, name), module);
  jit_names cold = {0};
  size_t size = 0;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (map_get(&is_hot, f)) continue;
    size += value_instructions(p, f).count;
    VEC_PUSH(p, cold, value_name(f));
  }
  cold = still_undefined(p, frozen, cold);
  return size > MANY_INSTRUCTIONS ? cold : (jit_names){0};
}

// Defines the needed things, or else the cold ones among what they reach, and all that those reach in turn.
static jit_artifact compile_shared(pool *p, void *context) {
  const linking *l = context;
  LLVMModuleRef module = jit_frozen_extract(p, l->frozen, l->needed);
  jit_names names = {0};
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) VEC_PUSH(p, names, value_name(global));
  const jit_names cold = cold_functions(p, l->frozen, module, jit_skip_cold_code(p, module, l->hot));
  if (cold.count)
    return compile(p, l->frozen, module, (jit_symbols){0},
                   still_undefined(p, l->frozen, jit_reached_from(p, module, cold)), JIT_FOR_LATENCY);
  return compile(p, l->frozen, module, (jit_symbols){0}, still_undefined(p, l->frozen, names), JIT_FOR_SPEED);
}

// That object leaves out what earlier ones have defined.
static jit_digest key_of_shared(pool *p, const linking *l) {
  jit_hasher hasher;
  jit_key_start(&hasher, "shared");
  jit_hash_bytes(&hasher, &l->frozen->digest, sizeof l->frozen->digest);
  if (l->frozen->extras) l->frozen->extras->hash(p, l->frozen->extras, &hasher);
  for (size_t i = 0; i < l->frozen->shared_count; i++) jit_hash_number(&hasher, l->frozen->shared[i].defined);
  jit_hash_number(&hasher, l->needed.count);
  VEC_EACH (name, l->needed) jit_hash_text(&hasher, name);
  VEC_EACH (name, l->hot) jit_hash_text(&hasher, name);
  return jit_hash_finish(&hasher);
}

static void define(pool *p, linking *l) {
  const jit_digest key = key_of_shared(p, l);
  const jit_artifact *artifact =
      jit_cache_entry_artifact(jit_cache_obtain(p, &l->frozen->cache, l->disk, &key, compile_shared, l));
  jit_names names = jit_unpack_names(p, artifact->sections[JIT_EXPORTS]), symbols = {0};
  VEC_EACH (name, names) VEC_PUSH(p, symbols, pool_format(p, SHARED_PREFIX "%s", name));
  void **addresses = POOL_ARRAY(p, void *, names.count);
  jit_object object = jit_object_open(p, artifact->sections[JIT_OBJECT]);
  jit_linker_load(p, l->frozen->linker, &object, (jit_symbols){0}, symbols, addresses);
  for (size_t i = 0; i < names.count; i++) {
    jit_shared *s = jit_find_shared(l->frozen, names.at[i]);
    s->defined = true;
    s->address = addresses[i];
  }
}

static void link_job(pool *p, void *context) {
  linking *l = context;
  if (!l->frozen->linker) l->frozen->linker = jit_linker_create(p, resolve, l->frozen);
  while ((l->needed = still_undefined(p, l->frozen, l->needed)).count) define(p, l);
  if (l->object)
    l->unit = jit_linker_load(p, l->frozen->linker, l->object, l->bound, l->exports, l->addresses);
}

static void link_under_lock(pool *p, linking *l) {
  pthread_mutex_lock(&l->frozen->lock);
  adjit_status status = pool_run(link_job, l);
  pthread_mutex_unlock(&l->frozen->lock);
  pool_check(p, status);
}

static void *address_of(pool *p, jit_frozen_program *frozen, const jit_shared *s) {
  linking l = {.frozen = frozen};
  VEC_PUSH(p, l.needed, s->name);
  l.hot = l.needed;
  link_under_lock(p, &l);
  return s->address;
}

void *jit_frozen_place(pool *p, jit_frozen_program *frozen, const char *name) {
  const jit_shared *s = jit_find_shared(frozen, name);
  if (!s) return jit_symbols_find(&frozen->added, name);
  void *address = address_of(p, frozen, s);
  if (s->thread_local) address = jit_storage_address(frozen, address, s->size, s->alignment);
  return pool_require(p, address);
}

void *jit_frozen_address(pool *p, jit_frozen_program *frozen, const char *variable) {
  return jit_frozen_place(p, frozen, jit_frozen_variable(p, frozen, variable));
}

adjit_fn jit_frozen_constructor(pool *p, jit_frozen_program *frozen) {
  const jit_shared *s = jit_find_shared(frozen, JIT_CONSTRUCT);
  return s ? (adjit_fn)address_of(p, frozen, s) : NULL;
}

jit_unit jit_frozen_link(pool *p, jit_frozen_program *frozen, const jit_artifact *artifact,
                         const jit_disk *disk, jit_symbols bound, void **addresses) {
  jit_object object = jit_object_open(p, artifact->sections[JIT_OBJECT]);
  linking l = {.frozen = frozen,
               .disk = disk,
               .hot = jit_unpack_names(p, artifact->sections[JIT_HOT]),
               .object = &object,
               .bound = bound,
               .exports = jit_unpack_names(p, artifact->sections[JIT_EXPORTS]),
               .addresses = addresses};
  jit_names undefined = jit_object_undefined(p, &object);
  VEC_EACH (name, undefined)
    if (text_starts_with(name, SHARED_PREFIX)) VEC_PUSH(p, l.needed, name + strlen(SHARED_PREFIX));
  const char *constructor = JIT_CONSTRUCT; // which is about to run, and would otherwise miss the cache
  VEC_PUSH(p, l.needed, constructor);
  VEC_PUSH(p, l.hot, constructor);
  link_under_lock(p, &l);
  return l.unit;
}

void jit_frozen_unload(jit_frozen_program *frozen, jit_unit unit) {
  pthread_mutex_lock(&frozen->lock);
  jit_linker_unload(frozen->linker, unit);
  pthread_mutex_unlock(&frozen->lock);
}
