#include "ad/loops/overlap.h"

#include <stdlib.h>

static int64_t factor_of(const ad_affine *form, const ir_inst *value) {
  for (size_t i = 0; i < form->count; i++)
    if (form->terms[i].value == value) return form->terms[i].factor;
  return 0;
}

// A term of an access that never happens may be poison.
static ir_inst *add_multiple(ad_context *ad, ir_inst *sum, ir_inst *value, int64_t factor) {
  if (!factor) return sum;
  ir_inst *frozen = ir_freeze(ad, ir_bits(ad, value));
  return ir_binary(ad, LLVMAdd, sum, ir_binary_by(ad, LLVMMul, frozen, factor));
}

// From the first iteration's `a` to its `b`, in bytes.
static ir_inst *distance(ad_context *ad, const ad_affine *a, const ad_affine *b) {
  ir_inst *sum = ir_i64(ad, b->constant - a->constant);
  for (size_t i = 0; i < b->count; i++)
    sum = add_multiple(ad, sum, b->terms[i].value, b->terms[i].factor - factor_of(a, b->terms[i].value));
  for (size_t i = 0; i < a->count; i++)
    if (!factor_of(b, a->terms[i].value)) sum = add_multiple(ad, sum, a->terms[i].value, -a->terms[i].factor);
  return sum;
}

// These two bound the bytes that are touched, counted from the first iteration's address.
static ir_inst *start_of(ad_context *ad, const ad_sweep *s, ir_inst *last) {
  return s->address.stride < 0 ? ir_binary_by(ad, LLVMMul, last, s->address.stride) : ir_i64(ad, 0);
}

static ir_inst *end_of(ad_context *ad, const ad_sweep *s, ir_inst *last) {
  ir_inst *top = s->address.stride > 0 ? ir_binary_by(ad, LLVMMul, last, s->address.stride) : ir_i64(ad, 0);
  return ir_binary_by(ad, LLVMAdd, top, ad_bytes_accessed(ad, s->inst));
}

ir_inst *ad_test_apart(ad_context *ad, const ad_sweep *a, ir_inst *last_of_a, const ad_sweep *b,
                       ir_inst *last_of_b) {
  ir_inst *gap = distance(ad, &a->address, &b->address), *start_of_b = start_of(ad, b, last_of_b),
          *start_of_a = start_of(ad, a, last_of_a);
  ir_inst *above = ir_binary(ad, LLVMSub, end_of(ad, a, last_of_a), start_of_b);
  ir_inst *below = ir_binary(ad, LLVMSub, start_of_a, end_of(ad, b, last_of_b));
  ir_inst *is_above = ir_compare(ad, LLVMIntSGE, gap, above);
  return ir_binary(ad, LLVMOr, is_above, ir_compare(ad, LLVMIntSLE, gap, below));
}

ir_inst *ad_independent_run(ad_context *ad, const ad_sweep *a, const ad_sweep *b, ir_inst *count) {
  const int64_t stride = llabs(a->address.stride);
  ir_inst *one = ir_i64(ad, 1);
  if (a->address.stride != b->address.stride || stride < ad_bytes_accessed(ad, a->inst) ||
      stride < ad_bytes_accessed(ad, b->inst)) {
    ir_inst *last = ir_binary(ad, LLVMSub, count, one);
    return ir_select(ad, ad_test_apart(ad, a, last, b, last), count, one);
  }
  ir_inst *gap = distance(ad, &a->address, &b->address), *zero = ir_i64(ad, 0),
          *negated = ir_binary(ad, LLVMSub, zero, gap);
  ir_inst *size = ir_select(ad, ir_compare(ad, LLVMIntSLT, gap, zero), negated, gap);
  ir_inst *steps = ir_binary_by(ad, LLVMUDiv, size, stride);
  steps = ir_select(ad, ir_is_set(ad, steps), steps, one);
  return ir_select(ad, ir_is_set(ad, gap), steps, count);
}
