// A program's custom rules, inactive functions and allocators.
#ifndef API_CORE_RULES_H
#define API_CORE_RULES_H

#include "ad/extensions/rules/rule.h"
#include "api/core/handles.h"
#include "api/spec/prototype.h"

// Gives the request the program's rules, which last as long as the frozen program.
void rules_attach(ad_request *, const jit_frozen_program *);

// Adds a rule that has been checked already.
void rules_add(pool *, adjit_program *, ad_rule, LLVMValueRef function);

#endif
