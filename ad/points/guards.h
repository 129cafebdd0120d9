// A *guard* is a choice by whether a number is zero, or is NaN, which keeps code from dividing by it.
#ifndef AD_POINTS_GUARDS_H
#define AD_POINTS_GUARDS_H

#include "ad/points/nearby.h"

typedef struct {
  ir_inst *test, *tested;
  ir_inst *general, *own; // what it chooses elsewhere, and at zero; either may be null if it isn't known
  bool general_when;
} pt_guard;

bool pt_is_guard_test(ir_inst *);
// Of a SELECT, or of what reads the result of an IF. Its `general` is null for any other value.
pt_guard pt_guard_of(const ir_inst *value);

#endif
