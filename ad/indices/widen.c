// An index that is computed in 32 bits may wrap round, and so has no affine form. Where its flags rule that
// out, it is computed in 64 bits instead. Elsewhere a copy of the nest does so, if a test allows it.
#include "ad/indices/rewriter.h"
#include "ad/loops/nest.h"

enum { MAX_DEPTH = 8 };

// By the flags.

static bool is_arithmetic(const ir_inst *value) {
  if (value->op != IR_BINARY) return false;
  const LLVMOpcode opcode = value->opcode;
  return opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || value->flags & IR_DISJOINT ||
         (opcode == LLVMShl && ir_is_number(value->operands[1], NULL));
}

static bool is_truncation(const ir_inst *value) { return value->op == IR_CAST && value->opcode == LLVMTrunc; }

static bool follows_index(const ir_inst *value, int depth) {
  if (depth == MAX_DEPTH || !(is_arithmetic(value) || is_truncation(value))) return value->op == IR_INDEX;
  return follows_index(value->operands[0], depth + 1) ||
         follows_index(value->operands[value->count - 1], depth + 1);
}

static bool never_wraps(const ad_context *ad, const ir_inst *value, bool is_signed) {
  return value->flags & (IR_DISJOINT | (is_signed ? IR_NO_SIGNED_WRAP : IR_NO_UNSIGNED_WRAP)) &&
         (!is_truncation(value) || value->operands[0]->type == ad->i64) && follows_index(value, 0);
}

static ir_inst *extend(ad_context *ad, ir_inst *value, bool is_signed) {
  if (!never_wraps(ad, value, is_signed)) return ad_hoist(ad, ir_resize(ad, value, ad->i64, is_signed));
  if (is_truncation(value)) return value->operands[0];
  ir_inst *first = extend(ad, value->operands[0], is_signed),
          *second = extend(ad, value->operands[1], is_signed);
  return ad_hoist(ad, ir_binary(ad, value->opcode == LLVMOr ? LLVMAdd : value->opcode, first, second));
}

// LLVM extends an index with two shifts, and shortens the second to scale it by the elements' size. This
// makes the scaling a shift of its own.
static void separate_scaling(ad_context *ad, ir_inst *inst) {
  int64_t shift = 0, added = 0;
  if (!ir_is_binary(inst, LLVMAShr) || inst->type != ad->i64 || !ir_is_number(inst->operands[1], &shift) ||
      shift < 0 || shift >= 32)
    return;
  const ir_inst *high = inst->operands[0];
  if (ir_is_binary(high, LLVMAdd) && ir_is_number(high->operands[1], &added)) high = high->operands[0];
  if (!ir_is_binary(high, LLVMShl) || !ir_is(high->operands[1], 32) || added & UINT32_MAX) return;
  ad->origin = inst->origin;
  ir_before(ad, inst);
  inst->operands[0] = ir_binary_by(ad, LLVMAShr, inst->operands[0], 32);
  inst->operands[1] = ir_i64(ad, 32 - shift);
  inst->opcode = LLVMShl;
  inst->flags &= ~(unsigned)IR_EXACT;
}

void ad_widen_by_flags(ad_context *ad, ir_function *function) {
  map widened = {0};
  IR_WALK (inst, &function->body) {
    separate_scaling(ad, inst);
    for (unsigned i = 0; widened.count && i < inst->count; i++)
      if (map_get(&widened, inst->operands[i])) inst->operands[i] = map_get(&widened, inst->operands[i]);
    ad_widening narrow;
    if (inst->op != IR_CAST || !ad_match_widening(inst, &narrow)) continue;
    const bool is_signed =
        narrow.is_signed || (inst->flags & IR_NON_NEGATIVE && never_wraps(ad, narrow.value, true));
    if (!never_wraps(ad, narrow.value, is_signed)) continue;
    ad->origin = inst->origin;
    ir_before(ad, inst);
    map_put(ad->pool, &widened, inst, extend(ad, narrow.value, is_signed));
  }
}

// By a test.

