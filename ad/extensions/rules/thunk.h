// What the files of ad/extensions/rules/ share.
#ifndef AD_EXTENSIONS_RULES_THUNK_H
#define AD_EXTENSIONS_RULES_THUNK_H

#include "ad/extensions/rules/rule.h"
#include "ad/extensions/rules/rules.h"
#include "ad/lift/lift.h"
#include "ad/llvm/build.h"

// The rule that one differentiation uses for a function.
typedef struct {
  ad_external row; // comes first, as it is all that the core hands back
  const ad_rule *rule;
  VEC(bool) covered; // by the rule: for each scalar of the arguments, and then of the result
  LLVMValueRef function, parts[AD_RULE_PARTS];
  LLVMLinkage linkages[AD_RULE_PARTS]; // of their definitions, which preparation makes private
  const char *thunks[AD_RULE_PARTS];
  bool keeps_tape; // what its parts put on the tape is no scratch memory
} ad_chosen_rule;

// rules.c: one that has no parts yet.
ad_chosen_rule *ad_choose_rule(ad_context *, const ad_rule *, LLVMValueRef function);
// calls.c
void ad_linearise_rule(ad_context *, ir_inst *call);
// callback_rule.c: a rule that finds the derivative and calls it. It takes the pointer as a last argument.
const ad_external *ad_callback_rule(ad_context *, LLVMValueRef call);

// How a thunk gets what it needs out of its rule.
typedef struct {
  bool split;      // the rule is a record and a replay
  bool transposed; // it goes in the other direction, so it is asked for the Jacobian
  bool by_lanes;   // it has another width, so it runs once for each lane
  bool deferred;   // it isn't split, and runs after the function, on copies of the arguments' memory
} ad_plan;

// plan.c: refuses if there is no sound way.
ad_plan ad_plan_thunk(ad_context *, const ad_chosen_rule *, adjit_part, LLVMValueRef call);
// Its operands, or a refusal if the part no longer fits.
ad_rule_operands ad_operands_of(ad_context *, const ad_chosen_rule *, adjit_part);

// A parameter of the function, or its result.
typedef struct {
  ad_rule_parameter is;
  LLVMTypeRef type;
  LLVMValueRef value, companion; // as the rule gets them
  LLVMValueRef *outer;           // the thunk's own companions of its scalars
  LLVMValueRef count, bytes;     // of its extent, if it has one; 0 for a null pointer
  LLVMValueRef saved;            // that memory as it was on entry, if it must be restored
  struct ad_channel *channel;    // if its shadow is taken apart into lanes
} ad_thunk_operand;

// Derivatives that are copied between a companion of the thunk's, which may be null, and one of the rule's.
typedef struct ad_channel {
  LLVMTypeRef type;
  LLVMValueRef outer, inner;
  LLVMValueRef count, bytes; // the elements to copy, and the size of `inner`
  bool in, out;              // which way they go; what only comes out is added
} ad_channel;

typedef struct {
  ad_context *ad;
  const ad_chosen_rule *chosen;
  ad_plan plan;
  unsigned count;
  ad_thunk_operand *operands; // the result comes last
  VEC(ad_channel *) channels;
  LLVMValueRef room; // for the result, or null in a replay
} ad_thunk_builder;

// companions.c
void ad_make_value_companions(ad_thunk_builder *);
void ad_make_shadows(ad_thunk_builder *);
void ad_share_overlapping(ad_thunk_builder *, const LLVMValueRef *addresses); // those that the function got
void ad_clear_channels(const ad_thunk_builder *);
// `lane` is null if the rule has the thunk's width.
void ad_copy_channels(const ad_thunk_builder *, LLVMValueRef lane, bool in);
// Adds to `source` its row of the Jacobian, which the rule has just left, times the thunk's inputs.
void ad_apply_row(const ad_thunk_builder *, const ad_channel *source);

// build.c
typedef struct {
  LLVMValueRef index;
  LLVMBasicBlockRef after;
} ad_counted_loop;
ad_counted_loop ad_begin_loop(ad_context *, LLVMValueRef count);
void ad_end_loop(ad_context *, ad_counted_loop);
LLVMValueRef ad_element(ad_context *, LLVMTypeRef, LLVMValueRef array, LLVMValueRef index);
LLVMValueRef ad_unless(ad_context *, LLVMValueRef condition, LLVMValueRef value); // or else zero
// Memory on the tape that stands in for what `pointer` points to, and is null if that is.
LLVMValueRef ad_stand_in(ad_context *, LLVMValueRef pointer, LLVMValueRef bytes);

// names.c
extern const char ad_key_attribute[];
// Calls the function again where the front end has put an intrinsic in its place.
void ad_restore_libm_calls(ad_context *, LLVMValueRef function);

// signature.c: the type of a parameter, or for their count, of the result.
LLVMTypeRef ad_type_at(LLVMValueRef function, unsigned i);
bool ad_may_be_active(LLVMValueRef function, unsigned i); // by that type

#endif
