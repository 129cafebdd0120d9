// Decides which loads a replay may simply repeat. That is so if nothing overwrites the memory afterwards. It
// is also so for a private buffer whose stores the replay undoes as it passes them, which takes one old value
// on the tape for each store rather than one for each load.
#include "ad/catalogue/external.h"
#include "ad/linearise/linearise.h"
#include "ad/loops/access.h"
#include "ad/reverse/reverse.h"

// Times are positions in the root. What a callee does may happen at any of the root's calls.
typedef struct {
  unsigned last_write;
  unsigned last_other_write; // by anything but one of the root's plain stores, copies and fills
  unsigned first_need;       // the earliest time at which an overwritten load that the replay wants can run
  ir_list stores;
  int64_t savings;
  bool restored, retained;
  bool may_be_repeated; // a checkpointed step may allocate it, and then leaves no note for a second replay
} history;

// By the contract, written memory with a shadow overlaps none without. Variables don't overlap each other.
enum { ACTIVE_MEMORY, PLAIN_MEMORY, ANY_VARIABLE, CLASSES };

typedef struct {
  ad_context *ad;
  unsigned first_call, last_call;
  unsigned last_write[CLASSES];
  map *histories;      // by node
  map old_values;      // loads that a store is undone with, which the replay therefore can't repeat
  unsigned *last_need; // by position: the latest point at which the replay may want that value of the root
} planner;

static history *history_of(const planner *p, const ad_node *node) {
  history *h = map_get(p->histories, node);
  if (h) return h;
  *(h = POOL_NEW(p->ad->pool, history)) = (history){.first_need = UINT32_MAX};
  map_put(p->ad->pool, p->histories, node, h);
  return h;
}

static void raise_to(unsigned *time, unsigned to) { *time = *time > to ? *time : to; }

// When the instruction may first have run, as seen from any later point: the start of its outermost loop.
static unsigned earliest(const ir_inst *inst) {
  while (inst->parent->loops) inst = inst->parent->owner;
  return inst->position;
}

static void note_write(planner *p, ir_inst *pointer, unsigned time, ir_inst *plain_store) {
  ad_node *node = ad_node_of(p->ad, pointer);
  if (!node) return;
  history *h = history_of(p, node);
  raise_to(&h->last_write, time);
  if (plain_store)
    VEC_PUSH(p->ad->pool, h->stores, plain_store);
  else
    raise_to(&h->last_other_write, time);
  if (!(node->flags & AD_SHARED)) return;
  if (node->flags & AD_DUAL) raise_to(&p->last_write[ACTIVE_MEMORY], time);
  if (node->flags & (AD_FOREIGN | AD_BEHIND_GLOBAL) && !(node->flags & AD_UNSTABLE && !node->name))
    raise_to(&p->last_write[PLAIN_MEMORY], time);
  if (node->flags & AD_GLOBAL) raise_to(&p->last_write[ANY_VARIABLE], time);
}

static bool can_wait(const ad_context *ad, const ir_inst *call) {
  const ad_node *node = ad_calls_external(call, AD_RELEASE) ? ad_node_of(ad, call->operands[0]) : NULL;
  return node && !(node->flags & AD_ESCAPES) && !ad_has_further_arguments(ad, call);
}

static void note_any_write(planner *p, unsigned time) {
  for (int i = 0; i < CLASSES; i++) raise_to(&p->last_write[i], time);
}

static void note_call(planner *p, ir_inst *call, unsigned time, bool in_root) {
  if (call->kind == AD_ATOMIC_UPDATE) note_write(p, call->operands[0], time, NULL);
  if (call->kind == AD_CALLS_UNKNOWN || call->kind == AD_CALLS_POINTER ||
      (call->kind == AD_CALLS_EXTERNAL && call->external->writes_anywhere))
    note_any_write(p, time);
  if (call->kind != AD_CALLS_EXTERNAL || (in_root && can_wait(p->ad, call)) ||
      call->external->kind == AD_RELEASE_LATER)
    return;
  if (call->external->kind == AD_NOTE_POINTERS) time = UINT32_MAX; // wiped at some later time
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (ad_may_write(call->external, i)) note_write(p, call->operands[i], time, NULL);
}

