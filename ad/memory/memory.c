// What each operation says about memory, applied until nothing more is learnt.
#include "ad/memory/memory.h"

#include "ad/ir/maths.h"
#include "ad/lift/lift.h"
#include "base/text.h"

#include <string.h>

enum {
  POINTER = AD_HOLDS_POINTER,
  INTEGER = AD_HOLDS_INTEGER,
  EVERYTHING = AD_FLOATS | POINTER | INTEGER | AD_GUESSED | AD_UNALIGNED | AD_MAY_BE_PAIR | AD_CUT
};

static ad_graph *graph(const ad_context *ad) { return &ad->memory->graph; }

static unsigned kind_of(LLVMTypeRef type) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMFloatTypeKind: return AD_HOLDS_FLOAT;
  case LLVMDoubleTypeKind: return AD_HOLDS_DOUBLE;
  case LLVMX86_FP80TypeKind: return AD_HOLDS_LONG_DOUBLE;
  case LLVMPointerTypeKind: return POINTER;
  default: return ir_is_float(type) ? AD_HOLDS_OTHER_FLOAT : 0;
  }
}

const ad_active_global *ad_active_global_of(const ad_context *ad, LLVMValueRef variable) {
  for (size_t i = 0; !ad->has_later_order && i < ad->request->active_global_count; i++)
    if (strcmp(ad->request->active_globals[i].name, value_name(variable)) == 0)
      return &ad->request->active_globals[i];
  return NULL;
}

// C++ declares the tables of classes that are defined elsewhere as variables.
bool ad_is_read_only(LLVMValueRef global) {
  return LLVMIsGlobalConstant(global) || text_starts_with(value_name(global), "_ZT");
}

bool ad_is_standard_stream(LLVMValueRef global) {
  return LLVMIsDeclaration(global) && text_list_has("stdin stdout stderr", ' ', value_name(global));
}

static void constrain_global(ad_context *ad, ir_inst *constant) {
  LLVMValueRef global = constant->origin;
  ad_node *node = ad_target(graph(ad), ad_known_slot(ad, constant)).node;
  node->name = global;
  node->flags = AD_READ_ONLY | AD_MAY_LACK_SHADOW;
  if (LLVMIsAFunction(global)) VEC_PUSH(ad->pool, node->functions, global);
  if (!LLVMIsAGlobalVariable(global)) return;
  VEC_PUSH(ad->pool, ad->memory->globals, constant);
  if (ad_active_global_of(ad, global))
    node->flags = AD_DUAL | AD_ESCAPES | AD_SHARED;
  else if (ad_is_standard_stream(global)) // like the result of fopen, it leads to no memory of the program's
    node->flags = AD_FOREIGN | AD_MAY_LACK_SHADOW | AD_ESCAPES | AD_SHARED | AD_UNSTABLE;
  else if (!ad_is_read_only(global))
    node->flags = AD_GLOBAL | AD_ESCAPES | AD_SHARED | (LLVMIsDeclaration(global) ? AD_UNSTABLE : 0);
}

ad_slot *ad_slot_of(ad_context *ad, ir_inst *inst) {
  ad_slot *slot = ad_known_slot(ad, inst);
  if (slot) return slot;
  ad_set_slot(ad, inst, slot = POOL_NEW(ad->pool, ad_slot));
  slot->kinds = kind_of(inst->type);
  slot->addresses = slot->kinds == POINTER;
  // Compilers move a union through any of its members' types, so even a `double` may be carrying a pointer.
  if (ir_is_float(inst->type) || inst->type == ad->i1)
    slot->closed = EVERYTHING & ~(inst->type == ad->f64 ? POINTER : 0);
  // Or else a copy into mixed memory would make the caller's numbers as ambiguous as that is.
  if (inst->op == IR_LOAD && ir_size(ad, inst->type) == 8 && ad_is_declared_double(ad, inst))
    *slot = (ad_slot){.kinds = AD_HOLDS_DOUBLE, .closed = EVERYTHING};
  if (inst->op != IR_CONSTANT) return slot;
  slot->closed = EVERYTHING;
  if (LLVMIsAGlobalValue(inst->origin))
    constrain_global(ad, inst);
  else
    slot->kinds &= ~(unsigned)POINTER;
  return slot;
}

