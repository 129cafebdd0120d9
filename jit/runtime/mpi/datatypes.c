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
