#include "api/core/extras.h"

#include "api/core/key.h"
#include "api/core/pointers.h"

#include <stdlib.h>

static void destroy(jit_annex *base) {
  annex *a = (annex *)base;
  for (belonging *b = a->belongings, *older = NULL; b && !--b->references; b = older) {
    older = b->older;
    if (b->release) b->release(b->resource);
    free(b);
  }
  if (a->bitcode) LLVMDisposeMemoryBuffer(a->bitcode);
  jit_symbols_clear(&a->symbols);
  free(a->rules);
  free(a);
}

static jit_names missing_functions(pool *p, const jit_annex *base, LLVMModuleRef program,
                                   LLVMModuleRef copy) {
  const annex *a = (const annex *)base;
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

static annex *with_room(pool *p, adjit_program *program, size_t more_rules) {
  if (!program->annex) {
    annex *made = pool_require(p, calloc(1, sizeof *made));
    made->base = (jit_annex){.references = 1,
                             .missing = missing_functions,
                             .hash = key_hash_annex,
                             .differentiate = callback_differentiate,
                             .destroy = destroy};
    program->annex = &made->base;
  }
  annex *a = (annex *)program->annex;
  a->rules = pool_require(p, realloc(a->rules, (a->rule_count + more_rules) * sizeof *a->rules));
  return a;
}

annex *annex_of(pool *p, adjit_program *program) { return with_room(p, program, 2); }

void annex_copy(pool *p, adjit_program *program, const jit_annex *from) {
  const annex *original = (const annex *)from;
  if (!original) return;
  annex *a = with_room(p, program, original->rule_count + 1);
  for (; a->rule_count < original->rule_count; a->rule_count++)
    a->rules[a->rule_count] = original->rules[a->rule_count];
  a->serial = original->serial;
  a->belongings = original->belongings;
  if (a->belongings) a->belongings->references++;
}

belonging *annex_keep(pool *p, annex *a, size_t storage_bytes) {
  belonging *kept = pool_require(p, calloc(1, sizeof *kept + storage_bytes));
  kept->references = 1;
  kept->older = a->belongings;
  return a->belongings = kept;
}
