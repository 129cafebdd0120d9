// Derivatives of OpenMP code. The reference is the derivative of the same source, compiled without -fopenmp.
#include "tests/support/gradients.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { SIZE = 3000 };
static const long thread_counts[] = {1, 2, 7};
static const char regions[] = "#include \"" ADJIT_SOURCE_DIR "/tests/data/regions.h\"\n";

// libomp leaks whenever a team grows, in a plain program too.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage): the sanitizer's own name
const char *__lsan_default_suppressions(void) { return "leak:libomp.so"; }

// As in any host that uses OpenMP, its runtime is in the process.
static void *openmp(const char *name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started; spinning would only slow a busy machine
  setenv("OMP_WAIT_POLICY", "passive", false);
  void *library = dlopen("libomp.so.5", RTLD_NOW | RTLD_GLOBAL);
  assert_non_null(library);
  return dlsym(library, name);
}

static void allow_nesting(int levels) { ((void (*)(int))openmp("omp_set_max_active_levels"))(levels); }

static adjit_program *parallel(const char *source) {
  allow_nesting(1);
  return program_with(source, "-O2 -fopenmp");
}

static void check_kernel(const char *name, const char *disabled) {
  const adjit_derivative *serial = compile(program_of(regions), name, reverse);
  const adjit_derivative *d =
      compile_with(parallel(regions), name, reverse, disabled ? without(disabled) : NULL);
  allow_nesting(2);
  for (size_t i = 0; i < COUNT(thread_counts); i++)
    assert_same_gradient(d, serial, SIZE, thread_counts[i], SIZE);
}

TEST(a_stencils_threads_add_to_the_same_adjoints) { check_kernel("neighbours", NULL); }
TEST(private_sums_reach_the_shadow_before_it_is_read) { check_kernel("rows", NULL); }
TEST(scattered_reads_and_firstprivate_values_get_every_threads_adjoint) { check_kernel("lookups", NULL); }
TEST(critical_sections_locks_and_atomics_are_replayed_in_their_order) { check_kernel("in_turn", NULL); }
TEST(barriers_and_loops_in_callees_bind_to_the_region) { check_kernel("phases", "inline"); }
TEST(regions_nest) { check_kernel("nested", NULL); }
TEST(other_constructs_run_where_no_active_value_reaches_them) { check_kernel("idle_tasks", NULL); }

static const char thread_numbers[] =
    SOURCE(int omp_get_thread_num(void); double f(long n, long threads, const double *x) {
      double sum = 0;
      _Pragma("omp parallel num_threads(threads)") {
        const int own = omp_get_thread_num();
        _Pragma("omp barrier") _Pragma("omp critical") sum += (own + 1) * x[own] * x[own];
      }
      return sum;
    });

TEST(the_derivative_has_the_threads_that_the_function_asks_for) {
  const gradient g = gradient_of(compile(parallel(thread_numbers), "f", reverse), 0, 5, 6);
  const double *x = samples(6);
  for (int i = 0; i < 6; i++) assert_close(g.slopes[i], i < 5 ? 2 * (i + 1) * x[i] : 0);
}

TEST(each_schedule_runs_each_iteration_once) {
  static const char source[] =
      "#define PRAGMA(...) _Pragma(#__VA_ARGS__)\n"
      "#define LOOP(...) PRAGMA(omp for schedule(__VA_ARGS__)) for (long i = 0; i < n; i++) y[i] += x[i];\n"
      "double f(long n, long threads, const double *x) {"
      "  double y[50] = {0}, sum = 0;"
      "  PRAGMA(omp parallel num_threads(threads)) {"
      "    LOOP(simd : static, 4) LOOP(monotonic, simd : static, 3) LOOP(simd : static) LOOP(simd : guided, "
      "2)"
      "    LOOP(simd : runtime) LOOP(nonmonotonic : dynamic) LOOP(auto)"
      "  }"
      "  for (long i = 0; i < n; i++) sum += y[i];"
      "  return sum;"
      "}";
  const adjit_derivative *d = compile(parallel(source), "f", reverse);
  for (size_t k = 0; k < COUNT(thread_counts); k++) {
    const gradient g = gradient_of(d, 50, thread_counts[k], 50);
    for (int i = 0; i < 50; i++) assert_close(g.slopes[i], 7);
  }
}

