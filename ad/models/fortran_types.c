// The operations on derived types, one component at a time. Each is given a constant table, and so folds to
// the few instructions that the component needs. The layouts are those of flang's __fortran_type_info module.
#include "ad/models/fortran.h"

#define STEP(name, ...)                                                                                      \
  __attribute__((always_inline, nothrow)) MODEL_OF("fortran." #name, void, name, __VA_ARGS__)

// Descriptors of the tables' own members.
#define PLAIN(element, rank)                                                                                 \
  struct {                                                                                                   \
    DESCRIPTOR_HEAD(const element);                                                                          \
    int64_t dimensions[rank][3];                                                                             \
  }
#define TYPED(element, rank)                                                                                 \
  struct {                                                                                                   \
    DESCRIPTOR_HEAD(const element);                                                                          \
    int64_t dimensions[rank][3], addendum[2];                                                                \
  }

enum { DATA = 1, POINTS = 2, ALLOCATES = 3 };
enum { EXPLICIT = 2 };
enum { ELEMENTAL_FINAL = 7, ANY_RANK_FINAL, SCALAR_FINAL };

typedef struct {
  uint8_t genre;
  int64_t value;
} parameter;

typedef struct {
  PLAIN(char, 0) name;
  uint8_t genre, category, kind, rank;
  int64_t offset;
  parameter characters;
  TYPED(derived_type, 0) type;
  TYPED(parameter, 1) lengths;
  TYPED(parameter, 2) bounds;
  const char *initial;
} component;

typedef struct {
  PLAIN(char, 0) name;
  int64_t offset;
  void *initial;
} procedure_component;

typedef struct {
  uint8_t which, takes_descriptor;
  void (*procedure)(void *);
} special_binding;

struct derived_type {
  TYPED(void, 1) bindings;
  PLAIN(char, 0) name;
  int64_t size;
  TYPED(derived_type, 0) uninstantiated;
  PLAIN(int64_t, 1) kinds;
  PLAIN(int8_t, 1) length_kinds;
  TYPED(component, 1) components;
  TYPED(procedure_component, 1) procedures;
  TYPED(special_binding, 1) specials; // in the order of `which`
  uint32_t special_set;
  bool has_parent, no_initialisation, no_destruction, no_finalisation, unused[4];
};
_Static_assert(sizeof(derived_type) == 440 && sizeof(component) == 256, "the sizes in flang's tables");

UNSUPPORTED(length_parameters);
UNSUPPORTED(array_finaliser);

INLINE bool is_needed(int operation, const derived_type *type) {
  switch (operation) {
  case INITIALISE: return !type->no_initialisation;
  case DESTROY: return !type->no_destruction;
  case FINALISE:
  case FINALISE_ELEMENTS: return !type->no_finalisation;
  default: return true;
  }
}

INLINE bool has_special(const derived_type *type, int which) { return type->special_set >> which & 1; }

INLINE void call_finaliser(const derived_type *type, int which, char *object) {
  const special_binding *binding =
      &type->specials.base[__builtin_popcount(type->special_set & ((1U << which) - 1))];
  struct {
    DESCRIPTOR_HEAD(char);
    const derived_type *type;
    int64_t length_parameter;
  } boxed = {object, type->size, type->name.version, 0, STRUCT, 0, HAS_TYPE, type, 0};
  binding->procedure(binding->takes_descriptor & 1 ? (void *)&boxed : object);
}

INLINE void finalise(const derived_type *type, char *object, bool scalar) {
  if (scalar && has_special(type, SCALAR_FINAL))
    call_finaliser(type, SCALAR_FINAL, object);
  else if (has_special(type, ANY_RANK_FINAL) || (!scalar && type->special_set >> (SCALAR_FINAL + 1)))
    unsupported_array_finaliser();
  else if (has_special(type, ELEMENTAL_FINAL))
    call_finaliser(type, ELEMENTAL_FINAL, object);
}

STEP(elements, int operation, const derived_type *type, char *to, const char *from, int64_t count) {
  if (!is_needed(operation, type)) return;
  for (int64_t i = 0; i < count; i++)
    each(operation, type, type, to + i * type->size, from + i * type->size, 1);
}

// Comes before the components.
STEP(whole, int operation, const derived_type *type, char *to) {
  if (type->length_kinds.dimensions[0][1]) unsupported_length_parameters();
  if (operation == FINALISE || operation == FINALISE_ELEMENTS) finalise(type, to, operation == FINALISE);
}

STEP(procedure, int operation, const derived_type *type, char *to, const char *from, int64_t index) {
  const procedure_component *c = &type->procedures.base[index];
  if (operation == INITIALISE) *(void **)(to + c->offset) = c->initial;
  if (operation == COPY || operation == MOVE) *(void **)(to + c->offset) = *(void *const *)(from + c->offset);
}

INLINE int category_of(const component *c) { return category_in(c->name.version, c->category); }

INLINE int64_t length_of_component(const component *c) {
  if (category_of(c) == DERIVED) return c->type.base ? c->type.base->size : 0;
  const int64_t characters = c->characters.genre == EXPLICIT ? c->characters.value : 0;
  return length_of(category_of(c), c->kind) * (category_of(c) == CHARACTER ? characters : 1);
}

INLINE int64_t size_of_component(const component *c) {
  int64_t size = 1;
  const parameter *bounds = c->bounds.base;
  for (int k = 0; k < c->rank; k++, bounds += 2)
    size *= bounds[1].value < bounds[0].value ? 0 : bounds[1].value - bounds[0].value + 1;
  return size;
}

INLINE void establish(descriptor *d, const component *c) {
  const bool derived = category_of(c) == DERIVED;
  d->base = NULL;
  d->length = length_of_component(c);
  d->code = (int8_t)(!derived ? code_of(category_of(c), c->kind) : c->type.base ? STRUCT : ANY_TYPE);
  publish_head(d, c->name.version, c->rank, c->genre == POINTS ? POINTER : ALLOCATABLE,
               derived ? HAS_TYPE : 0);
  memset(d->dim, 0, c->rank * sizeof(dimension));
  if (derived) *type_slot(d, c->rank) = c->type.base;
}

// Copies the component's own bytes.
INLINE void move_component(const component *c, char *to, const char *from) {
  const size_t addendum = category_of(c) == DERIVED ? sizeof(void *) : 0;
  if (c->genre != DATA)
    memcpy((descriptor *)to, (const descriptor *)from,
           sizeof(descriptor) + c->rank * sizeof(dimension) + addendum);
  else if (c->type.base)
    each(MOVE, c->type.base, c->type.base, to, from, size_of_component(c));
  else
    move_numbers(code_of(category_of(c), c->kind), to, from, size_of_component(c) * length_of_component(c));
}

INLINE void visit_allocation(int operation, const component *c, descriptor *to, descriptor *from) {
  VIEW(old, from,
       ((facts){.rank = c->rank, .intrinsic = category_of(c) != DERIVED, .declared = c->type.base}));
  if (!old.base) return;
  if (category_of(c) < CHARACTER)
    old = with_elements_of(
        old, (array){.length = length_of_component(c), .code = code_of(category_of(c), c->kind)});
  if (operation == COPY) {
    to->base = temporary(old).base;
    transfer(COPY, old, to->base, old.base, size_of(old));
    return;
  }
  apply_to_dense(operation, old);
  if (operation != DESTROY) return;
  free(old.base);
  to->base = NULL;
}

STEP(component, int operation, const derived_type *type, char *to, const char *from, int64_t index) {
  const component *c = &type->components.base[index];
  const derived_type *inner = c->type.base;
  if (!is_needed(operation, type)) return;
  to += c->offset;
  from += c->offset;
  if ((operation == FINALISE || operation == FINALISE_ELEMENTS) && (index || !type->has_parent))
    operation = c->rank ? FINALISE_ELEMENTS : FINALISE;
  if (operation == INITIALISE && c->initial)
    move_component(c, to, c->initial);
  else if (c->genre == DATA && inner)
    each(operation, inner, inner, to, from, size_of_component(c));
  else if (operation == COPY || operation == MOVE)
    move_component(c, to, from);
  else if (operation == INITIALISE && c->genre != DATA)
    establish((descriptor *)to, c);
  if (c->genre == ALLOCATES && operation != INITIALISE && operation != MOVE)
    visit_allocation(operation, c, (descriptor *)to, (descriptor *)from);
}

STEP(unknown_type, int status) {
  fail(status,
       "a Fortran variable has a derived type that the function never names, so it can't be copied or "
       "destroyed; name that type in the function, as in SELECT TYPE");
}
