// Maps, on every device that this machine has. The expected values are closed forms, or a plain call's.
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 1000 }; // no multiple of a block

static adjit_device *device;
static adjit_stream *stream;
static adjit_map *maps[16];
static adjit_map_tape *tapes[2];
static void *allocations[8];
static size_t map_count, allocation_count;

static void leave_device(void) {
  while (map_count) adjit_map_destroy(maps[--map_count]);
  for (size_t i = 0; i < COUNT(tapes); i++) adjit_map_tape_destroy(tapes[i]), tapes[i] = NULL;
  adjit_stream_destroy(stream);
  while (allocation_count) adjit_device_free(device, allocations[--allocation_count]);
  adjit_device_destroy(device);
  stream = NULL;
  device = NULL;
}

static bool enter_device(size_t index) {
  leave_device();
  if (!adjit_device_name(index)) return false;
  assert_ok(adjit_device_open(index ? adjit_device_name(index) : "cpu:3", &device));
  assert_ok(adjit_stream_create(device, &stream));
  for (size_t i = 0; i < COUNT(tapes); i++) assert_ok(adjit_map_tape_create(&tapes[i]));
  if (index) print_message("             on %s\n", adjit_device_model(device));
  return true;
}

#define DEVICE_TEST(name)                                                                                    \
  static void name##_here(void);                                                                             \
  TEST(name) {                                                                                               \
    for (size_t i = 0; enter_device(i); i++) name##_here();                                                  \
  }                                                                                                          \
  static void name##_here(void)

// `shared` has a digit for each shared parameter.
static adjit_status try_map(adjit_program *program, const char *spec, const char *target, const char *shared,
                            const adjit_options *options) {
  size_t numbers[10], count = 0;
  for (; shared[count]; count++) numbers[count] = (size_t)(shared[count] - '0');
  if (map_count >= COUNT(maps)) abort();
  adjit_status status =
      adjit_map_compile(program, "f", spec, target, numbers, count, options, &maps[map_count]);
  map_count += status == ADJIT_OK;
  return status;
}

static adjit_map *map_of(adjit_program *program, const char *spec, const char *shared) {
  assert_ok(try_map(program, spec, adjit_device_target(device), shared, NULL));
  return maps[map_count - 1];
}

#define EACH(array) ((adjit_array){(void *)(array), sizeof *(array), ITEMS * sizeof *(array), false})
#define ALL(object) ((adjit_array){(void *)&(object), 0, sizeof(object), false})
#define NOTHING ((adjit_array){0})
#define LAUNCH(map, part, tape, result, ...)                                                                 \
  adjit_map_launch(map, stream, part, ITEMS, (adjit_array[]){result}, (adjit_array[]){__VA_ARGS__}, tape)
#define RUN(map, result, ...) LAUNCH(map, ADJIT_WHOLE, NULL, result, __VA_ARGS__)
#define FOR_ITEMS for (size_t i = 0; i < ITEMS; i++)

static adjit_array to_device(adjit_array array) {
  void **place = &allocations[allocation_count++];
  assert_ok(adjit_device_allocate(device, array.bytes, place));
  assert_ok(adjit_stream_copy(stream, *place, array.data, array.bytes));
  return (adjit_array){*place, array.stride, array.bytes, true};
}

static void from_device(void *to, adjit_array array) {
  assert_ok(adjit_stream_copy(stream, to, array.data, array.bytes));
  assert_ok(adjit_stream_wait(stream));
}

static double *ramp(double from, double to) {
  double *values = zeros(ITEMS, sizeof *values);
  FOR_ITEMS values[i] = from + ((to - from) * (double)i / ITEMS);
  return values;
}

static double *fresh(void) { return zeros(ITEMS, sizeof(double)); }
static const double one = 1;

DEVICE_TEST(each_item_gets_its_value_and_its_gradient) {
  adjit_map *map = map_of(program_of("double f(double x, double a) { return a * sin(x) + exp(x); }"),
                          "Reverse, Active, Active, Active", "1");
  double *x = ramp(-1, 2), *dx = ramp(5, 5), *seed = ramp(1, 3), *y = fresh(), a = 1.5, da = 7, sum = 7;
  assert_ok(RUN(map, EACH(y), EACH(x), EACH(dx), ALL(a), ALL(da), EACH(seed)));
  FOR_ITEMS {
    assert_close(y[i], (a * sin(x[i])) + exp(x[i]));
    assert_close(dx[i], 5 + (seed[i] * ((a * cos(x[i])) + exp(x[i]))));
    sum += seed[i] * sin(x[i]);
  }
  assert_close(da, sum);
}

