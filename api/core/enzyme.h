// Enzyme's markers in a program: see ad/enzyme/.
#ifndef API_CORE_ENZYME_H
#define API_CORE_ENZYME_H

#include "api/core/handles.h"

typedef struct {
  LLVMModuleRef module;
  jit_extras *extras;
} enzyme_program;

// What to freeze: the program's own module and extras if it has no markers. Otherwise they are copies that
// the pool releases, in which the markers have been read, and what they register is among the rules.
enzyme_program enzyme_read_markers(pool *, adjit_program *);

#endif
