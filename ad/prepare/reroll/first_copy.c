// Leaves an unrolled loop only its first copy, which then serves every iteration.
#include "ad/prepare/reroll/unrolled.h"
#include "base/llvm/attributes.h"

static LLVMValueRef build_step(const unrolled *u, const output *o) {
  preparer *p = u->p;
  if (LLVMTypeOf(o->phi) == p->pointer) return prep_offset(p, o->phi, (uint64_t)o->step);
  LLVMValueRef next =
      LLVMBuildAdd(p->builder, o->phi, LLVMConstInt(LLVMTypeOf(o->phi), (uint64_t)o->step, true), "");
  if (LLVMGetInstructionOpcode(o->last) == LLVMAdd && LLVMGetOperand(o->last, 0) == o->phi) {
    LLVMSetNSW(next, LLVMGetNSW(o->last));
    LLVMSetNUW(next, LLVMGetNUW(o->last) && o->step > 0);
  }
  return next;
}

static void reconnect(const unrolled *u, const output *o) {
  LLVMValueRef first = o->first ? o->first : build_step(u, o);
  if (o->phi) LLVMSetOperand(o->phi, LLVMGetIncomingBlock(o->phi, 1) == u->latch, first);
  PREP_EACH (user, value_users(u->p->pool, o->last)) {
    if (user != u->counter.test && sym_is_in_span(&u->span, user)) continue;
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(user); i++)
      if (LLVMGetOperand(user, i) == o->last) LLVMSetOperand(user, i, first);
  }
}

static unsigned natural_alignment(const preparer *p, LLVMValueRef access) {
  return LLVMABIAlignmentOfType(p->layout,
                                LLVMTypeOf(LLVMIsALoadInst(access) ? access : LLVMGetOperand(access, 0)));
}

// Drops what may have been true of the first copy alone, such as that its index is even.
static void generalise(preparer *p, LLVMValueRef i, unsigned alignment) {
  switch (LLVMGetInstructionOpcode(i)) {
  case LLVMAdd:
  case LLVMSub:
  case LLVMMul:
  case LLVMShl:
  case LLVMTrunc:
    LLVMSetNUW(i, false);
    LLVMSetNSW(i, false);
    break;
  case LLVMLShr:
  case LLVMAShr:
  case LLVMUDiv:
  case LLVMSDiv: LLVMSetExact(i, false); break;
  case LLVMZExt:
  case LLVMUIToFP: LLVMSetNNeg(i, false); break;
  case LLVMICmp: LLVMSetICmpSameSign(i, false); break;
  case LLVMGetElementPtr: LLVMGEPSetNoWrapFlags(i, LLVMIsInBounds(i) ? LLVMGEPFlagInBounds : 0); break;
  case LLVMLoad:
  case LLVMStore:
    LLVMSetAlignment(i, alignment < natural_alignment(p, i) ? alignment : natural_alignment(p, i));
    break;
  case LLVMCall:
    for (unsigned k = 1; k <= LLVMGetNumArgOperands(i); k++) attribute_drop(i, k, "align");
    break;
  case LLVMOr:
    prep_before(p, i);
    if (LLVMGetIsDisjoint(i))
      prep_replace(i, LLVMBuildAdd(p->builder, LLVMGetOperand(i, 0), LLVMGetOperand(i, 1), ""));
    break;
  default: break;
  }
}

// Of the accesses that are less aligned than their types.
static unsigned least_alignment(const unrolled *u) {
  unsigned least = UINT32_MAX;
  VEC_EACH (i, u->span.body)
    if ((LLVMIsALoadInst(i) || LLVMIsAStoreInst(i)) && LLVMGetAlignment(i) < least &&
        LLVMGetAlignment(i) < natural_alignment(u->p, i))
      least = LLVMGetAlignment(i);
  return least;
}

static void need(unrolled *u, LLVMValueRef value) {
  if (!sym_is_in_span(&u->span, value) || !prep_is_new(u->p, &u->needed, value) || is_carried(u, value))
    return;
  for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(value); i++) need(u, LLVMGetOperand(value, i));
}

