// Carries derivatives between two ranks. A derivative message is a copy, so its sender never waits. Its
// receiver asks for it by number, since a rank may wait for the program's messages in another order than they
// were sent in.
#include "jit/runtime/mpi/session.h"

#include <limits.h>
#include <stdlib.h>

static _Thread_local struct {
  derivative_message *oldest, *newest;
} outbox;

derivative_message *messages_create(size_t bytes) {
  if (bytes > INT_MAX - sizeof(struct messages_header))
    adjit_rt_fail(ADJIT_LIMIT, "the derivative of an MPI message has 2 GiB or more; send it in pieces");
  derivative_message *message = messages_allocate(sizeof *message + bytes);
  message->bytes = bytes;
  return message;
}

static void free_delivered(const rt_mpi *mpi) {
  for (derivative_message *message = outbox.oldest; message; message = outbox.oldest) {
    int delivered = 0;
    messages_check(mpi->Test(&message->request, &delivered, &(messages_status){0}));
    if (!delivered) return;
    outbox.oldest = message->next;
    free(message);
  }
}

void messages_flush(const rt_mpi *mpi) {
  for (double deadline = 0; outbox.oldest; free_delivered(mpi)) {
    if (!messages_is_overdue(&deadline, MESSAGES_PATIENCE)) continue;
    outbox.oldest = NULL; // MPI may still read them
    messages_give_up(NULL, "another rank to take a message's derivative; floats that a derivative sends must "
                           "be received by one");
  }
}

void messages_post(const rt_mpi_step *step, derivative_message *message) {
  const rt_mpi *mpi = &step->channel->mpi;
  const int code = mpi->Isend(&message->header, (int)(sizeof message->header + message->bytes), mpi->byte,
                              step->peer, step->tag, step->channel->copy, &message->request);
  if (code)
    free(message);
  else
    outbox.newest = *(outbox.oldest ? &outbox.newest->next : &outbox.oldest) = message;
  messages_check(code);
  free_delivered(mpi);
}

// Waits for up to `seconds`, which may be 0.
static bool receive_message(const rt_mpi_step *step, derivative_message **to, int seconds) {
  const rt_mpi *mpi = &step->channel->mpi;
  messages_status status;
  int64_t bytes = 0;
  double deadline = 0;
  for (int found = 0; !found;) {
    messages_check(mpi->Iprobe(step->peer, step->tag, step->channel->copy, &found, &status));
    if (!found && (!seconds || messages_is_overdue(&deadline, seconds))) return false;
  }
  messages_check(mpi->Get_elements_x(&status, mpi->byte, &bytes));
  *to = messages_create((size_t)bytes - sizeof(struct messages_header));
  messages_check(
      mpi->Recv(&(*to)->header, (int)bytes, mpi->byte, step->peer, step->tag, step->channel->copy, &status));
  return true;
}

derivative_message *messages_collect(const rt_mpi_session *s, const rt_mpi_step *step) {
  for (derivative_message **link = &step->envelope->early;; link = &(*link)->next) {
    if (!*link && !receive_message(step, link, MESSAGES_PATIENCE))
      messages_give_up(step->place, "its message's derivative; floats that a derivative sends must be "
                                    "received by one, which is replayed");
    derivative_message *message = *link;
    if (!(message->header.purposes & MESSAGES_CARRIES) || message->header.number != step->number ||
        message->header.reverse != s->reverse)
      continue;
    *link = message->next;
    return message;
  }
}

static bool describes(const struct messages_header *header, const rt_mpi_step *step) {
  return header->size == step->out.bytes &&
         (!header->checksum || !step->checksum || header->checksum == step->checksum);
}

bool messages_floats_may_match(const rt_mpi_step *step) {
  for (derivative_message **link = &step->envelope->early; *link || receive_message(step, link, 0);
       link = &(*link)->next) {
    const struct messages_header *header = &(*link)->header;
    if (header->purposes & MESSAGES_ANNOUNCES && header->contents == MESSAGES_OF_FLOATS)
      return describes(header, step);
  }
  return false;
}

// Bytes may be received outside any derivative, so an announcement of other bytes is stale. They may be sent
// from outside too, so their receiver can't wait. An announcement leaves before its message, and is there by
// now.
struct messages_header messages_take_announcement(const rt_mpi_step *step, bool waits) {
  for (derivative_message **link = &step->envelope->early;
       *link || receive_message(step, link, waits ? MESSAGES_GRACE : 0);) {
    derivative_message *message = *link;
    const struct messages_header header = message->header;
    const bool announces = header.purposes & MESSAGES_ANNOUNCES,
               of_floats = header.contents == MESSAGES_OF_FLOATS, matches = describes(&header, step);
    if (announces && of_floats && !matches && step->contents != MESSAGES_OF_FLOATS) break;
    message->header.purposes &= MESSAGES_CARRIES;
    if (message->header.purposes) {
      link = &message->next;
    } else {
      *link = message->next;
      free(message);
    }
    if (announces && (matches || of_floats)) return header;
  }
  return (struct messages_header){0};
}
