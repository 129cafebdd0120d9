// Follows references from a function through the host's units and libraries, as the linker and the loader
// resolved them. Two references mean the same thing if they have the same address.
#include "jit/pointers/import.h"

#include "base/text.h"
#include "jit/code/runtime_symbols.h"
#include "jit/pointers/pointers.h"

#include <dlfcn.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Target.h>
#include <string.h>

typedef struct {
  pool *pool;
  loaded_files *files;
  LLVMContextRef context;
  LLVMModuleRef program; // or null
  const jit_symbols *added;
  LLVMModuleRef taken; // serves as the set of the names that were given
  map names;           // by address
  map seen;            // from a constant to its item, or to itself
  import_items items;
  jit_import made;
} importer;

static LLVMValueRef in_program(const importer *im, const char *name) {
  LLVMValueRef found = im->program ? jit_find_global(im->program, name) : NULL;
  return found || !im->program ? found : LLVMGetNamedGlobalAlias(im->program, name, strlen(name));
}

// A name means what it does in the program already, or else in the process.
static bool can_have(const importer *im, const char *name, const import_item *item, const void *address) {
  if (LLVMGetNamedGlobal(im->taken, name) || strcmp(name, "__dso_handle") == 0) return false;
  const void *added = jit_symbols_find(im->added, name);
  LLVMValueRef present = in_program(im, name);
  if (value_is_static(item->global)) return !present && !added && !jit_process_symbol(name);
  if (added && added != address) return false;
  return !present || LLVMIsDeclaration(present) ||
         (item->role == IMPORT_REFERENCE && LLVMIsAFunction(present) && !value_is_static(present) &&
          !text_starts_with(LLVMGetSection(present) ? LLVMGetSection(present) : "", JIT_HOST_MARK));
}

static void settle(importer *im, import_item *item, int role, void *address) {
  const char *plain = embedded_plain_name(im->pool, pool_format(im->pool, "%s", value_name(item->global)));
  item->role = role;
  item->name = plain;
  for (unsigned n = 1; !can_have(im, item->name, item, address); n++)
    item->name = pool_format(im->pool, "%s.%u", plain, n);
  LLVMAddGlobal(im->taken, LLVMInt8TypeInContext(im->context), item->name);
  if (!address) return;
  map_put(im->pool, &im->names, address, (void *)item->name);
  if (role != IMPORT_REFERENCE) {
    item->mark = pool_format(im->pool, JIT_HOST_MARK "%s", item->name);
    VEC_PUSH(im->pool, im->made.symbols, ((jit_symbol){item->mark, address}));
  }
  const bool has_own_code = role == IMPORT_DEFINITION && LLVMIsAFunction(item->global);
  if (!has_own_code && !jit_symbols_find(im->added, item->name))
    VEC_PUSH(im->pool, im->made.symbols, ((jit_symbol){item->name, address}));
}

static bool is_known(const importer *im, import_item *item, const void *address) {
  item->name = address ? map_get(&im->names, address) : NULL;
  return item->name != NULL;
}

static import_item *add_item(importer *im, embedded_unit *unit, LLVMValueRef global) {
  import_item *item = POOL_NEW(im->pool, import_item);
  *item = (import_item){.unit = unit, .global = global};
  map_put(im->pool, &im->seen, global, item);
  VEC_PUSH(im->pool, im->items, item);
  return item;
}

// Returns the definition's name. What has an address is only ever reached once by way of that.
static const char *define(importer *im, embedded_definition definition, void *address) {
  import_item *item = map_get(&im->seen, definition.value);
  if (!item) item = add_item(im, definition.unit, definition.value);
  if (!item->name) settle(im, item, IMPORT_DEFINITION, address);
  return item->name;
}

// An executable that isn't position-independent makes its PLT's entry the function's address everywhere.
static void *identity_of(importer *im, const char *name, void *code) {
  void *public = jit_process_symbol(name);
  return public && loaded_follow(im->files, public) == code ? public : code;
}

// It stays as it is, so that the program's IR, symbols or rules can supply it.
static void leave_outside(importer *im, import_item *item, void *address) {
  const char *name = pool_format(im->pool, "%s", value_name(item->global));
  if (address && !jit_runtime_symbol(name) && !jit_symbols_find(im->added, name) &&
      address != jit_process_symbol(name))
    settle(im, item, IMPORT_REFERENCE, address);
  else
    item->name = name;
  if (LLVMGetLinkage(item->global) == LLVMAvailableExternallyLinkage) item->role = IMPORT_DEFINITION;
}

