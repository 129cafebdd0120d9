// What a message says about memory. A rank can't see the other end, so the numbers that it receives are
// active, and those that it sends are useful.
#include "ad/extensions/mpi/mpi.h"

enum { MAX_BYTES = 512 }; // a longer buffer is an array

typedef VEC(ad_cell *) cells;

static bool is_number(const ad_cell *cell) { return cell->slot.kinds & AD_FLOATS; }

bool mpi_may_hold_floats(const mpi_buffer *buffer) {
  return buffer->start && mpi_type_of(buffer->type).kind <= MPI_OF_NUMBERS;
}

static bool may_hold_bytes(const mpi_buffer *buffer) {
  return buffer->start && mpi_type_of(buffer->type).kind == MPI_OF_OTHER;
}

bool mpi_may_move_bytes(const mpi_call *call) {
  return may_hold_bytes(&call->sent) || may_hold_bytes(&call->received);
}

// MPI_IN_PLACE is a small number in either library.
bool mpi_is_in_place(const ir_inst *start) {
  return start->op == IR_CAST && start->opcode == LLVMIntToPtr && ir_is_number(start->operands[0], NULL);
}

static bool is_memory(const mpi_buffer *buffer) {
  return buffer->start && !ir_is(buffer->start, 0) && !mpi_is_in_place(buffer->start);
}

// 0 unless it is known, and short.
static int64_t bytes_of(const mpi_buffer *buffer, mpi_type type) {
  int64_t count = 0;
  if (buffer->for_each_rank || !ir_is_number(buffer->count, &count)) return 0;
  return count > 0 && count * type.element <= MAX_BYTES ? count * type.element : 0;
}

// Gives a buffer of numbers their cells. One of an unknown datatype gets a cell that says nothing.
static void make_cells(ad_context *ad, const mpi_buffer *buffer, mpi_type type) {
  ad_graph *g = &ad->memory->graph;
  const ad_ref ref = ad_ref_of(ad, buffer->start);
  const int64_t bytes = bytes_of(buffer, type);
  if (type.kind == MPI_OF_UNKNOWN) {
    if (buffer->for_each_rank || !ir_is(buffer->count, 1)) ad_fold(g, ref, sizeof(double));
    ad_cell_at(g, ref, 1);
    return;
  }
  if (!bytes) ad_fold(g, ref, type.scalar);
  ad_set_flags(g, ref, AD_TYPED);
  for (int64_t at = 0; at < bytes || !at; at += type.scalar)
    ad_add_kinds(g, &ad_cell_at(g, (ad_ref){ref.node, ref.offset + at}, type.scalar)->slot,
                 type.scalar == sizeof(double) ? AD_HOLDS_DOUBLE : AD_HOLDS_FLOAT);
}

// Integers are taken to be of one kind with the first.
static cells cells_of(ad_context *ad, const mpi_buffer *buffer) {
  const mpi_type type = mpi_type_of(buffer->type);
  const int64_t bytes = type.kind == MPI_OF_INTEGERS ? 1 : bytes_of(buffer, type);
  const ad_ref ref = ad_ref_of(ad, buffer->start);
  cells found = {0};
  if (!bytes) {
    VEC_EACH (cell, ref.node->cells) VEC_PUSH(ad->pool, found, cell);
    return found;
  }
  ad_list_pieces(&ad->memory->graph, &ad->memory->pieces, ref, bytes);
  VEC_EACH (piece, ad->memory->pieces) VEC_PUSH(ad->pool, found, (ad_cell *)piece.cell);
  return found;
}

static unsigned facts_in(const cells *all) {
  unsigned facts = 0;
  VEC_EACH (cell, *all) {
    if (cell->slot.active && is_number(cell)) facts |= RT_MPI_ACTIVE;
    if (cell->slot.useful && (is_number(cell) || !cell->slot.kinds)) facts |= RT_MPI_USEFUL;
  }
  return facts;
}

// MPI requires a datatype to be that of its buffer. A struct's integers share a cell with its array of
// numbers, so they are believed unless they look like that array.
static bool passes_for_integers(const mpi_buffer *buffer, const ad_node *node, const ad_cell *first) {
  if (first->slot.kinds & (AD_HOLDS_INTEGER | AD_HOLDS_POINTER | AD_GUESSED) || !is_number(first))
    return true;
  return node->stride && (ir_is(buffer->count, 1) || mpi_type_of(buffer->type).element != first->size);
}

unsigned mpi_facts_of(ad_context *ad, const mpi_buffer *buffer) {
  if (!is_memory(buffer)) return 0;
  const cells all = cells_of(ad, buffer);
  const ad_node *node = ad_ref_of(ad, buffer->start).node;
  if (mpi_type_of(buffer->type).kind == MPI_OF_INTEGERS)
    return !all.count || passes_for_integers(buffer, node, all.at[0]) ? 0 : facts_in(&all);
  return node->flags & AD_DUAL ? RT_MPI_ACTIVE | RT_MPI_USEFUL : facts_in(&all);
}

// One message moves all of a buffer's derivatives, so all its numbers have them, or none. Constant memory
// stays constant, and the run tells whether anything active arrives there.
static void constrain_buffer(ad_context *ad, const mpi_buffer *buffer, bool sent, bool received,
                             bool linear) {
  ad_graph *g = &ad->memory->graph;
  if (!is_memory(buffer) || !mpi_may_hold_floats(buffer)) return;
  make_cells(ad, buffer, mpi_type_of(buffer->type));
  const ad_ref ref = ad_ref_of(ad, buffer->start);
  if (sent) ad_set_flags(g, ref, AD_READ);
  const cells all = cells_of(ad, buffer);
  const unsigned facts = facts_in(&all) | (linear && sent ? RT_MPI_USEFUL : 0) |
                         (linear && received && ad_can_have_shadow(ref.node) ? RT_MPI_ACTIVE : 0);
  VEC_EACH (cell, all) {
    if (!is_number(cell) && cell->slot.kinds) continue;
    ad_set_fact(g, &cell->read, sent);
    ad_set_fact(g, &cell->written, received);
    ad_set_fact(g, &cell->slot.active, facts & RT_MPI_ACTIVE);
    ad_set_fact(g, &cell->slot.useful, facts & RT_MPI_USEFUL);
  }
}

// Any pointer that may have no shadow may be MPI_IN_PLACE.
static bool may_be_in_place(ad_context *ad, const mpi_call *call, const mpi_buffer *buffer) {
  return call->pattern >= RT_MPI_REDUCE && !ir_is(buffer->start, 0) &&
         ad_ref_of(ad, buffer->start).node->flags & AD_MAY_LACK_SHADOW;
}

void mpi_constrain(ad_context *ad, ir_inst *inst) {
  const mpi_call call = mpi_read_call(ad, inst);
  if (!call.inst) return;
  ad_constrain_by_row(ad, inst);
  const bool linear = mpi_may_be_sum(call.operation);
  constrain_buffer(ad, &call.sent, true, false, linear);
  constrain_buffer(ad, &call.received, may_be_in_place(ad, &call, &call.sent), true, linear);
}