static void note_writes(planner *p, ir_function *function) {
  const bool in_root = function == ad_root(p->ad);
  const ir_inst *end = ad_end_of_replay(function);
  IR_WALK (inst, &function->body) {
    if (inst == end) break;
    if (inst->flags & IR_NO_RETURN) continue;
    const unsigned time = in_root ? inst->position : p->last_call;
    if (ir_writes_primal(inst))
      note_write(p, inst->operands[0], time, in_root && !(inst->flags & IR_SIDE_EFFECT) ? inst : NULL);
    if (!in_root && ad_is_allocation(inst) && ad_node_of(p->ad, inst))
      ad_node_of(p->ad, inst)->flags |= AD_ALLOCATED_IN_CALLEE;
    if (inst->op == IR_OPAQUE) note_call(p, inst, time, in_root);
    if (inst->flags & IR_MAY_THROW) note_any_write(p, time); // a thunk
    if (in_root && (inst->op == IR_CALL || ir_calls(inst, AD_CALLS_DEFINED))) {
      if (!p->first_call) p->first_call = earliest(inst);
      p->last_call = time;
    }
  }
}

static bool stays_unchanged(const planner *p, ad_node *node, unsigned from) {
  const unsigned flags = node->flags, *last = p->last_write;
  if (flags & (AD_UNSTABLE | AD_EXPOSED) || history_of(p, node)->last_write >= from) return false;
  if (ad_is_split(p->ad) && flags & AD_ESCAPES && (flags & AD_ORIGINS) != AD_READ_ONLY &&
      (!p->ad->request->inputs_unchanged || flags & (AD_GLOBAL | AD_BEHIND_GLOBAL)))
    return false;
  if (!(flags & AD_SHARED)) return true;
  return !(flags & AD_DUAL && last[ACTIVE_MEMORY] >= from) &&
         !(flags & (AD_FOREIGN | AD_BEHIND_GLOBAL | AD_GLOBAL) && last[PLAIN_MEMORY] >= from) &&
         !(flags & (AD_FOREIGN | AD_BEHIND_GLOBAL) && last[ANY_VARIABLE] >= from);
}

// The replay makes a value just before it is wanted, or before the branch or loop in which it is.
static void find_needs(const planner *p, ir_region *region) {
  IR_EACH_BACKWARDS (inst, region) {
    for (int i = 0; i < 2 && inst->regions[i]; i++) find_needs(p, inst->regions[i]);
    const bool replayed = inst->linear || inst->regions[0],
               passes_on = ir_traits(inst) & IR_PURE || inst->op == IR_LOAD;
    const bool writes = ir_writes_primal(inst); // the replay may undo it
    const unsigned time = replayed || writes ? inst->end : passes_on ? p->last_need[inst->position] : 0;
    for (unsigned i = 0; time && i < inst->count; i += writes ? 2 : 1) {
      const ir_inst *operand = inst->operands[i];
      if (operand->parent)
        raise_to(&p->last_need[operand->position],
                 operand->parent == region ? time : ir_ancestor_in(inst, operand->parent)->end);
    }
  }
}

static bool is_needed_before_overwritten(const planner *p, const ir_inst *load, const history *h) {
  size_t low = 0, high = h->stores.count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (h->stores.at[middle]->position < load->position)
      low = middle + 1;
    else
      high = middle;
  }
  const unsigned need = p->last_need[load->position];
  return need && (low == h->stores.count || h->stores.at[low]->position >= need) &&
         h->last_other_write < earliest(load);
}

static ir_inst *load_old_value(ad_context *ad, ir_inst *address, LLVMTypeRef type, ir_space space) {
  ir_inst *old = ir_load(ad, type, address, space);
  old->flags = IR_NO_COMPANIONS;
  return old;
}

