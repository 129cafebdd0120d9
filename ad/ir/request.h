// What is asked of a differentiation, and what a description of a function answers.
#ifndef AD_IR_REQUEST_H
#define AD_IR_REQUEST_H

#include "base/error.h"

#include <llvm-c/Types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { AD_MAX_WIDTH = 256 };

typedef enum { AD_PRIMAL, AD_FORWARD, AD_REVERSE, AD_FORWARD_SPLIT, AD_REVERSE_SPLIT } ad_mode;

static inline bool ad_mode_is_reverse(ad_mode mode) { return mode == AD_REVERSE || mode == AD_REVERSE_SPLIT; }
static inline bool ad_mode_is_split(ad_mode mode) {
  return mode == AD_FORWARD_SPLIT || mode == AD_REVERSE_SPLIT;
}

// `Active`, `Duplicated` and `Dual` differ only in what they may be applied to, which the spec's parser
// checks.
typedef enum { AD_CONST, AD_ACTIVE, AD_ACTIVE_ONLY } ad_activity;

typedef struct {
  ad_mode mode;
  unsigned width;
  const ad_activity *parameters; // one for each of the function's
  ad_activity result;            // AD_CONST for `void`
} ad_spec;

typedef struct {
  const char *name;   // a variable of the program; ignored if the function doesn't reach it
  const char *shadow; // a symbol, declared on demand, that the caller binds to the shadow's address
} ad_active_global;

// The optimisations that are part of a pass, which asks `ad_may`. An optimisation that is a whole pass gets
// one of the further bits from its row in ad/pipeline.c.
typedef enum {
  AD_INLINE = 1 << 0,      // inline callees before differentiating
  AD_REROLL = 1 << 1,      // take vectorised and unrolled loops back to their scalar form
  AD_RECOMPUTE = 1 << 2,   // recompute residuals where that is cheaper than storing them
  AD_RESTORE = 1 << 3,     // store a buffer once for each overwrite, not once for each load
  AD_PREFETCH = 1 << 4,    // fetch the tape into the cache ahead of its use
  AD_ALIAS_FACTS = 1 << 5, // tell LLVM which memory is disjoint
  AD_VECTORISE = 1 << 6,   // run a loop's iterations as the lanes of vectors
  AD_JAM = 1 << 7,         // have several of a loop's iterations share its inner loops
  AD_WEIGH_NESTS = 1 << 8, // do those two only where they pay; without it, wherever they are possible
  AD_PEEL = 1 << 9,        // give the iterations at a loop's edges loops of their own
  AD_WIDEN = 1 << 10,      // compute in 64 bits the indices that the source computes in 32
  AD_FIRST_PASS_OPTION = 1 << 11,
} ad_optimisation;

// What sets apart a derivative that one of Enzyme's markers asks for: see ad/enzyme/.
typedef struct ad_marker {
  const char *stub;
  const struct ad_marker *outer; // the marker whose function holds this one, or null
  unsigned shadows;              // each companion is this many separate ones, of width 1
  bool has_later_order;          // it is about to be differentiated again
  bool runtime_activity;         // a pointer is constant if its shadow is null, or is itself
  unsigned levels;               // set to how many orders it turned out to have
} ad_marker;

// What differs when the derivative is one item of a map, and other items run at the same time.
typedef struct ad_map {
  const bool *contended; // by parameter: other items add to the shadow that it leads to
  bool on_gpu;
} ad_map;

// See ad/extensions/sparsity/marks.c.
typedef struct {
  unsigned lanes;  // the last ones of the last spec, whose lanes must be one vector
  bool fit_floats; // or else a tangent that is narrower than a double is refused
} ad_marks;

typedef struct {
  const char *function;
  // The first spec applies to the function, and each later one to the entry that the one before it gives.
  // Only the last may be split.
  const ad_spec *specs;
  size_t order;
  const char *entries[3]; // by adjit_part: the external names of the entries that the last spec has
  const ad_active_global *active_globals; // for the last spec
  size_t active_global_count;
  const struct ad_rule *rules; // see ad/extensions/rules/
  size_t rule_count;
  const struct ad_binding *bindings; // see ad/specialise.h
  size_t binding_count;
  ad_marker *marker;                  // or null
  const ad_map *map;                  // see ad/extensions/maps/maps.h; null for a plain call
  struct ad_explanation *explanation; // see ad/explain/explain.h; may be null
  size_t tape_limit;                  // in bytes; 0 for none
  unsigned vector_bytes;              // of the processor's registers; 0 if it isn't known
  bool inputs_unchanged;              // the caller's memory stays as the record left it until the replay
  bool checks_finite;                 // the entry fails where a derivative first becomes infinite or NaN
  bool detects_sparsity;              // see ad/extensions/sparsity/sparsity.c
  ad_marks marks;
  unsigned disabled; // the bits of ad_options
  uint64_t identity; // not 0, and unique to this derivative: a replay accepts only tapes that carry it
  // A call through a pointer that none of the module's functions matches asks adjit_rt_callback for entries.
  bool meets_callbacks;
  // The entries are such ones. They run on the current tape, take a place for their frame instead of one, and
  // have a companion for every pointer, which they ignore if it is constant.
  bool is_callback;
} ad_request;

typedef enum {
  AD_HOLDS_FLOAT = 1,
  AD_HOLDS_DOUBLE = 2,
  AD_HOLDS_LONG_DOUBLE = 4,
  AD_HOLDS_POINTER = 8,
  AD_HOLDS_INTEGER = 16
} ad_contents;

// What the code shows of the memory behind one pointer parameter.
typedef struct {
  unsigned contents; // ad_contents bits
  bool read, written;
  bool written_first;  // in the order of the code, something else touches it before anything loads from it
  bool compared;       // a pointer into it is tested for equality with one into other memory
  bool written_beyond; // memory that its pointers lead to is written
  unsigned element;    // if it is an array of floats or of doubles, the size of one
  size_t integer_size; // 0 unless its integers all have one size
} ad_pointee;

// After `ad_describe`: whether the function may change anything that none of its parameters leads to.
bool ad_described_effects(LLVMModuleRef);

// The attribute of a function whose custom rule promises that it may run again.
#define AD_PURE_BY_RULE "adjit-pure-by-rule"

#endif
