// Chooses the loops to checkpoint: each outermost one that has a tape, in the root or in what it calls, and
// within those each that looks like a loop over time. What may run once such a loop has begun is then made to
// report its stores, blocks and calls.
#include "ad/checkpoints/checkpoints.h"

#include "ad/loops/nest.h"
#include "ad/prepare/prepare.h"
#include "ad/reverse/fuse.h"
#include "ad/reverse/reverse.h"
#include "base/abi/checkpoints.h"

// Goes through some code and all that it calls.
typedef struct survey {
  ad_checkpoints *c;
  void (*visit)(struct survey *, ir_inst *);
  map callees, callers;
  ad_used_memory used;
  const char *obstacle;
  const ir_inst *loop, *culprit;
  map passing; // obstacles that a step may get past
} survey;

static void survey_from(survey *s, ir_inst *first, const ir_region *region) {
  for (ir_inst *inst = first; inst && !s->obstacle; inst = ir_walk(inst, region)) {
    if (inst->flags & IR_NO_RETURN) continue;
    s->culprit = inst;
    s->visit(s, inst);
    if ((inst->op != IR_CALL && !ir_calls(inst, AD_CALLS_DEFINED)) || map_get(&s->callees, inst->callee))
      continue;
    map_put(s->c->ad->pool, &s->callees, inst->callee, inst->callee);
    survey_from(s, inst->callee->body.first, &inst->callee->body);
  }
}

static void survey_step(survey *s, const ir_inst *loop, void (*visit)(survey *, ir_inst *)) {
  s->visit = visit;
  s->callees = (map){0};
  survey_from(s, loop->regions[0]->first, loop->regions[0]);
}

static void survey_rest(survey *s, ir_function *function, ir_inst *inst) {
  const ir_inst *last = inst;
  while (!last->next) last = last->parent->owner;
  ir_inst *first = last->next;
  for (ir_inst *loop = inst; (loop = ir_enclosing_loop(loop));) first = loop;
  survey_from(s, first, &function->body);
  if (map_get(&s->callers, function)) return;
  map_put(s->c->ad->pool, &s->callers, function, function);
  if (ad_is_team(function->origin) && !s->obstacle)
    s->obstacle = "it runs in a parallel region; put the region inside the loop", s->culprit = inst;
  VEC_EACH (caller, s->c->ad->functions)
    IR_WALK (call, &caller->body)
      if (call->op == IR_CALL && call->callee == function) survey_rest(s, caller, call);
}

static void survey_after(survey *s, const ad_time_loop *l, void (*visit)(survey *, ir_inst *)) {
  s->visit = visit;
  s->callees = s->callers = (map){0};
  survey_rest(s, l->function, l->loop);
}

static bool takes_exception(const ir_inst *inst) { return ad_calls_prefixed(inst, "adjit_exception_take"); }

static void find_memory(survey *s, ir_inst *inst) { ad_add_used_memory(s->c->ad, &s->used, inst); }

// An error path, say, shouldn't count until it is taken.
static void check_step(survey *s, ir_inst *inst) {
  const char *obstacle = ad_obstacle_in_step(s->c->ad, &s->used, inst);
  if (inst->parent == s->loop->regions[0] && !takes_exception(inst))
    s->obstacle = obstacle;
  else if (obstacle)
    map_put(s->c->ad->pool, &s->passing, inst, (void *)obstacle);
}

// What is left of a call through a pointer, once each known function has a branch, is seldom reached.
static void check_rest(survey *s, ir_inst *inst) {
  const char *obstacle = map_get(&s->passing, inst) ? NULL : ad_obstacle_after_step(s->c->ad, &s->used, inst);
  if (obstacle && LLVMIsACallInst(inst->origin) && !LLVMIsAFunction(LLVMGetCalledValue(inst->origin)))
    map_put(s->c->ad->pool, &s->passing, inst, (void *)obstacle);
  else
    s->obstacle = obstacle;
}

static void mark_rest(survey *s, ir_inst *inst) { ir_set_note(&s->c->after_step, inst, inst); }
static void mark_step(survey *s, ir_inst *inst) {
  ir_set_note(&s->c->in_step, inst, inst);
  ad_add_used_memory(s->c->ad, &s->c->used, inst);
}

// The runtime keeps such a shadow for as long as it is needed.
static bool shadows_block(const ad_context *ad, const ir_inst *arena) {
  LLVMValueRef callee =
      arena->origin && LLVMIsACallInst(arena->origin) ? LLVMGetCalledValue(arena->origin) : NULL;
  const ad_external *row = callee && LLVMIsAFunction(callee) ? ad_external_of(ad, callee) : NULL;
  return row && (row->kind == AD_ALLOCATE || row->kind == AD_REALLOCATE);
}

// A step that isn't taped gives back what it took from the tape, such as the entries of a trial's journal.
static bool hands_on_tape(const ad_context *ad, const ad_time_loop *l) {
  map holders = {0};
  IR_WALK (inst, l->loop->regions[0])
    if (inst->op == IR_SET && inst->operands[1]->op == IR_ARENA && !shadows_block(ad, inst->operands[1]))
      map_put(ad->pool, &holders, inst->operands[0], inst);
  if (!holders.count) return false;
  IR_WALK (inst, &l->function->body)
    if (inst->op == IR_GET && map_get(&holders, inst->operands[0]) &&
        !ir_encloses(l->loop->regions[0], inst->parent))
      return true;
  return false;
}

