// What an inactive function writes has the derivative zero. Where it has no IR, the derivative compares the
// active memory that it is given before and after the call, and clears the shadows of what has changed.
#include "ad/linearise/overwrites.h"

#include "ad/linearise/linearise.h"
#include "ad/memory/footprint.h"
#include "base/llvm/attributes.h"

typedef struct {
  ad_place place;
  ir_inst *bytes;
  ir_inst *is_whole; // or else the array may go on, and the entry fails if anything changes
  int64_t element;
  ir_inst *is_cut; // null, or whether the rest is left out to save time; the last element mustn't change then
  ir_inst *copy;
} watch;

typedef struct {
  ad_context *ad;
  ir_function *function;
  ir_inst *call;
  VEC(watch) watches;
} watcher;

static bool may_overwrite(const ad_context *ad, const ir_inst *call) {
  if (value_has_body(ad_callee_of(call))) return false;
  const ad_external *row = ad_external_of(ad, ad_callee_of(call));
  return !(row && row->kind == AD_INACTIVE) && !attribute_never_writes(ad_callee_of(call)) &&
         !attribute_never_writes(call->origin);
}

// A result that is returned in memory has been cleared already.
static bool is_left_alone(const ir_inst *call, unsigned operand) {
  static const char *const promises[] = {"readonly", "readnone", "byval", "sret"};
  for (size_t i = 0; call->count == (unsigned)LLVMGetNumOperands(call->origin) && i < COUNT_OF(promises); i++)
    if (attribute_find(call->origin, operand + 1, promises[i]) ||
        (operand < LLVMCountParams(ad_callee_of(call)) &&
         attribute_find(ad_callee_of(call), operand + 1, promises[i])))
      return true;
  return false;
}

// 0 if it holds no tangents.
static int64_t element_of(const ad_node *node) {
  int64_t size = 0;
  VEC_EACH (cell, node->cells)
    if (ad_has_tangent(&cell->slot))
      size = ad_gcd(size, cell->slot.kinds & AD_HOLDS_FLOAT    ? 4
                          : cell->slot.kinds & AD_HOLDS_DOUBLE ? 8
                                                               : 16);
  return size;
}

static bool holds_shadows(const ad_node *node) {
  VEC_EACH (cell, node->cells)
    if (ad_has_shadow(&cell->slot)) return true;
  return false;
}

static const ad_footprint *footprint_of_root(ad_context *ad) {
  ad_footprint *f = POOL_NEW(ad->pool, ad_footprint);
  VEC_EACH (parameter, ad_root(ad)->parameters) {
    map_put(ad->pool, &f->copies, parameter, parameter);
    if (ir_is_pointer(parameter->type) && ad_node_of(ad, parameter) && f->ids < RT_MAX_ARRAYS)
      ad_add_array(ad, f, (ad_array){parameter, parameter, .id = f->ids++});
  }
  // It is emitted aside, so that the walk doesn't come upon it.
  ir_region aside = {0};
  ir_at_end(ad, &aside);
  ad_find_footprint(ad, f);
  ir_at_start(ad, ad_root(ad));
  IR_EACH (inst, &aside) {
    ir_remove(inst);
    ir_insert(ad, inst);
  }
  return f;
}

// As far as the function itself is sure to go. Null if that isn't known.
static ir_inst *end_of_argument(watcher *w, ir_inst *base, ir_inst **is_whole) {
  ad_context *ad = w->ad;
  const ad_footprint *f = footprint_of_root(ad);
  ir_inst *end = NULL;
  ir_before(ad, w->call);
  VEC_EACH (s, f->sweeps) {
    if (s->array->pointer != base || s->row.is_guess) continue;
    ir_inst *high = ad_emit_span(ad, s).high, *known = end ? end : ir_bits(ad, base);
    end = ir_select(ad, ir_binary(ad, LLVMAnd, s->reached, ir_compare(ad, LLVMIntSGT, high, known)), high,
                    known);
    *is_whole = ir_bool(ad, !s->array->may_go_further);
  }
  return end;
}