// A value that the loop never uses may be poison.
ir_inst *ad_emit_narrow_terms(ad_context *ad, const ad_affine *form, const ir_inst *loop) {
  ir_inst *sum = ir_i64(ad, loop ? 0 : form->constant);
  for (const ad_term *t = form->terms; t < form->terms + form->count; t++) {
    if (t->loop != loop) continue;
    ir_inst *product = ir_i64(ad, 1);
    for (size_t i = 0; i < AD_MAX_VALUES && t->values[i]; i++) {
      ir_inst *low = ir_freeze(ad, ir_resize(ad, t->values[i], ad->i32, true));
      product = ir_binary(ad, LLVMMul, product, ir_resize(ad, low, ad->i64, true));
    }
    sum = ir_binary(ad, LLVMAdd, sum, ir_binary_by(ad, LLVMMul, product, t->factor));
  }
  return sum;
}

static ir_inst *and_fits(ad_context *ad, ir_inst *so_far, ir_inst *value, bool is_signed) {
  const int64_t least = is_signed ? INT32_MIN : 0;
  int64_t number = 0;
  return ir_binary(ad, LLVMAnd, so_far,
                   ir_is_number(value, &number)
                       ? ir_bool(ad, number >= least && number <= INT32_MAX)
                       : ir_compare(ad, LLVMIntULE, ir_binary_by(ad, LLVMSub, value, least),
                                    ir_i64(ad, INT32_MAX - least)));
}

// Each of the form's loops once, at its first term.
static bool starts_loop(const ad_affine *form, const ad_term *term) {
  for (const ad_term *t = form->terms; t < term; t++)
    if (t->loop == term->loop) return false;
  return term->loop != NULL;
}

// An inner loop's may be poison where that loop isn't entered.
static ir_inst *emit_count(ad_context *ad, ad_ahead *ahead, const ir_inst *loop) {
  ir_inst *count = ad_emit_ahead(ad, ahead, loop->operands[0]);
  return loop == ahead->loop || ir_is_number(count, NULL) ? count : ir_freeze(ad, count);
}

// Strides and counts must be small too, or their products might wrap round to what passes.
ir_inst *ad_test_narrow_range(ad_context *ad, ad_ahead *ahead, const ad_affine *form, bool is_signed) {
  ir_inst *low = ad_emit_narrow_terms(ad, form, NULL), *high = low, *passed = ir_bool(ad, true),
          *zero = ir_i64(ad, 0);
  for (const ad_term *t = form->terms; t < form->terms + form->count; t++) {
    if (!starts_loop(form, t)) continue;
    int64_t step = 0;
    ir_inst *stride = ad_emit_narrow_terms(ad, form, t->loop), *count = emit_count(ad, ahead, t->loop),
            *span = ir_binary(ad, LLVMMul, ir_binary_by(ad, LLVMSub, count, 1), stride),
            *falls = ir_is_number(stride, &step) ? ir_bool(ad, step < 0)
                                                 : ir_compare(ad, LLVMIntSLT, stride, zero);
    passed = and_fits(ad, and_fits(ad, passed, stride, true), count, false);
    low = ir_binary(ad, LLVMAdd, low, ir_select(ad, falls, span, zero));
    high = ir_binary(ad, LLVMAdd, high, ir_select(ad, falls, zero, span));
  }
  return and_fits(ad, high == low ? passed : and_fits(ad, passed, low, is_signed), high, is_signed);
}

typedef struct {
  ad_context *ad;
  ad_ahead ahead;
  ir_list found; // the extensions that are part of addresses
  map seen;
} search;

static bool match_with_range(const ad_ahead *ahead, ir_inst *extension, ad_affine *form) {
  bool varies = false;
  if (!ad_match_narrow(extension, ahead->loop, form)) return false;
  for (const ad_term *t = form->terms; t < form->terms + form->count; t++) {
    if (t->loop && !(t->loop->count && ad_is_invariant(ahead, t->loop->operands[0]))) return false;
    varies |= t->loop != NULL;
  }
  return varies;
}

static void search_address(search *s, ir_inst *value, int depth) {
  if (!ad_is_in_loop(value, s->ahead.loop) || depth == MAX_DEPTH || map_get(&s->seen, value)) return;
  map_put(s->ad->pool, &s->seen, value, value);
  if (ad_match_widening(value, &(ad_widening){0})) {
    if (match_with_range(&s->ahead, value, &(ad_affine){0})) VEC_PUSH(s->ad->pool, s->found, value);
  } else if (value->op == IR_OFFSET || is_arithmetic(value)) {
    for (unsigned i = 0; i < value->count; i++) search_address(s, value->operands[i], depth + 1);
  }
}

