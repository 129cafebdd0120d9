// Brings LLVM IR from any front end, at any level, into the subset that ad/lift/lift.c reads.
#ifndef AD_PREPARE_PREPARE_H
#define AD_PREPARE_PREPARE_H

#include "ad/llvm/edit.h"

// Returns the root: a new function that nothing calls, with `function`'s type and the same behaviour. It has
// external linkage, and no `byval` parameter: it copies such an argument itself. `disabled` holds
// ad_optimisation bits.
//
// In every function that has a body afterwards:
// - the terminators are `br`, `ret` and `unreachable`, with at most one `ret`, and every block is reachable;
// - control flow is reducible, and loops are rotated where they can be, in loop-simplify and LCSSA form;
// - nothing is variadic, and no call of such a function is `musttail` or passes `byval`;
// - memory is touched by loads, stores, atomics, plain calls and llvm.mem{cpy,move,set}, never by an
//   intrinsic that is masked, gathers or scatters;
// - vectors remain only in element-wise operations and intrinsics, casts, loads, stores, phis, selects,
//   shuffles, insertions, extractions, addresses, arguments and results; an intrinsic of the processor
//   remains only where it has no such form;
// - a direct call of an external function that has a model in ad/models/ has been replaced by it, unless the
//   call has the attribute AD_REAL, and so is a model's own;
// - a C++ exception that the module both throws and catches is plain control flow.
//
// Functions that aren't `available_externally` become private, and may be gone, `function` among them. Those
// that are keep their bodies, unless they are variadic or can run only on a path that never returns. They
// also keep their `byval` parameters, which they only read, and calls through pointers still pass those. A
// function with the attribute AD_OPAQUE is never inlined, and nothing is concluded from its body.
LLVMValueRef ad_prepare(pool *, LLVMModuleRef, LLVMValueRef function, unsigned disabled);
// From now on, preparing this module links the on-demand models too: see ad/models/model.h.
void ad_ask_for_on_demand_models(LLVMModuleRef);

// OpenMP's parallel regions become calls of team functions: see ad/extensions/openmp/openmp.h.
bool ad_is_team(LLVMValueRef function);
void ad_make_team(LLVMValueRef function);
void ad_dissolve_team(LLVMValueRef function);
// The construct without a derivative that this call stands for, or that its region holds. Null for others.
const char *ad_foreign_construct(pool *, LLVMValueRef call);

// What one order made of an inactive function, which is inactive in the next too.
#define AD_STAYS_INACTIVE "adjit-stays-inactive"

#endif
