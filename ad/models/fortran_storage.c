// The lives of allocatables and of pointers' targets, and pointer assignment.
#include "ad/models/fortran.h"

enum { NOT_ALLOCATED = 11, ALREADY_ALLOCATED = 12, NO_MEMORY = 19 }; // values of STAT=

INLINE int report(int status, bool has_status, descriptor *message, const char *text) {
  require(has_status, text);
  const size_t length = strlen(text);
  if (message) {
    memset(message->base, ' ', message->length);
    memcpy(message->base, text, length < (size_t)message->length ? length : (size_t)message->length);
  }
  return status;
}

INLINE void set_bounds(dimension *dim, int64_t lower, int64_t upper) {
  dim->lower = upper < lower ? 1 : lower;
  dim->extent = upper < lower ? 0 : upper - lower + 1;
}

INLINE bool is_in_use(const descriptor *d, int attribute) { return attribute == ALLOCATABLE && d->base; }

INLINE void set_type(descriptor *d, facts known, int attribute, array a) {
  if (is_in_use(d, attribute)) return;
  a.ranked = true;
  d->base = NULL;
  d->version = known.version;
  d->rank = (uint8_t)a.rank;
  d->attribute = (uint8_t)attribute;
  if (a.type) d->extra = HAS_TYPE;
  publish_type(d, known, a);
}

INLINE array of_type(const derived_type *type, int rank) {
  enum { SIZE_OFFSET = 88 };
  return (array){.length = *(const int64_t *)((const char *)type + SIZE_OFFSET),
                 .code = STRUCT,
                 .type = type,
                 .rank = rank};
}

INLINE void apply_mold(const facts *known, descriptor *d, descriptor *from, int rank) {
  VIEW(mold, from, known[1]);
  if (mold.rank) {
    mold.ranked = true;
    mold.rank = rank;
    publish_shape(d, mold);
  }
  publish_type(d, known[0], with_elements_of((array){.rank = rank, .ranked = true}, mold));
}

// The runtime checks a word behind a pointer's target before it frees that.
INLINE array allocated_for_pointer(array a) {
  const int64_t bytes = (size_of(a) * a.length + 7) & -8;
  set_dense_strides(a, a.length);
  a.base = malloc(bytes + sizeof(uintptr_t));
  const uintptr_t footer = ~(uintptr_t)a.base;
  if (a.base) copy_unseen(a.base + bytes, &footer, sizeof footer);
  return a;
}

INLINE int allocate(const facts *known, descriptor *d, descriptor *from, int attribute, bool has_status,
                    descriptor *message) {
  if (is_in_use(d, attribute))
    return report(ALREADY_ALLOCATED, has_status, message, "Base address is not null");
  VIEW(source, from, known[1]);
  const facts own = from ? with_rank(known[0], known[1].rank ? known[1].rank : -1) : known[0];
  VIEW(a, d, from ? with_type(own, known[1]) : own);
  if (from && known[1].intrinsic && !is_character(source.code)) a.length = source.length;
  a = attribute == POINTER ? allocated_for_pointer(a) : allocated(a);
  if (!a.base) return report(NO_MEMORY, has_status, message, "Memory allocation failed");
  d->base = a.base;
  publish_shape(d, a);
  if (!from)
    apply_to_dense(INITIALISE, a);
  else
    copy_all(a, source);
  return 0;
}

INLINE int deallocate(facts known, descriptor *d, bool has_status, descriptor *message) {
  if (!d->base) return report(NOT_ALLOCATED, has_status, message, "Base address is null");
  VIEW(a, d, known);
  apply_to_dense(FINALISE, a);
  apply_to_dense(DESTROY, a);
  free(a.base);
  d->base = NULL;
  return 0;
}

INLINE void reset_type(descriptor *d, facts known, const derived_type *declared) {
  array a = declared ? of_type(declared, 0) : (array){.code = ANY_TYPE};
  a.ranked = known.rank >= 0;
  a.rank = a.ranked ? known.rank : d->rank;
  publish_type(d, known, a);
}

#define STORAGE(Kind, attribute, Set, ForAllocate)                                                           \
  FORTRAN(void, Kind##Set##Intrinsic##ForAllocate, descriptor *d, int number, int kind, int rank) {          \
    const int category = category_in(known->version, number);                                                \
    set_type(d, *known, attribute,                                                                           \
             (array){.length = length_of(category, kind), .code = code_of(category, kind), .rank = rank});   \
  }                                                                                                          \
  FORTRAN(void, Kind##Set##Character##ForAllocate, descriptor *d, int64_t length, int kind, int rank) {      \
    set_type(d, *known, attribute,                                                                           \
             (array){.length = length * kind, .code = code_of(CHARACTER, kind), .rank = rank});              \
  }                                                                                                          \
  FORTRAN(void, Kind##Set##Derived##ForAllocate, descriptor *d, const derived_type *type, int rank) {        \
    set_type(d, *known, attribute, of_type(type, rank));                                                     \
  }                                                                                                          \
  FORTRAN(void, Kind##SetBounds, descriptor *d, int k, int64_t lower, int64_t upper) {                       \
    if (!is_in_use(d, attribute)) set_bounds(&d->dim[k], lower, upper);                                      \
  }                                                                                                          \
  FORTRAN(void, Kind##ApplyMold, descriptor *d, descriptor *mold, int rank) {                                \
    if (!is_in_use(d, attribute)) apply_mold(known, d, mold, rank);                                          \
  }                                                                                                          \
  FORTRAN(int, Kind##AllocateSource, descriptor *d, descriptor *source, bool has_status,                     \
          descriptor *message) {                                                                             \
    __builtin_assume(source);                                                                                \
    return allocate(known, d, source, attribute, has_status, message);                                       \
  }                                                                                                          \
  FORTRAN(int, Kind##Deallocate, descriptor *d, bool has_status, descriptor *message) {                      \
    return deallocate(*known, d, has_status, message);                                                       \
  }                                                                                                          \
  FORTRAN(int, Kind##DeallocatePolymorphic, descriptor *d, const derived_type *declared, bool has_status,    \
          descriptor *message) {                                                                             \
    const int status = deallocate(with_type(*known, (facts){.declared = declared}), d, has_status, message); \
    if (!status) reset_type(d, *known, declared);                                                            \
    return status;                                                                                           \
  }

