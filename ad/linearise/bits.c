// The rules for integer operations on the bits of floats. Editing a sign or an exponent scales a number by a
// power of two, and that is its derivative. Shifts move floats within a word. Of the pieces that a float is
// cut into, the one with the sign bit carries the whole tangent. Dividing the bits, as a first guess at a
// root does, is linear between powers of two. Anything else is forbidden.
#include "ad/linearise/linearise.h"

#include "ad/linearise/formula.h"

enum { DEPTH = 6 };

static const char edit[] = "edit"; // marks the scalings that `edited` makes

static int64_t mantissa_bits(const ad_context *ad, LLVMTypeRef type) { return type == ad->f64 ? 52 : 23; }

// Sizes and addresses, whose shadows may hold anything, have no exponent.
static ir_inst *looks_like_double(ad_context *ad, ir_inst *word) {
  ir_inst *exponent = ir_binary_by(ad, LLVMAnd, ir_binary_by(ad, LLVMLShr, ir_bits(ad, word), 52), 0x7ff);
  return ir_compare(ad, LLVMIntULT, ir_binary_by(ad, LLVMSub, exponent, 1), ir_i64(ad, 0x7fe));
}

// A count would be subnormal in any precision, or a NaN.
static ir_inst *is_no_count(ad_context *ad, ir_inst *word) {
  enum { LIMIT = 1 << 23 };
  return ir_compare(ad, LLVMIntUGE, ir_binary_by(ad, LLVMAdd, ir_bits(ad, word), LIMIT / 2),
                    ir_integer(ad, ir_bits(ad, word)->type, LIMIT + (LIMIT / 2)));
}

// A struct's or an arena's integers may share a cell with floats, and show no sign of it.
static bool is_from_plain_array(const ad_context *ad, const ir_inst *load) {
  const ad_node *node = ad_node_of(ad, load->operands[0]);
  return node && node->cells.count == 1;
}

// A compiler may load a union as its `double` member, whichever the program goes on to use.
static bool may_be_union(const ad_context *ad, const ir_inst *load) {
  const ad_node *node = ad_node_of(ad, load->operands[0]);
  if (!node) return false;
  const int64_t offset = ad_resolve(ad_known_slot(ad, load->operands[0])->target).offset;
  VEC_EACH (cell, node->cells)
    if (offset >= cell->offset && offset < cell->offset + cell->size)
      return cell->slot.kinds & (AD_HOLDS_INTEGER | AD_HOLDS_POINTER);
  return false;
}

static bool is_surely_float(const ad_context *ad, const ir_inst *inst, bool refusing, int depth) {
  const ir_inst *tangent = ad_tangent(ad, inst);
  if (ir_is_float(inst->type)) return !refusing || inst->op != IR_LOAD || !may_be_union(ad, inst);
  if (inst->op == IR_LOAD)
    return !(ad_known_slot(ad, inst)->kinds & ~(unsigned)AD_FLOATS) && tangent &&
           ir_is_float(tangent->type) && ir_is(tangent->operands[1], true) &&
           (!refusing || is_from_plain_array(ad, inst));
  for (unsigned i = 0; depth && (inst->op == IR_CAST || inst->op == IR_BINARY) && i < inst->count; i++)
    if (ad_tangent(ad, inst->operands[i]) && is_surely_float(ad, inst->operands[i], refusing, depth - 1))
      return true;
  return false;
}

bool ad_is_surely_float(const ad_context *ad, const ir_inst *bits) {
  return is_surely_float(ad, bits, true, DEPTH);
}

// Refuses the derivative if the bits are surely a float's. Otherwise the entry fails if one ever arrives.
static ir_inst *forbid(ad_context *ad, ir_inst *value, ir_inst *tangent, ir_inst *condition,
                       LLVMTypeRef type) {
  if (!tangent || ir_is(condition, false)) return NULL;
  const bool certain = ir_is(condition, true) && ad_is_surely_float(ad, value);
  if (tangent->type == ad->f64 && ir_bit_size(ad, value->type) == 64)
    condition = ir_binary(ad, LLVMAnd, condition, looks_like_double(ad, value));
  else if (ir_bit_size(ad, value->type) >= 32 && !is_surely_float(ad, value, false, DEPTH))
    condition = ir_binary(ad, LLVMAnd, condition, is_no_count(ad, value));
  if (tangent->op == IR_T_LOAD) condition = ir_binary(ad, LLVMAnd, condition, tangent->operands[1]);
  ir_inst *zero = IR_EMIT(ad, IR_T_FORBID, type, tangent, condition);
  zero->refuses = certain;
  zero->text = ad_message(
      ad, ad->origin,
      "the bits of an active number go through an integer operation that has no "
      "derivative; use floating-point operations, or apply adjit_stop_gradient to the number first");
  return zero;
}

