// An optimiser hands one iteration's load of a[i + 1] to the next, as its a[i]. That would chain the adjoints
// of a stencil's iterations, and put a value on the tape that memory still has. This loads it again, in loops
// of one block, where it can prove that memory holds the phi's value on both of its edges.
#include "ad/llvm/symbolic.h"
#include "ad/prepare/reroll/reroll.h"
#include "base/llvm/cfg.h"

enum { MAX_BLOCKS = 200, MAX_ADDRESS_DEPTH = 6 }; // that one proof looks at

// That memory at `address` holds a certain value.
typedef struct {
  preparer *p;
  sym_run run;
  const term *address;
  LLVMTypeRef type;
  map assumed; // the value at the end of each block that the proof has reached
} claim;

static bool may_overwrite(claim *c, LLVMValueRef instruction) {
  if (!prep_has_effect(instruction) || LLVMIsAAllocaInst(instruction) || prep_calls(instruction, "malloc"))
    return false;
  if (!LLVMIsAStoreInst(instruction) || LLVMGetOrdering(instruction) != LLVMAtomicOrderingNotAtomic)
    return true;
  const term *target = sym_value(&c->run, LLVMGetOperand(instruction, 1));
  return !sym_are_disjoint(&c->run, target, LLVMTypeOf(LLVMGetOperand(instruction, 0)), c->address, c->type);
}

// Searches backwards from the end of a block for the load or the store that says so. Around a cycle, the
// claim holds by induction.
static bool holds_after(claim *c, LLVMBasicBlockRef block, LLVMValueRef value) {
  if (map_get(&c->assumed, block)) return map_get(&c->assumed, block) == value;
  map_put(c->p->pool, &c->assumed, block, value);
  for (LLVMValueRef i = LLVMGetLastInstruction(block); i; i = LLVMGetPreviousInstruction(i)) {
    if (LLVMIsAStoreInst(i) && LLVMGetOperand(i, 0) == value &&
        sym_value(&c->run, LLVMGetOperand(i, 1)) == c->address)
      return true;
    if (sym_mentions(c->address, i)) return LLVMIsUndef(value) && sym_is_allocation(i);
    if (may_overwrite(c, i)) return false;
    if (i == value && !LLVMIsAPHINode(i))
      return LLVMIsALoadInst(i) && sym_value(&c->run, LLVMGetOperand(i, 0)) == c->address;
  }
  bool merges = LLVMIsAPHINode(value) && LLVMGetInstructionParent(value) == block;
  prep_blocks predecessors = prep_predecessors(c->p, block);
  VEC_EACH (predecessor, predecessors)
    if (c->assumed.count > MAX_BLOCKS ||
        !holds_after(c, predecessor, merges ? prep_incoming(value, predecessor) : value))
      return false;
  return predecessors.count > 0;
}

static bool is_computed_in(LLVMValueRef value, LLVMBasicBlockRef loop) {
  return prep_is_in(value, loop) && !LLVMIsAPHINode(value);
}

static bool is_arithmetic_on_phis(LLVMValueRef value, LLVMBasicBlockRef loop, unsigned depth) {
  if (!is_computed_in(value, loop)) return true;
  LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
  if (!depth || (opcode != LLVMGetElementPtr && opcode != LLVMAdd && opcode != LLVMSub && opcode != LLVMMul &&
                 opcode != LLVMShl && opcode != LLVMOr))
    return false;
  for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(value); i++)
    if (!is_arithmetic_on_phis(LLVMGetOperand(value, i), loop, depth - 1)) return false;
  return true;
}

static LLVMValueRef recompute(preparer *p, LLVMValueRef value, LLVMBasicBlockRef loop) {
  if (!is_computed_in(value, loop)) return value;
  LLVMValueRef copy = LLVMInstructionClone(value);
  for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(value); i++)
    LLVMSetOperand(copy, i, recompute(p, LLVMGetOperand(value, i), loop));
  LLVMInsertIntoBuilder(p->builder, copy);
  return copy;
}

// A value in the iteration that the edge from `from` begins.
static const term *value_on_entry(sym_run *now, LLVMValueRef value, LLVMBasicBlockRef loop,
                                  LLVMBasicBlockRef from) {
  sym_run then = {.table = now->table};
  PREP_EACH (phi, prep_phis(now->table->p, loop))
    sym_bind(&then, phi, sym_value(now, prep_incoming(phi, from)));
  return sym_value(&then, value);
}

