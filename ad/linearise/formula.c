// Turns the formulas of ad/ir/maths.c into IR. They are ours and are tested, so the parser expects no
// mistakes.
#include "ad/linearise/formula.h"
#include "ad/linearise/linearise.h"
#include "base/text.h"

#include <ctype.h>
#include <float.h>
#include <string.h>

typedef struct {
  ad_context *ad;
  ir_inst *subject;
  const char *at;
  ir_inst *part; // what `t` stands for
} parser;

static ir_inst *convert(ad_context *ad, ir_inst *value, LLVMTypeRef type) {
  if (value->type == type) return value;
  if (ir_is_integer(value->type))
    return ir_is_integer(type) ? ir_resize(ad, value, type, true) : ir_cast(ad, LLVMSIToFP, value, type);
  if (ir_is_integer(type)) return ir_cast(ad, LLVMFPToSI, value, type);
  return ir_cast(ad, ir_size(ad, type) > ir_size(ad, value->type) ? LLVMFPExt : LLVMFPTrunc, value, type);
}

ir_inst *ad_emit_math(ad_context *ad, const char *name, LLVMTypeRef type, size_t count,
                      ir_inst *const *operands) {
  const ad_math *row = ad_math_named(name, strcspn(name, "("));
  LLVMTypeRef own = row->traits & AD_DOUBLE ? ad->f64 : type;
  ir_inst *converted[3];
  for (size_t i = 0; i < count; i++) {
    char letter = row->operands[i];
    converted[i] = convert(ad, operands[i], letter == 'f' ? own : letter == 'i' ? ad->i32 : ad->i64);
  }
  ir_inst *value = ir_emit(ad, IR_MATH, own, count, converted);
  value->math = row;
  return convert(ad, value, type);
}

// A partial may take the liberties that its operation may, but can be infinite even if that can't.
static ir_inst *apply(parser *p, const char *name, size_t count, ir_inst *const *operands) {
  ir_inst *value = ad_emit_math(p->ad, name, p->subject->type, count, operands);
  value->fast_math = p->subject->fast_math & ~(unsigned)(LLVMFastMathNoInfs | LLVMFastMathNoNaNs);
  if (p->subject->math->traits & AD_CAREFUL)
    value->fast_math &= ~(unsigned)(LLVMFastMathAllowReassoc | LLVMFastMathAllowReciprocal);
  return value;
}

// `eps` or `tiny`.
static ir_inst *limit_of(const parser *p, bool tiny) {
  static const char *const limits[][2] = {
      [LLVMHalfTypeKind] = {"0x1p-10", "0x1p-14"},        [LLVMBFloatTypeKind] = {"0x1p-7", "0x1p-126"},
      [LLVMFloatTypeKind] = {"0x1p-23", "0x1p-126"},      [LLVMDoubleTypeKind] = {"0x1p-52", "0x1p-1022"},
      [LLVMX86_FP80TypeKind] = {"0x1p-63", "0x1p-16382"}, [LLVMFP128TypeKind] = {"0x1p-112", "0x1p-16382"},
      [LLVMPPC_FP128TypeKind] = {"0x1p-105", "0x1p-969"}};
  LLVMTypeRef type = p->subject->type;
  return ir_constant(p->ad, LLVMConstRealOfString(type, limits[LLVMGetTypeKind(type)][tiny]));
}

static ir_inst *parse_sum(parser *p);

static ir_inst *parse_call(parser *p, size_t length) {
  const char *name = p->at;
  ir_inst *arguments[3];
  size_t count = 0;
  p->at += length + 1;
  do arguments[count++] = parse_sum(p);
  while (count < COUNT_OF(arguments) && text_skip(&p->at, ","));
  text_skip(&p->at, ")");
  return apply(p, name, count, arguments);
}

