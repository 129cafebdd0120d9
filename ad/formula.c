// Turns the formulas of ad/maths.c into IR. They are ours and are tested, so the parser expects no mistakes.
#include "ad/maths.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

typedef struct {
  ad_context *ad;
  ir_inst *subject;
  const char *at;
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
  return value;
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
  while (isalnum((unsigned char)p->at[length]) || p->at[length] == '_') length++;
  if (p->at[length] == '(') return parse_call(p, length);
  char letter = *p->at++;
  return letter == 'y' ? p->subject : p->subject->operands[letter - 'a'];
}

static ir_inst *parse_product(parser *p) {
  ir_inst *value = parse_atom(p);
  while (*p->at == '*' || *p->at == '/') {
    const char *name = *p->at++ == '*' ? "mul" : "div";
    value = apply(p, name, 2, (ir_inst *[]){value, parse_atom(p)});
  }
  return value;
}

static ir_inst *parse_sum(parser *p) {
  ir_inst *value = parse_product(p);
  while (*p->at == '+' || *p->at == '-') {
    const char *name = *p->at++ == '+' ? "add" : "sub";
    value = apply(p, name, 2, (ir_inst *[]){value, parse_product(p)});
  }
  return value;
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
  return (math->fast_math & finite) == finite && math->flags & IR_CERTAIN &&
         !(math->math->traits & AD_SINGULAR);
}

ir_inst *ad_apply_partial(ad_context *ad, ir_inst *math, unsigned operand, ir_inst *tangent) {
  parser p = {ad, math, math->math->partials[operand]};
  if (!tangent || !p.at) return NULL;
  if (math->math == ad_math_named("times", strlen("times"))) {
    // Here a zero factor must silence even a tangent that isn't finite. A gate would lose the next order.
    ir_inst *scaled = ir_t_scale(ad, tangent, parse_sum(&p), true);
    if (scaled && scaled != tangent) scaled->number = true;
    return scaled;
  }
  if (!text_skip(&p.at, "[")) return ir_t_scale(ad, tangent, parse_sum(&p), !has_finite_partials(math));
  bool open_when = !text_skip(&p.at, "!");
  ir_inst *condition = parse_condition(&p);
  text_skip(&p.at, "] ");
  if (ad->request->dependence) condition = ir_bool(ad, open_when); // a kink is no branch of the function's
  // Gated on both sides, so that in either direction nothing of the partial gets out where the gate is shut.
  ir_inst *gated = ir_t_gate(ad, tangent, condition, open_when);
  ir_inst *scaled = ir_t_scale(ad, gated, parse_sum(&p), true);
  return scaled == gated ? gated : ir_t_gate(ad, scaled, condition, open_when);
}
