// What adjit knows of Eigen. Its functions are templates, and are known by their mangled names and their
// types. One that doesn't fit, or that the compiler has inlined, is differentiated as any other code is.
#ifndef AD_EXTENSIONS_EIGEN_EIGEN_H
#define AD_EXTENSIONS_EIGEN_EIGEN_H

#include "ad/ir/ir.h"

// Before `ad_apply_rules`: has the symmetric eigensolver and the SVDs run as inactive functions, after which
// a model gives their results derivatives.
void ad_rule_decompositions(ad_context *);
// Before `ad_prepare`: makes products, triangular solves and factorisations calls of routines on views. Their
// code moves to a module of its own, where no pass spends time on it.
void ad_set_kernels_aside(ad_context *);
// Then adds checks to the factorisations whose own code is still to be differentiated.
void ad_check_factors(ad_context *);
// After the lowering: brings that code back.
void ad_restore_kernels(ad_context *);

#endif
