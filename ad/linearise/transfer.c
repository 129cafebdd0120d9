// Turns a transfer of bytes into loads and stores of the companions of each element, so that nothing later
// needs to know of it.
#include "ad/linearise/transfer.h"

typedef struct {
  int64_t offset;
  LLVMTypeRef type;
} element;
typedef VEC(element) elements;

static ad_place at(ad_context *ad, ad_place place, int64_t offset) {
  return ad_place_at(ad, place, ir_i64(ad, offset), 1, offset);
}
static int64_t size_of(const ad_context *ad, LLVMTypeRef type) {
  return (int64_t)LLVMStoreSizeOfType(ad->layout, type);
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
        all ? cell->slot.kinds & (AD_FLOATS | AD_HOLDS_POINTER) : ad_carried_kinds(&cell->slot);
    if (!kinds) continue;
    LLVMTypeRef type = unit_of(ad, kinds);
    if (!type || cell->skew % ir_size(ad, type)) return false;
    const int64_t unit = ir_size(ad, type), end = piece.offset + piece.size;
    if (piece.size == cell->size && piece.size % size_of(ad, type) == 0) {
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
    if (!ad_carried_kinds(&piece.cell->slot) && !(piece.cell->slot.kinds & AD_FLOATS) && piece.size <= 8)
      VEC_PUSH(ad->pool, *list,
               ((element){piece.offset, LLVMIntTypeInContext(ad->llvm, 8 * (unsigned)piece.size)}));
}

static ad_value load_element(ad_context *ad, const transfer *t, element e) {
  ad_slot *slot = POOL_NEW(ad->pool, ad_slot);
  if (!t->from.primal) return (ad_value){ir_zero(ad, e.type), slot, {0}};
  const ad_place from = at(ad, t->from, e.offset);
  *slot = ad_cell_at(&ad->memory->graph, from.ref, size_of(ad, e.type))->slot;
  if (ir_is_float(e.type)) slot->kinds &= AD_FLOATS;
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
        room ? ir_if(ad, ir_compare(ad, LLVMIntUGE, room, ir_i64(ad, e.offset + size_of(ad, e.type)))) : NULL;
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
    if (e.offset + size_of(ad, e.type) < period) VEC_PUSH(ad->pool, fitting, e);
  }
  const transfer last = advanced(ad, *t, ir_binary_by(ad, LLVMUDiv, t->bytes, period), period);
  move_elements(ad, &last, &fitting, ir_binary_by(ad, LLVMURem, t->bytes, period));
}

// A stretch of a transfer: whole periods, and then the elements of `tail` that still fit.
typedef struct {
  transfer t;
  elements body, tail;
  int64_t period;
} stretch;

static void move_stretches(ad_context *ad, const stretch *stretches, size_t count, bool downwards) {
  for (size_t i = 0; i < count; i++) {
    const stretch *s = &stretches[downwards ? count - 1 - i : i];
    if (downwards) move_tail(ad, &s->t, &s->tail, s->period, true);
    if (s->body.count) move_periods(ad, &s->t, &s->body, s->period, downwards);
    if (!downwards) move_tail(ad, &s->t, &s->tail, s->period, false);
  }
}

static void move_in_safe_order(ad_context *ad, const transfer *t, const stretch *stretches, size_t count) {
  ir_inst *choice = t->overlaps ? ir_if(ad, ir_compare(ad, LLVMIntULE, t->to.primal, t->from.primal)) : NULL;
  move_stretches(ad, stretches, count, false);
  if (!choice) return;
  ir_at_end(ad, choice->regions[1]);
  move_stretches(ad, stretches, count, true);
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
    cut |= ad_carried_kinds(&cell->slot) && cell->slot.kinds & AD_CUT;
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
        ad_carried_kinds(&cell->slot) | (cell->slot.kinds & (AD_UNALIGNED | AD_CUT | AD_HOLDS_INTEGER));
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

static stretch of_bytes(ad_context *ad, transfer t, ir_inst *bytes) {
  t.bytes = bytes;
  return (stretch){t, just(ad, ad->i8), {0}, 1};
}

// Those after the last whole unit.
static stretch last_bytes(ad_context *ad, transfer t, int64_t unit) {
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
  stretch parts[3] = {{t, {0}, half, size}, {advanced(ad, t, gap, 1), just(ad, unit), half, size}};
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
  VEC_EACH (cell, t.to.ref.node->cells) kinds |= ad_carried_kinds(&cell->slot);
  LLVMTypeRef unit = unit_of(ad, kinds);
  if (!unit || (!is_aligned(t.from) && !is_aligned(t.to))) {
    const stretch all = of_bytes(ad, without_layout(ad, t, true), t.bytes);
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
  stretch parts[2] = {{t, list, list, period}};
  if (ragged) parts[1] = last_bytes(ad, without_layout(ad, t, false), unit);
  move_in_safe_order(ad, &t, parts, 1 + ragged);
}

void ad_transfer_companions(ad_context *ad, transfer t) {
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
