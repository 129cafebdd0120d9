// What copies of raw bytes say about memory.
#include "ad/lift/lift.h"
#include "ad/memory/memory.h"

// Longer copies of an array are described by one period, rather than element by element.
enum { MAX_PERIODS = 32, MAX_BYTES = 4096 };

static ad_ref displaced(ad_ref ref, int64_t offset) { return (ad_ref){ref.node, ref.offset + offset}; }

static bool is_short(ad_ref ref, int64_t size) {
  const int64_t stride = ad_resolve(ref).node->stride;
  return size <= (stride ? MAX_PERIODS * stride : MAX_BYTES);
}

// Gives both sides one stride if need be, and returns how many bytes then describe the whole copy.
static int64_t extent_of(ad_context *ad, ad_ref a, ad_ref b, const ir_inst *bytes) {
  int64_t size = 0;
  if (ir_is_number(bytes, &size) && is_short(a, size) && is_short(b, size)) return size;
  if (ad->memory->phase == AD_CONSTRAINING) return 0; // the strides that indexing shows are the better ones
  int64_t stride = ad_gcd(ad_resolve(a).node->stride, ad_resolve(b).node->stride);
  const ad_congruence length = ad_congruence_of(bytes);
  if (!stride) stride = length.stride > 1 ? ad_gcd(length.stride, length.remainder) : size % 8 ? 4 : 8;
  ad_fold(&ad->memory->graph, a, stride);
  ad_fold(&ad->memory->graph, b, stride);
  return stride;
}

// Bytes that nothing accesses may still matter to the caller.
static void fill_gaps(ad_context *ad, ad_ref ref, int64_t size, unsigned alignment) {
  ad_memory *m = ad->memory;
  ref = ad_resolve(ref);
  if (!ad_may_hide_activity(ad, ref.node)) return;
  ad_list_pieces(&m->graph, &m->pieces, ref, size);
  VEC_PUSH(ad->pool, m->pieces, ((ad_piece){size, 0, NULL}));
  int64_t at = 0;
  VEC_EACH (piece, m->pieces) {
    while (at < piece.offset) {
      int64_t length = 8;
      while (at % length || at + length > piece.offset) length /= 2;
      ad_cell_at(&m->graph, displaced(ref, at), length)->alignment = alignment;
      at += length;
    }
    at = piece.offset + piece.size;
  }
}

static void copy_cells(ad_context *ad, ad_ref to, ad_ref from, int64_t size, ad_ref guide,
                       unsigned alignment) {
  ad_graph *g = &ad->memory->graph;
  ad_list_pieces(g, &ad->memory->pieces, guide, size);
  VEC_EACH (piece, ad->memory->pieces) {
    ad_cell_at(g, displaced(to, piece.offset), piece.size); // which may replace a cell of the source
    ad_cell *source = ad_cell_at(g, displaced(from, piece.offset), piece.size);
    ad_cell *copy = ad_cell_at(g, displaced(to, piece.offset), piece.size);
    ad_set_fact(g, &source->read, true);
    ad_set_fact(g, &copy->written, true);
    if (alignment > source->alignment) source->alignment = alignment;
    if (alignment > copy->alignment) copy->alignment = alignment;
    source->skew |= copy->skew |= source->skew;
    ad_flow(g, &source->slot, &copy->slot);
  }
}

void ad_constrain_copy(ad_context *ad, ad_ref to, ad_ref from, ir_inst *bytes, unsigned alignment) {
  ad_set_flags(&ad->memory->graph, to, AD_WRITTEN);
  ad_set_flags(&ad->memory->graph, from, AD_READ);
  const int64_t size = extent_of(ad, to, from, bytes);
  copy_cells(ad, to, from, size, from, alignment);
  copy_cells(ad, to, from, size, to, alignment);
  fill_gaps(ad, from, size, alignment);
  fill_gaps(ad, to, size, alignment);
}

// The cell where one side of a copy starts, unless that is surely not within a number or a pointer.
static ad_cell *cut_cell(ad_context *ad, ir_inst *copy, unsigned side) {
  const ad_ref ref = ad_resolve(ad_ref_of(ad, copy->operands[side]));
  ad_list_pieces(&ad->memory->graph, &ad->memory->pieces, ref, 1);
  if (!ad->memory->pieces.count) return NULL;
  ad_cell *cell = ad_cell_at(&ad->memory->graph, ref, 1);
  const unsigned kinds = cell->slot.kinds & (AD_FLOATS | AD_HOLDS_POINTER);
  const int64_t unit = kinds == AD_HOLDS_FLOAT ? 4 : 8;
  const bool regular = (cell->size | cell->skew | (ref.offset - cell->offset)) % unit == 0;
  // A struct of floats has their alignment, whatever pointers share its node.
  const int64_t least = (kinds & AD_FLOATS) == AD_HOLDS_FLOAT ? 4 : unit;
  const bool aligned = ad_is_aligned(ref) && ad_alignment_of(copy->origin, side) >= least;
  return kinds && !regular && !aligned ? cell : NULL;
}

// A number that is copied in parts goes as it would in a loop over its bytes. Its leading part takes the
// whole tangent along only if both sides have aligned numbers. Elsewhere each byte takes its share.
void ad_constrain_cut(ad_context *ad, ir_inst *copy) {
  if (ad->memory->phase == AD_CONSTRAINING || !cut_cell(ad, copy, 0)) return;
  ad_cell *source = cut_cell(ad, copy, 1);
  const bool whole =
      ad_is_aligned(ad_ref_of(ad, copy->operands[0])) && ad_is_aligned(ad_ref_of(ad, copy->operands[1]));
  if (source) ad_add_kinds(&ad->memory->graph, &source->slot, AD_CUT | (whole ? 0 : AD_UNALIGNED));
}

void ad_constrain_fill(ad_context *ad, ad_ref to, ir_inst *bytes) {
  ad_set_flags(&ad->memory->graph, to, AD_WRITTEN);
  const ad_node *node = ad_resolve(to).node;
  bool has_pointers = false;
  VEC_EACH (cell, node->cells) has_pointers |= (cell->slot.kinds & AD_HOLDS_POINTER) != 0;
  if (!node->cells.count && !(node->flags & AD_DUAL) && ad_may_hide_activity(ad, node))
    ad_cell_at(&ad->memory->graph, to, 1)->written = true;
  // Only then is the shadow cleared piece by piece.
  if (has_pointers && node->flags & AD_DUAL) fill_gaps(ad, to, extent_of(ad, to, to, bytes), 1);
}
