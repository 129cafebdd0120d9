// Assignment, and the runtime's other copies: arguments, array constructors, FORALL's temporaries and input.
#include "ad/models/fortran.h"

// TEMPORARY says that the variable's elements are raw memory.
enum { PLAIN, POLYMORPHIC = 1, TEMPORARY = 2, KEEPS_LENGTH = 4 };

INLINE bool must_reallocate(array to, array wanted) {
  bool differs = !to.base || to.length != wanted.length || to.type != wanted.type || to.code != wanted.code;
  for (int k = 0; k < to.rank; k++) differs |= to.dim[k].extent != wanted.dim[k].extent;
  return differs;
}

// The two sides may overlap, and one may even be a component of the other, so the value is copied first.
INLINE void assign(const facts *known, descriptor *variable, descriptor *value, int how) {
  facts target = with_rank(known[0], known[1].rank ? known[1].rank : -1);
  if (!(how & POLYMORPHIC)) target = with_type(target, (facts){.intrinsic = known[1].intrinsic});
  VIEW(from, value, with_type(known[1], target));
  VIEW(to, variable, target);
  const bool allocatable = target.allocatable || variable->attribute == ALLOCATABLE,
             text = is_character(from.code);
  if (known[1].intrinsic && !text && !(how & POLYMORPHIC)) to = with_elements_of(to, from);
  LIKE(copy, to);
  if (allocatable && (how & (POLYMORPHIC | TEMPORARY) || (text && !(how & KEEPS_LENGTH))))
    copy = with_elements_of(copy, from);
  for (int k = 0; from.rank && k < to.rank; k++) copy.dim[k] = from.dim[k];
  const bool fresh = allocatable && must_reallocate(to, copy);
  require(fresh || !from.rank || size_of(to) == size_of(from), "the sides of an assignment differ in size");
  if (!fresh && !to.type && !text && (!from.rank || (is_dense(to) && is_dense(from)))) {
    transfer_all(MOVE, to, from);
    return;
  }
  copy = temporary(copy);
  if (copy.type && !(how & TEMPORARY)) each(CHECK_ASSIGNMENT, copy.type, copy.declared, NULL, NULL, 1);
  copy_all(copy, from);
  if (to.base && !(how & TEMPORARY)) {
    apply(FINALISE, to);
    apply(DESTROY, to);
  }
  if (fresh) {
    free(to.base);
    publish(variable, target, copy);
  } else {
    transfer_all(MOVE, to, copy);
    free(copy.base);
  }
}

FORTRAN(void, Assign, descriptor *to, descriptor *from) { assign(known, to, from, PLAIN); }
FORTRAN(void, AssignPolymorphic, descriptor *to, descriptor *from) { assign(known, to, from, POLYMORPHIC); }
FORTRAN(void, AssignTemporary, descriptor *to, descriptor *from) { assign(known, to, from, TEMPORARY); }
FORTRAN(void, AssignExplicitLengthCharacter, descriptor *to, descriptor *from) {
  assign(known, to, from, KEEPS_LENGTH);
}

FORTRAN(void, ShallowCopyDirect, descriptor *result, descriptor *source) {
  VIEW(to, result, with_type(with_rank(known[0], known[1].rank), known[1]));
  VIEW(from, source, with_type(with_rank(known[1], known[0].rank), known[0]));
  transfer_all(MOVE, to, from);
}

FORTRAN(void, ShallowCopy, descriptor *result, descriptor *source) {
  VIEW(from, source, with_type(with_rank(known[1], known[0].rank), known[0]));
  LIKE(copy, from);
  copy = temporary(copy);
  transfer_all(MOVE, copy, from);
  publish_head(result, known->version, from.rank, ALLOCATABLE, source->extra);
  publish(result, known[0], copy);
}

FORTRAN(void, CopyInAssign, descriptor *copy, descriptor *variable) {
  model_ShallowCopy(known, copy, variable);
}

FORTRAN(void, CopyOutAssign, descriptor *variable, descriptor *copy) {
  if (variable) model_ShallowCopyDirect(known, variable, copy);
  free(copy->base);
}

// A negative size is one that the mold decides.
FORTRAN(void, TransferSize, descriptor *result, descriptor *source, descriptor *pattern, const char *file,
        int line, int64_t size) {
  (void)file, (void)line;
  VIEW(from, source, known[1]);
  VIEW(mold, pattern, known[2]);
  VIEW(to, result, known[0]);
  LIKE(packed, from);
  to = with_elements_of(to, mold);
  const int64_t bytes = size_of(from) * from.length;
  if (to.rank)
    to.dim[0] = (dimension){1, size >= 0 ? size : to.length ? (bytes + to.length - 1) / to.length : 0, 0};
  to = temporary(to);
  packed = temporary(packed);
  transfer_all(MOVE, packed, from);
  const int64_t room = size_of(to) * to.length;
  memcpy(to.base, packed.base, bytes < room ? bytes : room);
  free(packed.base);
  publish(result, known[0], to);
}

