// The members of libc++'s std::string that its headers only declare, and its conversions of numbers. A short
// string's characters overlay a long one's pointer, so no row of the catalogue could describe them.
#include "ad/models/model.h"

#include <stdio.h>

enum { SHORT_CAPACITY = 22, GRAIN = 16 };
static const size_t longest = PTRDIFF_MAX - GRAIN;

// The first byte's lowest bit says which.
typedef union {
  struct {
    size_t block_size_plus_one, length;
    char *data;
  } held;
  struct {
    unsigned char twice_length;
    char data[SHORT_CAPACITY + 1];
  } local;
} string;

#define COMMON "_ZNKSt3__121__basic_string_commonILb1EE"
void *allocate(size_t) __asm__("_Znwm");
void release(void *) __asm__("_ZdlPv") __attribute__((nothrow));
_Noreturn void throw_length_error(const void *) __asm__(COMMON "20__throw_length_errorEv");
_Noreturn void throw_out_of_range(const void *) __asm__(COMMON "20__throw_out_of_rangeEv");

INLINE bool is_long(const string *s) { return s->local.twice_length & 1; }
INLINE char *data_of(const string *s) { return is_long(s) ? s->held.data : (char *)s->local.data; }
INLINE size_t length_of(const string *s) { return is_long(s) ? s->held.length : s->local.twice_length / 2U; }
INLINE size_t capacity_of(const string *s) {
  return is_long(s) ? s->held.block_size_plus_one - 2 : SHORT_CAPACITY;
}

INLINE void set_length(string *s, size_t length) {
  if (is_long(s))
    s->held.length = length;
  else
    s->local.twice_length = (unsigned char)(2 * length);
  data_of(s)[length] = '\0';
}

INLINE string *start(string *s) {
  s->local.twice_length = 0;
  s->local.data[0] = '\0';
  return s;
}

INLINE void dispose(string *s) {
  if (is_long(s)) release(s->held.data);
}

// How many of `count` characters from `position` there are.
INLINE size_t within(const string *s, size_t position, size_t count) {
  if (position > length_of(s)) throw_out_of_range(NULL);
  return count < length_of(s) - position ? count : length_of(s) - position;
}

typedef struct {
  size_t position, removed;
  const char *from; // if it is null, the added characters are left for the caller to fill
  size_t added;
} edit;

// Edits the first `length` characters on their way to a new block, and leaves the length to the caller.
static void grow(string *s, size_t capacity, size_t length, edit e) {
  if (capacity > longest) throw_length_error(NULL);
  const size_t size = (capacity + GRAIN) / GRAIN * GRAIN;
  char *fresh = allocate(size), *old = data_of(s);
  memcpy(fresh, old, e.position);
  if (e.from) memcpy(fresh + e.position, e.from, e.added);
  memcpy(fresh + e.position + e.added, old + e.position + e.removed, length - e.position - e.removed);
  dispose(s);
  s->held.data = fresh;
  s->held.block_size_plus_one = size + 1;
}

// Growth at least doubles the capacity.
INLINE size_t ample(const string *s, size_t wanted) {
  return wanted < 2 * capacity_of(s) && capacity_of(s) < longest / 2 ? 2 * capacity_of(s) : wanted;
}

// Puts `added` characters in place of `removed`.
static string *splice(string *s, size_t position, size_t removed, const char *from, size_t added) {
  const size_t old = length_of(s);
  removed = within(s, position, removed);
  if (added > longest - (old - removed)) throw_length_error(NULL);
  const size_t length = old - removed + added, tail = old - position - removed;
  char *data = data_of(s);
  if (length > capacity_of(s) || (tail && (uintptr_t)from - (uintptr_t)data < old)) {
    grow(s, old ? ample(s, length) : length, old, (edit){position, removed, from, added});
  } else {
    if (tail) memmove(data + position + added, data + position + removed, tail);
    if (from) memmove(data + position, from, added);
  }
  set_length(s, length);
  return s;
}

INLINE string *fill(string *s, size_t position, size_t removed, size_t added, char c) {
  char *gap = data_of(splice(s, position, removed, NULL, added)) + position;
  for (size_t i = 0; i < added; i++) gap[i] = c; // which may be a number's byte
  return s;
}

INLINE string *splice_part(string *s, size_t position, size_t removed, const string *from, size_t first,
                           size_t count) {
  count = within(from, first, count);
  return splice(s, position, removed, data_of(from) + first, count);
}

INLINE void reserve(string *s, size_t capacity) {
  const size_t length = length_of(s);
  if (capacity <= capacity_of(s)) return;
  grow(s, capacity, length, (edit){.position = length});
  set_length(s, length);
}

INLINE char *element(const string *s, size_t index) {
  if (index >= length_of(s)) throw_out_of_range(NULL);
  return data_of(s) + index;
}

#define TEMPLATE_ARGUMENTS "IcNS_11char_traitsIcEENS_9allocatorIcEEE"
#define CLASS "St3__112basic_string" TEMPLATE_ARGUMENTS
#define NAMED(symbol, number, result, ...) MODEL_OF(symbol, result, string_##number, __VA_ARGS__)
#define NUMBERED(symbol, number, ...) NAMED(symbol, number, __VA_ARGS__)
#define FUNCTION(symbol, result, ...) NUMBERED(symbol, __COUNTER__, result, __VA_ARGS__)
#define EDIT(name, body, ...)                                                                                \
  FUNCTION("_ZN" CLASS name, string *, string *s, __VA_ARGS__) { return body; }
