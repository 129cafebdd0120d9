// Activities, modes, widths and the calling convention, against closed forms.
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char scaled_squares[] = SOURCE(double f(long n, const double *x, double scale) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i] * x[i];
  return scale * sum;
});

TEST(reverse_mode_adds_seeded_adjoints_to_the_companions) {
  adjit_derivative *d =
      compile(program_of(scaled_squares), "f", "Reverse, Const, Duplicated, Active, Active");
  double x[] = {1, 2, 3};
  double dx[] = {100, 100, 100};
  double dscale = 100;
  double seed = 0.5;
  assert_close(
      WHOLE(d, double, long, double *, double *, double, double *, double *)(3, x, dx, 4, &dscale, &seed),
      56);
  for (int i = 0; i < 3; i++) assert_close(dx[i], 100 + (4 * x[i]));
  assert_close(dscale, 107);
  assert_close(seed, 0.5);
}

TEST(forward_mode_overwrites_the_results_tangent) {
  adjit_derivative *d = compile(program_of(scaled_squares), "f", "Forward, Const, Dual, Dual, Dual");
  double x[] = {1, 2, 3};
  double dx[] = {1, 0, -2};
  double tangent = 100;
  double value = 0;
  assert_ok(adjit_call(d, ADJIT_WHOLE, &value,
                       ARGUMENTS(VALUE(long, 3), POINTER(x), POINTER(dx), VALUE(double, 4),
                                 POINTER(VALUE(double, 10)), POINTER(&tangent))));
  assert_close(value, 56);
  assert_close(tangent, (8 * (1 - 6)) + 140);
}

TEST(const_parameters_and_results_have_no_companion) {
  adjit_program *program = program_of(scaled_squares);
  double x[] = {1, 2};
  double dscale = 0;
  WHOLE(compile(program, "f", "Reverse, Const, Const, Active, Active"), double, long, double *, double,
        double *, double *)
  (2, x, 4, &dscale, VALUE(double, 1));
  assert_close(dscale, 5);
  adjit_derivative *d = compile(program, "f", "Reverse, Const, Const, Active, Const");
  assert_close(WHOLE(d, double, long, double *, double, double *)(2, x, 4, &dscale), 20);
  assert_close(dscale, 5);
  assert_close(WHOLE(compile(program, "f", "Primal, Const, Const, Const, Const"), double, long, double *,
                     double)(2, x, 4),
               20);
}

TEST(only_activities_return_nothing_and_give_the_same_derivatives) {
  adjit_program *program = program_of("double f(double x, double *y) { *y = x * x; return x * x * x; }");
  double y = 0;
  double dx = 0;
  double dy = 10;
  double untouched = 7;
  double tangent = 0;
  assert_ok(adjit_call(
      compile(program, "f", "Reverse, Active, DuplicatedOnly, ActiveOnly"), ADJIT_WHOLE, &untouched,
      ARGUMENTS(VALUE(double, 2), POINTER(&dx), POINTER(&y), POINTER(&dy), POINTER(VALUE(double, 1)))));
  assert_close(dx, 40 + 12);
  assert_close(untouched, 7);
  WHOLE(compile(program, "f", "Forward, Dual, DualOnly, DualOnly"), void, double, double *, double *,
        double *, double *)
  (2, VALUE(double, 1), &y, &dy, &tangent);
  assert_close(dy, 4);
  assert_close(tangent, 12);
}

TEST(seeds_of_what_is_written_are_taken_and_zeroed) {
  adjit_derivative *d = compile(program_of("void f(double *v) { v[1] = v[0] * v[0]; v[2] *= 3; }"), "f",
                                "Reverse, Duplicated, None");
  double v[] = {5, 9, 2};
  double dv[] = {1, 2, 4};
  WHOLE(d, void, double *, double *)(v, dv);
  assert_true(v[1] == 25 && v[2] == 6);
  assert_close(dv[0], 21);
  assert_close(dv[1], 0);
  assert_close(dv[2], 12);
}

TEST(floats_and_long_doubles_have_companions_of_their_own_type) {
  adjit_derivative *d = compile(program_of("long double f(float a, long double b) { return a * b * b; }"),
                                "f", "Reverse, 2, Active, Active, Active");
  float da[2] = {0};
  long double db[2] = {0};
  long double seeds[] = {1, 2};
  long double b = 1 + 0x1p-60L;
  WHOLE(d, long double, float, float *, long double, long double *, long double *)(3, da, b, db, seeds);
  assert_true(da[0] == 1 && da[1] == 2);
  assert_within(db[0], 6 * b, 3e-19);
  assert_within(db[1], 12 * b, 3e-19);
}

