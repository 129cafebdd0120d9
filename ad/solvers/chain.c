// Finds chains by their limits, as bracket.c does loops. Nothing marks where a search starts, so any choice
// between unrelated numbers is taken for a first position. What stays at that point is a later one.
#include "ad/solvers/chain.h"

#include <math.h>
#include <string.h>

// After this many steps a search has used all of its first positions, and a further one is foreign to it.
enum { SETTLED = 4 };

typedef struct {
  bracket limits; // which holds the whole function
  pool *pool;
  map links, strides;
  VEC(chain_link *) chained; // in order
} finder;

static bool is_fused(LLVMValueRef value) {
  return strcmp(bracket_math(value), "fmuladd") == 0 || strcmp(bracket_math(value), "fma") == 0;
}

static bool is_carried(const finder *f, LLVMValueRef value) {
  const cfg_block *block = LLVMIsAPHINode(value) ? bracket_block_of(&f->limits, value) : NULL;
  return block && block->loop == block;
}

// Strides

static chain_stride stride_of(finder *, LLVMValueRef);

static chain_stride stride_of_product(finder *f, LLVMValueRef product) {
  const chain_stride a = stride_of(f, LLVMGetOperand(product, 0)),
                     b = stride_of(f, LLVMGetOperand(product, 1));
  const bool divides = bracket_opcode(product) == LLVMFDiv;
  if (b.unit && (a.unit || divides)) return (chain_stride){product, 1, false};
  return (chain_stride){a.unit ? a.unit : b.unit, divides ? a.size / b.size : a.size * b.size,
                        a.is_chosen || b.is_chosen};
}

static chain_stride stride_of_choice(finder *f, LLVMValueRef choice, unsigned first) {
  chain_stride longest = {0};
  for (unsigned i = first; i < (unsigned)LLVMGetNumOperands(choice); i++) {
    const chain_stride arm = stride_of(f, LLVMGetOperand(choice, i));
    if (arm.size > 0 && longest.size > 0 && arm.unit != longest.unit) return (chain_stride){choice, 1, false};
    if (arm.size > longest.size) longest = arm;
  }
  longest.is_chosen = true;
  return longest;
}

static chain_stride compute_stride(finder *f, LLVMValueRef value) {
  const LLVMOpcode opcode = bracket_opcode(value);
  unsigned first = 0;
  if (LLVMIsAConstantFP(value))
    return (chain_stride){NULL, fabs(LLVMConstRealGetDouble(value, &(LLVMBool){0})), false};
  if (opcode == LLVMFMul || opcode == LLVMFDiv) return stride_of_product(f, value);
  if (opcode == LLVMFNeg || opcode == LLVMFPExt || opcode == LLVMFPTrunc)
    return stride_of(f, LLVMGetOperand(value, 0));
  if ((opcode == LLVMUIToFP || opcode == LLVMSIToFP) && !LLVMIsAArgument(LLVMGetOperand(value, 0)))
    return (chain_stride){NULL, 1, true};
  if (bracket_is_choice(value, &first) && !is_carried(f, value)) return stride_of_choice(f, value, first);
  if (strcmp(bracket_math(value), "copysign") != 0) return (chain_stride){value, 1, false};
  const chain_stride magnitude = stride_of(f, LLVMGetOperand(value, 0));
  return (chain_stride){magnitude.unit, magnitude.size, true};
}

static chain_stride stride_of(finder *f, LLVMValueRef value) {
  chain_stride *known = map_get(&f->strides, value);
  if (known) return *known;
  known = POOL_NEW(f->pool, chain_stride);
  *known = compute_stride(f, value);
  map_put(f->pool, &f->strides, value, known);
  return *known;
}

// Links. Each of these functions says whether the value is a position.

static chain *chain_of(const chain_link *link) {
  chain *c = link->chain;
  while (c && c->joined) c = c->joined;
  return c;
}

// Gives it the chain of its furthest source, which the others' join. Two searches don't continue one another.
static bool follow_sources(const finder *f, chain_link *link) {
  const chain_link *furthest = NULL;
  VEC_EACH (value, link->sources) {
    const chain_link *source = map_get(&f->links, value);
    if (!furthest || source->steps > furthest->steps) furthest = source;
  }
  if (!furthest) return false;
  link->chain = chain_of(furthest), link->steps = furthest->steps, link->stride = furthest->stride;
  VEC_EACH (value, link->sources) {
    const chain_link *source = map_get(&f->links, value);
    if (chain_of(source) == link->chain) continue;
    if (link->steps >= SETTLED && (!source->steps || source->steps >= SETTLED)) return false;
    if (source->chain) chain_of(source)->joined = link->chain;
  }
  return true;
}

