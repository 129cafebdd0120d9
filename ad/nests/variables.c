// The variables through which a loop's iterations hand something on. A sum may get one for each lane. At any
// other the lanes take turns, which keeps every bit of a sum that must be taken in order.
#include "ad/ir/maths.h"
#include "ad/loops/invariance.h"
#include "ad/loops/nest.h"
#include "ad/loops/sums.h"
#include "ad/nests/nest.h"
#include "ad/reverse/fuse.h"

#include <string.h>

static const char recurrence[] = "each iteration needs a value from the one before";

static bool contains(const ir_list *list, const ir_inst *inst) {
  VEC_EACH (item, *list)
    if (item == inst) return true;
  return false;
}

bool ad_is_sum(const ad_nest *n, const ir_inst *variable) { return contains(&n->variables.summed, variable); }

bool ad_runs_once(const ad_nest *n, const ir_region *region) {
  const ir_inst *owner = region->owner;
  if (owner == n->loop) return true;
  const bool once = owner->op == IR_IF
                        ? region == owner->regions[0] && ir_is(owner->operands[0], true)
                        : owner->count && n->loop->fusion && owner->operands[0] == n->loop->fusion->length;
  return once && ad_runs_once(n, owner->parent);
}

// All that depends on the variables, with the other variables that it passes through and their assignments.
static map slice_of(ad_context *ad, const ir_inst *loop, const ir_list *variables) {
  map slice = {0};
  VEC_EACH (variable, *variables) map_put(ad->pool, &slice, variable, variable);
  for (bool changed = true; changed;) {
    changed = false;
    IR_WALK (inst, loop->regions[0]) {
      bool depends = false;
      for (unsigned i = 0; i < inst->count; i++) depends |= map_get(&slice, inst->operands[i]) != NULL;
      if (!depends || map_get(&slice, inst)) continue;
      map_put(ad->pool, &slice, inst, inst);
      if (inst->op == IR_SET) map_put(ad->pool, &slice, inst->operands[0], inst);
      changed |= inst->op == IR_SET;
    }
  }
  return slice;
}

static bool outlives_iteration(const ad_nest *n, const ir_inst *variable, const map *uses) {
  VEC_EACH (use, *(const ir_list *)map_get(uses, variable))
    if (!ad_is_in_loop(use, n->loop)) return true;
  return false;
}

// It passes on the sum so far, with or without a further term.
static bool continues_sum(const ir_inst *inst, const map *slice) {
  const unsigned liberties = LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros;
  unsigned from = 0;
  for (unsigned i = 0; i < inst->count; i++) from |= map_get(slice, inst->operands[i]) ? 1U << i : 0;
  if (inst->op != IR_MATH)
    return inst->op == IR_GET || (inst->op == IR_SET && from == 3) || (inst->op == IR_SELECT && from == 6);
  if ((inst->fast_math & liberties) != liberties) return false;
  if (inst->math->opcode == LLVMFAdd) return from != 3;
  return inst->math->opcode == LLVMFSub ? from == 1 : strcmp(inst->math->name, "fmuladd") == 0 && from == 4;
}

static bool is_sum(const ad_nest *n, const ir_inst *variable, const map *slice, const map *uses) {
  IR_WALK (inst, n->loop->regions[0]) {
    const ir_inst *other = ad_variable_of(inst);
    if (map_get(slice, inst) &&
        (!continues_sum(inst, slice) || (other && other != variable && outlives_iteration(n, other, uses))))
      return false;
  }
  return ir_is_float(variable->type);
}

// An inner loop is then made again, so it must have a count.
static bool can_trail(ad_nest *n, const map *slice) {
  bool in_loops = false;
  double turns = 0;
  IR_WALK (inst, n->loop->regions[0]) {
    if (!map_get(slice, inst)) continue;
    if (!(ir_traits(inst) == IR_PURE || ad_variable_of(inst)) || inst->linear) return false;
    double cost = inst->op == IR_MATH ? inst->math->cost : inst->op == IR_SELECT;
    for (const ir_inst *loop = ir_enclosing_loop(inst); !ad_runs_once(n, loop->regions[0]);
         loop = ir_enclosing_loop(loop)) {
      if (!loop->count) return false;
      in_loops = true;
      cost *= ad_usual_trips(n, loop);
    }
    turns += cost;
  }
  if (turns > n->variables.turns) n->variables.turns = turns;
  n->variables.trail_in_loops |= in_loops;
  return true;
}

static bool is_known_at_start(void *context, ir_inst *inst) {
  const ad_nest *n = context;
  if (inst->op == IR_INDEX) return ad_runs_once(n, inst->parent);
  return inst->op == IR_GET && contains(&n->variables.leading, inst->operands[0]);
}