static ir_inst *parse_atom(parser *p) {
  if (text_skip(&p->at, "(")) {
    ir_inst *value = parse_sum(p);
    text_skip(&p->at, ")");
    return value;
  }
  size_t length = strspn(p->at + (*p->at == '-'), "0123456789.");
  if (length) {
    length += *p->at == '-';
    p->at += length;
    return ir_constant(p->ad,
                       LLVMConstRealOfStringAndSize(p->subject->type, p->at - length, (unsigned)length));
  }
  if (text_skip(&p->at, "-")) return apply(p, "neg", 1, (ir_inst *[]){parse_atom(p)});
  while (isalnum((unsigned char)p->at[length]) || p->at[length] == '_' || p->at[length] == '\'') length++;
  if (p->at[length] == '(') return parse_call(p, length);
  if (text_skip(&p->at, "eps")) return limit_of(p, false);
  if (text_skip(&p->at, "tiny")) return limit_of(p, true);
  if (text_skip(&p->at, "t")) return p->part;
  char letter = *p->at++;
  return letter == 'y' ? p->subject : p->subject->operands[letter - 'a'];
}

// Products come before sums, and both group from the left.
static ir_inst *parse_operations(parser *p, bool is_sum) {
  static const char *const names[] = {['+'] = "add", ['-'] = "sub", ['*'] = "mul", ['/'] = "div"};
  ir_inst *value = is_sum ? parse_operations(p, false) : parse_atom(p);
  while (*p->at && strchr(is_sum ? "+-" : "*/", *p->at)) {
    const char *name = names[(int)*p->at++];
    value = apply(p, name, IR_OPERANDS(value, is_sum ? parse_operations(p, false) : parse_atom(p)));
  }
  return value;
}

static ir_inst *parse_sum(parser *p) { return parse_operations(p, true); }

static void parse_part(parser *p) {
  if (text_skip(&p->at, "t=")) p->part = parse_sum(p);
  text_skip(&p->at, "; ");
}

static ir_inst *parse_formula(parser *p) {
  parse_part(p);
  return parse_sum(p);
}

static ir_inst *parse_condition(parser *p) {
  static const struct {
    const char *token;
    LLVMRealPredicate predicate;
  } relations[] = {
      {"<=", LLVMRealOLE}, {">=", LLVMRealOGE}, {"==", LLVMRealOEQ}, {"!=", LLVMRealUNE}, {">", LLVMRealOGT}};
  ir_inst *left = parse_sum(p);
  size_t i = 0;
  while (!text_skip(&p->at, relations[i].token) && i + 1 < COUNT_OF(relations)) i++;
  ir_inst *right = parse_sum(p);
  bool never = left == right && p->subject->fast_math & LLVMFastMathNoNaNs;
  ir_inst *holds =
      never ? ir_bool(p->ad, false) : ir_compare(p->ad, (int)relations[i].predicate, left, right);
  return text_skip(&p->at, "|") ? ir_binary(p->ad, LLVMOr, holds, parse_condition(p)) : holds;
}

// The flags promise finite values only where the value is used, which one computed ahead of a select may not
// be.
static bool has_finite_partials(const ir_inst *math) {
  const unsigned finite = LLVMFastMathNoInfs | LLVMFastMathNoNaNs;
  return (math->fast_math & finite) == finite && math->flags & IR_NOT_SPECULATED &&
         !(math->math->traits & AD_SINGULAR);
}

// Multiplying by 1/b saves a division. That overflows before -a/b² does only if a is subnormal, and then the
// partial in a is infinite too.
static bool may_use_reciprocal(const ad_context *ad, const ir_inst *quotient) {
  const ir_inst *numerator = quotient->operands[0];
  if (ad_tangent(ad, numerator) || quotient->fast_math & LLVMFastMathAllowReciprocal) return true;
  return numerator->op == IR_CONSTANT && LLVMIsAConstantFP(numerator->origin) &&
         __builtin_fabs(LLVMConstRealGetDouble(numerator->origin, &(LLVMBool){0})) >= FLT_MIN;
}

