#include "ad/loops/independence.h"

#include "ad/loops/dependence.h"
#include "ad/loops/divergence.h"
#include "ad/loops/ranges.h"

#include <stdlib.h>

enum { MAX_TESTS = 160, MAX_PAIRS = 40000 };

typedef enum { READS, ADDS, WRITES } manner;

// Accesses that are a constant apart, and so are tested as one wider access.
typedef struct group {
  ad_access whole;
  manner does;
  ir_list members;
  // Groups that do the same through one pointer are a family. Against other pointers they are tested as one.
  struct group *leader, *next;
} group;

typedef struct ad_overlap_test {
  const group *a, *b;
  bool in_turn, of_families;
} overlap_test;

typedef VEC(group *) groups;

static const ir_inst *base_of(const group *g) { return ir_base(g->whole.inst->operands[0]); }

static manner manner_of(const ir_inst *access) {
  if (access->op == IR_T_ADD_TO) return ADDS;
  return access->type ? READS : WRITES;
}

static void add_member(ad_context *ad, group *g, const ad_access *a) {
  ad_widen_access(&g->whole, a);
  if (g->does != manner_of(a->inst)) g->does = WRITES;
  VEC_PUSH(ad->pool, g->members, a->inst);
}

static void add_to_groups(ad_context *ad, groups *all, ir_inst *inst, const ir_inst *loop) {
  ad_access a;
  const bool has_form = ad_match_access(ad, inst, loop, &a);
  VEC_EACH (g, *all)
    if (g->whole.inst->space.owner == inst->space.owner &&
        g->whole.inst->space.shadow == inst->space.shadow &&
        (has_form ? g->whole.size && ad_differ_by_constant(&g->whole.address, &a.address) : !g->whole.size)) {
      add_member(ad, g, &a);
      return;
    }
  group *g = POOL_NEW(ad->pool, group);
  *g = (group){.whole = a, .does = manner_of(inst)};
  VEC_PUSH(ad->pool, g->members, inst);
  VEC_PUSH(ad->pool, *all, g);
}

// Each place on the tape belongs to one iteration.
static groups list_groups(ad_context *ad, const ad_independence *in) {
  groups all = {0};
  map taped = {0};
  IR_WALK (inst, in->loop->regions[0]) {
    if (!ir_effects(inst) || ir_effects(inst) & (IR_BULK | IR_CALLS) || ad_variable_of(inst)) continue;
    const void *owner = inst->space.owner;
    if (inst->flags & IR_TO_TAPE) map_put(ad->pool, &taped, owner, inst);
    if (!owner || !(map_get(&taped, owner) || (in->private_spaces && map_get(in->private_spaces, owner))))
      add_to_groups(ad, &all, inst, in->loop);
  }
  return all;
}

static bool conflict(manner a, manner b) { return a != b || a == WRITES; }

static bool may_meet(const ad_context *ad, const ir_inst *loop, const group *a, const group *b) {
  if (a->members.count * b->members.count > MAX_PAIRS) return true;
  VEC_EACH (first, a->members)
    VEC_EACH (second, b->members)
      if (conflict(manner_of(first), manner_of(second)) && ad_meet_across_iterations(ad, first, second, loop))
        return true;
  return false;
}

static LLVMTypeRef type_accessed(const ir_inst *access) {
  return access->type ? access->type : access->operands[access->count - 1]->type;
}

// Loads and stores of one element, as one type, directly in the body of one inner loop. A turn must end
// before the next begins, so no branch or loop, which the iterations would go through together, may come
// between them.
static bool can_take_turns(const ad_independence *in, const group *g) {
  const ir_inst *first = g->members.at[0], *inner = first->parent->owner;
  bool can = in->allows_turns && inner->op == IR_LOOP && inner != in->loop;
  VEC_EACH (inst, g->members)
    can &= inst->parent == first->parent && inst->operands[0] == first->operands[0] &&
           type_accessed(inst) == type_accessed(first) && inst->op != IR_T_RESTORE && inst->op != IR_T_ADD_TO;
  for (const ir_inst *inst = first; can && inst != g->members.at[g->members.count - 1]; inst = inst->next)
    can = !inst->regions[0];
  return can;
}

// The replay of a sweep that reads ahead of what it overwrites: each iteration takes its own element's
// adjoint, and only then does anything add to that.
static bool adds_behind(const ad_context *ad, const ad_independence *in, const group *g) {
  enum { MAX_DELAY = 2 };
  ad_access own, a;
  bool adds_to_own = false;
  if (!in->allows_delays || !ad_match_strided(ad, g->members.at[0], in->loop, &own) ||
      llabs(own.stride) < own.size)
    return false;
  VEC_EACH (inst, g->members) {
    const bool adds = inst->op == IR_T_ADD_TO;
    if (!ir_accesses_tangent(inst) || inst->parent != in->loop->regions[0] ||
        !ad_match_strided(ad, inst, in->loop, &a) || a.size != own.size)
      return false;
    const int64_t gap = a.address.constant - own.address.constant;
    if (adds ? gap % own.stride || gap / own.stride < 0 || gap / own.stride > MAX_DELAY : gap || adds_to_own)
      return false;
    adds_to_own |= adds && !gap;
  }
  return adds_to_own && own.inst->op != IR_T_ADD_TO;
}

