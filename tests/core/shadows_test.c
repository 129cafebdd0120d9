// Derivatives through memory whose contents or extent the function's own code doesn't show.
#include "tests/support/support.h"

#include <stdlib.h>

static const char of_array[] = "Reverse, Duplicated, Active";
static const char of_two[] = "Reverse, Duplicated, Duplicated, Active";

TEST(a_struct_that_is_only_copied_keeps_its_floats_and_doubles_apart) {
  typedef struct {
    double mass, stiffness;
    float x, y;
  } body;
  adjit_program *program = program_of(SOURCE(
      typedef struct {
        double mass, stiffness;
        float x, y;
      } body;
      double f(body * to, body * from) {
        *to = *from;
        return to->mass * to->mass;
      }));
  body to = {0}, from = {3, 4, 5, 6}, d_to = {1, 2, 3, 4}, d_from = {10, 20, 30, 40};
  double seed = 1;
  WHOLE(compile(program, "f", of_two), double, body *, body *, body *, body *, double *)(&to, &d_to, &from,
                                                                                         &d_from, &seed);
  assert_close(d_from.mass, 17);
  assert_close(d_from.stiffness, 22);
  assert_close(d_from.x, 33);
  assert_close(d_from.y, 44);
}

typedef struct {
  double mass;
  float x, y;
} particle;
typedef double copier(particle *, particle *, particle *, particle *, double *);

static adjit_program *particle_copiers(const char *flags) {
  adjit_program *program = program_with(
      SOURCE(
          typedef struct {
            double mass;
            float x, y;
          } particle;
          double blind(particle * to, particle * from) {
            memcpy(to, from, sizeof *to);
            return 0;
          } double weighing(particle * to, particle * from) { return blind(to, from) + from->mass; }),
      flags);
  return program;
}

TEST(words_that_may_be_pairs_of_floats_are_moved_but_never_summed_as_doubles) {
  const char *const levels[] = {"-O0", "-O2", "-O2 -fno-strict-aliasing"}, *const names[] = {"blind",
                                                                                             "weighing"};
  for (size_t i = 0; i < COUNT(levels) * COUNT(names); i++) {
    copier *copy =
        (copier *)adjit_entry(compile(particle_copiers(levels[i / 2]), names[i % 2], of_two), ADJIT_WHOLE);
    particle to = {0}, from = {3, 5, 6}, d_to = {1, 3, 4}, d_from = {0};
    double seed = 1;
    copy(&to, &d_to, &from, &d_from, &seed);
    assert_ok(adjit_take_status());
    assert_close(d_from.mass, 1 + (i % 2));
    assert_close(d_from.x, 3);
    assert_close(d_from.y, 4);
    d_to = (particle){0, 3, 4};
    copy(&to, &d_to, &from, &d_from, &seed);
    assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "which kind of number");
  }
}

TEST(an_array_of_words_that_is_only_copied_holds_doubles) {
  adjit_program *program =
      program_of(SOURCE(void f(long n, double *to, double *from) { memcpy(to, from, n * sizeof *to); }));
  double to[2], from[] = {1, 2}, d_to[] = {2, 3}, d_from[] = {5, 7};
  WHOLE(compile(program, "f", "Reverse, Const, Duplicated, Duplicated, None"), void, long, double *, double *,
        double *, double *)(2, to, d_to, from, d_from);
  assert_close(d_from[1], 10);
}

