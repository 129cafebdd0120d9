// Lowers linear operations. This is where a tangent becomes a vector with one element for each lane.
#include "ad/catalogue/extension.h"
#include "ad/lower/lower.h"
#include "ad/memory/memory.h"

static LLVMTypeRef vector_of(LLVMTypeRef type, unsigned count) {
  return count == 1 ? type : LLVMVectorType(type, count);
}
LLVMTypeRef ad_lanes_of(const ad_context *ad, LLVMTypeRef type) { return vector_of(type, ad->spec->width); }
static unsigned lanes(const ad_lowerer *l) {
  if (l->simd_lanes) return l->simd_lanes;
  return l->chunk ? l->ad->chunk : l->ad->spec->width;
}
static LLVMTypeRef lanes_of(const ad_lowerer *l, LLVMTypeRef type) { return vector_of(type, lanes(l)); }

static LLVMValueRef lane_number(const ad_lowerer *l, unsigned lane) {
  return LLVMConstInt(l->ad->i32, lane, false);
}

static LLVMValueRef splat(const ad_lowerer *l, LLVMValueRef scalar) {
  if (lanes(l) == 1 || l->simd_lanes) return scalar;
  LLVMValueRef none = LLVMGetPoison(lanes_of(l, LLVMTypeOf(scalar)));
  return LLVMBuildShuffleVector(l->b, prep_with_lane(l->b, none, 0, scalar), none,
                                LLVMConstNull(lanes_of(l, l->ad->i32)), "");
}

// Sums of derivatives may be regrouped and fused, but infinities and NaNs keep their meaning.
LLVMValueRef ad_relaxed(LLVMValueRef value) {
  if (LLVMIsAInstruction(value) && LLVMCanValueUseFastMathFlags(value))
    LLVMSetFastMathFlags(value,
                         LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros | LLVMFastMathAllowContract);
  return value;
}

static LLVMValueRef is_zero(const ad_lowerer *l, LLVMValueRef value, LLVMTypeRef scalar) {
  LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(value));
  return ir_is_float(scalar) ? LLVMBuildFCmp(l->b, LLVMRealOEQ, value, zero, "")
                             : LLVMBuildICmp(l->b, LLVMIntEQ, value, zero, "");
}

static LLVMValueRef in_any_lane(const ad_lowerer *l, LLVMValueRef condition) {
  LLVMTypeRef type = LLVMTypeOf(condition);
  return lanes(l) == 1 ? condition
                       : ad_call_intrinsic(l->ad, "llvm.vector.reduce.or", 1, &type, 1, &condition);
}

LLVMValueRef ad_is_nonzero(const ad_lowerer *l, LLVMValueRef value, LLVMTypeRef scalar) {
  return in_any_lane(l, LLVMBuildNot(l->b, is_zero(l, value, scalar), ""));
}

LLVMValueRef ad_is_nan(const ad_lowerer *l, LLVMValueRef value) {
  return in_any_lane(l, LLVMBuildFCmp(l->b, LLVMRealUNO, value, value, ""));
}

static LLVMValueRef checked(ad_lowerer *l, const ir_inst *inst, LLVMValueRef value) {
  enum { NANS_AND_INFINITIES = 0x207 };
  ad_context *ad = l->ad;
  if (!ad->request->checks_finite || ad->has_later_order) return value;
  LLVMTypeRef type = LLVMTypeOf(value);
  LLVMValueRef bad = ad_call_intrinsic(ad, "llvm.is.fpclass", 1, &type,
                                       AD_VALUES(value, LLVMConstInt(ad->i32, NANS_AND_INFINITIES, false)));
  ad_fail_when(l->ad, in_any_lane(l, bad), ADJIT_NOT_FINITE,
               ad_message(ad, inst->origin,
                          "%s is infinite or NaN here; keep the operands away from the singularity, "
                          "or apply adjit_stop_gradient",
                          ad_is_reverse(ad) ? "an adjoint" : "a tangent"));
  return value;
}

static const ad_accumulator *accumulator_of(const ad_lowerer *l, const ir_inst *inst) {
  static const ad_accumulator plain = {0};
  AD_EACH_EXTENSION (extension, l->ad)
    if (extension->accumulator.takes && extension->accumulator.takes(l->ad, inst))
      return &extension->accumulator;
  return &plain;
}

// The shadow of an integer may hold a count, which as a number is too small to matter in a sum.
static LLVMValueRef is_negligible(const ad_lowerer *l, LLVMValueRef bits, LLVMTypeRef type) {
  enum { SUBNORMAL = 1 << 23 };
  const unsigned long long limit = LLVMGetIntTypeWidth(type) < 32 ? 1 : SUBNORMAL;
  return LLVMBuildICmp(l->b, LLVMIntULT, bits, splat(l, LLVMConstInt(type, limit, false)), "");
}

