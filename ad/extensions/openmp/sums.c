// Keeps the threads' additions to shared shadows from racing. In a program without races nothing else can: a
// place that one thread writes is its own until the threads next meet, and so is that place's shadow.
//
// An addition needs nothing where the thread also stores. One that a loop repeats on the same range goes to
// private sums, which are added once after that loop. The rest take locks: for a strip of iterations at a
// time where the addresses are affine, which leaves the loop as it would be on one thread, and otherwise each
// its own.
#include "ad/extensions/openmp/openmp.h"
#include "ad/loops/nest.h"
#include "ad/loops/ranges.h"
#include "base/text.h"

#include <stdlib.h>

enum {
  STRIP_BYTES = 8 << 10,
  SHORTEST_STRIP = 4,
  MAX_RANGES = 32,
  MAX_PRIVATE_BYTES = 4 << 20,
  MAX_DEPTH = 12
};

typedef struct {
  ad_context *ad;
  const ad_teams *teams;
  ir_inst *has_company; // in the function at hand
  map conditions;       // for an addition that has private sums: that it goes to the shadow after all
  map guarded;          // the accesses that need nothing more
} guard;

static bool is_access(const ir_inst *inst) {
  return ir_operations[inst->op].operands[0] == IR_SHADOW && inst->operands[0]->op != IR_VARIABLE;
}

// It may wait for another thread, or take locks of its own.
static bool may_wait(const ir_inst *inst) {
  return inst->op == IR_CALL || inst->op == IR_T_CALL || inst->op == IR_RUNTIME || inst->op == IR_OPAQUE ||
         (inst->op == IR_LOAD && inst->flags & IR_SIDE_EFFECT);
}

static bool stores_there_too(const ir_inst *addition, bool later) {
  for (const ir_inst *inst = addition; inst && !may_wait(inst) && !inst->regions[0];
       inst = later ? inst->next : inst->previous)
    if (inst->op == IR_T_STORE && inst->operands[0] == addition->operands[0] &&
        inst->operands[1] == addition->operands[1] && inst->operands[2]->type == addition->operands[2]->type)
      return true;
  return false;
}

static bool may_collide(const guard *g, const ir_inst *inst) {
  return inst->op == IR_T_ADD_TO && is_access(inst) && !map_get(&g->guarded, inst) &&
         (!inst->space.owner || map_get(&g->teams->spaces, inst->space.owner)) &&
         !stores_there_too(inst, false) && !stores_there_too(inst, true);
}

static ir_list collisions_in(const guard *g, const ir_region *region) {
  ir_list additions = {0};
  IR_WALK (inst, region)
    if (may_collide(g, inst)) VEC_PUSH(g->ad->pool, additions, inst);
  return additions;
}

static bool never_waits(const ir_inst *loop) {
  IR_WALK (inst, loop->regions[0])
    if (may_wait(inst)) return false;
  return true;
}

// As an access of its innermost loop, whose range is known ahead of `outer`.
static bool match_fixed(const ad_context *ad, ir_inst *inst, const ir_inst *outer, ad_access *a) {
  return ad_match_strided(ad, inst, ir_enclosing_loop(inst), a) &&
         ad_has_range(&(ad_ahead){.loop = outer}, a);
}

// It needs what has been added so far.
static bool takes_from(const guard *g, const ir_inst *inst, const ir_inst *addition) {
  return is_access(inst) && !map_get(&g->guarded, inst) && inst->op != IR_T_ADD_TO &&
         ad_may_overlap(inst->space, addition->space);
}

static bool can_wait_for(const guard *g, ir_inst *addition, const ir_inst *outer) {
  ad_access unused;
  IR_WALK (inst, outer->regions[0])
    if (takes_from(g, inst, addition) && !match_fixed(g->ad, inst, outer, &unused)) return false;
  return match_fixed(g->ad, addition, outer, &unused) && never_waits(outer);
}

