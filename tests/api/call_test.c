// adjit_call, and entries that are redirected.
#include "tests/support/support.h"

#include <complex.h>
#include <stdatomic.h>

static void call(adjit_program *program, const char *function, void *result, void **arguments) {
  assert_ok(adjit_call(compile(program, function, "Primal"), ADJIT_WHOLE, result, arguments));
}

TEST(every_scalar_type_passes_in_registers_and_on_the_stack) {
  adjit_program *program = program_of(SOURCE(long double f(
      signed char a, unsigned char b, short c, unsigned short d, _Bool e, int g, long h, const int *p,
      float x, double y, long double z) { return (a + b + c + d + e + g + h + *p) + z + x + y; }));
  long double sum = 0;
  call(program, "f", &sum,
       ARGUMENTS(VALUE(signed char, -1), VALUE(unsigned char, 200), VALUE(short, -300),
                 VALUE(unsigned short, 60000), VALUE(bool, true), VALUE(int, -7), VALUE(long, 1L << 40),
                 POINTER(VALUE(int, 3)), VALUE(float, 0.5F), VALUE(double, 0.25),
                 VALUE(long double, 0x1p-20L)));
  assert_true(sum == 59896 + (1L << 40) + 0.75L + 0x1p-20L);
}

TEST(exactly_the_results_size_is_written) {
  adjit_program *program = program_of("signed char f(void) { return -2; } float g(void) { return 1.5f; }");
  signed char bytes[] = {7, 7};
  float floats[] = {7, 7};
  call(program, "f", bytes, NULL);
  call(program, "g", floats, NULL);
  call(program, "g", NULL, NULL);
  assert_true(bytes[0] == -2 && bytes[1] == 7 && floats[0] == 1.5F && floats[1] == 7);
}

TEST(small_structs_come_back_from_their_registers) {
  adjit_program *program = program_of(SOURCE(
      typedef struct {
        int n;
        double x;
      } mixed;
      mixed m(void) { return (mixed){-3, 2.5}; } typedef struct { float x[3]; } triple; triple t(triple a) {
        return (triple){{a.x[2], a.x[1], a.x[0]}};
      } long double _Complex c(void) { return __builtin_complex(1.5L, -2.0L); }));
  struct {
    int n;
    double x;
  } mixed;
  call(program, "m", &mixed, NULL);
  assert_true(mixed.n == -3 && mixed.x == 2.5);
  float in[] = {1, 2, 3};
  float out[4] = {0};
  call(program, "t", out, ARGUMENTS(in, in + 2));
  assert_true(out[0] == 3 && out[1] == 2 && out[2] == 1);
  long double complex z = 0;
  call(program, "c", &z, NULL);
  assert_true(creall(z) == 1.5L && cimagl(z) == -2);
}

TEST(an_aggregate_value_passes_as_its_scalars) {
  adjit_program *program = program_of_ir(
      "define {float, float} @f({i32, [2 x float]} %s) {\n %a = extractvalue {i32, [2 x float]} %s, 1, 1\n"
      " %n = extractvalue {i32, [2 x float]} %s, 0\n %b = sitofp i32 %n to float\n"
      " %r = insertvalue {float, float} poison, float %a, 0\n %t = insertvalue {float, float} %r, float %b, "
      "1\n"
      " ret {float, float} %t\n}");
  struct {
    int n;
    float x[2];
  } in = {4, {5, 6}};
  float out[2] = {0};
  call(program, "f", out, ARGUMENTS(&in));
  assert_true(out[0] == 6 && out[1] == 4);
}

