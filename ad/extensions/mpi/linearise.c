// The rule for a call of MPI: it is described to the runtime, which answers with steps for the replay.
#include "ad/linearise/linearise.h"
#include "ad/extensions/mpi/mpi.h"

static const mpi_session *session_of(const ad_context *ad) {
  return map_get(&ad->memory->states, &ad_mpi_extension);
}

static void put(ad_context *ad, ir_inst *description, size_t offset, ir_inst *value, bool is_signed) {
  if (!value) return;
  if (ir_is_integer(value->type)) value = ir_resize(ad, value, ad->i64, is_signed);
  ir_store(ad, ir_offset_by(ad, description, (int64_t)offset), value, (ir_space){0});
}

// Memory that turns out to be constant isn't active.
static void describe_buffer(ad_context *ad, ir_inst *to, const mpi_buffer *buffer) {
  if (!buffer->start) return;
  const unsigned known = mpi_facts_of(ad, buffer);
  ir_inst *facts = ir_i64(ad, known);
  if (known == (RT_MPI_ACTIVE | RT_MPI_USEFUL)) {
    ir_inst *shadow = ad_shadow_or_null(ad, buffer->start);
    facts = ir_select(ad, ir_is_set(ad, shadow), facts, ir_i64(ad, RT_MPI_USEFUL));
    put(ad, to, offsetof(rt_mpi_buffer, shadow), shadow, false);
  }
  put(ad, to, offsetof(rt_mpi_buffer, facts), facts, false);
  put(ad, to, offsetof(rt_mpi_buffer, start), buffer->start, false);
  put(ad, to, offsetof(rt_mpi_buffer, type), buffer->type, false);
  put(ad, to, offsetof(rt_mpi_buffer, count), buffer->count, true);
  put(ad, to, offsetof(rt_mpi_buffer, peer), buffer->peer, true);
  put(ad, to, offsetof(rt_mpi_buffer, tag), buffer->tag, true);
}

static bool may_run_without(const ir_inst *inst, const ir_inst *other) {
  return inst->parent->owner && !ir_encloses(inst->parent, other->parent);
}

// Other ranks may make a collective of bytes in no derivative, so it can't wait for them. It is compared with
// theirs only if the code shows that some may take floats instead: by a choice of datatype, or in another
// branch.
static bool is_alone(ad_context *ad, const mpi_call *call) {
  const ir_inst *types[] = {call->sent.type, call->received.type};
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if (types[i] && (types[i]->op == IR_SELECT || types[i]->op == IR_GET)) return false;
  VEC_EACH (other, session_of(ad)->calls)
    if (other.pattern == call->pattern && mpi_may_move_floats(&other) &&
        may_run_without(other.inst, call->inst) && may_run_without(call->inst, other.inst))
      return false;
  return true;
}

static ir_inst *describe(ad_context *ad, const mpi_call *call) {
  ir_inst *to = ir_scratch(ad, sizeof(rt_mpi_call), _Alignof(rt_mpi_call)), *size = to->operands[0];
  IR_EMIT(ad, IR_FILL, NULL, to, ir_zero(ad, ad->i8), size)->alignment = to->alignment;
  const char *place = ad_message(ad, call->inst->origin, "'%s'", call->name);
  put(ad, to, offsetof(rt_mpi_call, place), ir_constant(ad, value_add_text(ad->module, place, "")), false);
  put(ad, to, offsetof(rt_mpi_call, pattern), ir_i64(ad, call->pattern), false);
  const bool optional =
      !session_of(ad)->moves_floats || (call->pattern == RT_MPI_PAIR && !mpi_may_move_floats(call));
  put(ad, to, offsetof(rt_mpi_call, optional), ir_i64(ad, optional), false);
  put(ad, to, offsetof(rt_mpi_call, alone), ir_i64(ad, is_alone(ad, call)), false);
  put(ad, to, offsetof(rt_mpi_call, root), call->root, true);
  put(ad, to, offsetof(rt_mpi_call, communicator), call->communicator, false);
  put(ad, to, offsetof(rt_mpi_call, operation), call->operation, false);
  describe_buffer(ad, ir_offset_by(ad, to, offsetof(rt_mpi_call, sent)), &call->sent);
  describe_buffer(ad, ir_offset_by(ad, to, offsetof(rt_mpi_call, received)), &call->received);
  return to;
}

