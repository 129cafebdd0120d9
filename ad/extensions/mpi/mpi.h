// MPI's communication. The program's calls stay as they are, and each gets a linear step for the numbers
// that it moves: see base/abi/mpi.h.
#ifndef AD_EXTENSIONS_MPI_MPI_H
#define AD_EXTENSIONS_MPI_MPI_H

#include "ad/memory/memory.h"
#include "base/abi/mpi.h"

// Once memory is analysed: refuses, or activates the functions that communicate and gives the root a session.
void ad_plan_messages(ad_context *);

// The rest is for this folder's own files.

extern const ad_extension ad_mpi_extension;

// routines.c
typedef struct {
  ir_inst *start, *count, *type, *peer, *tag; // no start if there is no such buffer
  bool for_each_rank;                         // it has the count once for each
} mpi_buffer;

// A call's operands, each null if the routine has none such.
typedef struct {
  ir_inst *inst; // null if it is no call of a routine that has a rule
  const char *name;
  rt_mpi_pattern pattern;
  mpi_buffer sent, received;
  ir_inst *communicator, *root, *operation, *status, *requests, *request_count;
} mpi_call;
mpi_call mpi_read_call(ad_context *, ir_inst *);
bool mpi_completes_unseen(const ir_inst *); // it may end a request, and isn't a wait that has a rule

typedef VEC(mpi_call) mpi_calls;
// The extension's state, if the derivative has a session of the runtime.
typedef struct {
  mpi_calls calls;
  bool moves_floats, polls; // some datatype may be of floats; some request may end unseen
} mpi_session;

// library.c
typedef struct {
  enum { MPI_OF_UNKNOWN, MPI_OF_NUMBERS, MPI_OF_INTEGERS, MPI_OF_OTHER } kind;
  int64_t scalar, element; // in bytes, or 0 if not known
} mpi_type;
mpi_type mpi_type_of(const ir_inst *handle);
bool mpi_may_be_sum(const ir_inst *operation);                // as does null
ir_inst *mpi_library_table(ad_context *, LLVMTypeRef handle); // a constant rt_mpi

// plan.c
bool mpi_is_known_at_entry(const ad_context *, const ir_inst *communicator);
void mpi_join(ad_context *, ir_inst *communicator);

// linearise.c
void mpi_linearise(ad_context *, ir_inst *);

// buffers.c
void mpi_constrain(ad_context *, ir_inst *);
bool mpi_may_hold_floats(const mpi_buffer *);
static inline bool mpi_may_move_floats(const mpi_call *call) {
  return mpi_may_hold_floats(&call->sent) || mpi_may_hold_floats(&call->received);
}
bool mpi_may_move_bytes(const mpi_call *);  // or anything else that is neither floats nor integers
bool mpi_is_in_place(const ir_inst *start); // for certain
unsigned mpi_facts_of(ad_context *, const mpi_buffer *);

#endif
