// Calls of BLAS and LAPACK. Each stays as it is, and the rules of jit/runtime/blas/ run around it.
#ifndef AD_EXTENSIONS_BLAS_BLAS_H
#define AD_EXTENSIONS_BLAS_BLAS_H

#include "ad/catalogue/external.h"
#include "base/abi/blas.h"

// What one call's name and operands say.
typedef struct {
  ad_external row; // comes first, as it is all that the core hands back
  int routine;
  char precision; // 's' or 'd'
  bool cblas, by_reference;
  LLVMTypeRef real;
  const char *letters; // of base/abi/blas.h: one for each operand that counts, and then for the result
  unsigned count;      // of those operands
  ir_inst *read[RT_BLAS_OPERANDS], *written[RT_BLAS_OPERANDS], *integer; // stand for elements in the analysis
} ad_blas;

// Null unless the call is of a routine that has a rule, with the operands that it takes.
const ad_external *ad_blas_row(ad_context *, const ir_inst *call);
int ad_blas_operand(char letter); // -1 for one that can have no derivative
void ad_constrain_blas(ad_context *, ir_inst *call);
void ad_linearise_blas(ad_context *, ir_inst *call);

#endif
