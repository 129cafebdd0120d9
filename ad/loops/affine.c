// Only 64-bit arithmetic is taken apart, as that wraps round exactly as addresses do. An extension of
// narrower arithmetic is a value like any other.
#include "ad/loops/affine.h"

#include "ad/loops/invariance.h"

#include <string.h>

enum { MAX_DEPTH = 12, FACTOR_BITS = 24 }; // which keep a form's own arithmetic from overflowing

static bool is_small(int64_t number) { return number > -(1 << FACTOR_BITS) && number < 1 << FACTOR_BITS; }

static bool is_small_number(const ir_inst *value, int64_t *number) {
  return ir_is_number(value, number) && is_small(*number);
}

// The form's count if it has no such term.
static size_t find_term(const ad_affine *form, const ad_term *like) {
  size_t i = 0;
  while (i < form->count && (form->terms[i].loop != like->loop ||
                             memcmp(form->terms[i].values, like->values, sizeof like->values) != 0))
    i++;
  return i;
}

int64_t ad_factor_of(const ad_affine *form, const ad_term *like) {
  const size_t i = find_term(form, like);
  return i < form->count ? form->terms[i].factor : 0;
}

static bool add_term(ad_affine *form, ad_term term) {
  if (!term.loop && !term.values[0]) {
    form->constant += term.factor;
    return true;
  }
  const size_t i = find_term(form, &term);
  if (i == AD_MAX_TERMS) return false;
  term.factor += i < form->count ? form->terms[i].factor : 0;
  form->count += i == form->count;
  form->terms[i] = term.factor ? term : form->terms[--form->count];
  return is_small(term.factor);
}

static ad_term scaled(ad_term term, int64_t by) {
  term.factor *= by;
  return term;
}

// `value` is from outside the nest.
static bool multiply(ad_term *term, ir_inst *value) {
  int64_t number = 0;
  if (is_small_number(value, &number)) {
    term->factor *= number;
    return true;
  }
  size_t i = AD_MAX_VALUES - 1;
  if (term->values[i]) return false;
  for (; i && (!term->values[i - 1] || term->values[i - 1]->id > value->id); i--)
    term->values[i] = term->values[i - 1];
  term->values[i] = value;
  return true;
}

// Adds `value` times `by` to the form.
static bool add(ad_affine *form, ir_inst *value, ad_term by, const ir_inst *nest, int depth) {
  int64_t n = 0;
  ir_inst *const *v = value->operands;
  const bool inside = ad_is_in_loop(value, nest);
  if (!is_small(by.factor) || depth++ > MAX_DEPTH) return false;
  if (value->op == IR_OFFSET && is_small(value->scale))
    return add(form, v[0], by, nest, depth) && add(form, v[1], scaled(by, value->scale), nest, depth);
  if (ir_is_binary(value, LLVMAdd) || ir_is_binary(value, LLVMSub) ||
      (ir_is_binary(value, LLVMOr) && value->flags & IR_DISJOINT))
    return add(form, v[0], by, nest, depth) &&
           add(form, v[1], scaled(by, value->opcode == LLVMSub ? -1 : 1), nest, depth);
  if (ir_is_binary(value, LLVMXor) && ir_is(v[1], -1))
    return add(form, v[1], by, nest, depth) && add(form, v[0], scaled(by, -1), nest, depth);
  if (ir_is_binary(value, LLVMShl) && ir_is_number(v[1], &n) && n >= 0 && n < FACTOR_BITS)
    return add(form, v[0], scaled(by, INT64_C(1) << n), nest, depth);
  for (int side = 1; side >= 0 && ir_is_binary(value, LLVMMul); side--)
    if (is_small_number(v[side], &n) || (inside && !ad_is_in_loop(v[side], nest)))
      return multiply(&by, v[side]) && add(form, v[!side], by, nest, depth);
  if (!inside) return multiply(&by, value) && add_term(form, by);
  by.loop = value->parent->owner;
  return value->op == IR_INDEX && add_term(form, by);
}

bool ad_match_affine(ir_inst *value, const ir_inst *nest, ad_affine *form) {
  form->constant = 0;
  form->count = 0;
  if (add(form, value, (ad_term){.factor = 1}, nest, 0)) return true;
  *form = (ad_affine){0};
  return false;
}

bool ad_has_constant_strides(const ad_affine *form) {
  for (size_t i = 0; i < form->count; i++)
    if (form->terms[i].loop && form->terms[i].values[0]) return false;
  return true;
}

bool ad_differ_by_constant(const ad_affine *a, const ad_affine *b) {
  bool same = a->count == b->count;
  for (size_t i = 0; same && i < b->count; i++) same = ad_factor_of(a, &b->terms[i]) == b->terms[i].factor;
  return same;
}

bool ad_moves_with(const ad_affine *form, const ir_inst *loop) {
  for (size_t i = 0; i < form->count; i++)
    if (form->terms[i].loop == loop) return true;
  return false;
}

bool ad_have_same_stride(const ad_affine *a, const ad_affine *b, const ir_inst *loop) {
  for (int side = 0; side < 2; side++)
    for (const ad_term *t = (side ? b : a)->terms; t < (side ? b : a)->terms + (side ? b : a)->count; t++)
      if (t->loop == loop && ad_factor_of(side ? a : b, t) != t->factor) return false;
  return true;
}

int64_t ad_gcd(int64_t a, int64_t b) {
  while (b) {
    const int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}
