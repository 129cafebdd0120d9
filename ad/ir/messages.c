// The wording that refusals and an entry's failures share, and the list of a compilation's refusals.
#include "ad/ir/ir.h"
#include "base/llvm/names.h"

#include <stdio.h>

// Most checks of an entry's have a message, so each name is demangled once.
static const char *name_of(ad_context *ad, const void *key, const char *symbol) {
  char *name = map_get(&ad->names, key);
  if (!name) map_put(ad->pool, &ad->names, key, name = (char *)name_in_source(ad->pool, symbol));
  return name;
}

const char *ad_place_in_message(ad_context *ad, LLVMValueRef where) {
  if (!where || !LLVMIsAInstruction(where)) return "";
  LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(where));
  const char *line = value_place(ad->pool, where), *place = "";
  if (function != ad_root(ad)->origin)
    place = pool_format(ad->pool, " in '%s'",
                        name_of(ad, function, pool_format(ad->pool, "%s", value_name(function))));
  return line ? pool_format(ad->pool, "%s at %s", place, line) : place;
}

const char *ad_message(ad_context *ad, LLVMValueRef where, const char *format, ...) {
  char cause[ERROR_BYTES / 2];
  va_list arguments;
  va_start(arguments, format);
  if (vsnprintf(cause, sizeof cause, format, arguments) < 0) cause[0] = '\0';
  va_end(arguments);
  return pool_format(ad->pool, "cannot differentiate '%s'%s: %s",
                     name_of(ad, ad->request, ad->request->function), ad_place_in_message(ad, where),
                     name_all_in_source(ad->pool, cause));
}

void ad_note_refusal(ad_context *ad, LLVMValueRef where, const char *message) {
  if (where && map_get(&ad->refused, where)) return;
  if (where) map_put(ad->pool, &ad->refused, where, where);
  VEC_PUSH(ad->pool, ad->refusals, ((ad_refusal){where, message}));
}

void ad_refuse(ad_context *ad, LLVMValueRef where, const char *message) {
  ad_note_refusal(ad, where, message);
  pool_fail(ad->pool, ADJIT_NOT_DIFFERENTIABLE, "%s", message);
}
