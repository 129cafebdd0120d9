// For an exact form only 64-bit arithmetic is taken apart, as that wraps round exactly as addresses do. An
// extension of narrower arithmetic is then a value like any other.
#include "ad/loops/affine.h"

#include "ad/loops/invariance.h"

#include <string.h>

enum { MAX_DEPTH = 12, FACTOR_BITS = 24 }; // which keep a form's own arithmetic from overflowing
enum { NARROW = 32 };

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

static bool has_bits(const ir_inst *value, unsigned bits) {
  return ir_is_integer(value->type) && LLVMGetIntTypeWidth(value->type) == bits;
}

// LLVM moves a constant that is added to the narrow value in between the shifts.
static bool match_shifts(const ir_inst *inst, ad_widening *e) {
  const ir_inst *high = inst->operands[0];
  int64_t added = 0;
  if (ir_is_binary(high, LLVMAdd) && ir_is_number(high->operands[1], &added)) high = high->operands[0];
  if (!ir_is_binary(high, LLVMShl) || !ir_is(high->operands[1], NARROW)) return false;
  *e = (ad_widening){high->operands[0], added >> NARROW, true};
  return true;
}

bool ad_match_widening(const ir_inst *inst, ad_widening *e) {
  if ((inst->op != IR_CAST && inst->op != IR_BINARY) || !has_bits(inst, 2 * NARROW)) return false;
  *e = (ad_widening){inst->operands[0], 0, inst->opcode == LLVMSExt};
  if (inst->opcode == LLVMSExt || inst->opcode == LLVMZExt) return has_bits(e->value, NARROW);
  if (inst->opcode == LLVMAShr) return ir_is(inst->operands[1], NARROW) && match_shifts(inst, e);
  return inst->opcode == LLVMAnd && ir_is(inst->operands[1], UINT32_MAX);
}

typedef struct {
  ad_affine *form;
  const ir_inst *nest;
  enum { EXACT, LOW_BITS, GUESS } reading;
} matcher;

// What has the same low bits as the value, but for a constant, or is guessed to.
static bool see_through(const matcher *m, const ir_inst *value, ad_widening *e) {
  if (m->reading == EXACT) return false;
  if (ad_match_widening(value, e)) return is_small(e->constant);
  if (value->op == IR_SELECT && m->reading == GUESS) {
    *e = (ad_widening){.value = value->operands[ir_is_number(value->operands[1], NULL) ? 2 : 1]};
    return ir_is_number(value->operands[1], NULL) || ir_is_number(value->operands[2], NULL);
  }
  if (value->op != IR_CAST || value->opcode != LLVMTrunc) return false;
  *e = (ad_widening){.value = value->operands[0]};
  return has_bits(e->value, 2 * NARROW);
}

// LLVM writes a small negative constant as a large one where only its low bits matter.
static bool add_outside(const matcher *m, ir_inst *value, ad_term by) {
  int64_t n = 0;
  if (m->reading != EXACT && ir_is_number(value, &n) && is_small((int32_t)n))
    return add_term(m->form, scaled(by, (int32_t)n));
  return multiply(&by, value) && add_term(m->form, by);
}

// Adds `value` times `by` to the form.
static bool add(const matcher *m, ir_inst *value, ad_term by, int depth) {
  int64_t n = 0;
  ad_widening e;
  ir_inst *const *v = value->operands;
  const bool inside = ad_is_in_loop(value, m->nest);
  if (!is_small(by.factor) || depth++ > MAX_DEPTH) return false;
  if (see_through(m, value, &e))
    return (!e.constant || add_term(m->form, scaled(by, e.constant))) && add(m, e.value, by, depth);
  if (value->op == IR_OFFSET && is_small(value->scale))
    return add(m, v[0], by, depth) && add(m, v[1], scaled(by, value->scale), depth);
  if (ir_is_binary(value, LLVMAdd) || ir_is_binary(value, LLVMSub) ||
      (ir_is_binary(value, LLVMOr) && value->flags & IR_DISJOINT))
    return add(m, v[0], by, depth) && add(m, v[1], scaled(by, value->opcode == LLVMSub ? -1 : 1), depth);
  if (ir_is_binary(value, LLVMXor) && ir_is(v[1], -1))
    return add(m, v[1], by, depth) && add(m, v[0], scaled(by, -1), depth);
  if (ir_is_binary(value, LLVMShl) && ir_is_number(v[1], &n) && n >= 0 && n < FACTOR_BITS)
    return add(m, v[0], scaled(by, INT64_C(1) << n), depth);
  for (int side = 1; side >= 0 && ir_is_binary(value, LLVMMul); side--)
    if (is_small_number(v[side], &n) || (inside && !ad_is_in_loop(v[side], m->nest)))
      return multiply(&by, v[side]) && add(m, v[!side], by, depth);
  if (!inside) return add_outside(m, value, by);
  by.loop = value->parent->owner;
  return value->op == IR_INDEX && add_term(m->form, by);
}

static bool match(const matcher *m, ir_inst *value) {
  m->form->constant = 0;
  m->form->count = 0;
  if (add(m, value, (ad_term){.factor = 1}, 0)) return true;
  *m->form = (ad_affine){0};
  return false;
}

bool ad_match_affine(ir_inst *value, const ir_inst *nest, ad_affine *form) {
  return match(&(matcher){form, nest, EXACT}, value);
}

bool ad_match_narrow(ir_inst *value, const ir_inst *nest, ad_affine *form) {
  return (has_bits(value, NARROW) || has_bits(value, 2 * NARROW)) &&
         match(&(matcher){form, nest, LOW_BITS}, value);
}

bool ad_guess_count(const ir_inst *loop, ad_affine *form) {
  return loop->count && match(&(matcher){form, loop, GUESS}, loop->operands[0]);
}

bool ad_add_multiple(ad_affine *sum, int64_t factor, const ad_affine *form) {
  if (!is_small(factor) || form->constant != (int32_t)form->constant) return false;
  sum->constant += factor * form->constant;
  for (size_t i = 0; i < form->count; i++)
    if (!add_term(sum, scaled(form->terms[i], factor))) return false;
  return true;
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
