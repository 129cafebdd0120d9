// A compilation: copy the function out of its program, differentiate the copy, load it, and make a handle.
#include "api/core/compile.h"

#include "api/core/differentiate.h"
#include "api/core/key.h"
#include "api/core/pointers.h"
#include "api/spec/abi_class.h"
#include "api/spec/spec.h"
#include "jit/code/upgrade.h"

#include <stdlib.h>

// What a derivative's artifact notes, so that a handle can be made without any IR.
enum { NOTE_SHAPE, NOTE_ABI, NOTE_ACTIVE_GLOBALS, NOTE_FUNCTION, NOTE_SPECS };

static jit_bytes write_notes(pool *p, const differentiated_module *d, derivative_request r) {
  const parsed_specs *c = &d->parsed;
  const char *type = value_type_text(p, prototype_type(p, c->differentiated));
  const prototype entry = prototype_of_entry(p, c->differentiated, c->last,
                                             ad_mode_is_split(c->last->mode) ? ADJIT_RECORD : ADJIT_WHOLE);
  jit_names notes = {0};
  VEC_PUSH(p, notes, pool_format(p, "\"%s\" of %s", spec_text(p, c->last, c->differentiated), type));
  VEC_PUSH(p, notes, abi_text(p, LLVMGetModuleDataLayout(d->module), entry));
  VEC_PUSH(p, notes, r.has_active_globals ? "active globals" : "");
  VEC_PUSH(p, notes, r.function);
  VEC_EACH (spec, r.specs) VEC_PUSH(p, notes, spec);
  return jit_pack_names(p, notes);
}

static jit_names notes_of(pool *p, const jit_code *code) {
  return jit_unpack_names(p, jit_cache_entry_artifact(code->cached)->sections[JIT_NOTES]);
}

derivative_request request_of_code(pool *p, const jit_code *code) {
  const jit_names notes = notes_of(p, code);
  derivative_request r = {.function = notes.at[NOTE_FUNCTION],
                          .has_active_globals = *notes.at[NOTE_ACTIVE_GLOBALS]};
  for (size_t i = NOTE_SPECS; i < notes.count; i++) VEC_PUSH(p, r.specs, notes.at[i]);
  return r;
}

typedef struct {
  jit_frozen_program *frozen;
  derivative_request request;
  const adjit_options *options;
  jit_symbols shadows;
  jit_goal goal;
} compilation;

static jit_artifact make_artifact(pool *p, void *context) {
  const compilation *c = context;
  // Without a capital letter, gdb would take the name for one of Ada's, and rewrite it.
  const char *stem = pool_format(p, "adjit.D" JIT_SERIAL ".%s", c->request.function);
  const differentiated_module d = differentiate_request(p, c->frozen, c->request, c->options, stem, 1);
  const jit_bytes notes = write_notes(p, &d, c->request);
  const bool needs_callers = !abi_suits_libffi(jit_unpack_names(p, notes).at[NOTE_ABI]);
  const jit_names exports = jit_code_prepare(p, d.module, d.entries, needs_callers);
  jit_artifact artifact = jit_code_compile(p, c->frozen, d.module, c->shadows, exports, c->goal);
  artifact.sections[JIT_NOTES] = notes;
  return artifact;
}

static jit_code *link_cached(pool *p, const compilation *c, jit_cache_entry *cached) {
  jit_code *code = jit_code_create(p, c->frozen);
  jit_code_link(p, code, cached, c->shadows, &c->options->cache);
  return code;
}

typedef struct {
  compilation compilation;
  const jit_digest *optimised_key;
  jit_code *code;
} quick_attempt;

static void compile_quickly(pool *p, void *context) {
  quick_attempt *attempt = context;
  compilation *c = &attempt->compilation;
  c->goal = JIT_FOR_LATENCY;
  const jit_digest key = key_of_derivative(p, c->frozen, c->request, c->options, c->goal);
  jit_code *code =
      link_cached(p, c, jit_cache_obtain(p, jit_frozen_cache(c->frozen), NULL, &key, make_artifact, c));
  jit_upgrade_start(p, code, attempt->optimised_key, c->shadows, &c->options->cache);
  attempt->code = jit_code_retain(code);
}

static void release_code(void *code) { jit_code_release(code); }

