// Values travel between the pieces of a function through a frame on the stack, where most would have been
// spilled anyway.
#include "base/llvm/attributes.h"
#include "jit/passes/partition.h"

#include <llvm-c/Target.h>

enum { LARGEST_VARIABLE = 256 }; // in bytes

// Memory that is only loaded and stored, but for a memset of zeros that may follow its alloca.
static bool is_variable(const cutter *c, LLVMValueRef alloca) {
  LLVMValueRef next = LLVMGetNextInstruction(alloca);
  value_list users = value_users(c->pool, alloca);
  VEC_EACH (user, users) {
    bool zeroes =
        user == next && partition_calls(user, "llvm.memset.") && LLVMIsNull(LLVMGetOperand(user, 1));
    if (!zeroes && !LLVMIsALoadInst(user) && !(LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) != alloca))
      return false;
  }
  return LLVMConstIntGetZExtValue(LLVMGetOperand(alloca, 0)) == 1 &&
         LLVMABISizeOfType(LLVMGetModuleDataLayout(c->module), LLVMGetAllocatedType(alloca)) <=
             LARGEST_VARIABLE;
}

// Drops their memsets, which would tie them all to the first piece. Each is zeroed where it ends up.
value_list partition_take_variables(const cutter *c) {
  value_list variables = {0};
  for (LLVMValueRef i = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(c->function)); i;
       i = LLVMGetNextInstruction(i)) {
    if (!jit_is_fixed_alloca(i) || !is_variable(c, i)) continue;
    LLVMValueRef next = LLVMGetNextInstruction(i);
    if (partition_calls(next, "llvm.memset.") && LLVMGetOperand(next, 0) == i)
      LLVMInstructionEraseFromParent(next);
    VEC_PUSH(c->pool, variables, i);
  }
  return variables;
}

static LLVMValueRef function_of(LLVMValueRef instruction) {
  return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

static LLVMValueRef frame_address(const cutter *c, LLVMValueRef offset) {
  LLVMValueRef here = LLVMGetBasicBlockParent(LLVMGetInsertBlock(c->builder));
  return LLVMBuildInBoundsGEP2(c->builder, LLVMInt8TypeInContext(c->context),
                               here == c->function ? c->frame : LLVMGetLastParam(here), &offset, 1, "");
}

// Returns its offset.
static LLVMValueRef new_slot(cutter *c, LLVMTypeRef type, unsigned alignment) {
  if (alignment > LLVMGetAlignment(c->frame)) LLVMSetAlignment(c->frame, alignment);
  uint64_t offset = (c->frame_size + alignment - 1) / alignment * alignment;
  c->frame_size = offset + LLVMABISizeOfType(LLVMGetModuleDataLayout(c->module), type);
  return LLVMConstInt(LLVMInt64TypeInContext(c->context), offset, false);
}

// Turning variables into values first would itself take quadratic time. So each moves to the one piece that
// uses it, or else into the frame. Memory whose address is used stays, and is reached like any other value.
static void place_variable(cutter *c, LLVMValueRef variable) {
  value_list users = value_users(c->pool, variable);
  LLVMValueRef home = users.count ? function_of(users.at[0]) : c->function;
  VEC_EACH (user, users)
    if (function_of(user) != home) home = NULL;
  if (home && !map_get(&c->repeated, home)) {
    LLVMInstructionRemoveFromParent(variable);
    LLVMPositionBuilderBefore(c->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(home)));
    LLVMInsertIntoBuilder(c->builder, variable);
    LLVMSetAlignment(LLVMBuildStore(c->builder, LLVMConstNull(LLVMGetAllocatedType(variable)), variable),
                     LLVMGetAlignment(variable));
    return;
  }
  LLVMValueRef offset = new_slot(c, LLVMGetAllocatedType(variable), LLVMGetAlignment(variable));
  VEC_EACH (user, users) {
    LLVMPositionBuilderBefore(c->builder, user);
    LLVMSetOperand(user, LLVMIsAStoreInst(user) != NULL, frame_address(c, offset));
  }
}

