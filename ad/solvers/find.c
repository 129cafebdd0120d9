// Looks for brackets in all the forms that compilers leave them in: a loop, two nested loops, or a chain, any
// of which may be in vectors.
#include "ad/extensions/rules/rules.h"
#include "ad/solvers/chain.h"

static bool compares_floats(const bracket *b) {
  VEC_EACH (block, b->cfg->blocks)
    if (block->loop == b->header)
      PREP_EACH (instruction, prep_block_instructions(&b->m->p, block->llvm))
        if (LLVMIsAFCmpInst(instruction)) return true;
  return false;
}

static bool takes_a_lane(const bracket *b, LLVMValueRef phi) {
  const value_list originals = bracket_originals(b, phi);
  VEC_EACH (original, originals)
    if (LLVMIsAExtractElementInst(original) && bracket_is_choice(bracket_next(b, phi), &(unsigned){0}))
      return true;
  return false;
}

// A compiler may have paired two ends in a vector, or the function's values at two probes.
static bool hides_in_vectors(bracket b) {
  if (!compares_floats(&b)) return false;
  PREP_EACH (phi, prep_phis(&b.m->p, b.header->llvm)) {
    LLVMValueRef next = bracket_next(&b, phi);
    if (ir_is_float(LLVMTypeOf(phi)) && takes_a_lane(&b, phi)) return true;
    if (bracket_holds_lanes(phi) && (LLVMIsASelectInst(next) || LLVMIsAPHINode(next) ||
                                     LLVMIsAInsertElementInst(next) || LLVMIsAShuffleVectorInst(next)))
      return true;
  }
  if (!bracket_recognise(&b)) return false;
  VEC_EACH (instruction, b.body)
    if (bracket_holds_lanes(instruction)) return true;
  return false;
}

static bool has_hidden_loop(marking *m, const cfg_graph *cfg) {
  VEC_EACH (block, cfg->blocks)
    if (block->loop == block && block->latch && hides_in_vectors((bracket){m, cfg, .header = block}))
      return true;
  return false;
}

static bool correct_nest(marking *m, const cfg_graph *cfg, cfg_block *header) {
  VEC_EACH (inner, cfg->blocks) {
    if (inner->loop != inner || inner->outer != header || !inner->latch) continue;
    bracket b = {m, cfg, header, .inner = inner};
    if (compares_floats(&(bracket){m, cfg, .header = inner}) && bracket_recognise(&b))
      return bracket_correct(&b);
  }
  return false;
}

// All its searches are read before any is changed.
static bool correct_loop(marking *m, const cfg_graph *cfg, cfg_block *header) {
  VEC(bracket) searches = {0};
  value_list done = {0};
  for (bool has_more = true; has_more;) {
    bracket b = {m, cfg, header, .done = done};
    if (bracket_recognise(&b)) VEC_PUSH(m->p.pool, searches, b);
    VEC_EACH (phi, b.positions) VEC_PUSH(m->p.pool, done, phi);
    has_more = b.others.count && b.positions.count;
  }
  bool changed = false;
  VEC_EACH (b, searches) changed |= bracket_correct(&b);
  return changed || correct_nest(m, cfg, header);
}

// Inner loops come first. No block is added, so the graph stays true.
static bool correct_function(marking *m, LLVMValueRef function) {
  cfg_graph cfg = cfg_read(m->p.pool, function);
  if (cfg.irreducible) return false;
  cfg_follow_paths(m->p.pool, &cfg);
  const chain_tests tests = chain_count_tests(m, &cfg);
  if (tests.before_vector >= CHAIN_FEWEST_STEPS || has_hidden_loop(m, &cfg)) {
    prep_run(&m->p, function, "scalarizer,instsimplify,adce,loop-simplify,lcssa");
    cfg = cfg_read(m->p.pool, function);
    cfg_follow_paths(m->p.pool, &cfg);
  }
  bool changed = bracket_guard_means(m, &cfg);
  if (tests.all >= CHAIN_FEWEST_STEPS) changed |= bracket_correct_unrolled(m, &cfg);
  for (size_t i = cfg.blocks.count; i-- > 0;)
    if (cfg.blocks.at[i]->loop == cfg.blocks.at[i]) changed |= correct_loop(m, &cfg, cfg.blocks.at[i]);
  return changed;
}

bool solver_correct_brackets(ad_context *ad) {
  marking m = mark_start(ad->pool, ad->module);
  m.ad.request = ad->request;
  bool changed = false;
  PREP_EACH (function, ad_differentiated_bodies(ad)) changed |= correct_function(&m, function);
  return changed;
}
