// Separates the linear half of each function from the primal half. For split forward mode it is copied as it
// is. For reverse mode it is transposed: run backwards, with each operation replaced by its adjoint.
#include "ad/reverse/fuse.h"
#include "ad/reverse/reverse.h"
#include "ad/reverse/seeds.h"

typedef struct {
  ad_context *ad;
  ir_notes twins;  // for a linear value: its copy, or in reverse mode the sum of its adjoints so far
  ir_notes spills; // the variable that sums those which arise in an inner region
} transposer;

static void give(transposer *t, ir_inst *value, ir_inst *adjoint) {
  ad_context *ad = t->ad;
  if (!adjoint || value->op == IR_T_ZERO) return;
  if (value->parent == ad->cursor.region->counterpart) {
    ir_set_note(&t->twins, value, ir_t_add(ad, ir_note(&t->twins, value), adjoint));
    return;
  }
  if (!ir_note(&t->spills, value)) ir_set_note(&t->spills, value, ir_t_variable(ad, value->type));
  ir_t_put(ad, IR_T_ADD_TO, ir_note(&t->spills, value), adjoint);
}

static ir_inst *take(transposer *t, ir_inst *value) {
  ad_context *ad = t->ad;
  ir_inst *spill = ir_note(&t->spills, value),
          *sum = ir_t_add(ad, spill ? ir_t_get(ad, spill) : NULL, ir_note(&t->twins, value));
  if (spill) ir_t_put(ad, IR_T_STORE, spill, NULL);
  return sum;
}

static ir_inst *emit_access(ad_context *ad, ir_op op, const ir_inst *like, LLVMTypeRef type, ir_inst *value) {
  ir_inst *operands[] = {like->operands[0], like->operands[1], value};
  ir_inst *inst = ir_emit(ad, op, value ? NULL : type, value ? 3 : 2, operands);
  inst->space = like->space;
  inst->alignment = like->alignment;
  return inst;
}

static void transpose_write(transposer *t, const ir_inst *write) {
  ad_context *ad = t->ad;
  ir_inst *value = write->operands[2];
  ir_inst *adjoint = value->op == IR_T_ZERO ? NULL : emit_access(ad, IR_T_LOAD, write, value->type, NULL);
  if (write->op == IR_T_STORE) emit_access(ad, IR_T_STORE, write, NULL, ir_t_or_zero(ad, NULL, value->type));
  give(t, value, adjoint);
}

static void transpose_value(transposer *t, ir_inst *inst) {
  ir_inst *adjoint = take(t, inst);
  if (!adjoint) return;
  if (inst->op == IR_T_LOAD) {
    emit_access(t->ad, IR_T_ADD_TO, inst, NULL, adjoint);
  } else if (inst->op == IR_T_ADD) {
    give(t, inst->operands[0], adjoint);
    give(t, inst->operands[1], adjoint);
  } else { // the rest are their own transposes
    ir_inst *twin = ir_clone(t->ad, inst);
    twin->type = inst->operands[0]->type;
    twin->operands[0] = adjoint;
    if (inst->op == IR_T_FORBID) twin->flags |= IR_SIDE_EFFECT;
    give(t, inst->operands[0], twin);
  }
}

ir_list ad_linear_among(ad_context *ad, ir_inst *const *values, size_t count, bool linear) {
  ir_list list = {0};
  for (size_t i = 0; i < count; i++)
    if (values[i]->linear == linear) VEC_PUSH(ad->pool, list, values[i]);
  return list;
}

static ir_inst *result_numbered(const ir_inst *call, unsigned number) {
  for (ir_inst *result = call->next; result && result->op == IR_RESULT; result = result->next)
    if (result->index == number) return result;
  return NULL;
}

static ir_inst *linear_result(ad_context *ad, ir_inst *call, size_t index, LLVMTypeRef type) {
  ir_inst *result = ir_result(ad, call, index, type);
  result->linear = true;
  return result;
}

// The callee returns its frame after all else, and its replay takes that first.
static ir_inst *start_replay_call(ad_context *ad, ir_inst *call, ir_list *arguments) {
  const ir_cursor saved = ad->cursor;
  ir_after(ad, call);
  arguments->at[0] = ir_result(ad, call, call->callee->body.last->count, ad->pointer);
  ad->cursor = saved;
  ir_inst *replay = ir_emit(ad, IR_CALL, NULL, arguments->count, arguments->at);
  replay->callee = call->callee->replay;
  return replay;
}

