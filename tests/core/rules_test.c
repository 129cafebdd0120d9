// Custom rules, inactive functions and allocators. Most rules here differ from their function's true
// derivative, so that a result shows which of the two was used.
#include "tests/support/support.h"

#include "ad/extensions/rules/rule.h"
#include "api/core/rules.h"
#include "base/text.h"

#define OPAQUE "#define OPAQUE __attribute__((weak))\nvoid *adjit_rule_allocate(size_t);\n"

static const char *const modes[] = {"Forward", "ForwardSplit", "Reverse", "ReverseSplit"};
static bool is_forward(const char *mode) { return *mode == 'F'; }

static adjit_program *with_rule(adjit_program *program, const char *function, const char *spec,
                                const char *rule, const char *replay) {
  assert_ok(adjit_program_add_rule(program, function, spec, rule, replay));
  return program;
}

// Runs a derivative in any mode. The last of the arguments is room for a tape.
static double apply(const adjit_derivative *d, void **arguments, size_t count) {
  double result = 0;
  adjit_tape *tape = new_tape();
  arguments[count - 1] = (void *)&tape;
  const bool split = !adjit_entry(d, ADJIT_WHOLE);
  assert_ok(adjit_call(d, split ? ADJIT_RECORD : ADJIT_WHOLE, &result, arguments));
  if (split) assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
  return result;
}
#define APPLY(d, ...) apply(d, ARGUMENTS(__VA_ARGS__, NULL), COUNT(ARGUMENTS(__VA_ARGS__, NULL)))

// For `double f(double)`. Lane i is seeded with i + 1.
static void check_slope(adjit_program *program, const char *mode, int width, double x, double value,
                        double slope) {
  const char *activity = is_forward(mode) ? "Dual" : "Active";
  adjit_derivative *d = compile(program, "f", format("%s, %d, %s, %s", mode, width, activity, activity));
  double *seeds = zeros(width, sizeof(double));
  double *got = zeros(width, sizeof(double));
  for (int i = 0; i < width; i++) seeds[i] = i + 1;
  assert_close(APPLY(d, &x, POINTER(is_forward(mode) ? seeds : got), POINTER(is_forward(mode) ? got : seeds)),
               value);
  for (int i = 0; i < width; i++) assert_close(got[i], (i + 1) * slope);
}

static void check_all_modes(adjit_program *program, double x, double value, double slope) {
  for (size_t i = 0; i < COUNT(modes); i++)
    for (int width = 1; width <= 3; width += 2) check_slope(program, modes[i], width, x, value, slope);
}

static const char square[] = OPAQUE SOURCE(
    OPAQUE double g(double x) { return x * x; } double f(double x) {
      return sin(g(2 * x));
    } double by_pointer(double x, const double *dx, double *dy) {
      return *dy = 7 * *dx, x * x;
    } double by_value(double x, double dx, double *dy) {
      return *dy = 7 * dx, x * x;
    } double whole_reverse(double x, double *dx, double seed) {
      return *dx += 5 * seed, x * x;
    } double two_lanes(double x, const double *dx, double *dy) {
      return dy[0] = 9 * dx[0], dy[1] = 9 * dx[1], x * x;
    });

TEST(a_forward_rule_serves_both_forward_modes_and_the_body_serves_reverse) {
  adjit_program *program = with_rule(program_of(square), "g", "Forward, Dual, Dual", "by_pointer", NULL);
  for (size_t i = 0; i < COUNT(modes); i++)
    for (int width = 1; width <= 3; width += 2)
      check_slope(program, modes[i], width, 1.5, sin(9), cos(9) * 2 * (is_forward(modes[i]) ? 7 : 6));
}

TEST(a_sole_rule_serves_both_directions_though_there_is_a_body) {
  check_all_modes(with_rule(program_of(square), "g", "Forward, Dual, Dual, Pure, Sole", "by_value", NULL),
                  1.5, sin(9), cos(9) * 14);
  check_all_modes(with_rule(program_of(square), "g", "Reverse, Active, Active, Sole", "whole_reverse", NULL),
                  1.5, sin(9), cos(9) * 10);
}

TEST(tangents_and_seeds_may_come_by_value) {
  adjit_program *program = with_rule(program_of(square), "g", "Forward, Dual, Dual", "by_value", NULL);
  with_rule(program, "g", "Reverse, Active, Active", "whole_reverse", NULL);
  for (size_t i = 0; i < COUNT(modes); i++)
    check_slope(program, modes[i], 2, 1.5, sin(9), cos(9) * 2 * (is_forward(modes[i]) ? 7 : 5));
}

TEST(a_rule_of_the_wanted_width_is_preferred_and_serves_other_widths_alone) {
  adjit_program *alone = with_rule(program_of(square), "g", "Forward, 2, Dual, Dual", "two_lanes", NULL);
  for (int width = 1; width <= 3; width++) check_slope(alone, "Forward", width, 1.5, sin(9), cos(9) * 18);
  adjit_program *both = with_rule(program_of(square), "g", "Forward, Dual, Dual", "by_value", NULL);
  with_rule(both, "g", "Forward, 2, Dual, Dual", "two_lanes", NULL);
  check_slope(both, "Forward", 2, 1.5, sin(9), cos(9) * 18);
  check_slope(both, "Forward", 256, 1.5, sin(9), cos(9) * 14);
}

TEST(the_function_that_is_compiled_may_itself_have_the_rule) {
  adjit_program *program = with_rule(program_of(square), "f", "Forward, Dual, Dual", "by_value", NULL);
  check_slope(program, "Forward", 1, 3, 9, 7);
}

typedef struct {
  double scale;
  int records, finalised;
} host_state;

static double host_product(double a, float b) { return a * b; }

