// Makes the arguments that travel through the stack plain memory. A function with a body that is variadic or
// has `byval` parameters gives that body to a plain twin, which copies `byval` arguments itself and takes
// its variadic ones in a buffer. Direct calls go to the twin. The original keeps its address and its ABI.
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"

// The va_list of the System V ABI for x86-64. One whose registers are used up takes everything from its
// overflow area, in the front end's inline code and in the C library alike.
enum { GENERAL_OFFSET = 0, VECTOR_OFFSET = 4, OVERFLOW_AREA = 8, REGISTER_AREA = 16, LIST_BYTES = 24 };
enum { GENERAL_END = 48, VECTOR_END = 176, WORD = 8, VECTOR_REGISTER = 16 };

static bool is_variadic(LLVMValueRef function) {
  return LLVMIsFunctionVarArg(LLVMGlobalGetValueType(function));
}

static uint64_t round_up(uint64_t size, uint64_t unit) { return (size + unit - 1) / unit * unit; }

static bool needs_twin(LLVMValueRef function) {
  for (unsigned i = 0; i < LLVMCountParams(function); i++)
    if (attribute_byval_type(function, i)) return true;
  return is_variadic(function);
}

static void copy_bytes(preparer *p, LLVMValueRef to, LLVMValueRef from, uint64_t bytes) {
  LLVMBuildMemCpy(p->builder, to, 1, from, 1, LLVMConstInt(p->i64, bytes, false));
}

// What was said of a copy isn't true of the caller's memory.
static void drop_byval(LLVMValueRef function_or_call, unsigned parameters) {
  attribute_unmark(function_or_call, "memory");
  for (unsigned i = 0; i < parameters; i++)
    if (attribute_byval_type(function_or_call, i))
      PREP_DROP(function_or_call, i + 1, "byval", "align", "noalias", "readnone", "readonly", "writeonly",
                "writable", "initializes", "dead_on_return");
}

static void copy_byval_arguments(preparer *p, LLVMValueRef function, LLVMValueRef twin) {
  for (unsigned i = 0; i < LLVMCountParams(function); i++) {
    LLVMTypeRef type = attribute_byval_type(function, i);
    if (!type) continue;
    prep_before(p, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(twin)));
    const unsigned promised = attribute_byval_alignment(p->layout, function, i),
                   natural = LLVMABIAlignmentOfType(p->layout, type);
    LLVMValueRef copy = prep_slot(p->builder, type, promised);
    LLVMReplaceAllUsesWith(LLVMGetParam(twin, i), copy);
    // Without its alignment, the argument's numbers would seem to lie at any address. An entry's caller
    // promises only the type's own.
    LLVMBuildMemCpy(p->builder, copy, promised, LLVMGetParam(twin, i),
                    promised < natural ? promised : natural,
                    LLVMConstInt(p->i64, LLVMABISizeOfType(p->layout, type), false));
  }
}

static const char *twin_name(preparer *p, LLVMValueRef function) {
  return pool_format(p->pool, "%s.plain", value_name(function));
}

static LLVMValueRef make_twin(preparer *p, LLVMValueRef function) {
  LLVMTypeRef type = LLVMGlobalGetValueType(function);
  unsigned count = LLVMCountParams(function);
  LLVMTypeRef *parameters = POOL_ARRAY(p->pool, LLVMTypeRef, count + 1);
  LLVMGetParamTypes(type, parameters);
  parameters[count] = p->pointer;
  type = LLVMFunctionType(LLVMGetReturnType(type), parameters, count + is_variadic(function), false);
  LLVMValueRef twin = prep_move_body(p, function, twin_name(p, function), type);
  drop_byval(twin, count);
  copy_byval_arguments(p, function, twin);
  const LLVMLinkage linkage = LLVMGetLinkage(function); // pinned for the calls that become direct later
  if (linkage == LLVMWeakAnyLinkage || linkage == LLVMExternalLinkage) prep_pin(p, twin, linkage);
  if (!is_variadic(function)) prep_forward(p, function, twin);
  return twin;
}

// Lays a call's variadic arguments out as the stack would hold them, and returns their size. Only measures
// if `buffer` is null.
static uint64_t pack(preparer *p, LLVMValueRef call, unsigned first, LLVMValueRef buffer) {
  uint64_t end = 0;
  for (unsigned i = first; i < LLVMGetNumArgOperands(call); i++) {
    LLVMValueRef argument = LLVMGetOperand(call, i);
    LLVMTypeRef byval = attribute_byval_type(call, i), type = byval ? byval : LLVMTypeOf(argument);
    uint64_t size = LLVMABISizeOfType(p->layout, type);
    end = round_up(end, byval ? attribute_byval_alignment(p->layout, call, i)
                              : LLVMABIAlignmentOfType(p->layout, type));
    if (buffer && byval) copy_bytes(p, prep_offset(p, buffer, end), argument, size);
    if (buffer && !byval) LLVMBuildStore(p->builder, argument, prep_offset(p, buffer, end));
    end += round_up(size, WORD);
  }
  return end;
}

static void redirect(preparer *p, LLVMValueRef call, LLVMValueRef function, LLVMValueRef twin) {
  enum { WIDEST_ALIGNMENT = 64 };
  unsigned count = LLVMCountParams(function);
  LLVMValueRef *arguments = POOL_ARRAY(p->pool, LLVMValueRef, count + 1);
  for (unsigned i = 0; i < count; i++) arguments[i] = LLVMGetOperand(call, i);
  prep_before(p, call);
  if (is_variadic(function)) {
    arguments[count] =
        prep_slot(p->builder, LLVMArrayType2(p->i8, pack(p, call, count, NULL)), WIDEST_ALIGNMENT);
    pack(p, call, count, arguments[count]);
  }
  LLVMValueRef plain = prep_call_for(p, call, twin, arguments);
  prep_copy_attributes(p, call, plain, count);
  drop_byval(plain, count);
  prep_replace(call, plain);
}

