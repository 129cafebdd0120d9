// Builds libraries and executables for the tests of function pointers.
#ifndef TESTS_SUPPORT_HOSTS_H
#define TESTS_SUPPORT_HOSTS_H

#include "jit/pointers/pointers.h"
#include "tests/support/support.h"

#include <dlfcn.h>
#include <stdio.h>

#define EMBED "-O2 " JIT_EMBED_FLAGS
#define FILES(...) ((const char *[]){__VA_ARGS__, NULL})

// Runs clang, and returns the path of its output. `flags` has spaces between the flags.
static inline const char *build(const char *output, const char *flags, const char *const *inputs) {
  const char *command[48] = {ADJIT_CLANG, "-w", "-include", "math.h", "-o", source_file(output, "")};
  size_t count = 6;
  while (*inputs) command[count++] = *inputs++;
  for (char *rest = memcpy(zeros(strlen(flags) + 1, 1), flags, strlen(flags));
       rest && count + 2 < COUNT(command);)
    command[count++] = strsep(&rest, " ");
  command[count] = "-lm";
  const outcome done = run(command, "");
  if (done.status) fail_msg("%s", done.errors);
  return command[5];
}

static inline const char *library_file(const char *flags, const char *const *inputs) {
  char all[512];
  (void)snprintf(all, sizeof all, "-shared -fPIC %s", flags);
  return build("libtest.so", all, inputs);
}

// It stays loaded, unless the test closes it.
static inline void *load(const char *path) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  assert_non_null(library);
  return library;
}

static inline void *library_of(const char *source, const char *flags) {
  return load(library_file(flags, FILES(source_file("unit.c", source))));
}

static inline void *symbol(void *library, const char *name) {
  void *address = dlsym(library, name);
  assert_non_null(address);
  return address;
}

static inline const char *add_pointer(adjit_program *program, void *function) {
  const char *name = NULL;
  assert_ok(adjit_program_add_pointer(program, (adjit_fn)function, &name));
  return name;
}

static inline adjit_status try_pointer(adjit_program *program, void *function) {
  const char *name = "";
  const adjit_status status = adjit_program_add_pointer(program, (adjit_fn)function, &name);
  assert_true((status == ADJIT_OK) == (name != NULL));
  return status;
}

#endif
