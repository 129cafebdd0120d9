// libstdc++'s special functions are templates with shortcuts: a constant at 0, a series that ends at once for
// a whole order. Their values are right, but not the derivatives of that code. So a call of one keeps its
// value, and takes its derivatives from a formula in ad/models/. The rows name the inner functions too, which
// are still there when the compiler has inlined the outer ones.
#include "ad/prepare/special/special.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

enum { MOST_RESULTS = 4, MOST_PARAMETERS = 6 };

typedef struct {
  const char *name; // in std::__detail
  // A letter for each: `r` is a real, `q` a real whose root the formula takes, `n` an unsigned integer, `-`
  // one that the formula doesn't take, and `>` the place of a result.
  const char *parameters;
  const char *formulas[MOST_RESULTS];
} special;

// clang-format off
static const special specials[] = {
  {"__cyl_bessel_j",         "rr",     {"bessel_j"}},
  {"__cyl_bessel_i",         "rr",     {"bessel_i"}},
  {"__cyl_bessel_k",         "rr",     {"bessel_k"}},
  {"__cyl_neumann_n",        "rr",     {"bessel_y"}},
  {"__cyl_bessel_ij_series", "rrr-",   {"bessel_series"}},
  {"__cyl_bessel_jn_asymp",  "rr>>",   {"bessel_j", "bessel_y"}},
  {"__bessel_jn",            "rr>>>>", {"bessel_j", "bessel_y", "bessel_j_slope", "bessel_y_slope"}},
  {"__bessel_ik",            "rr>>>>", {"bessel_i", "bessel_k", "bessel_i_slope", "bessel_k_slope"}},
  {"__sph_bessel",           "nr",     {"spherical_j"}},
  {"__sph_neumann",          "nr",     {"spherical_y"}},
  {"__poly_laguerre",        "nnr",    {"laguerre"}},
  {"__poly_legendre_p",      "nr",     {"legendre"}},
  {"__assoc_legendre_p",     "nnrr",   {"associated_legendre"}},
  {"__sph_legendre",         "nnr",    {"spherical_legendre"}},
  {"__ellint_rf",            "qqq",    {"carlson_f"}},
  {"__ellint_rd",            "qqq",    {"carlson_d"}},
  {"__ellint_rj",            "qqqq",   {"carlson_j"}},
  {"__riemann_zeta_glob",    "r",      {"zeta"}},
};
// clang-format on

static bool has_parameters(preparer *p, LLVMValueRef function, const char *letters) {
  if (LLVMCountParams(function) != strlen(letters) || LLVMGetFunctionCallConv(function) != LLVMCCallConv)
    return false;
  for (unsigned i = 0; letters[i]; i++) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(function, i));
    if (strchr("rq", letters[i]) ? !prep_libm_suffix(type)
                                 : type != (letters[i] == '>' ? p->pointer : p->i32))
      return false;
  }
  return true;
}

static const special *special_of(preparer *p, LLVMValueRef function) {
  const char *name = value_name(function);
  if (!text_skip(&name, "_ZNSt8__detail") && !text_skip(&name, "_ZNSt3tr18__detail")) return NULL;
  for (const special *row = specials; row < specials + COUNT_OF(specials); row++)
    if (text_starts_with(name, pool_format(p->pool, "%zu%sI", strlen(row->name), row->name)))
      return has_parameters(p, function, row->parameters) && !attribute_text(function, AD_OPAQUE) ? row
                                                                                                  : NULL;
  return NULL;
}

// The root of a square would lose its higher derivatives near zero.
static LLVMValueRef root_of(preparer *p, LLVMValueRef real) {
  const bool is_square = LLVMIsAInstruction(real) && LLVMGetInstructionOpcode(real) == LLVMFMul &&
                         LLVMGetOperand(real, 0) == LLVMGetOperand(real, 1);
  LLVMValueRef operand = special_as_double(p, is_square ? LLVMGetOperand(real, 0) : real);
  return prep_call_intrinsic(p, is_square ? "llvm.fabs" : "llvm.sqrt", &operand, 1);
}

