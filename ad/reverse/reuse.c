// A shadow is used only by the replay, and only for as long as its block lived. So a block that gets the
// address of an earlier one can take over that one's shadow, if the replay clears it in between. The shadows
// of a loop's temporaries then stay in the cache as the temporaries do.
#include "ad/memory/memory.h"
#include "ad/reverse/reverse.h"

// Each loop has a table of the latest shadow for each of some addresses.
typedef struct {
  uint64_t address, shadow, bytes;
} entry;
enum { INDEX_BITS = 7, ENTRY_BYTES = 32 };

bool ad_holds_only_numbers(const ad_node *node) {
  bool only = node && !(node->flags & AD_MIXED);
  for (size_t i = 0; only && i < node->cells.count; i++) only = !node->cells.at[i]->slot.target.node;
  return only;
}

// What zeroes the block's shadow, if that is on the tape.
static ir_inst *fill_of(ad_context *ad, const ir_inst *block) {
  const ir_inst *shadow = ad_companions(ad, block)->shadow;
  if (!shadow || shadow->op != IR_ARENA) return NULL;
  for (const ir_inst *inst = block; inst; inst = inst->next)
    if (inst == shadow)
      return inst->next->op == IR_FILL && inst->next->operands[0] == shadow ? inst->next : NULL;
  return NULL;
}

static ir_inst *entry_for(ad_context *ad, ir_inst *table, ir_inst *address) {
  const int64_t golden_ratio = (int64_t)UINT64_C(0x9e3779b97f4a7c15);
  ir_inst *index =
      ir_binary_by(ad, LLVMLShr, ir_binary_by(ad, LLVMMul, address, golden_ratio), 64 - INDEX_BITS);
  return ir_offset(ad, table, index, ENTRY_BYTES);
}

static void reuse(ad_context *ad, ir_inst *table, ir_inst *block, ir_inst *fill) {
  ir_inst *shadow = fill->operands[0], *bytes = shadow->operands[0], *found = ir_variable(ad, ad->pointer);
  const ir_space space = {table, false};
  ad->origin = shadow->origin;
  ir_before(ad, shadow);
  ir_inst *address = ir_bits(ad, block), *at = entry_for(ad, table, address);
  ir_inst *its_shadow = ir_offset_by(ad, at, offsetof(entry, shadow)),
          *its_bytes = ir_offset_by(ad, at, offsetof(entry, bytes));
  ir_inst *is_same = ir_compare(ad, LLVMIntEQ, ir_load(ad, ad->i64, at, space), address),
          *has_room = ir_compare(ad, LLVMIntUGE, ir_load(ad, ad->i64, its_bytes, space), bytes);
  ir_inst *is_used = ir_binary(ad, LLVMAnd, is_same, has_room), *branch = ir_if(ad, is_used);
  ir_set(ad, found, ir_load(ad, ad->pointer, its_shadow, space));

  ir_at_end(ad, branch->regions[1]);
  ir_inst *fresh = fill->operands[0] = ir_clone(ad, shadow);
  ir_remove(fill);
  ir_insert(ad, fill);
  ir_store(ad, at, address, space);
  ir_store(ad, its_shadow, fresh, space);
  ir_store(ad, its_bytes, bytes, space);
  ir_set(ad, found, fresh);

  shadow->op = IR_GET;
  shadow->operands[0] = found;
  ir_after(ad, shadow);
  if (!ad_is_split(ad)) // there every shadow is cleared
    IR_EMIT(ad, IR_T_CLEAR, NULL, shadow, is_used, bytes)->space = fill->space;
}

static void reuse_within(ad_context *ad, ir_inst *loop) {
  ir_list blocks = {0};
  IR_WALK (inst, loop->regions[0])
    if (inst->op != IR_ARENA && ad_is_allocation(inst) && ad_holds_only_numbers(ad_node_of(ad, inst)) &&
        fill_of(ad, inst))
      VEC_PUSH(ad->pool, blocks, inst);
  if (!blocks.count) return;
  ir_before(ad, loop);
  ir_inst *table = ir_scratch(ad, ENTRY_BYTES << INDEX_BITS, ENTRY_BYTES);
  IR_EMIT(ad, IR_FILL, NULL, table, ir_zero(ad, ad->i8), table->operands[0])->space =
      (ir_space){table, false};
  VEC_EACH (block, blocks) reuse(ad, table, block, fill_of(ad, block));
}

// A loop that allocates is never fused, so no adjoint arrives in these shadows until it has ended.
void ad_reuse_shadows(ad_context *ad) {
  IR_WALK (loop, &ad_root(ad)->body)
    if (loop->op == IR_LOOP && !loop->parent->loops) reuse_within(ad, loop);
}
