#include "api/core/enzyme.h"

#include "ad/enzyme/markers.h"
#include "api/core/extras.h"
#include "api/core/rules.h"

static void resolve(pool *p, const jit_extras *base, LLVMModuleRef module) {
  const program_extras *a = (const program_extras *)base;
  ad_request request = {.rules = a->rules, .rule_count = a->rule_count};
  pool_check(p, options_disabled(&(adjit_options){0}, &request.disabled));
  ad_resolve_all_markers(p, module, &request);
}

static void release_copy(void *program) {
  const adjit_program *copy = program;
  if (copy->module) LLVMDisposeModule(copy->module);
  jit_extras_release(copy->extras);
}

enzyme_program enzyme_read_markers(pool *p, adjit_program *program) {
  program_extras *table = extras_of(p, program);
  jit_extras *own = &table->base;
  for (size_t i = 0; i < table->rule_count; i++) {
    LLVMValueRef function = ad_find_keyed(program->module, table->rules[i].function);
    if (function) ad_suspect_inlining(p, function, &table->rules[i]);
  }
  if (!ad_has_markers(p, program->module)) return (enzyme_program){program->module, own};
  adjit_program *copy = POOL_NEW(p, adjit_program);
  pool_defer(p, release_copy, copy);
  extras_copy(p, copy, own);
  copy->extras->complete = resolve;
  copy->module = LLVMCloneModule(program->module);
  const ad_rules rules = ad_read_markers(p, copy->module);
  const char *fault = jit_verify(p, copy->module);
  if (fault)
    pool_fail(p, ADJIT_INTERNAL_ERROR, "adjit made invalid IR for a marker; please report this: %s", fault);
  VEC_EACH (rule, rules) rules_add(p, copy, rule, ad_find_keyed(copy->module, rule.function));
  return (enzyme_program){copy->module, copy->extras};
}
