#include "api/core/key.h"

#include "api/core/extras.h"

static void hash_rule(jit_hasher *h, const ad_rule *rule) {
  const char *const texts[] = {rule->function, rule->type,     rule->context,
                               rule->parts[0], rule->parts[1], rule->parts[2]};
  for (size_t i = 0; i < COUNT_OF(texts); i++) jit_hash_text(h, texts[i]);
  const uint64_t numbers[] = {rule->kind, rule->mode,   rule->width,      rule->pure,
                              rule->sole, rule->native, rule->registered, rule->size_parameter};
  jit_hash_bytes(h, numbers, sizeof numbers);
  for (size_t i = 0; i < rule->parameter_count; i++) {
    const ad_rule_parameter *x = &rule->parameters[i];
    const uint64_t facts[] = {x->active, x->read_only, x->element, x->count};
    jit_hash_bytes(h, facts, sizeof facts);
    jit_hash_bytes(h, x->factors, x->factor_count * sizeof *x->factors);
  }
}

void key_hash_extras(pool *p, const jit_extras *base, jit_hasher *h) {
  const program_extras *a = (const program_extras *)base;
  unsigned disabled = 0;
  pool_check(p, options_disabled(&(adjit_options){0}, &disabled));
  jit_hash_number(h, disabled);
  jit_hash_number(h, a->rule_count);
  for (size_t i = 0; i < a->rule_count; i++) hash_rule(h, &a->rules[i]);
}

static void hash_options(pool *p, jit_hasher *h, const jit_frozen_program *frozen,
                         const adjit_options *options) {
  unsigned disabled = 0;
  pool_check(p, options_disabled(options, &disabled));
  const uint64_t numbers[] = {disabled,
                              options->tape_limit,
                              options->inputs_unchanged,
                              options->vector_maths,
                              options->checks_finite,
                              options->map != NULL, // a map is never shared, nor taken for a plain request
                              options->sparsity != NULL,
                              options->marks.lanes,
                              options->marks.fit_floats,
                              options->active_globals.count,
                              options->binding_count};
  jit_hash_bytes(h, numbers, sizeof numbers);
  for (size_t i = 0; i < options->active_globals.count; i++)
    jit_hash_text(h, jit_frozen_variable(p, frozen, options->active_globals.at[i].name));
  for (size_t i = 0; i < options->binding_count; i++) {
    const ad_binding *binding = &options->bindings[i];
    const uint64_t facts[] = {binding->parameter, binding->is_float, (uint64_t)binding->integer};
    jit_hash_bytes(h, facts, sizeof facts);
    jit_hash_bytes(h, &binding->real, sizeof binding->real);
  }
}

jit_digest key_of_derivative(pool *p, const jit_frozen_program *frozen, derivative_request r,
                             const adjit_options *options, jit_goal goal) {
  jit_hasher h;
  jit_key_start(&h, "derivative");
  jit_hash_bytes(&h, jit_frozen_digest(frozen), sizeof(jit_digest));
  jit_hash_number(&h, goal);
  jit_hash_text(&h, r.function);
  jit_hash_number(&h, r.specs.count);
  VEC_EACH (spec, r.specs) jit_hash_text(&h, spec);
  hash_options(p, &h, frozen, options);
  if (jit_frozen_extras(frozen)) key_hash_extras(p, jit_frozen_extras(frozen), &h);
  return jit_hash_finish(&h);
}
