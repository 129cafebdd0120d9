// From an image's modules to objects, and from objects to code in the process.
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
// The image's address serves as the program's `__dso_handle`, by a name that ORC doesn't define itself.
#define DSO_HANDLE "adjit.dso_handle"

static void *resolve(void *context, const char *name) {
  const jit_image *image = context;
  if (strcmp(name, DSO_HANDLE) == 0) return context;
  void *address = jit_symbols_find(&image->added, name);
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
static void bind_symbols(pool *p, const jit_image *image, LLVMModuleRef module, jit_symbols bound) {
  size_t assembly_size = 0; // assembly may define symbols, and then only the linker can tell what is missing
  LLVMGetModuleInlineAsm(module, &assembly_size);
  LLVMValueRef handle = LLVMGetNamedGlobal(module, "__dso_handle");
  if (handle && LLVMIsDeclaration(handle)) jit_rename(handle, DSO_HANDLE);
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) {
    const char *name = value_name(global);
    if (LLVMGetLinkage(global) != LLVMExternalLinkage || text_starts_with(name, "llvm.")) continue;
    if (jit_find_shared(image, name))
      jit_rename(global, pool_format(p, SHARED_PREFIX "%s", name));
    else if (LLVMIsDeclaration(global) && !assembly_size && !jit_symbols_find(&bound, name) &&
             !resolve((void *)image, name))
      fail_to_resolve(p, global);
  }
}

static jit_parcel compile(pool *p, const jit_image *image, LLVMModuleRef module, jit_symbols bound,
                          jit_names exports, jit_goal goal) {
  LLVMTargetMachineRef machine = goal == JIT_FOR_LATENCY ? jit_host_quick_machine(p) : jit_host_machine(p);
  jit_parcel parcel = {.sections[JIT_EXPORTS] = jit_pack_names(p, exports)};
  jit_optimise(p, module, machine, exports, goal);
  jit_dump(module, "optimised");
  bind_symbols(p, image, module, bound);
  parcel.sections[JIT_OBJECT] = jit_bytes_of(jit_emit(p, module, machine));
  return parcel;
}

jit_parcel jit_image_compile(pool *p, const jit_image *image, LLVMModuleRef module, jit_symbols bound,
                             jit_names exports, jit_goal goal) {
  jit_delete_global(LLVMGetNamedGlobal(module, JIT_CALLBACKS));
  jit_bytes source = {0};
  if (goal == JIT_FOR_LATENCY)
    source = jit_bytes_of(jit_own_buffer(p, LLVMWriteBitcodeToMemoryBuffer(module)));
  const jit_names usual = jit_skip_rare_code(p, module, exports);
  jit_parcel parcel = compile(p, image, module, bound, exports, goal);
  parcel.sections[JIT_USUAL] = jit_pack_names(p, usual);
  parcel.sections[JIT_SOURCE] = source;
  return parcel;
}

// What happens under the image's lock: defining the `needed` shared things, then loading an object.
typedef struct {
  jit_image *image;
  const jit_disk *disk;
  jit_names needed;
  jit_names usual;    // those that are worth optimising, among other names
  jit_object *object; // or null
  jit_symbols bound;
  jit_names exports;
  void **addresses;
  jit_unit unit;
} linking;

static jit_names still_undefined(pool *p, const jit_image *image, jit_names names) {
  jit_names undefined = {0};
  VEC_EACH (name, names) {
    const jit_shared *s = jit_find_shared(image, name);
    if (s && !s->defined) VEC_PUSH(p, undefined, s->name);
  }
  return undefined;
}

// The shared functions that only a panic leads to, if they are worth an object of their own.
static jit_names rare_functions(pool *p, const jit_image *image, LLVMModuleRef module, jit_names usual) {
  enum { MANY_INSTRUCTIONS = 10000 };
  map is_usual = {0};
  VEC_EACH (name, usual)
    if (jit_find_global(module, name)) map_put(p, &is_usual, jit_find_global(module, name), module);
  jit_names rare = {0};
  size_t size = 0;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (map_get(&is_usual, f)) continue;
    size += value_instructions(p, f).count;
    VEC_PUSH(p, rare, value_name(f));
  }
  rare = still_undefined(p, image, rare);
  return size > MANY_INSTRUCTIONS ? rare : (jit_names){0};
}

// Defines the needed things, or else the rare ones among what they reach, and all that those reach in turn.
static jit_parcel compile_shared(pool *p, void *context) {
  const linking *l = context;
  LLVMModuleRef module = jit_image_extract(p, l->image, l->needed);
  jit_names names = {0};
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) VEC_PUSH(p, names, value_name(global));
  const jit_names rare = rare_functions(p, l->image, module, jit_skip_rare_code(p, module, l->usual));
  if (rare.count)
    return compile(p, l->image, module, (jit_symbols){0},
                   still_undefined(p, l->image, jit_reached_from(p, module, rare)), JIT_FOR_LATENCY);
  return compile(p, l->image, module, (jit_symbols){0}, still_undefined(p, l->image, names), JIT_FOR_SPEED);
}

