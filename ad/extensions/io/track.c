// Emits the calls of base/abi/taint.h around the steps of round trips. They belong to the primal's side.
#include "ad/extensions/io/round_trips.h"

#include <string.h>

typedef struct {
  ad_context *ad;
  map taints; // from a value to its taint, and from a variable to one that holds its taint
} tracker;

static ir_inst *small(ad_context *ad, int64_t number) { return ir_integer(ad, ad->i32, number); }

static ir_inst *either(ad_context *ad, ir_inst *a, ir_inst *b) {
  return ir_is(a, 0) ? b : ir_is(b, 0) ? a : ir_binary(ad, LLVMOr, a, b);
}

static ir_inst *call_on(ad_context *ad, const char *name, LLVMTypeRef result, ir_inst *inst, ad_port port,
                        ir_inst *last) {
  ir_inst *address = port.at ? ad_numbered(inst, port.at) : ir_zero(ad, ad->pointer);
  if (port.medium == RT_MAPPING) address = ir_cast(ad, LLVMIntToPtr, address, ad->pointer);
  ir_inst *size = ad_size_of_port(ad, inst, port);
  return ir_runtime(ad, name, result,
                    IR_OPERANDS(small(ad, ad->level), small(ad, port.medium), address, size, last));
}

static ir_inst *ask(ad_context *ad, ir_inst *inst, ad_port port, bool may_be_numbers) {
  return call_on(ad, "adjit_rt_taint_of", ad->i32, inst, port, small(ad, may_be_numbers));
}

static void announce(ad_context *ad, rt_medium event) {
  call_on(ad, "adjit_rt_taint_set", ad->i32, NULL, (ad_port){.medium = event}, small(ad, 0));
}

static ir_inst *variable_for(tracker *t, const ir_inst *variable) {
  ir_inst *own = map_get(&t->taints, variable);
  if (!own) map_put(t->ad->pool, &t->taints, variable, own = ir_variable(t->ad, t->ad->i32));
  return own;
}

// A value from another function is taken to have any taint that memory has had.
static ir_inst *taint_of_value(tracker *t, ir_inst *value) {
  if (value->op == IR_VARIABLE) return ir_get(t->ad, variable_for(t, value));
  ir_inst *known = map_get(&t->taints, value);
  if (known) return known;
  const bool crosses = value->op == IR_PARAMETER || value->op == IR_RESULT;
  return crosses ? ask(t->ad, value, (ad_port){.medium = RT_ANY_MEMORY}, false) : small(t->ad, 0);
}

static ir_inst *taint_of_source(tracker *t, const ad_step *step, ad_end source) {
  ad_context *ad = t->ad;
  const bool may_be_numbers = source.may_be_text && source.forms & step->vertex.wanted;
  ir_inst *own = small(ad, source.may_be_text ? 0 : source.forms);
  if (!may_be_numbers && !(source.vertex->holds & step->vertex.wanted)) return own;
  return either(ad, own,
                source.port.medium == RT_VALUE ? taint_of_value(t, ad_numbered(step->inst, source.port.at))
                                               : ask(ad, step->inst, source.port, may_be_numbers));
}

static void forbid(ad_context *ad, const ir_inst *inst, ir_inst *taint, unsigned forms, const char *cause) {
  LLVMValueRef callee = inst->op == IR_OPAQUE ? ad_callee_of(inst) : NULL;
  const char *message =
      ad_message(ad, inst->origin, "%s %s, or apply adjit_stop_gradient to the number before it is written",
                 callee ? pool_format(ad->pool, "'%s'", value_name(callee)) : "it", cause);
  ir_inst *text = ir_constant(ad, value_add_text(ad->module, message, "adjit.round_trip"));
  ir_runtime(ad, "adjit_rt_taint_use", NULL, IR_OPERANDS(ir_binary_by(ad, LLVMAnd, taint, forms), text));
}

static void taint_value(tracker *t, ir_inst *value, ir_inst *taint) {
  if (value->op == IR_VARIABLE)
    ir_set(t->ad, variable_for(t, value), taint);
  else
    map_put(t->ad->pool, &t->taints, value, taint);
}

static void track_destination(tracker *t, const ad_step *step, ad_end end, ir_inst *taint) {
  if (end.port.medium == RT_VALUE) {
    if (ad_is_live(end.vertex)) taint_value(t, ad_numbered(step->inst, end.port.at), taint);
  } else if (ad_is_live(end.vertex)) {
    taint = call_on(t->ad, "adjit_rt_taint_set", t->ad->i32, step->inst, end.port, taint);
  } else if (end.port.medium) {
    return;
  }
  if (end.forms & step->vertex.holds)
    forbid(t->ad, step->inst, taint, end.forms,
           "reads back an active number that was written to a file or as text, where it lost its derivative; "
           "keep the number in a variable");
}

// A unit's number is soon another file's, so its file is asked for, before the statement takes the unit.
static ir_inst *name_of_unit(ad_context *ad, ir_inst *unit) {
  enum { NAME_KEYWORD = 685780 }; // flang's hash of "NAME"
  ir_inst *size = ir_i64(ad, RT_NAME_BYTES), *name = ir_scratch(ad, RT_NAME_BYTES, 1);
  IR_EMIT(ad, IR_FILL, NULL, name, ir_integer(ad, ad->i8, ' '), size);
  ir_inst *statement = ir_runtime(ad, "_FortranAioBeginInquireUnit", ad->pointer,
                                  IR_OPERANDS(unit, ir_zero(ad, ad->pointer), small(ad, 0)));
  ir_runtime(ad, "_FortranAioInquireCharacter", ad->i1,
             IR_OPERANDS(statement, ir_i64(ad, NAME_KEYWORD), name, size));
  ir_runtime(ad, "_FortranAioEndIoStatement", ad->i32, 1, &statement);
  return name;
}

