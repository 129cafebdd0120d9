// A function's arguments as a command line gives them, their companions, and its result.
#ifndef API_CLI_COMMON_NUMBERS_H
#define API_CLI_COMMON_NUMBERS_H

#include "api/cli/common/cli.h"

// numbers.c

typedef struct {
  adjit_kind kind; // of an element
  size_t size, count;
  bool is_array;
  void *at;
} numbers;

// `position` counts from 1.
numbers numbers_zeros(numbers like, size_t position);
bool numbers_are_real(numbers);
void numbers_set(numbers, size_t index, long double value);
// With the fewest digits that read back as the same number.
void numbers_print(numbers);
void numbers_print_json(const char *key, numbers);

// arguments.c

typedef struct {
  numbers value;
  bool active, is_output;
} operand;

typedef struct {
  adjit_program *program;
  const char *function;
  size_t count;
  operand *operands; // the arguments, then the result
} invocation;

extern const option argument_options[];
#define ARGUMENT_HELP                                                                                        \
  "ARG is one for each parameter:\n"                                                                         \
  "  2.5  1,2,3  [1,2,3]        a number or an array\n"                                                      \
  "  x.npy  x.csv  x.txt  -     an array from a file or from standard input, row by row\n"                   \
  "  x.csv:price  x.csv:2,4-    some of its columns, by name or from 1\n"                                    \
  "  header:x.csv               a file whose first row of numbers is a header; noheader: if it is data\n"    \
  "  zeros:100                  an array for the function to write\n"                                        \
  "  const:ARG                  data, with no derivative\n"                                                  \
  "  f32:ARG                    an array whose type the code leaves in doubt: f32 f64 f80 i8 i16 i32 i64\n"

// From the words FILE FUNCTION ARG... It quits unless the function has an output.
invocation invocation_read(const command_line *);
const char *invocation_spec(const invocation *, const char *mode);
// The function's own, as adjit_call takes them.
void **invocation_arguments(const invocation *);

#endif
