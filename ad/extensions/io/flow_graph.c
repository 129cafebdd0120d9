#include "ad/extensions/io/flow_graph.h"

#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"
#include "base/text.h"

#include <string.h>

static ad_vertex *vertex_of(flow_graph *g, const void *value_or_node) {
  ad_vertex *vertex = map_get(&g->vertices, value_or_node);
  if (!vertex) map_put(g->ad->pool, &g->vertices, value_or_node, vertex = POOL_NEW(g->ad->pool, ad_vertex));
  return vertex;
}

void flow_add_edge(flow_graph *g, ad_vertex *from, ad_vertex *to, unsigned mask) {
  VEC_PUSH(g->ad->pool, g->edges, ((flow_edge){from, to, mask}));
}

static void join(flow_graph *g, ad_vertex *a, ad_vertex *b, unsigned mask) {
  flow_add_edge(g, a, b, mask);
  flow_add_edge(g, b, a, mask);
}

// An array of numbers isn't taken for a stream's buffer, or for an alias of text, so its loops aren't
// tracked.
static bool is_all_numbers(const ad_node *node) {
  bool numbers = node->cells.count > 0;
  VEC_EACH (cell, node->cells)
    numbers &= cell->size >= (int64_t)sizeof(float) && ad_is_plain_float(&cell->slot) && cell->slot.useful;
  return numbers && !(node->flags & AD_FOREIGN && !node->name);
}

static ad_vertex *vertex_of_port(flow_graph *g, ir_inst *inst, ad_port port) {
  if (port.medium == RT_VALUE) return vertex_of(g, ad_numbered(inst, port.at));
  const ad_nodes nodes = ad_nodes_of_port(g->ad, inst, port);
  const bool is_stream = ad_is_stream(port.medium), is_library = ad_row_of(inst);
  ad_vertex *all = is_stream ? &g->files : POOL_NEW(g->ad->pool, ad_vertex);
  if (port.medium == RT_MESSAGE || port.medium == RT_ENVIRONMENT) join(g, all, &g->aliases, RT_AS_TEXT);
  VEC_EACH (node, nodes) {
    if (is_stream && is_all_numbers(node)) continue;
    join(g, all, vertex_of(g, node), EVERYTHING);
    const bool is_text = is_library ? !is_stream && (port.medium != RT_BYTES || !is_all_numbers(node))
                                    : inst->op == IR_COPY && node->flags & (AD_GLOBAL | AD_BEHIND_GLOBAL);
    if (is_text && node->flags & AD_SHARED) join(g, vertex_of(g, node), &g->aliases, RT_AS_TEXT);
  }
  return all;
}

static bool is_computed(const ir_inst *value) {
  return value->op == IR_RESULT && ir_calls(value->operands[0], AD_COMPUTES);
}

// Bits that come from an active float, or from an active argument, and that nothing counts or addresses with.
static bool may_be_active_bits(const ad_slot *slot) {
  return slot->active && (slot->kinds & AD_GUESSED || !(slot->kinds & (AD_HOLDS_POINTER | AD_HOLDS_INTEGER)));
}

// Whether an integer is some of the bits of an active float.
static bool is_active_bits(const ad_context *ad, const ir_inst *value, int depth) {
  if (!ad_known_slot(ad, value) || !ad_known_slot(ad, value)->active) return false;
  if (ad_is_plain_float(ad_known_slot(ad, value))) return true;
  if (value->op == IR_LOAD) return may_be_active_bits(ad_known_slot(ad, value));
  if (value->op != IR_CAST && value->op != IR_BINARY && !is_computed(value)) return false;
  const ir_inst *maker = is_computed(value) ? value->operands[0] : value;
  for (unsigned i = 0; depth && i < maker->count; i++)
    if (is_active_bits(ad, maker->operands[i], depth - 1)) return true;
  return false;
}

// A number that the code has taken apart, as to change its byte order, is no float in memory.
static bool holds_active_bits(ad_context *ad, ir_inst *call, ad_port port) {
  const ad_nodes nodes = ad_nodes_of_port(ad, call, port);
  VEC_EACH (node, nodes)
    VEC_EACH (cell, node->cells)
      if (cell->written && !(cell->slot.kinds & AD_FLOATS) && may_be_active_bits(&cell->slot)) return true;
  return false;
}

