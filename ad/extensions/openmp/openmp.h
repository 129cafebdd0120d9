// OpenMP. A parallel region becomes a plain call of a team function, which stands for one call on each thread
// of a team. So the other passes see a callee like any other: its variables are private, its frame goes on
// the thread's own tape, and nothing is fused, undone or moved across it. The call becomes a fork only after
// the last order of derivative.
//
// A team function returns nothing. Its first parameter is the most threads that the team may have, or,
// negated, the number that it must have. The others are pointers.
#ifndef AD_EXTENSIONS_OPENMP_OPENMP_H
#define AD_EXTENSIONS_OPENMP_OPENMP_H

#include "ad/ir/ir.h"
#include "ad/prepare/prepare.h"

// The passes, in the order in which they run.

// Needs the memory analysis. Refuses those constructs, where active values reach them.
void ad_check_constructs(ad_context *);
// Before linearisation: has a replay keep the order in which the threads met. Leaves `ad->teams`.
typedef struct ad_teams {
  map functions; // the origins of those that a team's threads may run
  map spaces;    // the owners of the memory that more than one of them can reach
  map rules;     // the origins of the calls that give such memory to a custom rule
} ad_teams;
void ad_order_teams(ad_context *);
// After the tape is built: gives each thread its frame, and keeps additions to shadows from racing.
void ad_fork_replays(ad_context *);
void ad_guard_additions(ad_context *);
// After lowering.
void ad_mark_teams(ad_context *);
void ad_fork_teams(ad_context *);

#endif
