// Makes a loop a function that takes some of its steps, which the runtime calls. That function gets a record
// and a replay as any callee does, and an untaped copy, as does all that it calls.
#include "ad/checkpoints/checkpoints.h"

#include "ad/loops/nest.h"
#include "ad/reverse/reverse.h"
#include "base/abi/checkpoints.h"
#include "base/llvm/attributes.h"

enum { TANGENT_BYTES = 16 };

// It is empty until `fill_copy`.
static ir_function *untaped_copy(ad_checkpoints *c, ir_function *function) {
  ir_function *copy = function->is_untaped ? function : map_get(&c->untaped, function);
  if (copy) return copy;
  copy = POOL_NEW(c->ad->pool, ir_function);
  *copy = (ir_function){.origin = function->origin, .is_untaped = true};
  map_put(c->ad->pool, &c->untaped, function, copy);
  map_put(c->ad->pool, &c->untaped, copy, function);
  VEC_PUSH(c->ad->pool, c->ad->functions, copy);
  return copy;
}

// It serves only a replay.
static bool is_idle(const ad_context *ad, const ir_inst *inst) {
  const ir_inst *block = inst->op == IR_FILL && inst->space.shadow ? inst->operands[0] : NULL;
  if (!block)
    return ad_calls_prefixed(inst, "adjit_rt_blas_before adjit_rt_blas_after adjit_rt_note_pointers");
  VEC_EACH (node, ad->memory->graph.nodes)
    if (node == inst->space.owner) return block->op == IR_ARENA && ad_holds_only_numbers(node);
  return false;
}

static void finish_copy(ad_checkpoints *c, const ir_inst *inst, ir_inst *copy) {
  ad_context *ad = c->ad;
  ad_set_slot(ad, copy, ad_known_slot(ad, inst));
  ir_set_note(&c->in_step, copy, ir_note(&c->in_step, inst));
  ir_set_note(&c->after_step, copy, ir_note(&c->after_step, inst));
  for (unsigned i = 0; copy->op == IR_RETURN && i < copy->count; i++) // keeps the numbers of the results
    if (copy->operands[i]->linear) copy->operands[i] = ir_bool(ad, false);
  if (is_idle(ad, inst)) ir_remove(copy);
  if (copy->op != IR_CALL) return;
  const ir_list arguments = ad_linear_among(ad, copy->operands, copy->count, false);
  copy->operands = arguments.at;
  copy->count = (unsigned)arguments.count;
  copy->callee = untaped_copy(c, copy->callee);
}

static void fill_copy(ad_checkpoints *c, ir_function *copy) {
  ad_context *ad = c->ad;
  const ir_function *function = map_get(&c->untaped, copy);
  map copies = {0};
  copy->is_active = true;
  VEC_EACH (parameter, function->parameters)
    if (!parameter->linear) map_put(ad->pool, &copies, parameter, ir_parameter(ad, copy, parameter->type));
  IR_WALK (inst, &function->body)
    if ((inst->op == IR_GET || inst->op == IR_SET) && !map_get(&copies, inst->operands[0]))
      map_put(ad->pool, &copies, inst->operands[0], ir_variable(ad, inst->operands[0]->type));
  ir_at_end(ad, &copy->body);
  IR_EACH (inst, &function->body)
    if (inst->op != IR_PARAMETER) ad_copy_whole(ad, inst, &copies, false);
  IR_WALK (inst, &function->body)
    if (map_get(&copies, inst)) finish_copy(c, inst, map_get(&copies, inst));
}

void ad_fill_untaped_copies(ad_checkpoints *c) {
  VEC_EACH (function, c->ad->functions)
    if (function->is_untaped && !function->is_active) fill_copy(c, function);
}

