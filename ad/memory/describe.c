// Tells the API what the memory analysis found.

#include "ad/lift/lift.h"
#include "ad/memory/memory.h"

static bool is_written_beyond(ad_context *ad, const ad_node *start) {
  VEC(const ad_node *) reached = {0};
  map seen = {0};
  VEC_PUSH(ad->pool, reached, start);
  VEC_EACH (node, reached)
    VEC_EACH (cell, node->cells) {
      ad_node *next = ad_node_behind(&cell->slot);
      if (!next || map_get(&seen, next)) continue;
      if (next->flags & AD_WRITTEN) return true;
      map_put(ad->pool, &seen, next, next);
      VEC_PUSH(ad->pool, reached, next);
    }
  return false;
}

static unsigned element_of(ad_ref ref, unsigned contents) {
  const unsigned size = contents == AD_HOLDS_DOUBLE ? 8 : contents == AD_HOLDS_FLOAT ? 4 : 0;
  if (!size || ref.node->flags & AD_MISALIGNED || ref.node->stride % size) return 0;
  VEC_EACH (cell, ref.node->cells)
    if ((cell->offset - ref.offset) % size || cell->skew % size) return 0;
  return size;
}

// The first instruction, in the order of the code, that touches the node. `seen` has the functions visited.
static const ir_inst *first_access(ad_context *ad, const ir_function *function, const ad_node *node,
                                   map *seen) {
  if (map_get(seen, function)) return NULL;
  map_put(ad->pool, seen, function, (void *)function);
  IR_WALK (inst, &function->body) {
    const bool descends = ir_calls(inst, AD_CALLS_DEFINED);
    const ir_inst *within = descends ? first_access(ad, inst->callee, node, seen) : NULL;
    if (within) return within;
    if (descends || (inst->op != IR_OPAQUE && !ir_count_addresses(inst))) continue;
    for (unsigned i = 0; i < (inst->op == IR_STORE ? 1 : inst->count); i++)
      if (ad_node_of(ad, inst->operands[i]) == node) return inst;
  }
  return NULL;
}

static bool is_written_first(ad_context *ad, const ad_node *node) {
  const ir_inst *first = node->flags & AD_WRITTEN ? first_access(ad, ad_root(ad), node, &(map){0}) : NULL;
  return first && first->op != IR_LOAD &&
         !(first->op == IR_COPY && ad_node_of(ad, first->operands[1]) == node);
}

static bool is_compared(ad_context *ad, const ad_node *node) {
  AD_WALK (inst, ad) {
    if (inst->op != IR_COMPARE || (inst->predicate != LLVMIntEQ && inst->predicate != LLVMIntNE)) continue;
    const ir_inst *left = inst->operands[0], *right = inst->operands[1];
    if (ir_is(left, 0) || ir_is(right, 0) || ad_node_of(ad, left) == ad_node_of(ad, right)) continue;
    if (ad_node_of(ad, left) == node || ad_node_of(ad, right) == node) return true;
  }
  return false;
}

static ad_pointee describe(ad_context *ad, ad_ref ref) {
  ad_pointee pointee = {.read = ref.node->flags & AD_READ,
                        .written = ref.node->flags & AD_WRITTEN,
                        .written_first = is_written_first(ad, ref.node),
                        .compared = is_compared(ad, ref.node),
                        .written_beyond = is_written_beyond(ad, ref.node)};
  VEC_EACH (cell, ref.node->cells) {
    unsigned contents = cell->slot.kinds ? cell->slot.kinds & (AD_HOLDS_OTHER_FLOAT - 1) : AD_HOLDS_INTEGER;
    bool agrees = !(pointee.contents & AD_HOLDS_INTEGER) || pointee.integer_size == (size_t)cell->size;
    if (contents & AD_HOLDS_INTEGER) pointee.integer_size = agrees ? (size_t)cell->size : 0;
    pointee.contents |= contents;
  }
  pointee.element = element_of(ref, pointee.contents);
  return pointee;
}

// A write through a pointer that a variable held may go to any of them.
static void mark_unwritten(ad_context *ad) {
  map written = {0};
  VEC_EACH (node, ad->memory->graph.nodes)
    if (!node->merged.node && node->flags & AD_BEHIND_GLOBAL && node->flags & AD_WRITTEN) return;
  VEC_EACH (global, ad->memory->globals)
    if (ad_ref_of(ad, global).node->flags & AD_WRITTEN) map_put(ad->pool, &written, global->origin, global);
  for (LLVMValueRef g = LLVMGetFirstGlobal(ad->module); g; g = LLVMGetNextGlobal(g))
    if (!map_get(&written, g)) LLVMSetGlobalConstant(g, true);
}

void ad_describe_memory(ad_context *ad, ad_pointee *parameters) {
  const ir_function *root = ad_root(ad);
  ir_inst **next = root->parameters.at;
  for (unsigned i = 0; i < LLVMCountParams(root->origin); i++) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(root->origin, i));
    parameters[i] = ir_is_pointer(type) ? describe(ad, ad_ref_of(ad, *next)) : (ad_pointee){0};
    next += ad_count_scalars(type);
  }
  mark_unwritten(ad);
  ad_note_effects(ad);
}
