// The graph of where bytes may go, through values, memory, text and files. It ignores order and offsets, as
// the run decides.
#ifndef AD_EXTENSIONS_IO_FLOW_GRAPH_H
#define AD_EXTENSIONS_IO_FLOW_GRAPH_H

#include "ad/extensions/io/round_trips.h"

enum {
  EITHER = RT_AS_TEXT | RT_AS_BYTES,
  NUMERIC = 4, // only ever wanted: an integer that goes into a useful float
  EVERYTHING = EITHER | NUMERIC
};

typedef struct {
  ad_vertex *from, *to;
  unsigned mask;
} flow_edge;

typedef struct {
  ad_context *ad;
  ir_function *function; // the one being read
  map vertices;
  VEC(flow_edge) edges;
  VEC(ad_step *) steps;
  ad_numbers lent; // in the memory that streams have been opened on
  bool streambufs_keep_text;
  ad_vertex files;
  ad_vertex aliases; // joins the nodes of text that may be the same memory
} flow_graph;

void flow_read_functions(flow_graph *);
void flow_add_edge(flow_graph *, ad_vertex *from, ad_vertex *to, unsigned mask);
void flow_add_source(flow_graph *, ad_step *, ad_end);
void flow_add_use(flow_graph *, ad_step *, unsigned forms);

// These need no graph yet.
bool flow_writes_numbers(const flow_graph *, ir_inst *);
bool flow_is_digit_of(const ir_inst *, bool made); // it makes a digit, or else takes one's value
bool flow_may_be_library_method(const ir_inst *call);

#endif
