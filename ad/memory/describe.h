#ifndef AD_MEMORY_DESCRIBE_H
#define AD_MEMORY_DESCRIBE_H

#include "ad/ir/ir.h"

// Needs traced memory. Does what `ad_describe` promises.
void ad_describe_memory(ad_context *, ad_pointee *parameters);
void ad_note_effects(ad_context *); // for `ad_described_effects`

#endif
