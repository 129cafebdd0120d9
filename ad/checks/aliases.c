// Finds the overlaps that the entry can't foresee. For each array that is known on entry, the run notes how
// far the function reaches through it, and how near to it the accesses with another shadow, or none, come.
// The two are compared as the root returns, so that no loop gains an exit.
#include "ad/checks/arguments.h"
#include "ad/checks/origins.h"
#include "ad/checks/spans.h"
#include "ad/extensions/openmp/openmp.h"
#include "ad/llvm/build.h"
#include "ad/memory/footprint.h"
#include "ad/memory/memory.h"
#include "ad/reverse/reverse.h"

// What mustn't come within an array: a global variable's pointer, reads of what it writes, or writes.
typedef enum { GLOBALS, READS, WRITES, INTRUDER_KINDS } intruders;

// Distances from a watch's pivot, at a shadow's scale. Reaches are negated, so that each is a minimum.
enum { REACH_UP, REACH_DOWN, GAP_UP, GAP_DOWN, EXTREMES };

typedef struct {
  const ad_array *array;
  intruders kind;
  int64_t pivot; // the offset of the first member that counts
} watch;

// A watch within one function.
typedef struct {
  ir_inst *start, *shadow;
  ir_inst *extremes[EXTREMES]; // variables
} view;

typedef struct {
  ad_context *ad;
  ad_footprint footprint;
  ad_running_spans spans;
  VEC(watch) watches;
  map views; // from a function to its array of them
  map indices;
  ad_origins origins;
} checker;

static bool has_active_pointer(const ad_context *ad) {
  LLVMValueRef root = ad_root(ad)->origin;
  for (unsigned i = 0; i < LLVMCountParams(root); i++)
    if (ad->spec->parameters[i] != AD_CONST && ir_is_pointer(LLVMTypeOf(LLVMGetParam(root, i)))) return true;
  return false;
}

// A map's items can't follow a variable's pointer at all.
static bool watches_globals(const ad_context *ad) {
  bool any = false;
  VEC_EACH (node, ad->memory->graph.nodes) any |= (node->flags & AD_BEHIND_GLOBAL) != 0;
  return any && !ad->request->map && has_active_pointer(ad);
}

// The first order's code makes this check for the later ones, and a callback's caller is a derivative.
static bool watches_arguments(const ad_context *ad) {
  if (ad->level || ad->request->is_callback) return false;
  VEC_EACH (node, ad->memory->graph.nodes)
    VEC_EACH (cell, node->cells)
      if (!node->merged.node && node->flags & AD_SHARED && node->flags & (AD_DUAL | AD_FOREIGN) &&
          cell->written && cell->slot.kinds & AD_FLOATS)
        return true;
  return false;
}

void ad_plan_aliases(ad_context *ad) {
  const bool globals = watches_globals(ad), arguments = watches_arguments(ad);
  if (!globals && !arguments) return;
  AD_WALK (inst, ad)
    for (unsigned i = 0; i < inst->count && !function_of_inst->is_active; i++)
      function_of_inst->is_active =
          (globals && ad_reaches_numbers_by_global(ad, inst, i)) ||
          (arguments && ad_reaches_callers_numbers(ad, inst, i) && !ad_is_inactive(ad, function_of_inst));
}

static const ad_node *node_of(const checker *c, const ad_array *array) {
  return ad_node_of(c->ad, array->pointer);
}

// Null unless the entry knows of the pointer.
static const ad_array *array_of(const checker *c, const ad_running_span *s) {
  VEC_EACH (array, c->footprint.arrays)
    if (array->pointer == s->pointer && !array->is_first_row) return array;
  return NULL;
}

static bool is_foreseen(const checker *c, const ad_array *array) {
  VEC_EACH (same, c->footprint.arrays)
    if (!array || (same->id == array->id && same->may_go_further)) return false;
  return ad_entry_compares_sweeps(c->ad);
}

static bool is_unwanted(const checker *c, const ad_node *node) {
  VEC_EACH (array, c->footprint.arrays)
    if (array->flags & RT_UNWANTED && node_of(c, array) == node) return true;
  return false;
}

static bool stands_for_others(const checker *c, const ad_array *array) {
  VEC_EACH (other, c->footprint.arrays)
    if (other->id != array->id && node_of(c, other) == node_of(c, array)) return true;
  return node_of(c, array)->flags & (AD_FOREIGN | AD_BEHIND_GLOBAL);
}

static bool may_extend(const checker *c, const watch *w, const ad_running_span *s) {
  const ad_array *array = array_of(c, s);
  return (array ? array->id == w->array->id : ad_node_of(c->ad, s->pointer) == node_of(c, w->array)) &&
         !s->is_start && (w->kind != READS || (s->writes && (w->array->shadow || s->is_active)));
}

