#include "ad/memory/points_to.h"

#include <string.h>

static int64_t wrap(int64_t offset, int64_t stride) {
  return stride ? ((offset % stride) + stride) % stride : offset;
}

ad_ref ad_resolve(ad_ref ref) {
  for (ad_node *node = ref.node; node->merged.node; node = ref.node) {
    const ad_ref beyond = node->merged.node->merged;
    if (beyond.node) node->merged = (ad_ref){beyond.node, node->merged.offset + beyond.offset};
    ref = (ad_ref){node->merged.node, ref.offset + node->merged.offset};
  }
  return (ad_ref){ref.node, wrap(ref.offset, ref.node->stride)};
}

void ad_set_fact(ad_graph *g, bool *fact, bool value) {
  g->changed |= value && !*fact;
  *fact |= value;
}

const ad_cause *ad_new_cause(ad_graph *g, ad_cause cause) {
  return memcpy(POOL_NEW(g->pool, ad_cause), &cause, sizeof cause);
}

void ad_activate(ad_graph *g, ad_slot *slot, ad_cause cause) {
  if (!slot->active) slot->cause = ad_new_cause(g, cause);
  ad_set_fact(g, &slot->active, true);
}

static void set_bits(ad_graph *g, unsigned *bits, unsigned more) {
  g->changed |= (more & ~*bits) != 0;
  *bits |= more;
}

void ad_add_kinds(ad_graph *g, ad_slot *slot, unsigned kinds) {
  set_bits(g, &slot->kinds, kinds & ~slot->closed);
}
void ad_set_flags(ad_graph *g, ad_ref ref, unsigned flags) {
  set_bits(g, &ad_resolve(ref).node->flags, flags);
}

ad_ref ad_target(ad_graph *g, ad_slot *slot) {
  if (!slot->target.node) {
    slot->target.node = POOL_NEW(g->pool, ad_node);
    VEC_PUSH(g->pool, g->nodes, slot->target.node);
    g->changed = true;
  }
  ad_add_kinds(g, slot, AD_HOLDS_POINTER);
  return slot->target = ad_resolve(slot->target);
}

void ad_unify(ad_graph *g, ad_ref a, ad_ref b) { VEC_PUSH(g->pool, g->unsolved, ((ad_equation){a, b})); }

void ad_depend(ad_graph *g, ad_slot *from, ad_slot *to) {
  if (g->stops_activity) return;
  if (from->active && !to->active)
    to->cause = g->at && from->cause ? ad_new_cause(g, (ad_cause){.before = from->cause, .inst = g->at})
                                     : from->cause;
  ad_set_fact(g, &to->active, from->active);
  ad_set_fact(g, &from->useful, to->useful);
}

void ad_flow(ad_graph *g, ad_slot *from, ad_slot *to) {
  ad_depend(g, from, to);
  ad_set_fact(g, &from->addresses, to->addresses);
  ad_set_fact(g, &to->scrambled, from->scrambled && !(to->closed & AD_HOLDS_INTEGER));
  // A `double` is taken to carry a pointer only from where one is known to be to where one is wanted.
  const unsigned doubted = (from->closed | to->closed) & AD_FLOATS ? AD_HOLDS_POINTER : 0;
  ad_add_kinds(g, to, from->kinds & ~(to->addresses || !(from->kinds & AD_FLOATS) ? 0 : doubted));
  ad_add_kinds(g, from, to->kinds & ~doubted);
  if (!(from->kinds & to->kinds & AD_HOLDS_POINTER)) return;
  if (!to->target.node) {
    to->target = ad_target(g, from);
    g->changed = true;
  }
  ad_unify(g, ad_target(g, from), to->target);
}

// A number can only start where an access of at least its size does.
static int64_t skew_of(int64_t distance, int64_t size) {
  return size >= 8 ? distance : size >= 4 ? distance % 4 : 0;
}

// `other` lay `distance` bytes from where `cell` starts.
static void absorb(ad_graph *g, ad_cell *cell, ad_cell *other, int64_t distance) {
  const bool stopped = g->stops_activity;
  const ir_inst *at = g->at;
  g->stops_activity = false; // the two are the same bytes
  g->at = NULL;
  ad_flow(g, &other->slot, &cell->slot);
  ad_flow(g, &cell->slot, &other->slot);
  g->stops_activity = stopped;
  g->at = at;
  cell->read |= other->read;
  cell->written |= other->written;
  cell->skew |= other->skew | skew_of(distance, other->size);
  if (other->alignment && (!cell->alignment || other->alignment < cell->alignment))
    cell->alignment = other->alignment;
}

