// Calls of the models in ad/models/decompositions.c, which say where there is no derivative.
#ifndef AD_EXTENSIONS_EIGEN_UNDEFINED_H
#define AD_EXTENSIONS_EIGEN_UNDEFINED_H

#include "ad/extensions/eigen/views.h"

// These emit code at the builder. The first makes an rt_view, and gives its address.
LLVMValueRef eigen_pass_view(preparer *, eigen_view);
void eigen_call_model(preparer *, const char *name, LLVMTypeRef real, size_t count, LLVMValueRef *arguments);
#define EIGEN_CALL_MODEL(p, name, real, ...)                                                                 \
  eigen_call_model(p, name, real, COUNT_OF(((LLVMValueRef[]){__VA_ARGS__})), (LLVMValueRef[]){__VA_ARGS__})

#endif
