// A rule can't apply where the compiler that made the IR has inlined its function, whose body would be
// differentiated instead. A copy of the program may no longer have that function at all, so the suspicion is
// kept on the code that may hold its body.
#include "ad/extensions/rules/rule.h"
#include "ad/extensions/rules/rules.h"
#include "ad/ir/maths.h"
#include "ad/llvm/build.h"
#include "ad/prepare/prepare.h"
#include "base/llvm/attributes.h"
#include "base/llvm/inlining.h"
#include "base/llvm/reach.h"
#include "base/text.h"

#include <string.h>

// By whether the mode is reverse. The value is the cause and the remedy.
static const char *const suspicions[] = {"adjit-may-hide-forward-rule", "adjit-may-hide-reverse-rule"};

// Whether some code may take active numbers in, and may give them out.
typedef struct {
  bool takes, gives;
} traffic;

// An integer of 64 bits may be a double's bits, or a struct's.
static bool may_hold_numbers(LLVMTypeRef type) {
  const LLVMTypeKind kind = LLVMGetTypeKind(type);
  return kind != LLVMVoidTypeKind && (kind != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(type) > 32);
}

// Through a pointer, to a function whose body isn't seen. One that is variadic, as printf is, only reads.
static bool hands_over_memory(LLVMValueRef call) {
  LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
  if (!callee) return true;
  if (value_has_body(callee) || LLVMIsFunctionVarArg(LLVMGlobalGetValueType(callee))) return false;
  for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
    LLVMValueRef argument = LLVMGetOperand(call, i);
    const bool is_literal = LLVMIsAGlobalVariable(argument) && LLVMIsGlobalConstant(argument);
    if (ir_is_pointer(LLVMTypeOf(argument)) && !is_literal) return true;
  }
  return false;
}

static void note_traffic(traffic *t, LLVMValueRef inst) {
  if ((value_is_call(inst) && hands_over_memory(inst)) || LLVMIsABitCastInst(inst) ||
      LLVMIsAAtomicRMWInst(inst))
    *t = (traffic){true, true};
  t->takes |= LLVMIsALoadInst(inst) && may_hold_numbers(LLVMTypeOf(inst));
  LLVMValueRef stored = LLVMIsAStoreInst(inst) ? LLVMGetOperand(inst, 0) : NULL;
  t->gives |= stored && (may_hold_numbers(LLVMTypeOf(stored)) || LLVMIsALoadInst(stored));
}

// A logger gives no numbers out and a random generator takes none in, so their bodies are inactive as they
// are.
static bool may_pass_derivatives(pool *p, LLVMValueRef function) {
  traffic t = {.gives = may_hold_numbers(LLVMGetReturnType(LLVMGlobalGetValueType(function)))};
  for (LLVMValueRef parameter = LLVMGetFirstParam(function); parameter;
       parameter = LLVMGetNextParam(parameter))
    t.takes |= may_hold_numbers(LLVMTypeOf(parameter));
  PREP_EACH (value, reach_from(p, function, NULL).found)
    if (value_has_body(value))
      PREP_EACH (inst, value_instructions(p, value)) note_traffic(&t, inst);
  return t.takes && t.gives;
}

static bool overrides_both_directions(const ad_rule *rule) { return rule->kind == AD_TRUSTED || rule->sole; }

static void suspect(LLVMValueRef body, const ad_rule *rule, const char *reason) {
  for (int reverse = 0; reverse < 2; reverse++)
    if (overrides_both_directions(rule) || reverse == ad_mode_is_reverse(rule->mode))
      attribute_set_text(body, suspicions[reverse], reason);
}

// Other than the intrinsic that stands for a product and a sum.
static bool calls_for_floats(LLVMValueRef inst) {
  return value_is_call(inst) && ad_has_scalar(LLVMTypeOf(inst), ir_is_float) &&
         !text_starts_with(value_name(LLVMGetCalledValue(inst)), "llvm.fmuladd.");
}

static bool is_computed_from(LLVMValueRef value, LLVMValueRef input, int depth) {
  if (value == input) return true;
  if (!depth || !(LLVMIsABinaryOperator(value) || LLVMIsAUnaryOperator(value) || LLVMIsACastInst(value) ||
                  LLVMIsACallInst(value)))
    return false;
  for (int i = 0; i < LLVMGetNumOperands(value); i++)
    if (is_computed_from(LLVMGetOperand(value, (unsigned)i), input, depth - 1)) return true;
  return false;
}

