// The derivative of `ldexp` and its kin. A power of two may be out of range where its product isn't, so it is
// applied in halves. Between `frexp` and `ldexp` the derivative itself may be out of range, so there the two
// exponents cancel before either is applied.
#include "ad/linearise/formula.h"
#include "ad/linearise/linearise.h"

enum { BEYOND_ANY_RANGE = 1 << 20, MAX_CHAIN = 4 };

static ir_inst *exponent_of(ad_context *ad, const ir_inst *scaling) {
  ir_inst *above = ir_constant(ad, LLVMConstReal(ad->f64, BEYOND_ANY_RANGE)),
          *below = ir_constant(ad, LLVMConstReal(ad->f64, -BEYOND_ANY_RANGE));
  ir_inst *capped = ad_emit_math(ad, "minnum", ad->f64, IR_OPERANDS(scaling->operands[1], above));
  return ir_cast(ad, LLVMFPToSI, ad_emit_math(ad, "maxnum", ad->f64, IR_OPERANDS(capped, below)), ad->i32);
}

static ir_inst *scale_exactly(ad_context *ad, ir_inst *tangent, ir_inst *factor) {
  ir_inst *scaled = ir_t_scale(ad, tangent, factor, true);
  if (scaled) scaled->flags |= IR_NO_REGROUPING;
  return scaled;
}

static ir_inst *scale_in_halves(ad_context *ad, ir_inst *tangent, ir_inst *exponent) {
  LLVMTypeRef type = tangent->type;
  ir_inst *one = ir_constant(ad, LLVMConstReal(type, 1)),
          *lower = ad_emit_math(ad, "ldexp", type, IR_OPERANDS(one, ir_binary_by(ad, LLVMAShr, exponent, 1))),
          *odd = ir_binary_by(ad, LLVMAdd, ir_binary_by(ad, LLVMAnd, exponent, 1), 1);
  return scale_exactly(ad, scale_exactly(ad, tangent, lower),
                       ad_emit_math(ad, "mul", type, IR_OPERANDS(lower, odd)));
}

// The one operand that has a tangent, or null.
static ir_inst *sole_source(const ad_context *ad, const ir_inst *value) {
  ir_inst *source = NULL;
  for (unsigned i = 0; value->op == IR_MATH && i < value->count; i++) {
    if (!ad_tangent(ad, value->operands[i])) continue;
    if (source && source != value->operands[i]) return NULL;
    source = value->operands[i];
  }
  return source;
}

// A scaling that all of the value's tangent comes from, or null.
static ir_inst *earlier_scaling(const ad_context *ad, ir_inst *value) {
  for (int steps = 0; value && steps <= MAX_CHAIN; steps++, value = sole_source(ad, value))
    if (value->op == IR_MATH && value->math->traits & AD_SCALES)
      return ad_tangent(ad, value->operands[0]) ? value : NULL;
  return NULL;
}

// What the value's tangent would be, if that of `start` were `tangent`.
static ir_inst *carried(ad_context *ad, ir_inst *value, const ir_inst *start, ir_inst *tangent) {
  if (value == start) return tangent;
  ir_inst *source = sole_source(ad, value), *incoming = carried(ad, source, start, tangent), *sum = NULL;
  for (unsigned i = 0; i < value->count; i++)
    if (value->operands[i] == source) sum = ir_t_add(ad, sum, ad_apply_partial(ad, value, i, incoming));
  return sum;
}

static ir_inst *is_negative(ad_context *ad, ir_inst *number) {
  return ir_compare(ad, LLVMIntSLT, number, ir_zero(ad, number->type));
}

ir_inst *ad_apply_scaling(ad_context *ad, ir_inst *scaling, ir_inst *tangent) {
  ir_inst *earlier = earlier_scaling(ad, scaling->operands[0]), *second = exponent_of(ad, scaling);
  if (!earlier) return scale_in_halves(ad, tangent, second);
  ir_inst *first = exponent_of(ad, earlier), *total = ir_binary(ad, LLVMAdd, first, second);
  // The first keeps its exponent, but for what the second undoes.
  ir_inst *left =
      ir_select(ad, is_negative(ad, ir_binary(ad, LLVMXor, first, total)), ir_zero(ad, ad->i32), total);
  first = ir_select(ad, is_negative(ad, ir_binary(ad, LLVMXor, first, second)), left, first);
  tangent = carried(ad, scaling->operands[0], earlier,
                    scale_in_halves(ad, ad_tangent(ad, earlier->operands[0]), first));
  return tangent ? scale_in_halves(ad, tangent, ir_binary(ad, LLVMSub, total, first)) : NULL;
}
