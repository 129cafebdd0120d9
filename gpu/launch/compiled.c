// A kernel outlives the pool that made it, and is loaded once on each device that runs it.
#include "gpu/launch/launch.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef struct kept {
  struct kept *older;
  alignas(max_align_t) char bytes[];
} kept;

typedef struct loaded {
  struct loaded *older;
  adjit_device *device;
  gpu_function *function;
} loaded;

// The copy is followed by a zero.
static void *keep(pool *p, gpu_kernel *kernel, const void *bytes, size_t size) {
  kept *copy = pool_require(p, calloc(1, sizeof *copy + size + 1));
  copy->older = kernel->kept;
  kernel->kept = copy;
  return size ? memcpy(copy->bytes, bytes, size) : copy->bytes;
}

#define KEEP_VEC(vec) ((vec).at = keep(p, kernel, (vec).at, (vec).count * sizeof *(vec).at))
#define KEEP_TEXT(text) ((text) = (text) ? keep(p, kernel, text, strlen(text)) : NULL)

static void keep_variable(pool *p, gpu_kernel *kernel, gpu_variable *variable) {
  KEEP_TEXT(variable->name);
  KEEP_VEC(variable->pointers);
  for (size_t i = 0; i < variable->pointers.count; i++) KEEP_TEXT(variable->pointers.at[i].target);
}

static void keep_plan(pool *p, gpu_kernel *kernel, gpu_plan *plan) {
  KEEP_VEC(plan->slots);
  KEEP_VEC(plan->variables);
  KEEP_VEC(plan->failures);
  for (size_t i = 0; i < plan->variables.count; i++) keep_variable(p, kernel, &plan->variables.at[i]);
  for (size_t i = 0; i < plan->failures.count; i++) KEEP_TEXT(plan->failures.at[i].message);
}

static void release_kernel(void *kernel) { gpu_kernel_release(kernel); }

gpu_kernel *gpu_kernel_create(pool *p, const gpu_kernel *like) {
  gpu_kernel *kernel = pool_require(p, malloc(sizeof *kernel));
  *kernel = (gpu_kernel){.references = 1,
                         .frozen = jit_frozen_retain(like->frozen),
                         .plan = like->plan,
                         .target = like->target,
                         .shape = like->shape,
                         .vendor = like->vendor,
                         .binary = like->binary,
                         .code = like->code ? jit_code_retain(like->code) : NULL,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
  pool_defer(p, release_kernel, kernel);
  keep_plan(p, kernel, &kernel->plan);
  KEEP_TEXT(kernel->target);
  KEEP_TEXT(kernel->shape);
  kernel->binary.code.start = keep(p, kernel, like->binary.code.start, like->binary.code.size);
  kernel->binary.source.start = keep(p, kernel, like->binary.source.start, like->binary.source.size);
  return kernel;
}

gpu_kernel *gpu_kernel_retain(gpu_kernel *kernel) {
  kernel->references++;
  return kernel;
}

void gpu_kernel_release(gpu_kernel *kernel) {
  if (!kernel || --kernel->references) return;
  for (loaded *l = kernel->loaded, *older = NULL; l; l = older) {
    older = l->older;
    kernel->vendor->driver->unload(l->device->context, l->function);
    gpu_device_release(l->device);
    free(l);
  }
  for (kept *k = kernel->kept, *older = NULL; k; k = older) {
    older = k->older;
    free(k);
  }
  jit_code_release(kernel->code);
  jit_frozen_release(kernel->frozen);
  pthread_mutex_destroy(&kernel->lock);
  free(kernel);
}

// All handles of one GPU share its memory and its code.
static adjit_status find_or_load(gpu_kernel *kernel, adjit_device *device, gpu_function **function) {
  for (const loaded *l = kernel->loaded; l; l = l->older)
    if (l->device->index == device->index) *function = l->function;
  if (*function) return ADJIT_OK;
  TRY(kernel->vendor->driver->load(device->context, kernel->binary.code, function));
  loaded *l = malloc(sizeof *l);
  if (!l) {
    kernel->vendor->driver->unload(device->context, *function);
    return error_out_of_memory();
  }
  *l = (loaded){kernel->loaded, gpu_device_retain(device), *function};
  kernel->loaded = l;
  return ADJIT_OK;
}

gpu_function *gpu_kernel_load(pool *p, gpu_kernel *kernel, adjit_device *device) {
  gpu_function *function = NULL;
  pthread_mutex_lock(&kernel->lock);
  adjit_status status = find_or_load(kernel, device, &function);
  pthread_mutex_unlock(&kernel->lock);
  pool_check(p, status);
  return function;
}
