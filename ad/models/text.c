// The C library's functions that move text, and the C++ library's that read a number over another.
#define _POSIX_C_SOURCE 200809L // NOLINT: for strnlen
#include "ad/models/model.h"

#define ON_DEMAND(result, name, ...) ON_DEMAND_MODEL_OF(#name, result, name, __VA_ARGS__)

// Returns where the null byte went.
static char *put(char *to, const char *from, size_t length, size_t room) {
  if (length >= room) report_overflow();
  memcpy(to, from, length);
  to[length] = '\0';
  return to + length;
}

static char *append(char *to, const char *from, size_t length, size_t room) {
  const size_t used = strlen(to);
  put(to + used, from, length, used < room ? room - used : 0);
  return to;
}

static char *pad(char *to, const char *from, size_t size, size_t room) {
  const size_t length = strnlen(from, size);
  if (size > room) report_overflow();
  memcpy(to, from, length);
  memset(to + length, 0, size - length);
  return to + length;
}

static char *duplicate(const char *text, size_t length) {
  char *copy = malloc(length + 1);
  if (copy) put(copy, text, length, SIZE_MAX);
  return copy;
}

// With the form that _FORTIFY_SOURCE calls, which is told the room.
#define FORTIFIED(name, body, ...)                                                                           \
  ON_DEMAND(char *, __##name##_chk, __VA_ARGS__, size_t room) { return body; }                               \
  ON_DEMAND(char *, name, __VA_ARGS__) {                                                                     \
    const size_t room = SIZE_MAX;                                                                            \
    return body;                                                                                             \
  }

FORTIFIED(strcpy, (put(to, from, strlen(from), room), to), char *to, const char *from)
FORTIFIED(stpcpy, put(to, from, strlen(from), room), char *to, const char *from)
FORTIFIED(strcat, append(to, from, strlen(from), room), char *to, const char *from)
FORTIFIED(strncat, append(to, from, strnlen(from, size), room), char *to, const char *from, size_t size)
FORTIFIED(strncpy, (pad(to, from, size, room), to), char *to, const char *from, size_t size)
FORTIFIED(stpncpy, pad(to, from, size, room), char *to, const char *from, size_t size)

ON_DEMAND(char *, strdup, const char *text) { return duplicate(text, strlen(text)); }
ON_DEMAND(char *, strndup, const char *text, size_t size) { return duplicate(text, strnlen(text, size)); }

// The library fills a buffer, and the model stores that in the variable, which so loses its derivative. Input
// may leave the variable as it was, so the buffer starts as a NaN that no text gives.
enum { UNREAD = 0xff };

typedef struct {
  const char *end;
  int error;
} parsed;

#define EXTRACTOR(symbol, name, type)                                                                        \
  void *real_##name(void *, type *) __asm__("real." symbol);                                                 \
  ON_DEMAND_MODEL_OF(symbol, void *, name, void *stream, type *variable) {                                   \
    type buffer;                                                                                             \
    memset(&buffer, UNREAD, sizeof buffer);                                                                  \
    real_##name(stream, &buffer);                                                                            \
    if (buffer == buffer) *variable = buffer;                                                                \
    return stream;                                                                                           \
  }

#define READERS(letter, type)                                                                                \
  EXTRACTOR("_ZNSirsER" #letter, read_##letter, type)                                                        \
  EXTRACTOR("_ZNSi10_M_extractI" #letter "EERSiRT_", extract_##letter, type)                                 \
  parsed real_parse_##letter(const char *, const char *, type *, int)                                        \
      REAL("_ZSt10from_charsPKcS0_R" #letter "St12chars_format");                                            \
  ON_DEMAND_MODEL_OF("_ZSt10from_charsPKcS0_R" #letter "St12chars_format", parsed, parse_##letter,           \
                     const char *first, const char *last, type *variable, int format) {                      \
    type buffer = 0;                                                                                         \
    const parsed result = real_parse_##letter(first, last, &buffer, format);                                 \
    if (!result.error) *variable = buffer;                                                                   \
    return result;                                                                                           \
  }

READERS(f, float)
READERS(d, double)
READERS(e, long double)
