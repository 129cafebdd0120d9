// What the passes for flang's runtime share.
#ifndef AD_PREPARE_FORTRAN_H
#define AD_PREPARE_FORTRAN_H

#include "ad/prepare/passes.h"

// Says whether it changed anything. It knows more of descriptors after inlining.
bool prep_lower_fortran(preparer *);

bool fortran_is_19(preparer *); // the version of flang that made the program
// The model takes the facts, and then the function's first parameters.
bool fortran_model_fits(LLVMValueRef model, LLVMValueRef function);
void fortran_call_model(preparer *, LLVMValueRef call, LLVMValueRef model);
bool fortran_link_models(preparer *);
uint64_t fortran_number_in(LLVMValueRef constant, unsigned index); // 0 if it has no such integer, or is null
// Whether the module has the table of a type that extends this one.
bool fortran_is_extended(preparer *, LLVMValueRef table);
// Makes plain functions of internal procedures that are still called through pointers.
bool prep_lower_trampolines(preparer *);

#endif
