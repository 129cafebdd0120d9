// MPI's routines, and which argument is which.
#include "ad/catalogue/catalogue.h"
#include "ad/extensions/mpi/mpi.h"

// The numbers of arguments, as in any row.
typedef struct {
  unsigned start, count, type, peer, tag;
} buffer;

typedef struct {
  ad_external row; // comes first, as it is all that the core hands back
  rt_mpi_pattern pattern;
  buffer sent, received;
  unsigned communicator, root, operation, status, requests, request_count;
} routine;

// clang-format off
#define ROW(names, ...) .row = {names, .type = "i32(plain*)", __VA_ARGS__}
#define RULED(names, how) ROW(names, .kind = AD_RULED), .pattern = RT_MPI_##how
#define BUFFER(start, count, type) {start, count, type, 0, 0}
#define MESSAGE(start, count, type, peer, tag) {start, count, type, peer, tag}

static const routine routines[] = {
  {RULED("MPI_Send MPI_Ssend MPI_Bsend MPI_Rsend", PAIR), .sent = MESSAGE(1, 2, 3, 4, 5), .communicator = 6},
  {RULED("MPI_Isend MPI_Issend MPI_Ibsend MPI_Irsend", PAIR), .sent = MESSAGE(1, 2, 3, 4, 5), .communicator = 6,
   .requests = 7},
  {RULED("MPI_Recv", PAIR), .received = MESSAGE(1, 2, 3, 4, 5), .communicator = 6, .status = 7},
  {RULED("MPI_Irecv", PAIR), .received = MESSAGE(1, 2, 3, 4, 5), .communicator = 6, .requests = 7},
  {RULED("MPI_Sendrecv", PAIR), .sent = MESSAGE(1, 2, 3, 4, 5), .received = MESSAGE(6, 7, 8, 9, 10),
   .communicator = 11, .status = 12},
  {RULED("MPI_Sendrecv_replace", PAIR), .sent = MESSAGE(1, 2, 3, 4, 5), .received = MESSAGE(1, 2, 3, 6, 7),
   .communicator = 8, .status = 9},
  {RULED("MPI_Wait", WAIT), .requests = 1, .status = 2},
  {RULED("MPI_Waitall", WAIT), .request_count = 1, .requests = 2, .status = 3},
  {RULED("MPI_Barrier", BARRIER), .communicator = 1},
  {RULED("MPI_Bcast", BCAST), .sent = BUFFER(1, 2, 3), .received = BUFFER(1, 2, 3), .root = 4, .communicator = 5},
  {RULED("MPI_Reduce", REDUCE), .sent = BUFFER(1, 3, 4), .received = BUFFER(2, 3, 4), .operation = 5, .root = 6,
   .communicator = 7},
  {RULED("MPI_Allreduce", ALLREDUCE), .sent = BUFFER(1, 3, 4), .received = BUFFER(2, 3, 4), .operation = 5,
   .communicator = 6},
  {RULED("MPI_Gather", GATHER), .sent = BUFFER(1, 2, 3), .received = BUFFER(4, 5, 6), .root = 7, .communicator = 8},
  {RULED("MPI_Scatter", SCATTER), .sent = BUFFER(1, 2, 3), .received = BUFFER(4, 5, 6), .root = 7, .communicator = 8},
  {RULED("MPI_Allgather", ALLGATHER), .sent = BUFFER(1, 2, 3), .received = BUFFER(4, 5, 6), .communicator = 7},

  {ROW("MPI_Abort", .kind = AD_INACTIVE)},
  {ROW("MPI_Initialized MPI_Comm_free", .writes = FROM(1))},
  {ROW("MPI_Comm_rank MPI_Comm_size MPI_Probe MPI_Iprobe MPI_Get_count MPI_Type_size MPI_Cart_shift MPI_Cart_coords "
       "MPI_Cart_rank MPI_Cart_create MPI_Comm_dup MPI_Comm_split", .writes = FROM(2))},
  {.row = {"MPI_Wtime MPI_Wtick", .type = "real()"}},
  {.row = {"MPI_Start MPI_Startall MPI_Mrecv* MPI_Imrecv* MPI_Isendrecv* MPI_*end_c MPI_*ecv_c MPI_Sendrecv_replace_c "
           "MPI_Get MPI_Get_c MPI_Put* MPI_*ccumulate* MPI_Rget* MPI_Rput* MPI_Fetch_and_op MPI_Unpack*",
           REFUSED("it has no rule, and the other rank's values may be active; use a plain send and a receive")}},
};
// clang-format on

static const ad_external *match(ad_context *ad, const ir_inst *call, LLVMValueRef callee) {
  (void)call;
  for (size_t i = 0; callee && LLVMIsDeclaration(callee) && i < COUNT_OF(routines); i++) {
    if (!ad_row_names(&routines[i].row, callee) || !ad_row_fits(ad, &routines[i].row, callee)) continue;
    routine *r = POOL_NEW(ad->pool, routine);
    *r = routines[i];
    r->row.writes |= ARG(r->received.start) | ARG(r->status) | ARG(r->requests);
    r->row.keeps_pointers = r->requests && r->pattern == RT_MPI_PAIR;
    return &r->row;
  }
  return NULL;
}

