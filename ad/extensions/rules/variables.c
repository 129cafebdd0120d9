// A rule covers its function's arguments and nothing else.
#include "ad/extensions/rules/thunk.h"
#include "ad/memory/memory.h"
#include "base/llvm/reach.h"

void ad_check_rule(ad_context *ad, const ad_external *row, LLVMValueRef call) {
  LLVMValueRef function = ((const ad_chosen_rule *)row)->function;
  reach_search s = {.pool = ad->pool};
  reach_value(&s, function);
  reach_all(&s);
  VEC_EACH (global, ad->memory->globals)
    if (map_get(&s.seen, global->origin) && ad_is_active(ad, global))
      AD_REFUSE(ad, call,
                "'%s' uses the active variable '%s', which its custom rule can't cover; pass the variable as "
                "an argument",
                value_name(function), value_name(global->origin));
}