static ir_inst *test_untaken(const guard *g, const ir_inst *addition, ad_ahead *ahead, const ad_range *own) {
  ir_inst *all = ir_bool(g->ad, true);
  ad_access taker;
  IR_WALK (inst, ahead->loop->regions[0]) {
    if (!takes_from(g, inst, addition) || !match_fixed(g->ad, inst, ahead->loop, &taker)) continue;
    const ad_range other = ad_emit_range(g->ad, ahead, &taker);
    all = ir_binary(g->ad, LLVMAnd, all, ad_test_apart(g->ad, ahead, own, &other));
  }
  return all;
}

// Leaves the cursor where it isn't zero.
static ir_inst *unless_zero(ad_context *ad, ir_inst *tangent) {
  return ir_if(ad, IR_EMIT(ad, IR_NONZERO, ad->i1, tangent));
}

// Where nothing was added, the shadow may be another thread's, or no memory at all.
static void add_sums(guard *g, const ad_access *s, ir_inst *shadow, ir_inst *sums, ir_inst *last) {
  ad_context *ad = g->ad;
  ir_inst *loop = ir_loop(ad, ir_binary_by(ad, LLVMAdd, last, 1)), *always = ir_bool(ad, true);
  ir_inst *from = ir_offset(ad, sums, ir_index(loop), llabs(s->stride)),
          *to = ir_offset(ad, shadow, ir_index(loop), llabs(s->stride));
  ir_inst *sum = IR_EMIT(ad, IR_T_LOAD, s->inst->operands[2]->type, from, always);
  sum->space = s->inst->space;
  map_put(ad->pool, &g->guarded, sum, g);
  unless_zero(ad, sum);
  ir_inst *addition = IR_EMIT(ad, IR_T_ADD_TO, NULL, to, always, sum);
  addition->space = s->inst->space;
  addition->alignment = sum->alignment = s->inst->alignment;
  ir_after(ad, loop);
}

// The sums are on the thread's tape for as long as the loop runs.
static void sum_privately(guard *g, const ad_access *s, ir_inst *outer) {
  ad_context *ad = g->ad;
  ad_ahead ahead = {.loop = outer};
  ir_before(ad, outer);
  const ad_range own = ad_emit_range(ad, &ahead, s);
  ir_inst *shadow = ad_emit_start(ad, &ahead, &own), *all = ad_emit_bytes(ad, &own);
  ir_inst *span = ir_binary_by(ad, LLVMSub, all, s->size); // from the lowest element to the highest
  ir_inst *fits = ir_compare(ad, LLVMIntULT, span, ir_i64(ad, MAX_PRIVATE_BYTES));
  ir_inst *private = ir_binary(ad, LLVMAnd, fits, test_untaken(g, s->inst, &ahead, &own));
  ir_inst *bytes = ir_select(ad, private, all, ir_i64(ad, 0));
  ir_inst *sums = IR_EMIT(ad, IR_ARENA, ad->pointer, bytes);
  IR_EMIT(ad, IR_FILL, NULL, sums, ir_zero(ad, ad->i8), bytes)->space = s->inst->space;
  ir_inst *start = ir_select(ad, private, sums, shadow);
  if (s->stride < 0) start = ir_offset(ad, start, span, 1);
  map_put(ad->pool, &g->conditions, s->inst, ir_binary(ad, LLVMAnd, g->has_company, ir_not(ad, private)));
  ir_before(ad, s->inst);
  s->inst->operands[0] = ir_offset(ad, start, ir_index(s->nest), s->stride);
  ir_after(ad, outer);
  ir_inst *branch = ir_if(ad, private);
  add_sums(g, s, shadow, sums, s->stride ? ir_binary_by(ad, LLVMUDiv, span, llabs(s->stride)) : span);
  ir_after(ad, branch);
  ir_runtime(ad, "adjit_rt_rewind", NULL, 1, &sums);
}

// The outermost loop that an addition can wait for, if that repeats it.
static ir_inst *loop_to_sum_over(const guard *g, ir_inst *addition, ad_access *s) {
  ir_inst *own = ir_enclosing_loop(addition), *found = NULL;
  if (!own || !ad_match_strided(g->ad, addition, own, s) || !ir_is_float(addition->operands[2]->type) ||
      (s->stride && llabs(s->stride) < s->size))
    return NULL;
  for (ir_inst *outer = s->stride ? ir_enclosing_loop(own) : own; outer && can_wait_for(g, addition, outer);
       outer = ir_enclosing_loop(outer))
    found = outer;
  return found;
}

