// A copy or a fill of raw bytes, as the linearisation sees it.
#ifndef AD_LINEARISE_TRANSFER_H
#define AD_LINEARISE_TRANSFER_H

#include "ad/linearise/linearise.h"

enum { WORD = 8 };

typedef struct {
  ad_place to, from; // a fill has no `from.primal`
  ir_inst *bytes;
  bool overlaps;
} transfer;

static inline unsigned ad_carried_kinds(const ad_slot *slot) {
  return (ad_has_tangent(slot) ? slot->kinds & AD_FLOATS : 0) | (ad_has_shadow(slot) ? AD_HOLDS_POINTER : 0);
}

void ad_transfer_companions(ad_context *, transfer);

#endif