// A computed position is a step if a choice has come since the one before.
static void count_step(finder *f, chain_link *link) {
  bool follows_choice = link->is_choice;
  VEC_EACH (source, link->sources) follows_choice |= ((chain_link *)map_get(&f->links, source))->is_choice;
  link->steps += follows_choice;
  if (link->steps && !link->chain) link->chain = POOL_NEW(f->pool, chain);
}

static bool link_stride(finder *f, chain_link *link, LLVMValueRef from, chain_stride stride) {
  const chain_link *before = map_get(&f->links, from);
  const double most_growth = 1.7; // as from one probe of a golden section to the other
  if (!before || !(stride.size > 0) || (stride.size == 1 && map_get(&f->links, stride.unit))) return false;
  if (before->steps >= SETTLED &&
      (stride.unit != before->stride.unit || stride.size > most_growth * before->stride.size))
    return false;
  *link = (chain_link){link->value, before->chain, before->steps, .stride = stride,
                       .is_choice = stride.is_chosen};
  VEC_PUSH(f->pool, link->sources, from);
  count_step(f, link);
  return true;
}

static unsigned steps_to(const finder *f, LLVMValueRef value) {
  const chain_link *link = map_get(&f->links, value);
  return link ? 1 + link->steps : 0;
}

// As the two ends are, which may both be constants.
static bool are_chosen_together(LLVMValueRef a, LLVMValueRef b) {
  if (LLVMIsAPHINode(a) && LLVMIsAPHINode(b))
    return LLVMGetInstructionParent(a) == LLVMGetInstructionParent(b);
  return LLVMIsASelectInst(a) && LLVMIsASelectInst(b) && LLVMGetOperand(a, 0) == LLVMGetOperand(b, 0);
}

// A position plus a stride. With a stride that is chosen, any other number starts a chain.
static bool link_sum(finder *f, chain_link *link) {
  LLVMValueRef sum = link->value;
  const bool fuses = is_fused(sum), adds = bracket_opcode(sum) == LLVMFAdd;
  if (!fuses && !adds && bracket_opcode(sum) != LLVMFSub) return false;
  LLVMValueRef a = LLVMGetOperand(sum, 0), b = LLVMGetOperand(sum, 1);
  if (!fuses && are_chosen_together(a, b) && stride_of(f, a).is_chosen && stride_of(f, b).is_chosen)
    return false;
  const bool turns = adds && (stride_of(f, a).is_chosen == stride_of(f, b).is_chosen
                                  ? steps_to(f, b) > steps_to(f, a)
                                  : stride_of(f, a).is_chosen && steps_to(f, b));
  const chain_stride stride = fuses ? stride_of_product(f, sum) : stride_of(f, turns ? a : b);
  if (link_stride(f, link, fuses ? LLVMGetOperand(sum, 2) : turns ? b : a, stride)) return true;
  link->is_choice = stride.is_chosen || (adds && stride_of(f, a).is_chosen);
  return false;
}

static bool add_sources(finder *f, chain_link *link, LLVMValueRef value, int depth) {
  for (int i = 0; i < LLVMGetNumOperands(value); i++) {
    LLVMValueRef operand = LLVMGetOperand(value, (unsigned)i);
    if (map_get(&f->links, operand))
      VEC_PUSH(f->pool, link->sources, operand);
    else if (bracket_has_limit(&f->limits, operand) && !(depth && add_sources(f, link, operand, depth - 1)))
      return false;
  }
  return true;
}

// A mean, or a choice between positions.
static bool link_formula(finder *f, chain_link *link) {
  enum { DEPTH = 5 };
  link->is_choice = bracket_is_choice(link->value, &(unsigned){0});
  if (!bracket_is_position(&f->limits, link->value) || !add_sources(f, link, link->value, DEPTH) ||
      !follow_sources(f, link))
    return false;
  if (link->is_choice) return true;
  link->stride = (chain_stride){0};
  count_step(f, link);
  return true;
}