static void transpose_call(transposer *t, ir_inst *call) {
  ad_context *ad = t->ad;
  const ir_inst *end = call->callee->body.last;
  ir_list arguments = {0}, results = {0};
  VEC_PUSH(ad->pool, arguments, NULL);
  for (unsigned i = 0; i < end->count; i++) {
    if (!end->operands[i]->linear) continue;
    ir_inst *result = result_numbered(call, i), *adjoint = result ? take(t, result) : NULL;
    VEC_PUSH(ad->pool, arguments, ir_t_or_zero(ad, adjoint, end->operands[i]->type));
  }
  ir_inst *replay = start_replay_call(ad, call, &arguments);
  const ir_list inputs = ad_linear_among(ad, call->operands, call->count, true);
  VEC_EACH (input, inputs) VEC_PUSH(ad->pool, results, linear_result(ad, replay, results.count, input->type));
  VEC_EACH_INDEXED (result, i, results) give(t, inputs.at[i], result);
}

static void copy_call(transposer *t, ir_inst *call) {
  ad_context *ad = t->ad;
  const ir_inst *end = call->callee->body.last;
  ir_list arguments = {0};
  VEC_PUSH(ad->pool, arguments, NULL);
  for (unsigned i = 0; i < call->count; i++)
    if (call->operands[i]->linear) VEC_PUSH(ad->pool, arguments, ir_note(&t->twins, call->operands[i]));
  ir_inst *replay = start_replay_call(ad, call, &arguments);
  for (unsigned i = 0, next = 0; i < end->count; i++) {
    if (!end->operands[i]->linear) continue;
    ir_inst *own = result_numbered(call, i),
            *result = linear_result(ad, replay, next++, end->operands[i]->type);
    if (own) ir_set_note(&t->twins, own, result);
  }
}

static void copy_linear(transposer *t, ir_inst *inst) {
  ir_inst *copy = ir_set_note(&t->twins, inst, ir_clone(t->ad, inst));
  for (unsigned i = 0; i < inst->count; i++)
    if (inst->operands[i]->linear && inst->operands[i]->op != IR_VARIABLE)
      copy->operands[i] = ir_note(&t->twins, inst->operands[i]);
}

static void replay_region(transposer *, ir_region *primal, ir_region *replay);
static void strip_linear(ad_context *, ir_region *);

// To the replay around it, such a loop only passes its sums' adjoints on, which takes no code.
static void replay_in_place(transposer *t, ir_inst *loop) {
  ad_context *ad = t->ad;
  const ir_cursor saved = ad->cursor;
  const ad_fusion *fusion = loop->fusion;
  ad_at_end_of_work(ad, loop->regions[0]);
  ir_region *replay = ad_open_replay(ad)->regions[0];
  for (size_t i = 0; i < fusion->sums.count; i++)
    ir_t_put(ad, IR_T_STORE, fusion->sums.at[i], ir_t_get(ad, fusion->seeds.at[i]));
  replay_region(t, loop->regions[0], replay);
  VEC_EACH (sum, fusion->sums) ir_t_put(ad, IR_T_STORE, sum, NULL);
  ad->cursor = saved;
}

// Here the sums' adjoints are known. They pass through the loop unchanged.
static void replay_deferred(transposer *t, ir_inst *holder) {
  ad_context *ad = t->ad;
  ir_inst *loop = holder->regions[0]->last;
  const ad_fusion *fusion = loop->fusion;
  VEC_EACH_INDEXED (sum, i, fusion->sums) ir_t_put(ad, IR_T_STORE, fusion->seeds.at[i], ir_t_get(ad, sum));
  ir_remove(holder);
  ir_insert(ad, holder);
  replay_in_place(t, loop);
  strip_linear(ad, loop->regions[0]);
  VEC_EACH_INDEXED (sum, index, fusion->sums)
    ir_t_put(ad, IR_T_STORE, sum, ir_t_get(ad, fusion->seeds.at[index]));
}

static void replay_instruction(transposer *t, ir_inst *inst) {
  ad_context *ad = t->ad;
  const bool reverse = ad_is_reverse(ad);
  ad->origin = inst->origin;
  if (inst->region_flags & IR_DEFERRED) {
    replay_deferred(t, inst);
  } else if (inst->op == IR_LOOP && inst->fusion) {
    replay_in_place(t, inst);
  } else if (inst->regions[0]) {
    ir_inst *twin = inst->op == IR_IF ? ir_if(ad, inst->operands[0])
                                      : ir_loop(ad, inst->count ? inst->operands[0] : inst);
    if (inst->op == IR_LOOP)
      twin->region_flags = IR_REPLAYED | (inst->region_flags & IR_LEAVE_SCALAR) |
                           (reverse && !(inst->region_flags & IR_ANY_ORDER) ? IR_DESCENDING : 0);
    for (int i = 0; i < 2 && inst->regions[i]; i++) replay_region(t, inst->regions[i], twin->regions[i]);
    ir_after(ad, twin);
  } else if (inst->op == IR_CALL) {
    if (inst->callee->replay) (reverse ? transpose_call : copy_call)(t, inst);
  } else if (inst->op == IR_PARAMETER || inst->op == IR_RESULT || (reverse && inst->op == IR_T_ZERO)) {
    return;
  } else if (!reverse || inst->op == IR_T_CLEAR || inst->op == IR_T_CALL || inst->op == IR_T_RESTORE) {
    copy_linear(t, inst);
  } else if (inst->type) {
    transpose_value(t, inst);
  } else {
    transpose_write(t, inst);
  }
}

