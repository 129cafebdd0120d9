// What leaves the process.
#ifndef API_EMBED_EXPORT_H
#define API_EMBED_EXPORT_H

#include "jit/llvm/llvm.h"

// Gives a finished module as text IR or as an object, in memory for adjit_free.
void export_module(pool *, LLVMModuleRef, adjit_format, void **bytes, size_t *size);

#endif
