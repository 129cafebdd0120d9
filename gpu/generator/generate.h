// The kernel generator: from a derivative's entries to a loop over items, for any device.
#ifndef GPU_GENERATOR_GENERATE_H
#define GPU_GENERATOR_GENERATE_H

#include "ad/ad.h"
#include "gpu/plan.h"
#include "jit/code/frozen.h"

typedef struct {
  pool *pool;
  gpu_plan *plan;
  jit_frozen_program *frozen;
  const char *function; // the user's name for it
  const char *target;
  const ad_spec *spec;
  const bool *shared; // by the function's parameters

  // From `gpu_analyse_usage`.
  LLVMModuleRef analysed; // a copy in which the variables that the function never writes are constant
  bool *contended;        // as ad/extensions/maps/maps.h wants it
  bool writes_variables;
  const char *irreversible; // why a launch couldn't be undone, or null

  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMTypeRef word, pointer, nothing;
  size_t private_bytes, private_alignment; // of the variables that each item has its own copy of
  LLVMValueRef kernel;
} gpu_generator;

// Comes before differentiation, and needs the first group of members. Uses up a copy of the function, and
// fills the plan's slots or refuses.
void gpu_analyse_usage(gpu_generator *, LLVMValueRef copy);
// The module has the entries. Leaves it as gpu/vendor.h wants it, or for the host with a function `name` that
// takes the address of the words.
void gpu_generate(gpu_generator *, LLVMModuleRef, const char *const entries[3], const char *name);

// The rest is for the generator's own files, in the order in which they run.

// failures.c: a path that can only end the process or the entry becomes a numbered failure.
void gpu_number_failures(gpu_generator *);
void gpu_build_failure(gpu_generator *, adjit_status, const char *message);
#define GPU_FAIL "adjit_device_fail"

// variables.c: leads the program's variables to the launch's values, or to the item's copies of them. Defines
// a function that takes the addresses of both and starts an item.
void gpu_carry_variables(gpu_generator *);
#define GPU_START_ITEM "adjit.start_item"

// kernel.c
void gpu_build_kernel(gpu_generator *, const char *const entries[3], const char *name);
// Adds what a slot of the stack holds to `address`, unless it is zero.
void gpu_build_flush(gpu_generator *, LLVMTypeRef, LLVMValueRef sum, LLVMValueRef address);

// dispatch.c: leaves no call through a pointer, and no function's address.
void gpu_resolve_calls(gpu_generator *);
// flatten.c: leaves the kernel as the only function, with no state but its stack.
void gpu_flatten(gpu_generator *);
// stack.c: leaves only static allocas, and then only small ones.
void gpu_lower_dynamic_stack(gpu_generator *);
void gpu_shrink_stack(gpu_generator *);
// sums.c: keeps the sums for fixed places in shared shadows in registers until the kernel ends.
void gpu_hoist_sums(gpu_generator *);

// build.c
#define GPU_REFUSE(g, ...) gpu_refuse_map(g, pool_format((g)->pool, __VA_ARGS__))
_Noreturn void gpu_refuse_map(const gpu_generator *, const char *reason);
#define GPU_VALUES(...)                                                                                      \
  (LLVMValueRef[]){__VA_ARGS__}, sizeof((LLVMValueRef[]){__VA_ARGS__}) / sizeof(LLVMValueRef)
LLVMValueRef gpu_number(const gpu_generator *, uint64_t);
LLVMValueRef gpu_offset(const gpu_generator *, LLVMValueRef address, LLVMValueRef bytes);
LLVMBasicBlockRef gpu_new_block(const gpu_generator *);
// `begin` leaves the builder where the condition holds, and returns where the two ways join.
LLVMBasicBlockRef gpu_begin_if(const gpu_generator *, LLVMValueRef condition);
void gpu_end_if(const gpu_generator *, LLVMBasicBlockRef join);
// At the start of the kernel, wherever the builder is.
LLVMValueRef gpu_stack_slot(const gpu_generator *, LLVMTypeRef, bool zeroed);
// An internal function, in whose first block the builder is left.
LLVMValueRef gpu_start_function(const gpu_generator *, const char *name, LLVMTypeRef);
// With the callee's own convention and attributes.
LLVMValueRef gpu_call(const gpu_generator *, LLVMValueRef function, LLVMValueRef *arguments, size_t count);
value_list gpu_calls_of(const gpu_generator *, const char *function);
// Takes constant steps off an address, and adds them to `offset`.
LLVMValueRef gpu_base_of(const gpu_generator *, LLVMValueRef address, int64_t *offset);
size_t gpu_size_of(const gpu_generator *, LLVMTypeRef);
bool gpu_has_pointers(LLVMTypeRef);

#endif
