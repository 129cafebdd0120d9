#include "ad/llvm/cfg.h"

static ad_block *new_block(ad_context *ad, ad_cfg *cfg, LLVMBasicBlockRef llvm) {
  ad_block *block = POOL_NEW(ad->pool, ad_block);
  block->llvm = llvm;
  map_put(ad->pool, &cfg->of_llvm, llvm, block);
  return block;
}

// Links the block's next edge, and returns its target if that is new, the block itself if not, or null if
// there is no edge left.
static ad_block *follow_edge(ad_context *ad, ad_cfg *cfg, ad_block *block) {
  LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block->llvm);
  LLVMOpcode opcode = LLVMGetInstructionOpcode(terminator);
  if (opcode != LLVMBr && opcode != LLVMRet && opcode != LLVMUnreachable)
    AD_REFUSE(ad, terminator,
              "this kind of jump, such as `asm goto`, isn't supported; write it in plain code");
  unsigned done = block->successors[1] ? 2 : block->successors[0] != NULL;
  if (done == 2 || done == LLVMGetNumSuccessors(terminator)) return NULL;
  LLVMBasicBlockRef llvm = LLVMGetSuccessor(terminator, done);
  ad_block *known = map_get(&cfg->of_llvm, llvm), *target = known ? known : new_block(ad, cfg, llvm);
  block->successors[done] = target;
  VEC_PUSH(ad->pool, target->predecessors, block);
  return known ? block : target;
}

static void order_blocks(ad_context *ad, ad_cfg *cfg, LLVMValueRef function) {
  ad_blocks path = {0}, finished = {0};
  VEC_PUSH(ad->pool, path, new_block(ad, cfg, LLVMGetEntryBasicBlock(function)));
  while (path.count) {
    ad_block *block = path.at[path.count - 1], *next = follow_edge(ad, cfg, block);
    if (!next) VEC_PUSH(ad->pool, finished, path.at[--path.count]);
    if (next && next != block) VEC_PUSH(ad->pool, path, next);
  }
  while (finished.count) {
    finished.at[--finished.count]->order = cfg->blocks.count;
    VEC_PUSH(ad->pool, cfg->blocks, finished.at[finished.count]);
  }
}

static ad_block *common_dominator(ad_block *a, ad_block *b) {
  while (a && b && a != b) {
    if (a->order > b->order)
      a = a->dominator;
    else
      b = b->dominator;
  }
  return a ? a : b;
}

// One pass is enough, as a reducible graph's back edges change no dominator.
static void find_dominators(const ad_cfg *cfg) {
  VEC_EACH (block, cfg->blocks)
    VEC_EACH (from, block->predecessors)
      if (from->order < block->order) {
        block->entries++;
        block->dominator = common_dominator(block->dominator, from);
      }
}

static ad_block *outermost(ad_block *block) {
  while (block->loop && (block->loop != block || block->outer))
    block = block->loop == block ? block->outer : block->loop;
  return block;
}

// Inner loops must have been found already.
static void find_loop(ad_context *ad, ad_block *header) {
  ad_blocks work = {0};
  VEC_EACH (from, header->predecessors)
    if (from->order >= header->order) VEC_PUSH(ad->pool, work, from);
  if (!work.count) return;
  header->loop = header;
  header->latch = work.count == 1 ? work.at[0] : NULL;
  while (work.count) {
    ad_block *block = outermost(work.at[--work.count]);
    if (block == header) continue;
    if (block->order < header->order)
      AD_REFUSE(ad, LLVMGetBasicBlockTerminator(header->llvm),
                "a loop with several entries could not be untangled; enter it only at its top");
    *(block->loop ? &block->outer : &block->loop) = header;
    VEC_EACH (from, block->predecessors) VEC_PUSH(ad->pool, work, from);
  }
}

bool ad_in_loop(const ad_block *block, const ad_block *header) {
  const ad_block *loop = block->loop;
  while (loop && loop != header) loop = loop->outer;
  return loop == header;
}

static void find_ends(ad_context *ad, const ad_cfg *cfg) {
  ad_blocks work = {0};
  for (size_t i = cfg->blocks.count; i-- > 0;) {
    ad_block *block = cfg->blocks.at[i], *next = block->successors[0];
    block->returns = LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block->llvm));
    block->dead_end = next ? !block->successors[1] && next->dead_end : !block->returns;
    if (block->returns) VEC_PUSH(ad->pool, work, block);
  }
  VEC_EACH (block, work)
    VEC_EACH (from, block->predecessors)
      if (!from->returns) {
        from->returns = true;
        VEC_PUSH(ad->pool, work, from);
      }
}

ad_cfg ad_analyse_cfg(ad_context *ad, LLVMValueRef function) {
  ad_cfg cfg = {0};
  order_blocks(ad, &cfg, function);
  find_dominators(&cfg);
  for (size_t i = cfg.blocks.count; i-- > 0;) find_loop(ad, cfg.blocks.at[i]);
  find_ends(ad, &cfg);
  VEC_EACH (block, cfg.blocks)
    VEC_EACH (from, block->predecessors)
      for (ad_block *loop = from->loop; loop && !block->dead_end && !ad_in_loop(block, loop);
           loop = loop->outer)
        loop->exits++;
  return cfg;
}
