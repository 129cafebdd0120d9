// Walks the root once. A branch that the arguments decide narrows `reached`, and any other is taken both
// ways.
#include "ad/memory/footprint.h"

#include "ad/memory/memory.h"

// A value of the root that moves by a fixed step in each loop around it.
typedef struct {
  ir_inst *first;               // its value where all indices are 0
  ir_inst *steps[RT_MAX_LOOPS]; // of 64 bits; null for 0
  ad_array *array;              // that it points into, if a variable holds it
} progression;

typedef struct {
  ad_context *ad;
  ad_footprint *found;
  map known, arrays; // from a value to its progression, and from an address to its array
  map products;      // from a step to its last multiple
  ir_inst *reached, *dummy;
  ad_sweep nest; // the loops around the instruction
  int32_t position;
  bool is_conditional;  // a branch that only the run decides may keep it from here
  bool may_be_guarded;  // and that branch may be what keeps an index within its array
  bool lacks_counts;    // the nest's loops may go on for longer than they are known to
  bool numbers_changed; // the caller's may no longer be as they were on entry
  bool anything_changed;
} walker;

ad_array *ad_add_array(ad_context *ad, ad_footprint *found, ad_array fresh) {
  ad_array *array = POOL_NEW(ad->pool, ad_array);
  *array = fresh;
  array->touched = ir_bool(ad, false);
  VEC_PUSH(ad->pool, found->arrays, array);
  return array;
}

static const progression *note_known(walker *w, const ir_inst *value, progression fresh) {
  progression *p = POOL_NEW(w->ad->pool, progression);
  *p = fresh;
  map_put(w->ad->pool, &w->known, value, p);
  return p;
}

// A later order may delete a variable, and a map's items have their own.
static const progression *progression_of(walker *w, ir_inst *value) {
  const progression *p = map_get(&w->known, value);
  if (p || (value->op != IR_CONSTANT && value->op != IR_PARAMETER)) return p;
  ir_inst *copy = map_get(&w->found->copies, value);
  if (value->op == IR_CONSTANT &&
      (LLVMIsAConstantInt(value->origin) || LLVMIsAConstantFP(value->origin) || ir_is(value, 0) ||
       (LLVMIsAGlobalVariable(value->origin) && !w->ad->has_later_order && !w->ad->request->map)))
    copy = value;
  return copy ? note_known(w, value, (progression){.first = copy}) : NULL;
}

// Null unless it is known, and the same in every iteration.
static ir_inst *fixed(walker *w, ir_inst *value) {
  const progression *p = progression_of(w, value);
  for (int i = 0; p && i < RT_MAX_LOOPS; i++)
    if (p->steps[i]) return NULL;
  return p ? p->first : NULL;
}

// Sharing them lets the accesses of a stencil be seen as one sweep.
static ir_inst *product(walker *w, ir_inst *a, ir_inst *b) {
  if (ir_is(a, 0) || ir_is(b, 0)) return ir_zero(w->ad, a->type);
  ir_inst *last = map_get(&w->products, a);
  if (!last || !ir_is_binary(last, LLVMMul) || last->operands[0] != a || last->operands[1] != b)
    map_put(w->ad->pool, &w->products, a, last = ir_binary(w->ad, LLVMMul, a, b));
  return last;
}

static void add_steps(walker *w, progression *sum, const progression *term, ir_inst *factor) {
  for (int i = 0; i < RT_MAX_LOOPS; i++) {
    ir_inst *step =
        term->steps[i] ? product(w, term->steps[i], ir_resize(w->ad, factor, w->ad->i64, true)) : NULL;
    if (step) sum->steps[i] = sum->steps[i] ? ir_binary(w->ad, LLVMAdd, sum->steps[i], step) : step;
  }
}

static progression multiplied(walker *w, const progression *p, ir_inst *factor) {
  progression result = {.first = product(w, p->first, factor)};
  add_steps(w, &result, p, factor);
  return result;
}

