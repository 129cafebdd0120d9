// Lets a loop that has just been rolled up do the iterations that unrolling left to a remainder. Of n
// iterations in k copies, that does n % k, in a loop of its own or, if k is 2, in plain code:
//
//   after:   guard (n < k) -> loop -> join (n % k == 0) -> exit
//            Join otherwise goes to the remainder. So does guard, or else to join, as older LLVMs have it.
//   before:  guard (n % k == 0) -> join (n < k) -> loop -> exit
//            Guard otherwise goes to the remainder, and join to exit.
//
// The counts are checked, and an iteration of the remainder is proved on symbols to be one of the loop.
#include "ad/llvm/symbolic.h"
#include "ad/prepare/reroll/reroll.h"

enum { MAX_BLOCKS = 128 }; // of a remainder

// A phi of the loop, and what stands for it at the start and the end of the remainder's iteration. Either is
// null if the remainder has no use for it.
typedef struct {
  LLVMValueRef phi, start, end;
} state;

typedef struct {
  preparer *p;
  sym_run run; // of the remainder
  unsigned copies;
  cfg_edge loop, remainder; // from the last block to the first
  sym_span of_loop, of_remainder;
  cfg_counter counter;
  VEC(state) states;
  value_list loop_results, remainder_results; // that must be equal
  bool has_gathered;
} nest;

// A conditional branch on a comparison with a constant.
typedef struct {
  LLVMValueRef branch, value;
  LLVMIntPredicate predicate;
  int64_t constant;
  LLVMBasicBlockRef block, yes, no;
} choice;

static bool read_choice(LLVMBasicBlockRef block, choice *c) {
  LLVMValueRef branch = block ? LLVMIsABranchInst(LLVMGetBasicBlockTerminator(block)) : NULL;
  LLVMValueRef test = branch && LLVMIsConditional(branch) ? LLVMIsAICmpInst(LLVMGetCondition(branch)) : NULL;
  LLVMValueRef constant = test ? LLVMIsAConstantInt(LLVMGetOperand(test, 1)) : NULL;
  if (!constant || LLVMGetIntTypeWidth(LLVMTypeOf(constant)) > 64) return false;
  bool negated = LLVMGetICmpPredicate(test) == LLVMIntNE;
  *c = (choice){.branch = branch,
                .value = LLVMGetOperand(test, 0),
                .predicate = negated ? LLVMIntEQ : LLVMGetICmpPredicate(test),
                .constant = LLVMConstIntGetSExtValue(constant),
                .block = block,
                .yes = LLVMGetSuccessor(branch, negated),
                .no = LLVMGetSuccessor(branch, !negated)};
  return c->yes != c->no;
}

static bool tests_for_zero(LLVMBasicBlockRef block, choice *c) {
  return read_choice(block, c) && c->predicate == LLVMIntEQ && c->constant == 0;
}

// Whether a block may run when it didn't, or not run when it did.
static bool is_harmless(preparer *p, LLVMBasicBlockRef block) {
  PREP_EACH (i, prep_block_instructions(p, block))
    if (prep_has_effect(i) || sym_may_trap(i)) return false;
  return true;
}

static LLVMBasicBlockRef only_successor(LLVMBasicBlockRef block) {
  LLVMValueRef branch = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(block));
  return branch && !LLVMIsConditional(branch) ? LLVMGetSuccessor(branch, 0) : NULL;
}

// The block that decides whether the loop runs, past any preheader.
static LLVMBasicBlockRef find_decider(const nest *n) {
  LLVMBasicBlockRef block = n->counter.iv.before;
  if (!only_successor(block)) return block;
  prep_blocks predecessors = prep_predecessors(n->p, block);
  return predecessors.count == 1 && is_harmless(n->p, block) && !prep_phis(n->p, block).count
             ? predecessors.at[0]
             : NULL;
}

// The operand of `value & mask`, where the mask is a constant.
static LLVMValueRef masked(LLVMValueRef value, int64_t *mask) {
  if (LLVMGetInstructionOpcode(value) != LLVMAnd || !LLVMIsAConstantInt(LLVMGetOperand(value, 1)))
    return NULL;
  *mask = LLVMConstIntGetSExtValue(LLVMGetOperand(value, 1));
  return LLVMGetOperand(value, 0);
}

// The n of `n % copies`.
static LLVMValueRef dividend(const nest *n, LLVMValueRef left_over) {
  int64_t mask = 0;
  LLVMValueRef value = masked(left_over, &mask);
  return mask == n->copies - 1 && !(n->copies & (n->copies - 1)) ? value : NULL;
}

