// Gives a variable an address that is known only at run time. Each function computes it once, on entry.
#include "base/text.h"
#include "jit/passes/passes.h"

typedef struct {
  pool *pool;
  LLVMBuilderRef builder;
  LLVMValueRef variable;
  jit_locator locate;
  void *context;
  map addresses; // by function
  map dependent; // the constants that are made from the variable
} lowering;

// Leaves the builder just after the address, where it dominates every use.
static LLVMValueRef address_in(lowering *l, LLVMValueRef function) {
  LLVMValueRef address = map_get(&l->addresses, function);
  if (!address) {
    LLVMPositionBuilderBefore(l->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
    address = l->locate(l->pool, l->builder, l->variable, l->context);
    map_put(l->pool, &l->addresses, function, address);
  }
  LLVMPositionBuilderBefore(l->builder, LLVMGetNextInstruction(address));
  return address;
}

static _Noreturn void refuse_constant(const lowering *l) {
  pool_fail(l->pool, ADJIT_INVALID_IR, "the address of the %s variable '%s' is used as a constant",
            LLVMIsThreadLocal(l->variable) ? "thread-local" : "per-item", value_name(l->variable));
}

static LLVMValueRef rebuild(const lowering *l, LLVMValueRef constant, LLVMValueRef address) {
  if (constant == l->variable) return address;
  if (!map_get(&l->dependent, constant)) return constant;
  if (!LLVMIsAConstantExpr(constant)) refuse_constant(l);
  unsigned count = (unsigned)LLVMGetNumOperands(constant);
  LLVMValueRef *parts = POOL_ARRAY(l->pool, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++) parts[i] = rebuild(l, LLVMGetOperand(constant, i), address);
  LLVMOpcode opcode = LLVMGetConstOpcode(constant);
  if (opcode == LLVMGetElementPtr)
    return LLVMBuildGEP2(l->builder, LLVMGetGEPSourceElementType(constant), parts[0], parts + 1, count - 1,
                         "");
  if (count == 1) return LLVMBuildCast(l->builder, opcode, parts[0], LLVMTypeOf(constant), "");
  if (opcode != LLVMAdd && opcode != LLVMSub && opcode != LLVMXor) refuse_constant(l);
  return LLVMBuildBinOp(l->builder, opcode, parts[0], parts[1], "");
}

static void lower_use(lowering *l, LLVMValueRef user) {
  LLVMValueRef address = address_in(l, LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)));
  if (LLVMIsACallInst(user) &&
      text_starts_with(value_name(LLVMGetCalledValue(user)), "llvm.threadlocal.address")) {
    LLVMReplaceAllUsesWith(user, address);
    LLVMInstructionEraseFromParent(user);
    return;
  }
  map rebuilt = {0}; // a phi must have one value for a block that it lists twice
  for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(user); i++) {
    LLVMValueRef operand = LLVMGetOperand(user, i);
    if (!map_get(&l->dependent, operand)) continue;
    if (!map_get(&rebuilt, operand)) map_put(l->pool, &rebuilt, operand, rebuild(l, operand, address));
    LLVMSetOperand(user, i, map_get(&rebuilt, operand));
  }
}

static void lower_variable(lowering *l) {
  value_list found = {0};
  VEC_PUSH(l->pool, found, l->variable);
  map_put(l->pool, &l->dependent, l->variable, l->variable);
  VEC_EACH (value, found) {
    value_list users = LLVMIsAConstant(value) ? value_users(l->pool, value) : (value_list){0};
    VEC_EACH (user, users) {
      if (LLVMIsAGlobalValue(user)) refuse_constant(l);
      if (!map_get(&l->dependent, user)) VEC_PUSH(l->pool, found, user);
      map_put(l->pool, &l->dependent, user, user);
    }
  }
  VEC_EACH (value, found)
    if (LLVMIsAInstruction(value)) map_put(l->pool, &l->dependent, value, NULL);
  VEC_EACH (value, found)
    if (LLVMIsAInstruction(value)) lower_use(l, value);
}

void jit_relocate(pool *p, LLVMValueRef variable, jit_locator locate, void *context) {
  lower_variable(&(lowering){.pool = p,
                             .builder = jit_builder(p, LLVMGetGlobalParent(variable)),
                             .variable = variable,
                             .locate = locate,
                             .context = context});
}
