// ORC can do this too, but it never takes an object off gdb's list, and gives perf no plain map.
#include "jit/link/debuggers.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// gdb's interface: it stops in the function, and reads the list of object files. It finds both by name in
// each library, so these are apart from LLVM's.
struct jit_debug_entry {
  jit_debug_entry *next, *previous;
  const char *object;
  uint64_t size;
};
enum { ADDED = 1, REMOVED = 2 };

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage)
__attribute__((used)) struct {
  uint32_t version, action;
  jit_debug_entry *subject, *first;
} __jit_debug_descriptor = {.version = 1};

__attribute__((used, noinline)) void __jit_debug_register_code(void) { __asm__ volatile("" ::: "memory"); }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void tell_gdb(uint32_t action, jit_debug_entry *subject) {
  pthread_mutex_lock(&lock);
  if (action == ADDED) subject->next = __jit_debug_descriptor.first;
  jit_debug_entry **link = subject->previous ? &subject->previous->next : &__jit_debug_descriptor.first;
  *link = action == ADDED ? subject : subject->next;
  if (subject->next) subject->next->previous = action == ADDED ? subject : subject->previous;
  __jit_debug_descriptor.action = action;
  __jit_debug_descriptor.subject = subject;
  __jit_debug_register_code();
  pthread_mutex_unlock(&lock);
}

static bool is_function(const jit_object *object, const Elf64_Sym *symbol) {
  return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx < object->section_count;
}

// perf looks for this very path. Anybody may have put something there first.
static void tell_perf(const jit_object *object) {
  char path[64];
  (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
  int map =
      open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (map < 0) return;
  struct stat facts;
  const bool is_ours =
      fstat(map, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_uid == geteuid() && facts.st_nlink == 1;
  for (const Elf64_Sym *s = object->symbols; is_ours && s < object->symbols + object->symbol_count; s++) {
    const char *name = object->strings + s->st_name;
    if (is_function(object, s) && object->sections[s->st_shndx].sh_addr)
      dprintf(map, "%lx %lx %.*s\n", object->sections[s->st_shndx].sh_addr + s->st_value, s->st_size,
              (int)strcspn(name, "\n"), name);
  }
  close(map);
}

// The address of one function gives that of its section.
static bool place_sections(jit_object *object, jit_names names, void *const *addresses) {
  bool any = false;
  for (const Elf64_Sym *s = object->symbols; s < object->symbols + object->symbol_count; s++) {
    if (!is_function(object, s) || ELF64_ST_BIND(s->st_info) == STB_LOCAL) continue;
    Elf64_Shdr *section = &object->sections[s->st_shndx];
    for (size_t i = 0; i < names.count && !section->sh_addr; i++)
      if (strcmp(object->strings + s->st_name, names.at[i]) == 0)
        section->sh_addr = (uintptr_t)addresses[i] - s->st_value;
    any |= section->sh_addr != 0;
  }
  return any;
}

// gdb relocates no unwind table. One gives each function's address in 32 bits, relative to itself, so it is
// placed on top of the code, and marked as occupying no memory.
static void relocate_unwind_table(const jit_object *object, const Elf64_Shdr *relocations) {
  Elf64_Shdr *table = &object->sections[relocations->sh_info];
  const Elf64_Rela *all = (const Elf64_Rela *)(object->bytes + relocations->sh_offset);
  table->sh_flags &= ~(Elf64_Xword)SHF_ALLOC;
  for (const Elf64_Rela *r = all; r < all + (relocations->sh_size / sizeof *r); r++) {
    const Elf64_Sym *target = &object->symbols[ELF64_R_SYM(r->r_info)];
    const uint64_t base =
        target->st_shndx < object->section_count ? object->sections[target->st_shndx].sh_addr : 0;
    if (!base) continue;
    if (!table->sh_addr) table->sh_addr = base;
    const uint32_t distance =
        (uint32_t)(base + target->st_value + (uint64_t)r->r_addend - table->sh_addr - r->r_offset);
    memcpy(object->bytes + table->sh_offset + r->r_offset, &distance, sizeof distance);
  }
}

jit_debug_entry *jit_debuggers_add(jit_object *object, jit_names names, void *const *addresses) {
  if (!place_sections(object, names, addresses)) return NULL;
  const Elf64_Shdr *relocations = jit_object_section(object, ".rela.eh_frame");
  if (relocations) relocate_unwind_table(object, relocations);
  const char *wanted = secure_getenv("ADJIT_PERF_MAP");
  if (wanted && *wanted && strcmp(wanted, "0") != 0) tell_perf(object);
  jit_debug_entry *made = malloc(sizeof *made + object->size);
  if (!made) return NULL;
  *made = (jit_debug_entry){.object = memcpy(made + 1, object->bytes, object->size), .size = object->size};
  tell_gdb(ADDED, made);
  return made;
}

void jit_debuggers_remove(jit_debug_entry *debug_entry) {
  if (debug_entry) tell_gdb(REMOVED, debug_entry);
  free(debug_entry);
}
