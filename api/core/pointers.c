// From an address to a function of the program: one with a rule, an entry, embedded bitcode, or libm's.
#include "api/core/pointers.h"

#include "api/core/extras.h"
#include "api/spec/spec.h"
#include "base/llvm/attributes.h"
#include "jit/llvm/host.h"
#include "jit/pointers/pointers.h"
#include "jit/read/read.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  pool *pool;
  adjit_program *program;
  program_extras *extras;
  loaded_files files;
  void *address, *code; // as it was given, and where a call of it arrives
  bool done;
  bool was_empty; // these two are for taking back what was half done
  size_t symbol_count;
} addition;

static void take_back(void *context) {
  addition *a = context;
  jit_symbols *symbols = &a->program->symbols;
  if (a->done) return;
  while (symbols->count > a->symbol_count) free((void *)symbols->at[--symbols->count].name);
  if (a->was_empty && a->program->module) LLVMDisposeModule(a->program->module);
  if (a->was_empty) a->program->module = NULL;
}

static LLVMModuleRef module_of(const addition *a) {
  if (!a->program->module) {
    a->program->module = LLVMModuleCreateWithNameInContext("adjit", a->program->context);
    jit_host_adopt(a->pool, a->program->module);
  }
  return a->program->module;
}

// The one about this function, which holds its name.
static owned_resource *resource_of(const addition *a, const char *function) {
  owned_resource *kept = a->extras->resources;
  while (kept && (!kept->function || strcmp(kept->function, function) != 0)) kept = kept->older;
  if (kept) return kept;
  kept = extras_keep(a->pool, a->extras, strlen(function) + 1);
  kept->function = memcpy(kept->storage, function, strlen(function) + 1);
  return kept;
}

static LLVMValueRef ruled_function(addition *a) {
  for (const ad_rule *rule = a->extras->rules; rule < a->extras->rules + a->extras->rule_count; rule++) {
    LLVMValueRef function = LLVMGetNamedFunction(a->program->module, rule->function);
    if (!function || !LLVMIsDeclaration(function)) continue;
    void *address = jit_symbols_find(&a->program->symbols, rule->function);
    if (!address) address = jit_process_symbol(rule->function);
    if (address && loaded_follow(&a->files, address) == a->code) return function;
  }
  return NULL;
}

static void release_code(void *code) { jit_code_release(code); }

static const owned_resource *entry_named(const jit_frozen_program *frozen, const char *function) {
  const program_extras *a = (const program_extras *)jit_frozen_extras(frozen);
  const owned_resource *kept = a ? a->resources : NULL;
  while (kept && (kept->release != release_code || strcmp(kept->function, function) != 0)) kept = kept->older;
  return kept;
}

void pointers_expand(pool *p, jit_frozen_program **frozen, derivative_request *r) {
  const owned_resource *entry = entry_named(*frozen, r->function);
  if (!entry) return;
  const jit_code *code = entry->resource;
  derivative_request whole = request_of_code(p, code);
  VEC_EACH (spec, r->specs) VEC_PUSH(p, whole.specs, spec);
  *frozen = code->frozen;
  *r = whole;
}

// Types belong to a context, and text is the way from one to another.
static void declare_entry(const addition *a, const jit_code *code, const char *name) {
  pool *p = a->pool;
  const derivative_request r = request_of_code(p, code);
  const parsed_specs c = request_parse(p, r, jit_frozen_copy(p, code->frozen, r.function));
  const prototype entry = prototype_of_entry(p, c.differentiated, c.last, ADJIT_WHOLE);
  LLVMModuleRef scratch = LLVMModuleCreateWithNameInContext("", LLVMGetTypeContext(entry.result));
  LLVMValueRef declared = LLVMAddFunction(scratch, name, prototype_type(p, entry));
  for (unsigned i = 0; i < entry.parameters.count; i++)
    if (entry.parameters.at[i].is_signed) attribute_add(declared, i + 1, "signext", 0);
  jit_add_keeper(p, scratch, pool_format(p, "%s.keeper", name), (value_list){&declared, 1, 1});
  const char *text = jit_own_message(p, LLVMPrintModuleToString(scratch));
  jit_read_into(p, a->program->context, &a->program->module,
                (jit_source){text, strlen(text), "the entry's type"});
}

static LLVMValueRef entry_function(const addition *a) {
  jit_code *code = jit_dispatcher_code_at((adjit_fn)a->address);
  if (!code) return NULL;
  pool_defer(a->pool, release_code, code);
  if (!code->entries[ADJIT_WHOLE] || request_of_code(a->pool, code).has_active_globals)
    pool_fail(
        a->pool, ADJIT_INVALID_ARGUMENT,
        "the pointer is an entry of a derivative that is split or has an active global, so it cannot be "
        "differentiated again; use the Forward or Reverse form, with the variable as a parameter");
  for (const owned_resource *kept = a->extras->resources; kept; kept = kept->older)
    if (kept->release == release_code && kept->resource == code)
      return LLVMGetNamedFunction(a->program->module, kept->function);
  const char *name = pool_format(a->pool, "adjit.entry.%u", a->extras->serial++);
  owned_resource *kept = resource_of(a, name);
  pool_check(a->pool, jit_symbols_add(&a->program->symbols, name, (void *)code->entries[ADJIT_WHOLE]));
  declare_entry(a, code, name);
  kept->resource = jit_code_retain(code);
  kept->release = release_code;
  return LLVMGetNamedFunction(a->program->module, name);
}

