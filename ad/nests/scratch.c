// The memory that each lane of a SIMD loop needs for itself: scratch blocks, and a fused loop's tape. The
// lanes' copies are interleaved, so that the byte at offset k of one block is at k times the lanes in theirs,
// and an element of all of them is one vector.
#include "ad/catalogue/external.h"
#include "ad/loops/invariance.h"
#include "ad/memory/memory.h"
#include "ad/nests/nest.h"
#include "ad/reverse/fuse.h"

enum { MAX_BYTES = 64 << 10, CACHE_LINE = 64 };

static const char shared_memory[] = "its iterations write to the same memory";

// Of the memory that an operand leads to. A copy has two, and so has no space of its own.
static const void *owner_of(const ad_context *ad, const ir_inst *inst, unsigned operand) {
  if (inst->op != IR_COPY && inst->op != IR_FILL) return inst->space.owner;
  const ad_node *node = ad_node_of(ad, inst->operands[operand]);
  return node ? ad_space_of(ad, node, false).owner : NULL;
}

static unsigned count_places(const ir_inst *inst) {
  if (!ir_effects(inst) || ir_effects(inst) & IR_CALLS || ad_variable_of(inst)) return 0;
  return inst->op == IR_COPY ? 2 : 1;
}

static ad_scratch *scratch_of(const ad_nest *n, const void *owner) {
  for (size_t i = 0; i < n->simd.scratch.count; i++)
    if (n->simd.scratch.at[i].owner == owner) return &n->simd.scratch.at[i];
  return NULL;
}

static bool is_multiple(const ir_inst *integer, int64_t scale, int64_t unit) {
  const ad_congruence c = ad_congruence_of(integer);
  return (c.stride % unit) * (scale % unit) % unit == 0 && (c.remainder % unit) * (scale % unit) % unit == 0;
}

static bool is_whole_element(const ad_nest *n, const ad_scratch *s, const ir_inst *inst, unsigned operand) {
  const int64_t unit = ir_size(n->ad, s->element);
  const ir_inst *address = inst->operands[operand], *last = inst->operands[inst->count - 1];
  for (; address->op == IR_OFFSET; address = address->operands[0])
    if (!is_multiple(address->operands[1], address->scale, unit)) return false;
  if (address != (inst->space.shadow ? ad_companions(n->ad, s->block)->shadow : s->block) ||
      ad_varies(&n->simd.divergence, inst->operands[operand]))
    return false;
  if (ir_effects(inst) & IR_BULK) return is_multiple(last, 1, unit) && !ad_varies(&n->simd.divergence, last);
  return ir_size(n->ad, inst->type ? inst->type : last->type) == unit;
}

static bool is_in_replay(const ir_inst *inst) {
  for (; inst; inst = inst->parent->owner)
    if (inst->region_flags & IR_REPLAYED) return true;
  return false;
}

// Whether the operand points into a block that this call of the function has allocated.
static bool is_in_own_block(const ir_inst *inst, unsigned operand) {
  return ad_is_allocation(ir_base(inst->operands[operand]));
}

// The lanes' blocks are thrown away, so nothing may read what the loop would have left in the original. Code
// before the loop can, if it is given the block of another call. A replay of earlier code finds the block as
// that code left it.
static bool may_read_afterwards(const ad_nest *n, const ir_inst *inst, const void *owner, bool is_local) {
  const ir_inst *outermost = n->loop;
  while (outermost->parent->loops) outermost = outermost->parent->owner;
  if (is_local && (ad_is_in_loop(inst, n->loop) || is_in_replay(inst))) return false;
  const bool is_earlier = is_local && inst->position < outermost->position;
  if (inst->op == IR_LOAD) return inst->space.owner == owner && !(is_earlier && is_in_own_block(inst, 0));
  if (inst->op == IR_T_LOAD)
    return inst->space.owner == owner && ad_has_lost_its_value(inst) && !ad_is_reverse(n->ad);
  if (inst->op != IR_OPAQUE && inst->op != IR_COPY && inst->op != IR_T_CALL &&
      !(inst->op == IR_RUNTIME && inst->flags & IR_MAY_THROW))
    return false;
  if (ad_calls_external(inst, AD_RELEASE) || ad_calls_external(inst, AD_RELEASE_LATER)) return false;
  bool reads = !is_earlier && inst->space.owner == owner;
  for (unsigned i = 0; i < inst->count; i++)
    reads |= ad_node_of(n->ad, inst->operands[i]) == owner && !(is_earlier && is_in_own_block(inst, i));
  return reads;
}

