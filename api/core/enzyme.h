// Enzyme's markers in a program: see ad/enzyme/.
#ifndef API_CORE_ENZYME_H
#define API_CORE_ENZYME_H

#include "api/core/handles.h"

typedef struct {
  LLVMModuleRef module;
  jit_annex *annex;
} marked;

// What to make an image of: the program's own if it has no markers. Otherwise they are copies that the pool
// releases, in which the markers have been read, and what they register is among the rules.
marked markers_read(pool *, adjit_program *);

#endif