// The step becomes a function, whose stack ends with it, and whose tangents cross as numbers.
static const char *obstacle_in_loop(const ad_context *ad, const ad_time_loop *l) {
  const ir_inst *loop = l->loop;
  bool grows_stack = false, restores_stack = false;
  if (!ad_is_reverse(ad))
    return "only the reverse modes do that; use one of them or Forward, or raise the limit";
  if (ad_is_callback(ad)) return "it is in a callback that is differentiated at run time; call that directly";
  if (hands_on_tape(ad, l))
    return "a shortcut skips it, and so it runs only for its derivative; take the test out";
  IR_WALK (inst, loop->regions[0]) {
    grows_stack |= inst->op == IR_STACK && !(inst->flags & (IR_REUSABLE_SLOT | IR_NO_RETURN));
    restores_stack |= ad_calls_prefixed(inst, "llvm.stackrestore");
    for (unsigned i = 0; i < inst->count; i++) {
      const ir_inst *value = inst->operands[i];
      if (value->linear && !ir_is_float(value->type) && !ir_encloses(loop->regions[0], value->parent))
        return "it carries active bytes of no known type; copy them through their own type";
    }
  }
  return grows_stack && !restores_stack ? "it keeps what it takes with alloca; use malloc" : NULL;
}

typedef struct {
  ad_checkpoints *c;
  map visited;
  const char *excuse;
} chooser;

static const char *excuse_for(ad_context *ad, const ir_inst *culprit, const char *obstacle) {
  return ad_message(ad, culprit->origin,
                    "the tape would pass its limit, and a loop can't be checkpointed: %s", obstacle);
}

static void choose(chooser *k, const ad_time_loop *l) {
  ad_context *ad = k->c->ad;
  survey s = {k->c, .obstacle = obstacle_in_loop(ad, l), .loop = l->loop, .culprit = l->loop};
  survey_step(&s, l->loop, find_memory);
  if (map_get(&s.callees, l->function)) return; // its steps are a recursion's branches
  if (!s.obstacle) s.culprit = l->loop, s.obstacle = ad_obstacle_in_memory(ad, &s.used);
  survey_step(&s, l->loop, check_step);
  survey_after(&s, l, check_rest);
  if (!s.obstacle) VEC_PUSH(ad->pool, k->c->loops, *l);
  AD_WALK (inst, ad)
    if (!s.obstacle && map_get(&s.passing, inst))
      map_put(ad->pool, &k->c->obstacles, inst, map_get(&s.passing, inst));
  // A loop with others inside is the likelier cause of a long tape.
  if (s.obstacle && (!k->excuse || !ad_is_innermost(l->loop)))
    k->excuse = excuse_for(ad, s.culprit, s.obstacle);
}

static bool wraps_round(const ir_inst *inst) {
  return ir_is_binary(inst, LLVMURem) || ir_is_binary(inst, LLVMSRem) ||
         (ir_is_binary(inst, LLVMAnd) && ir_is_number(inst->operands[1], NULL) &&
          !ir_is(inst->operands[1], UINT32_MAX));
}

// Its inner loops and calls compute with the same memory in each iteration. Only a few numbers, such as a
// forcing term or a probe's reading, are found by its index.
static bool is_over_time(ad_context *ad, const ir_inst *loop) {
  enum { FEW_STEPS = 8, FEW_NUMBERS = 4 };
  int64_t count = 0, numbers = 0;
  if (ad_is_innermost(loop) || (loop->count && ir_is_number(loop->operands[0], &count) && count <= FEW_STEPS))
    return false;
  map moving = {0};
  bool computes = false;
  IR_WALK (inst, loop->regions[0]) {
    bool moves = inst == ir_index(loop), points = false;
    for (unsigned i = 0; i < inst->count && !inst->linear; i++) {
      moves |= map_get(&moving, inst->operands[i]) != NULL;
      points |= map_get(&moving, inst->operands[i]) && ir_is_pointer(inst->operands[i]->type);
    }
    numbers += points && ir_count_addresses(inst);
    const bool is_inner = inst->op == IR_CALL || ir_enclosing_loop(inst) != loop;
    computes |= is_inner && (inst->op == IR_CALL || inst->op == IR_T_SCALE || inst->op == IR_T_CALL);
    if ((is_inner && (points || (moves && inst->op == IR_OFFSET))) || numbers > FEW_NUMBERS) return false;
    if (moves && inst->type && !ir_is_float(inst->type) && inst->type != ad->i1 && !wraps_round(inst))
      map_put(ad->pool, &moving, inst, inst);
  }
  return computes;
}

static bool has_tape(ad_context *ad, const ir_inst *loop) {
  return !loop->fusion && !(loop->region_flags & IR_ANY_ORDER) && ir_has_linear(loop) &&
         (!ad_is_innermost(loop) || ad_has_residuals(ad, loop));
}