// Other threads may be writing beside what the call does, unless the block is this function's own.
static ir_inst *end_of_array(watcher *w, ir_inst *base, ir_inst **is_whole) {
  ad_context *ad = w->ad;
  const bool has_company = ad->teams || ad->request->map;
  LLVMValueRef variable = base->op == IR_CONSTANT ? LLVMIsAGlobalVariable(base->origin) : NULL;
  *is_whole = ir_bool(ad, true);
  if (ad_is_allocation(base))
    return ir_binary(ad, LLVMAdd, ir_bits(ad, base), ad_size_of_allocation(ad, base));
  if (has_company) return NULL;
  if (variable && LLVMTypeIsSized(LLVMGlobalGetValueType(variable)) &&
      ir_size(ad, LLVMGlobalGetValueType(variable)))
    return ir_binary_by(ad, LLVMAdd, ir_bits(ad, base), ir_size(ad, LLVMGlobalGetValueType(variable)));
  return w->function == ad_root(ad) && (base->op == IR_PARAMETER || base->op == IR_LOAD)
             ? end_of_argument(w, base, is_whole)
             : NULL;
}

// A loop that hands over one element or row after another mustn't copy the rest of the array each time. So
// the copy covers twice the step from the last call's address, and a little more.
static void limit_to_step(watcher *w, watch *x) {
  enum { MARGIN = 256 };
  ad_context *ad = w->ad;
  ir_inst *last = ir_variable(ad, ad->i64);
  ir_at_start(ad, w->function);
  ir_set(ad, last, ir_i64(ad, 0));
  ir_before(ad, w->call);
  ir_inst *here = ir_bits(ad, x->place.primal), *step = ir_binary(ad, LLVMSub, here, ir_get(ad, last));
  ir_set(ad, last, here);
  step = ir_least(ad, step, ir_binary(ad, LLVMSub, ir_i64(ad, 0), step));
  ir_inst *window = ir_binary_by(ad, LLVMAdd, ir_binary_by(ad, LLVMShl, step, 1), MARGIN);
  ir_inst *is_cut = ir_binary(ad, LLVMAnd, ir_is_set(ad, step), ir_compare(ad, LLVMIntSLT, window, x->bytes));
  x->bytes = ir_select(ad, is_cut, window, x->bytes);
  x->is_cut = is_cut;
}

// All that the analysis shows is the members of a struct, or of an array's first element.
// NOLINTNEXTLINE(misc-no-recursion): to a depth of one pointer
static void watch_members(watcher *w, ad_place place, bool follows_pointers) {
  ad_context *ad = w->ad;
  const ad_ref ref = ad_resolve(place.ref);
  const int64_t stride = ref.node->stride;
  VEC_EACH (cell, ref.node->cells) {
    const int64_t distance = cell->offset - ref.offset,
                  offset = stride ? ((distance % stride) + stride) % stride : distance;
    if (offset < 0) continue;
    const ad_place member = ad_place_at(ad, place, ir_i64(ad, offset), 1, offset);
    if (ad_has_tangent(&cell->slot))
      VEC_PUSH(ad->pool, w->watches,
               ((watch){member, ir_i64(ad, cell->size), ir_bool(ad, !stride), .element = cell->size}));
    if (!follows_pointers || stride || cell->slot.kinds != AD_HOLDS_POINTER || !ad_has_shadow(&cell->slot) ||
        !element_of(ad_node_behind(&cell->slot)))
      continue;
    ir_inst *pointer = ir_variable(ad, ad->pointer), *shadow = ir_variable(ad, ad->pointer);
    ir_set(ad, pointer, ir_zero(ad, ad->pointer));
    ir_set(ad, shadow, ir_zero(ad, ad->pointer));
    ir_inst *branch = ir_if(ad, ir_binary(ad, LLVMAnd, place.live, ir_is_set(ad, place.primal)));
    ir_inst *loaded = ir_load(ad, ad->pointer, member.primal, (ir_space){0});
    ir_set(ad, pointer, loaded);
    ir_set(ad, shadow, ad_shadow_value(ad, ad_load_companions(ad, member, loaded, &cell->slot), ad->pointer));
    ir_after(ad, branch);
    ad_place inner = {ir_get(ad, pointer), ir_get(ad, shadow), .ref = ad_resolve(cell->slot.target)};
    inner.live = ir_is_set(ad, inner.shadow);
    inner.space = ad_space_of(ad, inner.ref.node, true);
    watch_members(w, inner, false);
  }
}

