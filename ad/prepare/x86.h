// What the rules for x86's intrinsics share: those of x86.c, up to AVX2, and those of avx512.c.
#ifndef AD_PREPARE_X86_H
#define AD_PREPARE_X86_H

#include "ad/prepare/passes.h"
#include "base/text.h"

typedef struct {
  preparer *p;
  LLVMBuilderRef b;
  LLVMValueRef call;
  LLVMTypeRef type; // of one lane of the result
  int variant;
} site;

static inline LLVMValueRef operand(const site *s, unsigned index) { return LLVMGetOperand(s->call, index); }

static inline LLVMValueRef lane(const site *s, unsigned index, unsigned i) {
  return prep_lane(s->b, operand(s, index), i);
}

static inline unsigned lanes(const site *s, unsigned index) {
  return prep_lane_count(LLVMTypeOf(operand(s, index)));
}

static inline unsigned immediate(const site *s, unsigned index) {
  return (unsigned)LLVMConstIntGetZExtValue(operand(s, index));
}

static inline bool is_scalar_form(LLVMValueRef call) {
  const char *name = value_name(LLVMGetCalledValue(call));
  return text_list_has(name, '.', "ss") || text_list_has(name, '.', "sd");
}

// FIRST_LANE takes the other lanes from the first operand, as does EACH_LANE for a scalar form, whose name
// has .ss or .sd. A WHOLE rule gives the entire result.
typedef enum { EACH_LANE, FIRST_LANE, WHOLE } extent;

typedef struct {
  const char *prefixes; // after the name of the instruction set
  LLVMValueRef (*build)(const site *, unsigned lane);
  int variant;
  extent extent;
} rule;

LLVMValueRef x86_apply(preparer *, LLVMValueRef call, const rule *);
// `name` is what follows "llvm.x86.avx512.". Null if there is no rule.
LLVMValueRef x86_lower_avx512(preparer *, LLVMValueRef call, const char *name);

// Rules, for lane `i`.
LLVMValueRef x86_extreme(const site *, unsigned i);
LLVMValueRef x86_fuse_alternately(const site *, unsigned i);
LLVMValueRef x86_narrow(const site *, unsigned i);
LLVMValueRef x86_permute(const site *, unsigned i);
LLVMValueRef x86_shift(const site *, unsigned i);
LLVMValueRef x86_gather(const site *, unsigned unused);
LLVMValueRef x86_scatter(const site *, unsigned unused);

// Parts of rules.
LLVMValueRef x86_test(const site *, unsigned i); // by the predicate in the third operand
LLVMValueRef x86_round(const site *, LLVMValueRef, unsigned mode);
LLVMValueRef x86_call_libm(const site *, const char *name, LLVMValueRef *arguments, unsigned count);
// The intrinsic's estimate of 1/x, or with the variant of 1/sqrt(x), with the derivative of the exact one.
LLVMValueRef x86_estimate(const site *, LLVMValueRef x, const char *intrinsic);

#endif
