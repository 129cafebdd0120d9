// Gives each value its companions, and each operation its linear counterpart, right beside it. The result is
// forward mode. No rule knows of a width, other than to scale an offset into a shadow.
#ifndef AD_LINEARISE_LINEARISE_H
#define AD_LINEARISE_LINEARISE_H

#include "ad/memory/memory.h"

void ad_linearise(ad_context *);
// After pruning: refuses what has no derivative, if anything still depends on it.
void ad_refuse_forbidden(ad_context *);

// Whether a local variable's shadow may be a stack block of any size, which `ad_spill_stack` moves if it is
// larger than this.
enum { AD_MOST_STACK_BYTES = 32 << 10 };
bool ad_stacks_any_shadow(const ad_context *);

// The rest is for the linearisation's own files, and for extensions.

static inline ir_inst *ad_tangent(const ad_context *ad, const ir_inst *v) {
  return ad_companions(ad, v)->tangents[0];
}
static inline ir_inst *ad_shadow(const ad_context *ad, const ir_inst *v) {
  return ad_companions(ad, v)->shadow;
}

// A value's companions, and what they must be made to fit.
typedef struct {
  ir_inst *primal;
  const ad_slot *slot;
  ir_companions companions;
} ad_value;
ad_value ad_value_of(ad_context *, ir_inst *);

// An address, its shadow, and what is known of the memory there.
typedef struct {
  ir_inst *primal, *shadow, *live;
  ad_ref ref;
  ir_space space;     // the shadow's
  unsigned alignment; // of both; 0 stands for that of whatever is there
} ad_place;
ad_place ad_place_of(ad_context *, ir_inst *pointer); // with no shadow if the memory has none
ad_place ad_place_accessed(ad_context *, const ir_inst *access, unsigned operand);
ad_place ad_place_at(ad_context *, ad_place, ir_inst *index, int64_t scale, int64_t known_offset);

// The shadow as one value: null where it isn't live.
ir_inst *ad_shadow_value(ad_context *, ir_companions, LLVMTypeRef primal);
static inline ir_inst *ad_shadow_or_null(ad_context *ad, const ir_inst *primal) {
  return ad_shadow_value(ad, *ad_companions(ad, primal), primal->type);
}
void ad_set_shadow(ad_context *, ir_companions *, const ad_slot *, ir_inst *shadow);
LLVMTypeRef ad_shadow_type(const ad_context *, LLVMTypeRef primal);
void ad_displace_shadow(ad_context *, ir_inst *result, ir_inst *const *candidates, unsigned count);

ir_inst *ad_looks_like_pointer(ad_context *, ir_inst *word);
ir_inst *ad_find_missing_shadow(ad_context *, ir_inst *shadow, ir_inst *address, ir_inst *is_pointer);
// Where any address can be given a shadow, that is done once for each pointer that is followed, rather than
// wherever one is loaded. Its accesses then need no test.
bool ad_always_finds_shadows(const ad_context *, const ad_node *);
map ad_list_followed(ad_context *, ir_list primal);
void ad_complete_shadow(ad_context *, ir_inst *pointer);
// A pair of floats can look like a pointer too. This asks the runtime, where the condition holds.
ir_inst *ad_are_addresses(ad_context *, ir_inst *condition, ir_inst *primal, ir_inst *shadow);
// See ad/memory/scrambled.c. The second moves the cursor.
void ad_mark_decoded(ad_context *, ir_inst *binary);
void ad_check_decoded(ad_context *, ir_inst *);

ir_inst *ad_part_address(ad_context *, ir_inst *shadow, ad_form, unsigned part);
ir_companions ad_load_companions(ad_context *, ad_place, ir_inst *primal, const ad_slot *);
// Whether the shadow here must be a valid object too, with the primal's integers and constant pointers.
bool ad_is_twin(const ad_context *, ad_place);
void ad_store_companions(ad_context *, ad_place, ad_value);
void ad_copy_companions(ad_context *, ad_place to, ad_place from, ir_inst *bytes, bool overlaps);
void ad_clear_companions(ad_context *, ad_place, ir_inst *bytes);
void ad_linearise_atomic(ad_context *, ir_inst *);

// See ad/linearise/kinds.c. Those that return false or null have left the work to their callers.
bool ad_needs_kinds(ad_context *);
void ad_note_kind(ad_context *, const ad_cell *, const ir_inst *linear_access);
void ad_forget_kinds(ad_context *, ad_place, ir_inst *bytes);
ad_place ad_place_to_load(ad_context *, ad_place, const ir_inst *load, const ad_slot *);
bool ad_store_untyped(ad_context *, ad_place, const ad_cell *, ad_value);
bool ad_copy_untyped(ad_context *, ad_place to, ad_place from, ir_inst *bytes);
bool ad_cast_untyped(ad_context *, ir_inst *cast);

ir_inst *ad_new_shadow(ad_context *, ir_inst *bytes, const ad_node *, bool on_stack);
// For a callee's variable, which is rid of its shadow's pointers as it dies, while they are still in the
// cache.
ir_inst *ad_new_local_shadow(ad_context *, const ir_inst *block);
bool ad_allocates_zeros(const ir_inst *call);
void ad_linearise_heap(ad_context *, ir_inst *call); // ignores one that manages no memory
ir_inst *ad_find_shadow(ad_context *, ir_inst *address, bool create);
ir_inst *ad_unless_in_shadow_map(ad_context *, ir_inst *shadow,
                                 const ad_slot *); // null for one that dies with the call
void ad_shadow_globals(ad_context *);
ir_inst *ad_free_later(ad_context *, const ir_inst *release, ir_inst *block, int64_t scale);

// Which operands of a deallocator's call are the block and its size.
typedef struct {
  unsigned block;
  ad_argument_set size;
} ad_release;
ad_release ad_release_of(ad_context *, const ir_inst *call);
bool ad_has_further_arguments(const ad_context *, const ir_inst *release); // than `rt_release`, or a result
ir_inst *ad_release_later(ad_context *, const ir_inst *call, ir_inst *block,
                          int64_t scale);                // for such a call
bool ad_may_reach_caller(ad_context *, const ad_node *); // a block of this node that the function makes

bool ad_is_surely_float(const ad_context *, const ir_inst *bits);
void ad_linearise_bits(ad_context *, ir_inst *);
void ad_forbid_tangents(ad_context *, ir_inst *result, ir_inst *const *operands, unsigned count);
void ad_linearise_select(ad_context *, ir_inst *, bool gated); // or else both sides' tangents always pass
void ad_linearise_opaque(ad_context *, ir_inst *);
void ad_linearise_signature(ad_context *, ir_function *);
void ad_linearise_return(ad_context *, ir_function *);
// Leaves out the writes of outputs that the caller doesn't want, given each function's primal instructions.
void ad_spare_unneeded_primals(ad_context *, const ir_list *primals, size_t count);

#endif
