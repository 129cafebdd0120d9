// Finds the paths in the flow graph that lead from an active number back to a useful one.
#include "ad/extensions/io/round_trips.h"

#include "ad/extensions/io/flow_graph.h"
#include "base/text.h"

#include <string.h>

static bool spread(unsigned *to, unsigned more) {
  const bool grows = more & ~*to;
  *to |= more;
  return grows;
}

static void propagate(flow_graph *g) {
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = 0, count = g->edges.count; i < 2 * count; i++) {
      const flow_edge e = g->edges.at[i < count ? i : (2 * count) - 1 - i];
      changed |= spread(&e.to->holds, e.from->holds & e.mask);
      changed |= spread(&e.from->wanted, e.to->wanted & e.mask);
    }
  }
}

static bool parses(const ir_inst *inst) {
  const ad_external *row = ad_row_of(inst);
  return row && row->from.medium && row->from.medium != RT_VALUE &&
         (row->format || (row->converts && !ad_is_stream(row->to.medium) && row->to.medium != RT_CHARACTERS));
}

// A number may be parsed as integers, which then go into a useful float. A parser that is in the IR shows
// itself where it takes a digit's value.
static void add_parsers(flow_graph *g) {
  VEC_EACH (step, g->steps)
    if ((flow_is_digit_of(step->inst, false) || parses(step->inst)) && step->vertex.wanted & NUMERIC)
      flow_add_use(g, step, RT_AS_TEXT);
}

static bool is_of_libcxx_stream(LLVMValueRef function) {
  const char *name = function ? value_name(function) : "";
  return text_starts_with(name, "_ZNSt3__1") && (strstr(name, "stream") || strstr(name, "ios_base"));
}

static bool uses_libcxx_streams(const ad_context *ad) {
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    if (LLVMGetFirstUse(f) && is_of_libcxx_stream(f)) return true;
  return false;
}

static unsigned forms_of_uses(const ad_step *step) {
  unsigned forms = 0;
  VEC_EACH (end, step->to) forms |= end.port.medium ? 0 : end.forms;
  return forms;
}

// Nothing here knows where libc++'s streams keep their text. So once an active number has become text,
// whatever is parsed may be that.
static void suspect_all_text(flow_graph *g) {
  static const rt_medium media[] = {RT_ANY_MEMORY, RT_OWN_STREAMBUFS};
  ad_vertex *anywhere = POOL_NEW(g->ad->pool, ad_vertex);
  VEC_EACH (step, g->steps) {
    VEC_EACH (source, step->from)
      for (size_t i = 0; source.forms & RT_AS_TEXT && i < step->to.count; i++)
        flow_add_edge(g, step->to.at[i].vertex, anywhere, RT_AS_TEXT);
    const bool extracts =
        ir_calls(step->inst, AD_CALLS_UNKNOWN) && is_of_libcxx_stream(ad_callee_of(step->inst));
    if (extracts && forms_of_uses(step)) {
      flow_add_use(g, step, RT_AS_TEXT);
      flow_add_source(g, step, (ad_end){.port = {.medium = RT_UNSEEN_CODE}});
    }
    if (!(forms_of_uses(step) & RT_AS_TEXT)) continue;
    flow_add_edge(g, anywhere, &step->vertex, RT_AS_TEXT);
    for (size_t i = 0; i < COUNT_OF(media); i++)
      VEC_PUSH(g->ad->pool, step->from, ((ad_end){.port = {.medium = media[i]}, .vertex = anywhere}));
  }
}

static void note_lent(flow_graph *g, ir_inst *call) {
  if (call->external->opens.medium == RT_CHARACTERS || call->external->opens.medium == RT_DESCRIBED) return;
  const ad_numbers numbers = ad_numbers_in_port(g->ad, call, call->external->opens);
  g->lent.active |= numbers.active;
  g->lent.surely_useful |= numbers.surely_useful;
}

// Other integers than bytes and constants don't overwrite text, unless they were loaded from some.
static bool needs_tracking(const flow_graph *g, const ad_step *step) {
  const ir_inst *inst = step->inst;
  const bool needs_links = ad_is_live(&g->files) || (g->lent.active && g->files.wanted & RT_AS_BYTES);
  if (ad_is_live(&step->vertex) || (needs_links && ad_row_of(inst) && inst->external->opens.medium))
    return true;
  if (inst->op == IR_STORE && inst->operands[1]->type != g->ad->i8 && inst->operands[1]->op != IR_CONSTANT)
    return false;
  VEC_EACH (end, step->to)
    if (ad_is_live(end.vertex)) return true;
  return false;
}

static bool has_on_demand_model(const ir_inst *inst) {
  return ad_row_of(inst) && inst->external->has_on_demand_model;
}

static bool may_meet_callback(ad_context *ad, ir_inst *call) {
  return ad->request->meets_callbacks && ir_calls(call, AD_CALLS_POINTER) &&
         !flow_may_be_library_method(call) && ad_passes_activity(ad, call);
}

static bool uses_stream(const ir_inst *inst) {
  const ad_external *row = ad_row_of(inst);
  return row && (ad_is_stream(row->from.medium) || ad_is_stream(row->to.medium));
}

// A callback that arrives at run time is analysed apart from its caller. Each takes the other to write and
// read every file, and they share their records.
void ad_find_round_trips(ad_context *ad) {
  ad_round_trips *trips = ad->round_trips = POOL_NEW(ad->pool, ad_round_trips);
  flow_graph *g = POOL_NEW(ad->pool, flow_graph);
  g->ad = ad;
  bool any = false, has_partner = ad->request->is_callback;
  AD_WALK_RETURNING (inst, ad) {
    has_partner = has_partner || may_meet_callback(ad, inst);
    trips->uses_files |= uses_stream(inst);
    if (ad_row_of(inst)) note_lent(g, inst);
    any = any || flow_writes_numbers(g, inst);
    if (has_on_demand_model(inst) && ad_moves_numbers(ad, inst)) trips->unmodelled = inst;
  }
  if (has_partner && trips->uses_files) g->files = (ad_vertex){EITHER, EITHER};
  if (!any && !g->lent.active && !g->files.holds) return;
  flow_read_functions(g);
  propagate(g);
  add_parsers(g);
  if (uses_libcxx_streams(ad)) suspect_all_text(g);
  propagate(g);
  VEC_EACH (step, g->steps) {
    if (!needs_tracking(g, step)) continue;
    if (has_on_demand_model(step->inst) && !step->inst->external->to.medium) trips->unmodelled = step->inst;
    VEC_PUSH(ad->pool, trips->steps, step);
  }
}
