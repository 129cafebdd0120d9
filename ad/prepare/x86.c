// Rewrites the x86 intrinsics that move or compute floats as generic IR with exactly their results. Most
// rules give one lane of the result. Masked memory becomes LLVM's generic intrinsics, for vectors.c.
#include "ad/prepare/x86.h"

#include "ad/prepare/passes.h"
#include "base/text.h"

static unsigned bits_of(const site *s, LLVMTypeRef type) {
  return (unsigned)LLVMSizeOfTypeInBits(s->p->layout, type);
}

// Most instructions that cross lanes work within each 128 bits on their own.
static unsigned block_lanes(const site *s) { return 128 / bits_of(s, s->type); }

static LLVMValueRef sign_is_set(const site *s, LLVMValueRef scalar) {
  LLVMTypeRef integer = LLVMIntTypeInContext(s->p->context, bits_of(s, LLVMTypeOf(scalar)));
  return LLVMBuildICmp(s->b, LLVMIntSLT, LLVMBuildBitCast(s->b, scalar, integer, ""), LLVMConstNull(integer),
                       "");
}

// The second operand wins a tie, and whenever there is a NaN.
LLVMValueRef x86_extreme(const site *s, unsigned i) {
  LLVMValueRef x = lane(s, 0, i), y = lane(s, 1, i);
  return LLVMBuildSelect(s->b, LLVMBuildFCmp(s->b, (LLVMRealPredicate)s->variant, x, y, ""), x, y, "");
}

static LLVMValueRef horizontal(const site *s, unsigned i) {
  unsigned block = block_lanes(s), half = block / 2, source = i % block / half;
  unsigned first = i - i % block + 2 * (i % half);
  LLVMValueRef x = lane(s, source, first);
  return LLVMBuildBinOp(s->b, (LLVMOpcode)s->variant, x, lane(s, source, first + 1), "");
}

static LLVMValueRef alternate(const site *s, unsigned i) {
  LLVMValueRef x = lane(s, 0, i);
  return LLVMBuildBinOp(s->b, i % 2 ? LLVMFAdd : LLVMFSub, x, lane(s, 1, i), "");
}

LLVMValueRef x86_fuse_alternately(const site *s, unsigned i) {
  LLVMValueRef terms[3];
  for (unsigned k = 0; k < 3; k++) terms[k] = lane(s, k, i);
  if (i % 2 == 0) terms[2] = LLVMBuildFNeg(s->b, terms[2], "");
  return prep_call_intrinsic(s->p, "llvm.fma", terms, 3);
}

static LLVMValueRef blend(const site *s, unsigned i) {
  LLVMValueRef x = lane(s, 0, i), y = lane(s, 1, i);
  return LLVMBuildSelect(s->b, sign_is_set(s, lane(s, 2, i)), y, x, "");
}

LLVMValueRef x86_round(const site *s, LLVMValueRef x, unsigned mode) {
  static const char *const modes[] = {"llvm.roundeven", "llvm.floor", "llvm.ceil", "llvm.trunc"};
  return prep_call_intrinsic(s->p, mode & 4 ? "llvm.nearbyint" : modes[mode & 3], &x, 1);
}

// The last two operands are the value and the mode.
static LLVMValueRef round_lane(const site *s, unsigned i) {
  const unsigned source = LLVMGetNumArgOperands(s->call) - 2;
  return x86_round(s, lane(s, source, i), immediate(s, source + 1));
}

static LLVMValueRef dot_product(const site *s, unsigned i) {
  unsigned block = block_lanes(s), mask = immediate(s, 2), first = i - i % block;
  LLVMValueRef zero = LLVMConstNull(s->type), terms[] = {zero, zero, zero, zero};
  if (!(mask >> (i % block) & 1)) return zero;
  for (unsigned k = 0; k < block; k++) {
    LLVMValueRef x = lane(s, 0, first + k);
    if (mask >> (4 + k) & 1) terms[k] = LLVMBuildFMul(s->b, x, lane(s, 1, first + k), "");
  }
  LLVMValueRef sum = LLVMBuildFAdd(s->b, terms[0], terms[1], "");
  return block == 2 ? sum : LLVMBuildFAdd(s->b, sum, LLVMBuildFAdd(s->b, terms[2], terms[3], ""), "");
}