TEST(a_replay_has_its_records_threads_when_openmp_grants_one) {
  typedef double half(long, long, double *, double *, double *, adjit_tape *);
  const adjit_derivative *d =
      compile(parallel(thread_numbers), "f", "ReverseSplit, Const, Const, Duplicated, Active");
  double *x = samples(4), dx[4] = {0}, seed = 1;
  adjit_tape *tape = new_tape();
  ((half *)adjit_entry(d, ADJIT_RECORD))(0, 4, x, dx, &seed, tape);
  allow_nesting(0);
  ENTRY(d, ADJIT_REPLAY, void, long, long, double *, double *, double *, adjit_tape *)(0, 4, x, dx, &seed,
                                                                                       tape);
  for (int i = 0; i < 4; i++) assert_close(dx[i], 2 * (i + 1) * x[i]);
}

// The product stays 1, so an exchange that only compared values would lose tangents.
TEST(an_atomic_update_that_leaves_the_value_keeps_every_tangent) {
  static const char source[] = SOURCE(double f(long n, double x) {
    double product = 1;
    _Pragma("omp parallel for num_threads(2)") for (long i = 0; i < n; i++) {
      _Pragma("omp atomic") product *= x;
    }
    return product;
  });
  double slope = 0;
  const adjit_derivative *d = compile(parallel(source), "f", "Forward, Const, Dual, Dual");
  assert_close(WHOLE(d, double, long, double, double *, double *)(200000, 1, VALUE(double, 1), &slope), 1);
  assert_close(slope, 200000);
}

// With the first order's seed 1, both second orders leave the Hessian times `direction` in `product`.
static double *hessian_times(const adjit_derivative *first, bool backwards, long threads) {
  enum { N = 40 };
  typedef double second(long, long, double *, double *, double *, double *, double *, double *, double *);
  const adjit_derivative *d =
      differentiate(first, backwards ? "Reverse, Const, Const, Duplicated, Duplicated, Duplicated, Active"
                                     : "Forward, Const, Const, Dual, Dual, Dual, Dual");
  double *direction = samples(N + 1) + 1, *product = zeros(N, sizeof *product), unused[2] = {0};
  ((second *)adjit_entry(d, ADJIT_WHOLE))(N, threads, samples(N), backwards ? product : direction,
                                          zeros(N, sizeof(double)), backwards ? direction : product,
                                          VALUE(double, 1), &unused[0], &unused[1]);
  return product;
}

TEST(a_parallel_gradient_is_differentiated_again) {
  static const char source[] = SOURCE(double f(long n, long threads, const double *x) {
    double product = 1, y[40];
    _Pragma("omp parallel num_threads(threads)") {
      _Pragma("omp for schedule(dynamic)") for (long i = 0; i < n; i++) y[i] = x[i] * x[i % 3];
      _Pragma("omp for reduction(* : product)") for (long i = 1; i < n; i++) product *=
          1 + y[i] * y[i - 1] / 4;
    }
    return product;
  });
  const double *wanted = hessian_times(compile(program_of(source), "f", reverse), false, 1);
  const adjit_derivative *first = compile(parallel(source), "f", reverse);
  for (int backwards = 0; backwards < 2; backwards++) {
    const double *got = hessian_times(first, backwards, 3);
    for (int i = 0; i < 40; i++) assert_true(wanted[i] > 0), assert_within(got[i], wanted[i], 1e-10);
  }
}

