// The variables of ad/models/exceptions.c are clear between calls. Once the functions that exchange
// exceptions through them are inlined, each other function can have its own, in registers.
#include "ad/prepare/catching.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

static const char sharing[] = "adjit-shares-exceptions";

static bool rethrows_outside_handlers(preparer *p, LLVMValueRef function, LLVMValueRef rethrow) {
  map seen = {0};
  prep_blocks blocks = {0};
  VEC_PUSH(p->pool, blocks, LLVMGetEntryBasicBlock(function));
  VEC_EACH (block, blocks) {
    if (map_get(&seen, block)) continue;
    map_put(p->pool, &seen, block, block);
    if (block == LLVMGetInstructionParent(rethrow)) return true;
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    const unsigned ordinary = LLVMIsAInvokeInst(end) ? 1 : LLVMGetNumSuccessors(end);
    for (unsigned i = 0; i < ordinary; i++) VEC_PUSH(p->pool, blocks, LLVMGetSuccessor(end, i));
  }
  return false;
}

bool catch_rethrows_for_callers(preparer *p) {
  LLVMValueRef rethrow = LLVMGetNamedFunction(p->module, "__cxa_rethrow");
  value_list calls = rethrow ? prep_calls_of(p, rethrow) : (value_list){0};
  VEC_EACH (call, calls)
    if (rethrows_outside_handlers(p, LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)), call))
      return true;
  return false;
}

void catch_share_state(LLVMValueRef function) { attribute_set_text(function, sharing, ""); }

static LLVMValueRef function_of(LLVMValueRef instruction) {
  return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

static bool is_shared(value_list users) {
  VEC_EACH (user, users)
    if ((!LLVMIsALoadInst(user) && !LLVMIsAStoreInst(user)) || attribute_text(function_of(user), sharing) ||
        strstr(value_name(function_of(user)), CATCH_PREFIX))
      return true;
  return false;
}

static void localise(preparer *p, LLVMValueRef variable) {
  value_list users = value_users(p->pool, variable);
  if (is_shared(users)) return;
  map slots = {0};
  VEC_EACH (user, users) {
    LLVMValueRef function = function_of(user);
    if (!map_get(&slots, function)) {
      prep_before(p, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
      LLVMValueRef slot = prep_slot(p, LLVMGlobalGetValueType(variable), LLVMGetAlignment(variable));
      LLVMBuildStore(p->builder, LLVMGetInitializer(variable), slot);
      map_put(p->pool, &slots, function, slot);
    }
    LLVMSetOperand(user, LLVMIsAStoreInst(user) ? 1 : 0, map_get(&slots, function));
  }
}

void prep_localise_exception_state(preparer *p) {
  for (LLVMValueRef g = LLVMGetFirstGlobal(p->module); g; g = LLVMGetNextGlobal(g)) {
    if (!text_starts_with(value_name(g), CATCH_PREFIX)) continue;
    value_list users = value_users(p->pool, g);
    VEC_EACH (user, users)
      if (prep_callee(user) && text_starts_with(value_name(prep_callee(user)), "llvm.threadlocal.address"))
        prep_replace(user, g);
    localise(p, g);
  }
}
