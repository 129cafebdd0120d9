#include "jit/llvm/symbols.h"

#include "base/pool.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

adjit_status jit_symbols_add(jit_symbols *table, const char *name, void *address) {
  if (table->count == table->capacity) {
    size_t capacity = (2 * table->capacity) + 4;
    jit_symbol *larger = realloc(table->at, capacity * sizeof *larger);
    if (!larger) return error_out_of_memory();
    table->at = larger;
    table->capacity = capacity;
  }
  const char *copy = strdup(name);
  if (!copy) return error_out_of_memory();
  table->at[table->count++] = (jit_symbol){copy, address};
  return ADJIT_OK;
}

adjit_status jit_symbols_add_all(jit_symbols *table, const jit_symbols *from) {
  for (size_t i = 0; i < from->count; i++) TRY(jit_symbols_add(table, from->at[i].name, from->at[i].address));
  return ADJIT_OK;
}

void *jit_symbols_find(const jit_symbols *table, const char *name) {
  for (size_t i = 0; i < table->count; i++)
    if (strcmp(table->at[i].name, name) == 0) return table->at[i].address;
  return NULL;
}

void jit_symbols_clear(jit_symbols *table) {
  for (size_t i = 0; i < table->count; i++) free((void *)table->at[i].name);
  free(table->at);
  *table = (jit_symbols){0};
}

static const char *const library_names[] = {"libm.so.6", "libmvec.so.1", "libgcc_s.so.1", "libatomic.so.1"};
static void *libraries[COUNT_OF(library_names)];

static void open_libraries(void) {
  for (size_t i = 0; i < COUNT_OF(libraries); i++) libraries[i] = dlopen(library_names[i], RTLD_LAZY);
}

void *jit_process_symbol(const char *name) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_libraries);
  void *address = dlsym(RTLD_DEFAULT, name);
  for (size_t i = 0; !address && i < COUNT_OF(libraries); i++)
    if (libraries[i]) address = dlsym(libraries[i], name);
  dlerror(); // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread, and the host shouldn't see ours
  return address;
}
