// Writes a derivative to files: for the host as IR, an object and its header, and for a GPU as a kernel.
#include "api/cli/common/cli.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const option options[] = {
    {"-o", "FILE", "an output, of which there may be several; - is standard output"},
    {"--format", "FORMAT", "ir, object or header, where the output doesn't end in .ll, .o or .h"},
    {"--name", "NAME", "the derivative's name in C; by default d_FUNCTION"},
    {"--target", "CHIP", "a GPU such as gfx90a or sm_90, which needn't be present; by default cpu"},
    {"--shared", "N,...", "for a GPU: the parameters, from 0, that all items share"},
    {"--disassemble", NULL, "for a GPU: print the kernel's instructions"},
    {0}};

typedef struct {
  const command_line *line;
  const char *function, *spec;
  word_list outputs;
  adjit_program *program;
  const adjit_options *options;
} compile_job;

static void load(compile_job *job) {
  job->program = load_program(job->line, job->line->words.at, 1);
  job->options = read_bound_options(job->line, job->program, job->function);
}

static void forbid(const command_line *line, const char *name, const char *reason) {
  if (option_value(line, name)) quit(EXIT_USAGE, "%s %s", name, reason);
}

static bool goes_to_standard_output(word_list outputs) {
  for (size_t i = 0; i < outputs.count; i++)
    if (strcmp(outputs.at[i], "-") == 0) return true;
  return false;
}

// For the host

static adjit_format format_of(const command_line *line, const char *path) {
  static const struct {
    const char *name, *suffix;
  } formats[] = {[ADJIT_FORMAT_IR] = {"ir", ".ll"},
                 [ADJIT_FORMAT_OBJECT] = {"object", ".o"},
                 [ADJIT_FORMAT_HEADER] = {"header", ".h"}};
  const char *named = option_value(line, "--format");
  for (size_t i = 0; i < COUNT_OF(formats); i++)
    if (named ? strcmp(named, formats[i].name) == 0 : strcmp(suffix_of(path), formats[i].suffix) == 0)
      return (adjit_format)i;
  if (named) quit(EXIT_USAGE, "--format takes ir, object or header, not '%s'", named);
  if (strcmp(path, "-") == 0) return ADJIT_FORMAT_IR;
  quit(EXIT_USAGE, "%s ends in none of .ll, .o and .h; give --format, or --target for a GPU", path);
}

static const char *name_for(const compile_job *job) {
  if (option_value(job->line, "--name")) return option_value(job->line, "--name");
  char *name = text_of("d_%s", job->function);
  for (char *at = name; *at; at++)
    if (!isalnum((unsigned char)*at)) *at = '_';
  return name;
}

// Nothing is written unless all can be made.
static void compile_for_host(compile_job *job) {
  forbid(job->line, "--shared", "needs a GPU's --target");
  forbid(job->line, "--disassemble", "needs a GPU's --target; for the host, use objdump on the object");
  if (!job->outputs.count) quit(EXIT_USAGE, "compile needs -o FILE, where FILE ends in .ll, .o or .h");
  struct {
    adjit_format format;
    void *bytes;
    size_t size;
  } *files = allocate(job->outputs.count, sizeof *files);
  for (size_t i = 0; i < job->outputs.count; i++) files[i].format = format_of(job->line, job->outputs.at[i]);
  load(job);
  const char *name = name_for(job);
  for (size_t i = 0; i < job->outputs.count; i++)
    check(adjit_export(job->program, job->function, job->spec, job->options, name, files[i].format,
                       &files[i].bytes, &files[i].size));
  for (size_t i = 0; i < job->outputs.count; i++) {
    write_file(job->outputs.at[i], files[i].bytes, files[i].size);
    adjit_free(files[i].bytes);
  }
  if (json_wanted()) json_string("name", name);
}

// For a GPU

