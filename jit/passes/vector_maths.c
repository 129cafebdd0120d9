// glibc's vector functions err by up to 4 ulp, so only calls with the `afn` flag get them.
#include "base/llvm/attributes.h"
#include "base/text.h"
#include "jit/llvm/host.h"
#include "jit/passes/passes.h"

#include <string.h>

static const char functions[] =
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 "
    "expm1 hypot log log10 log1p log2 pow sin sinh tan tanh";
static const char keeper[] = "llvm.compiler.used";

// A call of one of those functions, on scalars or on vectors.
typedef struct {
  const char *name; // libm's, or null for any other call
  LLVMTypeRef scalar;
  unsigned bits, arity;
} maths_call;

static maths_call recognise(pool *p, LLVMValueRef call) {
  LLVMValueRef callee = LLVMGetCalledValue(call);
  maths_call none = {0};
  if (!LLVMIsACallInst(call) || !LLVMIsAFunction(callee) || !LLVMIsDeclaration(callee)) return none;
  LLVMTypeRef type = LLVMTypeOf(call);
  LLVMTypeRef scalar = LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
  bool single = LLVMGetTypeKind(scalar) == LLVMFloatTypeKind;
  if (!single && LLVMGetTypeKind(scalar) != LLVMDoubleTypeKind) return none;
  unsigned arity = LLVMGetNumArgOperands(call);
  for (unsigned i = 0; i < arity; i++)
    if (LLVMTypeOf(LLVMGetOperand(call, i)) != type) return none;

  const char *name = value_name(callee);
  bool intrinsic = text_starts_with(name, "llvm.");
  name += intrinsic ? strlen("llvm.") : 0;
  int length = intrinsic ? (int)strcspn(name, ".") : (int)strlen(name) - single;
  const char *base = pool_format(p, "%.*s", length, name);
  const char *libm = pool_format(p, "%s%s", base, single ? "f" : "");
  if (arity < 1 || arity > 2 || !text_list_has(functions, ' ', base) ||
      (!intrinsic && strcmp(libm, name) != 0))
    return none;
  return (maths_call){libm, scalar, single ? 32 : 64, arity};
}

static maths_call recognise_approximate(pool *p, LLVMValueRef call) {
  bool approximate =
      LLVMCanValueUseFastMathFlags(call) && LLVMGetFastMathFlags(call) & LLVMFastMathApproxFunc;
  return approximate ? recognise(p, call) : (maths_call){0};
}

void jit_allow_vector_maths(pool *p, LLVMModuleRef module) {
  bool reads_errno = LLVMGetNamedFunction(module, "__errno_location"); // which no vector function sets
  value_list calls = jit_calls(p, module);
  VEC_EACH (call, calls) {
    if (!recognise(p, call).name) continue;
    LLVMSetFastMathFlags(call, LLVMGetFastMathFlags(call) | LLVMFastMathApproxFunc);
    if (!reads_errno) attribute_mark(call, "memory");
  }
}

// Declares libmvec's function for that many lanes. Null if this machine has none.
static LLVMValueRef variant(pool *p, LLVMModuleRef module, maths_call maths, unsigned lanes) {
  char isa = jit_host_vector_isa(lanes * maths.bits);
  if (!isa) return NULL;
  const char *name = pool_format(p, "_ZGV%cN%u%.*s_%s", isa, lanes, (int)maths.arity, "vv", maths.name);
  LLVMTypeRef vectors[] = {LLVMVectorType(maths.scalar, lanes), LLVMVectorType(maths.scalar, lanes)};
  LLVMTypeRef type = LLVMFunctionType(vectors[0], vectors, maths.arity, false);
  LLVMValueRef function = LLVMGetNamedFunction(module, name);
  if (function) return LLVMGlobalGetValueType(function) == type ? function : NULL;
  if (!jit_process_symbol(name)) return NULL;
  function = LLVMAddFunction(module, name, type);
  attribute_make_pure(function);
  return function;
}

