// Emits instructions at the cursor, folding what is trivial so that callers need no special cases.
#include "ad/ir/ir.h"

static ir_inst *make(ad_context *ad, ir_op op, LLVMTypeRef type, size_t count, ir_inst *const *operands) {
  ir_inst *inst = POOL_NEW(ad->pool, ir_inst);
  *inst =
      (ir_inst){.op = op, .id = ad->next_id++, .type = type, .count = (unsigned)count, .origin = ad->origin};
  inst->linear = ir_traits(inst) & IR_LINEAR;
  inst->operands = POOL_ARRAY(ad->pool, ir_inst *, count);
  for (size_t i = 0; i < count; i++) inst->operands[i] = operands[i];
  return inst;
}

ir_inst *ir_emit(ad_context *ad, ir_op op, LLVMTypeRef type, size_t count, ir_inst *const *operands) {
  ir_inst *inst = make(ad, op, type, count, operands);
  ir_insert(ad, inst);
  return inst;
}

ir_inst *ir_clone(ad_context *ad, const ir_inst *inst) {
  ir_inst *copy = ir_emit(ad, inst->op, inst->type, inst->count, inst->operands);
  copy->flags = inst->flags & ~(unsigned)IR_STORED;
  copy->alignment = inst->alignment;
  copy->linear = inst->linear;
  copy->fast_math = inst->fast_math;
  copy->origin = inst->origin;
  copy->immediate = inst->immediate;
  copy->text = inst->text;
  copy->space = inst->space;
  return copy;
}

static ir_inst *with_opcode(ir_inst *inst, LLVMOpcode opcode) {
  inst->opcode = opcode;
  return inst;
}

ir_inst *ir_constant(ad_context *ad, LLVMValueRef value) {
  ir_inst *inst = map_get(&ad->constants, value);
  if (inst) return inst;
  inst = make(ad, IR_CONSTANT, LLVMTypeOf(value), 0, NULL);
  inst->origin = value;
  map_put(ad->pool, &ad->constants, value, inst);
  return inst;
}

ir_inst *ir_address_of(ad_context *ad, ir_function *function, bool of_replay) {
  ir_inst *address = make(ad, IR_CONSTANT, ad->pointer, 0, NULL);
  address->origin = function->origin;
  address->callee = function;
  address->index = of_replay;
  return address;
}

ir_inst *ir_zero(ad_context *ad, LLVMTypeRef type) { return ir_constant(ad, LLVMConstNull(type)); }
ir_inst *ir_i64(ad_context *ad, int64_t value) { return ir_integer(ad, ad->i64, value); }
ir_inst *ir_bool(ad_context *ad, bool value) { return ir_integer(ad, ad->i1, value); }

ir_inst *ir_integer(ad_context *ad, LLVMTypeRef type, int64_t value) {
  unsigned bits = LLVMGetIntTypeWidth(type);
  uint64_t word = bits < 64 ? (uint64_t)value & ((UINT64_C(1) << bits) - 1) : (uint64_t)value;
  return ir_constant(ad, LLVMConstInt(type, word, bits > 64));
}