TEST(a_number_that_is_rounded_into_a_mantissa_is_refused) {
  adjit_program *program = program_of(SOURCE(float rough_exp(float x) {
    int bits = (int)(12102203 * x) + 1064866805;
    memcpy(&x, &bits, sizeof x);
    return x;
  }));
  assert_fails(try_compile(program, "rough_exp", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE,
               "mantissa");
}

TEST(a_subnormal_number_that_is_only_copied_is_not_taken_for_a_pointer) {
  adjit_program *program = program_of(SOURCE(double f(double *to, double *from) {
    memcpy(to, from, 6 * sizeof *to);
    return from[5];
  }));
  double to[6], from[6] = {1, 1e-310}, d_to[6] = {2, 3}, d_from[6] = {5, 7}, seed = 1;
  WHOLE(compile(program, "f", of_two), double, double *, double *, double *, double *,
        double *)(to, d_to, from, d_from, &seed);
  assert_close(d_from[1], 10);
}

TEST(a_float_that_the_abi_returns_in_an_integer_has_its_tangent) {
  typedef struct {
    double wide;
    float narrow;
    int count;
  } result;
  adjit_program *program = program_of(SOURCE(
      typedef struct {
        double wide;
        float narrow;
        int count;
      } result;
      result f(double x) { return (result){x * x, (float)(x * x * x), 7}; }));
  double one = 1;
  result tangent = {0};
  WHOLE(compile(program, "f", "Forward, Dual, Dual"), result, double, double *, result *)(2, &one, &tangent);
  assert_close(tangent.wide, 4);
  assert_close(tangent.narrow, 12);
}

TEST(a_variable_may_hold_the_end_of_an_array) {
  adjit_program *program = program_of(SOURCE(
      double a[2], b[2], *a_end = a + 2, *b_end = b + 2; double f(double *x) {
        for (int i = 0; i < 2; i++) a[i] = x[i] * x[i], b[i] = 3 * x[i];
        return a_end[-1] * b_end[-2];
      }));
  double x[] = {2, 5}, dx[2] = {0}, seed = 1;
  assert_close(WHOLE(compile(program, "f", of_array), double, double *, double *, double *)(x, dx, &seed),
               150);
  assert_close(dx[0], 75);
  assert_close(dx[1], 60);
}

TEST(an_active_global_is_reached_through_a_pointer_that_a_variable_holds) {
  adjit_program *program = program_of(SOURCE(
      double weights[2] = {2, 3}, *current = weights;
      double f(double *x) { return current[0] * current[1] * *x; }));
  double x = 5, dx = 0, d_weights[2] = {0}, seed = 1;
  adjit_options *options = new_options();
  assert_ok(adjit_options_add_active_global(options, "weights", d_weights));
  WHOLE(compile_with(program, "f", of_array, options), double, double *, double *, double *)(&x, &dx, &seed);
  assert_close(d_weights[0], 15);
  assert_close(d_weights[1], 10);
}

TEST(an_active_argument_that_is_also_a_named_variable_fails) {
  adjit_program *program =
      program_of(SOURCE(double g[2] = {2, 3}; double f(double *x) { return x[0] * g[1]; }));
  double dx[2] = {0}, seed = 1;
  assert_true(isnan(WHOLE(compile(program, "f", of_array), double, void *, double *,
                          double *)(variable(program, "g"), dx, &seed)));
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "active global");
}

TEST(the_constant_half_of_a_struct_may_be_updated) {
  typedef struct {
    double *weight, *clock;
  } model;
  adjit_program *program = program_of(SOURCE(
      typedef struct { double *weight, *clock; } model; double f(model * m) {
        *m->clock += 1;
        return *m->weight * *m->clock;
      }));
  double weight = 2, clock = 3, d_weight = 0, seed = 1;
  model m = {&weight, &clock}, shadow = {&d_weight, NULL};
  assert_close(WHOLE(compile(program, "f", of_array), double, model *, model *, double *)(&m, &shadow, &seed),
               8);
  assert_close(d_weight, 4);
}

TEST(the_caller_is_never_left_a_shadow_that_ended_with_the_call) {
  adjit_program *program = program_of(SOURCE(static double fallback[2]; double f(double **scratch, double x) {
    if (!*scratch) *scratch = fallback;
    for (int i = 0; i < 2; i++) ((volatile double *)*scratch)[i] = x * x;
    return ((volatile double *)*scratch)[1];
  }));
  adjit_derivative *d = compile(program, "f", "Reverse, Duplicated, Active, Active");
  double *scratch = NULL, *shadow = NULL, seed = 1;
  for (int call = 0; call < 2; call++) {
    double dx = 0;
    WHOLE(d, double, double **, double **, double, double *, double *)(&scratch, &shadow, 3, &dx, &seed);
    assert_close(dx, 6);
    assert_null(shadow);
  }
}

TEST(clearing_memory_through_one_variable_clears_its_tangents_for_another) {
  adjit_program *program = program_of(SOURCE(
      double scratch[4], *first = scratch, *second = scratch; double f(double *x) {
        for (int i = 0; i < 4; i++) first[i] = *x * *x;
        memset(second, 0, 3 * sizeof *second);
        return first[0] + first[3];
      }));
  double x = 3, dx = 0, seed = 1;
  assert_close(WHOLE(compile(program, "f", of_array), double, double *, double *, double *)(&x, &dx, &seed),
               9);
  assert_close(dx, 6);
}

static double at_one(double (*callback)(double)) { return callback(1); }

TEST(an_outside_function_that_may_call_back_while_a_variable_is_active_is_refused) {
  adjit_program *program = program_of(SOURCE(
      double at_one(double (*)(double)); static double gain;
      static double scaled(double t) { return gain * t; } double f(double *x) {
        gain = *x;
        return at_one(scaled);
      }));
  assert_ok(adjit_program_add_symbol(program, "at_one", (void *)at_one));
  assert_fails(try_compile(program, "f", of_array), ADJIT_NOT_DIFFERENTIABLE, "may call");
}

static int live_blocks;
static void *counted_malloc(size_t bytes) { return live_blocks++, malloc(bytes); }
static void counted_free(void *block) { live_blocks--, free(block); }

