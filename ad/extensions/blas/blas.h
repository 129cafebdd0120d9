// How another library's kernel gets the rule of a routine on views: see base/abi/blas.h.
#ifndef AD_EXTENSIONS_BLAS_BLAS_H
#define AD_EXTENSIONS_BLAS_BLAS_H

// The attribute of an external function that does what the routine does, with a value such as "dproduct". It
// takes the routine's parameters. Any that follow lead to no number that matters, and it only reads them.
#define AD_VIEW_ROUTINE "adjit-view-routine"

// Follows the name of a factorisation in a message.
#define AD_NO_FACTORS                                                                                        \
  "met a pivot that it can't divide by, and its factors have no derivative there; move off the singular or " \
  "indefinite matrix, or take a determinant by cofactors"

#endif
