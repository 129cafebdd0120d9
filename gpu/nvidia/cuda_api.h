// As much of CUDA's driver API as we call. The tests define the types first, as <cuda.h> has them, and so
// check all of this against that header.
#ifndef GPU_NVIDIA_CUDA_API_H
#define GPU_NVIDIA_CUDA_API_H

#include <stddef.h>

#ifndef CUDA_VERSION
typedef unsigned CUresult, CUdevice_attribute, CUjit_option, CUpointer_attribute;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
#endif

#define CUDA_CONSTANTS(X)                                                                                    \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                             \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                            \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                                                  \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                                        \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                                        \
  X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88)                                                          \
  X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                                     \
  X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                                      \
  X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                                  \
  X(CU_MEMORYTYPE_DEVICE, 2)                                                                                 \
  X(CU_JIT_ERROR_LOG_BUFFER, 5)                                                                              \
  X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                                                   \
  X(CU_STREAM_DEFAULT, 0)

#define CUDA_FUNCTIONS(X)                                                                                    \
  X(CUresult, cuInit, unsigned)                                                                              \
  X(CUresult, cuGetErrorName, CUresult, const char **)                                                       \
  X(CUresult, cuGetErrorString, CUresult, const char **)                                                     \
  X(CUresult, cuDeviceGetCount, int *)                                                                       \
  X(CUresult, cuDeviceGet, CUdevice *, int)                                                                  \
  X(CUresult, cuDeviceGetName, char *, int, CUdevice)                                                        \
  X(CUresult, cuDeviceGetAttribute, int *, CUdevice_attribute, CUdevice)                                     \
  X(CUresult, cuDevicePrimaryCtxRetain, CUcontext *, CUdevice)                                               \
  X(CUresult, cuDevicePrimaryCtxRelease_v2, CUdevice)                                                        \
  X(CUresult, cuCtxPushCurrent_v2, CUcontext)                                                                \
  X(CUresult, cuCtxPopCurrent_v2, CUcontext *)                                                               \
  X(CUresult, cuCtxSynchronize, void)                                                                        \
  X(CUresult, cuPointerGetAttributes, unsigned, CUpointer_attribute *, void **, CUdeviceptr)                 \
  X(CUresult, cuMemGetInfo_v2, size_t *, size_t *)                                                           \
  X(CUresult, cuMemAlloc_v2, CUdeviceptr *, size_t)                                                          \
  X(CUresult, cuMemFree_v2, CUdeviceptr)                                                                     \
  X(CUresult, cuStreamCreate, CUstream *, unsigned)                                                          \
  X(CUresult, cuStreamDestroy_v2, CUstream)                                                                  \
  X(CUresult, cuStreamSynchronize, CUstream)                                                                 \
  X(CUresult, cuMemcpyAsync, CUdeviceptr, CUdeviceptr, size_t, CUstream)                                     \
  X(CUresult, cuMemsetD8Async, CUdeviceptr, unsigned char, size_t, CUstream)                                 \
  X(CUresult, cuModuleLoadDataEx, CUmodule *, const void *, unsigned, CUjit_option *, void **)               \
  X(CUresult, cuModuleGetFunction, CUfunction *, CUmodule, const char *)                                     \
  X(CUresult, cuModuleUnload, CUmodule)                                                                      \
  X(CUresult, cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
    unsigned, CUstream, void **, void **)

#endif