static ir_inst *fold_binary(ad_context *ad, LLVMOpcode opcode, ir_inst *a, ir_inst *b) {
  int64_t ones = a->type == ad->i1 ? 1 : -1, x = 0, y = 0;
  if (ir_is_number(a, &x) && ir_is_number(b, &y)) {
    if (opcode == LLVMAdd) return ir_integer(ad, a->type, (int64_t)((uint64_t)x + (uint64_t)y));
    if (opcode == LLVMSub) return ir_integer(ad, a->type, (int64_t)((uint64_t)x - (uint64_t)y));
    if (opcode == LLVMMul) return ir_integer(ad, a->type, (int64_t)((uint64_t)x * (uint64_t)y));
    if (opcode == LLVMAnd) return ir_integer(ad, a->type, x & y);
    if (opcode == LLVMOr) return ir_integer(ad, a->type, x | y);
    if (opcode == LLVMXor) return ir_integer(ad, a->type, x ^ y);
    if (opcode == LLVMUDiv && x >= 0 && y > 0) return ir_integer(ad, a->type, x / y);
  }
  switch (opcode) {
  case LLVMAdd:
  case LLVMOr:
  case LLVMXor: return ir_is(a, 0) ? b : ir_is(b, 0) ? a : NULL;
  case LLVMSub:
  case LLVMShl:
  case LLVMLShr: return ir_is(b, 0) ? a : NULL;
  case LLVMMul: return ir_is(a, 1) ? b : ir_is(b, 1) ? a : NULL;
  case LLVMUDiv: return ir_is(b, 1) ? a : NULL;
  case LLVMAnd: return ir_is(a, ones) || ir_is(b, 0) ? b : ir_is(b, ones) || ir_is(a, 0) ? a : NULL;
  default: return NULL;
  }
}

ir_inst *ir_binary(ad_context *ad, LLVMOpcode opcode, ir_inst *a, ir_inst *b) {
  ir_inst *folded = fold_binary(ad, opcode, a, b);
  return folded ? folded : with_opcode(IR_EMIT(ad, IR_BINARY, a->type, a, b), opcode);
}

ir_inst *ir_binary_by(ad_context *ad, LLVMOpcode opcode, ir_inst *a, int64_t b) {
  return ir_binary(ad, opcode, a, ir_integer(ad, a->type, b));
}

ir_inst *ir_not(ad_context *ad, ir_inst *condition) { return ir_binary_by(ad, LLVMXor, condition, 1); }

ir_inst *ir_cast(ad_context *ad, LLVMOpcode opcode, ir_inst *value, LLVMTypeRef type) {
  if (opcode == LLVMBitCast && value->op == IR_CAST && value->opcode == LLVMBitCast)
    value = value->operands[0];
  if (value->type == type) return value;
  if (opcode == LLVMBitCast && value->op == IR_CONSTANT)
    return ir_constant(ad, LLVMConstBitCast(value->origin, type));
  int64_t number = 0;
  bool keeps_value = opcode == LLVMSExt || opcode == LLVMTrunc || opcode == LLVMZExt;
  if (keeps_value && value->type != ad->i1 && ir_is_number(value, &number) &&
      (number >= 0 || opcode != LLVMZExt))
    return ir_integer(ad, type, number);
  return with_opcode(IR_EMIT(ad, IR_CAST, type, value), opcode);
}

ir_inst *ir_freeze(ad_context *ad, ir_inst *value) {
  return with_opcode(IR_EMIT(ad, IR_CAST, value->type, value), LLVMFreeze);
}

ir_inst *ir_resize(ad_context *ad, ir_inst *value, LLVMTypeRef type, bool is_signed) {
  LLVMOpcode widen = is_signed ? LLVMSExt : LLVMZExt;
  return ir_cast(ad, LLVMGetIntTypeWidth(type) < LLVMGetIntTypeWidth(value->type) ? LLVMTrunc : widen, value,
                 type);
}

ir_inst *ir_bits(ad_context *ad, ir_inst *value) {
  LLVMTypeRef type = LLVMIntTypeInContext(ad->llvm, (unsigned)ir_bit_size(ad, value->type));
  return ir_cast(ad, ir_is_pointer(value->type) ? LLVMPtrToInt : LLVMBitCast, value, type);
}

ir_inst *ir_compare(ad_context *ad, int predicate, ir_inst *a, ir_inst *b) {
  ir_inst *comparison = IR_EMIT(ad, IR_COMPARE, ad->i1, a, b);
  comparison->predicate = predicate;
  return comparison;
}

