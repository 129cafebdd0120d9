// The rules for copies and fills of raw bytes. They turn such a transfer into loads and stores of the
// companions of each element, so that nothing later needs to know of it.
#include "ad/linearise/linearise.h"

enum { WORD = 8 };

typedef struct {
  ad_place to, from; // a fill has no `from.primal`
  ir_inst *bytes;
  bool overlaps;
} transfer;

static unsigned carried_kinds(const ad_slot *slot) {
  return (ad_has_tangent(slot) ? slot->kinds & AD_FLOATS : 0) | (ad_has_shadow(slot) ? AD_HOLDS_POINTER : 0);
}

typedef struct {
  int64_t offset;
  LLVMTypeRef type;
} element;
typedef VEC(element) elements;

static ad_place at(ad_context *ad, ad_place place, int64_t offset) {
  return ad_place_at(ad, place, ir_i64(ad, offset), 1, offset);
}
// Null if the kinds have no common unit.
static LLVMTypeRef unit_of(const ad_context *ad, unsigned kinds) {
  if (kinds == AD_HOLDS_LONG_DOUBLE) return LLVMX86FP80TypeInContext(ad->llvm);
  if (kinds & (AD_HOLDS_LONG_DOUBLE | AD_HOLDS_OTHER_FLOAT)) return NULL;
  return kinds == AD_HOLDS_FLOAT     ? ad->f32
         : kinds == AD_HOLDS_DOUBLE  ? ad->f64
         : kinds == AD_HOLDS_POINTER ? ad->pointer
                                     : ad->i64;
}

static void list_range(ad_context *ad, elements *list, int64_t start, int64_t end, LLVMTypeRef type) {
  for (; start < end; start += ir_size(ad, type)) VEC_PUSH(ad->pool, *list, ((element){start, type}));
}

// Lists those that carry something, or with `all` every float and pointer. One that an end of the range cuts
// is listed as bytes. False if it isn't known where in these bytes the elements start.
static bool list_elements(ad_context *ad, ad_ref ref, int64_t size, bool all, elements *list) {
  ad_pieces pieces = {0};
  list->count = 0;
  ref = ad_resolve(ref);
  ad_list_pieces(&ad->memory->graph, &pieces, ref, size);
  VEC_EACH (piece, pieces) {
    const ad_cell *cell = piece.cell;
    const unsigned kinds =
        all ? cell->slot.kinds & (AD_FLOATS | AD_HOLDS_POINTER) : carried_kinds(&cell->slot);
    if (!kinds) continue;
    LLVMTypeRef type = unit_of(ad, kinds);
    if (!type || cell->skew % ir_size(ad, type)) return false;
    const int64_t unit = ir_size(ad, type), end = piece.offset + piece.size;
    if (piece.size == cell->size && piece.size % ir_store_size(ad, type) == 0) {
      list_range(ad, list, piece.offset, end, type);
      continue;
    }
    const bool is_stump = cell->size < unit && (!piece.offset || end == size) && ref.node->stride % unit == 0;
    if (!(cell->slot.kinds & AD_CUT) || size == ref.node->stride || (cell->size % unit && !is_stump))
      return false;
    const int64_t head = piece.offset ? 0 : (unit - ((ref.offset - cell->offset) % unit)) % unit;
    const int64_t first = is_stump || head > piece.size ? end : piece.offset + head,
                  last = end - ((end - first) % unit);
    list_range(ad, list, piece.offset, first, ad->i8);
    list_range(ad, list, first, last, type);
    list_range(ad, list, last, end, ad->i8);
  }
  return true;
}

static void list_integers(ad_context *ad, ad_ref ref, int64_t size, elements *list) {
  ad_pieces pieces = {0};
  ad_list_pieces(&ad->memory->graph, &pieces, ref, size);
  VEC_EACH (piece, pieces)
    if (!carried_kinds(&piece.cell->slot) && !(piece.cell->slot.kinds & AD_FLOATS) && piece.size <= 8)
      VEC_PUSH(ad->pool, *list,
               ((element){piece.offset, LLVMIntTypeInContext(ad->llvm, 8 * (unsigned)piece.size)}));
}

