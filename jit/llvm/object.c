#include "jit/llvm/object.h"

#include <stdio.h>
#include <string.h>

jit_object jit_object_open(pool *p, jit_bytes given) {
  jit_object object = {.bytes = memcpy(pool_alloc(p, given.size, 1), given.at, given.size),
                       .size = given.size};
  const Elf64_Ehdr *head = (const Elf64_Ehdr *)object.bytes;
  object.sections = (Elf64_Shdr *)(object.bytes + head->e_shoff);
  object.section_count = head->e_shnum ? head->e_shnum : object.sections->sh_size;
  for (const Elf64_Shdr *s = object.sections; s < object.sections + object.section_count; s++) {
    if (s->sh_type != SHT_SYMTAB) continue;
    object.symbols = (const Elf64_Sym *)(object.bytes + s->sh_offset);
    object.symbol_count = s->sh_size / sizeof *object.symbols;
    object.strings = object.bytes + object.sections[s->sh_link].sh_offset;
    object.string_bytes = object.sections[s->sh_link].sh_size;
  }
  return object;
}

const Elf64_Shdr *jit_object_section(const jit_object *object, const char *name) {
  // LLVM keeps the names of sections among those of symbols.
  for (const Elf64_Shdr *s = object->sections; s < object->sections + object->section_count; s++)
    if (s->sh_name < object->string_bytes && strcmp(object->strings + s->sh_name, name) == 0) return s;
  return NULL;
}

jit_names jit_object_undefined(pool *p, const jit_object *object) {
  jit_names names = {0};
  for (size_t i = 1; i < object->symbol_count; i++)
    if (object->symbols[i].st_shndx == SHN_UNDEF)
      VEC_PUSH(p, names, object->strings + object->symbols[i].st_name);
  return names;
}

void jit_fill_serials(char *bytes, size_t size, uint32_t number) {
  char digits[sizeof JIT_SERIAL];
  (void)snprintf(digits, sizeof digits, "%08x", number);
  for (char *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), JIT_SERIAL, sizeof digits - 1));)
    memcpy(at, digits, sizeof digits - 1); // NOLINT(bugprone-not-null-terminated-result): within a name
}