static void make_sums_private(guard *g, const ir_function *function) {
  const ir_list additions = collisions_in(g, &function->body);
  ad_access *accesses = POOL_ARRAY(g->ad->pool, ad_access, additions.count);
  ir_list loops = {0};
  VEC_EACH_INDEXED (addition, i, additions)
    VEC_PUSH(g->ad->pool, loops, loop_to_sum_over(g, addition, &accesses[i]));
  VEC_EACH_INDEXED (loop, i, loops)
    if (loop) sum_privately(g, &accesses[i], loop);
}

// Locks on ranges protect the tangents of a later order too. But a later replay must know who came first.
static bool is_replayed_later(const ad_context *ad) {
  for (const ad_spec *later = ad->spec + 1; later < ad->request->specs + ad->request->order; later++)
    if (later->mode != AD_FORWARD) return true;
  return ad->request->marker && ad->request->marker->has_later_order;
}

static void lock(ad_context *ad, ir_inst *start, ir_inst *bytes, bool last) {
  if (!is_replayed_later(ad))
    ir_runtime(ad, "adjit_rt_team_lock", NULL, IR_OPERANDS(start, bytes, ir_integer(ad, ad->i32, last)));
  else if (last)
    ir_runtime(ad, "adjit_rt_team_enter", NULL, 0, NULL);
}

static void unlock(ad_context *ad) {
  ir_runtime(ad, is_replayed_later(ad) ? "adjit_rt_team_leave" : "adjit_rt_team_unlock", NULL, 0, NULL);
}

static ir_inst *needs_lock(const guard *g, const ir_inst *addition) {
  ir_inst *condition = map_get(&g->conditions, addition);
  return condition ? condition : g->has_company;
}

// Compilers load ahead of a test, even where another thread is writing. Adding that load's adjoint, which is
// zero, could undo the other thread's work.
static bool may_be_unwanted(const ir_inst *tangent, int depth) {
  if (tangent->op == IR_T_GATE) return true;
  return ir_combines_tangents(tangent) && depth < MAX_DEPTH &&
         may_be_unwanted(tangent->operands[0], depth + 1) &&
         (tangent->op != IR_T_ADD || may_be_unwanted(tangent->operands[1], depth + 1));
}

// A later order would lose the terms that are skipped.
static void skip_if_zero(ad_context *ad, ir_inst *addition) {
  if (ad->has_later_order) return;
  ir_before(ad, addition);
  unless_zero(ad, addition->operands[2]);
  ir_remove(addition);
  ir_insert(ad, addition);
}

static void lock_strips(guard *g, ir_inst *loop, const ad_access *accesses, size_t count, int64_t length) {
  ad_context *ad = g->ad;
  ad_ahead ahead = {.loop = loop};
  ir_inst *any = ir_bool(ad, false);
  ir_before(ad, loop);
  for (size_t i = 0; i < count; i++) any = ir_binary(ad, LLVMOr, any, needs_lock(g, accesses[i].inst));
  ir_inst *first = ad_strip_mine(ad, loop, ir_i64(ad, length)).first;
  ir_if(ad, any);
  for (const ad_access *s = accesses; s < accesses + count; s++) {
    const ad_range r = ad_emit_range(ad, &ahead, s); // as if the strip were the lowest
    ir_inst *start = ir_offset(ad, ad_emit_start(ad, &ahead, &r), first, s->stride);
    lock(ad, start, ir_select(ad, needs_lock(g, s->inst), ad_emit_bytes(ad, &r), ir_i64(ad, 0)),
         s + 1 == accesses + count);
    map_put(ad->pool, &g->guarded, s->inst, g);
  }
  ir_after(ad, loop);
  ir_if(ad, any);
  unlock(ad);
  for (size_t i = 0; i < count; i++)
    if (may_be_unwanted(accesses[i].inst->operands[2], 0)) skip_if_zero(ad, accesses[i].inst);
}