// An index of 32 bits or more is taken not to wrap round in the course of a loop. `first` is null on failure.
static progression combine(walker *w, const ir_inst *inst, const progression *a, const progression *b) {
  ad_context *ad = w->ad;
  progression result = *a;
  int64_t shift = 0;
  if (inst->op == IR_OFFSET) {
    result.first = ir_offset(ad, a->first, b->first, inst->scale);
    add_steps(w, &result, b, ir_i64(ad, inst->scale));
    return result;
  }
  if (!ir_is_integer(inst->type) || ir_size(ad, inst->type) < 4) return (progression){0};
  if (inst->op == IR_CAST && inst->opcode >= LLVMTrunc && inst->opcode <= LLVMSExt) {
    result.first = ir_cast(ad, inst->opcode, a->first, inst->type);
  } else if (ir_is_binary(inst, LLVMAdd) || ir_is_binary(inst, LLVMSub) ||
             (ir_is_binary(inst, LLVMOr) && inst->flags & IR_DISJOINT)) {
    result.first = ir_binary(ad, inst->opcode == LLVMSub ? LLVMSub : LLVMAdd, a->first, b->first);
    add_steps(w, &result, b, ir_i64(ad, inst->opcode == LLVMSub ? -1 : 1));
  } else if (ir_is_binary(inst, LLVMXor) && ir_is(b->first, -1) && fixed(w, inst->operands[1])) {
    result = multiplied(w, a, b->first);
    result.first = ir_binary(ad, LLVMAdd, result.first, b->first);
  } else if (ir_is_binary(inst, LLVMShl) && ir_is_number(inst->operands[1], &shift) && shift >= 0 &&
             shift < 31) {
    result = multiplied(w, a, ir_integer(ad, inst->type, INT64_C(1) << shift));
  } else if (ir_is_binary(inst, LLVMMul) && (fixed(w, inst->operands[0]) || fixed(w, inst->operands[1]))) {
    result = fixed(w, inst->operands[1]) ? multiplied(w, a, b->first) : multiplied(w, b, a->first);
  } else {
    result.first = NULL;
  }
  return result;
}

// The copy runs even where the original doesn't, so it mustn't be poison.
static void copy_if_known(walker *w, ir_inst *inst) {
  if (!ir_can_move(inst) || inst->op == IR_MATH) return;
  bool are_fixed = true;
  for (unsigned i = 0; i < inst->count; i++) {
    if (!progression_of(w, inst->operands[i])) return;
    are_fixed &= fixed(w, inst->operands[i]) != NULL;
  }
  progression result = combine(w, inst, progression_of(w, inst->operands[0]),
                               progression_of(w, inst->operands[inst->count - 1]));
  if (!result.first && are_fixed) {
    ir_inst *copy = ir_clone(w->ad, inst);
    copy->flags = copy->fast_math = 0;
    for (unsigned i = 0; i < inst->count; i++) copy->operands[i] = fixed(w, inst->operands[i]);
    const bool may_be_poison = inst->op == IR_BINARY
                                   ? inst->opcode >= LLVMShl && inst->opcode <= LLVMAShr
                                   : inst->op == IR_CAST && ir_is_float(copy->operands[0]->type);
    result = (progression){.first = may_be_poison ? ir_freeze(w->ad, copy) : copy};
  }
  if (result.first) note_known(w, inst, result);
}

// Zero unless the condition holds.
static ir_inst *load_if(walker *w, ir_inst *condition, LLVMTypeRef type, ir_inst *address) {
  ad_context *ad = w->ad;
  if (!w->dummy && !ir_is(condition, true))
    ir_store(ad, w->dummy = ir_scratch(ad, 8, 8), ir_i64(ad, 0), (ir_space){0});
  return ir_load(ad, type, ir_select(ad, condition, address, w->dummy), (ir_space){0});
}

static ir_inst *without_constant_offsets(ir_inst *address, int64_t *offset) {
  int64_t index = 0;
  for (; address->op == IR_OFFSET && ir_is_number(address->operands[1], &index) && index < INT32_MAX &&
         index > INT32_MIN && address->scale < INT32_MAX && address->scale > INT32_MIN;
       address = address->operands[0])
    *offset += index * address->scale;
  return address;
}