static const char polynomial[] = SOURCE(double f(int n, const double *w, double x) {
  double sum = 0;
  for (int k = 0; k < n; k++) sum = sum * x + w[k];
  return sum;
});

static void check_polynomial(unsigned width, bool split) {
  enum { N = 7 };
  char spec[80];
  (void)snprintf(spec, sizeof spec, "Reverse%s, %u, Const, Duplicated, Const, Active", split ? "Split" : "",
                 width);
  adjit_map *map = map_of(program_of(polynomial), spec, "01");
  const int n = N;
  double w[N] = {1, -2, 3, 0.5, 2, -1, 4}, *x = ramp(-1, 1.2), *dw = zeros((size_t)N * width, sizeof *dw);
  double *seed = zeros(width, sizeof *seed);
  for (unsigned lane = 0; lane < width; lane++) seed[lane] = lane + 1;
  const adjit_array shadow = {dw, 0, sizeof w * width, false}, seeds = {seed, 0, sizeof *seed * width, false};
  if (split)
    assert_ok(LAUNCH(map, ADJIT_RECORD, tapes[0], NOTHING, ALL(n), ALL(w), shadow, EACH(x), NOTHING));
  assert_ok(LAUNCH(map, split ? ADJIT_REPLAY : ADJIT_WHOLE, split ? tapes[0] : NULL, NOTHING, ALL(n), ALL(w),
                   shadow, EACH(x), seeds));
  for (unsigned k = 0; k < N * width; k++) {
    double sum = 0;
    const unsigned power = N - 1 - (k / width);
    FOR_ITEMS sum += pow(x[i], power);
    assert_close(dw[k], sum * seed[k % width]);
  }
}

DEVICE_TEST(a_shared_array_gets_the_sum_of_all_adjoints_at_any_width) {
  check_polynomial(1, false);
  check_polynomial(4, true);
  check_polynomial(37, false);
}

DEVICE_TEST(items_scatter_to_a_shared_table) {
  adjit_map *map = map_of(program_of("float f(const float *t, int k) { return t[k] * t[k] + 3 * t[0]; }"),
                          "Reverse, Duplicated, Const, Active", "0");
  float table[10], shadow[10] = {0}, seed = 1;
  int *k = zeros(ITEMS, sizeof *k);
  for (int j = 0; j < 10; j++) table[j] = (float)j + 1;
  FOR_ITEMS k[i] = (int)(i * 7 % 10);
  assert_ok(RUN(map, NOTHING, ALL(table), ALL(shadow), EACH(k), ALL(seed)));
  for (int j = 0; j < 10; j++) assert_close(shadow[j], (ITEMS / 10.0 * 2 * table[j]) + (j ? 0 : 3 * ITEMS));
}

DEVICE_TEST(two_large_tables_may_overlap) {
  enum { STEP = 200, LENGTH = ITEMS * STEP, SHIFT = 3 };
  adjit_map *map =
      map_of(program_of("double f(const double *a, const double *b, int k) { return 2 * a[k] + 5 * b[k]; }"),
             "Reverse, Duplicated, Duplicated, Const, Active", "01");
  double *table = zeros(LENGTH + SHIFT, sizeof *table), *shadow = zeros(LENGTH + SHIFT, sizeof *shadow);
  int *k = zeros(ITEMS, sizeof *k);
  FOR_ITEMS k[i] = (int)i * STEP;
  adjit_array a[] = {{table, 0, (LENGTH + SHIFT) * sizeof *table, false},
                     {shadow, 0, (LENGTH + SHIFT) * sizeof *shadow, false}};
  for (size_t i = 0; i < COUNT(a); i++) a[i] = to_device(a[i]);
  adjit_array b[] = {a[0], a[1]};
  for (size_t i = 0; i < COUNT(b); i++)
    b[i].data = (double *)b[i].data + SHIFT, b[i].bytes -= SHIFT * sizeof *table;
  assert_ok(RUN(map, NOTHING, a[0], a[1], b[0], b[1], EACH(k), ALL(one)));
  from_device(shadow, a[1]);
  for (int j = 0; j < LENGTH; j++) assert_close(shadow[j], (2 * (j % STEP == 0)) + (5 * (j % STEP == SHIFT)));
}

