// flang's descriptors and type tables, and what the models of its runtime share.
//
// The analysis of memory stays exact only where offsets are constants. So a model is always inlined, and is
// first given what the IR shows of each argument (ad/prepare/descriptors.c). It works on a view: a copy of
// the descriptor, which LLVM turns into registers. A model may leave out the function's last parameters.
#ifndef AD_MODELS_FORTRAN_H
#define AD_MODELS_FORTRAN_H

#include "ad/models/fortran_facts.h"
#include "ad/models/model.h"

#include <stdio.h>

#define FORTRAN_OF(symbol, result, name, ...)                                                                \
  __attribute__((always_inline, nothrow)) MODEL_OF("fortran._FortranA" symbol, result, name,                 \
                                                   __attribute__((unused)) const facts *known, __VA_ARGS__)
#define FORTRAN(result, name, ...) FORTRAN_OF(#name, result, name, __VA_ARGS__)

// A model that comes first for flang 19, where that has another signature.
#define FORTRAN_19(result, name, ...)                                                                        \
  __attribute__((always_inline, nothrow)) MODEL_OF("fortran19._FortranA" #name, result, name##_19,           \
                                                   const facts *known, __VA_ARGS__)

enum { MAX_RANK = 15, HAS_TYPE = 1 };

enum { INTEGER, UNSIGNED, REAL_NUMBER, COMPLEX, CHARACTER, LOGICAL, DERIVED }; // categories
// Type codes.
enum { INTEGER1 = 7, INTEGER2, INTEGER4, INTEGER8, LOGICAL1 = 39, LOGICAL2 = 13, UNSIGNED1 = 45 };
enum { REAL4 = 27, REAL8, COMPLEX4 = 34, COMPLEX8, CHARACTER1 = 40, STRUCT = 42, CHARACTER2, CHARACTER4 };
enum { ANY_TYPE = -1 };

typedef struct {
  int64_t lower, extent, stride; // in bytes
} dimension;

#define DESCRIPTOR_HEAD(element)                                                                             \
  element *base;                                                                                             \
  int64_t length;                                                                                            \
  int32_t version;                                                                                           \
  uint8_t rank;                                                                                              \
  int8_t code;                                                                                               \
  uint8_t attribute, extra

// With HAS_TYPE in `extra`, the address of the dynamic type's table follows the dimensions.
typedef struct {
  DESCRIPTOR_HEAD(char);
  dimension dim[];
} descriptor;

typedef struct {
  char *base; // null if the argument is absent
  int64_t length;
  int rank, code;
  bool ranked; // the rank is a constant
  const derived_type *type, *declared;
  dimension *dim;
} array;

// Applies an operation to adjacent elements. ad/prepare/fortran.c makes a version of it for each type.
void each(int operation, const derived_type *, const derived_type *declared, char *to, const char *from,
          int64_t count) __asm__("fortran.each") __attribute__((nothrow));

// Refuses the derivative, with the reason that ad/catalogue/external.c has for this name, unless LLVM removes
// the call.
#define UNSUPPORTED(name) void unsupported_##name(void) __asm__("fortran." #name) __attribute__((nothrow))

// Copies integers where the analysis doesn't look, as their place depends on the rank.
void *copy_text(void *to, const void *from, size_t words) REAL("wmemcpy");
INLINE void copy_unseen(void *to, const void *from, size_t bytes) { copy_text(to, from, bytes / 4); }

// The runtime ends the program where it breaks the language's rules.
INLINE void require(bool holds, const char *message) {
  if (holds) return;
  (void)fprintf(stderr, "fatal Fortran runtime error: %s\n", message);
  abort();
}

INLINE void *obtained(void *memory) {
  require(memory, "out of memory");
  return memory;
}

INLINE facts with_rank(facts known, int rank) {
  if (known.rank < 0) known.rank = rank;
  return known;
}

// For arguments that have one type.
INLINE facts with_type(facts known, facts other) {
  known.intrinsic |= other.intrinsic;
  if (!known.declared) known.declared = other.declared;
  return known;
}

INLINE const derived_type **type_slot(descriptor *d, int rank) {
  return (const derived_type **)((char *)d + sizeof *d + rank * sizeof(dimension));
}

INLINE void set_dense_strides(array a, int64_t first) {
  for (int k = 0; k < a.rank; k++) {
    a.dim[k].stride = first;
    first *= a.dim[k].extent;
  }
}