// Where no value decides whether they meet, a test would be no wiser than the analysis. And two that start a
// constant apart, and stay there, are parts of one array.
static bool is_hopeless(const ad_independence *in, const group *a, const group *b) {
  if (a == b)
    return ir_enclosing_loop(a->whole.inst) == in->loop && ad_has_constant_strides(&a->whole.address);
  return ad_start_together(&a->whole.address, &b->whole.address) &&
         !ad_moves_with(&a->whole.address, in->loop) && !ad_moves_with(&b->whole.address, in->loop);
}

static bool add_test(ad_context *ad, ad_independence *in, const group *a, const group *b) {
  const ad_ahead ahead = {.loop = in->loop};
  if (!a->whole.size || !b->whole.size) return false;
  if (!may_meet(ad, in->loop, a, b) || (a == b && adds_behind(ad, in, a))) return true;
  const bool in_turn = a == b && !ad_moves_with(&a->whole.address, in->loop);
  if (is_hopeless(in, a, b) || (in_turn && !can_take_turns(in, a)) || !ad_has_range(&ahead, &a->whole) ||
      !ad_has_range(&ahead, &b->whole))
    return false;
  for (size_t i = 0; in_turn && i < a->members.count; i++)
    map_put(ad->pool, &in->in_turn, a->members.at[i], in);
  if (a->leader != b->leader && base_of(a) != base_of(b)) {
    VEC_EACH (known, in->tests)
      if (known.of_families &&
          ((known.a == a->leader && known.b == b->leader) || (known.a == b->leader && known.b == a->leader)))
        return true;
    VEC_PUSH(ad->pool, in->tests, ((overlap_test){a->leader, b->leader, .of_families = true}));
  } else {
    VEC_PUSH(ad->pool, in->tests, ((overlap_test){a, b, .in_turn = in_turn}));
  }
  return in->tests.count <= MAX_TESTS;
}

static void find_families(const ad_independence *in, const groups *all) {
  const ad_ahead ahead = {.loop = in->loop};
  VEC_EACH (g, *all) {
    VEC_EACH (other, *all)
      if (!g->leader && other->leader == other && other->does == g->does && base_of(other) == base_of(g) &&
          g->whole.size && other->whole.size && ad_has_range(&ahead, &g->whole) &&
          ad_has_range(&ahead, &other->whole)) {
        g->leader = other;
        g->next = other->next;
        other->next = g;
      }
    if (!g->leader) g->leader = g;
  }
}

bool ad_may_be_independent(ad_context *ad, ad_independence *in) {
  const groups all = list_groups(ad, in);
  find_families(in, &all);
  VEC_EACH_INDEXED (a, i, all)
    for (size_t k = 0; k <= i; k++)
      if (conflict(a->does, all.at[k]->does) &&
          ad_may_overlap(a->whole.inst->space, all.at[k]->whole.inst->space) &&
          !add_test(ad, in, a, all.at[k]))
        return false;
  return true;
}

static ad_range range_of_family(ad_context *ad, ad_ahead *ahead, const group *g) {
  ad_range hull = ad_emit_range(ad, ahead, &g->whole);
  while ((g = g->next)) {
    const ad_range own = ad_emit_range(ad, ahead, &g->whole);
    ad_widen_range(ad, ahead, &hull, &own);
  }
  return hull;
}

static ir_inst *emit_test(ad_context *ad, ad_ahead *ahead, const overlap_test *t) {
  if (t->a == t->b) return ad_test_distinct(ad, ahead, &t->a->whole, t->in_turn);
  if (!t->of_families || (!t->a->next && !t->b->next))
    return ad_test_iterations_apart(ad, ahead, &t->a->whole, &t->b->whole);
  const ad_range first = range_of_family(ad, ahead, t->a), second = range_of_family(ad, ahead, t->b);
  return ad_test_apart(ad, ahead, &first, &second);
}

// LLVM's vectoriser of straight code takes long over a long conjunction, so there is a branch now and then.
ir_inst *ad_test_independence(ad_context *ad, const ad_independence *in) {
  enum { AT_A_TIME = 6 };
  ad_ahead ahead = {.loop = in->loop};
  const ir_cursor end = ad->cursor;
  ir_inst *all = ir_bool(ad, true), *result = in->tests.count > AT_A_TIME ? ir_variable(ad, ad->i1) : NULL;
  if (result) ir_set(ad, result, ir_bool(ad, false));
  VEC_EACH_INDEXED (test, i, in->tests) {
    if (i && i % AT_A_TIME == 0) ir_if(ad, all), all = ir_bool(ad, true);
    all = ir_binary(ad, LLVMAnd, all, emit_test(ad, &ahead, &test));
  }
  if (!result) return all;
  ir_set(ad, result, all);
  ad->cursor = end;
  return ir_get(ad, result);
}
