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
  jit_frozen_release(program->frozen);
  jit_extras_release(program->extras);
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
      program->is_frozen
          ? error_set(ADJIT_FROZEN,
                      "the program was frozen when it was first compiled or "
                      "looked up; add everything before that, or change a copy from adjit_program_copy")
          : pool_run_deep(job, context);
  if (status == ADJIT_OK) {
    jit_frozen_release(program->frozen);
    program->frozen = NULL;
  }
  pthread_mutex_unlock(&program->lock);
  return status;
}

static void add_module(pool *p, void *context) {
  const addition *added = context;
  jit_source source = added->path ? jit_read_file(p, added->path) : added->source;
  const adjit_options *options = &added->program->engine->options;
  if (options->helper == HELPER_ALWAYS || (options->helper == HELPER_FOR_FILES && added->was_stored))
    source = jit_read_in_helper(p, source, options->helper == HELPER_ALWAYS);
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
  program_extras *kept = (program_extras *)program->extras;
  kept->bitcode = bitcode;
  kept->symbols = program->symbols;
  program->symbols = (jit_symbols){0};
  program->is_frozen = true;
  drop_sources(program);
}

static void fill(pool *p, adjit_program *empty, LLVMMemoryBufferRef bitcode, const jit_symbols *symbols,
                 const jit_extras *rest) {
  extras_copy(p, empty, rest);
  pool_check(p, jit_symbols_add_all(&empty->symbols, symbols));
  if (bitcode)
    jit_read_into(p, empty->context, &empty->module,
                  (jit_source){LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode), "the program"});
}

void program_thaw(pool *p, adjit_program *empty, const jit_extras *extras) {
  fill(p, empty, ((const program_extras *)extras)->bitcode, &((const program_extras *)extras)->symbols,
       extras);
}

static void copy_program(pool *p, void *context) {
  adjit_program *const *pair = context;
  const adjit_program *from = pair[0];
  if (from->is_frozen)
    program_thaw(p, pair[1], from->extras);
  else
    fill(p, pair[1], from->module ? jit_own_buffer(p, LLVMWriteBitcodeToMemoryBuffer(from->module)) : NULL,
         &from->symbols, from->extras);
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
  void (*job)(pool *, jit_frozen_program *, void *);
  void *context;
  adjit_fn construct;
  LLVMMemoryBufferRef bitcode; // for the frozen program to keep
} task;

static void run_task(pool *p, void *context) {
  task *t = context;
  adjit_program *program = t->program;
  if (!program->frozen && !program->module)
    pool_fail(p, ADJIT_NOT_FOUND, "the program is empty; add its IR first");
  if (!program->frozen) {
    const enzyme_program read = enzyme_read_markers(p, program);
    program->frozen = jit_frozen_create(p, read.module, &program->symbols, read.extras);
  }
  t->job(p, program->frozen, t->context);
  if (!t->freezes) return;
  t->construct = jit_frozen_constructor(p, program->frozen);
  t->bitcode = LLVMWriteBitcodeToMemoryBuffer(program->module);
}

static void run_constructors(void *context) { ((const task *)context)->construct(); }

static adjit_status construct(task *t) {
  const adjit_status status = jit_catch("a constructor", run_constructors, t);
  t->program->half_constructed = status != ADJIT_OK;
  return status;
}

// Once a program is frozen it never changes, so only the tasks that come before that exclude each other.
adjit_status program_run(adjit_program *program, program_use use,
                         void (*job)(pool *, jit_frozen_program *, void *), void *context) {
  pthread_mutex_lock(&program->lock);
  task t = {program, use == PROGRAM_FREEZE && !program->is_frozen, job, context, NULL, NULL};
  if (program->is_frozen) {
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

static void look_up(pool *p, jit_frozen_program *frozen, void *context) {
  jit_symbol *symbol = context;
  symbol->address = jit_frozen_address(p, frozen, symbol->name);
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