TEST(sret_and_byval_parameters_become_plain_pointers) {
  adjit_program *program = program_of(SOURCE(
      typedef struct { double v[3]; } big; big f(big a) {
        a.v[0] *= a.v[1];
        return (big){{a.v[0], a.v[2], a.v[0] * a.v[2]}};
      }));
  double a[] = {2, 3, 5};
  double out[3] = {0};
  double da[3] = {0};
  double dout[] = {1, 10, 100};
  WHOLE(compile(program, "f", "Reverse, Duplicated, Duplicated, None"), void, double *, double *, double *,
        double *)
  (out, dout, a, da);
  assert_true(out[0] == 6 && out[1] == 5 && out[2] == 30);
  assert_close(a[0], 2); // the function changed only its own copy
  assert_close(da[0], 3 + 1500);
  assert_close(da[1], 2 + 1000);
  assert_close(da[2], 10 + 600);
  double tangents[] = {1, 0, 0};
  WHOLE(compile(program, "f", "Forward, Dual, Dual, None"), void, double *, double *, double *,
        double *)(out, dout, a, tangents);
  assert_true(dout[0] == 3 && dout[1] == 0 && dout[2] == 15 && tangents[0] == 1);
}

typedef struct {
  double x, y;
} pair;

TEST(a_small_struct_is_its_ir_parameters_and_its_result_has_a_packed_companion) {
  adjit_program *program =
      program_of("typedef struct { double x, y; } p; p f(p a) { return (p){a.x * a.y, a.x - a.y}; }");
  double tangents[2][2] = {0};
  pair value = WHOLE(compile(program, "f", "Forward, 2, Dual, Dual, Dual"), pair, double, double *, double,
                     double *, void *)(3, (double[]){1, 0}, 5, (double[]){0, 1}, tangents);
  assert_true(value.x == 15 && value.y == -2);
  assert_true(tangents[0][0] == 5 && tangents[0][1] == 3 && tangents[1][0] == 1 && tangents[1][1] == -1);
  double dx = 0;
  WHOLE(compile(program, "f", "Reverse, Active, Const, Active"), pair, double, double *, double,
        pair *)(3, &dx, 5, &(pair){1, 10});
  assert_close(dx, 15);
}

TEST(a_vector_value_is_an_array_of_scalars) {
  adjit_derivative *d =
      compile(program_of("typedef struct { float x, y; } p; float f(p a) { return a.x * a.x * a.y; }"), "f",
              "Reverse, 2, Active, Active");
  float a[] = {3, 5};
  float da[2][2] = {0};
  float seeds[] = {1, -2};
  assert_ok(adjit_call(d, ADJIT_WHOLE, NULL, ARGUMENTS(a, POINTER(da), POINTER(seeds))));
  assert_true(da[0][0] == 30 && da[0][1] == -60 && da[1][0] == 9 && da[1][1] == -18);
}

TEST(a_mixed_structs_shadow_repeats_each_scalar) {
  adjit_derivative *d = compile(program_of("typedef struct { int n; float a; double b; } s; double f(const s "
                                           "*p) { return p->n * p->a * p->b; }"),
                                "f", "Reverse, 3, Duplicated, Active");
  struct {
    int n;
    float a;
    double b;
  } s = {2, 3, 5};
  struct {
    int n[3];
    float a[3];
    double b[3];
  } ds = {0};
  WHOLE(d, double, void *, void *, double *)(&s, &ds, (double[]){1, 2, 3});
  for (int lane = 0; lane < 3; lane++) {
    assert_close(ds.a[lane], 10 * (lane + 1));
    assert_close(ds.b[lane], 6 * (lane + 1));
  }
}

TEST(a_slot_that_holds_null_or_the_primals_pointer_marks_its_target_constant) {
  adjit_program *program = program_of("double f(double **p) { return p[0][0] * p[1][0] * p[2][1]; }");
  double a = 2;
  double b = 3;
  double c[] = {0, 5};
  double *primal[] = {&a, &b, c};
  double da[2] = {0};
  double *shadow[3][2] = {{da}, {NULL}, {c}};
  double companion[] = {1, 2};
  WHOLE(compile(program, "f", "Reverse, 2, Duplicated, Active"), double, void *, void *,
        double *)(primal, shadow, companion);
  assert_true(da[0] == 15 && da[1] == 30);
  assert_true(b == 3 && c[0] == 0 && c[1] == 5);
  WHOLE(compile(program, "f", "Forward, 2, Dual, Dual"), double, void *, void *, double *)(primal, shadow,
                                                                                           companion);
  assert_true(companion[0] == 225 && companion[1] == 450);
}

