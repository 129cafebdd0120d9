// Calls whose addresses break the calling convention fail with a status, and those that only look so are
// right.
#include "tests/support/support.h"

#define RESULT(derivative, ...) (adjit_call(derivative, ADJIT_WHOLE, NULL, ARGUMENTS(__VA_ARGS__)))
#define assert_rejected(status, words) assert_fails(status, ADJIT_INVALID_ARGUMENT, words)
#define assert_aliased(status) assert_fails(status, ADJIT_NOT_DIFFERENTIABLE, "a variable held")

static const char *const array_and_data[] = {"Reverse, Const, Duplicated, Const, Active",
                                             "Forward, Const, Dual, Const, Dual",
                                             "Reverse, 3, Const, Duplicated, Const, Active"};

// Of `double f(long n, double *x, double *data)`.
static adjit_status try_call(adjit_derivative *d, long n, void *x, void *dx, void *data) {
  return RESULT(d, &n, POINTER(x), POINTER(dx), POINTER(data), POINTER(((double[]){1, 1, 1})));
}

static adjit_program *scaling(void) {
  return program_of(SOURCE(double f(long n, double *x, const double *data) {
    double sum = 0;
    for (long i = 0; i < n; i++) x[i] *= x[i], sum += x[i] * data[i];
    return sum;
  }));
}

TEST(const_memory_that_is_also_active_and_written_is_rejected_before_any_effect) {
  adjit_program *program = scaling();
  for (size_t i = 0; i < COUNT(array_and_data); i++) {
    double x = 2, dx[3] = {0};
    assert_rejected(try_call(compile(program, "f", array_and_data[i]), 1, &x, dx, &x), "parameters 2 and 3");
    assert_close(x, 2);
  }
}

TEST(active_memory_may_not_be_overwritten_through_a_const_pointer) {
  adjit_program *program = program_of(SOURCE(double f(long n, const double *x, double *data) {
    memset(data, 0, n * sizeof *data);
    return x[0];
  }));
  double x = 2, dx = 0;
  assert_rejected(try_call(compile(program, "f", array_and_data[0]), 1, &x, &dx, &x), "only one of them");
}

TEST(memory_that_is_only_read_may_be_both_active_and_const) {
  adjit_program *program = program_of("double f(long n, const double *x, const double *data) {"
                                      "  return x[n - 1] * data[0]; }");
  double x = 3, dx = 0;
  assert_ok(try_call(compile(program, "f", array_and_data[0]), 1, &x, &dx, &x));
  assert_close(dx, 3);
}

TEST(a_struct_may_be_passed_twice_for_different_members) {
  adjit_program *program = program_of("struct s { double state, rate; };"
                                      "double f(long n, struct s *a, const struct s *b) {"
                                      "  return a->state *= b->rate; }");
  double s[] = {2, 5}, ds[2] = {0};
  assert_ok(try_call(compile(program, "f", array_and_data[0]), 1, s, ds, s));
  assert_close(ds[0], 5);
}

TEST(empty_and_unused_arrays_may_have_any_address) {
  double x = 2, dx = 0;
  adjit_derivative *d = compile(scaling(), "f", array_and_data[0]);
  assert_ok(try_call(d, 0, &x, &x, &x));
  assert_ok(try_call(d, 0, NULL, NULL, NULL));
  adjit_program *optional = program_of(SOURCE(double f(const int *weighted, double *x, const double *weight) {
    *x *= 3;
    return *weighted ? *x * *weight : *x;
  }));
  d = compile(optional, "f", array_and_data[0]);
  assert_ok(try_call(d, (long)&(int){0}, &x, &dx, &x));
  assert_close(dx, 3);
  assert_rejected(try_call(d, (long)&(int){1}, &x, &dx, &x), "the same memory");
}

TEST(arrays_that_are_left_out_may_be_null_though_only_the_run_shows_that_they_are_unused) {
  adjit_program *program =
      program_of(SOURCE(int weighted; double f(double *x, double *weight, double *total) {
        while (*x > 4) *x /= 2;
        if (weighted) *total += *weight *= *x;
        return *x * *x;
      }));
  double x = 12, dx = 0;
  assert_ok(RESULT(compile(program, "f", "Reverse, Duplicated, Duplicated, Const, Active"), POINTER(&x),
                   POINTER(&dx), POINTER(NULL), POINTER(NULL), POINTER(NULL), POINTER(&(double){1})));
  assert_close(dx, 1.5);
}