// Raw bits can be moved, but only added to zero.
static LLVMValueRef add(ad_lowerer *l, const ir_inst *inst, LLVMTypeRef type, LLVMValueRef a,
                        LLVMValueRef b) {
  if (l->accumulator->sum && ir_is_float(type)) return l->accumulator->sum(l->ad, a, b);
  if (ir_is_float(type)) {
    LLVMValueRef sum = LLVMBuildFAdd(l->b, a, b, "");
    if (inst->op != IR_T_ADD || !(inst->flags & IR_NO_REGROUPING)) checked(l, inst, ad_relaxed(sum));
    return l->accumulator->amend_sum ? l->accumulator->amend_sum(l->ad, sum, a, b) : sum;
  }
  LLVMValueRef either = LLVMBuildOr(l->b, is_negligible(l, a, type), is_negligible(l, b, type), "");
  ad_fail_when(l->ad, in_any_lane(l, LLVMBuildNot(l->b, either, "")), ADJIT_NOT_DIFFERENTIABLE,
               ad_unknown_kind_message(l->ad, inst->origin));
  LLVMValueRef replaces =
      LLVMBuildOr(l->b, is_zero(l, a, type), LLVMBuildNot(l->b, is_negligible(l, b, type), ""), "");
  return LLVMBuildSelect(l->b, replaces, b, a, "");
}

static LLVMValueRef scale(ad_lowerer *l, const ir_inst *inst, LLVMValueRef tangent, LLVMValueRef partial) {
  if (inst->flags & IR_GUARDED && l->ad->has_later_order) { // the guard would differentiate to zero
    LLVMValueRef product = tangent;
    for (unsigned i = 0; i < lanes(l); i++)
      product = prep_with_lane(
          l->b, product, i,
          ad_call_pure(l->ad, "adjit_times", inst->type, AD_VALUES(prep_lane(l->b, tangent, i), partial)));
    return product;
  }
  LLVMValueRef factor = splat(l, partial);
  if (l->accumulator->amend_partials) factor = l->accumulator->amend_partials(l->ad, factor);
  LLVMValueRef product = LLVMBuildFMul(l->b, tangent, factor, "");
  if (!(inst->flags & IR_NO_REGROUPING))
    ad_relaxed(product);
  else if (LLVMIsAInstruction(product))
    LLVMSetFastMathFlags(product, LLVMFastMathAllowContract);
  if (!(inst->flags & IR_GUARDED)) return product;
  LLVMValueRef silent = is_zero(l, tangent, inst->type);
  if (inst->flags & IR_GUARDED_TANGENT)
    silent = LLVMBuildOr(l->b, silent, is_zero(l, factor, inst->type), "");
  return ad_relaxed(LLVMBuildSelect(l->b, silent, LLVMConstNull(LLVMTypeOf(tangent)), product, ""));
}

// A vector of `long double`s has no padding, and an array of them does.
static bool is_padded(const ad_lowerer *l, LLVMTypeRef type) {
  return lanes(l) > 1 && LLVMGetTypeKind(type) == LLVMX86_FP80TypeKind;
}

static LLVMValueRef lane_address(const ad_lowerer *l, LLVMTypeRef type, LLVMValueRef address,
                                 LLVMValueRef lane) {
  LLVMTypeRef spaced =
      ir_is_float(type) ? type : LLVMArrayType2(l->ad->i8, LLVMStoreSizeOfType(l->ad->layout, type));
  return LLVMBuildInBoundsGEP2(l->b, spaced, address, &lane, 1, "");
}

static LLVMValueRef first_lane(const ad_lowerer *l) {
  return LLVMBuildNUWMul(l->b, l->chunk, ad_word(l->ad, lanes(l)), "");
}

// Null unless the last chunk reaches beyond the last lane.
static LLVMValueRef mask_of(const ad_lowerer *l) {
  if (!l->chunk || l->ad->spec->width % lanes(l) == 0) return NULL;
  LLVMValueRef *numbers = POOL_ARRAY(l->ad->pool, LLVMValueRef, lanes(l));
  for (unsigned i = 0; i < lanes(l); i++) numbers[i] = lane_number(l, i);
  LLVMValueRef left = LLVMBuildSub(l->b, lane_number(l, l->ad->spec->width),
                                   LLVMBuildTrunc(l->b, first_lane(l), l->ad->i32, ""), "");
  return LLVMBuildICmp(l->b, LLVMIntSLT, LLVMConstVector(numbers, lanes(l)), splat(l, left), "");
}

static LLVMValueRef described(ad_lowerer *l, const ir_inst *inst, LLVMTypeRef type, LLVMValueRef access) {
  const uint64_t size = LLVMStoreSizeOfType(l->ad->layout, type) | inst->alignment | 8;
  return ad_describe_access(l, access, inst->space, LLVMIsACallInst(access) ? 0 : (unsigned)(size & -size));
}

