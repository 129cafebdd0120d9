// The special functions of C++17, as libstdc++ defines them.
#ifndef AD_PREPARE_SPECIAL_SPECIAL_H
#define AD_PREPARE_SPECIAL_SPECIAL_H

#include "ad/llvm/edit.h"

// Gives their calls the derivatives of the formulas in ad/models/.
void prep_give_formulas(preparer *);

// The rest is for this folder's files. These emit code at the builder.
LLVMValueRef special_as_double(preparer *, LLVMValueRef real);
LLVMValueRef special_formula(preparer *, const char *name, LLVMValueRef *operands, unsigned count);
LLVMValueRef special_with_derivatives(preparer *, LLVMValueRef value, LLVMValueRef formula);
// Of `adjit_value_of` or `adjit_stop_gradient`, in the first argument's precision.
LLVMValueRef special_call_ours(preparer *, const char *name, LLVMValueRef *arguments, unsigned count);

// Given a call of `__bessel_jn`, which may be all that is left of `sph_bessel`.
void special_mend_spherical(preparer *, LLVMValueRef call);

#endif
