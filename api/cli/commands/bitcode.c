// Leaves a source's IR for a program that loads it through the library, as the Python package does.
#include "api/cli/common/cli.h"

#include <stdlib.h>

static const option options[] = {
    {"-o", "FILE", "where the bitcode goes; - is standard output"},
    {"-X", "FLAG", "a flag for the compiler, as in -X-Iinclude"},
    {"--runtime", "FILE", "a shared library to write, if the IR needs Fortran's runtime"},
    {0}};

static int bitcode(const command_line *line) {
  const char *output = option_value(line, "-o");
  if (!output) quit(EXIT_USAGE, "bitcode needs -o FILE");
  size_t size = 0;
  const char *bytes = read_ir(line, line->words.at[0], &size);
  write_file(output, bytes, size);
  const char *wanted = option_value(line, "--runtime");
  const char *runtime = wanted ? link_runtime(line->words.at[0], bytes, size) : NULL;
  if (runtime) {
    bytes = read_file(runtime, &size);
    write_file(wanted, bytes, size);
  }
  return EXIT_SUCCESS;
}

const subcommand bitcode_command = {
    .name = "bitcode",
    .operands = "FILE",
    .least = 1,
    .most = 1,
    .summary = "compile a source to the IR that the library reads",
    .details = "Runs the file's compiler with the flags that suit adjit. A file of IR is copied as it is.\n",
    .examples = "  adjit bitcode model.c -o model.bc\n",
    .options = {options},
    .run = bitcode};