static ir_inst *load_shadow(walker *w, const ad_array *holder, ir_inst *address, ir_inst *pointer) {
  ad_context *ad = w->ad;
  ir_inst *distance = ir_binary(ad, LLVMSub, ir_bits(ad, address), ir_bits(ad, holder->base));
  ir_inst *shadow = load_if(w, ir_binary(ad, LLVMAnd, w->reached, ir_is_set(ad, holder->shadow)), ad->pointer,
                            ir_offset(ad, holder->shadow, distance, ad->spec->width));
  return ir_select(ad, ir_compare(ad, LLVMIntEQ, shadow, pointer), ir_zero(ad, ad->pointer), shadow);
}

static void add_loaded_array(walker *w, ir_inst *load, ir_inst *base, const ad_array *holder) {
  ir_inst *address = progression_of(w, load->operands[0])->first;
  ad_array array = {load,
                    base,
                    .parameter = holder->parameter,
                    .id = -1,
                    .flags = holder->flags & RT_UNWANTED,
                    .is_first_row = !fixed(w, load)};
  if (without_constant_offsets(address, &array.offset) == holder->base && !array.is_first_row)
    array.holder = holder;
  VEC_EACH (other, w->found->arrays)
    if (array.holder && other->holder && other->holder->id == holder->id && other->offset == array.offset)
      array.id = other->id;
  if (array.id < 0 && w->found->ids == RT_MAX_ARRAYS) return;
  if (array.id < 0) array.id = w->found->ids++;
  if (holder->shadow) array.shadow = load_shadow(w, holder, address, array.base);
  map_put(w->ad->pool, &w->arrays, load, ad_add_array(w->ad, w->found, array));
}

// Sizes and pointers are often in a struct, and Fortran passes even plain ones by reference. Of a table's
// rows only the first is seen. Its pointer isn't noted as known, so its accesses are guesses.
static void load_if_known(walker *w, ir_inst *load) {
  const progression *address = progression_of(w, load->operands[0]);
  const ad_node *node = ad_node_of(w->ad, load->operands[0]);
  if (!address || !node || node->flags & AD_UNSTABLE || load->flags & IR_SIDE_EFFECT || w->is_conditional ||
      w->anything_changed || ir_size(w->ad, load->type) > 8 ||
      (ir_is_float(load->type) && w->numbers_changed))
    return;
  const ad_array *holder = map_get(&w->arrays, load->operands[0]);
  const bool is_array = holder && holder->id >= 0 && load->type == w->ad->pointer && ad_node_of(w->ad, load),
             is_fixed = fixed(w, load->operands[0]);
  if (!is_fixed && !is_array) return;
  ir_inst *first = load_if(w, w->reached, load->type, address->first);
  if (is_fixed) note_known(w, load, (progression){.first = first});
  if (is_array) add_loaded_array(w, load, first, holder);
}

static void note_changes(walker *w, const ir_inst *inst) {
  if (ir_writes_primal(inst)) {
    const ad_node *node = ad_node_of(w->ad, inst->operands[0]);
    if (!node || !(node->flags & AD_ESCAPES)) return;
    w->numbers_changed = true;
    if (inst->op == IR_STORE && ir_is_float(inst->operands[1]->type)) return;
    w->anything_changed |= inst->op == IR_STORE || !node->cells.count;
    VEC_EACH (cell, node->cells)
      w->anything_changed |= !(cell->slot.kinds & AD_FLOATS) || cell->slot.target.node;
  } else if (ir_effects(inst) & IR_CALLS && !inst->linear && !(inst->flags & IR_NO_RETURN)) {
    w->anything_changed |= inst->op == IR_RUNTIME
                               ? (inst->flags & IR_MAY_THROW) != 0
                               : !ir_calls(inst, AD_COMPUTES) && !ad_calls_external(inst, AD_ALLOCATE) &&
                                     !ad_calls_external(inst, AD_RELEASE);
  }
}

static bool are_one_sweep(const ad_sweep *a, const ad_sweep *b) {
  bool same = a->array == b->array && a->start == b->start && a->reached == b->reached &&
              a->row.depth == b->row.depth && a->row.is_guess == b->row.is_guess;
  for (int i = 0; same && i < a->row.depth; i++)
    same = a->row.loops[i].id == b->row.loops[i].id && a->steps[i] == b->steps[i];
  return same;
}

