// One analysis of everything that the root reaches. It says which bits are floats and which are pointers,
// which carry a derivative, and which memory needs a shadow. No type in the IR is trusted beyond its own use.
#ifndef AD_MEMORY_MEMORY_H
#define AD_MEMORY_MEMORY_H

#include "ad/catalogue/extension.h"
#include "ad/memory/points_to.h"

// Later phases draw conclusions from what the earlier ones have not found.
typedef enum { AD_CONSTRAINING, AD_COPYING, AD_GUESSING } ad_phase;

typedef struct ad_memory {
  ad_graph graph;
  ad_phase phase;
  enum {
    AD_NO_AMBIGUITY,
    AD_AMBIGUITY_WAITING,
    AD_AMBIGUITY_ALLOWED
  } ambiguity;      // an ambiguous guess waits for all others
  ir_list globals;  // the constants that name variables
  map tried;        // for a call through a pointer, the functions that it has been given a branch for
  ad_pieces pieces; // scratch
  VEC(struct ad_mover *) movers; // see ad/linearise/transfer.c
  const char *unseen_global;     // an active one that the module lacks
  unsigned globals_floats;       // the kinds of the active numbers that variables are seen to hold
  bool writes_behind_globals, globals_are_active, globals_are_useful;
  const ad_cause *globals_cause; // of the first active number in a variable
  bool needs_kinds;              // see ad/linearise/kinds.c
  map inactive, writes;          // see ad/memory/inactive.c
  map variants;                  // see ad/memory/variants.c
  map scratch;                   // the Const parameters that lead to scratch memory
  map extensions;                // from a call to the ad_extension that matched it
  map states;                    // from an ad_extension to whatever it keeps for the later passes
} ad_memory;

// Sets `mixes_precisions` if some struct has `float`s among wider members, or the code is such that it
// wouldn't show. This comes before the module is prepared, which does away with the types of structs.
void ad_note_precisions(ad_context *);
// Lifts what the root calls, and turns calls through pointers into choices between direct ones.
void ad_analyse_memory(ad_context *);
// Decides what has shadows and which functions are active, or refuses.
void ad_conclude_memory(ad_context *);
// Makes active each function that has such an instruction, or calls one that is active.
void ad_activate_functions(ad_context *, bool (*makes_active)(ad_context *, ir_inst *));
// Does what `ad_describe` promises.
void ad_describe_memory(ad_context *, ad_pointee *parameters);

ad_slot *ad_slot_of(ad_context *, ir_inst *);
ad_node *ad_node_of(const ad_context *,
                    const ir_inst *pointer); // null for a value that the analysis didn't see
bool ad_is_allocation(const ir_inst *);      // a new block, on the stack, the tape or the heap
ir_inst *ad_size_of_allocation(ad_context *, const ir_inst *block);
ad_ref ad_ref_of(ad_context *, ir_inst *pointer);
ad_cell *ad_cell_of(ad_context *, ir_inst *pointer, LLVMTypeRef);
ir_space ad_space_of(const ad_context *, const ad_node *, bool shadow);
bool ad_is_scratch(const ad_context *, const ir_inst *parameter); // see ad/memory/scratch.c
bool ad_is_read_only(LLVMValueRef variable);
bool ad_is_standard_stream(LLVMValueRef variable);
const ad_active_global *ad_active_global_of(const ad_context *, LLVMValueRef variable);

// How a value's tangent is held: as floats, or as raw bits (an integer type) where it may be any of several.
// A piece of a float has the float's tangent if it is the leading piece, and otherwise zero.
typedef struct {
  unsigned count; // at most 2
  LLVMTypeRef type;
} ad_form;
ad_form ad_form_of(const ad_context *, const ad_slot *, LLVMTypeRef);
ad_form ad_form_of_value(ad_context *, ir_inst *);
const char *ad_unknown_kind_message(ad_context *, LLVMValueRef where); // for raw bits that can't be summed
bool ad_has_tangent(const ad_slot *);
bool ad_has_shadow(const ad_slot *);
// Its body has been lifted, but only for the derivatives that it overwrites.
bool ad_is_inactive(const ad_context *, const ir_function *);

// The rest is for the analysis' own files, and for extensions.

const ad_extension *ad_extension_of(const ad_context *, const ir_inst *); // one of nulls if it has none

// Whether the result of an operation on integers may point where this operand does.
bool ad_keeps_address(const ir_inst *, unsigned operand);
ad_cell *ad_constrain_access(ad_context *, ir_inst *pointer, ir_inst *value, unsigned alignment, bool write);
void ad_constrain_derived(ad_context *, ir_inst *from, ir_inst *to);
void ad_constrain_scrambling(ad_context *, ir_inst *binary);
bool ad_may_decode(ad_context *, ir_inst *binary); // an address that was scrambled
void ad_constrain_opaque(ad_context *, ir_inst *);
void ad_lift_callee(ad_context *, ir_inst *call, bool is_inactive);
ir_function *ad_lift_variant(ad_context *, const ir_inst *call);
// What an inactive function calls is inactive too. Null elsewhere, and for a function whose own row serves.
const ad_external *ad_row_within_inactive(const ad_context *, LLVMValueRef callee);
void ad_constrain_trusted(ad_context *, ir_inst *call);
bool ad_has_address_taken(LLVMValueRef function);
void ad_constrain_unknown(ad_context *, ir_inst *call);
void ad_constrain_by_row(ad_context *, ir_inst *call); // as its sets of arguments say
void ad_constrain_foreign_results(ad_context *, const ir_inst *call);
void ad_constrain_through_pointer(ad_context *, ir_inst *call);
bool ad_calls_streambuf(ad_context *,
                        const ir_inst *call); // libstdc++'s `sgetn` or `sputn`, through a pointer
void ad_check_write(ad_context *, ir_inst *,
                    ir_inst *pointer); // refuses numbers that would lose their derivatives
void ad_constrain_active_globals(ad_context *);
void ad_constrain_caller(ad_context *);
bool ad_find_scratch(ad_context *);    // whether there is more
bool ad_presume_results(ad_context *); // the same
void ad_note_effects(ad_context *);    // for `ad_described_effects`
bool ad_can_have_shadow(const ad_node *);
void ad_refine_values(ad_context *); // once nothing more flows
void ad_constrain_node(ad_context *, ad_node *);
void ad_constrain_copy(ad_context *, ad_ref to, ad_ref from, ir_inst *bytes, unsigned alignment);
void ad_constrain_cut(ad_context *, ir_inst *copy);
void ad_constrain_fill(ad_context *, ad_ref to, ir_inst *bytes);
void ad_note_fields(ad_context *, ad_ref, const ir_inst *copy); // as the front end lists them for a struct
bool ad_is_declared_double(ad_context *, const ir_inst *load);  // by clang, whatever its type in the IR
bool ad_may_hide_activity(const ad_context *, const ad_node *); // in bytes that no access of it shows
void ad_guess_contents(ad_context *, ad_node *);
bool ad_is_active(ad_context *, ir_inst *);                 // or leads to something that is
const ad_cause *ad_cause_of(ad_context *, const ir_inst *); // why that is so, or null
bool ad_is_active_variable(ad_context *, ir_inst *global);
bool ad_takes_pointers(const ir_inst *, unsigned count); // among its first operands
bool ad_passes_activity(ad_context *, ir_inst *call);
LLVMValueRef ad_callee_of(const ir_inst *opaque); // null unless it is a direct call
#define AD_EACH_RESULT(result, call)                                                                         \
  for (ir_inst *result = (call)->next; result && result->op == IR_RESULT; result = result->next)

#endif
