// An active number that is written to a file or as text, and then read back, would lose its derivative. The
// analysis here finds the instructions that may lie on such a round trip, and those alone are made to track
// it as they run: see base/abi/taint.h. A function that doesn't both write and read is left as it is.
#ifndef AD_EXTENSIONS_IO_ROUND_TRIPS_H
#define AD_EXTENSIONS_IO_ROUND_TRIPS_H

#include "ad/extensions/io/ports.h"

// A value, a node of memory, all files together, or an instruction that moves data between those.
typedef struct {
  unsigned holds;  // the taints that may get here
  unsigned wanted; // those that would go on to a use
} ad_vertex;

typedef struct {
  ad_port port;
  ad_vertex *vertex;
  // For a source, the forms in which the instruction takes an active number from here. For a destination,
  // those that mustn't arrive, as they would become a useful number; in a stream, only if it is the program's
  // own.
  unsigned forms;
  bool may_be_text; // the source may as well be text
} ad_end;

typedef struct {
  ir_inst *inst;
  ir_function *function;
  VEC(ad_end) from, to;
  ad_vertex vertex;
} ad_step;

typedef struct ad_round_trips {
  VEC(ad_step *) steps; // those that must be tracked, in program order
  ir_inst *unmodelled;  // a call that needs its on-demand model
  bool uses_files;
} ad_round_trips;

static inline bool ad_is_live(const ad_vertex *vertex) { return vertex->holds & vertex->wanted; }

void ad_find_round_trips(ad_context *); // once memory is analysed; leaves `ad->round_trips`
// Before conclusions are drawn: refuses, or activates the functions that have steps.
void ad_plan_round_trips(ad_context *);
void ad_track_round_trips(ad_context *); // after the linearisation

#endif
