// The user's own knowledge of functions: custom rules, inactive functions and allocators.
#ifndef AD_EXTENSIONS_RULES_RULES_H
#define AD_EXTENSIONS_RULES_RULES_H

#include "ad/catalogue/external.h"

// Before `ad_prepare`: keeps the functions that have a rule for this differentiation from being inlined or
// folded, and all rules from being deleted.
void ad_apply_rules(ad_context *);
// Between the two: the functions that the source reaches other than through one that has a rule.
value_list ad_differentiated_bodies(ad_context *);
// Refuses if one of those is under `ad_suspect_inlining`'s suspicion.
void ad_refuse_inlined_rules(ad_context *);
// After `ad_prepare`, once `ad->source` is the root: enters a row for each of those functions in `ad->rules`.
void ad_enter_rules(ad_context *);

// After the analysis: whether a callback that arrives at run time would have to share active variables.
bool ad_must_forgo_callbacks(ad_context *);
// Before the linearisation: refuses a callback that would share active variables with its caller.
void ad_check_callback(ad_context *);

// Returns the name of a thunk that applies an AD_RULED row's rule at the spec's width. It takes
// - the scalars of the function's arguments;
// - a packed companion for each of those and then for each scalar of the result, null where there is none;
// - for ADJIT_REPLAY, the pointer that ADJIT_RECORD returned; otherwise room for the result's scalars, each
//   in AD_RESULT_BYTES, where a pointer is followed by its shadow.
// The companion of a pointer is its shadow, which may be null at run time. A float has none in ADJIT_RECORD.
const char *ad_thunk(ad_context *, const ad_external *, adjit_part, LLVMValueRef call);
enum { AD_RESULT_BYTES = 16 };

#endif