static ir_inst *bytes_written(ad_context *, ir_inst *inst, unsigned operand);

const ad_extension ad_mpi_extension = {
    .match = match, .constrain = mpi_constrain, .linearise = mpi_linearise, .bytes_written = bytes_written};

typedef enum { POINTER, INT, HANDLE } shape; // a handle may be either

static ir_inst *argument(ad_context *ad, const ir_inst *call, unsigned number, shape wanted) {
  if (!number) return NULL;
  LLVMTypeRef type = number < call->count ? call->operands[number - 1]->type : NULL;
  if (!(type == ad->pointer && wanted != INT) && !(type == ad->i32 && wanted != POINTER))
    AD_REFUSE(ad, call->origin,
              "'%s' isn't declared as in MPICH's mpi.h or Open MPI's; compile with one of those",
              value_name(ad_callee_of(call)));
  return call->operands[number - 1];
}

static mpi_buffer read_buffer(ad_context *ad, const ir_inst *call, buffer b, bool for_each_rank) {
  return (mpi_buffer){argument(ad, call, b.start, POINTER), argument(ad, call, b.count, INT),
                      argument(ad, call, b.type, HANDLE),   argument(ad, call, b.peer, INT),
                      argument(ad, call, b.tag, INT),       for_each_rank};
}

mpi_call mpi_read_call(ad_context *ad, ir_inst *inst) {
  if (ad_extension_of(ad, inst) != &ad_mpi_extension || inst->external->kind != AD_RULED)
    return (mpi_call){0};
  const routine *r = (const routine *)inst->external;
  const bool gathers = r->pattern == RT_MPI_GATHER || r->pattern == RT_MPI_ALLGATHER;
  return (mpi_call){.inst = inst,
                    .name = value_name(ad_callee_of(inst)),
                    .pattern = r->pattern,
                    .sent = read_buffer(ad, inst, r->sent, r->pattern == RT_MPI_SCATTER),
                    .received = read_buffer(ad, inst, r->received, gathers),
                    .communicator = argument(ad, inst, r->communicator, HANDLE),
                    .root = argument(ad, inst, r->root, INT),
                    .operation = argument(ad, inst, r->operation, HANDLE),
                    .status = argument(ad, inst, r->status, POINTER),
                    .requests = argument(ad, inst, r->requests, POINTER),
                    .request_count = argument(ad, inst, r->request_count, INT)};
}

// Null if no call shows it.
static LLVMTypeRef handle_type(ad_context *ad) {
  AD_WALK (inst, ad) {
    const ir_inst *communicator = mpi_read_call(ad, inst).communicator;
    if (communicator) return communicator->type;
  }
  return NULL;
}

static ir_inst *stop_checkpoints(ad_context *ad, const ir_inst *wait) {
  const char *message =
      ad_message(ad, wait->origin,
                 "the tape would pass its limit, and a loop can't be checkpointed: '%s' waits for "
                 "the caller's messages; wait for them outside the function",
                 value_name(ad_callee_of(wait)));
  ir_runtime(
      ad, "adjit_rt_step_obstacle", NULL,
      IR_OPERANDS(ir_constant(ad, value_add_text(ad->module, message, "")), ir_integer(ad, ad->i32, true)));
  return ir_i64(ad, 0);
}

static ir_inst *word_or(ad_context *ad, ir_inst *value, int64_t otherwise) {
  return value ? ir_resize(ad, ir_bits(ad, value), ad->i64, true) : ir_i64(ad, otherwise);
}

static ir_inst *bytes_written(ad_context *ad, ir_inst *inst, unsigned operand) {
  const routine *r = (const routine *)inst->external;
  const mpi_call call = mpi_read_call(ad, inst);
  LLVMTypeRef handle = call.communicator ? call.communicator->type : handle_type(ad);
  if (!handle) return stop_checkpoints(ad, inst);
  const rt_mpi_output output = operand + 1 == r->requests ? RT_MPI_REQUESTS
                               : operand + 1 == r->status ? RT_MPI_STATUSES
                               : r->requests              ? RT_MPI_AWAITED
                                                          : RT_MPI_RECEIVED;
  ir_inst *count = output <= RT_MPI_AWAITED ? call.received.count : call.request_count;
  return ir_runtime(ad, "adjit_rt_mpi_bytes_written", ad->i64,
                    IR_OPERANDS(mpi_library_table(ad, handle), ir_i64(ad, output), inst->operands[operand],
                                word_or(ad, count, 1), word_or(ad, call.received.type, 0),
                                ir_i64(ad, call.pattern), word_or(ad, call.communicator, 0),
                                word_or(ad, call.root, 0)));
}

bool mpi_completes_unseen(const ir_inst *inst) {
  static const ad_external row = {
      .names = "MPI_Test MPI_Testany MPI_Testall MPI_Testsome MPI_Waitany MPI_Waitsome "
               "MPI_Request_free MPI_Cancel MPI_Request_get_status"};
  LLVMValueRef callee = inst->op == IR_OPAQUE && !(inst->flags & IR_NO_RETURN) ? ad_callee_of(inst) : NULL;
  return callee && ad_row_names(&row, callee);
}
