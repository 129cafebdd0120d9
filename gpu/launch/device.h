// Devices and their streams. The host is a device too, with no vendor.
#ifndef GPU_LAUNCH_DEVICE_H
#define GPU_LAUNCH_DEVICE_H

#include "gpu/vendor.h"

#include <stdatomic.h>

struct adjit_device {
  atomic_size_t references;
  const gpu_vendor *vendor;
  size_t index;
  gpu_context *context;
  gpu_facts facts;
};

// Null for the host. Refuses a target that no vendor has.
const gpu_vendor *gpu_vendor_of(pool *, const char *target);
const char *gpu_device_name(size_t index); // null past the last
adjit_status gpu_device_open(const char *name, adjit_device **);
adjit_device *gpu_device_retain(adjit_device *);
void gpu_device_release(adjit_device *); // takes null
adjit_status gpu_allocate(adjit_device *, size_t bytes, void **);
adjit_status gpu_release(adjit_device *, void *); // takes null

// Memory of a device that is kept from one launch to the next.
typedef struct {
  char *start;
  size_t size;
} gpu_buffer;

typedef enum { GPU_STAGING, GPU_UNDO, GPU_SLABS, GPU_STACKS, GPU_SMALL, GPU_BUFFERS } gpu_use;

struct adjit_stream {
  adjit_device *device;
  gpu_queue *queue;
  gpu_buffer buffers[GPU_BUFFERS];
  struct gpu_kernel *running; // what the queue may not have finished with, or null
};

adjit_status gpu_stream_create(adjit_device *, adjit_stream **);
void gpu_stream_destroy(adjit_stream *); // takes null
adjit_status gpu_copy(adjit_stream *, void *to, const void *from, size_t bytes);
adjit_status gpu_wait(adjit_stream *);
// Loses the contents if it has to grow.
adjit_status gpu_reserve(adjit_stream *, gpu_buffer *, size_t bytes);

#endif