INLINE array view(descriptor *d, facts known, dimension *dim) {
  array a = {.ranked = known.rank >= 0, .declared = known.declared, .dim = dim};
  if (!d) return a;
  a.base = d->base;
  a.length = known.length ? known.length : d->length;
  a.code = known.code ? known.code : (int)d->code;
  a.rank = a.ranked ? known.rank : d->rank;
  const bool typed = !known.intrinsic && d->extra & HAS_TYPE;
  if (a.ranked) {
    memcpy(dim, d->dim, a.rank * sizeof *dim);
    if (known.allocatable) set_dense_strides(a, a.length);
    if (typed) a.type = *type_slot(d, a.rank);
    return a;
  }
  const derived_type *type = NULL;
  struct {
    dimension dim[MAX_RANK + 1];
  } rest;
  copy_unseen(&rest, d->dim, a.rank * sizeof *dim + (typed ? sizeof type : 0));
  copy_unseen(dim, &rest, a.rank * sizeof *dim);
  if (typed) copy_unseen((void *)&type, &rest.dim[a.rank], sizeof type);
  if (typed) a.type = type;
  return a;
}

#define VIEW(name, from, known)                                                                              \
  dimension name##_dim[MAX_RANK];                                                                            \
  array name = view(from, known, name##_dim)

// Another view, whose dimensions can be changed.
#define LIKE(name, other)                                                                                    \
  dimension name##_dim[MAX_RANK];                                                                            \
  array name = other;                                                                                        \
  name.dim = memcpy(name##_dim, (other).dim, (other).rank * sizeof(dimension))

INLINE void publish_head(descriptor *d, int version, int rank, int attribute, int extra) {
  d->version = version;
  d->rank = (uint8_t)rank;
  d->attribute = (uint8_t)attribute;
  d->extra = (uint8_t)extra;
}

INLINE void publish_shape(descriptor *d, array a) {
  if (a.ranked)
    memcpy(d->dim, a.dim, a.rank * sizeof *a.dim);
  else
    copy_unseen(d->dim, a.dim, a.rank * sizeof *a.dim);
}

INLINE void publish_type(descriptor *d, facts known, array a) {
  d->length = a.length;
  d->code = (int8_t)a.code;
  if (known.intrinsic || !(d->extra & HAS_TYPE)) return;
  if (a.ranked || !a.rank) {
    *type_slot(d, a.ranked ? a.rank : 0) = a.type;
    return;
  }
  struct {
    dimension dim[MAX_RANK + 1];
  } rest;
  const derived_type *type = a.type;
  copy_unseen(&rest, d->dim, a.rank * sizeof *a.dim);
  copy_unseen(&rest.dim[(uint8_t)a.rank], (const void *)&type, sizeof type);
  copy_unseen(d->dim, &rest, a.rank * sizeof *a.dim + sizeof type);
}

INLINE void publish(descriptor *d, facts known, array a) {
  d->base = a.base;
  publish_shape(d, a);
  publish_type(d, known, a);
}

INLINE bool is_character(int code) { return code == CHARACTER1 || code == CHARACTER2 || code == CHARACTER4; }

INLINE array with_elements_of(array a, array other) {
  a.length = other.length;
  a.code = other.code;
  a.type = other.type;
  a.declared = other.declared;
  return a;
}

// An array is walked in lines along one dimension. A scalar is one line, of one element.

INLINE int64_t line_length(array a, int along) { return a.rank ? a.dim[along].extent : 1; }
INLINE int64_t line_step(array a, int along) { return a.rank ? a.dim[along].stride : 0; }

INLINE int64_t count_lines(array a, int along) {
  int64_t count = 1;
  for (int k = 0; k < a.rank; k++) count *= k == along ? 1 : a.dim[k].extent;
  return count;
}

INLINE char *line_start(array a, int along, int64_t line) {
  const int last = a.rank - 1 - (along == a.rank - 1);
  char *start = a.base;
  for (int k = 0; k < a.rank; k++) {
    if (k == along) continue;
    start += (k == last ? line : line % a.dim[k].extent) * a.dim[k].stride;
    if (k != last) line /= a.dim[k].extent;
  }
  return start;
}

INLINE char *at(array a, int along, int64_t line, int64_t i) {
  return line_start(a, along, line) + i * line_step(a, along);
}

INLINE int64_t size_of(array a) { return count_lines(a, -1); }
INLINE char *element(array a, int64_t i) { return line_start(a, -1, i); }

#define EACH_ELEMENT(line, i, a, along)                                                                      \
  for (int64_t line = 0, lines = count_lines(a, along), extent = line_length(a, along); line < lines;        \
       line++)                                                                                               \
    for (int64_t i = 0; i < extent; i++)

INLINE bool is_dense(array a) {
  bool dense = true;
  int64_t stride = a.length;
  for (int k = 0; k < a.rank; k++) {
    dense &= a.dim[k].stride == stride;
    stride *= a.dim[k].extent;
  }
  return dense;
}

INLINE void start_at_one(array a) {
  for (int k = 0; k < a.rank; k++) a.dim[k].lower = 1;
}

INLINE array allocated(array a) {
  const int64_t bytes = size_of(a) * a.length;
  set_dense_strides(a, a.length);
  a.base = malloc(bytes > 0 ? bytes : 1);
  return a;
}

INLINE array temporary(array a) {
  a = allocated(a);
  require(a.base, "out of memory");
  return a;
}

INLINE int64_t integer_at(array a, const char *place) {
  switch (a.length) {
  case 1: return *(const int8_t *)place;
  case 2: return *(const int16_t *)place;
  case 4: return *(const int32_t *)place;
  default: return *(const int64_t *)place;
  }
}

INLINE int64_t integer(array a, int64_t i) { return integer_at(a, element(a, i)); }

// The alignment says where the numbers start, and so which they are, where nothing else does.
INLINE void move_numbers(int code, char *to, const char *from, int64_t bytes) {
  double *wide_to = (double *)to;
  float *narrow_to = (float *)to;
  const double *wide_from = (const double *)from;
  const float *narrow_from = (const float *)from;
  if (code == REAL8 || code == COMPLEX8 || code == INTEGER8)
    memmove(wide_to, wide_from, bytes);
  else if (code == REAL4 || code == COMPLEX4 || code == INTEGER4)
    memmove(narrow_to, narrow_from, bytes);
  else
    memmove(to, from, bytes);
}

// COPY or MOVE, for elements of the type of `a`.
INLINE void transfer(int operation, array a, char *to, const char *from, int64_t count) {
  if (a.type)
    each(operation, a.type, a.declared, to, from, count);
  else
    move_numbers(a.code, to, from, count * a.length);
}

// `from` may be a scalar, or have longer elements, of a type that extends the other's.
INLINE void transfer_all(int operation, array to, array from) {
  if (to.rank == from.rank && to.length == from.length && is_dense(to) && is_dense(from))
    transfer(operation, to, to.base, from.base, size_of(to));
  else
    EACH_ELEMENT(line, i, to, 0) transfer(operation, to, at(to, 0, line, i), at(from, 0, line, i), 1);
}

// Cuts each string short, or pads it with blanks.
INLINE void transfer_text(array to, array from) {
  const int64_t kept = to.length < from.length ? to.length : from.length;
  const int unit = from.code == CHARACTER1 ? 1 : from.code == CHARACTER2 ? 2 : 4;
  EACH_ELEMENT(line, i, to, 0) {
    char *text = memmove(at(to, 0, line, i), at(from, 0, line, i), kept);
    for (int64_t k = kept; k < to.length; k++) text[k] = k % unit ? 0 : ' ';
  }
}

INLINE void copy_all(array to, array from) {
  if (is_character(from.code))
    transfer_text(to, from);
  else
    transfer_all(COPY, to, from);
}

INLINE void apply_to_dense(int operation, array a) {
  if (operation == FINALISE && a.rank) operation = FINALISE_ELEMENTS;
  if (a.type) each(operation, a.type, a.declared, a.base, a.base, size_of(a));
}

INLINE void apply(int operation, array a) {
  if (!a.type) return;
  if (is_dense(a)) {
    apply_to_dense(operation, a);
    return;
  }
  EACH_ELEMENT(line, i, a, 0)
  each(operation == FINALISE ? FINALISE_ELEMENTS : operation, a.type, a.declared, at(a, 0, line, i),
       at(a, 0, line, i), 1);
}

INLINE int category_in(int version, int number) {
  return number + (version == VERSION_OF_FLANG_19 && number >= UNSIGNED);
}

INLINE int code_of(int category, int kind) {
  const int size = __builtin_ctz(kind | 16), real = kind == 4 ? 0 : kind == 8 ? 1 : kind == 10 ? 2 : 4;
  switch (category) {
  case INTEGER: return INTEGER1 + size;
  case UNSIGNED: return UNSIGNED1 + size;
  case REAL_NUMBER: return kind < 4 ? REAL4 + kind - 4 : REAL4 + real;
  case COMPLEX: return kind < 4 ? COMPLEX4 + kind - 4 : COMPLEX4 + real;
  case CHARACTER: return size ? CHARACTER2 + size - 1 : CHARACTER1;
  default: return size ? LOGICAL2 + size - 1 : LOGICAL1;
  }
}

INLINE int64_t length_of(int category, int kind) {
  return (int64_t)(kind == 10 ? 16 : kind == 3 ? 2 : kind) * (category == COMPLEX ? 2 : 1);
}

#endif