ir_inst *ad_partial(ad_context *ad, ir_inst *math, unsigned operand) {
  parser p = {ad, math, math->math->partials[operand], NULL};
  if (!text_skip(&p.at, "[")) return parse_formula(&p);
  const bool open_when = !text_skip(&p.at, "!");
  ir_inst *condition = parse_condition(&p), *zero = ir_zero(ad, math->type);
  text_skip(&p.at, "] ");
  ir_inst *partial = parse_sum(&p);
  return ir_select(ad, condition, open_when ? partial : zero, open_when ? zero : partial);
}

ir_inst *ad_apply_partial(ad_context *ad, ir_inst *math, unsigned operand, ir_inst *tangent) {
  parser p = {ad, math, math->math->partials[operand], NULL};
  if (!tangent || !p.at) return NULL;
  if (math->math->traits & AD_SCALES) return ad_apply_scaling(ad, math, tangent);
  if (math->math->opcode == LLVMFDiv && operand && may_use_reciprocal(ad, math)) p.at = "-y*(1/b)";
  if (math->math == ad_math_named("times", strlen("times"))) {
    // Here a zero factor must silence even a tangent that isn't finite. A gate would lose the next order.
    ir_inst *scaled = ir_t_scale(ad, tangent, parse_sum(&p), true);
    if (scaled && scaled != tangent) scaled->flags |= IR_GUARDED_TANGENT;
    return scaled;
  }
  if (!text_skip(&p.at, "[")) return ir_t_scale(ad, tangent, parse_formula(&p), !has_finite_partials(math));
  bool open_when = !text_skip(&p.at, "!");
  ir_inst *condition = parse_condition(&p);
  text_skip(&p.at, "] ");
  if (ad->request->detects_sparsity)
    condition = ir_bool(ad, open_when); // a kink is no branch of the function's
  // Gated on both sides, so that in either direction nothing of the partial gets out where the gate is shut.
  ir_inst *gated = ir_t_gate(ad, tangent, condition, open_when);
  ir_inst *scaled = ir_t_scale(ad, gated, parse_sum(&p), true);
  return scaled == gated ? gated : ir_t_gate(ad, scaled, condition, open_when);
}

static void expand(ad_context *ad, ir_inst *slope) {
  parser p = {ad, slope, slope->math->partials[0], NULL};
  ir_inst *variable = ir_variable(ad, slope->type);
  ad->origin = slope->origin;
  ir_before(ad, slope);
  parse_part(&p);
  text_skip(&p.at, "[");
  const ir_inst *branch = ir_if(ad, parse_condition(&p));
  text_skip(&p.at, "] ");
  ir_set(ad, variable, parse_formula(&p));
  text_skip(&p.at, " : ");
  ir_at_end(ad, branch->regions[1]);
  ir_set(ad, variable, parse_formula(&p));
  slope->op = IR_GET;
  slope->count = 1;
  slope->operands[0] = variable;
}

// A loop that is vectorised takes both branches of a slope. Its function can then share the call.
static void share_with_function(ad_context *ad, const ir_inst *slope) {
  ir_inst *value = slope->operands[slope->count - 1];
  if (value->op != IR_MATH || value->parent != slope->parent || value->flags & IR_SIDE_EFFECT ||
      ad->has_later_order || ad_is_for_gpu(ad) || !(value->fast_math & LLVMFastMathApproxFunc) ||
      (value->type != ad->f32 && value->type != ad->f64))
    return;
  const char *name = pool_format(ad->pool, "%s~", value->math->name);
  const ad_math *approximation = ad_math_named(name, strlen(name));
  if (!approximation) return;
  value->math = approximation;
  expand(ad, value);
}

void ad_expand_definitions(ad_context *ad) {
  AD_WALK (inst, ad) {
    if (inst->op != IR_MATH || !(inst->math->traits & AD_DEFINED)) continue;
    share_with_function(ad, inst);
    expand(ad, inst);
  }
}