static LLVMValueRef align_up(preparer *p, LLVMValueRef pointer, unsigned alignment) {
  if (alignment <= WORD) return pointer;
  LLVMValueRef address = LLVMBuildPtrToInt(p->builder, pointer, p->i64, "");
  LLVMValueRef padding = LLVMBuildAnd(p->builder, LLVMBuildNeg(p->builder, address, ""),
                                      LLVMConstInt(p->i64, alignment - 1, false), "");
  return LLVMBuildGEP2(p->builder, p->i8, pointer, &padding, 1, "");
}

// Where the next argument of a list is, which may have been started outside the module.
static LLVMValueRef advance_list(preparer *p, LLVMValueRef list, LLVMTypeRef type) {
  LLVMBuilderRef b = p->builder;
  LLVMTypeKind kind = LLVMGetTypeKind(type);
  uint64_t size = round_up(LLVMABISizeOfType(p->layout, type), WORD);
  LLVMValueRef area = prep_offset(p, list, OVERFLOW_AREA), top = LLVMBuildLoad2(b, p->pointer, area, "");
  LLVMValueRef stacked = align_up(p, top, LLVMABIAlignmentOfType(p->layout, type));
  LLVMBuildStore(b, prep_offset(p, stacked, size), area);
  if (kind == LLVMX86_FP80TypeKind || size > VECTOR_REGISTER) return stacked;

  bool general = kind == LLVMIntegerTypeKind || kind == LLVMPointerTypeKind;
  LLVMValueRef cursor = prep_offset(p, list, general ? GENERAL_OFFSET : VECTOR_OFFSET);
  LLVMValueRef used = LLVMBuildLoad2(b, p->i32, cursor, "");
  LLVMValueRef next =
      LLVMBuildAdd(b, used, LLVMConstInt(p->i32, general ? size : VECTOR_REGISTER, false), "");
  LLVMValueRef end = LLVMConstInt(p->i32, general ? GENERAL_END : VECTOR_END, false);
  LLVMValueRef fits = LLVMBuildICmp(b, LLVMIntULE, next, end, "");
  LLVMBuildStore(b, LLVMBuildSelect(b, fits, next, used, ""), cursor);
  LLVMBuildStore(b, LLVMBuildSelect(b, fits, top, prep_offset(p, stacked, size), ""), area);
  LLVMValueRef registers = LLVMBuildLoad2(b, p->pointer, prep_offset(p, list, REGISTER_AREA), "");
  return LLVMBuildSelect(b, fits, LLVMBuildGEP2(b, p->i8, registers, &used, 1, ""), stacked, "");
}

// Only twins are left to start lists, and their last parameter is the buffer.
static LLVMValueRef lower_list_operation(preparer *p, LLVMValueRef inst) {
  LLVMBuilderRef b = p->builder;
  if (LLVMIsAVAArgInst(inst))
    return LLVMBuildLoad2(b, LLVMTypeOf(inst), advance_list(p, LLVMGetOperand(inst, 0), LLVMTypeOf(inst)),
                          "");
  if (!prep_calls_prefixed(inst, "llvm.va_start llvm.va_copy llvm.va_end")) return NULL;
  LLVMValueRef list = LLVMGetOperand(inst, 0), buffer = LLVMGetLastParam(prep_function_of(inst));
  if (prep_calls_prefixed(inst, "llvm.va_copy")) copy_bytes(p, list, LLVMGetOperand(inst, 1), LIST_BYTES);
  if (!prep_calls_prefixed(inst, "llvm.va_start")) return inst;
  LLVMBuildStore(b, LLVMConstInt(p->i32, GENERAL_END, false), prep_offset(p, list, GENERAL_OFFSET));
  LLVMBuildStore(b, LLVMConstInt(p->i32, VECTOR_END, false), prep_offset(p, list, VECTOR_OFFSET));
  LLVMBuildStore(b, buffer, prep_offset(p, list, OVERFLOW_AREA));
  return LLVMBuildStore(b, buffer, prep_offset(p, list, REGISTER_AREA));
}

// A variadic function is left as a declaration, so its address must be the program's.
static void retire(preparer *p, LLVMValueRef function) {
  if (!is_variadic(function) || LLVMGetLinkage(function) == LLVMExternalLinkage) return;
  if (LLVMGetLinkage(function) == LLVMInternalLinkage && LLVMGetFirstUse(function))
    pool_fail(p->pool, ADJIT_NOT_DIFFERENTIABLE,
              "cannot differentiate '%s': it is variadic and its address is taken; call it by name",
              value_name(function));
  LLVMSetLinkage(function, LLVMExternalLinkage);
}

bool prep_lower_arguments(preparer *p) {
  bool changed = false;
  for (LLVMValueRef function = LLVMGetFirstFunction(p->module); function;
       function = LLVMGetNextFunction(function)) {
    if (!needs_twin(function)) continue;
    value_list calls = prep_calls_of(p, function);
    LLVMValueRef twin = LLVMGetNamedFunction(p->module, twin_name(p, function));
    if (!twin && !LLVMIsDeclaration(function)) twin = make_twin(p, function);
    if (!twin) continue;
    VEC_EACH (call, calls) redirect(p, call, function, twin);
    retire(p, function);
    changed |= calls.count > 0;
  }
  return prep_rewrite(p, lower_list_operation) || changed;
}
