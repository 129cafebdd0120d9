#include "api/core/differentiate.h"

#include "api/core/rules.h"
#include "api/spec/spec.h"
#include "jit/llvm/host.h"
#include "jit/passes/emit.h"
#include "jit/passes/passes.h"

const char *active_global_shadow(pool *p, size_t index) { return pool_format(p, "adjit.shadow.%zu", index); }

static void name_active_globals(pool *p, ad_request *request, const jit_frozen_program *frozen,
                                jit_symbols given) {
  ad_active_global *globals = POOL_ARRAY(p, ad_active_global, given.count);
  for (size_t i = 0; i < given.count; i++) {
    globals[i] =
        (ad_active_global){jit_frozen_variable(p, frozen, given.at[i].name), active_global_shadow(p, i)};
    if (jit_frozen_is_constant(frozen, globals[i].name))
      pool_fail(p, ADJIT_INVALID_ARGUMENT,
                "'%s' cannot be active: it is constant, so its compiler may have folded it into the code; "
                "remove its `const`",
                given.at[i].name);
  }
  request->active_globals = globals;
  request->active_global_count = given.count;
}

// LLVM would abort on a broken module, and a call would crash on an entry of the wrong type.
static void check_output(pool *p, const differentiated_module *d, const ad_request *request) {
  const char *fault = jit_verify(p, d->module);
  if (fault)
    pool_fail(p, ADJIT_INTERNAL_ERROR, "adjit made invalid IR for '%s'; please report this: %s",
              request->function, fault);
  for (size_t part = 0; part < JIT_PARTS; part++) {
    if (!d->entries[part] || request->is_callback) continue;
    prototype wanted = prototype_of_entry(p, d->parsed.differentiated, d->parsed.last, (adjit_part)part);
    LLVMValueRef entry = LLVMGetNamedFunction(d->module, d->entries[part]);
    if (!entry || LLVMGlobalGetValueType(entry) != prototype_type(p, wanted))
      pool_fail(p, ADJIT_INTERNAL_ERROR, "adjit made no entry %s; please report this",
                prototype_text(p, wanted));
  }
}

static bool calls_through_pointer(pool *p, LLVMModuleRef module) {
  value_list calls = jit_calls(p, module);
  VEC_EACH (call, calls)
    if (!LLVMIsAConstant(LLVMGetCalledValue(call))) return true;
  return false;
}

differentiated_module differentiate_request(pool *p, const jit_frozen_program *frozen, derivative_request r,
                                            const adjit_options *options, const char *stem,
                                            uint64_t identity) {
  static const char *const endings[JIT_PARTS] = {"", ".record", ".replay"};
  LLVMValueRef function = jit_frozen_copy(p, frozen, r.function);
  differentiated_module d = {.module = LLVMGetGlobalParent(function),
                             .parsed = request_parse(p, r, function)};
  ad_request request = {.function = pool_format(p, "%s", value_name(function)),
                        .specs = d.parsed.specs,
                        .order = r.specs.count,
                        .bindings = options->bindings,
                        .binding_count = options->binding_count,
                        .map = options->map,
                        .explanation = options->explanation,
                        .tape_limit = options->tape_limit,
                        .vector_bytes = jit_host_register_bits(jit_host_features()) / 8,
                        .inputs_unchanged = options->inputs_unchanged,
                        .checks_finite = options->checks_finite,
                        .detects_sparsity = options->sparsity != NULL,
                        .marks = options->marks,
                        .meets_callbacks = r.meets_callbacks,
                        .is_callback = r.is_callback,
                        .identity = identity};
  for (size_t part = 0; part < JIT_PARTS; part++)
    if ((part != ADJIT_WHOLE) == ad_mode_is_split(d.parsed.last->mode))
      request.entries[part] = d.entries[part] = pool_format(p, "%s%s", stem, endings[part]);
  rules_attach(&request, frozen);
  name_active_globals(p, &request, frozen, options->active_globals);
  pool_check(p, options_disabled(options, &request.disabled));
  if (options->checks_finite)
    request.disabled |= ad_options_named("reorder,fuse,regroup,speculate"); // so first means first
  if (request.disabled & OPTION_BUDGET) jit_lift_budget(d.module);

  if (options->vector_maths) jit_allow_vector_maths(p, d.module);
  jit_dump(d.module, "input");
  const bool hopeful = r.meets_callbacks && calls_through_pointer(p, d.module);
  const error_copy earlier = error_save();
  const adjit_status status = ad_differentiate(d.module, &request);
  if (status == ADJIT_NOT_DIFFERENTIABLE && hopeful) { // the callbacks that the program has may be enough
    error_restore(&earlier);
    r.meets_callbacks = false;
    return differentiate_request(p, frozen, r, options, stem, identity);
  }
  pool_check(p, status);
  jit_dump(d.module, "differentiated");
  check_output(p, &d, &request);
  return d;
}
