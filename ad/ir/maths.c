// The table of operations on floats. A row serves every precision, mode, width and order. Its partials keep
// their digits over the whole range, which tests/python/test_slopes.py checks for each row.
#include "ad/ir/maths.h"
#include "base/text.h"

#include <string.h>

#define SMALLER "a<=b|b!=b"
#define LARGER "a>=b|b!=b"
#define LN2 "0.69314718055994530941723212145817657"
#define LN10 "2.3025850929940456840179914546843642"
#define GAUSS "1.1283791670955125738961589031215452*exp(-a*a)"
#define PI "3.1415926535897932384626433832795029"
#define LOG2_E "1.4426950408889634073599246810018921"
#define LOG10_E "0.43429448190325182765112891891660508"
// These keep their parts in range: a-y and hypot(a,b) can each overflow where the derivative doesn't.
#define QUOTIENT "-round(a/b-y/b)"
#define OVER_SQUARES(numerator) "t=hypot(a/2,b/2); " numerator "/t/4/t"
// 1 - tanh² cancels in the tails.
#define TANH_SLOPE "[2>fabs(a)] 1-b*b : t=exp(-2*fabs(a)); 4*t*(1/(1+t))*(1/(1+t))"
// Within 4 ulp in `double`. It starts with the slope's call and reciprocal, so that LLVM keeps one of each.
// Near 0 it is Lambert's continued fraction.
#define TANH_BESIDE_SLOPE                                                                                    \
  "t=1/(1+exp(-2*fabs(a))); [a*a>0.2] copysign((1-exp(-2*fabs(a)))*t,a) : "                                  \
  "t=a*a; a*((135135+t*(17325+t*(378+t)))/(135135+t*(62370+t*(3150+28*t))))"
// A subnormal length has lost digits.
#define HYPOT_SLOPE "[tiny>c] t=a/tiny; t/sqrt(t*t+b/tiny*(b/tiny)) : a/c"
// a^(b-1) costs a call, and magnifies the rounding of b-1. But LLVM makes products of whole powers, and a
// power may be out of range where its slope isn't.
#define POW_SLOPE "[b==trunc(b)|tiny>c|tiny>fabs(b*c)|fabs(b*c)>1/tiny] times(b,pow(a,b-1)) : b*c/a"
// A negative power is computed as one over a positive one, which overflows before the slope underflows.
#define POWI_SLOPE "[0>b] b*powi(1/a,1-b) : times(b,powi(a,b-1))"

enum { I = AD_INTRINSIC, S = AD_SINGULAR, C = AD_CAREFUL, STEPS = AD_STEPS };

