// Devices through CUDA's driver API. We use a device's primary context, as the runtime API and so other
// libraries do, and it is current only during our calls.
#include "gpu/nvidia/cuda_api.h"
#include "gpu/nvidia/nvidia.h"
#include "gpu/target/installed.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { CUDA_CONSTANTS(GPU_CONSTANT) };

static struct {
  CUDA_FUNCTIONS(GPU_MEMBER)
} cuda;

static gpu_library library = {.need = {"NVIDIA's driver, libcuda.so.1,", "ADJIT_CUDA_LIBRARY",
                                       (const char *const[]){"libcuda.so.1", NULL}},
                              .symbols = CUDA_FUNCTIONS(GPU_SYMBOL),
                              .functions = &cuda};

struct gpu_context {
  CUdevice device;
  CUcontext context;
  int ordinal, reads_pageable_memory;
};

struct gpu_function {
  CUmodule module;
  CUfunction function;
};

static adjit_status check(const char *function, CUresult result) {
  if (!result) return ADJIT_OK;
  const char *name = NULL, *text = NULL;
  if (cuda.cuGetErrorName(result, &name) || cuda.cuGetErrorString(result, &text)) name = text = "unknown";
  return error_set(result == CUDA_ERROR_OUT_OF_MEMORY ? ADJIT_OUT_OF_MEMORY : ADJIT_DEVICE_ERROR,
                   "%s failed with error %u, %s: %s", function, result, name, text);
}

#define CALL(function, ...) check(#function, cuda.function(__VA_ARGS__))

static adjit_status enter(const gpu_context *c) { return CALL(cuCtxPushCurrent_v2, c->context); }

// The first failure is the one to pass on.
static adjit_status leave(adjit_status status) {
  CUcontext ours = NULL;
  CUresult result = cuda.cuCtxPopCurrent_v2(&ours);
  return status ? status : check("cuCtxPopCurrent_v2", result);
}

// For what has nobody to report to, and must keep the message of the failure that it cleans up after.
#define QUIETLY(c, function, ...)                                                                            \
  do {                                                                                                       \
    bool entered = !cuda.cuCtxPushCurrent_v2((c)->context);                                                  \
    cuda.function(__VA_ARGS__);                                                                              \
    if (entered) cuda.cuCtxPopCurrent_v2(&(CUcontext){0});                                                   \
  } while (0)

static adjit_status count(size_t *devices) {
  *devices = 0;
  TRY(gpu_load_library(&library));
  int found = 0;
  if (CALL(cuInit, 0) || CALL(cuDeviceGetCount, &found)) return ADJIT_NO_DEVICE;
  if (found <= 0) return error_set(ADJIT_NO_DEVICE, "cuDeviceGetCount found no NVIDIA GPU");
  *devices = (size_t)found;
  return ADJIT_OK;
}

