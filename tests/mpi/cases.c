// The functions that main.c differentiates. They are compiled natively too, for the differences.
#include "cases.h"

#include <complex.h>
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CASE(name) void name(const double *x, double *y, __attribute__((unused)) double *data)

// The host sets these.
extern MPI_Datatype every_other;
extern MPI_Op maximum;
extern MPI_Comm unused_communicator;
extern MPI_Request forgotten; // and waits for this one

static int rank(void) {
  int own = 0;
  MPI_Comm_rank(WORLD, &own);
  return own;
}
static int next(void) { return (rank() + 1) % RANKS; }
static int previous(void) { return (rank() + RANKS - 1) % RANKS; }

static void bend(double *to, const double *from, int count) {
  for (int i = 0; i < count; i++) to[i] = sin(from[i]) * from[(i + 1) % count];
}

// Every rank sends first, which works only because the messages are buffered.
CASE(sends_that_rely_on_buffering) {
  double a[N], b[N];
  bend(a, x, N);
  for (int round = 0; round < 2; round++) {
    MPI_Send(a, N, MPI_DOUBLE, next(), 7, WORLD);
    MPI_Recv(b, N, MPI_DOUBLE, previous(), 7, WORLD, IGNORE);
    bend(a, b, N);
  }
  bend(y, a, N);
}