static LLVMValueRef without_extension(LLVMValueRef value) {
  return LLVMIsAZExtInst(value) ? LLVMGetOperand(value, 0) : value;
}

// Whether the `yes` of a choice is taken when a count is from 1 to `copies` - 1, and for no greater count.
static bool tests_for_few(nest *n, const choice *c, const term *count) {
  const term *value = sym_value(&n->run, c->value);
  int64_t offset = 0, few = n->copies - 1;
  if (sym_is_constant(sym_add_multiple(&n->run, value, -1, count), &offset)) {
    if (c->predicate == LLVMIntEQ) return few == 1 && c->constant == 1 + offset;
    return c->predicate == LLVMIntULT && (offset == 0 || offset == -1) && c->constant == few + 1 + offset;
  }
  if (!sym_is_constant(sym_add_multiple(&n->run, value, 1, count), &offset)) return false;
  return c->predicate == LLVMIntUGT && offset == 0 && c->constant == -few - 1;
}

// The block through which `entry` leads to `after`. If there are several, this makes one for another try.
static LLVMBasicBlockRef find_last_block(nest *n, LLVMBasicBlockRef entry, LLVMBasicBlockRef after) {
  const cfg_graph cfg = cfg_read_between(n->p->pool, entry, after, MAX_BLOCKS);
  const cfg_block *end = map_get(&cfg.of_llvm, after);
  n->has_gathered = end && end->predecessors.count > 1;
  if (n->has_gathered) prep_gather_edges(n->p, after, &cfg.of_llvm);
  return end && end->predecessors.count == 1 ? end->predecessors.at[0]->llvm : NULL;
}

// Finds the remainder, which `entry` is or leads to. It must run `count` times, and then go to `after`.
static bool read_remainder(nest *n, LLVMBasicBlockRef entry, LLVMBasicBlockRef after, LLVMValueRef count) {
  const bool has_preheader = n->copies > 2 && only_successor(entry) && is_harmless(n->p, entry);
  n->remainder = (cfg_edge){find_last_block(n, entry, after), has_preheader ? only_successor(entry) : entry};
  if (!n->remainder.from || !sym_read_span(n->p, n->remainder.to, n->remainder.from, &n->of_remainder))
    return false;
  if (n->copies == 2) return only_successor(n->remainder.from) == after;
  cfg_counter c;
  return prep_find_counter(n->p, n->remainder, &c) && c.step == 1 && LLVMIsNull(c.iv.start) &&
         c.limit == count && c.exit == after;
}

// The phi of `block` that takes `x` on the edge from `from`, and `y` on its only other edge.
static LLVMValueRef find_phi(preparer *p, LLVMBasicBlockRef block, LLVMBasicBlockRef from, LLVMValueRef x,
                             LLVMValueRef y) {
  PREP_EACH (phi, prep_phis(p, block)) {
    if (LLVMCountIncoming(phi) != 2 || prep_incoming(phi, from) != x) continue;
    if (!y || LLVMGetIncomingValue(phi, LLVMGetIncomingBlock(phi, 0) == from) == y) return phi;
  }
  return NULL;
}

static void expect_equal(nest *n, LLVMValueRef in_loop, LLVMValueRef in_remainder) {
  VEC_PUSH(n->p->pool, n->loop_results, in_loop);
  VEC_PUSH(n->p->pool, n->remainder_results, in_remainder);
}

static bool iterations_agree(nest *n) {
  sym_run loop = {.table = n->run.table};
  VEC_EACH (s, n->states) {
    if (s.start) sym_bind(&loop, s.phi, sym_value(&n->run, s.start));
    if (s.end) expect_equal(n, prep_incoming(s.phi, n->loop.from), s.end);
  }
  if (!sym_execute(&loop, &n->of_loop, &(map){0}) || !sym_execute(&n->run, &n->of_remainder, &(map){0}))
    return false;
  for (size_t i = 0; i < n->loop_results.count; i++)
    if (sym_value(&loop, n->loop_results.at[i]) != sym_value(&n->run, n->remainder_results.at[i]))
      return false;
  return loop.memory == n->run.memory;
}

static bool is_addition(LLVMValueRef value) { return value && LLVMGetInstructionOpcode(value) == LLVMAdd; }