TEST(active_values_may_not_pass_between_two_const_pointers) {
  adjit_program *program = program_of(SOURCE(double f(double x, double *out, const double *in) {
    *out = x * x;
    return *in * x;
  }));
  adjit_derivative *d = compile(program, "f", "Reverse, Active, Const, Const, Active");
  double x = 2, dx = 0, work[2] = {0, 7}, seed = 1;
  assert_rejected(RESULT(d, &x, POINTER(&dx), POINTER(work), POINTER(work), POINTER(&seed)),
                  "same Const memory");
  assert_ok(RESULT(d, &x, POINTER(&dx), POINTER(work), POINTER(work + 1), POINTER(&seed)));
  assert_close(dx, 7);
}

TEST(active_values_may_not_pass_between_a_const_pointer_and_a_variable) {
  adjit_program *program = program_of("double kept[2];"
                                      "double f(long n, const double *x, double *data) {"
                                      "  *data = *x * *x; return kept[1] * *x; }");
  double x = 2, dx = 0, *kept = variable(program, "kept");
  assert_fails(try_call(compile(program, "f", array_and_data[0]), 1, &x, &dx, kept + 1),
               ADJIT_NOT_DIFFERENTIABLE, "'kept'");
}

TEST(a_companion_may_be_neither_null_nor_primal_memory) {
  adjit_program *program = scaling();
  for (size_t i = 0; i < COUNT(array_and_data); i++) {
    adjit_derivative *d = compile(program, "f", array_and_data[i]);
    double x = 2, dx[3] = {0}, data = 3;
    assert_rejected(try_call(d, 1, &x, NULL, &data), "parameter 2 is NULL");
    assert_rejected(try_call(d, 1, &x, &x, &data), "is the memory of parameter 2");
    assert_rejected(try_call(d, 1, &x, &data, &data), "is the memory of parameter 3");
    assert_rejected(RESULT(d, VALUE(long, 1), POINTER(&x), POINTER(dx), POINTER(&data), POINTER(NULL)),
                    "the result is NULL");
  }
}

TEST(a_direction_may_be_the_point_itself) {
  adjit_derivative *d =
      compile(program_of("double f(const double *x) { return *x * *x; }"), "f", "Forward, Dual, Dual");
  double x = 3, slope = 0;
  assert_ok(RESULT(d, POINTER(&x), POINTER(&x), POINTER(&slope)));
  assert_close(slope, 18);
}

TEST(written_arrays_share_both_memory_and_shadow_or_neither) {
  adjit_program *program =
      program_of("void f(const double *x, double *y) { y[0] = x[0] * x[0]; y[1] = x[0]; }");
  adjit_derivative *d = compile(program, "f", "Forward, Dual, Dual, None");
  double x[] = {3, 0}, y[2], dx[] = {1, 0}, dy[2];
  assert_rejected(RESULT(d, POINTER(x), POINTER(dx), POINTER(x), POINTER(dy)), "both or neither");
  assert_rejected(RESULT(d, POINTER(x), POINTER(dx), POINTER(y), POINTER(dx)), "both or neither");
  assert_ok(RESULT(d, POINTER(x), POINTER(dx), POINTER(x), POINTER(dx)));
  assert_close(dx[1], 6);
}

enum { LENGTH = 4, MARGIN = 8, ROOM = 2 * MARGIN + LENGTH };

TEST(a_const_array_is_rejected_wherever_it_would_be_read_after_an_active_write) {
  static const char *const flags[] = {"-O0", "-O2"};
  for (size_t i = 0; i < COUNT(flags); i++) {
    adjit_derivative *d = compile(program_with(SOURCE(double f(int n, double *x, const double *data) {
                                                 double sum = 0;
                                                 for (int i = 0; i < n; i++) sum += x[i] = 2 * x[i] + data[i];
                                                 return sum;
                                               }),
                                               flags[i]),
                                  "f", array_and_data[0]);
    for (int shift = -LENGTH - 1; shift <= LENGTH + 1; shift++) {
      double pool[ROOM] = {0}, dx[LENGTH] = {0};
      const adjit_status status = try_call(d, LENGTH, pool + MARGIN, dx, pool + MARGIN + shift);
      if (shift < 0 && shift > -LENGTH) {
        assert_rejected(status, "parameters 2 and 3");
        continue;
      }
      assert_ok(status);
      for (int k = 0; k < LENGTH; k++) assert_close(dx[k], 2);
    }
  }
}

