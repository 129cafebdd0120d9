// Has each store tell the runtime which bytes it is about to overwrite. That is done ahead of its loops if
// they are sure to make it at affine addresses. Any other store in a loop first looks whether it falls within
// the range that the runtime last named as saved. In split mode, a step's loads from the caller's memory look
// in the same way for its copy.
#include "ad/checkpoints/checkpoints.h"

#include "ad/loops/ranges.h"
#include "base/abi/checkpoints.h"

enum { MOST_STRIDES = 2 };

typedef struct {
  ad_checkpoints *c;
  ir_notes exits, snapshots; // the loops that may be left early, and those in which a snapshot may be taken
  VEC(ad_access) nests;
} reporter;

static ir_inst *flags_for(ad_checkpoints *c, const ir_inst *pointer, ir_space space) {
  ad_context *ad = c->ad;
  const ad_node *node = space.shadow ? NULL : ad_node_of(ad, pointer);
  if (node) space = ad_space_of(ad, node, false);
  if (space.owner) map_put(ad->pool, &c->saved[space.shadow], space.owner, c);
  c->saves_unknown |= !space.owner;
  if (space.shadow && space.owner && space.owner == ad && c->has_mixed_seeds)
    return ir_integer(ad, ad->i32, RT_CALLERS | RT_AMONG_ADJOINTS);
  return ir_integer(ad, ad->i32, node && !(node->flags & AD_ESCAPES) ? RT_PADDED : RT_CALLERS);
}

ir_inst *ad_saving_flags(ad_checkpoints *c, const ir_inst *pointer) {
  return flags_for(c, pointer, (ir_space){0});
}

static bool is_atomic_update(const ir_inst *inst) {
  return inst->op == IR_OPAQUE &&
         (LLVMIsAAtomicRMWInst(inst->origin) || LLVMIsAAtomicCmpXchgInst(inst->origin));
}

// A block needs no saving until the first snapshot after its allocation.
static bool needs_saving(const ad_checkpoints *c, const ir_function *function, const ir_inst *write) {
  if (!ad_follows_a_snapshot(c, write) || (!ir_writes_primal(write) && !is_atomic_update(write)))
    return false;
  const ir_inst *base = ir_base(write->operands[0]);
  const bool is_local = base->op == IR_STACK || base->op == IR_ARENA;
  if (is_local && (base->flags & IR_REUSABLE_SLOT || write->previous == base)) return false;
  if ((is_local || map_get(&c->new_blocks, base)) && !map_get(&c->holders, function)) return false;
  return ir_note(&c->in_step, write) || ad_may_be_used(c->ad, &c->used, write, 0);
}

static void mark_loops_around(ir_notes *notes, const ir_inst *inst) {
  for (ir_inst *loop = ir_enclosing_loop(inst); loop && !ir_note(notes, loop); loop = ir_enclosing_loop(loop))
    ir_set_note(notes, loop, loop);
}

static void note_calls(reporter *r, const ir_inst *inst) {
  if (inst->op == IR_FAIL || (ir_effects(inst) & IR_CALLS && !inst->linear && !ir_calls(inst, AD_COMPUTES)))
    mark_loops_around(&r->exits, inst);
  if (ad_calls_prefixed(inst, "adjit_rt_loop_run") ||
      (inst->op == IR_CALL && map_get(&r->c->holders, inst->callee)))
    mark_loops_around(&r->snapshots, inst);
}

static bool can_report_ahead(const reporter *r, ir_inst *store, const ir_inst *nest, ad_access *a) {
  const ad_ahead ahead = {.loop = nest};
  unsigned strides = 0;
  if (ir_note(&r->exits, nest) || !ad_match_access(r->c->ad, store, nest, a) || !ad_has_range(&ahead, a))
    return false;
  for (const ir_inst *around = store; around != nest;) {
    around = around->parent->owner;
    if (around->op == IR_IF && !ad_is_invariant(&ahead, around->operands[0])) return false;
    strides += around->op == IR_LOOP && ad_moves_with(&a->address, around);
  }
  return strides <= MOST_STRIDES;
}