STORAGE(Allocatable, ALLOCATABLE, Init, ForAllocate)
STORAGE(Pointer, POINTER, Nullify, )

FORTRAN(int, AllocatableAllocate, descriptor *d, void *stream, bool has_status, descriptor *message) {
  (void)stream;
  return allocate(known, d, NULL, ALLOCATABLE, has_status, message);
}

FORTRAN_19(int, AllocatableAllocate, descriptor *d, bool has_status, descriptor *message) {
  return allocate(known, d, NULL, ALLOCATABLE, has_status, message);
}

FORTRAN(int, PointerAllocate, descriptor *d, bool has_status, descriptor *message) {
  return allocate(known, d, NULL, POINTER, has_status, message);
}

FORTRAN(int, MoveAlloc, descriptor *to, descriptor *from, const derived_type *declared) {
  if (to == from) return 0;
  const facts target = with_rank(known[0], known[1].rank), source = with_rank(known[1], known[0].rank);
  if (to->base) deallocate(target, to, false, NULL);
  VIEW(a, from, with_type(source, (facts){.intrinsic = target.intrinsic, .declared = declared}));
  if (!a.base) return 0;
  publish(to, target, a);
  from->base = NULL;
  if (declared) reset_type(from, source, declared);
  return 0;
}

FORTRAN(void, Initialize, descriptor *d) {
  VIEW(a, d, *known);
  apply(INITIALISE, a);
}

FORTRAN(void, Finalize, descriptor *d) {
  VIEW(a, d, *known);
  if (a.base) apply(FINALISE, a);
}

FORTRAN(void, DestroyWithoutFinalization, descriptor *d) {
  VIEW(a, d, *known);
  if (a.base) apply(DESTROY, a);
}

FORTRAN(void, Destroy, descriptor *d) {
  model_Finalize(known, d);
  model_DestroyWithoutFinalization(known, d);
}

FORTRAN(bool, PointerIsAssociated, descriptor *d) { return d->base; }

FORTRAN(void, PointerAssociateScalar, descriptor *d, char *target) { d->base = target; }

FORTRAN(void, PointerAssociateLowerBounds, descriptor *d, descriptor *target, descriptor *bounds) {
  VIEW(a, target, with_rank(known[1], known[0].rank));
  VIEW(lower, bounds, ((facts){.rank = 1, .intrinsic = true}));
  for (int k = 0; bounds && k < a.rank; k++) a.dim[k].lower = a.dim[k].extent ? integer(lower, k) : 1;
  d->rank = (uint8_t)a.rank;
  publish(d, known[0], a);
}

FORTRAN(void, PointerAssociate, descriptor *d, descriptor *target) {
  model_PointerAssociateLowerBounds(known, d, target, NULL);
}

INLINE void remap(const facts *known, descriptor *d, descriptor *to, descriptor *limits, bool polymorphic) {
  VIEW(target, to, known[1]);
  VIEW(bounds, limits, ((facts){.rank = 2, .intrinsic = true}));
  VIEW(a, d, known[0]);
  for (int k = 0; k < a.rank; k++)
    set_bounds(&a.dim[k], integer_at(bounds, at(bounds, 0, k, 0)), integer_at(bounds, at(bounds, 0, k, 1)));
  set_dense_strides(a, target.rank ? target.dim[0].stride : target.length);
  a.base = target.base;
  publish(d, known[0], polymorphic ? with_elements_of(a, target) : a);
}

FORTRAN(void, PointerAssociateRemapping, descriptor *d, descriptor *target, descriptor *bounds) {
  remap(known, d, target, bounds, true);
}

FORTRAN(void, PointerAssociateRemappingMonomorphic, descriptor *d, descriptor *target, descriptor *bounds) {
  remap(known, d, target, bounds, false);
}

// Rebinds an assumed-rank argument.
FORTRAN(void, CopyAndUpdateDescriptor, descriptor *to, descriptor *from, const derived_type *type,
        uint8_t attribute, int bounds) {
  enum { KEEP, ONES };
  VIEW(a, from, known[1]);
  for (int k = 0; bounds != KEEP && k < a.rank; k++) a.dim[k].lower = bounds == ONES;
  publish_head(to, known->version, a.rank, attribute, from->extra);
  publish(to, known[0], type ? with_elements_of(a, of_type(type, 0)) : a);
}

FORTRAN(bool, IsContiguousUpTo, descriptor *d, int rank) {
  VIEW(a, d, *known);
  bool contiguous = true;
  int64_t stride = a.length;
  for (int k = 0; k < a.rank; k++) {
    contiguous &= k >= rank || a.dim[k].stride == stride || a.dim[k].extent == 1;
    stride *= k >= rank ? 1 : a.dim[k].extent;
  }
  return contiguous || !stride;
}

FORTRAN(bool, IsContiguous, descriptor *d) { return model_IsContiguousUpTo(known, d, MAX_RANK); }
