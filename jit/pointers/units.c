#include "jit/pointers/units.h"

#include "base/llvm/attributes.h"
#include "base/text.h"
#include "jit/pointers/pointers.h"
#include "jit/read/read.h"

#include <stdlib.h>
#include <string.h>

// In a static function's name, this is followed by a hash of its unit's path.
static const char unique_mark[] = ".__uniq.";

typedef struct jit_units {
  VEC(embedded_unit) all;
  bool keep_variables; // every one was compiled to
} jit_units;

const char *embedded_plain_name(pool *p, const char *symbol) {
  const char *mark = strstr(symbol, unique_mark);
  if (!mark) return symbol;
  const char *rest = mark + strlen(unique_mark);
  rest += strspn(rest, "0123456789");
  char *name = NULL; // even C's are mangled then, as "_ZL", a length, the name and the parameters
  const unsigned long length =
      text_starts_with(symbol, "_ZL") ? strtoul(symbol + strlen("_ZL"), &name, 10) : 0;
  if (length && length <= (size_t)(mark - name)) return pool_format(p, "%.*s%s", (int)length, name, rest);
  return pool_format(p, "%.*s%s", (int)(mark - symbol), symbol, rest);
}

static size_t count_in(byte_range bytes, const char *text) {
  size_t count = 0;
  for (const unsigned char *at = bytes.at; at; count += at != NULL) {
    at = memmem(at, bytes.size - (size_t)(at - bytes.at), text, strlen(text));
    if (at) at++;
  }
  return count;
}

static jit_units *units_of(pool *p, loaded_file *file) {
  if (file->units) return file->units;
  jit_units *units = file->units = POOL_NEW(p, jit_units);
  byte_range rest = elf_section_named(&file->elf, ".llvmbc");
  for (byte_range module; (module = bitcode_take_module(&rest)).at;)
    VEC_PUSH(p, units->all, ((embedded_unit){.file = file, .bitcode = module}));
  if (rest.size) pool_fail(p, ADJIT_INVALID_IR, "the bitcode that %s embeds is damaged", file->path);
  units->keep_variables =
      count_in(elf_section_named(&file->elf, ".llvmcmd"), JIT_KEEP_VARIABLES_FLAG) >= units->all.count;
  return units;
}

// Only the optimiser finds that an address is unused locally, and `optnone` keeps it away.
static bool is_optimised_no_further(pool *p, LLVMModuleRef module) {
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all)
    if (LLVMGetUnnamedAddress(global) == LLVMLocalUnnamedAddr ||
        (LLVMIsAFunction(global) && attribute_find(global, LLVMAttributeFunctionIndex, "optnone")))
      return true;
  return false;
}

static void open_unit(pool *p, LLVMContextRef context, embedded_unit *unit) {
  const char *label = pool_format(p, "the bitcode in %s", unit->file->path);
  jit_read_into(p, context, &unit->module,
                (jit_source){(const char *)unit->bitcode.at, unit->bitcode.size, label});
  size_t length = 0;
  const char *path = LLVMGetSourceFileName(unit->module, &length);
  path = pool_format(p, "/%.*s", (int)length, path);
  unit->source = strrchr(path, '/') + 1;
  unit->faithful = unit->file->units->keep_variables || is_optimised_no_further(p, unit->module);
  for (LLVMValueRef a = LLVMGetFirstGlobalAlias(unit->module); a; a = LLVMGetNextGlobalAlias(a))
    LLVMReplaceAllUsesWith(a, LLVMAliasGetAliasee(a));
}

// Bitcode spells its symbols out, so most units needn't be read.
static LLVMValueRef defined_in(pool *p, LLVMContextRef context, embedded_unit *unit, const char *name) {
  if (!memmem(unit->bitcode.at, unit->bitcode.size, name, strlen(name))) return NULL;
  if (!unit->module) open_unit(p, context, unit);
  LLVMValueRef found = jit_find_global(unit->module, name);
  if (!found) found = LLVMGetNamedGlobalAlias(unit->module, name, strlen(name));
  return found && !LLVMIsDeclaration(found) && LLVMGetLinkage(found) != LLVMAvailableExternallyLinkage ? found
                                                                                                       : NULL;
}

static embedded_definition definition_of(embedded_unit *unit, LLVMValueRef global) {
  if (LLVMIsAGlobalAlias(global)) global = LLVMAliasGetAliasee(global);
  return (embedded_definition){LLVMIsAGlobalObject(global) ? unit : NULL, global};
}