// Rust's formatting, like any that is in the IR, leaves digits that depend on the number's bits.
bool flow_is_digit_of(const ir_inst *inst, bool made) {
  if (inst->op != IR_BINARY) return false;
  const ir_inst *by = inst->operands[1];
  if (made) return (inst->opcode == LLVMAdd || inst->opcode == LLVMOr) && ir_is(by, '0');
  return (inst->opcode == LLVMAdd && ir_is(by, -'0')) || (inst->opcode == LLVMAnd && ir_is(by, 15)) ||
         ((inst->opcode == LLVMSub || inst->opcode == LLVMXor) && ir_is(by, '0'));
}

static bool makes_active_digit(const ad_context *ad, const ir_inst *inst) {
  return flow_is_digit_of(inst, true) && ad_known_slot(ad, inst) && ad_known_slot(ad, inst)->active;
}

static ad_end source_of(const flow_graph *g, ir_inst *call, ad_port port) {
  enum { DEPTH = 4 };
  const unsigned form = port.converts ? RT_AS_TEXT : RT_AS_BYTES;
  if (port.medium == RT_VALUE)
    return (ad_end){.port = port,
                    .forms = is_active_bits(g->ad, ad_numbered(call, port.at), DEPTH) ? form : 0};
  if (port.medium == RT_TEXT || port.medium == RT_NUMERAL || (port.medium == RT_OBJECT && !port.converts))
    return (ad_end){.port = port};
  const ad_numbers numbers = ad_numbers_in_port(g->ad, call, port);
  if (ad_is_stream(port.medium))
    return (ad_end){port, NULL, numbers.active || g->lent.active ? RT_AS_BYTES : 0, true};
  const bool active =
      numbers.active || (port.medium == RT_BYTES && !port.converts && holds_active_bits(g->ad, call, port));
  return (ad_end){port, NULL, active ? form : 0,
                  !port.converts && !(port.medium == RT_BYTES && numbers.surely_active)};
}

static unsigned forms_used(ad_context *ad, ir_inst *inst, ad_port port) {
  if (ad_is_stream(port.medium)) return 0;
  if (port.medium != RT_VALUE) {
    const ad_numbers numbers = ad_numbers_in_port(ad, inst, port);
    if (!numbers.useful) return 0;
    const bool is_data = port.medium == RT_BYTES || port.assignment; // rather than text, as `%lx` assigns
    return port.converts || (numbers.surely_useful && is_data) ? EITHER : RT_AS_BYTES;
  }
  const ad_slot *slot = ad_known_slot(ad, ad_numbered(inst, port.at));
  if (!slot || !slot->useful || !ad_row_of(inst)) return 0;
  const bool is_bits = ad_numbered(inst, port.at)->type == ad->i64 && !(slot->kinds & AD_HOLDS_INTEGER);
  return !port.converts ? RT_AS_BYTES : slot->kinds & AD_FLOATS || is_bits ? EITHER : 0;
}

static ad_step *new_step(flow_graph *g, ir_inst *inst) {
  ad_step *step = POOL_NEW(g->ad->pool, ad_step);
  *step = (ad_step){.inst = inst, .function = g->function};
  VEC_PUSH(g->ad->pool, g->steps, step);
  return step;
}

void flow_add_source(flow_graph *g, ad_step *step, ad_end end) {
  end.vertex = vertex_of_port(g, step->inst, end.port);
  step->vertex.holds |= end.forms;
  flow_add_edge(g, end.vertex, &step->vertex, EVERYTHING);
  VEC_PUSH(g->ad->pool, step->from, end);
}

void flow_add_use(flow_graph *g, ad_step *step, unsigned forms) {
  step->vertex.wanted |= forms;
  VEC_PUSH(g->ad->pool, step->to, ((ad_end){.vertex = POOL_NEW(g->ad->pool, ad_vertex), .forms = forms}));
}

// What it shows changes with the file, so the loads from there are tracked too.
static bool maps_file(const ir_inst *inst) {
  return ad_row_of(inst) && inst->external->opens.medium == RT_MAPPING;
}

static bool stores_numbers_in_file(ad_context *ad, ir_inst *inst) {
  return maps_file(inst) && ad_numbers_in_port(ad, inst, inst->external->to).active;
}