TEST(an_item_fails_if_its_const_array_lies_partly_within_the_active_one_that_it_writes) {
  enum { ROW = 4 };
  enter_device(0);
  adjit_map *map =
      map_of(program_of("void f(double *x, const double *data) { x[0] *= data[1]; x[1] *= data[0]; }"),
             "Forward, Dual, Const, None", "");
  double *rows = zeros((size_t)(ITEMS + 1) * ROW, sizeof *rows),
         *tangents = zeros((size_t)ITEMS * ROW, sizeof *rows);
  const adjit_array x = {rows, ROW * sizeof *rows, (size_t)ITEMS * ROW * sizeof *rows, true};
  adjit_array dx = x, data = x;
  dx.data = tangents;
  data.data = rows + 2;
  rows[3] = 5, tangents[0] = 1;
  assert_ok(RUN(map, NOTHING, x, dx, data));
  assert_ok(adjit_stream_wait(stream));
  assert_close(tangents[0], 5);
  data.data = rows + 1;
  const adjit_status status = RUN(map, NOTHING, x, dx, data);
  assert_fails(status ? status : adjit_stream_wait(stream), ADJIT_INVALID_ARGUMENT, "overlap");
}

DEVICE_TEST(a_shared_struct_may_mix_precisions_and_integers) {
  typedef struct {
    float a, b;
    double c;
    int n;
  } model;
  adjit_map *map = map_of(
      program_of("typedef struct { float a, b; double c; int n; } model;"
                 "double f(const model *m, double x) { return m->a * x + m->b * m->n + m->c * x * x; }"),
      "Reverse, Duplicated, Const, Active", "0");
  model m = {1, 2, 3, 4}, dm = {0};
  assert_ok(RUN(map, NOTHING, ALL(m), ALL(dm), EACH(ramp(2, 2)), ALL(one)));
  assert_close(dm.a, 2 * ITEMS);
  assert_close(dm.b, 4 * ITEMS);
  assert_close(dm.c, 4 * ITEMS);
}

DEVICE_TEST(forward_modes_give_each_item_its_tangents) {
  adjit_program *program =
      program_of("void f(const double *x, double a, double *y) { y[0] = a * x[0] * x[1]; }");
  double (*x)[2] = zeros(ITEMS, sizeof *x), dx[2][2] = {{1, 0}, {0, 1}}, a = 3, da[2] = {10, 0};
  FOR_ITEMS x[i][0] = (double)i, x[i][1] = 2;
  for (int split = 0; split < 2; split++) {
    adjit_map *map =
        map_of(program,
               split ? "ForwardSplit, 2, Dual, Dual, Dual, None" : "Forward, 2, Dual, Dual, Dual, None", "1");
    double *y = fresh(), (*dy)[2] = zeros(ITEMS, sizeof *dy);
    for (int part = split; part <= 2 * split; part++)
      assert_ok(LAUNCH(map, (adjit_part)part, split ? tapes[0] : NULL, NOTHING, EACH(x), ALL(dx), ALL(a),
                       ALL(da), EACH(y), EACH(dy)));
    FOR_ITEMS {
      assert_close(y[i], 6.0 * i);
      assert_close(dy[i][0], 6 + (20.0 * i));
      assert_close(dy[i][1], 3.0 * i);
    }
  }
}

// Its tape and its heap grow with `n`, and running it twice would show in `count`.
static const char growing[] = SOURCE(double f(int n, double *count, const double *rate, double x) {
  *count += 1;
  double *path = malloc((n + 1) * sizeof *path), steps[n + 1];
  path[0] = x;
  for (int k = 0; k < n; k++) steps[k] = *rate, path[k + 1] = path[k] * steps[k / 2];
  x = path[n];
  free(path);
  return x;
});

static void check_growing(bool split, bool resident) {
  adjit_map *map = map_of(program_of(growing),
                          split ? "ReverseSplit, Const, Const, Duplicated, Active, Active"
                                : "Reverse, Const, Const, Duplicated, Active, Active",
                          "2");
  int *n = zeros(ITEMS, sizeof *n);
  double *count = fresh(), *x = ramp(1, 2), *dx = fresh(), *y = fresh(), rate = 1.001, drate = 0, sum = 0;
  FOR_ITEMS n[i] = i % 100 == 99 ? (int)i * 3 : (int)i % 3;
  adjit_array a[] = {EACH(n), EACH(count), ALL(rate), ALL(drate), EACH(x), EACH(dx), ALL(one)};
  for (size_t i = 0; resident && i < COUNT(a); i++) a[i] = to_device(a[i]);
  for (int part = split; part <= 2 * split; part++)
    assert_ok(adjit_map_launch(map, stream, (adjit_part)part, ITEMS, &EACH(y), a, split ? tapes[0] : NULL));
  if (resident) from_device(count, a[1]), from_device(&drate, a[3]), from_device(dx, a[5]);
  FOR_ITEMS {
    assert_close(count[i], 1);
    assert_close(y[i], x[i] * pow(rate, n[i]));
    assert_close(dx[i], pow(rate, n[i]));
    sum += x[i] * n[i] * pow(rate, n[i] - 1);
  }
  assert_close(drate, sum);
}