// clang-format off
static const ad_math table[] = {
  {"add",        "ff",  {"1", "1"},                                 1,  0, LLVMFAdd},
  {"sub",        "ff",  {"1", "-1"},                                1,  0, LLVMFSub},
  {"mul",        "ff",  {"b", "a"},                                 1,  0, LLVMFMul},
  {"div",        "ff",  {"1/b", "-y/b"},                            6,  0, LLVMFDiv},
  {"neg",        "f",   {"-1"},                                     0,  0, LLVMFNeg},
  {"rem",        "ff",  {"1", QUOTIENT},                            30, STEPS | C, LLVMFRem},
  {"fmuladd",    "fff", {"b", "a", "1"},                            1,  I, 0},
  {"fma",        "fff", {"b", "a", "1"},                            1,  I, 0},
  {"canonicalize", "f", {"1"},                                      1,  I, 0},
  {"arithmetic.fence", "f", {"1"},                                  0,  I, 0},

  // A product in which zero wins over infinity and NaN; the value of one operand with the derivative of the
  // other; and a value with no derivative.
  {"times",      "ff",  {"b", "a"},                                 3,  AD_ABSTRACT | S, 0},
  {"value_of",   "ff",  {NULL, "1"},                                0,  AD_ABSTRACT, 0},
  {"stop_gradient", "f", {NULL},                                    0,  AD_ABSTRACT, 0},

  {"fabs",       "f",   {"[a!=0] copysign(1,a)"},                   1,  I, 0},
  {"copysign",   "ff",  {"[a!=0] copysign(1,a)*copysign(1,b)"},     1,  I | STEPS, 0},
  {"fdim",       "ff",  {"[a>b] 1", "[a>b] -1"},                    4,  0, 0},
  {"fmin",       "ff",  {"[" SMALLER "] 1", "[!" SMALLER "] 1"},    2,  0, 0},
  {"fmax",       "ff",  {"[" LARGER "] 1", "[!" LARGER "] 1"},      2,  0, 0},
  {"minnum",     "ff",  {"[" SMALLER "] 1", "[!" SMALLER "] 1"},    2,  I, 0},
  {"maxnum",     "ff",  {"[" LARGER "] 1", "[!" LARGER "] 1"},      2,  I, 0},
  {"minimumnum", "ff",  {"[" SMALLER "] 1", "[!" SMALLER "] 1"},    2,  I, 0},
  {"maximumnum", "ff",  {"[" LARGER "] 1", "[!" LARGER "] 1"},      2,  I, 0},
  {"minimum",    "ff",  {"[a<=b|a!=a] 1", "[!a<=b|a!=a] 1"},        2,  I, 0},
  {"maximum",    "ff",  {"[a>=b|a!=a] 1", "[!a>=b|a!=a] 1"},        2,  I, 0},
  {"fminimum",   "ff",  {"[y==a] 1", "[!y==a] 1"},                  9,  0, 0},
  {"fmaximum",   "ff",  {"[y==a] 1", "[!y==a] 1"},                  9,  0, 0},
  {"fminimum_num", "ff", {"[y==a] 1", "[!y==a] 1"},                 9,  0, 0},
  {"fmaximum_num", "ff", {"[y==a] 1", "[!y==a] 1"},                 9,  0, 0},
  {"fminmag",    "ff",  {"[y==a] 1", "[!y==a] 1"},                  9,  STEPS, 0},
  {"fmaxmag",    "ff",  {"[y==a] 1", "[!y==a] 1"},                  9,  STEPS, 0},

  {"floor",      "f",   {NULL},                                     1,  I | STEPS, 0},
  {"ceil",       "f",   {NULL},                                     1,  I | STEPS, 0},
  {"trunc",      "f",   {NULL},                                     1,  I | STEPS, 0},
  {"round",      "f",   {NULL},                                     3,  I | STEPS, 0},
  {"roundeven",  "f",   {NULL},                                     1,  I | STEPS, 0},
  {"rint",       "f",   {NULL},                                     1,  I | STEPS, 0},
  {"nearbyint",  "f",   {NULL},                                     1,  I | STEPS, 0},
  {"logb",       "f",   {NULL},                                     9,  STEPS, 0},
  {"fmod",       "ff",  {"1", QUOTIENT},                            30, STEPS | C, 0},
  {"remainder",  "ff",  {"1", QUOTIENT},                            30, STEPS | C, 0},
  {"drem",       "ff",  {"1", QUOTIENT},                            30, STEPS | C, 0},
  {"nextafter",  "ff",  {"1"},                                      9,  0, 0},
  {"nexttoward", "fx",  {"1"},                                      9,  0, 0},
  {"nextup",     "f",   {"1"},                                      9,  0, 0},
  {"nextdown",   "f",   {"1"},                                      9,  0, 0},
  {"ldexp",      "fi",  {"ldexp(1,b)"},                             9,  I | S | AD_SCALES, 0},
  {"scalbn",     "fi",  {"scalbn(1,b)"},                            9,  S | AD_SCALES, 0},
  {"scalbln",    "fl",  {"scalbln(1,b)"},                           9,  S | AD_SCALES, 0},
  {"scalb",      "ff",  {"scalb(1,b)"},                             9,  S | AD_SCALES, 0},
  {"significand", "f",  {"y/a"},                                    9,  S | STEPS, 0},

  {"sqrt",       "f",   {"0.5/y"},                                  8,  I | S, 0},
  {"cbrt",       "f",   {"1/(3*y*y)"},                              30, S, 0},
  {"hypot",      "ff",  {"[y!=0] hypot'(a,b,y)", "[y!=0] hypot'(b,a,y)"}, 30, 0, 0},
  {"powi",       "fi",  {"powi'(a,b)"},                             9,  I | S, 0},
  {"pow",        "ff",  {"pow'(a,b,y)", "times(y,log(a))"},         60, I | S, 0},
  {"exp",        "f",   {"y"},                                      25, I, 0},
  {"exp2",       "f",   {LN2 "*y"},                                 25, I, 0},
  {"exp10",      "f",   {LN10 "*y"},                                25, I, 0},
  {"expm1",      "f",   {"exp(a)"},                                 30, 0, 0},
  {"log",        "f",   {"1/a"},                                    25, I, 0},
  {"log2",       "f",   {LOG2_E "/a"},                              25, I, 0},
  {"log10",      "f",   {LOG10_E "/a"},                             25, I, 0},
  {"log1p",      "f",   {"1/(1+a)"},                                30, 0, 0},

  {"sin",        "f",   {"cos(a)"},                                 30, I, 0},
  {"cos",        "f",   {"-sin(a)"},                                30, I, 0},
  {"tan",        "f",   {"1+y*y"},                                  40, I, 0},
  {"asin",       "f",   {"1/sqrt((1-a)*(1+a))"},                    40, I | S, 0},
  {"acos",       "f",   {"-1/sqrt((1-a)*(1+a))"},                   40, I | S, 0},
  {"atan",       "f",   {"eps/(eps+eps*a*a)"},                      40, I | C, 0},
  {"atan2",      "ff",  {OVER_SQUARES("b"), OVER_SQUARES("-a")},    60, I | S | C, 0},
  {"sinh",       "f",   {"cosh(a)"},                                40, I, 0},
  {"cosh",       "f",   {"sinh(a)"},                                40, I, 0},
  {"tanh",       "f",   {"tanh'(a,y)"},                             40, I, 0},
  {"asinh",      "f",   {"1/hypot(a,1)"},                           40, 0, 0},
  {"acosh",      "f",   {"1/(sqrt(a-1)*sqrt(a+1))"},                40, S | C, 0},
  {"atanh",      "f",   {"1/((1-a)*(1+a))"},                        40, 0, 0},
  {"sinpi",      "f",   {PI "*cospi(a)"},                           30, 0, 0},
  {"cospi",      "f",   {"-" PI "*sinpi(a)"},                       30, 0, 0},
  {"tanpi",      "f",   {PI "*(1+y*y)"},                            40, 0, 0},

  {"erf",        "f",   {GAUSS},                                    40, 0, 0},
  {"erfc",       "f",   {"-" GAUSS},                                40, 0, 0},
  {"lgamma",     "f",   {"adjit_rt_polygamma(0,a)"},                80, S, 0},
  {"gamma",      "f",   {"adjit_rt_polygamma(0,a)"},                80, S, 0},
  {"tgamma",     "f",   {"y*adjit_rt_polygamma(0,a)"},              80, S, 0},
  {"adjit_rt_polygamma", "ff", {NULL, "adjit_rt_polygamma(a+1,b)"}, 80, AD_DOUBLE | S, 0},
  {"j0",         "f",   {"-j1(a)"},                                 80, 0, 0},
  {"y0",         "f",   {"-y1(a)"},                                 80, S, 0},
  {"j1",         "f",   {"(j0(a)-jn(2,a))/2"},                      80, 0, 0},
  {"y1",         "f",   {"y0(a)-y/a"},                              80, S, 0},
  {"jn",         "if",  {NULL, "(jn(a-1,b)-jn(a+1,b))/2"},          99, 0, 0},
  {"yn",         "if",  {NULL, "t=copysign(1,a); t*(yn(a-t,b)-times(a,y/b))"}, 99, S, 0},

  // Slopes whose best formula isn't the same everywhere. Most have the function's value as their last operand. A
  // row with `~` takes the place of a call that may be approximated, where its slope is computed too.
  {"tanh'",      "ff",  {TANH_SLOPE},                               25, AD_DEFINED | C, 0},
  {"tanh~",      "f",   {TANH_BESIDE_SLOPE},                        40, AD_DEFINED | C, 0},
  {"hypot'",     "fff", {HYPOT_SLOPE},                              8,  AD_DEFINED | C, 0},
  {"pow'",       "fff", {POW_SLOPE},                                60, AD_DEFINED | C, 0},
  {"powi'",      "ff",  {POWI_SLOPE},                               9,  AD_DEFINED, 0},
};
// clang-format on

