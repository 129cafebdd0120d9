// A formula for one of C++17's special functions. The library gives the value, and the formula only its
// derivatives: see ad/prepare/special/. So a formula has no shortcut at any point, and its series don't stop
// as soon as the value has converged.
#ifndef AD_MODELS_SPECIAL_H
#define AD_MODELS_SPECIAL_H

#include "ad/models/model.h"

#include <math.h>

#define FORMULA(name, ...) MODEL_OF("adjit.formula." #name, double, name, __VA_ARGS__)

#define PI 3.14159265358979323846

PURE double pure_lgamma(double) __asm__("lgamma"); // which doesn't set `signgam`

#endif