static void close_library(void *handle) { dlclose(handle); }

// The host may close a library while code that uses its variables lives on.
static void keep_loaded(const addition *a, const loaded_file *file) {
  for (const owned_resource *kept = a->extras->resources; kept; kept = kept->older)
    if (kept->release == close_library && kept->resource == file->handle) return;
  owned_resource *kept = extras_keep(a->pool, a->extras, 0);
  kept->resource = dlopen(file->name, RTLD_LAZY | RTLD_NOLOAD);
  if (kept->resource) kept->release = close_library;
}

static LLVMValueRef embedded_function(addition *a) {
  adjit_program *program = a->program;
  const jit_import import = jit_import_function(&a->files, program->module, &program->symbols, a->address);
  if (!import.name) return NULL;
  resource_of(a, import.name); // nothing may fail after the link
  VEC_EACH (file, a->files.files) keep_loaded(a, file);
  VEC_EACH (symbol, import.symbols)
    pool_check(a->pool, jit_symbols_add(&program->symbols, symbol.name, symbol.address));
  if (import.bitcode)
    jit_read_into(a->pool, program->context, &program->module,
                  (jit_source){LLVMGetBufferStart(import.bitcode), LLVMGetBufferSize(import.bitcode),
                               pool_format(a->pool, "the bitcode of '%s'", import.name)});
  return LLVMGetNamedFunction(program->module, import.name);
}

static _Noreturn void fail_to_find(addition *a) {
  const loaded_file *file = loaded_file_at(&a->files, a->code);
  if (!file)
    pool_fail(
        a->pool, ADJIT_NOT_FOUND,
        "the pointer %p is in neither the executable nor a library, and is no entry of adjit's; add the "
        "function's IR, or compile it into a library with `clang " JIT_EMBED_FLAGS "`",
        a->address);
  Dl_info info;
  const char *what = dladdr(a->code, &info) && info.dli_saddr == a->code
                         ? pool_format(a->pool, "'%s'", info.dli_sname)
                         : pool_format(a->pool, "the function at offset %#zx",
                                       (size_t)((uintptr_t)a->code - file->map->l_addr));
  if (file->fault)
    pool_fail(a->pool, ADJIT_NOT_FOUND,
              "cannot read the IR of %s, as %s %s; load it again, or add pointers before it is replaced",
              what, file->path, file->fault);
  const bool stripped = elf_section_named(&file->elf, ".llvmbc").size && !file->symbols.entries.size;
  pool_fail(a->pool, ADJIT_NOT_FOUND,
            "%s has no IR for %s; %scompile its source with `clang " JIT_EMBED_FLAGS
            "`, as CMake's adjit_embed_bitcode does, or give it a custom rule",
            file->path, what,
            stripped ? "that file is stripped, so keep its symbols or export the function, and " : "");
}

const char *pointers_add(pool *p, adjit_program *program, adjit_fn pointer) {
  addition *a = POOL_NEW(p, addition);
  *a = (addition){.pool = p,
                  .program = program,
                  .extras = extras_of(p, program),
                  .files = {.pool = p},
                  .address = (void *)pointer,
                  .was_empty = !program->module,
                  .symbol_count = program->symbols.count};
  pool_defer(p, take_back, a);
  a->code = loaded_follow(&a->files, a->address);
  LLVMValueRef function = ruled_function(a);
  if (!function) function = entry_function(a);
  if (!function) function = embedded_function(a);
  if (!function) function = libm_declare(&a->files, module_of(a), a->code);
  if (!function) fail_to_find(a);
  const char *name = resource_of(a, value_name(function))->function;
  attribute_set_text(function, JIT_POINTED_TO, "");
  attribute_set_text(function, JIT_HAS_DERIVATIVE, "");
  a->done = true;
  return name;
}

typedef struct {
  adjit_program *program;
  adjit_fn pointer;
  const char **name;
} request;

static void add_pointer(pool *p, void *context) {
  const request *r = context;
  *r->name = pointers_add(p, r->program, r->pointer);
}

adjit_status adjit_program_add_pointer(adjit_program *program, adjit_fn function, const char **name) {
  REQUIRE_OUTPUT(name);
  REQUIRE(program);
  REQUIRE(function);
  return program_change(program, add_pointer, &(request){program, function, name});
}
