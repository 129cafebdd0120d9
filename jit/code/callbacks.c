// The list only grows, so calls read it without a lock. Threads that meet a callback at once each compile it.
#include "jit/code/callbacks.h"

#include "jit/code/dispatcher.h"
#include "jit/runtime/tape/tape.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct jit_callback {
  struct jit_callback *older;
  adjit_fn function;
  uint64_t active;
  jit_code *behind; // what the pointer led to, if it is an entry
  jit_code *code;
  char type[];
} jit_callback;

// An entry may have been redirected since, or its address given to another.
static bool is_current(const jit_callback *known) {
  jit_code *now = known->behind ? jit_dispatcher_code_at(known->function) : NULL;
  const bool same = now == known->behind;
  jit_code_release(now);
  return same;
}

typedef struct {
  jit_code *caller;
  jit_callback_request request;
  jit_callback *made;
} compilation;

static void release_code(void *code) { jit_code_release(code); }

static void compile_callback(pool *p, void *context) {
  compilation *m = context;
  const jit_callback_request *r = &m->request;
  if (!r->function) pool_fail(p, ADJIT_INVALID_ARGUMENT, "it is NULL");
  jit_code *behind = jit_dispatcher_code_at(r->function);
  pool_defer(p, release_code, behind);
  const jit_extras *extras = jit_frozen_extras(m->caller->frozen);
  jit_code *code = extras->differentiate(p, extras, r);
  const size_t length = strlen(r->type) + 1;
  jit_callback *made = m->made = pool_require(p, malloc(sizeof *made + length));
  *made = (jit_callback){m->caller->callbacks, r->function, r->active,
                         behind ? jit_code_retain(behind) : NULL, jit_code_retain(code)};
  memcpy(made->type, r->type, length);
  while (!atomic_compare_exchange_weak(&m->caller->callbacks, &made->older, made)) continue;
}

static const adjit_fn *first_call(jit_code *caller, jit_callback_request request) {
  const int saved = errno; // the function may be about to read it
  compilation m = {caller, request, NULL};
  const adjit_status status = pool_run_deep(compile_callback, &m);
  errno = saved;
  if (status == ADJIT_OK) return m.made->code->entries;
  error_set(status, "the callback at %p has no derivative: %s", (void *)request.function, error_message());
  adjit_rt_fail(status == ADJIT_OUT_OF_MEMORY ? status : ADJIT_NOT_DIFFERENTIABLE, error_message());
}

// A callback runs on its caller's tape, so those that it meets in turn belong to the same code.
const adjit_fn *adjit_rt_callback(adjit_fn function, const char *type, int32_t mode, int32_t width,
                                  uint64_t active) {
  jit_code *caller = (jit_code *)tape_identity(); // NOLINT(performance-no-int-to-ptr): see jit/code/code.h
  for (const jit_callback *known = caller->callbacks; known; known = known->older)
    if (known->function == function && known->active == active && strcmp(known->type, type) == 0 &&
        is_current(known))
      return known->code->entries;
  return first_call(caller, (jit_callback_request){function, type, mode, width, active});
}

void jit_callbacks_release(jit_code *caller) {
  for (jit_callback *known = caller->callbacks, *older = NULL; known; known = older) {
    older = known->older;
    jit_code_release(known->behind);
    jit_code_release(known->code);
    free(known);
  }
}