static ad_value load_element(ad_context *ad, const transfer *t, element e) {
  ad_slot *slot = POOL_NEW(ad->pool, ad_slot);
  if (!t->from.primal) return (ad_value){ir_zero(ad, e.type), slot, {0}};
  const ad_place from = at(ad, t->from, e.offset);
  *slot = ad_cell_at(&ad->memory->graph, from.ref, ir_store_size(ad, e.type))->slot;
  if (ir_is_float(e.type)) slot->kinds &= AD_FLOATS;
  slot->only_moved = !(t->to.ref.node->flags & AD_DUAL);
  ir_inst *primal = ir_load(ad, e.type, from.primal, (ir_space){0});
  ad_set_slot(ad, primal, slot);
  *ad_companions(ad, primal) = ad_load_companions(ad, from, primal, slot);
  return (ad_value){primal, slot, *ad_companions(ad, primal)};
}

// All loads come first, as the two sides may overlap. With a `room`, elements that end beyond it are left
// out.
static void move_elements(ad_context *ad, const transfer *t, const elements *list, ir_inst *room) {
  ad_value *values = POOL_ARRAY(ad->pool, ad_value, list->count);
  const bool batched = t->overlaps && !room;
  for (size_t i = 0; batched && i < list->count; i++) values[i] = load_element(ad, t, list->at[i]);
  for (size_t i = 0; i < list->count; i++) {
    const element e = list->at[i];
    ir_inst *fits =
        room ? ir_if(ad, ir_compare(ad, LLVMIntUGE, room, ir_i64(ad, e.offset + ir_store_size(ad, e.type))))
             : NULL;
    ad_store_companions(ad, at(ad, t->to, e.offset), batched ? values[i] : load_element(ad, t, e));
    if (fits) ir_after(ad, fits);
  }
}

static transfer advanced(ad_context *ad, transfer t, ir_inst *index, int64_t scale) {
  t.to = ad_place_at(ad, t.to, index, scale, 0);
  t.from = ad_place_at(ad, t.from, index, scale, 0);
  return t;
}

static void move_periods(ad_context *ad, const transfer *t, const elements *list, int64_t period,
                         bool downwards) {
  ir_inst *count = ir_binary_by(ad, LLVMUDiv, t->bytes, period), *any = ir_if(ad, ir_is_set(ad, count));
  ir_inst *index = ir_index(ir_loop(ad, count));
  if (downwards) index = ir_binary(ad, LLVMSub, ir_binary_by(ad, LLVMSub, count, 1), index);
  const transfer one = advanced(ad, *t, index, period);
  move_elements(ad, &one, list, NULL);
  ir_after(ad, any);
}

static void move_tail(ad_context *ad, const transfer *t, const elements *list, int64_t period,
                      bool downwards) {
  const ad_congruence length = ad_congruence_of(t->bytes);
  elements fitting = {0};
  for (size_t i = 0; i < list->count && (length.stride % period || length.remainder % period); i++) {
    const element e = list->at[downwards ? list->count - 1 - i : i];
    if (e.offset + ir_store_size(ad, e.type) < period) VEC_PUSH(ad->pool, fitting, e);
  }
  const transfer last = advanced(ad, *t, ir_binary_by(ad, LLVMUDiv, t->bytes, period), period);
  move_elements(ad, &last, &fitting, ir_binary_by(ad, LLVMURem, t->bytes, period));
}

// A segment of a transfer: whole periods, and then the elements of `tail` that still fit.
typedef struct {
  transfer t;
  elements body, tail;
  int64_t period;
} segment;

static void move_segments(ad_context *ad, const segment *segments, size_t count, bool downwards) {
  for (size_t i = 0; i < count; i++) {
    const segment *s = &segments[downwards ? count - 1 - i : i];
    if (downwards) move_tail(ad, &s->t, &s->tail, s->period, true);
    if (s->body.count) move_periods(ad, &s->t, &s->body, s->period, downwards);
    if (!downwards) move_tail(ad, &s->t, &s->tail, s->period, false);
  }
}

