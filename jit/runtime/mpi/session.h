// What the files of MPI's runtime share. base/abi/mpi.h has what generated code calls.
#ifndef JIT_RUNTIME_MPI_SESSION_H
#define JIT_RUNTIME_MPI_SESSION_H

#include "base/abi/checkpoints.h"
#include "base/abi/mpi.h"

#include <stdbool.h>

typedef union {
  int fields[8]; // room for either library's
  uint64_t alignment;
} messages_status;

// What a datatype is made of. Each may also have what comes before it.
typedef enum { MESSAGES_OF_NEITHER, MESSAGES_OF_BYTES, MESSAGES_OF_FLOATS } messages_contents;

// A derivative message announces one of the program's messages, or carries its derivative, or both.
enum { MESSAGES_ANNOUNCES = 1, MESSAGES_CARRIES = 2 };

typedef struct derivative_message {
  struct derivative_message *next;
  rt_handle request;
  size_t bytes; // of the derivatives, which there may be none of
  struct messages_header {
    uint64_t number, checksum, size; // of the program's message
    uint32_t width, facts;
    uint16_t reverse, purposes, contents, scalar;
  } header;
  char derivatives[];
} derivative_message;

// The messages of floats with one tag, to and from one rank. MPI keeps them in order, so both ends count
// alike.
typedef struct {
  int peer, tag;
  uint64_t sent, received;
  derivative_message *early; // those that came before they were wanted, oldest first
} messages_envelope;

enum { MESSAGES_VOTES = 6 }; // the words that the ranks compare before a collective

// One of the program's communicators, and a copy of it in which no receive of the program's can match.
typedef struct {
  rt_mpi mpi;
  rt_handle copy;
  int rank, size, is_inter;
  _Atomic size_t holders; // the communicator, and the tapes that may replay
  void *envelopes;        // a tree
  unsigned votes[MESSAGES_VOTES];
  bool is_abandoned; // an operation on it never ended, and may still write to it
} messages_channel;

// Besides the facts of the analysis.
enum { MESSAGES_LOST = 4, MESSAGES_FAILED = 8 };

// The derivatives of what a rank contributes to a step, or gets from it.
typedef struct {
  char *shadow; // null for zeros, or for nowhere
  size_t bytes; // of the primal
  unsigned facts;
} messages_part;

struct rt_mpi_step {
  void (*apply)(rt_mpi_session *, const rt_mpi_step *);
  rt_mpi_step *next;
  messages_channel *channel;
  const char *place;
  messages_part in, out;
  size_t scalar; // 4 or 8, or 0 for a derived datatype
  messages_contents contents;
  // Of a collective.
  rt_mpi_pattern pattern;
  int root;
  // Of a pair.
  int peer, tag;
  const char *start; // null if the message may have gaps
  rt_handle request;
  bool has_arrived;
  messages_envelope *envelope; // null if the message is empty, or is bytes at both ends
  uint64_t number, checksum;
};

struct rt_mpi_session {
  const rt_mpi *mpi;
  size_t width;
  bool reverse, replays;
  struct messages_hold *holds;
  rt_mpi_step *pending; // the receives that await their wait, as they were posted
  rt_mpi_step *spare;
  const char *place, *failure;
  messages_status status;
};

// Logs what communication has shown, or in a repeated step of a checkpointed loop fills it in.
#define MESSAGES_LOG(value) adjit_rt_step_result(0, (char *)&(value), sizeof(value))

// session.c
rt_mpi_session *messages_session(void);
rt_mpi_session *messages_session_for(const rt_mpi_call *); // null if the call is to be ignored
rt_mpi_step *messages_new_step(rt_mpi_session *, const rt_mpi_call *);
rt_mpi_step *messages_finish(rt_mpi_session *, rt_mpi_step *); // applies it, or returns it for the replay
void messages_clear_output(rt_mpi_session *, const rt_mpi_step *);
void messages_discard(rt_mpi_session *, rt_mpi_step *);
// The rank goes on to the end of the entry, so that no other waits for it in vain.
void messages_fail_later(rt_mpi_session *, const char *place, const char *failure);
void messages_check(int code); // of one of the runtime's own calls
// MPI can't tell whether another rank is in a derivative, so only time shows that it isn't. A wait starts
// with a `deadline` of 0, and lasts `seconds` unless the environment says otherwise.
bool messages_is_overdue(double *deadline, int seconds);
enum { MESSAGES_PATIENCE = 600, MESSAGES_GRACE = 10 }; // for another rank, and for what it has sent already
_Noreturn void messages_give_up(const char *place, const char *awaited); // `place` may be null
void *messages_allocate(size_t bytes);
rt_handle messages_handle_at(const rt_mpi *, const void *handles, size_t index);

// channels.c
messages_channel *messages_find_channel(const rt_mpi *, rt_handle communicator); // null if it has none yet
messages_channel *messages_channel_of(rt_mpi_session *, rt_handle communicator);
// Waits for a collective of the runtime's own.
void messages_complete(messages_channel *, rt_handle request, const char *place, const char *awaited);
messages_envelope *messages_envelope_of(messages_channel *, int peer, int tag);

// messages.c
derivative_message *messages_create(size_t bytes);
void messages_post(const rt_mpi_step *, derivative_message *); // never waits, and frees it in the end
derivative_message *messages_collect(const rt_mpi_session *, const rt_mpi_step *);
// Takes the announcement of a message that has arrived. If it has none, the result has no purposes.
struct messages_header messages_take_announcement(const rt_mpi_step *, bool waits);
// Whether the next announcement of floats, if it has come, fits what the step has received.
bool messages_floats_may_match(const rt_mpi_step *);
void messages_flush(const rt_mpi *);

// datatypes.c
messages_contents messages_contents_of(const rt_mpi *, rt_handle type);
bool messages_is_derived(const rt_mpi *, rt_handle type);
// Describes `blocks` times the buffer's count of elements, from block `first` on, and sets `scalar`.
messages_part messages_part_of(const rt_mpi *, const rt_mpi_buffer *, size_t width, int first, int blocks,
                               size_t *scalar);
// For a datatype that has no derivative: fails later if the buffer has one.
void messages_check_untyped(rt_mpi_session *, const char *place, messages_part in, messages_part out);
void messages_add(char *to, const char *from, size_t bytes, size_t scalar);

extern const char messages_lost[], messages_unlike[], messages_unlike_types[], messages_failed_elsewhere[];

#endif
