// A stack for the compiler. Its passes and LLVM's recurse as deeply as their input's chains are long, and the
// host's thread may have a few pages. The work stays on that thread, whose variables and locks it needs.
#ifndef BASE_DEEP_STACK_H
#define BASE_DEEP_STACK_H

#include <stdbool.h>

// Calls `work`, which must return rather than jump out. False if there is no memory for the stack.
bool deep_stack_run(void (*work)(void *), void *context);

#endif
