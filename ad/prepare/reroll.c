// Undoes unrolling. A loop of one block whose counter takes long steps may be several copies of a shorter
// body. This guesses what the first copy is, proves on symbols that running it that many times does what the
// block does, and drops the other copies.
#include "ad/llvm/symbolic.h"
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"

enum { MAX_COPIES = 32, MAX_INSTRUCTIONS = 2000 };

// A value that outlives an iteration, for the next one or after the loop.
typedef struct {
  LLVMValueRef last;
  LLVMValueRef phi;   // that takes it, or null
  LLVMValueRef first; // its counterpart in the first copy; null if that is `phi + step`
  int64_t step;
} output;

typedef struct {
  preparer *p;
  LLVMBasicBlockRef block;
  value_list body; // with the phis
  cfg_counter counter;
  sym_run whole; // the block, run once
  VEC(output) outputs;
  size_t effects;
} unrolled;

static bool is_used_outside(const unrolled *u, LLVMValueRef instruction) {
  PREP_EACH (user, value_users(u->p->pool, instruction))
    if (!prep_is_in(user, u->block)) return true;
  return false;
}

static void find_outputs(unrolled *u) {
  map carried = {0};
  VEC_EACH (instruction, u->body) {
    u->effects += prep_has_effect(instruction);
    if (LLVMIsAPHINode(instruction)) {
      output o = {.last = prep_incoming(instruction, u->block), .phi = instruction};
      VEC_PUSH(u->p->pool, u->outputs, o);
      map_put(u->p->pool, &carried, o.last, instruction);
    }
    if ((LLVMIsAPHINode(instruction) || !map_get(&carried, instruction)) && is_used_outside(u, instruction))
      VEC_PUSH(u->p->pool, u->outputs, ((output){.last = instruction}));
  }
}

static bool are_alike(LLVMValueRef x, LLVMValueRef y) {
  return LLVMGetInstructionOpcode(x) == LLVMGetInstructionOpcode(y) && LLVMTypeOf(x) == LLVMTypeOf(y) &&
         prep_callee(x) == prep_callee(y);
}

// Copies stay in order, so the counterpart has the same place among the instructions of its kind.
static LLVMValueRef guess_by_place(const unrolled *u, LLVMValueRef last, unsigned copies) {
  if (!prep_is_in(last, u->block) || LLVMIsAPHINode(last)) return NULL;
  value_list alike = {0};
  size_t place = 0;
  VEC_EACH (instruction, u->body) {
    if (instruction == last) place = alike.count;
    if (are_alike(instruction, last)) VEC_PUSH(u->p->pool, alike, instruction);
  }
  size_t each = alike.count / copies;
  return each && alike.count % copies == 0 ? alike.at[place % each] : NULL;
}

static bool guess_first(unrolled *u, output *o, unsigned copies) {
  sym_run *run = &u->whole;
  const term *last = sym_value(run, o->last);
  o->first = NULL;
  if (o->phi && sym_is_sum(last)) {
    const term *start = sym_value(run, o->phi), *stride = sym_add_multiple(run, last, -1, start);
    if (sym_is_constant(stride, &o->step)) {
      o->step /= copies;
      return true;
    }
    VEC_EACH (instruction, u->body) {
      if (LLVMTypeOf(instruction) != LLVMTypeOf(o->phi)) continue;
      const term *step = sym_add_multiple(run, sym_value(run, instruction), -1, start);
      if (sym_add_multiple(run, start, copies, step) == last) o->first = instruction;
    }
  }
  if (!o->first) o->first = guess_by_place(u, o->last, copies);
  return o->first;
}

static const term *first_value(sym_run *run, const output *o) {
  if (o->first) return sym_value(run, o->first);
  return sym_add_multiple(run, sym_value(run, o->phi), 1, sym_constant(run, LLVMTypeOf(o->phi), o->step));
}

static bool repeats(unrolled *u, unsigned copies) {
  sym_run run = {.table = u->whole.table};
  sym_execute(&run, u->block, u->effects / copies);
  for (unsigned copy = 1; copy < copies; copy++) {
    sym_run next = {.table = run.table, .memory = run.memory};
    VEC_EACH (o, u->outputs)
      if (o.phi) sym_bind(&next, o.phi, first_value(&run, &o));
    run = next;
    sym_execute(&run, u->block, u->effects / copies);
  }
  VEC_EACH (o, u->outputs)
    if (first_value(&run, &o) != sym_value(&u->whole, o.last)) return false;
  return run.memory == u->whole.memory;
}