#define ACTION(name, body, ...)                                                                              \
  FUNCTION("_ZN" CLASS name, void, __VA_ARGS__) { body; }
#define CONSTRUCTOR(rest, body, ...) ACTION("C1" rest, body, __VA_ARGS__) ACTION("C2" rest, body, __VA_ARGS__)
#define UNUSED __attribute__((unused))

// clang-format off
// Each way to give characters, for a member that puts them in place of `removed` from `position`.
#define FROM_ANYTHING(name, position, removed, ...) \
  EDIT(name "PKc", splice(s, position, removed, text, strlen(text)), __VA_ARGS__ const char *text) \
  EDIT(name "PKcm", splice(s, position, removed, text, n), __VA_ARGS__ const char *text, size_t n) \
  EDIT(name "RKS5_mm", splice_part(s, position, removed, t, i, n), __VA_ARGS__ const string *t, size_t i, size_t n) \
  EDIT(name "mc", fill(s, position, removed, n, c), __VA_ARGS__ size_t n, char c)

FROM_ANYTHING("6appendE", length_of(s), 0, )
FROM_ANYTHING("6assignE", 0, SIZE_MAX, )
FROM_ANYTHING("6insertEm", position, 0, size_t position, )
FROM_ANYTHING("7replaceEmm", position, removed, size_t position, size_t removed, )
EDIT("aSERKS5_", splice_part(s, 0, SIZE_MAX, t, 0, SIZE_MAX), const string *t)
EDIT("aSEc", fill(s, 0, SIZE_MAX, 1, c), char c)
EDIT("5eraseEmm", splice(s, i, removed, NULL, 0), size_t i, size_t removed)

ACTION("6__initEPKcm", splice(start(s), 0, 0, text, n), string *s, const char *text, size_t n)
ACTION("6__initEPKcmm", reserve(start(s), room); splice(s, 0, 0, text, n), string *s, const char *text, size_t n, size_t room)
ACTION("6__initEmc", fill(start(s), 0, 0, n, c), string *s, size_t n, char c)
CONSTRUCTOR("ERKS5_", splice_part(start(s), 0, 0, t, 0, SIZE_MAX), string *s, const string *t)
CONSTRUCTOR("ERKS5_RKS4_", splice_part(start(s), 0, 0, t, 0, SIZE_MAX), string *s, const string *t, const void *allocator UNUSED)
CONSTRUCTOR("ERKS5_mmRKS4_", splice_part(start(s), 0, 0, t, i, n),
            string *s, const string *t, size_t i, size_t n, const void *allocator UNUSED)
ACTION("D1Ev", dispose(s), string *s)
ACTION("D2Ev", dispose(s), string *s)
ACTION("9push_backEc", fill(s, length_of(s), 0, 1, c), string *s, char c)
ACTION("7reserveEm", reserve(s, n), string *s, size_t n)
ACTION("6resizeEmc", n > length_of(s) ? (void)fill(s, length_of(s), 0, n - length_of(s), c) : set_length(s, n),
       string *s, size_t n, char c)

#define GROWTH string *s, size_t capacity, size_t more, size_t length, size_t i, size_t removed, size_t n
#define GROW(text) grow(s, more > longest - capacity ? SIZE_MAX : ample(s, capacity + more), length, (edit){i, removed, text, n})
ACTION("9__grow_byEmmmmmm", GROW(NULL), GROWTH)
ACTION("21__grow_by_and_replaceEmmmmmmPKc", GROW(text); set_length(s, length - removed + n), GROWTH, const char *text)
// clang-format on

FUNCTION("_ZN" CLASS "2atEm", char *, string *s, size_t i) { return element(s, i); }
FUNCTION("_ZNK" CLASS "2atEm", char *, const string *s, size_t i) { return element(s, i); }

FUNCTION("_ZN" CLASS "6insertENS_11__wrap_iterIPKcEEc", char *, string *s, const char *at, char c) {
  const size_t i = (size_t)(at - data_of(s));
  return data_of(fill(s, i, 0, 1, c)) + i;
}

FUNCTION("_ZNK" CLASS "4copyEPcmm", size_t, const string *s, char *to, size_t n, size_t i) {
  n = within(s, i, n);
  memcpy(to, data_of(s) + i, n);
  return n;
}

FUNCTION("_ZNSt3__1pl" TEMPLATE_ARGUMENTS "ENS_12basic_stringIT_T0_T1_EEPKS6_RKS9_", void, string *sum,
         const char *text, const string *t) {
  const size_t n = strlen(text);
  splice_part(splice(start(sum), 0, 0, text, n), n, 0, t, 0, SIZE_MAX);
}

// Numbers go through the C library, where text that an active one becomes is followed.
#define TO_STRING(letter, type, format, room)                                                                \
  FUNCTION("_ZNSt3__19to_stringE" letter, void, string *s, type number) {                                    \
    char text[room];                                                                                         \
    const size_t n = (size_t)snprintf(text, sizeof text, format, number);                                    \
    splice(start(s), 0, 0, text, n);                                                                         \
  }
// clang-format off
TO_STRING("i", int, "%d", 24) TO_STRING("l", long, "%ld", 24) TO_STRING("x", long long, "%lld", 24)
TO_STRING("j", unsigned, "%u", 24) TO_STRING("m", unsigned long, "%lu", 24) TO_STRING("y", unsigned long long, "%llu", 24)
TO_STRING("f", float, "%f", 64) TO_STRING("d", double, "%f", 320) TO_STRING("e", long double, "%Lf", 5000)
    // clang-format on
