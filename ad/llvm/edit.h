// Reading and changing LLVM's IR, with no part of ours.
#ifndef AD_LLVM_EDIT_H
#define AD_LLVM_EDIT_H

#include "base/llvm/cfg.h"
#include "base/llvm/values.h"
#include "base/pool.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

#define AD_REAL "adjit-real"
#define AD_OPAQUE "adjit-opaque"

typedef VEC(LLVMBasicBlockRef) prep_blocks;

typedef struct {
  LLVMValueRef global;
  LLVMLinkage linkage;
} prep_pinned;

typedef struct {
  pool *pool;
  LLVMModuleRef module;
  LLVMContextRef context;
  LLVMTargetDataRef layout;
  LLVMBuilderRef builder;
  LLVMTypeRef i8, i32, i64, pointer;
  LLVMValueRef root;
  VEC(prep_pinned) pinned;
  size_t size_limit; // inlining stops when the module has this many instructions
} preparer;

preparer prep_start(pool *, LLVMModuleRef);

// Runs a pipeline of LLVM's on one function, or on the module if `function` is null.
void prep_run(preparer *, LLVMValueRef function, const char *pipeline);
_Noreturn void prep_refuse(preparer *, LLVMValueRef instruction, const char *cause, const char *remedy);

// VEC_EACH over the list that a call returns. It makes the call once.
#define PREP_EACH(item, call)                                                                                \
  for (__typeof__(call) all_##item = (call), *pending_##item = &all_##item; pending_##item;                  \
       pending_##item = NULL)                                                                                \
    VEC_EACH (item, all_##item)

// Puts `thing` in a set, and says whether it was absent.
bool prep_is_new(preparer *, map *seen, void *thing);

// Snapshots, which stay valid while their other elements are changed or erased.
value_list prep_bodies(preparer *);
value_list prep_instructions(preparer *); // of the whole module
value_list prep_block_instructions(preparer *, LLVMBasicBlockRef);
value_list prep_calls_of(preparer *, LLVMValueRef function); // which may be null

// For a call through a pointer, the functions of its type, unless `seen` already has that type. Otherwise
// none.
value_list prep_new_targets(preparer *, map *seen, LLVMValueRef call);

// The function that a call or an invoke names, if their types agree. Null for anything else.
LLVMValueRef prep_callee(LLVMValueRef instruction);
// Lists of names and of prefixes are separated by spaces.
bool prep_calls(LLVMValueRef instruction, const char *names);
bool prep_calls_prefixed(LLVMValueRef instruction, const char *prefixes);
bool prep_starts_with_any(const char *name, const char *prefixes);
LLVMValueRef prep_function_of(LLVMValueRef instruction);

void prep_drop_attributes(LLVMValueRef holder, LLVMAttributeIndex, const char *const *names_then_null);
#define PREP_DROP(holder, index, ...)                                                                        \
  prep_drop_attributes(holder, index, (const char *const[]){__VA_ARGS__, NULL})
// Copies the calling convention, and the attributes of the whole, the result and the first parameters.
void prep_copy_attributes(preparer *, LLVMValueRef from, LLVMValueRef to, unsigned parameters);

// Points the builder before an instruction, whose source line new instructions take.
void prep_before(preparer *, LLVMValueRef instruction);
void prep_at_end(preparer *, LLVMBasicBlockRef);
// Erases an instruction. `value` may be null if nothing uses it.
void prep_replace(LLVMValueRef instruction, LLVMValueRef value);
// Replaces each instruction for which `lower` gives a value, and says whether there was one. For an
// instruction without a result, any value erases it.
bool prep_rewrite(preparer *, LLVMValueRef (*lower)(preparer *, LLVMValueRef instruction));
// A stack slot in the entry block of the function that the builder is in.
LLVMValueRef prep_slot(LLVMBuilderRef, LLVMTypeRef, unsigned alignment);
LLVMValueRef prep_slot_holding(preparer *, LLVMValueRef, unsigned alignment);
LLVMValueRef prep_offset(preparer *, LLVMValueRef pointer, uint64_t bytes);
LLVMValueRef prep_call(preparer *, LLVMValueRef function, LLVMValueRef *arguments, unsigned count);
// A call, or an invoke with the same edges if `site` is one.
LLVMValueRef prep_call_for(preparer *, LLVMValueRef site, LLVMValueRef function, LLVMValueRef *arguments);
// A call of the function that has this name, which is declared if need be.
LLVMValueRef prep_call_named(preparer *, const char *name, LLVMTypeRef result, LLVMValueRef *arguments,
                             unsigned count);
// A call of an intrinsic that is overloaded on its first argument alone.
LLVMValueRef prep_call_intrinsic(preparer *, const char *name, LLVMValueRef *arguments, unsigned count);
LLVMValueRef prep_intrinsic(preparer *, const char *name, LLVMTypeRef *overloads, size_t count);
const char *prep_libm_suffix(LLVMTypeRef); // null if libm's usual functions don't take the type
// Says that a call only computes its result.
LLVMValueRef prep_pure(LLVMValueRef call);
// Whether an instruction must run even if nothing uses its value. Hints to the optimiser needn't.
bool prep_has_effect(LLVMValueRef instruction);
// A real call gives a model its primal value, and so is never itself replaced by the model.
void prep_mark_real(LLVMValueRef call);
bool prep_is_real(LLVMValueRef call);
// An internal function, with the builder in its first block.
LLVMValueRef prep_start_function(preparer *, const char *name, LLVMTypeRef);
// Gives a function's body and attributes to a new private one, whose type may have more parameters.
LLVMValueRef prep_move_body(preparer *, LLVMValueRef function, const char *name, LLVMTypeRef);
void prep_set_callee(LLVMValueRef call, LLVMValueRef callee);
// A call with the arguments and the attributes of a call or an invoke.
LLVMValueRef prep_call_like(preparer *, LLVMValueRef call, LLVMValueRef callee);
// Gives an empty function a body that passes its parameters on to `callee`.
void prep_forward(preparer *, LLVMValueRef empty, LLVMValueRef callee);
// A new function with the type and the attributes of one that it only calls.
LLVMValueRef prep_wrap(preparer *, LLVMValueRef function, const char *suffix);

// A scalar counts as a vector with one lane, and as itself in every lane.
unsigned prep_lane_count(LLVMTypeRef);
LLVMValueRef prep_lane(LLVMBuilderRef, LLVMValueRef all, unsigned lane);
LLVMValueRef prep_with_lane(LLVMBuilderRef, LLVMValueRef all, unsigned lane, LLVMValueRef value);

// graph.c: control flow.

prep_blocks prep_predecessors(preparer *, LLVMBasicBlockRef);                           // once for each edge
prep_blocks prep_blocks_from(preparer *, LLVMBasicBlockRef start, bool with_unwinding); // all that it reaches
// `edge.to`, then the blocks that reach `edge.from` without passing it. They are the keys of `members` too.
prep_blocks prep_loop_blocks(preparer *, cfg_edge edge, map *members);
bool prep_is_in(LLVMValueRef, LLVMBasicBlockRef); // false for anything but an instruction
// A phi's value on the edge from a block, or null if there is no such edge.
LLVMValueRef prep_incoming(LLVMValueRef phi, LLVMBasicBlockRef from);
value_list prep_phis(preparer *, LLVMBasicBlockRef);
// Makes a conditional branch always go to `target`. Simplifying removes the other edge.
void prep_force_branch(LLVMValueRef branch, LLVMBasicBlockRef target);

// Moves what comes before an instruction in its block to a new block, which takes the old one's incoming
// edges. The caller gives it a terminator.
LLVMBasicBlockRef prep_split_off_start(preparer *, LLVMValueRef instruction);
// Has those of a block's predecessors that are keys of `sources` reach it through a new block.
void prep_gather_edges(preparer *, LLVMBasicBlockRef, const map *sources);

// For a loop whose latch leaves it when `phi + step` equals the limit, which is known only to be computed
// outside the header and the latch.
bool prep_find_counter(preparer *, cfg_edge back_edge, cfg_counter *);

#endif
