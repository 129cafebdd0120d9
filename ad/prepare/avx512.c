// The rules of x86.c for AVX-512. An intrinsic's operands may be followed by a vector and a mask, which
// chooses between that vector's lanes and the result's, and then by a way of rounding.
#include "ad/prepare/x86.h"

#include <math.h>

static LLVMValueRef number(const site *s, double value) { return LLVMConstReal(s->type, value); }

static LLVMValueRef holds(const site *s, LLVMValueRef x, LLVMRealPredicate predicate, double value) {
  return LLVMBuildFCmp(s->b, predicate, x, number(s, value), "");
}

static LLVMValueRef choose(const site *s, LLVMValueRef condition, LLVMValueRef yes, LLVMValueRef no) {
  return LLVMBuildSelect(s->b, condition, yes, no, "");
}

static LLVMValueRef magnitude(const site *s, LLVMValueRef x) {
  return prep_call_intrinsic(s->p, "llvm.fabs", &x, 1);
}

// The scalar form of a function of one number takes that from its second operand.
static unsigned source(const site *s) { return is_scalar_form(s->call); }

static LLVMValueRef arithmetic(const site *s, unsigned i) {
  LLVMValueRef x = lane(s, 0, i);
  return LLVMBuildBinOp(s->b, (LLVMOpcode)s->variant, x, lane(s, 1, i), "");
}

static LLVMValueRef fuse(const site *s, unsigned i) {
  LLVMValueRef terms[3];
  for (unsigned k = 0; k < 3; k++) terms[k] = lane(s, k, i);
  return prep_call_intrinsic(s->p, "llvm.fma", terms, 3);
}

static LLVMValueRef root(const site *s, unsigned i) {
  LLVMValueRef x = lane(s, source(s), i);
  return prep_call_intrinsic(s->p, "llvm.sqrt", &x, 1);
}

static LLVMValueRef widen(const site *s, unsigned i) {
  return LLVMBuildFPExt(s->b, lane(s, 0, i), s->type, "");
}

static LLVMValueRef compare(const site *s, unsigned i) {
  LLVMValueRef result = x86_test(s, i);
  return LLVMBuildAnd(s->b, result, lane(s, 3, i), "");
}

static LLVMValueRef estimate(const site *s, unsigned i) {
  const char *name = pool_format(s->p->pool, "llvm.x86.avx512.%s14.s%c", s->variant ? "rsqrt" : "rcp",
                                 LLVMGetTypeKind(s->type) == LLVMFloatTypeKind ? 's' : 'd');
  return x86_estimate(s, lane(s, source(s), i), name);
}

// The control's upper half counts the bits to keep after the point. A number that would overflow has none.
static LLVMValueRef round_to_bits(const site *s, unsigned i) {
  const unsigned control = immediate(s, source(s) ? 4 : 1), bits = control >> 4 & 15;
  LLVMValueRef x = lane(s, source(s), i), scale = number(s, 1U << bits);
  if (!bits) return x86_round(s, x, control);
  LLVMValueRef scaled = x86_round(s, LLVMBuildFMul(s->b, x, scale, ""), control);
  LLVMValueRef overflows = holds(s, magnitude(s, scaled), LLVMRealOEQ, INFINITY);
  LLVMValueRef rounded = LLVMBuildFDiv(s->b, scaled, scale, "");
  return choose(s, overflows, x86_round(s, x, control), rounded);
}

// x times two to the power of a whole number, which may be infinite.
static LLVMValueRef scale_by(const site *s, LLVMValueRef x, LLVMValueRef power) {
  LLVMValueRef saturate = prep_intrinsic(s->p, "llvm.fptosi.sat", (LLVMTypeRef[]){s->p->i32, s->type}, 2);
  LLVMValueRef arguments[] = {x, prep_call(s->p, saturate, &power, 1)};
  return x86_call_libm(s, "ldexp", arguments, 2);
}

// A power that isn't finite acts as the factor 0, infinity or NaN, and an infinite one also swallows a NaN.
static LLVMValueRef scale(const site *s, unsigned i) {
  LLVMValueRef x = lane(s, 0, i), power = lane(s, 1, i);
  power = prep_call_intrinsic(s->p, "llvm.floor", &power, 1);
  LLVMValueRef factor = choose(s, holds(s, power, LLVMRealOLT, 0), number(s, 0), power);
  LLVMValueRef other = choose(s, holds(s, x, LLVMRealUNO, 0), number(s, 1), x);
  LLVMValueRef limit = LLVMBuildFMul(s->b, other, factor, "");
  LLVMValueRef is_finite = holds(s, magnitude(s, power), LLVMRealOLT, INFINITY);
  return choose(s, is_finite, scale_by(s, x, power), limit);
}

static LLVMValueRef exponent(const site *s, unsigned i) {
  LLVMValueRef x = lane(s, source(s), i);
  return x86_call_libm(s, "logb", &x, 1);
}

