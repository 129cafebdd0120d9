#include "api/cli/common/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESS(name) &name##_command,
static const subcommand *const subcommands[] = {SUBCOMMANDS(ADDRESS)};

static void print_help(FILE *to) {
  fputs("usage: adjit COMMAND [OPTION...] ...\n"
        "       adjit COMMAND --help | --help | --version\n\ncommands:\n",
        to);
  for (size_t i = 0; i < COUNT_OF(subcommands); i++)
    fprintf(to, "  %-30s %s\n", text_of("%s %s", subcommands[i]->name, subcommands[i]->operands),
            subcommands[i]->summary);
  fputs("\nA FILE is C, C++, Fortran or Rust, which its compiler translates, or LLVM IR.\n\nexamples:\n", to);
  for (size_t i = 0; i < COUNT_OF(subcommands); i++)
    fprintf(to, "%.*s\n", (int)strcspn(subcommands[i]->examples, "\n"), subcommands[i]->examples);
  fputs(
      "\nexit status: 0 success, 1 a file or the function failed, 2 a wrong command line, 3 no derivative,\n"
      "4 check found a mismatch, 5 a GPU or its vendor's library is missing\n",
      to);
}

static int dispatch(const char *name, char **words) {
  for (size_t i = 0; i < COUNT_OF(subcommands); i++)
    if (strcmp(name, subcommands[i]->name) == 0) {
      command_line line = command_line_parse(subcommands[i], words);
      if (option_value(&line, "--json")) json_start();
      int status = subcommands[i]->run(&line);
      if (json_wanted()) json_finish();
      return status;
    }
  if (strcmp(name, "help") == 0 && *words) return dispatch(*words, (char *[]){"--help", NULL});
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
    print_help(stdout);
  else if (strcmp(name, "--version") == 0)
    printf("adjit %s (LLVM " ADJIT_LLVM_MAJOR ")\n", adjit_version());
  else
    quit(EXIT_USAGE, "'%s' is no command; see adjit --help", name);
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    print_help(stderr);
    return EXIT_USAGE;
  }
  int status = dispatch(argv[1], argv + 2);
  if (fflush(stdout) != 0 || ferror(stdout)) quit(EXIT_FAILURE, "cannot write the output");
  return status;
}