// An update has just loaded the value that it overwrites, so one copy on the tape can serve both purposes.
static ir_inst *old_value_of(ad_context *ad, const ir_inst *store) {
  enum { MAX_DISTANCE = 256 };
  ir_inst *inst = store->previous;
  for (int distance = 0; inst && distance < MAX_DISTANCE; distance++, inst = inst->previous) {
    if (inst->op == IR_LOAD && inst->operands[0] == store->operands[0] &&
        inst->type == store->operands[1]->type)
      return inst;
    const bool may_write = inst->regions[0] || (!inst->linear && ir_traits(inst) & IR_EFFECT);
    if (may_write && (inst->op != IR_STORE || ad_may_overlap(inst->space, store->space))) break;
  }
  return load_old_value(ad, store->operands[0], store->operands[1]->type, store->space);
}

static void undo_with(planner *p, ir_inst *old) {
  ir_inst *undo = IR_EMIT(p->ad, IR_T_RESTORE, NULL, old->operands[0], old);
  map_put(p->ad->pool, &p->old_values, old, old);
  undo->alignment = old->alignment;
  undo->space = old->space;
}

static void save_old_bytes(planner *p, const ir_inst *bulk) {
  ad_context *ad = p->ad;
  const ad_congruence length = ad_congruence_of(bulk->operands[2]);
  const int64_t unit = ad_gcd(8, ad_gcd(length.stride, length.remainder));
  ir_inst *count = ir_binary_by(ad, LLVMUDiv, bulk->operands[2], unit);
  ir_if(ad, ir_is_set(ad, count));
  ir_inst *address = ir_offset(ad, bulk->operands[0], ir_index(ir_loop(ad, count)), unit);
  undo_with(p, load_old_value(ad, address, LLVMIntTypeInContext(ad->llvm, 8 * (unsigned)unit),
                              ad_space_of(ad, ad_node_of(ad, bulk->operands[0]), false)));
}

static void restore_if_cheaper(planner *p, history *h) {
  ad_context *ad = p->ad;
  int64_t cost = 0;
  VEC_EACH (store, h->stores)
    if (store->position >= h->first_need)
      cost += (store->op == IR_STORE ? 2 : 2 * AD_TRIPS) * ad_frequency(store->parent);
  h->restored = h->savings > cost;
  h->retained |= h->restored;
  VEC_EACH (store, h->stores) {
    if (!h->restored || store->position < h->first_need) continue;
    ir_before(ad, store);
    if (store->op == IR_STORE)
      undo_with(p, old_value_of(ad, store));
    else
      save_old_bytes(p, store);
  }
}

static void settle_whether_it_lasts(const planner *p, ir_inst *question, bool in_root) {
  const ir_inst *call = question;
  while (call->op != IR_OPAQUE) call = call->next;
  ad_node *node = ad_node_of(p->ad, question->operands[0]);
  const bool lasts = stays_unchanged(p, node, in_root ? earliest(call) + 1 : p->first_call);
  history_of(p, node)->retained |= lasts;
  question->op = IR_CAST;
  question->opcode = LLVMZExt;
  question->operands[0] = ir_bool(p->ad, lasts);
}

static void plan_loads(planner *p, ir_function *function, ir_list *overwritten) {
  const bool in_root = function == ad_root(p->ad);
  const bool may_restore =
      in_root && ad_is_reverse(p->ad) && ad_may(p->ad, AD_RESTORE) && ad_may(p->ad, AD_RECOMPUTE);
  IR_WALK (load, &function->body) {
    if (load->op == IR_SURVIVES) settle_whether_it_lasts(p, load, in_root);
    const bool reads = (load->op == IR_LOAD || load->op == IR_COPY) && !(load->flags & IR_SIDE_EFFECT);
    ad_node *node = reads ? ad_node_of(p->ad, load->operands[load->op == IR_COPY]) : NULL;
    if (!node) continue;
    history *h = history_of(p, node);
    const bool wanted = load->op == IR_LOAD && (!in_root || p->last_need[load->position]);
    if (stays_unchanged(p, node, in_root ? earliest(load) : p->first_call)) {
      load->flags |= IR_UNCHANGED | (wanted ? IR_RELOADABLE : 0);
      h->retained |= wanted;
    } else if (wanted && may_restore && !(node->flags & (AD_ESCAPES | AD_ALLOCATED_IN_CALLEE | AD_RESIZED)) &&
               load->parent->loops && !h->may_be_repeated && is_needed_before_overwritten(p, load, h)) {
      h->savings += ad_frequency(load->parent);
      if (earliest(load) < h->first_need) h->first_need = earliest(load);
      VEC_PUSH(p->ad->pool, *overwritten, load);
    }
  }
}

