// A pointer that a variable held before the call may lead into an active argument. The derivative would take
// those numbers for constants, so it fails instead. An argument's length isn't known, and is taken to reach
// as far as the function goes through the argument itself. Each function notes how near to an argument's
// start its other accesses come, and compares the two as it returns, so that no loop gains an exit.
#include "ad/checks/arguments.h"
#include "ad/loops/ranges.h"
#include "ad/memory/memory.h"

typedef struct {
  ir_inst *start, *shadow;
  ir_inst *length, *nearest; // variables, in bytes from the start
  unsigned parameter;
  ad_ref ref;
} watched;
typedef VEC(watched) watch_list;

// The accesses of one region that are at constant offsets from one address.
typedef struct {
  ir_inst *base, *first;
  int64_t low, high;
} group;

typedef struct {
  ir_inst *start, *bytes, *shadow;
} range;

static bool has_active_pointer(const ad_context *ad) {
  LLVMValueRef root = ad_root(ad)->origin;
  for (unsigned i = 0; i < LLVMCountParams(root); i++)
    if (ad->spec->parameters[i] != AD_CONST && ir_is_pointer(LLVMTypeOf(LLVMGetParam(root, i)))) return true;
  return false;
}

static unsigned count_addresses(const ir_inst *inst) {
  if (inst->flags & IR_NO_RETURN) return 0;
  if (inst->op == IR_OPAQUE) return inst->kind == AD_CALLS_EXTERNAL ? inst->count - 1 : 0;
  return ir_count_addresses(inst);
}

// A variable's own memory may have the same node, but ad/linearise/globals.c compares that with the
// arguments.
static bool leads_to_variables_numbers(const ad_context *ad, const ir_inst *inst, unsigned operand) {
  const ad_node *node = ad_node_of(ad, inst->operands[operand]);
  if (!node || !(node->flags & AD_BEHIND_GLOBAL) || !ir_is_pointer(inst->operands[operand]->type))
    return false;
  if (ir_base(inst->operands[operand])->op == IR_CONSTANT) return false;
  if (inst->op == IR_LOAD)
    return ad_known_slot(ad, inst) && ad_known_slot(ad, inst)->kinds & AD_FLOATS &&
           ad_known_slot(ad, inst)->useful;
  VEC_EACH (cell, node->cells)
    if (cell->slot.kinds & AD_FLOATS && (cell->slot.useful || cell->written)) return true;
  return false;
}

// A map's items can't follow such a pointer at all.
static bool may_alias_argument(const ad_context *ad, const ir_inst *inst) {
  for (unsigned i = 0; i < count_addresses(inst); i++)
    if (leads_to_variables_numbers(ad, inst, i)) return !ad->request->map && has_active_pointer(ad);
  return false;
}

static bool has_suspects(const ad_context *ad, const ir_function *function) {
  IR_WALK (inst, &function->body)
    if (may_alias_argument(ad, inst)) return true;
  return false;
}

void ad_plan_aliases(ad_context *ad) {
  VEC_EACH (function, ad->functions) function->is_active |= has_suspects(ad, function);
}

// Of a call, and of a copy whose length varies, only the first byte is known.
static int64_t bytes_of(const ad_context *ad, const ir_inst *access) {
  int64_t bytes = 1;
  if (access->op == IR_LOAD || access->op == IR_STORE) return ad_bytes_accessed(ad, access);
  if (access->op != IR_OPAQUE) ir_is_number(access->operands[2], &bytes);
  return bytes;
}

// Returns the group if it is new.
static group *add_to_group(ad_context *ad, map *groups, ir_inst *access, ir_inst *address) {
  int64_t offset = 0, index = 0;
  for (; address->op == IR_OFFSET && ir_is_number(address->operands[1], &index);
       address = address->operands[0])
    offset += index * address->scale;
  const int64_t end = offset + bytes_of(ad, access);
  group *g = map_get(groups, address);
  if (g && g->first->parent == access->parent) {
    g->low = offset < g->low ? offset : g->low;
    g->high = end > g->high ? end : g->high;
    return NULL;
  }
  *(g = POOL_NEW(ad->pool, group)) = (group){address, access, offset, end};
  map_put(ad->pool, groups, address, g);
  return g;
}

// The group, or its shadow, as one access of the loop that it is directly in.
static bool match_in_loop(const group *g, ir_inst *base, ad_access *a) {
  const ir_inst *loop = g->first->parent->owner;
  *a = (ad_access){.inst = g->first, .nest = loop, .size = g->high - g->low};
  return loop && loop->op == IR_LOOP && loop->count && ad_match_affine(base, loop, &a->address) &&
         ad_has_constant_strides(&a->address);
}