// Where the ways out of a search meet, those from its first steps bring constants.
static bool link_exit(finder *f, chain_link *link) {
  *link = (chain_link){link->value, .is_choice = true, .is_exit = true};
  for (unsigned i = 0; LLVMIsAPHINode(link->value) && i < LLVMCountIncoming(link->value); i++)
    if (steps_to(f, LLVMGetIncomingValue(link->value, i)) > 1)
      VEC_PUSH(f->pool, link->sources, LLVMGetIncomingValue(link->value, i));
  return link->sources.count > 2 && follow_sources(f, link);
}

static bool link_value(finder *f, chain_link *link) {
  LLVMValueRef value = link->value;
  bool starts = bracket_is_choice(value, &(unsigned){0});
  if (!is_carried(f, value)) {
    stride_of(f, value); // in order, so that the recursion stays shallow
    // An early step may be read both ways. The formula shows which chains are one.
    chain_link formula = *link;
    const bool is_formula = link_formula(f, &formula);
    if (link_sum(f, link)) return true;
    starts |= link->is_choice;
    if (bracket_is_width(&f->limits, value)) return false;
    *link = formula;
    if (is_formula || link_exit(f, link)) return true;
  }
  *link = (chain_link){value, .is_choice = true};
  return starts;
}

static void add_link(finder *f, chain_link found) {
  chain_link *link = POOL_NEW(f->pool, chain_link);
  *link = found;
  map_put(f->pool, &f->links, link->value, link);
  bracket_place(&f->limits, link->value);
  if (link->chain) VEC_PUSH(f->pool, f->chained, link);
}

chain_list chain_find(marking *m, const cfg_graph *cfg) {
  enum { LEAST_SHRINKING = 8 };
  finder f = {.limits = {.m = m, .cfg = cfg}, .pool = m->p.pool};
  VEC_EACH (block, cfg->blocks)
    PREP_EACH (value, prep_block_instructions(&m->p, block->llvm)) {
      chain_link link = {.value = value};
      if (ir_is_float(LLVMTypeOf(value)) && link_value(&f, &link)) add_link(&f, link);
    }
  VEC_EACH (link, f.chained) {
    chain *c = chain_of(link);
    VEC_PUSH(f.pool, c->links, link);
    c->longest = fmax(c->longest, link->stride.size);
    if (!c->last || link->steps > c->last->steps) c->last_but_one = c->last, c->last = link;
  }
  chain_list found = {.links = f.links};
  VEC_EACH (link, f.chained) {
    chain *c = chain_of(link);
    if (link == c->last && link->steps >= CHAIN_FEWEST_STEPS &&
        link->stride.size <= c->longest / LEAST_SHRINKING)
      VEC_PUSH(f.pool, found.chains, c);
  }
  return found;
}

// Tests

static bool is_test(LLVMValueRef value) {
  return LLVMIsAFCmpInst(value) || strcmp(bracket_math(value), "copysign") == 0 ||
         (LLVMIsABitCastInst(value) && ir_is_integer(LLVMTypeOf(value)));
}

static unsigned deeper(const map *depths, LLVMValueRef value, unsigned than) {
  const unsigned *known = map_get(depths, value);
  return known && *known > than ? *known : than;
}

chain_tests chain_count_tests(marking *m, const cfg_graph *cfg) {
  chain_tests most = {0};
  map depths = {0};
  VEC_EACH (block, cfg->blocks)
    for (LLVMValueRef value = LLVMGetFirstInstruction(block->llvm); value;
         value = LLVMGetNextInstruction(value)) {
      unsigned depth =
          LLVMIsAPHINode(value) ? deeper(&depths, LLVMGetBasicBlockTerminator(block->dominator->llvm), 0) : 0;
      for (int i = 0; depths.count && i < LLVMGetNumOperands(value); i++)
        depth = deeper(&depths, LLVMGetOperand(value, (unsigned)i), depth);
      if (is_test(value)) depth++, most.all++;
      if (!depth) continue;
      unsigned *held = POOL_NEW(m->p.pool, unsigned);
      map_put(m->p.pool, &depths, value, held);
      *held = depth;
      if (depth > most.before_vector && bracket_holds_lanes(value)) most.before_vector = depth;
    }
  return most;
}