static void move_in_safe_order(ad_context *ad, const transfer *t, const segment *segments, size_t count) {
  ir_inst *choice = t->overlaps ? ir_if(ad, ir_compare(ad, LLVMIntULE, t->to.primal, t->from.primal)) : NULL;
  move_segments(ad, segments, count, false);
  if (!choice) return;
  ir_at_end(ad, choice->regions[1]);
  move_segments(ad, segments, count, true);
  ir_after(ad, choice);
}

static elements just(ad_context *ad, LLVMTypeRef type) {
  elements list = {0};
  if (type) VEC_PUSH(ad->pool, list, ((element){0, type}));
  return list;
}

static bool is_aligned(ad_place place) { return place.primal && ad_is_aligned(place.ref); }

// Whether it matters that a transfer may start or end within a number.
static bool may_cut(const transfer *t) {
  bool cut = false;
  VEC_EACH (cell, ad_resolve(t->to.ref).node->cells)
    cut |= carried_kinds(&cell->slot) && cell->slot.kinds & AD_CUT;
  return cut;
}

// A view of the node in which any of its cells may be at any offset.
static ad_ref blurred(ad_context *ad, const ad_node *node, bool raw) {
  ad_ref view = {POOL_NEW(ad->pool, ad_node), 0};
  *view.node = (ad_node){.stride = 1, .flags = node->flags};
  ad_cell *all = ad_cell_at(&ad->memory->graph, view, 1);
  all->slot.kinds = raw ? AD_UNALIGNED : 0;
  VEC_EACH (cell, node->cells) {
    all->read |= cell->read;
    all->slot.kinds |=
        carried_kinds(&cell->slot) | (cell->slot.kinds & (AD_UNALIGNED | AD_CUT | AD_HOLDS_INTEGER));
    all->slot.active = all->slot.useful |= ad_has_tangent(&cell->slot);
    if (ad_has_shadow(&cell->slot)) all->slot.target = cell->slot.target;
  }
  return view;
}

static transfer without_layout(ad_context *ad, transfer t, bool raw) {
  t.to.ref = blurred(ad, t.to.ref.node, raw);
  if (t.from.primal) t.from.ref = blurred(ad, t.from.ref.node, raw);
  return t;
}

static segment of_bytes(ad_context *ad, transfer t, ir_inst *bytes) {
  t.bytes = bytes;
  return (segment){t, just(ad, ad->i8), {0}, 1};
}

// Those after the last whole unit.
static segment last_bytes(ad_context *ad, transfer t, int64_t unit) {
  return of_bytes(ad, advanced(ad, t, ir_binary_by(ad, LLVMAnd, t.bytes, -unit), 1),
                  ir_binary_by(ad, LLVMAnd, t.bytes, unit - 1));
}

// The elements are at the addresses where `guide` is aligned.
static void move_by_address(ad_context *ad, transfer t, ir_inst *guide, unsigned kinds) {
  const bool cut = may_cut(&t);
  t = without_layout(ad, t, !cut);
  LLVMTypeRef unit = unit_of(ad, kinds);
  const int64_t size = ir_size(ad, unit);
  const elements half = just(ad, !cut && unit == ad->i64 && kinds & AD_HOLDS_FLOAT ? ad->i32 : NULL);
  ir_inst *gap = ir_binary_by(ad, LLVMAnd, ir_binary(ad, LLVMSub, ir_i64(ad, 0), guide), size - 1);
  gap = ir_least(ad, gap, t.bytes);
  segment parts[3] = {{t, {0}, half, size}, {advanced(ad, t, gap, 1), just(ad, unit), half, size}};
  parts[0].t.bytes = gap;
  parts[1].t.bytes = ir_binary(ad, LLVMSub, t.bytes, gap);
  if (cut) {
    parts[0] = of_bytes(ad, t, gap);
    parts[2] = last_bytes(ad, parts[1].t, size);
  }
  move_in_safe_order(ad, &t, parts, cut ? 3 : 2);
}