// Short steps could meet the limit between two long ones. They can't if it is a whole number of long steps
// away, or if passing it would end in an overflow, which is undefined.
static bool stops_between_iterations(unrolled *u) {
  const cfg_counter *c = &u->counter;
  if (LLVMIsAGetElementPtrInst(c->iv.next) ? LLVMIsInBounds(c->iv.next)
                                           : LLVMGetNUW(c->iv.next) || LLVMGetNSW(c->iv.next))
    return true;
  const term *distance =
      sym_add_multiple(&u->whole, sym_value(&u->whole, c->limit), -1, sym_value(&u->whole, c->iv.start));
  return sym_is_sum(distance) &&
         sym_is_multiple(distance, c->step < 0 ? -(uint64_t)c->step : (uint64_t)c->step);
}

static LLVMValueRef build_step(const unrolled *u, const output *o) {
  preparer *p = u->p;
  if (LLVMTypeOf(o->phi) == p->pointer) return prep_offset(p, o->phi, (uint64_t)o->step);
  LLVMValueRef next =
      LLVMBuildAdd(p->builder, o->phi, LLVMConstInt(LLVMTypeOf(o->phi), (uint64_t)o->step, true), "");
  if (LLVMGetInstructionOpcode(o->last) == LLVMAdd && LLVMGetOperand(o->last, 0) == o->phi) {
    LLVMSetNSW(next, LLVMGetNSW(o->last));
    LLVMSetNUW(next, LLVMGetNUW(o->last) && o->step > 0);
  }
  return next;
}

static void reconnect(const unrolled *u, const output *o) {
  LLVMValueRef first = o->first ? o->first : build_step(u, o);
  if (o->phi) LLVMSetOperand(o->phi, LLVMGetIncomingBlock(o->phi, 1) == u->block, first);
  PREP_EACH (user, value_users(u->p->pool, o->last)) {
    if (user != u->counter.test && LLVMGetInstructionParent(user) == u->block) continue;
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(user); i++)
      if (LLVMGetOperand(user, i) == o->last) LLVMSetOperand(user, i, first);
  }
}

static unsigned natural_alignment(const preparer *p, LLVMValueRef access) {
  return LLVMABIAlignmentOfType(p->layout,
                                LLVMTypeOf(LLVMIsALoadInst(access) ? access : LLVMGetOperand(access, 0)));
}

// Drops what may have been true of the first copy alone, such as that its index is even.
static void generalise(preparer *p, LLVMValueRef i, unsigned alignment) {
  switch (LLVMGetInstructionOpcode(i)) {
  case LLVMAdd:
  case LLVMSub:
  case LLVMMul:
  case LLVMShl:
  case LLVMTrunc:
    LLVMSetNUW(i, false);
    LLVMSetNSW(i, false);
    break;
  case LLVMLShr:
  case LLVMAShr:
  case LLVMUDiv:
  case LLVMSDiv: LLVMSetExact(i, false); break;
  case LLVMZExt:
  case LLVMUIToFP: LLVMSetNNeg(i, false); break;
  case LLVMICmp: LLVMSetICmpSameSign(i, false); break;
  case LLVMGetElementPtr: LLVMGEPSetNoWrapFlags(i, LLVMIsInBounds(i) ? LLVMGEPFlagInBounds : 0); break;
  case LLVMLoad:
  case LLVMStore:
    LLVMSetAlignment(i, alignment < natural_alignment(p, i) ? alignment : natural_alignment(p, i));
    break;
  case LLVMCall:
    for (unsigned k = 1; k <= LLVMGetNumArgOperands(i); k++) attribute_drop(i, k, "align");
    break;
  case LLVMOr:
    prep_before(p, i);
    if (LLVMGetIsDisjoint(i))
      prep_replace(i, LLVMBuildAdd(p->builder, LLVMGetOperand(i, 0), LLVMGetOperand(i, 1), ""));
    break;
  default: break;
  }
}

// Of the accesses that are less aligned than their types.
static unsigned least_alignment(const unrolled *u) {
  unsigned least = UINT32_MAX;
  VEC_EACH (i, u->body)
    if ((LLVMIsALoadInst(i) || LLVMIsAStoreInst(i)) && LLVMGetAlignment(i) < least &&
        LLVMGetAlignment(i) < natural_alignment(u->p, i))
      least = LLVMGetAlignment(i);
  return least;
}

