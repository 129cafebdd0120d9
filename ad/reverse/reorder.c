// Finds the loops whose replay may run upwards, which vectorises without reversing any vector.
#include "ad/loops/dependence.h"
#include "ad/loops/nest.h"
#include "ad/loops/sums.h"
#include "ad/reverse/reverse.h"

static bool touches_memory(const ir_inst *inst) {
  return ad_accesses_shadow(inst) || (inst->op == IR_LOAD && inst->flags & IR_RELOADABLE);
}

// Adjoints may be added up in any order. What the replay overwrites must belong to one iteration alone.
static bool is_private_to_iteration(const ad_context *ad, ir_inst *write, const ir_inst *loop) {
  IR_WALK (inst, loop->regions[0])
    if (touches_memory(inst) && ad_meet_across_iterations(ad, write, inst, loop)) return false;
  return true;
}

static bool may_run_upwards(ad_context *ad, ir_inst *loop) {
  enum { MAX_WRITES = 32 };
  unsigned writes = 0;
  IR_WALK (inst, loop->regions[0])
    if (touches_memory(inst) && !inst->type &&
        (++writes > MAX_WRITES || !is_private_to_iteration(ad, inst, loop)))
      return false;
  return ad_find_sums(ad, loop, &(ir_list){0});
}

void ad_order_loops(ad_context *ad) {
  VEC_EACH (function, ad->functions)
    IR_WALK (loop, &function->body)
      if (function->is_active && loop->op == IR_LOOP && ad_is_innermost(loop) && may_run_upwards(ad, loop))
        loop->region_flags |= IR_ANY_ORDER;
}
