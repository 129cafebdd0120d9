// The passes that only make the code faster. Each is described in its file, and has a row in ad/pipeline.c.
#ifndef AD_OPTIMISE_OPTIMISE_H
#define AD_OPTIMISE_OPTIMISE_H

#include "ad/ir/ir.h"

void ad_hoist_reciprocals(ad_context *);
void ad_hoist_failures(ad_context *);
void ad_hoist_temporaries(ad_context *);
void ad_copy_base_cases(ad_context *);
void ad_skip_zeros(ad_context *);
void ad_gather_scatters(ad_context *);
void ad_speculate(ad_context *);
void ad_preaccumulate(ad_context *);
void ad_shorten_recurrences(ad_context *);
void ad_split_calls(ad_context *);
void ad_chunk_lanes(ad_context *);

#endif