TEST(a_const_array_that_the_replay_reads_again_may_not_be_overwritten_in_place) {
  adjit_program *program = program_of(SOURCE(double f(long n, double *x, const double *data) {
    double sum = 0;
    for (long i = 0; i < n; i++) sum += x[i] *= data[i];
    return sum;
  }));
  double x[] = {2, 3, 4}, dx[] = {1, 1, 1};
  assert_rejected(try_call(compile(program, "f", array_and_data[0]), 2, x, dx, x + 1), "only one of them");
  assert_ok(try_call(compile(program, "f", array_and_data[1]), 2, x, dx, x + 1));
  assert_close(dx[0], 3);
  assert_close(dx[1], 4);
}

TEST(a_const_struct_may_not_lead_to_an_active_array_that_is_written) {
  adjit_program *program = program_with(SOURCE(
                                            struct view {
                                              long skipped;
                                              struct {
                                                double *at;
                                              } *inner;
                                            };
                                            double f(long n, double *x, const struct view *v) {
                                              double sum = 0;
                                              for (long i = 0; i < n; i++) x[i] *= x[i];
                                              for (long i = v->skipped; i < n; i++)
                                                sum += x[i] * v->inner->at[i];
                                              return sum;
                                            }),
                                        "-O0");
  for (size_t i = 0; i < COUNT(array_and_data); i++) {
    adjit_derivative *d = compile(program, "f", array_and_data[i]);
    double x[2 * LENGTH] = {0}, dx[3 * LENGTH] = {0}, *at = x + 2;
    struct {
      long skipped;
      double **inner;
    } view = {1, &at};
    assert_rejected(try_call(d, LENGTH, x, dx, &view), "parameters 2 and 3");
    view.skipped = 2;
    assert_ok(try_call(d, LENGTH, x, dx, &view));
    view.skipped = LENGTH, view.inner = NULL;
    assert_ok(try_call(d, LENGTH, x, dx, &view));
  }
}

TEST(a_const_table_may_not_have_the_rows_of_an_active_one_that_is_written) {
  adjit_program *program = program_of(SOURCE(double f(long n, double **x, double **data) {
    double sum = 0;
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++) x[i][j] *= x[i][j];
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++) sum += x[i][j] * data[i][j];
    return sum;
  }));
  for (size_t i = 0; i < 2; i++) {
    adjit_derivative *d = compile(program, "f", array_and_data[i]);
    double numbers[8] = {1, 2, 3, 4, 5, 6, 7, 8}, shadows[4] = {0}, *dx[] = {shadows, shadows + 2};
    double *x[] = {numbers, numbers + 4}, *same[] = {x[0], x[1]}, *between[] = {numbers + 2, numbers + 6};
    assert_rejected(try_call(d, 2, x, dx, x), "parameters 2 and 3");
    assert_rejected(try_call(d, 2, x, dx, same), "parameters 2 and 3");
    assert_ok(try_call(d, 0, NULL, NULL, NULL));
    assert_ok(try_call(d, 2, x, dx, between));
    assert_close(shadows[3], i ? 0 : 2 * 6 * 8);
  }
}

TEST(the_columns_of_one_matrix_and_arrays_side_by_side_do_not_overlap) {
  adjit_program *program = program_of(SOURCE(
      double blocks(long n, double *x, const double *data) {
        for (long i = 0; i < n; i++)
          for (long j = 0; j < n; j++) x[2 * n * i + j] *= data[2 * n * i + j];
        return x[0];
      } double guarded(long n, double *x, const double *data) {
        for (long i = 0; i < n; i++)
          if (i % 3) x[i] *= data[i - 1];
        return x[1];
      }));
  adjit_derivative *d = compile(program, "blocks", array_and_data[0]);
  double x[(2 * LENGTH * LENGTH) + 1] = {[LENGTH] = 5}, dx[2 * LENGTH * LENGTH] = {0};
  assert_rejected(try_call(d, LENGTH, x, dx, x + LENGTH - 1), "parameters 2 and 3");
  assert_rejected(try_call(d, LENGTH, x, dx, x + LENGTH + 1), "parameters 2 and 3");
  assert_ok(try_call(d, LENGTH, x, dx, x + LENGTH));
  assert_close(dx[0], 5);
  assert_ok(try_call(compile(program, "guarded", array_and_data[0]), LENGTH, x, dx, x + LENGTH));
  assert_close(dx[1], 5);
}

