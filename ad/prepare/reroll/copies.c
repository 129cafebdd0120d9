// Undoes unrolling. A loop whose counter takes long steps may be several copies of a shorter body, which may
// have branches and loops of its own. This guesses what the first copy is, proves on symbols that running it
// that many times does what the whole body does, and drops the other copies.
#include "ad/prepare/reroll/reroll.h"
#include "ad/prepare/reroll/unrolled.h"

enum { MAX_COPIES = 32, MAX_INSTRUCTIONS = 2000 };

static bool is_used_outside(const unrolled *u, LLVMValueRef instruction) {
  PREP_EACH (user, value_users(u->p->pool, instruction))
    if (!sym_is_in_span(&u->span, user)) return true;
  return false;
}

static void find_outputs(unrolled *u) {
  map carried = {0};
  VEC_EACH (instruction, u->span.body) {
    if (prep_has_effect(instruction)) VEC_PUSH(u->p->pool, u->effects, instruction);
    if (is_carried(u, instruction)) {
      output o = {.last = prep_incoming(instruction, u->latch), .phi = instruction};
      VEC_PUSH(u->p->pool, u->outputs, o);
      map_put(u->p->pool, &carried, o.last, instruction);
    }
    if ((is_carried(u, instruction) || !map_get(&carried, instruction)) && is_used_outside(u, instruction))
      VEC_PUSH(u->p->pool, u->outputs, ((output){.last = instruction}));
  }
}

static const term *stride_of(unrolled *u, LLVMValueRef phi) {
  const term *last = sym_value(&u->whole, prep_incoming(phi, u->latch));
  return sym_is_sum(last) ? sym_add_multiple(&u->whole, last, -1, sym_value(&u->whole, phi)) : last;
}

static void find_recurrent(unrolled *u) {
  value_list found = {0};
  VEC_EACH (o, u->outputs)
    if (o.phi && !sym_is_constant(stride_of(u, o.phi), &(int64_t){0})) VEC_PUSH(u->p->pool, found, o.phi);
  VEC_EACH (value, found)
    PREP_EACH (user, value_users(u->p->pool, value))
      if (sym_is_in_span(&u->span, user) && prep_is_new(u->p, &u->recurrent, user))
        VEC_PUSH(u->p->pool, found, user);
}

static bool are_alike(const unrolled *u, LLVMValueRef x, LLVMValueRef y) {
  return LLVMGetInstructionOpcode(x) == LLVMGetInstructionOpcode(y) && LLVMTypeOf(x) == LLVMTypeOf(y) &&
         prep_callee(x) == prep_callee(y) && !map_get(&u->recurrent, x) == !map_get(&u->recurrent, y);
}

// Copies stay in order, so the counterpart has the same place among the instructions of its kind.
static LLVMValueRef guess_by_place(const unrolled *u, LLVMValueRef last, unsigned copies) {
  if (!sym_is_in_span(&u->span, last) || is_carried(u, last)) return NULL;
  value_list alike = {0};
  size_t place = 0;
  VEC_EACH (instruction, u->span.body) {
    if (instruction == last) place = alike.count;
    if (are_alike(u, instruction, last) && !is_carried(u, instruction))
      VEC_PUSH(u->p->pool, alike, instruction);
  }
  size_t each = alike.count / copies;
  return each && alike.count % copies == 0 ? alike.at[place % each] : NULL;
}

// For a value that follows from the counters: the one that it equals if those are a copy short of a step
// back.
static LLVMValueRef guess_by_counters(unrolled *u, LLVMValueRef last, unsigned copies) {
  sym_run earlier = {.table = u->whole.table};
  int64_t step = 0;
  VEC_EACH (o, u->outputs)
    if (o.phi && sym_is_constant(stride_of(u, o.phi), &step))
      sym_bind(&earlier, o.phi,
               sym_add_multiple(&earlier, sym_value(&u->whole, o.phi), 1,
                                sym_constant(&earlier, LLVMTypeOf(o.phi), (step / copies) - step)));
  const term *first = sym_value(&earlier, last);
  VEC_EACH (instruction, u->span.body)
    if (instruction != last && LLVMTypeOf(instruction) == LLVMTypeOf(last) &&
        sym_value(&u->whole, instruction) == first)
      return instruction;
  return NULL;
}

static bool guess_first(unrolled *u, output *o, unsigned copies) {
  sym_run *run = &u->whole;
  const term *last = sym_value(run, o->last);
  o->first = NULL;
  if (o->phi && sym_is_sum(last)) {
    const term *start = sym_value(run, o->phi);
    if (sym_is_constant(stride_of(u, o->phi), &o->step)) {
      o->step /= copies;
      return true;
    }
    VEC_EACH (instruction, u->span.body) {
      if (LLVMTypeOf(instruction) != LLVMTypeOf(o->phi)) continue;
      const term *step = sym_add_multiple(run, sym_value(run, instruction), -1, start);
      if (sym_add_multiple(run, start, copies, step) == last) o->first = instruction;
    }
  }
  if (!o->first && sym_is_sum(last)) o->first = guess_by_counters(u, o->last, copies);
  if (!o->first) o->first = guess_by_place(u, o->last, copies);
  return o->first;
}

