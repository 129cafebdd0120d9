// The rule for a callback that only the run reveals. It is made for one call, in the very mode and width that
// are wanted, and its parts pass their arguments on to the entries that adjit_rt_callback finds.
#include "ad/extensions/rules/thunk.h"

static LLVMValueRef declare_with_pointer(ad_context *ad, LLVMValueRef call) {
  const unsigned count = LLVMGetNumArgOperands(call);
  LLVMTypeRef *types = POOL_ARRAY(ad->pool, LLVMTypeRef, count + 1);
  LLVMGetParamTypes(LLVMGetCalledFunctionType(call), types);
  types[count] = ad->pointer;
  return LLVMAddFunction(ad->module, "callback", LLVMFunctionType(LLVMTypeOf(call), types, count + 1, false));
}

// One part's own operands, sorted into what chooses the entries and what they are given.
typedef struct {
  LLVMValueRef pointer, active, tape;
  value_list arguments;
  unsigned *places; // of the callback's own parameters among those
} sorted_operands;

static sorted_operands sort_operands(ad_context *ad, LLVMValueRef part, ad_rule_operands operands,
                                     unsigned count) {
  LLVMBuilderRef b = ad->builder;
  sorted_operands p = {.active = ad_word(ad, 0), .places = POOL_ARRAY(ad->pool, unsigned, count)};
  VEC_EACH_INDEXED (operand, i, operands) {
    LLVMValueRef value = LLVMGetParam(part, (unsigned)i);
    if (operand.kind == AD_RULE_TAPE || (operand.kind == AD_ARGUMENT && operand.of == count)) {
      *(operand.kind == AD_RULE_TAPE ? &p.tape : &p.pointer) = value;
      continue;
    }
    if (operand.kind == AD_ARGUMENT) p.places[operand.of] = (unsigned)p.arguments.count;
    if (operand.kind == AD_COMPANION) {
      LLVMValueRef bit = ad_word(ad, UINT64_C(1) << (operand.of < count ? operand.of : count));
      p.active = LLVMBuildOr(b, p.active, ad_unless(ad, LLVMBuildIsNull(b, value, ""), bit), "");
    }
    VEC_PUSH(ad->pool, p.arguments, value);
  }
  return p;
}

static LLVMValueRef find_entries(ad_context *ad, LLVMValueRef call, const sorted_operands *p) {
  LLVMValueRef type =
      LLVMBuildGlobalString(ad->builder, value_type_text(ad->pool, LLVMGetCalledFunctionType(call)), "");
  return ad_call(ad, "adjit_rt_callback", ad->pointer,
                 AD_VALUES(p->pointer, type, LLVMConstInt(ad->i32, ad->spec->mode, false),
                           LLVMConstInt(ad->i32, ad->spec->width, false), p->active));
}

static LLVMValueRef word_at(ad_context *ad, LLVMValueRef words, unsigned index) {
  return LLVMBuildLoad2(ad->builder, ad->pointer, ad_element(ad, ad->pointer, words, ad_word(ad, index)), "");
}

// A record's tape holds the replay that belongs to it, and then the frame that this wants.
static LLVMValueRef choose_entry(ad_context *ad, LLVMValueRef call, adjit_part part, sorted_operands *p) {
  if (part == ADJIT_WHOLE) return word_at(ad, find_entries(ad, call, p), part);
  if (part == ADJIT_REPLAY) {
    VEC_PUSH(ad->pool, p->arguments, ad_element(ad, ad->pointer, p->tape, ad_word(ad, 1)));
    return word_at(ad, p->tape, 0);
  }
  LLVMValueRef entries = find_entries(ad, call, p), bytes = ad_word(ad, 2 * sizeof(void *));
  LLVMValueRef pair = ad_call(ad, "adjit_rt_allocate", ad->pointer, 1, &bytes);
  LLVMBuildStore(ad->builder, word_at(ad, entries, ADJIT_REPLAY), pair);
  LLVMBuildStore(ad->builder, pair, p->tape);
  VEC_PUSH(ad->pool, p->arguments, ad_element(ad, ad->pointer, pair, ad_word(ad, 1)));
  return word_at(ad, entries, part);
}

static LLVMValueRef build_part(ad_context *ad, const ad_chosen_rule *chosen, adjit_part part,
                               LLVMValueRef call) {
  const ad_rule_operands operands = ad_rule_convention(ad->pool, chosen->rule, chosen->function, part);
  LLVMTypeRef type = ad_rule_type(ad->pool, chosen->function, part, operands);
  LLVMValueRef function = ad_start_function(ad, "callback", type);
  sorted_operands p = sort_operands(ad, function, operands, LLVMGetNumArgOperands(call));
  LLVMValueRef entry = choose_entry(ad, call, part, &p);
  LLVMValueRef made = LLVMBuildCall2(ad->builder, ad_type_of_call(ad, LLVMGetReturnType(type), p.arguments),
                                     entry, p.arguments.at, (unsigned)p.arguments.count, "");
  for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
    ad_copy_extension(call, i + 1, made, p.places[i] + 1);
  value_build_return(ad->builder, made);
  return function;
}

const ad_external *ad_callback_rule(ad_context *ad, LLVMValueRef call) {
  LLVMValueRef function = declare_with_pointer(ad, call);
  const unsigned count = LLVMCountParams(function);
  ad_rule_parameter *parameters = POOL_ARRAY(ad->pool, ad_rule_parameter, count + 1);
  for (unsigned i = 0; i <= count; i++) // `read_only` with no extent only lets a shadow be null
    parameters[i] =
        (ad_rule_parameter){.active = i != count - 1 && ad_may_be_active(function, i), .read_only = true};
  ad_rule *rule = POOL_NEW(ad->pool, ad_rule);
  *rule = (ad_rule){.kind = AD_RULED, .mode = ad->spec->mode, .width = ad->spec->width};
  rule->parameters = parameters;
  ad_chosen_rule *chosen = ad_choose_rule(ad, rule, function);
  chosen->keeps_tape = true;
  for (size_t part = 0; part < AD_RULE_PARTS; part++) {
    if ((part != ADJIT_WHOLE) != ad_has_replay(ad)) continue;
    chosen->parts[part] = build_part(ad, chosen, (adjit_part)part, call);
    chosen->linkages[part] = LLVMInternalLinkage;
  }
  return &chosen->row;
}
