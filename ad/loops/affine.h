// Integers and addresses as affine functions of the indices of a nest, which is a loop and those within it.
#ifndef AD_LOOPS_AFFINE_H
#define AD_LOOPS_AFFINE_H

#include "ad/ir/ir.h"

enum { AD_MAX_TERMS = 12, AD_MAX_VALUES = 3 };

// The product of `factor`, the index of `loop` and the `values`, leaving out what is null.
typedef struct {
  int64_t factor;
  const ir_inst *loop;
  ir_inst *values[AD_MAX_VALUES]; // from outside the nest, in the order of their ids
} ad_term;

// A sum modulo 2^64. No factor is 0, and no two terms differ in their factors alone. The form of an address
// has one term that is a pointer.
typedef struct {
  int64_t constant;
  size_t count;
  ad_term terms[AD_MAX_TERMS];
} ad_affine;

// `value` is a pointer or has 64 bits. If it has no form, the result is false and the form is 0.
bool ad_match_affine(ir_inst *value, const ir_inst *nest, ad_affine *);
// The same modulo 2^32, for an integer of 32 or 64 bits. It sees through truncations and extensions, and each
// of the form's values stands for its own low 32 bits, with a sign.
bool ad_match_narrow(ir_inst *value, const ir_inst *nest, ad_affine *);
// The same for a loop's count, but only a guess: it takes a choice between a constant and more to be the
// more.
bool ad_guess_count(const ir_inst *loop, ad_affine *);
// The factor of the form's term that has the same loop and values, or 0.
int64_t ad_factor_of(const ad_affine *, const ad_term *);
// False if the sum has too many terms, or too large a factor.
bool ad_add_multiple(ad_affine *sum, int64_t factor, const ad_affine *);
bool ad_has_constant_strides(const ad_affine *); // no index is multiplied by a value
bool ad_moves_with(const ad_affine *, const ir_inst *loop);
bool ad_have_same_stride(const ad_affine *, const ad_affine *, const ir_inst *loop);
// They are a constant apart where all indices are 0.
static inline bool ad_start_together(const ad_affine *a, const ad_affine *b) {
  return ad_have_same_stride(a, b, NULL);
}
bool ad_differ_by_constant(const ad_affine *, const ad_affine *);
static inline bool ad_are_equal(const ad_affine *a, const ad_affine *b) {
  return a->constant == b->constant && ad_differ_by_constant(a, b);
}

// The low 32 bits of `value` + `constant`, made into 64.
typedef struct {
  ir_inst *value;
  int64_t constant;
  bool is_signed;
} ad_widening;
bool ad_match_widening(const ir_inst *, ad_widening *); // by a cast, a mask or shifts

int64_t ad_gcd(int64_t, int64_t);

#endif
