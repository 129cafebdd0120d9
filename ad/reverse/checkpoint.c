#include "ad/reverse/checkpoint.h"

#include "ad/loops/nest.h"
#include "ad/memory/memory.h"
#include "base/abi/runtime.h"

// All that a step may read, and that may have changed by the time of the replay.
typedef struct {
  ir_list variables, blocks;
  map seen;
} state;

static bool is_new(ad_context *ad, state *s, const void *thing) {
  const bool known = map_get(&s->seen, thing);
  map_put(ad->pool, &s->seen, thing, s);
  return !known;
}

// These return the reason why the loop can't be checkpointed, or null.
static const char *add_buffers(ad_context *ad, const ir_inst *loop, state *s, const ir_inst *pointer) {
  const ad_node *node = ad_node_of(ad, pointer);
  if (!node) return "it moves pointers to active memory through memory; use indices instead";
  if (!is_new(ad, s, node)) return NULL;
  if (node->flags & AD_ESCAPES)
    return "it uses memory that changes and isn't the function's own, such as an argument; work on a local "
           "copy";
  if (node->flags & (AD_RESIZED | AD_ALLOCATED_IN_CALLEE))
    return "a buffer that it uses is reallocated, or allocated by a callee; allocate it once, before the "
           "loop";
  IR_WALK (block, &ad_root(ad)->body) {
    if (!ad_is_allocation(block) || ad_node_of(ad, block) != node) continue;
    if (block->position > loop->end) continue;
    if (block->position > loop->position || !ir_encloses(block->parent, loop->parent))
      return "a buffer that it uses is allocated in a loop or a branch; allocate it once, before the loop";
    VEC_PUSH(ad->pool, s->blocks, block);
  }
  return NULL;
}

static const char *add_state(ad_context *ad, const ir_inst *loop, state *s, const ir_inst *inst) {
  if (inst->flags & (IR_NO_RETURN | IR_NO_COMPANIONS) || (inst->op == IR_LOAD && inst->flags & IR_UNCHANGED))
    return NULL;
  // Only the variables of the loop's own phis are read before they are set.
  if ((inst->op == IR_GET || inst->op == IR_SET) && is_new(ad, s, inst->operands[0]) && inst->op == IR_GET)
    VEC_PUSH(ad->pool, s->variables, inst->operands[0]);
  if (inst->op == IR_STACK || inst->op == IR_ARENA)
    return "it allocates memory; allocate it once, before the loop";
  if (inst->op == IR_CALL || inst->op == IR_RUNTIME || (inst->flags & IR_SIDE_EFFECT && !inst->linear) ||
      (inst->op == IR_OPAQUE && (inst->kind != AD_COMPUTES || !ad_callee_of(inst))))
    return "it makes a call, or has an effect, that can't be repeated; move that out of the loop";
  if (!ir_count_addresses(inst)) return NULL;
  const char *reason = add_buffers(ad, loop, s, inst->operands[0]);
  return reason || inst->op != IR_COPY || inst->flags & IR_UNCHANGED
             ? reason
             : add_buffers(ad, loop, s, inst->operands[1]);
}

static const char *find_state(ad_context *ad, const ir_inst *loop, state *s) {
  if (ad->spec->mode != AD_REVERSE) return "only Reverse mode does that; use it, or raise the limit";
  if (!loop->count)
    return "its number of steps isn't known when it starts; count them first, or raise the limit";
  const char *reason = NULL;
  IR_WALK (inst, loop->regions[0])
    if (!reason) reason = add_state(ad, loop, s, inst);
  return reason;
}

bool ad_can_checkpoint(ad_context *ad, const ir_inst *loop) { return !find_state(ad, loop, &(state){0}); }

static void plan_within(ad_context *ad, const ir_region *region, const char **excuse) {
  IR_EACH (inst, region) {
    for (int i = 0; i < 2 && inst->op == IR_IF; i++) plan_within(ad, inst->regions[i], excuse);
    if (inst->op != IR_LOOP || inst->fusion || inst->region_flags & IR_ANY_ORDER || !ir_has_linear(inst))
      continue;
    const char *reason = find_state(ad, inst, &(state){0});
    if (!reason) inst->region_flags |= IR_CHECKPOINTED;
    // A loop with others inside is the likelier culprit.
    if (reason && (!*excuse || !ad_is_innermost(inst)))
      *excuse = ad_message(ad, inst->origin,
                           "the tape would pass its limit, and a loop can't be checkpointed: %s", reason);
  }
}

void ad_plan_checkpoints(ad_context *ad) {
  if (!ad->request->tape_limit) return;
  ir_function *root = ad_root(ad);
  const char *excuse = NULL;
  ir_number(root);
  plan_within(ad, &root->body, &excuse);
  if (!excuse)
    excuse =
        ad_message(ad, NULL,
                   "the tape would pass its limit; only the function's outermost loops are checkpointed, and "
                   "their state and one step must fit, so raise the limit");
  ir_before(ad, root->body.first);
  LLVMValueRef text = value_add_text(ad->module, excuse, "");
  ir_runtime(ad, "adjit_rt_limit", NULL,
             IR_OPERANDS(ir_i64(ad, (int64_t)ad->request->tape_limit), ir_constant(ad, text)));
}

static ir_inst *copy_bytes(ad_context *ad, ir_inst *to, ir_inst *from, ir_inst *bytes) {
  IR_EMIT(ad, IR_COPY, NULL, to, from, bytes)->alignment = 1;
  return to;
}