// The members of an array's structs become one store.
static bool add_to_nest(reporter *r, ir_inst *store) {
  ad_access best = {0}, a;
  for (const ir_inst *nest = ir_enclosing_loop(store); nest && can_report_ahead(r, store, nest, &a);
       nest = ir_enclosing_loop(nest))
    best = a;
  if (!best.inst) return false;
  for (size_t i = r->nests.count; i > 0 && r->nests.at[i - 1].inst->parent == store->parent; i--) {
    ad_access *other = &r->nests.at[i - 1];
    const int64_t distance = best.address.constant - other->address.constant;
    if (other->nest != best.nest || other->inst->space.shadow != store->space.shadow ||
        !ad_differ_by_constant(&other->address, &best.address) || distance > other->size ||
        -distance > best.size)
      continue;
    if (distance < 0) other->inst = store;
    ad_widen_access(other, &best);
    return true;
  }
  VEC_PUSH(r->c->ad->pool, r->nests, best);
  return true;
}

// Repeats the branches on the way to the region, and has each loop's index be 0.
static void enter_first_iteration(ad_context *ad, ad_ahead *ahead, const ir_region *region) {
  const ir_inst *owner = region->owner;
  if (owner != ahead->loop) enter_first_iteration(ad, ahead, owner->parent);
  if (owner->op == IR_LOOP) map_put(ad->pool, &ahead->copies, ir_index(owner), ir_i64(ad, 0));
  if (owner->op == IR_IF)
    ir_at_end(ad,
              ir_if(ad, ad_emit_ahead(ad, ahead, owner->operands[0]))->regions[region == owner->regions[1]]);
}

static void report_ahead(ad_checkpoints *c, const ad_access *a) {
  ad_context *ad = c->ad;
  ad_ahead ahead = {.loop = a->nest};
  ir_inst *store = a->inst, *one = ir_i64(ad, 1), *zero = ir_i64(ad, 0);
  ad->origin = store->origin;
  ir_before(ad, (ir_inst *)a->nest);
  enter_first_iteration(ad, &ahead, store->parent);
  ir_inst *operands[] = {ad_emit_ahead(ad, &ahead, store->operands[0]),
                         ir_i64(ad, a->size),
                         flags_for(c, store->operands[0], store->space),
                         one,
                         zero,
                         one,
                         zero},
          **next = &operands[3];
  for (const ir_inst *loop = store; loop != a->nest;) {
    loop = ir_enclosing_loop(loop);
    if (!ad_moves_with(&a->address, loop)) continue;
    *next++ = ad_emit_ahead(ad, &ahead, loop->operands[0]);
    *next++ = ad_emit_stride(ad, &ahead, &a->address, loop);
  }
  ir_runtime(ad, "adjit_rt_save_nest", NULL, COUNT_OF(operands), operands);
}

// A window in variables, which is empty as the loop starts.
typedef struct {
  ir_inst *low, *length, *answer;
} window;

// Leaves the cursor in a branch for the addresses outside it.
static window open_window(ad_context *ad, ir_inst *access, ir_inst *loop) {
  window w = {ir_variable(ad, ad->i64), ir_variable(ad, ad->i64), NULL};
  ir_before(ad, loop);
  ir_set(ad, w.low, ir_i64(ad, 0));
  ir_set(ad, w.length, ir_i64(ad, 0));
  ir_before(ad, access);
  ir_inst *offset = ir_binary(ad, LLVMSub, ir_bits(ad, access->operands[0]), ir_get(ad, w.low));
  ir_if(ad, ir_compare(ad, LLVMIntUGE, offset, ir_get(ad, w.length)));
  w.answer = ir_scratch(ad, sizeof(rt_window), _Alignof(rt_window));
  return w;
}

static void take_answer(ad_context *ad, const window *w, ir_inst *variable, size_t offset) {
  ir_set(ad, variable, ir_load(ad, ad->i64, ir_offset_by(ad, w->answer, (int64_t)offset), (ir_space){0}));
}

static void move_window(ad_context *ad, const window *w) {
  take_answer(ad, w, w->low, offsetof(rt_window, low));
  take_answer(ad, w, w->length, offsetof(rt_window, length));
}

