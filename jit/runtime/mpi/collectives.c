// A collective is a linear map from what the ranks put in to what they get out. Tangents take the same
// collective, and adjoints its transpose. The ranks first tell each other what they know of their buffers, so
// that all make the same choice.
#include "jit/runtime/mpi/session.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
  NOT_A_SUM = MESSAGES_FAILED << 1,
  UNLIKE_TYPES = NOT_A_SUM << 1,
  REDUCE_SCATTER = RT_MPI_ALLGATHER + 1,
  COUNT_OF_PATTERNS
};

static const char unlike_calls[] =
    "the other ranks, which must all make this collective in a derivative, and with floats";

// How many blocks a rank puts in or gets out.
typedef enum { ONE, ONE_AT_ROOT, ALL, ALL_AT_ROOT } extent;
static const struct {
  extent in, out;
  int transpose;
} patterns[] = {[RT_MPI_BCAST] = {ONE_AT_ROOT, ONE, RT_MPI_REDUCE},
                [RT_MPI_REDUCE] = {ONE, ONE_AT_ROOT, RT_MPI_BCAST},
                [RT_MPI_ALLREDUCE] = {ONE, ONE, RT_MPI_ALLREDUCE},
                [RT_MPI_GATHER] = {ONE, ALL_AT_ROOT, RT_MPI_SCATTER},
                [RT_MPI_SCATTER] = {ALL_AT_ROOT, ONE, RT_MPI_GATHER},
                [RT_MPI_ALLGATHER] = {ONE, ALL, REDUCE_SCATTER}};

static int blocks_of(const rt_mpi_step *step, extent e) {
  if ((e == ONE_AT_ROOT || e == ALL_AT_ROOT) && step->channel->rank != step->root) return 0;
  return e >= ALL ? step->channel->size : 1;
}

static size_t block_bytes(const rt_mpi_step *step) {
  return patterns[step->pattern].in == ONE ? step->in.bytes : step->out.bytes;
}

static int run_pattern(const rt_mpi_step *step, int pattern, const char *from, char *to, size_t bytes) {
  const rt_mpi *mpi = &step->channel->mpi;
  const rt_handle copy = step->channel->copy,
                  type = mpi->numbers[step->scalar == sizeof(float) ? RT_MPI_FLOAT : RT_MPI_DOUBLE];
  const int count = (int)(bytes / step->scalar), root = step->root;
  switch (pattern) {
  case RT_MPI_BCAST:
    if (step->channel->rank == root) memcpy(to, from, bytes);
    return mpi->Bcast(to, count, type, root, copy);
  case RT_MPI_REDUCE: return mpi->Reduce(from, to, count, type, mpi->sum, root, copy);
  case RT_MPI_ALLREDUCE: return mpi->Allreduce(from, to, count, type, mpi->sum, copy);
  case RT_MPI_GATHER: return mpi->Gather(from, count, type, to, count, type, root, copy);
  case RT_MPI_SCATTER: return mpi->Scatter(from, count, type, to, count, type, root, copy);
  case RT_MPI_ALLGATHER: return mpi->Allgather(from, count, type, to, count, type, copy);
  default: return mpi->Reduce_scatter_block(from, to, count, type, mpi->sum, copy);
  }
}

// Through copies, as the two parts may be one. A rank that has failed puts in NaNs.
static void apply_collective(rt_mpi_session *s, const rt_mpi_step *step) {
  const messages_part from = s->reverse ? step->out : step->in, to = s->reverse ? step->in : step->out;
  const size_t given = from.bytes * s->width, taken = to.bytes * s->width;
  char *copies = messages_allocate(given + taken);
  if (from.shadow) memcpy(copies, from.shadow, given);
  if (s->failure) memset(copies, UCHAR_MAX, given);
  messages_clear_output(s, step);
  const int code = run_pattern(step, s->reverse ? patterns[step->pattern].transpose : (int)step->pattern,
                               copies, copies + given, block_bytes(step) * s->width);
  if (to.shadow) messages_add(to.shadow, copies + given, taken, step->scalar);
  free(copies);
  messages_check(code);
}

// In place, a rank's one block is in its other buffer. Sets the step's scalar and contents.
static messages_part find_part(rt_mpi_session *s, rt_mpi_step *step, const rt_mpi_call *call, bool in) {
  const extent own = in ? patterns[step->pattern].in : patterns[step->pattern].out,
               other = in ? patterns[step->pattern].out : patterns[step->pattern].in;
  const int blocks = blocks_of(step, own);
  if (!blocks) return (messages_part){0};
  const rt_mpi_buffer *buffer = in ? &call->sent : &call->received;
  const bool in_place = (uintptr_t)buffer->start == s->mpi->in_place;
  if (in_place) buffer = in ? &call->received : &call->sent;
  const int first = in_place && other >= ALL ? step->channel->rank : 0;
  size_t scalar = 0;
  messages_part part = messages_part_of(s->mpi, buffer, s->width, first, blocks, &scalar);
  if (!scalar)
    messages_check_untyped(s, step->place, in ? part : (messages_part){0}, in ? (messages_part){0} : part);
  if (!scalar) part.shadow = NULL;
  step->scalar |= scalar;
  const messages_contents contents = messages_contents_of(s->mpi, buffer->type);
  if (contents > step->contents) step->contents = contents;
  // Bytes may be passed on, so nothing tells whether they are used.
  if (!in && contents == MESSAGES_OF_BYTES) part.facts |= RT_MPI_USEFUL | UNLIKE_TYPES;
  return part;
}

