// Prints the library's remarks on a derivative, each under its line of the source.
#include "api/cli/common/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const topics[] = {
    [ADJIT_TOPIC_ACTIVE] = "active",    [ADJIT_TOPIC_CONSTANT] = "constant",     [ADJIT_TOPIC_LOOP] = "loop",
    [ADJIT_TOPIC_TAPE] = "tape",        [ADJIT_TOPIC_RECOMPUTED] = "recomputed", [ADJIT_TOPIC_TIE] = "tie",
    [ADJIT_TOPIC_SHORTCUT] = "shortcut"};

enum { FLOATS = 1 << ADJIT_KIND_FLOAT | 1 << ADJIT_KIND_DOUBLE | 1 << ADJIT_KIND_LONG_DOUBLE };

static const char *activity_of(const adjit_type *type) {
  if (type->kind == ADJIT_KIND_VOID) return "None";
  if (type->kind == ADJIT_KIND_POINTER)
    return type->holds & (FLOATS | 1 << ADJIT_KIND_POINTER) ? "Duplicated" : "Const";
  const bool has_floats = type->kind == ADJIT_KIND_OTHER
                              ? strstr(type->text, "float") || strstr(type->text, "double")
                              : (1 << type->kind) & FLOATS;
  return has_floats ? "Active" : "Const";
}

static const char *gradient_spec(const adjit_signature *signature) {
  const char *spec = "Reverse";
  for (size_t i = 0; i < adjit_signature_count(signature); i++)
    spec = text_of("%s, %s", spec, activity_of(adjit_signature_parameter(signature, i)));
  return text_of("%s, %s", spec, activity_of(adjit_signature_result(signature)));
}

static const char *from_here(const char *path) {
  char here[4096];
  const size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
  return length && strncmp(path, here, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

// "" if the file isn't at hand, as with IR from another machine.
static const char *source_of(const char *path) {
  struct stat facts;
  size_t size = 0;
  return stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && access(path, R_OK) == 0 ? read_file(path, &size)
                                                                                      : "";
}

static void print_line(const adjit_remark *r, const char *source) {
  if (!r->line) {
    puts("\nat no known line (IR has lines if it was compiled with -g):");
    return;
  }
  for (unsigned line = 1; line < r->line && *source; source++) line += *source == '\n';
  source += strspn(source, " \t");
  const int length = (int)strcspn(source, "\r\n");
  printf("\n%s:%u:%s%.*s\n", from_here(r->file), r->line, length ? " " : "", length, source);
}

static void print_text(const adjit_remark *remarks, size_t count) {
  const char *source = "";
  bool has_tape = false;
  for (const adjit_remark *r = remarks; r < remarks + count; r++) {
    const bool new_file = r == remarks || strcmp(r->file, r[-1].file) != 0;
    if (new_file) source = source_of(r->file);
    if (new_file || r->line != r[-1].line) print_line(r, source);
    const char *size = r->bytes ? text_of("%zu byte%s for ", r->bytes, r->bytes == 1 ? "" : "s") : "";
    printf("  %-11s %s%s\n", topics[r->topic], size, r->text);
    has_tape |= r->topic == ADJIT_TOPIC_TAPE;
  }
  if (!has_tape) puts("\nNothing goes on the tape.");
}

static void print_json(const adjit_remark *remarks, size_t count) {
  json_open("remarks", '[');
  for (const adjit_remark *r = remarks; r < remarks + count; r++) {
    json_open(NULL, '{');
    json_string("file", from_here(r->file));
    json_count("line", r->line);
    json_string("topic", topics[r->topic]);
    json_count("bytes", r->bytes);
    json_string("text", r->text);
    json_close('}');
  }
  json_close(']');
}

static int explain(const command_line *line) {
  const char *function = line->words.at[1];
  adjit_program *program = load_program(line, line->words.at, 1);
  const char *spec = line->words.count > 2 ? line->words.at[2] : gradient_spec(describe(program, function));
  adjit_remark *remarks = NULL;
  size_t count = 0;
  check(
      adjit_explain(program, function, spec, read_bound_options(line, program, function), &remarks, &count));
  if (json_wanted()) {
    json_string("spec", spec);
    print_json(remarks, count);
  } else {
    printf("%s: %s\n", function, spec);
    print_text(remarks, count);
  }
  adjit_free(remarks);
  return EXIT_SUCCESS;
}

const subcommand explain_command = {
    .name = "explain",
    .operands = "FILE FUNCTION [SPEC]",
    .least = 2,
    .most = 3,
    .summary = "show what is active, and what the tape holds and why",
    .details =
        "Shows, by source line, which operations have a derivative, how each loop is replayed, what the\n"
        "tape holds and why, and what is recomputed instead. Without a SPEC it explains the gradient\n"
        "with respect to all that holds floating-point numbers. Nothing is run.\n\n" SPEC_HELP,
    .examples = "  adjit explain norm.c norm\n"
                "  adjit explain norm.c norm 'ReverseSplit, Const, Duplicated, Active' --inputs-unchanged\n",
    .options = {derivative_options, binding_options, json_options, source_options},
    .run = explain};
