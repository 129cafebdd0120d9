// Run-time checks that a call keeps to the calling convention, as far as addresses can show it.
#ifndef AD_CHECKS_ARGUMENTS_H
#define AD_CHECKS_ARGUMENTS_H

#include "ad/ir/ir.h"

// A parameter of the root as the entry has it, after linearisation.
typedef struct {
  ir_inst **scalars;
  size_t count;
  ir_inst **companions; // ad_shadow_count of them, or null if it is Const
  bool is_pointer;
} ad_argument;
typedef VEC(ad_argument) ad_arguments;
// The result comes last, and has no scalars.
ad_arguments ad_list_arguments(ad_context *);

// Adds to `ad->checks` a function that takes the scalars of the entry's arguments and the adjit_part, and
// returns whether it has rejected them. It includes the checks of the earlier orders.
void ad_check_arguments(ad_context *);
// In a request's last order, adds those functions to the ones that are lowered.
void ad_include_checks(ad_context *);

// Makes part of the derivative each function that uses numbers behind a pointer that a global variable held
// before the call.
void ad_plan_aliases(ad_context *);
// Makes the entry fail if such numbers are those of an active argument.
void ad_check_aliases(ad_context *);

#endif
