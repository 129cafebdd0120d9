// Compares derivatives with differences of the function, at one point.
#include "api/cli/common/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const option options[] = {
    {"--mode", "MODE", "Forward, Reverse, ForwardSplit or ReverseSplit; by default the first two"},
    {"--width", "W", "the number of lanes; by default 1"},
    {"--tolerance", "T", "the largest error that passes; by default 1e-6"},
    {0}};

static double tolerance_of(const command_line *line) {
  const char *text = option_value(line, "--tolerance");
  if (!text) return 1e-6;
  char *end = NULL;
  double tolerance = strtod(text, &end);
  if (end == text || *end || !isfinite(tolerance) || tolerance < 0)
    quit(EXIT_USAGE, "--tolerance takes a number such as 1e-6, not '%s'", text);
  return tolerance;
}

static void require_doubles(const invocation *call) {
  for (size_t i = 0; i <= call->count; i++) {
    if (!call->operands[i].active || call->operands[i].value.kind == ADJIT_KIND_DOUBLE) continue;
    if (i == call->count)
      quit(EXIT_FAILURE, "check needs doubles, and %s returns another type", call->function);
    quit(EXIT_FAILURE, "check needs doubles, and argument %zu has another type; put const: in front of it",
         i + 1);
  }
}

// adjit_check works on copies, which have no fence behind them.
static void try_within_fences(const invocation *call) {
  invocation trial = *call;
  trial.operands = allocate(call->count, sizeof(operand));
  for (size_t i = 0; i < call->count; i++) {
    numbers value = call->operands[i].value;
    trial.operands[i].value = numbers_zeros(value, i + 1);
    memcpy(trial.operands[i].value.at, value.at, value.count * value.size);
  }
  adjit_derivative *primal = NULL;
  check(adjit_compile(call->program, call->function, "Primal", NULL, &primal));
  check(adjit_call(primal, ADJIT_WHOLE, NULL, invocation_arguments(&trial)));
  adjit_derivative_destroy(primal);
}

static const char *place(const invocation *call, size_t parameter, size_t index) {
  if (parameter == ADJIT_RESULT) return "the result";
  const char *name = text_of("argument %zu", parameter + 1);
  return call->operands[parameter].value.is_array ? text_of("element %zu of %s", index, name) : name;
}

static void json_double(const char *key, double value) {
  numbers_print_json(key,
                     (numbers){.kind = ADJIT_KIND_DOUBLE, .size = sizeof value, .count = 1, .at = &value});
}

// Whether the entry would pass even if its difference were exact.
static bool is_resolved(adjit_discrepancy worst, double tolerance) {
  return fabs(worst.derivative - worst.difference) <= tolerance * (1 + fabs(worst.difference));
}

static void print_json(const char *spec, adjit_discrepancy worst, bool passed, bool unresolved) {
  json_open(NULL, '{');
  json_string("spec", spec);
  json_literal("passed", passed ? "true" : "false");
  json_literal("unresolved", unresolved ? "true" : "false");
  json_double("error", worst.error);
  json_double("derivative", worst.derivative);
  json_double("difference", worst.difference);
  json_literal("output", worst.output == ADJIT_RESULT ? "null" : text_of("%zu", worst.output + 1));
  json_count("output_element", worst.output_index);
  json_count("input", worst.input + 1);
  json_count("input_element", worst.input_index);
  json_close('}');
}

static bool check_mode(const command_line *line, const invocation *call, const char *mode, double tolerance) {
  const char *width = option_value(line, "--width");
  const char *spec = invocation_spec(call, width ? text_of("%s, %s", mode, width) : mode);
  size_t *counts = allocate(call->count, sizeof *counts);
  for (size_t i = 0; i < call->count; i++) counts[i] = call->operands[i].value.count;
  adjit_derivative *derivative = NULL;
  adjit_discrepancy worst;
  check(adjit_compile(call->program, call->function, spec, read_derivative_options(line), &derivative));
  adjit_status status = adjit_check(derivative, invocation_arguments(call), counts, &worst);
  adjit_derivative_destroy(derivative);
  check(status);
  const bool passed = worst.error <= tolerance, unresolved = passed && !is_resolved(worst, tolerance);
  if (json_wanted())
    print_json(spec, worst, passed, unresolved);
  else if (unresolved)
    printf("%s: no mismatch, but differences can't resolve %s with respect to %s\n  derivative %.12g, "
           "differences %.12g; try another point\n",
           mode, place(call, worst.output, worst.output_index), place(call, worst.input, worst.input_index),
           worst.derivative, worst.difference);
  else if (passed)
    printf("%s: agrees with differences; the largest error is %.1e\n", mode, worst.error);
  else
    printf("%s: MISMATCH of %.1e in %s with respect to %s\n  derivative %.12g, differences %.12g\n", mode,
           worst.error, place(call, worst.output, worst.output_index),
           place(call, worst.input, worst.input_index), worst.derivative, worst.difference);
  return passed;
}

static int check_modes(const command_line *line) {
  double tolerance = tolerance_of(line);
  word_list modes = option_values(line, "--mode");
  static const char *both[] = {"Forward", "Reverse"};
  if (!modes.count) modes = (word_list){both, COUNT_OF(both)};
  invocation call = invocation_read(line);
  require_doubles(&call);
  report_crashes();
  try_within_fences(&call);
  bool passed = true;
  if (json_wanted()) json_open("checks", '[');
  for (size_t i = 0; i < modes.count; i++) passed &= check_mode(line, &call, modes.at[i], tolerance);
  if (json_wanted()) {
    json_close(']');
    json_literal("passed", passed ? "true" : "false");
  }
  if (!passed && !json_wanted())
    puts("Differences mislead through adjit_stop_gradient, and where cancellation leaves no digits; try "
         "another point too.");
  return passed ? EXIT_SUCCESS : EXIT_MISMATCH;
}

const subcommand check_command = {
    .name = "check",
    .operands = "FILE FUNCTION ARG...",
    .least = 2,
    .most = SIZE_MAX,
    .summary = "compare its derivatives with finite differences",
    .details = "Compares the whole Jacobian with finite differences, and exits with 4 if an entry's relative "
               "error,\n"
               "beyond the differences' own, is too large. The function runs many times.\n\n" ARGUMENT_HELP,
    .examples = "  adjit check norm.c norm 3 1,2,2\n"
                "  adjit check loss.rs loss 100 weights.npy const:data.csv --mode ReverseSplit --width 4\n",
    .options = {options, derivative_options, json_options, argument_options, source_options},
    .run = check_modes};
