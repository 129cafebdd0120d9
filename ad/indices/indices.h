// Gives addresses affine forms that they lack as lifted, before anything is differentiated. The derivative's
// loops then inherit them, and can be vectorised and tiled.
#ifndef AD_INDICES_INDICES_H
#define AD_INDICES_INDICES_H

#include "ad/ir/ir.h"

// For a function that has just been lifted.
void ad_straighten_indices(ad_context *, ir_function *);

#endif
