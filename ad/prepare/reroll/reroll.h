// Takes the loops that a compiler has optimised back to their source's form. Each pass is described in its
// file.
#ifndef AD_PREPARE_REROLL_REROLL_H
#define AD_PREPARE_REROLL_REROLL_H

#include "ad/llvm/edit.h"

void prep_bypass_vector_loops(preparer *);
void prep_reroll_loops(preparer *);
void prep_absorb_remainder(preparer *, cfg_edge back_edge, unsigned copies);
void prep_reload_carried_values(preparer *);
void prep_drop_idle_carries(preparer *);

#endif
