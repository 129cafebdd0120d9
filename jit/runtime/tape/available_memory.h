// Linux grants memory that it hasn't got, and kills the process that then touches it.
#ifndef JIT_RUNTIME_TAPE_AVAILABLE_MEMORY_H
#define JIT_RUNTIME_TAPE_AVAILABLE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

// The bytes that the machine and the process's cgroups can still give, less a reserve for the host. This
// reads a dozen files.
size_t memory_available(void);

// Whether a fresh block may be used. A large one is touched here, so that other threads and processes see it
// gone. Small ones are only counted, until together they are large.
bool memory_commit(char *start, size_t size);

#endif
