// Makes a derivative right at the points where a comparison of active numbers comes out equal.
//
// There is one rule: the derivative is the one that the function has just beside the point. So each such
// comparison has a second, *nearby* outcome. A test for equality, which leads to a *shortcut*, fails nearby.
// Inequalities that meet at the same point, the *ties*, all take the outcome of one side of it. Where a
// choice would have gone the other way nearby, its results keep their values and take the other way's
// derivatives, provided that the two ways agree. That is written into the primal with `value_of`, so it holds
// in every mode and at every order.
#ifndef AD_POINTS_POINTS_H
#define AD_POINTS_POINTS_H

#include "ad/ir/ir.h"

// These two come after the memory analysis, and give the values that they add slots of their own.
void ad_follow_nearby(ad_context *);
void ad_square_norms(ad_context *);
// Once there are tangents, a `value_of` is just its first operand.
void ad_drop_formulas(ad_context *);

#endif