static double product_forward(double a, const double *da, float b, const float *db, double *dy,
                              const host_state *host) {
  *dy = host->scale * ((*da * b) + (a * *db));
  return a * b;
}

static double product_record(double a, const double *da, float b, const float *db, const double *seed,
                             void **tape, host_state *host) {
  (void)da, (void)db, (void)seed;
  host->records++;
  double *saved = *tape = adjit_rule_allocate(host->scale > 0 ? sizeof *saved : SIZE_MAX / 2);
  if (saved) *saved = host->scale;
  return a * b;
}

static void product_replay(double a, double *da, float b, float *db, const double *seed, const double *scale,
                           host_state *host) {
  (void)host;
  *da += *scale * *seed * b;
  *db += (float)(*scale * *seed * a);
}

static void finalise(void *host) { ((host_state *)host)->finalised++; }

static adjit_program *host_program(host_state *host, const char *spec) {
  adjit_program *program = program_of(SOURCE(double product(double, float); double f(double x) {
    return product(x * x, (float)x) + product(x, 4) + product(2, 3);
  }));
  assert_ok(adjit_program_add_symbol(program, "product", (void *)host_product));
  assert_ok(adjit_program_add_native_rule(
      program, "product", spec, is_forward(spec) ? (adjit_fn)product_forward : (adjit_fn)product_record,
      is_forward(spec) ? NULL : (adjit_fn)product_replay, host, finalise));
  return program;
}

TEST(a_pure_native_forward_rule_serves_every_mode_of_a_host_function) {
  static host_state host = {.scale = 10};
  check_all_modes(host_program(&host, "Forward, Dual, Dual, Dual, Pure"), 2, 22, 160);
}

TEST(a_native_pair_serves_every_mode_and_records_each_active_call_once) {
  static host_state host = {.scale = 10};
  check_all_modes(host_program(&host, "ReverseSplit, Active, Active, Active"), 2, 22, 160);
  assert_int_equal(host.records, 2 * 8);
}

