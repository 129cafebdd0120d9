// The calls of team functions: what a replay needs of them, and how they become forks.
#include "ad/extensions/openmp/openmp.h"
#include "ad/llvm/build.h"

// A team's frame is an array, in which each thread leaves its own frame and the team's size.
enum { SIZE_OFFSET = 8, SEAT_BYTES = 16 };

static ir_inst *own_seat(ad_context *ad, ir_inst *seats) {
  return ir_offset(ad, seats, ir_runtime(ad, "adjit_rt_team_number", ad->i64, 0, NULL), SEAT_BYTES);
}

static void leave_frame(ad_context *ad, ir_function *record) {
  ir_inst *end = record->body.last;
  ir_before(ad, end);
  ir_inst *seat = own_seat(ad, ir_parameter(ad, record, ad->pointer));
  ir_store(ad, seat, end->operands[--end->count], (ir_space){0});
  ir_inst *size = ir_runtime(ad, "adjit_rt_team_size", ad->i32, 0, NULL);
  ir_store(ad, ir_offset_by(ad, seat, SIZE_OFFSET), size, (ir_space){0});
}

static void find_frame(ad_context *ad, ir_function *replay) {
  ir_inst *frame = replay->parameters.at[0];
  if (replay->parameters.count > 1 || replay->body.last->count)
    AD_REFUSE(ad, NULL,
              "a parallel region is given an active number in a pointer's place; share the variable");
  replay->parameters.count = 0;
  ir_before(ad, frame);
  ir_parameter(ad, replay, ad->i32);
  ir_inst *seat = own_seat(ad, ir_parameter(ad, replay, ad->pointer));
  ir_replace_within(&replay->body, frame, ir_load(ad, ad->pointer, seat, (ir_space){0}));
  ir_remove(frame);
}

static void allocate_seats(ad_context *ad, ir_inst *call) {
  ir_before(ad, call);
  ir_inst *size = call->operands[0], *negated = ir_binary(ad, LLVMSub, ir_zero(ad, ad->i32), size);
  size = ir_select(ad, ir_compare(ad, LLVMIntSLT, size, negated), negated, size);
  ir_inst *bytes = ir_binary_by(ad, LLVMMul, ir_resize(ad, size, ad->i64, false), SEAT_BYTES);
  ir_inst *seats = IR_EMIT(ad, IR_ARENA, ad->pointer, bytes), *frame = call->next;
  ir_add_operand(ad, call, seats);
  ir_region *body = call->parent;
  while (body->owner) body = body->owner->parent;
  ir_replace_within(body, frame, seats);
  ir_remove(frame);
}

static void recall_size(ad_context *ad, ir_inst *call) {
  ir_before(ad, call);
  ir_inst *seats = call->operands[0];
  ir_inst *size = ir_load(ad, ad->i32, ir_offset_by(ad, seats, SIZE_OFFSET), (ir_space){0});
  call->operands[0] = ir_binary(ad, LLVMSub, ir_zero(ad, ad->i32), size);
  ir_add_operand(ad, call, seats);
}

void ad_fork_replays(ad_context *ad) {
  if (!ad->teams) return;
  ad->origin = NULL;
  VEC_EACH (function, ad->functions) {
    if (!function->is_active || function->is_untaped) continue;
    IR_WALK (call, &function->body)
      if (call->op == IR_CALL && ad_is_team(call->callee->origin) && !call->callee->is_untaped)
        (call->callee->is_replay ? recall_size : allocate_seats)(ad, call);
    if (ad_is_team(function->origin)) (function->is_replay ? find_frame : leave_frame)(ad, function);
  }
}

void ad_mark_teams(ad_context *ad) {
  VEC_EACH (function, ad->functions)
    if (function->is_active && ad_is_team(function->origin)) ad_make_team(function->lowered);
}

// An rt_openmp. What the module already declares keeps its type.
static LLVMValueRef openmp_table(ad_context *ad) {
  LLVMTypeRef asks[] = {ad->pointer, ad->i32, ad->i32};
  LLVMValueRef fork = LLVMGetNamedFunction(ad->module, "__kmpc_fork_call");
  if (!fork)
    fork = LLVMAddFunction(ad->module, "__kmpc_fork_call",
                           LLVMFunctionType(LLVMVoidTypeInContext(ad->llvm),
                                            (LLVMTypeRef[]){ad->pointer, ad->i32, ad->pointer}, 3, true));
  LLVMValueRef functions[] = {fork, ad_declare(ad, "__kmpc_push_num_threads", NULL, COUNT_OF(asks), asks),
                              ad_declare(ad, "__kmpc_global_thread_num", ad->i32, 1, &ad->pointer),
                              ad_declare(ad, "omp_get_num_threads", ad->i32, 0, NULL),
                              ad_declare(ad, "omp_get_thread_num", ad->i32, 0, NULL)};
  LLVMValueRef contents = LLVMConstArray2(ad->pointer, functions, COUNT_OF(functions));
  return value_add_constant(ad->module, contents, "adjit.openmp");
}

// Calls the team function with the arguments in a block.
static LLVMValueRef make_body(ad_context *ad, LLVMValueRef team) {
  const unsigned count = LLVMCountParams(team);
  LLVMValueRef *arguments = POOL_ARRAY(ad->pool, LLVMValueRef, count);
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(ad->llvm), &ad->pointer, 1, false);
  LLVMValueRef body = ad_start_function(ad, pool_format(ad->pool, "%s.thread", value_name(team)), type);
  for (unsigned i = 0; i < count; i++)
    arguments[i] = LLVMBuildLoad2(ad->builder, LLVMTypeOf(LLVMGetParam(team, i)),
                                  ad_field(ad, LLVMGetParam(body, 0), i * sizeof(void *)), "");
  LLVMBuildCall2(ad->builder, LLVMGlobalGetValueType(team), team, arguments, count, "");
  LLVMBuildRetVoid(ad->builder);
  return body;
}

static void fork_at(ad_context *ad, LLVMValueRef call, LLVMValueRef table, LLVMValueRef body) {
  const unsigned count = LLVMGetNumArgOperands(call);
  LLVMPositionBuilderBefore(ad->builder, call);
  LLVMValueRef block = prep_slot(ad->builder, LLVMArrayType2(ad->pointer, count), 0);
  for (unsigned i = 0; i < count; i++)
    LLVMBuildStore(ad->builder, LLVMGetOperand(call, i), ad_field(ad, block, i * sizeof(void *)));
  ad_call(ad, "adjit_rt_team_run", NULL, AD_VALUES(table, LLVMGetOperand(call, 0), body, block));
  LLVMSetCurrentDebugLocation2(ad->builder, NULL);
  // What LLVM concluded of a function's memory was true of a plain call, and isn't of a fork.
  PREP_DROP(prep_function_of(call), LLVMAttributeFunctionIndex, "memory", "nosync", "nofree", "willreturn");
  LLVMInstructionEraseFromParent(call);
}

void ad_fork_teams(ad_context *ad) {
  LLVMValueRef table = NULL;
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f)) {
    const value_list calls = ad_is_team(f) ? value_users(ad->pool, f) : (value_list){0};
    if (!calls.count) continue;
    if (!table) table = openmp_table(ad);
    LLVMValueRef body = make_body(ad, f);
    VEC_EACH (call, calls) fork_at(ad, call, table, body);
    ad_dissolve_team(f); // a marker's derivative goes through here again, as part of its caller
  }
}
