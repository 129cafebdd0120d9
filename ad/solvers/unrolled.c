// Makes a bracket of a chain. Its body is all that the positions are computed from, from the first of them
// on. One late comparison stands for them all.
#include "ad/solvers/chain.h"

#include <string.h>

static const chain_link *link_of(const chain_list *all, LLVMValueRef value) {
  return map_get(&all->links, value);
}

// Only those that lead to a late step, as the function may add something to an early one.
static value_list find_probes(bracket *b, const chain_list *all, const chain *c) {
  preparer *p = &b->m->p;
  value_list probes = {0};
  VEC_EACH (link, c->links)
    if (link->steps >= CHAIN_FEWEST_STEPS && prep_is_new(p, &b->probes, link->value))
      VEC_PUSH(p->pool, probes, link->value);
  VEC_EACH (probe, probes) {
    bracket_place(b, probe);
    if (LLVMIsASelectInst(probe)) prep_is_new(p, &b->decisions, LLVMGetOperand(probe, 0));
    if (LLVMIsAPHINode(probe)) prep_is_new(p, &b->decisions, LLVMGetInstructionParent(probe));
    VEC_EACH (source, link_of(all, probe)->sources)
      if (link_of(all, source)->sources.count && prep_is_new(p, &b->probes, source))
        VEC_PUSH(p->pool, probes, source);
  }
  return probes;
}

static void find_start(bracket *b, LLVMValueRef last, value_list probes) {
  b->header = bracket_block_of(b, last);
  VEC_EACH (probe, probes) {
    cfg_block *block = bracket_block_of(b, probe);
    if (LLVMIsAPHINode(probe)) block = block->dominator;
    b->header = bracket_common_dominator(b->header, block);
  }
  b->start = LLVMGetFirstInstruction(b->header->llvm);
  while (!map_get(&b->probes, b->start) && !LLVMIsATerminatorInst(b->start))
    b->start = LLVMGetNextInstruction(b->start);
}

// From the start to the last probe.
static value_list code_of(bracket *b) {
  value_list code = {0};
  size_t length = 0;
  VEC_EACH (block, b->cfg->blocks) {
    if (block->order < b->header->order || bracket_common_dominator(block, b->header) != b->header) continue;
    for (LLVMValueRef next = block == b->header ? b->start : LLVMGetFirstInstruction(block->llvm); next;
         next = LLVMGetNextInstruction(next)) {
      VEC_PUSH(b->m->p.pool, code, next);
      if (map_get(&b->probes, next)) length = code.count;
    }
  }
  code.count = length;
  return code;
}

// The body also lists what has effects, which may reach the function through memory.
static void find_body(bracket *b, const chain_list *all) {
  preparer *p = &b->m->p;
  const value_list code = code_of(b);
  value_list pending = {0};
  map within = {0};
  VEC_EACH (instruction, code) {
    prep_is_new(p, &within, instruction);
    if (map_get(&b->probes, instruction) || LLVMIsATerminatorInst(instruction))
      VEC_PUSH(p->pool, pending, instruction);
    if (LLVMIsAStoreInst(instruction)) VEC_PUSH(p->pool, pending, LLVMGetOperand(instruction, 0));
  }
  VEC_EACH (value, pending)
    if (map_get(&within, value) && prep_is_new(p, &b->members, value))
      for (int i = 0; i < LLVMGetNumOperands(value); i++)
        VEC_PUSH(p->pool, pending, LLVMGetOperand(value, (unsigned)i));
  VEC_EACH (instruction, code) {
    if (map_get(&b->members, instruction) || prep_has_effect(instruction))
      VEC_PUSH(p->pool, b->body, instruction);
    if (map_get(&b->probes, instruction) && link_of(all, instruction)->is_exit) b->exit = instruction;
  }
}

static void find_conditions(bracket *b, LLVMValueRef step) {
  preparer *p = &b->m->p;
  value_list pending = {0};
  map seen = {0};
  VEC_PUSH(p->pool, pending, step);
  VEC_EACH (value, pending) {
    if (!bracket_holds(b, value) || !prep_is_new(p, &seen, value)) continue;
    if (LLVMIsAPHINode(value))
      bracket_note_branches(b, bracket_block_of(b, value));
    else if (LLVMIsASelectInst(value))
      VEC_PUSH(p->pool, b->conditions, LLVMGetOperand(value, 0));
    else if (!ir_is_float(LLVMTypeOf(value)) || strcmp(bracket_math(value), "copysign") == 0)
      VEC_PUSH(p->pool, b->conditions, value);
    else
      for (int i = 0; !b->conditions.count && i < LLVMGetNumOperands(value); i++)
        VEC_PUSH(p->pool, pending, LLVMGetOperand(value, (unsigned)i));
  }
}

// A loop that is unrolled in part is corrected as a loop.
static bool is_one_iteration(marking *m, const cfg_graph *cfg, LLVMValueRef step) {
  bracket loop = {.m = m, .cfg = cfg};
  loop.header = bracket_block_of(&loop, step)->loop;
  return loop.header && bracket_recognise(&loop) && bracket_is_position(&loop, step);
}

bool bracket_correct_unrolled(marking *m, const cfg_graph *cfg) {
  const chain_list all = chain_find(m, cfg);
  bool changed = false;
  VEC_EACH (c, all.chains) {
    if (is_one_iteration(m, cfg, c->last->value)) continue;
    bracket b = {.m = m, .cfg = cfg};
    find_start(&b, c->last->value, find_probes(&b, &all, c));
    find_body(&b, &all);
    find_conditions(&b, c->last_but_one->value);
    changed |= bracket_correct(&b);
  }
  return changed;
}