// Whether a significand in [1, 2) is halved to fall in [1, 2), [1/2, 2), [1/2, 1) or [3/4, 3/2).
static LLVMValueRef is_halved(const site *s, unsigned interval, LLVMValueRef significand,
                              LLVMValueRef power) {
  if (interval != 1) return holds(s, significand, LLVMRealOGE, interval == 3 ? 1.5 : 2 - interval);
  LLVMValueRef half = LLVMBuildFMul(s->b, power, number(s, 0.5), "");
  return LLVMBuildFCmp(s->b, LLVMRealONE, half, prep_call_intrinsic(s->p, "llvm.floor", &half, 1), "");
}

// The significand. That of zero and of infinity is 1.
static LLVMValueRef normalise(const site *s, unsigned i) {
  enum { INTERVAL = 3, DROPS_SIGN = 4, REJECTS_NEGATIVES = 8 };
  const unsigned control = immediate(s, source(s) + 1);
  LLVMValueRef x = lane(s, source(s), i), power = exponent(s, i), size = magnitude(s, x);
  LLVMValueRef whole = scale_by(s, size, LLVMBuildFNeg(s->b, power, ""));
  LLVMValueRef halved = is_halved(s, control & INTERVAL, whole, power);
  LLVMValueRef result = choose(s, halved, LLVMBuildFMul(s->b, whole, number(s, 0.5), ""), whole);
  result = choose(s, holds(s, magnitude(s, power), LLVMRealOEQ, INFINITY), number(s, 1), result);
  if (!(control & DROPS_SIGN))
    result = prep_call_intrinsic(s->p, "llvm.copysign", (LLVMValueRef[]){result, x}, 2);
  return control & REJECTS_NEGATIVES ? choose(s, holds(s, x, LLVMRealOLT, 0), number(s, NAN), result)
                                     : result;
}

// The second operand's lanes index those of the first, followed by those of the third.
static LLVMValueRef permute_two(const site *s, unsigned i) {
  LLVMValueRef index = lane(s, 1, i), count = LLVMConstInt(LLVMTypeOf(index), lanes(s, 0), false);
  LLVMValueRef within = LLVMBuildURem(s->b, index, count, "");
  LLVMValueRef first = LLVMBuildExtractElement(s->b, operand(s, 0), within, "");
  LLVMValueRef second = LLVMBuildExtractElement(s->b, operand(s, 2), within, "");
  return choose(s, LLVMBuildIsNull(s->b, LLVMBuildAnd(s->b, index, count, ""), ""), first, second);
}

// The function of the operands from `first` to the third whose truth table this is. LLVM simplifies it.
static LLVMValueRef by_table(const site *s, unsigned first, unsigned table) {
  if (first == 3) return (table & 1 ? LLVMConstAllOnes : LLVMConstNull)(LLVMTypeOf(s->call));
  LLVMValueRef clear = by_table(s, first + 1, table), set = by_table(s, first + 1, table >> (4 >> first));
  set = LLVMBuildAnd(s->b, operand(s, first), set, "");
  clear = LLVMBuildAnd(s->b, LLVMBuildNot(s->b, operand(s, first), ""), clear, "");
  return LLVMBuildOr(s->b, set, clear, "");
}

static LLVMValueRef ternary_logic(const site *s, unsigned unused) {
  (void)unused;
  return by_table(s, 0, immediate(s, 3));
}

// Moves the enabled lanes together, or with the variant apart. The second operand fills the rest.
static LLVMValueRef pack(const site *s, unsigned unused) {
  (void)unused;
  if (LLVMSizeOfTypeInBits(s->p->layout, s->type) < 32) return NULL; // no number's, and too many
  LLVMValueRef result = operand(s, 1), packed = LLVMConstNull(s->p->i32);
  for (unsigned i = 0; i < lanes(s, 0); i++) {
    LLVMValueRef spread = LLVMConstInt(s->p->i32, i, false), enabled = lane(s, 2, i);
    LLVMValueRef from = s->variant ? packed : spread, to = s->variant ? spread : packed;
    LLVMValueRef moved = LLVMBuildExtractElement(s->b, operand(s, 0), from, "");
    moved = choose(s, enabled, moved, LLVMBuildExtractElement(s->b, result, to, ""));
    result = LLVMBuildInsertElement(s->b, result, moved, to, "");
    packed = LLVMBuildAdd(s->b, packed, LLVMBuildZExt(s->b, enabled, s->p->i32, ""), "");
  }
  return result;
}

enum { MASKED = 1, ROUNDED = 2 };

