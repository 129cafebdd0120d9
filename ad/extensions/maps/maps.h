// What differs when the derivative is one item of a map, and other items run at the same time.
#ifndef AD_EXTENSIONS_MAPS_MAPS_H
#define AD_EXTENSIONS_MAPS_MAPS_H

#include "ad/ir/ir.h"

// Additions to contended shadows are left as calls of these, which take an address and a number.
#define AD_ADD_DOUBLE "adjit_device_add"
#define AD_ADD_FLOAT "adjit_device_addf"

// Needs the conclusions of the memory analysis.
void ad_mark_contended(ad_context *);

// Needs the tape, and is the last to move an access of it.
void ad_place_tape(ad_context *);

#endif
