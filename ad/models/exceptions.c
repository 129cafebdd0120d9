// The C++ ABI's exceptions for ad/prepare/exceptions.c, where a throw raises a flag and returns.
#include "base/abi/exceptions.h"
#include "ad/models/model.h"

#include <stdarg.h>
#include <stdio.h>

#define LOWERED(result, name, ...) MODEL_OF("lowered." #name, result, name, __VA_ARGS__)

typedef void destructor(void *);

// In front of the thrown object.
typedef struct header {
  struct header *outer; // caught, and still being handled
  void *type, *value;
  destructor *destroy;
  real_exception *real; // if compiled code threw it; then the library has the object, and `type` is null
  int handlers;
  bool in_flight;
} header;

// An exception is a block of malloc's with a header of this size in the library too, so one can escape as it
// is.
enum { HEADER_BYTES = 128 };

static _Thread_local bool raised __asm__("lowered.raised");
static _Thread_local header *thrown __asm__("lowered.thrown");
static _Thread_local header *caught __asm__("lowered.caught");

_Noreturn void real_throw(void *object, void *type, destructor *) __asm__("real.__cxa_throw");
_Noreturn void real_rethrow(void) __asm__("real.__cxa_rethrow");
void *real_begin_catch(real_exception *) __asm__("real.__cxa_begin_catch");
void real_end_catch(void) __asm__("real.__cxa_end_catch");
void *library_state(void) __asm__("__cxa_get_globals");
_Noreturn void terminate(void) __asm__("_ZSt9terminatev");

static void *object_of(header *h) { return (char *)h + HEADER_BYTES; }
static header *header_of(void *object) { return (header *)((char *)object - HEADER_BYTES); }

LOWERED(bool, is_raised, void) { return raised; }
LOWERED(void *, object, void) { return object_of(thrown); }
LOWERED(void *, type, void) { return thrown->type; }
LOWERED(void *, real, void) { return thrown->real; }

// Cleanups and handlers run with the flag lowered, as they may throw and catch too.
LOWERED(void, land, void *value) {
  thrown->value = value;
  raised = false;
}

LOWERED(void, resume, void *object) {
  thrown = header_of(object);
  raised = true;
}

// The unwinder returns only if nothing would catch the exception.
INLINE void resume_real(header *h) {
  real_exception *real = h->real;
  h->in_flight = false;
  if (!h->handlers) free(h);
  _Unwind_Resume_or_Rethrow(real);
  real_begin_catch(real);
  terminate();
}

// Not marked as never returning, which would keep it from being inlined.
LOWERED(void, escape, void) {
  header *h = thrown;
  void *type = h->type;
  destructor *destroy = h->destroy;
  raised = false;
  if (h->real) resume_real(h);
  memset(h, 0, HEADER_BYTES);
  real_throw(object_of(h), type, destroy);
}

// A landing pad may read any object as a pointer, before it knows the type.
LOWERED(void *, __cxa_allocate_exception, size_t size) {
  header *h = malloc(HEADER_BYTES + size + sizeof(void *));
  if (!h) terminate();
  return object_of(h);
}

LOWERED(void, __cxa_free_exception, void *object) { free(header_of(object)); }

LOWERED(void, __cxa_throw, void *object, void *type, destructor *destroy) {
  header *h = header_of(object);
  h->type = type;
  h->destroy = destroy;
  h->real = NULL;
  h->handlers = 0;
  model_resume(object);
}

// Follows each guarded call.
LOWERED(void, adopt, void) {
  real_exception *real = adjit_exception_take();
  if (!real) return;
  void *object = model___cxa_allocate_exception(0);
  model___cxa_throw(object, NULL, NULL);
  header_of(object)->real = real;
}

LOWERED(void, __cxa_rethrow, void) {
  if (!caught) real_rethrow();
  if (caught->real) adjit_exception_rethrow(caught->real, library_state());
  caught->in_flight = true;
  model_resume(object_of(caught));
}

LOWERED(void *, __cxa_get_exception_ptr, void *object) { return header_of(object)->value; }

LOWERED(void *, __cxa_begin_catch, void *object) {
  header *h = header_of(object);
  if (h->real) real_begin_catch(h->real);
  if (h->handlers++ == 0) {
    h->outer = caught;
    caught = h;
  }
  h->in_flight = false;
  return h->value;
}

LOWERED(void, __cxa_end_catch, void) {
  header *h = caught;
  if (h->real) real_end_catch();
  if (--h->handlers) return;
  caught = h->outer;
  if (h->in_flight) return;
  if (h->destroy) h->destroy(object_of(h));
  free(h);
}

// The library's functions that only throw. A class with a message is a vtable and a pointer to it.

#define DECLARE_CLASS(name)                                                                                  \
  extern char type_##name __asm__("_ZTISt" #name);                                                           \
  destructor destroy_##name __asm__("_ZNSt" #name "D1Ev")

#define THROWS_MESSAGE(function, name)                                                                       \
  DECLARE_CLASS(name);                                                                                       \
  void construct_##name(void *, const char *) __asm__("_ZNSt" #name "C1EPKc");                               \
  LOWERED(void, function, const char *message) {                                                             \
    void *object = model___cxa_allocate_exception(2 * sizeof(void *));                                       \
    construct_##name(object, message);                                                                       \
    model___cxa_throw(object, &type_##name, destroy_##name);                                                 \
  }

#define THROWS(function, name)                                                                               \
  DECLARE_CLASS(name);                                                                                       \
  extern void *vtable_##name[] __asm__("_ZTVSt" #name);                                                      \
  LOWERED(void, function, void) {                                                                            \
    void ***object = (void ***)model___cxa_allocate_exception(sizeof(void *));                               \
    *object = vtable_##name + 2;                                                                             \
    model___cxa_throw((void *)object, &type_##name, destroy_##name);                                         \
  }

THROWS_MESSAGE(_ZSt19__throw_logic_errorPKc, 11logic_error)
THROWS_MESSAGE(_ZSt20__throw_domain_errorPKc, 12domain_error)
THROWS_MESSAGE(_ZSt24__throw_invalid_argumentPKc, 16invalid_argument)
THROWS_MESSAGE(_ZSt20__throw_length_errorPKc, 12length_error)
THROWS_MESSAGE(_ZSt20__throw_out_of_rangePKc, 12out_of_range)
THROWS_MESSAGE(_ZSt21__throw_runtime_errorPKc, 13runtime_error)
THROWS_MESSAGE(_ZSt19__throw_range_errorPKc, 11range_error)
THROWS_MESSAGE(_ZSt22__throw_overflow_errorPKc, 14overflow_error)
THROWS_MESSAGE(_ZSt23__throw_underflow_errorPKc, 15underflow_error)
THROWS(_ZSt17__throw_bad_allocv, 9bad_alloc)
THROWS(_ZSt28__throw_bad_array_new_lengthv, 20bad_array_new_length)
THROWS(__cxa_bad_cast, 8bad_cast)
THROWS(_ZSt25__throw_bad_function_callv, 17bad_function_call)

LOWERED(void, _ZSt24__throw_out_of_range_fmtPKcz, const char *format, ...) {
  char message[256];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  model__ZSt20__throw_out_of_rangePKc(message);
}
