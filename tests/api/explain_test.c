// Remarks must describe the derivative that adjit_compile makes.
#include "tests/support/support.h"

#include <stdio.h>

static const char source[] = "#line 1\n"
                             "double f(long n, double *x, const double *data) {\n"
                             "  double state = 1;\n"
                             "  for (long i = 0; i < n; i++) {\n"
                             "    double weight = exp(data[0] + i);\n"
                             "    double before = x[i];\n"
                             "    state = sin(state * before) * weight;\n"
                             "    x[i] = state;\n"
                             "  }\n"
                             "  return state;\n"
                             "}\n";
static const char split[] = "ReverseSplit, Const, Duplicated, Const, Active";

static adjit_program *program_with_lines(const char *text) {
  return program_with(text, "-O1 -g -fno-discard-value-names");
}

typedef struct {
  char text[2000];
  size_t bytes;
} summary;

// Line 0 stands for all.
static summary about(adjit_program *program, const char *spec, const adjit_options *options,
                     adjit_topic topic, unsigned line) {
  adjit_remark *remarks = NULL;
  size_t count = 0;
  summary s = {0};
  assert_ok(adjit_explain(program, "f", spec, options, &remarks, &count));
  for (size_t i = 0; i < count; i++) {
    assert_true(!i || !remarks[i].line || remarks[i - 1].line <= remarks[i].line);
    if (remarks[i].topic != topic || (line && remarks[i].line != line)) continue;
    snprintf(s.text + strlen(s.text), sizeof s.text - strlen(s.text), "%s\n", remarks[i].text);
    if (strstr(remarks[i].text, "each iteration")) s.bytes += remarks[i].bytes;
  }
  adjit_free(remarks);
  return s;
}

TEST(each_line_says_what_is_active_and_why_the_rest_is_not) {
  adjit_program *program = program_with_lines(source);
  assert_string_equal(about(program, split, NULL, ADJIT_TOPIC_ACTIVE, 4).text, "");
  assert_contains(about(program, split, NULL, ADJIT_TOPIC_CONSTANT, 4).text,
                  "exp: computed from no active input");
  assert_string_equal(about(program, split, NULL, ADJIT_TOPIC_ACTIVE, 5).text, "a load from 'x'\n");
  assert_string_equal(about(program, split, NULL, ADJIT_TOPIC_ACTIVE, 6).text, "mul, sin\n");
  assert_contains(about(program, "Forward, Const, Dual, Dual, Dual", NULL, ADJIT_TOPIC_ACTIVE, 4).text,
                  "exp");
  assert_contains(about(program_with_lines("double f(double x) { return x * (exp(x) > 2); }"),
                        "Reverse, Active, Active", NULL, ADJIT_TOPIC_CONSTANT, 0)
                      .text,
                  "exp: no active output");
}

static size_t tape_after(adjit_derivative *derivative, long n) {
  adjit_tape *tape = new_tape();
  double *x = zeros((size_t)n, sizeof *x), *dx = zeros((size_t)n, sizeof *dx), *one = (double[]){1};
  assert_ok(adjit_call(derivative, ADJIT_RECORD, NULL, (void *[]){&n, &x, &dx, &one, &one, &tape}));
  return adjit_tape_size(tape);
}

TEST(the_bytes_of_an_iteration_are_those_by_which_the_tape_grows) {
  adjit_program *program = program_with_lines(source);
  adjit_options *storing = without("recompute");
  const adjit_options *choices[] = {NULL, storing};
  for (size_t i = 0; i < COUNT(choices); i++) {
    adjit_derivative *derivative = compile_with(program, "f", split, choices[i]);
    const size_t bytes = about(program, split, choices[i], ADJIT_TOPIC_TAPE, 0).bytes;
    assert_true(bytes > 0);
    assert_int_equal(tape_after(derivative, 1000) / 1000, bytes); // the rest is for the call
  }
  assert_string_equal(about(program, "Forward, Const, Dual, Const, Dual", NULL, ADJIT_TOPIC_TAPE, 0).text,
                      "");
}

TEST(a_load_is_stored_only_if_its_memory_may_change) {
  static const char spec[] = "ReverseSplit, Const, Duplicated, Active";
  adjit_program *program = program_with_lines(
      "double f(long n, const double *x) { double s = 0; while (n--) s += x[n] * x[n]; return s; }");
  adjit_options *promise = new_options();
  assert_ok(adjit_options_set_inputs_unchanged(promise, true));
  assert_contains(about(program, spec, NULL, ADJIT_TOPIC_TAPE, 0).text, "the caller may overwrite");
  assert_int_equal(about(program, spec, promise, ADJIT_TOPIC_TAPE, 0).bytes, 0);
  assert_string_equal(about(program, spec, promise, ADJIT_TOPIC_RECOMPUTED, 0).text, "a load from 'x'\n");
}

TEST(a_loop_says_how_it_is_replayed) {
  static const char spec[] = "Reverse, Const, Active, Active";
  adjit_program *program = program_with_lines("#line 1\ndouble f(long n, double x) {\n"
                                              "  for (long i = 0; i < n; i++)\n"
                                              "    x = sin(x);\n"
                                              "  return x;\n}");
  adjit_options *limited = limited_to(4096);
  assert_contains(about(program, spec, NULL, ADJIT_TOPIC_LOOP, 2).text, "replayed backwards\n");
  assert_contains(about(program, spec, NULL, ADJIT_TOPIC_LOOP, 2).text,
                  "in the replay: not vectorised, as each iteration needs a value from the one before\n");
  assert_contains(about(program, spec, limited, ADJIT_TOPIC_LOOP, 2).text, "from snapshots");
}

TEST(explaining_needs_no_lines_freezes_nothing_and_passes_refusals_on) {
  adjit_program *program = program_of(
      "double g(double); double f(double x) { return sin(x); } double h(double x) { return g(x); }");
  assert_string_equal(about(program, "Reverse, Active, Active", NULL, ADJIT_TOPIC_ACTIVE, 0).text, "sin\n");
  assert_string_equal(about(program, "Primal", NULL, ADJIT_TOPIC_ACTIVE, 0).text, "");
  adjit_remark *remarks = NULL;
  size_t count = 1;
  assert_fails(adjit_explain(program, "h", "Reverse, Active, Active", NULL, &remarks, &count),
               ADJIT_NOT_DIFFERENTIABLE, "'g'");
  assert_true(!remarks && !count);
  add_c(program, "double g(double x) { return x; }", "-O2");
}