static void forbid_part(ad_context *ad, ir_inst *result, ir_inst *operand, unsigned part) {
  const ad_form form = ad_form_of_value(ad, result);
  for (unsigned to = 0; to < form.count; to++) {
    ir_inst *zero =
        forbid(ad, operand, ad_companions(ad, operand)->tangents[part], ir_bool(ad, true), form.type);
    ad_companions(ad, result)->tangents[to] = ir_t_add(ad, ad_companions(ad, result)->tangents[to], zero);
  }
}

void ad_forbid_tangents(ad_context *ad, ir_inst *result, ir_inst *const *operands, unsigned count) {
  for (unsigned k = 0; k < 2 * count; k++) forbid_part(ad, result, operands[k / 2], k % 2);
}

// One float's bits, as an integer of its size. The bits that a piece lacks are all `filler`.
static ir_inst *part_of(ad_context *ad, ir_inst *word, ad_form form, unsigned part, bool filler) {
  const int64_t unit = ir_bit_size(ad, form.type), missing = unit - ir_bit_size(ad, word->type);
  LLVMTypeRef type = LLVMIntTypeInContext(ad->llvm, (unsigned)unit);
  int64_t number = 0;
  const int64_t rest = missing > 0 && filler ? (INT64_C(1) << missing) - 1 : 0;
  if (missing >= -32 && ir_is_number(word, &number))
    return ir_integer(ad, type,
                      missing > 0 ? (int64_t)((uint64_t)number << missing) | rest : number >> (unit * part));
  if (missing <= 0) return ir_resize(ad, ir_binary_by(ad, LLVMLShr, word, unit * part), type, false);
  return ir_binary_by(ad, LLVMOr, ir_binary_by(ad, LLVMShl, ir_resize(ad, word, type, false), missing), rest);
}

// The number with these bits' sign and exponent, and no mantissa; the least normal exponent stands in for 0.
static ir_inst *scale_of(ad_context *ad, ir_inst *bits, LLVMTypeRef type) {
  const int64_t least = INT64_C(1) << mantissa_bits(ad, type);
  ir_inst *head = ir_binary_by(ad, LLVMAnd, bits, -least);
  ir_inst *normal = ir_is_set(ad, ir_binary_by(ad, LLVMShl, head, 1));
  return ir_cast(ad, LLVMBitCast, ir_select(ad, normal, head, ir_binary_by(ad, LLVMOr, head, least)), type);
}

static ir_inst *both(ad_context *ad, ir_inst *a, ir_inst *b) { return ir_binary(ad, LLVMAnd, a, b); }

// What a mask does to a mantissa. Clearing trailing bits splits a number, and the leading part keeps the
// derivative; flipping all bits reverses it; replacing all leaves none.
static ir_inst *masked(ad_context *ad, ir_inst *inst, unsigned k, ad_form form, unsigned part,
                       ir_inst **tangent) {
  const int64_t mantissa = (INT64_C(1) << mantissa_bits(ad, form.type)) - 1,
                leading = mantissa - (mantissa >> 4);
  const bool is_and = inst->opcode == LLVMAnd;
  ir_inst *other = part_of(ad, inst->operands[!k], form, part, is_and), *in = *tangent;
  ir_inst *changes =
      ir_binary_by(ad, LLVMAnd, is_and ? ir_binary_by(ad, LLVMXor, other, -1) : other, leading);
  ir_inst *some = ir_is_set(ad, changes),
          *not_all = ir_is_set(ad, ir_binary_by(ad, LLVMXor, changes, leading));
  *tangent = ir_t_gate(ad, in, some, false);
  if (inst->opcode == LLVMXor) {
    ir_inst *flipped = ir_t_scale(ad, ir_t_gate(ad, in, not_all, false),
                                  ir_constant(ad, LLVMConstReal(form.type, -1)), false);
    *tangent = ir_t_add(ad, *tangent, flipped);
    return ad_companions(ad, inst->operands[!k])->tangents[part] ? ir_bool(ad, true)
                                                                 : both(ad, some, not_all);
  }
  if (is_and) return both(ad, some, not_all);
  return both(
      ad, some,
      ir_is_set(ad, ir_binary_by(ad, LLVMAnd, part_of(ad, inst->operands[k], form, part, false), mantissa)));
}

