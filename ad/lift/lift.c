// Structures a function's control flow. A block with one way in is nested in the branch that leads to it. Any
// other follows its dominator, or the loop that it is an exit of, under a flag that the edges to it set. The
// flag goes untested where control can be heading nowhere else, which covers all code without gotos.
#include "ad/lift/lift.h"

#include "ad/indices/indices.h"
#include "ad/llvm/edit.h"

enum { MAX_DEPTH = 1000 };

typedef struct {
  cfg_blocks followers, exits;
  ir_inst *reached, *again; // variables: an edge to the block was taken; a back edge was
  bool nested, counted;
} placement;

typedef struct {
  ad_lifter lifter;
  ad_context *ad;
  placement *places;
  map variables; // of each phi
  ir_list results;
  size_t pending; // edges that have been emitted, and whose targets haven't
} structurer;

static placement *place_of(const structurer *s, const cfg_block *block) { return &s->places[block->order]; }

static void place_block(structurer *s, cfg_block *block) {
  placement *place = place_of(s, block);
  cfg_block *owner = block->dominator, *left = NULL;
  if (!owner) return;
  for (cfg_block *loop = owner->loop; loop && !cfg_in_loop(block, loop); loop = loop->outer) left = loop;
  place->nested = block->dead_end || (block->entries == 1 && !left);
  if (place->nested) return;
  place->reached = ir_variable(s->ad, s->ad->i1);
  cfg_blocks *list = left ? &place_of(s, left)->exits : &place_of(s, owner)->followers;
  VEC_PUSH(s->ad->pool, *list, block);
}

static ir_inst **variables_of(structurer *s, LLVMValueRef phi) {
  ir_inst **variables = (ir_inst **)map_get(&s->variables, phi);
  if (variables) return variables;
  ad_scalars scalars = ad_scalars_of(s->ad, LLVMTypeOf(phi));
  variables = POOL_ARRAY(s->ad->pool, ir_inst *, scalars.count);
  for (size_t i = 0; i < scalars.count; i++) variables[i] = ir_variable(s->ad, scalars.at[i].type);
  map_put(s->ad->pool, &s->variables, phi, (void *)variables);
  return variables;
}

#define EACH_PHI(phi, block)                                                                                 \
  for (LLVMValueRef phi = LLVMGetFirstInstruction((block)->llvm); LLVMIsAPHINode(phi);                       \
       phi = LLVMGetNextInstruction(phi))

static bool needs_variable(structurer *s, const cfg_block *block, LLVMValueRef phi) {
  return block->predecessors.count > 1 && !ad_is_induction(&s->lifter, block, phi);
}

// Leaving a float unset, rather than zero, keeps a path that can't be taken from looking like a sum's reset.
// But a masked load's path is taken, and a shortcut's general arm mustn't then find an earlier number.
static bool stays_unset(LLVMValueRef phi, LLVMValueRef incoming) {
  for (unsigned i = 0; LLVMIsPoison(incoming) && i < LLVMCountIncoming(phi); i++)
    if (LLVMIsALoadInst(LLVMGetIncomingValue(phi, i))) return false;
  return LLVMIsPoison(incoming) && ir_is_float(LLVMTypeOf(phi));
}

// Once a loop has left through its latch, its variables hold what its last iteration gave them.
static void set_phis(structurer *s, const cfg_block *from, const cfg_block *to, bool outlasts_loop) {
  EACH_PHI(phi, to) {
    LLVMValueRef incoming = prep_incoming(phi, from->llvm);
    if (!needs_variable(s, to, phi) || stays_unset(phi, incoming)) continue;
    ir_inst **variables = variables_of(s, phi), **values = ad_lift_value(&s->lifter, incoming);
    for (size_t i = 0, count = ad_count_scalars(LLVMTypeOf(phi)); i < count; i++) {
      ir_set(s->ad, variables[i], values[i]);
      if (outlasts_loop && values[i]->parent == s->ad->cursor.region &&
          !map_get(&s->lifter.spills, values[i]))
        map_put(s->ad->pool, &s->lifter.spills, values[i], variables[i]);
    }
  }
}

static void get_phis(structurer *s, const cfg_block *block) {
  ad_context *ad = s->ad;
  EACH_PHI(phi, block) {
    size_t count = ad_count_scalars(LLVMTypeOf(phi));
    ir_inst **values = POOL_ARRAY(ad->pool, ir_inst *, count);
    ad->origin = phi;
    if (needs_variable(s, block, phi))
      for (size_t i = 0; i < count; i++) values[i] = ir_get(ad, variables_of(s, phi)[i]);
    else if (block->predecessors.count == 1)
      values = ad_lift_value(&s->lifter, LLVMGetIncomingValue(phi, 0));
    else
      values[0] = ad_lift_induction(&s->lifter, block, phi, ad->cursor.region->first);
    map_put(ad->pool, &s->lifter.values, phi, (void *)values);
  }
}

