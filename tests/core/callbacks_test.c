// Callbacks that a derivative first meets while it runs.
#include "tests/support/hosts.h"

#include <unistd.h>

#define SLOPE "Reverse, Const, Active, Active"

static const char twice[] = "double f(double (*g)(double), double x) { return g(x * g(x)); }";

static const char host[] = SOURCE(
    int calls; double gain = 1, last; double cube(double x) {
      calls++;
      return gain * x * x * x;
    } double keeps(double x) { return last = x; } double reads(double x) {
      return last * x;
    } double shares(double (*g)(double), double x) {
      last = x;
      return g(2);
    } float narrow(float x) { return x; } double (*inner)(double);
    double relays(double x) { return 2 * inner(x); } struct line {
      double slope;
      const double *offset;
    };
    double along(double t, void *context) {
      const struct line *l = context;
      return l->slope * t * t + *l->offset;
    } void rotate(int n, const double *from, double *to) {
      struct line mixed[2];
      for (int i = 0; i < 2; i++) mixed[i] = (struct line){from[i], from + n - 1};
      for (int i = 0; i < n; i++) to[i] = mixed[i % n % 2].slope * *mixed[i % n % 2].offset;
    });

static adjit_status try_slope(const adjit_derivative *d, void *g, double x, double *dx) {
  *dx = 0;
  const double y = WHOLE(d, double, void *, double, double *, double *)(g, x, dx, &(double){1});
  const adjit_status status = adjit_take_status();
  assert_true(!isnan(y) == (status == ADJIT_OK));
  return status;
}

static double slope_with(const adjit_derivative *d, void *g, double x) {
  double dx = 0;
  assert_ok(try_slope(d, g, x, &dx));
  return dx;
}

TEST(a_callback_is_differentiated_on_its_first_call_and_remembered) {
  const char *path = library_file(EMBED, FILES(source_file("u.c", host)));
  void *library = load(path), *cube = symbol(library, "cube");
  adjit_program *program = program_of(twice);
  adjit_derivative *d = compile(program, "f", SLOPE);
  assert_close(slope_with(d, cube, 2), 12 * 2048);
  assert_int_equal(*(int *)symbol(library, "calls"), 2);
  assert_close(slope_with(d, symbol(load("libm.so.6"), "exp"), 1), exp(exp(1)) * 2 * exp(1));
  assert_int_equal(unlink(path), 0); // so it can't be compiled again
  *(double *)symbol(library, "gain") = 2;
  dlclose(library);
  assert_close(slope_with(d, cube, 1), 16 * 12);
  assert_fails(try_compile(program, "cube", "Primal"), ADJIT_NOT_FOUND, "'cube'");
  destroy_now(d);
  assert_null(dlopen(path, RTLD_LAZY | RTLD_NOLOAD));
}

