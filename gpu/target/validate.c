// The GPUs' back ends abort on much that the verifier accepts, so only what is known to work gets through.
#include "base/text.h"
#include "gpu/target/target.h"

#include <string.h>

// Those that are dropped, or that both back ends select or expand. The maths has its own list.
static const char portable[] =
    "assume expect expect.with.probability donothing sideeffect experimental.noalias.scope.decl "
    "lifetime.start "
    "lifetime.end invariant.start invariant.end launder.invariant.group strip.invariant.group is.constant "
    "objectsize trap ptrmask memcpy memcpy.inline memmove memset memset.inline "
    "abs smin smax umin umax scmp ucmp ctpop ctlz cttz bswap bitreverse fshl fshr "
    "sadd.sat ssub.sat uadd.sat usub.sat sshl.sat ushl.sat fptosi.sat fptoui.sat "
    "sadd.with.overflow ssub.with.overflow smul.with.overflow uadd.with.overflow usub.with.overflow "
    "umul.with.overflow masked.load masked.store masked.gather masked.scatter "
    "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor "
    "vector.reduce.smin vector.reduce.smax vector.reduce.umin vector.reduce.umax vector.reduce.fadd "
    "vector.reduce.fmul vector.reduce.fmin vector.reduce.fmax vector.reduce.fminimum vector.reduce.fmaximum";

// Hints that mean nothing on a device.
static const char needless[] = "prefetch stacksave stackrestore fake.use var.annotation";

typedef struct {
  const gpu_job *job;
  LLVMTargetDataRef layout; // the chip's
  map sound;                // types, and constants
  map open;                 // the variables whose values we are inside
  LLVMValueRef instruction; // where we are
} validator;

void gpu_refuse(const gpu_job *job, LLVMValueRef instruction, const char *what) {
  const char *line = value_place(job->pool, instruction);
  const char *place = line ? pool_format(job->pool, " (%s)", line) : "";
  pool_fail(job->pool, ADJIT_NOT_DIFFERENTIABLE,
            "'%s'%s %s, which %s can't do; write it another way, or use the cpu device", job->function, place,
            what, job->chip);
}

const char *gpu_intrinsic_name(pool *p, LLVMValueRef callee) {
  unsigned id = LLVMIsAFunction(callee) ? LLVMGetIntrinsicID(callee) : 0;
  size_t length = 0, prefix = strlen("llvm.");
  const char *name = id ? LLVMIntrinsicGetName(id, &length) : NULL;
  return name ? pool_format(p, "%.*s", (int)(length - prefix), name + prefix) : NULL;
}

static _Noreturn void refuse(const validator *s, const char *what) {
  gpu_refuse(s->job, s->instruction, what);
}

static bool first_visit(validator *s, void *thing) {
  if (map_get(&s->sound, thing)) return false;
  map_put(s->job->pool, &s->sound, thing, thing);
  return true;
}

static void validate_type(validator *s, LLVMTypeRef type) {
  if (!first_visit(s, type)) return;
  pool *p = s->job->pool;
  switch (LLVMGetTypeKind(type)) {
  case LLVMX86_FP80TypeKind: refuse(s, "uses long double");
  case LLVMPointerTypeKind:
    if (LLVMGetPointerAddressSpace(type) == 0) return;
    __attribute__((fallthrough));
  case LLVMFP128TypeKind:
  case LLVMPPC_FP128TypeKind:
  case LLVMX86_AMXTypeKind:
  case LLVMScalableVectorTypeKind:
  case LLVMTargetExtTypeKind: refuse(s, pool_format(p, "uses the type %s", jit_type_text(p, type)));
  default: break;
  }
  unsigned count = LLVMGetNumContainedTypes(type);
  LLVMTypeRef *parts = POOL_ARRAY(p, LLVMTypeRef, count);
  LLVMGetSubtypes(type, parts);
  for (unsigned i = 0; i < count; i++) validate_type(s, parts[i]);
}

