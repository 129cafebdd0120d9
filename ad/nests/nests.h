// The optimiser of loop nests. It runs independent iterations of a loop side by side, at any depth and in the
// primal's loops and the replay's alike: as the lanes of vectors, or as copies that share their loads.
#ifndef AD_NESTS_NESTS_H
#define AD_NESTS_NESTS_H

#include "ad/ir/ir.h"

// Before transposition: splits off the iterations that will run as lanes in a record and in its later replay.
void ad_plan_pairs(ad_context *);
void ad_optimise_nests(ad_context *);

#endif
