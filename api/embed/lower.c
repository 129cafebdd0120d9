// A whole program with its markers resolved, for an ordinary link. Its symbols, its debug information and the
// processor that it was compiled for stay as they were.
#include "api/core/enzyme.h"
#include "api/embed/export.h"
#include "jit/code/standalone.h"
#include "jit/llvm/host.h"
#include "jit/passes/passes.h"

typedef struct {
  LLVMValueRef global;
  LLVMLinkage linkage;
} definition;

// Meanwhile the module is as a copy of a frozen program would be, and all that another module may call is
// shared.
static void resolve(pool *p, const jit_extras *markers, LLVMModuleRef module) {
  VEC(definition) shared = {0};
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) {
    if (LLVMIsDeclaration(global) || LLVMGetLinkage(global) == LLVMAppendingLinkage || !jit_is_shared(global))
      continue;
    VEC_PUSH(p, shared, ((definition){global, LLVMGetLinkage(global)}));
    if (!*value_name(global)) jit_rename(global, "adjit.unnamed");
    LLVMSetLinkage(global, LLVMAvailableExternallyLinkage);
  }
  markers->complete(p, markers, module);
  VEC_EACH (was, shared) LLVMSetLinkage(was.global, was.linkage);
}

typedef struct {
  adjit_program *program;
  adjit_format format;
  void *bytes;
  size_t size;
} lowering;

static void lower(pool *p, void *context) {
  lowering *l = context;
  if (!l->program->module) pool_fail(p, ADJIT_NOT_FOUND, "the program is empty; add its IR first");
  const enzyme_program read = enzyme_read_markers(p, l->program);
  LLVMModuleRef module = read.module;
  if (read.extras->complete) {
    resolve(p, read.extras, module);
    jit_run_passes(p, module, "globaldce", NULL);
    jit_guard_calls(p, module);
    jit_follow_target(p, module);
    jit_link_runtime(p, module, NULL);
  }
  const char *fault = jit_verify(p, module);
  if (fault) pool_fail(p, ADJIT_INTERNAL_ERROR, "adjit made invalid IR; please report this: %s", fault);
  jit_validate_for_target(p, module);
  jit_run_passes(p, module, "default<O3>", jit_host_machine(p));
  jit_align_stack(p, module);
  jit_work_around_fma(p, module);
  export_module(p, module, l->format, &l->bytes, &l->size);
}

adjit_status adjit_program_lower(adjit_program *program, adjit_format format, void **bytes, size_t *size) {
  REQUIRE_OUTPUT(bytes);
  REQUIRE(size);
  *size = 0;
  REQUIRE(program);
  if (format != ADJIT_FORMAT_IR && format != ADJIT_FORMAT_OBJECT)
    return error_set(ADJIT_INVALID_ARGUMENT,
                     "a program is lowered to ADJIT_FORMAT_IR or ADJIT_FORMAT_OBJECT");
  lowering l = {.format = format};
  TRY(adjit_program_copy(program, &l.program));
  const adjit_status status = pool_run_deep(lower, &l);
  adjit_program_destroy(l.program);
  *bytes = l.bytes;
  *size = l.size;
  return status;
}
