// Each call of C's maths library or of one of LLVM's maths intrinsics becomes an intrinsic that the chips
// have an exact instruction for, a call of the vendor's library, or a few of those.
#include "base/llvm/attributes.h"
#include "base/text.h"
#include "gpu/target/target.h"

#include <llvm-c/BitReader.h>
#include <string.h>

// Intrinsics that stay. Those that have a name in C are reached from there too.
static const char native[] =
    "fabs copysign sqrt fma fmuladd floor ceil trunc rint nearbyint roundeven minnum "
    "maxnum minimum maximum minimumnum maximumnum is.fpclass";
// The operands of the rest: f is the function's floating type and i an int.
static const struct {
  const char *operands, *names;
} shapes[] = {{"f",
               "exp exp2 exp10 expm1 log log2 log10 log1p logb ilogb cbrt sin cos tan asin acos atan sinh "
               "cosh tanh asinh acosh atanh sinpi cospi tanpi erf erfc lgamma tgamma j0 j1 y0 y1 round "
               "lround llround lrint llrint canonicalize arithmetic.fence "
               "fabs sqrt floor ceil trunc rint nearbyint roundeven"},
              {"ff", "pow atan2 hypot fmod remainder fdim nextafter copysign minnum maxnum minimum maximum "
                     "minimumnum maximumnum"},
              {"fff", "fma"},
              {"fi", "ldexp powi"}};
static const char *const synonyms[][2] = {
    {"fmin", "minnum"},      {"fmax", "maxnum"},      {"fminimum_num", "minimumnum"},
    {"fminimum", "minimum"}, {"fmaximum", "maximum"}, {"fmaximum_num", "maximumnum"},
    {"gamma", "lgamma"},     {"drem", "remainder"},   {"scalbn", "ldexp"}};

typedef struct {
  const gpu_job *job;
  LLVMBuilderRef builder;
  LLVMModuleRef library; // read when it is first needed
  LLVMValueRef at;       // the instruction that is being replaced
} lowering;

static const char *operands_of(const char *name) {
  for (size_t i = 0; i < COUNT_OF(shapes); i++)
    if (text_list_has(shapes[i].names, ' ', name)) return shapes[i].operands;
  return NULL;
}

bool gpu_is_maths_intrinsic(const char *name) {
  return text_list_has(native, ' ', name) || operands_of(name);
}

static bool is_float(LLVMTypeRef type) {
  LLVMTypeKind kind = LLVMGetTypeKind(type);
  return kind == LLVMDoubleTypeKind || kind == LLVMFloatTypeKind || kind == LLVMHalfTypeKind ||
         kind == LLVMBFloatTypeKind;
}

static bool gives_integer(const char *name) {
  return text_list_has("ilogb lround llround lrint llrint", ' ', name);
}

// The floating type of a call with those operands, or null if it has others.
static LLVMTypeRef precision(LLVMValueRef call, const char *name, const char *operands) {
  if (!operands || LLVMGetNumArgOperands(call) != strlen(operands)) return NULL;
  LLVMTypeRef real = LLVMTypeOf(LLVMGetOperand(call, 0)), result = LLVMTypeOf(call);
  for (unsigned i = 0; operands[i]; i++) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(call, i));
    if (operands[i] == 'f' ? type != real : type != LLVMInt32TypeInContext(LLVMGetTypeContext(type)))
      return NULL;
  }
  bool fits = gives_integer(name) ? LLVMGetTypeKind(result) == LLVMIntegerTypeKind : result == real;
  return fits && is_float(real) ? real : NULL;
}

// The name in our tables of the function of C's that is called, or null.
static const char *c_function(pool *p, LLVMValueRef call) {
  const char *full = value_name(LLVMGetCalledValue(call));
  size_t length = strlen(full), finite = strlen("_finite");
  if (text_starts_with(full, "__") && length > finite + 2 && strcmp(full + length - finite, "_finite") == 0) {
    full += 2;
    length -= finite + 2;
  }
  for (size_t single = 0; single <= (length && full[length - 1] == 'f'); single++) {
    const char *name = pool_format(p, "%.*s", (int)(length - single), full);
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
      if (strcmp(name, synonyms[i][0]) == 0) name = synonyms[i][1];
    LLVMTypeRef real = precision(call, name, operands_of(name));
    if (real && LLVMGetTypeKind(real) == (single ? LLVMFloatTypeKind : LLVMDoubleTypeKind)) return name;
  }
  return NULL;
}

void gpu_purify_maths(const gpu_job *job) {
  value_list calls = jit_calls(job->pool, job->module);
  VEC_EACH (call, calls) {
    if (text_starts_with(value_name(LLVMGetCalledValue(call)), "adjit_device_"))
      attribute_mark(call, "convergent");
    if (c_function(job->pool, call)) attribute_make_pure(call);
  }
}

static void dispose_library(void *context) {
  const lowering *l = context;
  if (l->library) LLVMDisposeModule(l->library);
}

