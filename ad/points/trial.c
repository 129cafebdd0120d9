// Copies code into a trial.
#include "ad/points/trial.h"

#include "ad/prepare/prepare.h"

enum { MAX_SIZE = 6000, MAX_NESTING = 200, MAX_CALLS = 4, MAX_STEERED_TRIPS = 1 << 12, BLOCK_ALIGNMENT = 64 };

static const char fails[] = "it fails", too_large[] = "it is too large";

void pt_refuse(ad_trial *t, const char *why) {
  if (t->refusal) return;
  t->refusal = why;
  pt_require(t, ir_bool(t->p->ad, false));
}

ir_inst *pt_start_variable(ad_trial *t, ir_inst *value) {
  ad_context *ad = t->p->ad;
  const ir_cursor saved = ad->cursor;
  ir_inst *variable = pt_like(ad, ir_variable(ad, value->type), value);
  ad->cursor = (ir_cursor){t->branch->regions[0], t->branch->regions[0]->first};
  ir_set(ad, variable, value->op == IR_VARIABLE ? pt_like(ad, ir_get(ad, value), value) : value);
  ad->cursor = saved;
  return variable;
}

ir_inst *pt_copy_of(ad_trial *t, ir_inst *value) {
  ir_inst *copy = map_get(&t->copies, value);
  if (copy && copy->op == IR_OPAQUE && value->op == IR_RESULT) {
    pt_refuse(t, "it needs the result of a call that has effects");
    return ir_zero(t->p->ad, value->type);
  }
  if (copy || value->op != IR_VARIABLE) return copy ? copy : value;
  copy =
      t->calls ? pt_like(t->p->ad, ir_variable(t->p->ad, value->type), value) : pt_start_variable(t, value);
  map_put(t->p->ad->pool, &t->copies, value, copy);
  return copy;
}

static void note_copy(ad_trial *t, const ir_inst *value, ir_inst *copy) {
  map_put(t->p->ad->pool, &t->copies, value, copy);
}

void pt_require(ad_trial *t, ir_inst *condition) {
  ad_context *ad = t->p->ad;
  if (ir_is(condition, true)) return;
  t->exits++;
  if (ad->cursor.region->depth > t->branch->parent->depth + MAX_NESTING) t->refusal = too_large;
  const ir_inst *branch = ir_if(ad, condition);
  ir_at_end(ad, branch->regions[1]);
  ir_set(ad, t->alive, ir_bool(ad, false));
  ir_at_end(ad, branch->regions[0]);
}

static void resume_after(ad_trial *t, ir_inst *construct, size_t exits_before) {
  ir_after(t->p->ad, construct);
  if (t->exits != exits_before) pt_require(t, ir_get(t->p->ad, t->alive));
}

static ir_inst *copy_plainly(ad_trial *t, const ir_inst *inst) {
  ir_inst *copy = pt_copy(t->p->ad, inst);
  for (unsigned i = 0; i < inst->count; i++) copy->operands[i] = pt_copy_of(t, inst->operands[i]);
  if (pt_is_steered(t->p, inst))
    copy->flags &= ~(unsigned)(IR_NO_SIGNED_WRAP | IR_NO_UNSIGNED_WRAP | IR_IN_BOUNDS | IR_NON_NEGATIVE);

  note_copy(t, inst, copy);
  return copy;
}

// The trial only gives up if it comes to an arm that can't be copied. But the code behind a flag is most
// likely reached.
static void weigh_refusals(ad_trial *t, const ir_inst *branch, const char *const refusals[2]) {
  for (int i = 0; i < 2; i++) {
    if (!refusals[i] || (refusals[i] == fails && !refusals[!i])) continue;
    if (refusals[!i] || refusals[i] == too_large || branch->operands[0]->op == IR_GET)
      t->refusal = refusals[i];
    t->doubt = refusals[i];
  }
}

// A branch that has a trial of its own simply goes its nearby way.
static void copy_if(ad_trial *t, ir_inst *inst) {
  ad_context *ad = t->p->ad;
  const size_t exits = t->exits;
  const bool was_certain = t->is_certain;
  if (map_get(&t->p->trials, inst)) return;
  ir_inst *nearby = map_get(&t->p->followed, inst),
          *condition = pt_copy_of(t, nearby ? nearby : inst->operands[0]);
  if (ir_is_number(condition, NULL)) {
    pt_copy_region(t, inst->regions[ir_is(condition, false)]);
    return;
  }
  ir_inst *copy = ir_if(ad, condition);
  t->is_certain = false;
  const char *refusals[2] = {0};
  for (int i = 0; i < 2; i++) {
    ir_at_end(ad, copy->regions[i]);
    pt_copy_region(t, inst->regions[i]);
    refusals[i] = t->refusal;
    t->refusal = NULL;
  }
  weigh_refusals(t, inst, refusals);
  t->is_certain = was_certain;
  resume_after(t, copy, exits);
}

