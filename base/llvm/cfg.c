#include "base/llvm/cfg.h"

static const size_t unfinished = SIZE_MAX; // the order of a block that the walk hasn't left yet

static unsigned count_edges(LLVMBasicBlockRef block) {
  return LLVMGetNumSuccessors(LLVMGetBasicBlockTerminator(block));
}

static cfg_block *enter(pool *p, cfg_graph *cfg, cfg_blocks *path, LLVMBasicBlockRef llvm) {
  cfg_block *block = POOL_NEW(p, cfg_block);
  *block = (cfg_block){
      .llvm = llvm, .order = unfinished, .successors = POOL_ARRAY(p, cfg_block *, count_edges(llvm) + 2)};
  map_put(p, &cfg->of_llvm, llvm, block);
  VEC_PUSH(p, *path, block);
  return block;
}

static void follow_next_edge(pool *p, cfg_graph *cfg, cfg_blocks *path, cfg_block *block) {
  LLVMBasicBlockRef llvm = LLVMGetSuccessor(LLVMGetBasicBlockTerminator(block->llvm), block->successor_count);
  cfg_block *known = map_get(&cfg->of_llvm, llvm), *target = known ? known : enter(p, cfg, path, llvm);
  if (known && known->order == unfinished)
    VEC_PUSH(p, cfg->back_edges, ((cfg_edge){block->llvm, llvm}));
  else
    target->entries++;
  block->successors[block->successor_count++] = target;
  VEC_PUSH(p, target->predecessors, block);
}

static void order_blocks(pool *p, cfg_graph *cfg, LLVMBasicBlockRef first, LLVMBasicBlockRef last,
                         size_t most) {
  cfg_blocks path = {0}, finished = {0};
  enter(p, cfg, &path, first);
  while (path.count) {
    cfg_block *block = path.at[path.count - 1];
    if (path.count + finished.count > most) {
      *cfg = (cfg_graph){0};
      return;
    }
    if (block->llvm != last && block->successor_count < count_edges(block->llvm)) {
      follow_next_edge(p, cfg, &path, block);
    } else {
      block->order = 0;
      VEC_PUSH(p, finished, path.at[--path.count]);
    }
  }
  while (finished.count) {
    finished.at[--finished.count]->order = cfg->blocks.count;
    VEC_PUSH(p, cfg->blocks, finished.at[finished.count]);
  }
}

static cfg_block *outermost(cfg_block *block) {
  while (block->loop && (block->loop != block || block->outer))
    block = block->loop == block ? block->outer : block->loop;
  return block;
}

// Inner loops must have been found already.
static void find_loop(pool *p, cfg_graph *cfg, cfg_block *header) {
  cfg_blocks work = {0};
  VEC_EACH (from, header->predecessors)
    if (from->order >= header->order) VEC_PUSH(p, work, from);
  if (!work.count) return;
  header->loop = header;
  header->latch = work.count == 1 ? work.at[0] : NULL;
  while (work.count) {
    cfg_block *block = outermost(work.at[--work.count]);
    if (block->order < header->order) cfg->irreducible = header;
    if (block->order <= header->order) continue;
    *(block->loop ? &block->outer : &block->loop) = header;
    VEC_EACH (from, block->predecessors) VEC_PUSH(p, work, from);
  }
}

cfg_graph cfg_read_between(pool *p, LLVMBasicBlockRef first, LLVMBasicBlockRef last, size_t most) {
  cfg_graph cfg = {0};
  order_blocks(p, &cfg, first, last, most);
  for (size_t i = cfg.blocks.count; i-- > 0;) find_loop(p, &cfg, cfg.blocks.at[i]);
  return cfg;
}

cfg_graph cfg_read(pool *p, LLVMValueRef function) {
  return cfg_read_between(p, LLVMGetEntryBasicBlock(function), NULL, SIZE_MAX);
}

bool cfg_in_loop(const cfg_block *block, const cfg_block *header) {
  const cfg_block *loop = block->loop;
  while (loop && loop != header) loop = loop->outer;
  return loop == header;
}

