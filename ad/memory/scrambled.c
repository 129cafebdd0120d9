// Addresses that go through arithmetic which the analysis can't follow, such as a shift or a product. Nearly
// all are hashes, which never become addresses again, but memory of mixed kinds hides that. So the run
// decides: what may be a decoded address gets a shadow that isn't one, and the entry fails if that is ever
// followed.
#include "ad/memory/memory.h"

static bool is_active_address(ad_context *ad, ir_inst *inst) {
  return inst->op == IR_CAST && inst->opcode == LLVMPtrToInt && ad_is_active(ad, inst->operands[0]);
}

static bool scrambles(const ir_inst *inst) {
  const LLVMOpcode op = inst->opcode;
  return op == LLVMShl || op == LLVMLShr || op == LLVMAShr || op == LLVMMul || op == LLVMUDiv ||
         (op == LLVMXor && !ir_is_number(inst->operands[1], NULL));
}

static bool encodes(ad_context *ad, ir_inst *inst) {
  return is_active_address(ad, inst->operands[0]) &&
         (inst->opcode != LLVMXor || is_active_address(ad, inst->operands[1]));
}

bool ad_may_decode(ad_context *ad, ir_inst *binary) {
  return scrambles(binary) && binary->type == ad->i64 && ad_slot_of(ad, binary)->addresses &&
         (ad_slot_of(ad, binary->operands[0])->scrambled ||
          (binary->opcode == LLVMXor && ad_slot_of(ad, binary->operands[1])->scrambled));
}

void ad_constrain_scrambling(ad_context *ad, ir_inst *binary) {
  ad_graph *g = &ad->memory->graph;
  ad_slot *slot = ad_slot_of(ad, binary);
  if (!slot->addresses || !scrambles(binary)) return;
  if (!slot->scrambled) ad_set_fact(g, &slot->scrambled, encodes(ad, binary));
  if (ad_may_decode(ad, binary)) ad_set_flags(g, ad_target(g, slot), AD_DECODED);
}