static size_t *shared_parameters(const command_line *line, size_t *count) {
  word_list lists = option_values(line, "--shared"), items = {0};
  for (size_t i = 0; i < lists.count; i++)
    for (char *rest = *lists.at[i] ? text_of("%s", lists.at[i]) : NULL; rest;)
      append(&items, strsep(&rest, ","));
  size_t *numbers = allocate(*count = items.count, sizeof *numbers);
  for (size_t i = 0; i < items.count; i++) numbers[i] = count_in(items.at[i], "--shared", UINT16_MAX);
  return numbers;
}

static char *view_of(adjit_map *map, adjit_map_view view, size_t *size) {
  void *bytes = NULL;
  check(adjit_map_show(map, view, &bytes, size));
  char *copy = memcpy(allocate(*size, 1), bytes, *size);
  adjit_free(bytes);
  return copy;
}

// The report has lines of "name: value". A value that starts with a count, as "12 bytes" does, becomes that.
static void print_json_report(char *report) {
  json_open("report", '{');
  for (char *line = strsep(&report, "\n"); line; line = strsep(&report, "\n")) {
    char *value = strstr(line, ": ");
    if (!value) continue;
    *value = '\0';
    value += 2;
    const char *unit = value + strspn(value, "0123456789");
    if (unit > value && (!*unit || strcmp(unit, " bytes") == 0))
      json_count(line, strtoull(value, NULL, 10));
    else
      json_string(line, value);
  }
  json_close('}');
}

static void compile_for_gpu(compile_job *job, const char *target) {
  forbid(job->line, "--format", "is for the host; a GPU's output is its code object, or PTX");
  forbid(job->line, "--name", "is for the host; a GPU's kernel is adjit_kernel");
  size_t count = 0, code_size = 0, size = 0;
  const size_t *shared = shared_parameters(job->line, &count);
  load(job);
  static adjit_map *map; // it lasts until the command ends
  check(adjit_map_compile(job->program, job->function, job->spec, target, shared, count, job->options, &map));
  const char *code = view_of(map, ADJIT_MAP_CODE, &code_size);
  char *report = view_of(map, ADJIT_MAP_REPORT, &size);
  const char *listing =
      option_value(job->line, "--disassemble") ? view_of(map, ADJIT_MAP_DISASSEMBLY, &size) : NULL;
  for (size_t i = 0; i < job->outputs.count; i++) write_file(job->outputs.at[i], code, code_size);
  if (json_wanted()) {
    print_json_report(report);
    if (listing) json_string("disassembly", listing);
  } else {
    fprintf(goes_to_standard_output(job->outputs) ? stderr : stdout, "%s%s%s", report, listing ? "\n" : "",
            listing ? listing : "");
  }
}

static int compile(const command_line *line) {
  compile_job job = {line, line->words.at[1], line->words.at[2], .outputs = option_values(line, "-o")};
  if (goes_to_standard_output(job.outputs)) forbid(line, "--json", "needs standard output, so -o can't be -");
  const char *target = option_value(line, "--target");
  if (target && strcmp(target, "cpu") != 0)
    compile_for_gpu(&job, target);
  else
    compile_for_host(&job);
  return EXIT_SUCCESS;
}

const subcommand compile_command = {
    .name = "compile",
    .operands = "FILE FUNCTION SPEC",
    .least = 3,
    .most = 3,
    .summary = "write a derivative as IR, an object, a header or GPU code",
    .details =
        "For the host, writes the derivative as LLVM IR, or as an object file for this machine's CPU and "
        "its\n"
        "header, which need no adjit to link or run. For a GPU, writes a kernel that applies it to many\n"
        "items, as an AMD code object or as PTX, and reports its registers and scratch.\n\n" SPEC_HELP,
    .examples =
        "  adjit compile cube.c cube 'Reverse, Active, Active' -o d_cube.o -o d_cube.h\n"
        "  adjit compile loss.c loss 'Reverse, Duplicated, Const, Active' --target gfx90a --shared 0 -o "
        "loss.hsaco\n"
        "  adjit compile cube.c cube 'Forward, 4, Dual, Dual' --target sm_90 -o cube.ptx\n",
    .options = {options, derivative_options, binding_options, json_options, source_options},
    .run = compile};
