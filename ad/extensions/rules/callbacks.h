// Callbacks that only the run reveals. Each is differentiated apart from its caller, when a call first
// arrives, so both sides assume the worst of the memory that passes between them, and let no derivative
// travel any other way.
#ifndef AD_EXTENSIONS_RULES_CALLBACKS_H
#define AD_EXTENSIONS_RULES_CALLBACKS_H

#include "ad/catalogue/external.h"
#include "ad/memory/memory.h"

// Whether it is libstdc++'s `sgetn` or `sputn`, for which the catalogue has the branches.
bool ad_calls_streambuf(ad_context *, const ir_inst *call);
// Whether this call through a pointer, if no branch has taken it, goes to such a derivative.
bool ad_may_be_late(ad_context *, ir_inst *call);
void ad_constrain_late_call(ad_context *, ir_inst *call);
// Whether the call is likely to read one of the host's variables that holds active values.
bool ad_may_read_active_variable(ad_context *, const ir_inst *call);
// For one that is given something active, whether or not it may be late.
void ad_linearise_pointer_call(ad_context *, ir_inst *call);

// The callback's side.
void ad_constrain_for_caller(ad_context *, const ad_node *);
void ad_check_callback(ad_context *);

// rules/late.c: a rule that finds the derivative and calls it. It takes the pointer as a last argument.
const ad_external *ad_late_rule(ad_context *, LLVMValueRef call);
enum { AD_MOST_LATE_PARAMETERS = 63 }; // each has a bit in one word, and so has the result

#endif
