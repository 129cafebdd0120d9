// What calls, and the other opaque instructions, say about memory.
#include "ad/lift/lift.h"
#include "ad/llvm/edit.h"
#include "ad/memory/memory.h"

LLVMValueRef ad_callee_of(const ir_inst *opaque) {
  if (!LLVMIsACallInst(opaque->origin) || LLVMIsAInlineAsm(LLVMGetCalledValue(opaque->origin))) return NULL;
  const ir_inst *callee = opaque->operands[opaque->count - 1];
  return callee->op == IR_CONSTANT ? LLVMIsAFunction(callee->origin) : NULL;
}

bool ad_is_allocation(const ir_inst *inst) {
  const ir_inst *call = inst->op == IR_RESULT ? inst->operands[0] : NULL;
  if (!call) return inst->op == IR_STACK || inst->op == IR_ARENA;
  return ad_calls_external(call, AD_ALLOCATE) || ad_calls_external(call, AD_REALLOCATE);
}

ir_inst *ad_size_of_allocation(ad_context *ad, const ir_inst *block) {
  ir_inst *first = block->operands[0];
  return block->op == IR_RESULT
             ? ir_resize(ad, ad_product_of(ad, first, first->external->size), ad->i64, false)
             : first;
}

bool ad_takes_pointers(const ir_inst *inst, unsigned count) {
  for (unsigned i = 0; i < count; i++)
    if (ir_is_pointer(inst->operands[i]->type)) return true;
  return false;
}

const ad_extension *ad_extension_of(const ad_context *ad, const ir_inst *inst) {
  static const ad_extension none = {0};
  const ad_extension *extension = inst->op == IR_OPAQUE ? map_get(&ad->memory->extensions, inst) : NULL;
  return extension ? extension : &none;
}

static void match(ad_context *ad, ir_inst *call, LLVMValueRef callee) {
  AD_EACH_EXTENSION (extension, ad)
    if (extension->match && (call->external = extension->match(ad, call, callee))) {
      map_put(ad->pool, &ad->memory->extensions, call, (void *)extension);
      return;
    }
}

static ad_opaque_kind classify(ad_context *ad, ir_inst *inst) {
  LLVMValueRef callee = ad_callee_of(inst), origin = inst->origin;
  if (LLVMIsAAtomicRMWInst(origin) || LLVMIsAAtomicCmpXchgInst(origin)) return AD_ATOMIC_UPDATE;
  if (!LLVMIsACallInst(origin) || LLVMIsAInlineAsm(LLVMGetCalledValue(origin)))
    return ad_takes_pointers(inst, inst->count) ? AD_CALLS_UNKNOWN : AD_COMPUTES;
  if (callee && LLVMGlobalGetValueType(callee) != LLVMGetCalledFunctionType(origin) &&
      (!LLVMIsDeclaration(callee) || map_get(&ad->rules, callee)))
    return AD_CALLS_UNKNOWN;
  inst->external = ad_row_within_inactive(ad, callee);
  if (!inst->external) match(ad, inst, callee);
  if (!callee) return AD_CALLS_POINTER;
  if (inst->external) return inst->external->kind == AD_UNKNOWN ? AD_CALLS_UNKNOWN : AD_CALLS_EXTERNAL;
  if (!LLVMIsDeclaration(callee)) {
    ad_lift_callee(ad, inst, false);
    return AD_CALLS_DEFINED;
  }

  const unsigned intrinsic = LLVMGetIntrinsicID(callee),
                 mask = LLVMLookupIntrinsicID("llvm.ptrmask", sizeof "llvm.ptrmask" - 1);
  return intrinsic && (intrinsic == mask || !ad_takes_pointers(inst, inst->count - 1)) ? AD_COMPUTES
                                                                                       : AD_CALLS_UNKNOWN;
}

static void constrain_defined(ad_context *ad, ir_inst *call) {
  const ir_function *callee = call->callee;
  ad_graph *g = &ad->memory->graph;
  const bool stopped = g->stops_activity;
  g->stops_activity |= ad_is_inactive(ad, callee);
  for (size_t i = 0; i < callee->parameters.count; i++)
    ad_flow(g, ad_slot_of(ad, call->operands[i]), ad_slot_of(ad, callee->parameters.at[i]));
  AD_EACH_RESULT(result, call) {
    g->at = result;
    ad_flow(g, ad_slot_of(ad, callee->body.last->operands[result->index]), ad_slot_of(ad, result));
  }
  g->stops_activity = stopped;
}

void ad_constrain_foreign_results(ad_context *ad, const ir_inst *call) {
  AD_EACH_RESULT(result, call)
  if (ad_slot_of(ad, result)->kinds & AD_HOLDS_POINTER && !ir_is_float(result->type))
    ad_set_flags(&ad->memory->graph, ad_ref_of(ad, result),
                 AD_FOREIGN | AD_MAY_LACK_SHADOW | AD_ESCAPES | AD_SHARED | AD_UNSTABLE);
}