static void add_access(walker *w, ad_sweep like, int64_t offset, int64_t size, int32_t flags) {
  enum { LOOK_BACK = 64, FARTHEST = 1 << 29 };
  if (offset < -FARTHEST || offset > FARTHEST || size < 1 || size > FARTHEST) return;
  const size_t count = w->found->sweeps.count;
  ad_sweep *s = NULL;
  for (size_t i = count > LOOK_BACK ? count - LOOK_BACK : 0; i < count; i++)
    if (are_one_sweep(w->found->sweeps.at[i], &like)) s = w->found->sweeps.at[i];
  if (!s) {
    *(s = POOL_NEW(w->ad->pool, ad_sweep)) = like;
    s->row.low = s->row.high = (int32_t)offset;
    VEC_PUSH(w->ad->pool, w->found->sweeps, s);
  }
  const rt_access access = {(int32_t)offset, (int32_t)size, flags | like.array->flags, w->position++};
  const rt_access *last = s->accesses.count ? &s->accesses.at[s->accesses.count - 1] : NULL;
  if (like.row.is_guess && last && last->offset == offset && last->size == size &&
      last->flags == access.flags)
    return;
  VEC_PUSH(w->ad->pool, s->accesses, access);
  if (offset < s->row.low) s->row.low = access.offset;
  if (offset + size > s->row.high) s->row.high = access.offset + access.size;
  s->row.flags |= access.flags;
}

// The second of a struct's two pointers into the same memory, as in a std::vector, may be another array's
// start.
static bool may_be_end(const walker *w, const ad_array *array) {
  if (!array->holder) return false;
  const ad_ref place = ad_resolve(ad_known_slot(w->ad, array->pointer->operands[0])->target);
  VEC_EACH (cell, place.node->cells)
    if (cell->offset < place.offset && ad_node_behind(&cell->slot) == ad_node_of(w->ad, array->pointer))
      return true;
  return false;
}

// An address that isn't known stands for the same member of its array's first element.
static void add_guess(walker *w, ad_array *array, ad_ref at, int64_t size, int32_t flags) {
  const ad_ref base = ad_resolve(ad_known_slot(w->ad, array->pointer)->target);
  const int64_t stride = base.node->stride, offset = at.offset - base.offset;
  const ad_sweep like = {.row = {.depth = 1, .is_guess = true},
                         .array = array,
                         .start = array->base,
                         .reached = w->reached,
                         .counts = {ir_i64(w->ad, 1)},
                         .steps = {ir_i64(w->ad, stride)}};
  array->may_go_further = true;
  if (at.node == base.node && !may_be_end(w, array))
    add_access(w, like, stride ? ((offset % stride) + stride) % stride : offset, size, flags | RT_ANY_ORDER);
}

static int32_t flags_of(const ad_slot *slot, bool writes) {
  const bool is_number = slot && slot->kinds & AD_FLOATS;
  if (writes) return RT_WRITES | (is_number && slot->active ? RT_WRITES_ACTIVE : 0);
  return RT_READS | (is_number && slot->useful ? RT_READS_USEFUL : 0) |
         (slot && ad_has_tangent(slot) ? RT_IN_SHADOW : 0);
}

static int32_t flags_of_cell(const ad_cell *cell, bool writes) {
  return flags_of(&cell->slot, writes) | (ad_has_tangent(&cell->slot) ? RT_IN_SHADOW : 0);
}

// The pointer goes where it isn't followed, so what the analysis has seen of its memory must do.
static void add_escape(walker *w, ad_array *array) {
  ad_node *node = ad_node_of(w->ad, array->pointer);
  VEC_EACH (cell, node->cells)
    for (int writes = 0; writes < 2; writes++)
      if (writes ? cell->written : cell->read)
        add_guess(w, array, (ad_ref){node, cell->offset}, cell->size, flags_of_cell(cell, writes));
}

