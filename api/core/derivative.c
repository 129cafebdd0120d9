// Calling derivatives, and the tapes that split ones record.
#include "api/core/handles.h"
#include "jit/code/upgrade.h"
#include "jit/llvm/catch.h"
#include "jit/runtime/tape/tape.h"

#include <stdlib.h>
#include <string.h>

// A direct entry's failure that hadn't been taken when adjit_call needed the runtime's place for its own.
static _Thread_local adjit_status set_aside;

adjit_status adjit_take_status(void) {
  adjit_status latest = tape_take_status();
  adjit_status earlier = set_aside;
  set_aside = ADJIT_OK;
  return latest != ADJIT_OK ? latest : earlier;
}

void derivative_note_failure(adjit_status status) {
  if (status == ADJIT_OK) return;
  tape_take_status();
  set_aside = status;
}

adjit_derivative *derivative_retain(adjit_derivative *derivative) {
  derivative->references++;
  return derivative;
}

void adjit_derivative_destroy(adjit_derivative *derivative) {
  if (!derivative || --derivative->references) return;
  jit_dispatcher_destroy(derivative->dispatcher);
  adjit_engine_destroy(derivative->engine);
  caller_clear(&derivative->caller);
  free(derivative);
}

adjit_fn adjit_entry(const adjit_derivative *derivative, adjit_part part) {
  adjit_fn entry = derivative ? jit_dispatcher_entry(derivative->dispatcher, part) : NULL;
  if (!derivative)
    error_set(ADJIT_INVALID_ARGUMENT, "the derivative is NULL");
  else if (!entry)
    error_set(ADJIT_INVALID_ARGUMENT, "the derivative %s has no part %d, only %s", derivative->shape,
              (int)part,
              jit_dispatcher_entry(derivative->dispatcher, ADJIT_WHOLE) ? "ADJIT_WHOLE"
                                                                        : "ADJIT_RECORD and ADJIT_REPLAY");
  return entry;
}

typedef struct {
  const caller *caller;
  adjit_part part;
  adjit_fn entry;
  void *result, **arguments;
} entry_call;

static void call_entry(void *context) {
  const entry_call *c = context;
  caller_call(c->caller, c->part, c->entry, c->result, c->arguments);
}

adjit_status adjit_call(const adjit_derivative *derivative, adjit_part part, void *result, void **arguments) {
  adjit_fn entry = adjit_entry(derivative, part);
  if (!entry) return ADJIT_INVALID_ARGUMENT;
  for (size_t i = 0; i < derivative->caller.count; i++)
    if (!arguments || !arguments[i])
      return error_set(ADJIT_INVALID_ARGUMENT,
                       "adjit_call needs the addresses of %zu arguments, but %s is NULL",
                       derivative->caller.count, arguments ? "one" : "the array");
  set_aside = adjit_take_status();
  const adjit_status thrown = jit_catch("the function", call_entry,
                                        &(entry_call){&derivative->caller, part, entry, result, arguments});
  const adjit_status status = tape_take_status();
  return thrown != ADJIT_OK ? thrown : status;
}

adjit_status adjit_redirect(adjit_derivative *from, adjit_derivative *to) {
  REQUIRE(from);
  REQUIRE(to);
  if (strcmp(from->shape, to->shape) != 0 || strcmp(from->abi, to->abi) != 0)
    return error_set(ADJIT_INVALID_ARGUMENT,
                     "cannot redirect %s to %s: the mode, the width and the signature must all be the same",
                     from->shape, to->shape);
  return jit_dispatcher_redirect(from->dispatcher, jit_dispatcher_code(to->dispatcher));
}

adjit_status adjit_derivative_wait(const adjit_derivative *derivative) {
  REQUIRE(derivative);
  return jit_upgrade_wait(jit_dispatcher_code(derivative->dispatcher)->upgrade);
}

adjit_status adjit_tape_create(adjit_tape **tape) {
  REQUIRE_OUTPUT(tape);
  jit_tape *made = NULL;
  TRY(jit_tape_create(&made));
  *tape = (adjit_tape *)made;
  return ADJIT_OK;
}

void adjit_tape_destroy(adjit_tape *tape) { jit_tape_destroy((jit_tape *)tape); }

size_t adjit_tape_size(const adjit_tape *tape) {
  return tape ? tape_size(((const jit_tape *)tape)->tape) : 0;
}