static void choose_within(chooser *k, ir_function *function, const ir_region *region, bool in_loop) {
  ad_context *ad = k->c->ad;
  IR_EACH (inst, region) {
    for (int i = 0; i < 2 && inst->op == IR_IF; i++) choose_within(k, function, inst->regions[i], in_loop);
    if (inst->op == IR_CALL && !map_get(&k->visited, inst->callee) && !ad_is_fused(inst->callee) &&
        !ad_is_team(inst->callee->origin)) {
      map_put(ad->pool, &k->visited, inst->callee, inst);
      choose_within(k, inst->callee, &inst->callee->body, in_loop);
    }
    if (inst->op != IR_LOOP || !has_tape(ad, inst) || (in_loop && !is_over_time(ad, inst))) continue;
    choose(k, &(ad_time_loop){function, inst, false});
    choose_within(k, function, inst->regions[0], true);
  }
}

static void mark_code(ad_checkpoints *c) {
  survey s = {.c = c};
  VEC_EACH (l, c->loops) {
    survey_after(&s, &l, mark_rest);
    VEC_EACH (function, c->ad->functions)
      if (map_get(&s.callers, function)) map_put(c->ad->pool, &c->holders, function, function);
  }
  for (ad_time_loop *l = c->loops.at; l < c->loops.at + c->loops.count; l++) {
    survey_step(&s, l->loop, mark_step);
    VEC_EACH (other, c->loops)
      l->has_inner |=
          map_get(&s.callees, other.function) || ir_encloses(l->loop->regions[0], other.loop->parent);
  }
}

static void report_obstacle(ad_checkpoints *c, ir_inst *inst, const char *obstacle) {
  ad_context *ad = c->ad;
  ad->origin = inst->origin;
  ir_before(ad, inst);
  if (takes_exception(inst)) ir_after_results(ad, inst), ir_if(ad, ir_is_set(ad, inst->next));
  ir_inst *harms = ir_integer(ad, ad->i32, ad_obstacle_after_step(ad, &c->used, inst) != NULL);
  LLVMValueRef text = value_add_text(ad->module, excuse_for(ad, inst, obstacle), "");
  ir_runtime(ad, "adjit_rt_step_obstacle", NULL, IR_OPERANDS(ir_constant(ad, text), harms));
}

// The runtime must see the shadows' pointers before they are wiped, so the wiping is left to it.
static void bracket_replay(ad_context *ad) {
  int flags = ad_has_mixed_memory(ad, AD_BY_ADDRESS) ? RT_MIXED_MAPS : 0;
  AD_WALK (inst, ad) {
    if (inst->flags & IR_LEAVES_POINTERS) flags |= RT_WIPES;
    inst->flags &= ~(unsigned)IR_LEAVES_POINTERS;
  }
  ir_at_start(ad, ad_root(ad));
  ir_emit(ad, IR_T_CALL, NULL, 0, NULL)->text = "adjit_rt_loops_close";
  ir_before(ad, ad_end_of_replay(ad_root(ad)));
  IR_EMIT(ad, IR_T_CALL, NULL, ir_integer(ad, ad->i32, flags), ir_integer(ad, ad->i32, ad->level))->text =
      "adjit_rt_loops_open";
}

static void checkpoint(ad_checkpoints *c) {
  c->has_mixed_seeds = ad_has_mixed_memory(c->ad, AD_DUAL);
  mark_code(c);
  AD_WALK (inst, c->ad)
    if (map_get(&c->obstacles, inst)) report_obstacle(c, inst, map_get(&c->obstacles, inst));
  bracket_replay(c->ad);
  ad_take_in_inactive_callees(c);
  ad_make_calls_once(c);
  ad_report_blocks(c);
  ad_keep_frames(c);
  for (size_t i = c->loops.count; i-- > 0;) { // the inner ones first
    ir_function *step = ad_outline(c, &c->loops.at[i]);
    if (c->loops.at[i].has_inner) map_put(c->ad->pool, &c->holders, step, step);
  }
  ad_report_stores(c);
  ad_fill_untaped_copies(c);
}

void ad_plan_checkpoints(ad_context *ad) {
  if (!ad->request->tape_limit) return;
  ad_checkpoints c = {ad, .in_step = {.pool = ad->pool}, .after_step = {.pool = ad->pool}};
  chooser k = {.c = &c};
  ir_function *root = ad_root(ad);
  map_put(ad->pool, &k.visited, root, root);
  choose_within(&k, root, &root->body, false);
  if (c.loops.count) checkpoint(&c);
  if (!k.excuse)
    k.excuse =
        ad_message(ad, NULL,
                   "the tape would pass its limit; checkpointing needs room for two steps of a loop, a "
                   "few copies of its state, the results of its calls with effects, and all that is "
                   "taped outside loops, so raise the limit");
  ir_before(ad, root->body.first);
  LLVMValueRef text = value_add_text(ad->module, k.excuse, "");
  ir_runtime(ad, "adjit_rt_limit", NULL,
             IR_OPERANDS(ir_i64(ad, (int64_t)ad->request->tape_limit), ir_constant(ad, text)));
}
