// Lifts one LLVM instruction or constant to operations on its scalars.
#include "ad/ir/maths.h"
#include "ad/lift/lift.h"
#include "ad/llvm/build.h"

static bool is_struct(LLVMTypeRef type) { return LLVMGetTypeKind(type) == LLVMStructTypeKind; }

static int64_t element_offset(const ad_context *ad, LLVMTypeRef type, int64_t i) {
  return is_struct(type) ? (int64_t)LLVMOffsetOfElement(ad->layout, type, (unsigned)i)
                         : i * ir_size(ad, LLVMGetElementType(type));
}

static size_t scalars_before(LLVMTypeRef type, int64_t element) {
  if (!is_struct(type)) return element ? (size_t)element * ad_count_scalars(LLVMGetElementType(type)) : 0;
  size_t count = 0;
  for (int64_t i = 0; i < element; i++) count += ad_count_scalars(ad_element_type(type, i));
  return count;
}

size_t ad_count_scalars(LLVMTypeRef type) {
  int64_t count = ad_count_elements(type);
  return count < 0 ? 1 : scalars_before(type, count);
}

static void add_scalars(ad_context *ad, ad_scalars *scalars, LLVMTypeRef type, int64_t offset) {
  int64_t count = ad_count_elements(type);
  if (count < 0) VEC_PUSH(ad->pool, *scalars, ((ad_scalar){type, offset}));
  for (int64_t i = 0; i < count; i++)
    add_scalars(ad, scalars, ad_element_type(type, i), offset + element_offset(ad, type, i));
}

ad_scalars ad_scalars_of(ad_context *ad, LLVMTypeRef type) {
  ad_scalars scalars = {0};
  add_scalars(ad, &scalars, type, 0);
  return scalars;
}

static ir_inst **new_scalars(const ad_lifter *l, LLVMValueRef value) {
  return POOL_ARRAY(l->ad->pool, ir_inst *, ad_count_scalars(LLVMTypeOf(value)));
}

ir_inst **ad_lift_operand(ad_lifter *l, LLVMValueRef value, unsigned i) {
  return ad_lift_value(l, LLVMGetOperand(value, i));
}
static size_t operand_scalars(LLVMValueRef value, unsigned i) {
  return ad_count_scalars(LLVMTypeOf(LLVMGetOperand(value, i)));
}

static void copy_scalars(ir_inst **to, ir_inst *const *from, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = from[i];
}

static unsigned flags_of(LLVMValueRef value) {
  if (!LLVMIsAInstruction(value)) return 0;
  switch (LLVMGetInstructionOpcode(value)) {
  case LLVMAdd:
  case LLVMSub:
  case LLVMMul:
  case LLVMShl:
  case LLVMTrunc:
    return (LLVMGetNSW(value) ? IR_NO_SIGNED_WRAP : 0) | (LLVMGetNUW(value) ? IR_NO_UNSIGNED_WRAP : 0);
  case LLVMUDiv:
  case LLVMSDiv:
  case LLVMLShr:
  case LLVMAShr: return LLVMGetExact(value) ? IR_EXACT : 0;
  case LLVMOr: return LLVMGetIsDisjoint(value) ? IR_DISJOINT : 0;
  case LLVMZExt: return LLVMGetNNeg(value) ? IR_NON_NEGATIVE : 0;
  default: return 0;
  }
}

// An operand that is no vector, such as a select's condition, serves every lane.
ir_inst **ad_lift_lanes(ad_lifter *l, LLVMValueRef value, ir_op op, unsigned count) {
  ad_scalars scalars = ad_scalars_of(l->ad, LLVMTypeOf(value));
  ir_inst **inputs[3], **lanes = new_scalars(l, value);
  for (unsigned k = 0; k < count; k++) inputs[k] = ad_lift_operand(l, value, k);
  for (size_t i = 0; i < scalars.count; i++) {
    ir_inst *operands[3];
    for (unsigned k = 0; k < count; k++) operands[k] = inputs[k][operand_scalars(value, k) > 1 ? i : 0];
    lanes[i] = ir_emit(l->ad, op, scalars.at[i].type, count, operands);
    lanes[i]->flags = flags_of(value);
    if (LLVMIsAInstruction(value) && LLVMCanValueUseFastMathFlags(value))
      lanes[i]->fast_math = LLVMGetFastMathFlags(value);
  }
  return lanes;
}

