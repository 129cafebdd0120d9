// What an integer is known to be a multiple of, which gives the stride of an index or the unit of a length.
#ifndef AD_MEMORY_CONGRUENCE_H
#define AD_MEMORY_CONGRUENCE_H

#include "ad/loops/affine.h"

// Some multiple of `stride`, plus `remainder`.
typedef struct {
  int64_t stride, remainder;
} ad_congruence;
ad_congruence ad_congruence_of(const ir_inst *integer); // or of an address
// What the integer grows by when only the bits of `mask` are kept.
ad_congruence ad_change_by_mask(const ir_inst *integer, const ir_inst *mask);

#endif