const ad_math *ad_math_at(size_t index) { return index < COUNT_OF(table) ? &table[index] : NULL; }

const ad_math *ad_math_named(const char *name, size_t length) {
  for (const ad_math *row = table; row < table + COUNT_OF(table); row++)
    if (strncmp(row->name, name, length) == 0 && row->name[length] == '\0') return row;
  return NULL;
}

const ad_math *ad_math_of_opcode(LLVMOpcode opcode) {
  for (const ad_math *row = table; row->opcode; row++)
    if (row->opcode == opcode) return row;
  return NULL;
}

static bool has_shape(const ad_math *row, LLVMTypeRef function) {
  LLVMTypeRef result = LLVMGetReturnType(function), types[3];
  unsigned count = LLVMCountParamTypes(function);
  if (!ir_is_float(result) || count != strlen(row->operands) || LLVMIsFunctionVarArg(function)) return false;
  LLVMGetParamTypes(function, types);
  for (unsigned i = 0; i < count; i++) {
    const char letter = row->operands[i];
    if (letter == 'f' ? types[i] != result : !(letter == 'x' ? ir_is_float : ir_is_integer)(types[i]))
      return false;
  }
  return true;
}

static const ad_math *of_c_name(const char *name, LLVMTypeRef type) {
  size_t length = strlen(name), finite = strlen("_finite");
  bool ours = text_starts_with(name, "adjit_") && !ad_math_named(name, length);
  if (ours) {
    name += strlen("adjit_");
    length = strlen(name);
  } else if (length > finite + 2 && strncmp(name, "__", 2) == 0 &&
             strcmp(name + length - finite, "_finite") == 0) {
    name += 2;
    length -= finite + 2;
  }
  LLVMTypeKind kind = LLVMGetTypeKind(LLVMGetReturnType(type));
  const bool suffixed = kind != LLVMDoubleTypeKind;
  if (suffixed && (!length || name[length - 1] != (kind == LLVMFloatTypeKind ? 'f' : 'l'))) return NULL;
  length -= suffixed;
  const ad_math *row = ad_math_named(name, length);
  return row && !row->opcode && ours == !!(row->traits & AD_ABSTRACT) && has_shape(row, type) ? row : NULL;
}

const ad_math *ad_math_of_function(LLVMValueRef function) {
  unsigned intrinsic = LLVMGetIntrinsicID(function);
  if (!intrinsic) return of_c_name(value_name(function), LLVMGlobalGetValueType(function));
  size_t length = 0, prefix = strlen("llvm.");
  const char *name = LLVMIntrinsicGetName(intrinsic, &length);
  const ad_math *row = ad_math_named(name + prefix, length - prefix);
  return row && row->traits & AD_INTRINSIC ? row : NULL;
}