static const term *first_value(sym_run *run, const output *o) {
  if (o->first) return sym_value(run, o->first);
  return sym_add_multiple(run, sym_value(run, o->phi), 1, sym_constant(run, LLVMTypeOf(o->phi), o->step));
}

static bool repeats(unrolled *u, unsigned copies) {
  sym_run run = {.table = u->whole.table};
  for (unsigned copy = 0; copy < copies; copy++) {
    sym_run next = {.table = run.table, .memory = run.memory};
    VEC_EACH (o, u->outputs)
      if (copy && o.phi) sym_bind(&next, o.phi, first_value(&run, &o));
    run = next;
    if (!sym_execute(&run, &u->span, &u->surplus)) return false;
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

static bool is_made_of(unrolled *u, unsigned copies) {
  if (u->counter.step % copies || u->effects.count % copies) return false;
  for (size_t i = 0; i < u->outputs.count; i++)
    if (!guess_first(u, &u->outputs.at[i], copies)) return false;
  u->surplus = (map){0};
  for (size_t i = u->effects.count / copies; i < u->effects.count; i++)
    map_put(u->p->pool, &u->surplus, u->effects.at[i], u);
  return repeats(u, copies) && prep_can_keep_first_copy(u);
}

// The bits that are clear in a counter on every iteration, among its lowest.
static uint64_t clear_bits(const unrolled *u, LLVMValueRef phi) {
  cfg_induction iv;
  if (!cfg_match_induction(u->p->layout, (cfg_edge){u->latch, u->header}, phi, &iv) || iv.phi != phi ||
      !LLVMIsAConstantInt(iv.start) || !LLVMIsAConstantInt(iv.step) ||
      LLVMGetIntTypeWidth(LLVMTypeOf(phi)) > 64)
    return 0;
  uint64_t set = LLVMConstIntGetZExtValue(iv.start) | LLVMConstIntGetZExtValue(iv.step);
  return (set & -set) - 1;
}

// The copies of an index that runs backwards, such as -2 - i, arrive as i ^ -2.
static void restore_differences(unrolled *u) {
  VEC_EACH (i, u->span.body) {
    if (LLVMGetInstructionOpcode(i) != LLVMXor || !LLVMIsAConstantInt(LLVMGetOperand(i, 1))) continue;
    LLVMValueRef counter = LLVMGetOperand(i, 0), constant = LLVMGetOperand(i, 1);
    uint64_t clear = clear_bits(u, counter);
    if (!clear || ~(uint64_t)LLVMConstIntGetSExtValue(constant) & ~clear) continue;
    prep_before(u->p, i);
    prep_replace(i, LLVMBuildSub(u->p->builder, constant, counter, ""));
  }
}

static bool read_body(unrolled *u) {
  return sym_read_span(u->p, u->header, u->latch, &u->span) && u->span.body.count <= MAX_INSTRUCTIONS;
}

static void reroll(preparer *p, cfg_edge back_edge) {
  sym_table table = {.p = p};
  unrolled u = {.p = p, .header = back_edge.to, .latch = back_edge.from, .whole.table = &table};
  if (!prep_find_counter(p, back_edge, &u.counter) || u.counter.step == 1 || u.counter.step == -1 ||
      !read_body(&u))
    return;
  restore_differences(&u);
  if (!read_body(&u) || !prep_is_in(u.counter.test, u.latch) || sym_is_in_span(&u.span, u.counter.limit) ||
      value_users(p->pool, u.counter.test).count != 1 || !sym_execute(&u.whole, &u.span, &u.surplus))
    return;
  if (!sym_is_sum(sym_value(&u.whole, u.counter.iv.phi)) || !stops_between_iterations(&u)) return;
  find_outputs(&u);
  find_recurrent(&u);
  for (unsigned copies = MAX_COPIES; copies > 1; copies--) {
    if (!is_made_of(&u, copies)) continue;
    prep_keep_first_copy(&u);
    prep_absorb_remainder(p, back_edge, copies);
    return;
  }
}

// Inner loops come first. So the blocks that go are among those that have had their turn.
void prep_reroll_loops(preparer *p) {
  PREP_EACH (function, prep_bodies(p)) {
    const cfg_blocks blocks = cfg_read(p->pool, function).blocks;
    for (size_t i = blocks.count; i-- > 0;)
      if (blocks.at[i]->latch) reroll(p, (cfg_edge){blocks.at[i]->latch->llvm, blocks.at[i]->llvm});
  }
}