DEVICE_TEST(items_that_outgrow_their_room_store_and_add_once) { check_growing(false, false); }
DEVICE_TEST(so_do_they_in_the_devices_own_memory) { check_growing(false, true); }
DEVICE_TEST(so_do_they_in_split_mode) { check_growing(true, true); }

DEVICE_TEST(a_recording_serves_many_replays_after_its_inputs_are_gone) {
  adjit_map *map = map_of(program_of("double f(const double *x) { return x[0] * x[0] * x[0]; }"),
                          "ReverseSplit, Duplicated, Active", "");
  double *x = ramp(1, 2), *dx = fresh(), *was = ramp(1, 2);
  assert_fails(LAUNCH(map, ADJIT_REPLAY, tapes[0], NOTHING, NOTHING, EACH(dx), ALL(one)),
               ADJIT_INVALID_ARGUMENT, "no recording");
  assert_ok(LAUNCH(map, ADJIT_RECORD, tapes[0], NOTHING, EACH(x), EACH(dx), NOTHING));
  FOR_ITEMS x[i] = 9;
  assert_ok(LAUNCH(map, ADJIT_RECORD, tapes[1], NOTHING, EACH(x), EACH(dx), NOTHING));
  assert_fails(LAUNCH(map, ADJIT_REPLAY, tapes[0], NOTHING, NOTHING, EACH(x), ALL(one)),
               ADJIT_INVALID_ARGUMENT, "isn't the shadow");
  assert_ok(LAUNCH(map, ADJIT_REPLAY, tapes[0], NOTHING, NOTHING, EACH(dx), ALL(one)));
  assert_ok(LAUNCH(map, ADJIT_REPLAY, tapes[0], NOTHING, NOTHING, EACH(dx), EACH(x)));
  FOR_ITEMS assert_close(dx[i], 10 * 3 * was[i] * was[i]);
  adjit_map *other = map_of(program_of("double f(const double *x) { return x[0]; }"),
                            "ReverseSplit, Duplicated, Active", "");
  assert_fails(LAUNCH(other, ADJIT_REPLAY, tapes[0], NOTHING, NOTHING, EACH(dx), ALL(one)),
               ADJIT_INVALID_ARGUMENT, "another map");
}

DEVICE_TEST(each_item_has_its_own_copy_of_a_written_variable_and_sees_the_hosts_values) {
  adjit_program *program = program_of(SOURCE(
      double scale = 1, total = 1, work[5000], *cursor = work + 2;
      __attribute__((noinline)) static void add(double x) {
        *cursor += x * scale;
        total *= work[2];
      } void (*adder)(double) = add;
      double f(double x) {
        adder(x);
        adder(x);
        return total;
      }));
  adjit_map *map = map_of(program, "Primal, Const, Const", "");
  *(double *)variable(program, "scale") = 2;
  *(double *)variable(program, "total") = 3;
  double *x = ramp(1, 2), *y = fresh();
  assert_ok(RUN(map, EACH(y), EACH(x)));
  FOR_ITEMS assert_close(y[i], 24 * x[i] * x[i]);
  assert_close(*(double *)variable(program, "total"), 3);
  *(double **)variable(program, "cursor") = x;
  assert_fails(RUN(map, EACH(y), EACH(x)), ADJIT_INVALID_ARGUMENT, "'cursor'");
}

DEVICE_TEST(a_derivative_passes_through_a_written_variable) {
  adjit_program *program = program_of(SOURCE(
      static double state[3] = {2};
      __attribute__((noinline)) void step(double x, int k) { state[k] *= x; } double f(double x, int k) {
        step(x, k);
        step(x, k);
        return state[k];
      }));
  adjit_map *map = map_of(program, "Reverse, Active, Const, Active", "1");
  double *x = ramp(1, 2), *dx = fresh();
  assert_ok(RUN(map, NOTHING, EACH(x), EACH(dx), ALL((int){0}), ALL(one)));
  FOR_ITEMS assert_close(dx[i], 4 * x[i]);
}

