// Turns each parallel region into a call of a team function. A region that holds a construct which
// ad/models/openmp.c and the runtime's teams can't serve is left to the OpenMP runtime, as a call of an
// unknown function.

#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"
#include "base/text.h"

static const char team_attribute[] = "adjit-team";

bool ad_is_team(LLVMValueRef function) { return attribute_text(function, team_attribute) != NULL; }

void ad_make_team(LLVMValueRef function) {
  attribute_set_text(function, team_attribute, "");
  attribute_set_text(function, "disable-tail-calls", "true"); // a region within itself is no loop
}

void ad_dissolve_team(LLVMValueRef function) { attribute_drop_text(function, team_attribute); }

// The runtime's functions, by the start of their names. The first match counts, and null means that it is
// served.
static const struct {
  const char *prefixes, *construct;
} constructs[] = {
    {"__kmpc_push_num_threads_", "num_threads, strict or with a list"},
    {"__kmpc_dispatch_fini __kmpc_ordered __kmpc_doacross", "ordered"},
    {"__kmpc_fork_call __kmpc_global_thread_num __kmpc_push_num_threads __kmpc_push_proc_bind", NULL},
    {"__kmpc_serialized_parallel __kmpc_for_static_ __kmpc_dispatch_ __kmpc_single __kmpc_master", NULL},
    {"__kmpc_masked __kmpc_barrier __kmpc_critical __kmpc_reduce __kmpc_flush", NULL},
    {"__kmpc_end_", NULL}, // its beginning speaks for it
    {"__kmpc_taskloop", "taskloop"},
    {"__kmpc_task __kmpc_omp_", "task"},
    {"__kmpc_copyprivate", "copyprivate"},
    {"__kmpc_cancel", "cancel"},
    {"__kmpc_fork_teams", "teams"},
    {"__kmpc_threadprivate", "threadprivate"},
    {"__tgt_", "target"},
};

static const char *construct_of(LLVMValueRef function) {
  const char *name = value_name(function);
  for (size_t i = 0; i < COUNT_OF(constructs); i++)
    if (prep_starts_with_any(name, constructs[i].prefixes)) return constructs[i].construct;
  return text_starts_with(name, "__kmpc_") ? name : NULL;
}

static bool is_data(LLVMValueRef constant) { return !LLVMIsAFunction(constant); }

static const char *construct_within(pool *p, LLVMValueRef start) {
  PREP_EACH (function, reach_from(p, start, is_data).found)
    if (construct_of(function)) return construct_of(function);
  return NULL;
}

enum { LOCATION, REGION = 2, CONDITION }; // the operands of a fork; a region's own come after its two numbers
enum { THREAD_NUMBERS = 2 };

static bool is_fork(LLVMValueRef call) { return prep_calls(call, "__kmpc_fork_call __kmpc_fork_call_if"); }

const char *ad_foreign_construct(pool *p, LLVMValueRef call) {
  if (!is_fork(call)) return prep_callee(call) ? construct_of(prep_callee(call)) : NULL;
  LLVMValueRef region = LLVMIsAFunction(LLVMGetOperand(call, REGION));
  return region ? construct_within(p, region) : NULL;
}

static unsigned first_argument(LLVMValueRef fork) {
  return CONDITION + prep_calls(fork, "__kmpc_fork_call_if");
}

static bool can_convert(preparer *p, LLVMValueRef fork) {
  LLVMValueRef region = LLVMIsAFunction(LLVMGetOperand(fork, REGION));
  if (!LLVMIsACallInst(fork) || !region || LLVMIsDeclaration(region) || ad_foreign_construct(p->pool, fork))
    return false;
  const unsigned count = LLVMCountParams(region), first = first_argument(fork);
  bool fits = count >= THREAD_NUMBERS && first + count - THREAD_NUMBERS <= LLVMGetNumArgOperands(fork);
  for (unsigned i = 0; fits && i < count; i++)
    fits = LLVMTypeOf(LLVMGetParam(region, i)) ==
           (i < THREAD_NUMBERS ? p->pointer : LLVMTypeOf(LLVMGetOperand(fork, first + i - THREAD_NUMBERS)));
  return fits;
}

// What the region takes by value goes through memory, where the threads' adjoints can meet. With a location,
// the region's first arguments are its thread's numbers.
static LLVMValueRef make_team(preparer *p, LLVMValueRef region, LLVMValueRef location) {
  const unsigned count = LLVMCountParams(region), own = location ? THREAD_NUMBERS : 0;
  LLVMTypeRef *types = POOL_ARRAY(p->pool, LLVMTypeRef, count + 1);
  LLVMValueRef *arguments = POOL_ARRAY(p->pool, LLVMValueRef, count);
  for (unsigned i = 0; i <= count; i++) types[i] = i ? p->pointer : p->i32;
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(p->context), types, count + 1 - own, false);
  LLVMValueRef team = prep_start_function(p, pool_format(p->pool, "%s.team", value_name(region)), type);
  ad_make_team(team);
  attribute_mark(team, "nounwind");
  if (location) {
    arguments[0] =
        prep_slot_holding(p, prep_call_named(p, "__kmpc_global_thread_num", p->i32, &location, 1), 0);
    arguments[1] = prep_slot_holding(p, prep_call_named(p, "omp_get_thread_num", p->i32, NULL, 0), 0);
  }
  for (unsigned i = own; i < count; i++) {
    LLVMTypeRef wanted = LLVMTypeOf(LLVMGetParam(region, i));
    arguments[i] = LLVMGetParam(team, i + 1 - own);
    if (wanted != p->pointer) arguments[i] = LLVMBuildLoad2(p->builder, wanted, arguments[i], "");
  }
  LLVMSetInstructionCallConv(prep_call(p, region, arguments, count), LLVMGetFunctionCallConv(region));
  LLVMBuildRetVoid(p->builder);
  return team;
}