// Where the replay loads a number again, or `restrict` lets LLVM move an access, their order means nothing.
static int32_t flags_of_access(const walker *w, const ir_inst *inst, unsigned operand) {
  const ad_node *node = ad_node_of(w->ad, inst->operands[operand]);
  const bool writes = !operand && inst->op != IR_LOAD;
  int32_t flags = writes ? RT_WRITES : RT_READS;
  if (inst->op == IR_LOAD) flags = flags_of(ad_known_slot(w->ad, inst), false);
  if (inst->op == IR_STORE)
    flags = flags_of(ad_known_slot(w->ad, inst->operands[1]), true) |
            (ir_is_pointer(inst->operands[1]->type) ? 0 : RT_IN_SHADOW);
  for (size_t i = 0; inst->op == IR_COPY && i < node->cells.count; i++)
    flags |= flags_of_cell(node->cells.at[i], writes);
  if (inst->op == IR_FILL) flags |= RT_IN_SHADOW;
  const bool is_repeated = inst->flags & (w->ad->request->tape_limit ? IR_UNCHANGED : IR_RELOADABLE);
  return flags |
         ((is_repeated && !writes) || w->lacks_counts || !(node->flags & AD_SHARED) ? RT_ANY_ORDER : 0);
}

static void add_sweep(walker *w, ad_array *array, ir_inst *inst, unsigned operand) {
  const progression *address = progression_of(w, inst->operands[operand]);
  const int32_t flags = flags_of_access(w, inst, operand);
  const bool is_bulk = ir_effects(inst) & IR_BULK;
  ir_inst *bytes = is_bulk ? fixed(w, inst->operands[2]) : NULL;
  const int64_t size = is_bulk ? 1 : ir_size(w->ad, inst->type ? inst->type : inst->operands[1]->type);
  if (!address || w->may_be_guarded || (is_bulk && !bytes)) {
    add_guess(w, array, ad_resolve(ad_known_slot(w->ad, inst->operands[operand])->target), size, flags);
    return;
  }
  ad_sweep like = w->nest;
  int64_t offset = 0;
  array->may_go_further |= w->lacks_counts;
  like.array = array;
  like.start = without_constant_offsets(address->first, &offset);
  like.reached = bytes ? ir_binary(w->ad, LLVMAnd, w->reached, ir_is_set(w->ad, bytes)) : w->reached;
  for (int i = 0; i < like.row.depth; i++)
    like.steps[i] = address->steps[i] ? address->steps[i] : ir_i64(w->ad, 0);
  if (bytes) {
    like.row.loops[like.row.depth].id = ++w->position;
    like.counts[like.row.depth] = bytes;
    like.steps[like.row.depth++] = ir_i64(w->ad, 1);
  }
  add_access(w, like, offset, size, flags);
}

// It takes no derivative through the primal memory that it is given.
static bool is_left_out(const ir_inst *inst) {
  return inst->linear || inst->op == IR_RETURN || ad_calls_external(inst, AD_TRUSTED) ||
         ad_calls_external(inst, AD_RELEASE) || (inst->op == IR_RUNTIME && !(inst->flags & IR_MAY_THROW));
}

// From the last operand, as a copy reads before it writes.
static void note_uses(walker *w, ir_inst *inst, map *seen) {
  const ad_slot *slot = ad_known_slot(w->ad, inst);
  if (inst->op == IR_OFFSET && map_get(&w->arrays, inst->operands[0]))
    map_put(w->ad->pool, &w->arrays, inst, map_get(&w->arrays, inst->operands[0]));
  if (inst->op == IR_OFFSET || inst->op == IR_COMPARE || (inst->op == IR_CAST && !(slot && slot->addresses)))
    return;
  for (unsigned i = inst->count; i-- > 0;) {
    ad_array *array = map_get(&w->arrays, inst->operands[i]);
    if (!array) continue;
    if (map_get(seen, array) != w->reached)
      array->touched = ir_binary(w->ad, LLVMOr, array->touched, w->reached);
    map_put(w->ad->pool, seen, array, w->reached);
    if (array->id < 0 || is_left_out(inst)) continue;
    if (i < ir_count_addresses(inst) && ad_node_of(w->ad, inst->operands[i])) {
      add_sweep(w, array, inst, i);
    } else if (map_get(seen, array->pointer) != w->reached) {
      map_put(w->ad->pool, seen, array->pointer, w->reached);
      add_escape(w, array);
    }
  }
}