static bool reload(preparer *p, LLVMValueRef phi) {
  LLVMBasicBlockRef loop = LLVMGetInstructionParent(phi);
  LLVMValueRef load = LLVMIsALoadInst(prep_incoming(phi, loop));
  if (!load || LLVMCountIncoming(phi) != 2 || !is_computed_in(load, loop) || prep_has_effect(load))
    return false;
  LLVMValueRef pointer = LLVMGetOperand(load, 0);
  if (LLVMTypeOf(pointer) != p->pointer || !is_arithmetic_on_phis(pointer, loop, MAX_ADDRESS_DEPTH))
    return false;

  sym_table table = {.p = p};
  claim later = {.p = p, .run.table = &table, .type = LLVMTypeOf(load)}, first = later;
  later.address = sym_value(&later.run, pointer);
  const term *stride =
      sym_add_multiple(&later.run, value_on_entry(&later.run, pointer, loop, loop), -1, later.address);
  int64_t bytes = 0;
  if (!sym_is_constant(stride, &bytes) || !bytes || !holds_after(&later, loop, load)) return false;
  LLVMBasicBlockRef before = LLVMGetIncomingBlock(phi, LLVMGetIncomingBlock(phi, 0) == loop);
  first.address = sym_add_multiple(&first.run, value_on_entry(&first.run, pointer, loop, before), -1, stride);
  if (!holds_after(&first, before, prep_incoming(phi, before))) return false;

  value_list phis = prep_phis(p, loop);
  prep_before(p, LLVMGetNextInstruction(phis.at[phis.count - 1]));
  LLVMValueRef again = LLVMBuildLoad2(p->builder, later.type,
                                      prep_offset(p, recompute(p, pointer, loop), -(uint64_t)bytes), "");
  uint64_t alignments = LLVMGetAlignment(load) | (uint64_t)bytes;
  LLVMSetAlignment(again, (unsigned)(alignments & -alignments));
  prep_replace(phi, again);
  return true;
}

// A value may be carried through several phis, which then take a load one after another.
static void reload_all(preparer *p, LLVMBasicBlockRef block) {
  for (LLVMValueRef phi = LLVMGetFirstInstruction(block); LLVMIsAPHINode(phi);)
    phi = reload(p, phi) ? LLVMGetFirstInstruction(block) : LLVMGetNextInstruction(phi);
}

void prep_reload_carried_values(preparer *p) {
  PREP_EACH (function, prep_bodies(p))
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
      reload_all(p, b);
}

static bool takes_only_from(LLVMValueRef user, LLVMValueRef value, LLVMBasicBlockRef block) {
  for (unsigned i = 0; LLVMIsAPHINode(user) && i < LLVMCountIncoming(user); i++)
    if (LLVMGetIncomingValue(user, i) == value && LLVMGetIncomingBlock(user, i) != block) return false;
  return LLVMIsAPHINode(user);
}

// An optimiser also carries a scratch buffer's element round a loop, for the iterations that skip the inner
// loop which fills it. If the branch that skips it is the same in all iterations, the value carried is the
// first.
static void drop_if_idle(preparer *p, LLVMValueRef phi, LLVMBasicBlockRef header) {
  LLVMValueRef branch = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(header)), join = NULL;
  if (LLVMCountIncoming(phi) != 2 || !branch || !LLVMIsConditional(branch)) return;
  unsigned back = 0;
  for (unsigned i = 0; i < 2; i++) {
    LLVMValueRef incoming = LLVMIsAPHINode(LLVMGetIncomingValue(phi, i));
    if (incoming && prep_incoming(incoming, header) == phi) join = incoming, back = i;
  }
  if (!join || LLVMGetInstructionParent(join) == header) return;
  for (LLVMUseRef use = LLVMGetFirstUse(phi); use; use = LLVMGetNextUse(use))
    if (!takes_only_from(LLVMGetUser(use), phi, header) ||
        LLVMGetInstructionParent(LLVMGetUser(use)) != LLVMGetInstructionParent(join))
      return;
  const cfg_graph cfg = cfg_read(p->pool, LLVMGetBasicBlockParent(header));
  const cfg_block *loop = map_get(&cfg.of_llvm, header),
                  *joined = map_get(&cfg.of_llvm, LLVMGetInstructionParent(join));
  LLVMValueRef condition = LLVMIsAInstruction(LLVMGetCondition(branch));
  if (cfg.irreducible || !loop || !loop->latch || loop->latch->llvm != LLVMGetIncomingBlock(phi, back) ||
      joined->loop != loop ||
      (condition && cfg_in_loop(map_get(&cfg.of_llvm, LLVMGetInstructionParent(condition)), loop)))
    return;
  prep_replace(phi, LLVMGetIncomingValue(phi, !back));
}

void prep_drop_idle_carries(preparer *p) {
  PREP_EACH (function, prep_bodies(p))
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
      PREP_EACH (phi, prep_phis(p, b)) drop_if_idle(p, phi, b);
}