TEST(an_array_whose_indices_are_data_may_not_start_within_one_that_is_written) {
  adjit_program *program = program_of(SOURCE(
      struct table {
        double *begin, *end;
        int *order;
      };
      double f(long n, double *x, const struct table *t) {
        const double *begin = t->begin, *end = t->end;
        if (begin == end) return 0;
        double sum = 0;
        for (long i = 0; i < n; i++) x[i] *= x[i];
        for (long i = 0; i < n; i++) sum += x[i] * (t->order[i] < 0 ? end : begin)[t->order[i]];
        return sum;
      }));
  adjit_derivative *d = compile(program, "f", array_and_data[0]);
  double pool[] = {5, 7, 1, 1}, *x = pool + 2, dx[2] = {0};
  void *table[] = {pool, x, (int[]){0, -1}};
  assert_ok(try_call(d, 2, x, dx, (void *)table));
  assert_close(dx[1], 14);
  table[0] = x + 1, table[1] = x + 2;
  assert_rejected(try_call(d, 2, x, dx, (void *)table), "parameters 2 and 3");
}

TEST(active_arrays_that_overlap_in_part_need_shadows_that_overlap_alike) {
  adjit_program *program = program_of(
      "void f(long n, const double *x, double *y) { for (long i = 0; i < n; i++) y[i] = 2 * x[i]; }");
  adjit_derivative *d = compile(program, "f", "Forward, 2, Const, Dual, Dual, None");
  double x[2 * LENGTH] = {0}, dx[2 * LENGTH][2] = {{1, 3}}, dy[LENGTH][2] = {0};
  long n = LENGTH;
  assert_rejected(RESULT(d, &n, POINTER(x), POINTER(dx), POINTER(x + 1), POINTER(dy)), "both or neither");
  assert_rejected(RESULT(d, &n, POINTER(x), POINTER(dx), POINTER(x + LENGTH), POINTER(dx + 1)),
                  "both or neither");
  assert_rejected(RESULT(d, &n, POINTER(x), POINTER(dx), POINTER(dy[3]), POINTER(dy)),
                  "the shadow of parameter");
  assert_ok(RESULT(d, &n, POINTER(x), POINTER(dx), POINTER(x), POINTER(dy)));
  assert_close(dy[0][1], 6);
  assert_ok(RESULT(d, &n, POINTER(x), POINTER(dx), POINTER(x + 1), POINTER(dx + 1)));
  assert_close(dx[LENGTH][1], 3 * 16);
}

TEST(a_higher_order_checks_the_arguments_of_the_first) {
  adjit_derivative *d = differentiate(compile(scaling(), "f", array_and_data[0]),
                                      "Forward, Const, Dual, Dual, Const, Const, Const");
  double x = 2, v = 1, ddx = 0, data = 3, seed = 1;
  assert_rejected(RESULT(d, VALUE(long, 1), POINTER(&x), POINTER(&v), POINTER(NULL), POINTER(&ddx),
                         POINTER(&data), POINTER(&seed)),
                  "parameter 2 is NULL");
}

TEST(a_replay_with_other_shadows_is_rejected_and_keeps_the_recording) {
  adjit_derivative *d = compile(program_of("double f(const double *a, const double *b) { return *a * *b; }"),
                                "f", "ReverseSplit, Duplicated, Duplicated, Active");
  adjit_tape *tape = new_tape();
  double a = 2, b = 5, da = 0, db = 0, seed = 1;
  assert_ok(
      adjit_call(d, ADJIT_RECORD, NULL,
                 ARGUMENTS(POINTER(&a), POINTER(&da), POINTER(&b), POINTER(&db), POINTER(NULL), &tape)));
  assert_rejected(
      adjit_call(d, ADJIT_REPLAY, NULL,
                 ARGUMENTS(POINTER(&a), POINTER(&db), POINTER(&b), POINTER(&da), POINTER(&seed), &tape)),
      "shadows");
  assert_ok(
      adjit_call(d, ADJIT_REPLAY, NULL,
                 ARGUMENTS(POINTER(NULL), POINTER(&da), POINTER(NULL), POINTER(&db), POINTER(&seed), &tape)));
  assert_close(da, 5);
  assert_close(db, 2);
}

