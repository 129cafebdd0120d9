// The library of loop analysis against brute force. Random small nests are built in the IR and interpreted,
// and each answer is compared with the stores that they made. Enough answers must be definite, as "unknown"
// is always right.
#include "ad/loops/dependence.h"
#include "ad/loops/nest.h"
#include "ad/loops/ranges.h"
#include "tests/support/support.h"

enum { NESTS = 1500, DEEPEST = 3, MOST_IDS = 1 << 13 };

// One execution of a store.
typedef struct {
  const ir_inst *store;
  int64_t low, high;        // the bytes
  int64_t indices[DEEPEST]; // of the loops around it, outermost first
} event;
typedef VEC(event) events;

typedef struct {
  ad_context *ad;
  uint64_t random;
  int deepest;
  bool has_rows; // it goes through an array with run-time dimensions
  ir_inst *dimensions[DEEPEST];
  bool is_plain;                                   // it has one array, and only constants besides the indices
  ir_inst *arrays[2], *integers[2], *count, *nest; // all but the last are parameters
  ir_inst *indices[DEEPEST];                       // of the loops that are being built
  ir_list loops, stores;
  int64_t *values;     // by id, as the interpreter last saw them
  int64_t *most_trips; // by a loop's id
  events trace;
  int tallies[2];
} trial;

static int between(trial *t, int least, int most) {
  t->random = (t->random * UINT64_C(6364136223846793005)) + UINT64_C(1442695040888963407);
  return least + (int)((t->random >> 33) % (uint64_t)(most - least + 1));
}

// Building.

static ir_inst *random_leaf(trial *t, int depth) {
  const int kind = between(t, 0, t->is_plain ? 3 : 4);
  if (kind < 3) return t->indices[between(t, 0, depth - 1)];
  return kind == 3 ? ir_i64(t->ad, between(t, -6, 6)) : t->integers[between(t, 0, 1)];
}

// The sum passes 127 or 255 for some small values and not for others.
static ir_inst *wrapped_in_a_byte(trial *t, ir_inst *value) {
  ad_context *ad = t->ad;
  const bool is_signed = between(t, 0, 1);
  ir_inst *sum = ir_binary_by(ad, LLVMAdd, ir_resize(ad, value, ad->i8, true), is_signed ? 126 : 254);
  return ir_resize(ad, sum, ad->i64, is_signed);
}

static ir_inst *with_lowest_bit(trial *t, ir_inst *value) {
  const bool is_disjoint = between(t, 0, 3);
  ir_inst *odd = ir_binary_by(t->ad, LLVMOr, ir_binary_by(t->ad, LLVMShl, value, is_disjoint), 1);
  if (is_disjoint) odd->flags |= IR_DISJOINT;
  return odd;
}

static ir_inst *random_integer(trial *t, int depth, int size) {
  ad_context *ad = t->ad;
  if (!size) return random_leaf(t, depth);
  ir_inst *a = random_integer(t, depth, size - 1);
  switch (between(t, 0, t->is_plain ? 6 : 11)) {
  case 0:
  case 1: return ir_binary(ad, LLVMAdd, a, random_integer(t, depth, size - 1));
  case 2: return ir_binary(ad, LLVMSub, a, random_integer(t, depth, size - 1));
  case 3: return ir_binary_by(ad, LLVMMul, a, between(t, -5, 5));
  case 4: return ir_binary_by(ad, LLVMShl, a, between(t, 1, 3));
  case 5: return ir_binary_by(ad, LLVMXor, a, -1);
  case 6: return with_lowest_bit(t, a);
  case 7:
  case 8: return ir_binary(ad, LLVMMul, a, t->integers[between(t, 0, 1)]);
  case 9: return ir_binary(ad, LLVMMul, t->integers[between(t, 0, 1)], a);
  case 10: return ir_binary(ad, LLVMMul, a, random_leaf(t, depth));
  default: return wrapped_in_a_byte(t, a);
  }
}

