// A channel is an attribute of its communicator, so it is made once, and is never mistaken for that of a
// later communicator with the same handle.
#include "jit/runtime/mpi/session.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

struct messages_hold {
  struct messages_hold *next;
  messages_channel *channel;
};

static void free_envelope(void *item) {
  messages_envelope *envelope = item;
  while (envelope->early) {
    derivative_message *next = envelope->early->next;
    free(envelope->early);
    envelope->early = next;
  }
  free(envelope);
}

// A tape may outlive MPI.
static void release_channel(void *block, size_t size, size_t alignment) {
  (void)size, (void)alignment;
  messages_channel *channel = block;
  if (--channel->holders) return;
  int finalised = 1;
  channel->mpi.Finalized(&finalised);
  if (!finalised) channel->mpi.Comm_free(&channel->copy);
  tdestroy(channel->envelopes, free_envelope);
  free(channel);
}

static int forget_channel(rt_handle communicator, int key, void *channel, void *unused) {
  (void)communicator, (void)key, (void)unused;
  release_channel(channel, 0, 0);
  return 0;
}

static int decline_copy(rt_handle communicator, int key, void *unused, void *channel, void *copy,
                        int *copied) {
  (void)communicator, (void)key, (void)unused, (void)channel, (void)copy;
  return *copied = 0;
}

static int channel_key(const rt_mpi *mpi) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static bool exists;
  static int key;
  pthread_mutex_lock(&lock);
  const int code = exists ? 0 : mpi->Comm_create_keyval(decline_copy, forget_channel, &key, NULL);
  exists = !code;
  pthread_mutex_unlock(&lock);
  messages_check(code);
  return key;
}

void messages_complete(messages_channel *channel, rt_handle request, const char *place, const char *awaited) {
  double deadline = 0;
  for (int done = 0;;) {
    messages_check(channel->mpi.Test(&request, &done, &(messages_status){0}));
    if (done) return;
    if (!messages_is_overdue(&deadline, MESSAGES_PATIENCE)) continue;
    channel->is_abandoned = true;
    channel->holders++;
    messages_give_up(place, awaited);
  }
}

static messages_channel *new_channel(const rt_mpi *mpi, rt_handle communicator, int key) {
  messages_channel first = {.mpi = *mpi, .holders = 1};
  messages_check(mpi->Comm_rank(communicator, &first.rank));
  messages_check(mpi->Comm_size(communicator, &first.size));
  messages_check(mpi->Comm_test_inter(communicator, &first.is_inter));
  messages_channel *channel = messages_allocate(sizeof first);
  *channel = first;
  messages_check(mpi->Comm_set_attr(communicator, key, channel));
  rt_handle request = 0;
  messages_check(mpi->Comm_idup(communicator, &channel->copy, &request));
  messages_complete(
      channel, request, NULL,
      "a communicator's other ranks, which at its first use must all be in derivatives that move floats");
  return channel;
}

// The function may free the communicator before the replay.
static void hold_channel(rt_mpi_session *s, messages_channel *channel) {
  for (const struct messages_hold *hold = s->holds; hold; hold = hold->next)
    if (hold->channel == channel) return;
  if (adjit_rt_step_may_repeat())
    adjit_rt_step_obstacle(
        "the tape would pass its limit, and a loop can't be checkpointed: a later step is the "
        "first to use a communicator; call MPI_Barrier on it before the loop",
        false);
  struct messages_hold *hold = adjit_rt_grow(sizeof *hold);
  adjit_rt_free_later(channel, release_channel, 0, 0);
  channel->holders++;
  *hold = (struct messages_hold){s->holds, channel};
  s->holds = hold;
}

messages_channel *messages_find_channel(const rt_mpi *mpi, rt_handle communicator) {
  messages_channel *channel = NULL;
  int found = 0;
  messages_check(mpi->Comm_get_attr(communicator, channel_key(mpi), (void *)&channel, &found));
  return found ? channel : NULL;
}

messages_channel *messages_channel_of(rt_mpi_session *s, rt_handle communicator) {
  messages_channel *channel = messages_find_channel(s->mpi, communicator);
  if (!channel) channel = new_channel(s->mpi, communicator, channel_key(s->mpi));
  if (channel->is_abandoned)
    adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE,
                  "an earlier derivative has waited in vain on this MPI communicator; use a new one");
  hold_channel(s, channel);
  return channel;
}

void adjit_rt_mpi_join(rt_handle communicator) {
  rt_mpi_session *s = messages_session();
  int started = 0, finalised = 0;
  messages_check(s->mpi->Initialized(&started));
  messages_check(s->mpi->Finalized(&finalised));
  if (started && !finalised && communicator && communicator != s->mpi->comm_null)
    messages_channel_of(s, communicator);
}

static int compare_envelopes(const void *first, const void *second) {
  const messages_envelope *a = first, *b = second;
  return a->peer != b->peer ? a->peer - b->peer : a->tag - b->tag;
}

messages_envelope *messages_envelope_of(messages_channel *channel, int peer, int tag) {
  const messages_envelope wanted = {.peer = peer, .tag = tag};
  messages_envelope **known = (messages_envelope **)tfind(&wanted, &channel->envelopes, compare_envelopes);
  if (known) return *known;
  messages_envelope *envelope = messages_allocate(sizeof wanted);
  *envelope = wanted;
  if (tsearch(envelope, &channel->envelopes, compare_envelopes)) return envelope;
  free(envelope);
  adjit_rt_fail(ADJIT_OUT_OF_MEMORY, "there is no memory left to count messages");
}