// A function without a derivative is usually called as it is, which would hide its stores and effects.
void ad_take_in_inactive_callees(ad_checkpoints *c) {
  VEC_EACH (function, c->ad->functions)
    IR_WALK (call, &function->body) {
      if (!function->is_active) break;
      if (!ir_calls(call, AD_CALLS_DEFINED) || !ad_follows_a_snapshot(c, call) ||
          attribute_never_writes(call->callee->origin))
        continue;
      call->op = IR_CALL;
      call->count = (unsigned)call->callee->parameters.count;
      call->callee = untaped_copy(c, call->callee);
      if (!call->callee->is_active) fill_copy(c, call->callee);
    }
}

// Values reach the steps in an rt_loop, and tangents in a block of their own.
typedef struct {
  ad_context *ad;
  ir_function *step;
  ir_inst *loop, *run;        // the second takes the place of the first
  ir_inst *values, *tangents; // as `run`'s function sees them
  int64_t value_bytes, tangent_bytes;
  map inner; // what the step has for a value or a variable from outside
} outliner;

static ir_inst *inner_value(outliner *, ir_inst *);

// The same place on both sides of the call.
typedef struct {
  ir_inst *outside, *inside;
} slot;

static slot add_slot(outliner *o, const ir_inst *value) {
  ad_context *ad = o->ad;
  int64_t *bytes = value->linear ? &o->tangent_bytes : &o->value_bytes;
  const int64_t offset = *bytes;
  *bytes += value->linear ? (int64_t)TANGENT_BYTES * ad->spec->width : ir_size(ad, value->type);
  ir_inst *block = value->linear ? inner_value(o, o->tangents) : o->step->parameters.at[0];
  ir_before(ad, o->run);
  ir_inst *outside = ir_offset_by(ad, value->linear ? o->tangents : o->values, offset);
  ir_before(ad, o->loop);
  return (slot){outside, ir_offset_by(ad, block, offset)};
}

static void put(outliner *o, ir_inst *address, ir_inst *value) {
  if (value->linear)
    IR_EMIT(o->ad, IR_T_STORE, NULL, address, ir_bool(o->ad, true), value)->space = (ir_space){o->step, true};
  else
    ir_store(o->ad, address, value, (ir_space){0});
}

static ir_inst *take(outliner *o, ir_inst *address, const ir_inst *like) {
  if (!like->linear) return ir_load(o->ad, like->type, address, (ir_space){0});
  ir_inst *load = IR_EMIT(o->ad, IR_T_LOAD, like->type, address, ir_bool(o->ad, true));
  load->space = (ir_space){o->step, true};
  return load;
}

static ir_inst *read_variable(ad_context *ad, ir_inst *variable) {
  return variable->linear ? ir_t_get(ad, variable) : ir_get(ad, variable);
}

static void write_variable(ad_context *ad, ir_inst *variable, ir_inst *value) {
  if (variable->linear)
    ir_t_put(ad, IR_T_STORE, variable, value);
  else
    ir_set(ad, variable, value);
}

static void carry(outliner *o, ir_inst *outer, ir_inst *inner, ir_inst *replay) {
  ad_context *ad = o->ad;
  const slot s = add_slot(o, outer);
  write_variable(ad, inner, take(o, s.inside, inner));
  ir_after(ad, o->loop);
  put(o, s.inside, read_variable(ad, inner));
  ir_before(ad, o->run);
  put(o, s.outside, read_variable(ad, outer));
  ir_after(ad, replay);
  write_variable(ad, outer, take(o, s.outside, outer));
}

// A variable that is set first, and that nothing outside knows, stays within one iteration.
static void pass_variables(outliner *o, const ir_function *function, ir_inst *replay) {
  ad_context *ad = o->ad;
  map outside = {0};
  ir_list uses = {0};
  IR_WALK (inst, &function->body)
    for (unsigned i = 0; i < inst->count; i++)
      if (inst->operands[i]->op == IR_VARIABLE) map_put(ad->pool, &outside, inst->operands[i], inst);
  IR_WALK (inst, o->loop->regions[0])
    for (unsigned i = 0; i < inst->count; i++) {
      ir_inst *variable = inst->operands[i];
      if (variable->op != IR_VARIABLE || map_get(&o->inner, variable)) continue;
      ir_inst *own = variable->linear ? ir_t_variable(ad, variable->type) : ir_variable(ad, variable->type);
      map_put(ad->pool, &o->inner, variable, own);
      if (map_get(&outside, variable) || (inst->op != IR_SET && inst->op != IR_T_STORE))
        VEC_PUSH(ad->pool, uses, variable);
    }
  VEC_EACH (variable, uses) carry(o, variable, map_get(&o->inner, variable), replay);
}