// The offset in the frame at which the value is stored as soon as it exists.
static LLVMValueRef slot_of(cutter *c, LLVMValueRef value) {
  LLVMValueRef offset = map_get(&c->slots, value);
  if (offset) return offset;
  LLVMTypeRef type = LLVMTypeOf(value);
  offset = new_slot(c, type, LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(c->module), type));
  map_put(c->pool, &c->slots, value, offset);
  LLVMValueRef next = LLVMGetNextInstruction(value);
  while (LLVMIsAPHINode(next) || LLVMIsAAllocaInst(next)) next = LLVMGetNextInstruction(next);
  LLVMPositionBuilderBefore(c->builder, next);
  LLVMBuildStore(c->builder, value, frame_address(c, offset));
  return offset;
}

static bool is_fixed_address(LLVMValueRef value) {
  for (int i = 0; i < LLVMGetNumOperands(value); i++)
    if (LLVMIsAInstruction(LLVMGetOperand(value, (unsigned)i))) return false;
  return LLVMIsAGetElementPtrInst(value);
}

static void connect(cutter *, LLVMValueRef instruction);

// The value as the function that holds `place` can see it there.
static LLVMValueRef fetch(cutter *c, LLVMValueRef value, LLVMValueRef place) {
  if (LLVMIsAArgument(value)) {
    unsigned number = 0;
    while (LLVMGetParam(LLVMGetParamParent(value), number) != value) number++;
    return LLVMGetParam(function_of(place), number);
  }
  if (!LLVMIsAInstruction(value) || function_of(value) == function_of(place)) return value;
  if (is_fixed_address(value)) { // out of the frame it could alias anything
    LLVMValueRef copy = LLVMInstructionClone(value);
    LLVMPositionBuilderBefore(c->builder, place);
    LLVMInsertIntoBuilder(c->builder, copy);
    connect(c, copy);
    return copy;
  }
  LLVMValueRef offset = slot_of(c, value);
  LLVMPositionBuilderBefore(c->builder, place);
  return LLVMBuildLoad2(c->builder, LLVMTypeOf(value), frame_address(c, offset), "");
}

static void connect(cutter *c, LLVMValueRef instruction) {
  bool is_phi = LLVMIsAPHINode(instruction);
  for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++) {
    LLVMValueRef place =
        is_phi ? LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(instruction, i)) : instruction;
    LLVMSetOperand(instruction, i, fetch(c, LLVMGetOperand(instruction, i), place));
  }
}

static void connect_function(cutter *c, LLVMValueRef function) {
  value_list body = value_instructions(c->pool, function);
  VEC_EACH (instruction, body) connect(c, instruction);
}

static void describe_frame(const cutter *c, LLVMValueRef piece) {
  const unsigned last = LLVMCountParams(piece);
  attribute_add(piece, last, "noalias", 0);
  attribute_add(piece, last, "align", LLVMGetAlignment(c->frame));
  attribute_add(piece, last, "dereferenceable", c->frame_size);
}

void partition_fill_frame(cutter *c, value_list variables) {
  VEC_EACH (variable, variables) place_variable(c, variable);
  LLVMPositionBuilderBefore(c->builder, LLVMGetNextInstruction(c->frame));
  LLVMBuildMemSet(c->builder, c->frame, LLVMConstNull(LLVMInt8TypeInContext(c->context)),
                  LLVMConstInt(LLVMInt64TypeInContext(c->context), c->frame_size, false), 1);
  connect_function(c, c->function);
  VEC_EACH (piece, c->pieces) connect_function(c, piece);
  LLVMSetOperand(c->frame, 0, LLVMConstInt(LLVMInt64TypeInContext(c->context), c->frame_size, false));
  VEC_EACH (piece, c->pieces)
    if (c->frame_size) describe_frame(c, piece);
}
