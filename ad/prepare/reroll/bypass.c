// Undoes LLVM's loop vectoriser. That keeps the source's loop, for the last iterations and for when a check
// fails, so a guard that always takes the bypass leaves the source's behaviour:
//
//   guard -> checks -> vector loops -> middle -> exit
//     \________\______________________/
//          bypass -> join -> scalar loop -> exit
//
// The loops' metadata says that the vectoriser made both from one loop. The rest of the shape shows that no
// later pass has fitted the scalar loop to few iterations: it still resumes after the vector loop too, so
// nothing bounds its count, and the bypass still brings it the first iteration's values.
#include "ad/prepare/reroll/reroll.h"

#include <string.h>

// From the join to a scalar loop that was unrolled: the remainder's guard, its loop, and their preheaders.
enum { MAX_DISTANCE = 6 };

typedef struct {
  cfg_edge edge;
  cfg_counter counter;
  bool vector, scalar; // which of the vectoriser's loops it is, if either
} loop;

static bool has_property(preparer *p, LLVMBasicBlockRef latch, const char *property) {
  unsigned count = 0, parts = 0, length = 0;
  LLVMValueRef node =
      LLVMGetMetadata(LLVMGetBasicBlockTerminator(latch), value_metadata_kind(p->context, "llvm.loop"));
  LLVMValueRef *properties = value_node_operands(p->pool, node, &count);
  for (unsigned i = 1; i < count; i++) {
    LLVMValueRef *fields = value_node_operands(p->pool, properties[i], &parts);
    const char *name = parts && fields[0] ? LLVMGetMDString(fields[0], &length) : NULL;
    if (name && length == strlen(property) && memcmp(name, property, length) == 0) return true;
  }
  return false;
}

// A vector loop counts up to the scalar count less a remainder.
static bool is_vector_loop(preparer *p, loop *l) {
  if (!has_property(p, l->edge.from, "llvm.loop.unroll.runtime.disable")) return false;
  if (!prep_find_counter(p, l->edge, &l->counter) || l->counter.step < 2) return false;
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(l->counter.limit);
  return LLVMIsAConstantInt(l->counter.limit) || opcode == LLVMAnd || opcode == LLVMSub || opcode == LLVMAdd;
}

// Whether a value is a constant plus a multiple of the vector loop's count.
static bool advances_by(LLVMValueRef value, LLVMValueRef count, unsigned depth) {
  if (value == count || (LLVMIsAConstantInt(value) && LLVMIsAConstantInt(count))) return true;
  if (depth == 0 || !LLVMIsAInstruction(value) || LLVMGetNumOperands(value) == 0) return false;
  LLVMValueRef x = LLVMGetOperand(value, 0),
               y = LLVMGetOperand(value, (unsigned)LLVMGetNumOperands(value) - 1);
  switch (LLVMGetInstructionOpcode(value)) {
  case LLVMTrunc:
  case LLVMZExt: return advances_by(x, count, depth - 1);
  case LLVMMul: return advances_by(x, count, depth - 1) || advances_by(y, count, depth - 1);
  case LLVMSub: return LLVMIsAConstantInt(x) && advances_by(y, count, depth - 1);
  case LLVMOr: // n | 1 is (n & -2) + 1
    if (LLVMGetInstructionOpcode(count) == LLVMAnd && x == LLVMGetOperand(count, 0))
      return LLVMIsAConstantInt(y);
    return LLVMIsAConstantInt(y) && advances_by(x, count, depth - 1);
  case LLVMAdd:
  case LLVMShl: return LLVMIsAConstantInt(y) && advances_by(x, count, depth - 1);
  default: return false;
  }
}

// The bypass may imply that the count is, say, 1, and a start that depends on the count may then have become
// a constant. So a constant must be the start of the vector loop's induction, or of a reduction, as well.
static bool starts_are_general(preparer *p, LLVMBasicBlockRef guard, LLVMBasicBlockRef join, const loop *l,
                               LLVMBasicBlockRef middle) {
  enum { DEPTH = 4 };
  value_list phis = prep_phis(p, join);
  VEC_EACH (phi, phis) {
    if (!LLVMIsAConstantInt(prep_incoming(phi, guard))) continue;
    LLVMValueRef resumed = prep_incoming(phi, middle);
    bool reduced = LLVMIsACallInst(resumed) || LLVMIsAExtractElementInst(resumed);
    if (!reduced && !advances_by(resumed, l->counter.limit, DEPTH)) return false;
  }
  return phis.count > 0;
}