DEVICE_TEST(arrays_may_be_fields_of_one_struct) {
  struct {
    double x, dx;
    float unused;
    double y;
  } *items = zeros(ITEMS, sizeof *items);
  FOR_ITEMS items[i].x = (double)i, items[i].unused = 5;
#define FIELD(name)                                                                                          \
  ((adjit_array){&items->name, sizeof *items, ((ITEMS - 1) * sizeof *items) + sizeof(double), false})
  adjit_map *map = map_of(program_of("double f(double x) { return x * x; }"), "Reverse, Active, Active", "");
  assert_ok(RUN(map, FIELD(y), FIELD(x), FIELD(dx), ALL(one)));
  FOR_ITEMS {
    assert_close(items[i].y, (double)i * i);
    assert_close(items[i].dx, 2.0 * i);
    assert_close(items[i].unused, 5);
  }
}

DEVICE_TEST(a_rule_in_ir_serves_each_item) {
  adjit_program *program = program_of(SOURCE(
      void *adjit_rule_allocate(size_t); __attribute__((noinline)) double g(double x) {
        return x * x;
      } double record(double x, double *dx, const double *seed, void **tape) {
        *(double *)(*tape = adjit_rule_allocate(8)) = 10 * x;
        return x * x;
      } void replay(double x, double *dx, const double *seed, double *tape) {
        *dx += *seed * *tape;
      } double f(double x) { return 3 * g(x); }));
  assert_ok(adjit_program_add_rule(program, "g", "ReverseSplit, Active, Active", "record", "replay"));
  double *x = ramp(1, 2), *dx = fresh();
  assert_ok(RUN(map_of(program, "Reverse, Active, Active", ""), NOTHING, EACH(x), EACH(dx), ALL(one)));
  FOR_ITEMS assert_close(dx[i], 30 * x[i]);
}

DEVICE_TEST(an_items_failure_is_the_launchs) {
  adjit_options *options = new_options();
  assert_ok(adjit_options_bind_integer(options, 0, 2));
  assert_ok(try_map(program_of("double f(int n, double x) { return n * x; }"),
                    "Reverse, Const, Active, Active", adjit_device_target(device), "", options));
  int *n = zeros(ITEMS, sizeof *n);
  double *x = ramp(1, 2), *dx = fresh();
  FOR_ITEMS n[i] = 2;
  assert_ok(RUN(maps[0], NOTHING, EACH(n), EACH(x), EACH(dx), ALL(one)));
  assert_close(dx[ITEMS - 1], 2);
  n[ITEMS - 1] = 3;
  assert_fails(RUN(maps[0], NOTHING, EACH(n), EACH(x), EACH(dx), ALL(one)), ADJIT_INVALID_ARGUMENT, "2");
  assert_ok(adjit_take_status());
}

DEVICE_TEST(a_redirected_map_runs_the_new_code_and_replays_with_the_old) {
  static const char spec[] = "ReverseSplit, Active, Active";
  adjit_map *from = map_of(program_of("double f(double x) { return x * x; }"), spec, "");
  adjit_map *to = map_of(program_of("double f(double x) { return 7 * x; }"), spec, "");
  double *x = ramp(1, 2), *dx = fresh(), *y = fresh();
  assert_ok(LAUNCH(from, ADJIT_RECORD, tapes[0], NOTHING, EACH(x), NOTHING, NOTHING));
  assert_ok(adjit_map_redirect(from, to));
  adjit_map_destroy(maps[--map_count]);
  assert_ok(LAUNCH(from, ADJIT_RECORD, tapes[1], EACH(y), EACH(x), NOTHING, NOTHING));
  assert_ok(LAUNCH(from, ADJIT_REPLAY, tapes[0], NOTHING, NOTHING, EACH(dx), ALL(one)));
  FOR_ITEMS assert_close(y[i] + dx[i], 9 * x[i]);
  assert_fails(adjit_map_redirect(from, map_of(program_of("double f(double x) { return x; }"), spec, "0")),
               ADJIT_INVALID_ARGUMENT, "sharing 0");
}

