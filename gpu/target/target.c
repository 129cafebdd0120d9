// No pass of LLVM's turns the host's IR into a device's.
#include "gpu/target/target.h"
#include "base/llvm/attributes.h"
#include "base/llvm/dispose.h"
#include "base/text.h"
#include "jit/passes/passes.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>

#include <string.h>

gpu_bytes gpu_copy_bytes(pool *p, const void *start, size_t size) {
  return (gpu_bytes){memcpy(pool_alloc(p, size + 1, 1), start, size), size};
}

LLVMMetadataRef gpu_metadata_number(const gpu_job *job, unsigned value) {
  LLVMTypeRef word = LLVMInt32TypeInContext(LLVMGetModuleContext(job->module));
  return LLVMValueAsMetadata(LLVMConstInt(word, value, false));
}

void gpu_always_inline(LLVMValueRef function) {
  if (LLVMIsDeclaration(function)) return;
  attribute_unmark(function, "noinline");
  attribute_mark(function, "alwaysinline");
}

LLVMModuleRef gpu_parse(const gpu_job *job, const char *ir) {
  LLVMMemoryBufferRef text =
      jit_own_buffer(job->pool, LLVMCreateMemoryBufferWithMemoryRange(ir, strlen(ir), "device", true));
  LLVMModuleRef module = NULL;
  char *message = NULL;
  if (LLVMParseIRInContext2(LLVMGetModuleContext(job->module), text, &module, &message))
    pool_fail(job->pool, ADJIT_INTERNAL_ERROR, "%s", jit_own_message(job->pool, message));
  return module;
}

void gpu_link(const gpu_job *job, LLVMModuleRef library) {
  LLVMSetTarget(library, LLVMGetTarget(job->module));
  LLVMSetDataLayout(library, LLVMGetDataLayoutStr(job->module));
  for (LLVMValueRef f = LLVMGetFirstFunction(library); f; f = LLVMGetNextFunction(f))
    if (!LLVMIsDeclaration(f) && LLVMGetLinkage(f) == LLVMExternalLinkage)
      LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
  if (!LLVMLinkModules2(job->module, library)) return;
  const char *fault = jit_take_diagnostic(job->pool);
  pool_fail(job->pool, ADJIT_INTERNAL_ERROR, "cannot link code for %s: %s", job->chip, fault ? fault : "");
}

bool gpu_can_compile_for(const gpu_chip *chip) {
  unsigned major = 0;
  LLVMGetVersion(&major, NULL, NULL);
  return major >= chip->llvm;
}

const gpu_chip *gpu_find_chip(pool *p, const gpu_chip *chips, size_t count, const char *name) {
  const char *known = "";
  for (const gpu_chip *chip = chips; chip < chips + count; chip++) {
    if (!gpu_can_compile_for(chip)) continue;
    if (strcmp(chip->name, name) == 0) return chip;
    known = pool_format(p, "%s %s", known, chip->name);
  }
  pool_fail(p, ADJIT_INVALID_ARGUMENT, "unknown chip '%s'; this vendor's are%s", name, known);
}

void gpu_initialise(const gpu_target *target) { pthread_once(target->initialised, target->initialise); }

static LLVMTargetMachineRef create_machine(const gpu_job *job) {
  gpu_initialise(job->target);
  LLVMTargetRef target = NULL;
  char *message = NULL;
  bool missing = LLVMGetTargetFromTriple(job->target->triple, &target, &message);
  if (missing) pool_fail(job->pool, ADJIT_INTERNAL_ERROR, "%s", jit_own_message(job->pool, message));
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(target, job->target->triple, job->chip, job->features,
                              LLVMCodeGenLevelAggressive, LLVMRelocPIC, LLVMCodeModelDefault);
  pool_defer(job->pool, dispose_machine, machine);
  return machine;
}

static LLVMTargetDataRef layout_of(const gpu_job *job, LLVMTargetMachineRef machine) {
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  pool_defer(job->pool, dispose_layout, layout);
  return layout;
}

static void adopt_layout(const gpu_job *job, LLVMTargetMachineRef machine) {
  LLVMSetModuleDataLayout(job->module, layout_of(job, machine));
  LLVMSetTarget(job->module, job->target->triple);
}

