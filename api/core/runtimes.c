// Loads the runtimes of OpenMP and Fortran for a host that wasn't linked with them.
#include "api/core/handles.h"
#include "base/llvm/values.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A process has a runtime if it has these.
#define OPENMP_SYMBOL "__kmpc_fork_call"
#define FORTRAN_SYMBOL "_FortranAioEndIoStatement"

typedef struct {
  adjit_program *program;
  const void *fortran;
  size_t size;
} request;

static bool declares(LLVMValueRef function, const char *prefix) {
  return LLVMIsDeclaration(function) && strncmp(value_name(function), prefix, strlen(prefix)) == 0;
}

static bool needs_openmp(LLVMModuleRef module) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (declares(f, "__kmpc_") || (declares(f, "omp_") && !jit_process_symbol(value_name(f)))) return true;
  return false;
}

// The process's, or else the system's. It is never closed, as its threads stay. Null if there is none.
static void *open_openmp(void) {
  const void *known = jit_process_symbol(OPENMP_SYMBOL);
  Dl_info place;
  if (!known) return dlopen("libomp.so.5", RTLD_LAZY | RTLD_GLOBAL);
  return dladdr(known, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

// GCC's runtime, which PyTorch brings, has functions of the same names, and knows nothing of libomp's teams.
static void load_openmp(pool *p, adjit_program *program) {
  void *library = open_openmp(); // or else a missing symbol will be named
  for (LLVMValueRef f = LLVMGetFirstFunction(program->module); library && f; f = LLVMGetNextFunction(f)) {
    const char *name = value_name(f);
    void *own = declares(f, "omp_") ? dlsym(library, name) : NULL;
    if (own && own != jit_process_symbol(name) && !jit_symbols_find(&program->symbols, name))
      pool_check(p, jit_symbols_add(&program->symbols, name, own));
  }
}

// The file stays open, since the loader would take a later one with its number for the same library.
static void load_library(pool *p, const void *bytes, size_t size) {
  const char *name = "Fortran's runtime";
  char path[32];
  const int file = memfd_create(name, MFD_CLOEXEC);
  const bool written = file >= 0 && write(file, bytes, size) == (ssize_t)size;
  const int cause = errno;
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  if (written && dlopen(path, RTLD_LAZY | RTLD_GLOBAL)) return;
  if (file >= 0) close(file);
  if (!written) pool_fail(p, ADJIT_LIMIT, "cannot make a file for %s: %s", name, strerrordesc_np(cause));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps it for each thread
  pool_fail(p, ADJIT_INVALID_ARGUMENT, "cannot load %s: %s", name, dlerror());
}

static void load(pool *p, void *context) {
  const request *r = context;
  if (r->size && !jit_process_symbol(FORTRAN_SYMBOL)) load_library(p, r->fortran, r->size);
  if (r->program->module && needs_openmp(r->program->module)) load_openmp(p, r->program);
}

adjit_status adjit_program_load_runtimes(adjit_program *program, const void *fortran, size_t size) {
  REQUIRE(program);
  if (size) REQUIRE(fortran);
  return program_change(program, load, &(request){program, fortran, size});
}
