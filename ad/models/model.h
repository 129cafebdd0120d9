// A model is C that behaves as an external function does, and is differentiated in its place. To add one,
// define it here with MODEL. It replaces the calls whose type in LLVM's IR is its own.
#ifndef AD_MODELS_MODEL_H
#define AD_MODELS_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Begins the definition of `model_NAME`, which stands for the function whose symbol is given.
#define MODEL_OF(symbol, result, name, ...)                                                                  \
  result model_##name(__VA_ARGS__) __asm__("model." symbol);                                                 \
  result model_##name(__VA_ARGS__)
#define MODEL(result, name, ...) MODEL_OF(#name, result, name, __VA_ARGS__)
// An on-demand model is linked only once the analysis has seen active numbers reach a function that has one.
// Text that is moved in sight blurs the layout of the structures that hold it, which other code needn't pay
// for.
#define ON_DEMAND_MODEL_OF(symbol, ...) MODEL_OF("on_demand." symbol, __VA_ARGS__)

// A file of floating-point models is compiled once for each PRECISION.
#if PRECISION == 1
typedef float real;
typedef float _Complex complex_real;
#define SUFFIX "f"
#define COMPLEX_MODE "sc3"
#elif PRECISION == 3
typedef long double real;
typedef long double _Complex complex_real;
#define SUFFIX "l"
#define COMPLEX_MODE "xc3"
#else
typedef double real;
typedef double _Complex complex_real;
#define SUFFIX ""
#define COMPLEX_MODE "dc3"
#endif

#define PURE __attribute__((const, nothrow))
#define INLINE static inline __attribute__((always_inline))

// `x`, with no derivative.
PURE real stop_gradient(real x) __asm__("adjit_stop_gradient" SUFFIX);
// `value`, with the derivatives of `formula` to every order.
PURE real value_of(real value, real formula) __asm__("adjit_value_of" SUFFIX);

// Declares the external function itself. Only operands with no derivative may be passed to it.
#define REAL(symbol) __asm__("real." symbol) __attribute__((nothrow))

_Noreturn void fail(int32_t status, const char *message) __asm__("adjit_rt_fail");
_Noreturn void report_overflow(void) __asm__("__chk_fail");

#endif
