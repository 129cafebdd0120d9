// What keeps a loop from being checkpointed: a step that can't be repeated, or a change to its memory that
// can't be undone.
#include "ad/checkpoints/checkpoints.h"

#include "ad/llvm/edit.h"
#include "base/llvm/attributes.h"

#include <string.h>

static const char *callee_name(const ir_inst *inst) {
  if (inst->op == IR_RUNTIME || inst->op == IR_T_CALL) return inst->text;
  return inst->op == IR_OPAQUE && ad_callee_of(inst) ? value_name(ad_callee_of(inst)) : "";
}

bool ad_calls_prefixed(const ir_inst *inst, const char *prefixes) {
  return prep_starts_with_any(callee_name(inst), prefixes);
}

static const void *owner_of(const ad_context *ad, const ir_inst *access, unsigned operand) {
  const ad_node *node = ad_node_of(ad, access->operands[operand]);
  return node ? ad_space_of(ad, node, false).owner : access->space.owner;
}

static void add_operand(ad_context *ad, ad_used_memory *used, const ir_inst *inst, unsigned i, bool reads) {
  ad_node *node = ad_node_of(ad, inst->operands[i]);
  const void *owner = owner_of(ad, inst, i);
  const ir_inst *base = ir_base(inst->operands[i]);
  used->is_unknown |= !owner && ir_count_addresses(inst) && !ad_is_allocation(base);
  if (owner) map_put(ad->pool, &used->spaces, owner, used);
  if (!node) return;
  if (!map_get(&used->nodes, node)) VEC_PUSH(ad->pool, used->list, node);
  map_put(ad->pool, &used->nodes, node, node);
  if (inst->op != IR_LOAD || inst->alignment < ir_store_size(ad, inst->type))
    map_put(ad->pool, &used->handled, node, node);
  used->writes_shared |= node->flags & AD_SHARED && inst->op != IR_LOAD && (inst->op != IR_COPY || !i);
  if (reads) map_put(ad->pool, &used->loaded, node, node);
}

void ad_add_used_memory(ad_context *ad, ad_used_memory *used, ir_inst *inst) {
  for (unsigned i = 0; i < ir_count_addresses(inst); i++)
    add_operand(ad, used, inst, i, inst->op == IR_LOAD || i);
  const bool is_repeated =
      ad_is_external_call(inst) ? !ad_is_made_once(inst) : ir_calls(inst, AD_ATOMIC_UPDATE);
  for (unsigned i = 0; is_repeated && i + 1 < inst->count; i++) {
    const ad_node *node = ir_is_pointer(inst->operands[i]->type) ? ad_node_of(ad, inst->operands[i]) : NULL;
    if (!node) continue;
    add_operand(ad, used, inst, i, true);
    VEC_EACH (cell, node->cells) // as through a Fortran descriptor
      if (cell->slot.target.node)
        map_put(ad->pool, &used->spaces, ad_space_of(ad, ad_node_behind(&cell->slot), false).owner, used);
  }
}

// The caller of a record may change or free these before the replay. Variables are saved whole instead.
bool ad_is_at_callers_mercy(const ad_context *ad, const ad_node *node) {
  const bool is_librarys =
      node->flags & AD_UNSTABLE && !node->name && !(node->flags & (AD_DUAL | AD_BEHIND_GLOBAL));
  if (!ad_is_split(ad) || !(node->flags & AD_ESCAPES) || is_librarys) return false;
  return node->flags & (ad->request->inputs_unchanged ? AD_BEHIND_GLOBAL
                                                      : AD_BEHIND_GLOBAL | AD_DUAL | AD_FOREIGN | AD_HEAP);
}

bool ad_may_be_used(const ad_context *ad, const ad_used_memory *used, const ir_inst *access,
                    unsigned operand) {
  const ad_node *node = ad_node_of(ad, access->operands[operand]);
  const void *owner = owner_of(ad, access, operand);
  if (node ? ad_is_at_callers_mercy(ad, node)
           : owner == ad && ad_is_split(ad) && !ad->request->inputs_unchanged)
    return false;
  return owner ? used->is_unknown || map_get(&used->spaces, owner) : ir_effects(access) & IR_BULK;
}