void ad_defer(ad_context *ad, ir_inst *loop) {
  state s = {0};
  ir_list values = {0}, copies = {0};
  find_state(ad, loop, &s);
  ir_before(ad, loop);
  VEC_EACH (variable, s.variables) VEC_PUSH(ad->pool, values, ir_get(ad, variable));
  VEC_EACH (block, s.blocks) {
    ir_inst *size = ad_size_of_allocation(ad, block),
            *bytes = ir_select(ad, ir_is_set(ad, block), size, ir_i64(ad, 0));
    VEC_PUSH(ad->pool, copies, copy_bytes(ad, IR_EMIT(ad, IR_ARENA, ad->pointer, bytes), block, bytes));
  }
  ad_copy_loop(ad, loop, ir_i64(ad, 0), loop->operands[0], false);
  ir_if(ad, ir_bool(ad, true))->region_flags = IR_DEFERRED;
  map own = {0}; // so nothing outside the loop looks at what it leaves in its variables
  IR_WALK (inst, loop->regions[0]) {
    if (inst->op != IR_GET && inst->op != IR_SET) continue;
    const ir_inst *variable = inst->operands[0];
    if (!map_get(&own, variable)) map_put(ad->pool, &own, variable, ir_variable(ad, variable->type));
    inst->operands[0] = map_get(&own, variable);
  }
  VEC_EACH_INDEXED (variable, i, s.variables) ir_set(ad, map_get(&own, variable), values.at[i]);
  VEC_EACH_INDEXED (copy, index, copies) copy_bytes(ad, s.blocks.at[index], copy, copy->operands[0]);
  ir_remove(loop);
  ir_insert(ad, loop);
}

// Returns the bytes that they take. With no block, that is all it does.
static int64_t move_variables(ad_context *ad, const state *s, ir_inst *block, bool save) {
  int64_t offset = 0;
  VEC_EACH (variable, s->variables) {
    if (block && save) ir_store(ad, ir_offset_by(ad, block, offset), ir_get(ad, variable), (ir_space){0});
    if (block && !save)
      ir_set(ad, variable, ir_load(ad, variable->type, ir_offset_by(ad, block, offset), (ir_space){0}));
    offset += ir_size(ad, variable->type);
  }
  return offset;
}

static void describe_buffer(ad_context *ad, ir_inst *table, size_t index, ir_inst *start, ir_inst *bytes) {
  const int64_t at = (int64_t)(index * sizeof(rt_buffer));
  ir_store(ad, ir_offset_by(ad, table, at + (int64_t)offsetof(rt_buffer, start)), start, (ir_space){0});
  ir_store(ad, ir_offset_by(ad, table, at + (int64_t)offsetof(rt_buffer, bytes)), bytes, (ir_space){0});
}

static ir_inst *start_schedule(ad_context *ad, const ir_inst *loop, const state *s, ir_inst *variables) {
  const int64_t count = (int64_t)s->blocks.count + 1;
  ir_inst *table = IR_EMIT(ad, IR_ARENA, ad->pointer, ir_i64(ad, count * (int64_t)sizeof(rt_buffer)));
  describe_buffer(ad, table, s->blocks.count, variables, ir_i64(ad, move_variables(ad, s, variables, true)));
  VEC_EACH_INDEXED (block, i, s->blocks)
    describe_buffer(ad, table, i, block, ad_size_of_allocation(ad, block));
  return ir_runtime(ad, "adjit_rt_checkpoints", ad->pointer,
                    IR_OPERANDS(table, ir_i64(ad, count), loop->operands[0]));
}

static ir_inst *field(ad_context *ad, ir_inst *segment, size_t offset) {
  return ir_load(ad, ad->i64, ir_offset_by(ad, segment, (int64_t)offset), (ir_space){0});
}

void ad_replay_from_checkpoints(ad_context *ad, ir_inst *loop) {
  const ir_cursor replay = ad->cursor;
  state s = {0};
  find_state(ad, loop, &s);
  ir_before(ad, loop);
  ir_inst *variables = IR_EMIT(ad, IR_ARENA, ad->pointer, ir_i64(ad, move_variables(ad, &s, NULL, false)));
  ir_inst *segment = start_schedule(ad, loop, &s, variables);
  ad_copy_loop(ad, loop, ir_i64(ad, 0), loop->operands[0], false);
  ir_remove(loop);

  ad->cursor = replay;
  ir_inst *schedule = ir_loop(ad, NULL);
  ir_runtime(ad, "adjit_rt_next_segment", NULL, 1, &segment);
  move_variables(ad, &s, variables, false);
  ir_inst *first = field(ad, segment, offsetof(rt_segment, first)),
          *count = field(ad, segment, offsetof(rt_segment, count));
  ir_inst *advance = ir_if(ad, ir_is_set(ad, count));
  ad_copy_loop(ad, loop, first, count, false);
  move_variables(ad, &s, variables, true);
  ir_after(ad, advance);
  ir_inst *step = ir_binary(ad, LLVMAdd, first, count);
  ir_inst *reverse = ir_if(ad, ir_is_set(ad, field(ad, segment, offsetof(rt_segment, reverses))));
  loop->operands[0] = ir_i64(ad, 1);
  ir_replace_within(loop->regions[0], ir_index(loop), step);
  ir_insert(ad, loop);
  ir_after(ad, reverse);
  IR_EMIT(ad, IR_CONTINUE, NULL, ir_is_set(ad, field(ad, segment, offsetof(rt_segment, more))));
  ir_after(ad, schedule);
}