FORTRAN(void, Transfer, descriptor *result, descriptor *source, descriptor *mold) {
  model_TransferSize(known, result, source, mold, NULL, 0, -1);
}

// The caller gives 80 bytes for this. The result may be allocated already, and may know its final size.
typedef struct {
  descriptor *result;
  int64_t count, capacity;
  bool takes_length;
} constructor;

FORTRAN(void, InitArrayConstructorVector, constructor *c, descriptor *result, bool takes_length) {
  *c = (constructor){result, 0, result->base ? result->dim[0].extent : 0, takes_length};
}

INLINE char *make_room(constructor *c, int64_t more, int64_t length) {
  descriptor *d = c->result;
  const int64_t first = c->count;
  c->count += more;
  const int64_t extent = c->count > d->dim[0].extent ? c->count : d->dim[0].extent;
  if (c->count > c->capacity || !d->base) {
    c->capacity = 2 * extent + 1;
    d->base = obtained(realloc(d->base, length ? c->capacity * length : 1));
  }
  d->dim[0] = (dimension){1, extent, length};
  return d->base + first * length;
}

FORTRAN(void, PushArrayConstructorValue, constructor *c, descriptor *value) {
  VIEW(from, value, known[1]);
  LIKE(to, from);
  const bool text = is_character(from.code);
  if (text && c->takes_length && !c->result->base) c->result->length = from.length;
  if (text || from.type) to.length = c->result->length;
  if (from.type) to.type = *type_slot(c->result, 1);
  to.base = make_room(c, size_of(from), to.length);
  set_dense_strides(to, to.length);
  copy_all(to, from);
}

FORTRAN(void, PushArrayConstructorSimpleScalar, constructor *c, const char *value) {
  const int64_t length = c->result->length;
  memcpy(make_room(c, 1, length), value, length);
}

// FORALL and WHERE keep values, or the places that they go to, until all are computed.
typedef struct {
  array value;
  dimension dim[MAX_RANK];
} entry;

typedef struct {
  entry *entries;
  int64_t count, capacity;
} stack;

UNSUPPORTED(stacked_components);

INLINE void push(stack *s, array value) {
  if (s->count == s->capacity) {
    s->capacity = 2 * s->capacity + 4;
    s->entries = obtained(realloc(s->entries, s->capacity * sizeof(entry)));
  }
  entry *top = &s->entries[s->count++];
  top->value.base = value.base;
  top->value = with_elements_of(top->value, value);
  top->value.rank = value.rank;
  if (value.ranked)
    memcpy(top->dim, value.dim, value.rank * sizeof(dimension));
  else
    copy_unseen(top->dim, value.dim, value.rank * sizeof(dimension));
}

FORTRAN(stack *, CreateValueStack, const char *file) {
  (void)file;
  return obtained(calloc(1, sizeof(stack)));
}

FORTRAN(stack *, CreateDescriptorStack, const char *file) { return model_CreateValueStack(known, file); }

FORTRAN(void, PushDescriptor, stack *s, descriptor *d) {
  VIEW(value, d, known[1]);
  push(s, value);
}

FORTRAN(void, PushValue, stack *s, descriptor *d) {
  VIEW(value, d, known[1]);
  LIKE(copy, value);
  if (value.type) unsupported_stacked_components();
  copy = temporary(copy);
  transfer_all(MOVE, copy, value);
  push(s, copy);
}

FORTRAN(void, ValueAt, stack *s, int64_t i, descriptor *d) {
  array value = s->entries[i].value;
  value.dim = s->entries[i].dim;
  value.ranked = known[2].rank >= 0;
  if (value.ranked) value.rank = known[2].rank;
  publish_head(d, known->version, value.rank, 0, !known[2].intrinsic && value.type ? HAS_TYPE : 0);
  publish(d, known[2], value);
}

FORTRAN(void, DescriptorAt, stack *s, int64_t i, descriptor *d) { model_ValueAt(known, s, i, d); }

FORTRAN(void, DestroyDescriptorStack, stack *s) {
  free(s->entries);
  free(s);
}

FORTRAN(void, DestroyValueStack, stack *s) {
  for (int64_t i = 0; i < s->count; i++) free(s->entries[i].value.base);
  model_DestroyDescriptorStack(known, s);
}