DEVICE_TEST(bad_arrays_are_turned_down_and_no_items_do_nothing) {
  adjit_map *map = map_of(program_of("double f(double x, const double *a) { return x * *a; }"),
                          "Reverse, Active, Const, Active", "1");
  double *x = ramp(1, 2), *dx = fresh(), lone = 0;
  adjit_array few = EACH(x), askew = EACH(x);
  few.bytes -= 1;
  askew.stride = 4;
  assert_ok(adjit_map_launch(map, stream, ADJIT_WHOLE, 0, NULL, NULL, NULL));
  assert_fails(RUN(map, NOTHING, few, EACH(dx), ALL(one), ALL(one)), ADJIT_INVALID_ARGUMENT, "too few");
  assert_fails(RUN(map, NOTHING, askew, EACH(dx), ALL(one), ALL(one)), ADJIT_INVALID_ARGUMENT, "multiple");
  assert_fails(RUN(map, NOTHING, EACH(x), ALL(lone), ALL(one), ALL(one)), ADJIT_INVALID_ARGUMENT, "race");
  assert_fails(RUN(map, NOTHING, EACH(x), EACH(dx), ALL(dx[5]), ALL(one)), ADJIT_INVALID_ARGUMENT,
               "overlaps");
  assert_fails(RUN(map, NOTHING, NOTHING, EACH(dx), ALL(one), ALL(one)), ADJIT_INVALID_ARGUMENT, "NULL");
  assert_fails(LAUNCH(map, ADJIT_RECORD, tapes[0], NOTHING, EACH(x), EACH(dx), ALL(one), ALL(one)),
               ADJIT_INVALID_ARGUMENT, "ADJIT_WHOLE");
  FOR_ITEMS assert_true(dx[i] == 0);
}

TEST(a_write_to_a_shared_argument_is_refused_and_freezes_nothing) {
  adjit_program *program = program_of("void f(double *a, double **b) { a[0] += 1; b[0][0] = 2; }");
  assert_fails(try_map(program, "Primal, Const, Const, None", NULL, "0", NULL), ADJIT_NOT_DIFFERENTIABLE,
               "shared parameter 0");
  assert_fails(try_map(program, "Primal, Const, Const, None", NULL, "1", NULL), ADJIT_NOT_DIFFERENTIABLE,
               "shared parameter 1");
  assert_fails(try_map(program, "Primal, Const, Const, None", NULL, "2", NULL), ADJIT_INVALID_ARGUMENT,
               "parameter 2");
  assert_fails(try_map(program, "Primal, Const, Const, None", "tpu", "", NULL), ADJIT_INVALID_ARGUMENT,
               "'tpu'");
  assert_ok(add_text(program, "@more = global i8 0"));
  assert_ok(try_map(program, "Primal, Const, Const, None", "sm_90", "", NULL));
  assert_fails(add_text(program, "@last = global i8 0"), ADJIT_FROZEN, "");
  enter_device(0);
}

TEST(what_a_gpu_cannot_do_is_refused_by_name) {
  static const char *const cases[][2] = {
      {"double f(double x) { return fopen(\"a\", \"r\") ? x : 0; }", "fopen"},
      {"double f(double x) { return expl(x) * x; }", "long double"},
      {"double f(double x) { return x < 1 ? x : f(x / 2) * f(x / 3); }", "'f' may call itself"},
      {"extern double timezone_of_host; double f(double x) { return x * timezone_of_host; }",
       "timezone_of_host"}};
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_fails(try_map(program_of(cases[i][0]), "Reverse, Active, Active", "sm_90", "", NULL),
                 ADJIT_NOT_DIFFERENTIABLE, cases[i][1]);
}

// No vendor's library has these in C's form, so each kernel gets them from gpu/embedded/maths.c.
static const char rare_maths[] = SOURCE(double f(double x) {
  int quotient, sign;
  const float y = (float)x;
  const double rest = remquo(x, 0.75, &quotient), size = lgamma_r(-x, &sign);
  return j1(x) + yn(3, x) + rest * (quotient % 8) + size * sign + scalb(x, 3) + significand(x) +
         scalbln(x, (long)x) + nextup(x) + nextdown(x) + fminmag(x, -2) + fmaxmag(x, -2) + jnf(2, y) +
         significandf(y) + nextupf(y);
});

static adjit_program *program_of_rare_maths(void) { return program_with(rare_maths, "-O2 -D_GNU_SOURCE"); }

TEST(maths_that_the_vendors_lack_compiles_for_their_chips) {
  static const char *const chips[] = {"sm_90", "gfx90a"}, *const specs[] = {"Primal, Const, Const",
                                                                            "Reverse, Active, Active"};
  for (size_t i = 0; i < COUNT(chips); i++)
    for (size_t k = 0; k < COUNT(specs); k++)
      assert_ok(try_map(program_of_rare_maths(), specs[k], chips[i], "", NULL));
  leave_device();
}