// The blocks that always run are cut apart by diversions: a branch with its sides, or an inner loop. One has
// the terminator before it, the blocks between, and the phis after it.
typedef struct {
  const cfg_block *from, *to;
  value_list instructions;
} diversion;

static diversion diversion_after(const unrolled *u, const cfg_block *from) {
  diversion d = {from, .to = sym_find_join(&u->span, from)};
  while (d.to->loop) d.to = sym_find_join(&u->span, d.to);
  VEC_PUSH(u->p->pool, d.instructions, LLVMGetBasicBlockTerminator(from->llvm));
  for (size_t at = from->order + 1; at < d.to->order; at++)
    PREP_EACH (i, prep_block_instructions(u->p, u->span.cfg.blocks.at[at]->llvm))
      VEC_PUSH(u->p->pool, d.instructions, i);
  PREP_EACH (phi, prep_phis(u->p, d.to->llvm)) VEC_PUSH(u->p->pool, d.instructions, phi);
  return d;
}

static bool is_needed(const unrolled *u, const diversion *d) {
  VEC_EACH (i, d->instructions)
    if (map_get(&u->needed, i)) return true;
  return false;
}

// The proof says nothing of the branches that would only decide what is dropped, so a diversion must be all
// the first copy's or none of it. Later ones come first, as their conditions may need earlier ones.
static bool find_needed(unrolled *u, const cfg_block *from) {
  if (from->llvm == u->latch) return true;
  const diversion d = diversion_after(u, from);
  if (!find_needed(u, d.to)) return false;
  if (!is_needed(u, &d)) return true;
  VEC_EACH (i, d.instructions)
    if (LLVMIsABranchInst(i)) need(u, i);
  VEC_EACH (i, d.instructions)
    if ((LLVMIsAPHINode(i) || prep_has_effect(i)) && !map_get(&u->needed, i)) return false;
  return true;
}

bool prep_can_keep_first_copy(unrolled *u) {
  u->needed = (map){0};
  VEC_EACH (effect, u->effects)
    if (!map_get(&u->surplus, effect)) need(u, effect);
  VEC_EACH (o, u->outputs) need(u, o.phi), need(u, o.first);
  return find_needed(u, u->span.cfg.blocks.at[0]);
}

static void erase(LLVMValueRef i) {
  prep_replace(i, LLVMGetFirstUse(i) ? LLVMGetPoison(LLVMTypeOf(i)) : NULL);
}

static void skip_diversion(unrolled *u, const diversion *d, map *erased) {
  VEC_EACH (i, d->instructions) map_put(u->p->pool, erased, i, u), erase(i);
  for (size_t at = d->from->order + 1; at < d->to->order; at++)
    LLVMDeleteBasicBlock(u->span.cfg.blocks.at[at]->llvm);
  prep_at_end(u->p, d->from->llvm);
  LLVMBuildBr(u->p->builder, d->to->llvm);
}

void prep_keep_first_copy(unrolled *u) {
  const unsigned alignment = least_alignment(u);
  // The test moves to the end, after the new steps. Nothing else uses it.
  LLVMInstructionRemoveFromParent(u->counter.test);
  prep_before(u->p, LLVMGetBasicBlockTerminator(u->latch));
  LLVMInsertIntoBuilder(u->p->builder, u->counter.test);
  prep_before(u->p, u->counter.test);
  VEC_EACH (o, u->outputs) reconnect(u, &o);
  map erased = {0};
  for (diversion d = {.to = u->span.cfg.blocks.at[0]}; d.to->llvm != u->latch;) {
    d = diversion_after(u, d.to);
    if (!is_needed(u, &d)) skip_diversion(u, &d, &erased);
  }
  for (size_t k = u->span.body.count; k-- > 0;) {
    LLVMValueRef i = u->span.body.at[k];
    if (map_get(&erased, i) || LLVMIsABranchInst(i)) continue;
    if (map_get(&u->needed, i) || i == u->counter.test || prep_calls_prefixed(i, "llvm.experimental.noalias"))
      generalise(u->p, i, alignment);
    else
      erase(i);
  }
}
