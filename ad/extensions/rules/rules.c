// Chooses each function's rule for one differentiation, and sees both through preparation.
#include "ad/catalogue/sealed.h"
#include "ad/extensions/rules/thunk.h"
#include "ad/ir/maths.h"
#include "ad/prepare/prepare.h"
#include "base/llvm/attributes.h"

#include <stdlib.h>
#include <string.h>

static const char keeper_name[] = "adjit.rules", linkage_attribute[] = "adjit-linkage";

// The higher, the less its thunk has to do. 0 if the function's own derivative comes first.
static int merit_of(const ad_context *ad, const ad_rule *rule, LLVMValueRef function) {
  if (rule->kind != AD_RULED) return 1;
  const bool along = ad_mode_is_reverse(rule->mode) == ad_is_reverse(ad), split = !rule->parts[ADJIT_WHOLE];
  if (!along && !rule->sole && (!LLVMIsDeclaration(function) || ad_math_of_function(function))) return 0;
  const bool same_width = rule->width == ad->spec->width;
  const bool runs_once = split || (same_width && !ad_has_replay(ad));
  return 1 + (16 * along) + (8 * runs_once) + (4 * same_width) + (2 * (rule->width == 1)) + !split;
}

static const ad_rule *rule_for(const ad_context *ad, LLVMValueRef function) {
  static const ad_rule inactive = {.kind = AD_TRUSTED, .function = AD_STAYS_INACTIVE};
  if (attribute_text(function, AD_STAYS_INACTIVE) || ad_is_sealed(function)) return &inactive;
  const ad_rule *best = NULL;
  int most = 0;
  for (size_t i = 0; i < ad->request->rule_count; i++) {
    const ad_rule *rule = &ad->request->rules[i];
    const int merit = strcmp(rule->function, ad_key_of(function)) == 0 ? merit_of(ad, rule, function) : 0;
    if (merit > most) best = rule, most = merit;
  }
  return best;
}

static void check_type(ad_context *ad, const ad_rule *rule, LLVMValueRef function) {
  if (strcmp(value_type_text(ad->pool, LLVMGlobalGetValueType(function)), rule->type) != 0)
    AD_REFUSE(ad, NULL,
              "'%s' had the type %s when its rule was added, but was defined with another; add the rule "
              "after the definition",
              value_name(function), rule->type);
}

// LLVM would fold a libm function by its name, and put an argument in place of a result that equals it.
static void conceal(LLVMValueRef function) {
  const unsigned count = LLVMCountParams(function);
  ad_set_key(function, ad_key_of(function)); // a copy under another name keeps the rule
  attribute_set_text(function, AD_OPAQUE, "");
  attribute_mark(function, "nobuiltin");
  for (unsigned i = 1; i <= count; i++) attribute_drop(function, i, "returned");
  for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef call = LLVMGetUser(use);
    if (!value_is_call(call) || LLVMGetCalledValue(call) != function) continue;
    attribute_set_text(call, AD_REAL, ""); // the rule comes before any model of ours
    for (unsigned i = 1; i <= count; i++) attribute_drop(call, i, "returned");
  }
}

// Notes the linkage that a part's thunks will take. One that is defined elsewhere has private thunks.
static void note_linkage(ad_context *ad, LLVMValueRef part) {
  const LLVMLinkage linkage = LLVMGetLinkage(part);
  const bool elsewhere = LLVMIsDeclaration(part) || linkage == LLVMAvailableExternallyLinkage;
  attribute_set_text(part, linkage_attribute,
                     pool_format(ad->pool, "%d", (int)(elsewhere ? LLVMInternalLinkage : linkage)));
}

static LLVMLinkage noted_linkage(LLVMValueRef part) {
  return (LLVMLinkage)strtol(attribute_text(part, linkage_attribute), NULL, 10);
}

