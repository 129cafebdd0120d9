// Compares the arrays that an entry is given, before it has any effect. The check itself only asks whether
// the ranges that they span meet. If so, the runtime decides whether the call's accesses do.
#include "ad/checks/arguments.h"

#include "ad/lift/lift.h"
#include "ad/memory/footprint.h"
#include "ad/memory/memory.h"
#include "ad/optimise/simplify.h"

#include <string.h>

// Its table becomes a variable only in the last order, as preparing the next would delete one.
typedef struct {
  ir_function function;
  ir_inst *call; // of the runtime, or null
  VEC(char) table;
} check;

// What all the sweeps of one array span.
typedef struct {
  const ad_array *array;
  int32_t flags;
  int64_t first, last; // offsets, unless some address varies
  ad_span primal, shadow;
} hull;
typedef VEC(hull) hull_list;

ad_arguments ad_list_arguments(ad_context *ad) {
  const ir_function *root = ad_root(ad);
  const unsigned count = LLVMCountParams(root->origin);
  ad_arguments all = {0};
  ir_inst **next = root->parameters.at;
  for (unsigned i = 0; i <= count; i++) {
    LLVMTypeRef type = i < count ? LLVMTypeOf(LLVMGetParam(root->origin, i)) : NULL;
    const bool active = (type ? ad->spec->parameters[i] : ad->spec->result) != AD_CONST;
    ir_inst **companions = active ? POOL_ARRAY(ad->pool, ir_inst *, ad_shadow_count(ad)) : NULL;
    VEC_PUSH(
        ad->pool, all,
        ((ad_argument){next, type ? ad_count_scalars(type) : 0, companions, type && ir_is_pointer(type)}));
    next += all.at[i].count;
  }
  for (unsigned shadow = 0; shadow < ad_shadow_count(ad); shadow++)
    VEC_EACH (argument, all)
      if (argument.companions) argument.companions[shadow] = *next++;
  return all;
}

static ir_inst *copy_parameter(ad_context *ad, check *c, ad_footprint *f, ir_inst *value) {
  ir_inst *copy = ir_parameter(ad, &c->function, value->type);
  map_put(ad->pool, &f->copies, value, copy);
  return copy;
}

static bool may_be_constant(const ad_context *ad) {
  return ad->request->marker && ad->request->marker->runtime_activity;
}

void ad_add_arrays_of(ad_context *ad, ad_footprint *f, ad_argument a, unsigned number) {
  ir_inst *shadow = a.companions ? map_get(&f->copies, a.companions[ad_shadow_count(ad) - 1]) : NULL;
  for (size_t i = 0; i < a.count && (a.is_pointer || !shadow) && f->ids < RT_MAX_ARRAYS; i++) {
    ir_inst *base = map_get(&f->copies, a.scalars[i]);
    if (base->type != ad->pointer || !ad_node_of(ad, a.scalars[i])) continue;
    if (shadow && may_be_constant(ad))
      shadow = ir_select(ad, ir_compare(ad, LLVMIntEQ, shadow, base), ir_zero(ad, ad->pointer), shadow);
    ad_add_array(ad, f,
                 (ad_array){a.scalars[i], base, shadow, .parameter = number, .id = f->ids++,
                            .flags = ad->spec->parameters[number] == AD_ACTIVE_ONLY ? RT_UNWANTED : 0});
  }
}

// Returns the function's own scalars, which are the arguments of the order before.
static ir_list add_parameters(ad_context *ad, check *c, ad_footprint *f) {
  const ad_arguments arguments = ad_list_arguments(ad);
  ir_list own = {0};
  VEC_EACH_INDEXED (a, index, arguments) {
    const unsigned number = (unsigned)index;
    for (size_t i = 0; i < a.count; i++) VEC_PUSH(ad->pool, own, copy_parameter(ad, c, f, a.scalars[i]));
    for (unsigned i = 0; a.companions && i < ad_shadow_count(ad); i++) {
      ir_inst *shadow = copy_parameter(ad, c, f, a.companions[i]);
      if (!a.is_pointer || !may_be_constant(ad))
        ad_add_array(ad, f, (ad_array){a.companions[i], shadow, .parameter = number, .id = -1});
    }
    ad_add_arrays_of(ad, f, a, number);
  }
  return own;
}

