// A helper process: a copy of the host that runs one job, so that a crash in the job spares the host.
#ifndef JIT_READ_HELPER_H
#define JIT_READ_HELPER_H

#include "base/pool.h"

#include <stddef.h>

typedef struct {
  const char *bytes;
  size_t size;
} jit_answer;

typedef struct {
  jit_answer (*work)(pool *, const void *context);
  const void *context;
  size_t seconds, bytes; // the CPU time and the further memory that it may take
} jit_helper_job;

typedef enum { JIT_HELPER_ANSWERED, JIT_HELPER_CRASHED, JIT_HELPER_UNAVAILABLE } jit_helper_outcome;

// The answer is in the pool. If the helper's job fails with a status, so does the pool's.
jit_helper_outcome jit_helper_run(pool *, jit_helper_job, jit_answer *);

#endif