TEST(a_variable_that_points_into_an_active_argument_fails_wherever_they_meet) {
  enum { N = 4, START = 8 };
  adjit_program *program = program_of("double *held; double f(long n, const double *x, const double *data) {"
                                      "  double sum = 0;"
                                      "  for (long i = 0; i < n; i++) sum += x[i] * held[i];"
                                      "  return sum; }");
  double **held = variable(program, "held"), *pool = zeros(20, sizeof *pool), dx[N * 3] = {0};
  for (size_t i = 0; i < COUNT(array_and_data); i++) {
    adjit_derivative *d = compile(program, "f", array_and_data[i]);
    for (int shift = -N - 1; shift <= N + 1; shift++) {
      *held = pool + START + shift;
      const adjit_status status = try_call(d, N, pool + START, dx, NULL);
      if (shift > -N && shift < N)
        assert_aliased(status);
      else
        assert_ok(status);
    }
  }
}

TEST(a_variable_that_is_the_argument_fails_though_they_use_different_elements) {
  adjit_program *program = program_with(
      SOURCE(
          double *held; struct { double x, rate; } * whole;
          double array(long n, const double *x, const double *data) {
            return x[0] * held[n];
          } double member(long n, const double *x, const double *data) { return x[0] * whole->rate; }),
      "-O2");
  double x[] = {2, 5}, dx[2] = {0};
  *(double **)variable(program, "held") = *(double **)variable(program, "whole") = x;
  assert_ok(try_call(compile(program, "member", array_and_data[0]), 1, x, dx, NULL));
  assert_close(dx[0], 5);
  assert_aliased(try_call(compile(program, "array", array_and_data[0]), 1, x, dx, NULL));
}

TEST(a_variable_may_point_between_the_elements_of_an_argument) {
  adjit_program *program = program_of("double *held; double f(long n, const double *x, const double *data) {"
                                      "  double sum = 0;"
                                      "  for (long i = 0; i < n; i++) sum += x[3 * i] * held[3 * i];"
                                      "  return sum; }");
  adjit_derivative *d = compile(program, "f", array_and_data[0]);
  double x[9] = {1, 2, 3, 4, 5, 6}, dx[9] = {0}, **held = variable(program, "held");
  *held = x + 2;
  assert_ok(try_call(d, 2, x, dx, NULL));
  assert_close(dx[3], 6);
  *held = x + 3;
  assert_aliased(try_call(d, 2, x, dx, NULL));
}

TEST(such_a_pointer_is_followed_through_memory_and_into_callees) {
  adjit_program *program = program_of("struct node { struct node *next; double *at; } *list;"
                                      "static double product(const struct node *n) {"
                                      "  return n ? sin(product(n->next)) * *n->at : 1; }"
                                      "double f(long n, const double *x, const double *data) {"
                                      "  return *x * product(list); }");
  adjit_derivative *d = compile(program, "f", array_and_data[0]);
  double x = 2, dx = 0, other = 3;
  void *last[] = {NULL, &other}, *first[] = {(void *)last, &other};
  *(void **)variable(program, "list") = (void *)first;
  assert_ok(try_call(d, 1, &x, &dx, NULL));
  assert_close(dx, 3 * sin(3 * sin(1)));
  last[1] = &x;
  assert_aliased(try_call(d, 1, &x, &dx, NULL));
}

TEST(a_variable_may_be_set_to_the_argument_within_the_call_but_not_kept_for_the_next) {
  adjit_program *program =
      program_of("double *volatile held; double f(long n, double *x, const double *data) {"
                 "  if (n) held = x;"
                 "  return x[0] * held[0]; }");
  adjit_derivative *d = compile(program, "f", array_and_data[0]);
  double x = 3, dx = 0;
  assert_ok(try_call(d, 1, &x, &dx, NULL));
  assert_ok(try_call(d, 1, &x, &dx, NULL));
  assert_close(dx, 12);
  assert_aliased(try_call(d, 0, &x, &dx, NULL));
}

