// Sends and receives. A tangent leaves before its message does, and is collected once that has arrived. An
// adjoint leaves where the message had arrived, and is collected where it was sent. So a rank waits only for
// what the program's own order has put before it, and no buffering or lack of it can make a deadlock.
//
// Each message of floats or bytes is announced as it is sent, since its ends may differ in their datatypes.
#include "jit/runtime/mpi/session.h"

#include <stdlib.h>
#include <string.h>

// Tells when the two ends have counted differently. It is never 0, which stands for unknown.
static uint64_t checksum_of(const char *start, size_t bytes) {
  uint64_t sum = bytes, sum_of_sums = 0;
  for (size_t at = 0; at + sizeof(uint32_t) <= bytes; at += sizeof(uint32_t)) {
    uint32_t word = 0;
    memcpy(&word, start + at, sizeof word);
    sum_of_sums += sum += word;
  }
  return ((sum_of_sums + (sum << 32)) << 1) | 1;
}

static void post_part(const rt_mpi_session *s, const rt_mpi_step *step, messages_part part,
                      unsigned purposes) {
  if (!(purposes & MESSAGES_CARRIES)) part.shadow = NULL;
  derivative_message *message = messages_create(part.shadow ? part.bytes * s->width : 0);
  message->header = (struct messages_header){.number = step->number,
                                             .checksum = step->checksum,
                                             .size = part.bytes,
                                             .width = (uint32_t)s->width,
                                             .reverse = s->reverse,
                                             .purposes = (uint16_t)purposes,
                                             .contents = (uint16_t)step->contents,
                                             .scalar = (uint16_t)step->scalar,
                                             .facts = part.facts | (s->failure ? MESSAGES_FAILED : 0)};
  if (part.shadow) memcpy(message->derivatives, part.shadow, message->bytes);
  messages_post(step, message);
}

static const char *fault_in(const rt_mpi_session *s, const rt_mpi_step *step,
                            const derivative_message *message) {
  const struct messages_header *header = &message->header;
  const unsigned sender = s->reverse ? step->in.facts : header->facts,
                 receiver = s->reverse ? header->facts : step->out.facts;
  const size_t bytes = (step->in.bytes + step->out.bytes) * s->width;
  if (header->facts & MESSAGES_FAILED) return messages_failed_elsewhere;
  if (header->width != s->width) return messages_unlike;
  if ((message->bytes && message->bytes != bytes) ||
      (header->checksum && step->checksum && header->checksum != step->checksum))
    return "its derivative is that of another message; a message of floats that a derivative sends must be "
           "received by one, and the other way round";
  return sender & RT_MPI_ACTIVE && receiver & MESSAGES_LOST ? messages_lost : NULL;
}

// Adds what the other end sent.
static void collect_part(rt_mpi_session *s, const rt_mpi_step *step, messages_part part) {
  derivative_message *message = messages_collect(s, step);
  const char *fault = fault_in(s, step, message);
  if (fault) messages_fail_later(s, step->place, fault);
  if (!fault && part.shadow) messages_add(part.shadow, message->derivatives, message->bytes, step->scalar);
  free(message);
}

static void apply_send(rt_mpi_session *s, const rt_mpi_step *step) {
  if (s->reverse)
    collect_part(s, step, step->in);
  else
    post_part(s, step, step->in, MESSAGES_CARRIES | (s->replays ? 0 : MESSAGES_ANNOUNCES));
}

static void apply_receive(rt_mpi_session *s, const rt_mpi_step *step) {
  if (s->reverse) post_part(s, step, step->out, MESSAGES_CARRIES);
  messages_clear_output(s, step);
  if (!s->reverse) collect_part(s, step, step->out);
}

