// A load whose memory is overwritten before the replay goes on the tape each time that it runs. If a nest
// reads each element many times and writes none, the tape takes one copy of the range instead, and the nest
// reads from that, as its replay then can. Where only the run can tell that the nest's stores miss the range,
// as with slices of one block, the nest as it was is kept for when they don't.
#include "ad/ir/maths.h"
#include "ad/loops/divergence.h"
#include "ad/loops/nest.h"
#include "ad/loops/ranges.h"
#include "ad/reverse/reverse.h"

#include <stdlib.h>

enum { MAX_NEST = 1500, MAX_TESTS = 32, FEW_TRIPS = 4, SPARE_BYTES = 1 << 20 };

// Loads in one region that are a constant apart.
typedef struct {
  ad_access whole;
  VEC(ad_access) rows; // further ones, which interleave with it
  ir_list loads;
  VEC(ad_access) stores; // that the run must find apart from them
} source;

typedef struct {
  ad_context *ad;
  ir_inst *loop;
  const map *wanted;
  bool runs_once; // in each call of the entry
  VEC(source *) sources;
} nest;

// The values that a replay would use, or would rather recompute from than store.
static void find_wanted(ad_context *ad, const ir_region *region, map *wanted) {
  IR_EACH_BACKWARDS (inst, region) {
    for (int i = 0; i < 2 && inst->regions[i]; i++) find_wanted(ad, inst->regions[i], wanted);
    const bool is_cheap =
        ir_traits(inst) == IR_PURE && (inst->op != IR_MATH || inst->math->cost < AD_LIBRARY_COST);
    for (unsigned i = 0; i < inst->count && (inst->linear || (is_cheap && map_get(wanted, inst))); i++)
      map_put(ad->pool, wanted, inst->operands[i], inst);
  }
}

// Only then is its whole range sure to be there.
static bool runs_in_all_or_none(const nest *n, const ir_inst *load) {
  const ad_ahead ahead = {.loop = n->loop};
  for (const ir_inst *owner = load->parent->owner; owner != n->loop; owner = owner->parent->owner)
    if (!owner->count || !ad_is_invariant(&ahead, owner->operands[0])) return false;
  return true;
}

// As the rows `a[(i + k) * n + j]` do in a loop over i that was unrolled by hand. They move together, and
// start less than one of some loop's strides apart.
static bool interleave(const ad_access *a, const ad_access *b) {
  ad_affine gap = a->address;
  if (ir_base(a->inst->operands[0]) != ir_base(b->inst->operands[0]) || a->inst->parent != b->inst->parent ||
      !ad_add_multiple(&gap, -1, &b->address) || gap.count != 1 || gap.terms[0].loop)
    return false;
  for (ad_term stride = gap.terms[0]; stride.loop != a->nest;) {
    stride.loop = ir_enclosing_loop(stride.loop ? stride.loop : a->inst);
    if (llabs(gap.terms[0].factor) < llabs(ad_factor_of(&a->address, &stride))) return true;
  }
  return false;
}

static void add_load(nest *n, ir_inst *load) {
  ad_access a;
  if (!ad_match_access(n->ad, load, n->loop, &a) || !ad_has_range(&(ad_ahead){.loop = n->loop}, &a) ||
      !runs_in_all_or_none(n, load))
    return;
  source *own = NULL;
  VEC_EACH (s, n->sources)
    if (s->whole.inst->parent == load->parent && ad_differ_by_constant(&s->whole.address, &a.address))
      own = s;
  for (size_t i = 0; !own && i < n->sources.count; i++)
    if (interleave(&n->sources.at[i]->whole, &a)) {
      VEC_PUSH(n->ad->pool, n->sources.at[i]->rows, a);
      VEC_PUSH(n->ad->pool, n->sources.at[i]->loads, load);
      return;
    }
  if (!own) {
    *(own = POOL_NEW(n->ad->pool, source)) = (source){.whole = a};
    VEC_PUSH(n->ad->pool, n->sources, own);
  }
  ad_widen_access(&own->whole, &a);
  VEC_PUSH(n->ad->pool, own->loads, load);
}

// Some loop around the loads leaves their addresses as they are, or one load's elements are another's too.
static bool is_read_again(const nest *n, const source *s) {
  int64_t count = 0, sizes = 0;
  for (const ir_inst *loop = s->whole.inst; loop != n->loop;) {
    loop = ir_enclosing_loop(loop);
    if (!ad_moves_with(&s->whole.address, loop) &&
        !(ir_is_number(loop->operands[0], &count) && count <= FEW_TRIPS))
      return true;
  }
  VEC_EACH (load, s->loads) sizes += ir_size(n->ad, load->type);
  sizes /= (int64_t)(1 + s->rows.count);
  const int64_t stride =
      ad_factor_of(&s->whole.address, &(ad_term){.loop = ir_enclosing_loop(s->whole.inst)});
  return stride && sizes >= 2 * (stride < 0 ? -stride : stride);
}

