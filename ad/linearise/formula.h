// The formulas of ad/ir/maths.c, as code.
#ifndef AD_LINEARISE_FORMULA_H
#define AD_LINEARISE_FORMULA_H

#include "ad/ir/maths.h"

// Converts the operands as the row requires.
ir_inst *ad_emit_math(ad_context *, const char *name, LLVMTypeRef, size_t count, ir_inst *const *operands);
// A partial derivative as a number. The row must have one for that operand.
ir_inst *ad_partial(ad_context *, ir_inst *math, unsigned operand);
// The part of a MATH instruction's tangent that comes from one operand's.
ir_inst *ad_apply_partial(ad_context *, ir_inst *math, unsigned operand, ir_inst *tangent);
ir_inst *ad_apply_scaling(ad_context *, ir_inst *scaling, ir_inst *tangent); // the same, for AD_SCALES
// The last pass before lowering: replaces each AD_DEFINED operation, which the others saw as one pure value,
// by the branches of its definition.
void ad_expand_definitions(ad_context *);

#endif