// False for a local variable that only this call touches.
static bool may_be_read(preparer *p, LLVMValueRef place, LLVMValueRef call) {
  PREP_EACH (user, value_users(p->pool, place))
    if (user != call && !prep_calls_prefixed(user, "llvm.lifetime.")) return true;
  return !LLVMIsAAllocaInst(place);
}

// Computes the formulas before the call, where nothing need be done about its exceptions. They are null for
// the results that nothing reads.
static void call_formulas(preparer *p, const special *row, LLVMValueRef call, LLVMValueRef *formulas) {
  LLVMValueRef operands[MOST_PARAMETERS];
  const unsigned inputs = (unsigned)strcspn(row->parameters, "->");
  for (unsigned i = 0; i < inputs; i++) {
    const char letter = row->parameters[i];
    LLVMValueRef argument = LLVMGetOperand(call, i);
    operands[i] = letter == 'q'   ? root_of(p, argument)
                  : letter == 'r' ? special_as_double(p, argument)
                                  : argument;
  }
  for (unsigned i = 0; i < MOST_RESULTS && row->formulas[i]; i++)
    if (!strchr(row->parameters, '>') || may_be_read(p, LLVMGetOperand(call, inputs + i), call))
      formulas[i] = special_formula(p, row->formulas[i], operands, inputs);
}

// A function that takes the special one's parameters and then the formulas' values, and joins the two.
static LLVMValueRef make_joiner(preparer *p, const special *row, LLVMValueRef function, value_list operands,
                                LLVMValueRef *formulas) {
  LLVMTypeRef types[MOST_PARAMETERS + MOST_RESULTS], real = NULL;
  LLVMValueRef arguments[MOST_PARAMETERS];
  for (size_t i = 0; i < operands.count; i++) types[i] = LLVMTypeOf(operands.at[i]);
  LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(function));
  LLVMValueRef joiner =
      prep_start_function(p, row->name, LLVMFunctionType(result, types, (unsigned)operands.count, false));
  unsigned next = LLVMCountParams(function);
  for (unsigned i = 0; i < next; i++) {
    arguments[i] = LLVMGetParam(joiner, i);
    if (!prep_libm_suffix(types[i])) continue;
    real = types[i];
    arguments[i] = special_call_ours(p, "adjit_stop_gradient", &arguments[i], 1);
  }
  LLVMValueRef value = prep_call(p, function, arguments, next);
  prep_mark_real(value);
  const char *places = strchr(row->parameters, '>');
  for (unsigned i = 0; places && places[i]; i++) {
    LLVMValueRef place = arguments[places - row->parameters + i];
    if (formulas[i])
      LLVMBuildStore(p->builder,
                     special_with_derivatives(p, LLVMBuildLoad2(p->builder, real, place, ""),
                                              LLVMGetParam(joiner, next++)),
                     place);
  }
  value_build_return(p->builder,
                     places ? NULL : special_with_derivatives(p, value, LLVMGetParam(joiner, next)));
  return joiner;
}

static void join(preparer *p, const special *row, LLVMValueRef call) {
  LLVMValueRef formulas[MOST_RESULTS] = {0};
  value_list operands = {0};
  if (strcmp(row->name, "__bessel_jn") == 0) special_mend_spherical(p, call);
  prep_before(p, call);
  call_formulas(p, row, call, formulas);
  for (unsigned i = 0; row->parameters[i]; i++) VEC_PUSH(p->pool, operands, LLVMGetOperand(call, i));
  for (unsigned i = 0; i < MOST_RESULTS; i++)
    if (formulas[i]) VEC_PUSH(p->pool, operands, formulas[i]);
  LLVMValueRef joiner = make_joiner(p, row, prep_callee(call), operands, formulas);
  prep_before(p, call);
  prep_replace(call, prep_call_for(p, call, joiner, operands.at));
}

// What only a special function calls gets no derivative anyway.
static bool is_within_special(preparer *p, LLVMValueRef call) {
  return prep_is_real(call) || special_of(p, prep_function_of(call));
}

void prep_give_formulas(preparer *p) {
  PREP_EACH (function, prep_bodies(p)) {
    const special *row = special_of(p, function);
    PREP_EACH (call, prep_calls_of(p, row ? function : NULL))
      if (!is_within_special(p, call)) join(p, row, call);
  }
}
