// Makes a replay's threads wait for each other as the record's did. A barrier is replayed as a barrier. At
// any other point where threads may hand each other data, the record takes a number, and the replay waits for
// that number's turn. So critical sections are replayed in the order in which they ran, or in its reverse.
#include "ad/catalogue/external.h"
#include "ad/extensions/openmp/openmp.h"
#include "ad/ir/maths.h"
#include "ad/memory/memory.h"
#include "base/abi/team.h"
#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"
#include "base/text.h"

enum { ACQUIRES = 1, RELEASES = 2, BOTH = ACQUIRES | RELEASES, BARRIER = 4, ANYWHERE = 8 };

// ANYWHERE marks a pair that the compiler emits, which must be closed after a failure outside a team too.
typedef struct {
  const char *prefixes;
  unsigned traits;
  unsigned lock;       // which argument tells the lock from others
  const char *release; // of an acquisition; the function's own name for a release
} meeting;

static const meeting meetings[] = {
    {"adjit_rt_team_barrier", BARRIER, 0, NULL},
    {"adjit_rt_team_enter", ACQUIRES, 0, NULL},
    {"adjit_rt_team_leave", RELEASES, 0, NULL},
    {"__kmpc_critical", ACQUIRES | ANYWHERE, 2, "__kmpc_end_critical"},
    {"__kmpc_end_critical", RELEASES | ANYWHERE, 2, "__kmpc_end_critical"},
    {"__kmpc_serialized_parallel", ANYWHERE, 1, "__kmpc_end_serialized_parallel"},
    {"__kmpc_end_serialized_parallel", ANYWHERE, 1, "__kmpc_end_serialized_parallel"},
    {"omp_set_lock", ACQUIRES, 0, "omp_unset_lock"},
    {"omp_unset_lock", RELEASES, 0, "omp_unset_lock"},
    {"omp_set_nest_lock", ACQUIRES, 0, "omp_unset_nest_lock"},
    {"omp_unset_nest_lock", RELEASES, 0, "omp_unset_nest_lock"},
    {"omp_test_", ACQUIRES, 0, NULL},
    {"pthread_mutex_lock", ACQUIRES, 0, "pthread_mutex_unlock"},
    {"pthread_mutex_unlock", RELEASES, 0, "pthread_mutex_unlock"},
    {"pthread_mutex_ pthread_rwlock_ pthread_spin_ pthread_cond_ pthread_barrier_", BOTH, 0, NULL},
    {"sem_ __cxa_guard_ __kmpc_flush adjit_rt_team_await", BOTH, 0, NULL},
};

static const meeting *meeting_named(LLVMValueRef function) {
  for (const meeting *row = meetings; row < meetings + COUNT_OF(meetings); row++)
    if (LLVMIsDeclaration(function) && prep_starts_with_any(value_name(function), row->prefixes)) return row;
  return NULL;
}

static const meeting *meeting_of(const ir_inst *inst) {
  LLVMValueRef callee = inst->op == IR_OPAQUE && !(inst->flags & IR_NO_RETURN) ? ad_callee_of(inst) : NULL;
  const meeting *row = callee ? meeting_named(callee) : NULL;
  return row && (row->lock < inst->count - 1 || !row->release) ? row : NULL;
}

static LLVMAtomicOrdering ordering_in(LLVMValueRef inst) {
  if (LLVMIsAAtomicCmpXchgInst(inst)) return LLVMGetCmpXchgSuccessOrdering(inst);
  const bool has_one =
      LLVMIsALoadInst(inst) || LLVMIsAStoreInst(inst) || LLVMIsAAtomicRMWInst(inst) || LLVMIsAFenceInst(inst);
  return has_one ? LLVMGetOrdering(inst) : LLVMAtomicOrderingNotAtomic;
}

