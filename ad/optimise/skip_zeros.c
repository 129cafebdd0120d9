// Makes the replay skip a loop when every adjoint that enters it is zero, as after a minimum or a ReLU.
#include "ad/optimise/optimise.h"

enum { MAX_INPUTS = 8 };

static void add_input(ad_context *ad, ir_list *inputs, ir_inst *input) {
  VEC_EACH (known, *inputs)
    if (known == input) return;
  VEC_PUSH(ad->pool, *inputs, input);
}

// The positions of a variable's first access and its last.
typedef struct {
  unsigned first, last;
} extent;

static void note_access(ad_context *ad, map *extents, const ir_inst *access) {
  extent *e = map_get(extents, access->operands[0]);
  if (!e) {
    map_put(ad->pool, extents, access->operands[0], e = POOL_NEW(ad->pool, extent));
    e->first = access->position;
  }
  e->last = access->position;
}

// Such a variable is zero between the loop's runs.
static bool is_private(const map *extents, const ir_inst *variable, const ir_inst *loop) {
  const extent *e = map_get(extents, variable);
  return e && e->first > loop->position && e->last <= loop->end;
}

// False if the loop takes adjoints from memory, or has any effect besides adding to others. A variable that
// it only clears counts among the inputs, as the loop can be skipped only if that is zero already.
static bool find_inputs(ad_context *ad, const ir_inst *loop, const map *extents, ir_list *inputs) {
  IR_WALK (inst, loop->regions[0]) {
    const bool on_variable = inst->count && inst->operands[0]->op == IR_VARIABLE;
    if (inst->op == IR_CALL || (inst->linear && ir_effects(inst) && inst->op != IR_T_ADD_TO &&
                                (!on_variable || inst->op == IR_T_CALL)))
      return false;
    if ((inst->op == IR_T_LOAD || inst->op == IR_T_STORE) && !is_private(extents, inst->operands[0], loop))
      add_input(ad, inputs, inst->operands[0]);
    for (unsigned i = 0; i < inst->count; i++)
      if (inst->operands[i]->linear && inst->operands[i]->parent &&
          !ir_encloses(loop->regions[0], inst->operands[i]->parent))
        add_input(ad, inputs, inst->operands[i]);
    if (inputs->count > MAX_INPUTS) return false;
  }
  return true;
}

static void guard(ad_context *ad, ir_inst *loop, const map *extents) {
  ir_list inputs = {0};
  if (!find_inputs(ad, loop, extents, &inputs)) return;
  ir_before(ad, loop);
  ir_inst *any = ir_bool(ad, false);
  VEC_EACH (input, inputs)
    any = ir_binary(ad, LLVMOr, any,
                    IR_EMIT(ad, IR_NONZERO, ad->i1, input->op == IR_VARIABLE ? ir_t_get(ad, input) : input));
  ir_if(ad, any)->role = IR_ONLY_SAVES_TIME;
  ir_remove(loop);
  ir_insert(ad, loop);
}

void ad_skip_zeros(ad_context *ad) {
  ir_list loops = {0};
  map extents = {0};
  VEC_EACH (function, ad->functions) ir_number(function);
  AD_WALK (inst, ad) {
    if (inst->op == IR_LOOP && inst->region_flags & IR_REPLAYED) VEC_PUSH(ad->pool, loops, inst);
    if (inst->linear && inst->count && inst->operands[0]->op == IR_VARIABLE) note_access(ad, &extents, inst);
  }
  VEC_EACH (loop, loops) guard(ad, loop, &extents);
}