// The last thread fails while it holds a lock that some wait for, and others wait at a barrier.
TEST(a_failure_on_one_thread_ends_the_entry_and_spoils_nothing) {
  static const char source[] =
      SOURCE(int omp_get_thread_num(void); double f(long n, long m, const double *x) {
        double product = 1;
        _Pragma("omp parallel num_threads(4)") for (int round = 0; round < 2; round++) {
          _Pragma("omp critical") for (long i = 0; i < (omp_get_thread_num() == 3 ? n : 1); i++) product *=
              x[i % m];
          _Pragma("omp for schedule(dynamic)") for (long i = 0; i < m; i++) _Pragma("omp critical") product *=
              x[i];
        }
        return product;
      });
  const adjit_derivative *d = compile_with(parallel(source), "f", reverse, limited_to(64 << 10));
  const gradient failed = gradient_of(d, 100000, 1, 1);
  assert_fails(failed.status, ADJIT_LIMIT, "the tape would pass its limit");
  assert_true(isnan(failed.value));
  const gradient g = gradient_of(d, 2, 1, 1);
  assert_ok(g.status);
  assert_close(g.slopes[0], 12 * pow(samples(1)[0], 11));
}

TEST(a_loop_that_binds_to_the_callers_region_fails) {
  static const char source[] = SOURCE(
      double f(long n, long m, const double *x) {
        double sum = 0;
        _Pragma("omp for") for (long i = 0; i < n; i++) sum += x[i];
        return sum;
      } int take_status(void);
      int host(double (*entry)(long, long, double *, double *, double *), int threads) {
        int failures = 0;
        _Pragma("omp parallel num_threads(threads) reduction(+ : failures)") {
          double x[2] = {0}, dx[2] = {0}, seed = 1;
          entry(2, 0, x, dx, &seed);
          failures += take_status() != 0;
        }
        return failures;
      });
  adjit_program *program = parallel(source);
  assert_ok(adjit_program_add_symbol(program, "take_status", (void *)adjit_take_status));
  const adjit_fn entry = adjit_entry(compile(program, "f", reverse), ADJIT_WHOLE);
  const adjit_derivative *host = compile(program, "host", "Primal, Const, Const, Const");
  assert_int_equal(WHOLE(host, int, adjit_fn, int)(entry, 1), 0);
  assert_int_equal(WHOLE(host, int, adjit_fn, int)(entry, 2), 2);
}

TEST(a_custom_rule_has_shared_adjoints_to_itself) {
  static const char source[] = SOURCE(
      __attribute__((noinline)) double first(const double *x) { return x[0]; } int sched_yield(void);
      double first_rule(const double *x, double *dx, const double *seed) {
        const double old = dx[0];
        sched_yield();
        dx[0] = old + *seed;
        return x[0];
      } double f(long n, long m, const double *x) {
        double sum = 0;
        _Pragma("omp parallel for num_threads(m) reduction(+ : sum)") for (long i = 0; i < n; i++) sum +=
            first(x);
        return sum;
      });
  allow_nesting(1);
  adjit_program *program = program_with(source, "-O0 -fopenmp");
  assert_ok(adjit_program_add_rule(program, "first", "Reverse, Duplicated(const double[1]), Active, Pure",
                                   "first_rule", NULL));
  assert_close(gradient_of(compile(program, "f", reverse), 60, 4, 1).slopes[0], 60);
}

// Thread 1's replay is slow, so without the barrier thread 0 would take the adjoint of `shared` too early.
TEST(a_barrier_in_a_function_that_is_inactive_or_has_no_ir_orders_the_replay) {
  static const char source[] =
      SOURCE(int omp_get_thread_num(void); void meet(void); double f(long n, long m, const double *x) {
        double shared = 0, result = 0;
        _Pragma("omp parallel num_threads(2)") {
          const int own = omp_get_thread_num();
          if (own == 0) shared = x[0] * x[0];
          meet();
          if (own == 1) result = shared;
          for (long i = 0; own == 1 && i < n; i++) result *= 1 + x[m];
        }
        return result;
      });
  for (int has_ir = 0; has_ir < 2; has_ir++) {
    adjit_program *program = parallel(source);
    if (has_ir) {
      add_c(program, SOURCE(void meet(void){_Pragma("omp barrier")}), "-O2 -fopenmp");
      assert_ok(adjit_program_add_inactive(program, "meet"));
    } else {
      assert_ok(adjit_program_add_symbol(program, "meet", openmp("GOMP_barrier")));
    }
    double dx[2] = {0};
    WHOLE(compile(program, "f", reverse), double, long, long, double *, double *,
          double *)(300000, 1, (double[]){3, 0}, dx, VALUE(double, 1));
    assert_close(dx[0], 6);
  }
}

