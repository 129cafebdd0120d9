#include "jit/link/linker.h"

#include "jit/link/debuggers.h"
#include "jit/llvm/host.h"

#include <llvm-c/LLJIT.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct jit_loaded {
  jit_unit next, *link;
  LLVMOrcResourceTrackerRef tracker;
  jit_debug_entry *debug_entry;
};

struct jit_linker {
  LLVMOrcLLJITRef orc;
  void *(*resolve)(void *, const char *);
  void *context;
  jit_unit units;
  uint32_t serial;
  jit_symbols bound; // during a load
  char fault[1024];  // the first since the latest load began
};

// Only this reporter learns why a link failed, and the default one prints it.
static void note_fault(void *context, LLVMErrorRef error) {
  jit_linker *linker = context;
  if (!error) return;
  char *message = LLVMGetErrorMessage(error);
  if (!*linker->fault) (void)snprintf(linker->fault, sizeof linker->fault, "%s", message);
  LLVMDisposeErrorMessage(message);
}

static LLVMErrorRef generate(LLVMOrcDefinitionGeneratorRef generator, void *context,
                             LLVMOrcLookupStateRef *state, LLVMOrcLookupKind kind, LLVMOrcJITDylibRef library,
                             LLVMOrcJITDylibLookupFlags flags, LLVMOrcCLookupSet wanted, size_t count) {
  (void)generator, (void)state, (void)kind, (void)flags;
  const jit_linker *linker = context;
  for (size_t i = 0; i < count; i++) {
    const char *name = LLVMOrcSymbolStringPoolEntryStr(wanted[i].Name);
    void *address = jit_symbols_find(&linker->bound, name);
    if (!address) address = linker->resolve(linker->context, name);
    if (!address) continue;
    LLVMOrcRetainSymbolStringPoolEntry(wanted[i].Name);
    LLVMOrcCSymbolMapPair symbol = {wanted[i].Name,
                                    {(uintptr_t)address, {LLVMJITSymbolGenericFlagsExported, 0}}};
    LLVMOrcMaterializationUnitRef definition = LLVMOrcAbsoluteSymbols(&symbol, 1);
    LLVMErrorRef error = LLVMOrcJITDylibDefine(library, definition);
    if (!error) continue;
    LLVMOrcDisposeMaterializationUnit(definition);
    return error;
  }
  return NULL;
}

jit_linker *jit_linker_create(pool *p, void *(*resolve)(void *, const char *), void *context) {
  jit_linker *linker = pool_require(p, calloc(1, sizeof *linker));
  linker->resolve = resolve;
  linker->context = context;
  // ORC only links, so it needn't probe the CPU, which would be half the cost of a hit in the cache.
  LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
  LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
      builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(jit_host_plain_machine()));
  LLVMErrorRef error = LLVMOrcCreateLLJIT(&linker->orc, builder);
  if (error) {
    free(linker);
    jit_check(p, error, "starting its JIT");
    return NULL;
  }
  LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(linker->orc), note_fault, linker);
  LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(linker->orc),
                              LLVMOrcCreateCustomCAPIDefinitionGenerator(generate, linker, NULL));
  return linker;
}

static void remove_unit(jit_linker *linker, jit_unit unit) {
  jit_debuggers_remove(unit->debug_entry);
  note_fault(linker, LLVMOrcResourceTrackerRemove(unit->tracker));
  LLVMOrcReleaseResourceTracker(unit->tracker);
  free(unit);
}

void jit_linker_destroy(jit_linker *linker) {
  if (!linker) return;
  for (jit_unit unit = linker->units, next = NULL; unit; unit = next) {
    next = unit->next;
    remove_unit(linker, unit);
  }
  note_fault(linker, LLVMOrcDisposeLLJIT(linker->orc));
  free(linker);
}

static jit_unit add_unit(pool *p, jit_linker *linker) {
  jit_unit unit = pool_require(p, malloc(sizeof *unit));
  *unit = (struct jit_loaded){linker->units, &linker->units,
                              LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(linker->orc)),
                              NULL};
  if (unit->next) unit->next->link = &unit->next;
  return linker->units = unit;
}

static jit_names fill_serials(pool *p, jit_object *object, jit_names names, uint32_t serial) {
  jit_fill_serials(object->strings, object->string_bytes, serial);
  jit_names filled = {0};
  VEC_EACH (name, names) {
    char *copy = pool_format(p, "%s", name);
    jit_fill_serials(copy, strlen(copy), serial);
    VEC_PUSH(p, filled, copy);
  }
  return filled;
}

// What the generator defined belongs to the library's default tracker, and the next object may bind the same
// names otherwise. ORC hands that tracker out without a reference.
static void forget_generated(jit_linker *linker) {
  note_fault(linker, LLVMOrcResourceTrackerRemove(
                         LLVMOrcJITDylibGetDefaultResourceTracker(LLVMOrcLLJITGetMainJITDylib(linker->orc))));
  linker->bound = (jit_symbols){0};
}

jit_unit jit_linker_load(pool *p, jit_linker *linker, jit_object *object, jit_symbols bound, jit_names names,
                         void **addresses) {
  names = fill_serials(p, object, names, linker->serial++);
  jit_unit unit = add_unit(p, linker);
  LLVMMemoryBufferRef copy = LLVMCreateMemoryBufferWithMemoryRangeCopy(object->bytes, object->size, "adjit");
  *linker->fault = '\0';
  linker->bound = bound;
  note_fault(linker, LLVMOrcLLJITAddObjectFileWithRT(linker->orc, unit->tracker, copy));
  for (size_t i = 0; i < names.count && !*linker->fault; i++) {
    LLVMOrcExecutorAddress address = 0;
    note_fault(linker, LLVMOrcLLJITLookup(linker->orc, &address, names.at[i]));
    addresses[i] = (void *)address; // NOLINT(performance-no-int-to-ptr): the executor is this process
  }
  forget_generated(linker);
  if (*linker->fault) {
    jit_linker_unload(linker, unit);
    pool_fail(p, strstr(linker->fault, "Symbols not found") ? ADJIT_NOT_FOUND : ADJIT_INVALID_IR,
              "the compiled code doesn't link: %s", linker->fault);
  }
  unit->debug_entry = jit_debuggers_add(object, names, addresses);
  return unit;
}

void jit_linker_unload(jit_linker *linker, jit_unit unit) {
  *unit->link = unit->next;
  if (unit->next) unit->next->link = unit->link;
  remove_unit(linker, unit);
  LLVMOrcSymbolStringPoolClearDeadEntries(
      LLVMOrcExecutionSessionGetSymbolStringPool(LLVMOrcLLJITGetExecutionSession(linker->orc)));
}