// The team takes the call's operands from `first` on.
static void call_team(preparer *p, LLVMValueRef team, LLVMValueRef size, LLVMValueRef call, unsigned first) {
  const unsigned count = LLVMCountParams(team);
  LLVMValueRef *arguments = POOL_ARRAY(p->pool, LLVMValueRef, count);
  prep_before(p, call);
  arguments[0] = size;
  for (unsigned i = 1; i < count; i++) {
    LLVMValueRef value = LLVMGetOperand(call, first + i - 1);
    arguments[i] = LLVMTypeOf(value) == p->pointer ? value : prep_slot_holding(p, value, 0);
  }
  prep_call(p, team, arguments, count);
  prep_replace(call, NULL);
}

static void convert_fork(preparer *p, LLVMValueRef fork, LLVMValueRef wanted) {
  LLVMValueRef team = make_team(p, LLVMGetOperand(fork, REGION), LLVMGetOperand(fork, LOCATION));
  prep_before(p, fork);
  LLVMValueRef size = LLVMBuildLoad2(p->builder, p->i32, wanted, ""),
               usual = prep_call_named(p, "omp_get_max_threads", p->i32, NULL, 0);
  size = LLVMBuildSelect(p->builder, LLVMBuildICmp(p->builder, LLVMIntSGT, size, LLVMConstNull(p->i32), ""),
                         size, usual, "");
  if (first_argument(fork) > CONDITION)
    size = LLVMBuildSelect(p->builder, LLVMBuildIsNull(p->builder, LLVMGetOperand(fork, CONDITION), ""),
                           LLVMConstInt(p->i32, 1, false), size, "");
  call_team(p, team, size, fork, first_argument(fork));
}

static LLVMValueRef next_call(LLVMValueRef inst) {
  do inst = LLVMGetNextInstruction(inst);
  while (inst && (!LLVMIsACallInst(inst) || LLVMIsAIntrinsicInst(inst)));
  return inst;
}

// Where `if` is false, clang calls the region itself. It must not be inlined there, as LLVM takes a function
// to run in one region throughout.
static void convert_serial(preparer *p, LLVMValueRef start, value_list *idle) {
  LLVMValueRef call = next_call(start), end = call ? next_call(call) : NULL,
               region = end ? prep_callee(call) : NULL;
  if (!region || !prep_calls(end, "__kmpc_end_serialized_parallel") || LLVMIsDeclaration(region) ||
      LLVMGetFirstUse(call) || construct_within(p->pool, region))
    return;
  VEC_PUSH(p->pool, *idle, start);
  VEC_PUSH(p->pool, *idle, end);
  call_team(p, make_team(p, region, NULL), LLVMConstInt(p->i32, 1, false), call, 0);
}

// The runtime keeps `num_threads` out of sight until the next region, so a variable follows it.
static void convert_all(preparer *p, LLVMValueRef function) {
  value_list instructions = value_instructions(p->pool, function), steps = {0}, idle = {0};
  VEC_EACH (inst, instructions)
    if (LLVMIsACallInst(inst) &&
        (is_fork(inst) || prep_calls(inst, "__kmpc_push_num_threads __kmpc_serialized_parallel")))
      VEC_PUSH(p->pool, steps, inst);
  if (!steps.count) return;
  prep_before(p, instructions.at[0]);
  LLVMValueRef zero = LLVMConstNull(p->i32), wanted = prep_slot_holding(p, zero, 0);
  VEC_EACH (step, steps) {
    const bool asks = prep_calls(step, "__kmpc_push_num_threads");
    prep_before(p, LLVMGetNextInstruction(step));
    LLVMBuildStore(p->builder, asks ? LLVMGetOperand(step, 2) : zero, wanted);
    if (!asks && !is_fork(step))
      convert_serial(p, step, &idle);
    else if (!asks && can_convert(p, step))
      convert_fork(p, step, wanted);
  }
  VEC_EACH (call, idle) prep_replace(call, NULL);
}

void prep_make_teams(preparer *p) {
  if (!LLVMGetNamedFunction(p->module, "__kmpc_fork_call") &&
      !LLVMGetNamedFunction(p->module, "__kmpc_fork_call_if") &&
      !LLVMGetNamedFunction(p->module, "__kmpc_serialized_parallel"))
    return;
  PREP_EACH (function, prep_bodies(p)) convert_all(p, function);
}