static LLVMValueRef test(const site *s, LLVMRealPredicate predicate, unsigned i) {
  LLVMValueRef x = lane(s, 0, i);
  return LLVMBuildFCmp(s->b, predicate, x, lane(s, 1, i), "");
}

LLVMValueRef x86_test(const site *s, unsigned i) {
  static const LLVMRealPredicate predicates[] = {
      LLVMRealOEQ, LLVMRealOLT, LLVMRealOLE, LLVMRealUNO,          LLVMRealUNE, LLVMRealUGE,
      LLVMRealUGT, LLVMRealORD, LLVMRealUEQ, LLVMRealULT,          LLVMRealULE, LLVMRealPredicateFalse,
      LLVMRealONE, LLVMRealOGE, LLVMRealOGT, LLVMRealPredicateTrue};
  return test(s, predicates[immediate(s, 2) % COUNT_OF(predicates)], i);
}

static LLVMValueRef compare_to_mask(const site *s, unsigned i) {
  LLVMValueRef holds = x86_test(s, i);
  LLVMTypeRef integer = LLVMIntTypeInContext(s->p->context, bits_of(s, s->type));
  return LLVMBuildBitCast(s->b, LLVMBuildSExt(s->b, holds, integer, ""), s->type, "");
}

static LLVMValueRef compare(const site *s, unsigned i) {
  return LLVMBuildZExt(s->b, test(s, (LLVMRealPredicate)s->variant, i), s->type, "");
}

// The variant is the operand to convert.
LLVMValueRef x86_narrow(const site *s, unsigned i) {
  if (i >= lanes(s, (unsigned)s->variant)) return LLVMConstNull(s->type);
  return LLVMBuildFPTrunc(s->b, lane(s, (unsigned)s->variant, i), s->type, "");
}

// The variant says whether to truncate. Whatever doesn't fit becomes the least integer.
static LLVMValueRef to_integer(const site *s, unsigned i) {
  if (i >= lanes(s, 0)) return LLVMConstNull(s->type);
  unsigned magnitude = bits_of(s, s->type) - 1;
  LLVMValueRef x = lane(s, 0, i),
               whole = prep_call_intrinsic(s->p, s->variant ? "llvm.trunc" : "llvm.rint", &x, 1);
  LLVMValueRef size = prep_call_intrinsic(s->p, "llvm.fabs", &whole, 1);
  LLVMValueRef fits = LLVMBuildFCmp(s->b, LLVMRealOLT, size,
                                    LLVMConstReal(LLVMTypeOf(x), (double)(UINT64_C(1) << magnitude)), "");
  LLVMValueRef least = LLVMConstInt(s->type, UINT64_C(1) << magnitude, false);
  return LLVMBuildSelect(s->b, fits, LLVMBuildFPToSI(s->b, whole, s->type, ""), least, "");
}

static LLVMValueRef collect_signs(const site *s, unsigned unused) {
  (void)unused;
  LLVMValueRef signs = LLVMConstNull(s->type);
  for (unsigned i = 0; i < lanes(s, 0); i++) {
    LLVMValueRef bit = LLVMBuildZExt(s->b, sign_is_set(s, lane(s, 0, i)), s->type, "");
    signs = LLVMBuildOr(s->b, signs, LLVMBuildShl(s->b, bit, LLVMConstInt(s->type, i, false), ""), "");
  }
  return signs;
}

