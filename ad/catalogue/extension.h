// How the passes reach what is known of a family of external functions, without naming it. ad/extensions.c
// lists the extensions, and docs/internals/external-functions.md shows how to add one.
#ifndef AD_CATALOGUE_EXTENSION_H
#define AD_CATALOGUE_EXTENSION_H

#include "ad/catalogue/external.h"

// Lowers some linear operations other than as sums and products of numbers in plain memory.
typedef struct ad_accumulator {
  bool (*takes)(ad_context *, const ir_inst *linear);            // which it may refuse instead
  LLVMValueRef (*sum)(ad_context *, LLVMValueRef, LLVMValueRef); // of two floating-point tangents
  bool ignores_partials;                                         // a product is its tangent
  // These change some lanes of a plain sum, and of the partials that a product takes.
  LLVMValueRef (*amend_sum)(ad_context *, LLVMValueRef sum, LLVMValueRef, LLVMValueRef);
  LLVMValueRef (*amend_partials)(ad_context *, LLVMValueRef);
  // Names the function that makes a write of a shadow, given the address and one lane, or refuses.
  const char *(*writer)(ad_context *, const ir_inst *access, LLVMTypeRef);
} ad_accumulator;

// Any member may be null.
typedef struct ad_extension {
  // Null unless the call is its own. The callee is null for a call through a pointer. The first extension to
  // give a row gets the next five calls, each after the pass has done what the row says.
  const ad_external *(*match)(ad_context *, const ir_inst *call, LLVMValueRef callee);
  void (*constrain)(ad_context *, ir_inst *call); // adds to the memory analysis, again until nothing changes
  void (*check)(ad_context *, ir_inst *call);     // refuses, once it is known what has shadows
  void (*linearise)(ad_context *,
                    ir_inst *call); // emits the forward derivative; the cursor is after the results
  // Emits, before the call, what tells the checkpoints' runtime of the bytes that it will overwrite.
  void (*save_outputs)(ad_context *, ir_inst *call);
  // Or else, for a call of a rule that is made only once, emits how many it may write through a pointer.
  ir_inst *(*bytes_written)(ad_context *, ir_inst *call, unsigned operand);

  // For one that changes what a tangent is. It may linearise any instruction itself, and says whether it did.
  bool (*intercept)(ad_context *, ir_inst *);
  ad_accumulator accumulator;
} ad_extension;

// Begins the definition of the one that ad/extensions.c lists by this name.
#define AD_EXTENSION(name)                                                                                   \
  extern const ad_extension ad_##name##_extension;                                                           \
  const ad_extension ad_##name##_extension

#define AD_EACH_EXTENSION(extension, ad)                                                                     \
  for (const ad_extension *const *next = (ad)->extensions, *extension; (extension = *next); next++)

#endif
