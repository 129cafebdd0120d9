// A rule of adjit's own, for a *guard*: a function that returns its value. Where its condition holds, the
// value has no derivative, and the entry fails if it should have had one: if it is useful, and the evidence
// or the memory is active. A guard stays a call for every order, as only the memory analysis knows that.
#ifndef AD_EXTENSIONS_RULES_GUARDS_H
#define AD_EXTENSIONS_RULES_GUARDS_H

#include "ad/catalogue/external.h"

#define AD_GUARD "adjit-guard" // its attribute, which holds the message
enum { AD_GUARDED_VALUE, AD_GUARD_CONDITION, AD_GUARD_EVIDENCE, AD_GUARD_MEMORY, AD_GUARD_OPERANDS };

extern const ad_external ad_guard_row;
void ad_constrain_guard(ad_context *, ir_inst *call);
void ad_linearise_guard(ad_context *, ir_inst *call);

#endif