// Too long to be buffered. Rank 0's receive waits for what its send leads to.
CASE(long_messages_round_a_ring) {
  enum { LONG = 20000 };
  double *out = malloc(2 * sizeof(double[LONG])), *in = out + LONG;
  for (int i = 0; i < LONG; i++) out[i] = x[i % N] * x[0];
  if (rank() == 0) {
    MPI_Sendrecv(out, LONG, MPI_DOUBLE, next(), 0, in, LONG, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  } else {
    MPI_Recv(in, LONG, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
    for (int i = 0; i < LONG; i++) out[i] *= in[i];
    MPI_Ssend(out, LONG, MPI_DOUBLE, next(), 0, WORLD);
  }
  for (int i = 0; i < LONG; i++) y[i % N] += in[i] / LONG;
  free(out);
}

CASE(ends_of_a_line_keep_their_buffers) {
  const int left = rank() ? rank() - 1 : MPI_PROC_NULL, right = next() ? next() : MPI_PROC_NULL;
  MPI_Request requests[3] = {MPI_REQUEST_NULL};
  bend(y, x, N);
  MPI_Sendrecv(x, 2, MPI_DOUBLE, right, 0, y, 2, MPI_DOUBLE, left, 0, WORLD, IGNORE);
  MPI_Irecv(y + 2, 2, MPI_DOUBLE, right, 1, WORLD, &requests[1]);
  MPI_Isend(y, 2, MPI_DOUBLE, left, 1, WORLD, &requests[2]);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  MPI_Sendrecv_replace(y + 3, 3, MPI_DOUBLE, right, 2, left, 2, WORLD, IGNORE);
}

// All three messages have one envelope, and the first two have equal values.
CASE(waits_in_another_order_than_the_receives) {
  double out[3] = {x[0] - data[0], 2 * (x[1] - data[1]), x[2]}, in[3];
  MPI_Request sends[3], first, second;
  MPI_Irecv(&in[0], 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first);
  MPI_Irecv(&in[1], 1, MPI_DOUBLE, previous(), 4, WORLD, &second);
  for (int i = 0; i < 3; i++) MPI_Isend(&out[i], 1, MPI_DOUBLE, next(), 4, WORLD, &sends[i]);
  MPI_Recv(&in[2], 1, MPI_DOUBLE, previous(), MPI_ANY_TAG, WORLD, IGNORE);
  MPI_Wait(rank() ? &second : &first, IGNORE);
  MPI_Wait(rank() ? &first : &second, IGNORE);
  MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 3; i++) y[i] = exp(in[i]) * x[i];
}

// The workers' replays start while rank 0 still has receives to make that match anything.
CASE(wildcards_and_short_messages) {
  double in[N];
  if (rank()) {
    bend(in, x, N);
    MPI_Send(in, 0, MPI_DOUBLE, 0, 0, WORLD);
    MPI_Send(in, rank() + 1, MPI_DOUBLE, 0, 10 * rank(), WORLD);
    MPI_Recv(y, N, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
    return;
  }
  for (int message = 0; message < 2 * (RANKS - 1); message++) {
    MPI_Status status;
    int count = 0;
    bend(in, x, N);
    MPI_Recv(in, N, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    for (int i = 0; i < N; i++) y[i] += in[i] * in[i] * (status.MPI_TAG + count + status.MPI_SOURCE);
    if (count) MPI_Send(in + 1, 3, MPI_DOUBLE, status.MPI_SOURCE, 0, WORLD);
  }
}

CASE(integers_among_the_numbers) {
  struct {
    int count;
    double values[N];
  } out = {rank() + 2, {0}}, in = {0};
  long total = rank();
  MPI_Request requests[4];
  bend(out.values, x, N);
  MPI_Irecv(&in.count, 1, MPI_INT, previous(), 0, WORLD, &requests[0]);
  MPI_Irecv(in.values, N, MPI_DOUBLE, previous(), 0, WORLD, &requests[1]);
  MPI_Isend(&out.count, 1, MPI_INT, next(), 0, WORLD, &requests[2]);
  MPI_Isend(out.values, out.count, MPI_DOUBLE, next(), 0, WORLD, &requests[3]);
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_LONG, MPI_MAX, WORLD);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  MPI_Barrier(WORLD);
  for (int i = 0; i < in.count; i++) y[i] = in.values[i] * x[i] * (double)total;
}

// Constants overwrite active values, an active message goes unused, and a pair is half active.
CASE(ends_that_differ_in_activity) {
  double unused[2], *half = malloc(sizeof(double[256]));
  half[0] = 2, half[1] = x[0] * x[1];
  bend(y, x, N);
  MPI_Sendrecv(data, 2, MPI_DOUBLE, next(), 0, y, 2, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  MPI_Sendrecv(x, 2, MPI_DOUBLE, next(), 0, unused, 2, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  MPI_Sendrecv(half, 2, MPI_DOUBLE, next(), 0, y + 2, 2, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  MPI_Sendrecv(rank() ? x : data, 1, MPI_DOUBLE, next(), 0, y + 4, 1, MPI_DOUBLE, previous(), 0, WORLD,
               IGNORE);
  free(half);
}

// Two of these see no active value. Rank 2 takes no part at all.
__attribute__((noinline)) void expect(void *buffer, int count, MPI_Datatype type, MPI_Request *request) {
  MPI_Irecv(buffer, count, type, !rank(), 0, WORLD, request);
}
__attribute__((noinline)) void finish(MPI_Request *request) { MPI_Wait(request, IGNORE); }
__attribute__((noinline)) void send_constant(void) {
  MPI_Send(&(double){3}, 1, MPI_DOUBLE, !rank(), 0, WORLD);
}
CASE(calls_that_only_communicate) {
  MPI_Request requests[2];
  double in[N];
  if (rank() == 2) return;
  expect(in, N - 1, MPI_DOUBLE, &requests[0]);
  expect(in + N - 1, 1, MPI_DOUBLE, &requests[1]);
  MPI_Send(x, N - 1, MPI_DOUBLE, !rank(), 0, WORLD);
  send_constant();
  for (int i = 0; i < 2; i++) finish(&requests[i]);
  bend(y, in, N);
}

// Rank 0's adjoints are all zero as it enters the loop, whose sum could be fused or checkpointed.
CASE(loops_that_are_never_skipped) {
  double sum = 0, in = 0;
  for (int i = 0; i < 17 + (data[0] > 9); i++) {
    const double out = x[i % N] * x[0];
    MPI_Sendrecv(&out, 1, MPI_DOUBLE, next(), i, &in, 1, MPI_DOUBLE, previous(), i, WORLD, IGNORE);
    sum += in * in;
  }
  if (rank()) y[0] = sum;
}

static void exchange_ends(double *u) {
  double *ends = malloc(2 * sizeof *ends), in = 0;
  MPI_Request requests[2];
  ends[0] = u[N - 1] * u[0];
  MPI_Irecv(ends + 1, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 3, WORLD, &requests[0]);
  MPI_Isend(ends, 1, MPI_DOUBLE, next(), 3, WORLD, &requests[1]);
  MPI_Sendrecv(u + 1, 1, MPI_DOUBLE, previous(), 4, &in, 1, MPI_DOUBLE, next(), 4, WORLD, IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  u[0] += 1e-2 * sin(ends[1] + in);
  free(ends);
}

// The ranks' tapes differ, and so do the steps that they repeat.
CASE(checkpointed_steps) {
  double u[N], force[N], t = 0;
  bend(u, x, N);
  for (int step = 0; step < 100 + (data[0] > 9); step++) {
    exchange_ends(u);
    for (int k = 0; k < 40 + (20 * rank()); k++) {
      bend(force, u, N);
      for (int i = 0; i < N; i++) u[i] -= 1e-4 * force[i];
    }
    double size = u[2] * u[2];
    MPI_Allreduce(MPI_IN_PLACE, &size, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    t += 1e-2 / (1 + size);
  }
  for (int i = 0; i < N; i++) y[i] = u[i] * t;
}

CASE(collectives) {
  double a[N], b[N], c[N];
  bend(a, x, N);
  MPI_Bcast(a, 4, MPI_DOUBLE, 1, WORLD);
  bend(b, a, N);
  MPI_Reduce(x, b, 3, MPI_DOUBLE, MPI_SUM, 2, WORLD);
  MPI_Allreduce(b, c, N, MPI_DOUBLE, MPI_SUM, WORLD);
  for (int i = 0; i < N; i++) c[i] = sin(c[i]) * x[i];
  MPI_Gather(c, 2, MPI_DOUBLE, rank() ? NULL : a, rank() ? 0 : 2, rank() ? MPI_DATATYPE_NULL : MPI_DOUBLE, 0,
             WORLD);
  bend(b, a, N);
  MPI_Scatter(b, 2, MPI_DOUBLE, c + 1, 2, MPI_DOUBLE, 0, WORLD);
  MPI_Allgather(c + 2, 2, MPI_DOUBLE, y, 2, MPI_DOUBLE, WORLD);
}

CASE(collectives_in_place) {
  const bool root = rank() == 1;
  double a[N], b[N];
  bend(a, x, N);
  MPI_Reduce(root ? MPI_IN_PLACE : a, root ? a : NULL, 5, MPI_DOUBLE, MPI_SUM, 1, WORLD);
  bend(b, a, N);
  MPI_Gather(root ? MPI_IN_PLACE : a, 2, MPI_DOUBLE, b, 2, MPI_DOUBLE, 1, WORLD);
  bend(a, b, N);
  MPI_Scatter(a, 2, MPI_DOUBLE, root ? MPI_IN_PLACE : b + 3, 2, MPI_DOUBLE, 1, WORLD);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, b, 2, MPI_DOUBLE, WORLD);
  for (int i = 0; i < N; i++) y[i] = a[i] + (b[i] * x[i]);
  MPI_Allreduce(MPI_IN_PLACE, y, 4, MPI_DOUBLE, MPI_SUM, WORLD);
}

CASE(floats_and_complex_numbers) {
  float out[3], in[3];
  double complex z = x[3] + (x[4] * I), sum = 0;
  for (int i = 0; i < 3; i++) out[i] = (float)(x[i] * x[5]);
  MPI_Sendrecv(out, 3, MPI_FLOAT, next(), 0, in, 3, MPI_FLOAT, previous(), 0, WORLD, IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, in, 2, MPI_FLOAT, MPI_SUM, WORLD);
  MPI_Allreduce(&z, &sum, 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, WORLD);
  for (int i = 0; i < 3; i++) y[i] = in[i] * x[i];
  y[3] = creal(sum) * x[0], y[4] = cimag(sum) * x[1];
}

// It is freed before the replay.
CASE(a_communicator_of_its_own) {
  MPI_Comm half;
  MPI_Comm_split(WORLD, rank() % 2, -rank(), &half);
  MPI_Allreduce(x, y, N, MPI_DOUBLE, MPI_SUM, half);
  MPI_Bcast(y, 2, MPI_DOUBLE, 0, half);
  MPI_Comm_free(&half);
  for (int i = 0; i < N; i++) y[i] *= x[i];
}

// None of these needs a rule: the values are constant, or only decide a branch.
CASE(anything_goes_without_a_derivative) {
  double greatest = 0, worst = 0, size = fabs(x[0]), gathered[N];
  MPI_Bcast(data + 4, 2, MPI_DOUBLE, 0, WORLD);
  MPI_Allreduce(data, &greatest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  MPI_Allreduce(&size, &worst, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  for (int i = 0; i < N; i++) y[i] = x[i] * greatest * data[5] * (worst < 9 ? 2 : 3);
  MPI_Sendrecv(data, 1, every_other, next(), 0, y, 2, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  MPI_Gather(data, 1, every_other, gathered, 2, MPI_DOUBLE, 0, WORLD);
  if (!rank()) y[5] *= gathered[3];
}

// Its communicator is new to every run. Rank 2 starts with integers, which come after rank 0's numbers.
typedef struct {
  MPI_Comm ranks;
  MPI_Request request;
  int count;
  double *values;
} domain;
__attribute__((noinline)) void relay(domain *d) {
  if (rank() == 0) MPI_Isend(d->values, d->count, MPI_DOUBLE, 1, 0, d->ranks, &d->request);
  if (rank() == 1) MPI_Irecv(d->values + 1, d->count, MPI_DOUBLE, 0, 0, d->ranks, &d->request);
  if (rank() == 0) MPI_Send(&d->count, 1, MPI_INT, 2, 0, d->ranks);
  if (rank() == 2) MPI_Recv(&d->count, 1, MPI_INT, 0, 0, d->ranks, IGNORE);
  MPI_Wait(&d->request, IGNORE);
}
CASE(a_communicator_in_a_struct) {
  domain d = {.request = MPI_REQUEST_NULL, .count = 3 + rank(), .values = malloc(sizeof(double[N]))};
  MPI_Comm_dup(WORLD, &d.ranks);
  bend(d.values, x, N);
  relay(&d);
  bend(y, d.values, d.count);
  MPI_Comm_free(&d.ranks);
  free(d.values);
}

// A replay that read these buffers again would see what the later messages left there.
CASE(messages_overwrite_what_the_replay_needs) {
  const int count = N - (data[0] > 9);
  double *a = calloc(count, sizeof *a);
  for (int i = 0; i < count; i++) a[i] = x[i] * x[i];
  for (int i = 0; i < count; i++) y[i] = a[i] * a[(i + 1) % count] * data[i];
  MPI_Request request;
  MPI_Irecv(a, count, MPI_DOUBLE, previous(), 0, WORLD, &request);
  MPI_Send(y, count, MPI_DOUBLE, next(), 0, WORLD);
  MPI_Wait(&request, IGNORE);
  MPI_Bcast(data, count, MPI_DOUBLE, 1, WORLD);
  for (int i = 0; i < count; i++) y[i] += a[i] * y[i] * data[i];
  MPI_Allreduce(MPI_IN_PLACE, y, count, MPI_DOUBLE, MPI_SUM, WORLD);
  free(a);
}

static double kept[N];
CASE(through_a_variable) {
  MPI_Sendrecv(x, N, MPI_DOUBLE, next(), 0, kept, N, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  bend(y, kept, N);
}

// Constants go as bytes and arrive as numbers, or the other way round, between active messages of their
// envelope.
CASE(constants_with_unlike_datatypes) {
  enum { LONG = 3000 };
  static const double constants[LONG] = {2, 3};
  double unused[LONG];
  char packed[sizeof(double[2])];
  double got = 0;
  int bytes = 0;
  MPI_Request requests[3];
  bend(y, x, N);
  MPI_Pack(constants, 2, MPI_DOUBLE, packed, sizeof packed, &bytes, WORLD);
  MPI_Sendrecv(packed, bytes, MPI_PACKED, next(), 0, y, 2, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  MPI_Irecv(&got, sizeof got, MPI_CHAR, previous(), 0, WORLD, &requests[0]);
  MPI_Irecv(unused, LONG, MPI_DOUBLE, previous(), 0, WORLD, &requests[1]);
  MPI_Irecv(y + 2, 1, MPI_DOUBLE, previous(), 0, WORLD, &requests[2]);
  MPI_Send(constants + 1, 1, MPI_DOUBLE, next(), 0, WORLD);
  MPI_Send(constants, sizeof constants, MPI_BYTE, next(), 0, WORLD);
  MPI_Send(x, 1, MPI_DOUBLE, next(), 0, WORLD);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  if (rank())
    MPI_Bcast(y + 3, 2, MPI_DOUBLE, 0, WORLD);
  else
    MPI_Bcast(packed, bytes, MPI_PACKED, 0, WORLD);
  for (int i = 0; i < N; i++) y[i] *= got * x[i];
}

// The profiling interface stands for code that is in no derivative.
CASE(bytes_to_and_from_other_code) {
  char text[3][5] = {""};
  MPI_Request request;
  MPI_Send("one", 4, MPI_CHAR, next(), 0, WORLD);
  PMPI_Recv(text[0], 5, MPI_CHAR, previous(), 0, WORLD, IGNORE);
  PMPI_Send("four", 5, MPI_CHAR, next(), 0, WORLD);
  MPI_Recv(text[1], 5, MPI_CHAR, previous(), 0, WORLD, IGNORE);
  MPI_Irecv(text[2], 5, MPI_CHAR, previous(), 0, WORLD, &request);
  MPI_Send("ten", 4, MPI_CHAR, next(), 0, WORLD);
  for (int done = 0; !done;) MPI_Test(&request, &done, IGNORE);
  if (rank())
    MPI_Bcast(text[2], 1, MPI_CHAR, 0, WORLD);
  else
    PMPI_Bcast(text[2], 1, MPI_CHAR, 0, WORLD);
  MPI_Sendrecv(x, N, MPI_DOUBLE, next(), 0, y, N, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  MPI_Bcast(y + 1, 1, MPI_DOUBLE, 0, WORLD);
  y[0] *= text[0][0] - text[1][0] + text[2][0];
}

CASE(numbers_received_as_bytes) {
  double got = 0;
  if (rank() == 0) MPI_Send(x, 1, MPI_DOUBLE, 1, 0, WORLD);
  if (rank() == 1) MPI_Recv(&got, sizeof got, MPI_BYTE, 0, 0, WORLD, IGNORE);
  y[0] = got * x[0];
}
// PMPI's receive stands for one in no derivative.
CASE(numbers_after_the_same_bytes) {
  char bytes[sizeof *x];
  MPI_Send(&(int64_t){0}, sizeof bytes, MPI_BYTE, next(), 0, WORLD);
  PMPI_Recv(bytes, sizeof bytes, MPI_BYTE, previous(), 0, WORLD, IGNORE);
  const double zero = x[0] - data[0];
  MPI_Sendrecv(&zero, 1, MPI_DOUBLE, next(), 0, y, 1, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
}
CASE(doubles_received_as_floats) {
  float got[2];
  MPI_Sendrecv(x, 1, MPI_DOUBLE, next(), 0, got, 2, MPI_FLOAT, previous(), 0, WORLD, IGNORE);
  y[0] = got[1];
}
CASE(numbers_broadcast_to_bytes) {
  double own = x[0], got = 0;
  if (rank())
    MPI_Bcast(&got, sizeof got, MPI_BYTE, 0, WORLD);
  else
    MPI_Bcast(&own, 1, MPI_DOUBLE, 0, WORLD);
  y[0] = got * own;
}
CASE(numbers_received_as_integers) {
  double got = 0;
  MPI_Sendrecv(x, 1, MPI_DOUBLE, next(), 0, &got, 1, MPI_INT64_T, previous(), 0, WORLD, IGNORE);
  y[0] = got;
}

// main.c gives these to different ranks.
CASE(only_sends) {
  if (rank() == 0) MPI_Send(x, 1, MPI_DOUBLE, 1, 0, WORLD);
  y[0] = x[0];
}
CASE(sends_on_a_new_communicator) {
  MPI_Send(x, 1, MPI_DOUBLE, 1, 0, unused_communicator);
  y[0] = x[0];
}
CASE(only_broadcasts) {
  y[0] = x[0];
  MPI_Bcast(y, 1, MPI_DOUBLE, 0, unused_communicator);
}
CASE(only_receives_numbers) {
  y[1] = x[1];
  if (rank() == 1) MPI_Recv(y, 1, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
}
CASE(only_receives_bytes) {
  double got = 0;
  if (rank() == 1) MPI_Recv(&got, sizeof got, MPI_BYTE, 0, 0, WORLD, IGNORE);
  y[0] = got * x[0];
}

CASE(a_maximum) { MPI_Allreduce(x, y, N, MPI_DOUBLE, MPI_MAX, WORLD); }
CASE(an_operation_that_the_run_reveals) { MPI_Allreduce(x, y, N, MPI_DOUBLE, maximum, WORLD); }
CASE(no_rule) { MPI_Alltoall(x, 2, MPI_DOUBLE, y, 2, MPI_DOUBLE, WORLD); }
CASE(numbers_as_bytes) { MPI_Allgather(x, 8, MPI_BYTE, y, 8, MPI_BYTE, WORLD); }
CASE(numbers_as_integers) {
  double square = x[0] * x[0];
  MPI_Send(&square, 1, MPI_INT64_T, next(), 0, WORLD);
  y[0] = square;
}
CASE(a_test_for_a_wait) {
  MPI_Request request;
  MPI_Irecv(y, N, MPI_DOUBLE, previous(), 0, WORLD, &request);
  MPI_Send(x, N, MPI_DOUBLE, next(), 0, WORLD);
  for (int done = 0; !done;) MPI_Test(&request, &done, IGNORE);
}
CASE(a_derived_datatype_at_one_end) {
  if (rank() == 0) MPI_Send(x, 1, every_other, 1, 0, WORLD);
  if (rank() == 1) MPI_Recv(y, 2, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
}
CASE(a_derived_datatype_on_one_rank) {
  MPI_Allgather(x, rank() ? 2 : 1, rank() ? MPI_DOUBLE : every_other, y, 2, MPI_DOUBLE, WORLD);
}
CASE(a_message_into_constant_memory) {
  MPI_Sendrecv(x, 1, MPI_DOUBLE, next(), 0, data, 1, MPI_DOUBLE, previous(), 0, WORLD, IGNORE);
  y[0] = data[0];
}
CASE(a_sum_into_constant_memory) {
  MPI_Reduce(x, data, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
  y[0] = data[0];
}

CASE(a_receive_without_a_wait) {
  MPI_Irecv(y, 1, MPI_DOUBLE, previous(), 99, WORLD, &forgotten);
  MPI_Send(x, 0, MPI_DOUBLE, next(), 99, WORLD);
}
// The first message is received where no derivative can see it. In reverse its sender would wait in vain.
CASE(a_message_that_goes_astray) {
  double unseen[2];
  for (int i = 0; i < 2; i++) MPI_Send(x + i, 1, MPI_DOUBLE, next(), 98, WORLD);
  PMPI_Recv(unseen, 1, MPI_DOUBLE, previous(), 98, WORLD, IGNORE);
  MPI_Recv(y, 1, MPI_DOUBLE, previous(), 98, WORLD, IGNORE);
  PMPI_Send(data, 1, MPI_DOUBLE, next(), 98, WORLD); // takes the tangent that is left over
  MPI_Recv(y + 1, 1, MPI_DOUBLE, previous(), 98, WORLD, IGNORE);
}

#define NAMED(own) .name = #own, .function = own
const test_case cases[] = {
    {NAMED(calls_that_only_communicate)}, // first, as the communicator has no copy yet
    {NAMED(sends_that_rely_on_buffering)},
    {NAMED(long_messages_round_a_ring)},
    {NAMED(ends_of_a_line_keep_their_buffers)},
    {NAMED(waits_in_another_order_than_the_receives)},
    {NAMED(wildcards_and_short_messages)},
    {NAMED(integers_among_the_numbers)},
    {NAMED(ends_that_differ_in_activity)},
    {NAMED(loops_that_are_never_skipped)},
    {NAMED(checkpointed_steps), .only_mode = "Reverse", .tape_limit = 300000},
    {NAMED(collectives)},
    {NAMED(collectives_in_place)},
    {NAMED(floats_and_complex_numbers), .step = 1e-2},
    {NAMED(a_communicator_of_its_own)},
    {NAMED(anything_goes_without_a_derivative)},
    {NAMED(a_communicator_in_a_struct)},
    {NAMED(messages_overwrite_what_the_replay_needs)},
    {NAMED(through_a_variable)},
    {NAMED(constants_with_unlike_datatypes)},
    {NAMED(bytes_to_and_from_other_code)},
    {NAMED(numbers_received_as_bytes), .failure = "unlike datatypes"},
    {NAMED(numbers_after_the_same_bytes), .failure = "a tag of their own"},
    {NAMED(doubles_received_as_floats), .failure = "unlike datatypes", .only_mode = "Reverse"},
    {NAMED(numbers_broadcast_to_bytes), .failure = "unlike datatypes", .only_mode = "Reverse"},
    {NAMED(numbers_received_as_integers), .refusal = "which the code uses as floats"},
    {NAMED(a_maximum), .refusal = "'MPI_Allreduce' reduces active values by another operation"},
    {NAMED(no_rule), .refusal = "'MPI_Alltoall'"},
    {NAMED(numbers_as_bytes), .refusal = "its datatype has no derivative"},
    {NAMED(numbers_as_integers), .refusal = "its datatype has no derivative"},
    {NAMED(a_test_for_a_wait), .refusal = "'MPI_Test'"},
    {NAMED(an_operation_that_the_run_reveals), .failure = "another operation than MPI_SUM"},
    {NAMED(a_derived_datatype_at_one_end), .failure = "its datatype has no derivative"},
    {NAMED(a_derived_datatype_on_one_rank), .failure = "its datatype has no derivative"},
    {NAMED(a_message_into_constant_memory), .failure = "received into constant memory"},
    {NAMED(a_sum_into_constant_memory), .failure = "received into constant memory"},
    {NAMED(a_receive_without_a_wait), .failure = "returns before it has waited"},
    {NAMED(a_message_that_goes_astray), .failure = "that of another message", .only_mode = "Forward"},
    {0}};