static bool obeys_one_definition_rule(LLVMValueRef global) {
  return LLVMGetLinkage(global) == LLVMLinkOnceODRLinkage || LLVMGetLinkage(global) == LLVMWeakODRLinkage;
}

static void resolve_function(importer *im, import_item *item) {
  const char *name = value_name(item->global);
  void *code = loaded_follow(im->files, loaded_binding(item->unit->file, name));
  void *address = code ? identity_of(im, name, code) : NULL;
  if (is_known(im, item, address)) return;
  loaded_file *file = code ? loaded_file_at(im->files, code) : item->unit->file;
  embedded_definition found = {0};
  if (obeys_one_definition_rule(item->global))
    found = (embedded_definition){item->unit, item->global};
  else if (file && !jit_runtime_symbol(name))
    found = embedded_definition_named(im->pool, im->context, file, name);
  if (!found.unit && file && code) found = embedded_function_at(im->pool, im->context, file, code);
  if (found.unit)
    item->name = define(im, found, address);
  else
    leave_outside(im, item, address);
}

static _Noreturn void refuse_variable(const importer *im, const import_item *item, const char *reason) {
  pool_fail(im->pool, ADJIT_NOT_FOUND, "cannot bind the variable '%s', which %s in %s uses: %s",
            embedded_plain_name(im->pool, value_name(item->global)), item->unit->source,
            item->unit->file->path, reason);
}

// Code that is compiled here finds the calling thread's copy by its name.
static void resolve_thread_local(importer *im, import_item *item) {
  const char *name = pool_format(im->pool, "%s", value_name(item->global));
  elf_symbol own;
  const void *public = value_is_static(item->global) ? NULL : jit_process_symbol(name);
  const bool hidden = loaded_definition(item->unit->file, name, &own) && own.binding == STB_LOCAL;
  LLVMValueRef present = in_program(im, name);
  if (!public || hidden || dlsym(item->unit->file->handle, name) != public ||
      (present && !LLVMIsDeclaration(present)))
    refuse_variable(
        im, item,
        "it is thread-local, and the process doesn't export it; remove its `static`, and link with "
        "-rdynamic or load its library with RTLD_GLOBAL");
  item->name = name;
}

static size_t size_in_ir(const import_item *item) {
  LLVMTypeRef type = LLVMGlobalGetValueType(item->global);
  return LLVMTypeIsSized(type) ? LLVMABISizeOfType(LLVMGetModuleDataLayout(item->unit->module), type) : 0;
}

static size_t size_in_host(const import_item *item, const void *address) {
  Dl_info info;
  const Elf64_Sym *exported = NULL;
  elf_symbol own;
  if (loaded_definition(item->unit->file, value_name(item->global), &own) &&
      loaded_address(item->unit->file, own.value) == address)
    return own.size;
  const bool found = dladdr1(address, &info, (void **)&exported, RTLD_DL_SYMENT) && info.dli_saddr == address;
  return found && exported ? exported->st_size : 0;
}

// Returns the reason if it can't. Sanitisers pad variables, and linkers make some that have no size.
static const char *locate(importer *im, import_item *item, void **address) {
  if (value_is_static(item->global)) {
    elf_symbol symbol = {0};
    const char *fault = embedded_find_static(im->pool, item->unit, item->global, &symbol);
    if (fault) return fault;
    *address = loaded_address(item->unit->file, symbol.value);
    item->size = symbol.size;
    if (item->size == 1 && !item->unit->faithful)
      return "the optimiser may have made a flag of it; compile with " JIT_KEEP_VARIABLES_FLAG;
  } else {
    *address = loaded_binding(item->unit->file, value_name(item->global));
    if (!*address) return "the file's symbols were stripped; keep them, or export the variable";
    item->size = size_in_host(item, *address);
  }
  if (!item->size || item->size >= size_in_ir(item)) return NULL;
  return pool_format(
      im->pool,
      "it has %zu bytes in the IR, but %zu in the process; rebuild its users and its definition together",
      size_in_ir(item), item->size);
}

static embedded_definition constant_behind(importer *im, const import_item *item, const void *address) {
  embedded_definition found = {item->unit, item->global};
  loaded_file *file = address ? loaded_file_at(im->files, address) : item->unit->file;
  if (!value_is_static(item->global) && !obeys_one_definition_rule(item->global))
    found = file ? embedded_definition_named(im->pool, im->context, file, value_name(item->global))
                 : (embedded_definition){0};
  const bool constant = found.unit && LLVMIsAGlobalVariable(found.value) && LLVMIsGlobalConstant(found.value);
  return constant ? found : (embedded_definition){0};
}