// Two that start together, or move together through one array, are all but sure to meet.
static bool may_be_apart(const ad_access *a, const ad_access *b) {
  const bool in_step =
      ad_moves_with(&a->address, a->nest) && ad_have_same_stride(&a->address, &b->address, a->nest);
  return !ad_start_together(&a->address, &b->address) &&
         !(in_step && ir_base(a->inst->operands[0]) == ir_base(b->inst->operands[0]));
}

static bool list_stores(const nest *n, source *s) {
  IR_WALK (store, n->loop->regions[0]) {
    ad_access a;
    if (store->op != IR_STORE || !ad_may_overlap(store->space, s->whole.inst->space)) continue;
    if (!ad_match_access(n->ad, store, n->loop, &a) || !ad_has_range(&(ad_ahead){.loop = n->loop}, &a) ||
        !may_be_apart(&s->whole, &a) || s->stores.count == MAX_TESTS)
      return false;
    VEC_PUSH(n->ad->pool, s->stores, a);
  }
  return true;
}

static bool is_plain(const ir_inst *loop) {
  IR_WALK (inst, loop->regions[0])
    if (ir_effects(inst) & IR_CALLS || (ir_effects(inst) & IR_BULK && !inst->linear) || inst->op == IR_FAIL ||
        inst->flags & IR_SIDE_EFFECT || (inst->op == IR_LOOP && inst->fusion) ||
        inst->region_flags & IR_REPLAYED)
      return false;
  return loop->count && loop->end - loop->position <= MAX_NEST;
}

// Even what is read once is worth copying if that costs no test, and leaves inner loops without a tape.
static void choose_sources(nest *n) {
  size_t kept = 0;
  IR_WALK (load, n->loop->regions[0])
    if (load->op == IR_LOAD && load->space.owner && !load->space.shadow && map_get(n->wanted, load) &&
        !(load->flags & (IR_RELOADABLE | IR_NO_COMPANIONS)))
      add_load(n, load);
  VEC_EACH (s, n->sources)
    if (list_stores(n, s) && (is_read_again(n, s) || (n->runs_once && !s->stores.count &&
                                                      ir_enclosing_loop(s->whole.inst) != n->loop)))
      n->sources.at[kept++] = s;
  n->sources.count = kept;
}

// How often the loads run, which is 0 if a branch keeps them from it.
static ir_inst *times_read(const nest *n, ad_ahead *ahead, const source *s) {
  ad_context *ad = n->ad;
  ir_inst *times = ir_i64(ad, 1), *zero = ir_i64(ad, 0);
  for (const ir_region *region = s->whole.inst->parent; region != n->loop->parent;
       region = region->owner->parent) {
    ir_inst *operand = ir_freeze(ad, ad_emit_ahead(ad, ahead, region->owner->operands[0]));
    if (region->owner->op == IR_LOOP)
      times = ir_binary(ad, LLVMMul, times, operand);
    else
      times = region == region->owner->regions[0] ? ir_select(ad, operand, times, zero)
                                                  : ir_select(ad, operand, zero, times);
  }
  return times;
}

static ad_range range_of(ad_context *ad, ad_ahead *ahead, const source *s) {
  ad_range range = ad_emit_range(ad, ahead, &s->whole);
  VEC_EACH (row, s->rows) {
    const ad_range own = ad_emit_range(ad, ahead, &row);
    ad_widen_range(ad, ahead, &range, &own);
  }
  return range;
}

// A range with gaps could take far more of the tape than its loads would.
static ir_inst *test_source(const nest *n, ad_ahead *ahead, const source *s) {
  ad_context *ad = n->ad;
  const ad_range range = range_of(ad, ahead, s);
  ir_inst *times = times_read(n, ahead, s), *all = ir_bool(ad, true);
  if (!ad_has_constant_strides(&s->whole.address) || !ad_is_innermost(n->loop)) {
    ir_inst *loaded = ir_binary_by(ad, LLVMMul, times, 2 * s->whole.size * (int64_t)(1 + s->rows.count));
    all = ir_compare(ad, LLVMIntULE, ad_emit_bytes(ad, &range),
                     ir_binary_by(ad, LLVMAdd, loaded, n->runs_once ? SPARE_BYTES : 0));
  }
  VEC_EACH (store, s->stores) {
    const ad_range written = ad_emit_range(ad, ahead, &store);
    all = ir_binary(ad, LLVMAnd, all, ad_test_apart(ad, ahead, &range, &written));
  }
  return ir_is(all, true) ? all : ir_binary(ad, LLVMOr, all, ir_not(ad, ir_is_set(ad, times)));
}

