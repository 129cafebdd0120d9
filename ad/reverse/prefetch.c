// A replay takes the tape's blocks from last to first, and reads each of them upwards. The processor can't
// foresee that, and it also falls behind a record that writes in bursts. So as a loop starts on its block, we
// fetch as much from some way further on. That hides most of what a tape beyond the caches would cost.
#include "ad/reverse/reverse.h"

enum { LINE = 64, LINES_AT_A_TIME = 4, STEP = LINE * LINES_AT_A_TIME, DISTANCE = 8 << 10 };

static void fetch(ad_context *ad, ir_inst *start, int64_t offset) {
  ir_inst *to_read = ir_zero(ad, ad->i32), *every_level = ir_integer(ad, ad->i32, 3),
          *as_data = ir_integer(ad, ad->i32, 1);
  ir_runtime(ad, "llvm.prefetch.p0", NULL,
             IR_OPERANDS(ir_offset_by(ad, start, offset), to_read, every_level, as_data));
}

void ad_prefetch_tape(ad_context *ad, ir_inst *block, ir_inst *bytes, int direction) {
  // Shorter blocks look like one stream, and a longer one is a stream by itself.
  ir_if(ad, ir_compare(ad, LLVMIntULE, ir_binary_by(ad, LLVMSub, bytes, STEP), ir_i64(ad, DISTANCE)));
  ir_inst *loop = ir_loop(ad, ir_binary_by(ad, LLVMUDiv, ir_binary_by(ad, LLVMAdd, bytes, STEP - 1), STEP));
  loop->region_flags = IR_LEAVE_SCALAR;
  ir_inst *start = ir_offset(ad, block, ir_index(loop), STEP);
  for (int64_t line = 0; line < LINES_AT_A_TIME; line++)
    fetch(ad, start, (line * LINE) + ((int64_t)direction * DISTANCE));
}

// A replay goes from each frame up to its callees', and so only drifts downwards.
void ad_prefetch_frames(ad_context *ad, ir_inst *frame, int64_t bytes, int direction) {
  for (int64_t offset = 0; offset < bytes && offset < STEP; offset += LINE)
    fetch(ad, frame, offset + ((int64_t)direction * DISTANCE));
}