static void note_if_undone(const planner *p, ir_inst *block) {
  ad_context *ad = p->ad;
  const ad_node *node = ad_node_of(ad, block);
  if (!node || !history_of(p, node)->restored || !ad_is_allocation(block)) return;
  ir_after(ad, block);
  ir_inst *bytes = ad_size_of_allocation(ad, block);
  ir_runtime(ad, "adjit_rt_note_undone", NULL, IR_OPERANDS(block, bytes));
}

// Keeps memory that the replay reads from being popped or freed before then.
static void retain(const planner *p, ir_region *region) {
  ad_context *ad = p->ad;
  IR_EACH (inst, region) {
    for (int i = 0; i < 2 && inst->regions[i]; i++) retain(p, inst->regions[i]);
    if (ad_is_split(ad)) note_if_undone(p, inst);
    const ad_node *node = inst->op == IR_STACK ? ad_node_of(ad, inst)
                          : can_wait(ad, inst) ? ad_node_of(ad, inst->operands[0])
                                               : NULL;
    if (!node || !history_of(p, node)->retained) continue;
    if (inst->op == IR_STACK && (ad_is_split(ad) || region->loops || !ir_is_number(inst->operands[0], NULL)))
      inst->op = IR_ARENA;
    if (inst->op != IR_OPAQUE) continue;
    ir_before(ad, inst);
    ad_free_later(ad, inst, inst->operands[0], 1);
    ir_remove(inst);
  }
}

static void note_repeated_blocks(const planner *p, const ir_function *root) {
  IR_WALK (inst, &root->body)
    if (inst->parent->loops && ad_is_allocation(inst) && ad_node_of(p->ad, inst))
      history_of(p, ad_node_of(p->ad, inst))->may_be_repeated = true;
}

void ad_plan_reloads(ad_context *ad) {
  ir_function *root = ad_root(ad);
  planner p = {.ad = ad, .histories = &(map){0}};
  ir_list overwritten = {0};

  ir_number(root);
  p.last_need = POOL_ARRAY(ad->pool, unsigned, root->body.last->end + 1);
  find_needs(&p, &root->body);
  if (ad_is_split(ad) && ad->request->tape_limit) note_repeated_blocks(&p, root);
  VEC_EACH (function, ad->functions) note_writes(&p, function);
  VEC_EACH (function, ad->functions)
    if (function->is_active) plan_loads(&p, function, &overwritten);
  VEC_EACH (node, ad->memory->graph.nodes)
    if (history_of(&p, node)->savings) restore_if_cheaper(&p, history_of(&p, node));
  VEC_EACH (load, overwritten)
    if (history_of(&p, ad_node_of(ad, load->operands[0]))->restored && !map_get(&p.old_values, load))
      load->flags |= IR_RELOADABLE;
  retain(&p, &root->body);
}

void ad_keep_memory_of(ad_context *ad, const ir_list *loops) {
  const planner p = {.ad = ad, .histories = &(map){0}};
  VEC_EACH (loop, *loops)
    IR_WALK (inst, loop->regions[0])
      for (unsigned i = 0; i < ir_count_addresses(inst); i++)
        if (ad_node_of(ad, inst->operands[i]))
          history_of(&p, ad_node_of(ad, inst->operands[i]))->retained = true;
  if (loops->count) retain(&p, &ad_root(ad)->body);
}
