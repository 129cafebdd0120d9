// An entry that fails jumps past the function's own `free`. So the runtime is told of the working buffers
// that the root allocates once and releases itself, and frees those that a failure leaves.
#include "ad/memory.h"
#include "ad/outside.h"
#include "ad/passes.h"

static const ad_node *released_by(const ir_inst *inst) {
  const bool releases =
      inst->op == IR_OPAQUE && inst->number == AD_CALLS_OUTSIDE && inst->outside->kind == AD_RELEASE;
  return releases ? ad_node_of(inst->operands[0]) : NULL;
}

void ad_free_on_failure(ad_context *ad) {
  enum { MAX_OPERANDS = 3 }; // the block, its size and the function
  map releases = {0}, unsuitable = {0};
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body) {
      const ad_node *node = released_by(inst);
      if (!node) continue;
      const ir_inst *other = map_get(&releases, node);
      if (function != ad_root(ad) || inst->parent->loops || inst->count > MAX_OPERANDS ||
          ad_role_of(inst->outside, 1) == 'a' || node->flags & (AD_ESCAPES | AD_RESIZED) ||
          (other && ad_callee_of(other) != ad_callee_of(inst)))
        map_put(ad->pool, &unsuitable, node, inst);
      map_put(ad->pool, &releases, node, inst);
    }
  IR_WALK (inst, &ad_root(ad)->body) {
    const bool allocates = inst->op == IR_RESULT && ad_is_allocation(inst) && !inst->parent->loops;
    const ad_node *node = allocates ? ad_node_of(inst) : released_by(inst);
    const ir_inst *release = node && !map_get(&unsuitable, node) ? map_get(&releases, node) : NULL;
    if (release && allocates) {
      ir_after(ad, inst);
      ir_runtime(ad, "adjit_rt_hold", NULL,
                 IR_OPERANDS(inst, release->operands[release->count - 1], ad_size_of_allocation(ad, inst),
                             ir_i64(ad, 0)));
    } else if (release) {
      ir_before(ad, inst);
      ir_runtime(ad, "adjit_rt_let_go", NULL, 1, inst->operands);
    }
  }
}