ad_node *ad_node_of(const ad_context *ad, const ir_inst *pointer) {
  return ad_known_slot(ad, pointer) ? ad_node_behind(ad_known_slot(ad, pointer)) : NULL;
}

ad_ref ad_ref_of(ad_context *ad, ir_inst *pointer) { return ad_target(graph(ad), ad_slot_of(ad, pointer)); }

ad_cell *ad_cell_of(ad_context *ad, ir_inst *pointer, LLVMTypeRef type) {
  return ad_cell_at(graph(ad), ad_ref_of(ad, pointer), ir_store_size(ad, type));
}

static void flow(ad_context *ad, ir_inst *from, ir_inst *to) {
  ad_flow(graph(ad), ad_slot_of(ad, from), ad_slot_of(ad, to));
}
static void add_kinds(ad_context *ad, ir_inst *inst, unsigned kinds) {
  ad_add_kinds(graph(ad), ad_slot_of(ad, inst), kinds);
}

static void constrain_displaced(ad_context *ad, ir_inst *base, ir_inst *result, ad_congruence by,
                                int64_t scale) {
  ad_ref ref = ad_ref_of(ad, base);
  if (scale > INT32_MAX || scale < -INT32_MAX) by = (ad_congruence){scale = 1, 0};
  ad_fold(graph(ad), ref, by.stride * scale);
  ad_slot displaced = {.kinds = POINTER, .closed = EVERYTHING, .useful = true, .addresses = true};
  displaced.target = (ad_ref){ref.node, ref.offset + (by.remainder * scale)};
  ad_flow(graph(ad), &displaced, ad_slot_of(ad, result));
}

bool ad_keeps_address(const ir_inst *inst, unsigned operand) {
  if (inst->op != IR_BINARY) return inst->op == IR_RESULT;
  const ir_inst *other = inst->operands[!operand];
  int64_t mask = -1;
  switch (inst->opcode) {
  case LLVMSub: return operand == 0 && !(other->op == IR_CAST && other->opcode == LLVMPtrToInt);
  case LLVMAnd: return !ir_is_number(other, &mask) || mask >> 32;
  default: return inst->opcode == LLVMAdd || inst->opcode == LLVMOr || inst->opcode == LLVMXor;
  }
}

static bool masks_pointer(const ir_inst *call) {
  return ad_callee_of(call) && text_starts_with(value_name(ad_callee_of(call)), "llvm.ptrmask");
}

// How far the result of an operation that keeps an address is from the operand on that side.
static ad_congruence displacement(const ir_inst *result, unsigned side) {
  if (result->op != IR_BINARY) {
    const ir_inst *call = result->operands[0];
    return masks_pointer(call) ? ad_change_by_mask(call->operands[0], call->operands[1])
                               : (ad_congruence){1, 0};
  }
  const ir_inst *other = result->operands[!side];
  if (result->opcode == LLVMAnd) return ad_change_by_mask(result->operands[side], other);
  return result->opcode == LLVMAdd || result->opcode == LLVMSub ? ad_congruence_of(other)
                                                                : (ad_congruence){1, 0};
}

// `to` is computed from the bits of `from`, whatever they stand for.
void ad_constrain_derived(ad_context *ad, ir_inst *from, ir_inst *to) {
  ad_graph *g = graph(ad);
  ad_slot *source = ad_slot_of(ad, from), *result = ad_slot_of(ad, to);
  ad_depend(g, source, result);
  if (source->active && result->useful) {
    ad_add_kinds(g, result, source->kinds & (AD_FLOATS | AD_GUESSED));
    if (!(source->kinds & INTEGER && result->kinds & AD_GUESSED))
      ad_add_kinds(g, source, result->kinds & AD_FLOATS);
  }
  ad_set_fact(g, &result->scrambled, source->scrambled);
  const unsigned side = to->op == IR_BINARY && to->operands[0] != from;
  ad_set_fact(g, &source->addresses, result->addresses);
  if (!result->addresses || !(source->kinds & POINTER) || ir_size(ad, to->type) != 8 ||
      from->type != to->type || !ad_keeps_address(to, side))
    return;
  constrain_displaced(ad, from, to, displacement(to, side), ir_is_binary(to, LLVMSub) ? -1 : 1);
}