static LLVMValueRef load(ad_lowerer *l, const ir_inst *inst, LLVMTypeRef type, LLVMValueRef address) {
  LLVMTypeRef types[] = {lanes_of(l, type), l->ad->pointer};
  LLVMValueRef mask = inst->operands[0]->op == IR_VARIABLE ? NULL : mask_of(l), all = LLVMConstNull(types[0]);
  if (mask)
    return described(l, inst, type,
                     ad_call_intrinsic(l->ad, "llvm.masked.load", 2, types, AD_VALUES(address, mask, all)));
  if (!is_padded(l, type)) return described(l, inst, type, LLVMBuildLoad2(l->b, types[0], address, ""));
  for (unsigned i = 0; i < lanes(l); i++) {
    LLVMValueRef lane = LLVMBuildLoad2(l->b, type, lane_address(l, type, address, lane_number(l, i)), "");
    all = prep_with_lane(l->b, all, i, described(l, inst, type, lane));
  }
  return all;
}

static void store(ad_lowerer *l, const ir_inst *inst, LLVMTypeRef type, LLVMValueRef address,
                  LLVMValueRef all) {
  LLVMTypeRef types[] = {lanes_of(l, type), l->ad->pointer};
  LLVMValueRef mask = inst->operands[0]->op == IR_VARIABLE ? NULL : mask_of(l);
  if (mask)
    described(l, inst, type,
              ad_call_intrinsic(l->ad, "llvm.masked.store", 2, types, AD_VALUES(all, address, mask)));
  else if (!is_padded(l, type))
    described(l, inst, type, LLVMBuildStore(l->b, all, address));
  for (unsigned i = 0; is_padded(l, type) && i < lanes(l); i++)
    described(
        l, inst, type,
        LLVMBuildStore(l->b, prep_lane(l->b, all, i), lane_address(l, type, address, lane_number(l, i))));
}

static void write_by_calls(ad_lowerer *l, const ir_inst *inst, LLVMTypeRef type, const LLVMValueRef *v) {
  const char *writer = l->accumulator->writer(l->ad, inst, type);
  LLVMValueRef mask = mask_of(l);
  for (unsigned i = 0; i < lanes(l); i++) {
    LLVMBasicBlockRef join = mask ? ad_begin_if(l->ad, prep_lane(l->b, mask, i)) : NULL;
    ad_call(l->ad, writer, NULL,
            AD_VALUES(lane_address(l, type, v[0], lane_number(l, i)), prep_lane(l->b, v[2], i)));
    if (join) ad_end_if(l->ad, join);
  }
}

static LLVMValueRef access(ad_lowerer *l, const ir_inst *inst, LLVMValueRef *v) {
  LLVMTypeRef type = inst->type ? inst->type : inst->operands[2]->type;
  if (l->chunk) v[0] = lane_address(l, type, v[0], first_lane(l));
  if (inst->op == IR_T_LOAD) return load(l, inst, type, v[0]);
  if (l->accumulator->writer)
    write_by_calls(l, inst, type, v);
  else if (inst->op == IR_T_CLEAR)
    ad_describe_access(l, LLVMBuildMemSet(l->b, v[0], LLVMConstNull(l->ad->i8), v[2], 1), inst->space, 0);
  else
    store(l, inst, type, v[0],
          inst->op == IR_T_STORE ? v[2] : add(l, inst, type, load(l, inst, type, v[0]), v[2]));
  return NULL;
}

static LLVMValueRef access_if_live(ad_lowerer *l, const ir_inst *inst, LLVMValueRef *v) {
  if (ir_is(inst->operands[1], true)) return access(l, inst, v);
  LLVMBasicBlockRef join = ad_begin_if(l->ad, v[1]);
  LLVMValueRef value = access(l, inst, v);
  if (value) return ad_end_if_with(l->ad, join, value, LLVMConstNull(LLVMTypeOf(value)));
  ad_end_if(l->ad, join);
  return NULL;
}

LLVMValueRef ad_lower_linear(ad_lowerer *l, const ir_inst *inst, LLVMValueRef *v) {
  LLVMValueRef zero = inst->type ? LLVMConstNull(lanes_of(l, inst->type)) : NULL;
  l->accumulator = accumulator_of(l, inst);
  switch (inst->op) {
  case IR_T_ZERO: return zero;
  case IR_T_ADD: return add(l, inst, inst->type, v[0], v[1]);
  case IR_T_SCALE:
    return l->accumulator->ignores_partials ? v[0] : checked(l, inst, scale(l, inst, v[0], v[1]));
  case IR_T_GATE:
    return ad_relaxed(
        LLVMBuildSelect(l->b, v[1], inst->open_when ? v[0] : zero, inst->open_when ? zero : v[0], ""));
  case IR_T_CONVERT:
    return (ir_is_float(inst->type) && ir_is_float(inst->operands[0]->type)
                ? LLVMBuildFPCast
                : LLVMBuildBitCast)(l->b, v[0], LLVMTypeOf(zero), "");
  case IR_T_FORBID:
    ad_fail_when(l->ad, LLVMBuildAnd(l->b, ad_is_nonzero(l, v[0], inst->operands[0]->type), v[1], ""),
                 ADJIT_NOT_DIFFERENTIABLE, inst->text);
    return zero;
  default: return access_if_live(l, inst, v);
  }
}