TEST(wide_integers_other_floats_and_vectors_pass_both_ways) {
  adjit_program *program = program_of("typedef double v __attribute__((vector_size(16)));"
                                      "v swap(v a) { return (v){a[1], a[0]}; }"
                                      "_Float16 half(_Float16 a, _Float16 b) { return a + b; }"
                                      "__float128 quad(__float128 a) { return -a; }");
  assert_ok(add_text(program, "define i128 @wide(i64 %a, i128 %b, i7 %c) { %d = zext i7 %c to i128\n"
                              "%e = add i128 %b, %d\n ret i128 %e }\n"
                              "define <32 x double> @long(<32 x double> %a) {\n"
                              "%b = fadd <32 x double> %a, %a\n ret <32 x double> %b }"));
  double pair[2], many[33] = {[32] = 5};
  call(program, "swap", pair, ARGUMENTS((double[]){5, 2}));
  assert_true(pair[0] == 2 && pair[1] == 5);
  call(program, "long", many + 1, ARGUMENTS(many + 1));
  assert_true(many[32] == 10);
  uint16_t half = 0;
  call(program, "half", &half, ARGUMENTS(VALUE(uint16_t, 0x3c00), VALUE(uint16_t, 0x4000)));
  assert_int_equal(half, 0x4200); // 1 + 2
  __float128 quad = 0;
  call(program, "quad", &quad, ARGUMENTS(VALUE(__float128, 3)));
  assert_true(quad == -3);
  __int128 wide = (__int128)1 << 100;
  call(program, "wide", &wide, ARGUMENTS(VALUE(long, 1), &wide, VALUE(char, 9)));
  assert_true(wide == ((__int128)1 << 100) + 9);
}

TEST(large_structs_pass_by_value_and_come_back) {
  adjit_program *program = program_of("typedef struct { double x[3]; } s;"
                                      "s twice(s a) { for (int i = 0; i < 3; i++) a.x[i] *= 2; return a; }");
  assert_ok(add_text(program, "define {i8, [4 x double], i32} @mark({i8, [4 x double], i32} %a) {\n"
                              "%b = insertvalue {i8, [4 x double], i32} %a, double 9.0, 1, 3\n"
                              "ret {i8, [4 x double], i32} %b }"));
  double in[] = {1, 2, 3}, out[3] = {0};
  call(program, "twice", NULL, ARGUMENTS(POINTER(out), POINTER(in)));
  assert_true(out[2] == 6 && in[2] == 3);
  struct {
    char c;
    double x[4];
    int n;
  } given = {1, {2, 3, 4, 5}, 6}, got = {0};
  call(program, "mark", &got, ARGUMENTS(&given));
  assert_true(got.c == 1 && got.x[2] == 4 && got.x[3] == 9 && got.n == 6);
}

TEST(a_missing_part_or_argument_is_an_error) {
  adjit_program *program = program_of("double f(double x) { return x; }");
  adjit_derivative *whole = compile(program, "f", "Primal");
  assert_null(adjit_entry(whole, ADJIT_RECORD));
  assert_null(adjit_entry(compile(program, "f", "ReverseSplit, Active, Active"), ADJIT_WHOLE));
  assert_fails(adjit_call(whole, ADJIT_REPLAY, NULL, NULL), ADJIT_INVALID_ARGUMENT, "only ADJIT_WHOLE");
  assert_fails(adjit_call(whole, ADJIT_WHOLE, NULL, NULL), ADJIT_INVALID_ARGUMENT, "NULL");
  assert_fails(adjit_call(whole, ADJIT_WHOLE, NULL, ARGUMENTS(NULL)), ADJIT_INVALID_ARGUMENT, "NULL");
}

static const char powers[] =
    "double square(double x) { return x * x; } double cube(double x) { return x * x * x; }"
    "float single(float x) { return x; }";
typedef double slope_entry(double x, double *dx, const double *seed);

static double slope_through(slope_entry *entry, double x) {
  double dx = 0;
  entry(x, &dx, VALUE(double, 1));
  return dx;
}