TEST(a_native_rule_is_not_run_again_unless_it_is_declared_pure) {
  static host_state host = {.scale = 10};
  adjit_program *program = host_program(&host, "Forward, Dual, Dual, Dual");
  check_slope(program, "Forward", 1, 2, 22, 160);
  assert_fails(try_compile(program, "f", "Forward, 2, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE, "Pure");
  assert_fails(try_compile(program, "f", "ForwardSplit, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE, "Pure");
  assert_fails(try_compile(program, "f", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE, "'product'");
}

TEST(a_native_rule_cannot_be_differentiated_again) {
  static host_state host = {.scale = 10};
  adjit_derivative *d = compile(host_program(&host, "Forward, Dual, Dual, Dual"), "f", "Forward, Dual, Dual");
  adjit_derivative *second = NULL;
  assert_fails(adjit_differentiate(d, "Forward, Dual, Const, Dual, Dual", NULL, &second),
               ADJIT_NOT_DIFFERENTIABLE, "product.native_rule");
}

TEST(a_context_is_finalised_once_after_the_last_code_that_uses_it) {
  static host_state host = {.scale = 10};
  adjit_program *program = host_program(&host, "Forward, Dual, Dual, Dual");
  assert_fails(adjit_program_add_native_rule(program, "product", "Forward", (adjit_fn)product_forward, NULL,
                                             &host, finalise),
               ADJIT_INVALID_ARGUMENT, "bad spec");
  adjit_derivative *d = compile(program, "f", "Forward, Dual, Dual");
  destroy_now(program);
  assert_int_equal(host.finalised, 0);
  destroy_now(d);
  assert_int_equal(host.finalised, 1);
}

TEST(an_entry_fails_if_a_native_rule_gets_no_memory) {
  static host_state host = {.scale = 0};
  adjit_derivative *d =
      compile(host_program(&host, "ReverseSplit, Active, Active, Active"), "f", "Reverse, Active, Active");
  assert_true(isnan(WHOLE(d, double, double, double *, double *)(2, VALUE(double, 0), VALUE(double, 1))));
  assert_fails(adjit_take_status(), ADJIT_OUT_OF_MEMORY, "tape");
  assert_null(adjit_rule_allocate(8));
}

// `g` replaces y[i] with y[i] * x[i], which is its square if they are one array. Its rules are exact.
static const char in_place[] = OPAQUE SOURCE(
    int calls; OPAQUE void g(int n, const double *x, double *y) {
      for (int i = 0; i < n; i++) y[i] *= x[i];
    } void forward(int n, const double *x, const double *dx, double *y, double *dy) {
      for (int i = 0; i < n; i++) dy[i] = dy[i] * x[i] + y[i] * dx[i], y[i] *= x[i];
    } void noisy(int n, const double *x, const double *dx, double *y, double *dy) {
      calls++, forward(n, x, dx, y, dy);
    } void record(int n, const double *x, double *dx, double *y, double *dy, void **tape) {
      double *saved = *tape = adjit_rule_allocate(2 * n * sizeof *x);
      for (int i = 0; i < n; i++) saved[2 * i] = x[i], saved[2 * i + 1] = y[i];
      calls++, g(n, x, y);
    } void replay(int n, const double *x, double *dx, double *y, double *dy, const double *saved) {
      for (int i = 0; i < n; i++) {
        double seed = dy[i];
        dy[i] = seed * saved[2 * i], dx[i] += seed * saved[2 * i + 1];
      }
    } double apart(double x) {
      double a[] = {x, 3}, b[] = {x * x, x};
      return g(2, a, b), b[0] + b[1] + a[0];
    } double aliased(double x) {
      double a[] = {x, x * x};
      return g(2, a, a), a[0] + a[1];
    } double constant(double x) {
      static const double a[] = {2, 3};
      double b[] = {x * x, x};
      return g(2, a, b), b[0] + b[1];
    } double shifted(double x) {
      double a[] = {x, x, x};
      return g(2, a, a + 1), a[2];
    } double through(const double *x, double *y) { return g(2, x, y), y[0] + y[1]; });
static const char forward_in_place[] = "Forward, Const, Dual(const double[%0]), Dual(double[1 * %0]), None";
static const char reverse_in_place[] =
    "ReverseSplit, Const, Duplicated(const double[%0]), Duplicated(double[%0]), None";

static adjit_program *in_place_program(const char *root) {
  adjit_program *program = program_with(in_place, format("-O2 -D%s=f", root));
  with_rule(program, "g", forward_in_place, "forward", NULL);
  return with_rule(program, "g", reverse_in_place, "record", "replay");
}

TEST(every_lane_of_an_output_that_is_updated_in_place_is_right) {
  adjit_program *program = in_place_program("apart");
  check_all_modes(program, 2, 8 + 6 + 2, 12 + 3 + 1);
  assert_int_equal(*(int *)variable(program, "calls"), 4);
}

TEST(arguments_that_are_one_array_stay_so_in_every_lane) {
  check_all_modes(in_place_program("aliased"), 2, 4 + 16, 4 + 32);
}

TEST(a_constant_array_gets_a_shadow_of_zeros) { check_all_modes(in_place_program("constant"), 2, 14, 11); }

TEST(arrays_that_overlap_in_part_fail_where_they_would_be_copied) {
  adjit_program *program = in_place_program("shifted");
  check_slope(program, "Forward", 1, 2, 8, 12);
  adjit_derivative *d = compile(program, "f", "Forward, 2, Dual, Dual");
  assert_true(isnan(WHOLE(d, double, double, double *, double *)(2, (double[]){1, 2}, (double[2]){0})));
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "overlap in part");
}

TEST(a_const_input_gets_zeros_but_a_const_output_fails) {
  adjit_program *program = in_place_program("through");
  double x[] = {2, 3};
  double y[] = {5, 7};
  double shadow[] = {1, 10};
  double slope = 0;
  adjit_derivative *d = compile(program, "f", "Forward, Const, Dual, Dual");
  assert_close(APPLY(d, POINTER(x), POINTER(y), POINTER(shadow), POINTER(&slope)), 31);
  assert_close(slope, 32);
  d = compile(program, "f", "Forward, Dual, Const, Dual");
  assert_fails(
      adjit_call(d, ADJIT_WHOLE, NULL, ARGUMENTS(POINTER(x), POINTER(shadow), POINTER(y), POINTER(&slope))),
      ADJIT_NOT_DIFFERENTIABLE, "argument 3 of 'g' has no shadow");
}

TEST(replays_need_no_inputs_touch_no_outputs_and_leave_the_tape_its_size) {
  adjit_program *program = in_place_program("through");
  for (int reverse = 0; reverse < 2; reverse++) {
    adjit_derivative *d = compile(program, "f",
                                  reverse ? "ReverseSplit, 2, Duplicated, Duplicated, Active"
                                          : "ForwardSplit, 2, Dual, Dual, Dual");
    double x[] = {2, 3};
    double y[] = {5, 7};
    double dx[4] = {0};
    double dy[4] = {0};
    double result[2] = {0};
    adjit_tape *tape = new_tape();
    void **arguments =
        ARGUMENTS(POINTER(x), POINTER(dx), POINTER(y), POINTER(dy), POINTER(result), (void *)&tape);
    assert_ok(adjit_call(d, ADJIT_RECORD, NULL, arguments));
    assert_true(y[0] == 10 && y[1] == 21);
    const size_t size = adjit_tape_size(tape);
    for (int seed = 1; seed <= 3; seed++) {
      x[0] = x[1] = y[0] = y[1] = -1;
      memset(dy, 0, sizeof dy);
      dx[3] = reverse ? 0 : seed;
      result[1] = seed;
      assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
      assert_close(reverse ? dx[3] : result[1], 7 * seed);
      assert_true(y[0] == -1 && y[1] == -1);
    }
    assert_int_equal(adjit_tape_size(tape), size);
  }
}

TEST(lanes_are_refused_if_the_rule_has_effects_or_lacks_an_extent) {
  adjit_program *program = with_rule(program_of(in_place), "g", forward_in_place, "noisy", NULL);
  assert_fails(try_compile(program, "apart", "Forward, 2, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE,
               "repeat its effects");
  assert_fails(try_compile(program, "apart", "ForwardSplit, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE,
               "repeat its effects");
  program = with_rule(program_of(in_place), "g", "Forward, Const, Dual, Dual, None", "forward", NULL);
  assert_fails(try_compile(program, "apart", "Forward, 2, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE,
               "argument 2, whose extent");
}

TEST(an_active_argument_that_the_rule_takes_as_const_is_refused) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      OPAQUE double g(double a, double b) { return a * b; } double f(double x) {
        return g(x, x);
      } double rule(double a, double da, double b, double *dy) { return *dy = da * b, a * b; }));
  with_rule(program, "g", "Forward, Dual, Const, Dual", "rule", NULL);
  assert_fails(try_compile(program, "f", "Forward, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE,
               "argument 2 of 'g'");
}

TEST(a_record_with_an_empty_tape_still_stores_its_output_in_a_callee_that_is_not_inlined) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      OPAQUE void triple(double x, double *y) { *y = 3 * x; } void record(double x, double *dx, double *y,
                                                                          double *dy, void **tape) {
        *y = 3 * x;
      } void replay(double x, double *dx, double *y, double *dy, void *tape) {
        *dx += (tape ? NAN : 30) * *dy, *dy = 0;
      } __attribute__((noinline)) void callee(double x, double *y) { triple(x, y); } double f(double x) {
        double y = -1;
        callee(x, &y);
        return y * y;
      }));
  with_rule(program, "triple", "ReverseSplit, Active, Duplicated, None", "record", "replay");
  adjit_options *options = without("inline");
  for (size_t i = 2; i < COUNT(modes); i++) {
    adjit_derivative *d = compile_with(program, "f", format("%s, Active, Active", modes[i]), options);
    double dx = 0;
    assert_close(APPLY(d, VALUE(double, 2), POINTER(&dx), POINTER(VALUE(double, 1))), 36);
    assert_close(dx, 2 * 6 * 30);
  }
}

TEST(self_may_come_first_in_one_and_last_in_the_other) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      OPAQUE double first(const double *self, double x) {
        return *self * x;
      } OPAQUE double last(double x, const double *self) {
        return *self * x;
      } double self_last(double x, double dx, double *dy, const double *self) {
        return *dy = 10 * *self * dx, *self * x;
      } double self_first(const double *self, double x, const double *dx, double *dy) {
        return *dy = 100 * *self * *dx, *self * x;
      } double f(double x) { return first(&(double){2}, x) + last(x, &(double){3}); }));
  with_rule(program, "first", "Forward, Const, Dual, Dual", "self_last", NULL);
  with_rule(program, "last", "Forward, Dual, Const, Dual", "self_first", NULL);
  check_slope(program, "Forward", 2, 1, 5, 320);
}