// What the operation divides a whole number's bits by, if that leaves its exponent at the top. Otherwise 0.
static int64_t divisor_of(const ir_inst *inst) {
  enum { LARGEST = 8, LARGEST_SHIFT = 3 };
  int64_t by = 0;
  if (inst->op != IR_BINARY || !ir_is_number(inst->operands[1], &by) || by <= 0) return 0;
  if (inst->opcode == LLVMLShr || inst->opcode == LLVMAShr) return by <= LARGEST_SHIFT ? 1 << by : 0;
  return (inst->opcode == LLVMUDiv || inst->opcode == LLVMSDiv) && by <= LARGEST ? by : 0;
}

// The term that operand `k` of an edit or a division contributes to one float of the result.
static ir_inst *edited(ad_context *ad, ir_inst *inst, unsigned k, ad_form form, unsigned part) {
  ir_inst *operand = inst->operands[k], *tangent = ad_companions(ad, operand)->tangents[part],
          *unclear = NULL, *start = NULL;
  if (!tangent) return NULL;
  if (tangent->type != form.type) return forbid(ad, operand, tangent, ir_bool(ad, true), form.type);
  const ir_inst *source = ir_is_binary(operand, LLVMShl) ? operand->operands[0] : operand;
  if (inst->opcode == LLVMOr && source != operand && source->op == IR_CAST &&
      ir_bit_size(ad, source->operands[0]->type) < ir_bit_size(ad, form.type))
    return tangent; // the leading piece joins the others
  // A number may be tiny between two edits, so a chain of them is scaled once, from its start.
  if (tangent->op == IR_T_SCALE && tangent->text == edit) {
    start = tangent->operands[1]->operands[1];
    tangent = tangent->operands[0];
  }
  ir_inst *in = tangent;
  if (inst->opcode != LLVMAdd && inst->opcode != LLVMSub && !divisor_of(inst))
    unclear = forbid(ad, operand, in, masked(ad, inst, k, form, part, &tangent), form.type);
  if (!tangent) return unclear;
  ir_inst *scales[] = {scale_of(ad, part_of(ad, inst, form, part, false), form.type),
                       start ? start : scale_of(ad, part_of(ad, operand, form, part, false), form.type)};
  const double slope = divisor_of(inst)                    ? 1 / (double)divisor_of(inst)
                       : inst->opcode == LLVMSub && k == 1 ? -1
                                                           : 1;
  tangent = ir_t_scale(ad, tangent, ir_constant(ad, LLVMConstReal(form.type, slope)), false);
  tangent = ir_t_scale(ad, tangent, ad_emit_math(ad, "div", form.type, 2, scales), true);
  tangent->text = edit;
  return ir_t_add(ad, tangent, unclear);
}

// A single byte has too little of its float for any edit but that of the sign.
static bool is_edit(const ad_context *ad, const ir_inst *inst, ad_form form) {
  const LLVMOpcode op = inst->opcode;
  if (ir_bit_size(ad, inst->type) == 8 && inst->op == IR_BINARY)
    return op == LLVMAnd
               ? ir_is(inst->operands[1], INT8_MAX)
               : (op == LLVMOr || op == LLVMXor || op == LLVMAdd) && ir_is(inst->operands[1], INT8_MIN);
  return form.count && (op == LLVMAnd || op == LLVMOr || op == LLVMXor || op == LLVMAdd || op == LLVMSub);
}

// How far the operation moves its first operand's bits to the left, if that is all it does.
static bool is_move(const ir_inst *inst, int64_t *distance) {
  *distance = 0;
  const bool right = ir_is_binary(inst, LLVMLShr) || ir_is_binary(inst, LLVMAShr);
  if (inst->op == IR_CAST) return inst->opcode >= LLVMTrunc && inst->opcode <= LLVMSExt;
  if ((!right && !ir_is_binary(inst, LLVMShl)) || !ir_is_number(inst->operands[1], distance)) return false;
  if (right) *distance = -*distance;
  return true;
}

