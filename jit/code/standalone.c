#include "jit/code/standalone.h"

#include "base/text.h"
#include "jit/llvm/host.h"
#include "jit/passes/emit.h"
#include "jit/passes/passes.h"

#include <llvm-c/BitWriter.h>

static bool is_exported(LLVMValueRef global) {
  return !LLVMIsDeclaration(global) && LLVMGetLinkage(global) == LLVMExternalLinkage;
}

// What the program kept to itself is hidden behind a name that only the same program's objects have.
static void make_weak(pool *p, const jit_frozen_program *frozen, LLVMValueRef global, bool is_public) {
  LLVMSetLinkage(global, LLVMWeakAnyLinkage);
  if (is_public) return;
  jit_rename(global, pool_format(p, "%s.%.16s", value_name(global),
                                 jit_digest_digits(jit_frozen_digest(frozen)).text));
  LLVMSetVisibility(global, LLVMHiddenVisibility);
}

// Each of a program's objects starts its constructors, and the first to do so runs them.
static void construct_once(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module,
                           LLVMValueRef construct) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef truth = LLVMInt1TypeInContext(context);
  LLVMValueRef done = LLVMAddGlobal(module, truth, "adjit.constructed");
  LLVMSetInitializer(done, LLVMConstNull(truth));
  make_weak(p, frozen, done, false);

  LLVMBuilderRef builder = jit_builder(p, module);
  LLVMValueRef start = jit_start_procedure(builder, module, "adjit.start");
  LLVMSetLinkage(start, LLVMInternalLinkage);
  LLVMBasicBlockRef first = LLVMAppendBasicBlockInContext(context, start, "");
  LLVMBasicBlockRef end = LLVMAppendBasicBlockInContext(context, start, "");
  LLVMBuildCondBr(builder, LLVMBuildLoad2(builder, truth, done, ""), end, first);
  LLVMPositionBuilderAtEnd(builder, first);
  LLVMBuildStore(builder, LLVMConstAllOnes(truth), done);
  LLVMBuildCall2(builder, LLVMGlobalGetValueType(construct), construct, NULL, 0, "");
  LLVMBuildBr(builder, end);
  LLVMPositionBuilderAtEnd(builder, end);
  LLVMBuildRetVoid(builder);

  LLVMValueRef fields[] = {LLVMConstInt(LLVMInt32TypeInContext(context), JIT_DEFAULT_PRIORITY, false), start,
                           LLVMConstNull(LLVMTypeOf(start))};
  LLVMValueRef item = LLVMConstStructInContext(context, fields, COUNT_OF(fields), false);
  LLVMValueRef items = LLVMConstArray2(LLVMTypeOf(item), &item, 1);
  LLVMValueRef array = LLVMAddGlobal(module, LLVMTypeOf(items), "llvm.global_ctors");
  LLVMSetInitializer(array, items);
  LLVMSetLinkage(array, LLVMAppendingLinkage);
}

static jit_names shared_things(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module) {
  jit_names names = {0};
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all)
    if (jit_frozen_sharing(frozen, value_name(global)) != JIT_UNSHARED)
      VEC_PUSH(p, names, pool_format(p, "%s", value_name(global)));
  return names;
}

static void add_shared_things(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module) {
  jit_names roots = shared_things(p, frozen, module);
  const char *name = JIT_CONSTRUCT;
  if (jit_frozen_sharing(frozen, name) != JIT_UNSHARED) VEC_PUSH(p, roots, name);
  if (!roots.count) return;
  LLVMModuleRef shared = jit_frozen_extract(p, frozen, roots);
  jit_names names = shared_things(p, frozen, shared);
  jit_skip_cold_code(p, shared, roots);
  jit_optimise(p, shared, jit_host_machine(p), names, JIT_FOR_EXPORT);
  jit_link_into(p, module, jit_read_beside(p, module, LLVMWriteBitcodeToMemoryBuffer(shared)));
  LLVMValueRef construct = LLVMGetNamedFunction(module, JIT_CONSTRUCT);
  if (construct) construct_once(p, frozen, module, construct);
  VEC_EACH (name, names)
    make_weak(p, frozen, jit_find_global(module, name), jit_frozen_sharing(frozen, name) == JIT_PUBLIC);
}

void jit_make_standalone(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module, jit_names exports) {
  jit_delete_global(LLVMGetNamedGlobal(module, JIT_CALLBACKS));
  jit_skip_cold_code(p, module, exports);
  jit_optimise(p, module, jit_host_machine(p), exports, JIT_FOR_EXPORT);
  add_shared_things(p, frozen, module);
}

void jit_publish(pool *p, LLVMValueRef global, const char *name) {
  LLVMValueRef holder = jit_find_global(LLVMGetGlobalParent(global), name);
  if (holder && !value_is_static(holder))
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "the exported code already uses a symbol '%s'; choose another name",
              name);
  if (holder) jit_rename(holder, pool_format(p, "%s" JIT_LOCAL_SUFFIX, name));
  jit_rename(global, name);
  LLVMSetLinkage(global, LLVMExternalLinkage);
}

void jit_link_runtime(pool *p, LLVMModuleRef module, const char *prefix) {
#define AS_ROW(ending, function) {ending, "adjit." #function},
  static const char *const wanted[][2] = {JIT_RUNTIME_EXPORTS(AS_ROW)};
  LLVMModuleRef runtime =
      jit_read_beside(p, module,
                      LLVMCreateMemoryBufferWithMemoryRange((const char *)jit_runtime_bitcode,
                                                            jit_runtime_bitcode_size, "runtime", false));
  jit_names names = {0};
  value_list all = jit_globals(p, runtime);
  VEC_EACH (global, all) {
    if (!is_exported(global)) continue;
    // The program may have a function of the same name.
    if (!text_starts_with(value_name(global), "adjit_"))
      jit_rename(global, pool_format(p, "adjit.%s", value_name(global)));
    LLVMValueRef own = jit_find_global(module, value_name(global));
    if (own && !LLVMIsDeclaration(own))
      LLVMSetLinkage(global, LLVMInternalLinkage);
    else
      VEC_PUSH(p, names, pool_format(p, "%s", value_name(global)));
  }
  jit_link_into(p, module, runtime);
  VEC_EACH (name, names) LLVMSetLinkage(jit_find_global(module, name), LLVMInternalLinkage);
  for (size_t i = 0; prefix && i < COUNT_OF(wanted); i++)
    jit_publish(p, LLVMGetNamedFunction(module, wanted[i][1]), pool_format(p, "%s_%s", prefix, wanted[i][0]));
  jit_run_passes(p, module, "globaldce", NULL);
}