static void emit_from(structurer *s, cfg_block *block);

// Returns the target if it belongs right here.
static cfg_block *take_edge(structurer *s, const cfg_block *from, cfg_block *to) {
  const placement *place = place_of(s, to);
  bool back = to->order <= from->order;
  set_phis(s, from, to, false);
  if (place->nested && !back) return to;
  ir_set(s->ad, back ? place->again : place->reached, ir_bool(s->ad, true));
  s->pending++;
  return NULL;
}

static bool is_only_exit(const cfg_block *block, const cfg_block *header) {
  if (!header || header->latch != block || header->exits != 1 || !block->successors[1]) return false;
  const cfg_block *other = block->successors[block->successors[0] == header];
  return block->loop == header && !other->dead_end && !cfg_in_loop(other, header);
}

static cfg_block *emit_branch(structurer *s, const cfg_block *block, LLVMValueRef branch) {
  ad_context *ad = s->ad;
  if (!block->successors[1]) return take_edge(s, block, block->successors[0]);
  ir_inst *condition = *ad_lift_value(&s->lifter, LLVMGetCondition(branch));
  if (is_only_exit(block, block->loop)) { // `emit_loop` takes the way out
    const placement *loop = place_of(s, block->loop);
    set_phis(s, block, block->loop, true);
    if (!loop->counted)
      ir_set(ad, loop->again, block->successors[0] == block->loop ? condition : ir_not(ad, condition));
    s->pending++;
    return NULL;
  }
  ir_inst *choice = ir_if(ad, condition);
  int onward = block->successors[0]->dead_end ? 1 : block->successors[1]->dead_end ? 0 : -1;
  for (int side = 0; side < 2; side++) {
    ir_at_end(ad, choice->regions[side]);
    if (side != onward) emit_from(s, take_edge(s, block, block->successors[side]));
  }
  ir_after(ad, choice);
  return onward < 0 ? NULL : take_edge(s, block, block->successors[onward]);
}

static cfg_block *emit_terminator(structurer *s, const cfg_block *block, LLVMValueRef terminator) {
  s->ad->origin = terminator;
  if (block->successors[0]) return emit_branch(s, block, terminator);
  if (!block->returns) {
    ir_emit(s->ad, IR_FAIL, NULL, 0, NULL);
    return NULL;
  }
  ir_inst **values = s->results.count ? ad_lift_value(&s->lifter, LLVMGetOperand(terminator, 0)) : NULL;
  for (size_t i = 0; i < s->results.count; i++) ir_set(s->ad, s->results.at[i], values[i]);
  s->pending++;
  return NULL;
}

static void clear_flags(structurer *s, const cfg_blocks *blocks) {
  VEC_EACH (block, *blocks) ir_set(s->ad, place_of(s, block)->reached, ir_bool(s->ad, false));
}

// Emits `next` and the blocks that follow it. Returns the last one instead, if that needs no test.
static cfg_block *emit_followers(structurer *s, cfg_block *next, const cfg_blocks *blocks,
                                 size_t pending_before) {
  VEC_EACH (block, *blocks) {
    emit_from(s, next);
    bool certain = s->pending - pending_before == block->entries;
    s->pending -= block->entries;
    next = certain ? block : NULL;
    if (certain) continue;
    ir_inst *test = ir_if(s->ad, ir_get(s->ad, place_of(s, block)->reached));
    emit_from(s, block);
    ir_after(s->ad, test);
  }
  return next;
}

static cfg_block *emit_block(structurer *s, const cfg_block *block) {
  const placement *place = place_of(s, block);
  const size_t pending = s->pending;
  ir_region *region = s->ad->cursor.region;
  const ir_inst *last = region->last;
  LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block->llvm);
  get_phis(s, block);
  for (LLVMValueRef inst = LLVMGetFirstInstruction(block->llvm); inst != terminator;
       inst = LLVMGetNextInstruction(inst))
    if (!LLVMIsAPHINode(inst)) ad_lift_instruction(&s->lifter, inst);
  for (ir_inst *inst = region->last; !block->returns && inst != last; inst = inst->previous)
    if (ir_traits(inst) & IR_EFFECT) inst->flags |= IR_NO_RETURN;
  clear_flags(s, &place->followers);
  return emit_followers(s, emit_terminator(s, block, terminator), &place->followers, pending);
}