// Such shadows overlap exactly as their memory does.
static bool is_shadowed_by_address(const ad_node *node) {
  return (node->flags & (AD_BY_ADDRESS | AD_BEHIND_GLOBAL | AD_DUAL)) == (AD_BY_ADDRESS | AD_BEHIND_GLOBAL);
}

// `restrict` is the function's own promise. A marker's unneeded primal may be any dummy.
static bool may_intrude(const checker *c, const watch *w, const ad_running_span *s) {
  const ad_array *array = array_of(c, s);
  const ad_node *own = node_of(c, w->array), *other = ad_node_of(c->ad, s->pointer);
  if (array && array->id == w->array->id) return false;
  if (w->kind == GLOBALS) return s->is_global && w->array->shadow;
  if (s->writes != (w->kind == WRITES) || !(own->flags & other->flags & AD_SHARED) ||
      (s->is_global && w->array->shadow) || ad_is_inactive(c->ad, s->function) ||
      (is_foreseen(c, w->array) && is_foreseen(c, array)) ||
      (own == other && !stands_for_others(c, w->array)))
    return false;
  if ((is_unwanted(c, own) || is_unwanted(c, other)) &&
      (c->ad->request->marker || (s->writes && other->flags & AD_DUAL && !(own->flags & AD_READ))))
    return false;
  if (w->array->shadow) return true;
  if (array && array->shadow) return false; // its own watch sees the same
  if (is_shadowed_by_address(own) && is_shadowed_by_address(other)) return false;
  return own != other && (s->writes ? other->flags & AD_DUAL : s->is_useful);
}

static void plan_watch(checker *c, const ad_array *array, intruders kind) {
  watch w = {array, kind, kind == GLOBALS ? 0 : INT64_MAX};
  bool has_intruder = false;
  VEC_EACH (s, c->spans) {
    has_intruder = has_intruder || may_intrude(c, &w, s);
    if (may_extend(c, &w, s) && w.pivot)
      w.pivot = !array_of(c, s) || s->first < 0 ? 0 : s->first < w.pivot ? s->first : w.pivot;
  }
  if (has_intruder && w.pivot != INT64_MAX) VEC_PUSH(c->ad->pool, c->watches, w);
}

// Emits at the cursor what the entry's check computes too.
static void find_arrays(checker *c) {
  ad_context *ad = c->ad;
  ad_footprint *f = &c->footprint;
  VEC_EACH (parameter, ad_root(ad)->parameters) map_put(ad->pool, &f->copies, parameter, parameter);
  const ad_arguments arguments = ad_list_arguments(ad);
  VEC_EACH_INDEXED (a, index, arguments) ad_add_arrays_of(ad, f, a, (unsigned)index);
  ad_find_footprint(ad, f);
}

static void plan_watches(checker *c, bool globals, bool arguments) {
  bool seen[RT_MAX_ARRAYS] = {false};
  VEC_EACH (array, c->footprint.arrays) {
    if (seen[array->id] || array->is_first_row) continue;
    seen[array->id] = true;
    for (intruders kind = GLOBALS; kind < INTRUDER_KINDS; kind++)
      if (kind == GLOBALS ? globals : arguments) plan_watch(c, array, kind);
  }
}

// A pointer may be loaded in several places, and is null for those that the call doesn't get to.
static void find_start(const checker *c, const watch *w, view *v) {
  ad_context *ad = c->ad;
  v->start = v->shadow = ir_i64(ad, 0);
  VEC_EACH (same, c->footprint.arrays) {
    if (same->id != w->array->id) continue;
    v->start = ir_binary(ad, LLVMOr, v->start, ir_bits(ad, same->base));
    if (same->shadow) v->shadow = ir_binary(ad, LLVMOr, v->shadow, ir_bits(ad, same->shadow));
  }
}

static ir_inst *initial_extreme(ad_context *ad, const watch *w, int which) {
  return ir_i64(ad, which >= GAP_UP ? INT64_MAX : which == REACH_UP && w->kind == GLOBALS ? -1 : 0);
}