// A compiler may turn these into arithmetic, or drop them for what it knows of their operands.
static bool may_be_rewritten(LLVMValueRef callee) {
  static const char *const stems[] = {"pow", "sqrt", "abs", "sign", "min", "max", "ldexp", "fma"};
  for (size_t i = 0; i < COUNT_OF(stems); i++)
    if (strstr(value_name(callee), stems[i])) return true;
  return !LLVMIsAFunction(callee) || !LLVMIsDeclaration(callee);
}

// Whether its result always comes from a call that depends on all its parameters. Inlining leaves that call
// behind, unless they are all constants.
static bool leaves_a_call(pool *p, LLVMValueRef function) {
  enum { DEPTH = 6 };
  LLVMValueRef end = LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(function));
  if (!LLVMIsAReturnInst(end) || !LLVMGetNumOperands(end)) return false;
  const value_list body = value_instructions(p, function);
  VEC_EACH (inst, body) {
    bool stays = calls_for_floats(inst) && !may_be_rewritten(LLVMGetCalledValue(inst)) &&
                 is_computed_from(LLVMGetOperand(end, 0), inst, DEPTH);
    for (LLVMValueRef input = LLVMGetFirstParam(function); input; input = LLVMGetNextParam(input))
      stays = stays && is_computed_from(inst, input, DEPTH);
    if (stays) return true;
  }
  return false;
}

static bool makes_calls_for_floats(pool *p, LLVMValueRef function) {
  const value_list body = value_instructions(p, function);
  VEC_EACH (inst, body)
    if (calls_for_floats(inst)) return true;
  return false;
}

void ad_suspect_inlining(pool *p, LLVMValueRef function, const ad_rule *rule) {
  if (rule->kind == AD_ALLOCATE || rule->kind == AD_RELEASE) return; // their bodies say the same
  if (rule->kind == AD_TRUSTED && !may_pass_derivatives(p, function)) return;
  const char *name = value_name(function);
  const value_list suspects = inlining_suspects(p, function);
  const bool would_show = suspects.count && leaves_a_call(p, function);
  VEC_EACH (body, suspects)
    if (!would_show || makes_calls_for_floats(p, body))
      suspect(
          body, rule,
          pool_format(p,
                      "'%s' has a rule or is inactive, but was optimised together with '%s', where the "
                      "compiler may have inlined it; mark it __attribute__((weak)), put it in a file of its "
                      "own, or give adjit the source",
                      name, value_name(body)));
  if (!ad_math_of_function(function)) return;
  for (LLVMValueRef f = LLVMGetFirstFunction(LLVMGetGlobalParent(function)); f; f = LLVMGetNextFunction(f))
    if (ad_may_have_rewritten(p, f, function, overrides_both_directions(rule)))
      suspect(f, rule,
              pool_format(p,
                          "'%s' has a rule or is inactive, but the compiler may have turned a call of it in "
                          "'%s' into other arithmetic; compile with -fno-builtin-%s",
                          name, value_name(f), name));
}

static bool has_rule(LLVMValueRef value) {
  return LLVMIsAFunction(value) && attribute_text(value, AD_OPAQUE);
}

value_list ad_differentiated_bodies(ad_context *ad) {
  value_list bodies = {0};
  PREP_EACH (value, reach_from(ad->pool, ad->source, has_rule).found)
    if (value_has_body(value)) VEC_PUSH(ad->pool, bodies, value);
  return bodies;
}

// A rule may have inlined its own function, which it is free to call. So a later order, which differentiates
// the rule, finds no suspicion.
void ad_refuse_inlined_rules(ad_context *ad) {
  if (!ad->request->order) return; // the function is only being described
  const char *suspicion = suspicions[ad_is_reverse(ad)];
  bool any = false;
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    any |= attribute_text(f, suspicion) != NULL;
  const value_list bodies = any ? ad_differentiated_bodies(ad) : (value_list){0};
  VEC_EACH (body, bodies)
    if (attribute_text(body, suspicion)) AD_REFUSE(ad, NULL, "%s", attribute_text(body, suspicion));
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    for (size_t i = 0; i < COUNT_OF(suspicions); i++) attribute_drop_text(f, suspicions[i]);
}
