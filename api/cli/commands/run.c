#include "api/cli/common/cli.h"

#include <stdlib.h>
#include <unistd.h>

static int run(const command_line *line) {
  const size_t files = line->before_dashes;
  if (!files) quit(EXIT_USAGE, "run needs a FILE before '--'");
  adjit_program *program = load_program(line, line->words.at, files);
  static adjit_derivative *code; // it lasts for the program's `atexit` handlers
  check(adjit_compile(program, "main", "Primal", NULL, &code));

  word_list arguments = {0};
  append(&arguments, text_of("%s", line->words.at[0]));
  for (size_t i = files; i < line->words.count; i++) append(&arguments, line->words.at[i]);
  // As for the C library, a `main` with fewer parameters ignores the rest.
  int count = (int)arguments.count, status = 0;
  check(adjit_call(code, ADJIT_WHOLE, &status, (void *[]){&count, (void *)&arguments.at, (void *)&environ}));
  return status;
}

const subcommand run_command = {
    .name = "run",
    .operands = "FILE... [-- ARG...]",
    .least = 1,
    .most = SIZE_MAX,
    .summary = "resolve Enzyme's markers, and run main",
    .details =
        "Links the files, resolves markers such as __enzyme_autodiff, and runs main with the ARGs. The exit\n"
        "status is the program's, unless a marker can't be resolved or fails.\n",
    .examples = "  adjit run fit.c model.c -- data.csv\n"
                "  adjit run -I /usr/include/eigen3 solver.cpp\n",
    .options = {source_options},
    .run = run};
