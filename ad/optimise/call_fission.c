// Forward mode with several lanes. LLVM vectorises no loop that has vectors already, so each call of exp or
// the like would stay scalar. Where such a call may be approximated, the loop is strip-mined, and a loop
// of its own first makes the calls of a strip.
#include "ad/ir/maths.h"
#include "ad/loops/nest.h"
#include "ad/loops/ranges.h"
#include "ad/optimise/optimise.h"

enum { STRIP = 64, CACHE_LINE = 64, MAX_CALLS = 8, MAX_STORES = 16, MAX_SLICE = 40 };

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
static bool can_load_early(const plan *p, ir_inst *load) {
  ad_access unused;
  VEC_EACH (store, p->stores)
    if (ad_may_overlap(load->space, store->space) &&
        (store->position < load->position || !ad_match_strided(p->ad, load, p->loop, &unused) ||
         !ad_match_strided(p->ad, store, p->loop, &unused)))
      return false;
  return true;
}

// The loop of calls has the same iterations, so it may have the index, and divide as they do.
static bool can_be_done_early(void *context, ir_inst *inst) {
  plan *p = context;
  if (inst->op != IR_LOAD) return inst->op == IR_INDEX || ir_traits(inst) == IR_PURE;
  VEC_PUSH(p->ad->pool, p->loads, inst);
  return can_load_early(p, inst);
}

static bool may_be_vectorised(const ad_context *ad, const ir_inst *inst) {
  return inst->op == IR_MATH && inst->math->cost >= AD_LIBRARY_COST && !(inst->math->traits & AD_STEPS) &&
         inst->fast_math & LLVMFastMathApproxFunc && (inst->type == ad->f64 || inst->type == ad->f32);
}

static void list_calls(plan *p) {
  const ad_ahead ahead = {.loop = p->loop, .admits = can_be_done_early, .context = p, .most = MAX_SLICE};
  IR_EACH (inst, p->loop->regions[0]) {
    const size_t loads = p->loads.count;
    if (p->calls.count < MAX_CALLS && may_be_vectorised(p->ad, inst) && ad_is_invariant(&ahead, inst))
      VEC_PUSH(p->ad->pool, p->calls, inst);
    else
      p->loads.count = loads;
  }
}

static ir_inst *longest_strip(const plan *p) {
  ir_inst *longest = ir_i64(p->ad, STRIP);
  VEC_EACH (load, p->loads)
    VEC_EACH (store, p->stores) {
      ad_access read, written;
      if (ad_may_overlap(load->space, store->space) && ad_match_strided(p->ad, load, p->loop, &read) &&
          ad_match_strided(p->ad, store, p->loop, &written))
        longest = ir_least(p->ad, longest, ad_independent_run(p->ad, &read, &written));
    }
  return longest;
}

// Emits the loop of calls, and makes the loop itself load their results.
static void call_ahead(const plan *p, ir_inst *const *buffers) {
  ad_context *ad = p->ad;
  ir_inst *index = ir_index(ir_loop(ad, p->loop->operands[0]));
  ad_ahead early = ad_at_iteration(ad, p->loop, index);
  VEC_EACH (call, p->calls) ad_emit_ahead(ad, &early, call);
  const ir_cursor end = ad->cursor;
  VEC_EACH_INDEXED (call, i, p->calls) {
    ir_inst *buffer = buffers[i];
    const int64_t size = ir_size(ad, call->type);
    ad->cursor = end;
    ir_store(ad, ir_offset(ad, buffer, index, size), map_get(&early.copies, call), (ir_space){buffer, false});
    ir_before(ad, call);
    ir_inst *place = ir_offset(ad, buffer, ir_index(p->loop), size);
    ir_replace_within(p->loop->regions[0], call, ir_load(ad, call->type, place, (ir_space){buffer, false}));
    ir_remove(call);
  }
}

static void split_loop(const plan *p) {
  ad_context *ad = p->ad;
  ir_inst **buffers = POOL_ARRAY(ad->pool, ir_inst *, p->calls.count);
  ir_before(ad, p->loop);
  VEC_EACH_INDEXED (call, i, p->calls) {
    ir_inst *buffer = IR_EMIT(ad, IR_STACK, ad->pointer, ir_i64(ad, STRIP * ir_size(ad, call->type)));
    buffer->alignment = CACHE_LINE;
    buffer->flags = IR_REUSABLE_SLOT;
    buffers[i] = buffer;
  }
  ad_strip_mine(ad, p->loop, longest_strip(p));
  call_ahead(p, buffers);
}

void ad_split_calls(ad_context *ad) {
  if (ad->spec->width == 1 || ad->reads_errno) return;
  VEC_EACH (function, ad->functions) {
    VEC(plan) plans = {0};
    if (!function->is_active) continue;
    ir_number(function);
    IR_WALK (inst, &function->body) {
      plan p = {.ad = ad, .loop = inst};
      if (inst->op == IR_LOOP && inst->count && !inst->lanes && !(inst->region_flags & IR_LEAVE_SCALAR) &&
          list_stores(&p))
        list_calls(&p);
      if (p.calls.count) VEC_PUSH(ad->pool, plans, p);
    }
    VEC_EACH (p, plans) split_loop(&p);
  }
}