// The variant says whether lanes stay within their 128 bits, where a double's index is in bit 1.
LLVMValueRef x86_permute(const site *s, unsigned i) {
  unsigned count = s->variant ? block_lanes(s) : lanes(s, 0);
  LLVMValueRef index = lane(s, 1, i);
  if (count == 2) index = LLVMBuildLShr(s->b, index, LLVMConstInt(LLVMTypeOf(index), 1, false), "");
  index = LLVMBuildAnd(s->b, index, LLVMConstInt(LLVMTypeOf(index), count - 1, false), "");
  index = LLVMBuildOr(s->b, index, LLVMConstInt(LLVMTypeOf(index), i - i % count, false), "");
  return LLVMBuildExtractElement(s->b, operand(s, 0), index, "");
}

static LLVMValueRef insert(const site *s, unsigned i) {
  unsigned control = immediate(s, 2);
  if (control >> i & 1) return LLVMConstNull(s->type);
  return (control >> 4 & 3) == i ? lane(s, 1, control >> 6 & 3) : lane(s, 0, i);
}

// Shifts take exponents apart. One that is too far moves every bit out.
LLVMValueRef x86_shift(const site *s, unsigned i) {
  LLVMValueRef x = lane(s, 0, i), distance = lane(s, 1, i);
  LLVMValueRef last = LLVMConstInt(LLVMTypeOf(distance), bits_of(s, s->type) - 1, false);
  LLVMValueRef near = LLVMBuildICmp(s->b, LLVMIntULE, distance, last, "");
  distance = LLVMBuildIntCast2(s->b, LLVMBuildSelect(s->b, near, distance, last, ""), s->type, false, "");
  LLVMValueRef shifted = LLVMBuildBinOp(s->b, (LLVMOpcode)s->variant, x, distance, "");
  return s->variant == LLVMAShr ? shifted : LLVMBuildSelect(s->b, near, shifted, LLVMConstNull(s->type), "");
}

LLVMValueRef x86_call_libm(const site *s, const char *name, LLVMValueRef *arguments, unsigned count) {
  name = pool_format(s->p->pool, "%s%s", name, prep_libm_suffix(s->type));
  return prep_pure(prep_call_named(s->p, name, s->type, arguments, count));
}

// AVX-512's instructions take two more vectors, of which they return nothing in the first lane, and a mask.
LLVMValueRef x86_estimate(const site *s, LLVMValueRef x, const char *intrinsic) {
  LLVMValueRef stopped = x86_call_libm(s, "adjit_stop_gradient", &x, 1);
  LLVMValueRef vector =
      prep_with_lane(s->b, LLVMConstNull(LLVMVectorType(s->type, block_lanes(s))), 0, stopped);
  LLVMValueRef function = prep_intrinsic(s->p, intrinsic, NULL, 0);
  LLVMValueRef arguments[] = {vector, vector, vector, LLVMConstAllOnes(s->p->i8)};
  LLVMValueRef real = prep_call(s->p, function, arguments, LLVMCountParams(function));
  prep_mark_real(real);
  if (s->variant) x = prep_call_intrinsic(s->p, "llvm.sqrt", &x, 1);
  LLVMValueRef pair[] = {prep_lane(s->b, real, 0), LLVMBuildFDiv(s->b, LLVMConstReal(s->type, 1), x, "")};
  return x86_call_libm(s, "adjit_value_of", pair, 2);
}

static LLVMValueRef estimate(const site *s, unsigned i) {
  return x86_estimate(s, lane(s, 0, i), s->variant ? "llvm.x86.sse.rsqrt.ss" : "llvm.x86.sse.rcp.ss");
}

static LLVMValueRef load_unaligned(const site *s, unsigned unused) {
  (void)unused;
  return value_build_load(s->b, LLVMTypeOf(s->call), operand(s, 0));
}