// Each is read and then set, once, to what follows from these variables and the index.
static bool can_lead(ad_nest *n) {
  const ad_ahead ahead = {.loop = n->loop, .admits = is_known_at_start, .context = n};
  map assigned = {0};
  IR_WALK (inst, n->loop->regions[0]) {
    if (!contains(&n->variables.leading, ad_variable_of(inst))) continue;
    if (map_get(&assigned, inst->operands[0]) || !ad_runs_once(n, inst->parent) ||
        (inst->op == IR_SET && !ad_is_invariant(&ahead, inst->operands[1])))
      return false;
    if (inst->op == IR_SET) map_put(n->ad->pool, &assigned, inst->operands[0], inst);
  }
  return true;
}

static bool sort_linear(ad_nest *n, ir_inst *variable, const map *uses) {
  const ir_inst *first = NULL, *last = NULL;
  bool only_added_to = true;
  VEC_EACH (use, *(const ir_list *)map_get(uses, variable)) {
    if (!ad_is_in_loop(use, n->loop)) continue;
    first = first ? first : use;
    last = use;
    only_added_to &= use->op == IR_T_ADD_TO;
  }
  ir_list sums = {0};
  if (only_added_to) {
    VEC_PUSH(n->ad->pool, n->variables.summed, variable);
  } else if (first->op == IR_T_STORE && last->op == IR_T_STORE && last->operands[2]->op == IR_T_ZERO &&
             ad_runs_once(n, first->parent) && ad_runs_once(n, last->parent)) {
    VEC_PUSH(n->ad->pool, n->variables.cleared, variable);
  } else if ((ad_is_reverse(n->ad) && n->ad->stage > IR_LINEARISED) || !ad_find_sums(n->ad, n->loop, &sums) ||
             !contains(&sums, variable)) {
    return false;
  } else {
    VEC_PUSH(n->ad->pool, n->variables.summed, variable);
  }
  return true;
}

const char *ad_sort_variables(ad_nest *n, const map *uses) {
  enum { MAX_CARRIED = 64 };
  ad_context *ad = n->ad;
  ad_variables *v = &n->variables;
  map seen = {0};
  IR_WALK (inst, n->loop->regions[0]) {
    ir_inst *variable = inst->type ? NULL : ad_variable_of(inst);
    if (!variable || map_get(&seen, variable)) continue;
    map_put(ad->pool, &seen, variable, variable);
    VEC_PUSH(ad->pool, v->all, variable);
    if (!outlives_iteration(n, variable, uses)) continue;
    if (v->summed.count + v->leading.count + v->trailing.count > MAX_CARRIED) return recurrence;
    if (variable->linear) {
      if (!sort_linear(n, variable, uses)) return recurrence;
      continue;
    }
    const map slice = slice_of(ad, n->loop, &(ir_list){.at = &variable, .count = 1});
    ir_list *list = is_sum(n, variable, &slice, uses) ? &v->summed
                    : can_trail(n, &slice)            ? &v->trailing
                                                      : &v->leading;
    VEC_PUSH(ad->pool, *list, variable);
  }
  const bool takes_turns = v->leading.count || v->trailing.count;
  return can_lead(n) && !(takes_turns && n->loop->region_flags & IR_DESCENDING) ? NULL : recurrence;
}

static void assign(ad_context *ad, ir_inst *to, ir_inst *from) {
  if (to->linear)
    ir_t_put(ad, IR_T_STORE, to, ir_t_get(ad, from));
  else
    ir_set(ad, to, ir_get(ad, from));
}

void ad_lend_variables(const ad_nest *n, map *copies) {
  const ad_variables *v = &n->variables;
  VEC_EACH (variable, v->all) {
    ir_inst *own = (variable->linear ? ir_t_variable : ir_variable)(n->ad, variable->type);
    map_put(n->ad->pool, copies, variable, own);
    if (contains(&v->summed, variable)) own->sharing = IR_SUMMED;
    if (contains(&v->leading, variable) || contains(&v->trailing, variable)) own->sharing = IR_IN_TURN;
    if (own->sharing != IR_PER_LANE) assign(n->ad, own, variable);
  }
}

void ad_take_back_variables(const ad_nest *n, const map *copies) {
  VEC_EACH (variable, n->variables.all) {
    ir_inst *own = map_get(copies, variable);
    if (own->sharing != IR_PER_LANE) assign(n->ad, variable, own);
  }
  VEC_EACH (variable, n->variables.cleared) ir_t_put(n->ad, IR_T_STORE, variable, NULL);
}

