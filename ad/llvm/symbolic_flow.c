// Runs a span's branches and inner loops on symbols. Both sides of a branch are run, and what they leave is
// merged into choices. An inner loop is one term, made of its start and of one iteration from any state.
#include "ad/llvm/symbolic.h"

enum { MAX_BLOCKS = 256, MAX_VISITS = 4 * MAX_BLOCKS }; // sides that share blocks each visit them

static const char choice[] = "choice", side[] = "side", state[] = "state", loop[] = "loop",
                  result[] = "result";

static bool is_header(const cfg_block *block) { return block->loop == block; }

static const cfg_block *exit_of(const cfg_block *header) {
  return header->latch->successors[header->latch->successors[0] == header];
}

static bool is_regular(preparer *p, const cfg_block *block, bool is_first, bool is_last) {
  if (!LLVMIsABranchInst(LLVMGetBasicBlockTerminator(block->llvm))) return false;
  if (!is_first && block->predecessors.count != prep_predecessors(p, block->llvm).count) return false;
  if (!block->loop) return true;
  const cfg_block *latch = block->loop->latch;
  if (is_first || is_last || !latch || latch->loop != block->loop || latch->successor_count != 2)
    return false;
  if (block == latch) return !cfg_in_loop(exit_of(block->loop), block->loop);
  return cfg_in_loop(block->successors[0], block->loop) &&
         cfg_in_loop(block->successors[block->successor_count - 1], block->loop);
}

bool sym_read_span(preparer *p, LLVMBasicBlockRef first, LLVMBasicBlockRef last, sym_span *span) {
  span->cfg = cfg_read_between(p->pool, first, last, MAX_BLOCKS);
  span->body = (value_list){0};
  if (span->cfg.irreducible || !map_get(&span->cfg.of_llvm, last)) return false;
  VEC_EACH (block, span->cfg.blocks) {
    if (!is_regular(p, block, block->llvm == first, block->llvm == last)) return false;
    PREP_EACH (instruction, prep_block_instructions(p, block->llvm))
      VEC_PUSH(p->pool, span->body, instruction);
  }
  return true;
}

bool sym_is_in_span(const sym_span *span, LLVMValueRef value) {
  return LLVMIsAInstruction(value) && map_get(&span->cfg.of_llvm, LLVMGetInstructionParent(value));
}

// No edge forwards passes over it.
const cfg_block *sym_find_join(const sym_span *span, const cfg_block *block) {
  bool is_reached[MAX_BLOCKS] = {false};
  size_t join = block->order;
  is_reached[join] = true;
  for (size_t at = join; at == block->order || at < join; at++) {
    const cfg_block *from = span->cfg.blocks.at[at];
    for (unsigned i = 0; is_reached[at] && i < from->successor_count; i++) {
      is_reached[from->successors[i]->order] = true;
      if (from->successors[i]->order > join) join = from->successors[i]->order;
    }
  }
  return span->cfg.blocks.at[join];
}

typedef struct {
  sym_run *run;
  const sym_span *span;
  const map *skipped;
  unsigned visits, depth;
} walk;

// What an edge brings to a block: a term for each of its phis, and then the memory.
typedef struct {
  const cfg_block *block;
  value_list phis;
  const term **terms;
} arrival;

static arrival arrive(const walk *w, const cfg_block *from, const cfg_block *to) {
  preparer *p = w->run->table->p;
  arrival a = {to, .phis = prep_phis(p, to->llvm)};
  a.terms = POOL_ARRAY(p->pool, const term *, a.phis.count + 1);
  VEC_EACH_INDEXED (phi, i, a.phis) a.terms[i] = sym_value(w->run, prep_incoming(phi, from->llvm));
  a.terms[a.phis.count] = w->run->memory;
  return a;
}

static LLVMTypeRef type_at(const arrival *a, size_t i) {
  return i < a->phis.count ? LLVMTypeOf(a->phis.at[i]) : NULL;
}

static void enter(walk *w, arrival a) {
  VEC_EACH_INDEXED (phi, i, a.phis) sym_bind(w->run, phi, a.terms[i]);
  w->run->memory = a.terms[a.phis.count];
  sym_execute_block(w->run, a.block->llvm, w->skipped);
  w->visits++;
}

