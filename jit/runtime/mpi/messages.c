// Carries derivatives between two ranks. A letter is a copy, so its sender never waits. Its receiver asks for
// it by number, since a rank may wait for messages in another order than they were sent in.
#include "jit/runtime/mpi/session.h"

#include <limits.h>
#include <stdlib.h>

static _Thread_local struct {
  messages_letter *oldest, *newest;
} outbox;

messages_letter *messages_new_letter(size_t bytes) {
  if (bytes > INT_MAX - sizeof(struct messages_header))
    adjit_rt_fail(ADJIT_LIMIT, "the derivative of an MPI message has 2 GiB or more; send it in pieces");
  messages_letter *letter = messages_allocate(sizeof *letter + bytes);
  letter->bytes = bytes;
  return letter;
}

static void free_delivered(const rt_mpi *mpi) {
  for (messages_letter *letter = outbox.oldest; letter; letter = outbox.oldest) {
    int delivered = 0;
    messages_check(mpi->Test(&letter->request, &delivered, &(messages_status){0}));
    if (!delivered) return;
    outbox.oldest = letter->next;
    free(letter);
  }
}

void messages_flush(const rt_mpi *mpi) {
  while (outbox.oldest) free_delivered(mpi);
}

void messages_post(const rt_mpi_step *step, messages_letter *letter) {
  const rt_mpi *mpi = &step->channel->mpi;
  const int code = mpi->Isend(&letter->header, (int)(sizeof letter->header + letter->bytes), mpi->byte,
                              step->peer, step->tag, step->channel->copy, &letter->request);
  if (code)
    free(letter);
  else
    outbox.newest = *(outbox.oldest ? &outbox.newest->next : &outbox.oldest) = letter;
  messages_check(code);
  free_delivered(mpi);
}

static void receive_letter(const rt_mpi_step *step, messages_letter **to) {
  const rt_mpi *mpi = &step->channel->mpi;
  messages_status status;
  int64_t bytes = 0;
  messages_check(mpi->Probe(step->peer, step->tag, step->channel->copy, &status));
  messages_check(mpi->Get_elements_x(&status, mpi->byte, &bytes));
  *to = messages_new_letter((size_t)bytes - sizeof(struct messages_header));
  messages_check(
      mpi->Recv(&(*to)->header, (int)bytes, mpi->byte, step->peer, step->tag, step->channel->copy, &status));
}

messages_letter *messages_collect(const rt_mpi_session *s, const rt_mpi_step *step) {
  for (messages_letter **link = &step->envelope->early;; link = &(*link)->next) {
    if (!*link) receive_letter(step, link);
    messages_letter *letter = *link;
    if (!(letter->header.purposes & MESSAGES_CARRIES) || letter->header.number != step->number ||
        letter->header.reverse != s->reverse)
      continue;
    *link = letter->next;
    return letter;
  }
}

static bool has_letter(const rt_mpi_step *step) {
  int found = 0;
  messages_check(
      step->channel->mpi.Iprobe(step->peer, step->tag, step->channel->copy, &found, &(messages_status){0}));
  return found;
}

// Bytes may be received outside any derivative, so an announcement of other bytes is stale. They may be sent
// from outside too, so their receiver can't wait. An announcement leaves before its message, and is there by
// now.
struct messages_header messages_take_announcement(const rt_mpi_step *step) {
  const bool waits = step->contents == MESSAGES_OF_FLOATS;
  for (messages_letter **link = &step->envelope->early; *link || waits || has_letter(step);) {
    if (!*link) receive_letter(step, link);
    messages_letter *letter = *link;
    const struct messages_header header = letter->header;
    const bool announces = header.purposes & MESSAGES_ANNOUNCES,
               of_floats = header.contents == MESSAGES_OF_FLOATS,
               matches = header.size == step->out.bytes &&
                         (!header.checksum || !step->checksum || header.checksum == step->checksum);
    if (announces && of_floats && !matches && !waits) break;
    letter->header.purposes &= MESSAGES_CARRIES;
    if (letter->header.purposes) {
      link = &letter->next;
    } else {
      *link = letter->next;
      free(letter);
    }
    if (announces && (matches || of_floats)) return header;
  }
  return (struct messages_header){0};
}
