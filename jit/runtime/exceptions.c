// It calls none of the C++ library's functions by name, as neither adjit nor an export is linked with one.
#include "jit/runtime/exceptions.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct type_info type_info;

// libc++ has no `outer`, and itself reads the pointer that is thrown.
typedef struct {
  void *others[4];
  bool (*catches)(const type_info *, const type_info *thrown, void **object, unsigned outer);
} type_info_methods;

struct type_info {
  const type_info_methods *methods;
  const char *name;
};

// The ABI's `__cxa_exception`, which the thrown object follows.
typedef struct {
  const type_info *type; // or the object, if this is a second throw of it by std::rethrow_exception
  void *destructor, *unexpected_handler, *terminate_handler, *next;
  int handlers, selector;
  void *action, *tables, *landing_pad, *adjusted;
  real_exception unwinding;
} exception_header;

// The ABI's `__cxa_eh_globals`.
typedef struct {
  exception_header *caught;
  unsigned uncaught;
} exception_globals;

// A class is eight letters, read as a number from the highest byte down. Rust has also written it as bytes.
static bool has_class(const real_exception *e, const char *letters) {
  const uint64_t spelt = __builtin_bswap64(e->exception_class);
  return memcmp(&spelt, letters, strlen(letters)) == 0 ||
         memcmp(&e->exception_class, letters, strlen(letters)) == 0;
}

exception_origin exception_origin_of(const real_exception *e) {
  if (has_class(e, "GNUCC++")) return EXCEPTION_OF_LIBSTDCXX;
  if (has_class(e, "CLNGC++")) return EXCEPTION_OF_LIBCXX;
  return has_class(e, "MOZ") ? EXCEPTION_OF_RUST : EXCEPTION_OF_OTHERS;
}

static exception_header *header_before(void *object) { return (exception_header *)object - 1; }

static void *thrown_object(real_exception *e) {
  const bool is_second_throw = e->exception_class & 1;
  const ptrdiff_t words_before = exception_origin_of(e) == EXCEPTION_OF_LIBCXX; // which keeps the type too
  return is_second_throw ? ((void **)header_before(e + 1))[-words_before] : e + 1;
}

// A star marks a type that is local to its file.
static const char *name_of(const type_info *type) { return type->name + (*type->name == '*'); }
static bool is_pointer(const type_info *type) { return *name_of(type) == 'P'; }

const char *exception_type_name(real_exception *e) { return name_of(header_before(thrown_object(e))->type); }

static _Thread_local real_exception *kept_exception;
static _Thread_local void *converted_pointer;

void adjit_exception_keep(real_exception *e) {
  if (exception_origin_of(e) > EXCEPTION_OF_LIBCXX) _Unwind_Resume_or_Rethrow(e);
  kept_exception = e;
}

real_exception *adjit_exception_peek(void) { return kept_exception; }

real_exception *adjit_exception_take(void) {
  real_exception *e = kept_exception;
  kept_exception = NULL;
  return e;
}

// A thrown pointer is converted as a value, so the result needs a place of its own.
void *adjit_exception_match(real_exception *e, const void *wanted) {
  if (!e) return NULL;
  void *object = thrown_object(e);
  const type_info *thrown = header_before(object)->type, *handler = wanted;
  if (!handler) return object;
  if (exception_origin_of(e) == EXCEPTION_OF_LIBSTDCXX && is_pointer(thrown)) object = *(void **)object;
  if (!handler->methods->catches(handler, thrown, &object, 1)) return NULL;
  if (!is_pointer(handler)) return object;
  converted_pointer = object;
  return (void *)&converted_pointer;
}

void adjit_exception_rethrow(real_exception *e, void *globals) {
  exception_header *header = header_before(e + 1);
  header->handlers = -header->handlers;
  ((exception_globals *)globals)->uncaught++;
}

void adjit_exception_panic(void) {
  static _Thread_local real_exception panic;
  memcpy(&panic.exception_class, "MOZ\0RUST", sizeof panic.exception_class);
  _Unwind_RaiseException(&panic);
}
