// Writes out, lane by lane, the generic vector operations that aren't element-wise arithmetic: reductions,
// lanes chosen at run time, vectors of addresses, masked memory and the calls of vector maths libraries. The
// intrinsics that return two results become calls of libm, which have models.
#include "ad/prepare/passes.h"
#include "base/text.h"

#include <string.h>

static const struct {
  const char *name;
  LLVMOpcode opcode;
  const char *intrinsic;
} reductions[] = {
    {"fadd.", LLVMFAdd, NULL},
    {"fmul.", LLVMFMul, NULL},
    {"add.", LLVMAdd, NULL},
    {"mul.", LLVMMul, NULL},
    {"and.", LLVMAnd, NULL},
    {"or.", LLVMOr, NULL},
    {"xor.", LLVMXor, NULL},
    {"smax.", LLVMCall, "llvm.smax"},
    {"smin.", LLVMCall, "llvm.smin"},
    {"umax.", LLVMCall, "llvm.umax"},
    {"umin.", LLVMCall, "llvm.umin"},
    {"fmax.", LLVMCall, "llvm.maxnum"},
    {"fmin.", LLVMCall, "llvm.minnum"},
    {"fmaximum.", LLVMCall, "llvm.maximum"},
    {"fminimum.", LLVMCall, "llvm.minimum"},
};

static LLVMValueRef with_flags(LLVMValueRef value, LLVMValueRef original) {
  if (LLVMIsAInstruction(value) && LLVMCanValueUseFastMathFlags(value) &&
      LLVMCanValueUseFastMathFlags(original))
    LLVMSetFastMathFlags(value, LLVMGetFastMathFlags(original));
  return value;
}

// From the left, which is the order of a strict sum and as good as any for the others.
static LLVMValueRef reduce(preparer *p, LLVMValueRef call, const char *kind) {
  size_t row = 0;
  while (row < COUNT_OF(reductions) && !text_starts_with(kind, reductions[row].name)) row++;
  if (row == COUNT_OF(reductions)) return NULL;
  unsigned has_start = LLVMGetNumArgOperands(call) - 1;
  LLVMValueRef vector = LLVMGetOperand(call, has_start), total = prep_lane(p, LLVMGetOperand(call, 0), 0);
  for (unsigned i = !has_start; i < prep_lane_count(LLVMTypeOf(vector)); i++) {
    LLVMValueRef pair[] = {total, prep_lane(p, vector, i)};
    total = reductions[row].intrinsic
                ? prep_call_intrinsic(p, reductions[row].intrinsic, pair, 2)
                : LLVMBuildBinOp(p->builder, reductions[row].opcode, pair[0], pair[1], "");
    with_flags(total, call);
  }
  return total;
}

static LLVMValueRef *operand_lanes(preparer *p, LLVMValueRef instruction, unsigned count, unsigned lane) {
  LLVMValueRef *operands = POOL_ARRAY(p->pool, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++) operands[i] = prep_lane(p, LLVMGetOperand(instruction, i), lane);
  return operands;
}

// The name is _ZGV, a letter for the processor, N for no mask, the lanes, a v for each vector, _ and the
// scalar function's name.
static LLVMValueRef call_each_lane(preparer *p, LLVMValueRef call, const char *name) {
  unsigned count = LLVMGetNumArgOperands(call);
  LLVMTypeRef type = LLVMTypeOf(call);
  if (!name[0] || name[1] != 'N' || LLVMGetTypeKind(type) != LLVMVectorTypeKind) return NULL;
  name += 2 + strspn(name + 2, "0123456789");
  if (strspn(name, "v") != count || name[count] != '_') return NULL;
  for (unsigned i = 0; i < count; i++)
    if (LLVMTypeOf(LLVMGetOperand(call, i)) != type) return NULL;
  LLVMValueRef result = LLVMGetPoison(type);
  for (unsigned i = 0; i < prep_lane_count(type); i++) {
    LLVMValueRef lane =
        prep_call_named(p, name + count + 1, value_lane_type(type), operand_lanes(p, call, count, i), count);
    result = prep_with_lane(p, result, i, with_flags(prep_pure(lane), call));
  }
  return result;
}

static const char *libm_suffix(LLVMTypeRef type) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMFloatTypeKind: return "f";
  case LLVMDoubleTypeKind: return "";
  case LLVMX86_FP80TypeKind: return "l";
  default: return NULL;
  }
}

static LLVMValueRef pair_of(preparer *p, LLVMValueRef call, LLVMValueRef first, LLVMValueRef second) {
  LLVMValueRef pair = LLVMBuildInsertValue(p->builder, LLVMGetPoison(LLVMTypeOf(call)), first, 0, "");
  return LLVMBuildInsertValue(p->builder, pair, second, 1, "");
}

static LLVMValueRef sine_and_cosine(preparer *p, LLVMValueRef call) {
  LLVMValueRef angle = LLVMGetOperand(call, 0);
  LLVMValueRef sine = with_flags(prep_call_intrinsic(p, "llvm.sin", &angle, 1), call);
  return pair_of(p, call, sine, with_flags(prep_call_intrinsic(p, "llvm.cos", &angle, 1), call));
}

