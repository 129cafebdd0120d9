// For wide derivatives: puts each run of linear operations in a loop over chunks of lanes, so that the code
// is no larger than for one chunk. A value that outlives its run goes through a variable.
#include "ad/optimise/optimise.h"

enum { WIDEST_VECTOR = 16, CHUNK = 8 };

static bool works_by_lane(const ir_inst *inst) {
  return ir_operations[inst->op].result == IR_TANGENT || ir_accesses_tangent(inst);
}

// Whether linear operations can be put off until after it.
static bool is_transparent(const ir_inst *inst) {
  if (inst->op == IR_LOAD || inst->op == IR_STORE) return inst->space.owner && !inst->space.shadow;
  return !inst->linear && inst->op != IR_RESULT &&
         (ir_traits(inst) & IR_PURE || inst->op == IR_GET || inst->op == IR_SET);
}

// Scalars of different sizes lay out their lanes differently, so such accesses must not be interleaved.
static int64_t size_in_memory(const ad_context *ad, const ir_inst *inst) {
  if (!ir_accesses_tangent(inst) || inst->operands[0]->op == IR_VARIABLE) return 0;
  return ir_size(ad, inst->type ? inst->type : inst->operands[2]->type);
}

static void close_run(ad_context *ad, ir_list *run, ir_inst *before) {
  if (!run->count) return;
  ad->cursor = (ir_cursor){run->at[0]->parent, before};
  ir_loop(ad, ir_i64(ad, (ad->spec->width + ad->chunk - 1) / ad->chunk))->region_flags =
      IR_OVER_LANES | IR_LEAVE_SCALAR;
  VEC_EACH (inst, *run) {
    ir_remove(inst);
    ir_insert(ad, inst);
  }
  run->count = 0;
}

static void form_runs(ad_context *ad, ir_region *region) {
  ir_list run = {0};
  int64_t size = 0;
  IR_EACH (inst, region) {
    const int64_t own = works_by_lane(inst) ? size_in_memory(ad, inst) : 0;
    if (works_by_lane(inst) ? own && size && own != size : !is_transparent(inst)) close_run(ad, &run, inst);
    if (own || !run.count) size = own;
    if (works_by_lane(inst)) VEC_PUSH(ad->pool, run, inst);
    for (int i = 0; i < 2 && inst->regions[i]; i++) form_runs(ad, inst->regions[i]);
  }
  close_run(ad, &run, NULL);
}

static ir_inst *fetch(ad_context *ad, ir_inst *value, ir_inst *user, map *variables) {
  ir_inst *variable = map_get(variables, value);
  if (!variable && value->op != IR_T_ZERO) {
    map_put(ad->pool, variables, value, variable = ir_t_variable(ad, value->type));
    ir_after(ad, value);
    ir_t_put(ad, IR_T_STORE, variable, value);
  }
  ir_before(ad, user);
  return variable ? ir_t_get(ad, variable) : ir_t_or_zero(ad, NULL, value->type);
}

// Masks can't skip a `long double`'s padding, and the next differentiation is better off without them.
static unsigned choose_chunk(const ad_context *ad) {
  bool maskable = !ad->has_later_order;
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body) maskable &= !(inst->linear && inst->type && ir_size(ad, inst->type) > 8);
  unsigned chunk = CHUNK;
  while (!maskable && ad->spec->width % chunk) chunk--;
  return chunk;
}

void ad_chunk_lanes(ad_context *ad) {
  if (ad->spec->width <= WIDEST_VECTOR) return;
  ad->chunk = choose_chunk(ad);
  VEC_EACH (function, ad->functions) {
    map variables = {0};
    if (function->is_active) form_runs(ad, &function->body);
    IR_WALK (inst, &function->body)
      for (unsigned i = 0; i < inst->count; i++)
        if (inst->operands[i]->linear && inst->operands[i]->parent &&
            inst->operands[i]->parent != inst->parent)
          inst->operands[i] = fetch(ad, inst->operands[i], inst, &variables);
  }
}
