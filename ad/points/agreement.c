// The conditions on which a derivative follows the way that wasn't taken. The numbers that they look at may
// be infinite or NaN whatever the IR's flags say, so each is frozen first.
#include "ad/points/nearby.h"

enum { MAX_DEPTH = 12, MAX_FACTORS = 4 };

static ir_inst *magnitude(ad_context *ad, ir_inst *value) {
  return ad_emit_math(ad, "fabs", value->type, IR_OPERANDS(value));
}

// Two formulas for one number may differ by a third of its digits. Zero, as for the sine of a multiple of pi,
// gives no scale, and there 1 stands in.
ir_inst *pt_agree(ad_context *ad, ir_inst *actual, ir_inst *nearby) {
  LLVMTypeRef type = actual->type;
  const int64_t size = ir_size(ad, type);
  ir_inst *tolerance = pt_real(ad, type, size > 4 ? 0x1p-35 : size == 4 ? 0x1p-16 : 0x1p-6);
  actual = ir_freeze(ad, actual);
  ir_inst *gap = ad_emit_math(ad, "sub", type, IR_OPERANDS(ir_freeze(ad, nearby), actual));
  ir_inst *bound = ir_select(ad, ir_compare(ad, LLVMRealOEQ, actual, ir_zero(ad, type)), tolerance,
                             ad_emit_math(ad, "mul", type, IR_OPERANDS(magnitude(ad, actual), tolerance)));
  return ir_compare(ad, LLVMRealOLT, magnitude(ad, gap), bound);
}

ir_inst *pt_term_of(ad_context *ad, ir_inst *sum, const ir_inst *base) {
  ir_inst **operands = sum->operands;
  if (pt_is_math(sum, "add") && (operands[0] == base || operands[1] == base))
    return operands[operands[0] == base];
  if (pt_is_math(sum, "sub") && operands[0] == base)
    return pt_like(ad, ad_emit_math(ad, "neg", sum->type, 1, &operands[1]), sum);
  if (pt_is_math(sum, "fmuladd fma") && operands[2] == base)
    return pt_like(ad, ad_emit_math(ad, "mul", sum->type, 2, operands), sum);
  return NULL;
}

ir_inst *pt_add_term_if(ad_context *ad, ir_inst *base, ir_inst *term, ir_inst *condition) {
  term = pt_like(ad, ir_select(ad, condition, term, ir_zero(ad, term->type)), term);
  return ad_emit_math(ad, "add", base->type, IR_OPERANDS(base, term));
}

static ir_inst *is_finite(ad_context *ad, ir_inst *value) {
  return ir_compare(ad, LLVMRealOLT, magnitude(ad, ir_freeze(ad, value)),
                    pt_real(ad, value->type, __builtin_inf()));
}

typedef struct {
  ad_points *p;
  const ir_inst *test;
  map known;
} inspection;

static ir_inst *inspect(inspection *, ir_inst *value, int depth);

static ir_inst *inspect_math(inspection *in, ir_inst *math, int depth) {
  ad_context *ad = in->p->ad;
  const ad_math *row = math->math;
  const bool is_singular = row->traits & AD_SINGULAR;
  ir_inst *all =
      row->opcode == LLVMFDiv || row->cost >= AD_LIBRARY_COST ? is_finite(ad, math) : ir_bool(ad, true);
  for (unsigned i = 0; i < math->count; i++) {
    if (!row->partials[i] || !pt_varies(in->p, math->operands[i])) continue;
    all = pt_and(ad, all, inspect(in, math->operands[i], depth - 1));
    if (is_singular) all = pt_and(ad, all, is_finite(ad, ad_partial(ad, math, i)));
  }
  return all;
}

static ir_inst *inspect_operation(inspection *in, ir_inst *value, int depth) {
  ad_context *ad = in->p->ad;
  ir_inst **operands = value->operands;
  if (!depth || !pt_varies(in->p, value)) return ir_bool(ad, true);
  if (value->op == IR_MATH) return inspect_math(in, value, depth);
  if (value->op == IR_CAST) return inspect(in, operands[0], depth - 1);
  if (value->op == IR_SELECT) {
    ir_inst *first = inspect(in, operands[1], depth - 1);
    return ir_select(ad, operands[0], first, inspect(in, operands[2], depth - 1));
  }
  if (pt_is_stored_root(in->p, value)) return ir_compare(ad, LLVMRealUNE, value, ir_zero(ad, value->type));
  return ir_bool(ad, true);
}

// A choice that kept its own arm, as in `x == 0 ? 1 : x`, has a value that the nearby points don't share.
static ir_inst *inspect(inspection *in, ir_inst *value, int depth) {
  ad_context *ad = in->p->ad;
  ir_inst *holds = map_get(&in->known, value);
  if (holds) return holds;
  const ad_guard *guard = map_get(&in->p->guards, value);
  holds = inspect_operation(in, value, depth);
  if (guard && guard->test == in->test) holds = pt_and(ad, holds, guard->holds);
  map_put(ad->pool, &in->known, value, holds);
  return holds;
}

ir_inst *pt_is_regular(ad_points *p, ir_inst *value, const ir_inst *test) {
  return inspect(&(inspection){.p = p, .test = test}, value, MAX_DEPTH);
}

static bool vanishes(const ir_inst *value, const ir_inst *test, int depth) {
  ir_inst *const *compared = test->operands, *const *operands = value->operands;
  if (value == compared[0] && pt_is_real(compared[1], 0)) return true;
  if (pt_is_math(value, "sub"))
    return (operands[0] == compared[0] && operands[1] == compared[1]) ||
           (operands[0] == compared[1] && operands[1] == compared[0]);
  for (unsigned i = 0; depth && pt_is_math(value, "mul neg fabs sqrt") && i < value->count; i++)
    if (vanishes(operands[i], test, depth - 1)) return true;
  return false;
}

bool pt_is_singular_at(const ir_inst *inst, const ir_inst *test) {
  return test && test->op == IR_COMPARE && pt_is_math(inst, "div sqrt log log2 log10") &&
         vanishes(inst->operands[inst->count - 1], test, MAX_FACTORS);
}
