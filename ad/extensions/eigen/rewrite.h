// Finds Eigen's functions, and gives them new bodies.
#ifndef AD_EXTENSIONS_EIGEN_REWRITE_H
#define AD_EXTENSIONS_EIGEN_REWRITE_H

#include "ad/llvm/edit.h"
#include "ad/llvm/templates.h"

// The function's name as C++ spells it, if it is an instance of this template or a member of one, and still
// has its own body. `name` is within the namespace Eigen.
const char *eigen_name_of(preparer *, LLVMValueRef function, const char *name);
// The arguments of the function's own template, if it is that one.
template_arguments eigen_function_of(preparer *, LLVMValueRef function, const char *name);
// The class's arguments, if the function is this member of it. `first` gets the member's first template
// argument or else its first parameter, with the rest of the name.
template_arguments eigen_member_of(preparer *, LLVMValueRef function, const char *class_name,
                                   const char *member, const char **first);
// Whether a function has this type, in which `l` is a long, `i` an int, `b` a bool, `r` the real, `p` a
// pointer and `v` void. The result comes first.
bool eigen_has_type(preparer *, LLVMValueRef function, const char *letters, LLVMTypeRef real);

// Moves the body to a private function, which it returns, and puts the builder in a new one.
LLVMValueRef eigen_start_again(preparer *, LLVMValueRef function);

// A copy in which everything is private, so that nothing clashes when it comes back.
preparer eigen_copy_module(preparer *, LLVMModuleRef *holder);
// Takes from it the functions that were made external since, if `module` calls them, and all that they reach.
void eigen_link_copy(pool *, LLVMModuleRef module, LLVMModuleRef *holder);

#endif
