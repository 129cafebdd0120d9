// What the subcommands share. The command uses only the public API, and ends at its first error.
//
// A subcommand is one file that defines a `subcommand`, and one item of SUBCOMMANDS.
#ifndef API_CLI_COMMON_CLI_H
#define API_CLI_COMMON_CLI_H

#include <adjit.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// support.c

enum { EXIT_USAGE = 2, EXIT_REFUSED, EXIT_MISMATCH, EXIT_NO_DEVICE };

_Noreturn void quit(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Quits with the library's message after a failure.
void check(adjit_status);

// These give memory that lasts until the command ends. `allocate` zeroes it, and adds a spare element.
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
// A zero follows the bytes. "-" is standard input.
char *read_file(const char *path, size_t *size);

typedef struct {
  const char **at; // ends with a null
  size_t count;
} word_list;
void append(word_list *, const char *word);

// What follows the last dot of the file's name, with the dot, or "".
const char *suffix_of(const char *path);
// Replaces a file whole or not at all. "-" is standard output.
void write_file(const char *path, const void *bytes, size_t size);
// A folder that is removed when the command ends, if not before.
const char *scratch_folder(void);
void remove_scratch_folder(void);

// options.c

typedef struct {
  const char *name;  // "--target" or "-o"
  const char *value; // what the help calls it, or null if the option takes none
  const char *help;
} option;

typedef struct {
  word_list words;      // all that isn't an option
  size_t before_dashes; // how many of those came before "--"
  word_list names, values;
} command_line;

enum { MOST_OPTION_LISTS = 6 };

typedef struct {
  const char *name;
  const char *operands; // as in "FILE FUNCTION ARG..."
  size_t least, most;   // how many of them
  const char *summary;  // one line
  const char *details, *examples;
  const option *options[MOST_OPTION_LISTS]; // each list ends with a null name
  int (*run)(const command_line *);         // returns the exit status
} subcommand;

// Each item stands for NAME_command in NAME.c.
#define SUBCOMMANDS(X) X(eval) X(check) X(explain) X(compile) X(devices) X(bitcode) X(run) X(lower)
#define DECLARE_SUBCOMMAND(name) extern const subcommand name##_command;
SUBCOMMANDS(DECLARE_SUBCOMMAND)

// Answers --help itself, and exits.
command_line command_line_parse(const subcommand *, char **words);
// The value given last, "" for an option that takes none, or null if it wasn't given.
const char *option_value(const command_line *, const char *name);
word_list option_values(const command_line *, const char *name);
// A whole number of at most `most`. `what` takes it, and is named in the message if it is none.
size_t count_in(const char *text, const char *what, size_t most);

// json.c. `key` is null within an array.

extern const option json_options[];
// main.c opens and closes the outermost object.
void json_start(void);
void json_finish(void);
bool json_wanted(void);
void json_open(const char *key, char bracket);
void json_close(char bracket);
void json_literal(const char *key, const char *literal);
void json_string(const char *key, const char *string);
void json_count(const char *key, size_t count);

// derivative.c

#define SPEC_HELP                                                                                            \
  "SPEC is 'MODE, [WIDTH,] an activity for each parameter, the result's activity'.\n"                        \
  "  Reverse, ReverseSplit   Const, Active for a value, Duplicated for a pointer\n"                          \
  "  Forward, ForwardSplit   Const, Dual\n"                                                                  \
  "A void result is None.\n"

extern const option derivative_options[], binding_options[];
adjit_options *read_derivative_options(const command_line *);
// The same, with `binding_options` too.
const adjit_options *read_bound_options(const command_line *, adjit_program *, const char *function);
// It lasts until the next call.
const adjit_signature *describe(adjit_program *, const char *function);

// source.c

extern const option source_options[];
// The IR of one file, compiled with those of `source_options` that were given.
char *read_ir(const command_line *, const char *path, size_t *size);
// The path of a shared library, in the scratch folder, with the runtime that this IR of a file needs; or
// null.
const char *link_runtime(const char *path, const char *ir, size_t size);
// A program of these files and of those that `source_options` name. It lasts until the command ends.
adjit_program *load_program(const command_line *, const char *const *paths, size_t count);
// Whether flang made the last of those files.
bool loaded_fortran(void);

// guard.c

// Zeroed memory that ends at a fence. Touching the fence ends the command with a message that names the
// argument at `position`.
void *allocate_guarded(size_t bytes, size_t position);
// Turns the function's crashes into messages.
void report_crashes(void);

#endif
