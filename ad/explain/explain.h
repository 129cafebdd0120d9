// Remarks on a derivative, by source line. These do nothing unless the request has an `explanation`.
#ifndef AD_EXPLAIN_EXPLAIN_H
#define AD_EXPLAIN_EXPLAIN_H

#include "ad/ir/ir.h"

typedef struct ad_explanation {
  VEC(struct ad_remark) remarks; // in the differentiation's pool
  map loops;                     // from a loop to the input that gives its line
  VEC(const char *) parameters;  // their names, which preparing the function loses
  // The outcome: one block from malloc, which the caller frees even after a failure.
  adjit_remark *packed;
  size_t count;
} ad_explanation;

void ad_start_explanation(pool *, ad_explanation *, LLVMValueRef function);
// Once the memory is analysed.
void ad_explain_activity(ad_context *);
// Once the residuals are planned, and before the tape is built.
void ad_explain_replays(ad_context *);
// What has become of a loop, or of its replay. Nothing is said of one that is not the source's.
void ad_explain_nest(ad_context *, const ir_inst *loop, const char *fate);
void ad_finish_explanation(pool *, ad_explanation *);

// Remarks that differ only in their `subject` become one, which lists the subjects and then gives the
// `reason`. `where` and `reason` may be null.
void ad_remark(ad_context *, LLVMValueRef where, adjit_topic, const char *subject, const char *reason,
               size_t bytes);

typedef struct {
  const char *file;
  unsigned line;  // 0 if unknown
  unsigned depth; // how many calls were inlined to bring it here
} ad_source_line;

// Code that was inlined from a language's own library belongs to the line that called it.
ad_source_line ad_source_line_of(pool *, LLVMValueRef instruction);

#endif