// The loop's inductions now cover the remainder's range too.
static void merge_overflow_flags(const nest *n) {
  VEC_EACH (s, n->states) {
    LLVMValueRef next = prep_incoming(s.phi, n->loop.from);
    if (!is_addition(next)) continue;
    LLVMSetNUW(next, LLVMGetNUW(next) && is_addition(s.end) && LLVMGetNUW(s.end));
    LLVMSetNSW(next, LLVMGetNSW(next) && is_addition(s.end) && LLVMGetNSW(s.end));
  }
}

static bool is_phi_of(LLVMValueRef value, LLVMBasicBlockRef block) {
  return LLVMIsAPHINode(value) && LLVMGetInstructionParent(value) == block;
}

static void pair_states_after(nest *n, const choice *guard, const choice *join) {
  LLVMBasicBlockRef before = join->no == n->remainder.to ? join->block : join->no;
  PREP_EACH (phi, prep_phis(n->p, n->loop.to)) {
    state s = {.phi = phi};
    s.start = find_phi(n->p, guard->yes, guard->block, prep_incoming(phi, n->counter.iv.before),
                       prep_incoming(phi, n->loop.from));
    if (s.start && n->remainder.to != guard->yes && n->copies > 2) {
      s.start = find_phi(n->p, n->remainder.to, before, s.start, NULL);
      s.end = s.start ? prep_incoming(s.start, n->remainder.from) : NULL;
    }
    VEC_PUSH(n->p->pool, n->states, s);
  }
}

static bool counts_agree_after(nest *n, const choice *guard, const choice *join) {
  int64_t mask = 0, low_mask = 0;
  LLVMValueRef count = masked(n->counter.limit, &mask), divided = masked(join->value, &low_mask);
  if (!count || mask % n->copies || n->counter.step != 1 || !LLVMIsNull(n->counter.iv.start)) return false;
  // The masks may lack bits that the count is known not to have.
  if (!divided || low_mask <= 0 || low_mask >= n->copies || (n->copies & (n->copies - 1))) return false;
  if (sym_value(&n->run, divided) != sym_value(&n->run, count)) return false;
  if (LLVMTypeOf(guard->value) != LLVMTypeOf(count)) count = without_extension(count);
  return LLVMTypeOf(guard->value) == LLVMTypeOf(count) && tests_for_few(n, guard, sym_value(&n->run, count));
}

// Whether the join's phis, which are about to cover the remainder too, serve only it and the exit's phis.
static bool joins_only_for_remainder(const nest *n, const choice *join) {
  PREP_EACH (phi, prep_phis(n->p, join->block))
    PREP_EACH (user, value_users(n->p->pool, phi))
      if (!sym_is_in_span(&n->of_remainder, user) && !is_phi_of(user, join->yes)) return false;
  return true;
}

static void absorb_after(nest *n) {
  preparer *p = n->p;
  choice guard, join;
  if (!read_choice(find_decider(n), &guard) || !tests_for_zero(n->counter.exit, &join)) return;
  const bool through_join = guard.yes == join.block;
  if (!through_join && (guard.yes != join.no || prep_phis(p, join.block).count)) return;
  if (prep_predecessors(p, join.block).count != 1U + through_join ||
      prep_predecessors(p, guard.yes).count != 2)
    return;
  if (!is_harmless(p, join.block) || !counts_agree_after(n, &guard, &join)) return;
  if (!read_remainder(n, join.no, join.yes, join.value) || !joins_only_for_remainder(n, &join)) return;
  if (through_join &&
      prep_predecessors(p, join.no).count != 1U + (join.no == n->remainder.to && n->copies > 2))
    return;
  pair_states_after(n, &guard, &join);
  PREP_EACH (phi, prep_phis(p, join.yes)) {
    LLVMValueRef early = prep_incoming(phi, join.block);
    expect_equal(n, is_phi_of(early, join.block) ? prep_incoming(early, n->loop.from) : early,
                 prep_incoming(phi, n->remainder.from));
  }
  if (!iterations_agree(n)) return;

  int64_t mask = 0, low_mask = 0;
  LLVMValueRef count = masked(n->counter.limit, &mask);
  masked(join.value, &low_mask);
  prep_before(p, LLVMGetBasicBlockTerminator(n->counter.iv.before));
  count =
      LLVMBuildAnd(p->builder, count, LLVMConstInt(LLVMTypeOf(count), (uint64_t)(mask | low_mask), true), "");
  LLVMSetOperand(n->counter.test, LLVMGetOperand(n->counter.test, 1) == n->counter.limit, count);
  merge_overflow_flags(n);
  prep_before(p, guard.branch);
  if (through_join && guard.predicate == LLVMIntULT && guard.constant == n->copies) // 0 passes both loops
    LLVMSetCondition(guard.branch, LLVMBuildIsNull(p->builder, guard.value, ""));
  else
    prep_force_branch(guard.branch, guard.no);
  prep_force_branch(join.branch, join.yes);
}

