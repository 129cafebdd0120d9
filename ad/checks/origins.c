#include "ad/checks/origins.h"

#include "ad/checks/spans.h"

ad_origins ad_start_origins(ad_context *ad) {
  ad_origins o = {.ad = ad};
  AD_WALK (inst, ad) {
    const void *used = inst->op == IR_CALL  ? (void *)inst->callee
                       : inst->op == IR_SET ? inst->operands[0]
                                            : NULL;
    if (!used) continue;
    ir_list *users = map_get(&o.users, used);
    if (!users) map_put(ad->pool, &o.users, used, users = POOL_NEW(ad->pool, ir_list));
    VEC_PUSH(ad->pool, *users, inst);
  }
  return o;
}

static ir_list users_of(const ad_origins *o, const void *used) {
  const ir_list *users = map_get(&o->users, used);
  return users ? *users : (ir_list){0};
}

ir_list ad_calls_of(const ad_origins *o, const ir_function *function) { return users_of(o, function); }

ir_function *ad_function_of(const ad_context *ad, const ir_inst *inst) {
  const ir_region *body = inst->parent;
  while (body->owner) body = body->owner->parent;
  VEC_EACH (function, ad->functions)
    if (&function->body == body) return function;
  return NULL;
}

static ir_inst *note(ad_origins *o, const ir_inst *value, ir_inst *origin) {
  map_put(o->ad->pool, &o->origins, value, origin);
  return origin;
}

// A pointer that only advances keeps its origin.
static ir_inst *read_variable(ad_origins *o, ir_function *function, ir_inst *get) {
  ad_context *ad = o->ad;
  const ir_inst *variable = get->operands[0];
  ir_inst *known = map_get(&o->origins, variable),
          *own = known ? known : note(o, variable, ir_variable(ad, ad->i64));
  ir_after(ad, get);
  ir_inst *origin = note(o, get, ir_get(ad, own));
  const ir_list sets = known ? (ir_list){0} : users_of(o, variable);
  VEC_EACH (set, sets) {
    const ir_inst *base = ir_base(set->operands[1]);
    if (base->op == IR_GET && base->operands[0] == variable && sets.count == 2) continue;
    ir_inst *value = ad_origin_of(o, function, set->operands[1]);
    ir_before(ad, set);
    ir_set(ad, own, value);
  }
  return origin;
}

// Each call gets its operand before any origin is looked for, as that may add further parameters.
static ir_inst *take_from_callers(ad_origins *o, ir_function *function, const ir_inst *parameter) {
  ad_context *ad = o->ad;
  const size_t last = function->parameters.count;
  size_t index = 0;
  while (function->parameters.at[index] != parameter) index++;
  ir_inst *origin = note(o, parameter, ir_parameter(ad, function, ad->i64));
  const ir_list calls = ad_calls_of(o, function);
  VEC_EACH (call, calls) ir_add_operand(ad, call, ir_i64(ad, 0));
  VEC_EACH (call, calls) {
    ir_inst *value = ad_origin_of(o, ad_function_of(ad, call), call->operands[index]);
    call->operands[last] = value;
  }
  return origin;
}

ir_inst *ad_origin_of(ad_origins *o, ir_function *function, ir_inst *pointer) {
  ad_context *ad = o->ad;
  pointer = ir_base(pointer);
  ir_inst *known = map_get(&o->origins, pointer);
  if (known || pointer->op == IR_CONSTANT) return known ? known : ir_i64(ad, 0);
  if (pointer->op == IR_GET) return read_variable(o, function, pointer);
  if (pointer->op == IR_PARAMETER && function != ad_root(ad)) return take_from_callers(o, function, pointer);
  if (pointer->op == IR_SELECT) {
    ir_inst *a = ad_origin_of(o, function, pointer->operands[1]),
            *b = ad_origin_of(o, function, pointer->operands[2]);
    ir_after(ad, pointer);
    return note(o, pointer, ir_select(ad, pointer->operands[0], a, b));
  }
  ad_after_definition(ad, function, pointer);
  return note(o, pointer, ir_bits(ad, ir_freeze(ad, pointer)));
}