static ir_inst *is_short(ad_context *ad, ir_inst *count) {
  return ir_compare(ad, LLVMIntULT, count, ir_i64(ad, MAX_STEERED_TRIPS));
}

// One whose end depends on active numbers may have none at this point, as `while (x < 1) x *= 2` hasn't at 0.
static void copy_loop(ad_trial *t, ir_inst *loop, ir_inst *first) {
  ad_context *ad = t->p->ad;
  const bool steered = pt_is_steered(t->p, loop);
  const ir_inst *outer = t->steered_loop;
  ir_inst *count = loop->count ? pt_copy_of(t, loop->operands[0]) : NULL;
  if (count && steered) pt_require(t, is_short(ad, count));
  pt_check_pointers(t, loop);
  const size_t exits = t->exits;
  ir_inst *copy = ir_loop(ad, count), *body = ir_if(ad, ir_get(ad, t->alive));
  if (steered && !outer) t->steered_loop = loop;
  note_copy(t, loop, copy);
  note_copy(t, ir_index(loop), ir_binary(ad, LLVMAdd, ir_index(copy), first));
  if (!count && steered) pt_require(t, is_short(ad, ir_index(copy)));
  pt_copy_region(t, loop->regions[0]);
  t->steered_loop = outer;
  if (!count) {
    ir_inst *again = pt_start_variable(t, ir_bool(ad, false));
    if (!t->refusal) ir_set(ad, again, pt_copy_of(t, loop->regions[0]->last->operands[0]));
    ir_after(ad, body);
    IR_EMIT(ad, IR_CONTINUE, NULL, pt_and(ad, ir_get(ad, again), ir_get(ad, t->alive)));
  }
  if (t->exits == exits) body->operands[0] = ir_bool(ad, true);
  if (t->exits == exits && count) { // a plain loop, which the optimisations of loops know
    ir_before(ad, body);
    IR_EACH (inst, body->regions[0]) ir_remove(inst), ir_insert(ad, inst);
    ir_remove(body);
  }
  resume_after(t, copy, exits);
}

void pt_finish_loop(ad_trial *t, ir_inst *loop) {
  ad_context *ad = t->p->ad;
  const size_t exits = t->exits;
  ir_inst *branch = ir_if(ad, pt_copy_of(t, loop->regions[0]->last->operands[0]));
  t->is_certain = false;
  copy_loop(t, loop, ir_binary_by(ad, LLVMAdd, pt_copy_of(t, ir_index(loop)), 1));
  resume_after(t, branch, exits);
}

static void copy_callee(ad_trial *t, ir_inst *call) {
  const ir_function *callee = call->callee;
  if (t->calls == MAX_CALLS || ad_is_inactive(t->p->ad, callee) || ad_is_team(callee->origin) ||
      ir_encloses(&callee->body, t->branch->parent) || map_get(&t->checked, callee)) {
    pt_refuse(t, "it makes calls that can't be followed, such as recursive ones");
    return;
  }
  VEC_EACH_INDEXED (parameter, i, callee->parameters)
    note_copy(t, parameter, pt_copy_of(t, call->operands[i]));
  map_put(t->p->ad->pool, &t->checked, callee, call);
  t->calls++;
  pt_copy_region(t, &callee->body);
  t->calls--;
  map_put(t->p->ad->pool, &t->checked, callee, NULL);
  AD_EACH_RESULT(result, call)
  note_copy(t, result, pt_copy_of(t, callee->body.last->operands[result->index]));
}

// The block is the tape's, so that it needn't be freed wherever the trial gives up.
static void copy_allocation(ad_trial *t, ir_inst *call) {
  ad_context *ad = t->p->ad;
  ir_inst operands_here = *call;
  operands_here.operands = POOL_ARRAY(ad->pool, ir_inst *, call->count);
  for (unsigned i = 0; i < call->count; i++) operands_here.operands[i] = pt_copy_of(t, call->operands[i]);
  ir_inst *bytes = ad_product_of(ad, &operands_here, call->external->size);
  if (!bytes || pt_is_steered(t->p, call) || call->next->op != IR_RESULT ||
      !ir_is_pointer(call->next->type)) {
    pt_refuse(t, "it allocates memory by an active number");
    return;
  }
  ir_inst *block = pt_like(ad, IR_EMIT(ad, IR_ARENA, ad->pointer, bytes), call->next);
  block->alignment = BLOCK_ALIGNMENT;
  IR_EMIT(ad, IR_FILL, NULL, block, ir_zero(ad, ad->i8), bytes)->alignment = BLOCK_ALIGNMENT;
  note_copy(t, call->next, block);
}

// Whether the program's memory is the same without it.
static bool can_be_left_out(const ir_inst *call) {
  if (ad_calls_external(call, AD_RELEASE)) return true;
  if (!ad_calls_external(call, AD_INACTIVE)) return false;
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (ir_is_pointer(call->operands[i]->type) && ad_may_write(call->external, i)) return false;
  return true;
}