static void offer(pool *p, LLVMModuleRef module, LLVMValueRef call, maths_call maths) {
  const char *list = "";
  for (unsigned lanes = 2; lanes <= 16; lanes *= 2) {
    LLVMValueRef function = variant(p, module, maths, lanes);
    if (function)
      list = pool_format(p, "%s%s_ZGV_LLVM_N%u%.*s_%s(%s)", list, *list ? "," : "", lanes, (int)maths.arity,
                         "vv", value_name(LLVMGetCalledValue(call)), value_name(function));
  }
  if (*list) attribute_set_text(call, "vector-function-abi-variant", list);
}

// Nothing refers to a variant until a loop is vectorised, and by then it would have been deleted.
static void keep_variants(pool *p, LLVMModuleRef module) {
  value_list variants = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (text_starts_with(value_name(f), "_ZGV")) VEC_PUSH(p, variants, f);
  jit_delete_global(LLVMGetNamedGlobal(module, keeper));
  if (!variants.count) return;
  LLVMValueRef items = LLVMConstArray2(LLVMTypeOf(variants.at[0]), variants.at, variants.count);
  LLVMValueRef array = LLVMAddGlobal(module, LLVMTypeOf(items), keeper);
  LLVMSetInitializer(array, items);
  LLVMSetLinkage(array, LLVMAppendingLinkage);
  LLVMSetSection(array, "llvm.metadata");
}

void jit_offer_vector_maths(pool *p, LLVMModuleRef module) {
  value_list calls = jit_calls(p, module);
  VEC_EACH (call, calls) {
    maths_call maths = recognise_approximate(p, call);
    if (maths.name && LLVMTypeOf(call) == maths.scalar) offer(p, module, call, maths);
  }
  keep_variants(p, module);
}

static LLVMValueRef lanes_from(pool *p, LLVMContextRef llvm, unsigned first, unsigned count) {
  LLVMValueRef *numbers = POOL_ARRAY(p, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++)
    numbers[i] = LLVMConstInt(LLVMInt32TypeInContext(llvm), first + i, false);
  return LLVMConstVector(numbers, count);
}

// Of `count` lanes from `first`, which `function` takes all at once or in halves.
static LLVMValueRef call_in_parts(pool *p, LLVMBuilderRef b, LLVMValueRef call, LLVMValueRef function,
                                  unsigned first, unsigned count) {
  LLVMTypeRef type = LLVMGlobalGetValueType(function);
  LLVMContextRef llvm = LLVMGetTypeContext(type);
  LLVMValueRef parts[2];
  if (LLVMGetVectorSize(LLVMGetReturnType(type)) < count) {
    for (unsigned i = 0; i < 2; i++)
      parts[i] = call_in_parts(p, b, call, function, first + (i * count / 2), count / 2);
    return LLVMBuildShuffleVector(b, parts[0], parts[1], lanes_from(p, llvm, 0, count), "");
  }
  for (unsigned i = 0; i < LLVMCountParamTypes(type); i++)
    parts[i] = LLVMBuildShuffleVector(b, LLVMGetOperand(call, i), LLVMGetPoison(LLVMTypeOf(call)),
                                      lanes_from(p, llvm, first, count), "");
  return LLVMBuildCall2(b, type, function, parts, LLVMCountParamTypes(type), "");
}

// The code generator would make a scalar call for each lane of a vector intrinsic.
void jit_finish_vector_maths(pool *p, LLVMModuleRef module) {
  jit_delete_global(LLVMGetNamedGlobal(module, keeper));
  LLVMBuilderRef b = jit_builder(p, module);
  value_list calls = jit_calls(p, module);
  VEC_EACH (call, calls) {
    maths_call maths = recognise_approximate(p, call);
    if (!maths.name || LLVMTypeOf(call) == maths.scalar) continue;
    const unsigned all = LLVMGetVectorSize(LLVMTypeOf(call));
    LLVMValueRef function = variant(p, module, maths, all);
    for (unsigned lanes = all; !function && lanes % 2 == 0;) function = variant(p, module, maths, lanes /= 2);
    if (!function) continue;
    LLVMPositionBuilderBefore(b, call);
    LLVMReplaceAllUsesWith(call, call_in_parts(p, b, call, function, 0, all));
    LLVMInstructionEraseFromParent(call);
  }
}
