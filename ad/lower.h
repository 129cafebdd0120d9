// From our IR back to LLVM's. For the lowering's own files.
#ifndef AD_LOWER_H
#define AD_LOWER_H

#include "ad/passes.h"

typedef struct {
  ad_context *ad;
  LLVMBuilderRef b;
  LLVMValueRef function;
  LLVMValueRef entry_end; // variables are made before this
  map tags[2];            // for each space, its alias tag
  unsigned tag_count;
  bool has_tags;
  LLVMMetadataRef independent; // the access group of parallel loops
  bool in_parallel_loop;
  LLVMValueRef chunk; // within a loop over lanes, its index
  map results;        // for each OPAQUE, the array of its scalars
} ad_lowerer;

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
void ad_lower_failure(ad_lowerer *, adjit_status, const char *message);

// `begin` leaves the builder where the condition holds, and returns where the two ways join.
LLVMBasicBlockRef ad_begin_if(ad_context *, LLVMValueRef condition);
void ad_end_if(ad_context *, LLVMBasicBlockRef join);
LLVMBasicBlockRef ad_new_block(ad_context *);
LLVMValueRef ad_field(const ad_context *, LLVMValueRef record, size_t offset); // its address
// Calls a C function, declaring it if need be. It must not throw.
LLVMValueRef ad_call(ad_context *, const char *name, LLVMTypeRef result, size_t count,
                     LLVMValueRef *arguments);
LLVMValueRef ad_call_intrinsic(ad_context *, const char *name, size_t overloads, LLVMTypeRef *, size_t count,
                               LLVMValueRef *arguments);
LLVMValueRef ad_call_pure(ad_context *, const char *stem, LLVMTypeRef, size_t count, LLVMValueRef *arguments);
#define AD_VALUES(...)                                                                                       \
  sizeof((LLVMValueRef[]){__VA_ARGS__}) / sizeof(LLVMValueRef), (LLVMValueRef[]) { __VA_ARGS__ }

// Between a value of any type and its scalars. Each moves `*scalars` past those that it uses.
LLVMValueRef ad_pack(ad_context *, LLVMTypeRef, LLVMValueRef **scalars);
void ad_unpack(ad_context *, LLVMValueRef, LLVMValueRef **scalars);

#endif
