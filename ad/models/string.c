// The members of libstdc++'s std::string that move characters or point to them. Before C++20 they are only
// declared. Each edit is one `splice`.
#include "ad/models/model.h"

enum { LOCAL_CAPACITY = 15 };
static const size_t longest = PTRDIFF_MAX / 2;

typedef struct {
  char *data;
  size_t length;
  union {
    char local[LOCAL_CAPACITY + 1];
    size_t capacity;
  };
} string;

void *allocate(size_t) __asm__("_Znwm");
void release(void *) __asm__("_ZdlPv") __attribute__((nothrow));
_Noreturn void throw_length_error(const char *) __asm__("_ZSt20__throw_length_errorPKc");
_Noreturn void throw_logic_error(const char *) __asm__("_ZSt19__throw_logic_errorPKc");
_Noreturn void throw_out_of_range(const char *) __asm__("_ZSt20__throw_out_of_rangePKc");

INLINE bool is_local(const string *s) { return s->data == s->local; }
INLINE size_t capacity_of(const string *s) { return is_local(s) ? LOCAL_CAPACITY : s->capacity; }

INLINE void dispose(string *s) {
  if (!is_local(s)) release(s->data);
}

INLINE void set_length(string *s, size_t length) { s->data[s->length = length] = '\0'; }

// Growth at least doubles the capacity.
INLINE char *create(size_t *capacity, size_t old) {
  if (*capacity > longest) throw_length_error("basic_string::_M_create");
  if (*capacity > old && *capacity < 2 * old) *capacity = 2 * old < longest ? 2 * old : longest;
  return allocate(*capacity + 1);
}

// How many of `count` characters from `position` there are.
INLINE size_t within(const string *s, size_t position, size_t count) {
  if (position > s->length) throw_out_of_range("basic_string: the position is beyond the end");
  return count < s->length - position ? count : s->length - position;
}

// As `splice`, but into a new buffer, and leaving the length.
static void mutate(string *s, size_t position, size_t removed, const char *from, size_t added,
                   size_t capacity) {
  char *fresh = create(&capacity, capacity_of(s));
  memcpy(fresh, s->data, position);
  if (from) memcpy(fresh + position, from, added);
  memcpy(fresh + position + added, s->data + position + removed, s->length - position - removed);
  dispose(s);
  s->data = fresh;
  s->capacity = capacity;
}

// Puts `added` characters in place of `removed`. With no `from`, they are left for the caller to fill.
static string *splice(string *s, size_t position, size_t removed, const char *from, size_t added) {
  removed = within(s, position, removed);
  if (added > longest - (s->length - removed)) throw_length_error("basic_string::_M_replace");
  const size_t length = s->length - removed + added, tail = s->length - position - removed;
  const bool shifts_source = tail && (uintptr_t)from - (uintptr_t)s->data < s->length;
  if (length > capacity_of(s) || shifts_source) {
    mutate(s, position, removed, from, added, length > capacity_of(s) ? length : capacity_of(s));
  } else {
    if (tail) memmove(s->data + position + added, s->data + position + removed, tail);
    if (from) memmove(s->data + position, from, added);
  }
  set_length(s, length);
  return s;
}

INLINE string *fill(string *s, size_t position, size_t removed, size_t added, char c) {
  char *gap = splice(s, position, removed, NULL, added)->data + position;
  for (size_t i = 0; i < added; i++) gap[i] = c; // which may be a number's byte
  return s;
}

INLINE string *splice_part(string *s, size_t position, size_t removed, const string *from, size_t start,
                           size_t count) {
  return splice(s, position, removed, from->data + start, within(from, start, count));
}

INLINE void reserve(string *s, size_t capacity) {
  if (capacity <= capacity_of(s)) return;
  mutate(s, s->length, 0, NULL, 0, capacity);
  set_length(s, s->length);
}

// The members that call this one have set `data` to the local buffer.
static void construct(string *s, const char *from, size_t length) {
  if (length > LOCAL_CAPACITY) {
    s->capacity = length;
    s->data = create(&s->capacity, 0);
  }
  if (from) memcpy(s->data, from, length);
  set_length(s, length);
}

INLINE string *start(string *s) {
  s->data = s->local;
  set_length(s, 0);
  return s;
}

INLINE void take(string *to, string *from) {
  to->data = is_local(from) ? to->local : from->data;
  if (is_local(from))
    memcpy(to->local, from->local, from->length + 1);
  else
    to->capacity = from->capacity;
  to->length = from->length;
  start(from);
}