TEST(a_number_may_not_pass_between_a_callback_and_its_caller_through_a_file) {
  void *library =
      library_of("#include <stdio.h>\n" SOURCE(
                     double reads(FILE * file, double x) {
                       double back = 0;
                       return rewind(file), fscanf(file, "%lf", &back) * back * x;
                     } double writes(FILE * file, double x) { return fprintf(file, "%g", x), x; }),
                 EMBED);
  static const char *const cases[][2] = {{"reads", "fprintf(file, \"%g\", x); y = g(file, x)"},
                                         {"writes", "g(file, x); rewind(file); fscanf(file, \"%lf\", &y)"},
                                         {"reads", "fputs(\"2.5\", file); y = g(file, x)"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    adjit_program *program =
        program_of(format("double f(double (*g)(FILE *, double), double x) {"
                          "  FILE *file = tmpfile(); double y = 0; %s; fclose(file); return y; }",
                          cases[i][1]));
    double dx = 0;
    const adjit_status status = try_slope(compile(program, "f", SLOPE), symbol(library, cases[i][0]), 3, &dx);
    if (i < 2)
      assert_fails(status, ADJIT_NOT_DIFFERENTIABLE, "reads back an active number");
    else
      assert_close(dx, 2.5);
  }
}

TEST(a_callback_serves_every_mode_and_width) {
  void *library = library_of(host, EMBED);
  enum { W = 20 };
  adjit_program *program = program_of(twice);
  void *g = symbol(library, "cube");
  double in[W], out[W];
  for (int i = 0; i < W; i++) in[i] = i + 1;
  WHOLE(compile(program, "f", "Forward, 20, Const, Dual, Dual"), double, void *, double, double *,
        double *)(g, 1, in, out);
  for (int i = 0; i < W; i++) assert_close(out[i], 12 * in[i]);
  const char *const specs[] = {"ForwardSplit, 3, Const, Dual, Dual",
                               "ReverseSplit, 3, Const, Active, Active"};
  for (size_t reverse = 0; reverse < COUNT(specs); reverse++) {
    adjit_derivative *d = compile(program, "f", specs[reverse]);
    adjit_tape *tape = new_tape();
    double *dx = reverse ? out : in, *dy = reverse ? in : out;
    assert_close(
        ENTRY(d, ADJIT_RECORD, double, void *, double, double *, double *, adjit_tape *)(g, 2, dx, dy, tape),
        4096);
    const int calls = *(int *)symbol(library, "calls");
    for (int again = 0; again < 2; again++) {
      memset(out, 0, sizeof out);
      ENTRY(d, ADJIT_REPLAY, void, void *, double, double *, double *, adjit_tape *)(g, 2, dx, dy, tape);
      for (int i = 0; i < 3; i++) assert_close(out[i], 12 * 2048 * in[i]);
    }
    assert_int_equal(*(int *)symbol(library, "calls"), calls);
  }
}

TEST(a_callback_in_a_struct_gets_an_active_or_a_constant_context) {
  void *library = library_of(host, EMBED);
  adjit_program *program = program_of(SOURCE(
      struct function {
        double (*at)(double, void *);
        void *context;
      };
      double f(const struct function *g, double x) {
        struct {
          double slope;
          const double *offset;
        } own = {x * x, &x};
        double sum = 0;
        for (int i = 0; i < 100000; i++) sum += g->at(i % 2 * x, g->context ? g->context : &own);
        return sum / 50000;
      }));
  double offset = 7;
  struct {
    double slope, *offset;
  } line = {5, &offset};
  void *own[] = {symbol(library, "along"), NULL}, *constant[] = {symbol(library, "along"), &line};
  adjit_derivative *d = compile(program, "f", SLOPE);
  assert_within(slope_with(d, (void *)own, 3), (4 * 27) + 2, 1e-10);
  assert_within(slope_with(d, (void *)constant, 3), 5 * 6, 1e-10);
  double dy = 0;
  WHOLE(compile(program, "f", "Forward, Const, Dual, Dual"), double, void *, double, double *,
        double *)((void *)own, 3, &(double){1}, &dy);
  assert_within(dy, (4 * 27) + 2, 1e-10);
}

TEST(a_callback_writes_to_its_callers_buffer_unless_that_is_constant) {
  void *library = library_of(host, EMBED);
  adjit_program *program = program_of(SOURCE(
      typedef void step(int, const double *, double *); double f(step * g, double x) {
        double a[2] = {x, 3 * x}, b[2];
        g(2, a, b);
        g(2, b, a);
        return a[0];
      } double h(step * g, double x, double *scratch) {
        g(2, (double[]){x, x}, scratch);
        return scratch[0];
      }));
  assert_close(slope_with(compile(program, "f", SLOPE), symbol(library, "rotate"), 2), 27 * 4 * 8);
  double dx = 0, scratch[2];
  WHOLE(compile(program, "h", "Reverse, Const, Active, Const, Active"), double, void *, double, double *,
        double *, double *)(symbol(library, "rotate"), 2, &dx, scratch, &(double){1});
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "Const");
}

TEST(a_callback_may_meet_another) {
  void *library = library_of(host, EMBED);
  *(void **)symbol(library, "inner") = symbol(library, "cube");
  adjit_derivative *d = compile(program_of(twice), "f", SLOPE);
  assert_close(slope_with(d, symbol(library, "relays"), 1), 16 * 12);
}

TEST(derivatives_that_would_travel_through_a_variable_fail_unless_the_callback_was_added) {
  void *library = library_of(host, EMBED);
  double dx = 0;
  assert_fails(try_slope(compile(program_of(twice), "f", SLOPE), symbol(library, "keeps"), 1, &dx),
               ADJIT_NOT_DIFFERENTIABLE, "'last'");
  adjit_program *program = empty_program(), *copy = NULL;
  const char *name = add_pointer(program, symbol(library, "shares"));
  assert_fails(try_slope(compile(program, name, SLOPE), symbol(library, "reads"), 1, &dx),
               ADJIT_NOT_DIFFERENTIABLE, "adjit_program_add_pointer");
  assert_ok(adjit_program_copy(program, &copy));
  add_pointer(copy, symbol(library, "reads"));
  assert_close(slope_with(compile(copy, name, SLOPE), symbol(library, "reads"), 1), 2);
  adjit_program_destroy(copy);
}