// A branch that depends on the iteration may be there to keep an index from wrapping round, and then the
// test would always fail. So what is under one is left as it is.
static void search_region(search *s, const ir_region *region) {
  IR_EACH (inst, region) {
    for (unsigned i = 0; i < ir_count_addresses(inst); i++) search_address(s, inst->operands[i], 0);
    const bool enters = inst->op == IR_IF ? ad_is_invariant(&s->ahead, inst->operands[0])
                                          : !(inst->region_flags & IR_LEAVE_SCALAR);
    for (int i = 0; enters && i < 2 && inst->regions[i]; i++) search_region(s, inst->regions[i]);
  }
}

static search find_narrow_indices(ad_context *ad, const ir_inst *nest) {
  search s = {.ad = ad, .ahead.loop = nest};
  search_region(&s, nest->regions[0]);
  return s;
}

// The counts of loops that are skipped are arbitrary.
static ir_inst *or_is_skipped(search *s, ir_inst *passed, const ir_inst *inst) {
  for (; inst != s->ahead.loop; inst = inst->parent->owner) {
    const ir_inst *owner = inst->parent->owner;
    if (owner->op != IR_IF) continue;
    ir_inst *condition = ir_freeze(s->ad, ad_emit_ahead(s->ad, &s->ahead, owner->operands[0]));
    passed = ir_binary(s->ad, LLVMOr, passed,
                       inst->parent == owner->regions[0] ? ir_not(s->ad, condition) : condition);
  }
  return passed;
}

// What is the same throughout the nest is emitted at the cursor, and the rest beside the extension.
static ir_inst *emit_wide(ad_context *ad, const ad_affine *form, ir_inst *extension) {
  const ir_cursor ahead = ad->cursor;
  ir_inst *sum = ad_hoist(ad, ad_emit_narrow_terms(ad, form, NULL));
  for (const ad_term *t = form->terms; t < form->terms + form->count; t++) {
    if (!starts_loop(form, t)) continue;
    ir_inst *stride = ad_hoist(ad, ad_emit_narrow_terms(ad, form, t->loop));
    ir_before(ad, extension);
    sum = ir_binary(ad, LLVMAdd, sum, ir_binary(ad, LLVMMul, ir_index(t->loop), stride));
    ad->cursor = ahead;
  }
  return ad_hoist(ad, sum);
}

ir_inst *ad_widen_addresses(ad_context *ad, ir_inst *nest) {
  search s = find_narrow_indices(ad, nest);
  ad_affine *forms = POOL_ARRAY(ad->pool, ad_affine, s.found.count);
  ir_inst *all = ir_bool(ad, true);
  VEC_EACH_INDEXED (extension, i, s.found) {
    ad_widening narrow;
    ad_match_widening(extension, &narrow);
    ad_match_narrow(extension, nest, &forms[i]);
    ir_inst *passed = ad_test_narrow_range(ad, &s.ahead, &forms[i], narrow.is_signed);
    all = ir_binary(ad, LLVMAnd, all, or_is_skipped(&s, passed, extension));
  }
  VEC_EACH_INDEXED (extension, i, s.found)
    ir_replace_within(nest->regions[0], extension, emit_wide(ad, &forms[i], extension));
  return all;
}

// The copy comes second. Later passes go by position, and so see nothing of the other come after it.
ir_inst *ad_version_if_narrow(ad_rewriter *r, ir_inst *nest) {
  ad_context *ad = r->ad;
  if (!find_narrow_indices(ad, nest).found.count || !ad_can_copy(r, nest, 1)) return nest;
  map copies = ad_renew_variables(r, nest);
  ad->origin = nest->origin;
  ir_before(ad, nest);
  ir_inst *choice = ir_if(ad, ir_bool(ad, true));
  ir_remove(nest);
  ir_insert(ad, nest);
  ir_at_end(ad, choice->regions[1]);
  ad_copy_whole(ad, nest, &copies, false);
  ad_leave_scalar(nest);
  ir_before(ad, choice);
  choice->operands[0] = ad_hoist(ad, ir_not(ad, ad_widen_addresses(ad, map_get(&copies, nest))));
  return map_get(&copies, nest);
}
