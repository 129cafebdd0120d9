// Tiers: quick code is followed by optimised code, which is made in the background.
#ifndef JIT_CODE_UPGRADE_H
#define JIT_CODE_UPGRADE_H

#include "jit/code/code.h"

// The code must be linked from an artifact that has its source. `key` is that of the optimised artifact, and
// the rest are as for jit_code_link.
void jit_upgrade_start(pool *, jit_code *quick, const jit_digest *key, jit_symbols bound, const jit_disk *);
// The outcome, with its message. Takes null.
adjit_status jit_upgrade_wait(jit_upgrade *);
// For the quick code's end. Doesn't wait for the optimiser, and takes null.
void jit_upgrade_abandon(jit_upgrade *);

#endif