static void replay_region(transposer *t, ir_region *primal, ir_region *replay) {
  const bool reverse = ad_is_reverse(t->ad);
  primal->counterpart = replay;
  replay->counterpart = primal;
  ir_at_end(t->ad, replay);
  for (ir_inst *inst = reverse ? primal->last : primal->first, *next = NULL; inst; inst = next) {
    next = reverse ? inst->previous : inst->next;
    if (ir_has_linear(inst)) replay_instruction(t, inst);
  }
}

static void wipe_pointers(ad_context *ad) {
  bool any = false;
  AD_WALK (inst, ad) any |= inst->op == IR_RUNTIME && inst->flags & IR_LEAVES_POINTERS;
  if (any && !ad_is_callback(ad)) // its caller has wiped them by now
    ir_runtime(ad, "adjit_rt_wipe_pointers", NULL, IR_OPERANDS(ir_integer(ad, ad->i32, ad->level)));
}

static void build_replay(transposer *t, ir_function *function) {
  ad_context *ad = t->ad;
  const bool reverse = ad_is_reverse(ad), root = function == ad_root(ad);
  ir_function *replay = function->replay;
  const ir_inst *end = function->body.last;
  const ir_list parameters = ad_linear_among(ad, function->parameters.at, function->parameters.count, true);
  const ir_list results = ad_linear_among(ad, end->operands, end->count, true);
  ir_list inputs = reverse ? results : parameters, outputs = reverse ? parameters : results;
  function->body.counterpart = &replay->body;
  replay->body.counterpart = &function->body;
  ir_at_end(ad, &replay->body);
  ir_parameter(ad, replay, ad->pointer);
  for (size_t i = 0; root && i < function->parameters.count; i++)
    ir_parameter(ad, replay, function->parameters.at[i]->type);
  VEC_EACH (input, inputs) {
    ir_inst *parameter = ir_parameter(ad, replay, input->type);
    parameter->linear = true;
    if (reverse)
      give(t, input, parameter);
    else
      ir_set_note(&t->twins, input, parameter);
  }
  if (root) wipe_pointers(ad);
  replay_region(t, &function->body, &replay->body);
  for (size_t i = 0; i < outputs.count; i++)
    outputs.at[i] = ir_t_or_zero(ad, take(t, outputs.at[i]), outputs.at[i]->type);
  ir_emit(ad, IR_RETURN, NULL, outputs.count, outputs.at);
}

static void append_replay(transposer *t, ir_function *function) {
  ir_before(t->ad, ad_end_of_replay(function));
  if (function == ad_root(t->ad)) wipe_pointers(t->ad);
  replay_region(t, &function->body, ad_open_replay(t->ad)->regions[0]);
}

static void strip_linear(ad_context *ad, ir_region *region) {
  IR_EACH (inst, region) {
    if (inst->region_flags & IR_REPLAYED) continue;
    if (inst->linear) ir_remove(inst);
    for (int i = 0; i < 2 && inst->regions[i]; i++) strip_linear(ad, inst->regions[i]);
    for (unsigned i = 0; inst->op == IR_RETURN && i < inst->count; i++) // keeps the numbers of the results
      if (inst->operands[i]->linear) inst->operands[i] = ir_bool(ad, false);
    if (inst->op != IR_CALL) continue;
    const ir_list arguments = ad_linear_among(ad, inst->operands, inst->count, false);
    inst->operands = arguments.at;
    inst->count = (unsigned)arguments.count;
  }
}

void ad_transpose(ad_context *ad) {
  transposer t = {ad, {.pool = ad->pool}, {.pool = ad->pool}};
  VEC_EACH (function, ad->functions) {
    if (!ir_is_differentiated(function) ||
        (function == ad_root(ad) ? !ad_is_split(ad) : ad_is_fused(function)))
      continue;
    function->replay = POOL_NEW(ad->pool, ir_function);
    *function->replay = (ir_function){.origin = function->origin, .is_active = true, .is_replay = true};
    VEC_PUSH(ad->pool, ad->functions, function->replay);
  }
  VEC_EACH (function, ad->functions)
    if (ir_is_differentiated(function)) (function->replay ? build_replay : append_replay)(&t, function);
  VEC_EACH (function, ad->functions) {
    if (!ir_is_differentiated(function)) continue;
    strip_linear(ad, &function->body);
    function->parameters = ad_linear_among(ad, function->parameters.at, function->parameters.count, false);
  }
}