static ir_inst **lift_coded(ad_lifter *l, LLVMValueRef value, ir_op op, int code) {
  ir_inst **lanes = ad_lift_lanes(l, value, op, (unsigned)LLVMGetNumOperands(value));
  for (size_t i = 0, count = ad_count_scalars(LLVMTypeOf(value)); i < count; i++) {
    if (op == IR_MATH)
      lanes[i]->math = ad_math_of_opcode((LLVMOpcode)code);
    else if (op == IR_COMPARE)
      lanes[i]->predicate = code;
    else
      lanes[i]->opcode = (LLVMOpcode)code;
  }
  return lanes;
}

static ir_inst **lift_address(ad_lifter *l, LLVMValueRef value) {
  ad_context *ad = l->ad;
  ir_inst **lanes = new_scalars(l, value);
  for (size_t lane = 0, count = ad_count_scalars(LLVMTypeOf(value)); lane < count; lane++) {
    ir_inst *address = ad_lift_operand(l, value, 0)[operand_scalars(value, 0) > 1 ? lane : 0];
    LLVMTypeRef type = LLVMGetGEPSourceElementType(value);
    for (unsigned k = 1; k < (unsigned)LLVMGetNumOperands(value); k++) {
      ir_inst *index = ad_lift_operand(l, value, k)[operand_scalars(value, k) > 1 ? lane : 0],
              *base = address;
      int64_t field = 0;
      bool in_struct = k > 1 && is_struct(type) && ir_is_number(index, &field);
      if (in_struct) address = ir_offset_by(ad, base, element_offset(ad, type, field));
      if (k > 1) type = ad_element_type(type, field);
      if (!in_struct) address = ir_offset(ad, base, index, ir_size(ad, type));
      if (address != base && LLVMIsInBounds(value)) address->flags = IR_IN_BOUNDS;
    }
    lanes[lane] = address;
  }
  return lanes;
}

static ir_inst **lift_access(ad_lifter *l, LLVMValueRef access, bool store) {
  ad_context *ad = l->ad;
  LLVMTypeRef type = LLVMTypeOf(store ? LLVMGetOperand(access, 0) : access);
  if (value_lane_type(type) != type && ir_bit_size(ad, value_lane_type(type)) % 8) return NULL;
  ad_scalars scalars = ad_scalars_of(ad, type);
  ir_inst *base = *ad_lift_operand(l, access, store),
          **values = store ? ad_lift_operand(l, access, 0) : new_scalars(l, access);
  for (size_t i = 0; i < scalars.count; i++) {
    ir_inst *address = ir_offset_by(ad, base, scalars.at[i].offset);
    if (address != base) address->flags = IR_IN_BOUNDS;
    ir_inst *inst = store ? ir_store(ad, address, values[i], (ir_space){0})
                          : (values[i] = ir_load(ad, scalars.at[i].type, address, (ir_space){0}));
    unsigned alignment = LLVMGetAlignment(access) | (unsigned)scalars.at[i].offset;
    inst->alignment = alignment & -alignment;
    if (LLVMGetVolatile(access) || LLVMGetOrdering(access) != LLVMAtomicOrderingNotAtomic)
      inst->flags = IR_SIDE_EFFECT;
  }
  return values;
}

static ir_inst **lift_stack(ad_lifter *l, LLVMValueRef alloca) {
  ad_context *ad = l->ad;
  ir_inst *count = ir_resize(ad, *ad_lift_operand(l, alloca, 0), ad->i64, false),
          **block = new_scalars(l, alloca);
  *block = IR_EMIT(ad, IR_STACK, ad->pointer,
                   ir_binary_by(ad, LLVMMul, count, ir_size(ad, LLVMGetAllocatedType(alloca))));
  (*block)->alignment = LLVMGetAlignment(alloca);
  return block;
}