TEST(structs_pass_to_and_from_rules_in_registers_and_in_memory) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      typedef struct { double a, b; } pair; typedef struct { double at[3]; } triple; OPAQUE pair g(triple t) {
        return (pair){t.at[0] + t.at[1], t.at[2]};
      } pair rule(const triple *t, const triple *dt, pair *dy) {
        *dy = (pair){10 * dt->at[0], 100 * dt->at[2]};
        return (pair){t->at[0] + t->at[1], t->at[2]};
      } double f(double x) {
        pair p = g((triple){x, 1, x * x});
        return p.a + 2 * p.b;
      }));
  with_rule(program, "g", "Forward, Dual(const double[3]), Dual", "rule", NULL);
  check_slope(program, "Forward", 3, 3, 22, 1210);
  check_slope(program, "ForwardSplit", 1, 3, 22, 1210);
}

TEST(a_rule_may_return_a_pointer_with_its_shadow) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      OPAQUE double *second(double *a) { return a + 1; } double *rule(double *a, double *da, double **dy) {
        return *dy = da, a + 1;
      } double f(double x) { return *second((double[]){5 * x, x}); }));
  with_rule(program, "second", "Forward, Dual(const double[2]), Dual", "rule", NULL);
  check_slope(program, "Forward", 1, 3, 3, 5);
  assert_fails(try_compile(program, "f", "Forward, 2, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE,
               "returns a pointer");
}

TEST(a_rule_applies_through_a_function_pointer) {
  adjit_program *program = program_of(format(
      "%s %s", square, SOURCE(double (*volatile hook)(double) = g; double h(double x) { return hook(x); })));
  with_rule(program, "g", "Forward, Dual, Dual", "by_value", NULL);
  double slope = 0;
  assert_close(APPLY(compile(program, "h", "Forward, Dual, Dual"), VALUE(double, 3),
                     POINTER(VALUE(double, 1)), POINTER(&slope)),
               9);
  assert_close(slope, 7);
}

TEST(a_libm_function_keeps_its_rule_where_llvm_would_fold_it_or_has_made_it_an_intrinsic) {
  adjit_program *program = program_of(SOURCE(
      double through(double x, double dx, double *dy) { return *dy = dx, floor(x); } double power(
          double x, double dx, double e, double *dy) { return *dy = 100 * dx, pow(x, e); } typedef double pair
      __attribute__((vector_size(16)));
      __attribute__((noinline)) double raise(double x, double e) { return pow(x, e); } double f(double x) {
        pair p = __builtin_elementwise_floor((pair){x, 2 * x});
        return floor(x) + p[0] * p[1] + raise(x, 2);
      }));
  with_rule(program, "floor", "Forward, Dual, Dual", "through", NULL);
  with_rule(program, "pow", "Forward, Dual, Const, Dual", "power", NULL);
  check_slope(program, "Forward", 2, 2.5, 2 + 10 + 6.25, 1 + (5 + 4) + 100);
  check_slope(program, "Reverse", 1, 2.5, 2 + 10 + 6.25, 5);
}

TEST(a_libm_function_with_a_rule_is_refused_where_the_compiler_may_have_rewritten_a_call) {
  static const char rules[] = SOURCE(
      double power(double x, double dx, double e, double *dy) {
        return *dy = 100 * dx, pow(x, e);
      } double through(double x, double dx, double *dy) { return *dy = dx, floor(x); });
  static const struct {
    const char *function, *spec, *rule, *code;
    double value, slope;
  } rows[] = {{"pow", "Forward, Dual, Const, Dual", "power", "pow(x, 2)", 6.25, 100},
              {"pow", "Forward, Dual, Const, Dual", "power", "pow(x, -1)", 0.4, 100},
              {"pow", "Forward, Dual, Const, Dual, Sole", "power", "2 * pow(x, 1)", 5, 200},
              {"floor", "Forward, Dual, Dual", "through", "(float)floor((float)x)", 2, 1}};
  for (size_t i = 0; i < COUNT(rows); i++) {
    const char *source = format("%s double f(double x) { return %s; }", rules, rows[i].code),
               *remedy = format("-fno-builtin-%s", rows[i].function);
    adjit_program *program =
        with_rule(program_of(source), rows[i].function, rows[i].spec, rows[i].rule, NULL);
    assert_fails(adjit_compile(program, "f", "Forward, Dual, Dual", NULL, &(adjit_derivative *){0}),
                 ADJIT_NOT_DIFFERENTIABLE, remedy);
    program = program_with(source, format("-O2 %s", remedy));
    check_slope(with_rule(program, rows[i].function, rows[i].spec, rows[i].rule, NULL), "Forward", 1, 2.5,
                rows[i].value, rows[i].slope);
  }
}

