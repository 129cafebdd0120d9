#include "api/core/extras.h"

#include "api/core/key.h"
#include "api/core/pointers.h"

#include <stdlib.h>

static void destroy(jit_extras *base) {
  program_extras *a = (program_extras *)base;
  for (owned_resource *b = a->resources, *older = NULL; b && !--b->references; b = older) {
    older = b->older;
    if (b->release) b->release(b->resource);
    free(b);
  }
  if (a->bitcode) LLVMDisposeMemoryBuffer(a->bitcode);
  jit_symbols_clear(&a->symbols);
  free(a->rules);
  free(a);
}

static jit_names missing_functions(pool *p, const jit_extras *base, LLVMModuleRef program,
                                   LLVMModuleRef copy) {
  const program_extras *a = (const program_extras *)base;
  jit_names names = {0};
  for (size_t i = 0; i < a->rule_count; i++) {
    const ad_rule *rule = &a->rules[i];
    const char *keys[] = {rule->function, rule->parts[0], rule->parts[1], rule->parts[2]};
    if (!ad_reaches_rule(p, copy, rule)) continue;
    for (size_t k = 0; k < COUNT_OF(keys); k++) {
      if (!keys[k] || ad_find_keyed(copy, keys[k])) continue;
      LLVMValueRef function = ad_find_keyed(program, keys[k]);
      if (!function)
        pool_fail(p, ADJIT_NOT_FOUND, "the rule '%s' was defined, but not as a function", keys[k]);
      VEC_PUSH(p, names, value_name(function));
    }
  }
  return names;
}

static program_extras *with_room(pool *p, adjit_program *program, size_t more_rules) {
  if (!program->extras) {
    program_extras *made = pool_require(p, calloc(1, sizeof *made));
    made->base = (jit_extras){.references = 1,
                              .missing = missing_functions,
                              .hash = key_hash_extras,
                              .differentiate = callback_differentiate,
                              .destroy = destroy};
    program->extras = &made->base;
  }
  program_extras *a = (program_extras *)program->extras;
  a->rules = pool_require(p, realloc(a->rules, (a->rule_count + more_rules) * sizeof *a->rules));
  return a;
}

program_extras *extras_of(pool *p, adjit_program *program) { return with_room(p, program, 2); }

void extras_copy(pool *p, adjit_program *program, const jit_extras *from) {
  const program_extras *original = (const program_extras *)from;
  if (!original) return;
  program_extras *a = with_room(p, program, original->rule_count + 1);
  for (; a->rule_count < original->rule_count; a->rule_count++)
    a->rules[a->rule_count] = original->rules[a->rule_count];
  a->serial = original->serial;
  a->resources = original->resources;
  if (a->resources) a->resources->references++;
}

owned_resource *extras_keep(pool *p, program_extras *a, size_t storage_bytes) {
  owned_resource *kept = pool_require(p, calloc(1, sizeof *kept + storage_bytes));
  kept->references = 1;
  kept->older = a->resources;
  return a->resources = kept;
}
