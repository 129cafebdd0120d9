// Exceptions in flight, as the Itanium C++ ABI lays them out.
#ifndef JIT_RUNTIME_EXCEPTIONS_H
#define JIT_RUNTIME_EXCEPTIONS_H

#include "base/abi/exceptions.h"

typedef enum {
  EXCEPTION_OF_LIBSTDCXX,
  EXCEPTION_OF_LIBCXX,
  EXCEPTION_OF_RUST,
  EXCEPTION_OF_OTHERS
} exception_origin;

exception_origin exception_origin_of(const real_exception *);
// The mangled name of the type of one of C++'s.
const char *exception_type_name(real_exception *);

#endif