TEST(a_redirected_entry_keeps_its_address_and_outlives_its_target) {
  adjit_derivative *from = compile(program_of(powers), "square", "Reverse, Active, Active");
  adjit_program *other = program_of(powers);
  adjit_derivative *to = compile(other, "cube", "reverse, 1, active, active");
  slope_entry *entry = (slope_entry *)adjit_entry(from, ADJIT_WHOLE);
  assert_close(slope_through(entry, 5), 10);
  assert_ok(adjit_redirect(from, to));
  destroy_now(to);
  destroy_now(other);
  assert_true(entry == (slope_entry *)adjit_entry(from, ADJIT_WHOLE));
  assert_close(slope_through(entry, 5), 75);
  double dx = 0;
  assert_ok(adjit_call(from, ADJIT_WHOLE, NULL,
                       ARGUMENTS(VALUE(double, 2), POINTER(&dx), POINTER(VALUE(double, 1)))));
  assert_close(dx, 12);
}

TEST(a_redirection_to_another_mode_width_or_signature_is_refused) {
  adjit_program *program = program_of(powers);
  adjit_derivative *from = compile(program, "square", "Reverse, Active, Active");
  static const char *const others[][2] = {{"cube", "Reverse, 2, Active, Active"},
                                          {"cube", "Forward, Dual, Dual"},
                                          {"cube", "Reverse, Active, ActiveOnly"},
                                          {"single", "Reverse, Active, Active"}};
  for (size_t i = 0; i < COUNT(others); i++)
    assert_fails(adjit_redirect(from, compile(program, others[i][0], others[i][1])), ADJIT_INVALID_ARGUMENT,
                 "same");
  assert_close(slope_through((slope_entry *)adjit_entry(from, ADJIT_WHOLE), 5), 10);
}

TEST(a_tape_is_replayed_by_the_code_that_recorded_it) {
  adjit_program *program = program_of(powers);
  adjit_derivative *from = compile(program, "square", "ReverseSplit, Active, Active");
  adjit_tape *tapes[] = {new_tape(), new_tape()};
  double slopes[2] = {0};
  double seed = 1;
  double (*record)(double, double *, double *, adjit_tape *) =
      ENTRY(from, ADJIT_RECORD, double, double, double *, double *, adjit_tape *);
  record(5, &slopes[0], &seed, tapes[0]);
  assert_ok(adjit_redirect(from, compile(program, "cube", "ReverseSplit, Active, Active")));
  record(5, &slopes[1], &seed, tapes[1]);
  for (size_t i = 0; i < 2; i++)
    ENTRY(from, ADJIT_REPLAY, void, double, double *, double *, adjit_tape *)(5, &slopes[i], &seed, tapes[i]);
  assert_ok(adjit_take_status());
  assert_close(slopes[0], 10);
  assert_close(slopes[1], 75);
}

typedef struct {
  adjit_derivative *live, **targets; // a thread without targets calls
  atomic_int *callers;
  int faults;
} role;

static void *call_or_redirect(void *argument) {
  role *r = argument;
  slope_entry *entry = (slope_entry *)adjit_entry(r->live, ADJIT_WHOLE);
  for (size_t i = 0; r->targets && *r->callers; i++)
    r->faults += adjit_redirect(r->live, r->targets[i % 2]) != ADJIT_OK;
  if (r->targets) return NULL;
  for (int i = 0; i < 200000; i++) {
    double slope = slope_through(entry, 5);
    r->faults += slope != 10 && slope != 75;
  }
  --*r->callers;
  return NULL;
}

TEST(calls_during_redirections_get_one_function_or_the_other) {
  adjit_program *program = program_of(powers);
  adjit_derivative *live = compile(program, "square", "Reverse, Active, Active");
  adjit_derivative *targets[] = {compile(program, "cube", "Reverse, Active, Active"),
                                 compile(program, "square", "Reverse, Active, Active")};
  atomic_int callers = 2;
  role roles[] = {{live, targets, &callers, 0}, {live, NULL, &callers, 0}, {live, NULL, &callers, 0}};
  on_threads(call_or_redirect, roles, COUNT(roles), sizeof *roles);
  for (size_t i = 0; i < COUNT(roles); i++) assert_int_equal(roles[i].faults, 0);
}
