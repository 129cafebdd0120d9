// MPI's communication. Its routines are inactive rows of ad/catalogue/external.c, which say what they write,
// so the program's calls stay as they are. These add what goes with the numbers that they move: see
// base/abi/mpi.h.
#ifndef AD_EXTENSIONS_MPI_MPI_H
#define AD_EXTENSIONS_MPI_MPI_H

#include "ad/memory/memory.h"

// Each takes any call of an inactive function, and ignores those that aren't MPI's.
void ad_constrain_message(ad_context *, ir_inst *);
void ad_linearise_message(ad_context *, ir_inst *);

// Once memory is analysed: refuses, or involves the functions that communicate and gives the root a session.
void ad_plan_messages(ad_context *);

#endif
