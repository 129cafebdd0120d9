// Lifts a bitcast, which may regroup the bits of a vector. Where that only undoes an earlier regrouping, the
// original scalars are used, so that no tangent has to follow their bits.
#include "ad/lift/lift.h"

// The value that `ratio` consecutive pieces were cut from, if they were.
static ir_inst *whole_of(ir_inst *const *pieces, size_t ratio, size_t bits) {
  ir_inst *whole = NULL;
  for (size_t i = 0; i < ratio; i++) {
    ir_inst *piece = pieces[i];
    if (piece->op == IR_CAST && piece->opcode == LLVMBitCast) piece = piece->operands[0];
    if (piece->op != IR_CAST || piece->opcode != LLVMTrunc) return NULL;
    piece = piece->operands[0];
    if (i == 0) whole = piece;
    if (i && !(ir_is_binary(piece, LLVMLShr) && piece->operands[0] == whole &&
               ir_is(piece->operands[1], (int64_t)(i * bits))))
      return NULL;
  }
  return whole && LLVMGetIntTypeWidth(whole->type) == ratio * bits ? whole : NULL;
}

static const char joined[] = "joined"; // marks the `or` that puts a piece above all before it

static int64_t width_of(const ir_inst *integer) { return LLVMGetIntTypeWidth(integer->type); }

// Looks through the shifts and truncations with which LLVM takes part of a vector that it holds as one
// integer.
static ir_inst *cut_piece(ad_context *ad, ir_inst *whole, int64_t offset, int64_t bits) {
  LLVMTypeRef type = LLVMIntTypeInContext(ad->llvm, (unsigned)bits);
  for (int64_t shift = 0;;) {
    ir_inst *inner = whole->count ? whole->operands[0] : whole;
    const bool resized = whole->op == IR_CAST && (whole->opcode == LLVMTrunc || whole->opcode == LLVMZExt);
    const bool shifted = whole->op == IR_BINARY && ir_is_number(whole->operands[1], &shift);
    if (width_of(whole) <= 64 && !(resized && width_of(inner) > 64)) break;
    if ((shifted && whole->opcode == LLVMLShr && offset + shift >= width_of(whole)) ||
        (shifted && whole->opcode == LLVMShl && offset + bits <= shift) ||
        (resized && offset >= width_of(inner)))
      return ir_zero(ad, type);
    if (whole->op == IR_BINARY && whole->text == joined) {
      ir_is_number(whole->operands[1]->operands[1], &shift);
      if (offset < shift && offset + bits > shift) break;
      whole = whole->operands[offset >= shift];
    } else if (shifted && whole->opcode == LLVMShl && offset >= shift) {
      offset -= shift;
      whole = inner;
    } else if (shifted && whole->opcode == LLVMLShr && shift >= 0 &&
               offset + shift + bits <= width_of(whole)) {
      offset += shift;
      whole = inner;
    } else if (resized && offset + bits <= width_of(inner)) {
      whole = inner;
    } else {
      break;
    }
  }
  return ir_resize(ad, ir_binary_by(ad, LLVMLShr, whole, offset), type, false);
}

static ir_inst *join_pieces(ad_context *ad, ir_inst *const *pieces, size_t ratio, size_t bits) {
  ir_inst *whole = whole_of(pieces, ratio, bits);
  if (whole && ir_encloses(whole->parent, ad->cursor.region)) return whole;
  whole = ir_zero(ad, LLVMIntTypeInContext(ad->llvm, (unsigned)(ratio * bits)));
  for (size_t i = 0; i < ratio; i++) {
    ir_inst *piece = ir_resize(ad, ir_bits(ad, pieces[i]), whole->type, false);
    ir_inst *placed = ir_binary_by(ad, LLVMShl, piece, (int64_t)(i * bits)), *below = whole;
    whole = ir_binary(ad, LLVMOr, below, placed);
    if (whole != below && whole != placed && placed->op == IR_BINARY) whole->text = joined;
  }
  return whole;
}

ir_inst **ad_lift_bitcast(ad_lifter *l, LLVMValueRef value) {
  ad_context *ad = l->ad;
  ad_scalars scalars = ad_scalars_of(ad, LLVMTypeOf(value));
  const size_t count = ad_count_scalars(LLVMTypeOf(LLVMGetOperand(value, 0))),
               total = LLVMSizeOfTypeInBits(ad->layout, LLVMTypeOf(value));
  if (!count || !scalars.count || (count % scalars.count && scalars.count % count)) return NULL;
  ir_inst **from = ad_lift_operand(l, value, 0), **to = POOL_ARRAY(ad->pool, ir_inst *, scalars.count);
  for (size_t i = 0; i < scalars.count; i++) {
    const size_t bits = total / scalars.count, parts = scalars.count / count, ratio = count / scalars.count;
    if (ratio > 1) to[i] = join_pieces(ad, from + (i * ratio), ratio, total / count);
    if (ratio == 1) to[i] = ir_is_integer(from[i]->type) ? cut_piece(ad, from[i], 0, (int64_t)bits) : from[i];
    if (parts > 1)
      to[i] = cut_piece(ad, ir_bits(ad, from[i / parts]), (int64_t)(i % parts * bits), (int64_t)bits);
    to[i] = ir_cast(ad, LLVMBitCast, to[i], scalars.at[i].type);
  }
  return to;
}

// A lane that is only stored or passed on is never cast back to a float.
ir_inst **ad_lift_wide_trunc(ad_lifter *l, LLVMValueRef value) {
  LLVMValueRef whole = LLVMGetOperand(value, 0);
  if (!ir_is_integer(LLVMTypeOf(whole)) || LLVMGetIntTypeWidth(LLVMTypeOf(whole)) <= 64) return NULL;
  ir_inst **piece = ad_lift_value(l, whole);
  *piece = cut_piece(l->ad, *piece, 0, LLVMGetIntTypeWidth(LLVMTypeOf(value)));
  return piece;
}
