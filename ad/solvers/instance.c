// Gives a site its own copy of ad/models/solvers.c, cut down to what that site needs.
#include "ad/catalogue/sealed.h"
#include "ad/lower/lower.h"
#include "ad/models/models.h"
#include "ad/solvers/solvers.h"
#include "base/llvm/attributes.h"
#include "base/llvm/dispose.h"
#include "base/text.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <string.h>

static const char entry_name[] = SOLVER_HOOK "entry";
// The linear solve, and then the record and the two replays of its rules.
static const char *const rule_functions[] = {SOLVER_HOOK "divide", SOLVER_HOOK "divide_record",
                                             SOLVER_HOOK "divide_forward", SOLVER_HOOK "divide_reverse"};

static LLVMModuleRef *read_model(marking *m, const char *symbol) {
  const model_library *library = model_libraries;
  while (!strstr(library->functions, pool_format(m->p.pool, ";%s;", symbol))) library++;
  LLVMModuleRef *module = module_holder(m->p.pool);
  LLVMMemoryBufferRef bytes =
      LLVMCreateMemoryBufferWithMemoryRange((const char *)library->bitcode, library->size, "models", false);
  const bool failed = LLVMParseBitcodeInContext2(m->p.context, bytes, module);
  LLVMDisposeMemoryBuffer(bytes);
  if (failed) pool_fail(m->p.pool, ADJIT_INVALID_IR, "the built-in models can't be read");
  LLVMSetTarget(*module, LLVMGetTarget(m->p.module));
  LLVMSetModuleDataLayout(*module, m->p.layout);
  return module;
}

static value_list calls_of_hook(preparer *p, const char *hook) {
  return prep_calls_of(p, LLVMGetNamedFunction(p->module, pool_format(p->pool, SOLVER_HOOK "%s", hook)));
}

static void set_constant(preparer *model, const char *hook, uint64_t value) {
  PREP_EACH (call, calls_of_hook(model, hook)) prep_replace(call, LLVMConstInt(model->i64, value, false));
}

static void set_constants(preparer *model, const solver_site *site, solver_plan plan) {
  set_constant(model, "method", site->marker->method);
  set_constant(model, "lanes", plan.lanes);
  set_constant(model, "uses_tape", plan.uses_tape);
  set_constant(model, "rewinds", plan.rewinds);
  set_constant(model, "records_tangents", plan.records_tangents);
  set_constant(model, "records_adjoints", plan.records_adjoints);
  if (!site->solver)
    PREP_EACH (call, calls_of_hook(model, "solver")) prep_replace(call, NULL);
}

// A GPU can report only a constant message.
static void write_failures(marking *m, preparer *model, const ad_request *request, const solver_site *site) {
  PREP_EACH (call, calls_of_hook(model, "refuse")) {
    const char *text = solver_message(m, request, site, value_text(m->p.pool, LLVMGetOperand(call, 0), ""));
    LLVMValueRef arguments[] = {LLVMConstInt(model->i32, ADJIT_NOT_DIFFERENTIABLE, false),
                                value_add_text(model->module, text, "")};
    prep_before(model, call);
    prep_call_named(model, "adjit_rt_fail", LLVMTypeOf(call), arguments, COUNT_OF(arguments));
    prep_replace(call, NULL);
  }
}

// As `ad_raise_order` would have.
static void raise_order(preparer *model, bool has_later_order) {
  PREP_EACH (call, prep_calls_of(model, LLVMGetNamedFunction(model->module, AD_ORDER))) {
    prep_before(model, call);
    LLVMValueRef later =
        has_later_order ? prep_call_like(model, call, prep_callee(call)) : LLVMConstNull(model->i64);
    prep_replace(call, LLVMBuildAdd(model->builder, later, LLVMConstInt(model->i64, 1, false), ""));
  }
}