static bool is_count(ad_context *ad, ir_inst *value) {
  return value->op == IR_CONSTANT || (ad_slot_of(ad, value)->kinds & (INTEGER | POINTER)) == INTEGER;
}

static void constrain_binary(ad_context *ad, ir_inst *inst) {
  const bool counts = inst->opcode >= LLVMMul && inst->opcode <= LLVMSRem;
  for (unsigned i = 0; i < 2; i++) {
    ad_constrain_derived(ad, inst->operands[i], inst);
    if (counts) add_kinds(ad, inst->operands[i], INTEGER);
  }
  const bool keeps_counts = inst->opcode == LLVMShl || inst->opcode == LLVMAdd;
  if (counts || (keeps_counts && is_count(ad, inst->operands[0]) && is_count(ad, inst->operands[1])))
    add_kinds(ad, inst, INTEGER);
  ad_constrain_scrambling(ad, inst);
}

static void constrain_cast(ad_context *ad, ir_inst *inst) {
  ir_inst *from = inst->operands[0];
  if (inst->opcode == LLVMIntToPtr) ad_set_flags(graph(ad), ad_ref_of(ad, inst), AD_MAY_LACK_SHADOW);
  if (inst->opcode == LLVMFPExt || inst->opcode == LLVMFPTrunc)
    ad_depend(graph(ad), ad_slot_of(ad, from), ad_slot_of(ad, inst));
  else if (inst->opcode >= LLVMFPToUI && inst->opcode <= LLVMSIToFP)
    add_kinds(ad, ir_is_integer(inst->type) ? inst : from, INTEGER);
  else if (ir_bit_size(ad, inst->type) == ir_bit_size(ad, from->type))
    flow(ad, from, inst);
  else
    ad_constrain_derived(ad, from, inst);
  if ((inst->opcode == LLVMSExt || inst->opcode == LLVMZExt) && is_count(ad, from))
    add_kinds(ad, inst, INTEGER);
}

ad_cell *ad_constrain_access(ad_context *ad, ir_inst *pointer, ir_inst *value, unsigned alignment,
                             bool write) {
  ad_graph *g = graph(ad);
  unsigned flags = write ? AD_WRITTEN : AD_READ;
  if (kind_of(value->type)) flags |= AD_TYPED | (alignment < ir_size(ad, value->type) ? AD_MISALIGNED : 0);
  ad_set_flags(g, ad_ref_of(ad, pointer), flags);
  ad_slot *slot = ad_slot_of(ad, value);
  ad_cell *cell = ad_cell_of(ad, pointer, value->type);
  ad_set_fact(g, write ? &cell->written : &cell->read, true);
  if (alignment > cell->alignment) cell->alignment = alignment;
  ad_flow(g, write ? slot : &cell->slot, write ? &cell->slot : slot);
  return cell;
}

static void constrain_instruction(ad_context *ad, ir_inst *inst) {
  ir_inst **operands = inst->operands;
  switch (inst->op) {
  case IR_GET: flow(ad, operands[0], inst); break;
  case IR_SET: flow(ad, operands[1], operands[0]); break;
  case IR_BINARY: constrain_binary(ad, inst); break;
  case IR_CAST: constrain_cast(ad, inst); break;
  case IR_SELECT:
    flow(ad, operands[1], inst);
    flow(ad, operands[2], inst);
    break;
  case IR_OFFSET:
    add_kinds(ad, operands[1], INTEGER);
    if (ir_is(operands[0], 0))
      ad_set_flags(graph(ad), ad_ref_of(ad, inst), AD_MAY_LACK_SHADOW);
    else
      constrain_displaced(ad, operands[0], inst, ad_congruence_of(operands[1]), inst->scale);
    break;
  case IR_MATH:
    for (unsigned i = 0; i < inst->count; i++)
      if (inst->math->partials[i]) ad_depend(graph(ad), ad_slot_of(ad, operands[i]), ad_slot_of(ad, inst));
    break;
  case IR_LOAD: ad_constrain_access(ad, operands[0], inst, inst->alignment, false); break;
  case IR_STORE: ad_constrain_access(ad, operands[0], operands[1], inst->alignment, true); break;
  case IR_COPY:
    for (int i = 0; i < 2; i++) ad_note_fields(ad, ad_ref_of(ad, operands[i]), inst);
    ad_constrain_copy(ad, ad_ref_of(ad, operands[0]), ad_ref_of(ad, operands[1]), operands[2],
                      inst->alignment);
    ad_constrain_cut(ad, inst);
    break;
  case IR_FILL: ad_constrain_fill(ad, ad_ref_of(ad, operands[0]), operands[2]); break;
  case IR_STACK: ad_set_flags(graph(ad), ad_ref_of(ad, inst), AD_STACK); break;
  case IR_ARENA: ad_set_flags(graph(ad), ad_ref_of(ad, inst), AD_TAPE); break;
  case IR_OPAQUE: ad_constrain_opaque(ad, inst); break;
  default: break;
  }
}