static size_t first_ending_after(const ad_node *node, int64_t offset) {
  size_t low = 0, high = node->cells.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (node->cells.at[middle]->offset + node->cells.at[middle]->size <= offset)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// Puts one cell in place of those from `first` up to `last`, of which there may be none.
static ad_cell *replace_cells(ad_graph *g, ad_node *node, size_t first, size_t last, int64_t start,
                              int64_t end) {
  ad_cell *cell = POOL_NEW(g->pool, ad_cell);
  *cell = (ad_cell){.offset = start, .size = end - start};
  for (size_t i = first; i < last; i++) absorb(g, cell, node->cells.at[i], node->cells.at[i]->offset - start);
  const size_t after = node->cells.count - last;
  VEC_PUSH(g->pool, node->cells, cell);
  memmove((void *)&node->cells.at[first + 1], (void *)&node->cells.at[last], after * sizeof(ad_cell *));
  node->cells.at[first] = cell;
  node->cells.count = first + 1 + after;
  g->changed = true;
  return cell;
}

ad_cell *ad_cell_at(ad_graph *g, ad_ref ref, int64_t size) {
  ref = ad_resolve(ref);
  ad_node *node = ref.node;
  const bool wraps = node->stride && ref.offset + size > node->stride;
  int64_t start = wraps ? 0 : ref.offset, end = wraps ? node->stride : start + size;
  size_t first = first_ending_after(node, start), last = first;
  while (last < node->cells.count && node->cells.at[last]->offset < end) last++;
  if (last > first && node->cells.at[first]->offset < start) start = node->cells.at[first]->offset;
  const ad_cell *final = last > first ? node->cells.at[last - 1] : NULL;
  if (final && final->offset + final->size > end) end = final->offset + final->size;
  ad_cell *cell = final && last == first + 1 && final->size == end - start
                      ? node->cells.at[first]
                      : replace_cells(g, node, first, last, start, end);
  cell->skew |= skew_of(ref.offset - start, size);
  return cell;
}

bool ad_is_aligned(ad_ref ref) {
  return (ad_resolve(ref).node->flags & (AD_TYPED | AD_MISALIGNED)) == AD_TYPED;
}

static void move_cells(ad_graph *g, ad_node *from, ad_ref to) {
  ad_cell **cells = from->cells.at;
  const size_t count = from->cells.count;
  from->cells.at = NULL;
  from->cells.count = from->cells.capacity = 0;
  for (size_t i = 0; i < count; i++)
    absorb(g, ad_cell_at(g, (ad_ref){to.node, to.offset + cells[i]->offset}, cells[i]->size), cells[i], 0);
}

void ad_fold(ad_graph *g, ad_ref ref, int64_t stride) {
  ad_node *node = ad_resolve(ref).node;
  stride = ad_gcd(node->stride, stride);
  if (stride == node->stride) return;
  node->stride = stride;
  g->changed = true;
  move_cells(g, node, (ad_ref){node, 0});
}

static void merge(ad_graph *g, ad_ref from, ad_ref to) {
  ad_node *node = from.node;
  ad_fold(g, to, node->stride);
  node->merged = (ad_ref){to.node, to.offset - from.offset};
  to.node->flags |= node->flags;
  if (!to.node->name) to.node->name = node->name;
  VEC_EACH (function, node->functions) VEC_PUSH(g->pool, to.node->functions, function);
  move_cells(g, node, node->merged);
  g->changed = true;
}

void ad_solve(ad_graph *g) {
  while (g->unsolved.count) {
    const ad_equation next = g->unsolved.at[--g->unsolved.count];
    const ad_ref a = ad_resolve(next.a), b = ad_resolve(next.b);
    if (a.node == b.node)
      ad_fold(g, a, a.offset - b.offset);
    else if (a.node->cells.count + a.node->functions.count < b.node->cells.count + b.node->functions.count)
      merge(g, a, b);
    else
      merge(g, b, a);
  }
}

void ad_list_pieces(ad_graph *g, ad_pieces *pieces, ad_ref ref, int64_t size) {
  ref = ad_resolve(ref);
  const ad_node *node = ref.node;
  pieces->count = 0;
  if (size <= 0) return;      // an empty piece would make an empty cell, which no later access finds again
  int64_t base = -ref.offset; // without a stride, the bytes may all lie before the node's origin
  do {
    for (size_t i = first_ending_after(node, -base); i < node->cells.count; i++) {
      const ad_cell *cell = node->cells.at[i];
      int64_t start = base + cell->offset, end = start + cell->size;
      if (start >= size) break;
      if (start < 0) start = 0;
      VEC_PUSH(g->pool, *pieces, ((ad_piece){start, (end < size ? end : size) - start, cell}));
    }
    base += node->stride;
  } while (node->stride && base < size);
}