static void keep_first_copy(unrolled *u, unsigned copies) {
  LLVMValueRef branch = LLVMGetBasicBlockTerminator(u->block);
  unsigned alignment = least_alignment(u);
  // The test moves to the end, after the new steps. Nothing else uses it.
  LLVMInstructionRemoveFromParent(u->counter.test);
  prep_before(u->p, branch);
  LLVMInsertIntoBuilder(u->p->builder, u->counter.test);
  prep_before(u->p, u->counter.test);
  VEC_EACH (o, u->outputs) reconnect(u, &o);
  size_t surplus = u->effects - u->effects / copies;
  for (size_t k = u->body.count - 2; !LLVMIsAPHINode(u->body.at[k]); k--) {
    LLVMValueRef i = u->body.at[k];
    const bool declares_scope = prep_calls_prefixed(i, "llvm.experimental.noalias");
    bool dropped = prep_has_effect(i) ? surplus > 0 : !LLVMGetFirstUse(i) && !declares_scope;
    surplus -= dropped && prep_has_effect(i);
    if (dropped)
      prep_replace(i, LLVMGetFirstUse(i) ? LLVMGetPoison(LLVMTypeOf(i)) : NULL);
    else
      generalise(u->p, i, alignment);
  }
}

static bool is_made_of(unrolled *u, unsigned copies) {
  if (u->counter.step % copies || u->effects % copies) return false;
  for (size_t i = 0; i < u->outputs.count; i++)
    if (!guess_first(u, &u->outputs.at[i], copies)) return false;
  return repeats(u, copies);
}

// The bits that are clear in a counter on every iteration, among its lowest.
static uint64_t clear_bits(const unrolled *u, LLVMValueRef phi) {
  cfg_induction iv;
  if (!cfg_match_induction(u->p->layout, (cfg_edge){u->block, u->block}, phi, &iv) || iv.phi != phi ||
      !LLVMIsAConstantInt(iv.start) || !LLVMIsAConstantInt(iv.step) ||
      LLVMGetIntTypeWidth(LLVMTypeOf(phi)) > 64)
    return 0;
  uint64_t set = LLVMConstIntGetZExtValue(iv.start) | LLVMConstIntGetZExtValue(iv.step);
  return (set & -set) - 1;
}

// The copies of an index that runs backwards, such as -2 - i, arrive as i ^ -2.
static void restore_differences(unrolled *u) {
  PREP_EACH (i, prep_block_instructions(u->p, u->block)) {
    if (LLVMGetInstructionOpcode(i) != LLVMXor || !LLVMIsAConstantInt(LLVMGetOperand(i, 1))) continue;
    LLVMValueRef counter = LLVMGetOperand(i, 0), constant = LLVMGetOperand(i, 1);
    uint64_t clear = clear_bits(u, counter);
    if (!clear || ~(uint64_t)LLVMConstIntGetSExtValue(constant) & ~clear) continue;
    prep_before(u->p, i);
    prep_replace(i, LLVMBuildSub(u->p->builder, constant, counter, ""));
  }
}

static void reroll(preparer *p, LLVMBasicBlockRef block) {
  sym_table table = {.p = p};
  unrolled u = {.p = p, .block = block, .whole.table = &table};
  if (!prep_find_counter(p, (cfg_edge){block, block}, &u.counter) || u.counter.step == 1 ||
      u.counter.step == -1)
    return;
  restore_differences(&u);
  u.body = prep_block_instructions(p, block);
  if (u.body.count > MAX_INSTRUCTIONS || LLVMGetInstructionParent(u.counter.test) != block ||
      value_users(p->pool, u.counter.test).count != 1)
    return;
  sym_execute(&u.whole, block, SIZE_MAX);
  if (!sym_is_sum(sym_value(&u.whole, u.counter.iv.phi)) || !stops_between_iterations(&u)) return;
  find_outputs(&u);
  for (unsigned copies = MAX_COPIES; copies > 1; copies--) {
    if (!is_made_of(&u, copies)) continue;
    keep_first_copy(&u, copies);
    prep_absorb_remainder(p, block, copies);
    return;
  }
}

void prep_reroll_loops(preparer *p) {
  PREP_EACH (function, prep_bodies(p))
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
      reroll(p, b);
}