// Without a cause, the status has been set already.
static void reject_if(ad_context *ad, ir_inst *condition, const char *cause) {
  if (ir_is(condition, false)) return;
  ir_inst *branch = ir_if(ad, condition), *rejection = ir_emit(ad, IR_REJECT, NULL, 0, NULL);
  if (cause)
    rejection->text =
        pool_format(ad->pool, "cannot call the derivative of '%s': %s", ad->request->function, cause);
  ir_after(ad, branch);
}

static ir_inst *both(ad_context *ad, ir_inst *a, ir_inst *b) { return ir_binary(ad, LLVMAnd, a, b); }
static ir_inst *either(ad_context *ad, ir_inst *a, ir_inst *b) { return ir_binary(ad, LLVMOr, a, b); }

// A call that does without an array does without its shadow. Values' companions are checked whether or not
// the call gets to them, as a replay has no footprint.
static void reject_null_companions(ad_context *ad, const ad_footprint *f, bool of_pointers) {
  const ad_arguments arguments = ad_list_arguments(ad);
  VEC_EACH (array, f->arrays) {
    const ad_argument a = arguments.at[array->parameter];
    if (array->id >= 0 || a.is_pointer != of_pointers || ir_is(array->touched, false)) continue;
    ir_inst *missing = ir_not(ad, ir_is_set(ad, array->base));
    if (of_pointers) missing = both(ad, missing, array->touched);
    if (of_pointers && ad->spec->parameters[array->parameter] == AD_ACTIVE)
      missing = both(ad, missing, ir_is_set(ad, map_get(&f->copies, *a.scalars)));
    const char *owner = array->parameter + 1 == arguments.count
                            ? "the result"
                            : pool_format(ad->pool, "parameter %u", array->parameter + 1);
    reject_if(ad, missing,
              pool_format(ad->pool, "the companion of %s is NULL; give it memory, or make it Const", owner));
  }
}

static void extend_hull(ad_context *ad, hull *h, const ad_sweep *s) {
  bool varies = s->start != h->array->base;
  for (int i = 0; i < s->row.depth; i++) varies |= !ir_is(s->steps[i], 0);
  h->primal = ad_join_spans(ad, h->primal, ad_emit_span(ad, s));
  h->first = varies ? INT64_MIN : s->row.low < h->first ? s->row.low : h->first;
  h->last = varies ? INT64_MAX : s->row.high > h->last ? s->row.high : h->last;
  h->flags |= s->row.flags;
}

static ir_inst *in_shadow(ad_context *ad, const ad_array *array, ir_inst *address) {
  ir_inst *distance = ir_binary(ad, LLVMSub, address, ir_bits(ad, array->base));
  return ir_binary(ad, LLVMAdd, ir_bits(ad, array->shadow),
                   ir_binary_by(ad, LLVMMul, distance, ad->spec->width));
}

// Each takes in its array's start, as the runtime's do.
static hull_list list_hulls(ad_context *ad, const ad_footprint *f) {
  hull_list hulls = {0};
  VEC_EACH (array, f->arrays) {
    ir_inst *base = ir_bits(ad, array->base);
    hull h = {array, 0, INT64_MAX, INT64_MIN, .primal = {base, ir_binary_by(ad, LLVMAdd, base, 1)}};
    VEC_EACH (s, f->sweeps)
      if (s->array == array) extend_hull(ad, &h, s);
    if (array->shadow && h.flags & RT_IN_SHADOW)
      h.shadow = (ad_span){in_shadow(ad, array, h.primal.low), in_shadow(ad, array, h.primal.high)};
    if (h.flags) VEC_PUSH(ad->pool, hulls, h);
  }
  return hulls;
}

// A pointer that is loaded may turn out to have no shadow.
static bool order_matters(const hull *a, const hull *b) {
  bool matters = false;
  for (int i = 0; i <= (a->array->shadow != NULL); i++)
    for (int j = 0; j <= (b->array->shadow != NULL); j++)
      matters |= rt_order_matters(a->flags, i, b->flags, j) || rt_order_matters(b->flags, j, a->flags, i);
  return matters && a->array->id != b->array->id;
}

static bool shadow_matters(const ad_context *ad, const hull *a, const hull *b) {
  return a->shadow.low && rt_shadow_matters(a->flags, b->flags, ad_is_reverse(ad));
}

static ir_inst *meet(ad_context *ad, ad_span a, ad_span b) {
  return both(ad, ir_compare(ad, LLVMIntSLT, a.low, b.high), ir_compare(ad, LLVMIntSLT, b.low, a.high));
}

