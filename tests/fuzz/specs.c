// A derivative's spec, a rule's, and a closure's two texts, which a newline separates.
#include "api/embed/argument_map.h"
#include "api/spec/rule_spec.h"
#include "api/spec/spec.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

// As in `double f(long, double *, double)`.
static prototype function(pool *p) {
  static LLVMContextRef llvm;
  if (!llvm) llvm = LLVMContextCreate();
  LLVMTypeRef types[] = {LLVMInt64TypeInContext(llvm), LLVMPointerTypeInContext(llvm, 0),
                         LLVMDoubleTypeInContext(llvm)};
  prototype f = {.name = "f", .result = types[2]};
  for (size_t i = 0; i < COUNT_OF(types); i++)
    VEC_PUSH(p, f.parameters, ((prototype_parameter){types[i], false}));
  return f;
}

static void parse_spec(pool *p, void *text) {
  const ad_spec spec = spec_parse(p, text, function(p));
  HOLDS(spec.width >= 1 && spec.width <= AD_MAX_WIDTH);
  const char *plain = spec_text(p, &spec, function(p));
  const ad_spec again = spec_parse(p, plain, function(p));
  HOLDS(strcmp(plain, spec_text(p, &again, function(p))) == 0);
}

static void parse_rule(pool *p, void *text) {
  ad_rule rule = {0};
  rule_spec_parse(p, text, function(p), &rule);
  for (size_t i = 0; i < rule.parameter_count; i++)
    for (unsigned k = 0; k < rule.parameters[i].factor_count; k++) HOLDS(rule.parameters[i].factors[k] == 0);
}

static void parse_argument_map(pool *p, void *text) {
  char *arguments = text;
  const char *signature = strsep(&arguments, "\n");
  const argument_map w =
      argument_map_parse(p, signature, arguments ? arguments : "", abi_parse(p, "f8 i8 p8 p8 f8 "));
  HOLDS(w.sources.count == 4);
  VEC_EACH (item, w.sources)
    HOLDS(item.is_constant || item.from.kind == PLACE_NUMBER || item.from.parameter < w.parameters.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  void (*const parsers[])(pool *, void *) = {parse_spec, parse_rule, parse_argument_map};
  char *text = strndup((const char *)bytes, size);
  for (size_t i = 0; i < COUNT_OF(parsers); i++) {
    const adjit_status status = pool_run(parsers[i], text);
    HOLDS(status == ADJIT_OK || status == ADJIT_INVALID_ARGUMENT || status == ADJIT_LIMIT);
  }
  free(text);
  return 0;
}
