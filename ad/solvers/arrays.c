// Array code bisects many brackets at once, with a loop for each statement: one stores the means of two
// arrays, and others copy those back by a mask. Only the memory analysis connects them. No equation can be
// taken from such code, so the entry fails once a bracket has closed.
#include "ad/linearise/formula.h"
#include "ad/memory/memory.h"
#include "ad/solvers/solvers.h"

#include <string.h>

typedef struct {
  ir_inst *ends[2]; // loads
  double weights[2];
} mean;

static bool is_named(const ir_inst *value, const char *name) {
  return value->op == IR_MATH && strcmp(value->math->name, name) == 0;
}

// Adds `factor` times the value, if that is linear in no more than two loads.
static bool add_term(mean *m, ir_inst *value, double factor, int depth) {
  ir_inst **operands = value->operands;
  if (value->op == IR_LOAD) {
    const int i = m->ends[0] && m->ends[0] != value;
    m->weights[i] += factor;
    return (!m->ends[i] || m->ends[i] == value) && (m->ends[i] = value);
  }
  if (!depth--) return false;
  if (is_named(value, "add") || is_named(value, "sub"))
    return add_term(m, operands[0], factor, depth) &&
           add_term(m, operands[1], is_named(value, "add") ? factor : -factor, depth);
  if ((!is_named(value, "mul") && !is_named(value, "fmuladd")) || operands[1]->op != IR_CONSTANT ||
      !LLVMIsAConstantFP(operands[1]->origin))
    return false;
  return add_term(m, operands[0], factor * LLVMConstRealGetDouble(operands[1]->origin, &(LLVMBool){0}),
                  depth) &&
         (value->count == 2 || add_term(m, operands[2], factor, depth));
}

// How the means get to some memory. A choice between addresses makes one node of its arrays.
typedef enum { DIRECTLY, IF_TRUE, IF_FALSE, BY_ADDRESS } way;

// What a SELECT, or the IF whose result is being read, chooses on this side. Null for any other value.
static const ir_inst *arm_of(const ir_inst *value, int side) {
  if (value->op != IR_GET) return value->op == IR_SELECT ? value->operands[1 + side] : NULL;
  const ir_inst *before = value;
  while (before && before->op == IR_GET) before = before->previous;
  if (!before || before->op != IR_IF) return NULL;
  IR_EACH (set, before->regions[side])
    if (set->op == IR_SET && set->operands[0] == value->operands[0]) return set->operands[1];
  return NULL;
}

static bool has_chosen_address(const ir_inst *load) {
  const ir_inst *base = ir_base(load->operands[0]);
  return base->parent == load->parent && arm_of(base, 0);
}

static way *way_to(ad_context *ad, const map *ways, const ir_inst *address) {
  return map_get(ways, ad_node_of(ad, address));
}

// Whether the value may be a copy of a mean. `*how` gets the latest choice on the way, if there is one.
static bool is_copy(ad_context *ad, const map *ways, const ir_inst *value, way *how) {
  for (int side = 0; side < 2; side++) {
    const ir_inst *arm = arm_of(value, side);
    if (!arm || arm->op != IR_LOAD || !is_copy(ad, ways, arm, how)) continue;
    *how = side ? IF_FALSE : IF_TRUE;
    return true;
  }
  const way *known = value->op == IR_LOAD ? way_to(ad, ways, value->operands[0]) : NULL;
  if (known && *known) *how = *known;
  return known;
}

static void follow_copy(ad_context *ad, map *ways, const ir_inst *inst) {
  if ((inst->op != IR_STORE && inst->op != IR_COPY) || !ad_node_of(ad, inst->operands[0])) return;
  way *known = way_to(ad, ways, inst->operands[0]);
  const ir_inst *value = inst->operands[1];
  if (known && value->op == IR_LOAD && way_to(ad, ways, value->operands[0]) == known &&
      has_chosen_address(value))
    *known = BY_ADDRESS;
  if (known) return;
  const ir_inst *around = inst->parent->owner;
  const way *copied = inst->op == IR_COPY ? way_to(ad, ways, inst->operands[1]) : NULL;
  way how = copied                               ? *copied
            : around->op != IR_IF                ? DIRECTLY
            : inst->parent == around->regions[0] ? IF_TRUE
                                                 : IF_FALSE;
  if (!copied && !is_copy(ad, ways, inst->operands[1], &how)) return;
  way *held = POOL_NEW(ad->pool, way);
  *held = how;
  map_put(ad->pool, ways, ad_node_of(ad, inst->operands[0]), held);
}

static bool is_active(const ad_context *ad, const ir_inst *value) {
  return ad_known_slot(ad, value) && ad_known_slot(ad, value)->active;
}

// Two active arrays that both take their mean at once are being mixed, which has a derivative.
static bool is_bisection(ad_context *ad, const ir_inst *store, const mean *m, const ir_inst *loop) {
  const ad_slot *slot = ad_known_slot(ad, store->operands[1]);
  if (!ad_node_of(ad, store->operands[0]) || !slot || !slot->useful) return false;
  map ways = {0};
  bool is_steered = false;
  map_put(ad->pool, &ways, ad_node_of(ad, store->operands[0]), POOL_NEW(ad->pool, way));
  IR_WALK (inst, loop->regions[0]) {
    follow_copy(ad, &ways, inst);
    is_steered |=
        inst->op == IR_COMPARE && (is_active(ad, inst->operands[0]) || is_active(ad, inst->operands[1]));
  }
  const way *first = way_to(ad, &ways, m->ends[0]->operands[0]),
            *second = way_to(ad, &ways, m->ends[1]->operands[0]);
  if (!is_steered || !first || !second || !*first || !*second) return false;
  if (first != second) return *first != *second || !slot->active;
  return *first == BY_ADDRESS && !slot->active &&
         ir_base(m->ends[0]->operands[0]) != ir_base(m->ends[1]->operands[0]);
}

// As in means.c, it has closed once its ends agree in four digits.
static void fail_if_closed(ad_context *ad, ir_inst *store, const mean *m) {
  ir_inst *middle = store->operands[1];
  LLVMTypeRef type = middle->type;
  ad->origin = store->origin;
  ir_before(ad, store);
  ir_inst *width = ad_emit_math(ad, "sub", type, 2, m->ends),
          *ratio = ad_emit_math(ad, "div", type, IR_OPERANDS(width, middle)),
          *size = ad_emit_math(ad, "fabs", type, IR_OPERANDS(ratio)),
          *is_small = ir_compare(ad, LLVMRealOLE, size, ir_constant(ad, LLVMConstReal(type, 1e-4)));
  ad_fail_if(
      ad, ir_binary(ad, LLVMAnd, is_small, ir_compare(ad, LLVMRealOGT, size, ir_zero(ad, type))),
      ad_message(
          ad, store->origin,
          "a loop has narrowed arrays of brackets by comparing active values, so its steps give the "
          "results no derivative; bisect one element at a time, or make the loop the solver of adjit_solve"));
}

void solver_guard_arrays(ad_context *ad) {
  enum { DEPTH = 3 };
  if (ad->level) return;
  AD_WALK_RETURNING (store, ad) {
    mean m = {0};
    if (store->op == IR_STORE && store->parent->loops >= 2 && add_term(&m, store->operands[1], 1, DEPTH) &&
        m.ends[1] && m.weights[0] == 0.5 && m.weights[1] == 0.5 &&
        is_bisection(ad, store, &m, ir_enclosing_loop(ir_enclosing_loop(store))))
      fail_if_closed(ad, store, &m);
  }
}