static void move_lifetime_marker(pool *p, LLVMBuilderRef builder, LLVMValueRef user, LLVMValueRef slot) {
  const char *name = LLVMIsACallInst(user) ? gpu_intrinsic_name(p, LLVMGetCalledValue(user)) : NULL;
  if (!name || !text_starts_with(name, "lifetime.")) return;
  LLVMPositionBuilderBefore(builder, user);
  const unsigned count = LLVMGetNumArgOperands(user); // an older LLVM has a size first
  LLVMValueRef arguments[] = {count == 1 ? slot : LLVMGetOperand(user, 0), slot};
  value_build_call(p, builder,
                   pool_format(p, "llvm.%s.p%u", name, LLVMGetPointerAddressSpace(LLVMTypeOf(slot))),
                   LLVMTypeOf(user), arguments, count);
  LLVMInstructionEraseFromParent(user);
}

// The builder takes the stack's address space from the layout.
static void move_allocas(const gpu_job *job, LLVMValueRef function) {
  LLVMBuilderRef builder = jit_builder(job->pool, job->module);
  value_list all = value_instructions(job->pool, function), slots = {0};
  VEC_EACH (instruction, all)
    if (LLVMIsAAllocaInst(instruction)) VEC_PUSH(job->pool, slots, instruction);
  VEC_EACH (old, slots) {
    LLVMPositionBuilderBefore(builder, old);
    LLVMValueRef slot = LLVMBuildArrayAlloca(builder, LLVMGetAllocatedType(old), LLVMGetOperand(old, 0), "");
    LLVMSetAlignment(slot, LLVMGetAlignment(old));
    LLVMValueRef generic = LLVMBuildPointerCast(builder, slot, LLVMTypeOf(old), "");
    value_list users = value_users(job->pool, old);
    VEC_EACH (user, users) move_lifetime_marker(job->pool, builder, user, slot);
    LLVMReplaceAllUsesWith(old, generic);
    LLVMInstructionEraseFromParent(old);
  }
}

// The new ones have plain names, as PTX allows few characters.
static void move_constants(const gpu_job *job) {
  value_list all = jit_globals(job->pool, job->module);
  VEC_EACH_INDEXED (old, i, all) {
    if (!LLVMIsAGlobalVariable(old)) continue;
    LLVMValueRef moved =
        LLVMAddGlobalInAddressSpace(job->module, LLVMGlobalGetValueType(old),
                                    pool_format(job->pool, "adjit_table_%zu", i), GPU_GLOBAL_SPACE);
    LLVMSetInitializer(moved, LLVMGetInitializer(old));
    LLVMSetGlobalConstant(moved, LLVMIsGlobalConstant(old));
    LLVMSetAlignment(moved, LLVMGetAlignment(old));
    LLVMReplaceAllUsesWith(old, LLVMConstAddrSpaceCast(moved, LLVMTypeOf(old)));
    LLVMDeleteGlobal(old);
  }
}

// Gives the body to a function whose pointers are known to be global, and which has none of the host's
// attributes.
static LLVMValueRef make_entry(const gpu_job *job, LLVMValueRef old) {
  pool *p = job->pool;
  LLVMContextRef context = LLVMGetModuleContext(job->module);
  unsigned count = LLVMCountParams(old);
  LLVMTypeRef *types = POOL_ARRAY(p, LLVMTypeRef, count);
  LLVMGetParamTypes(LLVMGlobalGetValueType(old), types);
  for (unsigned i = 0; i < count; i++)
    if (LLVMGetTypeKind(types[i]) == LLVMPointerTypeKind)
      types[i] = LLVMPointerTypeInContext(context, GPU_GLOBAL_SPACE);
  jit_rename(old, "");
  LLVMValueRef kernel = LLVMAddFunction(
      job->module, GPU_KERNEL, LLVMFunctionType(LLVMVoidTypeInContext(context), types, count, false));
  LLVMSetFunctionCallConv(kernel, job->target->convention);
  for (LLVMBasicBlockRef block; (block = LLVMGetFirstBasicBlock(old));) {
    LLVMRemoveBasicBlockFromParent(block);
    LLVMAppendExistingBasicBlock(kernel, block);
  }
  LLVMBuilderRef builder = jit_builder(p, job->module);
  LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(kernel)));
  for (unsigned i = 0; i < count; i++) {
    LLVMValueRef was = LLVMGetParam(old, i), is = LLVMGetParam(kernel, i);
    attribute_copy(p, old, i + 1, kernel, i + 1);
    LLVMReplaceAllUsesWith(
        was, types[i] == LLVMTypeOf(was) ? is : LLVMBuildPointerCast(builder, is, LLVMTypeOf(was), ""));
  }
  LLVMDeleteFunction(old);
  return kernel;
}