INLINE string *move(string *to, string *from) {
  if (to == from) return to;
  if (is_local(from)) {
    splice(to, 0, to->length, from->data, from->length);
    set_length(from, 0);
    return to;
  }
  dispose(to);
  take(to, from);
  return to;
}

INLINE void shrink(string *s) {
  string old;
  if (is_local(s) || s->capacity == s->length) return;
  take(&old, s);
  construct(s, old.data, old.length);
  dispose(&old);
}

INLINE size_t length_of(const char *text) {
  if (!text) throw_logic_error("basic_string: construction from null is not valid");
  return strlen(text);
}

INLINE char *element(const string *s, size_t index) {
  if (index >= s->length) throw_out_of_range("basic_string::at: the index is beyond the end");
  return s->data + index;
}

#define CLASS "St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
#define NAMED(symbol, number, result, ...) ON_DEMAND_MODEL_OF(symbol, result, string_##number, __VA_ARGS__)
#define NUMBERED(symbol, number, ...) NAMED(symbol, number, __VA_ARGS__)
#define MEMBER(name, result, ...) NUMBERED("_ZN" CLASS name, __COUNTER__, result, __VA_ARGS__)
#define CONST_MEMBER(name, result, ...) NUMBERED("_ZNK" CLASS name, __COUNTER__, result, __VA_ARGS__)
#define EDIT(name, body, ...)                                                                                \
  MEMBER(name, string *, string *s, __VA_ARGS__) { return body; }
#define ACTION(name, body, ...)                                                                              \
  MEMBER(name, void, __VA_ARGS__) { body; }
#define CONSTRUCTOR(rest, body, ...) ACTION("C1" rest, body, __VA_ARGS__) ACTION("C2" rest, body, __VA_ARGS__)
#define POINTER(name, body, ...)                                                                             \
  MEMBER(name, char *, __VA_ARGS__) { return body; }                                                         \
  CONST_MEMBER(name, char *, __VA_ARGS__) { return body; }
#define UNUSED __attribute__((unused))
#define ALLOCATOR const void *allocator UNUSED
#define ITERATOR(pointer) "N9__gnu_cxx17__normal_iteratorI" pointer "S4_EE"
#define LIST "St16initializer_listIcE"
#define AT(iterator) ((size_t)((iterator) - s->data))

// clang-format off
// Each way to give characters, for a member that puts them in place of `removed` from `position`.
#define FROM_ANYTHING(name, position, removed, ...) \
  EDIT(name "PKc", splice(s, position, removed, text, strlen(text)), __VA_ARGS__ const char *text) \
  EDIT(name "PKcm", splice(s, position, removed, text, n), __VA_ARGS__ const char *text, size_t n) \
  EDIT(name "RKS4_", splice(s, position, removed, t->data, t->length), __VA_ARGS__ const string *t) \
  EDIT(name "RKS4_mm", splice_part(s, position, removed, t, i, n), __VA_ARGS__ const string *t, size_t i, size_t n) \
  EDIT(name "mc", fill(s, position, removed, n, c), __VA_ARGS__ size_t n, char c) \
  EDIT(name LIST, splice(s, position, removed, text, n), __VA_ARGS__ const char *text, size_t n) \
  EDIT(name "c", fill(s, position, removed, 1, c), __VA_ARGS__ char c)

FROM_ANYTHING("6appendE", s->length, 0, )
FROM_ANYTHING("pLE", s->length, 0, )
FROM_ANYTHING("6assignE", 0, s->length, )
FROM_ANYTHING("aSE", 0, s->length, )
FROM_ANYTHING("6insertEm", position, 0, size_t position, )
FROM_ANYTHING("7replaceEmm", position, removed, size_t position, size_t removed, )
EDIT("9_M_appendEPKcm", splice(s, s->length, 0, text, n), const char *text, size_t n)
EDIT("10_M_replaceEmmPKcm", splice(s, i, removed, text, n), size_t i, size_t removed, const char *text, size_t n)
EDIT("14_M_replace_auxEmmmc", fill(s, i, removed, n, c), size_t i, size_t removed, size_t n, char c)
EDIT("5eraseEmm", splice(s, i, removed, NULL, 0), size_t i, size_t removed)
EDIT("aSEOS4_", move(s, t), string *t)
EDIT("6assignEOS4_", move(s, t), string *t)

// The same between iterators.
#define REPLACE(rest, body, ...) \
  EDIT("7replaceE" ITERATOR("PKc") "S9_" rest, body, const char *first, const char *last, __VA_ARGS__)