// Where the layout is lost, as in an arena of bytes, the elements are at aligned addresses of a side that is
// accessed with its natural alignment. Failing that, each byte's share of the shadow is moved as raw bits.
static void move_without_layout(ad_context *ad, transfer t) {
  unsigned kinds = 0;
  VEC_EACH (cell, t.to.ref.node->cells) kinds |= carried_kinds(&cell->slot);
  LLVMTypeRef unit = unit_of(ad, kinds);
  if (!unit || (!is_aligned(t.from) && !is_aligned(t.to))) {
    const segment all = of_bytes(ad, without_layout(ad, t, true), t.bytes);
    move_in_safe_order(ad, &all.t, &all, 1);
    return;
  }
  ir_inst *guide = ir_bits(ad, is_aligned(t.from) ? t.from.primal : t.to.primal);
  if (is_aligned(t.from) && is_aligned(t.to)) {
    // An arena may keep numbers at odd addresses too, which only copies touch. They leave it for aligned
    // ones.
    ir_inst *to = ir_bits(ad, t.to.primal);
    ir_inst *odd = ir_binary_by(ad, LLVMAnd, ir_binary(ad, LLVMOr, to, t.bytes), ir_size(ad, unit) - 1);
    guide = ir_select(ad, ir_is_set(ad, odd), guide, to);
  }
  move_by_address(ad, t, guide, kinds);
}

static void move_periodically(ad_context *ad, transfer t, elements list, int64_t period) {
  const ad_congruence length = ad_congruence_of(t.bytes);
  int64_t unit = 4;
  VEC_EACH (e, list) unit = ir_size(ad, e.type) > unit ? WORD : unit;
  const bool ragged = may_cut(&t) && (length.stride | length.remainder) % unit;
  segment parts[2] = {{t, list, list, period}};
  if (ragged) parts[1] = last_bytes(ad, without_layout(ad, t, false), unit);
  move_in_safe_order(ad, &t, parts, 1 + ragged);
}

// A block that is resized keeps its layout, though only the run knows how much of it there is.
static bool move_within_node(ad_context *ad, transfer t) {
  const ad_ref to = ad_resolve(t.to.ref);
  if (to.node->stride || !to.node->cells.count || ir_is_number(t.bytes, NULL) || !t.from.primal ||
      t.overlaps || ad_resolve(t.from.ref).node != to.node)
    return false;
  const ad_cell *last = to.node->cells.at[to.node->cells.count - 1];
  elements list = {0};
  if (!list_elements(ad, to, last->offset + last->size - to.offset, false, &list)) return false;
  move_elements(ad, &t, &list, t.bytes);
  return true;
}

static void move(ad_context *ad, transfer t) {
  if (move_within_node(ad, t)) return;
  enum { MAX_UNROLLED_PERIODS = 4 };
  const int64_t to_stride = ad_resolve(t.to.ref).node->stride;
  const int64_t from_stride = t.from.primal ? ad_resolve(t.from.ref).node->stride : to_stride;
  int64_t size = 0;
  const bool periodic = to_stride && to_stride == from_stride &&
                        (!ir_is_number(t.bytes, &size) || size > MAX_UNROLLED_PERIODS * to_stride);
  if (!periodic) ir_is_number(t.bytes, &size);
  const bool source_is_finer = t.from.primal && to_stride && (!from_stride || from_stride > to_stride);
  elements list = {0};
  const bool known = (periodic || ir_is_number(t.bytes, NULL)) &&
                     (list_elements(ad, t.to.ref, periodic ? to_stride : size, false, &list) ||
                      (source_is_finer && list_elements(ad, t.from.ref, size, true, &list)));
  if (known && ad_is_twin(ad, t.to)) list_integers(ad, t.to.ref, periodic ? to_stride : size, &list);
  if (!known)
    move_without_layout(ad, t);
  else if (!periodic)
    move_elements(ad, &t, &list, NULL);
  else if (list.count)
    move_periodically(ad, t, list, to_stride);
}

// A transfer of any length between two places in the graph, as a function.
typedef struct ad_mover {
  ad_ref to, from; // a fill has no `from.node`
  bool overlaps;
  ir_function function;
} mover;

static bool is_same(ad_ref a, ad_ref b) { return a.node == b.node && a.offset == b.offset; }

