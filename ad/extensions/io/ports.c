// Lists a call's ports, and works out their sizes.
#include "ad/extensions/io/ports.h"

#include <stdlib.h>
#include <string.h>

const ad_external *ad_row_of(const ir_inst *inst) {
  const bool has_row =
      inst->op == IR_OPAQUE && (inst->kind == AD_CALLS_EXTERNAL || inst->kind == AD_CALLS_UNKNOWN);
  return has_row ? inst->external : NULL;
}

static int count_arguments(const ir_inst *inst) { return (int)inst->count - (inst->op == IR_OPAQUE); }

ir_inst *ad_numbered(ir_inst *inst, int number) {
  if (number != AD_RESULT)
    return number && number <= count_arguments(inst) ? inst->operands[number - 1] : NULL;
  if (inst->op != IR_OPAQUE) return inst;
  return inst->next && inst->next->op == IR_RESULT ? inst->next : NULL;
}

// Leaves out a port whose address is null, or no pointer at all.
static void add_port(ad_context *ad, ad_ports *ports, ir_inst *call, ad_port port) {
  const ir_inst *value = ad_numbered(call, port.at);
  const bool usable = value && (port.medium == RT_VALUE || (ir_is_pointer(value->type) && !ir_is(value, 0)));
  if (port.medium && (usable || !port.at)) VEC_PUSH(ad->pool, *ports, port);
}

static void add_values(ad_context *ad, ad_ports *ports, ir_inst *call, int first, bool converts) {
  for (int i = first; i <= count_arguments(call); i++)
    if (!ir_is_pointer(ad_numbered(call, i)->type))
      add_port(ad, ports, call, (ad_port){.medium = RT_VALUE, .at = i, .converts = converts});
}

// Null unless it is a constant whose conversions take the arguments in order.
static const char *format_of(ad_context *ad, const ir_inst *call, const ad_external *row) {
  const ir_inst *format = call->operands[row->format - 1];
  const bool known =
      format->op == IR_CONSTANT && LLVMIsAGlobalVariable(format->origin) && ad_is_read_only(format->origin);
  const char *text = known ? value_text(ad->pool, format->origin, NULL) : NULL;
  return text && !strchr(text, '$') ? text : NULL;
}

typedef struct {
  char letter; // 0 at the end
  int stars;
  int64_t width, precision; // 0 if there is none
  int longer;               // by how many `l`s, less the `h`s
  bool allocates;
} conversion;

static conversion next_conversion(const char **format, bool scans) {
  conversion c = {0};
  const char *at = strchr(*format, '%');
  while (at && at[1] == '%') at = strchr(at + 2, '%');
  if (!at) return c;
  for (at++; *at && strchr(scans ? "*'0123456789hlLqjztm" : "*'0123456789hlLqjzt.+- #I", *at); at++) {
    if (*at == '.') c.precision = strtoll(at + 1, NULL, 10);
    if (*at > '0' && *at <= '9' && !c.width) c.width = strtoll(at, NULL, 10);
    c.stars += *at == '*';
    c.longer += *at == 'L' ? 2 : (strchr("lqjzt", *at) != NULL) - (*at == 'h');
    c.allocates |= *at == 'm';
  }
  c.letter = *at;
  if (c.letter == '[') at = strchr(at + 1 + (at[1] == '^') + (at[1 + (at[1] == '^')] == ']'), ']');
  *format = at && *at ? at + 1 : "";
  return c;
}

static bool is_variadic(const ir_inst *call) {
  return LLVMIsFunctionVarArg(LLVMGetCalledFunctionType(call->origin));
}

static void add_printed(ad_context *ad, ad_ports *ports, ir_inst *call) {
  int next = call->external->format + 1;
  const char *format = format_of(ad, call, call->external);
  add_port(ad, ports, call, (ad_port){.medium = RT_TEXT, .at = next - 1});
  if (!is_variadic(call)) {
    add_port(ad, ports, call, (ad_port){.medium = RT_ANY_MEMORY, .at = next, .converts = true});
    return;
  }
  add_values(ad, ports, call, next, true);
  for (; !format && next <= count_arguments(call); next++)
    add_port(ad, ports, call, (ad_port){.medium = RT_OBJECT, .at = next});
  for (conversion c; format && (c = next_conversion(&format, false)).letter; next += c.letter != 'm') {
    next += c.stars;
    const ad_port text = {
        .medium = RT_TEXT, .at = next, .count = c.stars ? next - 1 : 0, .fixed = c.precision};
    if (c.letter == 's') add_port(ad, ports, call, text);
  }
}