static cfg_block *emit_loop(structurer *s, cfg_block *header) {
  ad_context *ad = s->ad;
  placement *place = place_of(s, header);
  const size_t pending = s->pending;
  const cfg_block *latch = header->latch && is_only_exit(header->latch, header) ? header->latch : NULL;
  clear_flags(s, &place->exits);
  ir_inst *count = latch ? ad_lift_trip_count(&s->lifter, header) : NULL, *loop = ir_loop(ad, count);
  loop->origin = LLVMGetBasicBlockTerminator(header->llvm);
  place->counted = count != NULL;
  place->again = ir_variable(ad, ad->i1);
  ir_set(ad, place->again, ir_bool(ad, false));
  emit_from(s, emit_block(s, header));
  if (!count) IR_EMIT(ad, IR_CONTINUE, NULL, ir_get(ad, place->again));
  ir_after(ad, loop);
  s->pending -= header->predecessors.count - header->entries;
  if (latch) take_edge(s, latch, latch->successors[latch->successors[0] == header]);
  return emit_followers(s, NULL, &place->exits, pending);
}

static void emit_from(structurer *s, cfg_block *block) {
  if (s->ad->cursor.region->depth > MAX_DEPTH)
    pool_fail(s->ad->pool, ADJIT_LIMIT, "%s",
              ad_message(s->ad, s->ad->origin,
                         "branches and loops nest more than %d deep; split the function", MAX_DEPTH));
  while (block) block = block->loop == block ? emit_loop(s, block) : emit_block(s, block);
}

static void lift_signature(structurer *s, ir_function *function) {
  ad_context *ad = s->ad;
  for (LLVMValueRef parameter = LLVMGetFirstParam(function->origin); parameter;
       parameter = LLVMGetNextParam(parameter)) {
    ad_scalars scalars = ad_scalars_of(ad, LLVMTypeOf(parameter));
    ir_inst **values = POOL_ARRAY(ad->pool, ir_inst *, scalars.count);
    for (size_t i = 0; i < scalars.count; i++) values[i] = ir_parameter(ad, function, scalars.at[i].type);
    map_put(ad->pool, &s->lifter.values, parameter, (void *)values);
  }
  ad_scalars results = ad_scalars_of(ad, LLVMGetReturnType(LLVMGlobalGetValueType(function->origin)));
  VEC_EACH (result, results) VEC_PUSH(ad->pool, s->results, ir_variable(ad, result.type));
}

static cfg_graph read_control_flow(ad_context *ad, LLVMValueRef function) {
  const cfg_graph cfg = cfg_read(ad->pool, function);
  VEC_EACH (block, cfg.blocks) {
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block->llvm);
    const LLVMOpcode opcode = LLVMGetInstructionOpcode(end);
    if (opcode != LLVMBr && opcode != LLVMRet && opcode != LLVMUnreachable)
      AD_REFUSE(ad, end, "this kind of jump, such as `asm goto`, isn't supported; write it in plain code");
  }
  if (cfg.irreducible)
    AD_REFUSE(ad, LLVMGetBasicBlockTerminator(cfg.irreducible->llvm),
              "a loop with several entries could not be untangled; enter it only at its top");
  cfg_follow_paths(ad->pool, &cfg);
  return cfg;
}

ir_function *ad_lift(ad_context *ad, LLVMValueRef origin) {
  ir_function *function = map_get(&ad->lifted, origin);
  if (function) return function;
  function = POOL_NEW(ad->pool, ir_function);
  function->origin = origin;
  map_put(ad->pool, &ad->lifted, origin, function);
  VEC_PUSH(ad->pool, ad->functions, function);

  structurer s = {.ad = ad, .lifter = {.ad = ad, .cfg = read_control_flow(ad, origin)}};
  s.places = POOL_ARRAY(ad->pool, placement, s.lifter.cfg.blocks.count);
  VEC_EACH (block, s.lifter.cfg.blocks) place_block(&s, block);
  ad->origin = NULL;
  ir_at_end(ad, &function->body);
  lift_signature(&s, function);
  emit_from(&s, s.lifter.cfg.blocks.at[0]);
  for (size_t i = 0; i < s.results.count; i++) s.results.at[i] = ir_get(ad, s.results.at[i]);
  ir_emit(ad, IR_RETURN, NULL, s.results.count, s.results.at);
  ad_stop_roundings(ad, function);
  ad_straighten_indices(ad, function);
  return function;
}

void ad_lift_root(ad_context *ad) {
  ad->reads_errno =
      LLVMGetNamedFunction(ad->module, "__errno_location") || LLVMGetNamedGlobal(ad->module, "signgam");
  ad_lift(ad, ad->source);
  LLVMSetLinkage(ad->source, LLVMInternalLinkage);
}
