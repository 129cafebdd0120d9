// A derivative that leaves the process: as IR, as an object file, or as that file's header.
#include "api/embed/export.h"

#include "api/embed/header.h"
#include "base/text.h"
#include "jit/code/runtime_symbols.h"
#include "jit/code/standalone.h"
#include "jit/llvm/host.h"
#include "jit/passes/emit.h"
#include "jit/passes/passes.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *function, *spec, *name;
  const adjit_options *options;
  adjit_format format;
  void *bytes;
  size_t size;
} export_job;

static void deliver(pool *p, const char *from, size_t length, void **bytes, size_t *size) {
  *bytes = pool_require(p, calloc(1, length + 1));
  memcpy(*bytes, from, length);
  *size = length;
}

void export_module(pool *p, LLVMModuleRef module, adjit_format format, void **bytes, size_t *size) {
  if (format == ADJIT_FORMAT_IR) {
    const char *text = pool_format(p, "%s\n", jit_own_message(p, LLVMPrintModuleToString(module)));
    deliver(p, text, strlen(text), bytes, size);
  } else {
    jit_place_structors(p, module);
    LLVMMemoryBufferRef object = jit_emit_as_it_is(p, module, jit_host_machine(p));
    deliver(p, LLVMGetBufferStart(object), LLVMGetBufferSize(object), bytes, size);
  }
}

// Null where the analysis can't tell, which needn't stop an export.
static const ad_pointee *pointees_of(pool *p, const jit_frozen_program *frozen, const char *name) {
  LLVMValueRef function = jit_frozen_copy(p, frozen, name);
  ad_pointee *pointees = POOL_ARRAY(p, ad_pointee, LLVMCountParams(function));
  const char *inner_name = pool_format(p, "%s", value_name(function));
  adjit_status status = ad_describe(LLVMGetGlobalParent(function), inner_name, pointees);
  if (status == ADJIT_OUT_OF_MEMORY) pool_check(p, status);
  return status == ADJIT_OK ? pointees : NULL;
}

// A linker can be given any symbol but those that only this process binds.
static void check_symbols(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module,
                          const char *function) {
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) {
    const char *name = value_name(global);
    if (LLVMIsDeclaration(global) && (jit_runtime_symbol(name) || text_starts_with(name, "adjit.") ||
                                      (jit_frozen_was_given(frozen, name) && !header_is_identifier(name))))
      pool_fail(p, ADJIT_INVALID_ARGUMENT,
                "the derivative of '%s' cannot be exported: it uses '%s', which exists only in this process; "
                "give the program its rules, callbacks and variables as IR",
                function, name);
  }
}

static void complete(pool *p, const jit_frozen_program *frozen, const header_subject *s) {
  const differentiated_module *d = s->differentiated;
  jit_names exports = {0};
  for (size_t part = 0; part < JIT_PARTS; part++)
    if (d->entries[part]) VEC_PUSH(p, exports, d->entries[part]);
  jit_make_standalone(p, frozen, d->module, exports);
  jit_link_runtime(p, d->module, s->name);
  for (size_t part = 0; part < JIT_PARTS; part++)
    if (d->entries[part]) jit_publish(p, LLVMGetNamedFunction(d->module, d->entries[part]), s->entries[part]);
  for (size_t i = 0; i < s->active_globals.count; i++) {
    LLVMValueRef shadow = LLVMGetNamedGlobal(d->module, active_global_shadow(p, i));
    if (shadow) jit_publish(p, shadow, header_shadow(p, s->name, i));
  }
  check_symbols(p, frozen, d->module, s->function);
}

// Names that are linked together differ, so their tapes do too.
static uint64_t identity_of(const char *name) {
  uint64_t identity = 0;
  memcpy(&identity, jit_digest_of(name, strlen(name)).bytes, sizeof identity);
  return identity | 1;
}

static void export_derivative(pool *p, jit_frozen_program *frozen, void *context) {
  static const char *const endings[JIT_PARTS] = {"", "_record", "_replay"};
  export_job *job = context;
  derivative_request r = {.function = job->function};
  VEC_PUSH(p, r.specs, job->spec);
  const differentiated_module d =
      differentiate_request(p, frozen, r, job->options, "adjit.export", identity_of(job->name));
  header_subject s = {job->name, job->function, .differentiated = &d,
                      .active_globals = job->options->active_globals};
  for (size_t part = 0; part < JIT_PARTS; part++)
    if (d.entries[part]) s.entries[part] = pool_format(p, "%s%s", job->name, endings[part]);

  if (job->format == ADJIT_FORMAT_HEADER) {
    s.pointees = pointees_of(p, frozen, job->function);
    const char *text = header_text(p, &s);
    deliver(p, text, strlen(text), &job->bytes, &job->size);
    return;
  }
  complete(p, frozen, &s);
  export_module(p, d.module, job->format, &job->bytes, &job->size);
}

adjit_status adjit_export(adjit_program *program, const char *function, const char *spec,
                          const adjit_options *options, const char *name, adjit_format format, void **bytes,
                          size_t *size) {
  REQUIRE_OUTPUT(bytes);
  REQUIRE(size);
  *size = 0;
  REQUIRE(program);
  REQUIRE(function);
  REQUIRE(spec);
  REQUIRE(name);
  if ((unsigned)format > ADJIT_FORMAT_HEADER)
    return error_set(ADJIT_INVALID_ARGUMENT, "%d is no adjit_format", (int)format);
  if (!header_is_identifier(name) || text_starts_with(name, "adjit_"))
    return error_set(ADJIT_INVALID_ARGUMENT,
                     "'%s' cannot name an export: give a C identifier that doesn't start with adjit_", name);
  export_job job = {function, spec, name, options ? options : &program->engine->options, .format = format};
  TRY(program_run(program, PROGRAM_INSPECT, export_derivative, &job));
  *bytes = job.bytes;
  *size = job.size;
  return ADJIT_OK;
}