// A function with many arrays or loops leaves even this to the runtime, to be quick to compile.
static ir_inst *any_hulls_meet(ad_context *ad, const ad_footprint *f, hull_list hulls) {
  enum { MOST_TESTS = 48, MOST_SWEEPS = 24 };
  ir_list tests = {0};
  for (const hull *a = hulls.at; a && a < hulls.at + hulls.count && tests.count <= MOST_TESTS; a++)
    for (const hull *b = hulls.at; b < hulls.at + hulls.count; b++) {
      if (shadow_matters(ad, a, b)) VEC_PUSH(ad->pool, tests, meet(ad, a->shadow, b->primal));
      if (b <= a || !order_matters(a, b)) continue;
      VEC_PUSH(ad->pool, tests, meet(ad, a->primal, b->primal));
      if (a->shadow.low && b->shadow.low) VEC_PUSH(ad->pool, tests, meet(ad, a->shadow, b->shadow));
    }
  if (tests.count > MOST_TESTS || (tests.count && f->sweeps.count > MOST_SWEEPS)) return ir_bool(ad, true);
  ir_inst *any = ir_bool(ad, false);
  VEC_EACH (test, tests) any = either(ad, any, test);
  return any;
}

typedef struct {
  ir_list values;
  map places; // from a value to its index
} word_list;

static int32_t word_of(ad_context *ad, word_list *words, ir_inst *value) {
  int32_t *index = map_get(&words->places, value);
  if (index) return *index;
  *(index = POOL_NEW(ad->pool, int32_t)) = (int32_t)words->values.count;
  map_put(ad->pool, &words->places, value, index);
  VEC_PUSH(ad->pool, words->values, value);
  return *index;
}

static void add_to_table(ad_context *ad, check *c, const void *data, size_t size) {
  for (size_t i = 0; i < size; i++) VEC_PUSH(ad->pool, c->table, 0);
  memcpy(c->table.at + c->table.count - size, data, size);
}

static rt_sweep row_of(ad_context *ad, const ad_sweep *s, word_list *words) {
  rt_sweep row = s->row;
  row.array = s->array->id;
  row.parameter = (int32_t)s->array->parameter;
  row.base = word_of(ad, words, s->array->base);
  row.shadow = word_of(ad, words, s->array->shadow ? s->array->shadow : ir_i64(ad, 0));
  row.start = word_of(ad, words, s->start);
  row.reached = word_of(ad, words, s->reached);
  row.accesses = (int32_t)s->accesses.count;
  for (int i = 0; i < row.depth; i++) {
    row.loops[i].count = word_of(ad, words, s->counts[i]);
    row.loops[i].step = word_of(ad, words, s->steps[i]);
  }
  return row;
}

static ir_list fill_table(ad_context *ad, check *c, const ad_footprint *f) {
  rt_footprint head = {f->ids, (int32_t)f->sweeps.count, 0, (int32_t)ad->spec->width, ad_is_reverse(ad)};
  word_list words = {0};
  add_to_table(ad, c, &head, sizeof head);
  VEC_EACH (s, f->sweeps) {
    rt_sweep row = row_of(ad, s, &words);
    row.first_access = head.accesses;
    head.accesses += row.accesses;
    add_to_table(ad, c, &row, sizeof row);
  }
  memcpy(c->table.at, &head, sizeof head);
  VEC_EACH (s, f->sweeps) add_to_table(ad, c, s->accesses.at, s->accesses.count * sizeof(rt_access));
  add_to_table(ad, c, ad->request->function, strlen(ad->request->function) + 1);
  return words.values;
}

static void reject_overlaps(ad_context *ad, check *c, const ad_footprint *f, hull_list hulls) {
  ir_inst *suspicious = any_hulls_meet(ad, f, hulls), *none = ir_zero(ad, ad->pointer);
  if (ir_is(suspicious, false)) return;
  ir_inst *branch = ir_if(ad, suspicious);
  const ir_list values = fill_table(ad, c, f);
  ir_inst *words = ir_scratch(ad, (int64_t)(values.count * sizeof(int64_t)), sizeof(int64_t));
  VEC_EACH_INDEXED (value, i, values)
    ir_store(ad, ir_offset_by(ad, words, (int64_t)(i * sizeof(int64_t))),
             ir_resize(ad, ir_bits(ad, value), ad->i64, false), (ir_space){0});
  c->call = ir_runtime(ad, "adjit_rt_reject_overlaps", ad->i32, IR_OPERANDS(none, words));
  ir_if(ad, ir_is_set(ad, c->call));
  if (ad->request->marker) ir_runtime(ad, "adjit_rt_escalate", NULL, 1, &none);
  ir_emit(ad, IR_REJECT, NULL, 0, NULL);
  ir_after(ad, branch);
}