TEST(an_array_that_is_used_by_name_may_share_a_callee_with_such_a_pointer_and_an_argument) {
  adjit_program *program =
      program_of("double own[2], *held;"
                 "__attribute__((noinline)) double at(const double *p, long i) { return p[i] * own[0]; }"
                 "double f(long n, const double *x, const double *data) {"
                 "  own[0] = own[1] = *x;"
                 "  return at(own, n) + at(held, 0) + at(x, 0); }");
  double x = 3, dx = 0, other = 5;
  *(double **)variable(program, "held") = &other;
  assert_ok(try_call(compile_with(program, "f", array_and_data[0], without("inline")), 1, &x, &dx, NULL));
  assert_close(dx, (4 * x) + other);
}

// Each squares `x`, and then sums its products with the first `n` of `data`.
static const char unforeseen[] = SOURCE(
    int order[] = {3, 2, 1, 0}; static double squares(long n, double *x) {
      for (long i = 0; i < n; i++) x[order[i]] *= x[order[i]];
      return 0;
    } double gathered(long n, double *x, const double *data) {
      double sum = squares(n, x);
      for (long i = 0; i < n; i++) sum += x[order[i]] * data[order[i]];
      return sum;
    } double guarded(long n, double *x, const double *data) {
      double sum = squares(n, x);
      for (long i = -9; i < 9; i++)
        if (i * i * i >= 0 && i * i < n * n) sum += x[i] * data[i];
      return sum;
    } double triangular(long n, double *x, const double *data) {
      double sum = 0;
      for (long i = 0; i < n; i++) x[i] *= x[i];
      for (long i = 0; i < n; i++)
        for (long j = 0; j <= i; j++) sum += x[j] * data[j] / (n - j);
      return sum;
    } double ending_early(long n, double *x, const double *data) {
      double sum = squares(n, x);
      while (sum >= 0 && n--) sum += *x++ * *data++;
      return sum;
    } static double halves(long n, const double *a, const double *b) {
      return n == 1 ? *a * *b : halves(n / 2, a, b) + halves(n - n / 2, b + n / 2, a + n / 2);
    } double recursive(long n, double *x, const double *data) {
      return squares(n, x), halves(n, x, data);
    } double swapped(long n, double *x, const double *data) {
      const double *a = x, *b = data, *kept;
      double sum = squares(n, x);
      for (long i = 0; i < n; i++) sum += a[i] * b[i], kept = a, a = b, b = kept;
      return sum;
    } double listed(long n, double *x, const double *data) {
      const double *volatile rows[4];
      double sum = squares(n, x);
      for (long i = 0; i < n; i++) rows[i] = data + i;
      for (long i = 0; i < n; i++) sum += x[i] * *rows[i];
      return sum;
    });

static void check_shifts(adjit_derivative *d, bool is_reverse) {
  for (int shift = -LENGTH - 1; shift <= LENGTH + 1; shift++) {
    double pool[ROOM], dx[LENGTH * 3] = {0};
    for (int i = 0; i < ROOM; i++) pool[i] = 3;
    const adjit_status status = try_call(d, LENGTH, pool + MARGIN, dx, pool + MARGIN + shift);
    if (shift > -LENGTH && shift < LENGTH) {
      assert_rejected(status, "pass a copy");
      continue;
    }
    assert_ok(status);
    if (is_reverse) assert_close(dx[LENGTH - 1], 2 * 3 * 3);
  }
}

TEST(an_overlap_that_only_the_run_shows_fails_and_neighbours_do_not) {
  static const char *const functions[] = {"gathered",  "guarded", "triangular", "ending_early",
                                          "recursive", "swapped", "listed"};
  adjit_program *program = program_with(unforeseen, "-O2");
  for (size_t i = 0; i < COUNT(functions); i++)
    for (size_t k = 0; k < 2; k++) {
      const size_t spec = (i + k) % COUNT(array_and_data);
      check_shifts(compile(program, functions[i], array_and_data[spec]), spec != 1);
    }
  check_shifts(
      compile_with(program_with(unforeseen, "-O0"), "gathered", array_and_data[0], without("inline")), true);
}