static bool linearise_move(ad_context *ad, ir_inst *inst, ad_form to) {
  int64_t distance = 0, more = 0;
  if (!is_move(inst, &distance)) return false;
  ir_inst *source = inst->operands[0];
  // Cutting a piece out, and putting one in its place, take two steps each.
  const bool cuts = inst->opcode == LLVMTrunc && source->op == IR_BINARY,
             places = distance > 0 && source->op == IR_CAST && source->opcode != LLVMTrunc;
  if ((cuts || places) && is_move(source, &more) && more <= 0)
    source = source->operands[0];
  else
    more = 0;
  const ad_form from = ad_form_of_value(ad, source);
  if (from.count && from.type != to.type) return false;
  const int64_t unit = ir_bit_size(ad, to.type), size = ir_bit_size(ad, inst->type),
                head = unit - mantissa_bits(ad, to.type);
  for (unsigned part = 0; part < from.count; part++) {
    const int64_t own = ir_bit_size(ad, source->type) / from.count,
                  top = (own * (part + 1)) + distance + more;
    if (top > 0 && top <= size && (top == size || top % unit == 0))
      ad_companions(ad, inst)->tangents[(top - 1) / unit] = ad_companions(ad, source)->tangents[part];
    else if (top > head && (top <= size || (inst->op == IR_BINARY &&
                                            top - own < size - head))) // some of the mantissa is left
      forbid_part(ad, inst, source, part);
  }
  return true;
}

// Whether the word's other half is zero.
static bool fills_half(const ir_inst *word, bool high) {
  int64_t bits = 0;
  if (ir_is_number(ir_is_binary(word, LLVMAnd) ? word->operands[1] : word, &bits))
    return !(high ? (uint32_t)bits : (uint64_t)bits >> 32);
  if (word->op == IR_CAST)
    return !high && word->opcode == LLVMZExt && LLVMGetIntTypeWidth(word->operands[0]->type) <= 32;
  return ir_is_binary(word, high ? LLVMShl : LLVMLShr) && ir_is(word->operands[1], 32);
}

// Whether raw bits go from whole halves of words to whole halves.
static bool moves_halves(const ad_context *ad, const ir_inst *inst, ad_form form) {
  const ir_inst *source = inst->operands[0];
  return form.type == ad->i32 && (source->type == ad->i32 || source->type == ad->i64) &&
         (inst->op == IR_CAST ||
          ((ir_is_binary(inst, LLVMShl) || ir_is_binary(inst, LLVMLShr)) && ir_is(inst->operands[1], 32)));
}

// Raw halves can be masked off, and put together if each half comes from one side.
static bool combine_halves(ad_context *ad, ir_inst *inst, ad_form form) {
  int64_t mask = 0;
  const bool masks = ir_is_binary(inst, LLVMAnd) && ir_is_number(inst->operands[1], &mask) &&
                     (mask == UINT32_MAX || mask == ~(int64_t)UINT32_MAX);
  const ir_companions *left = ad_companions(ad, inst->operands[0]);
  if (form.count != 2 || (!masks && !ir_is_binary(inst, LLVMOr))) return false;
  if (masks) {
    ad_companions(ad, inst)->tangents[mask < 0] = left->tangents[mask < 0];
    return true;
  }
  const unsigned low = fills_half(inst->operands[0], 1);
  if (!fills_half(inst->operands[low], 0) || !fills_half(inst->operands[!low], 1)) return false;
  ad_companions(ad, inst)->tangents[0] = ad_companions(ad, inst->operands[low])->tangents[0];
  ad_companions(ad, inst)->tangents[1] = ad_companions(ad, inst->operands[!low])->tangents[1];
  return true;
}

void ad_linearise_bits(ad_context *ad, ir_inst *inst) {
  const ad_form form = ad_form_of_value(ad, inst);
  const bool divides = form.count == 1 && ir_bit_size(ad, inst->type) >= 32 && divisor_of(inst) &&
                       is_surely_float(ad, inst->operands[0], false, DEPTH);
  if (!form.count) return;
  const bool may_move = ir_is_float(form.type) ? !divides : moves_halves(ad, inst, form);
  if (may_move && linearise_move(ad, inst, form)) return;
  if (form.type == ad->i32 && combine_halves(ad, inst, form)) return;
  if (!ir_is_float(form.type) || (!divides && !is_edit(ad, inst, form))) {
    ad_forbid_tangents(ad, inst, inst->operands, inst->count);
    return;
  }
  for (unsigned part = 0; part < form.count; part++) {
    ir_inst *first = edited(ad, inst, 0, form, part);
    ad_companions(ad, inst)->tangents[part] = ir_t_add(ad, first, edited(ad, inst, 1, form, part));
  }
}

void ad_refuse_forbidden(ad_context *ad) {
  AD_WALK (inst, ad)
    if (inst->op == IR_T_FORBID && inst->refuses) ad_note_refusal(ad, inst->origin, inst->text);
}
