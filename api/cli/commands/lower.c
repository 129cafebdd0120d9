#include "api/cli/common/cli.h"

#include <stdlib.h>
#include <string.h>

static const option options[] = {
    {"-o", "OUT", "an object if it ends in .o, and otherwise IR; - is standard output"}, {0}};

static int lower(const command_line *line) {
  const char *path = option_value(line, "-o");
  if (!path) quit(EXIT_USAGE, "lower needs -o OUT");
  adjit_program *program = load_program(line, line->words.at, line->words.count);
  const adjit_format format = strcmp(suffix_of(path), ".o") == 0 ? ADJIT_FORMAT_OBJECT : ADJIT_FORMAT_IR;
  void *bytes = NULL;
  size_t size = 0;
  check(adjit_program_lower(program, format, &bytes, &size));
  write_file(path, bytes, size);
  adjit_free(bytes);
  return EXIT_SUCCESS;
}

const subcommand lower_command = {
    .name = "lower",
    .operands = "FILE... -o OUT",
    .least = 1,
    .most = SIZE_MAX,
    .summary = "resolve Enzyme's markers, for an ordinary link",
    .details =
        "Links the files, resolves markers such as __enzyme_autodiff, and writes the optimised result. It\n"
        "holds all that its derivatives need, so the program links and runs without adjit.\n",
    .examples = "  adjit lower fit.c -o fit.o\n"
                "  adjit lower fit.ll model.ll -o all.ll\n",
    .options = {options, source_options},
    .run = lower};