static adjit_status describe(CUdevice device, gpu_facts *facts) {
  int major = 0, minor = 0, processors = 0, threads = 0;
  TRY(CALL(cuDeviceGetName, facts->model, sizeof facts->model, device));
  TRY(CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  TRY(CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  TRY(CALL(cuDeviceGetAttribute, &processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  TRY(CALL(cuDeviceGetAttribute, &threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device));
  const char *chip = nvidia_chip((10 * major) + minor);
  if (!chip)
    return error_set(ADJIT_NO_DEVICE, "the %s has compute capability %d.%d, and adjit needs 7.0",
                     facts->model, major, minor);
  snprintf(facts->chip, sizeof facts->chip, "%s", chip);
  facts->threads = (size_t)processors * (size_t)threads;
  return ADJIT_OK;
}

static adjit_status open_device(size_t index, gpu_facts *facts, gpu_context **opened) {
  *opened = NULL;
  size_t devices = 0;
  TRY(count(&devices));
  if (index >= devices) return error_set(ADJIT_NO_DEVICE, "there is no cuda:%zu among %zu", index, devices);
  gpu_context c = {.ordinal = (int)index};
  TRY(CALL(cuDeviceGet, &c.device, (int)index));
  TRY(describe(c.device, facts));
  TRY(CALL(cuDeviceGetAttribute, &c.reads_pageable_memory, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
           c.device));
  TRY(CALL(cuDevicePrimaryCtxRetain, &c.context, c.device));
  if (!(*opened = malloc(sizeof c))) {
    cuda.cuDevicePrimaryCtxRelease_v2(c.device);
    return error_out_of_memory();
  }
  **opened = c;
  return ADJIT_OK;
}

static void close_device(gpu_context *c) {
  cuda.cuDevicePrimaryCtxRelease_v2(c->device);
  free(c);
}

static adjit_status room(gpu_context *c, size_t *free_bytes) {
  size_t total = 0;
  TRY(enter(c));
  return leave(CALL(cuMemGetInfo_v2, free_bytes, &total));
}

static adjit_status allocate(gpu_context *c, size_t bytes, void **memory) {
  *memory = NULL;
  CUdeviceptr address = 0;
  TRY(enter(c));
  adjit_status status = leave(CALL(cuMemAlloc_v2, &address, bytes ? bytes : 1));
  if (status == ADJIT_OK)
    *memory = (void *)address; // NOLINT(performance-no-int-to-ptr): the driver's addresses are integers
  else if (address)
    QUIETLY(c, cuMemFree_v2, address);
  return status;
}

static adjit_status release(gpu_context *c, void *memory) {
  if (!memory) return ADJIT_OK;
  TRY(enter(c));
  return leave(CALL(cuMemFree_v2, (CUdeviceptr)memory));
}

// These attributes need no current context, and are zero for an address that the driver doesn't know.
static adjit_status locate(gpu_context *c, const void *address, gpu_memory *memory) {
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0, managed = 0;
  *memory = (gpu_memory){.access = GPU_USABLE};
  void *answers[] = {&type, &managed, &memory->owner};
  TRY(CALL(cuPointerGetAttributes, COUNT_OF(asked), asked, answers, (CUdeviceptr)address));
  if (!type && !c->reads_pageable_memory) memory->access = GPU_UNREACHABLE;
  if (type == CU_MEMORYTYPE_DEVICE && !managed && memory->owner != c->ordinal)
    memory->access = GPU_OF_ANOTHER;
  return ADJIT_OK;
}

static void destroy_queue(gpu_context *c, gpu_queue *queue) {
  QUIETLY(c, cuStreamDestroy_v2, (CUstream)queue);
}

// It waits for the default stream, on which the caller may have filled its arrays.
static adjit_status create_queue(gpu_context *c, gpu_queue **queue) {
  *queue = NULL;
  CUstream stream = NULL;
  TRY(enter(c));
  adjit_status status = leave(CALL(cuStreamCreate, &stream, CU_STREAM_DEFAULT));
  if (status == ADJIT_OK)
    *queue = (gpu_queue *)stream;
  else if (stream)
    destroy_queue(c, (gpu_queue *)stream);
  return status;
}

static adjit_status copy(gpu_context *c, gpu_queue *queue, void *to, const void *from, size_t bytes) {
  if (!bytes) return ADJIT_OK;
  TRY(enter(c));
  return leave(CALL(cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, (CUstream)queue));
}

static adjit_status clear(gpu_context *c, gpu_queue *queue, void *memory, size_t bytes) {
  if (!bytes) return ADJIT_OK;
  TRY(enter(c));
  return leave(CALL(cuMemsetD8Async, (CUdeviceptr)memory, 0, bytes, (CUstream)queue));
}

static adjit_status wait_for(gpu_context *c, gpu_queue *queue) {
  TRY(enter(c));
  return leave(CALL(cuStreamSynchronize, (CUstream)queue));
}

static adjit_status wait_for_all(gpu_context *c) {
  TRY(enter(c));
  return leave(check("cuCtxSynchronize", cuda.cuCtxSynchronize()));
}

static adjit_status compile(gpu_bytes code, gpu_function *f) {
  char log[1024] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log,
                    (void *)(sizeof log - 1)}; // NOLINT(performance-no-int-to-ptr): as the driver wants it
  adjit_status status = CALL(cuModuleLoadDataEx, &f->module, code.start, COUNT_OF(options), options, values);
  if (status == ADJIT_OK) return CALL(cuModuleGetFunction, &f->function, f->module, GPU_KERNEL);
  f->module = NULL;
  return *log ? error_set(status, "%s: %s", error_message(), log) : status;
}

static void unload(gpu_context *c, gpu_function *f) {
  if (f->module) QUIETLY(c, cuModuleUnload, f->module);
  free(f);
}

static adjit_status load(gpu_context *c, gpu_bytes code, gpu_function **loaded) {
  *loaded = NULL;
  gpu_function *f = calloc(1, sizeof *f);
  if (!f) return error_out_of_memory();
  adjit_status status = enter(c);
  if (status == ADJIT_OK) status = leave(compile(code, f));
  if (status == ADJIT_OK)
    *loaded = f;
  else
    unload(c, f);
  return status;
}

// The driver takes the parameters' number and sizes from the PTX.
static adjit_status launch(gpu_context *c, gpu_queue *queue, gpu_function *f, size_t blocks,
                           size_t parameters, void **values, const size_t *sizes) {
  (void)parameters;
  (void)sizes;
  if (!blocks) return ADJIT_OK;
  if (blocks > INT_MAX) return error_set(ADJIT_LIMIT, "cuLaunchKernel can't take %zu blocks", blocks);
  TRY(enter(c));
  return leave(CALL(cuLaunchKernel, f->function, (unsigned)blocks, 1, 1, GPU_BLOCK, 1, 1, 0, (CUstream)queue,
                    values, NULL));
}

const gpu_driver nvidia_driver = {.count = count,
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