ir_inst *ir_is_set(ad_context *ad, ir_inst *value) {
  if (ir_is(value, 0) || ir_is_number(value, NULL)) return ir_bool(ad, !ir_is(value, 0));
  return ir_compare(ad, LLVMIntNE, value, ir_zero(ad, value->type));
}

ir_inst *ir_select(ad_context *ad, ir_inst *condition, ir_inst *a, ir_inst *b) {
  if (a == b || ir_is(condition, 1)) return a;
  return ir_is(condition, 0) ? b : IR_EMIT(ad, IR_SELECT, a->type, condition, a, b);
}

ir_inst *ir_least(ad_context *ad, ir_inst *a, ir_inst *b) {
  return ir_select(ad, ir_compare(ad, LLVMIntULT, a, b), a, b);
}

ir_inst *ir_offset(ad_context *ad, ir_inst *pointer, ir_inst *index, int64_t scale) {
  if (scale == 0 || ir_is(index, 0)) return pointer;
  ir_inst *offset = IR_EMIT(ad, IR_OFFSET, pointer->type, pointer, ir_resize(ad, index, ad->i64, true));
  offset->scale = scale;
  return offset;
}

ir_inst *ir_offset_by(ad_context *ad, ir_inst *pointer, int64_t bytes) {
  return ir_offset(ad, pointer, ir_i64(ad, bytes), 1);
}

static ir_inst *in_space(ir_inst *access, ir_space space) {
  access->space = space;
  access->alignment = 1;
  return access;
}

ir_inst *ir_load(ad_context *ad, LLVMTypeRef type, ir_inst *address, ir_space space) {
  return in_space(IR_EMIT(ad, IR_LOAD, type, address), space);
}

ir_inst *ir_store(ad_context *ad, ir_inst *address, ir_inst *value, ir_space space) {
  return in_space(IR_EMIT(ad, IR_STORE, NULL, address, value), space);
}

ir_inst *ir_result(ad_context *ad, ir_inst *call, size_t index, LLVMTypeRef type) {
  ir_inst *result = IR_EMIT(ad, IR_RESULT, type, call);
  result->index = (unsigned)index;
  return result;
}

ir_inst *ir_runtime(ad_context *ad, const char *name, LLVMTypeRef type, size_t count,
                    ir_inst *const *operands) {
  ir_inst *call = ir_emit(ad, IR_RUNTIME, type, count, operands);
  call->text = name;
  return call;
}

ir_inst *ir_scratch(ad_context *ad, int64_t bytes, unsigned alignment) {
  ir_inst *block = IR_EMIT(ad, IR_STACK, ad->pointer, ir_i64(ad, bytes));
  block->alignment = alignment;
  block->flags = IR_REUSABLE_SLOT;
  return block;
}

ir_inst *ir_parameter(ad_context *ad, ir_function *function, LLVMTypeRef type) {
  const ir_cursor saved = ad->cursor;
  ad->cursor = (ir_cursor){&function->body, function->body.first};
  ir_inst *parameter = ir_emit(ad, IR_PARAMETER, type, 0, NULL);
  ad->cursor = saved;
  VEC_PUSH(ad->pool, function->parameters, parameter);
  return parameter;
}

ir_inst *ir_variable(ad_context *ad, LLVMTypeRef type) { return make(ad, IR_VARIABLE, type, 0, NULL); }
ir_inst *ir_get(ad_context *ad, ir_inst *variable) { return IR_EMIT(ad, IR_GET, variable->type, variable); }
void ir_set(ad_context *ad, ir_inst *variable, ir_inst *value) { IR_EMIT(ad, IR_SET, NULL, variable, value); }

static ir_inst *open_regions(ad_context *ad, ir_inst *inst, int count) {
  for (int i = 0; i < count; i++) {
    inst->regions[i] = POOL_NEW(ad->pool, ir_region);
    inst->regions[i]->owner = inst;
  }
  ir_insert(ad, inst);
  ir_at_end(ad, inst->regions[0]);
  return inst;
}

