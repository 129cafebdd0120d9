// Two uses of a bracket's result need no derivative of it, as the iteration that follows converges to the
// right one by itself: the start of Newton's method, and the length of a step along a line.
#include "ad/solvers/bracket.h"

#include <string.h>

static bool is_sum(LLVMValueRef value) {
  return bracket_opcode(value) == LLVMFAdd || bracket_opcode(value) == LLVMFSub;
}

static bool is_fused(LLVMValueRef value) { return strcmp(bracket_math(value), "fmuladd") == 0; }

static LLVMValueRef other_operand(LLVMValueRef of, LLVMValueRef one) {
  return LLVMGetOperand(of, LLVMGetOperand(of, 0) == one);
}

static bool is_computed_from(LLVMValueRef value, LLVMValueRef source, int depth) {
  if (value == source) return true;
  for (int i = 0; depth && LLVMIsAInstruction(value) && i < LLVMGetNumOperands(value); i++)
    if (is_computed_from(LLVMGetOperand(value, (unsigned)i), source, depth - 1)) return true;
  return false;
}

// x - f(x) / slope(x). The numerator must read one of the loop's inputs, as the loop's own f does.
static bool is_newtons_step(LLVMValueRef user, LLVMValueRef x, const map *inputs) {
  enum { DEPTH = 8 };
  LLVMValueRef step = is_sum(user) ? other_operand(user, x) : NULL;
  if (!step || bracket_opcode(step) != LLVMFDiv || !is_computed_from(LLVMGetOperand(step, 0), x, DEPTH))
    return false;
  for (size_t i = 0; i < inputs->capacity; i++)
    if (inputs->entries[i].key && is_computed_from(LLVMGetOperand(step, 0), inputs->entries[i].value, DEPTH))
      return true;
  return false;
}

static LLVMValueRef source_of(LLVMValueRef value) {
  if (bracket_opcode(value) == LLVMFNeg) value = LLVMGetOperand(value, 0);
  return LLVMIsALoadInst(value) ? bracket_base_of(LLVMGetOperand(value, 0)) : value;
}

typedef struct {
  preparer *p;
  map inputs;
  bool has_equation;
} surroundings;

// Whether `sum` replaces `point`, which the loop reads. A ray's hit has the same form and replaces nothing,
// but where the equation is known a hit gets its derivative, so that the guard would meet only a search in
// noise.
static bool advances(const surroundings *s, LLVMValueRef sum, LLVMValueRef point) {
  if (!map_get(&s->inputs, source_of(point))) return false;
  if (s->has_equation) return true;
  PREP_EACH (user, value_users(s->p->pool, sum))
    if (user == point ||
        (LLVMIsAStoreInst(user) && bracket_base_of(LLVMGetOperand(user, 1)) == source_of(point)))
      return true;
  return false;
}

// x += t d
static bool is_step_along_line(const surroundings *s, LLVMValueRef user) {
  if (is_fused(user)) return advances(s, user, LLVMGetOperand(user, 2));
  if (bracket_opcode(user) != LLVMFMul) return false;
  PREP_EACH (sum, value_users(s->p->pool, user))
    if (is_sum(sum) && advances(s, sum, other_operand(sum, user))) return true;
  return false;
}

// The values from before the loop that it uses, and the memory that it reads.
static map inputs_of(preparer *p, value_list body, const map *members) {
  map inputs = {0};
  VEC_EACH (instruction, body)
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
      LLVMValueRef operand = bracket_base_of(LLVMGetOperand(instruction, (unsigned)i));
      if (map_get(members, operand) ||
          !(LLVMIsAInstruction(operand) || LLVMIsAArgument(operand) || LLVMIsAGlobalVariable(operand)))
        continue;
      map_put(p->pool, &inputs, operand, operand);
      map_put(p->pool, &inputs, source_of(operand), source_of(operand));
    }
  return inputs;
}

// As in the middle of the last bracket.
static bool only_moves(LLVMValueRef user, const map *seen) {
  if (LLVMIsAPHINode(user) || LLVMIsASelectInst(user) || bracket_opcode(user) == LLVMFNeg) return true;
  if (!is_sum(user) && !is_fused(user) && bracket_opcode(user) != LLVMFMul) return false;
  for (int i = 0; i < LLVMGetNumOperands(user); i++)
    if (!LLVMIsAConstant(LLVMGetOperand(user, (unsigned)i)) &&
        !map_get(seen, LLVMGetOperand(user, (unsigned)i)))
      return false;
  return true;
}

bool bracket_is_refined(preparer *p, value_list body, value_list results, bool has_equation) {
  map members = {0};
  VEC_EACH (instruction, body) prep_is_new(p, &members, instruction);
  const surroundings s = {p, inputs_of(p, body, &members), has_equation};
  value_list copies = {0};
  map seen = {0};
  VEC_EACH (result, results)
    if (prep_is_new(p, &seen, result)) VEC_PUSH(p->pool, copies, result);
  VEC_EACH (copy, copies)
    PREP_EACH (user, value_users(p->pool, copy)) {
      if (is_newtons_step(user, copy, &s.inputs) || is_step_along_line(&s, user)) return true;
      if (!map_get(&members, user) && only_moves(user, &seen) && prep_is_new(p, &seen, user))
        VEC_PUSH(p->pool, copies, user);
    }
  return false;
}