// Bodies are read only when they are linked.
static LLVMModuleRef library(lowering *l) {
  if (l->library) return l->library;
  pool *p = l->job->pool;
  const gpu_need *need = &l->job->target->maths;
  const char *path = gpu_find_file(p, need);
  if (!path) pool_check(p, gpu_missing(need));
  LLVMMemoryBufferRef bytes = NULL;
  char *message = NULL;
  if (LLVMCreateMemoryBufferWithContentsOfFile(path, &bytes, &message))
    pool_fail(p, ADJIT_NO_DEVICE, "cannot read %s at '%s': %s", need->name, path,
              jit_own_message(p, message));
  if (!LLVMGetBitcodeModuleInContext2(LLVMGetModuleContext(l->job->module), bytes, &l->library))
    return l->library;
  jit_own_buffer(p, bytes);
  const char *fault = jit_take_diagnostic(p);
  pool_fail(p, ADJIT_NO_DEVICE, "cannot read %s at '%s': %s", need->name, path, fault ? fault : "");
}

static LLVMValueRef call_library(lowering *l, const char *name, LLVMValueRef *arguments, unsigned count,
                                 LLVMTypeRef real) {
  pool *p = l->job->pool;
  const char *symbol = l->job->target->maths_name(p, name, LLVMGetTypeKind(real) == LLVMFloatTypeKind);
  LLVMValueRef function = LLVMGetNamedFunction(library(l), symbol);
  if (!function) gpu_refuse(l->job, l->at, pool_format(p, "calls %s", name));
  return value_build_call(p, l->builder, symbol, LLVMGetReturnType(LLVMGlobalGetValueType(function)),
                          arguments, count);
}

static LLVMValueRef call_intrinsic(lowering *l, const char *name, LLVMValueRef *arguments, unsigned count,
                                   LLVMTypeRef real) {
  const char *full =
      pool_format(l->job->pool, "llvm.%s.f%d", name, LLVMGetTypeKind(real) == LLVMFloatTypeKind ? 32 : 64);
  return value_build_call(l->job->pool, l->builder, full, real, arguments, count);
}

// `real` is float or double.
static LLVMValueRef apply(lowering *l, const char *name, LLVMValueRef *arguments, unsigned count,
                          LLVMTypeRef real) {
  if (text_list_has(native, ' ', name)) return call_intrinsic(l, name, arguments, count, real);
  if (text_list_has("canonicalize arithmetic.fence", ' ', name)) return arguments[0];
  if (strcmp(name, "tanpi") == 0)
    return LLVMBuildFDiv(l->builder, apply(l, "sinpi", arguments, 1, real),
                         apply(l, "cospi", arguments, 1, real), "");
  if (*name == 'l' && gives_integer(name)) {
    LLVMValueRef whole = apply(l, name + strspn(name, "l"), arguments, 1, real);
    return LLVMBuildFreeze(l->builder, LLVMBuildFPToSI(l->builder, whole, LLVMTypeOf(l->at), ""), "");
  }
  return call_library(l, name, arguments, count, real);
}

// The 16-bit formats are computed as floats.
static void replace(lowering *l, const char *name, unsigned count, LLVMTypeRef real) {
  LLVMTypeRef wide =
      LLVMGetTypeKind(real) == LLVMDoubleTypeKind ? real : LLVMFloatTypeInContext(LLVMGetTypeContext(real));
  LLVMPositionBuilderBefore(l->builder, l->at);
  LLVMValueRef arguments[3] = {0};
  for (unsigned i = 0; i < count; i++) {
    arguments[i] = LLVMGetOperand(l->at, i);
    if (LLVMTypeOf(arguments[i]) == real) arguments[i] = LLVMBuildFPCast(l->builder, arguments[i], wide, "");
  }
  LLVMValueRef result = apply(l, name, arguments, count, wide);
  result = gives_integer(name) ? LLVMBuildIntCast2(l->builder, result, LLVMTypeOf(l->at), true, "")
                               : LLVMBuildFPCast(l->builder, result, real, "");
  LLVMReplaceAllUsesWith(l->at, result);
  LLVMInstructionEraseFromParent(l->at);
}

static void lower_call(lowering *l, LLVMValueRef call) {
  pool *p = l->job->pool;
  const char *callee = value_name(LLVMGetCalledValue(call));
  const char *name = gpu_intrinsic_name(p, LLVMGetCalledValue(call));
  if (name && (!operands_of(name) || text_list_has(native, ' ', name))) return;
  if (text_list_has(
          "adjit_device_thread adjit_device_threads adjit_device_exit adjit_device_add adjit_device_addf",
          ' ', callee))
    return;
  if (!name) name = c_function(p, call);
  LLVMTypeRef real = name ? precision(call, name, operands_of(name)) : NULL;
  if (!real) gpu_refuse(l->job, call, pool_format(p, "calls %s", callee));
  replace(l, name, LLVMGetNumArgOperands(call), real);
}

void gpu_link_maths(const gpu_job *job) {
  lowering *l = POOL_NEW(job->pool, lowering);
  *l = (lowering){.job = job, .builder = jit_builder(job->pool, job->module)};
  pool_defer(job->pool, dispose_library, l);
  value_list all = value_instructions(job->pool, LLVMGetNamedFunction(job->module, GPU_KERNEL));
  VEC_EACH (instruction, all) {
    l->at = instruction;
    if (LLVMIsACallInst(instruction))
      lower_call(l, instruction);
    else if (LLVMGetInstructionOpcode(instruction) == LLVMFRem)
      replace(l, "fmod", 2, LLVMTypeOf(instruction));
  }
  LLVMModuleRef used = l->library;
  l->library = NULL;
  if (used) gpu_link(job, used);
}
