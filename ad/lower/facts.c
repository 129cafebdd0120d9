// Hands what we know of memory and of loops to LLVM, as metadata.
#include "ad/loops/dependence.h"
#include "ad/lower/lower.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <stdlib.h>
#include <string.h>

// The spaces are disjoint only within one call of the root: a later call may take this one's shadow as its
// primal. Tags hold wherever they end up, so an entry that has them must not be inlined beside another call.
// A marker's derivative without a loop gains more from being inlined, and a later order inlines it anyway.
bool ad_has_alias_tags(const ad_context *ad) {
  if (!ad_may(ad, AD_ALIAS_FACTS) || (ad->request->marker && ad->has_later_order)) return false;
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body)
      if (function->is_active && inst->op == IR_LOOP) return true;
  return !ad->request->marker;
}

static LLVMMetadataRef named_node(const ad_context *ad, const char *name, LLVMMetadataRef value) {
  LLVMMetadataRef items[] = {LLVMMDStringInContext2(ad->llvm, name, strlen(name)), value};
  return LLVMMDNodeInContext2(ad->llvm, items, value ? 2 : 1);
}

// Type-based alias analysis, with a type for each space, tells LLVM all that we know at the least cost.
static LLVMValueRef new_tag(ad_lowerer *l) {
  LLVMContextRef llvm = l->ad->llvm;
  const char *name = pool_format(l->ad->pool, "space %u", l->tag_count++);
  LLVMMetadataRef zero = LLVMValueAsMetadata(ad_word(l->ad, 0)), root = named_node(l->ad, "adjit", NULL);
  LLVMMetadataRef type = LLVMMDNodeInContext2(
      llvm, (LLVMMetadataRef[]){LLVMMDStringInContext2(llvm, name, strlen(name)), root, zero}, 3);
  return LLVMMetadataAsValue(llvm, LLVMMDNodeInContext2(llvm, (LLVMMetadataRef[]){type, type, zero}, 3));
}

LLVMValueRef ad_describe_access(ad_lowerer *l, LLVMValueRef access, ir_space space, unsigned alignment) {
  if (alignment) LLVMSetAlignment(access, alignment);
  // A variable has no space. The iterations share it, which matters if it stays in memory.
  if (l->in_parallel_loop && space.owner)
    LLVMSetMetadata(access, value_metadata_kind(l->ad->llvm, "llvm.access.group"),
                    LLVMMetadataAsValue(l->ad->llvm, l->independent));
  if (!space.owner || !l->has_tags) return access;
  LLVMValueRef tag = map_get(&l->tags[space.shadow], space.owner);
  if (!tag) map_put(l->ad->pool, &l->tags[space.shadow], space.owner, tag = new_tag(l));
  LLVMSetMetadata(access, value_metadata_kind(l->ad->llvm, "tbaa"), tag);
  return access;
}

// Only LLVM's parser can make a distinct, empty node.
LLVMMetadataRef ad_new_access_group(const ad_context *ad) {
  static const char text[] = "!group = !{!0}\n!0 = distinct !{}\n";
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(text, strlen(text), "", true);
  LLVMModuleRef module = NULL;
  LLVMValueRef group = NULL;
  const bool failed = LLVMParseIRInContext2(ad->llvm, buffer, &module, NULL);
  LLVMDisposeMemoryBuffer(buffer);
  if (failed) pool_fail(ad->pool, ADJIT_INTERNAL_ERROR, "LLVM can't read adjit's own metadata");
  LLVMGetNamedMetadataOperands(module, "group", &group);
  LLVMDisposeModule(module);
  return LLVMValueAsMetadata(group);
}

// Such a loop is bound by its stores. Several vectors at a time would only lengthen its scalar remainder.
static bool only_updates_memory(const ir_inst *loop) {
  IR_WALK (inst, loop->regions[0])
    if (inst->op == IR_LOOP || (inst->count && !inst->type && inst->operands[0]->op == IR_VARIABLE))
      return false;
  return true;
}

static bool is_access(const ir_inst *inst) {
  return inst->op == IR_LOAD || inst->op == IR_STORE || ad_accesses_shadow(inst);
}

static bool leaves_gaps(const ad_context *ad, ir_inst *inst, const ir_inst *loop) {
  ad_access access;
  return !ad_match_strided(ad, inst, loop, &access) || llabs(access.stride) > access.size;
}

// LLVM looks for no dependences in a loop that is marked parallel, not even within one iteration. Where it
// then merges accesses that leave gaps into wide ones, it moves them past a store to the same address.
bool ad_can_mark_parallel(const ad_context *ad, const ir_inst *loop) {
  if (!(loop->region_flags & IR_PARALLEL)) return false;
  IR_WALK (write, loop->regions[0]) {
    if (!is_access(write) || write->type) continue;
    for (ir_inst *later = write; (later = ir_walk(later, loop->regions[0]));)
      if (is_access(later) && ad_meet_within_iteration(ad, write, later, loop) &&
          (leaves_gaps(ad, write, loop) || leaves_gaps(ad, later, loop)))
        return false;
  }
  return true;
}

void ad_describe_loop(const ad_lowerer *l, const ir_inst *loop, LLVMValueRef latch) {
  const ad_context *ad = l->ad;
  LLVMMetadataRef items[4] = {LLVMTemporaryMDNode(ad->llvm, NULL, 0)};
  LLVMMetadataRef one = LLVMValueAsMetadata(LLVMConstInt(ad->i32, 1, false));
  size_t count = 1;
  if (l->in_parallel_loop) items[count++] = named_node(ad, "llvm.loop.parallel_accesses", l->independent);
  if (loop->region_flags & IR_LEAVE_SCALAR || loop->lanes) {
    items[count++] = named_node(ad, "llvm.loop.unroll.disable", NULL);
    items[count++] = named_node(ad, "llvm.loop.isvectorized", one);
  } else { // copies of a loop whose count is unknown cost more time to compile than they save
    items[count++] = named_node(ad, "llvm.loop.unroll.runtime.disable", NULL);
    if (loop->region_flags & IR_REPLAYED && only_updates_memory(loop))
      items[count++] = named_node(ad, "llvm.loop.interleave.count", one);
  }
  LLVMMetadataRef identity = LLVMMDNodeInContext2(ad->llvm, items, count);
  LLVMMetadataReplaceAllUsesWith(items[0], identity);
  LLVMSetMetadata(latch, value_metadata_kind(ad->llvm, "llvm.loop"), LLVMMetadataAsValue(ad->llvm, identity));
}

// What was said of an instruction among its old neighbours may be untrue among its new ones.
void ad_forget_facts(const ad_context *ad, LLVMValueRef copy) {
  const char *const stale[] = {"noalias", "alias.scope", "tbaa", "DIAssignID", "llvm.access.group"};
  for (size_t i = 0; i < COUNT_OF(stale); i++)
    LLVMSetMetadata(copy, value_metadata_kind(ad->llvm, stale[i]), NULL);
  LLVMInstructionSetDebugLoc(copy, NULL);
  if (LLVMIsACallInst(copy)) LLVMSetTailCall(copy, false);
}