TEST(a_function_that_returns_its_argument_keeps_its_rule) {
  adjit_program *program = program_of_ir(
      "define internal double @same(double returned %x) memory(none) { ret double %x }\n"
      "define double @f(double %x) { %y = call double @same(double returned %x)\n ret double %y }\n"
      "define internal double @flip(double %x, double %dx, ptr %dy) {\n"
      "  %d = fneg double %dx\n store double %d, ptr %dy\n ret double %x }");
  check_slope(with_rule(program, "same", "Forward, Dual, Dual", "flip", NULL), "Forward", 1, 3, 3, -1);
}

// The rules say that g' = x^3 + g(x), so g'' = 3 x^2 + g'.
TEST(the_next_order_differentiates_the_rule_and_applies_it_again) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      OPAQUE double g(double x) { return 5 * x; } double f(double x) {
        return g(x);
      } double forward(double x, double dx, double *dy) {
        return *dy = (x * x * x + g(x)) * dx, g(x);
      } double record(double x, double *dx, double seed, void **tape) {
        return *(double *)(*tape = adjit_rule_allocate(sizeof x)) = g(x);
      } void replay(double x, double *dx, double seed, const double *y) { *dx += (x * x * x + *y) * seed; }));
  with_rule(program, "g", "Forward, Dual, Dual, Pure", "forward", NULL);
  with_rule(program, "g", "ReverseSplit, Active, Active", "record", "replay");
  const char *const specs[2][2] = {
      {"Forward, Dual, Const, Dual, Const", "Reverse, Active, Const, Duplicated, Const"},
      {"Forward, Dual, Dual, Const, Const", "Reverse, Active, Duplicated, Const, Const"}};
  for (int inner = 0; inner < 2; inner++)
    for (int outer = 0; outer < 2; outer++) {
      adjit_derivative *first =
          compile(program, "f", inner ? "Reverse, 2, Active, Active" : "Forward, 2, Dual, Dual");
      double seeds[] = {0, 1};
      double slopes[2] = {0};
      double dx = !outer;
      double dslopes[] = {0, outer};
      double *order[2][3] = {{seeds, slopes, dslopes}, {slopes, dslopes, seeds}};
      APPLY(differentiate(first, specs[inner][outer]), VALUE(double, 2), POINTER(&dx),
            POINTER(order[inner][0]), POINTER(order[inner][1]), POINTER(order[inner][2]));
      assert_close(slopes[1], 18);
      assert_close(outer ? dx : dslopes[1], 30);
    }
}

TEST(rules_on_arrays_give_hessians) {
  adjit_program *program = program_with(
      format("%s %s", in_place, "double h(const double *x) { return apart(*x) + aliased(x[1]); }"), "-O2");
  with_rule(program, "g", forward_in_place, "forward", NULL);
  with_rule(program, "g", reverse_in_place, "record", "replay");
  double hessian[4];
  assert_ok(adjit_hessian(array_function(program, "h", 0, ADJIT_RESULT),
                          ARGUMENTS(POINTER(((double[]){2, 3}))), 2, hessian));
  const double wanted[] = {12, 0, 0, 2 + 108};
  for (int i = 0; i < 4; i++) assert_close(hessian[i], wanted[i]);
}

static void add_module_with_private_rule(adjit_program *program, const char *name, int slope) {
  add_c(program,
        format(OPAQUE "OPAQUE double %s(double x) { return x; }\n"
                      "__attribute__((used)) static double rule(double x, double dx, double *dy) {"
                      "  return *dy = %d * dx, x; }",
               name, slope),
        "-O2");
  with_rule(program, name, "Forward, Dual, Dual", "rule", NULL);
}

// The last module's `rule` is external, and takes the name from the first module's.
static adjit_program *three_modules(void) {
  adjit_program *program = program_of(
      SOURCE(double a(double), b(double), c(double); double f(double x) { return a(x) + b(x) + c(x); }));
  add_module_with_private_rule(program, "a", 1);
  add_module_with_private_rule(program, "b", 10);
  assert_ok(add_text(program, "declare double @late(double, double, ptr)\n"
                              "define double @rule(double %x, double %dx, ptr %dy) {\n"
                              "  %y = call double @late(double %x, double %dx, ptr %dy)\n ret double %y }"));
  with_rule(program, "c", "Forward, Dual, Dual", "late", NULL);
  assert_ok(add_text(program, "define double @c(double %x) { ret double %x }\n"
                              "define weak_odr double @late(double %x, double %dx, ptr %dy) {\n"
                              "  %d = fmul double %dx, 100.0\n store double %d, ptr %dy\n ret double %x }"));
  return program;
}

TEST(private_rules_of_one_name_do_not_collide_and_a_rule_may_be_defined_later) {
  check_slope(three_modules(), "Forward", 2, 2, 6, 111);
}

static void differentiate_linked_module(pool *p, jit_frozen_program *frozen, void *context) {
  (void)p;
  ad_request request = {.function = "f",
                        .specs = &(ad_spec){AD_FORWARD, 1, (ad_activity[]){AD_ACTIVE}, AD_ACTIVE},
                        .order = 1,
                        .entries = {"entry"},
                        .identity = 1};
  rules_attach(&request, frozen);
  pool_check(p, ad_differentiate(context, &request));
}