TEST(a_callback_from_another_program_is_replayed_in_order) {
  static const char callback[] =
      SOURCE(void scale(double *product, double factor) { _Pragma("omp critical") product[0] *= factor; });
  static const char source[] =
      SOURCE(int sched_yield(void); double f(void (*scale)(double *, double), const double *x) {
        double product = 1;
        _Pragma("omp parallel for num_threads(3) schedule(static, 1)") for (int i = 0; i < 9; i++) {
          scale(&product, x[i]);
          sched_yield();
        }
        return product;
      });
  const adjit_fn scale =
      adjit_entry(compile(parallel(callback), "scale", "Primal, Const, Const, None"), ADJIT_WHOLE);
  const adjit_derivative *d = compile(parallel(source), "f", "Reverse, Const, Duplicated, Active");
  double *x = samples(9), dx[9] = {0};
  const double product =
      WHOLE(d, double, adjit_fn, double *, double *, double *)(scale, x, dx, VALUE(double, 1));
  for (int i = 0; i < 9; i++) assert_close(dx[i], product / x[i]);
}

TEST(every_lane_of_a_wide_derivative_is_guarded) {
  enum { WIDTH = 19, N = 600 };
  const double *wanted = gradient_of(compile(program_of(regions), "rows", reverse), N, 1, N).slopes;
  const adjit_derivative *d =
      compile(parallel(regions), "rows", "Reverse, 19, Const, Const, Duplicated, Active");
  double *seeds = samples(WIDTH), *dx = zeros((size_t)N * WIDTH, sizeof *dx);
  WHOLE(d, double, long, long, double *, double *, double *)(N, 3, samples(N), dx, seeds);
  for (int i = 0; i < N * WIDTH; i++) assert_within(dx[i], wanted[i / WIDTH] * seeds[i % WIDTH], 1e-10);
}

