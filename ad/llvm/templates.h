// The arguments of C++ templates, read from the names of functions.
#ifndef AD_LLVM_TEMPLATES_H
#define AD_LLVM_TEMPLATES_H

#include "base/llvm/values.h"

// Each argument as C++ spells it. There are none if the text wasn't the template that was asked for.
typedef VEC(const char *) template_arguments;

// A function's name as C++ spells it, with its parameters. Null if it isn't mangled, or is a compiler's
// variant.
const char *template_demangle(pool *, LLVMValueRef function);
// The arguments of `type`, if that is an instance of the template `name`. `rest`, if not null, gets what
// follows.
template_arguments template_of(pool *, const char *type, const char *name, const char **rest);
// Those of the class whose `member` this function is. `rest` gets what follows the member's name.
template_arguments template_of_member(pool *, const char *function, const char *class_name,
                                      const char *member, const char **rest);
// An argument that is an integer, an enumerator or a truth value.
long template_number(template_arguments, size_t index);

#endif
