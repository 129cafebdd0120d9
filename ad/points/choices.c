// Carries nearby values from the comparisons through the arithmetic on them, as far as the first active
// number. That is a SELECT, or a product with a mask or a sign. It takes its nearby derivative if the two
// agree. Nothing here branches, so a loop that could run as vector lanes still can.
#include "ad/points/nearby.h"

enum { MAX_PRODUCTS = 3, MAX_COPIES = 3, MAX_DEPTH = 6 };

static const ad_nearby *nearby_of(const ad_points *p, const ir_inst *value) {
  return ir_note(&p->nearby, value);
}

static ir_inst *nearby_value(const ad_points *p, ir_inst *value) {
  return nearby_of(p, value) ? nearby_of(p, value)->value : value;
}

// All but the value itself. False if no operand has a nearby value.
static bool combine_operands(const ad_points *p, const ir_inst *inst, ad_nearby *all) {
  bool any = false;
  for (unsigned i = 0; i < inst->count; i++) {
    const ad_nearby *own = nearby_of(p, inst->operands[i]);
    if (!own) continue;
    all->test = !any || all->test == own->test ? own->test : NULL;
    all->rises |= own->rises, all->falls |= own->falls, all->is_tie |= own->is_tie;
    if (own->products > all->products) all->products = own->products;
    any = true;
  }
  const bool rises = all->rises, negates = ir_is_binary(inst, LLVMXor) && ir_is(inst->operands[1], true);
  if (negates) all->rises = all->falls, all->falls = rises;
  if (!negates && !pt_is_conjunction(inst) && !pt_is_disjunction(inst)) all->rises = all->falls = true;
  return any;
}

static ir_inst *evaluate_nearby(ad_points *p, const ir_inst *inst) {
  ad_context *ad = p->ad;
  ir_inst *operands[3] = {0};
  for (unsigned i = 0; i < inst->count; i++) operands[i] = nearby_value(p, inst->operands[i]);
  if (inst->op == IR_SELECT) return pt_like(ad, ir_select(ad, operands[0], operands[1], operands[2]), inst);
  if (ir_is_binary(inst, LLVMOr) && inst->type == ad->i1 &&
      (ir_is(operands[0], true) || ir_is(operands[1], true)))
    return ir_bool(ad, true);
  if (inst->op == IR_BINARY) return ir_binary(ad, inst->opcode, operands[0], operands[1]);
  ir_inst *copy = pt_copy(ad, inst);
  for (unsigned i = 0; i < inst->count; i++) copy->operands[i] = operands[i];
  return copy;
}

static bool is_sure_to_be_singular(const ir_inst *value, const ir_inst *test, int depth) {
  if (value->op != IR_MATH || !depth) return false;
  for (unsigned i = 0; i < value->count; i++)
    if (is_sure_to_be_singular(value->operands[i], test, depth - 1)) return true;
  return pt_is_singular_at(value, test);
}

static bool has_nearby_arm(const ad_points *p, const ir_inst *select) {
  return nearby_of(p, select->operands[1]) || nearby_of(p, select->operands[2]);
}

static bool is_sign(const ir_inst *value) {
  return pt_is_real(value, 1) || pt_is_real(value, -1) ||
         (pt_is_math(value, "copysign") && value->operands[0]->op == IR_CONSTANT) ||
         (value->op == IR_SELECT && is_sign(value->operands[1]) && is_sign(value->operands[2]));
}

// A sign or a mask jumps, and only its product with something that is zero there agrees.
static bool goes_further(const ad_points *p, const ir_inst *inst, const ad_nearby *nearby) {
  if (inst->op == IR_SELECT)
    return is_sign(inst->operands[1]) || is_sign(inst->operands[2]) || has_nearby_arm(p, inst) ||
           !pt_varies(p, inst);
  return !pt_varies(p, inst) || (pt_is_math(inst, "mul neg") && nearby->products < MAX_PRODUCTS);
}

// Null unless the choice is whether to add a term to a sum.
static ir_inst *follow_term(ad_points *p, const ir_inst *select, const ad_nearby *nearby) {
  ad_context *ad = p->ad;
  ir_inst *const *operands = select->operands, *test = nearby_value(p, operands[0]);
  if (!ir_is_number(test, NULL)) return NULL;
  const bool adds_when = ir_is(test, true);
  ir_inst *base = operands[1 + adds_when], *term = pt_term_of(ad, operands[2 - adds_when], base);
  if (!term) return NULL;
  ir_inst *agrees = pt_agree(ad, ir_zero(ad, term->type), term);
  agrees = pt_and(ad, agrees, pt_is_regular(p, term, nearby->test));
  return pt_add_term_if(ad, base, term,
                        ir_binary(ad, LLVMOr, adds_when ? operands[0] : ir_not(ad, operands[0]), agrees));
}

static void follow(ad_points *p, ir_inst *inst, const ad_nearby *nearby) {
  ad_context *ad = p->ad;
  const bool only_gates = inst->op == IR_SELECT && !has_nearby_arm(p, inst);
  const bool is_continuous = only_gates && nearby->is_tie && pt_is_extremum(inst, (ir_inst *[2]){0});
  ir_inst *value = pt_split(ad, inst), **operands = value->operands, *formula = nearby->value;
  ir_inst *sum = only_gates ? follow_term(p, value, nearby) : NULL;
  if (sum) {
    formula = sum;
  } else if (!is_continuous) {
    ir_inst *agrees = pt_agree(ad, value, formula);
    ad_guard *guard = POOL_NEW(ad->pool, ad_guard);
    *guard = (ad_guard){nearby->test, pt_and(ad, agrees, pt_is_regular(p, formula, nearby->test))};
    if (!nearby->is_tie) map_put(ad->pool, &p->guards, inst, guard);
    formula = only_gates
                  ? ir_select(ad, ir_select(ad, guard->holds, nearby_value(p, operands[0]), operands[0]),
                              operands[1], operands[2])
                  : ir_select(ad, guard->holds, formula, value);
  }
  pt_rejoin(ad, inst, value, formula);
}

