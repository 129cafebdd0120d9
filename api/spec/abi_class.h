// How values pass to and from an entry, in a form that outlives the IR's types.
#ifndef API_SPEC_ABI_CLASS_H
#define API_SPEC_ABI_CLASS_H

#include "api/spec/prototype.h"

#include <ffi.h>
#include <llvm-c/Target.h>

typedef struct {
  enum {
    ABI_VOID = 'v',
    ABI_INTEGER = 'i',
    ABI_SIGNED = 's',
    ABI_FLOAT = 'f', // a float or a double
    ABI_POINTER = 'p',
    ABI_OTHER = 'o'
  } kind;
  size_t size;
} abi_class;
typedef VEC(abi_class) abi_classes;

// The result, then the parameters, as in "f8 i8 p8 ".
const char *abi_text(pool *, LLVMTargetDataRef, prototype entry);
abi_classes abi_parse(pool *, const char *text);
// libffi has no vectors, and passes an aggregate as C does, which is not as the IR does.
bool abi_suits_libffi(const char *text);
ffi_type *abi_ffi_type(abi_class); // of any but ABI_OTHER

static inline bool abi_is_integer(abi_class type) {
  return type.kind == ABI_INTEGER || type.kind == ABI_SIGNED;
}

#endif
