// A field-sensitive graph of memory, built by unification. A node stands for any number of objects. Facts
// only ever grow, and `changed` says that one has, so the analysis repeats its visits until none does.
#ifndef AD_MEMORY_POINTS_TO_H
#define AD_MEMORY_POINTS_TO_H

#include "ad/memory/congruence.h"

enum {
  AD_HOLDS_OTHER_FLOAT = AD_HOLDS_INTEGER << 1,
  AD_GUESSED = AD_HOLDS_INTEGER << 2,     // nothing in the code shows its other kinds
  AD_UNALIGNED = AD_HOLDS_INTEGER << 3,   // from memory whose floats may start at any address
  AD_MAY_BE_PAIR = AD_HOLDS_INTEGER << 4, // probably a `double`, but it may be two `float`s
  AD_CUT = AD_HOLDS_INTEGER << 5,         // a copy of bytes may start in the middle of it
  AD_FLOATS = AD_HOLDS_FLOAT | AD_HOLDS_DOUBLE | AD_HOLDS_LONG_DOUBLE | AD_HOLDS_OTHER_FLOAT,
};

typedef struct ad_node ad_node;
typedef struct {
  ad_node *node;
  int64_t offset;
} ad_ref;

// How something first became active, for messages. The first of a chain is a parameter or the caller's
// memory.
typedef struct ad_cause {
  const struct ad_cause *before;
  const ir_inst *inst; // that passed it on; null for what a variable's pointer may lead to
  ad_node *node;
} ad_cause;

// A value, a variable or a few bytes of memory. An integer or a pointer may be carrying anything.
typedef struct ad_slot {
  unsigned kinds;  // ad_contents bits: what its bits are made as, or used as
  unsigned closed; // the kinds that its type or its use rules out
  bool active;     // it depends on an active input
  bool useful;     // an active output depends on it
  bool addresses;  // it is used, in the end, as an address
  bool scrambled;  // it may be computed from an address: see ad/memory/scrambled.c
  bool only_moved; // it is loaded only to be stored, compared or called
  bool passed_on;  // it is loaded, and then chosen, passed to a function or returned
  ad_ref target;
  const ad_cause *cause; // if it is active
} ad_slot;

typedef struct {
  int64_t offset, size;
  int64_t skew; // the bits of the distances between the accesses that overlap here
  unsigned alignment;
  bool read, written;
  ad_slot slot;
} ad_cell;

enum {
  // Where its objects come from.
  AD_DUAL = 1 << 0,          // the caller, with a shadow
  AD_FOREIGN = 1 << 1,       // the caller or an external function, without one
  AD_GLOBAL = 1 << 2,        // the program's variables
  AD_BEHIND_GLOBAL = 1 << 3, // whatever those pointed to before the call
  AD_READ_ONLY = 1 << 4,
  AD_STACK = 1 << 5,
  AD_HEAP = 1 << 6,
  AD_TAPE = 1 << 7,
  AD_ORIGINS = (1 << 8) - 1,
  // What happens to them.
  AD_ESCAPES = 1 << 8,          // code that we don't see can reach them
  AD_SHARED = 1 << 9,           // they may be those of another node that has this flag
  AD_EXPOSED = 1 << 10,         // an unknown function gets them
  AD_MAY_LACK_SHADOW = 1 << 11, // a pointer here may have no shadow, and then has a null one
  AD_BY_ADDRESS = 1 << 12,      // or have one that its slot doesn't know of
  AD_READ = 1 << 13,
  AD_WRITTEN = 1 << 14,
  AD_TYPED = 1 << 15,      // something accesses floats or pointers here as what they are
  AD_MISALIGNED = 1 << 16, // and not always at their natural alignment
  AD_RESIZED = 1 << 17,
  AD_UNSTABLE = 1 << 18, // a library owns them, as it does `errno`
  AD_WORDS = 1 << 23,    // they are copied as an array of aligned, 8-byte elements
  AD_DECODED = 1 << 24,  // a pointer here may have been decoded from an integer
  // Conclusions.
  AD_SHADOWED = 1 << 19,
  AD_ALLOCATED_IN_CALLEE = 1 << 20,
  AD_MIXED = 1 << 21,     // the same bytes of its shadow may hold a pointer or a tangent
  AD_CONTENDED = 1 << 22, // other threads add to its shadow
};

struct ad_node {
  ad_ref merged;  // where it went, if it did
  int64_t stride; // offsets count modulo this, unless it is 0
  unsigned flags;
  VEC(ad_cell *) cells; // disjoint, in order
  VEC(LLVMValueRef) functions;
  LLVMValueRef name; // a parameter or a variable, for messages
};

typedef struct {
  ad_ref a, b;
} ad_equation;

typedef struct {
  pool *pool;
  VEC(ad_node *) nodes; // including those that were merged
  VEC(ad_equation) unsolved;
  bool changed;
  const ir_inst *at;   // whose constraints are being applied, or null
  bool stops_activity; // values that flow now take none along, as in an inactive function
} ad_graph;

ad_ref ad_resolve(ad_ref);
static inline ad_node *ad_node_behind(const ad_slot *slot) {
  return slot->target.node ? ad_resolve(slot->target).node : NULL;
}
ad_ref ad_target(ad_graph *, ad_slot *); // which makes it a pointer
void ad_set_flags(ad_graph *, ad_ref, unsigned flags);
void ad_set_fact(ad_graph *, bool *fact, bool value);
const ad_cause *ad_new_cause(ad_graph *, ad_cause);
void ad_activate(ad_graph *, ad_slot *, ad_cause);
void ad_add_kinds(ad_graph *, ad_slot *, unsigned kinds);
// The cell that covers these bytes, until the graph next changes.
ad_cell *ad_cell_at(ad_graph *, ad_ref, int64_t size);
// Whether floats and pointers are accessed there as what they are, and always at aligned addresses.
bool ad_is_aligned(ad_ref);
void ad_fold(ad_graph *, ad_ref, int64_t stride);
void ad_unify(ad_graph *, ad_ref, ad_ref); // takes effect in `ad_solve`
void ad_solve(ad_graph *);

void ad_depend(ad_graph *, ad_slot *from, ad_slot *to); // `to` is computed from `from`
void ad_flow(ad_graph *, ad_slot *from, ad_slot *to);   // `to` is a copy of `from`

// A cell's part in a range of bytes.
typedef struct {
  int64_t offset, size;
  const ad_cell *cell;
} ad_piece;
typedef VEC(ad_piece) ad_pieces;
void ad_list_pieces(ad_graph *, ad_pieces *, ad_ref, int64_t size);

#endif