static bool find_block(const ad_nest *n, const ir_function *function, ad_scratch *s) {
  unsigned blocks = 0;
  VEC_EACH (other, n->ad->functions)
    IR_WALK (inst, &other->body) {
      if (may_read_afterwards(n, inst, s->owner, other == function)) return false;
      if (other != function || !ad_is_allocation(inst) || ad_node_of(n->ad, inst) != s->owner) continue;
      s->block = inst;
      blocks++;
    }
  return blocks == 1 && s->element && !ad_is_in_loop(s->block, n->loop) &&
         !(ad_node_of(n->ad, s->block)->flags & (AD_ESCAPES | AD_EXPOSED | AD_RESIZED));
}

static void list_candidates(ad_nest *n) {
  IR_WALK (inst, n->loop->regions[0]) {
    const void *owner = count_places(inst) ? owner_of(n->ad, inst, 0) : NULL;
    if (!owner || inst->type || inst->op == IR_T_ADD_TO || inst->flags & IR_TO_TAPE ||
        ad_varies(&n->simd.divergence, inst->operands[0]) || scratch_of(n, owner))
      continue;
    ad_scratch s = {.owner = owner};
    for (size_t i = 0; n->loop->fusion && i < n->loop->fusion->scratch.count; i++)
      s.is_inspected |= n->loop->fusion->scratch.at[i].owner == owner;
    VEC_PUSH(n->ad->pool, n->simd.scratch, s);
  }
  IR_WALK (inst, n->loop->regions[0]) {
    ad_scratch *s = count_places(inst) ? scratch_of(n, owner_of(n->ad, inst, 0)) : NULL;
    if (s && inst->type) s->element = inst->type;
  }
}

// Then the run would surely find that the iterations depend on each other.
static bool is_read_first(const ad_nest *n, const ad_scratch *s) {
  IR_WALK (inst, n->loop->regions[0])
    for (unsigned i = count_places(inst); i-- > 0;)
      if (!inst->linear && !(inst->flags & IR_NO_COMPANIONS) && owner_of(n->ad, inst, i) == s->owner)
        return inst->op == IR_LOAD || i;
  return false;
}

static ad_spaces yet_to_inspect(const ad_nest *n) {
  ad_spaces spaces = {0};
  VEC_EACH (s, n->simd.scratch)
    if (!s.is_inspected) VEC_PUSH(n->ad->pool, spaces, ((ir_space){s.owner, false}));
  return spaces;
}

// It can become a loop that fills scratch memory with zeros, or from memory that the loop leaves alone.
static bool can_expand(const ad_nest *n, const ir_inst *bulk) {
  if (!scratch_of(n, owner_of(n->ad, bulk, 0)) || (bulk->op == IR_FILL && !ir_is(bulk->operands[1], 0)))
    return false;
  if (bulk->op != IR_COPY) return true;
  const ir_space source = {owner_of(n->ad, bulk, 1), false};
  if (scratch_of(n, source.owner)) return !bulk->may_overlap;
  IR_WALK (inst, n->loop->regions[0])
    if ((inst->op == IR_STORE || inst->op == IR_T_RESTORE) && ad_may_overlap(inst->space, source))
      return false;
  return source.owner != NULL;
}

const char *ad_find_private_memory(ad_nest *n, const ir_function *function) {
  list_candidates(n);
  const bool is_replayed_apart = ad_has_replay(n->ad) && !n->loop->fusion &&
                                 (n->loop->regions[0]->counterpart || ir_has_linear(n->loop));
  if (n->simd.scratch.count && (!function || is_replayed_apart)) return shared_memory;
  for (ad_scratch *s = n->simd.scratch.at; s && s < n->simd.scratch.at + n->simd.scratch.count; s++) {
    if (is_read_first(n, s) || !find_block(n, function, s)) return shared_memory;
    map_put(n->ad->pool, &n->simd.divergence.varying, s->owner, s);
  }
  if (n->simd.scratch.count) ad_find_divergence(n->ad, &n->simd.divergence);
  IR_WALK (inst, n->loop->regions[0]) {
    if (ir_effects(inst) & IR_BULK && !can_expand(n, inst)) return "it copies or fills a block of memory";
    for (unsigned i = 0; i < count_places(inst); i++) {
      const ad_scratch *s = scratch_of(n, owner_of(n->ad, inst, i));
      if (s && !is_whole_element(n, s, inst, i)) return shared_memory;
    }
  }
  const ad_spaces spaces = yet_to_inspect(n);
  return !spaces.count || ad_can_inspect(n->ad, n->loop, &spaces) ? NULL : shared_memory;
}

ir_inst *ad_test_scratch(const ad_nest *n) {
  ad_context *ad = n->ad;
  const ad_spaces spaces = yet_to_inspect(n);
  ir_inst *all = spaces.count ? ir_not(ad, ad_inspect_scratch(ad, n->loop, &spaces)) : ir_bool(ad, true);
  VEC_EACH (s, n->simd.scratch)
    all = ir_binary(ad, LLVMAnd, all,
                    ir_compare(ad, LLVMIntULE, ad_size_of_allocation(ad, s.block), ir_i64(ad, MAX_BYTES)));
  return all;
}

