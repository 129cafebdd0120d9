// What the memory analysis shows at a call's ports, and the rule for what the call overwrites.
#include "ad/extensions/io/ports.h"
#include "ad/linearise/linearise.h"

enum {
  UNBOUNDED = INT32_MAX,
  STREAM_HEAD_BYTES = 136, // from a stream's start to the end of the string in its std::stringbuf
};

bool ad_is_plain_float(const ad_slot *slot) {
  return slot->kinds & AD_FLOATS && !(slot->kinds & (AD_HOLDS_POINTER | AD_HOLDS_INTEGER | AD_GUESSED));
}

static ad_pieces pieces_of(ad_context *ad, ad_ref ref, int64_t size) {
  const int64_t stride = ad_resolve(ref).node->stride;
  ad_pieces pieces = {0};
  ad_list_pieces(&ad->memory->graph, &pieces, ref, stride && size > stride ? stride : size);
  return pieces;
}

static void add_node(ad_context *ad, ad_nodes *nodes, ad_ref ref) {
  ad_node *node = ref.node ? ad_resolve(ref).node : NULL;
  VEC_EACH (known, *nodes)
    if (known == node) return;
  if (node) VEC_PUSH(ad->pool, *nodes, node);
}

// What the first word points to, as that of a string or a descriptor does. It has no node if nothing shows
// it.
static ad_ref contents_of(ad_context *ad, ad_ref owner) {
  const ad_pieces first = pieces_of(ad, owner, 1);
  return first.count ? first.at[0].cell->slot.target : (ad_ref){0};
}

ad_nodes ad_nodes_of_port(ad_context *ad, ir_inst *inst, ad_port port) {
  ad_nodes nodes = {0};
  ir_inst *address = ad_numbered(inst, port.at);
  if (!address || !ad_node_of(ad, address) || (ad_is_stream(port.medium) && !ad_is_cxx_stream(port.medium)))
    return nodes;
  const ad_ref ref = ad_known_slot(ad, address)->target;
  if (ad_is_cxx_stream(port.medium)) {
    const ad_pieces head = pieces_of(ad, ref, STREAM_HEAD_BYTES);
    VEC_EACH (piece, head) add_node(ad, &nodes, piece.cell->slot.target);
  } else {
    add_node(ad, &nodes, ref);
    if (!ad_is_direct(port.medium)) add_node(ad, &nodes, contents_of(ad, ref));
  }
  if (ad_is_cxx_stream(port.medium) || port.medium == RT_VECTORS || port.medium == RT_ANY_MEMORY)
    VEC_EACH (node, nodes)
      VEC_EACH (cell, node->cells) add_node(ad, &nodes, cell->slot.target);
  return nodes;
}

static void note_cell(ad_numbers *numbers, const ad_cell *cell) {
  const ad_slot *slot = &cell->slot;
  if (!(slot->kinds & AD_FLOATS)) return;
  numbers->active |= slot->active;
  numbers->useful |= slot->useful;
  numbers->surely_active |= slot->active && ad_is_plain_float(slot);
  numbers->surely_useful |= slot->useful && ad_is_plain_float(slot);
}

// The caller's bytes that the code shows nothing of are numbers if the call takes them for `raw` ones.
static ad_numbers numbers_in(ad_context *ad, ad_ref ref, int64_t size, bool raw) {
  ad_numbers numbers = {0};
  if (!ref.node) return numbers;
  const ad_pieces pieces = pieces_of(ad, ref, size);
  const ad_node *node = ad_resolve(ref).node;
  int64_t unseen = node->stride && size > node->stride ? node->stride : size;
  VEC_EACH (piece, pieces) {
    note_cell(&numbers, piece.cell);
    if (piece.cell->slot.kinds && !(piece.cell->slot.kinds & AD_GUESSED)) unseen -= piece.size;
  }
  return raw && unseen > 0 && node->flags & AD_DUAL ? (ad_numbers){true, true, true, true} : numbers;
}

// Text of unknown length stays within its array, for which its first byte stands.
static int64_t bound_of(ir_inst *inst, ad_port port) {
  int64_t count = port.fixed, unit = 1;
  const bool known =
      port.count ? port.extent != AD_UP_TO && ir_is_number(ad_numbered(inst, port.count), &count) : count > 0;
  if (known && (!port.unit || ir_is_number(ad_numbered(inst, port.unit), &unit)) && count >= 0 &&
      count < UNBOUNDED && unit >= 0 && unit < UNBOUNDED)
    return count * unit;
  return port.medium == RT_BYTES ? UNBOUNDED : 1;
}

ad_numbers ad_numbers_in_port(ad_context *ad, ir_inst *inst, ad_port port) {
  ad_numbers numbers = {0};
  const ir_inst *address = ad_numbered(inst, port.at);
  if (!address || !ad_node_of(ad, address) || port.medium == RT_BLOCK) return numbers;
  const ad_ref ref = ad_known_slot(ad, address)->target;
  if (ad_is_direct(port.medium)) {
    const bool raw = port.medium == RT_BYTES || (port.medium == RT_OBJECT && port.converts);
    return numbers_in(ad, ref, bound_of(inst, port), raw);
  }
  if (port.medium == RT_STRING || port.medium == RT_DESCRIBED)
    return numbers_in(ad, contents_of(ad, ref), port.converts || port.medium == RT_STRING ? UNBOUNDED : 1,
                      port.converts);
  const ad_nodes nodes = ad_nodes_of_port(ad, inst, port);
  VEC_EACH (node, nodes) {
    VEC_EACH (cell, node->cells) note_cell(&numbers, cell);
    if (node->flags & AD_DUAL && !node->cells.count) numbers.active = numbers.useful = true;
  }
  return numbers;
}