// Nothing calls a rule until its thunk is made, and a later order may need any of them.
static void keep_rules(ad_context *ad) {
  LLVMValueRef keeper = ad_declare(ad, keeper_name, NULL, 1, &ad->pointer);
  attribute_set_text(keeper, AD_OPAQUE, "");
  LLVMPositionBuilderAtEnd(ad->builder, LLVMAppendBasicBlockInContext(ad->llvm, keeper, ""));
  for (size_t i = 0; i < ad->request->rule_count; i++)
    for (size_t k = 0; k < AD_RULE_PARTS; k++) {
      LLVMValueRef part = ad_find_keyed(ad->module, ad->request->rules[i].parts[k]);
      if (!part) continue;
      note_linkage(ad, part);
      LLVMSetVolatile(LLVMBuildStore(ad->builder, part, LLVMGetParam(keeper, 0)), true);
    }
  LLVMBuildRetVoid(ad->builder);
}

static bool has_rules(const ad_context *ad) {
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    if (ad_is_sealed(f) || attribute_text(f, AD_STAYS_INACTIVE)) return true;
  return ad->request->rule_count;
}

void ad_apply_rules(ad_context *ad) {
  if (!has_rules(ad)) return;
  // In IR this is the tape's own allocation, which is inlined, and which the next order understands.
  LLVMValueRef allocate = LLVMGetNamedFunction(ad->module, "adjit_rule_allocate");
  if (allocate && LLVMIsDeclaration(allocate) && LLVMGetFirstUse(allocate))
    LLVMReplaceAllUsesWith(allocate, ad_declare(ad, "adjit_rt_allocate", ad->pointer, 1, &ad->i64));
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f)) {
    const ad_rule *rule = rule_for(ad, f);
    if (!rule) continue;
    if (rule->kind != AD_TRUSTED) check_type(ad, rule, f);
    ad_restore_libm_calls(ad, f);
    conceal(f);
  }
  keep_rules(ad);
}

ad_chosen_rule *ad_choose_rule(ad_context *ad, const ad_rule *rule, LLVMValueRef function) {
  const bool unseen = rule->kind == AD_RULED || rule->kind == AD_TRUSTED;
  ad_chosen_rule *chosen = POOL_NEW(ad->pool, ad_chosen_rule);
  *chosen = (ad_chosen_rule){.rule = rule, .function = function};
  chosen->row = (ad_external){.kind = rule->kind,
                              .size = rule->kind == AD_ALLOCATE ? AD_ARG(rule->size_parameter + 1) : 0,
                              .old_size = rule->kind == AD_RELEASE ? AD_ARG(2) : 0,
                              .keeps_pointers = unseen,
                              .writes_anywhere = unseen,
                              .is_replaced = rule->kind == AD_RULED};
  for (unsigned i = 0; rule->kind == AD_RULED && i <= LLVMCountParams(function); i++) {
    LLVMTypeRef type = ad_type_at(function, i);
    PREP_EACH (scalar, ad_scalars_of(ad, type))
      VEC_PUSH(ad->pool, chosen->covered,
               rule->parameters[i].active && (ir_is_pointer(type) || ir_is_float(scalar.type)));
  }
  return chosen;
}

static ad_chosen_rule *choose(ad_context *ad, const ad_rule *rule, LLVMValueRef function) {
  ad_chosen_rule *chosen = ad_choose_rule(ad, rule, function);
  for (size_t k = 0; k < AD_RULE_PARTS; k++) {
    if (!rule->parts[k]) continue;
    chosen->parts[k] = ad_find_keyed(ad->module, rule->parts[k]);
    if (!chosen->parts[k]) return NULL;
    chosen->linkages[k] = noted_linkage(chosen->parts[k]);
  }
  return chosen;
}

void ad_enter_rules(ad_context *ad) {
  if (!has_rules(ad)) return;
  LLVMValueRef keeper = LLVMGetNamedFunction(ad->module, keeper_name);
  if (keeper) LLVMDeleteFunction(keeper);
  attribute_drop_text(ad->source, ad_key_attribute); // the root has its function's attributes
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f)) {
    const ad_rule *rule = rule_for(ad, f);
    // A rule is absent if its function wasn't reached, and only a call that LLVM or we made up leads there.
    ad_chosen_rule *chosen = rule ? choose(ad, rule, f) : NULL;
    if (chosen) map_put(ad->pool, &ad->rules, f, &chosen->row);
    if (rule) attribute_drop_text(f, AD_OPAQUE); // the next order may differentiate the body
  }
}