static void try_strips(guard *g, ir_inst *loop) {
  const ir_list additions = collisions_in(g, loop->regions[0]);
  ad_access accesses[MAX_RANGES];
  int64_t widest = 1;
  if (!additions.count || additions.count > MAX_RANGES || !never_waits(loop)) return;
  VEC_EACH_INDEXED (addition, i, additions) {
    ad_access *s = &accesses[i];
    if (!match_fixed(g->ad, addition, loop, s)) return;
    if (llabs(s->stride) > widest) widest = llabs(s->stride);
  }
  if (STRIP_BYTES / widest >= SHORTEST_STRIP)
    lock_strips(g, loop, accesses, additions.count, STRIP_BYTES / widest);
}

static void lock_alone(const guard *g, ir_inst *addition) {
  ad_context *ad = g->ad;
  ir_before(ad, addition);
  ir_inst *choice = ir_if(ad, needs_lock(g, addition)), *twin = ir_clone(ad, addition);
  ir_remove(addition);
  ir_at_end(ad, choice->regions[1]);
  ir_insert(ad, addition);
  for (ir_inst *loop = ir_enclosing_loop(twin); loop; loop = ir_enclosing_loop(loop))
    loop->region_flags &= ~(unsigned)IR_PARALLEL; // a lock is no independent access
  skip_if_zero(ad, twin);
  ir_before(ad, twin);
  ir_inst *start = ir_freeze(ad, twin->operands[0]);
  const bool plain = !ad->has_later_order && ir_is_float(twin->operands[2]->type);
  ir_inst *held = plain ? ir_runtime(ad, "adjit_rt_team_lock_one", ad->pointer, 1, &start) : NULL;
  if (!held) lock(ad, start, ir_i64(ad, ad_bytes_accessed(ad, twin)), true);
  ir_after(ad, twin);
  if (held)
    ir_runtime(ad, "adjit_rt_team_unlock_one", NULL, 1, &held);
  else
    unlock(ad);
}

// A rule adds where it likes, so it runs alone.
static void lock_rules(const guard *g, const ir_function *function) {
  ad_context *ad = g->ad;
  IR_WALK (call, &function->body) {
    const bool is_rule = call->op == IR_T_CALL && !text_starts_with(call->text, "adjit_rt_team_");
    if (!is_rule || !map_get(&g->teams->rules, call->origin)) continue;
    ir_before(ad, call);
    lock(ad, ir_zero(ad, ad->pointer), ir_i64(ad, -1), true);
    ir_after(ad, call);
    unlock(ad);
  }
}

static ir_inst *ask_for_company(ad_context *ad, const ir_function *function) {
  ir_before(ad, function->body.first);
  return ir_is_set(ad, ir_runtime(ad, "adjit_rt_team_has_company", ad->i32, 0, NULL));
}

void ad_guard_additions(ad_context *ad) {
  const ad_teams *teams = ad->teams;
  if (!teams) return;
  guard g = {.ad = ad, .teams = teams};
  ad->origin = NULL;
  VEC_EACH (function, ad->functions) {
    if (!function->is_active || !map_get(&teams->functions, function->origin)) continue;
    if (collisions_in(&g, &function->body).count) g.has_company = ask_for_company(ad, function);
    if (!ad->has_later_order && !ad->request->tape_limit) make_sums_private(&g, function);
    ir_list loops = {0};
    IR_WALK (inst, &function->body)
      if (inst->op == IR_LOOP && inst->count && ad_is_innermost(inst)) VEC_PUSH(ad->pool, loops, inst);
    // The branches that a strip gains hide which additions are the thread's own, and it can take no more
    // locks.
    const ir_list additions = collisions_in(&g, &function->body);
    VEC_EACH (loop, loops) try_strips(&g, loop);
    VEC_EACH (addition, additions)
      if (!map_get(&g.guarded, addition)) lock_alone(&g, addition);
    if (ad_is_reverse(ad)) lock_rules(&g, function);
  }
}
