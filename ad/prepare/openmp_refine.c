// Takes back what makes a parallel region's code slower to differentiate than serial code.
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"

// Whether the address goes nowhere else, and `team` never writes there.
static bool stays_put(preparer *p, LLVMValueRef address, LLVMValueRef team, bool in_team, int depth) {
  enum { MAX_DEPTH = 8 };
  bool stays = depth < MAX_DEPTH;
  PREP_EACH (user, value_users(p->pool, address)) {
    LLVMValueRef callee = prep_callee(user);
    if (LLVMIsAGetElementPtrInst(user)) {
      stays = stays && stays_put(p, user, team, in_team, depth + 1);
    } else if (callee && ad_is_team(callee)) {
      for (unsigned i = 0; stays && i < LLVMCountParams(callee); i++)
        if (LLVMGetOperand(user, i) == address)
          stays = stays_put(p, LLVMGetParam(callee, i), team, in_team || callee == team, depth + 1);
    } else if (!LLVMIsALoadInst(user)) {
      stays &= !in_team &&
               ((LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) != address) || LLVMIsAMemIntrinsic(user) ||
                LLVMIsAAtomicRMWInst(user) || prep_calls_prefixed(user, "llvm.lifetime."));
    }
  }
  return stays;
}

// The bytes that no thread changes behind this parameter, or 0.
static uint64_t constant_bytes(preparer *p, LLVMValueRef team, unsigned parameter) {
  value_list forks = prep_calls_of(p, team);
  uint64_t least = 0;
  VEC_EACH_INDEXED (fork, i, forks) {
    LLVMValueRef slot = LLVMIsAAllocaInst(LLVMGetOperand(fork, parameter));
    if (!slot || LLVMGetOperand(slot, 0) != LLVMConstInt(LLVMTypeOf(LLVMGetOperand(slot, 0)), 1, false) ||
        !stays_put(p, slot, team, false, 0))
      return 0;
    const uint64_t bytes = LLVMABISizeOfType(p->layout, LLVMGetAllocatedType(slot));
    if (!i || bytes < least) least = bytes;
  }
  return least;
}

// A region takes even its bounds and its arrays' addresses by reference. This lets LLVM read them once.
static bool settle_captures(preparer *p) {
  bool changed = false;
  PREP_EACH (team, prep_bodies(p))
    for (unsigned i = 1; ad_is_team(team) && i < LLVMCountParams(team); i++) {
      const uint64_t bytes = attribute_find(team, i + 1, "noalias") ? 0 : constant_bytes(p, team, i);
      if (!bytes) continue;
      attribute_add(team, i + 1, "noalias", 0);
      attribute_add(team, i + 1, "dereferenceable", bytes);
      changed = true;
    }
  return changed;
}

static LLVMValueRef bits_of(LLVMValueRef value) {
  return LLVMIsABitCastInst(value) ? LLVMGetOperand(value, 0) : NULL;
}

// Whether a block does nothing but retry this exchange, from the value that it last saw.
static bool only_retries(preparer *p, LLVMValueRef exchange, LLVMValueRef seen) {
  LLVMBasicBlockRef block = LLVMGetInstructionParent(exchange);
  LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
  if (!LLVMIsAPHINode(seen) || LLVMGetInstructionParent(seen) != block || LLVMCountIncoming(seen) != 2 ||
      !LLVMIsABranchInst(branch) || !LLVMIsConditional(branch) || LLVMGetSuccessor(branch, 1) != block)
    return false;
  LLVMValueRef parts[] = {prep_incoming(seen, block), LLVMGetCondition(branch)};
  bool only = true;
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    only &= LLVMIsAExtractValueInst(parts[i]) && LLVMGetOperand(parts[i], 0) == exchange;
  PREP_EACH (inst, prep_block_instructions(p, block)) {
    only &= (inst == exchange || !prep_has_effect(inst)) && (inst == seen || !LLVMIsAPHINode(inst));
    PREP_EACH (user, value_users(p->pool, inst)) only &= LLVMGetInstructionParent(user) == block;
  }
  return only;
}

// flang adds atomically by exchanging until it succeeds. Unlike exchanges, additions needn't be replayed in
// order.
static bool find_addition(preparer *p, LLVMValueRef exchange) {
  LLVMValueRef seen = LLVMGetOperand(exchange, 1), sum = bits_of(LLVMGetOperand(exchange, 2));
  const LLVMOpcode opcode = sum ? LLVMGetInstructionOpcode(sum) : LLVMRet;
  if ((opcode != LLVMFAdd && opcode != LLVMFSub) || !only_retries(p, exchange, seen)) return false;
  const unsigned own = opcode == LLVMFAdd && bits_of(LLVMGetOperand(sum, 1)) == seen;
  LLVMBasicBlockRef block = LLVMGetInstructionParent(exchange);
  LLVMValueRef term = LLVMGetOperand(sum, !own), address = LLVMGetOperand(exchange, 0),
               load = LLVMGetIncomingValue(seen, LLVMGetIncomingBlock(seen, 0) == block);
  if (bits_of(LLVMGetOperand(sum, own)) != seen || !LLVMIsALoadInst(load) ||
      value_users(p->pool, load).count > 1 || prep_is_in(term, block) || prep_is_in(address, block))
    return false;
  prep_before(p, exchange);
  LLVMBuildAtomicRMW(p->builder, opcode == LLVMFAdd ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpFSub,
                     address, term, LLVMGetCmpXchgSuccessOrdering(exchange), false);
  LLVMSetCondition(LLVMGetBasicBlockTerminator(block), LLVMConstAllOnes(LLVMInt1TypeInContext(p->context)));
  prep_replace(exchange, LLVMGetPoison(LLVMTypeOf(exchange)));
  prep_replace(load, LLVMGetPoison(LLVMTypeOf(load)));
  return true;
}

bool prep_refine_teams(preparer *p) {
  bool has_teams = false, changed = settle_captures(p);
  PREP_EACH (function, prep_bodies(p)) has_teams |= ad_is_team(function);
  if (!has_teams) return false;
  value_list exchanges = {0};
  PREP_EACH (inst, prep_instructions(p))
    if (LLVMIsAAtomicCmpXchgInst(inst)) VEC_PUSH(p->pool, exchanges, inst);
  VEC_EACH (exchange, exchanges) changed |= find_addition(p, exchange);
  return changed;
}
