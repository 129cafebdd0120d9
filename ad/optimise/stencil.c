#include "ad/optimise/stencil.h"

#include "ad/loops/dependence.h"

#include <stdlib.h>

enum { MAX_SHIFT = 16, MAX_BODY = 600, MAX_ACCESSES = 64, MAX_LAG = 4 };

static ad_carry *carry_of(const ad_stencil *s, const ir_inst *variable) {
  VEC_EACH (carry, s->carries)
    if (carry->take->operands[0] == variable) return carry;
  return NULL;
}

static bool is_written(const ir_inst *loop, const ir_inst *variable) {
  IR_WALK (inst, loop->regions[0])
    if (inst->linear && !inst->type && inst->operands[0] == variable) return true;
  return false;
}

// A variable is only read, or only added to, or else is taken, cleared and added to, in that order.
static bool add_variable_access(ad_stencil *s, ir_inst *inst) {
  ad_carry *carry = carry_of(s, inst->operands[0]);
  if (inst->op == IR_T_STORE) {
    const bool clears = carry && !carry->cleared && inst->operands[2]->op == IR_T_ZERO;
    if (clears) carry->cleared = true;
    return clears;
  }
  if (inst->op == IR_T_ADD_TO) {
    if (carry)
      VEC_PUSH(s->ad->pool, carry->terms, inst->operands[2]);
    else
      VEC_PUSH(s->ad->pool, s->additions, (ad_addition){.to.inst = inst});
    return !carry || carry->cleared;
  }
  VEC_EACH (addition, s->additions)
    if (addition.to.inst->operands[0] == inst->operands[0]) return false;
  if (carry || !is_written(s->loop, inst->operands[0])) return !carry;
  *(carry = POOL_NEW(s->ad->pool, ad_carry)) = (ad_carry){.take = inst};
  VEC_PUSH(s->ad->pool, s->carries, carry);
  return s->loop->region_flags & IR_DESCENDING;
}

// It adds to an adjoint that its iteration has read, and so must wait as a clearing does.
static bool updates_own_element(const ad_stencil *s, const ad_access *a) {
  VEC_EACH (read, s->others)
    if (read.inst->op == IR_T_LOAD && ad_are_equal(&read.address, &a->address)) return true;
  return false;
}

static bool add_access(ad_stencil *s, ir_inst *inst) {
  ad_access a;
  if (inst->op != IR_LOAD && inst->op != IR_T_RESTORE && !ir_accesses_tangent(inst)) return false;
  if (inst->operands[0]->op == IR_VARIABLE) return add_variable_access(s, inst);
  const bool strided = ad_match_strided(s->ad, inst, s->loop, &a);
  if (inst->op == IR_T_ADD_TO && !updates_own_element(s, &a))
    VEC_PUSH(s->ad->pool, s->additions, (ad_addition){.to = a});
  else
    VEC_PUSH(s->ad->pool, s->others, a);
  return strided || inst->op == IR_LOAD;
}

static void find_dependants(const ad_stencil *s, ad_carry *carry) {
  map_put(s->ad->pool, &carry->dependants, carry->take, carry);
  IR_EACH (inst, s->loop->regions[0])
    for (unsigned i = 0; i < inst->count; i++)
      if (map_get(&carry->dependants, inst->operands[i]))
        map_put(s->ad->pool, &carry->dependants, inst, carry);
}

// More than MAX_LAG for a recurrence.
static int64_t lag_of(const ad_stencil *s, const ad_carry *carry, int64_t so_far) {
  int64_t lag = so_far;
  VEC_EACH (source, s->carries) {
    bool feeds = false;
    VEC_EACH (term, carry->terms) feeds |= map_get(&source->dependants, term) != NULL;
    const int64_t through = feeds && lag <= MAX_LAG ? lag_of(s, source, so_far + 1) : 0;
    if (through > lag) lag = through;
  }
  return lag;
}

static void find_shifts(ad_stencil *s) {
  for (ad_addition *a = s->additions.at; a < s->additions.at + s->additions.count; a++) {
    s->leaves_conflicts |= !a->to.stride && a->to.inst->operands[0]->op != IR_VARIABLE;
    VEC_EACH (b, s->additions) {
      const int64_t distance = a->to.address.constant - b.to.address.constant, stride = a->to.stride;
      if (!stride || !ad_differ_by_constant(&a->to.address, &b.to.address)) continue;
      s->leaves_conflicts |= a->to.inst->operands[2]->type != b.to.inst->operands[2]->type ||
                             llabs(distance / stride) > MAX_SHIFT;
      if (distance % stride || llabs(distance / stride) > MAX_SHIFT) continue;
      if (distance / stride > a->shift) a->shift = distance / stride;
      if (-distance / stride > a->reach) a->reach = -distance / stride;
    }
    if (a->shift > s->reach) s->reach = a->shift;
  }
}

// No read may see what another iteration, or an earlier instruction, overwrites.
static bool writes_can_wait(const ad_stencil *s) {
  VEC_EACH_INDEXED (write, i, s->others)
    VEC_EACH_INDEXED (read, index, s->others) {
      if (write.inst->type || !read.inst->type || !ad_may_overlap(write.inst->space, read.inst->space))
        continue;
      if (index > i || ad_meet_across_iterations(s->ad, write.inst, read.inst, s->loop)) return false;
    }
  return true;
}

bool ad_match_stencil(ad_context *ad, ir_inst *loop, ad_stencil *s) {
  size_t accesses = 0;
  *s = (ad_stencil){.ad = ad, .loop = loop};
  if (loop->end - loop->position > MAX_BODY) return false;
  IR_EACH (inst, loop->regions[0])
    if (inst->op != IR_INDEX && !(ir_traits(inst) & IR_PURE) &&
        (++accesses > MAX_ACCESSES || !add_access(s, inst)))
      return false;
  VEC_EACH (carry, s->carries) find_dependants(s, carry);
  VEC_EACH (carry, s->carries) {
    const int64_t lag = lag_of(s, carry, 1);
    if (!carry->cleared) return false;
    VEC_EACH (other, s->others)
      if (map_get(&carry->dependants, other.inst)) return false;
    if (lag > s->lag) s->lag = lag;
  }
  find_shifts(s);
  return (s->reach || s->lag) && s->lag <= MAX_LAG && writes_can_wait(s);
}
