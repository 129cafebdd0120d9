// A norm has no derivative at the origin, so the chain rule loses the second derivatives of its square there.
// This gives the square those of the sum of squares under the root. It needs a later order to matter.
#include "ad/points/nearby.h"
#include "ad/points/points.h"

enum { MAX_DEPTH = 4 };

static bool is_norm(const ir_inst *value) { return pt_is_math(value, "sqrt hypot"); }

// The norm that the value is a multiple of, or null. `other`, unless it is null, is the one that is wanted.
static ir_inst *norm_in(ir_inst *value, const ir_inst *other, int depth) {
  if (is_norm(value)) return !other || pt_is_same(value, other) ? value : NULL;
  if (!depth || !pt_is_math(value, "mul div neg")) return NULL;
  ir_inst *first = norm_in(value->operands[0], other, depth - 1);
  return first || !pt_is_math(value, "mul") ? first : norm_in(value->operands[1], other, depth - 1);
}

typedef struct {
  ad_context *ad;
  const ir_inst *model; // the instruction that is being given a formula
} builder;

static ir_inst *emit(const builder *b, const char *name, ir_inst *x, ir_inst *y) {
  return pt_like(b->ad, ad_emit_math(b->ad, name, b->model->type, y ? 2 : 1, (ir_inst *[]){x, y}), b->model);
}

static ir_inst *square_of(const builder *b, ir_inst *value) {
  if (pt_is_math(value, "sqrt")) return value->operands[0];
  if (!is_norm(value)) return emit(b, "mul", value, value);
  ir_inst *first = square_of(b, value->operands[0]);
  return emit(b, "add", first, square_of(b, value->operands[1]));
}

// The multiple, with `instead` in the norm's place.
static ir_inst *substitute(const builder *b, ir_inst *value, const ir_inst *norm, ir_inst *instead) {
  if (is_norm(value)) return instead;
  ir_inst *first = value->operands[0];
  if (!norm_in(first, norm, MAX_DEPTH))
    return emit(b, "mul", first, substitute(b, value->operands[1], norm, instead));
  return emit(b, value->math->name, substitute(b, first, norm, instead),
              value->count > 1 ? value->operands[1] : NULL);
}

// Null unless both are multiples of one norm.
static ir_inst *product_of(const builder *b, ir_inst *x, ir_inst *y) {
  const ir_inst *norm = norm_in(y, NULL, MAX_DEPTH);
  if (!norm || !norm_in(x, norm, MAX_DEPTH)) norm = norm_in(x, NULL, MAX_DEPTH);
  if (!norm || !norm_in(x, norm, MAX_DEPTH) || !norm_in(y, norm, MAX_DEPTH)) return NULL;
  ir_inst *first = substitute(b, x, norm, square_of(b, norm_in(x, norm, MAX_DEPTH)));
  return emit(b, "mul", first, substitute(b, y, norm, pt_real(b->ad, x->type, 1)));
}

// The first terms of a cosine's series serve only at the origin.
static ir_inst *cosine_of(const builder *b, ir_inst *cosine, ir_inst *square) {
  ad_context *ad = b->ad;
  ir_inst *half = pt_real(ad, cosine->type, pt_is_math(cosine, "cos") ? -0.5 : 0.5);
  ir_inst *quartic = emit(b, "mul", square, pt_real(ad, cosine->type, 1.0 / 24));
  ir_inst *series = emit(b, "mul", square, emit(b, "add", quartic, half));
  return ir_select(ad, ir_compare(ad, LLVMRealOEQ, square, ir_zero(ad, square->type)), series, cosine);
}

static void square_norm(ad_context *ad, ir_inst *inst) {
  const builder b = {ad, inst};
  ir_inst **operands = inst->operands;
  const bool is_power = pt_is_math(inst, "pow powi") && (pt_is_real(operands[1], 2) || ir_is(operands[1], 2));
  const bool is_cosine = pt_is_math(inst, "cos cosh");
  if (!is_power && !is_cosine && !pt_is_math(inst, "mul fmuladd fma")) return;
  ad->origin = inst->origin;
  ir_before(ad, inst);
  ir_inst *formula = product_of(&b, operands[0], operands[!is_power && !is_cosine]);
  if (!formula) return;
  if (inst->count == 3) formula = emit(&b, "add", formula, operands[2]);
  ir_inst *value = pt_split(ad, inst);
  pt_rejoin(ad, inst, value, is_cosine ? cosine_of(&b, value, formula) : formula);
}

void ad_square_norms(ad_context *ad) {
  if (!ad->has_later_order || ad->level) return;
  AD_WALK_RETURNING (inst, ad) square_norm(ad, inst);
}
