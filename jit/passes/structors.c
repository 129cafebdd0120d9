// A module's constructors and destructors, which LLVM lists in two arrays.
#include "jit/passes/passes.h"

#include <llvm-c/Comdat.h>
#include <stdlib.h>

typedef struct {
  uint64_t priority;
  size_t position;
  LLVMValueRef function;
  LLVMValueRef subject; // the variable that it belongs to, and is discarded with; may be null
} structor;
typedef VEC(structor) structors;

static int by_priority(const void *left, const void *right) {
  const structor *a = left;
  const structor *b = right;
  if (a->priority != b->priority) return a->priority < b->priority ? -1 : 1;
  return a->position < b->position ? -1 : 1;
}

static structors list_structors(pool *p, LLVMModuleRef module, const char *name) {
  structors all = {0};
  LLVMValueRef array = LLVMGetNamedGlobal(module, name);
  LLVMValueRef items = array ? LLVMGetInitializer(array) : NULL;
  for (int i = 0; items && LLVMIsAConstantArray(items) && i < LLVMGetNumOperands(items); i++) {
    LLVMValueRef item = LLVMGetOperand(items, (unsigned)i);
    if (!LLVMIsAConstantStruct(item) || !LLVMIsAConstantInt(LLVMGetOperand(item, 0))) continue;
    structor found = {LLVMConstIntGetZExtValue(LLVMGetOperand(item, 0)), all.count, LLVMGetOperand(item, 1),
                      LLVMIsAGlobalObject(LLVMGetAggregateElement(item, 2))};
    if (!LLVMIsNull(found.function)) VEC_PUSH(p, all, found);
  }
  if (all.count) qsort(all.at, all.count, sizeof *all.at, by_priority);
  return all;
}

static LLVMValueRef register_at_exit(pool *p, LLVMBuilderRef builder, LLVMModuleRef module,
                                     LLVMValueRef call) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMValueRef handle = LLVMGetNamedGlobal(module, "__dso_handle");
  if (!handle) handle = LLVMAddGlobal(module, LLVMInt8TypeInContext(context), "__dso_handle");
  LLVMValueRef arguments[] = {call, LLVMConstNull(LLVMTypeOf(handle)), handle};
  return value_build_call(p, builder, "__cxa_atexit", LLVMInt32TypeInContext(context), arguments, 3);
}

static void gather_constructors(pool *p, LLVMModuleRef module) {
  structors constructors = list_structors(p, module, "llvm.global_ctors");
  structors destructors = list_structors(p, module, "llvm.global_dtors");
  if (!constructors.count && !destructors.count) return;
  LLVMBuilderRef builder = jit_builder(p, module);
  LLVMTypeRef type = LLVMGlobalGetValueType(jit_start_procedure(builder, module, JIT_CONSTRUCT));
  VEC_EACH (destructor, destructors) register_at_exit(p, builder, module, destructor.function);
  VEC_EACH (constructor, constructors) LLVMBuildCall2(builder, type, constructor.function, NULL, 0, "");
  LLVMBuildRetVoid(builder);
}

// glibc links this function into each library, so that its handlers end with that library.
static void define_atexit(pool *p, LLVMModuleRef module) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
  LLVMValueRef function = LLVMGetNamedFunction(module, "atexit");
  if (!function || !LLVMIsDeclaration(function) ||
      LLVMGlobalGetValueType(function) !=
          LLVMFunctionType(LLVMInt32TypeInContext(context), &pointer, 1, false))
    return;
  LLVMGlobalClearMetadata(function); // a declaration's debug information is invalid on a body
  LLVMBuilderRef builder = jit_builder(p, module);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, ""));
  LLVMBuildRet(builder, register_at_exit(p, builder, module, LLVMGetParam(function, 0)));
}

void jit_gather_structors(pool *p, LLVMModuleRef module) {
  gather_constructors(p, module);
  define_atexit(p, module);
}

// Linkers sort the sections by the priorities in their names, and put those without one last.
static void place(pool *p, LLVMModuleRef module, const char *list, const char *section) {
  structors all = list_structors(p, module, list);
  VEC_EACH (s, all) {
    if (s.subject &&
        (LLVMIsDeclaration(s.subject) || LLVMGetLinkage(s.subject) == LLVMAvailableExternallyLinkage))
      continue;
    LLVMValueRef entry = LLVMAddGlobal(module, LLVMTypeOf(s.function), "adjit.structor");
    LLVMSetInitializer(entry, s.function);
    LLVMSetLinkage(entry, LLVMPrivateLinkage);
    LLVMSetAlignment(entry, sizeof(void *));
    LLVMSetSection(entry, s.priority == JIT_DEFAULT_PRIORITY
                              ? section
                              : pool_format(p, "%s.%05u", section, (unsigned)s.priority));
    if (s.subject) LLVMSetComdat(entry, LLVMGetComdat(s.subject));
  }
  jit_delete_global(LLVMGetNamedGlobal(module, list));
}

// Through the C API, LLVM would write `.ctors` and `.dtors`, which only GNU's linkers still convert.
void jit_place_structors(pool *p, LLVMModuleRef module) {
  place(p, module, "llvm.global_ctors", ".init_array");
  place(p, module, "llvm.global_dtors", ".fini_array");
}