static void copy_opaque(ad_trial *t, ir_inst *inst) {
  ad_context *ad = t->p->ad;
  LLVMValueRef callee = ad_callee_of(inst);
  if (inst->kind == AD_CALLS_DEFINED) {
    copy_callee(t, inst);
  } else if (ad_calls_external(inst, AD_ALLOCATE)) {
    copy_allocation(t, inst);
  } else if (inst->kind == AD_COMPUTES && callee) {
    copy_plainly(t, inst);
    AD_EACH_RESULT(result, inst) copy_plainly(t, result);
  } else if (can_be_left_out(inst)) {
    AD_EACH_RESULT(result, inst) note_copy(t, result, inst);
  } else {
    pt_refuse(t, callee ? pool_format(ad->pool, "it calls %s, which can't be run without its effects",
                                      value_name(callee))
                        : "it has an atomic operation, assembly or a call through a pointer");
  }
}

void pt_pair_variable(ad_trial *t, ir_inst *real) {
  ad_context *ad = t->p->ad;
  if (!map_get(&t->p->reads, real) || map_get(&t->checked, real)) return;
  map_put(ad->pool, &t->checked, real, real);
  VEC_PUSH(ad->pool, t->variables, ((ad_variable_pair){.real = real, .own = pt_copy_of(t, real)}));
}

static void copy_set(ad_trial *t, ir_inst *set) {
  ad_context *ad = t->p->ad;
  ir_inst *real = set->operands[0], *value = pt_copy_of(t, set->operands[1]);
  // A number that is set before it is read needs no first value, and the real one then isn't read early.
  if (ir_is_float(real->type) && !map_get(&t->copies, real))
    note_copy(t, real, pt_like(ad, ir_variable(ad, real->type), real));
  if (!t->calls) pt_pair_variable(t, real);
  ir_set(ad, pt_copy_of(t, real), value);
  if (pt_carries(t->p, ad_known_slot(ad, real))) pt_check_regular(t, value);
}

void pt_check_regular(ad_trial *t, ir_inst *value) {
  ad_context *ad = t->p->ad;
  ir_inst *holds = pt_is_regular(t->p, value, t->test);
  if (ir_is(holds, true)) return;
  ir_set(ad, t->regular, pt_and(ad, ir_get(ad, t->regular), holds));
  t->may_be_singular = true;
}

static void copy_value(ad_trial *t, ir_inst *inst) {
  ad_context *ad = t->p->ad;
  if (t->is_certain && pt_is_singular_at(inst, t->test)) pt_refuse(t, "it isn't finite there");
  if (inst->op == IR_BINARY && !ir_can_move(inst)) // neither 0 nor -1 divides everything
    pt_require(t, ir_compare(ad, LLVMIntSGT, pt_copy_of(t, inst->operands[1]), ir_zero(ad, inst->type)));
  if (inst->op == IR_STACK && !ir_is_number(inst->operands[0], NULL))
    pt_refuse(t, "it has an array of variable length");
  if (inst->op == IR_LOAD) pt_check_address(t, inst, 0);
  ir_inst *copy = copy_plainly(t, inst);
  if (inst->op == IR_STACK) copy->flags |= IR_REUSABLE_SLOT;
  if (inst->op == IR_CAST && (inst->opcode == LLVMFPToSI || inst->opcode == LLVMFPToUI))
    note_copy(t, inst, ir_freeze(ad, copy));
}

void pt_copy_instruction(ad_trial *t, ir_inst *inst) {
  ad_context *ad = t->p->ad;
  t->size++;
  if (t->size > MAX_SIZE || t->size > t->p->budget) pt_refuse(t, too_large);
  if (inst->flags & IR_SIDE_EFFECT && inst->op != IR_MATH)
    pt_refuse(t, "it touches volatile or atomic memory");
  if (t->refusal) return;
  ad->origin = inst->origin;
  switch (inst->op) {
  case IR_PARAMETER:
  case IR_INDEX:
  case IR_RESULT:
  case IR_CONTINUE:
  case IR_RETURN: break;
  case IR_IF: copy_if(t, inst); break;
  case IR_LOOP: copy_loop(t, inst, ir_i64(ad, 0)); break;
  case IR_OPAQUE: copy_opaque(t, inst); break;
  case IR_SET: copy_set(t, inst); break;
  case IR_STORE:
    pt_check_address(t, inst, 0);
    pt_store(t, inst, pt_copy_of(t, inst->operands[0]), pt_copy_of(t, inst->operands[1]));
    break;
  case IR_COPY:
  case IR_FILL: pt_store_range(t, inst); break;
  default: copy_value(t, inst);
  }
}

bool pt_fails(const ir_region *region) {
  IR_EACH (inst, region)
    if (inst->op == IR_FAIL || inst->flags & IR_NO_RETURN) return true;
  return false;
}

void pt_copy_region(ad_trial *t, const ir_region *region) {
  if (pt_fails(region)) pt_refuse(t, fails);
  IR_EACH (inst, region) pt_copy_instruction(t, inst);
}
