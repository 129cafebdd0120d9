// How values pass to and from an entry, in a form that outlives the IR's types.
#ifndef API_SPEC_ABI_CLASS_H
#define API_SPEC_ABI_CLASS_H

#include "api/spec/prototype.h"

#include <ffi.h>
#include <llvm-c/Target.h>

typedef struct {
  enum {
    PASS_VOID = 'v',
    PASS_INTEGER = 'i',
    PASS_SIGNED = 's',
    PASS_FLOAT = 'f', // a float or a double
    PASS_POINTER = 'p',
    PASS_OTHER = 'o'
  } kind;
  size_t size;
} passing;
typedef VEC(passing) passings;

// The result, then the parameters, as in "f8 i8 p8 ".
const char *passing_text(pool *, LLVMTargetDataRef, prototype entry);
passings passing_parse(pool *, const char *text);
// libffi has no vectors, and passes an aggregate as C does, which is not as the IR does.
bool passing_suits_libffi(const char *text);
ffi_type *passing_ffi_type(passing); // of any but PASS_OTHER

static inline bool passing_is_integer(passing type) {
  return type.kind == PASS_INTEGER || type.kind == PASS_SIGNED;
}

#endif
