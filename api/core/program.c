#include "api/core/enzyme.h"
#include "api/core/extras.h"
#include "jit/llvm/catch.h"
#include "jit/read/read.h"

#include <llvm-c/BitWriter.h>
#include <stdlib.h>

adjit_status adjit_program_create(adjit_engine *engine, adjit_program **program) {
  REQUIRE_OUTPUT(program);
  REQUIRE(engine);
  *program = malloc(sizeof **program);
  if (!*program) return error_out_of_memory();
  // The lock is recursive because constructors run under it, and may call back.
  **program = (adjit_program){.references = 1,
                              .engine = engine_retain(engine),
                              .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                              .context = jit_context_create()};
  return ADJIT_OK;
}

adjit_program *program_retain(adjit_program *program) {
  program->references++;
  return program;
}

static void drop_sources(adjit_program *program) {
  if (program->context) jit_context_destroy(program->context);
  program->context = NULL;
  program->module = NULL;
  jit_symbols_clear(&program->symbols);
}

void adjit_program_destroy(adjit_program *program) {
  if (!program || --program->references) return;
  drop_sources(program);
  jit_image_release(program->image);
  jit_annex_release(program->annex);
  pthread_mutex_destroy(&program->lock);
  adjit_engine_destroy(program->engine);
  free(program);
}

typedef struct {
  adjit_program *program;
  const char *path; // or else `source`
  jit_source source;
  bool was_stored; // and so may be damaged
  jit_symbol symbol;
} addition;

adjit_status program_change(adjit_program *program, void (*job)(pool *, void *), void *context) {
  pthread_mutex_lock(&program->lock);
  adjit_status status =
      program->frozen
          ? error_set(ADJIT_FROZEN,
                      "the program was frozen when it was first compiled or "
                      "looked up; add everything before that, or change a copy from adjit_program_copy")
          : pool_run_deep(job, context);
  if (status == ADJIT_OK) {
    jit_image_release(program->image);
    program->image = NULL;
  }
  pthread_mutex_unlock(&program->lock);
  return status;
}

static void add_module(pool *p, void *context) {
  const addition *added = context;
  jit_source source = added->path ? jit_read_file(p, added->path) : added->source;
  const adjit_options *options = &added->program->engine->options;
  if (options->helper == HELPER_ALWAYS || (options->helper == HELPER_FOR_FILES && added->was_stored))
    source = jit_read_apart(p, source, options->helper == HELPER_ALWAYS);
  jit_read_into(p, added->program->context, &added->program->module, source);
}

adjit_status adjit_program_add_file(adjit_program *program, const char *path) {
  REQUIRE(program);
  REQUIRE(path);
  return program_change(program, add_module,
                        &(addition){.program = program, .path = path, .was_stored = true});
}

static adjit_status add_bytes(adjit_program *program, const void *bytes, size_t size, const char *label,
                              bool was_stored) {
  const jit_source source = {bytes, size, label ? label : "the IR"};
  return program_change(program, add_module,
                        &(addition){.program = program, .source = source, .was_stored = was_stored});
}

adjit_status adjit_program_add_stored_ir(adjit_program *program, const void *bytes, size_t size,
                                         const char *label) {
  REQUIRE(program);
  REQUIRE(bytes);
  return add_bytes(program, bytes, size, label, true);
}

adjit_status adjit_program_add_ir(adjit_program *program, const void *bytes, size_t size, const char *label) {
  REQUIRE(program);
  REQUIRE(bytes);
  return add_bytes(program, bytes, size, label, false);
}

static void add_symbol(pool *p, void *context) {
  const addition *added = context;
  void *known = jit_symbols_find(&added->program->symbols, added->symbol.name);
  if (known && known != added->symbol.address)
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "the symbol '%s' was already added, with another address",
              added->symbol.name);
  if (!known)
    pool_check(p, jit_symbols_add(&added->program->symbols, added->symbol.name, added->symbol.address));
}

adjit_status adjit_program_add_symbol(adjit_program *program, const char *name, void *address) {
  REQUIRE(program);
  REQUIRE(name);
  REQUIRE(address);
  return program_change(program, add_symbol, &(addition){.program = program, .symbol = {name, address}});
}

