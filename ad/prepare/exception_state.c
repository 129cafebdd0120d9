// The variables of ad/models/exceptions.c are clear between calls. Once the functions that exchange
// exceptions through them are inlined, each other function can have its own, in registers.
#include "ad/prepare/catching.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

static const char sharing[] = "adjit-shares-exceptions";

// The blocks outside a function's handlers are those that its entry reaches without unwinding.
bool catch_rethrows_for_callers(preparer *p) {
  PREP_EACH (call, prep_calls_of(p, LLVMGetNamedFunction(p->module, "__cxa_rethrow")))
    PREP_EACH (block, prep_blocks_from(p, LLVMGetEntryBasicBlock(prep_function_of(call)), false))
      if (block == LLVMGetInstructionParent(call)) return true;
  return false;
}

void catch_share_state(LLVMValueRef function) { attribute_set_text(function, sharing, ""); }

static bool is_shared(value_list users) {
  VEC_EACH (user, users)
    if ((!LLVMIsALoadInst(user) && !LLVMIsAStoreInst(user)) ||
        attribute_text(prep_function_of(user), sharing) ||
        strstr(value_name(prep_function_of(user)), CATCH_PREFIX))
      return true;
  return false;
}

static void localise(preparer *p, LLVMValueRef variable) {
  value_list users = value_users(p->pool, variable);
  if (is_shared(users)) return;
  map slots = {0};
  VEC_EACH (user, users) {
    LLVMValueRef function = prep_function_of(user);
    if (!map_get(&slots, function)) {
      prep_before(p, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
      map_put(p->pool, &slots, function,
              prep_slot_holding(p, LLVMGetInitializer(variable), LLVMGetAlignment(variable)));
    }
    LLVMSetOperand(user, LLVMIsAStoreInst(user) ? 1 : 0, map_get(&slots, function));
  }
}

void prep_localise_exception_state(preparer *p) {
  for (LLVMValueRef g = LLVMGetFirstGlobal(p->module); g; g = LLVMGetNextGlobal(g)) {
    if (!text_starts_with(value_name(g), CATCH_PREFIX)) continue;
    PREP_EACH (user, value_users(p->pool, g))
      if (prep_calls_prefixed(user, "llvm.threadlocal.address")) prep_replace(user, g);
    localise(p, g);
  }
}
