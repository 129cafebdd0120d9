// Forward mode with several lanes. LLVM vectorises no loop that has vectors already, so each call of exp or
// the like would stay scalar. Where such a call may be approximated, the loop is cut into batches, and a loop
// of its own first makes the calls of a batch.
#include "ad/ir/maths.h"
#include "ad/loops/overlap.h"
#include "ad/optimise/optimise.h"

enum { BATCH = 64, CACHE_LINE = 64, MAX_CALLS = 8, MAX_STORES = 16, MAX_SLICE = 40 };

typedef struct {
  ad_context *ad;
  ir_inst *loop;
  ir_list stores, calls;
  ir_list loads; // that the calls' operands come from
} plan;

// Nothing else may leave the loop early, or touch memory unseen.
static bool list_stores(plan *p) {
  bool has_lanes = false;
  IR_WALK (inst, p->loop->regions[0]) {
    const bool stores = inst->op == IR_STORE || inst->op == IR_T_STORE || inst->op == IR_T_ADD_TO;
    const bool harmless = ir_traits(inst) & IR_PURE || inst->op == IR_INDEX || inst->op == IR_IF ||
                          inst->op == IR_GET || inst->op == IR_SET || inst->op == IR_LOAD ||
                          inst->op == IR_T_LOAD;
    if (inst->flags & IR_SIDE_EFFECT || !(stores || harmless)) return false;
    if (stores && inst->operands[0]->op != IR_VARIABLE) VEC_PUSH(p->ad->pool, p->stores, inst);
    has_lanes |= inst->linear;
  }
  return has_lanes && p->stores.count <= MAX_STORES;
}

// The stores of other iterations are left to a test at run time.
static bool can_load_early(const plan *p, const ir_inst *load) {
  ad_affine address;
  VEC_EACH (store, p->stores)
    if (ad_may_overlap(load->space, store->space) &&
        (store->position < load->position || !ad_match_affine(load->operands[0], p->loop, &address) ||
         !ad_match_affine(store->operands[0], p->loop, &address)))
      return false;
  return true;
}

// Lists what a value is computed from within an iteration. False unless all that can be done ahead of it.
static bool list_slice(const plan *p, ir_inst *value, ir_list *slice) {
  if (value->parent != p->loop->regions[0] || value->op == IR_INDEX) return true;
  VEC_EACH (known, *slice)
    if (known == value) return true;
  VEC_PUSH(p->ad->pool, *slice, value);
  bool possible = slice->count <= MAX_SLICE &&
                  (value->op == IR_LOAD ? can_load_early(p, value) : ir_traits(value) == IR_PURE);
  for (unsigned i = 0; possible && i < value->count; i++) possible = list_slice(p, value->operands[i], slice);
  return possible;
}

static bool may_be_vectorised(const ad_context *ad, const ir_inst *inst) {
  return inst->op == IR_MATH && inst->math->cost >= AD_LIBRARY_COST && !(inst->math->traits & AD_STEPS) &&
         inst->fast_math & LLVMFastMathApproxFunc && (inst->type == ad->f64 || inst->type == ad->f32);
}

static void list_calls(plan *p) {
  IR_EACH (inst, p->loop->regions[0]) {
    ir_list slice = {0};
    if (p->calls.count == MAX_CALLS || !may_be_vectorised(p->ad, inst) || !list_slice(p, inst, &slice))
      continue;
    VEC_PUSH(p->ad->pool, p->calls, inst);
    VEC_EACH (part, slice)
      if (part->op == IR_LOAD) VEC_PUSH(p->ad->pool, p->loads, part);
  }
}

static ir_inst *longest_batch(const plan *p) {
  ir_inst *longest = ir_i64(p->ad, BATCH);
  VEC_EACH (load, p->loads)
    VEC_EACH (store, p->stores) {
      ad_sweep read = {.inst = load}, written = {.inst = store};
      if (ad_may_overlap(load->space, store->space) &&
          ad_match_affine(load->operands[0], p->loop, &read.address) &&
          ad_match_affine(store->operands[0], p->loop, &written.address))
        longest = ir_least(p->ad, longest, ad_independent_run(p->ad, &read, &written, p->loop->operands[0]));
    }
  return longest;
}

// Emits the loop of calls, and makes the loop itself load their results.
static void call_ahead(const plan *p, ir_inst *const *buffers, ir_inst *first) {
  ad_context *ad = p->ad;
  ir_before(ad, p->loop);
  ir_inst *index = ir_index(ir_loop(ad, p->loop->operands[0]));
  map copies = {0};
  map_put(ad->pool, &copies, ir_index(p->loop), index);
  VEC_EACH (call, p->calls) ad_copy_slice(ad, call, p->loop->regions[0], &copies);
  const ir_cursor end = ad->cursor;
  ir_shift_index(ad, index->parent->owner, first);
  ir_shift_index(ad, p->loop, first);
  VEC_EACH_INDEXED (call, i, p->calls) {
    ir_inst *buffer = buffers[i];
    const int64_t size = ir_size(ad, call->type);
    ad->cursor = end;
    ir_store(ad, ir_offset(ad, buffer, index, size), map_get(&copies, call), (ir_space){buffer, false});
    ir_before(ad, call);
    ir_inst *place = ir_offset(ad, buffer, ir_index(p->loop), size);
    ir_replace_within(p->loop->regions[0], call, ir_load(ad, call->type, place, (ir_space){buffer, false}));
    ir_remove(call);
  }
}

static void cut_into_batches(const plan *p) {
  ad_context *ad = p->ad;
  ir_inst *loop = p->loop, *count = loop->operands[0], *done = ir_variable(ad, ad->i64);
  ir_inst **buffers = POOL_ARRAY(ad->pool, ir_inst *, p->calls.count);
  ir_before(ad, loop);
  VEC_EACH_INDEXED (call, i, p->calls) {
    ir_inst *buffer = IR_EMIT(ad, IR_STACK, ad->pointer, ir_i64(ad, BATCH * ir_size(ad, call->type)));
    buffer->alignment = CACHE_LINE;
    buffer->flags = IR_REUSABLE_SLOT;
    buffers[i] = buffer;
  }
  ir_inst *longest = longest_batch(p);
  ir_set(ad, done, ir_i64(ad, 0));
  ir_loop(ad, NULL)->region_flags = IR_LEAVE_SCALAR;
  ir_inst *first = ir_get(ad, done);
  loop->operands[0] = ir_least(ad, longest, ir_binary(ad, LLVMSub, count, first));
  ir_remove(loop);
  ir_insert(ad, loop);
  ir_inst *next = ir_binary(ad, LLVMAdd, first, loop->operands[0]);
  ir_set(ad, done, next);
  IR_EMIT(ad, IR_CONTINUE, NULL, ir_compare(ad, LLVMIntNE, next, count));
  call_ahead(p, buffers, first);
}

void ad_split_calls(ad_context *ad) {
  if (ad->spec->width == 1 || ad->reads_errno) return;
  VEC_EACH (function, ad->functions) {
    VEC(plan) plans = {0};
    if (!function->is_active) continue;
    ir_number(function);
    IR_WALK (inst, &function->body) {
      plan p = {.ad = ad, .loop = inst};
      if (inst->op == IR_LOOP && inst->count && !(inst->region_flags & IR_LEAVE_SCALAR) && list_stores(&p))
        list_calls(&p);
      if (p.calls.count) VEC_PUSH(ad->pool, plans, p);
    }
    VEC_EACH (p, plans) cut_into_batches(&p);
  }
}