// Mostly an element near that of the indices, now and then transposed or with an index left out.
static ir_inst *random_element(trial *t, int depth) {
  ad_context *ad = t->ad;
  ir_inst *element = ir_i64(ad, 0);
  for (int axis = 0; axis < t->deepest; axis++) {
    ir_inst *index = t->indices[between(t, 0, 7) && axis < depth ? axis : between(t, 0, depth - 1)];
    if (between(t, 0, 1)) index = ir_binary_by(ad, LLVMAdd, index, between(t, -1, 2));
    element =
        axis ? ir_binary(ad, LLVMAdd, ir_binary(ad, LLVMMul, element, t->dimensions[axis]), index) : index;
  }
  return element;
}

// A store is often the neighbour of the one before it, as in a stencil.
static void add_store(trial *t, int depth) {
  ad_context *ad = t->ad;
  const LLVMTypeRef types[] = {ad->i8, ad->i32, ad->i64};
  if (t->has_rows) {
    ir_inst *address = ir_offset(ad, t->arrays[0], random_element(t, depth), 4);
    VEC_PUSH(ad->pool, t->stores,
             ir_store(ad, address, ir_zero(ad, types[1 + !between(t, 0, 7)]), (ir_space){0}));
    return;
  }
  const ir_inst *last = t->stores.count ? t->stores.at[t->stores.count - 1] : NULL;
  const bool is_near = last && ir_encloses(last->parent, ad->cursor.region) && between(t, 0, 1);
  ir_inst *base = is_near ? last->operands[0] : t->arrays[!t->is_plain && between(t, 0, 1)];
  ir_inst *index = is_near ? random_leaf(t, depth) : random_integer(t, depth, between(t, 0, 3));
  ir_inst *element = ir_offset(ad, base, index, is_near && between(t, 0, 2) ? 0 : 4L * between(t, -1, 3));
  ir_inst *address = ir_offset_by(ad, element, 2L * between(t, -12, 12));
  VEC_PUSH(ad->pool, t->stores, ir_store(ad, address, ir_zero(ad, types[between(t, 0, 2)]), (ir_space){0}));
}

static ir_inst *random_count(trial *t, int depth) {
  if (t->has_rows)
    return ir_binary_by(t->ad, LLVMSub, t->dimensions[depth], between(t, 0, 9) ? between(t, 0, 2) : -1);
  const int kind = between(t, 0, depth ? 4 : 3);
  if (kind == 4) return ir_binary_by(t->ad, LLVMAdd, t->indices[depth - 1], 1);
  return kind ? ir_i64(t->ad, between(t, 1, t->deepest == 1 ? 12 : 4)) : t->count;
}

static void add_loop(trial *t, int depth) {
  ir_inst *loop = ir_loop(t->ad, random_count(t, depth));
  loop->region_flags = between(t, 0, 2) ? 0 : IR_DESCENDING;
  VEC_PUSH(t->ad->pool, t->loops, loop);
  t->indices[depth] = ir_index(loop);
  for (int i = 0; i < 2; i++)
    (depth + 1 < t->deepest && between(t, 0, t->has_rows ? 9 : 1) ? add_loop : add_store)(t, depth + 1);
  ir_after(t->ad, loop);
}

static ir_inst *add_parameter(trial *t, LLVMTypeRef type, int64_t value) {
  ir_inst *parameter = ir_parameter(t->ad, ad_root(t->ad), type);
  t->values[parameter->id] = value;
  return parameter;
}

static void build(trial *t) {
  ad_context *ad = t->ad;
  ir_function *function = POOL_NEW(ad->pool, ir_function);
  function->origin = ad->source;
  VEC_PUSH(ad->pool, ad->functions, function);
  t->is_plain = between(t, 0, 1);
  for (int i = 0; i < 2; i++) {
    t->arrays[i] = add_parameter(t, ad->pointer, (1 << 20) + between(t, -60, 60));
    t->integers[i] = add_parameter(t, ad->i64, between(t, -4, 4));
  }
  t->count = add_parameter(t, ad->i64, between(t, 1, 5));
  for (int i = 0; t->has_rows && i < DEEPEST; i++)
    t->dimensions[i] = add_parameter(t, ad->i64, between(t, 3, 5));
  ir_at_end(ad, &function->body);
  add_loop(t, 0);
  ir_emit(ad, IR_RETURN, NULL, 0, NULL);
  t->nest = t->loops.at[0];
  ir_before(ad, t->nest);
}