static void take_parameters(ad_context *ad, ir_function *function, ad_place *place) {
  ir_inst *primal = ir_parameter(ad, function, ad->pointer),
          *shadow = ir_parameter(ad, function, ad->pointer);
  place->alignment = 1; // other calls may have less than this one
  if (place->primal) place->primal = primal;
  if (place->shadow) place->shadow = shadow;
}

static ir_function *mover_for(ad_context *ad, transfer t) {
  const ad_ref to = ad_resolve(t.to.ref), from = t.from.primal ? ad_resolve(t.from.ref) : (ad_ref){0};
  VEC_EACH (m, ad->memory->movers)
    if (is_same(m->to, to) && is_same(m->from, from) && m->overlaps == t.overlaps) return &m->function;
  mover *m = POOL_NEW(ad->pool, mover);
  *m = (mover){to, from, t.overlaps, {.origin = ad_root(ad)->origin, .is_active = true}};
  VEC_PUSH(ad->pool, ad->memory->movers, m);
  VEC_PUSH(ad->pool, ad->functions, &m->function);
  const ir_cursor caller = ad->cursor;
  ir_at_end(ad, &m->function.body);
  take_parameters(ad, &m->function, &t.to);
  take_parameters(ad, &m->function, &t.from);
  t.bytes = ir_parameter(ad, &m->function, ad->i64);
  t.to.live = ir_is_set(ad, t.to.shadow);
  if (t.from.shadow) t.from.live = ir_is_set(ad, t.from.shadow);
  move(ad, t);
  ir_emit(ad, IR_RETURN, NULL, 0, NULL);
  ad->cursor = caller;
  return &m->function;
}

static void add_operands(ad_context *ad, ir_inst *call, ad_place place) {
  ir_add_operand(ad, call, place.primal ? place.primal : ir_zero(ad, ad->pointer));
  ir_add_operand(
      ad, call,
      ad_shadow_value(ad, (ir_companions){.shadow = place.shadow, .live = place.live}, ad->pointer));
}

// Where pointers and numbers mix, the loops for a transfer are long, and a container has hundreds of them.
static void move_or_call(ad_context *ad, transfer t) {
  const ad_node *to = ad_resolve(t.to.ref).node, *from = t.from.primal ? ad_resolve(t.from.ref).node : to;
  const bool loses_layout = to->stride && to->stride < WORD && from->stride && from->stride < WORD;
  if (!(to->flags & AD_MIXED) || (ir_is_number(t.bytes, NULL) && !loses_layout)) {
    move(ad, t);
    return;
  }
  ir_inst *call = ir_emit(ad, IR_CALL, NULL, 0, NULL);
  call->callee = mover_for(ad, t);
  ir_before(ad, call);
  add_operands(ad, call, t.to);
  add_operands(ad, call, t.from);
  ir_add_operand(ad, call, t.bytes);
  ir_after(ad, call);
}

void ad_copy_companions(ad_context *ad, ad_place to, ad_place from, ir_inst *bytes, bool overlaps) {
  if (to.shadow && !ad_copy_untyped(ad, to, from, bytes))
    move_or_call(ad, (transfer){to, from, bytes, overlaps});
}

void ad_clear_companions(ad_context *ad, ad_place place, ir_inst *bytes) {
  if (!place.shadow) return;
  unsigned kinds = place.ref.node->flags & AD_DUAL ? AD_FLOATS : 0;
  VEC_EACH (cell, place.ref.node->cells) kinds |= carried_kinds(&cell->slot);
  if (kinds & AD_HOLDS_POINTER &&
      place.ref.node->flags & AD_DUAL) { // a replay must leave the caller's pointers
    move_or_call(ad, (transfer){.to = place, .bytes = bytes});
    return;
  }
  ir_inst *size = ir_binary_by(ad, LLVMMul, bytes, ad->spec->width);
  if (kinds & AD_HOLDS_POINTER) {
    ir_inst *branch = ir_if(ad, place.live);
    IR_EMIT(ad, IR_FILL, NULL, place.shadow, ir_zero(ad, ad->i8), size);
    ir_after(ad, branch);
  }
  ad_forget_kinds(ad, place, bytes);
  if (kinds & AD_FLOATS) IR_EMIT(ad, IR_T_CLEAR, NULL, place.shadow, place.live, size)->space = place.space;
}
