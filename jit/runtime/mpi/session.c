// The state of one entry's communication, which lives on its tape.
#include "jit/runtime/mpi/session.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char messages_lost[] =
    "active values are received into constant memory, or through a derived datatype, "
    "and are used; give that memory a shadow, and receive MPI_DOUBLE or MPI_FLOAT";
const char messages_unlike[] = "the ranks' derivatives differ in their direction or their width";
const char messages_unlike_types[] =
    "active values are sent and received with unlike datatypes; use MPI_DOUBLE, or MPI_FLOAT, at both ends";
const char messages_failed_elsewhere[] = "the derivative has failed on another rank";

rt_mpi_session *adjit_rt_mpi_open(const rt_mpi *mpi, int32_t width, int32_t reverse, int32_t replays) {
  rt_mpi_session *s = adjit_rt_grow(sizeof *s);
  *s = (rt_mpi_session){.mpi = mpi, .width = (size_t)width, .reverse = reverse, .replays = replays};
  return adjit_rt_tape()->messages = s;
}

rt_mpi_session *messages_session(void) {
  rt_mpi_session *s = adjit_rt_tape()->messages;
  if (!s)
    adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE,
                  "it communicates through MPI within a parallel region; move that out of the region");
  return s;
}

// Bytes may go anywhere, even from a parallel region or to a rank that is in no derivative.
rt_mpi_session *messages_session_for(const rt_mpi_call *call) {
  if (!call->optional) return messages_session();
  rt_mpi_session *s = adjit_rt_tape()->messages;
  return s && call->communicator && call->communicator != s->mpi->comm_null &&
                 messages_find_channel(s->mpi, call->communicator)
             ? s
             : NULL;
}

void adjit_rt_mpi_close(void) {
  rt_mpi_session *s = messages_session();
  const rt_mpi_step *step = s->pending;
  while (step && step->contents != MESSAGES_OF_FLOATS) step = step->next;
  if (!step) return;
  messages_fail_later(s, step->place, "the function returns before it has waited for this receive");
  adjit_rt_mpi_settle(s);
}

void adjit_rt_mpi_settle(rt_mpi_session *s) {
  messages_flush(s->mpi);
  if (!s->failure) return;
  char message[1024];
  if (snprintf(message, sizeof message, "%s: %s", s->place, s->failure) < 0) message[0] = '\0';
  adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE, message);
}

void messages_fail_later(rt_mpi_session *s, const char *place, const char *failure) {
  if (s->failure) return;
  s->place = place;
  s->failure = failure;
}

void messages_check(int code) {
  if (code) adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE, "MPI returned an error for the exchange of a derivative");
}

bool messages_is_overdue(double *deadline, int seconds) {
  struct timespec now = {0};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const double time = (double)now.tv_sec + (1e-9 * (double)now.tv_nsec);
  if (*deadline == 0) {
    const char *text = secure_getenv("ADJIT_MPI_TIMEOUT");
    const double limit = text ? strtod(text, NULL) : seconds;
    *deadline = limit > 0 ? time + limit : INFINITY;
  }
  return time > *deadline;
}

void messages_give_up(const char *place, const char *awaited) {
  char message[1024];
  if (snprintf(
          message, sizeof message,
          "%s has waited in vain for %s; if another rank is only slow, set ADJIT_MPI_TIMEOUT to more seconds",
          place ? place : "MPI", awaited) < 0)
    message[0] = '\0';
  adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE, message);
}

void *messages_allocate(size_t bytes) {
  void *block = calloc(1, bytes + !bytes);
  if (!block) adjit_rt_fail(ADJIT_OUT_OF_MEMORY, "there is no memory left for a derivative's messages");
  return block;
}

rt_handle messages_handle_at(const rt_mpi *mpi, const void *handles, size_t index) {
  rt_handle handle = 0;
  memcpy(&handle, (const char *)handles + (index * mpi->handle_bytes), mpi->handle_bytes);
  return handle;
}

rt_mpi_step *messages_new_step(rt_mpi_session *s, const rt_mpi_call *call) {
  rt_mpi_step *step = s->spare ? s->spare : adjit_rt_grow(sizeof *step);
  if (s->spare) s->spare = step->next;
  *step = (rt_mpi_step){.channel = messages_channel_of(s, call->communicator), .place = call->place};
  return step;
}

void messages_clear_output(rt_mpi_session *s, const rt_mpi_step *step) {
  if (step->out.shadow) memset(step->out.shadow, 0, step->out.bytes * s->width);
}

// The tape of a step that may be repeated is given back.
void messages_discard(rt_mpi_session *s, rt_mpi_step *step) {
  if (adjit_rt_step_may_repeat()) return;
  step->next = s->spare;
  s->spare = step;
}

rt_mpi_step *messages_finish(rt_mpi_session *s, rt_mpi_step *step) {
  if (s->replays) return step;
  step->apply(s, step);
  messages_discard(s, step);
  return NULL;
}

void adjit_rt_mpi_replay(const rt_mpi_step *step) {
  for (; step; step = step->next) step->apply(messages_session(), step);
}
