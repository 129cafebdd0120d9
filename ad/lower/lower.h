// From our IR back to LLVM's.
#ifndef AD_LOWER_LOWER_H
#define AD_LOWER_LOWER_H

#include "ad/llvm/build.h"

// The passes.
void ad_find_private_blocks(ad_context *);
void ad_lower(ad_context *);
void ad_free_on_failure(ad_context *);
void ad_spill_stack(ad_context *);
// Has what `body` reaches check the stack, if that is free or needed. Returns whether it did.
bool ad_check_stack(ad_context *, LLVMValueRef body, bool has_tape);
// Adds the entries with the public calling convention, and returns one of them.
LLVMValueRef ad_add_entries(ad_context *);
// Defines the operations that were left as calls.
void ad_define_helpers(ad_context *);
// One of those tells how often the code has been differentiated. Once it is defined, it returns 0.
#define AD_ORDER "adjit_order"

// The rest is for the lowering's own files.

typedef struct {
  ad_context *ad;
  LLVMBuilderRef b;
  LLVMValueRef entry_end; // variables are made before this
  map tags[2];            // for each space, its alias tag
  unsigned tag_count;
  bool has_tags;
  LLVMMetadataRef independent; // the access group of parallel loops
  bool in_parallel_loop;
  LLVMValueRef chunk;                       // within a loop over lanes, its index
  struct ad_simd *simd;                     // within a SIMD loop, unless its lanes are taking turns
  unsigned simd_lanes;                      // of the linear operation that is being lowered, if it varies
  map results;                              // for each OPAQUE, the array of its scalars
  const struct ad_accumulator *accumulator; // of the linear operation that is being lowered
} ad_lowerer;

uint64_t ad_bytes_of_alloca(const ad_context *, LLVMValueRef); // UINT64_MAX if the run decides
LLVMValueRef ad_stack_slot(ad_lowerer *, LLVMTypeRef, bool zeroed);
LLVMValueRef ad_lowered(ad_lowerer *, ir_inst *); // for a variable, its address
void ad_lower_region(ad_lowerer *, ir_region *);
LLVMValueRef ad_lower_instruction(ad_lowerer *, ir_inst *, LLVMValueRef *); // given its operands
LLVMValueRef ad_lower_pure(ad_lowerer *, const ir_inst *, LLVMTypeRef result, LLVMValueRef *operands);
bool ad_has_vector_form(const ad_context *, const ir_inst *math);
LLVMValueRef ad_relaxed(LLVMValueRef); // a sum or a product
LLVMValueRef ad_lower_linear(ad_lowerer *, const ir_inst *, LLVMValueRef *);
LLVMTypeRef ad_lanes_of(const ad_context *, LLVMTypeRef); // all of them
LLVMValueRef ad_is_nonzero(const ad_lowerer *, LLVMValueRef, LLVMTypeRef scalar);
LLVMValueRef ad_is_nan(const ad_lowerer *, LLVMValueRef); // in any lane
bool ad_has_alias_tags(const ad_context *);
bool ad_can_mark_parallel(const ad_context *, const ir_inst *loop);
LLVMValueRef ad_describe_access(ad_lowerer *, LLVMValueRef access, ir_space, unsigned alignment);
void ad_describe_loop(const ad_lowerer *, const ir_inst *loop, LLVMValueRef latch);
LLVMMetadataRef ad_new_access_group(const ad_context *);
void ad_forget_facts(const ad_context *, LLVMValueRef copy);
void ad_fail_when(ad_context *, LLVMValueRef condition, adjit_status, const char *message);

#endif
