// Outputs whose derivatives are wanted, but not their values.
//
// An `enzyme_dupnoneed` pointer that is only written may be null, or too short. The primal's code gets the
// shadow's address in its place, and skips each write whose address is its own shadow. That tells the
// argument from other memory in any callee, and LLVM takes the test out of loops. Where the memory may be
// read, or is written by code that we don't see, a null pointer is replaced by scratch memory instead.
#include "ad/lift/lift.h"
#include "ad/linearise/linearise.h"
#include "ad/llvm/edit.h"

typedef struct {
  ad_context *ad;
  map seen; // from the input's pointers that may lead to the argument, to their judges
  value_list writes;
} search;

// Judges one instruction's use of a pointer.
typedef bool judge(search *, LLVMValueRef user, LLVMValueRef pointer);
static judge only_writes;

static bool holds_for_users(search *s, LLVMValueRef pointer, judge *holds) {
  if (map_get(&s->seen, pointer)) return map_get(&s->seen, pointer) == (void *)holds;
  map_put(s->ad->pool, &s->seen, pointer, (void *)holds);
  PREP_EACH (user, value_users(s->ad->pool, pointer))
    if (!holds(s, user, pointer)) return false;
  return true;
}

static bool holds_in_callee(search *s, LLVMValueRef call, LLVMValueRef pointer, judge *holds) {
  if (!value_is_call(call)) return false;
  LLVMValueRef callee = LLVMGetCalledValue(call);
  const ad_external *external = LLVMIsAIntrinsicInst(call) ? ad_external_of(s->ad, callee) : NULL;
  if (external && external->lifted == AD_HINT) return true;
  const ir_function *lifted = map_get(&s->ad->lifted, callee);
  if (!lifted || !lifted->is_active || map_get(&s->ad->rules, callee) ||
      LLVMCountParams(callee) != LLVMGetNumArgOperands(call))
    return false;
  for (unsigned i = 0; i < LLVMCountParams(callee); i++)
    if (LLVMGetOperand(call, i) == pointer && !holds_for_users(s, LLVMGetParam(callee, i), holds))
      return false;
  return true;
}

// For a local variable that holds the pointer, as one that a parallel region captures does.
static bool only_writes_through(search *s, LLVMValueRef user, LLVMValueRef variable) {
  if (LLVMIsALoadInst(user)) return ir_is_pointer(LLVMTypeOf(user)) && holds_for_users(s, user, only_writes);
  if (LLVMIsAStoreInst(user)) return LLVMGetOperand(user, 0) != variable;
  return holds_in_callee(s, user, variable, only_writes_through);
}

// As in the length of a range.
static bool is_only_subtracted(search *s, LLVMValueRef bits) {
  PREP_EACH (user, value_users(s->ad->pool, bits))
    if (!LLVMIsAICmpInst(user) && LLVMGetInstructionOpcode(user) != LLVMSub) return false;
  return true;
}

static bool only_writes(search *s, LLVMValueRef user, LLVMValueRef pointer) {
  if (LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) == pointer)
    return LLVMIsAAllocaInst(LLVMGetOperand(user, 1)) &&
           holds_for_users(s, LLVMGetOperand(user, 1), only_writes_through);
  if (LLVMIsAStoreInst(user) || LLVMIsAMemIntrinsic(user)) {
    VEC_PUSH(s->ad->pool, s->writes, user);
    return LLVMIsAStoreInst(user) || LLVMGetOperand(user, 1) != pointer;
  }
  switch (LLVMGetInstructionOpcode(user)) {
  case LLVMGetElementPtr:
  case LLVMPHI:
  case LLVMSelect:
  case LLVMFreeze: return holds_for_users(s, user, only_writes);
  case LLVMICmp: return true;
  case LLVMPtrToInt: return is_only_subtracted(s, user);
  default: return holds_in_callee(s, user, pointer, only_writes);
  }
}

static bool is_read_with_a_shadow(const ad_node *node) {
  const unsigned flags = AD_DUAL | AD_SHARED | AD_READ;
  return !node->merged.node && (node->flags & flags) == flags;
}

static bool is_of_a_parameter(ad_context *ad, const ad_node *node) {
  VEC_EACH (parameter, ad_root(ad)->parameters)
    if (ad_shadow(ad, parameter) && ad_node_of(ad, parameter) == node) return true;
  return false;
}

// Whether active numbers are read through a pointer that the caller has stored, which may lead anywhere.
static bool reads_indirectly(ad_context *ad) {
  VEC_EACH (node, ad->memory->graph.nodes)
    VEC_EACH (cell, node->cells)
      if (is_read_with_a_shadow(node) && cell->slot.kinds & AD_FLOATS && !is_of_a_parameter(ad, node))
        return true;
  return false;
}

static ir_inst *distance(ad_context *ad, ir_inst *from, ir_inst *to) {
  return ir_binary(ad, LLVMSub, ir_bits(ad, to), ir_bits(ad, from));
}

static ir_inst *magnitude(ad_context *ad, ir_inst *number) {
  return ir_least(ad, number, ir_binary(ad, LLVMSub, ir_i64(ad, 0), number));
}