// A function without a body may, unless it is a library's or touches no memory.
static bool may_wait(const ad_context *ad, LLVMValueRef function) {
  PREP_EACH (inst, value_instructions(ad->pool, function))
    if (ordering_in(inst) > LLVMAtomicOrderingMonotonic) return true;
  if (!LLVMIsDeclaration(function)) return false;
  if (meeting_named(function)) return true;
  const ad_external *row = ad_external_of(ad, function);
  LLVMAttributeRef memory = attribute_find(function, LLVMAttributeFunctionIndex, "memory");
  return !LLVMGetIntrinsicID(function) && !(memory && !LLVMGetEnumAttributeValue(memory)) &&
         !text_starts_with(value_name(function), "adjit_") &&
         (row ? row->kind == AD_TRUSTED || row->kind == AD_RULED : !ad_math_of_function(function));
}

// What a function without a derivative of its own does isn't replayed. So its call stands for its waits.
static bool hides_meeting(ad_context *ad, const ir_inst *inst) {
  if (inst->op != IR_OPAQUE || inst->flags & IR_NO_RETURN) return false;
  if (inst->kind == AD_CALLS_POINTER) return !ad_passes_activity(ad, (ir_inst *)inst);
  const bool is_users = inst->kind == AD_CALLS_EXTERNAL &&
                        (inst->external->kind == AD_TRUSTED || map_get(&ad->rules, ad_callee_of(inst)));
  if (!is_users && inst->kind != AD_CALLS_UNKNOWN) return false;
  PREP_EACH (value, reach_from(ad->pool, ad_callee_of(inst), NULL).found)
    if (LLVMIsAFunction(value) && may_wait(ad, value)) return true;
  return false;
}

static bool is_update(const ir_inst *inst) { return ir_calls(inst, AD_ATOMIC_UPDATE); }
static bool is_fence(const ir_inst *inst) { return inst->op == IR_OPAQUE && LLVMIsAFenceInst(inst->origin); }

static LLVMAtomicOrdering ordering_of(const ir_inst *inst) {
  const bool kept = inst->op == IR_OPAQUE ||
                    ((inst->op == IR_LOAD || inst->op == IR_STORE) && inst->flags & IR_SIDE_EFFECT);
  return kept && !(inst->flags & IR_NO_RETURN) ? ordering_in(inst->origin) : LLVMAtomicOrderingNotAtomic;
}

static ir_function *callee_of(const ir_inst *inst) {
  return ir_calls(inst, AD_CALLS_DEFINED) ? inst->callee : NULL;
}

void ad_check_constructs(ad_context *ad) {
  AD_WALK (call, ad) {
    if (!ir_calls(call, AD_CALLS_UNKNOWN) || call->flags & IR_NO_RETURN) continue;
    const char *construct = ad_foreign_construct(ad->pool, call->origin);
    if (construct && (ad->memory->globals_are_active || ad_passes_activity(ad, call)))
      AD_REFUSE(ad, call->origin,
                "active values reach OpenMP's '%s', or a parallel region that holds it, and it has no "
                "derivative; use parallel loops, sections, single, critical and atomic",
                construct);
  }
}

typedef struct {
  ad_context *ad;
  ad_teams *teams;
  VEC(ir_function *) functions;
  map ordered; // the nodes on which the order of atomic operations matters
  bool ticks;
} orderer;

static void add_function(orderer *o, ir_function *function) {
  if (!function || map_get(&o->teams->functions, function)) return;
  map_put(o->ad->pool, &o->teams->functions, function, function); // an origin may have several
  map_put(o->ad->pool, &o->teams->functions, function->origin, function);
  VEC_PUSH(o->ad->pool, o->functions, function);
}