// The blocks on the ways from `first` to `last`. None unless every way to `last` passes `first`.
static prep_blocks blocks_between(preparer *p, LLVMBasicBlockRef first, LLVMBasicBlockRef last,
                                  map *members) {
  prep_blocks blocks = prep_loop_blocks(p, (cfg_edge){last, first}, members);
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(first));
  return first != entry && map_get(members, entry) ? (prep_blocks){0} : blocks;
}

static bool is_entered_only_from(preparer *p, const map *loops, LLVMBasicBlockRef join, const loop *scalar) {
  map members = {0};
  prep_blocks blocks = blocks_between(p, join, scalar->edge.to, &members);
  VEC_EACH (block, blocks) {
    const loop *l = map_get(loops, block);
    if (l && l->vector) return false;
  }
  return blocks.count > 0;
}

static bool leads_to_scalar_loop(preparer *p, const map *loops, LLVMBasicBlockRef join,
                                 LLVMBasicBlockRef block, unsigned distance) {
  const loop *l = map_get(loops, block);
  if (l && (l->vector || l->scalar)) return l->scalar && is_entered_only_from(p, loops, join, l);
  LLVMValueRef branch = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(block));
  for (unsigned i = 0; branch && distance < MAX_DISTANCE && i < LLVMGetNumSuccessors(branch); i++)
    if (leads_to_scalar_loop(p, loops, join, LLVMGetSuccessor(branch, i), distance + 1)) return true;
  return false;
}

// The only effect that the vectoriser puts outside its loops is the store of a reduction's result.
static bool is_glue(preparer *p, LLVMBasicBlockRef block) {
  PREP_EACH (instruction, prep_block_instructions(p, block))
    if (prep_has_effect(instruction) && !LLVMIsAStoreInst(instruction)) return false;
  return LLVMIsABranchInst(LLVMGetBasicBlockTerminator(block));
}

static bool skips_only_vector_code(preparer *p, const map *loops, LLVMBasicBlockRef guard,
                                   LLVMBasicBlockRef join) {
  map members = {0}, in_loops = {0};
  prep_blocks blocks = blocks_between(p, guard, join, &members);
  for (size_t i = 1; i < blocks.count; i++) {
    const loop *l = map_get(loops, blocks.at[i]);
    if (l && !l->vector) return false;
    if (!l) continue;
    PREP_EACH (block, prep_loop_blocks(p, l->edge, &(map){0})) map_put(p->pool, &in_loops, block, block);
  }
  for (size_t i = 2; i < blocks.count; i++)
    if (!map_get(&in_loops, blocks.at[i]) && !is_glue(p, blocks.at[i])) return false;
  return in_loops.count > 0;
}

static void try_bypass(preparer *p, const map *loops, const loop *l, LLVMBasicBlockRef join) {
  if (!leads_to_scalar_loop(p, loops, join, join, 0)) return;
  PREP_EACH (guard, prep_predecessors(p, join)) {
    LLVMValueRef branch = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(guard));
    if (branch && LLVMIsConditional(branch) && starts_are_general(p, guard, join, l, l->counter.exit) &&
        skips_only_vector_code(p, loops, guard, join))
      prep_force_branch(branch, join);
  }
}

// Where there is a second, narrower vector loop, the first one's guards are skipped along with it.
static void bypass_in(preparer *p, LLVMValueRef function) {
  map loops = {0};
  VEC(loop *) vector_loops = {0};
  PREP_EACH (edge, cfg_read(p->pool, function).back_edges) {
    loop *l = POOL_NEW(p->pool, loop);
    l->edge = edge;
    map_put(p->pool, &loops, edge.to, l);
    if (!has_property(p, edge.from, "llvm.loop.isvectorized")) continue;
    l->vector = is_vector_loop(p, l);
    l->scalar = !l->vector;
    if (l->vector) VEC_PUSH(p->pool, vector_loops, l);
  }
  VEC_EACH (l, vector_loops) {
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(l->counter.exit);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++)
      try_bypass(p, &loops, l, LLVMGetSuccessor(branch, i));
  }
}

void prep_bypass_vector_loops(preparer *p) {
  PREP_EACH (function, prep_bodies(p)) bypass_in(p, function);
}
