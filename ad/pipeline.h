// The passes that make one order of derivative, as one table.
#ifndef AD_PIPELINE_H
#define AD_PIPELINE_H

#include "ad/ir/ir.h"

extern const struct ad_extension *const ad_extensions[]; // see ad/extensions.c

// From `ad->source` to the LLVM functions of its derivative, which have no entries yet.
void ad_run_pipeline(ad_context *);
// Only as far as the memory analysis.
void ad_run_analysis(ad_context *);

// Gives implicit derivatives to the loops that narrow a bracket. If it returns true, prepare the module
// again.
bool ad_resolve_brackets(ad_context *);

#endif
