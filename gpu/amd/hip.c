// Devices through HIP. Each thread has a current device, which is ours only during our calls.
#include "gpu/amd/amd.h"
#include "gpu/amd/hip_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HIP_CONSTANTS(GPU_CONSTANT) };

static struct {
  HIP_FUNCTIONS(GPU_MEMBER)
} hip;

static gpu_library library = {
    .need = {"ROCm's libamdhip64.so", "ADJIT_HIP_LIBRARY",
             (const char *const[]){"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                   AMD_PLACES("lib/libamdhip64.so.[5-7]"), NULL}},
    .symbols = HIP_FUNCTIONS(GPU_SYMBOL),
    .functions = &hip};

struct gpu_context {
  int device;
  bool reads_pageable_memory;
};

struct gpu_function {
  hipModule_t module;
  hipFunction_t function;
  void *code; // which HIP may read for as long as the module lives
  size_t argument_bytes, count;
  amd_argument arguments[];
};

static adjit_status check(const char *function, hipError_t error) {
  if (!error) return ADJIT_OK;
  hip.hipGetLastError(); // or else the host would take it for one of its own
  return error_set(error == hipErrorOutOfMemory ? ADJIT_OUT_OF_MEMORY : ADJIT_DEVICE_ERROR,
                   "%s failed with error %u, %s", function, error, hip.hipGetErrorName(error));
}

#define CALL(function, ...) check(#function, hip.function(__VA_ARGS__))

static adjit_status enter(const gpu_context *c, int *previous) {
  TRY(CALL(hipGetDevice, previous));
  return *previous == c->device ? ADJIT_OK : CALL(hipSetDevice, c->device);
}

// The first failure is the one to pass on.
static adjit_status leave(const gpu_context *c, int previous, adjit_status status) {
  hipError_t error = previous == c->device ? 0 : hip.hipSetDevice(previous);
  return status ? status : check("hipSetDevice", error);
}

// Declares `status` as that of a call on the context's device.
#define ON_DEVICE(c, call)                                                                                   \
  int previous = 0;                                                                                          \
  adjit_status status = enter(c, &previous);                                                                 \
  if (status == ADJIT_OK) status = leave(c, previous, call)

static adjit_status count(size_t *devices) {
  *devices = 0;
  TRY(gpu_load_library(&library));
  int found = 0;
  if (CALL(hipGetDeviceCount, &found)) return ADJIT_NO_DEVICE;
  if (found <= 0) return error_set(ADJIT_NO_DEVICE, "hipGetDeviceCount found no AMD GPU");
  *devices = (size_t)found;
  return ADJIT_OK;
}

static adjit_status open_device(size_t index, gpu_facts *facts, gpu_context **opened) {
  *opened = NULL;
  size_t devices = 0;
  TRY(count(&devices));
  if (index >= devices) return error_set(ADJIT_NO_DEVICE, "there is no hip:%zu among %zu", index, devices);
  hip_properties is = {0};
  TRY(CALL(hipGetDeviceProperties, &is, (int)index));
  // Modes follow the chip, as in "gfx90a:sramecc+:xnack-". Our code suits them all.
  snprintf(facts->chip, sizeof facts->chip, "%.*s", (int)strcspn(is.gcnArchName, ":"), is.gcnArchName);
  snprintf(facts->model, sizeof facts->model, "%s", is.name);
  facts->threads = (size_t)is.multiProcessorCount * (size_t)is.maxThreadsPerMultiProcessor;
  if (!(*opened = malloc(sizeof **opened))) return error_out_of_memory();
  **opened = (gpu_context){(int)index, is.pageableMemoryAccess != 0};
  return ADJIT_OK;
}

static void close_device(gpu_context *c) { free(c); }

static adjit_status room(gpu_context *c, size_t *free_bytes) {
  size_t total = 0;
  ON_DEVICE(c, CALL(hipMemGetInfo, free_bytes, &total));
  return status;
}

static adjit_status allocate(gpu_context *c, size_t bytes, void **memory) {
  void *got = NULL;
  ON_DEVICE(c, CALL(hipMalloc, &got, bytes ? bytes : 1));
  if (status && got) hip.hipFree(got);
  *memory = status ? NULL : got;
  return status;
}

// For an address that it doesn't know, HIP 5 fails, and later versions give no device pointer. Only a plain
// hipMalloc is sure to be coarse-grained: its block has no flags, and no address on the host.
static adjit_status locate(gpu_context *c, const void *address, gpu_memory *memory) {
  hip_pointer_attributes is = {0};
  const hipError_t error = hip.hipPointerGetAttributes(&is, address);
  if (error != hipErrorInvalidValue) TRY(check("hipPointerGetAttributes", error));
  if (error) hip.hipGetLastError();
  *memory = (gpu_memory){GPU_FINE_GRAINED, is.device};
  if (error || !is.devicePointer) {
    if (!c->reads_pageable_memory) memory->access = GPU_UNREACHABLE;
  } else if (is.hostPointer || is.isManaged) {
    // Registered memory may have another address on the device.
    if (is.devicePointer != address && !c->reads_pageable_memory) memory->access = GPU_UNREACHABLE;
  } else if (is.device != c->device) {
    memory->access = GPU_OF_ANOTHER;
  } else if (!is.allocationFlags) {
    memory->access = GPU_USABLE;
  }
  return ADJIT_OK;
}

// Memory, streams and modules know their device, so these three need no current one.
static adjit_status release(gpu_context *c, void *memory) {
  (void)c;
  return memory ? CALL(hipFree, memory) : ADJIT_OK;
}

static void destroy_queue(gpu_context *c, gpu_queue *queue) {
  (void)c;
  hip.hipStreamDestroy((hipStream_t)queue);
}

static void unload(gpu_context *c, gpu_function *f) {
  (void)c;
  if (f->module) hip.hipModuleUnload(f->module);
  free(f->code);
  free(f);
}

// It waits for the default stream, on which the caller may have filled its arrays.
static adjit_status create_queue(gpu_context *c, gpu_queue **queue) {
  hipStream_t stream = NULL;
  ON_DEVICE(c, CALL(hipStreamCreate, &stream));
  if (status && stream) hip.hipStreamDestroy(stream);
  *queue = status ? NULL : (gpu_queue *)stream;
  return status;
}

static adjit_status copy(gpu_context *c, gpu_queue *queue, void *to, const void *from, size_t bytes) {
  if (!bytes) return ADJIT_OK;
  ON_DEVICE(c, CALL(hipMemcpyAsync, to, from, bytes, hipMemcpyDefault, (hipStream_t)queue));
  return status;
}

static adjit_status clear(gpu_context *c, gpu_queue *queue, void *memory, size_t bytes) {
  if (!bytes) return ADJIT_OK;
  ON_DEVICE(c, CALL(hipMemsetAsync, memory, 0, bytes, (hipStream_t)queue));
  return status;
}

// HIP 5 knows the legacy stream only as null, and would take 1 for an address.
static adjit_status wait_for(gpu_context *c, gpu_queue *queue) {
  ON_DEVICE(c, CALL(hipStreamSynchronize, (uintptr_t)queue == 1 ? NULL : (hipStream_t)queue));
  return status;
}

static adjit_status wait_for_all(gpu_context *c) {
  ON_DEVICE(c, check("hipDeviceSynchronize", hip.hipDeviceSynchronize()));
  return status;
}

typedef struct {
  gpu_bytes code;
  gpu_function *function;
} loading;

static void read_layout(pool *p, void *context) {
  loading *l = context;
  amd_kernel kernel = amd_read_kernel(p, l->code);
  gpu_function *f = l->function = calloc(1, sizeof *f + (kernel.arguments.count * sizeof *f->arguments));
  if (!f || !(f->code = malloc(l->code.size))) pool_out_of_memory(p);
  memcpy(f->code, l->code.start, l->code.size);
  f->argument_bytes = kernel.argument_bytes;
  VEC_EACH (argument, kernel.arguments) f->arguments[f->count++] = argument;
}

static adjit_status load_module(gpu_function *f) {
  hipModule_t module = NULL;
  TRY(CALL(hipModuleLoadData, &module, f->code));
  f->module = module;
  return CALL(hipModuleGetFunction, &f->function, module, GPU_KERNEL);
}

static adjit_status load_on(gpu_context *c, gpu_function *f) {
  ON_DEVICE(c, load_module(f));
  return status;
}

static adjit_status load(gpu_context *c, gpu_bytes code, gpu_function **loaded) {
  loading l = {code, NULL};
  adjit_status status = pool_run(read_layout, &l);
  if (status == ADJIT_OK) status = load_on(c, l.function);
  if (status && l.function) unload(c, l.function);
  *loaded = status ? NULL : l.function;
  return status;
}

static bool takes(const gpu_function *f, size_t parameters, const size_t *sizes) {
  if (parameters != f->count) return false;
  for (size_t i = 0; i < parameters; i++)
    if (sizes[i] != f->arguments[i].size) return false;
  return true;
}

static adjit_status launch(gpu_context *c, gpu_queue *queue, gpu_function *f, size_t blocks,
                           size_t parameters, void **values, const size_t *sizes) {
  if (!takes(f, parameters, sizes))
    return error_set(ADJIT_INTERNAL_ERROR, "the arguments don't match the code object's metadata");
  if (!blocks) return ADJIT_OK;
  if (blocks > UINT32_MAX / GPU_BLOCK)
    return error_set(ADJIT_LIMIT, "hipModuleLaunchKernel can't take %zu blocks", blocks);
  size_t bytes = f->argument_bytes;
  char *buffer = calloc(bytes + 1, 1);
  if (!buffer) return error_out_of_memory();
  for (size_t i = 0; i < parameters; i++) memcpy(buffer + f->arguments[i].offset, values[i], sizes[i]);
  void *extras[] = {HIP_BUFFER, buffer, HIP_BUFFER_SIZE, &bytes, HIP_END};
  ON_DEVICE(c, CALL(hipModuleLaunchKernel, f->function, (unsigned)blocks, 1, 1, GPU_BLOCK, 1, 1, 0,
                    (hipStream_t)queue, NULL, extras));
  free(buffer);
  return status;
}

const gpu_driver amd_driver = {.count = count,
                               .open = open_device,
                               .close = close_device,
                               .room = room,
                               .allocate = allocate,
                               .release = release,
                               .locate = locate,
                               .create_queue = create_queue,
                               .destroy_queue = destroy_queue,
                               .copy = copy,
                               .clear = clear,
                               .wait = wait_for,
                               .wait_for_all = wait_for_all,
                               .load = load,
                               .unload = unload,
                               .launch = launch};