// As the linker chose: the strong one, or else the first. A strong one may be in a unit without bitcode.
embedded_definition embedded_definition_named(pool *p, LLVMContextRef context, loaded_file *file,
                                              const char *name) {
  const jit_units *units = units_of(p, file);
  embedded_definition weak = {0};
  for (size_t i = 0; i < units->all.count; i++) {
    LLVMValueRef found = defined_in(p, context, &units->all.at[i], name);
    if (!found || value_is_static(found)) continue;
    const LLVMLinkage linkage = LLVMGetLinkage(found);
    if (linkage != LLVMWeakAnyLinkage && linkage != LLVMLinkOnceAnyLinkage)
      return definition_of(&units->all.at[i], found);
    if (!weak.unit) weak = definition_of(&units->all.at[i], found);
  }
  elf_symbol symbol;
  const bool overridden = weak.unit && loaded_definition(file, name, &symbol) && symbol.binding == STB_GLOBAL;
  return overridden ? (embedded_definition){0} : weak;
}

// The local symbols that follow one of type STT_FILE.
typedef struct {
  enum { UNKNOWN, OURS, ANOTHERS } owner; // as its unique names show
  elf_symbol wanted;
} symbol_group;
typedef VEC(symbol_group) symbol_groups;

static bool has_hash_of(LLVMModuleRef module, const char *mark) {
  const size_t length = strlen(unique_mark) + strspn(mark + strlen(unique_mark), "0123456789");
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    const char *own = strstr(value_name(f), unique_mark);
    if (own) return strncmp(own, mark, length) == 0;
  }
  return false;
}

static symbol_groups groups_like(pool *p, const embedded_unit *unit, const char *name) {
  symbol_groups groups = {0};
  symbol_group *group = NULL;
  elf_symbol s;
  for (size_t i = 0; elf_symbol_at(unit->file->symbols, i, &s) && s.binding == STB_LOCAL; i++) {
    if (s.type == STT_FILE) {
      const bool alike = strcmp(s.name, unit->source) == 0;
      if (alike) VEC_PUSH(p, groups, (symbol_group){0});
      group = alike ? &groups.at[groups.count - 1] : NULL;
    } else if (group && s.defined && !s.hidden) {
      const char *mark = group->owner == UNKNOWN ? strstr(s.name, unique_mark) : NULL;
      if (mark) group->owner = has_hash_of(unit->module, mark) ? OURS : ANOTHERS;
      if (strcmp(s.name, name) == 0) group->wanted = s;
    }
  }
  return groups;
}

const char *embedded_find_static(pool *p, const embedded_unit *unit, LLVMValueRef global, elf_symbol *found) {
  const symbol_groups groups = groups_like(p, unit, value_name(global));
  bool identified = false;
  VEC_EACH (group, groups) identified |= group.owner == OURS;
  size_t possible = 0, matches = 0;
  VEC_EACH (group, groups) {
    if (group.owner != (identified ? OURS : UNKNOWN)) continue;
    possible++;
    matches += group.wanted.defined;
    if (group.wanted.defined) *found = group.wanted;
  }
  if (matches == 1 && (possible == 1 || unit->faithful)) return NULL;
  if (matches) return pool_format(p, "several source files are named %s; rename one", unit->source);
  return groups.count ? "the optimiser has split or removed it; compile with " JIT_KEEP_VARIABLES_FLAG
                      : "the file's local symbols were stripped; keep them, or export the variable";
}

static embedded_definition static_function(pool *p, LLVMContextRef context, loaded_file *file,
                                           const elf_symbol *symbol) {
  const jit_units *units = units_of(p, file);
  for (size_t i = 0; i < units->all.count; i++) {
    embedded_unit *unit = &units->all.at[i];
    LLVMValueRef found = defined_in(p, context, unit, symbol->name);
    elf_symbol own = {0};
    if (found && value_is_static(found) && !embedded_find_static(p, unit, found, &own) &&
        own.value == symbol->value)
      return definition_of(unit, found);
  }
  return (embedded_definition){0};
}

embedded_definition embedded_function_at(pool *p, LLVMContextRef context, loaded_file *file,
                                         const void *address) {
  const elf_symbols tables[] = {file->dynamic, file->symbols};
  embedded_definition found = {0};
  for (size_t t = 0; t < COUNT_OF(tables) && units_of(p, file)->all.count; t++) {
    elf_symbol s, visible;
    for (size_t i = 0; !found.unit && elf_symbol_at(tables[t], i, &s); i++) {
      if (!s.defined || s.type != STT_FUNC || loaded_address(file, s.value) != address) continue;
      if (s.binding != STB_LOCAL || (loaded_definition(file, s.name, &visible) && visible.value == s.value))
        found = embedded_definition_named(p, context, file, s.name);
      if (!found.unit && s.binding == STB_LOCAL) found = static_function(p, context, file, &s);
    }
  }
  return found.unit && LLVMIsAFunction(found.value) ? found : (embedded_definition){0};
}