// A number that has been parsed is text no more, but Fortran's descriptors don't show what they describe.
static void add_destination(flow_graph *g, ad_step *step, ad_port port) {
  const unsigned used = forms_used(g->ad, step->inst, port);
  if (used) flow_add_use(g, step, used);
  if (port.converts && step->from.count && step->from.at[0].port.medium != RT_VALUE &&
      !ad_is_stream(port.medium) && port.medium != RT_DESCRIBED) {
    flow_add_edge(g, &step->vertex, vertex_of_port(g, step->inst, port), NUMERIC);
    return;
  }
  const unsigned lent = ad_is_stream(port.medium) && g->lent.surely_useful ? RT_AS_BYTES : 0;
  const ad_end end = {.port = port, .vertex = vertex_of_port(g, step->inst, port), .forms = lent};
  end.vertex->wanted |= lent;
  flow_add_edge(g, &step->vertex, end.vertex, maps_file(step->inst) ? EVERYTHING : EVERYTHING & ~used);
  VEC_PUSH(g->ad->pool, step->to, end);
}

static void add_move(flow_graph *g, ir_inst *inst, ad_port from, ad_port to) {
  ad_step *step = new_step(g, inst);
  if (from.medium) flow_add_source(g, step, (ad_end){.port = from});
  add_destination(g, step, to);
}

static bool is_carrier(const ad_context *ad, const ir_inst *value) {
  return value->type && ir_is_integer(value->type) && value->type != ad->i1;
}

static ad_port value_port(int number) { return (ad_port){.medium = RT_VALUE, .at = number}; }
static ad_port object_port(int number) { return (ad_port){.medium = RT_OBJECT, .at = number}; }

static ad_port accessed(const ad_context *ad, const ir_inst *value) {
  return (ad_port){.medium = RT_CHARACTERS, .at = 1, .fixed = ir_size(ad, value->type)};
}

// A stream's own buffer is the one place where a float may be loaded that nothing was seen to store.
static void read_load(flow_graph *g, ir_inst *load) {
  const ad_node *node = ad_node_of(g->ad, load->operands[0]);
  if (is_carrier(g->ad, load)) add_move(g, load, accessed(g->ad, load), value_port(AD_RESULT));
  if (!ir_is_float(load->type) || !ad_known_slot(g->ad, load)->useful ||
      (node->flags & AD_ORIGINS) != AD_FOREIGN)
    return;
  ad_step *step = new_step(g, load);
  flow_add_source(g, step, (ad_end){.port = accessed(g->ad, load)});
  flow_add_use(g, step, RT_AS_BYTES);
}

// An integer goes into a useful float by its value, or as its bits.
static void read_cast_to_float(flow_graph *g, ir_inst *cast) {
  if (!ad_known_slot(g->ad, cast) || !ad_known_slot(g->ad, cast)->useful) return;
  vertex_of(g, cast->operands[0])->wanted |= NUMERIC;
  if (cast->opcode != LLVMBitCast || !is_carrier(g->ad, cast->operands[0])) return;
  ad_step *step = new_step(g, cast);
  flow_add_source(g, step, (ad_end){.port = value_port(1)});
  flow_add_use(g, step, RT_AS_BYTES);
}

static void read_arithmetic(flow_graph *g, ir_inst *inst) {
  const ir_inst *result = ad_numbered(inst, AD_RESULT);
  if (inst->op == IR_CAST && ir_is_float(inst->type)) read_cast_to_float(g, inst);
  if (!result || !is_carrier(g->ad, result)) return;
  ad_step *step = new_step(g, inst);
  for (unsigned i = 0; i < inst->count; i++)
    if (is_carrier(g->ad, inst->operands[i]) && inst->operands[i]->op != IR_CONSTANT)
      flow_add_source(g, step,
                      (ad_end){.port = value_port((int)i + 1),
                               .forms = makes_active_digit(g->ad, inst) ? RT_AS_TEXT : 0});
  add_destination(g, step, value_port(AD_RESULT));
}

static void read_defined(flow_graph *g, ir_inst *call) {
  const ir_function *callee = call->callee;
  for (size_t i = 0; i < callee->parameters.count; i++)
    if (call->operands[i]->op != IR_CONSTANT)
      flow_add_edge(g, vertex_of(g, call->operands[i]), vertex_of(g, callee->parameters.at[i]), EVERYTHING);
  AD_EACH_RESULT(result, call)
  flow_add_edge(g, vertex_of(g, callee->body.last->operands[result->index]), vertex_of(g, result),
                EVERYTHING);
}