// What the threads can reach from their arguments and from variables. The rest is each one's own.
static void find_shared_memory(const orderer *o) {
  ad_context *ad = o->ad;
  VEC(const ad_node *) nodes = {0};
  map seen = {0};
  VEC_EACH (function, o->functions)
    VEC_EACH (parameter, function->parameters)
      if (ad_is_team(function->origin)) VEC_PUSH(ad->pool, nodes, ad_node_of(ad, parameter));
  VEC_EACH (node, ad->memory->graph.nodes)
    if (!node->merged.node && node->flags & (AD_SHARED | AD_ESCAPES)) VEC_PUSH(ad->pool, nodes, node);
  VEC_EACH (node, nodes) {
    if (!node || map_get(&seen, node)) continue;
    map_put(ad->pool, &seen, node, &seen);
    map_put(ad->pool, &o->teams->spaces, ad_space_of(ad, node, true).owner, ad);
    VEC_EACH (cell, node->cells)
      if (cell->slot.target.node) VEC_PUSH(ad->pool, nodes, ad_node_behind(&cell->slot));
  }
}

static const ad_slot *contents_of(ad_context *ad, ir_inst *atomic) {
  const ir_inst *value = is_update(atomic) ? atomic->next : atomic->type ? atomic : atomic->operands[1];
  return &ad_cell_of(ad, atomic->operands[0], value->type)->slot;
}

static bool moves_companions(ad_context *ad, ir_inst *inst) {
  if (!ordering_of(inst) || is_fence(inst)) return false;
  return ad_has_tangent(contents_of(ad, inst)) || ad_has_shadow(contents_of(ad, inst));
}

// Such terms, and their tangents, may be added in any order.
static bool only_adds(const ir_inst *inst) {
  const bool is_sum =
      LLVMIsAAtomicRMWInst(inst->origin) && (LLVMGetAtomicRMWBinOp(inst->origin) == LLVMAtomicRMWBinOpFAdd ||
                                             LLVMGetAtomicRMWBinOp(inst->origin) == LLVMAtomicRMWBinOpFSub);
  return is_sum && !LLVMGetFirstUse(inst->origin);
}

static void check_variable(ad_context *ad, const ir_inst *user, ir_inst *value) {
  if (value->op != IR_CONSTANT || !LLVMIsAGlobalVariable(value->origin) || !LLVMIsThreadLocal(value->origin))
    return;
  if (ad_has_shadow(ad_slot_of(ad, value)))
    AD_REFUSE(ad, user->origin,
              "the 'threadprivate' or thread-local variable '%s' holds active values in a parallel region; "
              "make it a private variable of the region",
              value_name(value->origin));
  ad_node_of(ad, value)->flags |= AD_UNSTABLE; // a replay may run on other threads
}

static void note_instruction(orderer *o, ir_inst *inst) {
  ad_context *ad = o->ad;
  const bool unknown = ir_calls(inst, AD_CALLS_UNKNOWN);
  const char *construct = unknown ? ad_foreign_construct(ad->pool, inst->origin) : NULL;
  if (construct)
    AD_REFUSE(ad, inst->origin,
              "a parallel region with active values may reach OpenMP's '%s' through a pointer, and it has no "
              "derivative; move it out of the region",
              construct);
  if (moves_companions(ad, inst) && !only_adds(inst))
    map_put(ad->pool, &o->ordered, ad_space_of(ad, ad_node_of(ad, inst->operands[0]), true).owner, o);
  for (unsigned i = 0; i < inst->count; i++) {
    const ad_node *node = ad_node_of(ad, inst->operands[i]);
    check_variable(ad, inst, inst->operands[i]);
    if (inst->op == IR_OPAQUE && node && node->flags & AD_SHADOWED &&
        map_get(&o->teams->spaces, ad_space_of(ad, node, true).owner))
      map_put(ad->pool, &o->teams->rules, inst->origin, o);
  }
}

// A function that only waits has no derivative, but its replay must wait too.
static void activate_meetings(const orderer *o) {
  for (bool changed = true; changed;) {
    changed = false;
    VEC_EACH (function, o->functions)
      IR_WALK (inst, &function->body) {
        if (function->is_active) break;
        changed |= function->is_active = meeting_of(inst) || hides_meeting(o->ad, inst) ||
                                         ordering_of(inst) > LLVMAtomicOrderingMonotonic ||
                                         (callee_of(inst) && callee_of(inst)->is_active);
      }
  }
}