ir_inst *ir_if(ad_context *ad, ir_inst *condition) {
  return open_regions(ad, make(ad, IR_IF, NULL, 1, &condition), 2);
}

ir_inst *ir_loop(ad_context *ad, ir_inst *count) {
  ir_inst *loop = open_regions(ad, make(ad, IR_LOOP, ad->i64, count != NULL, &count), 1);
  ir_emit(ad, IR_INDEX, ad->i64, 0, NULL);
  return loop;
}

void ir_shift_index(ad_context *ad, ir_inst *loop, ir_inst *first) {
  ir_after(ad, ir_index(loop));
  ir_inst *index = with_opcode(IR_EMIT(ad, IR_BINARY, ad->i64, first, first), LLVMAdd);
  index->flags = IR_NO_SIGNED_WRAP | IR_NO_UNSIGNED_WRAP;
  ir_replace_within(loop->regions[0], ir_index(loop), index);
  index->operands[1] = ir_index(loop);
}

void ad_fail_if(ad_context *ad, ir_inst *condition, const char *message) {
  if (ir_is(condition, 0)) return;
  ir_inst *branch = ir_if(ad, condition);
  ir_emit(ad, IR_FAIL, NULL, 0, NULL)->text = message;
  ir_after(ad, branch);
}

ir_inst *ir_t_variable(ad_context *ad, LLVMTypeRef type) {
  ir_inst *variable = ir_variable(ad, type);
  variable->linear = true;
  return variable;
}

ir_inst *ir_t_or_zero(ad_context *ad, ir_inst *tangent, LLVMTypeRef type) {
  return tangent ? tangent : ir_emit(ad, IR_T_ZERO, type, 0, NULL);
}

ir_inst *ir_t_add(ad_context *ad, ir_inst *a, ir_inst *b) {
  if (!a || !b) return a ? a : b;
  return IR_EMIT(ad, IR_T_ADD, a->type, a, b);
}

ir_inst *ir_t_scale(ad_context *ad, ir_inst *tangent, ir_inst *partial, bool guarded) {
  if (!tangent) return NULL;
  if (partial->op == IR_CONSTANT && LLVMIsAConstantFP(partial->origin)) {
    LLVMBool inexact = false;
    double factor = LLVMConstRealGetDouble(partial->origin, &inexact);
    if (!inexact && factor == 1) return tangent;
    if (!inexact && factor == 0 && !ad->request->detects_sparsity) return NULL;
    guarded = !__builtin_isfinite(factor);
  }
  ir_inst *scaled = IR_EMIT(ad, IR_T_SCALE, tangent->type, tangent, partial);
  scaled->flags = guarded ? IR_GUARDED : 0;
  return scaled;
}

ir_inst *ir_t_gate(ad_context *ad, ir_inst *tangent, ir_inst *condition, bool open_when) {
  if (!tangent || ir_is(condition, !open_when)) return NULL;
  if (ir_is(condition, open_when)) return tangent;
  ir_inst *gate = IR_EMIT(ad, IR_T_GATE, tangent->type, tangent, condition);
  gate->open_when = open_when;
  return gate;
}

ir_inst *ir_t_convert(ad_context *ad, ir_inst *tangent, LLVMTypeRef type) {
  return !tangent || tangent->type == type ? tangent : IR_EMIT(ad, IR_T_CONVERT, type, tangent);
}

ir_inst *ir_t_get(ad_context *ad, ir_inst *variable) {
  return IR_EMIT(ad, IR_T_LOAD, variable->type, variable, ir_bool(ad, true));
}

ir_inst *ir_t_put(ad_context *ad, ir_op store_or_add_to, ir_inst *variable, ir_inst *tangent) {
  tangent = ir_t_or_zero(ad, tangent, variable->type);
  return IR_EMIT(ad, store_or_add_to, NULL, variable, ir_bool(ad, true), tangent);
}
