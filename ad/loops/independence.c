#include "ad/loops/independence.h"

#include "ad/loops/dependence.h"
#include "ad/loops/divergence.h"
#include "ad/loops/ranges.h"

enum { MAX_TESTS = 160, MAX_PAIRS = 40000 };

typedef enum { READS, ADDS, WRITES } manner;

// Accesses that are a constant apart, and so are tested as one wider access.
typedef struct {
  ad_access whole;
  manner does;
  ir_list members;
} group;

typedef struct ad_overlap_test {
  const group *a, *b;
  bool in_turn;
} overlap_test;

typedef VEC(group *) groups;

static manner manner_of(const ir_inst *access) {
  if (access->op == IR_T_ADD_TO) return ADDS;
  return access->type ? READS : WRITES;
}

static void add_member(ad_context *ad, group *g, const ad_access *a) {
  const int64_t own_end = a->address.constant + a->size, end = g->whole.address.constant + g->whole.size;
  if (a->address.constant < g->whole.address.constant) g->whole.address.constant = a->address.constant;
  g->whole.size = (own_end > end ? own_end : end) - g->whole.address.constant;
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

static bool moves_with(const ad_affine *form, const ir_inst *loop) {
  for (size_t i = 0; i < form->count; i++)
    if (form->terms[i].loop == loop) return true;
  return false;
}

// Loads and stores of one element, directly in the body of one inner loop.
static bool can_take_turns(const ad_independence *in, const group *g) {
  const ir_inst *first = g->members.at[0], *inner = first->parent->owner;
  bool can = in->allows_turns && inner->op == IR_LOOP && inner != in->loop;
  VEC_EACH (inst, g->members)
    can &= inst->parent == first->parent && inst->operands[0] == first->operands[0] &&
           inst->op != IR_T_RESTORE && inst->op != IR_T_ADD_TO;
  return can;
}

static bool add_test(ad_context *ad, ad_independence *in, const group *a, const group *b) {
  const ad_ahead ahead = {.loop = in->loop};
  if (!a->whole.size || !b->whole.size) return false;
  if (!may_meet(ad, in->loop, a, b)) return true;
  const bool in_turn = a == b && !moves_with(&a->whole.address, in->loop);
  const bool is_hopeless =
      a == b && ir_enclosing_loop(a->whole.inst) == in->loop && ad_has_constant_strides(&a->whole.address);
  if (is_hopeless || (in_turn && !can_take_turns(in, a)) || !ad_has_range(&ahead, &a->whole) ||
      !ad_has_range(&ahead, &b->whole))
    return false;
  for (size_t i = 0; in_turn && i < a->members.count; i++)
    map_put(ad->pool, &in->in_turn, a->members.at[i], in);
  VEC_PUSH(ad->pool, in->tests, ((overlap_test){a, b, in_turn}));
  return in->tests.count <= MAX_TESTS;
}

bool ad_may_be_independent(ad_context *ad, ad_independence *in) {
  const groups all = list_groups(ad, in);
  VEC_EACH_INDEXED (a, i, all)
    for (size_t k = 0; k <= i; k++)
      if (conflict(a->does, all.at[k]->does) &&
          ad_may_overlap(a->whole.inst->space, all.at[k]->whole.inst->space) &&
          !add_test(ad, in, a, all.at[k]))
        return false;
  return true;
}

ir_inst *ad_test_independence(ad_context *ad, const ad_independence *in) {
  ad_ahead ahead = {.loop = in->loop};
  ir_inst *all = ir_bool(ad, true);
  VEC_EACH (test, in->tests) {
    ir_inst *passed = test.a == test.b ? ad_test_distinct(ad, &ahead, &test.a->whole, test.in_turn)
                                       : ad_test_iterations_apart(ad, &ahead, &test.a->whole, &test.b->whole);
    all = ir_binary(ad, LLVMAnd, all, passed);
  }
  return all;
}
