#include "ad/loops/ranges.h"

#include <stdlib.h>

bool ad_has_range(const ad_ahead *ahead, const ad_access *a) {
  for (const ad_term *t = a->address.terms; t < a->address.terms + a->address.count; t++) {
    if (t->loop && !(t->loop->count && ad_is_invariant(ahead, t->loop->operands[0]))) return false;
    for (size_t i = 0; i < AD_MAX_VALUES && t->values[i]; i++)
      if (!ad_is_invariant(ahead, t->values[i])) return false;
  }
  return true;
}

// A value of an access that never happens may be poison.
static ir_inst *product_of_values(ad_context *ad, ad_ahead *ahead, const ad_term *t) {
  ir_inst *product = ir_i64(ad, 1);
  for (size_t i = 0; i < AD_MAX_VALUES && t->values[i]; i++)
    product =
        ir_binary(ad, LLVMMul, product, ir_freeze(ad, ir_bits(ad, ad_emit_ahead(ad, ahead, t->values[i]))));
  return product;
}

static ir_inst *add_multiple(ad_context *ad, ad_ahead *ahead, ir_inst *sum, const ad_term *t,
                             int64_t factor) {
  return factor
             ? ir_binary(ad, LLVMAdd, sum, ir_binary_by(ad, LLVMMul, product_of_values(ad, ahead, t), factor))
             : sum;
}

ir_inst *ad_emit_stride(ad_context *ad, ad_ahead *ahead, const ad_affine *form, const ir_inst *loop) {
  ir_inst *stride = ir_i64(ad, 0);
  for (const ad_term *t = form->terms; t < form->terms + form->count; t++)
    if (t->loop == loop) stride = add_multiple(ad, ahead, stride, t, t->factor);
  return stride;
}

// How far a stride takes an address from the loop's first iteration to its last.
static ir_inst *span_of(ad_context *ad, ad_ahead *ahead, const ir_inst *loop, ir_inst *stride) {
  if (ir_is(stride, 0)) return stride;
  ir_inst *count = ad_emit_ahead(ad, ahead, loop->operands[0]);
  if (loop != ahead->loop && !ir_is_number(count, NULL)) count = ir_freeze(ad, count);
  return ir_binary(ad, LLVMMul, ir_binary_by(ad, LLVMSub, count, 1), stride);
}

static ir_inst *is_negative(ad_context *ad, ir_inst *value) {
  int64_t constant = 0;
  return ir_is_number(value, &constant) ? ir_bool(ad, constant < 0)
                                        : ir_compare(ad, LLVMIntSLT, value, ir_i64(ad, 0));
}

static ir_inst *magnitude(ad_context *ad, ir_inst *value) {
  return ir_select(ad, is_negative(ad, value), ir_binary(ad, LLVMSub, ir_i64(ad, 0), value), value);
}

static void extend_over(ad_context *ad, ad_ahead *ahead, ad_range *r, const ir_inst *loop) {
  ir_inst *zero = ir_i64(ad, 0), *stride = ad_emit_stride(ad, ahead, &r->address, loop);
  ir_inst *span = span_of(ad, ahead, loop, stride), *downwards = is_negative(ad, stride);
  r->low = ir_binary(ad, LLVMAdd, ir_select(ad, downwards, span, zero), r->low);
  r->high = ir_binary(ad, LLVMAdd, ir_select(ad, downwards, zero, span), r->high);
}

static ad_range range_of_first_iteration(ad_context *ad, ad_ahead *ahead, const ad_access *a) {
  ad_range r = {a->address, ir_i64(ad, 0), ir_i64(ad, a->size)};
  for (const ir_inst *loop = ir_enclosing_loop(a->inst); loop != a->nest; loop = ir_enclosing_loop(loop))
    extend_over(ad, ahead, &r, loop);
  return r;
}

ad_range ad_emit_range(ad_context *ad, ad_ahead *ahead, const ad_access *a) {
  ad_range r = range_of_first_iteration(ad, ahead, a);
  extend_over(ad, ahead, &r, a->nest);
  return r;
}

// An offset for each term shows a later order's memory analysis the same strides as the access does.
ir_inst *ad_emit_start(ad_context *ad, ad_ahead *ahead, const ad_range *r) {
  const ad_term *base = r->address.terms;
  while (base->loop || !ir_is_pointer(base->values[0]->type)) base++;
  ir_inst *start =
      ir_offset_by(ad, ir_freeze(ad, ad_emit_ahead(ad, ahead, base->values[0])), r->address.constant);
  for (const ad_term *t = r->address.terms; t < r->address.terms + r->address.count; t++)
    if (t != base && !t->loop) start = ir_offset(ad, start, product_of_values(ad, ahead, t), t->factor);
  return ir_offset(ad, start, r->low, 1);
}

// From `a` to `b`, where all indices are 0.
static ir_inst *distance(ad_context *ad, ad_ahead *ahead, const ad_affine *a, const ad_affine *b) {
  ir_inst *sum = ir_i64(ad, b->constant - a->constant);
  for (const ad_term *t = b->terms; t < b->terms + b->count; t++)
    if (!t->loop) sum = add_multiple(ad, ahead, sum, t, t->factor - ad_factor_of(a, t));
  for (const ad_term *t = a->terms; t < a->terms + a->count; t++)
    if (!t->loop && !ad_factor_of(b, t)) sum = add_multiple(ad, ahead, sum, t, -t->factor);
  return sum;
}

