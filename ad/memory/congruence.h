// What an integer is known to be a multiple of, which gives the stride of an index or the unit of a length.
#ifndef AD_MEMORY_CONGRUENCE_H
#define AD_MEMORY_CONGRUENCE_H

#include "ad/ir/ir.h"

// Some multiple of `stride`, plus `remainder`.
typedef struct {
  int64_t stride, remainder;
} ad_congruence;
ad_congruence ad_congruence_of(const ir_inst *integer);

int64_t ad_gcd(int64_t, int64_t);

#endif