// A team's threads return nothing, and leave their minima in their caller's memory.
static void keep_least_atomically(ad_context *ad, ir_inst *address, ir_inst *value) {
  static const char name[] = "adjit.keep_least";
  if (!LLVMGetNamedFunction(ad->module, name)) {
    LLVMValueRef f = ad_start_function(
        ad, name,
        LLVMFunctionType(LLVMVoidTypeInContext(ad->llvm), (LLVMTypeRef[]){ad->pointer, ad->i64}, 2, false));
    LLVMBuildAtomicRMW(ad->builder, LLVMAtomicRMWBinOpMin, LLVMGetParam(f, 0), LLVMGetParam(f, 1),
                       LLVMAtomicOrderingMonotonic, false);
    LLVMBuildRetVoid(ad->builder);
    LLVMSetLinkage(f, LLVMLinkOnceODRLinkage); // as ir_runtime passes over a static one
    LLVMSetVisibility(f, LLVMHiddenVisibility);
  }
  ir_runtime(ad, name, NULL, IR_OPERANDS(address, value));
}

static ir_inst *word_at(ad_context *ad, ir_inst *block, size_t index) {
  return ir_offset_by(ad, block, (int64_t)(index * sizeof(int64_t)));
}

static const view *views_in(checker *, ir_function *);

// The callee's results for the extremes will start at `first_result`.
static void connect_call(checker *c, ir_inst *call, size_t first_result) {
  ad_context *ad = c->ad;
  const view *views = views_in(c, ad_function_of(ad, call));
  const size_t count = c->watches.count * EXTREMES;
  ir_before(ad, call);
  for (const view *v = views; v < views + c->watches.count; v++) {
    ir_add_operand(ad, call, v->start);
    ir_add_operand(ad, call, v->shadow);
  }
  ir_inst *block = ad_is_team(call->callee->origin)
                       ? ir_scratch(ad, (int64_t)(count * sizeof(int64_t)), sizeof(int64_t))
                       : NULL;
  for (size_t i = 0; block && i < count; i++)
    ir_store(ad, word_at(ad, block, i), ir_i64(ad, INT64_MAX), (ir_space){.owner = block});
  if (block) ir_add_operand(ad, call, block);
  ir_after_results(ad, call);
  ir_list found = {0};
  for (size_t i = 0; i < count; i++)
    VEC_PUSH(ad->pool, found,
             block ? ir_load(ad, ad->i64, word_at(ad, block, i), (ir_space){.owner = block})
                   : ir_result(ad, call, first_result + i, ad->i64));
  VEC_EACH_INDEXED (value, i, found)
    ad_keep_extreme(ad, views[i / EXTREMES].extremes[i % EXTREMES], LLVMIntSLT, value);
}

// The root's come from its arguments, and a callee's from its callers.
static const view *views_in(checker *c, ir_function *function) {
  ad_context *ad = c->ad;
  view *views = map_get(&c->views, function);
  if (views) return views;
  map_put(ad->pool, &c->views, function, views = POOL_ARRAY(ad->pool, view, c->watches.count));
  if (function != ad_root(ad)) ir_at_start(ad, function);
  VEC_EACH_INDEXED (w, i, c->watches) {
    if (function == ad_root(ad)) {
      find_start(c, &w, &views[i]);
    } else {
      views[i].start = ir_parameter(ad, function, ad->i64);
      views[i].shadow = ir_parameter(ad, function, ad->i64);
    }
    for (int k = 0; k < EXTREMES; k++)
      ir_set(ad, views[i].extremes[k] = ir_variable(ad, ad->i64), initial_extreme(ad, &w, k));
  }
  if (ad_is_team(function->origin))
    map_put(ad->pool, &c->views, views, ir_parameter(ad, function, ad->pointer));
  const ir_list calls = ad_calls_of(&c->origins, function);
  VEC_EACH (call, calls) connect_call(c, call, function->body.last->count);
  return views;
}

static void return_extremes(const checker *c, const ir_function *function, const view *views) {
  ad_context *ad = c->ad;
  ir_inst *block = map_get(&c->views, views);
  for (size_t i = 0; i < c->watches.count * EXTREMES; i++) {
    ir_inst *value = ir_get(ad, views[i / EXTREMES].extremes[i % EXTREMES]);
    if (block)
      keep_least_atomically(ad, word_at(ad, block, i), value);
    else
      ir_add_operand(ad, function->body.last, value);
  }
}

// From the pointer to its node's first number, and from there to the end of the last.
static void measure_numbers(const ad_context *ad, const ir_inst *pointer, int64_t *first, int64_t *size) {
  const ad_ref ref = ad_resolve(ad_known_slot(ad, pointer)->target);
  *size = 0;
  VEC_EACH (cell, ref.node->cells) {
    if (!(cell->slot.kinds & AD_FLOATS)) continue;
    if (!*size) *first = cell->offset - ref.offset;
    *size = cell->offset + cell->size - ref.offset - *first;
  }
}