// Addresses are worked out again, so that the analysis of loops still sees how they are related.
static ir_inst *import_value(outliner *o, ir_inst *value) {
  ad_context *ad = o->ad;
  if (value->op == IR_RESULT && ad_calls_prefixed(value->operands[0], "llvm.stacksave")) {
    ir_before(ad, o->loop);
    return ir_result(ad, ir_clone(ad, value->operands[0]), 0, value->type);
  }
  if (value->op == IR_T_ZERO ||
      (ir_can_move(value) && !ir_is_float(value->type) && !ad_is_discontinuous(value))) {
    for (unsigned i = 0; i < value->count; i++) inner_value(o, value->operands[i]);
    ir_before(ad, o->loop);
    ir_inst *copy = ir_clone(ad, value);
    for (unsigned i = 0; i < value->count; i++) copy->operands[i] = inner_value(o, value->operands[i]);
    return copy;
  }
  const slot s = add_slot(o, value);
  ir_inst *copy = take(o, s.inside, value);
  if (!value->linear) copy->flags = IR_UNCHANGED | IR_RELOADABLE;
  ir_before(ad, o->run);
  put(o, s.outside, value);
  return copy;
}

static ir_inst *inner_value(outliner *o, ir_inst *value) {
  ir_inst *inner = map_get(&o->inner, value);
  if (inner || !value->parent || ir_encloses(&o->step->body, value->parent)) return inner ? inner : value;
  inner = import_value(o, value);
  ad_set_slot(o->ad, inner, ad_known_slot(o->ad, value));
  map_put(o->ad->pool, &o->inner, value, inner);
  return inner;
}

static ir_inst *load_field(ad_context *ad, ir_inst *block, size_t offset) {
  return ir_load(ad, ad->i64, ir_offset_by(ad, block, (int64_t)offset), (ir_space){0});
}

static void store_field(ad_context *ad, ir_inst *block, size_t offset, ir_inst *value) {
  ir_store(ad, ir_offset_by(ad, block, (int64_t)offset), value, (ir_space){0});
}

static void bound_steps(outliner *o) {
  ad_context *ad = o->ad;
  ir_inst *loop = o->loop, *block = o->step->parameters.at[0], *end = loop->regions[0]->last;
  ir_before(ad, loop);
  ir_inst *first = load_field(ad, block, offsetof(rt_loop, first)),
          *count = load_field(ad, block, offsetof(rt_loop, count));
  ir_shift_index(ad, loop, first);
  if (loop->count) {
    loop->operands[0] = count;
    return;
  }
  ir_inst *more = ir_variable(ad, ad->i1);
  ir_before(ad, end);
  ir_set(ad, more, end->operands[0]);
  ir_inst *is_allowed = ir_compare(ad, LLVMIntNE, ir_binary_by(ad, LLVMAdd, ir_index(loop), 1), count);
  end->operands[0] = ir_binary(ad, LLVMAnd, end->operands[0], is_allowed);
  ir_after(ad, loop);
  store_field(ad, block, offsetof(rt_loop, count), loop);
  store_field(ad, block, offsetof(rt_loop, more), ir_resize(ad, ir_get(ad, more), ad->i64, false));
}