// In one array, two pointers are as far apart as their shadows, and no shadow lies between them.
static ir_inst *may_share_array(ad_context *ad, ir_inst *a, ir_inst *b) {
  ir_inst *gap = distance(ad, a, b);
  return ir_binary(
      ad, LLVMAnd, ir_compare(ad, LLVMIntEQ, gap, distance(ad, ad_shadow(ad, a), ad_shadow(ad, b))),
      ir_compare(ad, LLVMIntULT, magnitude(ad, gap), magnitude(ad, distance(ad, a, ad_shadow(ad, a)))));
}

// Whether what is written there may be read through another pointer, as when a function works in place.
static ir_inst *may_be_read(ad_context *ad, ir_inst *pointer) {
  ir_inst *read = ir_bool(ad, false);
  if (!(ad_node_of(ad, pointer)->flags & AD_SHARED)) return read;
  if (reads_indirectly(ad)) return ir_is_set(ad, pointer);
  VEC_EACH (other, ad_root(ad)->parameters)
    if (other != pointer && ad_shadow(ad, other) && is_read_with_a_shadow(ad_node_of(ad, other)))
      read = ir_binary(ad, LLVMOr, read, may_share_array(ad, pointer, other));
  return read;
}

static ir_inst *shadow_unless_read(ad_context *ad, ir_inst *pointer) {
  ir_inst *kept =
      ir_binary(ad, LLVMOr, may_be_read(ad, pointer), ir_not(ad, ad_companions(ad, pointer)->live));
  return ir_select(ad, kept, pointer, ad_shadow(ad, pointer));
}

// The shadow's own shadow map has its extent, and starts as zeros.
static ir_inst *scratch_if_null(ad_context *ad, ir_inst *pointer) {
  ir_inst *variable = ir_variable(ad, ad->pointer);
  ir_set(ad, variable, pointer);
  ir_inst *branch = ir_if(ad, ir_not(ad, ir_is_set(ad, pointer)));
  ir_set(ad, variable,
         ir_runtime(ad, "adjit_rt_find_shadow", ad->pointer,
                    IR_OPERANDS(ad_shadow(ad, pointer), ir_i64(ad, 1), ir_integer(ad, ad->i32, true))));
  ir_after(ad, branch);
  return ir_get(ad, variable);
}

static void substitute(ad_context *ad, LLVMValueRef input, ir_inst *parameter, ir_list primal, map *writes) {
  search s = {.ad = ad};
  const bool only_written = holds_for_users(&s, input, only_writes);
  VEC_EACH (write, s.writes)
    if (only_written) map_put(ad->pool, writes, write, write);
  if (!only_written && ad->has_later_order) return; // the next order couldn't follow scratch memory
  size_t first = 0;
  while (first < primal.count && primal.at[first]->op == IR_PARAMETER) first++;
  if (first == primal.count) return; // it never returns
  ir_before(ad, primal.at[first]);
  ir_inst *stand_in = (only_written ? shadow_unless_read : scratch_if_null)(ad, parameter);
  ad_set_slot(ad, stand_in, ad_known_slot(ad, parameter));
  *ad_companions(ad, stand_in) = *ad_companions(ad, parameter);
  VEC_EACH (inst, primal)
    for (unsigned i = 0; i < inst->count && (only_written || inst->op != IR_COMPARE); i++)
      if (inst->operands[i] == parameter) inst->operands[i] = stand_in;
}

static void skip_if_in_shadow(ad_context *ad, ir_inst *write) {
  ir_inst *base = ir_base(write->operands[0]);
  if (!ad_shadow(ad, base)) return;
  ir_before(ad, write);
  ir_if(ad, ir_not(ad, ir_binary(ad, LLVMAnd, ad_companions(ad, base)->live,
                                 ir_compare(ad, LLVMIntEQ, base, ad_shadow(ad, base)))));
  ir_remove(write);
  ir_insert(ad, write);
}

// A number stored through an `...Only` parameter, where nothing can read it back.
static bool is_unwanted(const ad_context *ad, const ir_inst *store) {
  const unsigned flags = ad_node_of(ad, store->operands[0])->flags;
  return ir_base(store->operands[0])->flags & IR_OUTPUT_UNWANTED && ir_is_float(store->operands[1]->type) &&
         !(store->flags & IR_SIDE_EFFECT) && !(flags & (AD_READ | AD_SHARED));
}

void ad_spare_unneeded_primals(ad_context *ad, const ir_list *primals, size_t count) {
  map writes = {0};
  ad->origin = NULL;
  ir_inst *const *scalars = ad_root(ad)->parameters.at;
  for (LLVMValueRef input = LLVMGetFirstParam(ad_root(ad)->origin); input; input = LLVMGetNextParam(input)) {
    if (ad->request->marker && ir_is_pointer(LLVMTypeOf(input)) && (*scalars)->flags & IR_OUTPUT_UNWANTED &&
        ad_shadow(ad, *scalars))
      substitute(ad, input, *scalars, primals[0], &writes);
    scalars += ad_count_scalars(LLVMTypeOf(input));
  }
  for (size_t i = 0; i < count; i++)
    VEC_EACH (inst, primals[i]) {
      if (ir_writes_primal(inst) && inst->origin && map_get(&writes, inst->origin))
        skip_if_in_shadow(ad, inst);
      if (inst->op == IR_STORE && is_unwanted(ad, inst)) ir_remove(inst);
    }
}
