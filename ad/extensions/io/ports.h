// What a call of an external function reads and writes, as the ports of its row in the catalogue say.
#ifndef AD_EXTENSIONS_IO_PORTS_H
#define AD_EXTENSIONS_IO_PORTS_H

#include "ad/memory/memory.h"

typedef VEC(ad_port) ad_ports;
typedef VEC(ad_node *) ad_nodes;

const ad_external *ad_row_of(const ir_inst *); // null unless it calls a function that has one
// A format's conversions, and each value that a row's RT_VALUE covers, have ports of their own.
ad_ports ad_sources_of(ad_context *, ir_inst *call);
ad_ports ad_destinations_of(ad_context *, ir_inst *call);

// The row for one call, which says what a printf writes with %n. It may be given null.
const ad_external *ad_row_with_format(ad_context *, const ir_inst *call, const ad_external *);
// These take any instruction, whose operands are then its arguments.
ir_inst *ad_numbered(ir_inst *, int number); // an argument or AD_RESULT; null if there is none
// Emits the code for a port's size. That of a destination is known only after the call.
ir_inst *ad_size_of_port(ad_context *, ir_inst *, ad_port);

static inline bool ad_is_direct(rt_medium medium) { return medium >= RT_BYTES && medium <= RT_BLOCK; }
static inline bool ad_is_stream(rt_medium medium) { return medium >= RT_DESCRIPTOR; }
static inline bool ad_is_cxx_stream(rt_medium medium) {
  return medium == RT_STREAM || medium == RT_STREAMBUF;
}
// The memory that a port touches. For a C++ stream, that is where its buffers may be.
ad_nodes ad_nodes_of_port(ad_context *, ir_inst *, ad_port);

// What the analysis shows of the floats in some memory.
typedef struct {
  bool active, useful;
  bool surely_active, surely_useful; // and the code shows nothing but floats there
} ad_numbers;
ad_numbers ad_numbers_in_port(ad_context *, ir_inst *, ad_port);
bool ad_is_plain_float(const ad_slot *); // it is never anything else

// Whether a function with an on-demand model is given numbers to move or to overwrite.
bool ad_moves_numbers(ad_context *, ir_inst *call);

#endif