// Two members of an array of structs lie between each other's elements, and never meet.
static ir_inst *is_in_phase(const checker *c, const watch *w, const ad_running_span *s, ir_inst *distance,
                            int64_t scale) {
  ad_context *ad = c->ad;
  const int64_t period = node_of(c, w->array)->stride
                             ? ad_gcd(node_of(c, w->array)->stride, ad_node_of(ad, s->pointer)->stride)
                             : 0;
  int64_t own = 0, own_size = 0, other = 0, other_size = 1;
  measure_numbers(ad, w->array->pointer, &own, &own_size);
  if (!s->is_start) measure_numbers(ad, s->pointer, &other, &other_size);
  const int64_t phases = ((own_size + other_size) * scale) - 1;
  if (!own_size || phases >= period * scale) return ir_bool(ad, true);
  ir_inst *phase = ir_binary_by(ad, LLVMAdd, distance, ((other + other_size - own) * scale) - 1);
  phase = ir_binary_by(ad, LLVMAdd, ir_binary_by(ad, LLVMSRem, phase, period * scale), period * scale);
  return ir_compare(ad, LLVMIntULT, ir_binary_by(ad, LLVMURem, phase, period * scale), ir_i64(ad, phases));
}

static void keep_least_if(ad_context *ad, ir_inst *variable, ir_inst *a, ir_inst *b, ir_inst *value) {
  ad_keep_extreme(ad, variable, LLVMIntSLT,
                  ir_select(ad, ir_binary(ad, LLVMAnd, a, b), value, ir_i64(ad, INT64_MAX)));
}

// `distance` is that of the span's pointer from the array's start, at a shadow's scale.
static void note_span(ad_context *ad, const watch *w, const view *v, const ad_running_span *s,
                      ir_inst *distance, ir_inst *counts, bool is_own) {
  ir_inst *low = ir_get(ad, s->low), *high = ir_get(ad, s->high), *zero = ir_i64(ad, 0),
          *always = ir_bool(ad, true);
  counts = ir_binary(ad, LLVMAnd, counts, ir_compare(ad, LLVMIntSLT, low, high));
  distance = ir_binary_by(ad, LLVMSub, distance, w->pivot * ad->spec->width);
  low = ir_binary(ad, LLVMAdd, distance, ir_binary_by(ad, LLVMMul, low, ad->spec->width));
  high = ir_binary(ad, LLVMAdd, distance, ir_binary_by(ad, LLVMMul, high, ad->spec->width));
  keep_least_if(ad, v->extremes[is_own ? REACH_DOWN : GAP_UP], counts,
                is_own ? always : ir_compare(ad, LLVMIntSGT, high, zero), low);
  keep_least_if(ad, v->extremes[is_own ? REACH_UP : GAP_DOWN], counts,
                is_own ? always : ir_compare(ad, LLVMIntSLT, low, zero), ir_binary(ad, LLVMSub, zero, high));
}

// It is done where the span's pointer goes out of scope. An access whose shadow is where the array's would
// be does no harm: the function may itself have put the argument in a variable, for one.
static void compare_span(checker *c, const watch *w, const view *v, ad_running_span *s) {
  ad_context *ad = c->ad;
  const bool extends = may_extend(c, w, s), intrudes = may_intrude(c, w, s), is_known = array_of(c, s);
  if (!extends && !intrudes) return;
  ad_track_span(ad, s, &c->indices);
  ir_inst *origin = extends && !is_known ? ad_origin_of(&c->origins, s->function, s->pointer) : NULL;
  ir_inst *last = s->pointer->parent->last;
  (last->op == IR_RETURN || last->op == IR_CONTINUE || last->op == IR_FAIL ? ir_before : ir_after)(ad, last);
  if (extends && is_known) {
    note_span(ad, w, v, s, ir_i64(ad, 0), ir_bool(ad, true), true);
    return;
  }
  const ir_companions *companions = ad_companions(ad, s->pointer);
  const bool has_shadows =
      w->array->shadow && companions->shadow && ad_node_of(ad, s->pointer)->flags & AD_DUAL;
  ir_inst *distance = ir_binary_by(
      ad, LLVMMul, ir_binary(ad, LLVMSub, ir_bits(ad, ir_freeze(ad, s->pointer)), v->start), ad->spec->width);
  ir_inst *live = has_shadows ? companions->live : ir_bool(ad, false), *apart = distance;
  if (has_shadows) apart = ir_binary(ad, LLVMSub, ir_bits(ad, ir_freeze(ad, companions->shadow)), v->shadow);
  ir_inst *alike =
      has_shadows ? ir_binary(ad, LLVMAnd, live, ir_compare(ad, LLVMIntEQ, apart, distance)) : live;
  if (extends)
    note_span(ad, w, v, s, distance,
              ir_binary(ad, LLVMAnd, ir_compare(ad, LLVMIntEQ, origin, v->start),
                        w->array->shadow ? alike : ir_bool(ad, true)),
              true);
  if (!intrudes) return;
  ir_inst *unlike = ir_not(ad, alike);
  note_span(ad, w, v, s, distance,
            ir_binary(ad, LLVMAnd, unlike, is_in_phase(c, w, s, distance, ad->spec->width)), false);
  if (has_shadows && w->kind != GLOBALS)
    note_span(ad, w, v, s, apart,
              ir_binary(ad, LLVMAnd, ir_binary(ad, LLVMAnd, live, unlike),
                        is_in_phase(c, w, s, apart, ad->spec->width)),
              false);
}