static cfg_block *common_dominator(cfg_block *a, cfg_block *b) {
  while (a && b && a != b) {
    if (a->order > b->order)
      a = a->dominator;
    else
      b = b->dominator;
  }
  return a ? a : b;
}

// One pass is enough, as a reducible graph's back edges change no dominator.
static void find_dominators(const cfg_graph *cfg) {
  VEC_EACH (block, cfg->blocks)
    VEC_EACH (from, block->predecessors)
      if (from->order < block->order) block->dominator = common_dominator(block->dominator, from);
}

static void find_ends(pool *p, const cfg_graph *cfg) {
  cfg_blocks work = {0};
  for (size_t i = cfg->blocks.count; i-- > 0;) {
    cfg_block *block = cfg->blocks.at[i], *next = block->successors[0];
    block->returns = LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block->llvm));
    block->dead_end = next ? !block->successors[1] && next->dead_end : !block->returns;
    if (block->returns) VEC_PUSH(p, work, block);
  }
  VEC_EACH (block, work)
    VEC_EACH (from, block->predecessors)
      if (!from->returns) {
        from->returns = true;
        VEC_PUSH(p, work, from);
      }
}

void cfg_follow_paths(pool *p, const cfg_graph *cfg) {
  find_dominators(cfg);
  find_ends(p, cfg);
  VEC_EACH (block, cfg->blocks)
    VEC_EACH (from, block->predecessors)
      for (cfg_block *loop = from->loop; loop && !block->dead_end && !cfg_in_loop(block, loop);
           loop = loop->outer)
        loop->exits++;
}

static bool has_two_operands(LLVMValueRef value) {
  return LLVMIsAInstruction(value) && LLVMGetNumOperands(value) == 2;
}

static bool match_step(LLVMTargetDataRef layout, cfg_induction *iv) {
  if (!has_two_operands(iv->next)) return false;
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(iv->next);
  const unsigned own = opcode == LLVMAdd && LLVMGetOperand(iv->next, 1) == iv->phi;
  iv->step = LLVMGetOperand(iv->next, !own);
  iv->scale = opcode == LLVMSub ? -1 : 1;
  LLVMTypeRef type = LLVMTypeOf(iv->step);
  if (LLVMGetOperand(iv->next, own) != iv->phi || LLVMGetTypeKind(type) != LLVMIntegerTypeKind ||
      LLVMGetIntTypeWidth(type) > 64)
    return false;
  if (opcode != LLVMGetElementPtr) return opcode == LLVMAdd || opcode == LLVMSub;
  iv->scale = (int64_t)LLVMABISizeOfType(layout, LLVMGetGEPSourceElementType(iv->next));
  return LLVMGetTypeKind(LLVMTypeOf(iv->phi)) == LLVMPointerTypeKind;
}

bool cfg_match_induction(LLVMTargetDataRef layout, cfg_edge back_edge, LLVMValueRef value,
                         cfg_induction *iv) {
  LLVMValueRef phi = !LLVMIsAPHINode(value) && has_two_operands(value) ? LLVMGetOperand(value, 0) : value;
  if (!LLVMIsAPHINode(phi) || LLVMGetInstructionParent(phi) != back_edge.to || LLVMCountIncoming(phi) != 2)
    return false;
  const unsigned entry = LLVMGetIncomingBlock(phi, 0) == back_edge.from;
  *iv = (cfg_induction){.phi = phi,
                        .start = LLVMGetIncomingValue(phi, entry),
                        .next = LLVMGetIncomingValue(phi, !entry),
                        .before = LLVMGetIncomingBlock(phi, entry)};
  return LLVMGetIncomingBlock(phi, !entry) == back_edge.from && (value == phi || value == iv->next) &&
         match_step(layout, iv);
}

