// The library's handles that several subcommands need. They last until the command ends.
#include "api/cli/common/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const option derivative_options[] = {
    {"--tape-limit", "BYTES", "bound the tape, and checkpoint time-stepping loops"},
    {"--inputs-unchanged", NULL, "promise that memory stays as it is between record and replay"},
    {"--vector-maths", NULL, "allow glibc's vector exp, log and so on, which err by up to 4 ulp"},
    {"--check-finite", NULL, "stop at the first derivative that is infinite or NaN, and name its line"},
    {"--disable", "NAMES", "turn off adjit's optimisations, such as fuse,recompute or all"},
    {0}};

const option binding_options[] = {
    {"--bind", "N=VALUE", "specialise the code for this value of the Const parameter N, from 0"}, {0}};

adjit_options *read_derivative_options(const command_line *line) {
  static adjit_options *options;
  if (options) return options;
  check(adjit_options_create(&options));
  const char *limit = option_value(line, "--tape-limit");
  if (limit) check(adjit_options_set_tape_limit(options, count_in(limit, "--tape-limit", SIZE_MAX / 2)));
  check(adjit_options_set_inputs_unchanged(options, option_value(line, "--inputs-unchanged")));
  check(adjit_options_set_vector_maths(options, option_value(line, "--vector-maths")));
  check(adjit_options_set_check_finite(options, option_value(line, "--check-finite")));
  word_list disabled = option_values(line, "--disable");
  for (size_t i = 0; i < disabled.count; i++) check(adjit_options_disable(options, disabled.at[i]));
  return options;
}

const adjit_signature *describe(adjit_program *program, const char *function) {
  static adjit_signature *signature;
  adjit_signature_destroy(signature);
  check(adjit_program_describe(program, function, &signature));
  return signature;
}

static void bind(adjit_options *options, const adjit_signature *signature, char *binding) {
  const char *number = strsep(&binding, "=");
  if (!binding) quit(EXIT_USAGE, "--bind takes N=VALUE, as in 0=100, not '%s'", number);
  const size_t parameter = count_in(number, "--bind", UINT16_MAX);
  const adjit_type *type = adjit_signature_parameter(signature, parameter);
  const bool whole = type && type->kind == ADJIT_KIND_INTEGER;
  char *end = NULL;
  errno = 0;
  const long long integer = whole ? strtoll(binding, &end, 10) : 0;
  const double real = whole ? 0 : strtod(binding, &end);
  if (end == binding || *end || (whole && errno))
    quit(EXIT_USAGE, "--bind: parameter %zu takes %s, not '%s'", parameter, whole ? "an integer" : "a number",
         binding);
  check(whole ? adjit_options_bind_integer(options, parameter, integer)
              : adjit_options_bind_float(options, parameter, real));
}

const adjit_options *read_bound_options(const command_line *line, adjit_program *program,
                                        const char *function) {
  adjit_options *options = read_derivative_options(line);
  word_list bindings = option_values(line, "--bind");
  for (size_t i = 0; i < bindings.count; i++)
    bind(options, describe(program, function), text_of("%s", bindings.at[i]));
  return options;
}
