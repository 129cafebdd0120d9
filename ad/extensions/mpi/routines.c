// The routines that have rules, and which argument is which.
#include "ad/extensions/mpi/routines.h"

#include "ad/catalogue/external.h"

#include <string.h>

// clang-format off
static const mpi_routine routines[] = {
    {"MPI_Send",             RT_MPI_PAIR,      "01234", "-----", "5-----"},
    {"MPI_Ssend",            RT_MPI_PAIR,      "01234", "-----", "5-----"},
    {"MPI_Bsend",            RT_MPI_PAIR,      "01234", "-----", "5-----"},
    {"MPI_Rsend",            RT_MPI_PAIR,      "01234", "-----", "5-----"},
    {"MPI_Isend",            RT_MPI_PAIR,      "01234", "-----", "5---6-"},
    {"MPI_Issend",           RT_MPI_PAIR,      "01234", "-----", "5---6-"},
    {"MPI_Ibsend",           RT_MPI_PAIR,      "01234", "-----", "5---6-"},
    {"MPI_Irsend",           RT_MPI_PAIR,      "01234", "-----", "5---6-"},
    {"MPI_Recv",             RT_MPI_PAIR,      "-----", "01234", "5--6--"},
    {"MPI_Irecv",            RT_MPI_PAIR,      "-----", "01234", "5---6-"},
    {"MPI_Sendrecv",         RT_MPI_PAIR,      "01234", "56789", "a--b--"},
    {"MPI_Sendrecv_replace", RT_MPI_PAIR,      "01234", "01256", "7--8--"},
    {"MPI_Wait",             RT_MPI_WAIT,      "-----", "-----", "---10-"},
    {"MPI_Waitall",          RT_MPI_WAIT,      "-----", "-----", "---210"},
    {"MPI_Barrier",          RT_MPI_BARRIER,   "-----", "-----", "0-----"},
    {"MPI_Bcast",            RT_MPI_BCAST,     "012--", "012--", "43----"},
    {"MPI_Reduce",           RT_MPI_REDUCE,    "023--", "123--", "654---"},
    {"MPI_Allreduce",        RT_MPI_ALLREDUCE, "023--", "123--", "5-4---"},
    {"MPI_Gather",           RT_MPI_GATHER,    "012--", "345--", "76----"},
    {"MPI_Scatter",          RT_MPI_SCATTER,   "012--", "345--", "76----"},
    {"MPI_Allgather",        RT_MPI_ALLGATHER, "012--", "345--", "6-----"},
};
// clang-format on

// `shape` is `p` for a pointer, `i` for an `int`, and `h` for a handle, which may be either.
static ir_inst *argument(ad_context *ad, const ir_inst *call, char digit, char shape) {
  if (digit == '-') return NULL;
  const unsigned index = (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
  LLVMTypeRef type = index + 1 < call->count ? call->operands[index]->type : NULL;
  if (!(type == ad->pointer && shape != 'i') && !(type == ad->i32 && shape != 'p'))
    AD_REFUSE(ad, call->origin,
              "'%s' isn't declared as in MPICH's mpi.h or Open MPI's; compile with one of those",
              value_name(ad_callee_of(call)));
  return call->operands[index];
}

static mpi_buffer read_buffer(ad_context *ad, const ir_inst *call, const char *digits) {
  return (mpi_buffer){argument(ad, call, digits[0], 'p'), argument(ad, call, digits[1], 'i'),
                      argument(ad, call, digits[2], 'h'), argument(ad, call, digits[3], 'i'),
                      argument(ad, call, digits[4], 'i'), false};
}

static const mpi_routine *routine_of(const ir_inst *inst) {
  if (inst->op != IR_OPAQUE || inst->kind != AD_CALLS_EXTERNAL || inst->external->kind != AD_INACTIVE ||
      inst->flags & IR_NO_RETURN)
    return NULL;
  const char *name = value_name(ad_callee_of(inst));
  for (size_t i = 0; name[0] == 'M' && i < COUNT_OF(routines); i++)
    if (strcmp(routines[i].name, name) == 0) return &routines[i];
  return NULL;
}

mpi_call mpi_read_call(ad_context *ad, ir_inst *inst) {
  const mpi_routine *routine = routine_of(inst);
  if (!routine) return (mpi_call){0};
  const char *rest = routine->rest;
  mpi_call call = {.inst = inst,
                   .routine = routine,
                   .sent = read_buffer(ad, inst, routine->sent),
                   .received = read_buffer(ad, inst, routine->received),
                   .communicator = argument(ad, inst, rest[0], 'h'),
                   .root = argument(ad, inst, rest[1], 'i'),
                   .operation = argument(ad, inst, rest[2], 'h'),
                   .status = argument(ad, inst, rest[3], 'p'),
                   .requests = argument(ad, inst, rest[4], 'p'),
                   .request_count = argument(ad, inst, rest[5], 'i')};
  call.sent.for_each_rank = routine->pattern == RT_MPI_SCATTER;
  call.received.for_each_rank = routine->pattern == RT_MPI_GATHER || routine->pattern == RT_MPI_ALLGATHER;
  return call;
}

bool mpi_completes_unseen(const ir_inst *inst) {
  static const char *const names[] = {"MPI_Test",         "MPI_Testany", "MPI_Testall",
                                      "MPI_Testsome",     "MPI_Waitany", "MPI_Waitsome",
                                      "MPI_Request_free", "MPI_Cancel",  "MPI_Request_get_status"};
  LLVMValueRef callee = inst->op == IR_OPAQUE && !(inst->flags & IR_NO_RETURN) ? ad_callee_of(inst) : NULL;
  for (size_t i = 0; callee && i < COUNT_OF(names); i++)
    if (strcmp(names[i], value_name(callee)) == 0) return true;
  return false;
}