void ad_widen_range(ad_context *ad, ad_ahead *ahead, ad_range *r, const ad_range *other) {
  ir_inst *gap = distance(ad, ahead, &r->address, &other->address),
          *low = ir_binary(ad, LLVMAdd, gap, other->low), *high = ir_binary(ad, LLVMAdd, gap, other->high);
  r->low = ir_select(ad, ir_compare(ad, LLVMIntSLT, low, r->low), low, r->low);
  r->high = ir_select(ad, ir_compare(ad, LLVMIntSGT, high, r->high), high, r->high);
}

ir_inst *ad_test_apart(ad_context *ad, ad_ahead *ahead, const ad_range *a, const ad_range *b) {
  ir_inst *gap = distance(ad, ahead, &a->address, &b->address);
  ir_inst *is_above = ir_compare(ad, LLVMIntSGE, gap, ir_binary(ad, LLVMSub, a->high, b->low));
  ir_inst *is_below = ir_compare(ad, LLVMIntSLE, gap, ir_binary(ad, LLVMSub, a->low, b->high));
  return ir_binary(ad, LLVMOr, is_above, is_below);
}

ir_inst *ad_test_iterations_apart(ad_context *ad, ad_ahead *ahead, const ad_access *a, const ad_access *b) {
  const ad_range whole_a = ad_emit_range(ad, ahead, a), whole_b = ad_emit_range(ad, ahead, b);
  ir_inst *apart = ad_test_apart(ad, ahead, &whole_a, &whole_b);
  if (!ad_have_same_stride(&a->address, &b->address, a->nest)) return apart;
  // Or the first iteration's ranges are so near each other that one stride takes either past the other.
  const ad_range own = range_of_first_iteration(ad, ahead, a), other = range_of_first_iteration(ad, ahead, b);
  ir_inst *gap = distance(ad, ahead, &a->address, &b->address),
          *stride = magnitude(ad, ad_emit_stride(ad, ahead, &a->address, a->nest));
  ir_inst *upwards = ir_binary(ad, LLVMSub, ir_binary(ad, LLVMAdd, gap, other.high), own.low),
          *downwards = ir_binary(ad, LLVMSub, own.high, ir_binary(ad, LLVMAdd, gap, other.low));
  return ir_binary(ad, LLVMOr, apart,
                   ir_binary(ad, LLVMAnd, ir_compare(ad, LLVMIntSLE, upwards, stride),
                             ir_compare(ad, LLVMIntSLE, downwards, stride)));
}

// The indices are like the digits of a number if each stride is more than all the smaller ones can add up to.
// To tell the nest's iterations apart, that need hold only from the outermost loop's stride up.
ir_inst *ad_test_distinct(ad_context *ad, ad_ahead *ahead, const ad_access *a, bool within_iteration) {
  ir_list strides = {0}, spans = {0};
  ir_inst *all = ir_bool(ad, true), *zero = ir_i64(ad, 0), *least = zero;
  for (const ir_inst *loop = a->inst; loop != a->nest;) {
    loop = ir_enclosing_loop(loop);
    if (loop == a->nest && within_iteration) break;
    ir_inst *stride = magnitude(ad, ad_emit_stride(ad, ahead, &a->address, loop));
    VEC_PUSH(ad->pool, strides, stride);
    VEC_PUSH(ad->pool, spans, span_of(ad, ahead, loop, stride));
    if (loop == a->nest) least = stride;
  }
  VEC_EACH_INDEXED (stride, i, strides) {
    ir_inst *below = ir_i64(ad, a->size);
    VEC_EACH_INDEXED (other, k, strides)
      if (k != i)
        below = ir_binary(ad, LLVMAdd, below,
                          ir_select(ad, ir_compare(ad, LLVMIntULE, other, stride), spans.at[k], zero));
    all = ir_binary(ad, LLVMAnd, all,
                    ir_binary(ad, LLVMOr, ir_compare(ad, LLVMIntULT, stride, least),
                              ir_compare(ad, LLVMIntUGE, stride, below)));
  }
  return all;
}

ir_inst *ad_independent_run(ad_context *ad, const ad_access *a, const ad_access *b) {
  ad_ahead ahead = {.loop = a->nest};
  const int64_t stride = llabs(a->stride);
  ir_inst *count = a->nest->operands[0], *one = ir_i64(ad, 1);
  if (a->stride != b->stride || stride < a->size || stride < b->size) {
    const ad_range first = ad_emit_range(ad, &ahead, a), second = ad_emit_range(ad, &ahead, b);
    return ir_select(ad, ad_test_apart(ad, &ahead, &first, &second), count, one);
  }
  ir_inst *gap = distance(ad, &ahead, &a->address, &b->address);
  ir_inst *steps = ir_binary_by(ad, LLVMUDiv, magnitude(ad, gap), stride);
  steps = ir_select(ad, ir_is_set(ad, steps), steps, one);
  return ir_select(ad, ir_is_set(ad, gap), steps, count);
}