static bool pair_states_before(nest *n, const choice *guard, const choice *join) {
  PREP_EACH (phi, prep_phis(n->p, n->loop.to)) {
    LLVMValueRef joined = prep_incoming(phi, n->counter.iv.before);
    if (!is_phi_of(joined, join->block)) return false;
    state s = {phi, prep_incoming(joined, guard->block), prep_incoming(joined, n->remainder.from)};
    if (n->copies > 2) s.start = find_phi(n->p, n->remainder.to, n->remainder.from, s.end, s.start);
    if (!s.start) return false;
    VEC_PUSH(n->p->pool, n->states, s);
  }
  return true;
}

// The join's phis are about to lose the remainder's values, so only the loop's phis and the exit's may use
// them.
static bool pair_results_before(nest *n, const choice *join) {
  PREP_EACH (phi, prep_phis(n->p, join->block))
    PREP_EACH (user, value_users(n->p->pool, phi))
      if (!is_phi_of(user, n->loop.to) && !is_phi_of(user, join->yes)) return false;
  PREP_EACH (phi, prep_phis(n->p, join->yes)) {
    LLVMValueRef early = prep_incoming(phi, join->block), late = prep_incoming(phi, n->loop.from);
    if (is_phi_of(late, join->block)) return false;
    expect_equal(n, late, is_phi_of(early, join->block) ? prep_incoming(early, n->remainder.from) : early);
  }
  return true;
}

static bool have_same_remainder(nest *n, const term *x, const term *y) {
  sym_run *run = &n->run;
  return sym_is_multiple(
      sym_add_multiple(run, sym_modulo(run, x, n->copies), -1, sym_modulo(run, y, n->copies)), n->copies);
}

static bool counts_agree_before(nest *n, const choice *guard, const choice *join) {
  const cfg_counter *c = &n->counter;
  LLVMValueRef divided = dividend(n, guard->value), start = prep_incoming(c->iv.start, guard->block);
  LLVMTypeRef type = LLVMTypeOf(start);
  if (!divided || (c->step != 1 && c->step != -1) || LLVMTypeOf(join->value) != type) return false;
  const term *distance =
      sym_add_multiple(&n->run, sym_value(&n->run, c->limit), -1, sym_value(&n->run, start));
  const term *count = sym_add_multiple(&n->run, sym_constant(&n->run, type, 0), c->step, distance);
  return have_same_remainder(n, count, sym_value(&n->run, divided)) && tests_for_few(n, join, count);
}

static bool find_guard_before(const nest *n, const choice *join, choice *guard) {
  PREP_EACH (way, prep_predecessors(n->p, join->block))
    if (tests_for_zero(way, guard) && guard->yes == join->block && dividend(n, guard->value)) return true;
  return false;
}

static void absorb_before(nest *n) {
  preparer *p = n->p;
  choice guard, join;
  if (!read_choice(find_decider(n), &join) || join.yes != n->counter.exit || !is_harmless(p, join.block))
    return;
  if (!find_guard_before(n, &join, &guard) || !read_remainder(n, guard.no, join.block, guard.value)) return;
  if (prep_predecessors(p, join.block).count != 2 || prep_predecessors(p, guard.no).count > 2) return;
  if (!pair_states_before(n, &guard, &join) || !pair_results_before(n, &join)) return;
  if (!counts_agree_before(n, &guard, &join) || !iterations_agree(n)) return;
  merge_overflow_flags(n);
  prep_force_branch(guard.branch, guard.yes);
  prep_force_branch(join.branch, join.no);
}

// Returns whether it has only given the remainder a last block.
static bool try_to_absorb(preparer *p, cfg_edge back_edge, unsigned copies) {
  sym_table table = {.p = p};
  nest n = {.p = p, .run.table = &table, .copies = copies, .loop = back_edge};
  if (!prep_find_counter(p, back_edge, &n.counter) ||
      !sym_read_span(p, back_edge.to, back_edge.from, &n.of_loop))
    return false;
  if (LLVMIsAPHINode(n.counter.iv.start))
    absorb_before(&n);
  else
    absorb_after(&n);
  return n.has_gathered;
}

void prep_absorb_remainder(preparer *p, cfg_edge back_edge, unsigned copies) {
  if (try_to_absorb(p, back_edge, copies)) try_to_absorb(p, back_edge, copies);
}