TEST(a_thunk_takes_the_linkage_of_its_rules_definition) {
  adjit_program *program = three_modules();
  LLVMModuleRef module = LLVMCloneModule(program->module); // the program's context owns it
  assert_ok(program_run(program, PROGRAM_INSPECT, differentiate_linked_module, module));
  assert_int_equal(LLVMGetLinkage(LLVMGetNamedFunction(module, "late.thunk")), LLVMWeakODRLinkage);
  int thunks = 0;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (!text_starts_with(value_name(f), "rule.")) continue;
    assert_int_equal(LLVMGetLinkage(f), LLVMInternalLinkage);
    thunks += strstr(value_name(f), ".thunk") != NULL;
  }
  assert_int_equal(thunks, 2);
}

TEST(a_rule_that_is_defined_with_another_signature_is_refused) {
  adjit_program *program = program_of_ir("declare double @late(double, double, ptr)\n"
                                         "define double @f(double %x) { ret double %x }");
  with_rule(program, "f", "Forward, Dual, Dual", "late", NULL);
  assert_ok(add_text(program, "define float @late(float %x) { ret float %x }"));
  assert_fails(try_compile(program, "f", "Forward, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE,
               "another signature");
}

TEST(a_bad_registration_says_what_was_expected_and_changes_nothing) {
  static const struct {
    const char *spec, *rule, *replay, *words;
  } cases[] = {
      {forward_in_place, "record", NULL, "expected void @record(i32, ptr, ptr, ptr, ptr)"},
      {reverse_in_place, "record", "apart", "expected void @apart(i32, ptr, ptr, ptr, ptr, ptr)"},
      {reverse_in_place, "record", NULL, "needs a replay"},
      {forward_in_place, "forward", "replay", "has a replay"},
      {"Primal", "forward", NULL, "cannot be Primal"},
      {"Forward, Const, Dual, DualOnly, None", "forward", NULL, "drop 'Only'"},
      {"Forward, Const(double[1]), Dual, Dual, None", "forward", NULL, "only a pointer parameter"},
      {"Forward(double[1]), Const, Dual, Dual, None", "forward", NULL, "only a pointer parameter"},
      {"Forward, Const, Dual(double[%1]), Dual, None", "forward", NULL, "%1 is no integer parameter"},
      {"Forward, Const, Dual(char[1]), Dual, None", "forward", NULL, "double or float"},
      {"Forward, Const, Dual(double[), Dual, None", "forward", NULL, "an extent is written as"},
      {"Forward, Const, Dual(double[65536 * 65536]), Dual, None", "forward", NULL, "32 bits"},
      {"Forward, Const, Const, Const, None", "g", NULL, "its own rule"},
      {"", "forward", NULL, "no mode"}};
  adjit_program *program = program_of(in_place);
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_fails(adjit_program_add_rule(program, "g", cases[i].spec, cases[i].rule, cases[i].replay),
                 ADJIT_INVALID_ARGUMENT, cases[i].words);
  assert_fails(adjit_program_add_rule(program, "g", forward_in_place, "absent", NULL), ADJIT_NOT_FOUND,
               "absent");
  assert_fails(adjit_program_add_allocator(program, "g", 0, NULL), ADJIT_INVALID_ARGUMENT, "no allocator");
  with_rule(program, "g", forward_in_place, "forward", NULL);
  assert_fails(adjit_program_add_rule(program, "g", forward_in_place, "noisy", NULL), ADJIT_INVALID_ARGUMENT,
               "already has a rule");
  assert_fails(adjit_program_add_inactive(program, "g"), ADJIT_INVALID_ARGUMENT, "already has a rule");
}

TEST(a_frozen_program_takes_no_more_rules) {
  adjit_program *program = program_of(square);
  compile(program, "f", "Primal");
  const char *spec = "Forward, Dual, Dual";
  assert_fails(adjit_program_add_rule(program, "g", spec, "by_value", NULL), ADJIT_FROZEN, "frozen");
  assert_fails(adjit_program_add_native_rule(program, "g", spec, (adjit_fn)product_forward, NULL, NULL, NULL),
               ADJIT_FROZEN, "frozen");
  assert_fails(adjit_program_add_inactive(program, "g"), ADJIT_FROZEN, "frozen");
  assert_fails(adjit_program_add_allocator(program, "g", 0, NULL), ADJIT_FROZEN, "frozen");
}

static int observations;
static double observe(const double *x) { return observations++, *x; }

TEST(an_inactive_function_runs_once_and_passes_no_derivative) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      double observe(const double *); OPAQUE double scale(double x) { return x * x; } double f(double x) {
        return x * scale(x) * observe(&x);
      }));
  assert_ok(adjit_program_add_symbol(program, "observe", (void *)observe));
  assert_fails(try_compile(program, "f", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE, "'observe'");
  assert_ok(adjit_program_add_inactive(program, "observe"));
  assert_ok(adjit_program_add_inactive(program, "scale"));
  check_all_modes(program, 2, 16, 8);
  assert_int_equal(observations, 8);
}

// Each `g` leaves 3 in a[0], as a constant, and doesn't touch a[1]. So f is 3x + x³.
static adjit_program *overwriting(const char *g, const char *flags) {
  adjit_program *program = program_with(
      format(OPAQUE
             "double a[2]; int calls; void report(const double *); struct box { long n; double *at; }; %s"
             "double f(double x) { a[0] = x * x, a[1] = x * x * x; g(&(struct box){1, a}, x); return a[0] * "
             "x + a[1]; }",
             g),
      flags);
  assert_ok(adjit_program_add_symbol(program, "report", (void *)observe));
  assert_ok(adjit_program_add_inactive(program, "g"));
  return program;
}

