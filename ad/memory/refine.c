// A value that comes out of memory where pointers, integers and numbers mix may be any of them, and gets the
// companions of all. But its use often tells which it is: nothing dereferences a number, or indexes with one.
#include "ad/memory/memory.h"

// The use must run whenever the value is made, as a union may be read before its tag is tested. No compiler
// moves a number or a pointer in 16-bit pieces that it also counts with.
static bool is_certain(const ad_context *ad, const ir_inst *value, const ir_inst *use) {
  return ad_known_slot(ad, value) && value->op != IR_CONSTANT &&
         (value->parent == use->parent || ir_size(ad, value->type) == 2);
}

static void note_address(const ad_context *ad, const ir_inst *pointer, const ir_inst *use) {
  for (; is_certain(ad, pointer, use); pointer = pointer->operands[0]) {
    ad_known_slot(ad, pointer)->kinds &=
        ~(unsigned)(AD_FLOATS | AD_GUESSED | AD_UNALIGNED | AD_MAY_BE_PAIR | AD_CUT);
    if (pointer->op != IR_OFFSET) return;
  }
}

static bool is_small(const ir_inst *value) {
  enum { LIMIT = 4096 };
  int64_t number = 0;
  return ir_is_number(value, &number) && number > -LIMIT && number < LIMIT;
}

// Single bytes are left alone, as they index tables while they are being copied.
static void note_count(const ad_context *ad, const ir_inst *count, const ir_inst *use) {
  for (; count->op != IR_CONSTANT && ir_size(ad, count->type) > 1; count = count->operands[0]) {
    if (is_certain(ad, count, use))
      ad_known_slot(ad, count)->kinds &=
          ~(unsigned)(AD_FLOATS | (ir_size(ad, count->type) < 8 ? AD_HOLDS_POINTER : 0));
    const bool widens = count->op == IR_CAST && (count->opcode == LLVMZExt || count->opcode == LLVMSExt);
    const bool steps =
        (ir_is_binary(count, LLVMAdd) || ir_is_binary(count, LLVMSub)) && is_small(count->operands[1]);
    if (!widens && !steps) return;
  }
}

// A shadow that is found by address can be found by whoever loads the pointer next, unless that is the
// caller.
static bool only_moves(const ad_context *ad, const ir_inst *use, unsigned operand) {
  if (use->op == IR_STORE) return operand == 1 && !(ad_node_of(ad, use->operands[0])->flags & AD_DUAL);
  return use->op == IR_COMPARE ||
         (use->op == IR_OPAQUE && operand + 1 == use->count && LLVMIsACallInst(use->origin));
}

static void note_moves(ad_context *ad) {
  AD_WALK_RETURNING (inst, ad) {
    if (inst->op == IR_LOAD) ad_known_slot(ad, inst)->only_moved = true;
    for (unsigned i = 0; i < inst->count; i++) {
      ad_slot *loaded = inst->operands[i]->op == IR_LOAD ? ad_slot_of(ad, inst->operands[i]) : NULL;
      if (!loaded) continue;
      loaded->only_moved &= only_moves(ad, inst, i);
      loaded->passed_on |= inst->op == IR_SET || inst->op == IR_SELECT || inst->op == IR_RETURN ||
                           ir_calls(inst, AD_CALLS_DEFINED);
    }
  }
}

void ad_refine_values(ad_context *ad) {
  note_moves(ad);
  AD_WALK_RETURNING (inst, ad) {
    const bool bulk = inst->op == IR_COPY || inst->op == IR_FILL;
    if (bulk) note_count(ad, inst->operands[2], inst);
    if (inst->op != IR_LOAD && inst->op != IR_STORE) continue;
    note_address(ad, inst->operands[0], inst);
    for (const ir_inst *at = inst->operands[0]; at->op == IR_OFFSET; at = at->operands[0])
      note_count(ad, at->operands[1], inst);
  }
}
