#ifndef AD_LINEARISE_OVERWRITES_H
#define AD_LINEARISE_OVERWRITES_H

#include "ad/ir/ir.h"

// For a call of an inactive function whose body isn't followed. Leaves the cursor after what it has emitted.
void ad_clear_overwritten(ad_context *, ir_inst *call);

#endif