TEST(what_an_inactive_function_overwrites_has_no_derivative) {
  static const char *const bodies[] = {
      "OPAQUE void g(struct box *b, double x) { calls++, report(b->at); for (long i = 0; i < b->n; i++) "
      "b->at[i] += 1 - x; }",
      "OPAQUE void g(struct box *b, double x) { a[0] = x + 1; }",
      "OPAQUE void g(struct box *b, double x) { b->at[0] = 3; memmove(b->at, b->at, 8 * b->n); }",
      "void set(double *p, long n) { if (n) set(p, n - 1), p[n - 1] -= 1; } OPAQUE void g(struct box *b, "
      "double x) { set(b->at, b->n); }"};
  for (size_t i = 0; i < COUNT(bodies); i++) {
    adjit_program *program = overwriting(bodies[i], i % 2 ? "-O0" : "-O2");
    for (size_t k = 0; k < COUNT(modes); k++) check_slope(program, modes[k], 1 + (int)(k % 2), 2, 14, 15);
    if (i) continue;
    assert_int_equal(*(int *)variable(program, "calls"), COUNT(modes));
    double dx = 0, ddx = 0, one = 1;
    WHOLE(
        differentiate(compile(program, "f", "Reverse, Active, Active"), "Forward, Dual, Dual, Const, Const"),
        double, double, double *, double *, double *, double *)(2, &one, &dx, &ddx, &one);
    assert_close(ddx, 12);
  }
}

typedef struct {
  double at[3];
} triple;
static triple draw(double x) { return (triple){{x, 1, 1}}; }

TEST(nor_has_what_one_without_ir_returns_in_memory) {
  adjit_program *program = program_of(SOURCE(
      typedef struct { double at[3]; } triple; triple draw(double); double f(double x) {
        double sum = 0;
        for (long i = 0; i < (long)x; i++) {
          triple t = draw(x);
          t.at[i] *= x;
          sum += t.at[0] + t.at[1];
        }
        return sum;
      }));
  assert_ok(adjit_program_add_symbol(program, "draw", (void *)draw));
  assert_ok(adjit_program_add_inactive(program, "draw"));
  check_all_modes(program, 2, 4 + 1 + 2 + 2, 2 + 1);
}

// Leaves 3 in every other element.
static void stripe(double *at, long n) {
  for (long i = 0; i < n; i += 2) at[i] = 3;
}

static adjit_program *striping(const char *source) {
  adjit_program *program = program_with(format(OPAQUE "void stripe(double *, long); %s", source), "-O0");
  assert_ok(adjit_program_add_symbol(program, "stripe", (void *)stripe));
  assert_ok(adjit_program_add_inactive(program, strstr(source, "void g(") ? "g" : "stripe"));
  return program;
}

// Each array starts as x, x², x³ and x⁴, so f is 3 + x² + 3 + x⁴.
TEST(nor_has_what_one_without_ir_overwrites) {
  static const char *const arrays[][2] = {
      {"double a[4]; long n = 4;", "stripe(a, n)"},
      {"long n = 2 * (long)x; double *a = alloca(n * sizeof x);", "stripe(a, 1), stripe(a + 2, 2)"},
      {"static double a[4]; long n = 4;", "for (long i = 0; i < 2 * (long)x; i += 2) stripe(a + i, 1)"},
      {"static double a[4]; long n = 4;", "g(a)"}};
  for (size_t i = 0; i < COUNT(arrays); i++) {
    adjit_program *program = striping(
        format("%s double f(double x) { %s double sum = 0; for (long i = 0; i < n; i++) a[i] = pow(x, i + 1);"
               "  %s; for (long i = 0; i < n; i++) sum += a[i]; return sum; }",
               i == 3 ? "OPAQUE void g(double *a) { stripe(a, 4); }" : "", arrays[i][0], arrays[i][1]));
    for (size_t k = 0; k < COUNT(modes); k++) check_slope(program, modes[k], 1 + (int)(k % 2), 2, 26, 36);
    if (i) continue;
    double dx = 0, ddx = 0, one = 1;
    WHOLE(
        differentiate(compile(program, "f", "Reverse, Active, Active"), "Forward, Dual, Dual, Const, Const"),
        double, double, double *, double *, double *, double *)(2, &one, &dx, &ddx, &one);
    assert_close(ddx, 50);
  }
}

TEST(it_may_overwrite_an_argument_as_far_as_the_function_is_known_to_go) {
  adjit_program *program = striping(SOURCE(
      double f(long n, double *x) {
        double sum = 0;
        stripe(x, n);
        for (long i = 0; i < n; i++) sum += x[i] * x[i];
        return sum;
      } double gathers(long n, double *x) {
        stripe(x, n);
        return x[(long)x[1]];
      }));
  static const char spec[] = "Reverse, Const, Duplicated, Active";
  double x[] = {1, 2, 4}, dx[3] = {0}, seed = 1;
  WHOLE(compile(program, "f", spec), double, long, double *, double *, double *)(3, x, dx, &seed);
  assert_true(dx[0] == 0 && dx[1] == 4 && dx[2] == 0);
  x[0] = 1;
  WHOLE(compile(program, "gathers", spec), double, long, double *, double *, double *)(3, x, dx, &seed);
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "unknown length");
}

TEST(an_inactive_function_may_round_a_number_through_text) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      OPAQUE void snap(double *x) {
        char text[32];
        snprintf(text, sizeof text, "%.0f", *x);
        *x = atof(text);
      } double f(double x) {
        double y = x * x;
        return snap(&y), x * y;
      }));
  assert_ok(adjit_program_add_inactive(program, "snap"));
  check_slope(program, "Reverse", 1, 1.5, 3, 2);
}

static int blocks_in_use;
static void *take_block(int tag, size_t bytes) { return blocks_in_use += tag, test_malloc(bytes); }
static void give_block(void *block) { blocks_in_use--, test_free(block); }