static bool is_about_data(const ir_inst *condition, int depth) {
  if (condition->op == IR_CONSTANT) return true;
  if (condition->op == IR_COMPARE)
    return ir_is_float(condition->operands[0]->type) ||
           (condition->operands[0]->op == IR_LOAD && ir_is(condition->operands[1], 0) &&
            condition->operands[0]->operands[0]->parent == condition->parent);
  bool all = depth && (condition->op == IR_BINARY || condition->op == IR_SELECT);
  for (unsigned i = 0; all && i < condition->count; i++)
    all = is_about_data(condition->operands[i], depth - 1);
  return all;
}

bool ad_is_about_data(const ir_inst *condition) {
  enum { DEPTH = 4 };
  return is_about_data(condition, DEPTH);
}

static void follow_variable(walker *w, ir_inst *inst) {
  const progression *p =
      inst->op == IR_SET ? progression_of(w, inst->operands[1]) : map_get(&w->known, inst->operands[0]);
  if (inst->op == IR_SET) map_put(w->ad->pool, &w->known, inst->operands[0], NULL);
  if (!p) return;
  progression copy = *p;
  if (inst->op == IR_SET) copy.array = map_get(&w->arrays, inst->operands[1]);
  if (inst->op == IR_GET) map_put(w->ad->pool, &w->arrays, inst, p->array);
  note_known(w, inst->op == IR_SET ? inst->operands[0] : inst, copy);
}

// A variable that a branch or a loop sets, and what it holds before that and after each side.
typedef struct {
  ir_inst *variable;
  progression *before, *after[2];
} change;
typedef VEC(change *) change_list;

static change_list list_changes(walker *w, const ir_inst *owner) {
  change_list all = {0};
  map listed = {0};
  for (int i = 0; i < 2 && owner->regions[i]; i++)
    IR_WALK (inst, owner->regions[i]) {
      if (inst->op != IR_SET || map_get(&listed, inst->operands[0])) continue;
      change *c = POOL_NEW(w->ad->pool, change);
      *c = (change){inst->operands[0], .before = map_get(&w->known, inst->operands[0])};
      map_put(w->ad->pool, &listed, c->variable, c);
      VEC_PUSH(w->ad->pool, all, c);
    }
  return all;
}

static void merge_sides(walker *w, const change *c, ir_inst *condition) {
  const progression *a = c->after[0], *b = c->after[1];
  map_put(w->ad->pool, &w->known, c->variable, NULL);
  if (!condition || !a || !b) return;
  ir_inst *zero = ir_i64(w->ad, 0);
  progression merged = {ir_select(w->ad, condition, a->first, b->first),
                        .array = a->array == b->array ? a->array : NULL};
  for (int i = 0; i < RT_MAX_LOOPS; i++)
    if (a->steps[i] || b->steps[i])
      merged.steps[i] =
          ir_select(w->ad, condition, a->steps[i] ? a->steps[i] : zero, b->steps[i] ? b->steps[i] : zero);
  note_known(w, c->variable, merged);
}

static void follow(walker *, const ir_region *, map *seen);

static void follow_branch(walker *w, const ir_inst *branch, map *seen) {
  ad_context *ad = w->ad;
  const walker before = *w;
  ir_inst *condition = fixed(w, branch->operands[0]), *after = ir_bool(ad, false);
  const change_list changes = list_changes(w, branch);
  bool stops = false;
  w->is_conditional |= !condition;
  w->may_be_guarded |= !condition && !(branch->parent->loops && ad_is_about_data(branch->operands[0]));
  for (int i = 0; i < 2; i++) {
    ir_inst *side = !condition
                        ? before.reached
                        : ir_binary(ad, LLVMAnd, before.reached, i ? ir_not(ad, condition) : condition);
    w->reached = side;
    follow(w, branch->regions[i], seen);
    VEC_EACH (c, changes) {
      c->after[i] = map_get(&w->known, c->variable);
      map_put(ad->pool, &w->known, c->variable, c->before);
    }
    stops |= w->reached != side;
    after = ir_binary(ad, LLVMOr, after, w->reached);
  }
  VEC_EACH (c, changes) merge_sides(w, c, condition);
  w->reached = condition && stops ? after : before.reached;
  w->anything_changed |= !condition && stops; // what follows may be unsafe to load
  w->is_conditional = before.is_conditional;
  w->may_be_guarded = before.may_be_guarded;
}