bool ad_entry_compares_sweeps(const ad_context *ad) {
  const ad_marker *marker = ad->request->marker;
  return !ad->request->map && !(marker && (marker->has_later_order || ad->has_later_order));
}
static void reject_equal_starts(ad_context *ad, hull_list hulls) {
  VEC_EACH (a, hulls)
    VEC_EACH (b, hulls) {
      const ad_array *x = a.array, *y = b.array;
      if (a.first >= b.last || b.first >= a.last) continue;
      ir_inst *breach =
          shadow_matters(ad, &a, &b) ? ir_compare(ad, LLVMIntEQ, x->shadow, y->base) : ir_bool(ad, false);
      const bool are_active = x->shadow && y->shadow;
      if (x->id < y->id && (rt_order_matters(a.flags, x->shadow, b.flags, y->shadow) ||
                            rt_order_matters(b.flags, y->shadow, a.flags, x->shadow)))
        breach = either(
            ad, breach,
            ir_binary(ad, LLVMXor, ir_compare(ad, LLVMIntEQ, x->base, y->base),
                      are_active ? ir_compare(ad, LLVMIntEQ, x->shadow, y->shadow) : ir_bool(ad, false)));
      ir_inst *are_used = both(ad, both(ad, x->touched, y->touched),
                               both(ad, ir_is_set(ad, x->base), ir_is_set(ad, y->base)));
      reject_if(
          ad, both(ad, breach, are_used),
          pool_format(ad->pool,
                      "parameters %u and %u, or their shadows, share memory that is written; give each array "
                      "and each shadow memory of its own",
                      x->parameter + 1, y->parameter + 1));
    }
}

static ir_inst *unless_part(ad_context *ad, ir_inst *part, adjit_part skipped) {
  return ir_if(ad, ir_compare(ad, LLVMIntNE, part, ir_integer(ad, ad->i32, skipped)));
}

static void check_earlier_order(ad_context *ad, ir_list arguments) {
  VEC_PUSH(ad->pool, arguments, ir_integer(ad, ad->i32, ADJIT_WHOLE));
  ir_inst *call = ir_emit(ad, IR_CALL, NULL, arguments.count, arguments.at);
  call->callee = ad->checks.at[ad->checks.count - 1];
  reject_if(ad, ir_result(ad, call, 0, ad->i1), NULL);
}

void ad_check_arguments(ad_context *ad) {
  if (ad->request->is_callback) return; // its caller is a derivative
  check *c = POOL_NEW(ad->pool, check);
  ad_footprint footprint = {0};
  c->function.is_active = true;
  ad->origin = NULL;
  ir_at_end(ad, &c->function.body);
  const ir_list own = add_parameters(ad, c, &footprint);
  ir_inst *part = ir_parameter(ad, &c->function, ad->i32);

  ir_inst *branch = unless_part(ad, part, ADJIT_REPLAY);
  if (ad->checks.count) check_earlier_order(ad, own);
  ad_find_footprint(ad, &footprint);
  reject_null_companions(ad, &footprint, true);
  if (!ad_entry_compares_sweeps(ad))
    reject_equal_starts(ad, list_hulls(ad, &footprint));
  else
    reject_overlaps(ad, c, &footprint, list_hulls(ad, &footprint));
  ir_after(ad, branch);

  // A record has no use for the companions of values, and a replay for nothing else.
  branch = unless_part(ad, part, ADJIT_RECORD);
  reject_null_companions(ad, &footprint, false);
  ir_after(ad, branch);
  IR_EMIT(ad, IR_RETURN, NULL, ir_bool(ad, false));
  VEC_PUSH(ad->pool, ad->checks, &c->function);
}

void ad_include_checks(ad_context *ad) {
  if (ad->spec + 1 < ad->request->specs + ad->request->order) return;
  VEC_EACH (function, ad->checks) {
    const check *c = (const check *)function;
    function->origin = ad_root(ad)->origin;
    VEC_PUSH(ad->pool, ad->functions, function);
    if (!c->call) continue;
    LLVMValueRef table =
        value_add_constant(ad->module, LLVMConstStringInContext2(ad->llvm, c->table.at, c->table.count, true),
                           "adjit.footprint");
    LLVMSetAlignment(table, _Alignof(rt_footprint));
    c->call->operands[0] = ir_constant(ad, table);
  }
  ad_prune(ad);
}
