#include "jit/pointers/loaded.h"

#include "base/text.h"
#include "jit/llvm/host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void *loaded_address(const loaded_file *file, uint64_t value) {
  return (void *)(file->map->l_addr + value); // NOLINT(performance-no-int-to-ptr): as the loader does it
}

// The host shouldn't see our failures in its own next dlerror.
static void *quietly(void *result) {
  if (!result) dlerror(); // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread
  return result;
}

static const struct link_map *map_at(const void *address) {
  Dl_info unused;
  struct link_map *map = NULL;
  return dladdr1(address, &unused, (void **)&map, RTLD_DL_LINKMAP) ? map : NULL;
}

// Not memcmp, as a sanitiser forbids the gaps between constants.
__attribute__((no_sanitize("address"))) static bool is_in_memory(byte_range bytes,
                                                                 const volatile unsigned char *memory) {
  size_t same = 0;
  while (same < bytes.size && bytes.at[same] == memory[same]) same++;
  return bytes.at && same == bytes.size;
}

typedef struct {
  const loaded_file *file;
  bool same;
} comparison;

// A build ID, which is a note, stands for the whole file, and unlike code is left alone by debuggers.
static int compare_with_memory(struct dl_phdr_info *loaded, size_t size, void *context) {
  (void)size;
  comparison *c = context;
  const elf_file *elf = &c->file->elf;
  if (loaded->dlpi_addr != c->file->map->l_addr || strcmp(loaded->dlpi_name, c->file->map->l_name) != 0)
    return 0;
  const uint32_t compared = elf_section_named(elf, ".note.gnu.build-id").size ? PT_NOTE : PT_LOAD;
  c->same = elf->segments.size == loaded->dlpi_phnum * sizeof(Elf64_Phdr) &&
            is_in_memory(elf->segments, (const unsigned char *)loaded->dlpi_phdr);
  for (const Elf64_Phdr *s = loaded->dlpi_phdr; c->same && s < loaded->dlpi_phdr + loaded->dlpi_phnum; s++)
    if (s->p_type == compared && !(s->p_flags & PF_W) && s->p_memsz)
      c->same =
          is_in_memory(byte_slice(elf->bytes, s->p_offset, s->p_filesz), loaded_address(c->file, s->p_vaddr));
  return 1;
}

static void unmap(void *range) { munmap((void *)((byte_range *)range)->at, ((byte_range *)range)->size); }

// The process maps this file already, so mapping it again adds no way to be hurt by its truncation.
static byte_range map_file(pool *p, const char *path) {
  byte_range *bytes = POOL_NEW(p, byte_range);
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return *bytes;
  struct stat facts;
  void *start = fstat(descriptor, &facts) == 0
                    ? mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                    : MAP_FAILED;
  close(descriptor);
  if (start == MAP_FAILED) return *bytes;
  *bytes = (byte_range){start, (size_t)facts.st_size};
  pool_defer(p, unmap, bytes);
  return *bytes;
}

static void read_file(pool *p, loaded_file *file, const char *path) {
  const byte_range bytes = map_file(p, path);
  comparison c = {file, false};
  if (elf_open(bytes, &file->elf)) dl_iterate_phdr(compare_with_memory, &c);
  if (!c.same) {
    file->fault =
        bytes.at ? "has changed on disk since it was loaded" : "is gone from the disk, or unreadable";
    file->elf = (elf_file){0};
  }
  file->symbols = elf_symbols_of(&file->elf, SHT_SYMTAB);
  file->dynamic = elf_symbols_of(&file->elf, SHT_DYNSYM);
}

// The loader remembers the folder of a library that was named relative to a working directory.
static const char *path_of(pool *p, const loaded_file *file) {
  char path[PATH_MAX] = "";
  if (!file->name)
    return readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? pool_format(p, "%s", path)
                                                                 : "the executable";
  const char *last = strrchr(file->name, '/');
  if (*file->name == '/' || !last || dlinfo(file->handle, RTLD_DI_ORIGIN, path) != 0) return file->name;
  return pool_format(p, "%s%s", path, last);
}

static void close_library(void *handle) { dlclose(handle); }

loaded_file *loaded_file_at(loaded_files *all, const void *address) {
  const struct link_map *map = map_at(address);
  if (!map) return NULL;
  VEC_EACH (known, all->files)
    if (known->map == map) return known;
  loaded_file *file = POOL_NEW(all->pool, loaded_file);
  file->map = map;
  file->name = *map->l_name ? map->l_name : NULL;
  file->handle = quietly(dlopen(file->name, RTLD_LAZY | RTLD_NOLOAD));
  if (!file->handle) return NULL; // it is in another namespace
  pool_defer(all->pool, close_library, file->handle);
  file->path = path_of(all->pool, file);
  read_file(all->pool, file, file->name ? file->path : "/proc/self/exe");
  VEC_PUSH(all->pool, all->files, file);
  return file;
}