// Bitcode is several times smaller than a module, and any thread can read it.
static void freeze(adjit_program *program, LLVMMemoryBufferRef bitcode) {
  annex *kept = (annex *)program->annex;
  kept->bitcode = bitcode;
  kept->symbols = program->symbols;
  program->symbols = (jit_symbols){0};
  program->frozen = true;
  drop_sources(program);
}

static void fill(pool *p, adjit_program *empty, LLVMMemoryBufferRef bitcode, const jit_symbols *symbols,
                 const jit_annex *rest) {
  annex_copy(p, empty, rest);
  pool_check(p, jit_symbols_add_all(&empty->symbols, symbols));
  if (bitcode)
    jit_read_into(p, empty->context, &empty->module,
                  (jit_source){LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode), "the program"});
}

void program_thaw(pool *p, adjit_program *empty, const jit_annex *frozen) {
  fill(p, empty, ((const annex *)frozen)->bitcode, &((const annex *)frozen)->symbols, frozen);
}

static void copy_program(pool *p, void *context) {
  adjit_program *const *pair = context;
  const adjit_program *from = pair[0];
  if (from->frozen)
    program_thaw(p, pair[1], from->annex);
  else
    fill(p, pair[1], from->module ? jit_own_buffer(p, LLVMWriteBitcodeToMemoryBuffer(from->module)) : NULL,
         &from->symbols, from->annex);
}

adjit_status adjit_program_copy(adjit_program *program, adjit_program **copy) {
  REQUIRE_OUTPUT(copy);
  REQUIRE(program);
  adjit_program *pair[] = {program, NULL};
  TRY(adjit_program_create(program->engine, &pair[1]));
  pthread_mutex_lock(&program->lock);
  const adjit_status status = pool_run_deep(copy_program, (void *)pair);
  pthread_mutex_unlock(&program->lock);
  if (status == ADJIT_OK)
    *copy = pair[1];
  else
    adjit_program_destroy(pair[1]);
  return status;
}

typedef struct {
  adjit_program *program;
  bool freezes;
  void (*job)(pool *, jit_image *, void *);
  void *context;
  adjit_fn construct;
  LLVMMemoryBufferRef bitcode; // for the frozen program to keep
} task;

static void run_task(pool *p, void *context) {
  task *t = context;
  adjit_program *program = t->program;
  if (!program->image && !program->module)
    pool_fail(p, ADJIT_NOT_FOUND, "the program is empty; add its IR first");
  if (!program->image) {
    const marked read = markers_read(p, program);
    program->image = jit_image_create(p, read.module, &program->symbols, read.annex);
  }
  t->job(p, program->image, t->context);
  if (!t->freezes) return;
  t->construct = jit_image_constructor(p, program->image);
  t->bitcode = LLVMWriteBitcodeToMemoryBuffer(program->module);
}

static void run_constructors(void *context) { ((const task *)context)->construct(); }

static adjit_status construct(task *t) {
  const adjit_status status = jit_catch("a constructor", run_constructors, t);
  t->program->half_constructed = status != ADJIT_OK;
  return status;
}

// A frozen program's image never changes, so only the tasks that come before that exclude each other.
adjit_status program_run(adjit_program *program, program_use use, void (*job)(pool *, jit_image *, void *),
                         void *context) {
  pthread_mutex_lock(&program->lock);
  task t = {program, use == PROGRAM_FREEZE && !program->frozen, job, context, NULL, NULL};
  if (program->frozen) {
    pthread_mutex_unlock(&program->lock);
    if (program->half_constructed)
      return error_set(
          ADJIT_EXCEPTION,
          "a constructor of the program threw an exception; start afresh with adjit_program_copy");
    return pool_run_deep(run_task, &t);
  }
  adjit_status status = pool_run_deep(run_task, &t);
  if (status == ADJIT_OK && t.freezes) {
    freeze(program, t.bitcode);
    if (t.construct) status = construct(&t);
  }
  pthread_mutex_unlock(&program->lock);
  return status;
}

static void look_up(pool *p, jit_image *image, void *context) {
  jit_symbol *symbol = context;
  symbol->address = jit_image_address(p, image, symbol->name);
}

adjit_status adjit_program_lookup(adjit_program *program, const char *name, void **address) {
  REQUIRE_OUTPUT(address);
  REQUIRE(program);
  REQUIRE(name);
  jit_symbol symbol = {name, NULL};
  TRY(program_run(program, PROGRAM_FREEZE, look_up, &symbol));
  *address = symbol.address;
  return ADJIT_OK;
}