static void cut_down(preparer *model, const solver_site *site) {
  const char *entry = pool_format(model->pool, "model." SOLVER_HOOK "%s", site->marker->model);
  PREP_EACH (function, prep_bodies(model)) {
    const char *name = value_name(function);
    if (text_starts_with(name, "sealed.")) {
      attribute_set_text(function, AD_SEALED, "");
      attribute_set_text(function, AD_OPAQUE, "");
    }
    if (strcmp(name, entry) == 0)
      LLVMSetValueName2(function, entry_name, strlen(entry_name));
    else if (solver_is_scalar(site) || !text_starts_with(name, SOLVER_HOOK))
      LLVMSetLinkage(function, LLVMInternalLinkage);
  }
  prep_run(model, NULL, "function(sroa,instsimplify,simplifycfg,instsimplify,simplifycfg),globaldce");
}

// It gets a name that leaves the next site's free.
static LLVMValueRef take_function(marking *m, const char *hook, const char *name) {
  LLVMValueRef function = LLVMGetNamedFunction(m->p.module, hook);
  LLVMSetLinkage(function, LLVMInternalLinkage);
  LLVMSetValueName2(function, name, strlen(name));
  return function;
}

static void bind(marking *m, const char *hook, LLVMValueRef function) {
  PREP_EACH (call, calls_of_hook(&m->p, hook)) {
    prep_set_callee(call, function);
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
  }
}

// Pairs, as those need no copy of the system, and serve every mode and width.
static void add_rules(marking *m, ad_request *request) {
  static const ad_rule_parameter parameters[] = {
      {0}, {.active = true, .element = sizeof(double), .count = 1, .factor_count = 1}, {0}, {0}, {0}};
  const char *keys[COUNT_OF(rule_functions)];
  for (size_t i = 0; i < COUNT_OF(keys); i++) {
    keys[i] = pool_format(m->p.pool, "adjit.%s.%zu", rule_functions[i], request->rule_count);
    ad_set_key(take_function(m, rule_functions[i], keys[i]), keys[i]);
  }
  ad_rule *rules = POOL_ARRAY(m->p.pool, ad_rule, request->rule_count + 2);
  for (size_t i = 0; i < request->rule_count; i++) rules[i] = request->rules[i];
  for (size_t reverse = 0; reverse < 2; reverse++)
    rules[request->rule_count++] = (ad_rule){
        .kind = AD_RULED,
        .function = keys[0],
        .type = value_type_text(m->p.pool, LLVMGlobalGetValueType(ad_find_keyed(m->p.module, keys[0]))),
        .mode = reverse ? AD_REVERSE_SPLIT : AD_FORWARD_SPLIT,
        .width = 1,
        .parts = {[ADJIT_RECORD] = keys[1], [ADJIT_REPLAY] = keys[2 + reverse]},
        .parameters = parameters,
        .parameter_count = COUNT_OF(parameters)};
  request->rules = rules;
}

void solver_instantiate(marking *m, ad_request *request, const solver_site *site, solver_plan plan) {
  LLVMModuleRef *holder = read_model(m, pool_format(m->p.pool, SOLVER_HOOK "%s", site->marker->model));
  preparer model = prep_start(m->p.pool, *holder);
  set_constants(&model, site, plan);
  write_failures(m, &model, request, site);
  if (plan.is_raised) raise_order(&model, plan.has_later_order);
  cut_down(&model, site);
  *holder = NULL; // the linker's now
  if (LLVMLinkModules2(m->p.module, model.module))
    pool_fail(m->p.pool, ADJIT_INVALID_IR, "the built-in models can't be linked");
  prep_set_callee(site->call,
                  take_function(m, entry_name, pool_format(m->p.pool, "%s.site", site->marker->name)));
  bind(m, solver_is_scalar(site) ? "scalar_function" : "function", site->function);
  bind(m, "solver", site->solver);
  bind(m, "factor", site->factor);
  bind(m, "substitute", site->substitute);
  if (!solver_is_scalar(site)) add_rules(m, request);
}