void ad_constrain_unknown(ad_context *ad, ir_inst *call) {
  for (unsigned i = 0; i < call->count - (ad_callee_of(call) || call->kind == AD_CALLS_POINTER); i++) {
    if (!ir_is_pointer(call->operands[i]->type) || ir_is(call->operands[i], 0)) continue;
    const ad_ref ref = ad_ref_of(ad, call->operands[i]);
    ad_set_flags(&ad->memory->graph, ref, AD_EXPOSED | AD_ESCAPES | AD_SHARED);
    VEC_EACH (callback, ref.node->functions)
      if (!LLVMIsDeclaration(callback)) ad_lift(ad, callback);
  }
  ad_constrain_foreign_results(ad, call);
}

static void point_into(ad_context *ad, ad_slot *pointer, ir_inst *into) {
  ad_graph *g = &ad->memory->graph;
  ad_fold(g, ad_ref_of(ad, into), 1);
  ad_unify(g, ad_target(g, pointer), ad_ref_of(ad, into));
}

// The library keeps the block, and may hand out pointers to it, or to a buffer within its owner.
static void constrain_owner(ad_context *ad, ir_inst *owner) {
  ad_graph *g = &ad->memory->graph;
  ad_set_flags(g, ad_target(g, &ad_cell_of(ad, owner, ad->pointer)->slot),
               AD_FOREIGN | AD_MAY_LACK_SHADOW | AD_ESCAPES | AD_SHARED | AD_UNSTABLE | AD_WRITTEN);
}

void ad_constrain_by_row(ad_context *ad, ir_inst *call) {
  ad_graph *g = &ad->memory->graph;
  const ad_external *row = call->external;
  ir_inst *result =
      call->next && call->next->op == IR_RESULT && ir_is_pointer(call->next->type) ? call->next : NULL;
  bool found = false;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *argument = call->operands[i];
    if (!ir_is_pointer(argument->type) || ir_is(argument, 0)) continue;
    ad_set_flags(g, ad_ref_of(ad, argument), ad_may_write(row, i) ? AD_WRITTEN : AD_READ);
    VEC_EACH (cell, ad_ref_of(ad, argument).node->cells) // as through a Fortran descriptor
      if (cell->slot.target.node) ad_set_flags(g, cell->slot.target, AD_READ);
    if (ad_has_operand(row->owns_text, i)) constrain_owner(ad, argument);
    if (ad_has_operand(row->end_pointer, i)) {
      point_into(ad, &ad_cell_of(ad, argument, ad->pointer)->slot, call->operands[0]);
      ad_set_flags(g, ad_ref_of(ad, call->operands[0]), AD_MAY_LACK_SHADOW);
    }
    if (result && ad_has_operand(row->returns, i))
      ad_flow(g, ad_slot_of(ad, argument), ad_slot_of(ad, result));
    if (result && ad_has_operand(row->returns_into, i)) point_into(ad, ad_slot_of(ad, result), argument);
    found |= result && ad_has_operand(row->returns | row->returns_into, i);
  }
  if (!found) ad_constrain_foreign_results(ad, call);
}

static void constrain_external(ad_context *ad, ir_inst *call) {
  ad_graph *g = &ad->memory->graph;
  const ad_external_kind kind = call->external->kind;
  if (kind == AD_REFUSED) {
    AD_NOTE_REFUSAL(ad, call->origin, "it calls '%s': %s", value_name(ad_callee_of(call)),
                    call->external->refusal);
    call->kind = AD_CALLS_UNKNOWN;
    g->changed = true;
  }
  if (kind == AD_INACTIVE || kind == AD_NOTE_POINTERS) ad_constrain_by_row(ad, call);
  if (kind == AD_TRUSTED) ad_constrain_trusted(ad, call);
  if (kind != AD_ALLOCATE && kind != AD_REALLOCATE) return;
  const ad_ref block = ad_ref_of(ad, call->next);
  // The user's allocator may take its blocks back unseen, and hand them out again.
  ad_set_flags(g, block,
               AD_HEAP |
                   (map_get(&ad->rules, ad_callee_of(call)) ? AD_UNSTABLE | AD_SHARED | AD_ESCAPES : 0));
  if (kind == AD_ALLOCATE || ir_is(call->operands[0], 0)) return;
  ad_set_flags(g, block, AD_RESIZED);
  ad_unify(g, block, ad_ref_of(ad, call->operands[0]));
  ad_constrain_copy(ad, block, block, call->operands[call->count - 2], 8);
}

static void constrain_atomic(ad_context *ad, ir_inst *update) {
  ad_constrain_access(ad, update->operands[0], update->next, LLVMGetAlignment(update->origin), false);
  ad_constrain_access(ad, update->operands[0], update->operands[update->count - 1],
                      LLVMGetAlignment(update->origin), true);
}