static ir_inst *rebase(ad_context *ad, const ir_inst *address, ir_inst *base) {
  if (address->op != IR_OFFSET) return base;
  return ir_offset(ad, rebase(ad, address->operands[0], base), address->operands[1], address->scale);
}

static void copy_source(const nest *n, const source *s) {
  ad_context *ad = n->ad;
  ad_ahead ahead = {.loop = n->loop};
  ad->origin = s->whole.inst->origin;
  ir_before(ad, n->loop);
  const ad_range range = range_of(ad, &ahead, s);
  ir_inst *start = ad_emit_start(ad, &ahead, &range), *is_read = ir_is_set(ad, times_read(n, &ahead, s));
  ir_inst *bytes = ir_select(ad, is_read, ad_emit_bytes(ad, &range), ir_i64(ad, 0)),
          *copy = IR_EMIT(ad, IR_ARENA, ad->pointer, bytes);
  IR_EMIT(ad, IR_COPY, NULL, copy, start, bytes)->alignment = 1;
  if (!ad_known_slot(ad, start)) // later passes must see whose memory the copy reads
    ad_set_slot(ad, start, ad_known_slot(ad, s->whole.inst->operands[0]));
  ir_inst *base = ir_base(s->whole.inst->operands[0]);
  base = ir_offset(ad, copy, ir_binary(ad, LLVMSub, ir_bits(ad, base), ir_bits(ad, start)), 1);
  VEC_EACH (load, s->loads) {
    ir_before(ad, load);
    load->operands[0] = rebase(ad, load->operands[0], base);
    load->space = (ir_space){copy, false};
    load->alignment = 1;
    load->flags |= IR_UNCHANGED | IR_RELOADABLE;
  }
}

// If two loops shared a variable that is private to each, it would seem to outlive their iterations.
static void rename_private_variables(const nest *n, map *copies) {
  map outside = {0};
  const ir_region *body = n->loop->parent;
  while (body->owner) body = body->owner->parent;
  IR_WALK (inst, body)
    for (unsigned i = 0; i < inst->count && !ad_is_in_loop(inst, n->loop); i++)
      if (inst->operands[i]->op == IR_VARIABLE) map_put(n->ad->pool, &outside, inst->operands[i], inst);
  IR_WALK (inst, n->loop->regions[0]) {
    const ir_inst *variable = ad_variable_of(inst);
    if (variable && !map_get(&outside, variable) && !map_get(copies, variable))
      map_put(n->ad->pool, copies, variable,
              (variable->linear ? ir_t_variable : ir_variable)(n->ad, variable->type));
  }
}

static void keep_for_otherwise(const nest *n, ir_inst *condition) {
  ad_context *ad = n->ad;
  map copies = {0};
  rename_private_variables(n, &copies);
  ir_inst *choice = ir_if(ad, condition);
  ir_at_end(ad, choice->regions[1]);
  ad_copy_whole(ad, n->loop, &copies, true);
  IR_WALK (inst, n->loop->regions[0]) ad_set_slot(ad, map_get(&copies, inst), ad_known_slot(ad, inst));
  IR_WALK (inst, choice->regions[1])
    if (inst->op == IR_LOOP) inst->region_flags |= IR_LEAVE_SCALAR;
  ir_remove(n->loop);
  ir_at_end(ad, choice->regions[0]);
  ir_insert(ad, n->loop);
}

static void copy_ranges(nest *n) {
  ad_context *ad = n->ad;
  ad_ahead ahead = {.loop = n->loop};
  ir_inst *all = ir_bool(ad, true);
  ir_before(ad, n->loop);
  VEC_EACH (s, n->sources) all = ir_binary(ad, LLVMAnd, all, test_source(n, &ahead, s));
  if (!ir_is(all, true)) keep_for_otherwise(n, all);
  VEC_EACH (s, n->sources) copy_source(n, s);
}

// A fused loop's tape is short as it is.
static void visit(ad_context *ad, const ir_region *region, const map *wanted, bool is_root) {
  IR_EACH (inst, region) {
    if (inst->op == IR_LOOP && inst->fusion) continue;
    nest n = {ad, inst, wanted, .runs_once = is_root && !region->loops};
    if (inst->op == IR_LOOP && is_plain(inst)) choose_sources(&n);
    if (n.sources.count) copy_ranges(&n);
    for (int i = 0; i < 2 && inst->regions[i]; i++) visit(ad, inst->regions[i], wanted, is_root);
  }
}

// Snapshots take the place of such copies under a limit.
void ad_copy_ranges(ad_context *ad) {
  VEC_EACH (function, ad->functions) {
    map wanted = {0};
    if (!function->is_active || ad->request->tape_limit) continue;
    ir_number(function);
    find_wanted(ad, &function->body, &wanted);
    visit(ad, &function->body, &wanted, function == ad_root(ad));
  }
}