static void add_step(ad_context *ad, const char *maker, size_t count, ir_inst *const *operands) {
  ir_inst *step = ir_runtime(ad, maker, ad->pointer, count, operands);
  if (ad_has_replay(ad)) IR_EMIT(ad, IR_T_CALL, NULL, step)->text = "adjit_rt_mpi_replay";
}

// Only the status tells who sent how much, so it can't be ignored. The analysis knows the two as one.
static ir_inst *demand_status(ad_context *ad, const mpi_call *call) {
  ir_inst *status = ir_runtime(ad, "adjit_rt_mpi_status", ad->pointer, 1, &call->status);
  ad_set_slot(ad, status, ad_known_slot(ad, call->status));
  return call->inst->operands[call->inst->count - 2] = status;
}

static void linearise_receive(ad_context *ad, const mpi_call *call, ir_inst *description, ir_cursor after) {
  ir_inst *expected = ir_runtime(ad, "adjit_rt_mpi_expect", ad->pointer, 1, &description);
  ir_inst *status = call->status ? demand_status(ad, call) : NULL;
  ad->cursor = after;
  if (status)
    add_step(ad, "adjit_rt_mpi_received", IR_OPERANDS(expected, status));
  else
    ir_runtime(ad, "adjit_rt_mpi_posted", NULL, IR_OPERANDS(expected, call->requests));
}

// Under MPI_ERRORS_RETURN, there is no telling what has been moved.
static void check_result(ad_context *ad, const mpi_call *call) {
  AD_EACH_RESULT(code, call->inst) {
    ad_fail_if(ad, ir_is_set(ad, code),
               ad_message(ad, call->inst->origin, "'%s' returned an error", call->name));
  }
}

// Where floats move, any collective is a chance to copy its communicator.
static bool is_described(const ad_context *ad, const mpi_call *call) {
  const rt_mpi_pattern pattern = call->pattern;
  if (pattern == RT_MPI_WAIT || mpi_may_move_floats(call) ||
      (pattern != RT_MPI_PAIR && session_of(ad)->moves_floats))
    return true;
  return mpi_may_move_bytes(call) && !(call->requests && call->received.start && session_of(ad)->polls);
}

void mpi_linearise(ad_context *ad, ir_inst *inst) {
  const mpi_call call = session_of(ad) ? mpi_read_call(ad, inst) : (mpi_call){0};
  if (!call.inst) return;
  const rt_mpi_pattern pattern = call.pattern;
  if (session_of(ad)->moves_floats) check_result(ad, &call);
  const ir_cursor after = ad->cursor;
  ir_before(ad, inst);
  // Whatever this rank's first message is, another's may have a derivative.
  if (pattern == RT_MPI_PAIR && session_of(ad)->moves_floats && !mpi_is_known_at_entry(ad, call.communicator))
    mpi_join(ad, call.communicator);
  if (!is_described(ad, &call)) return;
  if (pattern == RT_MPI_WAIT) {
    ir_inst *count = call.request_count ? ir_resize(ad, call.request_count, ad->i64, true) : ir_i64(ad, 1);
    add_step(ad, "adjit_rt_mpi_wait", IR_OPERANDS(count, call.requests));
    return;
  }
  ir_inst *description = describe(ad, &call);
  if (pattern != RT_MPI_PAIR) add_step(ad, "adjit_rt_mpi_collective", 1, &description);
  if (pattern == RT_MPI_PAIR && call.sent.start) add_step(ad, "adjit_rt_mpi_send", 1, &description);
  if (pattern == RT_MPI_PAIR && call.received.start) linearise_receive(ad, &call, description, after);
}