static double opaque(double x) { return x * x; }
static double opaque_rule(double x, const double *dx, double *dy, void *context) {
  (void)context;
  *dy = 42 * *dx;
  return opaque(x);
}

TEST(a_callback_without_bitcode_needs_a_rule) {
  void *library = library_of(host, EMBED);
  adjit_program *program = program_of("double f(double (*g)(double), double x) { return g(x); }");
  assert_ok(add_text(program,
                     "declare double @g(double) define double @h() { %y = call double @g(double 1.0) "
                     "ret double %y }"));
  assert_ok(adjit_program_add_symbol(program, "g", (void *)opaque));
  assert_ok(adjit_program_add_native_rule(program, "g", "Forward, Dual, Dual, Pure", (adjit_fn)opaque_rule,
                                          NULL, NULL, NULL));
  adjit_derivative *d = compile(program, "f", SLOPE);
  double dx = 0;
  assert_fails(try_slope(d, (void *)slope_with, 1, &dx), ADJIT_NOT_DIFFERENTIABLE, JIT_EMBED_FLAGS);
  assert_fails(try_slope(d, symbol(library, "narrow"), 1, &dx), ADJIT_NOT_DIFFERENTIABLE,
               "is called as double");
  assert_fails(try_slope(d, NULL, 1, &dx), ADJIT_NOT_DIFFERENTIABLE, "NULL");
  assert_close(slope_with(d, (void *)opaque, 1), 42);
}

TEST(an_entry_as_a_callback_is_followed_when_it_is_redirected) {
  adjit_program *other =
      program_of("double k = 3; double a(double x) { return k * x; } double b(double x) { return x * x; }");
  adjit_derivative *g = compile(other, "a", "Primal"), *d = compile(program_of(twice), "f", SLOPE);
  assert_close(slope_with(d, (void *)adjit_entry(g, ADJIT_WHOLE), 1), 18);
  assert_ok(adjit_redirect(g, compile(other, "b", "Primal")));
  assert_close(slope_with(d, (void *)adjit_entry(g, ADJIT_WHOLE), 1), 6);
}

TEST(a_callbacks_exception_leaves_the_entry_and_the_next_call_works) {
  const char *source = source_file(
      "a.cpp", SOURCE(
                   extern "C" double picky(double x) {
                     if (x > 2) throw 7;
                     return x * x;
                   } extern "C" int thrown_by(double (*entry)(double (*)(double), double, double *, double *),
                                              double x) {
                     double dx = 0, seed = 1;
                     try { return entry(picky, x, &dx, &seed) * 0; }
                     catch(int what) { return what; }
                   }));
  void *library = load(library_file(EMBED " -lstdc++", FILES(source)));
  adjit_derivative *d = compile(program_of(twice), "f", SLOPE);
  assert_int_equal(((int (*)(adjit_fn, double))symbol(library, "thrown_by"))(adjit_entry(d, ADJIT_WHOLE), 2),
                   7);
  assert_close(slope_with(d, symbol(library, "picky"), 1), 6);
}

typedef struct {
  const adjit_derivative *derivative;
  void *callback;
  double dx;
} work;

static void *call_once(void *argument) {
  work *w = argument;
  WHOLE(w->derivative, double, void *, double, double *, double *)(w->callback, 1, &w->dx, &(double){1});
  return NULL;
}

TEST(threads_may_meet_a_callback_at_once) {
  void *library = library_of(host, EMBED);
  work all[4] = {{compile(program_of(twice), "f", SLOPE), symbol(library, "relays"), 0}};
  *(void **)symbol(library, "inner") = symbol(load("libm.so.6"), "fabs");
  for (size_t i = 1; i < COUNT(all); i++) all[i] = all[0];
  on_threads(call_once, all, COUNT(all), sizeof *all);
  for (size_t i = 0; i < COUNT(all); i++) assert_close(all[i].dx, 8);
}