// Interpreting. A byte is held with its sign extended.

static int64_t value_of(const trial *t, const ir_inst *inst) {
  int64_t number = 0;
  return ir_is_number(inst, &number) ? number : t->values[inst->id];
}

static uint64_t compute_binary(LLVMOpcode opcode, uint64_t a, uint64_t b) {
  switch (opcode) {
  case LLVMAdd: return a + b;
  case LLVMSub: return a - b;
  case LLVMMul: return a * b;
  case LLVMShl: return a << (b & 63);
  case LLVMAnd: return a & b;
  case LLVMOr: return a | b;
  case LLVMXor: return a ^ b;
  default: assert_true(opcode == LLVMUDiv && b); return b ? a / b : 0;
  }
}

static bool compare(int predicate, int64_t a, int64_t b) {
  switch (predicate) {
  case LLVMIntULT: return (uint64_t)a < (uint64_t)b;
  case LLVMIntULE: return (uint64_t)a <= (uint64_t)b;
  case LLVMIntUGE: return (uint64_t)a >= (uint64_t)b;
  case LLVMIntSLT: return a < b;
  case LLVMIntSLE: return a <= b;
  case LLVMIntSGE: return a >= b;
  default: assert_int_equal(predicate, LLVMIntNE); return a != b;
  }
}

static int64_t compute(const trial *t, const ir_inst *inst) {
  int64_t v[3] = {0};
  for (unsigned i = 0; i < inst->count; i++) v[i] = value_of(t, inst->operands[i]);
  switch (inst->op) {
  case IR_BINARY: return (int64_t)compute_binary(inst->opcode, (uint64_t)v[0], (uint64_t)v[1]);
  case IR_CAST: return inst->opcode == LLVMZExt ? v[0] & UINT8_MAX : v[0];
  case IR_COMPARE: return compare(inst->predicate, v[0], v[1]);
  case IR_SELECT: return v[0] ? v[1] : v[2];
  case IR_OFFSET: return v[0] + (v[1] * inst->scale);
  case IR_GET:
  case IR_CONTINUE: return v[0];
  default: return t->values[inst->id];
  }
}

static void record(trial *t, const ir_inst *store) {
  const int64_t low = value_of(t, store->operands[0]);
  event e = {store, low, low + (LLVMGetIntTypeWidth(store->operands[1]->type) / 8), {0}};
  for (const ir_inst *loop = store; (loop = ir_enclosing_loop(loop));)
    if (loop->parent->loops < DEEPEST) e.indices[loop->parent->loops] = value_of(t, ir_index(loop));
  VEC_PUSH(t->ad->pool, t->trace, e);
}

static void run_region(trial *, const ir_region *);

static void run_loop(trial *t, const ir_inst *loop) {
  const int64_t count = loop->count ? value_of(t, loop->operands[0]) : 0;
  assert_in_range(count, loop->count, 100);
  if (count > t->most_trips[loop->id]) t->most_trips[loop->id] = count;
  for (int64_t i = 0; loop->count ? i < count : !i || value_of(t, loop->regions[0]->last); i++) {
    t->values[ir_index(loop)->id] = loop->region_flags & IR_DESCENDING ? count - 1 - i : i;
    run_region(t, loop->regions[0]);
  }
}

static void run_region(trial *t, const ir_region *region) {
  IR_EACH (inst, region) {
    if (inst->op == IR_LOOP) run_loop(t, inst);
    if (inst->op == IR_STORE) record(t, inst);
    if (inst->op == IR_SET) t->values[inst->operands[0]->id] = value_of(t, inst->operands[1]);
    const int64_t value = compute(t, inst);
    t->values[inst->id] = inst->type == t->ad->i8 ? ((value & UINT8_MAX) ^ 128) - 128 : value;
  }
}

