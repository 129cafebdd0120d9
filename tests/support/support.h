// What the tests of the public API share. The handles that these functions return last until the test ends.
#ifndef TESTS_SUPPORT_SUPPORT_H
#define TESTS_SUPPORT_SUPPORT_H

#include <adjit.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

// Defines a test and adds it to the program. A test program's argument, such as '*tape*', selects by name.
#define TEST(name)                                                                                           \
  static void name(void **state);                                                                            \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); }                       \
  static void name(void **state __attribute__((unused)))
void add_test(const char *name, void (*test)(void **));

#define COUNT(array) (sizeof(array) / sizeof *(array))
// Source code as a string. The usual C headers are included for it.
#define SOURCE(...) #__VA_ARGS__
// An entry, cast to `result (*)(parameters...)`.
#define ENTRY(derivative, part, result, ...) ((result (*)(__VA_ARGS__))adjit_entry(derivative, part))
#define WHOLE(derivative, result, ...) ENTRY(derivative, ADJIT_WHOLE, result, __VA_ARGS__)
// For adjit_call: the list, and the address of a temporary that holds a value.
#define ARGUMENTS(...) ((void *[]){__VA_ARGS__})
#define POINTER(value) ((void *)&(const void *){value})
#define VALUE(type, value) (&(type){value})

#define assert_ok(status) check_status(status, ADJIT_OK, "", __FILE__, __LINE__)
// The message must contain `words`.
#define assert_fails(status, wanted, words) check_status(status, wanted, words, __FILE__, __LINE__)
#define assert_contains(text, words) check_contains(text, words, __FILE__, __LINE__)
#define assert_within(got, wanted, tolerance) check_close(got, wanted, tolerance, __FILE__, __LINE__)
#define assert_close(got, wanted) assert_within(got, wanted, 1e-12)
void check_status(adjit_status got, adjit_status wanted, const char *words, const char *file, int line);
void check_contains(const char *text, const char *words, const char *file, int line);
void check_close(long double got, long double wanted, double tolerance, const char *file, int line);

// A flag for clang, with which a host can load this build's library.
#ifdef ADJIT_SANITIZE
#define HOST_FLAG "-fsanitize=address,undefined"
#else
#define HOST_FLAG "-O0"
#endif

// Each text ends with a null byte that its size doesn't count.
typedef struct {
  int status; // as a shell reports it
  char *output, *errors;
  size_t output_size;
} outcome;
outcome run(const char *const *command, const char *input);
// The path of a new file.
const char *file_holding(const char *name, const void *bytes, size_t size);
const char *source_file(const char *name, const char *text);
// Bitcode from clang. `flags` has spaces between the flags.
outcome bitcode_of(const char *source, const char *flags);

adjit_program *empty_program(void);
void add_c(adjit_program *, const char *source, const char *flags);
adjit_status add_text(adjit_program *, const char *ir);
adjit_program *program_with(const char *source, const char *flags);
adjit_program *program_of(const char *source); // C at -O2
adjit_program *program_of_ir(const char *ir);
adjit_options *new_options(void);
adjit_options *without(const char *optimisations);
adjit_options *limited_to(size_t tape_bytes);
adjit_tape *new_tape(void);
adjit_derivative *compile(adjit_program *, const char *function, const char *spec);
adjit_derivative *compile_with(adjit_program *, const char *function, const char *spec,
                               const adjit_options *);
adjit_derivative *differentiate(const adjit_derivative *, const char *spec);
adjit_status try_compile(adjit_program *, const char *function, const char *spec);
adjit_array_function *array_function(adjit_program *, const char *function, size_t input, size_t output);
// For "Reverse, Active, Active".
double slope_at(const adjit_derivative *, double x);
void *variable(adjit_program *, const char *name);
void *zeros(size_t count, size_t size);
const char *format(const char *, ...) __attribute__((format(printf, 1, 2)));
size_t occurrences(const char *text, const char *words);
// Runs `work` on each of `count` arguments of `size` bytes, all at once. It must not assert.
void on_threads(void *(*work)(void *), void *arguments, size_t count, size_t size);

// Destroys one of those handles early.
void destroy_now(void *handle);
int destroy_all(void **state);

#endif