// The outermost one in which no snapshot is taken, or else the access itself.
static ir_inst *loop_for_window(const reporter *r, ir_inst *access) {
  ir_inst *loop = access;
  for (ir_inst *outer = access; (outer = ir_enclosing_loop(outer)) && !ir_note(&r->snapshots, outer);)
    loop = outer;
  return loop;
}

static void report_in_place(reporter *r, ir_inst *write) {
  ad_context *ad = r->c->ad;
  const bool is_bulk = ir_effects(write) & IR_BULK;
  ir_inst *address = write->operands[0], *last = write->operands[write->count - 1],
          *loop = loop_for_window(r, write);
  ir_inst *bytes = is_bulk ? last : ir_i64(ad, ir_store_size(ad, last->type)),
          *flags = flags_for(r->c, address, write->space);
  ad->origin = write->origin;
  ir_before(ad, write);
  if (loop == write || is_bulk) {
    ir_runtime(ad, "adjit_rt_save", NULL, IR_OPERANDS(address, bytes, flags));
    return;
  }
  const window w = open_window(ad, write, loop);
  ir_runtime(ad, "adjit_rt_save_near", NULL, IR_OPERANDS(address, bytes, flags, w.answer));
  move_window(ad, &w);
}

static bool reads_input(const ad_checkpoints *c, const ir_inst *inst) {
  const ad_node *node =
      inst->op == IR_LOAD && ir_note(&c->in_step, inst) ? ad_node_of(c->ad, inst->operands[0]) : NULL;
  return node && ad_is_at_callers_mercy(c->ad, node);
}

static void redirect(reporter *r, ir_inst *load) {
  ad_context *ad = r->c->ad;
  ir_inst *address = load->operands[0], *shift = ir_variable(ad, ad->i64);
  ad->origin = load->origin;
  const window w = open_window(ad, load, loop_for_window(r, load));
  ir_runtime(ad, "adjit_rt_input_near", NULL, IR_OPERANDS(address, w.answer));
  move_window(ad, &w);
  take_answer(ad, &w, shift, offsetof(rt_window, shift));
  ir_before(ad, load);
  load->operands[0] =
      ir_cast(ad, LLVMIntToPtr, ir_binary(ad, LLVMAdd, ir_bits(ad, address), ir_get(ad, shift)), ad->pointer);
  ad_set_slot(ad, load->operands[0], ad_known_slot(ad, address));
}

static void report_function(reporter *r, const ir_function *function) {
  ir_list writes = {0}, inputs = {0};
  IR_WALK (inst, &function->body) {
    note_calls(r, inst);
    if (needs_saving(r->c, function, inst)) VEC_PUSH(r->c->ad->pool, writes, inst);
    if (reads_input(r->c, inst)) VEC_PUSH(r->c->ad->pool, inputs, inst);
  }
  VEC_EACH (write, writes)
    if (write->op != IR_STORE || !add_to_nest(r, write)) report_in_place(r, write);
  VEC_EACH (load, inputs) redirect(r, load);
}

// Going back must never write where a local variable has been.
static void report_local(ad_checkpoints *c, ir_inst *block) {
  ad_context *ad = c->ad;
  const ad_node *node = ad_node_of(ad, block);
  const bool is_filled = block->next->op == IR_FILL && block->next->operands[0] == block;
  const ir_space space = node ? ad_space_of(ad, node, false) : is_filled ? block->next->space : (ir_space){0};
  if (space.owner && !c->saves_unknown && !map_get(&c->saved[space.shadow], space.owner)) return;
  ir_after(ad, is_filled ? block->next : block);
  ir_runtime(ad, "adjit_rt_new_local", NULL, IR_OPERANDS(block, block->operands[0]));
}

void ad_report_stores(ad_checkpoints *c) {
  ad_context *ad = c->ad;
  reporter r = {c, {.pool = ad->pool}, {.pool = ad->pool}, {0}};
  VEC_EACH (function, ad->functions)
    if (function->is_active) report_function(&r, function);
  VEC_EACH (nest, r.nests) report_ahead(c, &nest);
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body)
      if (function->is_active && (inst->op == IR_STACK || inst->op == IR_ARENA) &&
          !(inst->flags & IR_REUSABLE_SLOT) && ad_follows_a_snapshot(c, inst))
        report_local(c, inst);
}
