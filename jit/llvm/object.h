// What the loader needs to know of an ELF object file that LLVM made.
#ifndef JIT_LLVM_OBJECT_H
#define JIT_LLVM_OBJECT_H

#include "jit/llvm/llvm.h"

#include <elf.h>

// One object may be loaded many times, so a name that it defines for others has this in it, and each load
// puts a number there.
#define JIT_SERIAL "$serial$"

typedef struct {
  char *bytes;
  size_t size;
  Elf64_Shdr *sections;
  size_t section_count;
  const Elf64_Sym *symbols;
  size_t symbol_count;
  char *strings;
  size_t string_bytes;
} jit_object;

// A copy, which the pool owns.
jit_object jit_object_open(pool *, jit_bytes);
const Elf64_Shdr *jit_object_section(const jit_object *, const char *name); // null if absent
jit_names jit_object_undefined(pool *, const jit_object *);
// Puts the number in each JIT_SERIAL among these bytes.
void jit_fill_serials(char *bytes, size_t size, uint32_t number);

#endif
