// A tape for a GPU. Blocks whose size and number are constants move to the stack, and so to registers. In the
// rest, the residuals of neighbouring threads lie side by side, so that a wave reads and writes whole lines.
#include "ad/extensions/maps/maps.h"
#include "base/abi/runtime.h"

#include <string.h>

enum { MOST_STACK_BYTES = 8 << 10, CELL_BYTES = 8 };

// A fused loop gives its blocks back after each iteration.
static ir_inst *accumulating_loop(const ir_inst *inst) {
  ir_inst *loop = ir_enclosing_loop(inst);
  return loop && !loop->fusion ? loop : NULL;
}

// The bytes for all of the block's runs, or 0 if they aren't known to fit.
static int64_t total_bytes(const ir_inst *block, int64_t bytes, int64_t room) {
  for (const ir_inst *loop = accumulating_loop(block); loop && bytes <= room;
       loop = accumulating_loop(loop)) {
    int64_t count = 0;
    if (!loop->count || !ir_is_number(loop->operands[0], &count) || count < 0 || count > room) return 0;
    bytes *= count;
  }
  return bytes <= room ? bytes : 0;
}

static int64_t move_to_stack(ad_context *ad, ir_inst *block, int64_t room) {
  const int64_t alignment = block->alignment > RT_ALIGNMENT ? block->alignment : RT_ALIGNMENT;
  int64_t stride = 0;
  if (!ir_is_number(block->operands[0], &stride) || stride < 0 || stride > room) return 0;
  stride = (stride + alignment - 1) & -alignment;
  const int64_t total = total_bytes(block, stride, room);
  if (!total) return 0;
  ir_after(ad, ad_root(ad)->body.first);
  ir_inst *address = IR_EMIT(ad, IR_STACK, ad->pointer, ir_i64(ad, total));
  address->alignment = (unsigned)alignment;
  ir_before(ad, block);
  for (ir_inst *loop = accumulating_loop(block); loop; loop = accumulating_loop(loop)) {
    int64_t count = 0;
    ir_is_number(loop->operands[0], &count);
    address = ir_offset(ad, address, ir_index(loop), stride);
    stride *= count;
  }
  ir_replace_within(block->parent, block, address);
  ir_remove(block);
  return total;
}

static bool is_rewind(const ir_inst *inst) {
  return inst->op == IR_RUNTIME && strcmp(inst->text, "adjit_rt_rewind") == 0;
}

static bool may_allocate(const ir_region *region) {
  IR_WALK (inst, region)
    if (inst->op == IR_ARENA || inst->op == IR_CALL || (inst->op == IR_RUNTIME && !is_rewind(inst)))
      return true;
  return false;
}

static void drop_idle_rewinds(ad_context *ad) {
  ir_list rewinds = {0};
  IR_WALK (inst, &ad_root(ad)->body)
    if (is_rewind(inst)) VEC_PUSH(ad->pool, rewinds, inst);
  VEC_EACH (rewind, rewinds) // the inner ones come first
    if (!may_allocate(rewind->parent)) {
      ir_remove(rewind->operands[0]);
      ir_remove(rewind);
    }
}

static void move_fixed_blocks(ad_context *ad) {
  int64_t room = MOST_STACK_BYTES;
  ir_list blocks = {0};
  IR_WALK (inst, &ad_root(ad)->body)
    if (inst->op == IR_ARENA) VEC_PUSH(ad->pool, blocks, inst);
  VEC_EACH (block, blocks) room -= move_to_stack(ad, block, room);
  drop_idle_rewinds(ad);
}

// The links between the records of a loop without a count go by the name of its index.
static bool has_cell(const ad_context *ad, const ir_inst *inst) {
  const ir_inst *owner = inst->space.owner;
  return inst->flags & IR_TO_TAPE && ir_size(ad, inst->operands[1]->type) <= CELL_BYTES &&
         (ir_base(inst->operands[0])->op == IR_ARENA || owner->op == IR_INDEX);
}

// All the accesses of a residual have it as their space, and nothing else touches its bytes.
static void interleave(ad_context *ad) {
  map residuals = {0};
  AD_WALK (inst, ad)
    if (has_cell(ad, inst)) map_put(ad->pool, &residuals, inst->space.owner, inst);
  AD_WALK (inst, ad) {
    const bool is_access = (inst->op == IR_LOAD || inst->op == IR_STORE) && inst->space.owner;
    if (!is_access || !map_get(&residuals, inst->space.owner)) continue;
    ir_before(ad, inst);
    ir_inst *arguments[] = {inst->operands[0], ir_i64(ad, inst->alignment)};
    inst->operands[0] = ir_runtime(ad, "adjit_device_cell", ad->pointer, COUNT_OF(arguments), arguments);
  }
}

void ad_place_tape(ad_context *ad) {
  if (!ad_is_for_gpu(ad)) return;
  if (!ad_is_split(ad)) move_fixed_blocks(ad);
  interleave(ad);
}