static const struct {
  rule rule;
  unsigned trailing; // the operands that may follow its own
} rules[] = {
    {{"max.p", x86_extreme, LLVMRealOGT, EACH_LANE}, 0},
    {{"min.p", x86_extreme, LLVMRealOLT, EACH_LANE}, 0},
    {{"mask.max.s", x86_extreme, LLVMRealOGT, EACH_LANE}, MASKED},
    {{"mask.min.s", x86_extreme, LLVMRealOLT, EACH_LANE}, MASKED},
    {{"add.p", arithmetic, LLVMFAdd, EACH_LANE}, ROUNDED},
    {{"sub.p", arithmetic, LLVMFSub, EACH_LANE}, ROUNDED},
    {{"mul.p", arithmetic, LLVMFMul, EACH_LANE}, ROUNDED},
    {{"div.p", arithmetic, LLVMFDiv, EACH_LANE}, ROUNDED},
    {{"mask.add.s", arithmetic, LLVMFAdd, EACH_LANE}, MASKED | ROUNDED},
    {{"mask.sub.s", arithmetic, LLVMFSub, EACH_LANE}, MASKED | ROUNDED},
    {{"mask.mul.s", arithmetic, LLVMFMul, EACH_LANE}, MASKED | ROUNDED},
    {{"mask.div.s", arithmetic, LLVMFDiv, EACH_LANE}, MASKED | ROUNDED},
    {{"sqrt.p", root, 0, EACH_LANE}, ROUNDED},
    {{"mask.sqrt.s", root, 0, EACH_LANE}, MASKED | ROUNDED},
    {{"vfmadd.p vfmadd.f", fuse, 0, EACH_LANE}, ROUNDED},
    {{"vfmaddsub.p", x86_fuse_alternately, 0, EACH_LANE}, ROUNDED},
    {{"mask.cmp.p", compare, 0, EACH_LANE}, 0},
    {{"mask.cvtpd2ps.512", x86_narrow, 0, EACH_LANE}, MASKED | ROUNDED},
    {{"mask.cvtps2pd.512", widen, 0, EACH_LANE}, MASKED},
    {{"rcp14.", estimate, false, EACH_LANE}, MASKED},
    {{"rsqrt14.", estimate, true, EACH_LANE}, MASKED},
    {{"mask.rndscale.", round_to_bits, 0, EACH_LANE}, MASKED},
    {{"mask.scalef.", scale, 0, EACH_LANE}, MASKED | ROUNDED},
    {{"mask.getexp.", exponent, 0, EACH_LANE}, MASKED},
    {{"mask.getmant.", normalise, 0, EACH_LANE}, MASKED},
    {{"vpermilvar.p", x86_permute, true, EACH_LANE}, 0},
    {{"permvar.d permvar.s", x86_permute, false, EACH_LANE}, 0},
    {{"vpermi2var.p vpermi2var.d. vpermi2var.q.", permute_two, 0, EACH_LANE}, 0},
    {{"pslli. psllv.", x86_shift, LLVMShl, EACH_LANE}, 0},
    {{"psrli. psrlv.", x86_shift, LLVMLShr, EACH_LANE}, 0},
    {{"psrai. psrav.", x86_shift, LLVMAShr, EACH_LANE}, 0},
    {{"pternlog.", ternary_logic, 0, WHOLE}, 0},
    {{"mask.compress.", pack, false, WHOLE}, 0},
    {{"mask.expand.", pack, true, WHOLE}, 0},
    {{"mask.gather", x86_gather, 0, WHOLE}, 0},
    {{"mask.scatter", x86_scatter, 0, WHOLE}, 0},
};

// No mask has more than 16 bits here, so a last operand of 32 is the way of rounding.
static bool rounds_as_usual(const preparer *p, LLVMValueRef call) {
  enum { CURRENT = 4, NEAREST = 8 };
  LLVMValueRef last = LLVMGetOperand(call, LLVMGetNumArgOperands(call) - 1);
  return LLVMTypeOf(last) != p->i32 || LLVMConstIntGetZExtValue(last) == CURRENT ||
         LLVMConstIntGetZExtValue(last) == NEAREST;
}

static LLVMValueRef apply_mask(preparer *p, LLVMValueRef call, LLVMValueRef result) {
  unsigned old = LLVMGetNumArgOperands(call) - 1;
  while (LLVMTypeOf(LLVMGetOperand(call, old)) != LLVMTypeOf(call)) old--;
  LLVMValueRef mask = LLVMGetOperand(call, old + 1);
  for (unsigned i = 0; i < (is_scalar_form(call) ? 1 : prep_lane_count(LLVMTypeOf(call))); i++) {
    LLVMValueRef bit = LLVMBuildAnd(p->builder, mask, LLVMConstInt(LLVMTypeOf(mask), 1U << i, false), "");
    LLVMValueRef kept = prep_lane(p->builder, LLVMGetOperand(call, old), i),
                 made = prep_lane(p->builder, result, i);
    LLVMValueRef chosen = LLVMBuildSelect(p->builder, LLVMBuildIsNull(p->builder, bit, ""), kept, made, "");
    result = prep_with_lane(p->builder, result, i, chosen);
  }
  return result;
}

LLVMValueRef x86_lower_avx512(preparer *p, LLVMValueRef call, const char *name) {
  for (size_t i = 0; i < COUNT_OF(rules); i++) {
    if (!prep_starts_with_any(name, rules[i].rule.prefixes)) continue;
    if (rules[i].trailing & ROUNDED && !rounds_as_usual(p, call)) return NULL;
    LLVMValueRef result = x86_apply(p, call, &rules[i].rule);
    return rules[i].trailing & MASKED ? apply_mask(p, call, result) : result;
  }
  return NULL;
}
