#include "jit/llvm/catch.h"

#include "base/abi/runtime.h"
#include "base/error.h"
#include "jit/llvm/host.h"
#include "jit/llvm/symbols.h"
#include "jit/runtime/exceptions.h"
#include "jit/runtime/tape/tape.h"

#include <stdlib.h>

// A thread's cancellation passes, as do the errors of a language such as Lua, whose runtime is waiting for
// them.
_Unwind_Reason_Code jit_catch_personality(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                          real_exception *e, struct _Unwind_Context *frame) {
  (void)version, (void)kind;
  if (actions & _UA_FORCE_UNWIND || exception_origin_of(e) == EXCEPTION_OF_OTHERS)
    return _URC_CONTINUE_UNWIND;
  if (actions & _UA_SEARCH_PHASE) return _URC_HANDLER_FOUND;
  jit_host_land(frame, e);
  return _URC_INSTALL_CONTEXT;
}

// Null unless it is a std::exception, whose `what` comes after its two destructors.
static const char *what_of(real_exception *e) {
  typedef const char *method(const void *);
  const void *base = jit_process_symbol("_ZTISt9exception");
  method *const *const *object = (method *const *const *)(base ? adjit_exception_match(e, base) : NULL);
  return object ? (*object)[2]((const void *)object) : NULL;
}

static adjit_status describe(const char *subject, real_exception *e) {
  char *(*demangle)(const char *, char *, size_t *, int *) =
      (char *(*)(const char *, char *, size_t *, int *))jit_process_symbol("__cxa_demangle");
  char *plain = demangle ? demangle(exception_type_name(e), NULL, NULL, NULL) : NULL;
  const char *what = what_of(e);
  error_set(ADJIT_EXCEPTION, "%s threw an exception of the type %s%s%s", subject,
            plain ? plain : exception_type_name(e), what ? ": " : "", what ? what : "");
  free(plain);
  return ADJIT_EXCEPTION;
}

// The library counts the exceptions that are in flight, so it must be told of the catch.
static void dispose(real_exception *e) {
  void *(*begin)(void *) = (void *(*)(void *))jit_process_symbol("__cxa_begin_catch");
  void (*end)(void) = (void (*)(void))jit_process_symbol("__cxa_end_catch");
  if (begin && end) {
    begin(e);
    end();
  } else {
    _Unwind_DeleteException(e);
  }
}

static const rt_head *current_tape(void) { return tape_is_current() ? adjit_rt_tape() : NULL; }

adjit_status jit_catch(const char *subject, void (*work)(void *), void *context) {
  const rt_head *outer = current_tape();
  real_exception *e = jit_host_call_catching(work, context);
  if (!e) return ADJIT_OK;
  // An entry of C, whose compiler took it that nothing unwinds, has no landing pad to leave its tape in.
  while (current_tape() != outer) adjit_rt_leave(false);
  // Rust ends the process if any but its own code deletes a panic. Its hook has printed the message already.
  if (exception_origin_of(e) == EXCEPTION_OF_RUST) return error_set(ADJIT_EXCEPTION, "%s panicked", subject);
  const adjit_status status = describe(subject, e);
  dispose(e);
  return status;
}