#define REPLACE_BY(text, n) splice(s, AT(first), (size_t)(last - first), text, (size_t)(n))
#define REPLACE_BY_RANGE(rest) REPLACE(rest, REPLACE_BY(text, end - text), const char *text, const char *end)
REPLACE_BY_RANGE("S8_S8_") REPLACE_BY_RANGE("S9_S9_") REPLACE_BY_RANGE("PcSA_") REPLACE_BY_RANGE("NS6_IPcS4_EESB_")
REPLACE("S8_", REPLACE_BY(text, strlen(text)), const char *text)
REPLACE("S8_m", REPLACE_BY(text, n), const char *text, size_t n)
REPLACE(LIST, REPLACE_BY(text, n), const char *text, size_t n)
REPLACE("RKS4_", REPLACE_BY(t->data, t->length), const string *t)
REPLACE("mc", fill(s, AT(first), (size_t)(last - first), n, c), size_t n, char c)

#define EDIT_AT(name, body, ...) \
  MEMBER(name, char *, string *s, const char *at, ##__VA_ARGS__) { const size_t i = AT(at); return (body)->data + i; }
EDIT_AT("6insertE" ITERATOR("PKc") "c", fill(s, i, 0, 1, c), char c)
EDIT_AT("6insertE" ITERATOR("PKc") "mc", fill(s, i, 0, n, c), size_t n, char c)
EDIT_AT("6insertE" ITERATOR("PKc") LIST, splice(s, i, 0, text, n), const char *text, size_t n)
EDIT_AT("5eraseE" ITERATOR("PKc"), splice(s, i, 1, NULL, 0))
EDIT_AT("5eraseE" ITERATOR("PKc") "S9_", splice(s, i, (size_t)(last - at), NULL, 0), const char *last)

ACTION("9_M_assignERKS4_", splice(s, 0, s->length, t->data, t->length), string *s, const string *t)
ACTION("9_M_mutateEmmPKcm", mutate(s, i, removed, text, n, s->length - removed + n),
       string *s, size_t i, size_t removed, const char *text, size_t n)
ACTION("8_M_eraseEmm", splice(s, i, removed, NULL, 0), string *s, size_t i, size_t removed)
ACTION("9push_backEc", fill(s, s->length, 0, 1, c), string *s, char c)
ACTION("8pop_backEv", set_length(s, s->length - 1), string *s)
ACTION("5clearEv", set_length(s, 0), string *s)
#define RESIZE(c) n > s->length ? (void)fill(s, s->length, 0, n - s->length, c) : set_length(s, n)
ACTION("6resizeEm", RESIZE('\0'), string *s, size_t n)
ACTION("6resizeEmc", RESIZE(c), string *s, size_t n, char c)
ACTION("7reserveEm", reserve(s, n), string *s, size_t n)
ACTION("7reserveEv", shrink(s), string *s)
ACTION("13shrink_to_fitEv", shrink(s), string *s)
ACTION("4swapERS4_", string held; take(&held, s); take(s, t); take(t, &held), string *s, string *t)
ACTION("D1Ev", dispose(s), string *s)
ACTION("D2Ev", dispose(s), string *s)

#define PART(n) construct(start(s), t->data + i, within(t, i, n))
CONSTRUCTOR("Ev", start(s), string *s)
CONSTRUCTOR("ERKS3_", start(s), string *s, ALLOCATOR)
CONSTRUCTOR("EOS4_", take(s, t), string *s, string *t)
CONSTRUCTOR("EOS4_RKS3_", take(s, t), string *s, string *t, ALLOCATOR)
CONSTRUCTOR("ERKS4_", construct(start(s), t->data, t->length), string *s, const string *t)
CONSTRUCTOR("ERKS4_RKS3_", construct(start(s), t->data, t->length), string *s, const string *t, ALLOCATOR)
CONSTRUCTOR("ERKS4_mRKS3_", PART(SIZE_MAX), string *s, const string *t, size_t i, ALLOCATOR)
CONSTRUCTOR("ERKS4_mm", PART(n), string *s, const string *t, size_t i, size_t n)
CONSTRUCTOR("ERKS4_mmRKS3_", PART(n), string *s, const string *t, size_t i, size_t n, ALLOCATOR)
CONSTRUCTOR("EPKcRKS3_", construct(start(s), text, length_of(text)), string *s, const char *text, ALLOCATOR)
CONSTRUCTOR("EPKcmRKS3_", construct(start(s), text, n), string *s, const char *text, size_t n, ALLOCATOR)
CONSTRUCTOR("E" LIST "RKS3_", construct(start(s), text, n), string *s, const char *text, size_t n, ALLOCATOR)
CONSTRUCTOR("ENS4_12__sv_wrapperERKS3_", construct(start(s), text, n), string *s, size_t n, const char *text, ALLOCATOR)
CONSTRUCTOR("EmcRKS3_", fill(start(s), 0, 0, n, c), string *s, size_t n, char c, ALLOCATOR)
CONST_MEMBER("6substrEmm", void, string *s, const string *t, size_t i, size_t n) { PART(n); }
CONST_MEMBER("4copyEPcmm", size_t, const string *s, char *to, size_t n, size_t i) {
  memcpy(to, s->data + i, n = within(s, i, n));
  return n;
}

POINTER("4dataEv", s->data, const string *s)
POINTER("5c_strEv", s->data, const string *s)
POINTER("7_M_dataEv", s->data, const string *s)
POINTER("5beginEv", s->data, const string *s)
POINTER("6cbeginEv", s->data, const string *s)
POINTER("5frontEv", s->data, const string *s)
POINTER("3endEv", s->data + s->length, const string *s)
POINTER("4cendEv", s->data + s->length, const string *s)
POINTER("4backEv", s->data + s->length - 1, const string *s)
POINTER("ixEm", s->data + i, const string *s, size_t i)
POINTER("2atEm", element(s, i), const string *s, size_t i)
POINTER("13_M_local_dataEv", s->local, string *s)

#define REVERSE_ITERATOR(name, offset) \
  MEMBER(name, void, char **result, const string *s) { *result = s->data + (offset); } \
  CONST_MEMBER(name, void, char **result, const string *s) { *result = s->data + (offset); }
REVERSE_ITERATOR("6rbeginEv", s->length) REVERSE_ITERATOR("7crbeginEv", s->length)
REVERSE_ITERATOR("4rendEv", 0) REVERSE_ITERATOR("5crendEv", 0)

typedef struct {
  size_t length;
  const char *data;
} view;
#define VIEW "St17basic_string_viewIcS2_E"
CONST_MEMBER("cv" VIEW "Ev", view, const string *s) { return (view){s->length, s->data}; }
MEMBER("17_S_to_string_viewE" VIEW, view, view v) { return v; }
ACTION("12__sv_wrapperC1E" VIEW, *wrapper = v, view *wrapper, view v)
ACTION("12__sv_wrapperC2E" VIEW, *wrapper = v, view *wrapper, view v)

// What the members that are templates, and so have bodies, are made of.
#define HIDER(name) ACTION("12_Alloc_hider" name, s->data = data, string *s, char *data, ALLOCATOR)
#define COPY_CHARS(rest) \
  ACTION("13_S_copy_charsEPc" rest, memcpy(to, from, (size_t)(end - from)), char *to, const char *from, const char *end)
HIDER("C1EPcOS3_") HIDER("C2EPcOS3_") HIDER("C1EPcRKS3_") HIDER("C2EPcRKS3_")
COPY_CHARS("PKcS7_") COPY_CHARS("S5_S5_") COPY_CHARS(ITERATOR("PKc") "SA_") COPY_CHARS(ITERATOR("S5_") "S8_")
MEMBER("9_M_createERmm", char *, string *s UNUSED, size_t *capacity, size_t old) { return create(capacity, old); }
ACTION("12_M_constructEmc", set_length(s, 0); fill(s, 0, 0, n, c), string *s, size_t n, char c)
ACTION("7_M_dataEPc", s->data = data, string *s, char *data)
ACTION("9_M_lengthEm", s->length = n, string *s, size_t n)
ACTION("11_M_capacityEm", s->capacity = n, string *s, size_t n)
ACTION("13_M_set_lengthEm", set_length(s, n), string *s, size_t n)
ACTION("10_M_disposeEv", dispose(s), string *s)
ACTION("10_M_destroyEm", release(s->data), string *s, size_t capacity UNUSED)
ACTION("7_S_copyEPcPKcm", memcpy(to, from, n), char *to, const char *from, size_t n)
ACTION("7_S_moveEPcPKcm", memmove(to, from, n), char *to, const char *from, size_t n)
ACTION("9_S_assignEPcmc", for (size_t i = 0; i < n; i++) to[i] = c, char *to, size_t n, char c)
// clang-format on