static void describe_loop(ad_checkpoints *c, outliner *o, const ad_time_loop *l) {
  ad_context *ad = o->ad;
  ir_before(ad, o->run);
  store_field(ad, o->values, offsetof(rt_loop, advance), ir_address_of(ad, untaped_copy(c, o->step), false));
  store_field(ad, o->values, offsetof(rt_loop, record), ir_address_of(ad, o->step, false));
  store_field(ad, o->values, offsetof(rt_loop, replay), ir_address_of(ad, o->step, true));
  store_field(ad, o->values, offsetof(rt_loop, total), o->loop->count ? o->loop->operands[0] : ir_i64(ad, 0));
  store_field(ad, o->values, offsetof(rt_loop, carried_bytes),
              ir_i64(ad, o->value_bytes - (int64_t)sizeof(rt_loop)));
  store_field(ad, o->values, offsetof(rt_loop, is_split), ir_i64(ad, ad_is_split(ad)));
  store_field(ad, o->values, offsetof(rt_loop, has_inner), ir_i64(ad, l->has_inner));
}

// The caller may change them before the replay.
static void save_variables(ad_checkpoints *c) {
  ad_context *ad = c->ad;
  VEC_EACH (global, ad->memory->globals)
    if (!ad_is_read_only(global->origin) && map_get(&c->used.nodes, ad_node_of(ad, global)))
      ir_runtime(ad, "adjit_rt_save", NULL,
                 IR_OPERANDS(global, ad_size_of_object(ad, global), ad_saving_flags(c, global)));
}

// Returns the call of the replay. An exception may pass through the run.
static ir_inst *replace_loop(outliner *o) {
  ad_context *ad = o->ad;
  ir_before(ad, o->loop);
  o->values = IR_EMIT(ad, IR_ARENA, ad->pointer, ir_i64(ad, 0));
  o->tangents = IR_EMIT(ad, IR_ARENA, ad->pointer, ir_i64(ad, 0));
  o->run = ir_runtime(ad, "adjit_rt_loop_run", ad->pointer, 1, &o->values);
  o->run->flags = IR_MAY_THROW;
  o->run->origin = ad_declare(ad, o->run->text, ad->pointer, 1, &ad->pointer);
  ir_inst *replay = IR_EMIT(ad, IR_T_CALL, NULL, o->run);
  replay->text = "adjit_rt_loop_replay";
  ir_replace_within(o->loop->parent, o->loop, load_field(ad, o->values, offsetof(rt_loop, count)));
  ir_remove(o->loop);
  ir_parameter(ad, o->step, ad->pointer);
  ir_at_end(ad, &o->step->body);
  ir_insert(ad, o->loop);
  ir_emit(ad, IR_RETURN, NULL, 0, NULL);
  return replay;
}

ir_function *ad_outline(ad_checkpoints *c, const ad_time_loop *l) {
  ad_context *ad = c->ad;
  outliner o = {ad, POOL_NEW(ad->pool, ir_function), l->loop, .value_bytes = sizeof(rt_loop)};
  *o.step = (ir_function){.origin = l->function->origin, .is_active = true};
  VEC_PUSH(ad->pool, ad->functions, o.step);
  ad->origin = o.loop->origin;
  o.loop->region_flags |= IR_CHECKPOINTED;
  ir_inst *replay = replace_loop(&o);
  pass_variables(&o, l->function, replay);
  describe_loop(c, &o, l);
  IR_WALK (inst, o.loop->regions[0])
    for (unsigned i = 0; i < inst->count; i++) inst->operands[i] = inner_value(&o, inst->operands[i]);
  bound_steps(&o);
  o.values->operands[0] = ir_i64(ad, o.value_bytes);
  o.tangents->operands[0] = ir_i64(ad, o.tangent_bytes);
  ir_after(ad, o.tangents);
  IR_EMIT(ad, IR_FILL, NULL, o.tangents, ir_zero(ad, ad->i8), o.tangents->operands[0])->space =
      (ir_space){o.step, true};
  ir_runtime(ad, "adjit_rt_new_local", NULL, IR_OPERANDS(o.values, o.values->operands[0]));
  ir_after(ad, o.run);
  if (ad_is_split(ad)) save_variables(c);
  return o.step;
}
