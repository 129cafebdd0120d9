// Enzyme's markers, such as __enzyme_autodiff: see docs/enzyme.md.
//
// They are resolved in two steps. Reading a program turns each marker call into ordinary code around a call
// of a stub, which stands for an entry and only says how to make it. Then each copy of the program has its
// stubs made, in the form that it needs: one that is about to be differentiated needs them as inner orders.
#ifndef AD_ENZYME_MARKERS_H
#define AD_ENZYME_MARKERS_H

#include "ad/extensions/rules/rule.h"

// Looks only at functions and variables, never into code.
bool ad_has_markers(pool *, LLVMModuleRef program);

// Runs before anything has been inlined or dropped. Returns what the program registers, in the pool.
typedef VEC(ad_rule) ad_rules;
ad_rules ad_read_markers(pool *, LLVMModuleRef program);

// A pass before `ad_prepare`: see iterations.c.
void ad_raise_order(ad_context *);
// A pass after linearisation: see lifetimes.c.
void ad_keep_memory_for_gradients(ad_context *);

#endif
