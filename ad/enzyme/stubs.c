// A stub has its entry's type, and the spec in an attribute. Its body hands all its parameters to a function
// that doesn't exist, so that one which is left unmade can neither be linked nor be taken for harmless. A
// block that never runs refers to what a copy must bring along.
#include "ad/enzyme/site.h"
#include "base/llvm/attributes.h"

#include <stdlib.h>
#include <string.h>

static const char spec_attribute[] = "adjit-derivative", refusal_attribute[] = "adjit-refusal";

enum { MODE, RUNTIME_ACTIVITY, OPTIONAL, RESULT, PARAMETERS };

// A digit for each of those, and then the number of shadows.
const char *mark_stub_text(marking *m, const mark_stub *stub) {
  const unsigned count = LLVMCountParams(stub->function);
  char *digits = POOL_ARRAY(m->p.pool, char, PARAMETERS + count + 1);
  digits[MODE] = (char)('0' + stub->spec.mode);
  digits[RUNTIME_ACTIVITY] = (char)('0' + stub->runtime_activity);
  digits[OPTIONAL] = (char)('0' + stub->optional);
  digits[RESULT] = (char)('0' + stub->spec.result);
  for (unsigned i = 0; i < count; i++) digits[PARAMETERS + i] = (char)('0' + stub->spec.parameters[i]);
  return pool_format(m->p.pool, "%sx%u", digits, stub->shadows);
}

static void call_unmade(marking *m, LLVMValueRef *arguments, unsigned count) {
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(m->p.context), NULL, 0, true);
  LLVMValueRef known = LLVMGetNamedFunction(m->p.module, MARK_UNMADE);
  prep_call(&m->p, known ? known : LLVMAddFunction(m->p.module, MARK_UNMADE, type), arguments, count);
}

LLVMValueRef mark_shadow_of(LLVMValueRef variable) {
  return LLVMIsAGlobalVariable(mark_named_by(variable, "enzyme_shadow"));
}

// The function is called rather than named, as one whose address is taken would be shared.
static void refer_to(marking *m, LLVMValueRef function) {
  prep_at_end(&m->p, ad_new_block(&m->ad));
  LLVMValueRef *arguments = POOL_ARRAY(m->p.pool, LLVMValueRef, LLVMCountParams(function));
  for (unsigned i = 0; i < LLVMCountParams(function); i++)
    arguments[i] = LLVMGetPoison(ad_type_at(function, i));
  ad_call_as_declared(&m->ad, function, arguments);
  for (LLVMValueRef g = LLVMGetFirstGlobal(m->p.module); g; g = LLVMGetNextGlobal(g))
    if (mark_shadow_of(g)) call_unmade(m, (LLVMValueRef[]){g, mark_shadow_of(g)}, 2);
  LLVMBuildUnreachable(m->p.builder);
}

// Leaves the builder where it was.
static LLVMValueRef add_stub(marking *m, const char *name, LLVMTypeRef type, const char *attribute,
                             const char *text, LLVMValueRef subject) {
  LLVMBasicBlockRef before = LLVMGetInsertBlock(m->p.builder);
  LLVMValueRef stub = prep_start_function(&m->p, name, type);
  attribute_set_text(stub, attribute, text);
  call_unmade(m, value_parameters(m->p.pool, stub), LLVMCountParams(stub));
  value_build_return(m->p.builder, ad_filled(&m->ad, LLVMGetReturnType(type), 0));
  if (subject) refer_to(m, subject);
  prep_at_end(&m->p, before);
  return stub;
}

LLVMValueRef mark_add_stub(marking *m, const mark_stub *stub, LLVMTypeRef entry) {
  const char *text = mark_stub_text(m, stub),
             *name = pool_format(m->p.pool, "adjit.%s.%s", value_name(stub->function), text);
  LLVMValueRef made = LLVMGetNamedFunction(m->p.module, name);
  return made ? made : add_stub(m, name, entry, spec_attribute, text, stub->function);
}

LLVMValueRef mark_add_refusal(marking *m, const char *message) {
  return add_stub(m, "adjit.refusal", ad_type_of_call(&m->ad, NULL, (value_list){0}), refusal_attribute,
                  message, NULL);
}

bool mark_is_stub(LLVMValueRef function) {
  return attribute_text(function, spec_attribute) || attribute_text(function, refusal_attribute);
}

mark_stub mark_read_stub(marking *m, LLVMValueRef stub) {
  const char *refusal = attribute_text(stub, refusal_attribute), *text = attribute_text(stub, spec_attribute);
  if (refusal) pool_fail(m->p.pool, ADJIT_NOT_DIFFERENTIABLE, "%s", refusal);
  LLVMValueRef function = prep_callee(LLVMGetFirstInstruction(LLVMGetLastBasicBlock(stub)));
  const unsigned count = LLVMCountParams(function);
  ad_activity *parameters = POOL_ARRAY(m->p.pool, ad_activity, count);
  for (unsigned i = 0; i < count; i++) parameters[i] = (ad_activity)(text[PARAMETERS + i] - '0');
  return (mark_stub){function,
                     {(ad_mode)(text[MODE] - '0'), 1, parameters, (ad_activity)(text[RESULT] - '0')},
                     (unsigned)strtoul(text + PARAMETERS + count + 1, NULL, 10),
                     text[RUNTIME_ACTIVITY] == '1',
                     text[OPTIONAL] == '1'};
}