static void replay_call(ad_context *ad, const char *name, size_t count, ir_inst *const *operands) {
  ir_emit(ad, IR_T_CALL, NULL, count, operands)->text = name;
}

static ir_inst *level_of(ad_context *ad) { return ir_integer(ad, ad->i32, ad->level); }

static void take_turn(orderer *o) {
  ad_context *ad = o->ad;
  if (!ad_has_replay(ad)) return;
  if (ad->level >= RT_MAX_ORDERS)
    AD_REFUSE(ad, ad->origin,
              "a parallel region has at most %d orders of derivative; compile it without -fopenmp",
              RT_MAX_ORDERS);
  o->ticks = true;
  ir_inst *before = ir_runtime(ad, "adjit_rt_team_tick", ad->i64, IR_OPERANDS(level_of(ad))),
          *after = ir_binary_by(ad, LLVMAdd, before, 1);
  const bool reverse = ad_is_reverse(ad);
  replay_call(ad, "adjit_rt_team_await",
              IR_OPERANDS(level_of(ad), reverse ? after : before, reverse ? before : after));
}

static void take_turns(orderer *o, ir_inst *inst, unsigned traits) {
  ir_before(o->ad, inst);
  if (traits & RELEASES) take_turn(o);
  ir_after_results(o->ad, inst);
  if (traits & ACQUIRES) take_turn(o);
}

static ir_inst *word_of(ad_context *ad, const ir_inst *call, unsigned i) {
  return i + 1 < call->count ? ir_resize(ad, ir_bits(ad, call->operands[i]), ad->i64, false) : ir_i64(ad, 0);
}

static void release_on_failure(ad_context *ad, ir_inst *call, const meeting *row) {
  LLVMValueRef release = row->release ? LLVMGetNamedFunction(ad->module, row->release) : NULL;
  if (!release) return;
  ir_after_results(ad, call);
  ir_inst *lock = word_of(ad, call, row->lock), *arguments[3];
  if (release == ad_callee_of(call)) {
    ir_runtime(ad, "adjit_rt_team_let_go", NULL, 1, &lock);
    return;
  }
  for (unsigned i = 0; i < COUNT_OF(arguments); i++) arguments[i] = word_of(ad, call, i);
  ir_runtime(ad, "adjit_rt_team_hold", NULL,
             IR_OPERANDS(lock, ir_constant(ad, release), arguments[0], arguments[1], arguments[2]));
}

// A value that comes back to what it was may have another tangent by then, which a comparison doesn't see. So
// the loop that retries an exchange is made one step with the load that it starts from.
static ir_inst *start_of_retries(ad_context *ad, const ir_inst *exchange) {
  ir_inst *loop = exchange->parent->owner, *load = loop && loop->op == IR_LOOP ? loop->previous : NULL;
  while (load && !load->regions[0] && !(ir_traits(load) & IR_EFFECT)) load = load->previous;
  bool plain = load && load->op == IR_LOAD && load->operands[0] == exchange->operands[0] && !loop->count;
  IR_WALK (inst, exchange->parent) plain &= !ordering_of(inst) == (inst != exchange) && !meeting_of(inst);
  if (!plain)
    AD_REFUSE(ad, exchange->origin,
              "threads compare and exchange an active number; use an atomic update or a critical section");
  return load;
}

// The operation and its linear counterpart must be one step.
static void make_exclusive(orderer *o, ir_inst *first, ir_inst *last) {
  ir_before(o->ad, first);
  ir_runtime(o->ad, "adjit_rt_team_enter", NULL, 0, NULL);
  take_turn(o);
  ir_after_results(o->ad, last);
  take_turn(o);
  ir_runtime(o->ad, "adjit_rt_team_leave", NULL, 0, NULL);
}