DEVICE_TEST(such_maths_gives_what_a_plain_call_does) {
  adjit_program *program = program_of_rare_maths();
  const adjit_derivative *plain = compile(program, "f", "Reverse, Active, Active");
  double *x = ramp(2.01, 2.95), *dx = fresh(), *y = fresh();
  assert_ok(RUN(map_of(program, "Reverse, Active, Active", ""), EACH(y), EACH(x), EACH(dx), ALL(one)));
  FOR_ITEMS {
    double slope = 0;
    assert_within(y[i], WHOLE(plain, double, double, double *, const double *)(x[i], &slope, &one), 1e-6);
    assert_within(dx[i], slope, 1e-6);
  }
}

// Each is x + 2 between 2 and 3, by way of something that a GPU can run only once it is rewritten.
static const char *const rewritten[][2] = {
    {"double f(double x) { double whole, part = modf(x, &whole); return part + 2 * whole; }", "-O2"},
    {"double f(double x) { double s, c; sincos(x, &s, &c); return x + 2 * (s * s + c * c); }",
     "-O2 -D_GNU_SOURCE -fno-math-errno"},
    {"typedef double pair __attribute__((vector_size(16))); pair _ZGVbN2v_exp(pair);"
     "double f(double x) { pair both = _ZGVbN2v_exp((pair){x, 0}); return log(both[0]) + 2 * both[1]; }",
     "-O2"},
    {"double f(double x) { __asm__(\"\" : \"+x\"(x)); return x + 2; }", "-O2"},
    {"static int order(const void *a, const void *b) { return *(double *)a < *(double *)b ? -1 : 1; }"
     "double f(double x) { double v[] = {5, x, 2}; qsort(v, 3, sizeof *v, order); return v[0] + v[1]; }",
     "-O2"},
    {"#include <stdarg.h>\n"
     "static double add(int n, ...) { va_list v; va_start(v, n); return n + va_arg(v, double); }"
     "double f(double x) { return add(2, x); }",
     "-O0"}};

static adjit_program *program_to_rewrite(size_t index) {
  return program_with(rewritten[index][0], rewritten[index][1]);
}

TEST(a_primal_compiles_for_a_gpu_if_its_gradient_does) {
  assert_fails(try_compile(empty_program(), "absent", "Primal"), ADJIT_NOT_FOUND, "empty");
  for (size_t i = 0; i < COUNT(rewritten); i++) {
    assert_ok(try_map(program_to_rewrite(i), "Reverse, Active, Active", "sm_90", "", NULL));
    assert_ok(try_map(program_to_rewrite(i), "Primal", "sm_90", "", NULL));
  }
  assert_contains(adjit_last_error(), "empty"); // as none of those failed
  assert_fails(try_map(program_of("double f(double x) { double whole; return modf(x, &whole) * rand(); }"),
                       "Primal", "sm_90", "", NULL),
               ADJIT_NOT_DIFFERENTIABLE, "calls rand");
  leave_device();
}

DEVICE_TEST(rewriting_keeps_the_value) {
  static const char *const specs[] = {"Primal", "Forward, Const, Const"};
  const double *x = ramp(2.01, 2.95);
  for (size_t k = 0; k < COUNT(rewritten) * COUNT(specs); k++) {
    double *y = fresh();
    assert_ok(
        RUN(map_of(program_to_rewrite(k / COUNT(specs)), specs[k % COUNT(specs)], ""), EACH(y), EACH(x)));
    FOR_ITEMS assert_close(y[i], x[i] + 2);
  }
}

static void check_report(const char *source, const char *words) {
  void *report = NULL;
  assert_ok(try_map(program_of(source), "Reverse, Const, Active, Active", "sm_90", "", NULL));
  assert_ok(adjit_map_show(maps[map_count - 1], ADJIT_MAP_REPORT, &report, NULL));
  assert_contains(report, words);
  adjit_free(report);
}

TEST(only_a_tape_whose_size_is_unknown_needs_the_arena) {
#define NEST(count)                                                                                          \
  "double f(int n, double x) { for (int i = 0; i < " count                                                   \
  "; i++) for (int j = 0; j < 40; j++) x = x * x - 1; return x; }"
  check_report(NEST("20"), "arena: no");
  check_report(NEST("n"), "arena: yes");
  enter_device(0);
  assert_ok(try_map(program_of("void f(void) {}"), "Primal, None", "sm_90", "", NULL));
  assert_fails(adjit_map_launch(maps[0], stream, ADJIT_WHOLE, 1, NULL, NULL, NULL), ADJIT_INVALID_ARGUMENT,
               "sm_90");
  leave_device();
}

