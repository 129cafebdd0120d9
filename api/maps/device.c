// The public face of devices and streams.
#include "gpu/launch/device.h"

#include "api/core/handles.h"

size_t adjit_device_count(void) {
  size_t count = 0;
  while (gpu_device_name(count)) count++;
  return count;
}

const char *adjit_device_name(size_t index) { return gpu_device_name(index); }

adjit_status adjit_device_open(const char *name, adjit_device **device) {
  REQUIRE_OUTPUT(device);
  return gpu_device_open(name ? name : "cpu", device);
}

void adjit_device_destroy(adjit_device *device) { gpu_device_release(device); }
const char *adjit_device_target(const adjit_device *device) { return device ? device->facts.chip : NULL; }
const char *adjit_device_model(const adjit_device *device) { return device ? device->facts.model : NULL; }

adjit_status adjit_device_allocate(adjit_device *device, size_t bytes, void **memory) {
  REQUIRE_OUTPUT(memory);
  REQUIRE(device);
  return gpu_allocate(device, bytes, memory);
}

adjit_status adjit_device_free(adjit_device *device, void *memory) {
  REQUIRE(device);
  return gpu_release(device, memory);
}

adjit_status adjit_device_wait(adjit_device *device) {
  REQUIRE(device);
  return device->vendor ? device->vendor->driver->wait_for_all(device->context) : ADJIT_OK;
}

adjit_status adjit_device_wait_for_stream(adjit_device *device, void *native_stream) {
  REQUIRE(device);
  return device->vendor ? device->vendor->driver->wait(device->context, native_stream) : ADJIT_OK;
}

adjit_status adjit_stream_create(adjit_device *device, adjit_stream **stream) {
  REQUIRE_OUTPUT(stream);
  REQUIRE(device);
  return gpu_stream_create(device, stream);
}

void adjit_stream_destroy(adjit_stream *stream) { gpu_stream_destroy(stream); }

adjit_status adjit_stream_copy(adjit_stream *stream, void *to, const void *from, size_t bytes) {
  REQUIRE(stream);
  if (!bytes) return ADJIT_OK;
  REQUIRE(to);
  REQUIRE(from);
  return gpu_copy(stream, to, from, bytes);
}

adjit_status adjit_stream_wait(adjit_stream *stream) {
  REQUIRE(stream);
  return gpu_wait(stream);
}