// A constant that can't be found is copied. So are a table for computed gotos, which belongs to its code, and
// a sanitiser's nameless record of a source line.
static void resolve_variable(importer *im, import_item *item) {
  LLVMValueRef variable = item->global;
  if (LLVMGetInitializer(variable) && value_holds_labels(LLVMGetInitializer(variable))) return;
  if (LLVMGetLinkage(variable) == LLVMPrivateLinkage &&
      (LLVMIsGlobalConstant(variable) || !*value_name(variable)))
    return;
  void *address = NULL;
  const char *fault = locate(im, item, &address);
  if (!fault && is_known(im, item, address)) return;
  const embedded_definition constant = constant_behind(im, item, address);
  if (constant.unit)
    item->name = define(im, constant, fault ? NULL : address);
  else if (!address && LLVMGetLinkage(variable) == LLVMExternalWeakLinkage)
    leave_outside(im, item, NULL);
  else if (fault)
    refuse_variable(im, item, fault);
  else if (LLVMIsGlobalConstant(variable) || text_starts_with(value_name(variable), "_ZT"))
    leave_outside(im, item, address);
  else
    settle(im, item, IMPORT_VARIABLE, address);
}

static void resolve(importer *im, import_item *item) {
  elf_symbol symbol = {0};
  if (LLVMIsAGlobalVariable(item->global)) {
    (LLVMIsThreadLocal(item->global) ? resolve_thread_local : resolve_variable)(im, item);
  } else if (!LLVMIsAFunction(item->global)) { // an ifunc, which has no one body
    leave_outside(im, item, loaded_binding(item->unit->file, value_name(item->global)));
  } else if (!value_is_static(item->global)) {
    resolve_function(im, item);
  } else if (!embedded_find_static(im->pool, item->unit, item->global, &symbol)) {
    void *address = loaded_address(item->unit->file, symbol.value);
    if (!is_known(im, item, address)) settle(im, item, IMPORT_DEFINITION, address);
  }
}

static void reach_operands(importer *im, embedded_unit *unit, LLVMValueRef user) {
  for (int i = 0; i < LLVMGetNumOperands(user); i++) {
    LLVMValueRef operand = LLVMGetOperand(user, (unsigned)i);
    if (!operand || !LLVMIsAConstant(operand) || map_get(&im->seen, operand)) continue;
    if (LLVMIsAGlobalValue(operand)) {
      if (!text_starts_with(value_name(operand), "llvm.")) resolve(im, add_item(im, unit, operand));
    } else if (LLVMGetNumOperands(operand)) {
      map_put(im->pool, &im->seen, operand, operand);
      reach_operands(im, unit, operand);
    }
  }
}

static void reach_all(importer *im) {
  VEC_EACH (item, im->items) {
    if (item->name && item->role != IMPORT_DEFINITION) continue;
    reach_operands(im, item->unit, item->global);
    value_list body =
        LLVMIsAFunction(item->global) ? value_instructions(im->pool, item->global) : (value_list){0};
    VEC_EACH (instruction, body) reach_operands(im, item->unit, instruction);
  }
}

static void recall(importer *im) {
  for (const jit_symbol *s = im->added->at; s && s < im->added->at + im->added->count; s++)
    if (text_starts_with(s->name, JIT_HOST_MARK))
      map_put(im->pool, &im->names, s->address, pool_format(im->pool, "%s", s->name + strlen(JIT_HOST_MARK)));
}

jit_import jit_import_function(loaded_files *files, LLVMModuleRef program, const jit_symbols *added,
                               void *address) {
  pool *p = files->pool;
  importer im = {.pool = p, .files = files, .context = jit_context(p), .program = program, .added = added};
  im.taken = LLVMModuleCreateWithNameInContext("", im.context);
  recall(&im);
  if (map_get(&im.names, address)) return (jit_import){.name = map_get(&im.names, address)};
  void *code = loaded_follow(files, address);
  loaded_file *file = loaded_file_at(files, code);
  const embedded_definition root =
      file ? embedded_function_at(p, im.context, file, code) : (embedded_definition){0};
  if (!root.unit) return im.made;
  address = identity_of(&im, value_name(root.value), code);
  if (map_get(&im.names, address)) return (jit_import){.name = map_get(&im.names, address)};
  im.made.name = define(&im, root, address);
  reach_all(&im);
  im.made.bitcode = jit_own_buffer(p, LLVMWriteBitcodeToMemoryBuffer(import_assemble(p, im.items)));
  return im.made;
}
