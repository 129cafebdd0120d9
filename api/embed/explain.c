// Differentiates a function for the sake of the remarks, and makes no code.
#include "ad/explain/explain.h"

#include "api/core/differentiate.h"

#include <stdlib.h>

typedef struct {
  const char *function, *spec;
  adjit_options options;
} query;

static void explain(pool *p, jit_frozen_program *frozen, void *context) {
  const query *q = context;
  derivative_request r = {.function = q->function};
  VEC_PUSH(p, r.specs, q->spec);
  differentiate_request(p, frozen, r, &q->options, "adjit.explain", 1);
}

adjit_status adjit_explain(adjit_program *program, const char *function, const char *spec,
                           const adjit_options *options, adjit_remark **remarks, size_t *count) {
  REQUIRE_OUTPUT(remarks);
  REQUIRE(count);
  *count = 0;
  REQUIRE(program);
  REQUIRE(function);
  REQUIRE(spec);
  ad_explanation explanation = {0};
  query q = {function, spec, options ? *options : program->engine->options};
  q.options.explanation = &explanation;
  const adjit_status status = program_run(program, PROGRAM_INSPECT, explain, &q);
  if (status != ADJIT_OK) {
    free(explanation.packed);
    return status;
  }
  *remarks = explanation.packed;
  *count = explanation.count;
  return ADJIT_OK;
}