static ir_list copies_of(ad_context *ad, const ir_list *variables, const map *copies) {
  ir_list list = {0};
  VEC_EACH (variable, *variables) VEC_PUSH(ad->pool, list, map_get(copies, variable));
  return list;
}

static ir_inst *open_turns(ad_context *ad) {
  ir_inst *turns = ir_if(ad, ir_bool(ad, true));
  turns->role = IR_LANE_BY_LANE;
  return turns;
}

// The rest of the body reads what each lane found in a variable from another, which has lanes.
static void lead(ad_context *ad, ir_inst *loop, const ir_list *variables) {
  ir_list accesses = {0};
  IR_WALK (inst, loop->regions[0])
    if (contains(variables, ad_variable_of(inst))) VEC_PUSH(ad->pool, accesses, inst);
  ad_ahead ahead = ad_at_iteration(ad, loop, ir_index(loop));
  ir_after(ad, ir_index(loop));
  open_turns(ad);
  VEC_EACH (get, accesses) {
    if (get->op != IR_GET) continue;
    ir_inst *found = ir_variable(ad, get->type);
    ir_set(ad, found, ad_emit_ahead(ad, &ahead, get));
    get->operands[0] = found;
  }
  VEC_EACH (set, accesses) {
    if (set->op != IR_SET) continue;
    ad_emit_ahead(ad, &ahead, set);
    ir_remove(set);
  }
}

// A value from a region that the cursor isn't in comes through a variable, or from an inner loop through the
// tape. `twins` has the index of each such loop's twin.
static ir_inst *fetch(ad_context *ad, ir_inst *value, const map *twins) {
  if (ir_encloses(value->parent, ad->cursor.region)) return value;
  ir_inst *loop = ir_enclosing_loop(value), *index = map_get(twins, loop);
  if (value->op == IR_INDEX) return index;
  const ir_cursor saved = ad->cursor;
  if (!index) {
    ir_inst *variable = ir_variable(ad, value->type);
    ir_after(ad, value);
    ir_set(ad, variable, value);
    ad->cursor = saved;
    return ir_get(ad, variable);
  }
  const int64_t size = ir_size(ad, value->type);
  const ir_space space = {POOL_NEW(ad->pool, char), false};
  ir_before(ad, loop);
  ir_inst *block = IR_EMIT(ad, IR_ARENA, ad->pointer, ir_binary_by(ad, LLVMMul, loop->operands[0], size));
  ir_after(ad, value);
  ir_store(ad, ir_offset(ad, block, ir_index(loop), size), value, space)->flags = IR_TO_TAPE;
  ad->cursor = saved;
  return ir_load(ad, value->type, ir_offset(ad, fetch(ad, block, twins), index, size), space);
}

static bool holds_any(const ir_inst *inst, const map *slice) {
  for (int i = 0; i < 2 && inst->regions[i]; i++)
    IR_WALK (inner, inst->regions[i])
      if (map_get(slice, inner)) return true;
  return false;
}

// Moves the slice to the cursor, within twins of the branches and loops that it was in.
static void trail(ad_context *ad, const ir_region *region, const ir_inst *end, const map *slice, map *twins) {
  for (ir_inst *inst = region->first, *next = NULL; inst != end; inst = next) {
    next = inst->next;
    if (map_get(slice, inst)) {
      for (unsigned i = 0; i < inst->count; i++) inst->operands[i] = fetch(ad, inst->operands[i], twins);
      ir_remove(inst);
      ir_insert(ad, inst);
    } else if (holds_any(inst, slice)) {
      ir_inst *twin = (inst->op == IR_IF ? ir_if : ir_loop)(ad, fetch(ad, inst->operands[0], twins));
      if (inst->op == IR_LOOP) map_put(ad->pool, twins, inst, ir_index(twin));
      for (int i = 0; i < 2 && inst->regions[i]; i++) {
        ir_at_end(ad, twin->regions[i]);
        trail(ad, inst->regions[i], NULL, slice, twins);
      }
      ir_after(ad, twin);
    }
  }
}

void ad_isolate_turns(const ad_nest *n, ir_inst *copy, const map *copies) {
  ad_context *ad = n->ad;
  const ir_list leading = copies_of(ad, &n->variables.leading, copies),
                trailing = copies_of(ad, &n->variables.trailing, copies);
  if (leading.count) lead(ad, copy, &leading);
  if (!trailing.count) return;
  const map slice = slice_of(ad, copy, &trailing);
  ir_at_end(ad, copy->regions[0]);
  trail(ad, copy->regions[0], open_turns(ad), &slice, &(map){0});
}