TEST(an_allocators_blocks_carry_derivatives_and_are_all_given_back) {
  adjit_program *program = program_of(SOURCE(void *take(int, size_t); void give(void *); double f(double x) {
    long n = (long)x;
    double *powers = take(1, n * sizeof x), sum = 0;
    for (long i = 0; i < n; i++) powers[i] = i ? powers[i - 1] * x : x;
    for (long i = 0; i < n; i++) sum += powers[i];
    return give(powers), sum;
  }));
  assert_ok(adjit_program_add_symbol(program, "take", (void *)take_block));
  assert_ok(adjit_program_add_symbol(program, "give", (void *)give_block));
  assert_fails(try_compile(program, "f", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE, "");
  assert_fails(adjit_program_add_allocator(program, "take", 1, "f"), ADJIT_INVALID_ARGUMENT,
               "no deallocator");
  assert_ok(adjit_program_add_allocator(program, "take", 1, "give"));
  check_all_modes(program, 3, 3 + 9 + 27, 1 + 6 + 27);
  destroy_all(NULL);
  assert_int_equal(blocks_in_use, 0);
}

TEST(a_forward_pair_has_its_effects_once_for_all_lanes_and_iterations) {
  adjit_program *program =
      program_with(OPAQUE SOURCE(
                       int calls; static void g(const float *x, float *y) {
                         calls++, *y = *x * *x;
                       } void record(const float *x, float *dx, float *y, float *dy, void **tape) {
                         *(float *)(*tape = adjit_rule_allocate(sizeof *x)) = *x, g(x, y);
                       } void replay(const float *x, float *dx, float *y, float *dy, float *old) {
                         *dy = *old * *dx;
                       } double f(double x) {
                         float y = x;
                         for (int i = 0; i < x; i++) g(&y, &y);
                         return y;
                       }),
                   "-O0");
  with_rule(program, "g", "ForwardSplit, Dual(const float[1]), Dual(float[1]), None", "record", "replay");
  for (size_t i = 0; i < COUNT(modes); i++)
    check_slope(program, modes[i], 5, 2, 16, is_forward(modes[i]) ? 2 * 4 : 32);
  assert_int_equal(*(int *)variable(program, "calls"), 2 * COUNT(modes));
}

TEST(a_rule_on_arrays_is_not_transposed) {
  adjit_program *program = program_of(SOURCE(
      double g(const double *); double f(double x) {
        return g(&x);
      } double rule(const double *x, const double *dx, double *dy) { return *dy = *dx, *x; }));
  with_rule(program, "g", "Forward, Dual(const double[1]), Dual", "rule", NULL);
  assert_fails(try_compile(program, "f", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE,
               "a ReverseSplit rule of width 1 would serve");
}

TEST(a_transposed_rule_keeps_a_zero_derivative_zero) {
  adjit_program *program = program_of(SOURCE(
      double root(double); double f(double x) {
        double y = root(x);
        return x > 0 ? y : x;
      } double rule(double x, double dx, double *dy) { return *dy = dx / (2 * sqrt(x)), sqrt(x); }));
  assert_ok(adjit_program_add_symbol(program, "root", (void *)sqrt));
  with_rule(program, "root", "Forward, Dual, Dual", "rule", NULL);
  check_slope(program, "Reverse", 2, 4, 2, 0.25);
  check_slope(program, "Reverse", 2, 0, 0, 1);
}

TEST(a_function_that_reads_an_active_variable_past_its_rule_is_refused) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      double gain = 3;
      OPAQUE double g(double x) { return gain * x; } double rule(double x, double dx, double *dy) {
        return *dy = gain * dx, gain * x;
      } double sets_gain(double x) { return gain = x, g(2); } double f(double x) { return g(x); }));
  with_rule(program, "g", "Forward, Dual, Dual", "rule", NULL);
  check_slope(program, "Forward", 2, 2, 6, 3);
  assert_fails(try_compile(program, "f", "ForwardSplit, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE, "Pure");
  assert_fails(try_compile(program, "sets_gain", "Forward, Dual, Dual"), ADJIT_NOT_DIFFERENTIABLE, "'gain'");
}

TEST(a_rule_on_long_doubles_serves_any_width) {
  adjit_program *program = program_of(OPAQUE SOURCE(
      OPAQUE long double g(long double x) { return x * x; } double f(double x) {
        return g(x);
      } long double forward(long double x, long double dx, long double *dy) {
        return *dy = 7 * dx, x * x;
      } long double reverse(long double x, long double *dx, long double seed) {
        return *dx += 7 * seed, x * x;
      }));
  with_rule(program, "g", "Forward, Dual, Dual", "forward", NULL);
  check_all_modes(with_rule(program, "g", "Reverse, Active, Active", "reverse", NULL), 3, 9, 7);
}

// The function is x^2 + x^4.
TEST(lanes_of_a_rule_on_arrays_can_be_differentiated_in_every_mode) {
  adjit_program *program = in_place_program("aliased");
  for (int inner = 0; inner < 2; inner++)
    for (size_t i = 0; i < COUNT(modes); i++) {
      const bool forward = is_forward(modes[i]);
      const char *pointer = forward ? "Dual" : "Duplicated";
      adjit_derivative *first =
          compile(program, "f", inner ? "Reverse, 2, Active, Active" : "Forward, 2, Dual, Dual");
      const char *spec = format("%s, %s, %s, %s, Const", modes[i], forward ? "Dual" : "Active",
                                inner ? pointer : "Const", inner ? "Const" : pointer);
      double seeds[] = {0, 1};
      double slopes[2] = {0};
      double dx = forward;
      double dslopes[] = {0, !forward};
      double *order[2][3] = {{seeds, slopes, dslopes}, {slopes, dslopes, seeds}};
      APPLY(differentiate(first, spec), VALUE(double, 2), POINTER(&dx), POINTER(order[inner][0]),
            POINTER(order[inner][1]), POINTER(order[inner][2]));
      assert_close(slopes[1], 36);
      assert_close(forward ? dslopes[1] : dx, 50);
    }
}