static bool is_own_text(const ad_node *node) {
  bool text = node->flags & (AD_STACK | AD_HEAP | AD_GLOBAL);
  VEC_EACH (cell, node->cells) text &= !(cell->slot.kinds & (AD_FLOATS | AD_HOLDS_POINTER));
  return text;
}

// What returns an integer or a pointer through a pointer is far more often a stream's own virtual function.
bool flow_may_be_library_method(const ir_inst *call) {
  LLVMTypeRef result = LLVMTypeOf(call->origin);
  return call->kind == AD_CALLS_POINTER && (ir_is_integer(result) || ir_is_pointer(result));
}

// A language's own library reads no file by itself.
static bool may_read_files(const ir_inst *call) {
  LLVMValueRef callee = ad_callee_of(call);
  return callee ? !value_is_of_language_library(callee) && !attribute_never_writes(callee)
                : call->kind == AD_CALLS_POINTER;
}

// A function that nothing is known of may parse what it is given, into its result or into a variable for the
// purpose, or may copy it to another buffer. The user's word is taken for one that is declared inactive.
static void read_unknown(flow_graph *g, ir_inst *call) {
  ad_step *step = new_step(g, call);
  unsigned used = 0;
  if (may_read_files(call) && !flow_may_be_library_method(call))
    flow_add_source(g, step, (ad_end){.port = {.medium = RT_UNSEEN_CODE}});
  for (int i = 1; i < (int)call->count; i++) {
    const ad_node *node =
        ir_is_pointer(call->operands[i - 1]->type) ? ad_node_of(g->ad, call->operands[i - 1]) : NULL;
    if (!node) continue;
    flow_add_source(g, step, (ad_end){.port = object_port(i)});
    if (is_own_text(node)) add_destination(g, step, object_port(i));
    if (ad_numbers_in_port(g->ad, call, (ad_port){.medium = RT_BYTES, .at = i, .fixed = 1}).surely_useful)
      used |= node->flags & AD_STACK && node->cells.count == 1 && !node->stride ? EITHER : RT_AS_BYTES;
  }
  AD_EACH_RESULT(result, call) {
    const ad_slot *slot = ad_known_slot(g->ad, result);
    if (ir_is_float(result->type) && slot && slot->useful) used = EITHER;
    if (ir_is_pointer(result->type) && result == call->next) add_destination(g, step, object_port(AD_RESULT));
  }
  if (used) flow_add_use(g, step, used);
}

// Until it has its model, it may move anything that it is given to anywhere else that it can reach.
static void read_unmodelled(flow_graph *g, ir_inst *call) {
  ad_vertex *all = &new_step(g, call)->vertex;
  for (int i = AD_RESULT; i < (int)call->count; i++) {
    const ir_inst *value = ad_numbered(call, i);
    if (value && value->type == g->ad->i8 && value->op != IR_CONSTANT)
      flow_add_edge(g, vertex_of(g, value), all, EVERYTHING);
    if (!value || !ir_is_pointer(value->type)) continue;
    const ad_port string = {.medium = RT_STRING, .at = i};
    join(g, all, vertex_of_port(g, call, string), EVERYTHING);
    if (ad_numbers_in_port(g->ad, call, object_port(i)).useful ||
        ad_numbers_in_port(g->ad, call, string).useful)
      all->wanted |= RT_AS_BYTES;
  }
}

// The library calls these members of a std::streambuf of the program's, so their stores are never tracked.
static bool streambufs_keep_text(const ad_context *ad) {
  reach_search search = {.pool = ad->pool};
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    if (!text_starts_with(value_name(f), "_ZNS") &&
        (strstr(value_name(f), "8overflowEi") || strstr(value_name(f), "6xsputnEPKcl")))
      reach_value(&search, f);
  reach_all(&search);
  VEC_EACH (value, search.found) {
    const value_list body = value_has_body(value) ? value_instructions(ad->pool, value) : (value_list){0};
    if (LLVMIsAFunction(value) && strstr(value_name(value), "basic_stringI")) return true;
    VEC_EACH (inst, body)
      if (LLVMIsAMemIntrinsic(inst) ||
          (LLVMIsAStoreInst(inst) && LLVMTypeOf(LLVMGetOperand(inst, 0)) == ad->i8))
        return true;
  }
  return false;
}