const ad_external *ad_row_with_format(ad_context *ad, const ir_inst *call, const ad_external *row) {
  const bool prints = row && row->format && row->to.medium && row->format <= count_arguments(call);
  const char *format = prints && is_variadic(call) ? format_of(ad, call, row) : NULL;
  ad_argument_set counts = 0;
  int next = prints ? row->format + 1 : 0;
  for (conversion c; format && (c = next_conversion(&format, false)).letter; next += c.letter != 'm') {
    next += c.stars;
    if (c.letter == 'n') counts |= next < 63 ? AD_ARG(next) : AD_FROM(63);
  }
  if (!counts) return row;
  ad_external *own = POOL_NEW(ad->pool, ad_external);
  *own = *row;
  own->writes |= counts;
  return own;
}

static ad_port scanned(conversion c) {
  if (strchr("aAeEfFgG", c.letter))
    return (ad_port){.medium = RT_BYTES,
                     .fixed = (int64_t)sizeof(float) << (c.longer > 0) << (c.longer > 1),
                     .converts = true};
  if (c.allocates || (c.longer && strchr("cs[", c.letter))) return (ad_port){.medium = RT_OBJECT};
  if (c.letter == 's' || c.letter == '[') return (ad_port){.medium = RT_TEXT};
  const int64_t integer = c.letter == 'p' || c.longer > 0 ? 8 : c.longer < -1 ? 1 : c.longer ? 2 : 4;
  return (ad_port){.medium = RT_CHARACTERS, .fixed = c.letter != 'c' ? integer : c.width ? c.width : 1};
}

static void add_scanned(ad_context *ad, ad_ports *ports, ir_inst *call) {
  int next = call->external->format + 1, assignments = 0;
  const char *format = is_variadic(call) ? format_of(ad, call, call->external) : NULL;
  for (; !format && next <= count_arguments(call); next++) {
    const rt_medium medium = is_variadic(call) ? RT_OBJECT : RT_ANY_MEMORY;
    add_port(ad, ports, call, (ad_port){.medium = medium, .at = next, .converts = true});
    add_port(ad, ports, call, (ad_port){.medium = medium, .at = next});
  }
  for (conversion c; format && (c = next_conversion(&format, true)).letter; next += !c.stars) {
    if (c.stars || c.letter == 'n') continue;
    ad_port port = scanned(c);
    port.at = next;
    port.assignment = ++assignments;
    add_port(ad, ports, call, port);
  }
}

static void add_listed(ad_context *ad, ad_ports *ports, ir_inst *call, ad_port port) {
  port.converts = call->external->converts;
  if (port.medium == RT_VALUE && port.at != AD_RESULT)
    add_values(ad, ports, call, port.at, port.converts);
  else
    add_port(ad, ports, call, port);
}

ad_ports ad_sources_of(ad_context *ad, ir_inst *call) {
  ad_ports ports = {0};
  add_listed(ad, &ports, call, call->external->from);
  if (call->external->format && call->external->to.medium) add_printed(ad, &ports, call);
  return ports;
}

ad_ports ad_destinations_of(ad_context *ad, ir_inst *call) {
  ad_ports ports = {0};
  add_listed(ad, &ports, call, call->external->to);
  if (call->external->format && call->external->from.medium) add_scanned(ad, &ports, call);
  return ports;
}

static ir_inst *as_size(ad_context *ad, ir_inst *value) {
  return ir_resize(ad, ir_bits(ad, value), ad->i64, true);
}

static ir_inst *count_of(ad_context *ad, ir_inst *inst, ad_port port) {
  enum { GCOUNT_OFFSET = 8 };
  const bool is_text = port.medium == RT_TEXT || port.medium == RT_NUMERAL;
  if (!port.count) return ir_i64(ad, is_text && !port.fixed ? INT64_MAX : port.fixed);
  if (port.extent == AD_AS_COUNTED)
    return ir_load(ad, ad->i64, ir_offset_by(ad, inst->operands[0], GCOUNT_OFFSET), (ir_space){0});
  ir_inst *count = as_size(ad, ad_numbered(inst, port.extent == AD_AS_RETURNED ? AD_RESULT : port.count));
  if (port.extent == AD_UP_TO) return ir_binary(ad, LLVMSub, count, as_size(ad, ad_numbered(inst, port.at)));
  if (port.extent == AD_WHOLE && !is_text) return count;
  return ir_select(ad, ir_compare(ad, LLVMIntSLT, count, ir_i64(ad, 0)), ir_i64(ad, is_text ? INT64_MAX : 0),
                   count);
}

ir_inst *ad_size_of_port(ad_context *ad, ir_inst *inst, ad_port port) {
  ir_inst *size = count_of(ad, inst, port);
  if (port.unit) size = ir_binary(ad, LLVMMul, size, ad_numbered(inst, port.unit));
  if (!port.assignment) return size;
  ir_inst *assigned = as_size(ad, ad_numbered(inst, AD_RESULT));
  return ir_select(ad, ir_compare(ad, LLVMIntSGE, assigned, ir_i64(ad, port.assignment)), size,
                   ir_i64(ad, 0));
}