static const char *describe(ad_context *ad, const watch *w) {
  if (w->kind == GLOBALS)
    return ad_message(
        ad, NULL,
        "a pointer that a variable held before the call leads to the memory of parameter %u, "
        "which is active; set the variable from the parameter within the function, or pass a copy",
        w->array->parameter + 1);
  return ad_message(
      ad, NULL,
      "the part of parameter %u that the call has used overlaps another array, in its memory or its "
      "shadow, and one of them is written; make both active, with shadows that overlap alike, or "
      "pass a copy",
      w->array->parameter + 1);
}

static void fail_if_met(ad_context *ad, const watch *w, const view *v) {
  ir_inst *met = ir_bool(ad, false), *zero = ir_i64(ad, 0);
  for (int side = 0; side < 2; side++) {
    ir_inst *reach = ir_binary(ad, LLVMSub, zero, ir_get(ad, v->extremes[REACH_UP + side]));
    ir_inst *is_within = ir_compare(ad, LLVMIntSLT, ir_get(ad, v->extremes[GAP_UP + side]), reach);
    met = ir_binary(ad, LLVMOr, met, ir_binary(ad, LLVMAnd, is_within, ir_is_set(ad, reach)));
  }
  ir_inst *branch = ir_if(ad, w->array->shadow ? ir_binary(ad, LLVMAnd, met, ir_is_set(ad, v->shadow)) : met);
  ir_inst *failure = ir_emit(ad, IR_FAIL, NULL, 0, NULL);
  failure->text = describe(ad, w);
  if (w->kind != GLOBALS) failure->status = ADJIT_INVALID_ARGUMENT;
  ir_after(ad, branch);
}

static bool is_watched(const checker *c, const ad_running_span *s) {
  VEC_EACH (w, c->watches)
    if (may_extend(c, &w, s) || may_intrude(c, &w, s)) return true;
  return false;
}

// All the views come first, as calls must get their operands in the order of their callees' parameters.
static void emit_watches(checker *c, const ir_region *prologue) {
  ad_context *ad = c->ad;
  c->origins = ad_start_origins(ad);
  ir_at_start(ad, ad_root(ad));
  IR_EACH (inst, prologue) {
    ir_remove(inst);
    ir_insert(ad, inst);
  }
  views_in(c, ad_root(ad));
  VEC_EACH (s, c->spans)
    if (is_watched(c, s)) views_in(c, s->function);
  VEC_EACH (s, c->spans)
    VEC_EACH_INDEXED (w, i, c->watches)
      if (map_get(&c->views, s->function)) compare_span(c, &w, &views_in(c, s->function)[i], s);
  VEC_EACH (function, ad->functions) {
    const view *views = map_get(&c->views, function);
    if (!views) continue;
    ir_before(ad, function->body.last);
    if (function != ad_root(ad)) return_extremes(c, function, views);
    for (size_t i = 0; function == ad_root(ad) && i < c->watches.count; i++)
      fail_if_met(ad, &c->watches.at[i], &views[i]);
  }
}

void ad_check_aliases(ad_context *ad) {
  const bool globals = watches_globals(ad), arguments = watches_arguments(ad);
  if (!globals && !arguments) return;
  // Nothing reads after the stores that follow the replay, so they may overlap anything.
  ir_inst *end = ad_root(ad)->body.last, *last_stores = ad_end_of_replay(ad_root(ad));
  if (last_stores != end) ir_remove(last_stores);
  checker c = {.ad = ad, .spans = ad_list_running_spans(ad)};
  ir_region prologue = {0};
  ad->origin = NULL;
  ir_at_end(ad, &prologue);
  find_arrays(&c);
  plan_watches(&c, globals, arguments);
  if (c.watches.count) emit_watches(&c, &prologue);
  ir_before(ad, end);
  if (last_stores != end) ir_insert(ad, last_stores);
}