// The pool holds the code.
static jit_code *obtain_code(pool *p, compilation *c) {
  const jit_digest key = key_of_derivative(p, c->frozen, c->request, c->options, c->goal);
  jit_memory_cache *cache = jit_frozen_cache(c->frozen);
  if (c->options->tiered && c->goal == JIT_FOR_SPEED && !jit_cache_find(p, cache, &c->options->cache, &key)) {
    quick_attempt attempt = {*c, &key, NULL};
    const adjit_status status = pool_run(compile_quickly, &attempt);
    if (status == ADJIT_OK) {
      pool_defer(p, release_code, attempt.code);
      return attempt.code;
    }
    if (status != ADJIT_NOT_FOUND) pool_check(p, status); // optimised code may not need the missing symbol
  }
  return link_cached(p, c, jit_cache_obtain(p, cache, &c->options->cache, &key, make_artifact, c));
}

// The handle's dispatcher keeps its first code, and with it these notes and callers.
static void fill_handle(pool *p, adjit_derivative *handle, jit_code *code) {
  const jit_names notes = notes_of(p, code);
  handle->shape = notes.at[NOTE_SHAPE];
  handle->abi = notes.at[NOTE_ABI];
  caller_prepare(p, &handle->caller, handle->abi, code->callers);
  pool_check(p, jit_dispatcher_create(&handle->engine->stubs, code, &handle->dispatcher));
}

void compile_request(pool *p, adjit_engine *engine, jit_frozen_program *frozen, derivative_request r,
                     const adjit_options *options, adjit_derivative **handle) {
  if (!options) options = &engine->options;
  pointers_expand(p, &frozen, &r);
  const size_t count = options->active_globals.count;
  r.has_active_globals = count > 0;
  r.meets_callbacks = !options->sparsity; // their derivatives would take labels for numbers
  unsigned disabled = 0;
  pool_check(p, options_disabled(options, &disabled));
  const jit_goal goal = disabled & OPTION_LLVM ? JIT_FOR_LATENCY : JIT_FOR_SPEED;
  compilation c = {frozen, r, options, {.at = POOL_ARRAY(p, jit_symbol, count), .count = count}, goal};
  for (size_t i = 0; i < count; i++)
    c.shadows.at[i] = (jit_symbol){active_global_shadow(p, i), options->active_globals.at[i].address};
  if (options->sparsity) c.shadows = *options->sparsity; // an array function has no active global
  jit_code *code = obtain_code(p, &c);

  *handle = pool_require(p, calloc(1, sizeof **handle));
  (*handle)->references = 1;
  (*handle)->engine = engine_retain(engine);
  fill_handle(p, *handle, code);
}

typedef struct {
  adjit_engine *engine;
  const jit_code *of; // or else `function`
  const char *function, *spec;
  const adjit_options *options;
  adjit_derivative *made;
} compile_job;

static adjit_status deliver(adjit_status status, const compile_job *job, adjit_derivative **derivative) {
  if (status == ADJIT_OK)
    *derivative = job->made;
  else
    adjit_derivative_destroy(job->made);
  return status;
}

static void compile_function(pool *p, jit_frozen_program *frozen, void *context) {
  compile_job *job = context;
  derivative_request r = {.function = job->function};
  VEC_PUSH(p, r.specs, job->spec);
  compile_request(p, job->engine, frozen, r, job->options, &job->made);
}

adjit_status adjit_compile(adjit_program *program, const char *function, const char *spec,
                           const adjit_options *options, adjit_derivative **derivative) {
  REQUIRE_OUTPUT(derivative);
  REQUIRE(program);
  REQUIRE(function);
  REQUIRE(spec);
  compile_job job = {.engine = program->engine, .function = function, .spec = spec, .options = options};
  return deliver(program_run(program, PROGRAM_FREEZE, compile_function, &job), &job, derivative);
}

static void compile_higher_order(pool *p, void *context) {
  compile_job *job = context;
  derivative_request r = request_of_code(p, job->of);
  if (!job->of->entries[ADJIT_WHOLE])
    pool_fail(p, ADJIT_INVALID_ARGUMENT,
              "a split derivative cannot be differentiated again; differentiate its "
              "Forward or Reverse form, and split the last order");
  if (r.has_active_globals)
    pool_fail(p, ADJIT_INVALID_ARGUMENT,
              "a derivative with an active global cannot be differentiated again; "
              "pass the variable to '%s' as a parameter",
              r.function);
  VEC_PUSH(p, r.specs, job->spec);
  compile_request(p, job->engine, job->of->frozen, r, job->options, &job->made);
}

adjit_status adjit_differentiate(const adjit_derivative *of, const char *spec, const adjit_options *options,
                                 adjit_derivative **derivative) {
  REQUIRE_OUTPUT(derivative);
  REQUIRE(of);
  REQUIRE(spec);
  compile_job job = {
      .engine = of->engine, .of = jit_dispatcher_code(of->dispatcher), .spec = spec, .options = options};
  return deliver(pool_run_deep(compile_higher_order, &job), &job, derivative);
}