static bool is_writable_text(const flow_graph *g, ir_inst *call, ad_port port) {
  if (port.medium != RT_TEXT && port.medium != RT_NUMERAL && port.medium != RT_STRING &&
      port.medium != RT_CHARACTERS)
    return false;
  const ad_node *node = ad_node_of(g->ad, ad_numbered(call, port.at));
  return node && (node->flags & AD_ORIGINS) != AD_READ_ONLY;
}

static void read_library(flow_graph *g, ir_inst *call) {
  const ad_external *row = call->external;
  if (row->keeps.medium) join(g, &g->aliases, vertex_of_port(g, call, row->keeps), RT_AS_TEXT);
  if (row->opens.medium) join(g, &g->files, vertex_of_port(g, call, row->opens), EVERYTHING);
  if (row->has_on_demand_model && !row->to.medium) {
    read_unmodelled(g, call);
    return;
  }
  ad_step *step = new_step(g, call);
  const ad_ports sources = ad_sources_of(g->ad, call), destinations = ad_destinations_of(g->ad, call);
  VEC_EACH (port, sources) flow_add_source(g, step, source_of(g, call, port));
  VEC_EACH (port, sources)
    if (g->streambufs_keep_text && is_writable_text(g, call, port))
      flow_add_source(g, step, (ad_end){.port = {.medium = RT_OWN_STREAMBUFS}});
  VEC_EACH (port, destinations) add_destination(g, step, port);
  if (!stores_numbers_in_file(g->ad, call)) return;
  step = new_step(g, call);
  flow_add_source(g, step, (ad_end){.port = value_port(row->from.count), .forms = RT_AS_BYTES});
  add_destination(g, step, row->from);
}

static void read_opaque(flow_graph *g, ir_inst *inst) {
  if (ad_row_of(inst))
    read_library(g, inst);
  else if (inst->kind == AD_CALLS_DEFINED)
    read_defined(g, inst);
  else if (inst->kind == AD_COMPUTES)
    read_arithmetic(g, inst);
  else if (inst->kind == AD_CALLS_UNKNOWN ||
           (inst->kind == AD_CALLS_POINTER && !ad_passes_activity(g->ad, inst)))
    read_unknown(g, inst);
}

static void read_instruction(flow_graph *g, ir_inst *inst) {
  const ad_port first = {.medium = RT_CHARACTERS, .at = 1, .count = 3},
                second = {.medium = RT_CHARACTERS, .at = 2, .count = 3};
  switch (inst->op) {
  case IR_LOAD: read_load(g, inst); break;
  case IR_STORE:
    if (is_carrier(g->ad, inst->operands[1]))
      add_move(g, inst, value_port(2), accessed(g->ad, inst->operands[1]));
    break;
  case IR_COPY: add_move(g, inst, second, first); break;
  case IR_FILL: add_move(g, inst, (ad_port){0}, first); break;
  case IR_SET:
    if (is_carrier(g->ad, inst->operands[1])) add_move(g, inst, value_port(2), value_port(1));
    break;
  case IR_GET:
  case IR_BINARY:
  case IR_CAST:
  case IR_SELECT: read_arithmetic(g, inst); break;
  case IR_OPAQUE: read_opaque(g, inst); break;
  default: break;
  }
}

bool flow_writes_numbers(const flow_graph *g, ir_inst *inst) {
  if (!ad_row_of(inst)) return makes_active_digit(g->ad, inst);
  const ad_ports sources = ad_sources_of(g->ad, inst);
  VEC_EACH (port, sources)
    if (source_of(g, inst, port).forms) return true;
  return stores_numbers_in_file(g->ad, inst);
}

void flow_read_functions(flow_graph *g) {
  ad_context *ad = g->ad;
  g->streambufs_keep_text = streambufs_keep_text(ad);
  VEC_EACH (function, ad->functions) {
    g->function = function;
    IR_WALK (inst, &function->body)
      if (!(inst->flags & IR_NO_RETURN)) read_instruction(g, inst);
  }
}