static ir_inst *allocate(ad_context *ad, ir_inst *bytes) {
  ir_inst *block = IR_EMIT(ad, IR_ARENA, ad->pointer, bytes);
  block->alignment = CACHE_LINE;
  return block;
}

void ad_allocate_scratch(const ad_nest *n, map *blocks) {
  ad_context *ad = n->ad;
  VEC_EACH (s, n->simd.scratch) {
    ir_inst *bytes = ir_binary_by(ad, LLVMMul, ad_size_of_allocation(ad, s.block), n->simd.factor),
            *shadow = ad_companions(ad, s.block)->shadow;
    map_put(ad->pool, blocks, s.block, allocate(ad, bytes));
    if (!shadow) continue;
    map_put(ad->pool, blocks, shadow, allocate(ad, bytes));
    IR_EMIT(ad, IR_FILL, NULL, map_get(blocks, shadow), ir_zero(ad, ad->i8), bytes)->alignment = CACHE_LINE;
  }
}

static void expand(const ad_nest *n, ir_inst *bulk) {
  ad_context *ad = n->ad;
  const ad_scratch *s = scratch_of(n, owner_of(ad, bulk, 0));
  const int64_t unit = ir_size(ad, s->element);
  ir_before(ad, bulk);
  ir_inst *count = ir_binary_by(ad, LLVMUDiv, bulk->operands[2], unit), *value = ir_zero(ad, s->element);
  ir_if(ad, ir_is_set(ad, count));
  ir_inst *index = ir_index(ir_loop(ad, count));
  if (bulk->op == IR_COPY)
    value = ir_load(ad, s->element, ir_offset(ad, bulk->operands[1], index, unit),
                    (ir_space){owner_of(ad, bulk, 1), false});
  ir_store(ad, ir_offset(ad, bulk->operands[0], index, unit), value,
           (ir_space){s->owner, bulk->space.shadow});
  ir_remove(bulk);
}

static ir_inst *spread(const ad_nest *n, ir_inst *address, const map *blocks) {
  if (address->op != IR_OFFSET) return map_get(blocks, address) ? map_get(blocks, address) : address;
  return ir_offset(n->ad, spread(n, address->operands[0], blocks), address->operands[1],
                   address->scale * n->simd.factor);
}

void ad_vary_tape(const ad_nest *n, ad_divergence *d) {
  IR_WALK (inst, n->loop->regions[0])
    if (inst->space.owner && map_get(&n->pair->varying, inst->space.owner))
      map_put(n->ad->pool, &d->varying, inst->space.owner, inst);
}

void ad_interleave(const ad_nest *n, ir_inst *copy, const map *blocks) {
  ad_context *ad = n->ad;
  ad_divergence d = {.loop = copy, .shares_tape = true};
  map spread_out = n->pair ? n->pair->interleaved : (map){0};
  ir_list bulks = {0};
  IR_WALK (inst, copy->regions[0]) {
    if (ir_effects(inst) & IR_BULK) VEC_PUSH(ad->pool, bulks, inst);
    const ir_inst *block = inst->flags & IR_TO_TAPE ? ir_base(inst->operands[0]) : NULL;
    if (!n->pair && block && block->op == IR_ARENA && ad_is_in_loop(block, copy))
      map_put(ad->pool, &spread_out, inst->space.owner, inst);
  }
  VEC_EACH (bulk, bulks) expand(n, bulk);
  VEC_EACH (s, n->simd.scratch) {
    map_put(ad->pool, &spread_out, s.owner, s.block);
    map_put(ad->pool, &d.varying, s.owner, s.block);
  }
  if (n->pair) ad_vary_tape(n, &d);
  ad_find_divergence(ad, &d);
  ad->origin = copy->origin; // by which the lowering knows that an address has room for every lane
  ir_after(ad, ir_index(copy));
  ir_inst *lane = ad_emit_lane(ad, copy);
  IR_WALK (inst, copy->regions[0]) {
    ir_before(ad, inst);
    if (inst->op == IR_ARENA && !ir_is(inst->operands[0], 0)) {
      inst->operands[0] = ir_binary_by(ad, LLVMMul, inst->operands[0], n->simd.factor);
      inst->alignment = CACHE_LINE;
    }
    if (!count_places(inst) || !inst->space.owner || !map_get(&spread_out, inst->space.owner)) continue;
    inst->operands[0] = spread(n, inst->operands[0], blocks);
    if (ad_varies(&d, inst->space.owner))
      inst->operands[0] = ir_offset(ad, inst->operands[0], lane, ad_bytes_accessed(ad, inst));
  }
}
