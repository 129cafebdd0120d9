#include "api/core/handles.h"
#include "api/core/rules.h"
#include "base/llvm/attributes.h"

#include <stdlib.h>
#include <string.h>

struct adjit_signature {
  size_t count;
  bool has_effects;
  adjit_type types[]; // the parameters, then the result
};

static adjit_kind kind_of(LLVMTypeRef type) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMVoidTypeKind: return ADJIT_KIND_VOID;
  case LLVMIntegerTypeKind: return ADJIT_KIND_INTEGER;
  case LLVMFloatTypeKind: return ADJIT_KIND_FLOAT;
  case LLVMDoubleTypeKind: return ADJIT_KIND_DOUBLE;
  case LLVMX86_FP80TypeKind: return ADJIT_KIND_LONG_DOUBLE;
  case LLVMPointerTypeKind: return ADJIT_KIND_POINTER;
  default: return ADJIT_KIND_OTHER;
  }
}

static unsigned kinds_of(unsigned contents) {
  static const struct {
    ad_contents bit;
    adjit_kind kind;
  } kinds[] = {{AD_HOLDS_FLOAT, ADJIT_KIND_FLOAT},
               {AD_HOLDS_DOUBLE, ADJIT_KIND_DOUBLE},
               {AD_HOLDS_LONG_DOUBLE, ADJIT_KIND_LONG_DOUBLE},
               {AD_HOLDS_POINTER, ADJIT_KIND_POINTER},
               {AD_HOLDS_INTEGER, ADJIT_KIND_INTEGER}};
  unsigned bits = 0;
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (contents & kinds[i].bit) bits |= 1U << kinds[i].kind;
  return bits;
}

static void describe_type(pool *p, LLVMModuleRef module, LLVMTypeRef type, const char *name,
                          ad_pointee pointee, adjit_type *described) {
  const char *text = jit_type_text(p, type);
  *described = (adjit_type){
      .kind = kind_of(type),
      .size = LLVMTypeIsSized(type) ? LLVMABISizeOfType(LLVMGetModuleDataLayout(module), type) : 0,
      .holds = kinds_of(pointee.contents),
      .read = pointee.read,
      .written = pointee.written,
      .written_first = pointee.written_first,
      .compared = pointee.compared,
      .integer_size = pointee.integer_size,
      .text = strdup(text),
      .name = strdup(name)};
  if (!described->text || !described->name) pool_out_of_memory(p);
}

typedef struct {
  const char *function;
  adjit_signature *made;
} query;

static void mark_pure_rules(LLVMModuleRef module, const jit_frozen_program *frozen) {
  ad_request request = {0};
  rules_attach(&request, frozen);
  for (size_t i = 0; i < request.rule_count; i++) {
    const ad_rule *rule = &request.rules[i];
    LLVMValueRef function = rule->pure ? ad_find_keyed(module, rule->function) : NULL;
    if (function) attribute_set_text(function, AD_PURE_BY_RULE, "true");
  }
}

static void describe(pool *p, jit_frozen_program *frozen, void *context) {
  query *q = context;
  LLVMValueRef function = jit_frozen_copy(p, frozen, q->function);
  LLVMModuleRef module = LLVMGetGlobalParent(function);
  prototype given = prototype_of(p, function, pool_format(p, "%s", value_name(function)));
  size_t count = given.parameters.count;
  ad_pointee *pointees = POOL_ARRAY(p, ad_pointee, count);
  const char **names = POOL_ARRAY(p, const char *, count);
  for (unsigned i = 0; i < count; i++) names[i] = pool_format(p, "%s", value_name(LLVMGetParam(function, i)));
  mark_pure_rules(module, frozen);
  pool_check(p, ad_describe(module, given.name, pointees));
  bool has_effects = ad_described_effects(module);
  for (size_t i = 0; i < count; i++) has_effects |= pointees[i].written_beyond;

  q->made = pool_require(p, calloc(1, sizeof *q->made + ((count + 1) * sizeof(adjit_type))));
  q->made->count = count;
  q->made->has_effects = has_effects;
  for (size_t i = 0; i < count; i++)
    describe_type(p, module, given.parameters.at[i].type, names[i], pointees[i], &q->made->types[i]);
  describe_type(p, module, given.result, "", (ad_pointee){0}, &q->made->types[count]);
}

adjit_status adjit_program_describe(adjit_program *program, const char *function,
                                    adjit_signature **signature) {
  REQUIRE_OUTPUT(signature);
  REQUIRE(program);
  REQUIRE(function);
  query q = {function, NULL};
  adjit_status status = program_run(program, PROGRAM_INSPECT, describe, &q);
  if (status == ADJIT_OK)
    *signature = q.made;
  else
    adjit_signature_destroy(q.made);
  return status;
}

void adjit_signature_destroy(adjit_signature *signature) {
  for (size_t i = 0; signature && i <= signature->count; i++) {
    free((void *)signature->types[i].text);
    free((void *)signature->types[i].name);
  }
  free(signature);
}

size_t adjit_signature_count(const adjit_signature *signature) { return signature ? signature->count : 0; }

const adjit_type *adjit_signature_parameter(const adjit_signature *signature, size_t index) {
  return index < adjit_signature_count(signature) ? &signature->types[index] : NULL;
}

bool adjit_signature_has_effects(const adjit_signature *signature) {
  return signature && signature->has_effects;
}

const adjit_type *adjit_signature_result(const adjit_signature *signature) {
  return signature ? &signature->types[signature->count] : NULL;
}
