// Run-time checks that a call keeps to the calling convention, as far as addresses can show it.
#ifndef AD_CHECKS_ARGUMENTS_H
#define AD_CHECKS_ARGUMENTS_H

#include "ad/memory/footprint.h"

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

// Those that the argument itself points to, given the footprint's copies of its scalars and companions.
void ad_add_arrays_of(ad_context *, ad_footprint *, ad_argument, unsigned number);
// Code that can't call the runtime compares only the arrays' starts on entry: a map's item, and a marker that
// is differentiated again.
bool ad_entry_compares_sweeps(const ad_context *);

// Adds to `ad->checks` a function that takes the scalars of the entry's arguments and the adjit_part, and
// returns whether it has rejected them. It includes the checks of the earlier orders.
void ad_check_arguments(ad_context *);
// In a request's last order, adds those functions to the ones that are lowered.
void ad_include_checks(ad_context *);

// Makes part of the derivative each function whose accesses the next one may have to see.
void ad_plan_aliases(ad_context *);
// Makes the entry fail after the function has run, if a pointer that a global variable held before the call
// has led into an active argument, or if arrays have overlapped where the entry couldn't foresee it.
void ad_check_aliases(ad_context *);

#endif