// Leaves the cursor where the range is known: ahead of the loop that spans it, or else at the accesses.
static range range_of(ad_context *ad, const group *g, bool with_shadow) {
  ad_access own, twin;
  ir_inst *loop = g->first->parent->owner, *shadow = with_shadow ? ad_companions(ad, g->base)->shadow : NULL;
  range r = {g->base, ir_i64(ad, g->high - g->low), shadow};
  ir_before(ad, g->first);
  if (match_in_loop(g, g->base, &own) && (!shadow || match_in_loop(g, shadow, &twin))) {
    ad_ahead ahead = {.loop = loop};
    ir_before(ad, loop);
    ad_range whole = ad_emit_range(ad, &ahead, &own);
    r.start = ad_emit_start(ad, &ahead, &whole);
    r.bytes = ad_emit_bytes(ad, &whole);
    if (shadow) whole = ad_emit_range(ad, &ahead, &twin);
    r.shadow = shadow ? ad_emit_start(ad, &ahead, &whole) : NULL;
  }
  r.start = ir_binary_by(ad, LLVMAdd, ir_bits(ad, ir_freeze(ad, r.start)), g->low);
  if (shadow)
    r.shadow = ir_binary_by(ad, LLVMAdd, ir_bits(ad, ir_freeze(ad, r.shadow)), g->low * ad->spec->width);
  return r;
}

static void keep_extreme(ad_context *ad, ir_inst *variable, LLVMIntPredicate better, ir_inst *value) {
  ir_inst *old = ir_get(ad, variable);
  ir_set(ad, variable, ir_select(ad, ir_compare(ad, (int)better, value, old), value, old));
}

// Two members of an array of structs lie between each other's elements, and never meet.
static ir_inst *is_in_phase(ad_context *ad, const group *g, const watched *w, ir_inst *distance) {
  const ad_node *own = w->ref.node, *other = ad_node_of(ad, g->base);
  const int64_t period = own->stride && other && own->cells.count ? ad_gcd(own->stride, other->stride) : 0;
  if (!period) return ir_bool(ad, true);
  const ad_cell *last = own->cells.at[own->cells.count - 1];
  const int64_t first = own->cells.at[0]->offset, size = g->high - g->low,
                phases = last->offset + last->size - first + size - 1;
  if (phases >= period) return ir_bool(ad, true);
  ir_inst *from_first = ir_binary_by(ad, LLVMAdd, distance, w->ref.offset - first + size - 1);
  from_first = ir_binary_by(ad, LLVMAdd, ir_binary_by(ad, LLVMSRem, from_first, period), period);
  return ir_compare(ad, LLVMIntULT, ir_binary_by(ad, LLVMURem, from_first, period), ir_i64(ad, phases));
}

// The function may itself have put the argument in the variable, and then its shadow went along.
static void note_nearness(ad_context *ad, const group *g, const watch_list *all) {
  const range r = range_of(ad, g, ad_node_of(ad, g->base) && ad_node_of(ad, g->base)->flags & AD_DUAL);
  VEC_EACH (w, *all) {
    ir_inst *distance = ir_binary(ad, LLVMSub, r.start, w.start),
            *end = ir_binary(ad, LLVMAdd, distance, r.bytes);
    ir_inst *counts = ir_binary(ad, LLVMAnd, ir_compare(ad, LLVMIntSGT, end, ir_i64(ad, 0)),
                                is_in_phase(ad, g, &w, distance));
    if (r.shadow) {
      ir_inst *proper =
          ir_binary(ad, LLVMAdd, w.shadow, ir_binary_by(ad, LLVMMul, distance, ad->spec->width));
      counts = ir_binary(ad, LLVMAnd, counts, ir_compare(ad, LLVMIntNE, r.shadow, proper));
    }
    keep_extreme(ad, w.nearest, LLVMIntSLT, ir_select(ad, counts, distance, ir_i64(ad, INT64_MAX)));
  }
}

// Only where that costs an innermost loop nothing.
static void note_length(ad_context *ad, const group *g, const watched *w) {
  if (g->first->parent->loops && !match_in_loop(g, g->base, &(ad_access){0})) return;
  const range r = range_of(ad, g, false);
  ir_inst *distance = ir_binary(ad, LLVMSub, r.start, w->start);
  keep_extreme(ad, w->length, LLVMIntSGT, ir_binary(ad, LLVMAdd, distance, r.bytes));
}

// As clang's alias information has it: a member's tag names the struct, and then the member's own type.
static bool is_to_member(const ad_context *ad, const ir_inst *access) {
  if (!LLVMIsALoadInst(access->origin) && !LLVMIsAStoreInst(access->origin)) return false;
  unsigned count = 0;
  LLVMValueRef tag = LLVMGetMetadata(access->origin, value_metadata_kind(ad->llvm, "tbaa"));
  LLVMValueRef *types = value_node_operands(ad->pool, tag, &count);
  return count > 1 && types[0] != types[1];
}

