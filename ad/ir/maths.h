// Every operation on floats, with its partial derivatives.
#ifndef AD_IR_MATHS_H
#define AD_IR_MATHS_H

#include "ad/ir/ir.h"

enum {
  AD_INTRINSIC = 1, // LLVM has llvm.NAME
  AD_SINGULAR = 2,  // a partial can be infinite where the value is finite
  AD_STEPS = 4,     // the value jumps, so it must not be recomputed from operands that may round otherwise
  AD_ABSTRACT = 8,  // one of ours, which stays a call of adjit_NAME while a differentiation is still to come
  AD_DOUBLE = 16,   // the function exists for `double` alone
  AD_CAREFUL = 32,  // its formulas would overflow or lose digits if they were regrouped, as fast-math allows
  // No library has it. Its one formula gives its value, as `[condition] formula : other`, and its
  // derivatives are those of that.
  AD_DEFINED = 64,
  AD_SCALES = 128, // it multiplies by two to the power `b`: see scaling.c
};

enum { AD_LIBRARY_COST = 20 }; // anything dearer is a call of libm

typedef struct ad_math {
  const char *name;
  // One letter for each operand: `f` is a float of the result's type, `i` an int and `l` a long.
  const char *operands;
  // For each operand, a formula in the operands `a`, `b`, `c` and the value `y`; null for no dependence.
  // `[condition] formula` applies only where the condition holds, and `[!condition]` where it doesn't.
  // `t=part; formula` names a part. `eps` is the type's spacing at 1, and `tiny` its smallest normal number.
  const char *partials[3];
  unsigned cost; // in additions, roughly
  unsigned traits;
  LLVMOpcode opcode; // if it is an instruction
} ad_math;

const ad_math *ad_math_at(size_t index); // null past the last
const ad_math *ad_math_named(const char *name, size_t length);
const ad_math *ad_math_of_opcode(LLVMOpcode);
// The row for a C function or an intrinsic, in any precision, or null.
const ad_math *ad_math_of_function(LLVMValueRef function);

#endif