// A linker makes what is hidden local. GNU ld lists that under a nameless file, and lld marks it, unless a
// version script hid it: then it is known only by being the one of its name.
bool loaded_definition(const loaded_file *file, const char *name, elf_symbol *found) {
  for (size_t i = 0; elf_symbol_at(file->dynamic, i, found); i++)
    if (strcmp(found->name, name) == 0) return found->defined;
  size_t locals = 0;
  const char *source = "";
  elf_symbol symbol;
  for (size_t i = 0; elf_symbol_at(file->symbols, i, &symbol); i++) {
    if (symbol.type == STT_FILE) source = symbol.name;
    if (!symbol.defined || strcmp(symbol.name, name) != 0) continue;
    *found = symbol;
    if (symbol.binding != STB_LOCAL || symbol.hidden || !*source) return true;
    locals++;
  }
  return locals == 1;
}

// The section that holds the address, if its name begins with one of the two.
static bool find_section(const loaded_file *file, const void *address, const char *prefix, const char *other,
                         elf_section *section) {
  const uint64_t value = (uintptr_t)address - file->map->l_addr;
  for (size_t i = 0; elf_section_at(&file->elf, i, section); i++)
    if (section->address && value - section->address < section->size &&
        (text_starts_with(section->name, prefix) || text_starts_with(section->name, other)))
      return true;
  return false;
}

static bool is_in_plt(const loaded_file *file, const void *address, elf_section *plt) {
  return find_section(file, address, ".plt", ".iplt", plt);
}

static bool is_in_got(const loaded_file *file, const void *address) {
  return find_section(file, address, ".got", ".igot", &(elf_section){0});
}

typedef struct {
  const char *name;
  void *const *slot;
} relocation;

// Completes a relocation of which one member is given. One of the GOT comes before any other.
static bool find_relocation(const loaded_file *file, relocation *r) {
  const relocation given = *r;
  bool found = false;
  elf_section table;
  for (size_t t = 0; elf_section_at(&file->elf, t, &table); t++) {
    uint64_t place = 0;
    elf_symbol symbol;
    for (size_t i = 0, index = 0; table.address && elf_relocation_at(&table, i, &place, &index); i++) {
      void *const *slot = loaded_address(file, place);
      if (!index || !elf_symbol_at(file->dynamic, index, &symbol) ||
          (given.name ? strcmp(given.name, symbol.name) != 0 : given.slot != slot))
        continue;
      *r = (relocation){symbol.name, slot};
      found = true;
      if (is_in_got(file, slot)) return true;
    }
  }
  return found;
}

// What the loader has put in a slot of the GOT. Null while that is still put off until the first call.
static void *bound_in(const loaded_file *file, void *const *slot) {
  void *target = is_in_got(file, slot) ? __atomic_load_n(slot, __ATOMIC_RELAXED) : NULL;
  return is_in_plt(file, target, &(elf_section){0}) ? NULL : target;
}

static void *look_up(const loaded_file *file, const char *name) {
  void *address = quietly(dlsym(RTLD_DEFAULT, name));
  return address ? address : quietly(dlsym(file->handle, name));
}

void *loaded_binding(const loaded_file *file, const char *name) {
  relocation r = {.name = name};
  if (find_relocation(file, &r)) {
    void *bound = bound_in(file, r.slot);
    return bound ? bound : look_up(file, name);
  }
  elf_symbol own;
  if (!loaded_definition(file, name, &own) || own.type == STT_TLS) return NULL;
  return own.type == STT_GNU_IFUNC ? quietly(dlsym(file->handle, name)) : loaded_address(file, own.value);
}

typedef struct {
  size_t skipped;
  char name[PATH_MAX];
} library_search;

static int take_name(struct dl_phdr_info *loaded, size_t size, void *context) {
  (void)size;
  library_search *search = context;
  if (search->skipped--) return 0;
  strncpy(search->name, loaded->dlpi_name, sizeof search->name - 1);
  return 1;
}

// Asking the process would give the executable's entry again, which stands for the function's address.
static void *first_in_libraries(const char *name) {
  void *address = NULL;
  for (size_t i = 1; !address; i++) {
    library_search search = {.skipped = i};
    if (!dl_iterate_phdr(take_name, &search)) break;
    void *library = quietly(dlopen(search.name, RTLD_LAZY | RTLD_NOLOAD));
    if (!library) continue;
    address = quietly(dlsym(library, name));
    if (address && strcmp(map_at(address) ? map_at(address)->l_name : "", search.name) != 0) address = NULL;
    dlclose(library);
  }
  return address;
}

void *loaded_follow(loaded_files *all, void *address) {
  const loaded_file *file = loaded_file_at(all, address);
  elf_section plt;
  if (!file || !is_in_plt(file, address, &plt)) return address;
  const size_t room = (size_t)((char *)loaded_address(file, plt.address + plt.size) - (char *)address);
  relocation r = {.slot = jit_host_jump_slot(address, room)};
  void *target = r.slot ? bound_in(file, r.slot) : NULL;
  if (!target && r.slot && find_relocation(file, &r))
    target = file->name ? look_up(file, r.name) : first_in_libraries(r.name);
  return target && target != address ? loaded_follow(all, target) : address;
}