static void watch_pointer(watcher *w, ir_inst *pointer) {
  ad_context *ad = w->ad;
  if (!ir_is_pointer(pointer->type) || !ad_shadow(ad, pointer) || !ad_node_of(ad, pointer)) return;
  const ad_node *node = ad_node_of(ad, pointer);
  ir_before(ad, w->call);
  watch x = {ad_place_of(ad, pointer), .element = element_of(node)};
  ir_inst *end = x.element && !holds_shadows(node) ? end_of_array(w, ir_base(pointer), &x.is_whole) : NULL;
  if (!end) {
    watch_members(w, x.place, true);
    return;
  }
  x.bytes = ir_binary(ad, LLVMSub, end, ir_bits(ad, pointer));
  if (w->call->parent->loops && pointer != ir_base(pointer)) limit_to_step(w, &x);
  VEC_PUSH(ad->pool, w->watches, x);
}

static ir_inst *find(ad_context *ad, const watch *x, ir_inst *from, bool changed) {
  return ir_runtime(ad, "adjit_rt_copy_find", ad->i64,
                    IR_OPERANDS(x->copy, from, ir_integer(ad, ad->i32, changed)));
}

// One iteration for each run of elements that have changed.
static void clear_changes(ad_context *ad, const watch *x, const char *message) {
  ir_inst *taken = ir_if(ad, ir_is_set(ad, x->copy)), *next = ir_variable(ad, ad->i64);
  ir_inst *size = ir_binary(ad, LLVMSub, x->bytes, ir_binary_by(ad, LLVMURem, x->bytes, x->element));
  ir_inst *first = find(ad, x, ir_i64(ad, 0), true);
  ir_set(ad, next, first);
  ir_inst *any = ir_if(ad, ir_compare(ad, LLVMIntSLT, first, size));
  ir_loop(ad, NULL);
  ir_inst *start = ir_get(ad, next), *end = find(ad, x, start, false);
  ad_fail_if(ad, ir_not(ad, x->is_whole), message);
  if (x->is_cut)
    ad_fail_if(ad, ir_binary(ad, LLVMAnd, x->is_cut, ir_compare(ad, LLVMIntEQ, end, size)), message);
  ad_clear_companions(ad, ad_place_at(ad, x->place, start, 1, 0), ir_binary(ad, LLVMSub, end, start));
  ir_inst *later = find(ad, x, end, true);
  ir_set(ad, next, later);
  IR_EMIT(ad, IR_CONTINUE, NULL, ir_compare(ad, LLVMIntSLT, later, size));
  ir_after(ad, any);
  ir_runtime(ad, "adjit_rt_copy_drop", NULL, 1, &x->copy);
  ir_after(ad, taken);
}

// It can also name the variables that aren't the program's own.
static void watch_call(watcher *w) {
  ad_context *ad = w->ad;
  ir_inst *call = w->call;
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (!is_left_alone(call, i)) watch_pointer(w, call->operands[i]);
  VEC_EACH (global, ad->memory->globals)
    if (LLVMIsDeclaration(global->origin) && !ad_is_read_only(global->origin)) watch_pointer(w, global);
  if (!w->watches.count) return;
  ir_before(ad, call);
  for (watch *x = w->watches.at; x < w->watches.at + w->watches.count; x++)
    x->copy = ir_runtime(ad, "adjit_rt_copy_take", ad->pointer,
                         IR_OPERANDS(ir_select(ad, x->place.live, x->place.primal, ir_zero(ad, ad->pointer)),
                                     x->bytes, ir_i64(ad, x->element)));
  const char *message = ad_message(
      ad, call->origin,
      "'%s' is inactive and has no IR, and overwrites an active array of unknown length; add its IR to "
      "the program, or let it write to a buffer of its own and copy from there",
      value_name(ad_callee_of(call)));
  ir_after_results(ad, call);
  VEC_EACH (x, w->watches) clear_changes(ad, &x, message);
}

// A result that is returned in memory is the one write that a function's type shows.
static void clear_returned(ad_context *ad, ir_inst *call) {
  LLVMAttributeRef returned = attribute_find(call->origin, 1, "sret");
  if (returned)
    ad_clear_companions(ad, ad_place_of(ad, call->operands[0]),
                        ir_i64(ad, ir_size(ad, LLVMGetTypeAttributeValue(returned))));
}

void ad_clear_overwritten(ad_context *ad, ir_inst *call) {
  clear_returned(ad, call);
  if (!may_overwrite(ad, call)) return;
  const ir_cursor after = ad->cursor;
  watcher w = {.ad = ad, .call = call};
  const ir_region *body = call->parent;
  while (body->owner) body = body->owner->parent;
  VEC_EACH (function, ad->functions)
    if (&function->body == body) w.function = function;
  watch_call(&w);
  ad->cursor = after;
}
