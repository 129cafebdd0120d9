// Which LLVM wrote a module.
#ifndef JIT_READ_PRODUCER_H
#define JIT_READ_PRODUCER_H

#include "jit/read/read.h"

// Ends the job if the source says that it comes from a later LLVM than ours, and names both.
void jit_refuse_newer(pool *, jit_source);
// The same if the reader's complaint is of a constant expression that only an earlier LLVM had.
void jit_refuse_retired_constants(pool *, jit_source, const char *complaint);
// The major version of the LLVM that wrote the source, if that is bitcode and says so; otherwise 0.
unsigned jit_bitcode_writer(pool *, jit_source);
// As in "22.1.8".
const char *jit_llvm_version(pool *);

#endif
