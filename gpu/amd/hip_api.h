// As much of HIP as we call. The tests include <hip/hip_runtime_api.h> first, and so check all of this
// against it.
#ifndef GPU_AMD_HIP_API_H
#define GPU_AMD_HIP_API_H

#include <stddef.h>
#include <stdint.h>

// The struct that the symbol `hipGetDeviceProperties` fills. HIP 6 gave its larger one another symbol.
typedef struct {
  char name[256];
  uint64_t skipped[10];
  int multiProcessorCount, l2CacheSize, maxThreadsPerMultiProcessor;
  int also_skipped[12];
  char gcnArchName[256];
  char skipped_last[132];
  int pageableMemoryAccess, pageableMemoryAccessUsesHostPageTables;
} hip_properties;

typedef struct {
  unsigned type; // whose values changed in HIP 6
  int device;
  void *devicePointer, *hostPointer;
  int isManaged;
  unsigned allocationFlags;
} hip_pointer_attributes;

#ifndef HIP_VERSION
typedef unsigned hipError_t, hipMemcpyKind;
typedef hip_properties hipDeviceProp_t;
typedef hip_pointer_attributes hipPointerAttribute_t;
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipModule_t *hipModule_t;
typedef struct ihipModuleSymbol_t *hipFunction_t;
#endif

#define HIP_CONSTANTS(X)                                                                                     \
  X(hipErrorInvalidValue, 1)                                                                                 \
  X(hipErrorOutOfMemory, 2)                                                                                  \
  X(hipMemcpyDefault, 4)

// The keys in a launch's list of extras.
#define HIP_BUFFER ((void *)1)
#define HIP_BUFFER_SIZE ((void *)2)
#define HIP_END ((void *)3)

#define HIP_FUNCTIONS(X)                                                                                     \
  X(const char *, hipGetErrorName, hipError_t)                                                               \
  X(hipError_t, hipGetLastError, void)                                                                       \
  X(hipError_t, hipGetDeviceCount, int *)                                                                    \
  X(hipError_t, hipGetDeviceProperties, hipDeviceProp_t *, int)                                              \
  X(hipError_t, hipGetDevice, int *)                                                                         \
  X(hipError_t, hipSetDevice, int)                                                                           \
  X(hipError_t, hipDeviceSynchronize, void)                                                                  \
  X(hipError_t, hipPointerGetAttributes, hipPointerAttribute_t *, const void *)                              \
  X(hipError_t, hipMemGetInfo, size_t *, size_t *)                                                           \
  X(hipError_t, hipMalloc, void **, size_t)                                                                  \
  X(hipError_t, hipFree, void *)                                                                             \
  X(hipError_t, hipStreamCreate, hipStream_t *)                                                              \
  X(hipError_t, hipStreamDestroy, hipStream_t)                                                               \
  X(hipError_t, hipStreamSynchronize, hipStream_t)                                                           \
  X(hipError_t, hipMemcpyAsync, void *, const void *, size_t, hipMemcpyKind, hipStream_t)                    \
  X(hipError_t, hipMemsetAsync, void *, int, size_t, hipStream_t)                                            \
  X(hipError_t, hipModuleLoadData, hipModule_t *, const void *)                                              \
  X(hipError_t, hipModuleGetFunction, hipFunction_t *, hipModule_t, const char *)                            \
  X(hipError_t, hipModuleUnload, hipModule_t)                                                                \
  X(hipError_t, hipModuleLaunchKernel, hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,      \
    unsigned, unsigned, hipStream_t, void **, void **)

#endif
