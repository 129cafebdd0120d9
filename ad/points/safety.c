// Keeps a trial's accesses within the program's memory.
//
// The nearby points run this very code, so an address that doesn't depend on active numbers is one that they
// use. It is only tested for null, which callers pass for an array whose coefficient is zero. Any other
// address may be out of range at this one point, as the entry after a table's last knot is.
#include "ad/points/trial.h"

enum { MAX_DEPTH = 6 };

// 0 if unknown.
static int64_t size_of_object(const ad_context *ad, const ir_inst *base) {
  int64_t bytes = 0;
  if (base->op == IR_STACK) ir_is_number(base->operands[0], &bytes);
  if (base->op == IR_CONSTANT && LLVMIsAGlobalVariable(base->origin) && !LLVMIsDeclaration(base->origin))
    bytes = ir_size(ad, LLVMGlobalGetValueType(base->origin));
  return bytes;
}

static void check_pointer(ad_trial *t, ir_inst *base) {
  ad_context *ad = t->p->ad;
  const ir_region *known = map_get(&t->checked, base);
  if (base->op == IR_CONSTANT || ad_is_allocation(base) || (known && ir_encloses(known, ad->cursor.region)))
    return;
  pt_require(t, ir_is_set(ad, base));
  map_put(ad->pool, &t->checked, base, ad->cursor.region);
}

static bool is_within(const ir_inst *value, const ir_inst *loop) {
  return value->parent && ir_encloses(loop->regions[0], value->parent);
}

static void check_pointers_in(ad_trial *t, const ir_region *region, const ir_inst *loop) {
  IR_EACH (inst, region) {
    if (inst->op == IR_LOOP) check_pointers_in(t, inst->regions[0], loop);
    if (ir_count_addresses(inst) && !is_within(ir_base(inst->operands[0]), loop))
      check_pointer(t, ir_base(pt_copy_of(t, ir_base(inst->operands[0]))));
  }
}

void pt_check_pointers(ad_trial *t, const ir_inst *loop) { check_pointers_in(t, loop->regions[0], loop); }

static bool is_clamp(const ir_inst *value) {
  return value->op == IR_SELECT && value->operands[0]->op == IR_COMPARE &&
         !pt_is_float_test(value->operands[0]);
}

static bool is_one_less(const ir_inst *value) {
  return (ir_is_binary(value, LLVMAdd) && ir_is(value->operands[1], -1)) ||
         (ir_is_binary(value, LLVMSub) && ir_is(value->operands[1], 1));
}

// Whether a test, with this outcome, puts the index below a constant or keeps it from `n - 1`.
static bool excludes_last(const ir_inst *test, bool holds, const ir_inst *index) {
  if (test->op != IR_COMPARE || pt_is_float_test(test)) return false;
  const bool is_first = test->operands[0] == index,
             is_less = test->predicate == LLVMIntSLT || test->predicate == LLVMIntULT;
  const ir_inst *bound = test->operands[is_first];
  if (test->operands[!is_first] != index) return false;
  if (test->predicate == LLVMIntEQ || test->predicate == LLVMIntNE)
    return holds == (test->predicate == LLVMIntNE) && is_one_less(bound);
  return is_first && is_less && holds && (is_one_less(bound) || bound->op == IR_CONSTANT);
}

// The program has dealt with the last knot before the branch, so there is an element after this one.
static bool has_successor(const ad_trial *t, const ir_inst *index) {
  for (const ir_region *region = t->branch->parent; region->owner; region = region->owner->parent)
    if (region->owner->op == IR_IF &&
        excludes_last(region->owner->operands[0], region == region->owner->regions[0], index))
      return true;
  return false;
}

// An index that the program has found or clamped before the branch, and that the trial uses as it is. A
// member of the element there is fine too.
static bool is_programs_own(ad_trial *t, const ir_inst *value, int depth) {
  int64_t step = 0;
  if (!pt_is_steered(t->p, value) || is_clamp(value)) return true;
  if (!depth || (value->op == IR_CAST && ir_is_float(value->operands[0]->type))) return false;
  if (value->op != IR_OFFSET && value->op != IR_BINARY && value->op != IR_CAST &&
      (value->op != IR_SELECT || !map_get(&t->copies, value)))
    return !map_get(&t->copies, value);
  const ir_inst *from = value->operands[0];
  const bool moves = value->op == IR_OFFSET || ir_is_binary(value, LLVMAdd) || ir_is_binary(value, LLVMSub) ||
                     ir_is_binary(value, LLVMOr);
  if (moves && ir_is_number(value->operands[1], &step)) {
    const bool is_member =
        value->op == IR_OFFSET && from->op == IR_OFFSET && step > 0 && step * value->scale < from->scale;
    while (from->op == IR_CAST || from->op == IR_OFFSET) from = from->operands[from->count - 1];
    const bool is_next = value->op == IR_OFFSET ? value->operands[0]->op == IR_OFFSET &&
                                                      step * value->scale == value->operands[0]->scale
                                                : step == 1;
    if (!is_member && !is_clamp(from) && !(is_next && has_successor(t, from))) return false;
  }
  for (unsigned i = 0; i < value->count; i++)
    if (!is_programs_own(t, value->operands[i], depth - 1)) return false;
  return true;
}

// In `list[count++] = x`, with the count in memory, there may be room only for what the real code appends.
static bool is_advanced(const ad_trial *t, const ir_inst *access, const ir_inst *index, int depth) {
  if (index->op == IR_LOAD) {
    const ir_list *writes = map_get(&t->p->writes, ad_cell_of(t->p->ad, index->operands[0], index->type));
    for (size_t i = 0; writes && i < writes->count; i++)
      if (writes->at[i]->parent == access->parent &&
          pt_is_same(writes->at[i]->operands[0], index->operands[0]) && writes->at[i]->id > index->id)
        return true;
  }
  for (unsigned i = 0; depth && ir_can_move(index) && i < index->count; i++)
    if (is_advanced(t, access, index->operands[i], depth - 1)) return true;
  return false;
}

void pt_check_address(ad_trial *t, const ir_inst *access, unsigned operand) {
  ad_context *ad = t->p->ad;
  ir_inst *original = access->operands[operand], *address = pt_copy_of(t, original), *base = ir_base(address);
  const bool wanders = (t->steered_loop && (t->calls || is_within(original, t->steered_loop))) ||
                       is_advanced(t, access, original, MAX_DEPTH);
  const bool is_bulk = ir_effects(access) & IR_BULK;
  const int64_t size = size_of_object(ad, base);
  check_pointer(t, base);
  if (is_bulk && pt_is_steered(t->p, access->operands[2]))
    pt_refuse(t, "it copies a length that depends on an active number");
  if (!wanders && !pt_is_steered(t->p, original)) return;
  if (size) {
    ir_inst *bytes = is_bulk
                         ? pt_copy_of(t, access->operands[2])
                         : ir_i64(ad, ir_size(ad, access->type ? access->type : access->operands[1]->type));
    ir_inst *offset = ir_binary(ad, LLVMSub, ir_bits(ad, address), ir_bits(ad, base)),
            *end = ir_i64(ad, size);
    pt_require(t, pt_and(ad, ir_compare(ad, LLVMIntULT, offset, end),
                         ir_compare(ad, LLVMIntULE, ir_binary(ad, LLVMAdd, offset, bytes), end)));
  } else if (wanders || access->op != IR_LOAD || !is_programs_own(t, original, MAX_DEPTH)) {
    pt_refuse(t, "it indexes memory of unknown length by an active number");
  }
}
