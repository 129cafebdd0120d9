// Compiled kernels, and running them.
#ifndef GPU_LAUNCH_LAUNCH_H
#define GPU_LAUNCH_LAUNCH_H

#include "gpu/launch/device.h"
#include "gpu/plan.h"
#include "jit/code/code.h"

#include <pthread.h>

// compiled.c. Only what is under the lock changes once it is made.
typedef struct gpu_kernel {
  atomic_size_t references;
  jit_frozen_program *frozen;
  gpu_plan plan;
  const char *target, *shape; // kernels of one shape can stand in for each other
  const gpu_vendor *vendor;
  gpu_binary binary; // for a GPU
  jit_code *code;    // or for the host
  struct kept *kept; // the memory behind all that
  pthread_mutex_t lock;
  struct loaded *loaded;
  atomic_size_t room; // that its items have needed so far
} gpu_kernel;

// Copies what `like` refers to. The pool holds the first reference.
gpu_kernel *gpu_kernel_create(pool *, const gpu_kernel *like);
gpu_kernel *gpu_kernel_retain(gpu_kernel *);
void gpu_kernel_release(gpu_kernel *); // takes null
gpu_function *gpu_kernel_load(pool *, gpu_kernel *, adjit_device *);

struct adjit_map_tape {
  gpu_kernel *recorder; // null unless it holds a recording
  uint64_t owner;       // the identity of the map that it was recorded through
  adjit_device *device; // which has its buffers
  size_t items, room;
  adjit_array *arrays; // by slot: what the record was given
  char **places;       // and where that was on the device
  gpu_buffer staging, slabs;
  jit_tape **tapes; // on the host, one for each item
  size_t tape_count;
};

void gpu_tape_clear(adjit_map_tape *);

typedef struct {
  pool *pool;
  gpu_kernel *kernel;
  adjit_stream *stream;
  adjit_part part;
  size_t items;
  adjit_array *arrays; // by slot; empty for those that take no part
  adjit_map_tape *tape;
  uint64_t owner;

  uint64_t *words;
  char *variables; // their values, on the host
} gpu_launch;

// launch.c: checks the first group of members, and runs the kernel.
void gpu_run(gpu_launch *);
bool gpu_writes(const gpu_launch *, gpu_slot);
// threads.c and offload.c
void gpu_run_on_host(gpu_launch *);
void gpu_offload(gpu_launch *);

// staging.c: gives each array a place on the device, where those that overlap still do, and puts it in the
// words.
void gpu_stage(gpu_launch *);
// Puts the host's arrays there.
void gpu_upload(const gpu_launch *);
void gpu_download(const gpu_launch *);
static inline char *gpu_place(const gpu_launch *l, gpu_slot slot) {
  return (char *)(uintptr_t)l->words[slot.word]; // NOLINT(performance-no-int-to-ptr): words hold addresses
}

#endif