// A slot with an active number, or a pointer to the caller's active memory. Null if it leads to neither.
static const ad_slot *reaches_activity(ad_context *ad, const ad_slot *slot, map *seen) {
  if (slot->active && slot->kinds & AD_FLOATS) return slot;
  const ad_node *node = ad_node_behind(slot);
  if (!node || map_get(seen, node)) return NULL;
  map_put(ad->pool, seen, node, seen);
  VEC_EACH (cell, node->cells) {
    const ad_slot *found = reaches_activity(ad, &cell->slot, seen);
    if (found) return found;
  }
  return node->flags & AD_DUAL ? slot : NULL;
}

const ad_cause *ad_cause_of(ad_context *ad, const ir_inst *value) {
  const ad_slot *slot = ad_known_slot(ad, value);
  if (slot) slot = reaches_activity(ad, slot, &(map){0});
  if (!slot || slot->cause) return slot ? slot->cause : NULL;
  return ad_new_cause(&ad->memory->graph, (ad_cause){.node = ad_node_behind(slot)});
}

bool ad_is_active(ad_context *ad, ir_inst *value) {
  return reaches_activity(ad, ad_slot_of(ad, value), &(map){0});
}

bool ad_is_active_variable(ad_context *ad, ir_inst *global) {
  return !ad_is_read_only(global->origin) && ad_is_active(ad, global);
}

// Whether a call through a pointer is likely to read one of the host's variables that holds active values.
// What returns an integer or a pointer is far more often a library's own virtual function.
static bool may_read_active_variable(ad_context *ad, const ir_inst *call) {
  LLVMTypeRef result = LLVMTypeOf(call->origin);
  if (ir_is_integer(result) || ir_is_pointer(result)) return false;
  VEC_EACH (global, ad->memory->globals)
    if (LLVMIsDeclaration(global->origin) && ad_is_active_variable(ad, global)) return true;
  return false;
}

bool ad_passes_activity(ad_context *ad, ir_inst *call) {
  map seen = {0};
  for (unsigned i = 0; i < call->count - (call->kind == AD_CALLS_POINTER); i++)
    if (reaches_activity(ad, ad_slot_of(ad, call->operands[i]), &seen)) return true;
  return call->kind == AD_CALLS_POINTER && may_read_active_variable(ad, call);
}

static void presume_outputs(ad_context *ad, ir_inst *call, const ad_cause *cause) {
  ad_graph *g = &ad->memory->graph;
  AD_EACH_RESULT(result, call)
  if (ir_is_float(result->type)) ad_activate(g, ad_slot_of(ad, result), (ad_cause){cause, .inst = result});
  for (unsigned i = 0; i < call->count; i++) {
    ad_slot *argument = ad_slot_of(ad, call->operands[i]);
    const ad_node *node = ad_node_behind(argument);
    ad_set_fact(g, &argument->useful, ir_is_float(call->operands[i]->type));
    if (!node || node->flags & AD_ORIGINS & ~(unsigned)(AD_STACK | AD_HEAP)) continue;
    VEC_EACH (cell, node->cells)
      if (cell->slot.kinds & AD_FLOATS && !cell->written)
        ad_activate(g, &cell->slot, (ad_cause){cause, .inst = call});
  }
}

// An unknown function that is given something active will be refused. Once it has a derivative its outputs
// will be active too, so they are taken for that now, and the refusals that wait behind it come to light.
bool ad_presume_results(ad_context *ad) {
  AD_WALK_RETURNING (call, ad) {
    if (!ir_calls(call, AD_CALLS_UNKNOWN) || prep_is_real(call->origin)) continue;
    const ad_cause *cause = NULL;
    for (unsigned i = 0; i < call->count && !cause; i++) cause = ad_cause_of(ad, call->operands[i]);
    if (cause) presume_outputs(ad, call, cause);
  }
  return ad->memory->graph.changed;
}

void ad_constrain_opaque(ad_context *ad, ir_inst *inst) {
  if (inst->kind == AD_UNCLASSIFIED) inst->kind = classify(ad, inst);
  switch (inst->kind) {
  case AD_CALLS_DEFINED: constrain_defined(ad, inst); break;
  case AD_CALLS_EXTERNAL: constrain_external(ad, inst); break;
  case AD_CALLS_POINTER: ad_constrain_through_pointer(ad, inst); break;
  case AD_CALLS_UNKNOWN: ad_constrain_unknown(ad, inst); break;
  case AD_ATOMIC_UPDATE: constrain_atomic(ad, inst); break;
  default:
    AD_EACH_RESULT(result, inst)
    for (unsigned i = 0; i < inst->count - (ad_callee_of(inst) != NULL); i++)
      ad_constrain_derived(ad, inst->operands[i], result);
  }
  const ad_extension *extension = ad_extension_of(ad, inst);
  if (extension->constrain) extension->constrain(ad, inst);
}