// libm returns the first result and stores the second.
static LLVMValueRef split_number(preparer *p, LLVMValueRef call, const char *function) {
  LLVMValueRef number = LLVMGetOperand(call, 0), first = number;
  LLVMValueRef second = LLVMGetPoison(LLVMStructGetTypeAtIndex(LLVMTypeOf(call), 1));
  LLVMTypeRef type = value_lane_type(LLVMTypeOf(number)), stored = value_lane_type(LLVMTypeOf(second));
  if (!libm_suffix(type) || (stored != type && stored != p->i32)) return NULL;
  const char *name = pool_format(p->pool, "%s%s", function, libm_suffix(type));
  for (unsigned i = 0; i < prep_lane_count(LLVMTypeOf(number)); i++) {
    LLVMValueRef arguments[] = {prep_lane(p, number, i), prep_slot(p, stored, 0)};
    first = prep_with_lane(p, first, i, prep_call_named(p, name, type, arguments, 2));
    second = prep_with_lane(p, second, i, LLVMBuildLoad2(p->builder, stored, arguments[1], ""));
  }
  return pair_of(p, call, first, second);
}

static LLVMValueRef lower_call(preparer *p, LLVMValueRef call, const char *name) {
  if (text_skip(&name, "llvm.vector.reduce.")) return reduce(p, call, name);
  if (text_skip(&name, "_ZGV")) return call_each_lane(p, call, name);
  if (text_starts_with(name, "llvm.sincos.")) return sine_and_cosine(p, call);
  if (text_starts_with(name, "llvm.modf.")) return split_number(p, call, "modf");
  if (text_starts_with(name, "llvm.frexp.")) return split_number(p, call, "frexp");
  return NULL;
}

static LLVMValueRef insert_anywhere(preparer *p, LLVMValueRef insertion) {
  LLVMValueRef vector = LLVMGetOperand(insertion, 0), result = vector;
  LLVMValueRef index = LLVMBuildIntCast2(p->builder, LLVMGetOperand(insertion, 2), p->i64, false, "");
  for (unsigned i = 0; i < prep_lane_count(LLVMTypeOf(vector)); i++) {
    LLVMValueRef here = LLVMBuildICmp(p->builder, LLVMIntEQ, index, LLVMConstInt(p->i64, i, false), "");
    LLVMValueRef lane =
        LLVMBuildSelect(p->builder, here, LLVMGetOperand(insertion, 1), prep_lane(p, vector, i), "");
    result = prep_with_lane(p, result, i, lane);
  }
  return result;
}

static LLVMValueRef address_each_lane(preparer *p, LLVMValueRef addresses) {
  unsigned count = (unsigned)LLVMGetNumOperands(addresses);
  LLVMValueRef result = LLVMGetPoison(LLVMTypeOf(addresses));
  for (unsigned i = 0; i < prep_lane_count(LLVMTypeOf(addresses)); i++) {
    LLVMValueRef *operands = operand_lanes(p, addresses, count, i);
    LLVMValueRef address =
        LLVMBuildGEPWithNoWrapFlags(p->builder, LLVMGetGEPSourceElementType(addresses), operands[0],
                                    operands + 1, count - 1, "", LLVMGEPGetNoWrapFlags(addresses));
    result = prep_with_lane(p, result, i, address);
  }
  return result;
}

static bool has_vector_type(LLVMValueRef value) {
  return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind;
}

// Null if the instruction stays.
static LLVMValueRef lower(preparer *p, LLVMValueRef instruction) {
  prep_before(p, instruction);
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMCall: {
    LLVMValueRef callee = prep_callee(instruction);
    return callee && LLVMIsDeclaration(callee) ? lower_call(p, instruction, value_name(callee)) : NULL;
  }
  case LLVMExtractElement: {
    LLVMValueRef vector = LLVMGetOperand(instruction, 0), index = LLVMGetOperand(instruction, 1);
    if (LLVMIsAConstantInt(index) || !has_vector_type(vector)) return NULL;
    return prep_pick_lane(p, vector, index, 0, prep_lane_count(LLVMTypeOf(vector)));
  }
  case LLVMInsertElement:
    if (LLVMIsAConstantInt(LLVMGetOperand(instruction, 2)) || !has_vector_type(instruction)) return NULL;
    return insert_anywhere(p, instruction);
  case LLVMGetElementPtr: return has_vector_type(instruction) ? address_each_lane(p, instruction) : NULL;
  default: return NULL;
  }
}

bool prep_lower_vectors(preparer *p) {
  bool changed = false;
  PREP_EACH (function, prep_bodies(p)) {
    bool masks = false;
    PREP_EACH (instruction, value_instructions(p->pool, function)) {
      masks |= prep_calls_prefixed(instruction, "llvm.masked.");
      LLVMValueRef value = lower(p, instruction);
      if (value) prep_replace(instruction, value);
      changed |= value != NULL;
    }
    if (masks) prep_run(p, function, "scalarize-masked-mem-intrin");
    changed |= masks;
  }
  return changed;
}
