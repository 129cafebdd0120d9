// A function that stores its results through pointers may be overwriting its inputs, which would put all that
// it loads from them on the tape. Its last stores can wait until the replay has ended, as nothing looks at
// them before the function returns.
#include "ad/catalogue/external.h"
#include "ad/loops/access.h"
#include "ad/memory/memory.h"
#include "ad/reverse/reverse.h"

typedef struct {
  ad_context *ad;
  ir_list stores, loads; // of shared memory, from the end backwards
} tail;

static bool is_shared(const ad_context *ad, const ir_inst *pointer) {
  const ad_node *node = ad_node_of(ad, pointer);
  return !node || node->flags & (AD_SHARED | AD_UNSTABLE);
}

static const ir_inst *split_address(const ir_inst *address, int64_t *offset) {
  int32_t bytes = 0;
  for (int64_t index = 0; address->op == IR_OFFSET && ir_is_number(address->operands[1], &index) &&
                          !__builtin_mul_overflow(index, address->scale, &bytes);
       address = address->operands[0])
    *offset += bytes;
  return address;
}

bool ad_are_distinct_fields(const ad_context *ad, const ir_inst *a, const ir_inst *b) {
  int64_t first = 0, second = 0;
  return !((ir_effects(a) | ir_effects(b)) & IR_BULK) &&
         split_address(a->operands[0], &first) == split_address(b->operands[0], &second) &&
         (first + ad_bytes_accessed(ad, a) <= second || second + ad_bytes_accessed(ad, b) <= first);
}

// A block whose address didn't reach the caller would leak if the replay failed.
static bool can_wait(const tail *t, const ir_inst *store) {
  const ad_node *node = ad_node_of(t->ad, store->operands[0]);
  const ad_slot *value = ad_known_slot(t->ad, store->operands[1]);
  bool can = node && !(node->flags & (AD_UNSTABLE | AD_STACK)) && !store->parent->loops &&
             !(value && value->target.node);
  VEC_EACH (load, t->loads) can &= ad_are_distinct_fields(t->ad, store, load);
  return can;
}

// Whether earlier stores may pass it, as far as the loads in the list allow.
static bool lets_pass(tail *t, ir_inst *inst) {
  if (inst->linear || inst->op == IR_RETURN || inst->op == IR_MATH) return true;
  if (inst->flags & (IR_SIDE_EFFECT | IR_NO_RETURN)) return false;
  if (inst->op == IR_FAIL) return inst->text; // an entry that fails promises no effects
  if (ad_calls_external(inst, AD_RELEASE))
    return inst->external->names && !is_shared(t->ad, inst->operands[0]);
  if (ir_effects(inst) & IR_CALLS) return ir_calls(inst, AD_COMPUTES);
  bool shares = false;
  for (unsigned i = 0; i < ir_count_addresses(inst) && !inst->space.shadow; i++)
    shares |= is_shared(t->ad, inst->operands[i]);
  if (!shares) return true;
  if (inst->op != IR_LOAD && (inst->op != IR_STORE || !can_wait(t, inst))) return false;
  VEC_PUSH(t->ad->pool, *(inst->op == IR_LOAD ? &t->loads : &t->stores), inst);
  return true;
}

static bool find_stores(tail *t, const ir_region *region) {
  enum { MAX_ACCESSES = 64 };
  IR_EACH_BACKWARDS (inst, region) {
    bool passes = t->stores.count + t->loads.count < MAX_ACCESSES && lets_pass(t, inst);
    for (int i = 0; passes && i < 2 && inst->regions[i]; i++) passes = find_stores(t, inst->regions[i]);
    if (!passes) return false;
  }
  return true;
}

// The value as the function's end sees it.
static ir_inst *at_the_end(ad_context *ad, ir_inst *value) {
  if (!value->parent || !value->parent->owner) return value;
  const ir_cursor end = ad->cursor;
  ir_inst *variable = ir_variable(ad, value->type);
  ir_after_results(ad, value);
  ir_set(ad, variable, value);
  ad->cursor = end;
  ir_inst *copy = ir_get(ad, variable);
  ad_set_slot(ad, copy, ad_known_slot(ad, value));
  return copy;
}

static void repeat_branches(ad_context *ad, const ir_region *region) {
  const ir_inst *branch = region->owner;
  if (!branch) return;
  repeat_branches(ad, branch->parent);
  ir_at_end(ad, ir_if(ad, at_the_end(ad, branch->operands[0]))->regions[region == branch->regions[1]]);
}

void ad_delay_last_stores(ad_context *ad) {
  ir_function *root = ad_root(ad);
  tail t = {.ad = ad};
  bool has_much_to_tape = false;
  IR_WALK (inst, &root->body) has_much_to_tape |= inst->op == IR_LOOP || inst->op == IR_CALL;
  if (has_much_to_tape) find_stores(&t, &root->body);
  if (!t.stores.count) return;
  ir_before(ad, root->body.last);
  ir_inst *holder = ir_if(ad, ir_bool(ad, true));
  holder->region_flags = IR_DEFERRED;
  while (t.stores.count) {
    ir_inst *store = t.stores.at[--t.stores.count];
    ir_at_end(ad, holder->regions[0]);
    repeat_branches(ad, store->parent);
    for (unsigned i = 0; i < store->count; i++) store->operands[i] = at_the_end(ad, store->operands[i]);
    ir_remove(store);
    ir_insert(ad, store);
  }
}

ir_inst *ad_end_of_replay(const ir_function *function) {
  ir_inst *end = function->body.last, *holder = end->previous;
  return holder && holder->region_flags & IR_DEFERRED && !ir_has_linear(holder) ? holder : end;
}
