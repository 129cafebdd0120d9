// The process's background thread, which exists only while it has jobs. `exit` and `fork` wait for a job that
// is running. A child keeps the other jobs, and goes on with them when it adds one or waits for one.
#ifndef JIT_CODE_BACKGROUND_H
#define JIT_CODE_BACKGROUND_H

#include <stdbool.h>

typedef struct jit_job {
  void (*run)(struct jit_job *);
  void (*destroy)(struct jit_job *);
  // The rest is the queue's, and starts as zeros.
  struct jit_job *next;
  enum { JIT_QUEUED, JIT_RUNNING, JIT_DONE } state;
  bool abandoned;
} jit_job;

// If no thread can be started, the job runs when somebody waits for it.
void jit_job_submit(jit_job *);
// Runs the job on this thread, unless it has begun.
void jit_job_wait(jit_job *);
// Destroys the job, or leaves that to the thread that is running it. Nobody may be waiting for it.
void jit_job_abandon(jit_job *);
// Whether the process is exiting, so that a job had better give up.
bool jit_jobs_are_ending(void);

#endif