TEST(shadows_may_alias_as_their_primals_do) {
  adjit_derivative *d =
      compile(program_of("double f(const double *a, const double *b) { return a[0] * b[0] * b[1]; }"), "f",
              "Reverse, Duplicated, Duplicated, Active");
  double x[] = {3, 5};
  double dx[2] = {0};
  WHOLE(d, double, double *, double *, double *, double *, double *)(x, dx, x, dx, VALUE(double, 1));
  assert_close(dx[0], 30);
  assert_close(dx[1], 9);
}

TEST(memory_left_to_the_caller_has_a_shadow_from_the_same_allocator) {
  adjit_derivative *d =
      compile(program_of("double *f(double x) { double *p = malloc(8); *p = x * x; return p; }"), "f",
              "Forward, Dual, Dual");
  double *shadow = NULL;
  double *primal = WHOLE(d, double *, double, double *, double **)(3, VALUE(double, 1), &shadow);
  assert_close(*primal, 9);
  assert_close(*shadow, 6);
  free(primal);
  free(shadow);
}

static void check_width(adjit_program *program, const char *mode, size_t width) {
  bool reverse = mode[0] == 'R';
  char spec[80];
  snprintf(spec, sizeof spec, "%s, %zu, Const, %s", mode, width,
           reverse ? "Duplicated, Const, Active" : "Dual, Const, Dual");
  adjit_derivative *d = compile(program, "f", spec);
  double x[] = {3, 5};
  double *dx = zeros(2 * width, sizeof(double));
  double *dy = zeros(width, sizeof(double));
  for (size_t lane = 0; lane < width; lane++) (reverse ? dy : dx + width)[lane] = (double)lane + 1;
  void **arguments =
      ARGUMENTS(VALUE(long, 2), POINTER(x), POINTER(dx), VALUE(double, 2), POINTER(dy), POINTER(new_tape()));
  bool split = strstr(mode, "Split") != NULL;
  if (split) assert_ok(adjit_call(d, ADJIT_RECORD, NULL, arguments));
  assert_ok(adjit_call(d, split ? ADJIT_REPLAY : ADJIT_WHOLE, NULL, arguments));
  for (size_t lane = 0; lane < width; lane++) {
    assert_close((reverse ? dx + width : dy)[lane], 20 * (lane + 1));
    assert_close(dx[lane], reverse ? 12 * (lane + 1) : 0);
  }
}

TEST(every_mode_works_at_small_odd_and_the_largest_widths) {
  static const char *const modes[] = {"Forward", "Reverse", "ForwardSplit", "ReverseSplit"};
  static const size_t widths[] = {1, 3, 8, 17, 100, 256};
  adjit_program *program = program_of(scaled_squares);
  for (size_t m = 0; m < COUNT(modes); m++)
    for (size_t w = 0; w < COUNT(widths); w++) check_width(program, modes[m], widths[w]);
}

TEST(calls_leave_each_other_no_derivative_in_a_variable) {
  adjit_program *program = program_of("double kept = 1; double f(double x) { kept *= x; return kept; }");
  adjit_derivative *reverse = compile(program, "f", "Reverse, Active, Active");
  adjit_derivative *forward = compile(program, "f", "Forward, Dual, Dual");
  assert_close(slope_at(reverse, 2), 1);
  assert_close(slope_at(reverse, 3), 2);
  double tangent = 0;
  for (int i = 0; i < 2; i++)
    WHOLE(forward, double, double, double *, double *)(5, VALUE(double, 1), &tangent);
  assert_close(tangent, 30);
}

