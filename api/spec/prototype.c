#include "api/spec/prototype.h"

#include "base/llvm/attributes.h"

prototype prototype_of(pool *p, LLVMValueRef function, const char *name) {
  prototype made = {.name = name, .result = LLVMGetReturnType(LLVMGlobalGetValueType(function))};
  for (unsigned i = 0; i < LLVMCountParams(function); i++) {
    prototype_parameter parameter = {LLVMTypeOf(LLVMGetParam(function, i)),
                                     attribute_find(function, i + 1, "signext") != NULL};
    VEC_PUSH(p, made.parameters, parameter);
  }
  return made;
}

prototype prototype_of_entry(pool *p, prototype function, const ad_spec *spec, adjit_part part) {
  LLVMContextRef context = LLVMGetTypeContext(function.result);
  prototype_parameter pointer = {LLVMPointerTypeInContext(context, 0), false};
  bool returns = part != ADJIT_REPLAY && spec->result != AD_ACTIVE_ONLY;
  prototype entry = {.name = pool_format(p, "%s'", function.name),
                     .result = returns ? function.result : LLVMVoidTypeInContext(context)};
  for (size_t i = 0; i < function.parameters.count; i++) {
    VEC_PUSH(p, entry.parameters, function.parameters.at[i]);
    if (spec->parameters[i] != AD_CONST) VEC_PUSH(p, entry.parameters, pointer);
  }
  if (spec->result != AD_CONST) VEC_PUSH(p, entry.parameters, pointer);
  if (part != ADJIT_WHOLE) VEC_PUSH(p, entry.parameters, pointer);
  return entry;
}

LLVMTypeRef prototype_type(pool *p, prototype function) {
  LLVMTypeRef *types = POOL_ARRAY(p, LLVMTypeRef, function.parameters.count);
  for (size_t i = 0; i < function.parameters.count; i++) types[i] = function.parameters.at[i].type;
  return LLVMFunctionType(function.result, types, (unsigned)function.parameters.count, false);
}

const char *prototype_text(pool *p, prototype function) {
  const char *list = "";
  VEC_EACH (parameter, function.parameters)
    list = pool_format(p, "%s%s%s", list, *list ? ", " : "", jit_type_text(p, parameter.type));
  return pool_format(p, "%s @%s(%s)", jit_type_text(p, function.result), function.name, list);
}
