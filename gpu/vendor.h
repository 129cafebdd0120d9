// What differs between makers of GPUs: how a kernel becomes their code, and how that is run.
//
// A kernel is a module with the host's triple and data layout, and one function with a body: GPU_KERNEL,
// which returns nothing. Its parameters are integers, floats and pointers to the device's global memory. Its
// allocas are static, and its variables are constants. It calls only LLVM's portable intrinsics, functions of
// the C maths library, and these, which the vendor defines:
//
//   i64 adjit_device_thread()          this thread's number, from 0
//   i64 adjit_device_threads()         how many there are
//   void adjit_device_exit()           ends this thread, and perhaps its whole wave
//   void adjit_device_add(ptr, double) adds to global memory that other threads add to. Any subset of a wave
//   void adjit_device_addf(ptr, float) may call it; lanes that all name one address make one atomic between
//                                      them.
#ifndef GPU_VENDOR_H
#define GPU_VENDOR_H

#include "jit/llvm/llvm.h"

#define GPU_KERNEL "adjit_kernel"
// A kernel with this attribute may add to any memory. Any other adds only where `gpu_memory` allows it.
#define GPU_ADDS_ANYWHERE "adjit-adds-anywhere"
enum { GPU_BLOCK = 128 }; // threads

typedef struct {
  const char *start; // followed by a zero byte that `size` doesn't count
  size_t size;
} gpu_bytes;

// All of it lives in the pool that made it.
typedef struct {
  gpu_bytes code;   // what the driver loads: a code object, or PTX
  gpu_bytes source; // what `redirect` needs to link it again; may be empty
} gpu_binary;

// An open device, and what belongs to it. Any thread may use them. The first word of every failure's message
// is the name of the vendor's function that failed.
typedef struct gpu_context gpu_context;
typedef struct gpu_queue gpu_queue;
typedef struct gpu_function gpu_function;

typedef struct {
  char chip[32];   // such as "sm_90" or "gfx90a"
  char model[256]; // as its maker calls it
  size_t threads;  // how many can be resident at once
} gpu_facts;

// What lies at an address, as one device sees it.
typedef enum {
  GPU_USABLE,       // its own memory, or memory that it shares with the host
  GPU_FINE_GRAINED, // the same, but the hardware's floating-point atomics are undefined there
  GPU_OF_ANOTHER,   // another GPU's
  GPU_UNREACHABLE   // the host's alone, or nothing
} gpu_access;

typedef struct {
  gpu_access access;
  int owner; // the number of that other GPU
} gpu_memory;

typedef struct {
  // ADJIT_NO_DEVICE, naming what is missing, unless there is at least one.
  adjit_status (*count)(size_t *);
  // Shares memory with other users of the device in the process, and leaves their current device alone.
  adjit_status (*open)(size_t index, gpu_facts *, gpu_context **);
  void (*close)(gpu_context *);
  adjit_status (*room)(gpu_context *, size_t *free_bytes);
  adjit_status (*allocate)(gpu_context *, size_t bytes, void **); // ADJIT_OUT_OF_MEMORY if it is full
  adjit_status (*release)(gpu_context *, void *);
  // Each launch calls it for each array, so it must be quick.
  adjit_status (*locate)(gpu_context *, const void *address, gpu_memory *);
  adjit_status (*create_queue)(gpu_context *, gpu_queue **);
  void (*destroy_queue)(gpu_context *, gpu_queue *);
  // These two and `launch` are queued. Either side of a copy may be the host's or the device's.
  adjit_status (*copy)(gpu_context *, gpu_queue *, void *to, const void *from, size_t bytes);
  adjit_status (*clear)(gpu_context *, gpu_queue *, void *, size_t bytes);
  // A queue is the vendor's own handle of a stream, so this one may be another library's. Null and 1 stand
  // for the legacy default stream, and 2 for this thread's.
  adjit_status (*wait)(gpu_context *, gpu_queue *);
  adjit_status (*wait_for_all)(gpu_context *); // of the process's streams on the device
  adjit_status (*load)(gpu_context *, gpu_bytes code, gpu_function **);
  void (*unload)(gpu_context *, gpu_function *);
  // `values[i]` points to the `sizes[i]` bytes of the kernel's parameter i.
  adjit_status (*launch)(gpu_context *, gpu_queue *, gpu_function *, size_t blocks, size_t count,
                         void **values, const size_t *sizes);
} gpu_driver;

typedef struct {
  const char *name;   // of its devices: "cuda" or "hip"
  const char *prefix; // of its chips: "sm_" or "gfx"
  // Refuses an unknown chip, and by name whatever the chip can't do, before LLVM could abort on it.
  // `function` is the user's, for messages. Optimises the module, and leaves it fit only to be disposed of.
  gpu_binary (*build)(pool *, LLVMModuleRef kernel, const char *chip, const char *function);
  // Lines of "name: value", among them `registers` and `scratch` (bytes for each thread) where they are
  // known.
  const char *(*report)(pool *, gpu_binary, const char *chip);
  const char *(*disassemble)(pool *, gpu_binary, const char *chip);
  // Code whose entry is that of `from`, and leads to the body of `to`. Both have the same parameters.
  gpu_binary (*redirect)(pool *, gpu_binary from, gpu_binary to, const char *chip);
  const gpu_driver *driver;
} gpu_vendor;

extern const gpu_vendor gpu_nvidia, gpu_amd;

#endif
