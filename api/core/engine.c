#include "api/core/handles.h"
#include "jit/llvm/host.h"

#include <stdlib.h>

adjit_status adjit_engine_create(const adjit_options *options, adjit_engine **engine) {
  REQUIRE_OUTPUT(engine);
  jit_host_initialise();
  adjit_engine *fresh = calloc(1, sizeof *fresh);
  if (!fresh) return error_out_of_memory();
  fresh->references = 1;
  jit_stubs_init(&fresh->stubs);
  adjit_status status = options ? options_copy(&fresh->options, options) : ADJIT_OK;
  if (status == ADJIT_OK)
    *engine = fresh;
  else
    adjit_engine_destroy(fresh);
  return status;
}

adjit_engine *engine_retain(adjit_engine *engine) {
  engine->references++;
  return engine;
}

void adjit_engine_destroy(adjit_engine *engine) {
  if (!engine || --engine->references) return;
  jit_stubs_finish(&engine->stubs);
  options_clear(&engine->options);
  free(engine);
}