static void carry_number(ad_points *p, ir_inst *inst, ad_nearby nearby) {
  const bool goes_on = goes_further(p, inst, &nearby);
  const char *name = inst->op == IR_SELECT ? "a choice" : "a product with a condition";
  const bool is_wanted = pt_varies(p, inst) && pt_carries(p, ad_known_slot(p->ad, inst));
  if (!nearby.is_tie && is_sure_to_be_singular(nearby.value, nearby.test, MAX_DEPTH)) {
    if (is_wanted)
      pt_remark(p, inst, false, name, "its own arm stands, as the general one isn't finite there");
    return;
  }
  if (is_wanted && !nearby.is_tie && !nearby.products)
    pt_remark(p, inst, false, name, "the derivative follows the general arm, if that is finite and agrees");
  if (is_wanted) follow(p, inst, &nearby);
  nearby.products += is_wanted && inst->operands[0]->op != IR_SELECT;
  if (goes_on) pt_set_nearby(p, inst, nearby);
}

// Conditions are also gathered in variables, as in `same &= x[i] == last[i]`. Such a variable gets a twin.
static bool depends_on_shortcut(const ad_points *p, const ir_inst *value, const map *twins, int depth) {
  if (pt_is_float_test(value)) return nearby_of(p, value) && !nearby_of(p, value)->is_tie;
  if (value->op == IR_GET) return map_get(twins, value->operands[0]);
  for (unsigned i = 0; depth && ir_can_move(value) && i < value->count; i++)
    if (depends_on_shortcut(p, value->operands[i], twins, depth - 1)) return true;
  return false;
}

// The outcome that a condition has nearby, if that is the same on every path but through a shortcut's own
// arm, where the compiler knew the answer. Otherwise null.
static ir_inst *settled_outcome(const ad_points *p, ir_inst *condition, int depth) {
  const ad_nearby *nearby = nearby_of(p, condition);
  if (condition->op == IR_CONSTANT) return condition;
  if (pt_is_float_test(condition)) return nearby && nearby->value->op == IR_CONSTANT ? nearby->value : NULL;
  const ir_inst *variable = condition->op == IR_GET ? condition->operands[0] : condition;
  const ir_list *writes = depth ? map_get(&p->writes, variable) : NULL;
  ir_inst *all = NULL;
  for (size_t i = 0; writes && i < writes->count; i++) {
    ir_inst *value = writes->at[i]->operands[1];
    if (value->op == IR_CONSTANT && pt_is_in_special_arm(p, writes->at[i])) continue;
    ir_inst *own = settled_outcome(p, value, depth - 1);
    if (!own || (all && own != all)) return NULL;
    all = own;
  }
  return all;
}

// The compiler has made a later test of the same number into a flag, which each arm sets.
static bool is_threaded(const ad_points *p, const ir_inst *set) {
  ir_inst *variable = set->operands[0], *value = set->operands[1];
  if (variable->type != p->ad->i1 || value->op != IR_CONSTANT || pt_is_flag(p, variable)) return false;
  const ir_inst *outcome = settled_outcome(p, variable, MAX_COPIES);
  return outcome && outcome != value;
}

static map find_twins(const ad_points *p, const ir_function *function) {
  map twins = {0};
  IR_WALK (inst, &function->body) {
    ir_inst *variable = inst->op == IR_SET ? inst->operands[0] : NULL;
    if (variable && ir_is_integer(variable->type) && !map_get(&twins, variable) &&
        !ad_slot_of(p->ad, variable)->active &&
        (depends_on_shortcut(p, inst->operands[1], &twins, MAX_DEPTH) || is_threaded(p, inst)))
      map_put(p->ad->pool, &twins, variable, ir_variable(p->ad, variable->type));
  }
  return twins;
}

static void carry_variable(ad_points *p, const ir_inst *access, ir_inst *twin) {
  const bool is_folded = access->op == IR_SET && access->operands[1]->op == IR_CONSTANT;
  ir_inst *outcome = is_folded ? settled_outcome(p, access->operands[0], MAX_COPIES) : NULL;
  if (outcome) map_put(p->ad->pool, &p->settled, access->operands[0], outcome);
  if (access->op == IR_SET)
    ir_set(p->ad, twin, outcome ? outcome : nearby_value(p, access->operands[1]));
  else
    pt_set_nearby(p, access, (ad_nearby){ir_get(p->ad, twin), .rises = true, .falls = true});
}

void pt_follow_choices(ad_points *p, ir_function *function) {
  ad_context *ad = p->ad;
  const map twins = find_twins(p, function);
  IR_WALK (inst, &function->body) {
    ad_nearby nearby = {0};
    ad->origin = inst->origin;
    ir_before(ad, inst);
    if (inst->count && map_get(&twins, inst->operands[0]))
      carry_variable(p, inst, map_get(&twins, inst->operands[0]));
    if (!ir_can_move(inst) || ir_is_pointer(inst->type) || pt_is_float_test(inst) ||
        pt_is_math(inst, "value_of") || !combine_operands(p, inst, &nearby))
      continue;

    nearby.value = evaluate_nearby(p, inst);
    if (ir_is_float(inst->type))
      carry_number(p, inst, nearby);
    else if (!ad_known_slot(ad, inst) || !ad_known_slot(ad, inst)->active)
      pt_set_nearby(p, inst, nearby);
  }
}