static ir_inst **lift_member(ad_lifter *l, LLVMValueRef value, bool insert) {
  LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(value, 0));
  size_t first = 0;
  for (unsigned k = 0; k < LLVMGetNumIndices(value); k++) {
    first += scalars_before(type, LLVMGetIndices(value)[k]);
    type = ad_element_type(type, LLVMGetIndices(value)[k]);
  }
  ir_inst **whole = ad_lift_operand(l, value, 0);
  if (insert) copy_scalars(whole + first, ad_lift_operand(l, value, 1), ad_count_scalars(type));
  return insert ? whole : whole + first;
}

static ir_inst **lift_element(ad_lifter *l, LLVMValueRef value, bool insert) {
  ad_context *ad = l->ad;
  ir_inst **lanes = ad_lift_operand(l, value, 0),
          *index = ir_resize(ad, *ad_lift_operand(l, value, 1 + insert), ad->i64, false);
  ir_inst *inserted = insert ? *ad_lift_operand(l, value, 1) : NULL;
  for (int64_t i = 0; i < (int64_t)operand_scalars(value, 0); i++) {
    ir_inst *here = ir_is_number(index, NULL) ? ir_bool(ad, ir_is(index, i))
                                              : ir_compare(ad, LLVMIntEQ, index, ir_i64(ad, i));
    lanes[insert ? i : 0] =
        insert ? ir_select(ad, here, inserted, lanes[i]) : ir_select(ad, here, lanes[i], lanes[0]);
  }
  return lanes;
}

static ir_inst **lift_shuffle(ad_lifter *l, LLVMValueRef value) {
  ir_inst **a = ad_lift_operand(l, value, 0), **b = ad_lift_operand(l, value, 1),
          **lanes = new_scalars(l, value);
  const int count = (int)operand_scalars(value, 0);
  for (unsigned i = 0; i < LLVMGetNumMaskElements(value); i++) {
    int pick = LLVMGetMaskValue(value, i);
    lanes[i] = pick < 0 ? ir_zero(l->ad, a[0]->type) : pick < count ? a[pick] : b[pick - count];
  }
  return lanes;
}

bool ad_is_lifted_operand(LLVMValueRef value) {
  LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(value));
  return kind != LLVMMetadataTypeKind && kind != LLVMTokenTypeKind && !LLVMIsAInlineAsm(value);
}

static ir_inst **lift_opaque(ad_lifter *l, LLVMValueRef value) {
  ad_context *ad = l->ad;
  ir_list operands = {0};
  for (unsigned k = 0; k < (unsigned)LLVMGetNumOperands(value); k++) {
    if (!ad_is_lifted_operand(LLVMGetOperand(value, k))) continue;
    ir_inst **scalars = ad_lift_operand(l, value, k);
    for (size_t i = 0, count = operand_scalars(value, k); i < count; i++)
      VEC_PUSH(ad->pool, operands, scalars[i]);
  }
  ir_inst *opaque = ir_emit(ad, IR_OPAQUE, NULL, operands.count, operands.at),
          **results = new_scalars(l, value);
  ad_scalars scalars = ad_scalars_of(ad, LLVMTypeOf(value));
  for (size_t i = 0; i < scalars.count; i++) results[i] = ir_result(ad, opaque, i, scalars.at[i].type);
  return results;
}