// Every loop runs at least once. The last of a sweep's loops is kept for the bytes of a copy.
static void follow_loop(walker *w, const ir_inst *loop, map *seen) {
  const walker before = *w;
  const int depth = w->nest.row.depth;
  ir_inst *count = loop->count && depth + 1 < RT_MAX_LOOPS ? fixed(w, loop->operands[0]) : NULL;
  progression index = {.first = ir_i64(w->ad, 0)};
  if (!loop->parent->loops)
    IR_WALK (inst, loop->regions[0]) note_changes(w, inst);
  w->may_be_guarded |= w->is_conditional;
  w->lacks_counts |= !count;
  if (depth + 1 < RT_MAX_LOOPS) {
    index.steps[depth] = ir_i64(w->ad, 1);
    note_known(w, ir_index(loop), index);
    w->nest.counts[depth] = count ? count : index.steps[depth];
    w->nest.row.loops[w->nest.row.depth++].id = ++w->position;
  }
  const change_list changes = list_changes(w, loop);
  VEC_EACH (c, changes) map_put(w->ad->pool, &w->known, c->variable, NULL);
  follow(w, loop->regions[0], seen);
  VEC_EACH (c, changes)
    if (!fixed(w, c->variable)) map_put(w->ad->pool, &w->known, c->variable, NULL);
  if (count) note_known(w, loop, (progression){.first = count});
  w->nest = before.nest;
  w->may_be_guarded = before.may_be_guarded;
  w->lacks_counts = before.lacks_counts;
}

static void follow(walker *w, const ir_region *region, map *seen) {
  IR_EACH (inst, region) {
    // The function itself goes on where its derivative may fail, so what follows is still safe to load.
    if (inst->op == IR_FAIL && inst->text && w->is_conditional) return;
    if (inst->op == IR_FAIL || inst->flags & IR_NO_RETURN) {
      w->reached = ir_bool(w->ad, false);
      return;
    }
    note_uses(w, inst, seen);
    if (inst->op == IR_IF) follow_branch(w, inst, seen);
    if (inst->op == IR_LOOP) follow_loop(w, inst, seen);
    if (inst->op == IR_GET || inst->op == IR_SET) follow_variable(w, inst);
    if (inst->op == IR_LOAD) load_if_known(w, inst);
    copy_if_known(w, inst);
    note_changes(w, inst);
  }
}

void ad_find_footprint(ad_context *ad, ad_footprint *found) {
  walker w = {.ad = ad, .found = found, .reached = ir_bool(ad, true)};
  VEC_EACH (array, found->arrays) map_put(ad->pool, &w.arrays, array->pointer, array);
  follow(&w, &ad_root(ad)->body, &(map){0});
}

static ir_inst *extreme(ad_context *ad, LLVMIntPredicate better, ir_inst *a, ir_inst *b) {
  return a == b ? a : ir_select(ad, ir_compare(ad, (int)better, a, b), a, b);
}

ad_span ad_join_spans(ad_context *ad, ad_span a, ad_span b) {
  return (ad_span){extreme(ad, LLVMIntSLT, a.low, b.low), extreme(ad, LLVMIntSGT, a.high, b.high)};
}

ad_span ad_emit_span(ad_context *ad, const ad_sweep *s) {
  ir_inst *zero = ir_i64(ad, 0), *start = ir_bits(ad, s->start);
  ad_span span = {ir_binary_by(ad, LLVMAdd, start, s->row.low),
                  ir_binary_by(ad, LLVMAdd, start, s->row.high)};
  for (int i = 0; i < s->row.depth; i++) {
    int64_t step = 0;
    const bool is_constant = ir_is_number(s->steps[i], &step);
    if (is_constant && !step) continue;
    ir_inst *way = ir_binary(ad, LLVMMul, ir_binary_by(ad, LLVMSub, s->counts[i], 1), s->steps[i]);
    if (step <= 0)
      span.low = ir_binary(ad, LLVMAdd, span.low, is_constant ? way : extreme(ad, LLVMIntSLT, way, zero));
    if (step >= 0)
      span.high = ir_binary(ad, LLVMAdd, span.high, is_constant ? way : extreme(ad, LLVMIntSGT, way, zero));
  }
  return span;
}
