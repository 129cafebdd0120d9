// Which clause of a landing pad catches an exception. The types that a module throws are known, so that is
// worked out beforehand, and at run time only the addresses of type_info objects are compared. For a real
// exception, which compiled code threw, the library decides.
#ifndef AD_PREPARE_CATCHING_H
#define AD_PREPARE_CATCHING_H

#include "ad/prepare/passes.h"

#define CATCH_PREFIX "lowered." // of the names in ad/models/exceptions.c

bool catch_is_cxx(LLVMValueRef invoke); // its function has C++'s personality

// guards.c
bool catch_may_unwind(LLVMValueRef instruction); // false for anything but a call or an invoke
// The calls of compiled code, and through pointers, that are among the invokes or may run within one.
value_list catch_calls_to_guard(preparer *, value_list invokes);

// cleanups.c: the invokes whose landing pads do more than take their own objects apart and free memory.
value_list catch_with_effects(preparer *, value_list invokes);

// exception_state.c
// Whether a `throw;` lies outside its function's handlers, and so needs the exception that a caller has
// caught.
bool catch_rethrows_for_callers(preparer *);
// Says that the function exchanges an exception with its callers through the runtime's variables.
void catch_share_state(LLVMValueRef function);

// The type_info of what a function of the C++ library does nothing but throw. Null for other functions.
LLVMValueRef catch_type_thrown_by(preparer *, LLVMValueRef function);

// The number that stands for a clause's type, which isn't 0.
LLVMValueRef catch_selector(preparer *, map *selectors, LLVMValueRef type);

typedef struct {
  LLVMValueRef selector; // 0 if no clause matches
  LLVMValueRef value;    // what the handler gets: the address of the base class, or the thrown pointer
} catch_match;

// Builds the choice for the exception `object`, whose `type` is one of `thrown`.
catch_match catch_choose(preparer *, LLVMValueRef pad, value_list thrown, map *selectors, LLVMValueRef object,
                         LLVMValueRef type);
// Builds the choice for the exception `real`, and takes `otherwise` where that is null.
catch_match catch_choose_real(preparer *, LLVMValueRef pad, map *selectors, LLVMValueRef real,
                              catch_match otherwise);

#endif
