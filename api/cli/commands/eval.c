// Records the function once, so that its effects happen once, and replays it for each output.
#include "api/cli/common/numbers.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
  invocation call;
  numbers *adjoints; // one for each operand
  void **arguments;
  adjit_passes passes; // each gives the gradient of one element of an output
  adjit_derivative *derivative;
  adjit_tape *tape;
  bool is_whole; // one call gives the value and the gradient
} evaluation;

static void list_arguments(evaluation *e) {
  void **own = invocation_arguments(&e->call);
  void **next = e->arguments = (void **)allocate(2 * (e->call.count + 1), sizeof(void *));
  e->adjoints = allocate(e->call.count + 1, sizeof(numbers));
  adjit_block *blocks = allocate(e->call.count + 1, sizeof *blocks);
  e->passes =
      (adjit_passes){.plan = {ADJIT_REVERSE, 1, true}, .blocks = blocks, .block_count = e->call.count + 1};
  for (size_t i = 0; i <= e->call.count; i++) {
    if (i < e->call.count) *next++ = own[i];
    if (!e->call.operands[i].active) continue;
    e->adjoints[i] = numbers_zeros(e->call.operands[i].value, i + 1);
    *next++ = (void *)&e->adjoints[i].at;
    blocks[i] = (adjit_block){.count = e->adjoints[i].count,
                              .element_size = e->adjoints[i].size,
                              .companion = e->adjoints[i].at,
                              .is_output = e->call.operands[i].is_output};
  }
  *next = (void *)&e->tape;
}

static void run_pass(evaluation *e, adjit_part part, void *result) {
  check(adjit_passes_advance(&e->passes));
  check(adjit_call(e->derivative, part, result, e->arguments));
}

static void print_next_gradient(evaluation *e, const char *key) {
  if (!e->is_whole) run_pass(e, ADJIT_REPLAY, NULL);
  if (json_wanted()) json_open(key, '[');
  for (size_t i = 0; i < e->call.count; i++) {
    bool active = e->call.operands[i].active;
    if (json_wanted() && active) numbers_print_json(NULL, e->adjoints[i]);
    if (json_wanted() && !active) json_literal(NULL, "null");
    if (json_wanted() || !active) continue;
    printf("  argument %zu: ", i + 1);
    numbers_print(e->adjoints[i]);
  }
  if (json_wanted()) json_close(']');
}

static void print_result(evaluation *e) {
  numbers value = e->call.operands[e->call.count].value;
  if (json_wanted()) {
    numbers_print_json("value", value);
  } else {
    fputs("value: ", stdout);
    numbers_print(value);
    puts("gradient:");
  }
  print_next_gradient(e, "gradient");
}

static void print_array(evaluation *e, size_t i) {
  numbers value = e->call.operands[i].value;
  printf("value of argument %zu: ", i + 1);
  numbers_print(value);
  for (size_t k = 0; k < value.count; k++) {
    printf("gradient of its element %zu:\n", k);
    print_next_gradient(e, NULL);
  }
}

static void print_array_json(evaluation *e, size_t i) {
  numbers value = e->call.operands[i].value;
  json_open(NULL, '{');
  json_count("argument", i + 1);
  numbers_print_json("value", value);
  json_open("gradients", '[');
  for (size_t k = 0; k < value.count; k++) print_next_gradient(e, NULL);
  json_close(']');
  json_close('}');
}

static void print_arrays(evaluation *e) {
  if (json_wanted()) json_open("outputs", '[');
  for (size_t i = 0; i < e->call.count; i++)
    if (e->call.operands[i].is_output) (json_wanted() ? print_array_json : print_array)(e, i);
  if (json_wanted()) json_close(']');
}

static int eval(const command_line *line) {
  evaluation e = {.call = invocation_read(line)};
  const operand *result = &e.call.operands[e.call.count];
  list_arguments(&e);
  adjit_options *options = read_derivative_options(line);
  // More loops can be checkpointed if no memory changes before the replay, and most if that follows at once.
  const bool is_limited = option_value(line, "--tape-limit");
  if (is_limited) check(adjit_options_set_inputs_unchanged(options, true));
  e.is_whole = is_limited && result->is_output;
  check(adjit_compile(e.call.program, e.call.function,
                      invocation_spec(&e.call, e.is_whole ? "Reverse" : "ReverseSplit"), options,
                      &e.derivative));
  check(adjit_tape_create(&e.tape));
  report_crashes();
  if (e.is_whole)
    run_pass(&e, ADJIT_WHOLE, result->value.at);
  else
    check(adjit_call(e.derivative, ADJIT_RECORD, result->value.at, e.arguments));
  (result->is_output ? print_result : print_arrays)(&e);
  adjit_tape_destroy(e.tape);
  adjit_derivative_destroy(e.derivative);
  return EXIT_SUCCESS;
}

const subcommand eval_command = {
    .name = "eval",
    .operands = "FILE FUNCTION ARG...",
    .least = 2,
    .most = SIZE_MAX,
    .summary = "print a function's value and gradient",
    .details =
        "Prints a function's value, and its gradient with respect to each floating-point argument. For a\n"
        "function that returns no floating-point value, it does so for each array element that is "
        "written.\n\n" ARGUMENT_HELP,
    .examples = "  adjit eval cube.c cube 2\n"
                "  adjit eval norm.f90 norm 3 1,2,2\n"
                "  adjit eval loss.cpp loss 100 weights.npy const:data.csv:price --json\n",
    .options = {derivative_options, json_options, argument_options, source_options},
    .run = eval};
