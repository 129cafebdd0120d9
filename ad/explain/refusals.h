// The message of a compilation that is refused. docs/c-api.md has an example.
#ifndef AD_EXPLAIN_REFUSALS_H
#define AD_EXPLAIN_REFUSALS_H

#include "ad/ir/ir.h"

// Fails with all of the context's refusals, if it has any.
void ad_report_refusals(ad_context *);

// Indented lines that say how an operand of `where` became active, each after a newline. "" if none did. With
// `or_variable`, a variable that holds active values serves if no operand does.
const char *ad_trace_activity(ad_context *, LLVMValueRef where, bool or_variable);

#endif