bool ad_has_mixed_memory(const ad_context *ad, unsigned flag) {
  VEC_EACH (node, ad->memory->graph.nodes)
    if (!node->merged.node && node->flags & AD_MIXED && node->flags & flag) return true;
  return false;
}

const char *ad_obstacle_in_memory(ad_context *ad, const ad_used_memory *used) {
  VEC_EACH (node, used->list) {
    if (ad_is_at_callers_mercy(ad, node) && (used->writes_shared || map_get(&used->handled, node)))
      return node->flags & AD_BEHIND_GLOBAL
                 ? "it follows a variable's pointer, whose memory may change between record and replay; use "
                   "Reverse mode"
                 : "it works in the caller's memory, which may change between record and replay; use Reverse "
                   "mode, or promise that inputs stay unchanged";
  }
  VEC_EACH (global, ad->memory->globals)
    if (ad_is_split(ad) && LLVMIsThreadLocal(global->origin) && map_get(&used->nodes, ad_node_of(ad, global)))
      return "it uses a thread's own variable, and another thread may replay it; use Reverse mode";
  VEC_EACH (node, ad->memory->graph.nodes) {
    if (node->merged.node) continue;
    if (node->flags & AD_MIXED && ad->level)
      return "in a higher derivative, the same bytes may hold a pointer or an active number; keep the two "
             "apart";
    if (node->flags & AD_SHADOWED && node->flags & AD_BY_ADDRESS && ad_is_split(ad))
      return "shadows are found by address, which lasts for one call; use Reverse mode";
  }
  return NULL;
}

static const char *blame(ad_context *ad, const ir_inst *call, const char *what) {
  const char *name = callee_name(call);
  return *name ? pool_format(ad->pool, "'%s' %s", name, what)
               : pool_format(ad->pool, "a call through a pointer %s", what);
}

static bool leads_to_used(const ad_used_memory *used, const ad_node *node) {
  VEC_EACH (cell, node->cells)
    if (cell->slot.target.node && map_get(&used->loaded, ad_node_behind(&cell->slot))) return true;
  VEC_EACH (function, node->functions)
    if (!LLVMIsDeclaration(function)) return true;
  return false;
}

// A function without IR may have kept a pointer that an earlier one was given.
static bool may_reach_exposed(ad_context *ad, const ad_used_memory *used, const ir_inst *call) {
  VEC_EACH (node, used->list) {
    bool is_hidden = node->flags & AD_EXPOSED && map_get(&used->loaded, node) &&
                     node->flags & (AD_HEAP | AD_GLOBAL | AD_DUAL);
    for (unsigned i = 0; is_hidden && i + 1 < call->count; i++)
      is_hidden = ad_node_of(ad, call->operands[i]) != node;
    if (is_hidden) return true;
  }
  return false;
}

static const char *obstacle_in_writes(ad_context *ad, const ad_used_memory *used, ir_inst *call,
                                      bool is_repeated) {
  const bool is_unknown = ad_is_unknown_call(call);
  bool is_unseen = is_unknown && may_reach_exposed(ad, used, call);
  is_unseen |= is_unknown && ad_callee_of(call) && value_has_body(ad_callee_of(call));
  for (unsigned i = 0; i + 1 < call->count; i++) {
    const ad_node *node = ir_is_pointer(call->operands[i]->type) ? ad_node_of(ad, call->operands[i]) : NULL;
    if (!node) continue;
    const bool owns =
        !is_repeated && call->kind == AD_CALLS_EXTERNAL && ad_has_operand(call->external->owns_text, i);
    is_unseen |= (is_unknown || owns) && leads_to_used(used, node);
    is_unseen |=
        ad_extent_written(ad, call, i) == AD_UNBOUNDED && (is_repeated || map_get(&used->nodes, node));
  }
  return is_unseen ? blame(ad, call,
                           "may change memory that the loop uses, and nothing shows which bytes; give it a "
                           "local variable to write to, or add its IR to the program")
                   : NULL;
}