// Null if no derivative can go with the message.
static rt_mpi_step *start_pair(const rt_mpi_call *call, bool sends) {
  rt_mpi_session *s = messages_session_for(call);
  const rt_mpi_buffer *buffer = sends ? &call->sent : &call->received;
  if (!s || buffer->peer == (int64_t)s->mpi->proc_null || buffer->count <= 0) return NULL;
  size_t scalar = 0;
  messages_part parts[2] = {0}, *part = &parts[!sends];
  *part = messages_part_of(s->mpi, buffer, s->width, 0, 1, &scalar);
  if (!scalar) messages_check_untyped(s, call->place, parts[0], parts[1]);
  const messages_contents contents = messages_contents_of(s->mpi, buffer->type);
  if (!part->bytes || !contents) return NULL;
  if (!scalar) part->shadow = NULL;
  rt_mpi_step *step = messages_new_step(s, call);
  step->apply = sends ? apply_send : apply_receive;
  step->in = parts[0], step->out = parts[1], step->scalar = scalar, step->contents = contents;
  step->start = messages_is_derived(s->mpi, buffer->type) ? NULL : buffer->start;
  step->peer = (int)buffer->peer, step->tag = (int)buffer->tag;
  return step;
}

rt_mpi_step *adjit_rt_mpi_send(const rt_mpi_call *call) {
  rt_mpi_step *step = start_pair(call, true);
  if (!step) return NULL;
  rt_mpi_session *s = messages_session();
  const bool is_new = !adjit_rt_step_repeats();
  if (is_new && step->start) step->checksum = checksum_of(step->start, step->in.bytes);
  if (is_new && (s->replays || step->contents == MESSAGES_OF_BYTES))
    post_part(s, step, step->in, MESSAGES_ANNOUNCES);
  if (step->contents == MESSAGES_OF_BYTES) {
    messages_discard(s, step);
    return NULL;
  }
  step->envelope = messages_envelope_of(step->channel, step->peer, step->tag);
  if (is_new) step->number = step->envelope->sent++;
  MESSAGES_LOG(step->number), MESSAGES_LOG(step->checksum);
  return messages_finish(s, step);
}

rt_mpi_step *adjit_rt_mpi_expect(const rt_mpi_call *call) { return start_pair(call, false); }

void *adjit_rt_mpi_status(void *given) {
  rt_mpi_session *s = adjit_rt_tape()->messages;
  return s && (uintptr_t)given == s->mpi->status_ignore ? &s->status : given;
}

static void await_arrival(rt_mpi_session *, rt_mpi_step *);

static bool could_match(const rt_mpi *mpi, const rt_mpi_step *receive, const rt_mpi_step *message) {
  return receive->channel == message->channel &&
         (receive->peer == message->peer || receive->peer == (int)mpi->any_source) &&
         (receive->tag == message->tag || receive->tag == (int)mpi->any_tag);
}

// The sender would wait for an adjoint, or this rank for a tangent, that the other's mode never sends.
static void decline(rt_mpi_session *s, rt_mpi_step *step) {
  messages_fail_later(s, step->place, messages_unlike);
  step->apply = messages_clear_output;
  rt_mpi_session opposite = *s;
  opposite.reverse = true;
  if (!s->reverse) post_part(&opposite, step, (messages_part){0}, MESSAGES_CARRIES);
}

// Floats that fit an announcement of bytes and a later one of floats may be either message, as the bytes may
// have been received outside any derivative. They are taken for the floats, whose sender awaits an answer.
static struct messages_header find_sender(rt_mpi_session *s, const rt_mpi_step *step, bool waits) {
  struct messages_header sender = messages_take_announcement(step, waits);
  while (waits && sender.contents == MESSAGES_OF_BYTES && messages_floats_may_match(step)) {
    messages_fail_later(s, step->place,
                        "bytes and then floats with the same bits were sent with one tag, and it can't tell "
                        "which it has received; give the bytes a tag of their own");
    sender = messages_take_announcement(step, waits);
  }
  return sender;
}

// What is sent as bytes is constant, or its sender has failed.
static void meet_sender(rt_mpi_session *s, rt_mpi_step *step) {
  static const char unannounced[] =
      "it receives floats that were sent as integers, or by code that is in no derivative; send them as "
      "floats from a derivative, or receive them outside one";
  const bool waits = step->contents == MESSAGES_OF_FLOATS && s->failure != unannounced;
  const struct messages_header sender = find_sender(s, step, waits);
  if (waits && !sender.purposes) messages_fail_later(s, step->place, unannounced);
  if (sender.contents != MESSAGES_OF_FLOATS) {
    if (sender.facts & RT_MPI_ACTIVE) messages_fail_later(s, step->place, messages_failed_elsewhere);
    step->apply = messages_clear_output;
    if (step->contents == MESSAGES_OF_BYTES) step->envelope = NULL;
    return;
  }
  step->number = step->envelope->received++;
  const bool unlike =
      step->contents == MESSAGES_OF_BYTES || (sender.scalar && step->scalar && sender.scalar != step->scalar);
  if (unlike && sender.facts & RT_MPI_ACTIVE) messages_fail_later(s, step->place, messages_unlike_types);
  if (sender.reverse != s->reverse) decline(s, step);
}