// That object leaves out what earlier ones have defined.
static jit_digest key_of_shared(pool *p, const linking *l) {
  jit_hasher hasher;
  jit_key_start(&hasher, "shared");
  jit_hash_bytes(&hasher, &l->image->digest, sizeof l->image->digest);
  if (l->image->annex) l->image->annex->hash(p, l->image->annex, &hasher);
  for (size_t i = 0; i < l->image->shared_count; i++) jit_hash_number(&hasher, l->image->shared[i].defined);
  jit_hash_number(&hasher, l->needed.count);
  VEC_EACH (name, l->needed) jit_hash_text(&hasher, name);
  VEC_EACH (name, l->usual) jit_hash_text(&hasher, name);
  return jit_hash_finish(&hasher);
}

static void define(pool *p, linking *l) {
  const jit_digest key = key_of_shared(p, l);
  const jit_parcel *parcel =
      jit_stock_parcel(jit_shelf_obtain(p, &l->image->shelf, l->disk, &key, compile_shared, l));
  jit_names names = jit_unpack_names(p, parcel->sections[JIT_EXPORTS]), symbols = {0};
  VEC_EACH (name, names) VEC_PUSH(p, symbols, pool_format(p, SHARED_PREFIX "%s", name));
  void **addresses = POOL_ARRAY(p, void *, names.count);
  jit_object object = jit_object_open(p, parcel->sections[JIT_OBJECT]);
  jit_linker_load(p, l->image->linker, &object, (jit_symbols){0}, symbols, addresses);
  for (size_t i = 0; i < names.count; i++) {
    jit_shared *s = jit_find_shared(l->image, names.at[i]);
    s->defined = true;
    s->address = addresses[i];
  }
}

static void link_job(pool *p, void *context) {
  linking *l = context;
  if (!l->image->linker) l->image->linker = jit_linker_create(p, resolve, l->image);
  while ((l->needed = still_undefined(p, l->image, l->needed)).count) define(p, l);
  if (l->object)
    l->unit = jit_linker_load(p, l->image->linker, l->object, l->bound, l->exports, l->addresses);
}

static void link_under_lock(pool *p, linking *l) {
  pthread_mutex_lock(&l->image->lock);
  adjit_status status = pool_run(link_job, l);
  pthread_mutex_unlock(&l->image->lock);
  pool_check(p, status);
}

static void *address_of(pool *p, jit_image *image, const jit_shared *s) {
  linking l = {.image = image};
  VEC_PUSH(p, l.needed, s->name);
  l.usual = l.needed;
  link_under_lock(p, &l);
  return s->address;
}

void *jit_image_place(pool *p, jit_image *image, const char *name) {
  const jit_shared *s = jit_find_shared(image, name);
  if (!s) return jit_symbols_find(&image->added, name);
  void *address = address_of(p, image, s);
  if (s->thread_local) address = jit_storage_address(image, address, s->size, s->alignment);
  return pool_require(p, address);
}

void *jit_image_address(pool *p, jit_image *image, const char *variable) {
  return jit_image_place(p, image, jit_image_variable(p, image, variable));
}

adjit_fn jit_image_constructor(pool *p, jit_image *image) {
  const jit_shared *s = jit_find_shared(image, JIT_CONSTRUCT);
  return s ? (adjit_fn)address_of(p, image, s) : NULL;
}

jit_unit jit_image_link(pool *p, jit_image *image, const jit_parcel *parcel, const jit_disk *disk,
                        jit_symbols bound, void **addresses) {
  jit_object object = jit_object_open(p, parcel->sections[JIT_OBJECT]);
  linking l = {.image = image,
               .disk = disk,
               .usual = jit_unpack_names(p, parcel->sections[JIT_USUAL]),
               .object = &object,
               .bound = bound,
               .exports = jit_unpack_names(p, parcel->sections[JIT_EXPORTS]),
               .addresses = addresses};
  jit_names undefined = jit_object_undefined(p, &object);
  VEC_EACH (name, undefined)
    if (text_starts_with(name, SHARED_PREFIX)) VEC_PUSH(p, l.needed, name + strlen(SHARED_PREFIX));
  const char *constructor = JIT_CONSTRUCT; // which is about to run, and would otherwise miss the cache
  VEC_PUSH(p, l.needed, constructor);
  VEC_PUSH(p, l.usual, constructor);
  link_under_lock(p, &l);
  return l.unit;
}

void jit_image_unload(jit_image *image, jit_unit unit) {
  pthread_mutex_lock(&image->lock);
  jit_linker_unload(image->linker, unit);
  pthread_mutex_unlock(&image->lock);
}