// The union of all ranks' facts. A rank that has only derived datatypes learns the scalar from the others.
static unsigned agree(rt_mpi_session *s, rt_mpi_step *step, bool sums) {
  unsigned facts =
      (step->in.facts & RT_MPI_ACTIVE) | (step->out.facts & (RT_MPI_USEFUL | MESSAGES_LOST | UNLIKE_TYPES));
  if (facts & RT_MPI_ACTIVE && !step->in.shadow) facts |= MESSAGES_LOST;
  facts |= (s->failure ? MESSAGES_FAILED : 0) | (sums ? 0 : NOT_A_SUM);
  const unsigned kind = ((unsigned)s->width << 1) | s->reverse;
  const unsigned call =
      (unsigned)((((block_bytes(step) * step->channel->size) + step->root) * COUNT_OF_PATTERNS) +
                 step->pattern);
  unsigned *all = step->channel->votes;
  memcpy(all, (unsigned[MESSAGES_VOTES]){facts, (unsigned)step->scalar, kind, ~kind, call, ~call},
         sizeof step->channel->votes);
  rt_handle request = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): MPI_IN_PLACE is a number
  messages_check(s->mpi->Iallreduce((void *)s->mpi->in_place, all, sizeof step->channel->votes, s->mpi->byte,
                                    s->mpi->bitwise_or, step->channel->copy, &request));
  messages_complete(step->channel, request, step->place, unlike_calls);
  step->scalar = all[1];
  if (step->scalar == (sizeof(float) | sizeof(double))) all[0] |= UNLIKE_TYPES;
  if (all[4] & all[5]) messages_give_up(step->place, unlike_calls);
  if (!(all[2] & all[3])) return all[0];
  messages_fail_later(s, step->place, messages_unlike);
  return MESSAGES_FAILED;
}

static const char *fault_of(unsigned facts) {
  if (facts & MESSAGES_FAILED) return messages_failed_elsewhere;
  if (!(facts & RT_MPI_ACTIVE) || !(facts & RT_MPI_USEFUL)) return NULL;
  if (facts & UNLIKE_TYPES) return messages_unlike_types;
  if (facts & NOT_A_SUM)
    return "it reduces active values by another operation than MPI_SUM; gather them and reduce them in plain "
           "code, or apply adjit_stop_gradient";
  return facts & MESSAGES_LOST ? messages_lost : NULL;
}

// Returns whether the step has anything to do.
static bool plan_collective(rt_mpi_session *s, rt_mpi_step *step, const rt_mpi_call *call) {
  if (step->channel->is_inter && call->optional) return false;
  if (step->channel->is_inter)
    adjit_rt_fail(
        ADJIT_NOT_DIFFERENTIABLE,
        "an MPI collective on an intercommunicator has no derivative; merge it with MPI_Intercomm_merge");
  step->in = find_part(s, step, call, true);
  step->out = find_part(s, step, call, false);
  if (!block_bytes(step) || !step->contents || (step->contents == MESSAGES_OF_BYTES && call->alone))
    return false;
  if (step->contents == MESSAGES_OF_FLOATS && block_bytes(step) * s->width > INT_MAX)
    adjit_rt_fail(ADJIT_LIMIT,
                  "the derivative of an MPI collective's block has 2 GiB or more; split the call");
  unsigned facts =
      adjit_rt_step_repeats() ? 0 : agree(s, step, !call->operation || call->operation == s->mpi->sum);
  MESSAGES_LOG(facts), MESSAGES_LOG(step->scalar);
  const char *fault = fault_of(facts);
  if (fault) messages_fail_later(s, step->place, fault);
  step->apply =
      !fault && facts & RT_MPI_ACTIVE && facts & RT_MPI_USEFUL ? apply_collective : messages_clear_output;
  return true;
}

rt_mpi_step *adjit_rt_mpi_collective(const rt_mpi_call *call) {
  rt_mpi_session *s = messages_session_for(call);
  if (!s) return NULL;
  rt_mpi_step *step = messages_new_step(s, call);
  step->pattern = (rt_mpi_pattern)call->pattern;
  step->root = (int)call->root;
  if (step->pattern != RT_MPI_BARRIER && plan_collective(s, step, call)) return messages_finish(s, step);
  messages_discard(s, step);
  return NULL;
}