// Receives get an envelope's messages in the order in which they were posted. An earlier one that could have
// had this message has been matched already, so waiting for it holds nothing up.
static void note_arrival(rt_mpi_session *s, rt_mpi_step *step, const void *status) {
  const int *fields = (const int *)status + s->mpi->source_field;
  int64_t bytes = 0;
  messages_check(s->mpi->Get_elements_x(status, s->mpi->byte, &bytes));
  step->has_arrived = true;
  step->peer = fields[0], step->tag = fields[1], step->out.bytes = (size_t)bytes;
  if (!bytes) return;
  for (rt_mpi_step *earlier = s->pending; earlier && earlier != step; earlier = earlier->next)
    if (could_match(s->mpi, earlier, step)) await_arrival(s, earlier);
  step->envelope = messages_envelope_of(step->channel, step->peer, step->tag);
  if (step->start) step->checksum = checksum_of(step->start, step->out.bytes);
  meet_sender(s, step);
}

// Leaves the request for the program's own wait.
static void await_arrival(rt_mpi_session *s, rt_mpi_step *step) {
  if (step->has_arrived || adjit_rt_step_repeats()) return;
  messages_status status;
  for (int done = 0; !done;) messages_check(s->mpi->Request_get_status(step->request, &done, &status));
  note_arrival(s, step, &status);
}

static rt_mpi_step *finish_receive(rt_mpi_session *s, rt_mpi_step *step) {
  step->next = NULL;
  MESSAGES_LOG(step->peer), MESSAGES_LOG(step->tag), MESSAGES_LOG(step->out.bytes), MESSAGES_LOG(step->apply);
  MESSAGES_LOG(step->number), MESSAGES_LOG(step->checksum);
  bool has_envelope = step->envelope;
  MESSAGES_LOG(has_envelope);
  if (has_envelope && !step->envelope)
    step->envelope = messages_envelope_of(step->channel, step->peer, step->tag);
  if (step->envelope) return messages_finish(s, step);
  messages_discard(s, step);
  return NULL;
}

rt_mpi_step *adjit_rt_mpi_received(rt_mpi_step *step, const void *status) {
  if (!step) return NULL;
  rt_mpi_session *s = messages_session();
  if (!adjit_rt_step_repeats()) note_arrival(s, step, status);
  return finish_receive(s, step);
}

void adjit_rt_mpi_posted(rt_mpi_step *step, const char *request) {
  if (!step) return;
  rt_mpi_session *s = messages_session();
  step->request = messages_handle_at(s->mpi, request, 0);
  rt_mpi_step **link = &s->pending;
  while (*link) link = &(*link)->next;
  *link = step;
  adjit_rt_step_count_receives(1);
}

// Null for the request of a send, or of a receive that has no derivative.
static rt_mpi_step *complete_request(rt_mpi_session *s, rt_handle request) {
  rt_mpi_step **link = &s->pending;
  while (*link && (*link)->request != request) link = &(*link)->next;
  rt_mpi_step *step = *link;
  if (!step) return NULL;
  await_arrival(s, step);
  *link = step->next;
  adjit_rt_step_count_receives(-1);
  MESSAGES_LOG(step->out.bytes);
  if (step->start) adjit_rt_step_result(0, (char *)step->start, step->out.bytes);
  return finish_receive(s, step);
}

rt_mpi_step *adjit_rt_mpi_wait(int64_t count, const char *requests) {
  rt_mpi_session *s = adjit_rt_tape()->messages;
  rt_mpi_step *all = NULL;
  for (int64_t i = 0; s && s->pending && i < count; i++) {
    rt_mpi_step *step = complete_request(s, messages_handle_at(s->mpi, requests, (size_t)i));
    if (!step) continue;
    step->next = all;
    all = step;
  }
  return all;
}