// A C++ stream needs no link, as it shows its own buffer.
static bool returns_handle(ir_inst *call) {
  return call->external->opens.medium && call->external->opens.medium != RT_STREAMBUF &&
         ad_numbered(call, AD_RESULT);
}

static void track_link(ad_context *ad, ir_inst *call) {
  const ad_port port = call->external->opens;
  ir_before(ad, call);
  ir_inst *name = port.medium == RT_UNIT ? name_of_unit(ad, ad_numbered(call, port.count)) : NULL;
  ir_after_results(ad, call);
  ir_inst *link = call_on(ad, "adjit_rt_taint_link", NULL, call, port, ad_numbered(call, AD_RESULT));
  if (name) link->operands[2] = name;
}

// Another process may read a file while the call waits for its answer.
static bool is_known_afterwards(ad_end source) {
  return source.port.medium == RT_FILE || source.port.medium == RT_DESCRIPTOR;
}

// The first breach gives the message, and this one has a remedy of its own.
static void forbid_unseen_reads(ad_context *ad, const ad_step *step, ir_inst *taint) {
  VEC_EACH (end, step->to)
    if (!end.port.medium && !ir_is(taint, 0))
      forbid(ad, step->inst, taint, end.forms,
             "has no IR, and may read back an active number that was written to a file; if it doesn't, "
             "declare it inactive. Or write to the standard error");
}

// A C++ stream may move its buffer as it grows, so what it held is asked for first.
static void track_step(tracker *t, const ad_step *step) {
  ad_context *ad = t->ad;
  ir_inst *inst = step->inst, *taint = small(ad, 0), *held = taint;
  ad->origin = inst->origin;
  ir_before(ad, inst);
  VEC_EACH (source, step->from) {
    ir_inst *own = is_known_afterwards(source) ? small(ad, 0) : taint_of_source(t, step, source);
    if (source.port.medium == RT_UNSEEN_CODE) forbid_unseen_reads(ad, step, own);
    taint = either(ad, taint, own);
  }
  VEC_EACH (end, step->to)
    if (ad_is_cxx_stream(end.port.medium) && ad_is_live(end.vertex) && !inst->external->replaces)
      held = ask(ad, inst, end.port, false);
  ir_after_results(ad, inst);
  VEC_EACH (source, step->from)
    if (is_known_afterwards(source)) taint = either(ad, taint, taint_of_source(t, step, source));
  VEC_EACH (end, step->to) track_destination(t, step, end, either(ad, taint, held));
  if (ad_row_of(inst) && returns_handle(inst)) track_link(ad, inst);
}

static bool starts_process(const ad_round_trips *trips) {
  VEC_EACH (step, trips->steps)
    VEC_EACH (end, step->to)
      if (end.port.medium == RT_PROCESS) return true;
  return false;
}

void ad_track_round_trips(ad_context *ad) {
  const ad_round_trips *trips = ad->round_trips;
  if (!trips->steps.count) return;
  tracker t = {.ad = ad};
  VEC_EACH (step, trips->steps) track_step(&t, step);
  ir_at_start(ad, ad_root(ad));
  ir_runtime(ad, "adjit_rt_taint_open", NULL, 0, NULL);
  if (starts_process(trips)) announce(ad, RT_READERS);
  ir_before(ad, ad_root(ad)->body.last);
  ir_runtime(ad, "adjit_rt_taint_check", NULL, 0, NULL);
}

// The catalogue's functions that do so say it in their names.
static bool may_open_files(const ir_inst *call) {
  if (call->op != IR_OPAQUE || call->flags & IR_NO_RETURN) return false;
  if (call->kind != AD_CALLS_EXTERNAL)
    return call->kind == AD_CALLS_UNKNOWN || call->kind == AD_CALLS_POINTER;
  if (call->external->kind != AD_INACTIVE) return call->external->writes_anywhere;
  const char *name = value_name(ad_callee_of(call));
  return strstr(name, "open") || strstr(name, "Open") || strstr(name, "tmpfile") || strstr(name, "fstream") ||
         strstr(name, "syscall");
}

// It is done before the linearisation, which replaces some calls.
static void announce_openings(ad_context *ad, ir_function *function) {
  IR_WALK (call, &function->body) {
    if (!may_open_files(call)) continue;
    function->is_active = true;
    ir_after_results(ad, call);
    announce(ad, RT_OPENED_FILES);
  }
}

void ad_plan_round_trips(ad_context *ad) {
  const ad_round_trips *trips = ad->round_trips;
  if (trips->unmodelled && !trips->unmodelled->external->to.medium) // or else `check_ports` refuses it
    AD_REFUSE(
        ad, trips->unmodelled->origin,
        "'%s' may move an active number's bytes or its text, and has no body; use memcpy, or compile as "
        "C++20, where std::string has bodies",
        value_name(ad_callee_of(trips->unmodelled)));
  VEC_EACH (step, trips->steps) step->function->is_active = true;
  VEC_EACH (function, ad->functions)
    if (trips->steps.count && trips->uses_files) announce_openings(ad, function);
}