// The kernel shares memory with the host, but its offsets will be computed anew for the chip.
static void validate_layout(const validator *s, LLVMTypeRef type) {
  LLVMTargetDataRef host = LLVMGetModuleDataLayout(s->job->module);
  const bool is_struct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
  bool same = LLVMABISizeOfType(host, type) == LLVMABISizeOfType(s->layout, type);
  for (unsigned i = 0; is_struct && i < LLVMCountStructElementTypes(type); i++) {
    validate_layout(s, LLVMStructGetTypeAtIndex(type, i));
    same &= LLVMOffsetOfElement(host, type, i) == LLVMOffsetOfElement(s->layout, type, i);
  }
  if (LLVMGetTypeKind(type) == LLVMArrayTypeKind) validate_layout(s, LLVMGetElementType(type));
  if (!same)
    refuse(s,
           pool_format(s->job->pool, "needs %s laid out as on the host", jit_type_text(s->job->pool, type)));
}

static void validate_value(validator *s, LLVMValueRef value) {
  pool *p = s->job->pool;
  validate_type(s, LLVMTypeOf(value));
  if (map_get(&s->open, value))
    refuse(s, pool_format(p, "uses '%s', a constant that leads back to itself", value_name(value)));
  if (!LLVMIsAConstant(value) || !first_visit(s, value)) return;
  if (LLVMIsABlockAddress(value)) refuse(s, "takes the address of a label");
  if (LLVMIsAGlobalValue(value) && (!LLVMIsAGlobalVariable(value) || LLVMIsDeclaration(value)))
    refuse(s, pool_format(p, "uses the address of the host's '%s'", value_name(value)));
  if (LLVMIsAGlobalVariable(value)) validate_layout(s, LLVMGlobalGetValueType(value));
  map_put(p, &s->open, value, LLVMIsAGlobalVariable(value));
  for (int i = 0; i < LLVMGetNumOperands(value); i++) validate_value(s, LLVMGetOperand(value, (unsigned)i));
  map_put(p, &s->open, value, NULL);
}

static LLVMTypeRef element_of(LLVMValueRef value) { return value_lane_type(LLVMTypeOf(value)); }

// Between a float and an integer. The wide ones would be calls of the compiler's runtime.
static void validate_conversion(const validator *s) {
  LLVMTypeRef from = element_of(LLVMGetOperand(s->instruction, 0)), to = element_of(s->instruction);
  unsigned bits = LLVMGetIntTypeWidth(LLVMGetTypeKind(to) == LLVMIntegerTypeKind ? to : from);
  pool *p = s->job->pool;
  if (bits > 64 || (bits == 1 && LLVMGetTypeKind(from) == LLVMBFloatTypeKind))
    refuse(s, pool_format(p, "converts %s to %s", jit_type_text(p, from), jit_type_text(p, to)));
}

// Returns whether the call is of any use.
static bool validate_call(validator *s, LLVMValueRef call) {
  pool *p = s->job->pool;
  LLVMValueRef callee = LLVMGetCalledValue(call);
  if (LLVMIsAInlineAsm(callee)) refuse(s, "uses inline assembly");
  if (!LLVMIsAFunction(callee)) refuse(s, "calls through a pointer");
  const char *name = gpu_intrinsic_name(p, callee);
  if (name && text_list_has(needless, ' ', name)) return false;
  if (name ? !text_list_has(portable, ' ', name) && !gpu_is_maths_intrinsic(name)
           : text_starts_with(value_name(callee), "llvm."))
    refuse(s, pool_format(p, "calls %s", value_name(callee)));
  if (name && text_list_has("fptosi.sat fptoui.sat lround llround lrint llrint", ' ', name))
    validate_conversion(s);
  return true;
}

// Threads pass each other nothing, so they need no ordering, and some orderings and scopes can't be selected.
static void relax(LLVMValueRef atomic) {
  LLVMSetAtomicSingleThread(atomic, false);
  if (LLVMIsAAtomicCmpXchgInst(atomic)) {
    LLVMSetCmpXchgSuccessOrdering(atomic, LLVMAtomicOrderingMonotonic);
    LLVMSetCmpXchgFailureOrdering(atomic, LLVMAtomicOrderingMonotonic);
  } else {
    LLVMSetOrdering(atomic, LLVMAtomicOrderingMonotonic);
  }
}