// The first `count` signs of a mask, among `all` lanes.
static LLVMValueRef enabled(const site *s, unsigned mask, unsigned count, unsigned all) {
  LLVMValueRef result = LLVMConstNull(LLVMVectorType(LLVMInt1TypeInContext(s->p->context), all));
  for (unsigned i = 0; i < count; i++)
    result = prep_with_lane(s->b, result, i, sign_is_set(s, lane(s, mask, i)));
  return result;
}

static LLVMValueRef masked(const site *s, const char *name, LLVMValueRef data, LLVMValueRef where,
                           LLVMValueRef *arguments) {
  LLVMTypeRef overloads[] = {LLVMTypeOf(data), LLVMTypeOf(where)};
  return prep_call(s->p, prep_intrinsic(s->p, name, overloads, 2), arguments, 3);
}

static LLVMValueRef masked_load(const site *s, unsigned unused) {
  (void)unused;
  LLVMValueRef arguments[] = {operand(s, 0), enabled(s, 1, lanes(s, 1), lanes(s, 1)),
                              LLVMConstNull(LLVMTypeOf(s->call))};
  return masked(s, "llvm.masked.load", s->call, operand(s, 0), arguments);
}

static LLVMValueRef masked_store(const site *s, unsigned unused) {
  (void)unused;
  LLVMValueRef arguments[] = {operand(s, 2), operand(s, 0), enabled(s, 1, lanes(s, 1), lanes(s, 1))};
  return masked(s, "llvm.masked.store", operand(s, 2), operand(s, 0), arguments);
}

// Lanes that have no index are left out.
static unsigned indexed_lanes(const site *s, unsigned data) {
  return lanes(s, 2) < lanes(s, data) ? lanes(s, 2) : lanes(s, data);
}

// The third operand has the indices, and the fifth their scale.
static LLVMValueRef addresses_of(const site *s, unsigned base, unsigned data) {
  LLVMValueRef addresses = LLVMConstNull(LLVMVectorType(s->p->pointer, lanes(s, data)));
  for (unsigned i = 0; i < indexed_lanes(s, data); i++) {
    LLVMValueRef index = lane(s, 2, i);
    LLVMValueRef address =
        LLVMBuildGEP2(s->b, LLVMArrayType2(s->p->i8, immediate(s, 4)), operand(s, base), &index, 1, "");
    addresses = prep_with_lane(s->b, addresses, i, address);
  }
  return addresses;
}

// The operands are the old value, the base, the indices, the mask and the scale. Lanes that have no index
// become zero.
LLVMValueRef x86_gather(const site *s, unsigned unused) {
  (void)unused;
  LLVMValueRef addresses = addresses_of(s, 1, 0), old = LLVMConstNull(LLVMTypeOf(s->call));
  for (unsigned i = 0; i < indexed_lanes(s, 0); i++) old = prep_with_lane(s->b, old, i, lane(s, 0, i));
  LLVMValueRef arguments[] = {addresses, enabled(s, 3, indexed_lanes(s, 0), lanes(s, 0)), old};
  return masked(s, "llvm.masked.gather", old, addresses, arguments);
}

// The operands are the base, the mask, the indices, the value and the scale.
LLVMValueRef x86_scatter(const site *s, unsigned unused) {
  (void)unused;
  LLVMValueRef addresses = addresses_of(s, 0, 3);
  LLVMValueRef arguments[] = {operand(s, 3), addresses, enabled(s, 1, indexed_lanes(s, 3), lanes(s, 3))};
  return masked(s, "llvm.masked.scatter", operand(s, 3), addresses, arguments);
}

