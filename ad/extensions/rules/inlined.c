// A rule can't apply where the compiler that made the IR has inlined its function, whose body would be
// differentiated instead. A copy of the program may no longer have that function at all, so the suspicion is
// kept on the code that may hold its body.
#include "ad/extensions/rules/rule.h"
#include "ad/extensions/rules/rules.h"
#include "ad/prepare/prepare.h"
#include "base/llvm/attributes.h"
#include "base/llvm/inlining.h"
#include "base/llvm/reach.h"

// By whether the mode is reverse. The value is the function's name.
static const char *const suspicions[] = {"adjit-may-hide-forward-rule", "adjit-may-hide-reverse-rule"};

void ad_suspect_inlining(pool *p, LLVMValueRef function, const ad_rule *rule) {
  if (rule->kind == AD_ALLOCATE || rule->kind == AD_RELEASE) return; // their bodies say the same
  const bool both = rule->kind == AD_TRUSTED || rule->sole;
  const value_list suspects = inlining_suspects(p, function);
  VEC_EACH (suspect, suspects)
    for (int reverse = 0; reverse < 2; reverse++)
      if (both || reverse == ad_mode_is_reverse(rule->mode))
        attribute_set_text(suspect, suspicions[reverse], value_name(function));
}

static bool has_rule(LLVMValueRef value) {
  return LLVMIsAFunction(value) && attribute_text(value, AD_OPAQUE);
}

value_list ad_differentiated_bodies(ad_context *ad) {
  reach_search search = {.pool = ad->pool, .skips = has_rule};
  reach_value(&search, ad->source);
  reach_all(&search);
  value_list bodies = {0};
  VEC_EACH (value, search.found)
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
    if (attribute_text(body, suspicion))
      AD_REFUSE(ad, NULL,
                "'%s' has a rule or is inactive, but was optimised together with '%s', where the compiler "
                "may have inlined it; "
                "mark it __attribute__((weak)), put it in a file of its own, or give adjit the source",
                attribute_text(body, suspicion), value_name(body));
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    for (size_t i = 0; i < COUNT_OF(suspicions); i++) attribute_drop_text(f, suspicions[i]);
}