static const term *number(const walk *w, size_t value) {
  return sym_constant(w->run, w->run->table->p->i64, (int64_t)value);
}

static const term *condition_of(const walk *w, const cfg_block *block) {
  return sym_value(w->run, LLVMGetCondition(LLVMGetBasicBlockTerminator(block->llvm)));
}

static arrival run_to(walk *, arrival, const cfg_block *stop);

// From the end of a block that has run to the next one that always follows it.
static arrival leave(walk *w, const cfg_block *block) {
  if (block->successor_count == 1) return arrive(w, block, block->successors[0]);
  const cfg_block *join = sym_find_join(w->span, block);
  const term *condition = condition_of(w, block), *memory = w->run->memory, *path = w->run->path;
  int64_t known = 0;
  if (sym_is_constant(condition, &known)) return run_to(w, arrive(w, block, block->successors[!known]), join);
  arrival sides[2];
  for (size_t i = 0; i < 2; i++) {
    w->run->memory = memory;
    w->run->path = SYM_COMBINE(w->run, side, NULL, path, condition, number(w, i));
    sides[i] = run_to(w, arrive(w, block, block->successors[i]), join);
  }
  w->run->path = path;
  for (size_t i = 0; w->visits <= MAX_VISITS && i <= sides[0].phis.count; i++)
    if (sides[0].terms[i] != sides[1].terms[i])
      sides[0].terms[i] =
          SYM_COMBINE(w->run, choice, type_at(sides, i), condition, sides[0].terms[i], sides[1].terms[i]);
  return sides[0];
}

static void run_through(walk *w, const cfg_block *first, const cfg_block *last) {
  if (first != last) enter(w, run_to(w, leave(w, first), last));
}

// The state at the top of an iteration is named by the loop's depth, so that equal loops give equal terms.
static arrival run_loop(walk *w, arrival a) {
  sym_run *run = w->run;
  const cfg_block *header = a.block;
  const term *whole = run->path, *memory = a.terms[a.phis.count];
  w->depth++;
  for (size_t i = 0; i <= a.phis.count; i++) {
    whole = SYM_COMBINE(run, loop, NULL, whole, a.terms[i]);
    a.terms[i] = SYM_COMBINE(run, state, type_at(&a, i), number(w, w->depth), number(w, i));
  }
  enter(w, a);
  run_through(w, header, header->latch);
  w->depth--;
  const arrival again = arrive(w, header->latch, header);
  for (size_t i = 0; i <= a.phis.count; i++) whole = SYM_COMBINE(run, loop, NULL, whole, again.terms[i]);
  whole = SYM_COMBINE(run, loop, NULL, whole, condition_of(w, header->latch),
                      number(w, header->latch->successors[0] == header));
  VEC_EACH (instruction, w->span->body) {
    const term *last = map_get(&run->values, instruction);
    if (last && cfg_in_loop(map_get(&w->span->cfg.of_llvm, LLVMGetInstructionParent(instruction)), header))
      sym_bind(run, instruction, SYM_COMBINE(run, result, LLVMTypeOf(instruction), whole, last));
  }
  const bool has_effects = run->memory != a.terms[a.phis.count];
  run->memory = has_effects ? SYM_COMBINE(run, result, NULL, whole, run->memory) : memory;
  return arrive(w, header->latch, exit_of(header));
}

static arrival run_to(walk *w, arrival a, const cfg_block *stop) {
  while (a.block != stop && w->visits <= MAX_VISITS) {
    if (is_header(a.block)) {
      a = run_loop(w, a);
    } else {
      enter(w, a);
      a = leave(w, a.block);
    }
  }
  return a;
}

bool sym_execute(sym_run *run, const sym_span *span, const map *skipped) {
  walk w = {run, span, .skipped = skipped};
  const cfg_blocks blocks = span->cfg.blocks;
  sym_execute_block(run, blocks.at[0]->llvm, skipped);
  run_through(&w, blocks.at[0], blocks.at[blocks.count - 1]);
  return w.visits <= MAX_VISITS;
}