// The library keeps memory for these, or writes it in a later call.
static bool has_hidden_state(const ir_inst *call) {
  const char *name = callee_name(call);
  const ad_external *row = call->kind == AD_CALLS_POINTER ? NULL : call->external;
  if (strstr(name, "stringstream") || strstr(name, "stringbuf")) return true;
  return row && row->kind != AD_TRUSTED && !ad_begins_internal_io(call) && ad_is_made_once(call) &&
         (row->owns_text || row->keeps.medium || row->keeps_pointers ||
          (row->opens.medium && row->opens.medium < RT_DESCRIPTOR && (row->opens.at || row->opens.count)));
}

static bool is_pure_rule(const ir_inst *thunk) {
  LLVMValueRef call = thunk->origin, callee = LLVMIsACallInst(call) ? LLVMGetCalledValue(call) : NULL;
  bool is_pure = callee && LLVMIsAFunction(callee) &&
                 (attribute_text(callee, AD_PURE_BY_RULE) || attribute_never_writes(callee));
  for (unsigned i = 0; is_pure && i < LLVMGetNumArgOperands(call); i++)
    is_pure = !ir_is_pointer(LLVMTypeOf(LLVMGetOperand(call, i)));
  return is_pure;
}

static const char *obstacle_in_runtime(const ir_inst *call) {
  if (call->flags & IR_MAY_THROW)
    return is_pure_rule(call) ? NULL
                              : "it calls a callback, or a custom rule that takes pointers or isn't declared "
                                "pure; let adjit differentiate that function's IR";
  if (ad_calls_prefixed(call, "adjit_exception_take"))
    return "it catches a library's exception; catch that outside the function";
  if (ad_calls_prefixed(call, "adjit_rt_note_kind adjit_rt_undo_copy"))
    return "it copies active bytes of no known type; copy them through their own type";
  return NULL;
}

const char *ad_obstacle_in_step(ad_context *ad, const ad_used_memory *used, ir_inst *inst) {
  const ad_external *heap = ad_heap_row_of(ad, inst);
  const ad_node *read = inst->op == IR_LOAD ? ad_node_of(ad, inst->operands[0]) : NULL;
  if (read && read->flags & AD_ESCAPES && inst->flags & IR_SIDE_EFFECT && LLVMGetVolatile(inst->origin))
    return "it reads volatile memory, which may differ when a step is repeated; read that in a function "
           "without IR";
  if (ad->level && (inst->op == IR_ARENA ? ad_known_slot(ad, inst) != NULL
                                         : inst->op == IR_OPAQUE && ad_calls_prefixed(inst, "adjit_rt_") &&
                                               !ad_calls_prefixed(inst, "adjit_rt_team_")))
    return "it keeps a tape for an inner derivative; make that one Forward";
  if (heap && (!heap->names || (heap->kind == AD_REALLOCATE && heap->old_size)))
    return blame(ad, inst, "manages memory in a way that can't be repeated; allocate before the loop");
  if (!(ir_effects(inst) & IR_CALLS) || heap) return NULL;
  const char *obstacle = obstacle_in_runtime(inst);
  if (obstacle || !ad_is_external_call(inst)) return obstacle;
  if (has_hidden_state(inst) && !ad_knows_outputs(ad, inst))
    return blame(ad, inst,
                 "keeps memory for a later call; make text with snprintf or std::string, or move the call "
                 "out of the loop");
  return obstacle_in_writes(ad, used, inst, !ad_is_made_once(inst));
}

const char *ad_obstacle_after_step(ad_context *ad, const ad_used_memory *used, ir_inst *inst) {
  const ad_external *heap = ad_heap_row_of(ad, inst);
  const bool is_rule = inst->op == IR_RUNTIME && inst->flags & IR_MAY_THROW;
  const bool frees_unseen =
      heap && heap->kind != AD_ALLOCATE && (!heap->names || (heap->kind == AD_REALLOCATE && heap->old_size));
  for (unsigned i = 0; (is_rule || frees_unseen) && i < inst->count; i++) {
    const ad_node *node = ir_is_pointer(inst->operands[i]->type) ? ad_node_of(ad, inst->operands[i]) : NULL;
    if (node && (map_get(&used->nodes, node) || leads_to_used(used, node)))
      return "a custom rule or an allocator may change its memory afterwards; give that a copy";
  }
  return ad_is_external_call(inst) && !heap ? obstacle_in_writes(ad, used, inst, false) : NULL;
}