TEST(other_constructs_are_refused_by_name) {
  static const char source[] = SOURCE(
      double own; _Pragma("omp threadprivate(own)")

          double task(double x) {
            _Pragma("omp parallel") _Pragma("omp single") _Pragma("omp task shared(x)") x *= x;
            return x;
          } double ordered(double x) {
            _Pragma("omp parallel for ordered") for (int i = 0; i < 9; i++) _Pragma("omp ordered") x = sin(x);
            return x;
          } double teams(double x) {
            _Pragma("omp teams num_teams(1)") x *= x;
            return x;
          } double copyprivate(double x) {
            double sum = 0;
            _Pragma("omp parallel firstprivate(x) reduction(+ : sum)") {
              _Pragma("omp single copyprivate(x)") x *= x;
              sum += x;
            }
            return sum;
          } double threadprivate(double x) {
            double sum = 0;
            _Pragma("omp parallel reduction(+ : sum)") {
              own = x * x;
              _Pragma("omp barrier") sum += own;
            }
            return sum;
          });
  static const char *const names[][2] = {{"task", "OpenMP's 'task'"},
                                         {"ordered", "OpenMP's 'ordered'"},
                                         {"teams", "OpenMP's 'teams'"},
                                         {"copyprivate", "OpenMP's 'copyprivate'"},
                                         {"threadprivate", "'threadprivate' or thread-local variable 'own'"}};
  adjit_program *program = parallel(source);
  for (size_t i = 0; i < COUNT(names); i++)
    assert_fails(try_compile(program, names[i][0], "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE,
                 names[i][1]);
}

TEST(a_thread_whose_stack_is_too_small_fails_the_entry) {
  adjit_program *program = parallel(SOURCE(
      static double deep(long n, double x) { return n ? sin(deep(n - 1, x)) : x; } double f(long n, long m,
                                                                                            const double *x) {
        double sum = 0;
        _Pragma("omp parallel for reduction(+ : sum) num_threads(2)") for (long i = 0; i < 2; i++) sum +=
            deep(i * n, *x);
        return sum;
      }));
  const adjit_derivative *d = compile(program, "f", reverse);
  assert_fails(gradient_of(d, 1L << 30, 0, 1).status, ADJIT_LIMIT, "the derivative of 'f' needs more than");
  assert_close(gradient_of(d, 1, 0, 1).slopes[0], 1 + cos(*samples(1)));
}

// A block that is freed twice ends the process, and the sanitised build reports one that is lost.
TEST(a_failure_frees_the_blocks_that_one_thread_allocated_unless_another_freed_them) {
  adjit_program *program = parallel(SOURCE(double f(long n, long m, const double *x) {
    double *blocks[4], y = 0;
    _Pragma("omp parallel for num_threads(2)") for (long i = 0; i < 4; i++) {
      blocks[i] = malloc(m * sizeof(double));
      for (long k = 0; k < m; k++) blocks[i][k] = *x;
    }
    _Pragma("omp parallel for reduction(+ : y) num_threads(2)") for (long i = 0; i < 2; i++) {
      y += blocks[3 - (3 * i)][m / 2];
      free(blocks[3 - (3 * i)]);
    }
    extern volatile double most; // which keeps the loop from being checkpointed
    while (n-- && y < most) y = sin(y);
    y += blocks[1][m / 2] + blocks[2][m / 2];
    free(blocks[1]), free(blocks[2]);
    return y;
  } volatile double most = 9;));
  const adjit_derivative *d = compile_with(program, "f", reverse, limited_to(1 << 20));
  assert_fails(gradient_of(d, 1 << 20, 5, 1).status, ADJIT_LIMIT, "limit");
  assert_close(gradient_of(d, 0, 5, 1).slopes[0], 4);
}

TEST(an_overlap_between_two_threads_parts_of_two_arrays_fails) {
  const adjit_derivative *d =
      compile(parallel(SOURCE(void f(long n, double *x, const double *data) {
                _Pragma("omp parallel for num_threads(2) schedule(static)") for (long i = 0; i < n; i++)
                    x[i] *= data[i];
              })),
              "f", "Reverse, Const, Duplicated, Const, None");
  double x[] = {1, 2, 3, 4, 5, 6, 7, 8}, dx[] = {1, 1, 1, 1};
  assert_ok(
      adjit_call(d, ADJIT_WHOLE, NULL, ARGUMENTS(VALUE(long, 4), POINTER(x), POINTER(dx), POINTER(x + 4))));
  assert_close(dx[3], 8);
  assert_fails(
      adjit_call(d, ADJIT_WHOLE, NULL, ARGUMENTS(VALUE(long, 4), POINTER(x), POINTER(dx), POINTER(x + 3))),
      ADJIT_INVALID_ARGUMENT, "parameter 2");
}

// Under a limit there are no private sums, so the loop is locked by strips. Its shadows share a page.
TEST(a_locked_strip_takes_no_lock_for_what_its_thread_stores) {
  static const char source[] = SOURCE(double f(long n, long threads, const double *x) {
    double *v = malloc(n * sizeof *v), *a = malloc(n * sizeof *a), sum = 0, dt = x[0];
    for (long i = 0; i < n; i++) v[i] = x[i], a[i] = x[i] * x[i];
    _Pragma("omp parallel for num_threads(threads) firstprivate(dt)") for (long i = 0; i < n; i++) {
      const double next = (a[i] * dt) + v[i] + (a[n - 1 - i] * v[i]);
      v[i] = fabs(next) < 0.5 ? 0 : next;
    }
    for (long i = 0; i < n; i++) sum += v[i] * v[i];
    free(v), free(a);
    return sum;
  });
  assert_same_gradient(compile_with(parallel(source), "f", reverse, limited_to(1 << 20)),
                       compile(program_of(source), "f", reverse), 40, 2, 40);
}
