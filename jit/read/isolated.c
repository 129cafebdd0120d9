// LLVM's readers trust their input, and only another process can contain what damaged bytes make them do.
#include "jit/read/helper.h"
#include "jit/read/read.h"

#include <llvm-c/BitWriter.h>

enum { BASE_SECONDS = 10, BYTES_A_SECOND = 1 << 20, BASE_MEMORY = 1 << 30, MEMORY_A_BYTE = 100 };

static jit_answer rewrite(pool *p, const void *source) {
  LLVMModuleRef module = NULL;
  jit_read_into(p, jit_context(p), &module, *(const jit_source *)source);
  LLVMMemoryBufferRef bitcode = jit_own_buffer(p, LLVMWriteBitcodeToMemoryBuffer(module));
  return (jit_answer){LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode)};
}

jit_source jit_read_in_helper(pool *p, jit_source source, bool insists) {
  const jit_helper_job job = {rewrite, &source, BASE_SECONDS + (source.size / BYTES_A_SECOND),
                              BASE_MEMORY + (MEMORY_A_BYTE * source.size)};
  jit_answer answer = {0};
  const jit_helper_outcome outcome = jit_helper_run(p, job, &answer);
  if (outcome == JIT_HELPER_CRASHED)
    pool_fail(p, ADJIT_INVALID_IR,
              "%s is damaged: LLVM's reader crashed on it, or ran out of time or memory; compile it again",
              source.label);
  if (outcome == JIT_HELPER_UNAVAILABLE && insists)
    pool_fail(p, ADJIT_OUT_OF_MEMORY, "the system has no room for a helper process to read %s", source.label);
  return outcome == JIT_HELPER_ANSWERED ? (jit_source){answer.bytes, answer.size, source.label} : source;
}
