// Turns the root's accesses of its caller's arrays into sweeps, and emits the ranges that those span.
#include "ad/memory/memory.h"
#include "ad/memory/walker.h"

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
  const progression *address = walk_progression_of(w, inst->operands[operand]);
  const int32_t flags = flags_of_access(w, inst, operand);
  const bool is_bulk = ir_effects(inst) & IR_BULK;
  ir_inst *bytes = is_bulk ? walk_fixed(w, inst->operands[2]) : NULL;
  const int64_t size = is_bulk ? 1 : ir_size(w->ad, inst->type ? inst->type : inst->operands[1]->type);
  if (!address || w->may_be_guarded || (is_bulk && !bytes)) {
    add_guess(w, array, ad_resolve(ad_known_slot(w->ad, inst->operands[operand])->target), size, flags);
    return;
  }
  ad_sweep like = w->nest;
  int64_t offset = 0;
  array->may_go_further |= w->lacks_counts;
  like.array = array;
  like.start = walk_without_offsets(address->first, &offset);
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
void walk_note_uses(walker *w, ir_inst *inst, map *seen) {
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