static bool has_known_extent(ad_port port) { return port.medium >= RT_BYTES && port.medium <= RT_TEXT; }

// What is overwritten loses its derivative.
static void constrain_overwritten(ad_context *ad, ir_inst *call) {
  const ad_port port = call->external->to;
  if (call->external->kind != AD_INACTIVE || port.medium != RT_BYTES || ir_is(ad_numbered(call, port.at), 0))
    return;
  const int64_t bound = bound_of(call, port);
  ad_constrain_fill(ad, ad_ref_of(ad, ad_numbered(call, port.at)),
                    bound < UNBOUNDED ? ir_i64(ad, bound) : ad_numbered(call, port.count));
}

// With the null byte, if there is room for one.
static ir_inst *size_of_text(ad_context *ad, ir_inst *text, ir_inst *room) {
  ir_inst *length = ir_runtime(ad, "strnlen", ad->i64, IR_OPERANDS(text, room));
  return ir_least(ad, ir_binary_by(ad, LLVMAdd, length, 1), room);
}

static void clear_overwritten(ad_context *ad, ir_inst *call) {
  if (call->external->kind != AD_INACTIVE) return;
  const ad_ports ports = ad_destinations_of(ad, call);
  VEC_EACH (port, ports) {
    ir_inst *address = ad_numbered(call, port.at);
    if (!has_known_extent(port) || !ad_shadow(ad, address) || !ad_numbers_in_port(ad, call, port).active)
      continue;
    ir_inst *size = ad_size_of_port(ad, call, port);
    ir_inst *branch = ir_if(ad, ir_binary(ad, LLVMAnd, ir_is_set(ad, address), ir_is_set(ad, size)));
    ad_clear_companions(ad, ad_place_of(ad, address),
                        port.medium == RT_TEXT ? size_of_text(ad, address, size) : size);
    ir_after(ad, branch);
  }
}

static bool is_cleared(ad_context *ad, ir_inst *call, int argument) {
  const ad_ports ports = ad_destinations_of(ad, call);
  VEC_EACH (port, ports)
    if (port.at == argument && has_known_extent(port)) return true;
  return false;
}

static bool has_tangents(ad_context *ad, ir_inst *pointer, bool raw) {
  const ad_numbers first = numbers_in(ad, ad_ref_of(ad, pointer), 1, raw);
  return first.active && first.useful;
}

// A parameter that the code never reads is taken for numbers too, as text would be Const. Indexing blurs the
// text in a structure with the array beside it.
static bool starts_with_active_number(ad_context *ad, ir_inst *pointer) {
  const ad_ref ref = ad_ref_of(ad, pointer);
  return !ref.node->stride &&
         numbers_in(ad, ref, 1, ref.node->name && !ref.node->cells.count && !ref.offset).surely_active;
}

// Refuses a call that overwrites active numbers in a way that can't be followed, or isn't what its name says.
static void check_ports(ad_context *ad, ir_inst *call) {
  if (call->external->kind != AD_INACTIVE) return;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *argument = call->operands[i];
    if (!ir_is_pointer(argument->type) || ir_is(argument, 0)) continue;
    if (call->external->no_numbers && starts_with_active_number(ad, argument))
      AD_NOTE_REFUSAL(
          ad, call->origin,
          "active numbers are passed to '%s', where the library's function of that name takes none; add its "
          "IR to the program, give it a custom rule, or declare it inactive",
          value_name(ad_callee_of(call)));
    if (!ad_has_operand(call->external->writes_number, i) || is_cleared(ad, call, (int)i + 1)) continue;
    if (has_tangents(ad, argument, call->external->has_on_demand_model))
      AD_NOTE_REFUSAL(ad, call->origin,
                      "'%s' writes over active values; read into a buffer of its own, and copy from there",
                      value_name(ad_callee_of(call)));
  }
}

// A pointer that is followed by a length or by another pointer may be the start of any range of bytes. Any
// pointer may be a string's, or lead to a structure that starts with one.
static bool leads_to_numbers(ad_context *ad, ir_inst *call, unsigned i) {
  const ad_ref ref = ad_ref_of(ad, call->operands[i]);
  const bool owns = ad_has_operand(call->external->owns_text, i), ranges = i + 2 < call->count;
  const bool counted = ranges && call->operands[i + 1]->type == ad->i64;
  return numbers_in(ad, contents_of(ad, ref), UNBOUNDED, false).active ||
         (!owns && numbers_in(ad, ref, counted ? UNBOUNDED : 1, ranges).active);
}

bool ad_moves_numbers(ad_context *ad, ir_inst *call) {
  const ad_port to = call->external->to;
  if (to.medium) return has_tangents(ad, ad_numbered(call, to.at), true);
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *argument = call->operands[i];
    if (argument->type == ad->i8 && ad_slot_of(ad, argument)->active) return true;
    if (ir_is_pointer(argument->type) && !ir_is(argument, 0) && leads_to_numbers(ad, call, i)) return true;
  }
  ir_inst *result = ad_numbered(call, AD_RESULT);
  return result && ir_is_pointer(result->type) && !call->external->returns &&
         numbers_in(ad, ad_ref_of(ad, result), UNBOUNDED, false).active;
}

static const ad_external *match(ad_context *ad, const ir_inst *call, LLVMValueRef callee) {
  return callee ? ad_row_with_format(ad, call, ad_external_of(ad, callee)) : NULL;
}

AD_EXTENSION(io) = {
    .match = match, .constrain = constrain_overwritten, .check = check_ports, .linearise = clear_overwritten};