static const rule rules[] = {
    {"max.", x86_extreme, LLVMRealOGT, EACH_LANE},
    {"min.", x86_extreme, LLVMRealOLT, EACH_LANE},
    {"hadd.p", horizontal, LLVMFAdd, EACH_LANE},
    {"hsub.p", horizontal, LLVMFSub, EACH_LANE},
    {"addsub.p", alternate, 0, EACH_LANE},
    {"vfmaddsub.p", x86_fuse_alternately, 0, EACH_LANE},
    {"blendv pblendvb", blend, 0, EACH_LANE},
    {"round.", round_lane, 0, EACH_LANE},
    {"dpp dp.ps", dot_product, 0, EACH_LANE},
    {"cmp.", compare_to_mask, 0, EACH_LANE},
    {"comieq", compare, LLVMRealOEQ, WHOLE},
    {"comineq", compare, LLVMRealUNE, WHOLE},
    {"comilt", compare, LLVMRealOLT, WHOLE},
    {"comile", compare, LLVMRealOLE, WHOLE},
    {"comigt", compare, LLVMRealOGT, WHOLE},
    {"comige", compare, LLVMRealOGE, WHOLE},
    {"cvtpd2ps cvt.pd2.ps", x86_narrow, 0, EACH_LANE},
    {"cvtsd2ss", x86_narrow, 1, FIRST_LANE},
    {"cvtpd2dq cvtps2dq cvt.pd2dq cvt.ps2dq", to_integer, false, EACH_LANE},
    {"cvtsd2si cvtss2si", to_integer, false, WHOLE},
    {"cvttpd2dq cvttps2dq cvtt.p", to_integer, true, EACH_LANE},
    {"cvtts", to_integer, true, WHOLE},
    {"movmsk.p", collect_signs, 0, WHOLE},
    {"vpermilvar.p", x86_permute, true, EACH_LANE},
    {"permps permd", x86_permute, false, EACH_LANE},
    {"insertps", insert, 0, EACH_LANE},
    {"pslli. psllv.", x86_shift, LLVMShl, EACH_LANE},
    {"psrli. psrlv.", x86_shift, LLVMLShr, EACH_LANE},
    {"psrai. psrav.", x86_shift, LLVMAShr, EACH_LANE},
    {"rcp.", estimate, false, EACH_LANE},
    {"rsqrt.", estimate, true, EACH_LANE},
    {"ldu.dq", load_unaligned, 0, WHOLE},
    {"maskload.", masked_load, 0, WHOLE},
    {"maskstore.", masked_store, 0, WHOLE},
    {"gather.", x86_gather, 0, WHOLE},
};

static const rule *find_rule(const char *name) {
  if (!text_skip(&name, "llvm.x86.") ||
      !prep_starts_with_any(name, "sse. sse2. sse3. sse41. avx. avx2. fma."))
    return NULL;
  name = strchr(name, '.') + 1;
  name += text_starts_with(name, "ucomi"); // differs from comi only in the flags that a NaN raises
  for (size_t i = 0; i < COUNT_OF(rules); i++)
    if (prep_starts_with_any(name, rules[i].prefixes)) return &rules[i];
  return NULL;
}

LLVMValueRef x86_apply(preparer *p, LLVMValueRef call, const rule *r) {
  LLVMTypeRef type = LLVMTypeOf(call);
  site s = {p, p->builder, call, value_lane_type(type), r->variant};
  if (r->extent == WHOLE) return r->build(&s, 0);
  if (r->extent == FIRST_LANE || is_scalar_form(call))
    return prep_with_lane(p->builder, operand(&s, 0), 0, r->build(&s, 0));
  LLVMValueRef result = LLVMGetPoison(type);
  for (unsigned i = 0; i < prep_lane_count(type); i++)
    result = prep_with_lane(p->builder, result, i, r->build(&s, i));
  return result;
}

LLVMValueRef prep_lower_x86(preparer *p, LLVMValueRef call) {
  const char *name = LLVMIsAIntrinsicInst(call) ? value_name(LLVMGetCalledValue(call)) : "";
  if (prep_is_real(call)) return NULL;
  if (text_skip(&name, "llvm.x86.avx512.")) return x86_lower_avx512(p, call, name);
  const rule *r = find_rule(name);
  return r ? x86_apply(p, call, r) : NULL;
}