static void order_atomic(orderer *o, ir_inst *inst, map *done) {
  ad_context *ad = o->ad;
  const bool exclusive = moves_companions(ad, inst) &&
                         map_get(&o->ordered, ad_space_of(ad, ad_node_of(ad, inst->operands[0]), true).owner);
  if (exclusive && LLVMIsAAtomicCmpXchgInst(inst->origin) && ad_has_tangent(contents_of(ad, inst))) {
    ir_inst *load = start_of_retries(ad, inst);
    map_put(ad->pool, done, load, load);
    make_exclusive(o, load, inst->parent->owner);
  } else if (exclusive) {
    make_exclusive(o, inst, inst);
  } else if (ordering_of(inst) > LLVMAtomicOrderingMonotonic) {
    take_turns(o, inst, BOTH);
  }
}

// A callback that is differentiated when the call arrives knows of no team, and may have critical sections.
static bool is_run_time_callback(const orderer *o, const ir_inst *inst) {
  return ir_calls(inst, AD_CALLS_POINTER) && map_get(&o->teams->rules, inst->origin);
}

static void order_function(orderer *o, ir_function *function) {
  ad_context *ad = o->ad;
  const bool in_team = map_get(&o->teams->functions, function->origin);
  ir_list points = {0};
  map done = {0};
  IR_WALK (inst, &function->body)
    if (meeting_of(inst) ||
        (in_team && (ordering_of(inst) || is_run_time_callback(o, inst) || hides_meeting(ad, inst))))
      VEC_PUSH(ad->pool, points, inst);
  while (points.count) { // backwards, so that an exchange comes before its load
    ir_inst *inst = points.at[--points.count];
    const meeting *row = meeting_of(inst);
    ad->origin = inst->origin;
    if (is_run_time_callback(o, inst)) make_exclusive(o, inst, inst);
    if (ordering_of(inst) && !map_get(&done, inst)) order_atomic(o, inst, &done);
    if (!row && hides_meeting(ad, inst)) take_turns(o, inst, BOTH);
    if (row && in_team) take_turns(o, inst, row->traits);
    if (row && (in_team || row->traits & ANYWHERE)) release_on_failure(ad, inst, row);
    ir_after(ad, inst);
    if (row && in_team && row->traits & BARRIER && ad_has_replay(ad))
      replay_call(ad, "adjit_rt_team_barrier", 1, inst->operands);
  }
}

// A reverse replay counts down from where the record ended.
static void wind_clocks(ad_context *ad, const ir_function *function) {
  IR_WALK (call, &function->body) {
    const ir_function *callee = callee_of(call);
    if (!callee || !callee->is_active || !ad_is_team(callee->origin)) continue;
    ir_after(ad, call);
    ir_inst *ticks = ir_runtime(ad, "adjit_rt_team_ticks", ad->i64, IR_OPERANDS(level_of(ad)));
    replay_call(ad, "adjit_rt_team_wind", IR_OPERANDS(level_of(ad), ticks));
  }
}

void ad_order_teams(ad_context *ad) {
  orderer o = {.ad = ad, .teams = POOL_NEW(ad->pool, ad_teams)};
  VEC_EACH (function, ad->functions)
    if (function->is_active && ad_is_team(function->origin)) add_function(&o, function);
  VEC_EACH (function, o.functions)
    IR_WALK (inst, &function->body) add_function(&o, callee_of(inst));
  if (o.functions.count) find_shared_memory(&o);
  VEC_EACH (function, o.functions)
    IR_WALK (inst, &function->body)
      if (!(inst->flags & IR_NO_RETURN)) note_instruction(&o, inst);
  activate_meetings(&o);
  VEC_EACH (function, ad->functions)
    if (function->is_active) order_function(&o, function);
  VEC_EACH (function, ad->functions)
    if (function->is_active && o.ticks && ad_is_reverse(ad)) wind_clocks(ad, function);
  ad->teams = o.functions.count ? o.teams : NULL;
}
