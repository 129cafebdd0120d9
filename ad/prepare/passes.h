// The passes of `ad_prepare`. Each pass may run any number of times.
#ifndef AD_PREPARE_PASSES_H
#define AD_PREPARE_PASSES_H

#include "ad/prepare/prepare.h"

// The passes. Those that return a truth value say whether they changed anything.
void prep_make_root(preparer *, LLVMValueRef function);
void prep_drop_failure_code(preparer *);
void prep_hide_private_functions(preparer *);
void prep_unpin(preparer *);
void prep_drop_hints(preparer *);
void prep_drop_idle_handlers(preparer *);
// The calls of compiled code that a handler may catch an exception from.
value_list prep_calls_within_try(preparer *);
// An on-demand model's exceptions can't be caught once those are lowered, so std::string gets its models
// ahead of that if one of these calls is its member. Those that are std::istream's keep the library's
// function.
bool prep_link_string_models(preparer *, value_list calls);
bool prep_lower_exceptions(preparer *);
void prep_localise_exception_state(preparer *);
void prep_lower_indirect_branches(preparer *);
bool prep_lower_arguments(preparer *);
bool prep_lower_vectors(preparer *);
bool prep_link_models(preparer *);
void prep_conceal_equalities(preparer *);
void prep_reveal_equalities(preparer *);
void prep_make_teams(preparer *);
void prep_add_cutoffs(preparer *);
void prep_remove_cutoffs(preparer *);
bool prep_refine_teams(preparer *);
bool prep_inline(preparer *);
void prep_normalise_control(preparer *);
void prep_join_latches(preparer *);
void prep_split_wide_integers(preparer *);
void prep_restore_alignment(preparer *);

// For `prep_rewrite`. Each is given a call, and returns null unless that is of its kind.
LLVMValueRef prep_lower_assembly(preparer *, LLVMValueRef call);
LLVMValueRef prep_lower_x86(preparer *, LLVMValueRef call);
LLVMValueRef prep_lower_table(preparer *, LLVMValueRef call);

// Gives a global a linkage that LLVM's passes respect, until `prep_unpin` restores its own.
void prep_pin(preparer *, LLVMValueRef global, LLVMLinkage meanwhile);

#endif