// Null for what has no operation of its own.
static ir_inst **lift_operation(ad_lifter *l, LLVMValueRef value, LLVMOpcode opcode) {
  if (ad_math_of_opcode(opcode)) return lift_coded(l, value, IR_MATH, opcode);
  if (opcode >= LLVMAdd && opcode <= LLVMXor) return lift_coded(l, value, IR_BINARY, opcode);
  ir_inst **piece = opcode == LLVMTrunc ? ad_lift_wide_trunc(l, value) : NULL;
  if (piece) return piece;
  if ((opcode >= LLVMTrunc && opcode <= LLVMIntToPtr) || opcode == LLVMAddrSpaceCast)
    return lift_coded(l, value, IR_CAST, opcode);
  switch (opcode) {
  case LLVMPtrToAddr: return lift_coded(l, value, IR_CAST, LLVMPtrToInt);
  case LLVMFreeze: return lift_coded(l, value, IR_CAST, opcode);
  case LLVMICmp: return lift_coded(l, value, IR_COMPARE, LLVMGetICmpPredicate(value));
  case LLVMFCmp: return lift_coded(l, value, IR_COMPARE, LLVMGetFCmpPredicate(value));
  case LLVMSelect: return ad_lift_lanes(l, value, IR_SELECT, 3);
  case LLVMBitCast: return ad_lift_bitcast(l, value);
  case LLVMGetElementPtr: return lift_address(l, value);
  case LLVMLoad:
  case LLVMStore: return lift_access(l, value, opcode == LLVMStore);
  case LLVMAlloca: return lift_stack(l, value);
  case LLVMExtractValue:
  case LLVMInsertValue: return lift_member(l, value, opcode == LLVMInsertValue);
  case LLVMExtractElement:
  case LLVMInsertElement: return lift_element(l, value, opcode == LLVMInsertElement);
  case LLVMShuffleVector: return lift_shuffle(l, value);
  case LLVMCall: return ad_lift_call(l, value);
  default: return NULL;
  }
}

void ad_lift_instruction(ad_lifter *l, LLVMValueRef inst) {
  l->ad->origin = inst;
  ir_inst **scalars = lift_operation(l, inst, LLVMGetInstructionOpcode(inst));
  map_put(l->ad->pool, &l->values, inst, (void *)(scalars ? scalars : lift_opaque(l, inst)));
}

static ir_inst **lift_constant(ad_lifter *l, LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  if (LLVMIsAGlobalAlias(value)) return ad_lift_value(l, LLVMAliasGetAliasee(value));
  ir_inst **scalars = LLVMIsAConstantExpr(value) ? lift_operation(l, value, LLVMGetConstOpcode(value)) : NULL;
  if (scalars) return scalars;
  scalars = new_scalars(l, value);
  if (ad_count_elements(type) < 0)
    *scalars = LLVMIsUndef(value) ? ir_zero(l->ad, type) : ir_constant(l->ad, value);
  for (int64_t i = 0; i < ad_count_elements(type); i++)
    copy_scalars(scalars + scalars_before(type, i),
                 ad_lift_value(l, LLVMGetAggregateElement(value, (unsigned)i)),
                 ad_count_scalars(ad_element_type(type, i)));
  return scalars;
}

// The value as seen from the cursor, through a variable if its region has ended.
static ir_inst *reach(ad_lifter *l, ir_inst *value) {
  ad_context *ad = l->ad;
  if (ir_encloses(value->parent, ad->cursor.region)) return value;
  ir_inst *variable = map_get(&l->spills, value);
  if (!variable) {
    const ir_cursor saved = ad->cursor;
    map_put(ad->pool, &l->spills, value, variable = ir_variable(ad, value->type));
    ir_after(ad, value);
    ir_set(ad, variable, value);
    ad->cursor = saved;
  }
  return ir_get(ad, variable);
}

ir_inst **ad_lift_value(ad_lifter *l, LLVMValueRef value) {
  if (LLVMIsAConstant(value)) return lift_constant(l, value);
  ir_inst *const *known = (ir_inst *const *)map_get(&l->values, value);
  ir_inst **scalars = new_scalars(l, value);
  for (size_t i = 0, count = ad_count_scalars(LLVMTypeOf(value)); i < count; i++)
    scalars[i] = reach(l, known[i]);
  return scalars;
}