TEST(an_entry_that_fails_frees_the_functions_buffers) {
  adjit_program *program = program_of(SOURCE(double f(long n, double *x) {
    double *v = malloc(n * sizeof *v), product = 1;
    for (long i = 0; i < n; i++) v[i] = sin(*x * i);
    for (long i = 0; i < n; i++) product *= v[i * 7 % n];
    free(v);
    return product;
  }));
  assert_ok(adjit_program_add_symbol(program, "malloc", (void *)counted_malloc));
  assert_ok(adjit_program_add_symbol(program, "free", (void *)counted_free));
  adjit_options *options = limited_to(4096);
  adjit_derivative *d = compile_with(program, "f", "Reverse, Const, Duplicated, Active", options);
  double x = 1, dx = 0, seed = 1;
  assert_true(isnan(WHOLE(d, double, long, double *, double *, double *)(100000, &x, &dx, &seed)));
  assert_int_equal(adjit_take_status(), ADJIT_LIMIT);
  assert_int_equal(live_blocks, 0);
}

TEST(a_vector_may_pass_through_a_loop_as_one_wide_integer) {
  adjit_program *program = program_of_ir(
      "define double @f(ptr %x) {\nstart:\n %v = load <4 x double>, ptr %x, align 8\n %w = bitcast <4 x "
      "double> %v to i256\n br label %loop\n"
      "loop:\n %bits = phi i256 [%w, %start], [%rest, %loop]\n %y = phi double [1.0, %start], [%z, %loop]\n"
      " %low = trunc i256 %bits to i64\n %e = bitcast i64 %low to double\n %z = fmul double %y, %e\n"
      " %rest = lshr i256 %bits, 64\n %more = fcmp olt double %z, 20.0\n br i1 %more, label %loop, label "
      "%end\n"
      "end:\n ret double %z\n}\n");
  double x[] = {2, 3, 5, 7}, dx[4] = {0};
  WHOLE(compile(program, "f", of_array), double, double *, double *, double *)(x, dx, &(double){1});
  assert_memory_equal(dx, ((double[]){15, 10, 6, 0}), sizeof dx);
}

TEST(a_lane_of_a_wide_integer_may_be_stored_before_it_is_a_number_again) {
  adjit_program *program = program_of_ir(
      "define double @f(ptr %x, ptr %y) {\n %w = load i256, ptr %x, align 8\n"
      " %low = trunc i256 %w to i64\n %first = bitcast i64 %low to double\n"
      " %high = lshr i256 %w, 128\n %third = trunc i256 %high to i64\n store i64 %third, ptr %y\n"
      " %next = getelementptr double, ptr %y, i64 1\n store double 2.0, ptr %next\n"
      " %is = fcmp ogt double %first, 0.0\n %at = select i1 %is, ptr %y, ptr %next\n"
      " %e = load double, ptr %at\n %z = fmul double %first, %e\n ret double %z\n}\n");
  double x[] = {2, 3, 5, 7}, dx[4] = {0}, y[2] = {0}, dy[2] = {0};
  WHOLE(compile(program, "f", of_two), double, double *, double *, double *, double *,
        double *)(x, dx, y, dy, &(double){1});
  assert_memory_equal(dx, ((double[]){5, 0, 2, 0}), sizeof dx);
}

TEST(a_wide_integer_may_be_frozen_and_none_of_its_lanes_be_a_number_nearby) {
  adjit_program *program = program_of_ir(
      "define double @f(ptr %x, ptr %y) {\n %w = load i256, ptr %x, align 8\n %firm = freeze i256 %w\n"
      " %low = trunc i256 %firm to i64\n store i64 %low, ptr %y\n"
      " %high = lshr i256 %firm, 128\n %third = trunc i256 %high to i64\n"
      " %next = getelementptr double, ptr %y, i64 1\n store i64 %third, ptr %next\n"
      " %a = load volatile double, ptr %y\n %b = load volatile double, ptr %next\n"
      " %z = fmul double %a, %b\n ret double %z\n}\n");
  double x[] = {2, 3, 5, 7}, dx[4] = {1, 1, 1, 1}, y[2] = {0}, dy[2] = {0};
  WHOLE(compile(program, "f", of_two), double, double *, double *, double *, double *,
        double *)(x, dx, y, dy, &(double){1});
  assert_memory_equal(dx, ((double[]){6, 1, 3, 1}), sizeof dx);
}

// A GPU traps where the promise is false.
TEST(a_shadow_is_promised_no_more_alignment_than_its_primal) {
  adjit_program *program = program_of("struct __attribute__((packed)) record { char tag; double value; };"
                                      "void f(struct record *r) { r->value *= r->value; }");
  char *ir = NULL;
  size_t size = 0;
  assert_ok(adjit_export(program, "f", "Reverse, Duplicated, None", NULL, "df", ADJIT_FORMAT_IR, (void **)&ir,
                         &size));
  const char *entry = strstr(ir, "@df("), *body = format("%.*s", (int)(strstr(entry, "\n}") - entry), entry);
  adjit_free(ir);
  assert_int_equal(occurrences(body, "store double"), 2);
  for (const char *at = body; (at = strstr(at, " double"));
       at++) // the check of the arguments has words of its own
    assert_int_equal(occurrences(format("%.*s", (int)strcspn(at, "\n"), at), "align 8"), 0);
}