static const struct {
  int negated, swapped;
} predicates[] = {
    [LLVMIntEQ] = {LLVMIntNE, LLVMIntEQ},    [LLVMIntNE] = {LLVMIntEQ, LLVMIntNE},
    [LLVMIntULT] = {LLVMIntUGE, LLVMIntUGT}, [LLVMIntULE] = {LLVMIntUGT, LLVMIntUGE},
    [LLVMIntUGT] = {LLVMIntULE, LLVMIntULT}, [LLVMIntUGE] = {LLVMIntULT, LLVMIntULE},
    [LLVMIntSLT] = {LLVMIntSGE, LLVMIntSGT}, [LLVMIntSLE] = {LLVMIntSGT, LLVMIntSGE},
    [LLVMIntSGT] = {LLVMIntSLE, LLVMIntSLT}, [LLVMIntSGE] = {LLVMIntSLT, LLVMIntSLE},
};

static bool adds_constant(LLVMValueRef value) {
  if (!LLVMIsABinaryOperator(value) || !LLVMIsAConstantInt(LLVMGetOperand(value, 1))) return false;
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
  return opcode == LLVMAdd || (opcode == LLVMOr && LLVMGetIsDisjoint(value));
}

// LLVM compares a truncation with a constant by masking instead.
static bool keeps_low_half(LLVMValueRef test, unsigned side) {
  LLVMValueRef tested = LLVMGetOperand(test, side), limit = LLVMGetOperand(test, !side);
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(test));
  LLVMTypeRef wide = LLVMInt64TypeInContext(context);
  if (LLVMGetICmpPredicate(test) > LLVMIntNE || !LLVMIsAInstruction(tested)) return false;
  if (LLVMIsATruncInst(tested))
    return LLVMTypeOf(tested) == LLVMInt32TypeInContext(context) &&
           LLVMTypeOf(LLVMGetOperand(tested, 0)) == wide;
  if (LLVMGetInstructionOpcode(tested) != LLVMAnd ||
      LLVMGetOperand(tested, 1) != LLVMConstInt(wide, UINT32_MAX, false))
    return false;
  return LLVMIsAConstantInt(limit) && LLVMConstIntGetZExtValue(limit) <= UINT32_MAX;
}

static bool counts_with(LLVMTargetDataRef layout, cfg_edge back_edge, unsigned side, cfg_counter *c) {
  LLVMValueRef tested = LLVMGetOperand(c->test, side);
  c->extension = LLVMIsAZExtInst(tested);
  c->is_narrowed = keeps_low_half(c->test, side);
  if (c->extension || c->is_narrowed) tested = LLVMGetOperand(tested, 0);
  c->sum = adds_constant(tested) && !cfg_match_induction(layout, back_edge, tested, &c->iv) ? tested : NULL;
  if (c->sum) tested = LLVMGetOperand(tested, 0);
  if (!cfg_match_induction(layout, back_edge, tested, &c->iv)) return false;
  c->limit = LLVMGetOperand(c->test, !side);
  c->stepped = tested == c->iv.next;
  c->predicate = side ? (LLVMIntPredicate)predicates[LLVMGetICmpPredicate(c->test)].swapped
                      : LLVMGetICmpPredicate(c->test);
  c->step = 0;
  if (!LLVMIsAConstantInt(c->iv.step)) return true;
  return !__builtin_mul_overflow(LLVMConstIntGetSExtValue(c->iv.step), c->iv.scale, &c->step) &&
         c->step != 0 && c->step != INT64_MIN;
}

bool cfg_match_counter(LLVMTargetDataRef layout, cfg_edge back_edge, cfg_counter *c) {
  LLVMValueRef branch = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(back_edge.from));
  if (!branch || !LLVMIsConditional(branch)) return false;
  const unsigned leaving = LLVMGetSuccessor(branch, 0) == back_edge.to;
  c->exit = LLVMGetSuccessor(branch, leaving);
  c->test = LLVMIsAICmpInst(LLVMGetCondition(branch));
  if (!c->test || c->exit == back_edge.to || LLVMGetSuccessor(branch, !leaving) != back_edge.to ||
      !(counts_with(layout, back_edge, 0, c) || counts_with(layout, back_edge, 1, c)))
    return false;
  if (!leaving) c->predicate = (LLVMIntPredicate)predicates[c->predicate].negated;
  return true;
}
