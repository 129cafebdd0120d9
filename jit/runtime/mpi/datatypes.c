// What a datatype and a count make of a buffer's shadow.
#include "jit/runtime/mpi/session.h"

#include <stdlib.h>
#include <string.h>

static size_t scalar_bytes(const rt_mpi *mpi, rt_handle type) {
#define X(mpich, symbol, scalar, element) scalar,
  static const size_t scalars[RT_MPI_NUMBER_COUNT] = {RT_MPI_NUMBERS(X)};
#undef X
  for (size_t i = 0; i < RT_MPI_NUMBER_COUNT; i++)
    if (mpi->numbers[i] == type) return scalars[i];
  return 0;
}

// The arguments that made a datatype. A predefined one has no others among them.
typedef struct {
  int integers, addresses, types, combiner;
} type_envelope;

static type_envelope type_envelope_of(const rt_mpi *mpi, rt_handle type) {
  type_envelope r = {0};
  messages_check(mpi->Type_get_envelope(type, &r.integers, &r.addresses, &r.types, &r.combiner));
  return r;
}

bool messages_is_derived(const rt_mpi *mpi, rt_handle type) {
  return !scalar_bytes(mpi, type) && type_envelope_of(mpi, type).types;
}

// A derived datatype may match a plain one at the other end, which expects a derivative.
messages_contents messages_contents_of(const rt_mpi *mpi, rt_handle type) {
  if (scalar_bytes(mpi, type)) return MESSAGES_OF_FLOATS;
  const type_envelope r = type_envelope_of(mpi, type);
  int64_t size = 0;
  messages_check(mpi->Type_size_x(type, &size));
  if (!r.types) return size == 1 && type != mpi->boolean ? MESSAGES_OF_BYTES : MESSAGES_OF_NEITHER;
  intptr_t *words = messages_allocate(sizeof *words * ((size_t)r.types + r.addresses + r.integers));
  const int code = mpi->Type_get_contents(type, r.integers, r.addresses, r.types,
                                          (int *)(words + r.types + r.addresses), words + r.types, words);
  messages_contents found = MESSAGES_OF_NEITHER;
  for (int i = 0; !code && i < r.types; i++) {
    rt_handle member = messages_handle_at(mpi, words, (size_t)i);
    const messages_contents own = messages_contents_of(mpi, member);
    if (own > found) found = own;
    if (messages_is_derived(mpi, member)) mpi->Type_free(&member);
  }
  free(words);
  messages_check(code);
  return found;
}

messages_part messages_part_of(const rt_mpi *mpi, const rt_mpi_buffer *buffer, size_t width, int first,
                               int blocks, size_t *scalar) {
  int64_t element = 0;
  messages_check(mpi->Type_size_x(buffer->type, &element));
  const size_t block = buffer->count > 0 ? (size_t)(element * buffer->count) : 0;
  messages_part part = {.bytes = block * (size_t)blocks};
  *scalar = scalar_bytes(mpi, buffer->type);
  if (!part.bytes) return part;
  // From MPI_BOTTOM, a datatype may lead anywhere.
  part.facts = buffer->start ? (unsigned)buffer->facts : RT_MPI_ACTIVE | RT_MPI_USEFUL;
  if (buffer->shadow) part.shadow = buffer->shadow + (block * (size_t)first * width);
  if (part.facts & RT_MPI_USEFUL && (!part.shadow || !*scalar)) part.facts |= MESSAGES_LOST;
  return part;
}

static size_t blocks_received(const rt_mpi *mpi, rt_mpi_pattern pattern, rt_handle communicator,
                              int64_t root) {
  int rank = 0, size = 1;
  if (pattern == RT_MPI_REDUCE || pattern == RT_MPI_GATHER) {
    messages_check(mpi->Comm_rank(communicator, &rank));
    if (rank != root) return 0;
  }
  if (pattern == RT_MPI_GATHER || pattern == RT_MPI_ALLGATHER)
    messages_check(mpi->Comm_size(communicator, &size));
  return (size_t)size;
}

size_t adjit_rt_mpi_bytes_written(const rt_mpi *mpi, int64_t output, const char *start, int64_t count,
                                  rt_handle type, int64_t pattern, rt_handle communicator, int64_t root) {
  const size_t status_bytes = mpi->handle_bytes == sizeof(int) ? 20 : 24; // MPICH's, or Open MPI's
  if (count <= 0) return 0;
  if (output == RT_MPI_REQUESTS) return (size_t)count * mpi->handle_bytes;
  if (output == RT_MPI_STATUSES)
    return (uintptr_t)start == mpi->status_ignore ? 0 : (size_t)count * status_bytes;
  const size_t blocks = (uintptr_t)start == mpi->in_place
                            ? 0
                            : blocks_received(mpi, (rt_mpi_pattern)pattern, communicator, root);
  if (!blocks) return 0;
  if (messages_is_derived(mpi, type) || (output == RT_MPI_AWAITED && !scalar_bytes(mpi, type))) {
    adjit_rt_step_obstacle(
        "the tape would pass its limit, and a loop can't be checkpointed: MPI receives a derived "
        "datatype, or MPI_Irecv what isn't floats; use a plain datatype, or MPI_Recv",
        true);
    return 0;
  }
  int64_t element = 0;
  messages_check(mpi->Type_size_x(type, &element));
  return blocks * (size_t)(count * element);
}

void messages_check_untyped(rt_mpi_session *s, const char *place, messages_part in, messages_part out) {
  if (in.facts & RT_MPI_ACTIVE || (out.facts & RT_MPI_ACTIVE && out.facts & RT_MPI_USEFUL))
    messages_fail_later(s, place,
                        "its buffer holds active values, and its datatype has no derivative; use MPI_DOUBLE "
                        "or MPI_FLOAT, on a contiguous copy if need be");
}

void messages_add(char *to, const char *from, size_t bytes, size_t scalar) {
  typedef double __attribute__((aligned(1))) any_double;
  typedef float __attribute__((aligned(1))) any_float;
  if (scalar == sizeof(double))
    for (size_t i = 0; i < bytes / scalar; i++) ((any_double *)to)[i] += ((const any_double *)from)[i];
  else
    for (size_t i = 0; i < bytes / scalar; i++) ((any_float *)to)[i] += ((const any_float *)from)[i];
}