static events interpret(trial *t) {
  assert_true(t->ad->next_id < MOST_IDS);
  ir_verify(t->ad, "trial");
  t->trace = (events){0};
  memset(t->most_trips, 0, t->ad->next_id * sizeof *t->most_trips);
  run_region(t, &ad_root(t->ad)->body);
  return t->trace;
}

static events events_of(const trial *t, const ir_inst *store) {
  events own = {0};
  VEC_EACH (e, t->trace)
    if (e.store == store) VEC_PUSH(t->ad->pool, own, e);
  return own;
}

static bool overlap(event a, event b) { return a.low < b.high && b.low < a.high; }

// Running a check on many nests.

typedef struct {
  void (*check)(trial *);
  int deepest;
  int least[2]; // of each of its tallies
  bool has_rows;
} experiment;

static void close_context(void *llvm) { LLVMContextDispose(llvm); }

static void run_trials(pool *p, void *context) {
  const experiment *e = context;
  LLVMContextRef llvm = LLVMContextCreate();
  pool_defer(p, close_context, llvm);
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("nests", llvm);
  LLVMAddFunction(module, "nest", LLVMFunctionType(LLVMVoidTypeInContext(llvm), NULL, 0, false));
  const ad_request request = {.function = "nest", .specs = &(ad_spec){.mode = AD_FORWARD, .width = 1}};
  ad_context ad = ad_new_context(p, module, &request);
  trial t = {.ad = &ad, .random = 1, .deepest = e->deepest, .has_rows = e->has_rows};
  t.values = POOL_ARRAY(p, int64_t, MOST_IDS);
  t.most_trips = POOL_ARRAY(p, int64_t, MOST_IDS);
  for (int i = 0; i < (e->has_rows ? NESTS / 10 : NESTS); i++) {
    ad_start_ir(&ad);
    ad.next_id = 0;
    ad.stage = i % 2 ? IR_TAPED : IR_LINEARISED;
    t.loops = t.stores = (ir_list){0};
    build(&t);
    e->check(&t);
  }
  for (int i = 0; i < 2; i++) assert_in_range(t.tallies[i], e->least[i], INT32_MAX);
}

