#include "gpu/launch/device.h"

#include "base/text.h"
#include "gpu/launch/launch.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 64, MOST_THREADS = 1024 };

static const gpu_vendor *const vendors[] = {&gpu_nvidia, &gpu_amd};

const gpu_vendor *gpu_vendor_of(pool *p, const char *target) {
  for (size_t i = 0; i < COUNT_OF(vendors); i++)
    if (text_starts_with(target, vendors[i]->prefix)) return vendors[i];
  if (strcmp(target, "cpu") != 0)
    pool_fail(p, ADJIT_INVALID_ARGUMENT,
              "'%s' is no target; name \"cpu\", or a chip such as \"sm_90\" or \"gfx90a\"", target);
  return NULL;
}

static char names[MOST_DEVICES][32] = {"cpu"};

static void list_devices(void) {
  size_t listed = 1;
  for (size_t i = 0; i < COUNT_OF(vendors); i++) {
    size_t count = 0;
    if (vendors[i]->driver->count(&count) != ADJIT_OK) continue;
    for (size_t n = 0; n < count && listed < MOST_DEVICES; n++)
      (void)snprintf(names[listed++], sizeof *names, "%s:%zu", vendors[i]->name, n);
  }
}

const char *gpu_device_name(size_t index) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (index) pthread_once(&once, list_devices);
  return index < MOST_DEVICES && *names[index] ? names[index] : NULL;
}

// "KIND" leaves the number alone, and "KIND:N" sets it.
static bool is_named(const char *name, const char *kind, size_t *number) {
  if (!text_starts_with(name, kind)) return false;
  name += strlen(kind);
  if (*name != ':' || !name[1] || strspn(name + 1, "0123456789") != strlen(name + 1)) return !*name;
  *number = strtoull(name + 1, NULL, 10);
  return true;
}

static size_t count_cores(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

static adjit_status open_host(adjit_device *device, const char *name, size_t threads) {
  if (!threads || threads > MOST_THREADS)
    return error_set(ADJIT_INVALID_ARGUMENT, "'%s': the threads must number from 1 to %d", name,
                     MOST_THREADS);
  char *model = LLVMGetHostCPUName();
  device->facts = (gpu_facts){.chip = "cpu", .threads = threads};
  (void)snprintf(device->facts.model, sizeof device->facts.model, "%s, %zu thread%s", model, threads,
                 threads == 1 ? "" : "s");
  LLVMDisposeMessage(model);
  return ADJIT_OK;
}

static adjit_status open_named(adjit_device *device, const char *name) {
  size_t count = count_cores();
  if (is_named(name, "cpu", &count)) return open_host(device, name, count);
  for (size_t i = 0; i < COUNT_OF(vendors); i++) {
    if (!is_named(name, vendors[i]->name, &device->index)) continue;
    TRY(vendors[i]->driver->count(&count));
    if (device->index >= count)
      return error_set(ADJIT_NO_DEVICE, "there is no device '%s'; the last is '%s:%zu'", name,
                       vendors[i]->name, count - 1);
    TRY(vendors[i]->driver->open(device->index, &device->facts, &device->context));
    device->vendor = vendors[i];
    return ADJIT_OK;
  }
  return error_set(ADJIT_INVALID_ARGUMENT, "'%s' names no device; try \"cpu\", \"cuda:0\" or \"hip:0\"",
                   name);
}

adjit_status gpu_device_open(const char *name, adjit_device **opened) {
  adjit_device *device = calloc(1, sizeof *device);
  if (!device) return error_out_of_memory();
  device->references = 1;
  adjit_status status = open_named(device, name);
  if (status == ADJIT_OK)
    *opened = device;
  else
    free(device);
  return status;
}

adjit_device *gpu_device_retain(adjit_device *device) {
  device->references++;
  return device;
}

void gpu_device_release(adjit_device *device) {
  if (!device || --device->references) return;
  if (device->vendor) device->vendor->driver->close(device->context);
  free(device);
}

adjit_status gpu_allocate(adjit_device *device, size_t bytes, void **memory) {
  if (!bytes) bytes = 1;
  if (device->vendor) return device->vendor->driver->allocate(device->context, bytes, memory);
  return bytes < PTRDIFF_MAX && posix_memalign(memory, GPU_ALIGNMENT, bytes) == 0 ? ADJIT_OK
                                                                                  : error_out_of_memory();
}

adjit_status gpu_release(adjit_device *device, void *memory) {
  if (memory && device->vendor) return device->vendor->driver->release(device->context, memory);
  free(memory);
  return ADJIT_OK;
}

adjit_status gpu_stream_create(adjit_device *device, adjit_stream **created) {
  gpu_queue *queue = NULL;
  adjit_stream *stream = calloc(1, sizeof *stream);
  if (!stream) return error_out_of_memory();
  adjit_status status =
      device->vendor ? device->vendor->driver->create_queue(device->context, &queue) : ADJIT_OK;
  if (status != ADJIT_OK) {
    free(stream);
    return status;
  }
  *stream = (adjit_stream){.device = gpu_device_retain(device), .queue = queue};
  *created = stream;
  return ADJIT_OK;
}

void gpu_stream_destroy(adjit_stream *stream) {
  if (!stream) return;
  adjit_device *device = stream->device;
  gpu_wait(stream);
  for (size_t i = 0; i < GPU_BUFFERS; i++) gpu_release(device, stream->buffers[i].start);
  if (device->vendor) device->vendor->driver->destroy_queue(device->context, stream->queue);
  gpu_device_release(device);
  free(stream);
}

adjit_status gpu_copy(adjit_stream *stream, void *to, const void *from, size_t bytes) {
  const adjit_device *device = stream->device;
  if (!bytes) return ADJIT_OK;
  if (device->vendor) return device->vendor->driver->copy(device->context, stream->queue, to, from, bytes);
  memmove(to, from, bytes);
  return ADJIT_OK;
}

adjit_status gpu_wait(adjit_stream *stream) {
  const adjit_device *device = stream->device;
  adjit_status status =
      device->vendor ? device->vendor->driver->wait(device->context, stream->queue) : ADJIT_OK;
  gpu_kernel_release(stream->running);
  stream->running = NULL;
  return status;
}

adjit_status gpu_reserve(adjit_stream *stream, gpu_buffer *buffer, size_t bytes) {
  if (bytes <= buffer->size) return ADJIT_OK;
  if (buffer->start) TRY(gpu_wait(stream));
  void *memory = buffer->start;
  *buffer = (gpu_buffer){0};
  TRY(gpu_release(stream->device, memory));
  TRY(gpu_allocate(stream->device, bytes, &memory));
  *buffer = (gpu_buffer){memory, bytes};
  return ADJIT_OK;
}