static void validate_atomic(const validator *s, LLVMTypeRef type) {
  unsigned long long size = LLVMStoreSizeOfType(LLVMGetModuleDataLayout(s->job->module), type);
  if (size > 8 || LLVMGetTypeKind(type) == LLVMVectorTypeKind)
    refuse(s, pool_format(s->job->pool, "uses an atomic %s", jit_type_text(s->job->pool, type)));
  if (LLVMGetAlignment(s->instruction) < size) refuse(s, "uses an atomic that isn't aligned");
  relax(s->instruction);
}

static void validate_access(const validator *s, LLVMTypeRef type) {
  validate_layout(s, type);
  if (LLVMGetOrdering(s->instruction) != LLVMAtomicOrderingNotAtomic) validate_atomic(s, type);
}

static void validate_operation(validator *s, LLVMValueRef i) {
  switch (LLVMGetInstructionOpcode(i)) {
  case LLVMAlloca:
    validate_type(s, LLVMGetAllocatedType(i));
    validate_layout(s, LLVMGetAllocatedType(i));
    if (!LLVMIsAConstantInt(LLVMGetOperand(i, 0)))
      refuse(s, "has an array whose length is known only at run time");
    break;
  case LLVMGetElementPtr: validate_layout(s, LLVMGetGEPSourceElementType(i)); break;
  case LLVMLoad: validate_access(s, LLVMTypeOf(i)); break;
  case LLVMStore: validate_access(s, LLVMTypeOf(LLVMGetOperand(i, 0))); break;
  case LLVMFPToSI:
  case LLVMFPToUI:
  case LLVMSIToFP:
  case LLVMUIToFP: validate_conversion(s); break;

  case LLVMAtomicRMW:
  case LLVMAtomicCmpXchg: validate_atomic(s, LLVMTypeOf(LLVMGetOperand(i, 1))); break;
  case LLVMInvoke:
  case LLVMLandingPad:
  case LLVMResume: refuse(s, "handles exceptions");
  case LLVMCallBr: refuse(s, "uses inline assembly");
  case LLVMIndirectBr: refuse(s, "jumps through a pointer");
  case LLVMVAArg: refuse(s, "reads variable arguments");
  default: break;
  }
}

static void validate_instruction(validator *s, LLVMValueRef instruction) {
  s->instruction = instruction;
  bool is_call = LLVMIsACallInst(instruction);
  if (is_call ? !validate_call(s, instruction) : LLVMIsAFenceInst(instruction) != NULL) {
    if (LLVMGetFirstUse(instruction))
      LLVMReplaceAllUsesWith(instruction, LLVMConstNull(LLVMTypeOf(instruction)));
    LLVMInstructionEraseFromParent(instruction);
    return;
  }
  validate_operation(s, instruction);
  validate_type(s, LLVMTypeOf(instruction));
  for (int i = 0; i < LLVMGetNumOperands(instruction) - is_call; i++)
    validate_value(s, LLVMGetOperand(instruction, (unsigned)i));
}

void gpu_validate(const gpu_job *job, LLVMTargetDataRef layout) {
  validator s = {.job = job, .layout = layout};
  size_t length = 0;
  LLVMGetModuleInlineAsm(job->module, &length);
  if (length) refuse(&s, "comes with assembly outside any function");
  LLVMValueRef kernel = LLVMGetNamedFunction(job->module, GPU_KERNEL);
  value_list all = value_instructions(job->pool, kernel);
  VEC_EACH (instruction, all) validate_instruction(&s, instruction);
  // Whatever the kernel doesn't reach hasn't been validated, and must go.
  value_list globals = jit_globals(job->pool, job->module);
  VEC_EACH (global, globals)
    if (global != kernel && !LLVMIsDeclaration(global)) LLVMSetLinkage(global, LLVMInternalLinkage);
}