// An array that starts within an argument is that argument, even where only its later elements are used. A
// struct may just have the argument as its first member. Returns null unless the access is to such an array.
static ir_inst *start_of_array(const ad_context *ad, const ir_inst *access, ir_inst *address) {
  ir_inst *start = ir_base(address);
  bool is_array = start != address && start->op == IR_LOAD && !is_to_member(ad, access);
  VEC_EACH (cell, ad_node_of(ad, address)->cells) is_array &= !(cell->slot.kinds & AD_HOLDS_POINTER);
  return is_array ? start : NULL;
}

static void watch_accesses(ad_context *ad, const ir_function *function, const watch_list *all, map *owners) {
  VEC(group *) suspects = {0}, own = {0};
  map of_suspects = {0}, of_starts = {0}, of_own = {0};
  IR_WALK (inst, &function->body) {
    void *owner = inst->op == IR_OFFSET ? map_get(owners, inst->operands[0]) : NULL;
    if (owner) map_put(ad->pool, owners, inst, owner);
    for (unsigned i = 0; i < count_addresses(inst); i++) {
      ir_inst *address = inst->operands[i];
      const bool is_own = map_get(owners, address);
      if (!is_own && !leads_to_variables_numbers(ad, inst, i)) continue;
      group *fresh = add_to_group(ad, is_own ? &of_own : &of_suspects, inst, address);
      if (fresh && is_own) VEC_PUSH(ad->pool, own, fresh);
      if (!fresh || is_own) continue;
      VEC_PUSH(ad->pool, suspects, fresh);
      ir_inst *start = start_of_array(ad, inst, address);
      if (start && (fresh = add_to_group(ad, &of_starts, inst, start))) VEC_PUSH(ad->pool, suspects, fresh);
    }
  }
  VEC_EACH (g, own) note_length(ad, g, map_get(owners, g->base));
  VEC_EACH (g, suspects) note_nearness(ad, g, all);
}

static void pass_on(ad_context *ad, const ir_function *function, const watch_list *all) {
  IR_WALK (call, &function->body) {
    if (call->op != IR_CALL) continue;
    ir_before(ad, call);
    VEC_EACH (w, *all) {
      ir_add_operand(ad, call, w.start);
      ir_add_operand(ad, call, w.shadow);
      ir_add_operand(ad, call, ir_get(ad, w.length));
    }
  }
}

// The root's come from its arguments, and a callee's from its caller.
static watch_list start_watching(ad_context *ad, ir_function *function, map *owners) {
  const ad_arguments arguments = ad_list_arguments(ad);
  const bool is_root = function == ad_root(ad);
  watch_list all = {0};
  ir_at_start(ad, function);
  VEC_EACH_INDEXED (a, i, arguments) {
    if (!a.is_pointer || !a.companions) continue;
    watched *w = POOL_NEW(ad->pool, watched);
    *w = (watched){NULL,
                   NULL,
                   ir_variable(ad, ad->i64),
                   ir_variable(ad, ad->i64),
                   (unsigned)i,
                   ad_resolve(ad_ref_of(ad, *a.scalars))};
    w->start = is_root ? ir_bits(ad, *a.scalars) : ir_parameter(ad, function, ad->i64);
    w->shadow =
        is_root ? ir_bits(ad, a.companions[ad_shadow_count(ad) - 1]) : ir_parameter(ad, function, ad->i64);
    ir_set(ad, w->length, is_root ? ir_i64(ad, 1) : ir_parameter(ad, function, ad->i64));
    ir_set(ad, w->nearest, ir_i64(ad, INT64_MAX));
    if (is_root) map_put(ad->pool, owners, *a.scalars, w);
    VEC_PUSH(ad->pool, all, *w);
  }
  return all;
}

static void fail_if_met(ad_context *ad, const watched *w) {
  ir_inst *nearest = ir_get(ad, w->nearest);
  ad_fail_if(
      ad, ir_compare(ad, LLVMIntSLT, nearest, ir_get(ad, w->length)),
      ad_message(ad, NULL,
                 "a pointer that a variable held before the call leads to the memory of parameter %u, "
                 "which is active; set the variable from the parameter within the function, or pass a copy",
                 w->parameter + 1));
}

void ad_check_aliases(ad_context *ad) {
  bool in_callees = false;
  VEC_EACH (function, ad->functions) in_callees |= function != ad_root(ad) && has_suspects(ad, function);
  VEC_EACH (function, ad->functions) {
    const bool suspects = has_suspects(ad, function);
    if (!function->is_active || !(suspects || in_callees)) continue;
    map owners = {0};
    const watch_list all = start_watching(ad, function, &owners);
    watch_accesses(ad, function, &all, &owners);
    if (in_callees) pass_on(ad, function, &all);
    ir_before(ad, function->body.last);
    for (size_t i = 0; suspects && i < all.count; i++) fail_if_met(ad, &all.at[i]);
  }
}
