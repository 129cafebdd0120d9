// It calls none of libstdc++'s functions by name, as neither adjit nor an export is linked with that library.
#include "jit/runtime/exceptions.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct type_info type_info;

typedef struct {
  void *destructors[2];
  bool (*is_pointer)(const type_info *);
  bool (*is_function)(const type_info *);
  bool (*catches)(const type_info *, const type_info *thrown, void **object, unsigned outer);
} type_info_methods;

struct type_info {
  const type_info_methods *methods;
  const char *name;
};

// The ABI's `__cxa_exception`, which the thrown object follows.
typedef struct {
  union {
    const type_info *type;
    void *original; // the object, if this is a second throw of it by std::rethrow_exception
  };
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
  return is_second_throw ? header_before(e + 1)->original : e + 1;
}

const char *exception_type_name(real_exception *e) {
  const char *name = header_before(thrown_object(e))->type->name;
  return name + (*name == '*'); // which marks a type that is local to its file
}

static _Thread_local real_exception *kept_exception;
static _Thread_local void *converted_pointer;

void adjit_exception_keep(real_exception *e) {
  if (exception_origin_of(e) != EXCEPTION_OF_LIBSTDCXX) _Unwind_Resume_or_Rethrow(e);
  kept_exception = e;
}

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
  const bool is_pointer = handler->methods->is_pointer(handler);
  if (thrown->methods->is_pointer(thrown)) object = *(void **)object;
  if (!handler->methods->catches(handler, thrown, &object, 1)) return NULL;
  if (!is_pointer) return object;
  converted_pointer = object;
  return (void *)&converted_pointer;
}

void adjit_exception_rethrow(real_exception *e, void *globals) {
  exception_header *header = header_before(e + 1);
  header->handlers = -header->handlers;
  ((exception_globals *)globals)->uncaught++;
}
