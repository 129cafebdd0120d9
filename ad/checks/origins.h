// Follows pointers through variables, choices and calls, so that the run can tell which array each is in.
#ifndef AD_CHECKS_ORIGINS_H
#define AD_CHECKS_ORIGINS_H

#include "ad/ir/ir.h"

typedef struct {
  ad_context *ad;
  map users;   // from a variable to the list of its SETs, and from a function to that of its CALLs
  map origins; // those that have been emitted
} ad_origins;

ad_origins ad_start_origins(ad_context *);
ir_list ad_calls_of(const ad_origins *, const ir_function *);
ir_function *ad_function_of(const ad_context *, const ir_inst *);
// As an integer, the argument or the loaded pointer that this one was computed from. It moves the cursor.
ir_inst *ad_origin_of(ad_origins *, ir_function *, ir_inst *pointer);

#endif