// What was linked in must be for this chip, or it won't be inlined.
static void make_private(const gpu_job *job, LLVMValueRef kernel) {
  static const char *const foreign[] = {"target-cpu", "target-features"};
  value_list all = jit_globals(job->pool, job->module);
  VEC_EACH (global, all) {
    if (LLVMIsDeclaration(global) || LLVMGetLinkage(global) == LLVMAppendingLinkage) continue;
    LLVMSetComdat(global, NULL);
    if (global != kernel) LLVMSetLinkage(global, LLVMInternalLinkage);
    for (size_t i = 0; LLVMIsAFunction(global) && i < COUNT_OF(foreign); i++)
      attribute_drop_text(global, foreign[i]);
  }
}

static gpu_bytes emit(const gpu_job *job, LLVMTargetMachineRef machine) {
  char *message = NULL;
  LLVMMemoryBufferRef output = NULL;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, job->module, job->target->output, &message, &output))
    pool_fail(job->pool, ADJIT_INTERNAL_ERROR, "cannot generate code: %s",
              jit_own_message(job->pool, message));
  jit_own_buffer(job->pool, output);
  const char *fault = jit_take_diagnostic(job->pool);
  if (fault) gpu_refuse(job, NULL, pool_format(job->pool, "needs what LLVM rejects (%s)", fault));
  return gpu_copy_bytes(job->pool, LLVMGetBufferStart(output), LLVMGetBufferSize(output));
}

gpu_bytes gpu_emit(const gpu_job *job) {
  LLVMTargetMachineRef machine = create_machine(job);
  adopt_layout(job, machine);
  return emit(job, machine);
}

// NVIDIA's back end crashes on a masked pointer whose address space has been inferred.
static void expand_pointer_masks(const gpu_job *job) {
  LLVMBuilderRef b = jit_builder(job->pool, job->module);
  const value_list calls = jit_calls(job->pool, job->module);
  VEC_EACH (call, calls) {
    const char *name = gpu_intrinsic_name(job->pool, LLVMGetCalledValue(call));
    if (!name || strcmp(name, "ptrmask") != 0) continue;
    LLVMPositionBuilderBefore(b, call);
    LLVMValueRef pointer = LLVMGetOperand(call, 0), mask = LLVMGetOperand(call, 1),
                 address = LLVMBuildPtrToInt(b, pointer, LLVMTypeOf(mask), ""),
                 change = LLVMBuildSub(b, LLVMBuildAnd(b, address, mask, ""), address, "");
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetModuleContext(job->module));
    LLVMReplaceAllUsesWith(call, LLVMBuildGEP2(b, byte, pointer, &change, 1, ""));
    LLVMInstructionEraseFromParent(call);
  }
}

// While a maths function is still one call, it can be folded, hoisted and merged with its like.
#define SIMPLIFY                                                                                             \
  "function(scalarizer,sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"                  \
  "loop-mssa(licm),gvn,adce),globaldce"

gpu_bytes gpu_translate(const gpu_job *job) {
  pool *p = job->pool;
  LLVMTargetMachineRef machine = create_machine(job);
  gpu_validate(job, layout_of(job, machine));
  gpu_purify_maths(job);
  jit_run_passes(p, job->module, SIMPLIFY, NULL);
  expand_pointer_masks(job);
  adopt_layout(job, machine);
  move_constants(job);
  move_allocas(job, LLVMGetNamedFunction(job->module, GPU_KERNEL));
  gpu_link_maths(job);
  LLVMStripModuleDebugInfo(job->module);
  LLVMValueRef kernel = make_entry(job, LLVMGetNamedFunction(job->module, GPU_KERNEL));
  gpu_link_primitives(job);
  job->target->finish(job, kernel);
  make_private(job, kernel);
  const char *fault = jit_verify(p, job->module);
  if (fault) pool_fail(p, ADJIT_INTERNAL_ERROR, "the kernel for %s is invalid: %s", job->chip, fault);
  jit_run_passes(p, job->module, "always-inline,function(infer-address-spaces),default<O3>", machine);
  jit_work_around_fma(p, job->module);
  return emit(job, machine);
}