// The check counts two kinds of definite answer, of which there must be this many.
#define ON_RANDOM_NESTS(name, deepest, first, second)                                                        \
  static void check_##name(trial *);                                                                         \
  TEST(name) {                                                                                               \
    assert_ok(pool_run(run_trials, &(experiment){check_##name, deepest, {first, second}, false}));           \
  }                                                                                                          \
  static void check_##name(trial *t)

// Counts the addresses that are invariant, and those that aren't.
ON_RANDOM_NESTS(an_invariant_address_has_its_value_ahead_of_the_loop, DEEPEST, 1500, 3000) {
  ad_ahead ahead = {.loop = t->nest};
  VEC_EACH (store, t->stores) {
    const bool is_invariant = ad_is_invariant(&ahead, store->operands[0]);
    t->tallies[!is_invariant]++;
    if (!is_invariant) continue;
    const ir_inst *copy = ad_emit_ahead(t->ad, &ahead, store->operands[0]);
    interpret(t);
    VEC_EACH (e, t->trace) assert_true(e.store != store || e.low == value_of(t, copy));
  }
}

static int64_t evaluate(const trial *t, const ad_affine *form, const event *e) {
  int64_t sum = form->constant;
  for (const ad_term *term = form->terms; term < form->terms + form->count; term++) {
    int64_t product = term->factor * (term->loop ? e->indices[term->loop->parent->loops] : 1);
    for (int i = 0; i < AD_MAX_VALUES && term->values[i]; i++) product *= value_of(t, term->values[i]);
    assert_true(term->factor && ad_factor_of(form, term) == term->factor);
    sum += product;
  }
  return sum;
}

// Counts the forms with constant strides, and those with others.
ON_RANDOM_NESTS(a_form_gives_the_address_in_every_iteration, DEEPEST, 4000, 350) {
  interpret(t);
  VEC_EACH (store, t->stores) {
    ad_affine form;
    if (!ad_match_affine(store->operands[0], t->nest, &form)) continue;
    t->tallies[!ad_has_constant_strides(&form)]++;
    VEC_EACH (e, t->trace)
      if (e.store == store) assert_int_equal(evaluate(t, &form, &e), e.low);
  }
}

static void check_dependence(trial *t, ir_inst *first, ir_inst *second) {
  const ad_dependence d = ad_find_dependence(t->ad, first, second, t->nest);
  const bool across = ad_meet_across_iterations(t->ad, first, second, t->nest),
             within = ad_meet_within_iteration(t->ad, first, second, t->nest);
  const events firsts = events_of(t, first), seconds = events_of(t, second);
  VEC_EACH (a, firsts)
    VEC_EACH (b, seconds) {
      if (!overlap(a, b)) continue;
      assert_true(d.kind != AD_INDEPENDENT && (a.indices[0] == b.indices[0] ? within : across));
      for (unsigned i = 0; i < d.depth; i++)
        assert_true(d.distances[i].least <= b.indices[i] - a.indices[i] &&
                    b.indices[i] - a.indices[i] <= d.distances[i].most);
    }
  t->tallies[0] += d.kind == AD_INDEPENDENT;
  for (unsigned i = 0; i < d.depth; i++)
    t->tallies[1] += d.distances[i].least && d.distances[i].least == d.distances[i].most;
}

// Counts the independent pairs, and the distances that are known and not 0.
static void check_dependences(trial *t) {
  interpret(t);
  VEC_EACH_INDEXED (first, i, t->stores)
    VEC_EACH_INDEXED (second, k, t->stores)
      if (i <= k) check_dependence(t, first, second);
}

ON_RANDOM_NESTS(stores_that_meet_do_so_at_the_distances_found, DEEPEST, 4000, 150) { check_dependences(t); }

TEST(distances_are_found_in_arrays_whose_dimensions_only_the_run_knows) {
  assert_ok(pool_run(run_trials, &(experiment){check_dependences, 2, {0, 200}, true}));
  assert_ok(pool_run(run_trials, &(experiment){check_dependences, 3, {0, 500}, true}));
}

static event hull_of(const trial *t, const ir_inst *store) {
  event hull = {.low = INT64_MAX};
  VEC_EACH (e, t->trace) {
    if (e.store == store && e.low < hull.low) hull.low = e.low;
    if (e.store == store && e.high > hull.high) hull.high = e.high;
  }
  return hull;
}

static bool match_with_range(const trial *t, ir_inst *store, ad_access *a) {
  return ad_match_access(t->ad, store, t->nest, a) && ad_has_range(&(ad_ahead){.loop = t->nest}, a);
}

// Counts the pairs that overlap, and those that are apart.
ON_RANDOM_NESTS(a_range_is_the_hull_of_the_bytes_stored, DEEPEST, 250, 600) {
  ad_context *ad = t->ad;
  ad_ahead ahead = {.loop = t->nest};
  ad_access a, b;
  if (!match_with_range(t, t->stores.at[0], &a) ||
      !match_with_range(t, t->stores.at[t->stores.count - 1], &b))
    return;
  const ad_range first = ad_emit_range(ad, &ahead, &a), second = ad_emit_range(ad, &ahead, &b);
  const ir_inst *start = ad_emit_start(ad, &ahead, &first), *bytes = ad_emit_bytes(ad, &first),
                *apart = ad_test_apart(ad, &ahead, &first, &second);
  interpret(t);
  const event hull = hull_of(t, a.inst);
  assert_int_equal(value_of(t, start), hull.low);
  assert_int_equal(value_of(t, bytes), hull.high - hull.low);
  assert_int_equal(value_of(t, apart), !overlap(hull, hull_of(t, b.inst)));
  t->tallies[value_of(t, apart) != 0]++;
}

// In two iterations of the outermost loop, or else at two moments of one.
static bool do_meet(const trial *t, const ir_inst *first, const ir_inst *second, bool within_iteration) {
  const events firsts = events_of(t, first), seconds = events_of(t, second);
  VEC_EACH_INDEXED (a, i, firsts)
    VEC_EACH_INDEXED (b, k, seconds)
      if (overlap(a, b) && (a.indices[0] == b.indices[0] ? within_iteration && i != k : !within_iteration))
        return true;
  return false;
}

// Counts the pairs that pass with ranges that are apart, and those that pass though their ranges overlap.
ON_RANDOM_NESTS(stores_that_pass_the_test_never_meet_in_two_iterations, DEEPEST, 700, 60) {
  ad_access a, b;
  if (!match_with_range(t, t->stores.at[0], &a) || !match_with_range(t, t->stores.at[1], &b)) return;
  const ir_inst *passed = ad_test_iterations_apart(t->ad, &(ad_ahead){.loop = t->nest}, &a, &b);
  interpret(t);
  if (!value_of(t, passed)) return;
  assert_false(do_meet(t, a.inst, b.inst, false));
  t->tallies[overlap(hull_of(t, a.inst), hull_of(t, b.inst))]++;
}

// Counts the stores within inner loops that pass across iterations, and those that pass within one.
static void check_distinct(trial *t) {
  ad_access a;
  if (!match_with_range(t, t->stores.at[0], &a)) return;
  ad_ahead ahead = {.loop = t->nest};
  const ir_inst *passed[] = {ad_test_distinct(t->ad, &ahead, &a, false),
                             ad_test_distinct(t->ad, &ahead, &a, true)};
  interpret(t);
  for (int within = 0; within < 2; within++) {
    if (!value_of(t, passed[within])) continue;
    assert_false(do_meet(t, a.inst, a.inst, within));
    t->tallies[within] += ir_enclosing_loop(a.inst) != t->nest;
  }
}

TEST(a_store_that_passes_as_distinct_touches_no_byte_twice) {
  assert_ok(pool_run(run_trials, &(experiment){check_distinct, DEEPEST, {90, 85}, false}));
  assert_ok(pool_run(run_trials, &(experiment){check_distinct, DEEPEST, {90, 85}, true}));
}

// Counts the runs of several iterations that are shorter than their loops, and those that aren't.
ON_RANDOM_NESTS(iterations_of_an_independent_run_never_meet, 1, 30, 450) {
  ad_access a, b;
  if (!ad_match_strided(t->ad, t->stores.at[0], t->nest, &a) ||
      !ad_match_strided(t->ad, t->stores.at[1], t->nest, &b))
    return;
  const ir_inst *length = ad_independent_run(t->ad, &a, &b);
  interpret(t);
  const int64_t run = value_of(t, length);
  assert_true(run >= 1);
  VEC_EACH (first, t->trace)
    VEC_EACH (second, t->trace) {
      const int64_t distance = second.indices[0] - first.indices[0];
      assert_false(first.store != second.store && distance > 0 && distance < run && overlap(first, second));
    }
  t->tallies[run >= value_of(t, t->nest->operands[0])] += run > 1;
}

// Counts the loops that were really cut, by whether their strips are counted.
ON_RANDOM_NESTS(strips_keep_the_order_of_the_iterations, DEEPEST, 200, 400) {
  ir_inst *loop = t->loops.at[between(t, 0, (int)t->loops.count - 1)];
  const int64_t length = between(t, 1, 3);
  const events before = interpret(t);
  const int64_t trips = t->most_trips[loop->id];
  const ad_strips strips = ad_strip_mine(
      t->ad, loop, between(t, 0, 2) ? add_parameter(t, t->ad->i64, length) : ir_i64(t->ad, length));
  const events after = interpret(t);
  assert_int_equal(t->most_trips[loop->id], trips < length ? trips : length);
  assert_int_equal(after.count, before.count);
  VEC_EACH_INDEXED (e, i, after) assert_true(e.store == before.at[i].store && e.low == before.at[i].low);
  t->tallies[strips.loop->count] += trips > length;
}