TEST(an_active_global_uses_the_callers_shadow) {
  adjit_program *program = program_of("double w[2] = {2, 3}; double f(double x) { return w[0] * w[1] * x; }");
  double dw[2][2] = {0};
  adjit_options *options = new_options();
  assert_ok(adjit_options_add_active_global(options, "w", dw));
  adjit_derivative *reverse = compile_with(program, "f", "Reverse, 2, Const, Active", options);
  adjit_derivative *forward = compile_with(program, "f", "Forward, 2, Const, Dual", options);
  double companion[] = {1, 10};
  WHOLE(reverse, double, double, double *)(5, companion);
  assert_true(dw[0][0] == 15 && dw[0][1] == 150 && dw[1][0] == 10 && dw[1][1] == 100);
  WHOLE(forward, double, double, double *)(1, companion);
  assert_true(companion[0] == 65 && companion[1] == 650);

  adjit_derivative *refused = NULL;
  assert_fails(adjit_differentiate(reverse, "Primal", NULL, &refused), ADJIT_INVALID_ARGUMENT,
               "active global");
  assert_ok(adjit_options_add_active_global(options, "v", dw));
  assert_fails(adjit_compile(program, "f", "Reverse, Const, Active", options, &refused), ADJIT_NOT_FOUND,
               "'v'");
}

TEST(an_engines_options_serve_compilations_that_have_none) {
  double dw = 0;
  adjit_options *options = new_options();
  adjit_engine *engine = NULL;
  adjit_program *program = NULL;
  assert_ok(adjit_options_add_active_global(options, "w", &dw));
  assert_ok(adjit_options_disable(options, "all"));
  assert_ok(adjit_engine_create(options, &engine));
  destroy_now(options);
  assert_ok(adjit_program_create(engine, &program));
  add_c(program, "double w = 2; double f(double x) { return w * x; }", "-O2");
  adjit_derivative *d = compile(program, "f", "Reverse, Active, Active");
  adjit_engine_destroy(engine);
  adjit_program_destroy(program);
  assert_close(slope_at(d, 7), 2);
  assert_close(dw, 7);
}

TEST(stop_gradient_is_the_identity_without_a_derivative) {
  adjit_program *program = program_of(
      SOURCE(double adjit_stop_gradient(double); float adjit_stop_gradientf(float);
             long double adjit_stop_gradientl(long double); double f(double x) {
               return x * adjit_stop_gradient(x) * adjit_stop_gradientf(x) * adjit_stop_gradientl(x);
             }));
  assert_close(WHOLE(compile(program, "f", "Primal"), double, double)(2), 16);
  assert_close(slope_at(compile(program, "f", "Reverse, Active, Active"), 2), 8);
}

TEST(a_callback_without_a_derivative_fails_the_entry_and_the_next_call_works) {
  adjit_program *program = program_of(SOURCE(
      static double cube(double x) { return x * x * x; } double f(double x, double (*g)(double)) {
        return (g ? g : cube)(x);
      }));
  adjit_derivative *d = compile(program, "f", "Reverse, Active, Const, Active");
  double (*entry)(double, double *, void *, double *) = WHOLE(d, double, double, double *, void *, double *);
  double dx = 0;
  double seed = 1;
  assert_true(isnan(entry(2, &dx, (void *)adjit_version, &seed)));
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "");
  assert_ok(adjit_take_status());
  assert_fails(
      adjit_call(d, ADJIT_WHOLE, NULL,
                 ARGUMENTS(VALUE(double, 2), POINTER(&dx), POINTER((void *)adjit_version), POINTER(&seed))),
      ADJIT_NOT_DIFFERENTIABLE, "");
  assert_ok(adjit_take_status());
  dx = 0;
  assert_close(entry(2, &dx, NULL, &seed), 8);
  assert_close(dx, 12);
}

#ifndef ADJIT_SANITIZE // AddressSanitizer ends the process when it can't map memory for itself
TEST(a_tape_that_cannot_grow_fails_the_entry_and_the_next_call_works) {
  adjit_program *program = program_of("double f(double x, long n) { while (n-- > 0) x = sin(x); return x; }");
  double (*entry)(double, double *, long, double *) = WHOLE(
      compile(program, "f", "Reverse, Active, Const, Active"), double, double, double *, long, double *);
  double dx = 0;
  struct rlimit before;
  assert_int_equal(getrlimit(RLIMIT_DATA, &before), 0);
  assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){1, before.rlim_max}), 0);
  double value = entry(1, &dx, 1L << 30, VALUE(double, 1));
  assert_int_equal(setrlimit(RLIMIT_DATA, &before), 0);
  assert_true(isnan(value));
  assert_fails(adjit_take_status(), ADJIT_OUT_OF_MEMORY, "tape");
  dx = 0;
  entry(1, &dx, 2, VALUE(double, 1));
  assert_close(dx, cos(sin(1)) * cos(1));
}
#endif