TEST(gathered_arrays_that_overlap_in_part_need_shadows_that_overlap_alike) {
  adjit_program *program = program_of("void f(const int *at, const double *x, double *y) {"
                                      "  for (; *at >= 0; at++) y[*at] = 2 * x[*at]; }");
  adjit_derivative *d = compile(program, "f", "Forward, Const, Dual, Dual, None");
  double x[2 * LENGTH] = {0}, dx[2 * LENGTH] = {1}, dy[LENGTH] = {0};
  const int at[] = {0, 1, 2, 3, -1};
  assert_rejected(RESULT(d, POINTER(at), POINTER(x), POINTER(dx), POINTER(x + 3), POINTER(dy)),
                  "overlap alike");
  assert_rejected(RESULT(d, POINTER(at), POINTER(x), POINTER(dx), POINTER(x + LENGTH), POINTER(dx + 3)),
                  "overlap alike");
  assert_ok(RESULT(d, POINTER(at), POINTER(x), POINTER(dx), POINTER(x + 1), POINTER(dx + 1)));
  assert_close(dx[LENGTH], 16);
}

TEST(a_gathered_array_may_lie_among_the_members_or_the_rows_of_a_const_one) {
  adjit_program *program =
      program_with(SOURCE(
                       int at[] = {1, 0}; struct model { double scale, state[2], rates[2]; };
                       double members(long n, double *x, const struct model *m) {
                         for (long i = 0; i < n; i++) x[at[i]] *= m->scale * m->rates[at[i]];
                         return x[1];
                       } double columns(long n, double *x, const double *data) {
                         for (long i = 0; i < n; i++) x[2 * at[i]] *= data[2 * at[i]];
                         return x[2];
                       } double rows(long n, double *x, double **data) {
                         for (long i = 0; i < n; i++) x[at[i]] *= data[i][at[i]];
                         return x[1];
                       }),
                   "-O2");
  double pool[] = {2, 3, 5, 7, 11, 13}, dx[3][3] = {0};
  assert_ok(try_call(compile(program, "members", array_and_data[0]), 2, pool + 1, dx[0], pool));
  assert_close(dx[0][1], 2 * 11);
  assert_ok(try_call(compile(program, "columns", array_and_data[0]), 2, pool + 3, dx[1], pool + 2));
  assert_close(dx[1][2], 11);
  adjit_derivative *d = compile(program, "rows", array_and_data[0]);
  assert_ok(try_call(d, 2, pool + 1, dx[2], (void *)(double *[]){pool + 3, pool}));
  assert_close(dx[2][1], 11);
  assert_rejected(try_call(d, 2, pool + 1, dx[2], (void *)(double *[]){pool + 3, pool + 2}), "parameter 2");
}

TEST(a_variable_may_not_point_into_a_part_that_is_only_gathered_or_used_in_a_callee) {
  adjit_program *program = program_of(
      "double *held; int at[] = {3, 0};"
      "double sum(long n, const double *x) { return n ? sin(sum(n - 1, x + 1)) + *x : 0; }"
      "double called(long n, const double *x, const double *data) { return sum(2 * n, x) * *held; }"
      "double gathered(long n, const double *x, const double *data) {"
      "  double y = *held; while (n--) y *= x[at[n]]; return y; }");
  double x[LENGTH + 1] = {0}, dx[LENGTH] = {0}, **held = variable(program, "held");
  for (int i = 0; i < 2; i++) {
    adjit_derivative *d = compile(program, i ? "called" : "gathered", array_and_data[0]);
    *held = x + LENGTH - 1;
    assert_aliased(try_call(d, 2, x, dx, NULL));
    *held = x + LENGTH;
    assert_ok(try_call(d, 2, x, dx, NULL));
  }
}

TEST(a_higher_order_fails_for_the_overlaps_that_the_first_meets) {
  adjit_derivative *d =
      differentiate(compile(program_with(unforeseen, "-O2"), "recursive", array_and_data[0]),
                    "Forward, Const, Dual, Dual, Const, Const, Const");
  for (int shift = LENGTH - 1; shift <= LENGTH; shift++) {
    double x[2 * LENGTH] = {[LENGTH] = 5}, v[LENGTH] = {1}, dx[LENGTH] = {0}, ddx[LENGTH] = {0}, seed = 1;
    const adjit_status status = RESULT(d, VALUE(long, LENGTH), POINTER(x), POINTER(v), POINTER(dx),
                                       POINTER(ddx), POINTER(x + shift), POINTER(&seed));
    if (shift < LENGTH) assert_rejected(status, "parameter 2");
    if (shift == LENGTH) assert_ok(status);
    if (shift == LENGTH) assert_close(ddx[0], 2 * 5);
  }
}
