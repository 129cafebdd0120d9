// Decides whether a derivative communicates, and refuses what it could only get wrong.
#include "ad/extensions/mpi/mpi.h"

enum { BOTH = RT_MPI_ACTIVE | RT_MPI_USEFUL };

static void check_datatype(ad_context *ad, const mpi_call *call, const mpi_buffer *buffer, unsigned harmful) {
  if (buffer->start && !mpi_may_hold_floats(buffer) && (mpi_facts_of(ad, buffer) & harmful) == harmful)
    AD_REFUSE(ad, call->inst->origin,
              "the buffer of '%s' holds active values, and its datatype has no derivative; use MPI_DOUBLE or "
              "MPI_FLOAT",
              call->name);
}

static void check_call(ad_context *ad, const mpi_call *call) {
  const bool in_place = call->sent.start && mpi_is_in_place(call->sent.start);
  check_datatype(ad, call, &call->sent, RT_MPI_ACTIVE);
  check_datatype(ad, call, &call->received, in_place ? RT_MPI_ACTIVE : BOTH);
  if (!mpi_may_be_sum(call->operation) && mpi_facts_of(ad, &call->received) & RT_MPI_USEFUL &&
      mpi_facts_of(ad, in_place ? &call->received : &call->sent) & RT_MPI_ACTIVE)
    AD_REFUSE(ad, call->inst->origin,
              "'%s' reduces active values by another operation than MPI_SUM; gather them and reduce them in "
              "plain code, or apply adjit_stop_gradient",
              call->name);
}

// Integers have no counterpart, so nothing could tell that they were sent as floats.
static void check_integers(ad_context *ad, const mpi_call *call) {
  if (call->received.start && mpi_type_of(call->received.type).kind == MPI_OF_INTEGERS &&
      mpi_facts_of(ad, &call->received) & RT_MPI_USEFUL)
    AD_REFUSE(ad, call->inst->origin,
              "'%s' receives integers, which the code uses as floats; use MPI_DOUBLE or MPI_FLOAT",
              call->name);
}

// Null if a derivative can communicate here.
static const char *obstacle_in(const ad_context *ad) {
  return ad->has_later_order        ? "a higher derivative"
         : ad->request->map         ? "a map"
         : ad->request->is_callback ? "a callback that is differentiated at run time"
         : ad_shadow_count(ad) > 1  ? "enzyme_width"
                                    : NULL;
}

static const ir_inst *unseen_completion(const ad_context *ad) {
  AD_WALK (inst, ad)
    if (mpi_completes_unseen(inst)) return inst;
  return NULL;
}

// A function that only communicates has no derivative of its own, but the other ranks wait for its part.
static bool communicates(ad_context *ad, ir_inst *inst) { return mpi_read_call(ad, inst).inst; }

bool mpi_is_known_at_entry(const ad_context *ad, const ir_inst *communicator) {
  return communicator->op == IR_CONSTANT ||
         (communicator->op == IR_PARAMETER && communicator->parent == &ad_root(ad)->body);
}

void mpi_join(ad_context *ad, ir_inst *communicator) {
  ir_runtime(ad, "adjit_rt_mpi_join", NULL,
             IR_OPERANDS(ir_resize(ad, ir_bits(ad, communicator), ad->i64, false)));
}

// Copying a communicator takes all its ranks, even those that will send and receive nothing.
static void join_known_communicators(ad_context *ad, const mpi_calls *all) {
  map joined = {0};
  VEC_EACH (call, *all) {
    if (call.pattern != RT_MPI_PAIR || !mpi_may_move_floats(&call) ||
        !mpi_is_known_at_entry(ad, call.communicator) || map_get(&joined, call.communicator))
      continue;
    map_put(ad->pool, &joined, call.communicator, call.inst);
    mpi_join(ad, call.communicator);
  }
}

// In combined mode a failure waits for the replay, which the other ranks will run.
static void add_session(ad_context *ad, const mpi_calls *all, LLVMTypeRef handle) {
  const ir_region *body = &ad_root(ad)->body;
  ir_at_start(ad, ad_root(ad));
  ir_inst *session = ir_runtime(
      ad, "adjit_rt_mpi_open", ad->pointer,
      IR_OPERANDS(mpi_library_table(ad, handle), ir_integer(ad, ad->i32, ad->spec->width),
                  ir_integer(ad, ad->i32, ad_is_reverse(ad)), ir_integer(ad, ad->i32, ad_has_replay(ad))));
  join_known_communicators(ad, all);
  if (!ad_is_reverse(ad)) ir_before(ad, body->last);
  if (ad_has_replay(ad)) IR_EMIT(ad, IR_T_CALL, NULL, session)->text = "adjit_rt_mpi_settle";
  ir_before(ad, body->last);
  ir_runtime(ad, "adjit_rt_mpi_close", NULL, 0, NULL);
  if (ad->spec->mode != AD_REVERSE) ir_runtime(ad, "adjit_rt_mpi_settle", NULL, 1, &session);
}

void ad_plan_messages(ad_context *ad) {
  mpi_calls all = {0};
  AD_WALK (inst, ad) {
    const mpi_call call = mpi_read_call(ad, inst);
    if (call.inst) VEC_PUSH(ad->pool, all, call);
  }
  const ir_inst *poll = all.count ? unseen_completion(ad) : NULL;
  mpi_session *session = POOL_NEW(ad->pool, mpi_session);
  *session = (mpi_session){.calls = all, .polls = poll != NULL};
  LLVMTypeRef handle = NULL;
  VEC_EACH (call, all) {
    check_call(ad, &call);
    if (mpi_may_move_bytes(&call) && !obstacle_in(ad)) handle = call.communicator->type;
    if (!mpi_may_move_floats(&call)) continue;
    if (obstacle_in(ad))
      AD_REFUSE(ad, call.inst->origin,
                "'%s' may move active values, and has no rule for %s; communicate outside the function, or "
                "apply adjit_stop_gradient",
                call.name, obstacle_in(ad));
    if (call.requests && call.received.start && poll)
      AD_REFUSE(ad, poll->origin,
                "'%s' may complete a receive of active values, and has no rule; use MPI_Wait or MPI_Waitall",
                value_name(ad_callee_of(poll)));
    handle = call.communicator->type;
    session->moves_floats = true;
  }
  if (!handle) return;
  VEC_EACH (call, all)
    if (session->moves_floats) check_integers(ad, &call);
  map_put(ad->pool, &ad->memory->states, &ad_mpi_extension, session);
  ad_activate_functions(ad, communicates);
  add_session(ad, &all, handle);
}
