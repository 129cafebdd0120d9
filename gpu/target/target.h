// From a kernel for the host to LLVM's output for a chip: the part that is the same for every vendor.
#ifndef GPU_TARGET_TARGET_H
#define GPU_TARGET_TARGET_H

#include "gpu/target/installed.h"
#include "gpu/vendor.h"

#include <pthread.h>

enum { GPU_GLOBAL_SPACE = 1 }; // both back ends give the device's memory this number

typedef struct {
  const char *name;
  unsigned llvm;   // the first of the versions that we build with to know it
  unsigned family; // means what its vendor says
} gpu_chip;

bool gpu_can_compile_for(const gpu_chip *);
// Refuses a name that isn't among them.
const gpu_chip *gpu_find_chip(pool *, const gpu_chip *chips, size_t count, const char *name);

typedef struct gpu_job gpu_job;

typedef struct {
  const char *triple;
  pthread_once_t *initialised;
  void (*initialise)(void); // registers the back end with LLVM
  unsigned convention;      // of a kernel
  LLVMCodeGenFileType output;
  // IR that defines what wave.c declares, as one of its templates.
  const char *primitives;
  gpu_need maths; // the library, as bitcode
  // Its name for a function of C's, which is given without a suffix.
  const char *(*maths_name)(pool *, const char *name, bool single);
  // The last word before optimisation, when the primitives and the maths are linked in.
  void (*finish)(const gpu_job *, LLVMValueRef kernel);
} gpu_target;

struct gpu_job {
  pool *pool;
  const gpu_target *target;
  const char *chip, *features;
  unsigned lanes;       // of a wave
  const char *function; // the user's
  LLVMModuleRef module;
};

// Registers the back end with LLVM, unless that is done.
void gpu_initialise(const gpu_target *);
gpu_bytes gpu_translate(const gpu_job *);
// For a module that was written for the chip.
gpu_bytes gpu_emit(const gpu_job *);

// The steps of that, in order.

// Refuses whatever the back end might abort on, except calls of functions that have no body.
void gpu_validate(const gpu_job *, LLVMTargetDataRef layout);
// Tells the optimiser that the maths functions have no effects, as a device has no errno.
void gpu_purify_maths(const gpu_job *);
// Needs scalar code. Leaves no call but of the library's functions, and of intrinsics that the chip has.
void gpu_link_maths(const gpu_job *);
void gpu_link_primitives(const gpu_job *);

// `instruction` may be null. `what` continues a sentence about the function.
_Noreturn void gpu_refuse(const gpu_job *, LLVMValueRef instruction, const char *what);
// An intrinsic's name without "llvm." and its types, or null for any other value.
const char *gpu_intrinsic_name(pool *, LLVMValueRef callee);
// Whether gpu_link_maths takes care of that intrinsic.
bool gpu_is_maths_intrinsic(const char *name);
LLVMModuleRef gpu_parse(const gpu_job *, const char *ir);
// Brings in those of the library's definitions that the module declares, and disposes of the library.
void gpu_link(const gpu_job *, LLVMModuleRef library);
LLVMMetadataRef gpu_metadata_number(const gpu_job *, unsigned value);
void gpu_always_inline(LLVMValueRef function);
gpu_bytes gpu_copy_bytes(pool *, const void *start, size_t size);

#endif