static void constrain_function(ad_context *ad, ir_function *function) {
  ir_list order = {0};
  IR_WALK (inst, &function->body) {
    if (inst->flags & IR_NO_RETURN) continue;
    VEC_PUSH(ad->pool, order, inst);
    for (unsigned i = 0; inst->op == IR_MATH && i <= inst->count; i++)
      ad_slot_of(ad, i < inst->count ? inst->operands[i] : inst)->closed |= POINTER;
  }
  graph(ad)->stops_activity = ad_is_inactive(ad, function);
  // There and back, as facts travel both ways.
  for (size_t i = 0; i < 2 * order.count; i++) {
    ir_inst *inst = order.at[i < order.count ? i : (2 * order.count) - 1 - i];
    graph(ad)->at = inst;
    constrain_instruction(ad, inst);
    ad_solve(graph(ad));
  }
  graph(ad)->stops_activity = false;
  graph(ad)->at = NULL;
}

static void constrain_initialiser(ad_context *ad, ad_ref at, LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  const bool is_struct = LLVMIsAConstantStruct(value);
  for (unsigned i = 0; (is_struct || LLVMIsAConstantArray(value) || LLVMIsAConstantVector(value)) &&
                       i < (unsigned)LLVMGetNumOperands(value);
       i++) {
    int64_t offset = is_struct ? (int64_t)LLVMOffsetOfElement(ad->layout, type, i)
                               : i * ir_size(ad, LLVMGetElementType(type));
    constrain_initialiser(ad, (ad_ref){at.node, at.offset + offset}, LLVMGetOperand(value, i));
  }
  if (!LLVMIsAGlobalValue(value) && !LLVMIsAConstantExpr(value)) return;
  ir_region scratch = {0};
  ir_at_end(ad, &scratch);
  ir_inst *address = *ad_lift_value(&(ad_lifter){.ad = ad}, value);
  IR_EACH (inst, &scratch) constrain_instruction(ad, inst);
  ad_slot *slot = ad_slot_of(ad, address);
  ad_flow(graph(ad), slot, &ad_cell_at(graph(ad), at, ir_size(ad, type))->slot);
  ad_solve(graph(ad));
}

void ad_analyse_memory(ad_context *ad) {
  ad_memory *m = ad->memory = POOL_NEW(ad->pool, ad_memory);
  m->graph.pool = ad->pool;
  size_t initialised = 0;
  ad_constrain_active_globals(ad);
  for (;;) {
    m->graph.changed = false;
    ad_constrain_caller(ad);
    VEC_EACH (function, ad->functions) constrain_function(ad, function);
    for (; initialised < m->globals.count; initialised++) {
      ir_inst *global = m->globals.at[initialised];
      if (!ad_is_read_only(global->origin)) continue;
      if (LLVMGetInitializer(global->origin))
        constrain_initialiser(ad, ad_ref_of(ad, global), LLVMGetInitializer(global->origin));
      else
        ad_set_flags(&m->graph, ad_ref_of(ad, global), AD_FOREIGN | AD_ESCAPES);
    }
    VEC_EACH (node, m->graph.nodes)
      if (!node->merged.node) ad_constrain_node(ad, node);
    if (m->graph.changed) continue;
    if (m->ambiguity == AD_AMBIGUITY_WAITING) {
      m->ambiguity = AD_AMBIGUITY_ALLOWED;
      continue;
    }
    if (m->phase < AD_GUESSING)
      m->phase++;
    else if (!ad_find_scratch(ad) && !ad_presume_results(ad))
      break;
  }
  ad_refine_values(ad);
}
