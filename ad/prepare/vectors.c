// Writes out, lane by lane, the generic vector operations that the lifter doesn't read: reductions, masked
// memory and the calls of vector maths libraries. The intrinsics that return two results become calls of
// libm, which have models.
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"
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
  LLVMValueRef vector = LLVMGetOperand(call, has_start),
               total = prep_lane(p->builder, LLVMGetOperand(call, 0), 0);
  for (unsigned i = !has_start; i < prep_lane_count(LLVMTypeOf(vector)); i++) {
    LLVMValueRef pair[] = {total, prep_lane(p->builder, vector, i)};
    total = reductions[row].intrinsic
                ? prep_call_intrinsic(p, reductions[row].intrinsic, pair, 2)
                : LLVMBuildBinOp(p->builder, reductions[row].opcode, pair[0], pair[1], "");
    with_flags(total, call);
  }
  return total;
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
  LLVMValueRef result = LLVMGetPoison(type), *operands = POOL_ARRAY(p->pool, LLVMValueRef, count);
  for (unsigned i = 0; i < prep_lane_count(type); i++) {
    for (unsigned k = 0; k < count; k++) operands[k] = prep_lane(p->builder, LLVMGetOperand(call, k), i);
    LLVMValueRef lane = prep_call_named(p, name + count + 1, value_lane_type(type), operands, count);
    result = prep_with_lane(p->builder, result, i, with_flags(prep_pure(lane), call));
  }
  return result;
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
  if (!prep_libm_suffix(type) || (stored != type && stored != p->i32)) return NULL;
  const char *name = pool_format(p->pool, "%s%s", function, prep_libm_suffix(type));
  for (unsigned i = 0; i < prep_lane_count(LLVMTypeOf(number)); i++) {
    LLVMValueRef arguments[] = {prep_lane(p->builder, number, i), prep_slot(p->builder, stored, 0)};
    first = prep_with_lane(p->builder, first, i, prep_call_named(p, name, type, arguments, 2));
    second = prep_with_lane(p->builder, second, i, LLVMBuildLoad2(p->builder, stored, arguments[1], ""));
  }
  return pair_of(p, call, first, second);
}

static LLVMValueRef lower_call(preparer *p, LLVMValueRef call) {
  LLVMValueRef callee = LLVMIsACallInst(call) ? prep_callee(call) : NULL;
  const char *name = callee && LLVMIsDeclaration(callee) ? value_name(callee) : "";
  if (text_skip(&name, "llvm.vector.reduce.")) return reduce(p, call, name);
  if (text_skip(&name, "_ZGV")) return call_each_lane(p, call, name);
  if (text_starts_with(name, "llvm.sincos.")) return sine_and_cosine(p, call);
  if (text_starts_with(name, "llvm.modf.")) return split_number(p, call, "modf");
  if (text_starts_with(name, "llvm.frexp.")) return split_number(p, call, "frexp");
  return NULL;
}

// It is an attribute of the address, or in older LLVMs the operand after it.
static uint64_t alignment_of(const preparer *p, LLVMValueRef call, unsigned address) {
  LLVMValueRef after = LLVMGetOperand(call, address + 1);
  if (LLVMTypeOf(after) == p->i32) return LLVMConstIntGetZExtValue(after);
  LLVMAttributeRef given = attribute_find(call, address + 1, "align");
  return given ? LLVMGetEnumAttributeValue(given) : 1;
}

static LLVMValueRef access_lane(preparer *p, LLVMValueRef call, bool stores, unsigned lane) {
  LLVMTypeRef type = value_lane_type(LLVMTypeOf(stores ? LLVMGetOperand(call, 0) : call));
  LLVMValueRef address = LLVMGetOperand(call, stores);
  const uint64_t size = LLVMABISizeOfType(p->layout, type), whole = alignment_of(p, call, stores);
  address = LLVMTypeOf(address) == p->pointer ? prep_offset(p, address, lane * size)
                                              : prep_lane(p->builder, address, lane);
  LLVMValueRef access =
      stores ? LLVMBuildStore(p->builder, prep_lane(p->builder, LLVMGetOperand(call, 0), lane), address)
             : LLVMBuildLoad2(p->builder, type, address, "");
  LLVMSetAlignment(access, (unsigned)((whole | size) & -(whole | size)));
  return access;
}

// Each lane gets a branch on its own condition, as the source had, and a load's lane a phi of its own.
// LLVM's own expansion packs the mask into an integer, which hides the shortcuts among those conditions.
static void branch_on_lanes(preparer *p, LLVMValueRef call, bool stores) {
  const unsigned last = LLVMGetNumArgOperands(call) - 1;
  LLVMValueRef mask = LLVMGetOperand(call, last - !stores),
               all = stores ? NULL : LLVMGetPoison(LLVMTypeOf(call));
  for (unsigned lane = 0; lane < prep_lane_count(LLVMTypeOf(mask)); lane++) {
    prep_before(p, call);
    LLVMValueRef condition = prep_lane(p->builder, mask, lane),
                 values[] = {stores ? NULL : prep_lane(p->builder, LLVMGetOperand(call, last), lane), NULL};
    LLVMBasicBlockRef join = LLVMGetInstructionParent(call), ways[] = {prep_split_off_start(p, call), NULL};
    ways[1] = LLVMInsertBasicBlockInContext(p->context, join, "");
    prep_before(p, call);
    LLVMPositionBuilderAtEnd(p->builder, ways[0]);
    LLVMBuildCondBr(p->builder, condition, ways[1], join);
    LLVMPositionBuilderAtEnd(p->builder, ways[1]);
    values[1] = access_lane(p, call, stores, lane);
    LLVMBuildBr(p->builder, join);
    if (stores) continue;
    prep_before(p, call);
    LLVMValueRef phi = LLVMBuildPhi(p->builder, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(phi, values, ways, 2);
    all = prep_with_lane(p->builder, all, lane, phi);
  }
  prep_replace(call, all);
}

bool prep_lower_vectors(preparer *p) {
  map masked = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(p->module); f; f = LLVMGetNextFunction(f))
    if (text_starts_with(value_name(f), "llvm.masked."))
      PREP_EACH (call, prep_calls_of(p, f)) {
        prep_is_new(p, &masked, prep_function_of(call));
        const bool stores = prep_calls_prefixed(call, "llvm.masked.store. llvm.masked.scatter.");
        if (stores || prep_calls_prefixed(call, "llvm.masked.load. llvm.masked.gather."))
          branch_on_lanes(p, call, stores);
      }
  PREP_EACH (function, prep_bodies(p))
    if (map_get(&masked, function)) prep_run(p, function, "scalarize-masked-mem-intrin");
  return prep_rewrite(p, lower_call) || masked.count;
}