TEST(fixed_places_take_one_atomic_each_though_a_loop_reads_them) {
  void *ptx = NULL;
  assert_ok(try_map(program_of(SOURCE(double f(long n, const double *w, double x) {
                      for (long i = 0; i < n; i++) x = sin(w[1] * x + w[2]);
                      return exp(w[1]) * x;
                    })),
                    "Reverse, Const, Duplicated, Const, Active", "sm_90", "01", NULL));
  assert_ok(adjit_map_show(maps[map_count - 1], ADJIT_MAP_CODE, &ptx, NULL));
  int count = 0;
  for (const char *at = ptx; (at = strstr(at, ".global.add.f64")); at++) count++;
  adjit_free(ptx);
  assert_int_equal(count, 2);
}

DEVICE_TEST(a_fixed_tape_in_a_nest_gives_the_right_gradient) {
  adjit_map *map = map_of(program_of("double f(double x) { double y = 1; for (int i = 0; i < 9; i++) for "
                                     "(int j = 0; j < 50; j++) y *= x; return y; }"),
                          "Reverse, Active, Active", "");
  double *x = ramp(0.99, 1.01), *dx = fresh();
  assert_ok(RUN(map, NOTHING, EACH(x), EACH(dx), ALL(one)));
  FOR_ITEMS assert_close(dx[i], 450 * pow(x[i], 449));
}

DEVICE_TEST(a_tape_may_mix_sizes_and_loops_with_and_without_counts) {
  adjit_program *program = program_of(SOURCE(double f(int n, double x) {
    double y = 1;
    for (int i = 0; i < n; i++)
      for (float left = i % 4; left > 0.5F; left = left * 0.5F - 0.25F) y *= y < 1e9 ? x * left : 1;
    return y;
  }));
  int *n = zeros(ITEMS, sizeof *n);
  FOR_ITEMS n[i] = (int)i % 9;
  for (int split = 0; split < 2; split++) {
    adjit_map *map =
        map_of(program, split ? "ReverseSplit, Const, Active, Active" : "Reverse, Const, Active, Active", "");
    double *x = ramp(1, 2), *dx = fresh(), *y = fresh();
    for (int part = split; part <= 2 * split; part++)
      assert_ok(LAUNCH(map, (adjit_part)part, split ? tapes[0] : NULL, EACH(y), EACH(n), EACH(x), EACH(dx),
                       ALL(one)));
    static const int powers[] = {0, 0, 1, 3, 5, 5, 6, 8, 10};
    FOR_ITEMS assert_close(dx[i], powers[n[i]] * y[i] / x[i]);
  }
}

TEST(an_exception_in_an_item_fails_the_launch_and_spares_the_host) {
  enter_device(0);
  adjit_map *map = map_of(program_of_ir("@_ZTIi = external constant ptr\n"
                                        "declare ptr @__cxa_allocate_exception(i64)\n"
                                        "declare void @__cxa_throw(ptr, ptr, ptr) noreturn\n"
                                        "define void @f() {\n"
                                        "  %e = call ptr @__cxa_allocate_exception(i64 4)\n"
                                        "  call void @__cxa_throw(ptr %e, ptr @_ZTIi, ptr null)\n"
                                        "  unreachable\n"
                                        "}\n"),
                          "Primal, None", "");
  assert_fails(adjit_map_launch(map, stream, ADJIT_WHOLE, ITEMS, NULL, NULL, NULL), ADJIT_EXCEPTION,
               "an item threw an exception of the type int");
  leave_device();
}

TEST(devices_are_listed_and_opened_by_name) {
  leave_device();
  assert_string_equal(adjit_device_name(0), "cpu");
  assert_null(adjit_device_name(adjit_device_count()));
  assert_fails(adjit_device_open("abacus", &device), ADJIT_INVALID_ARGUMENT, "'abacus'");
  assert_fails(adjit_device_open("cpu:0", &device), ADJIT_INVALID_ARGUMENT, "threads");
  assert_fails(adjit_device_open("cuda:999", &device), ADJIT_NO_DEVICE, "");
  assert_fails(adjit_device_open("hip:999", &device), ADJIT_NO_DEVICE, "");
  assert_ok(adjit_device_open(NULL, &device));
  assert_string_equal(adjit_device_target(device), "cpu");
  leave_device();
}
