// In a wide derivative every linear operation is done for each lane. Where a value is a multiple of one
// earlier tangent, this works the multiple out once, in scalars, and leaves the lanes one product. The
// scalars have the guards against 0 x infinity that the linear operations had.
#include "ad/catalogue/extension.h"
#include "ad/linearise/formula.h"
#include "ad/optimise/optimise.h"
#include "ad/optimise/simplify.h"

enum { GUARDS = IR_GUARDED | IR_GUARDED_TANGENT, LEAST_WIDTH = 4 };

typedef struct {
  ir_inst *source, *factor; // a null factor is 1
  unsigned guards;
} multiple;

static bool is_plain(ad_context *ad, const ir_inst *inst) {
  AD_EACH_EXTENSION (extension, ad)
    if (extension->accumulator.takes && extension->accumulator.takes(ad, inst)) return false;
  return !(inst->flags & IR_NO_REGROUPING) && (inst->type == ad->f32 || inst->type == ad->f64);
}

// A product from outside a loop is better left there. One that is `shared` keeps its guard from its users.
static multiple as_multiple(ad_context *ad, const map *shared, const ir_inst *user, unsigned operand) {
  ir_inst *value = user->operands[operand];
  if (value->op != IR_T_SCALE || value->parent->loops != user->parent->loops || !is_plain(ad, value) ||
      (value->flags & GUARDS && !(user->flags & GUARDS) && map_get(shared, value)))
    return (multiple){.source = value};
  return (multiple){value->operands[0], value->operands[1], value->flags & GUARDS};
}

static ir_inst *real(ad_context *ad, LLVMTypeRef type, double value) {
  return ir_constant(ad, LLVMConstReal(type, value));
}

static ir_inst *combine(ad_context *ad, const char *name, LLVMTypeRef type, ir_inst *a, ir_inst *b) {
  ir_inst *result =
      ad_emit_math(ad, name, type, IR_OPERANDS(a ? a : real(ad, type, 1), b ? b : real(ad, type, 1)));
  result->fast_math = LLVMFastMathAllowContract | LLVMFastMathNoSignedZeros;
  return result;
}

static ir_inst *unless_zero(ad_context *ad, ir_inst *tested, ir_inst *value) {
  ir_inst *zero = real(ad, value->type, 0);
  return ir_select(ad, ir_compare(ad, LLVMRealOEQ, tested, zero), zero, value);
}

// The factor is null if the instruction is no such multiple, or is one already.
static multiple fold(ad_context *ad, const map *shared, const ir_inst *inst) {
  multiple m = as_multiple(ad, shared, inst, 0);
  ir_inst *operand = inst->operands[1];
  if (inst->op == IR_T_ADD) {
    const multiple other = as_multiple(ad, shared, inst, 1);
    if (other.source != m.source || (!m.factor && !other.factor)) return (multiple){0};
    return (multiple){m.source, combine(ad, "add", inst->type, m.factor, other.factor),
                      m.guards | other.guards};
  }
  if (!m.factor || (inst->op == IR_T_GATE && operand->type != ad->i1)) return (multiple){0};
  if (inst->op == IR_T_GATE) {
    ir_inst *sides[] = {real(ad, inst->type, 0), m.factor};
    return (multiple){m.source, ir_select(ad, operand, sides[inst->open_when], sides[!inst->open_when]),
                      GUARDS};
  }
  ir_inst *product = combine(ad, "mul", inst->type, m.factor, operand);
  if (inst->flags & IR_GUARDED) product = unless_zero(ad, m.factor, product);
  if (inst->flags & IR_GUARDED_TANGENT) product = unless_zero(ad, operand, product);
  return (multiple){m.source, product, m.guards | (inst->flags & GUARDS)};
}

// The tangents that have several users.
static map find_shared(ad_context *ad) {
  map used = {0}, shared = {0};
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body)
      for (unsigned i = 0; i < inst->count; i++)
        if (inst->operands[i]->linear)
          map_put(ad->pool, map_get(&used, inst->operands[i]) ? &shared : &used, inst->operands[i], inst);
  return shared;
}

void ad_preaccumulate(ad_context *ad) {
  if (ad->spec->width < LEAST_WIDTH || ad->request->checks_finite) return;
  const map shared = find_shared(ad);
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body) {
      if ((inst->op != IR_T_SCALE && inst->op != IR_T_ADD && inst->op != IR_T_GATE) || !is_plain(ad, inst))
        continue;
      ad->origin = inst->origin;
      ir_before(ad, inst);
      const multiple m = fold(ad, &shared, inst);
      if (!m.factor) continue;
      inst->op = IR_T_SCALE;
      inst->immediate = 0;
      inst->operands[0] = m.source;
      inst->operands[1] = m.factor;
      inst->flags = m.guards;
    }
  ad_prune(ad);
}
