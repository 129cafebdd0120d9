// An adaptive integrator chooses its steps from an estimate of its error. That estimate is mostly rounding
// and truncation, so its derivative is noise, which the steps would pass on to the solution. It is the
// derivative for fixed steps that converges. So what these libraries' controllers compute is made a constant.
#include "ad/catalogue/external.h"
#include "ad/explain/explain.h"
#include "ad/solvers/bracket.h"

#include <math.h>
#include <string.h>

// Patterns, as in the catalogue. Only the library's own calls of a norm count, as the user's may be an
// objective. The callers include those into which a compiler may have inlined the others.
static const char
    sundials_norms[] = "N_VWrmsNorm N_VWrmsNormMask N_VMaxNorm",
    sundials_callers[] =
        "CVode* CVB*DQJac* cvStep* cvHin* cvUpperBoundH0* cvYddNorm* cvNls* cvLs* cv*DQ* "
        "cvComputeEta* cvPrepareNextStep* cvBDFStab* cvCheckConstraints* cvDoProjection* "
        "cvQuadUpdateNorm* IDA* idaLs* idaNls* ARKode* ARKB*DQJac* arkLs* arkHin* arkInitialSetup* "
        "arkUpperBoundH0* arkYddNorm* arkStep_* erkStep_* lsrkStep_* mriStep_*";
// These are called through a table, and so are never inlined. The step is all that they write.
static const char gsl_controllers[] =
    "std_control_hadjust std_control_hadjust.# sc_control_hadjust sc_control_hadjust.#";
static const char odeint_namespace[] = "5boost7numeric6odeint", odeint_flag[] = "adjit.uses_odeint";

static bool is_named(LLVMValueRef function, const char *patterns) {
  return ad_row_names(&(ad_external){.names = patterns}, function);
}

static void explain(ad_context *ad, LLVMValueRef where, const char *subject) {
  if (ad->request->explanation)
    ad_remark(ad, where, ADJIT_TOPIC_CONSTANT, subject, "an integrator's choice of steps has no derivative",
              0);
}

// An invoke's result is stopped where it arrives.
static void stop_result(marking *m, LLVMValueRef call) {
  mark_stop_uses(m, call,
                 LLVMIsAInvokeInst(call) ? LLVMGetFirstInstruction(LLVMGetNormalDest(call))
                                         : LLVMGetNextInstruction(call));
}

static void stop_norms(ad_context *ad, marking *m, LLVMValueRef norm) {
  PREP_EACH (call, prep_calls_of(&m->p, norm)) {
    if (!is_named(prep_function_of(call), sundials_callers)) continue;
    stop_result(m, call);
    explain(ad, call, "an error norm of SUNDIALS");
  }
}

static void stop_stores(ad_context *ad, marking *m, LLVMValueRef controller) {
  PREP_EACH (store, value_instructions(m->p.pool, controller)) {
    if (!LLVMIsAStoreInst(store) || !ir_is_float(LLVMTypeOf(LLVMGetOperand(store, 0)))) continue;
    mark_stop_instruction(m, store);
    explain(ad, store, "a step size of GSL");
  }
}

void solver_stop_controllers(ad_context *ad) {
  marking m = mark_start(ad->pool, ad->module);
  bool uses_odeint = false;
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f)) {
    if (is_named(f, sundials_norms)) stop_norms(ad, &m, f);
    if (is_named(f, gsl_controllers)) stop_stores(ad, &m, f);
    uses_odeint |= strstr(value_name(f), odeint_namespace) != NULL;
  }
  if (uses_odeint) LLVMGetOrInsertNamedMetadata(ad->module, odeint_flag, strlen(odeint_flag));
}

// odeint's templates are inlined into the user's code and the user's into them, so no name marks a
// controller. Each accepts a step if its error is below 1, and scales the next by a power of that and a
// factor for safety.

// In any lane.
static bool has_constant(LLVMValueRef user, double number) {
  LLVMBool inexact = false;
  for (unsigned i = 0; i < 2; i++) {
    LLVMValueRef operand = LLVMIsAConstant(LLVMGetOperand(user, i));
    const unsigned lanes = operand ? prep_lane_count(LLVMTypeOf(operand)) : 0;
    for (unsigned lane = 0; lane < lanes; lane++) {
      LLVMValueRef element = LLVMIsAConstantFP(lanes > 1 ? LLVMGetAggregateElement(operand, lane) : operand);
      if (element && fabs(LLVMConstRealGetDouble(element, &inexact) - number) < 1e-6) return true;
    }
  }
  return false;
}

static bool scales(LLVMValueRef value) {
  return bracket_opcode(value) == LLVMFMul || bracket_opcode(value) == LLVMFDiv;
}

static bool is_error(pool *p, LLVMValueRef value, int depth) {
  if (!LLVMIsAInstruction(value)) return false;
  PREP_EACH (user, value_users(p, value))
    if (LLVMIsAFCmpInst(user) && has_constant(user, 1)) return true;
  const bool passes_on = scales(value) || LLVMIsASelectInst(value) || LLVMIsAPHINode(value) ||
                         strstr(bracket_math(value), "max") || strstr(bracket_math(value), "min");
  for (int i = 0; passes_on && depth && i < LLVMGetNumOperands(value); i++)
    if (is_error(p, LLVMGetOperand(value, (unsigned)i), depth - 1)) return true;
  return false;
}

static bool gets_safety_factor(pool *p, LLVMValueRef value, int depth) {
  PREP_EACH (user, value_users(p, value)) {
    if (scales(user) && (has_constant(user, 0.9) || has_constant(user, 1 / 0.9) || has_constant(user, 0.94)))
      return true;
    if ((scales(user) || LLVMIsAInsertElementInst(user)) && depth && gets_safety_factor(p, user, depth - 1))
      return true;
  }
  return false;
}

void solver_stop_inlined_controllers(ad_context *ad) {
  enum { DEPTH = 3 };
  if (!LLVMGetNamedMetadata(ad->module, odeint_flag, strlen(odeint_flag))) return;
  marking m = mark_start(ad->pool, ad->module);
  PREP_EACH (call, prep_instructions(&m.p)) {
    if (strcmp(bracket_math(call), "pow") != 0 || !is_error(ad->pool, LLVMGetOperand(call, 0), DEPTH) ||
        !gets_safety_factor(ad->pool, call, DEPTH))
      continue;
    stop_result(&m, call);
    explain(ad, call, "a step size of odeint");
  }
}
