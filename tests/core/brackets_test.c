// Loops that narrow a bracket by comparing active values. Most find log(p), whose slope is 1 / p.
#include "tests/support/support.h"

static const char reverse[] = "Reverse, Active, Active";
static const char *const levels[] = {"-O0 -g", "-O2", "-O3 -ffast-math -fno-unroll-loops"};
static const double point = 2.3;

static adjit_derivative *quick(adjit_program *program, const char *function, const char *spec) {
  return compile_with(program, function, spec, without("llvm"));
}

static const char solvers[] = SOURCE(
    static double excess(double x, double p) { return exp(x) - p; } static double valley(double x, double p) {
      return exp(x) - p * x;
    }

    double bisection(double p) {
      double low = -8, high = 8;
      while (high - low > 1e-14) {
        const double middle = (low + high) / 2;
        if (exp(middle) < p)
          low = middle;
        else
          high = middle;
      }
      return (low + high) / 2;
    } __attribute__((noinline)) static double by_signs(double (*g)(double, double), double p, double a,
                                                       double b) {
      double at_a = g(a, p), x = a;
      for (int i = 0; i < 60; i++) {
        const double value = g(x = a + 0.5 * (b - a), p);
        if (value == 0) break;
        if (value * at_a < 0)
          b = x;
        else
          a = x, at_a = value;
      }
      return x;
    } double from_active_ends(double p) { return by_signs(excess, p, -p, p); } double halving(double p) {
      double x = -8, step = 16;
      while ((step /= 2) > 1e-14) x = excess(x + step, p) <= 0 ? x + step : x;
      return x;
    } double by_digits(double p) {
      double x = 0;
      for (int i = 0; i < 50; i++)
        if (copysign(1, excess(x + ldexp(1, -i), p)) != copysign(1, p)) x += ldexp(1, -i);
      return x;
    } double of_a_series(double p) {
      double low = 0, high = 3, square = 0;
      while (high - low > 1e-14) {
        double x = (low + high) / 2, sum = 0, term = 1;
        for (int k = 1; term > 1e-18; k++) sum += term, term *= x / k;
        square = x * x;
        if (signbit(sum - p))
          low = x;
        else
          high = x;
      }
      return sqrt(square);
    } double golden_section(double p) {
      const double ratio = 0.6180339887498949;
      double a = -3, b = 5, c = b - ratio * (b - a), d = a + ratio * (b - a), at_c = valley(c, p),
             at_d = valley(d, p);
      while (fabs(b - a) > 1e-10)
        if (at_c < at_d)
          b = d, d = c, at_d = at_c, at_c = valley(c = b - ratio * (b - a), p);
        else
          a = c, c = d, at_c = at_d, at_d = valley(d = a + ratio * (b - a), p);
      return (a + b) / 2;
    } double regula_falsi(double p) {
      double a = 0, b = 2, at_a = excess(a, p), at_b = excess(b, p), x = 0;
      for (int i = 0; i < 200; i++) {
        const double value = excess(x = (a * at_b - b * at_a) / (at_b - at_a), p);
        if (fabs(value) < 1e-14) break;
        if (value * at_a > 0)
          a = x, at_a = value;
        else
          b = x, at_b = value;
      }
      return x;
    } double one_after_another(double p) { return exp(bisection(exp(bisection(p)))) - p + halving(p); });

TEST(a_brackets_result_gets_its_implicit_derivative) {
  static const char *const functions[] = {"bisection",    "from_active_ends", "halving",
                                          "of_a_series",  "by_digits",        "golden_section",
                                          "regula_falsi", "one_after_another"};
  for (size_t level = 0; level < COUNT(levels); level++)
    for (size_t i = 0; i < COUNT(functions); i++)
      assert_within(slope_at(quick(program_with(solvers, levels[level]), functions[i], reverse), point),
                    1 / point, 1e-7);
}

TEST(so_does_a_root_that_the_first_step_hits) {
  assert_close(slope_at(quick(program_of(solvers), "from_active_ends", reverse), 1), 1);
}

TEST(so_does_its_second_derivative) {
  const adjit_derivative *second =
      differentiate(compile(program_of(solvers), "bisection", reverse), "Forward, Dual, Dual, Const, Const");
  double one = 1, slope = 0, curvature = 0;
  WHOLE(second, double, double, double *, double *, double *, double *)(point, &one, &slope, &curvature,
                                                                        &one);
  assert_close(curvature, -1 / (point * point));
}

// Each finds the cube root of p, and a compiler leaves no plain loop of it.
static const char reshaped[] = SOURCE(
    static const double ratio = 0.6180339887498949; static double excess(double x, double p) {
      return x * x * x - p;
    } static double valley(double x, double p) { return (x * x * x / 4 - p) * x; }

    double sixteen_steps(double p) {
      double low = 0, high = 4;
      for (int i = 0; i < 16; i++) *(excess((low + high) / 2, p) < 0 ? &low : &high) = (low + high) / 2;
      return low;
    } double with_exits(double p) {
      double low = 0, high = 4, x = 0;
      _Pragma("unroll") for (int i = 0; i < 18; i++) {
        const double value = excess(x = low + (high - low) / 2, p);
        if (value == 0) break;
        if (value < 0)
          low = x;
        else
          high = x;
      }
      return x;
    } double halving(double p) {
      double x = 0, step = p + 2;
      _Pragma("unroll") for (int i = 0; i < 18; i++) x -= copysign(step /= 2, excess(x, p));
      return x;
    } double golden_section(double p) {
      double a = 0, b = 3, c = b - ratio * b, d = ratio * b, at_c = valley(c, p), at_d = valley(d, p);
      _Pragma("unroll") for (int i = 0; i < 22; i++) if (at_c < at_d) b = d, d = c, at_d = at_c,
                                                                      at_c =
                                                                          valley(c = b - ratio * (b - a), p);
      else a = c, c = d, at_c = at_d, at_d = valley(d = a + ratio * (b - a), p);
      return (a + b) / 2;
    } double in_thirds(double p) {
      double a = 0, b = 3;
      _Pragma("unroll") for (int i = 0; i < 26; i++) {
        const double c = a + (b - a) / 3, d = b - (b - a) / 3;
        if (valley(c, p) < valley(d, p))
          b = d;
        else
          a = c;
      }
      return a;
    } double in_vectors(double p) {
      typedef double pair __attribute__((vector_size(16)));
      double a = 0, b = 3;
      while (b - a > 1e-7) {
        const pair x = a * (pair){ratio, 1 - ratio} + b * (pair){1 - ratio, ratio},
                   y = (x * x * x / 4 - p) * x;
        if (y[0] < y[1])
          b = x[1];
        else
          a = x[0];
      }
      return a;
    } double as_two_loops(double p) {
      double low = 0, high = 4, x = 0;
      for (;; high = x)
        for (; excess(x = (low + high) / 2, p) < 0 || high - low < 1e-9; low = x)
          if (high - low < 1e-9) return x;
    } double side_by_side(double p) {
      double low = 0, high = 4, left = 0, right = 9;
      while (high - low > 1e-9) {
        const double x = (low + high) / 2, twice = (left + right) / 2;
        if (excess(x, p) < 0)
          low = x;
        else
          high = x;
        if (excess(twice, 8 * p) < 0)
          left = twice;
        else
          right = twice;
      }
      return left - low;
    } double walk(double p) {
      double x = p / 4;
      _Pragma("unroll") for (int i = 0; i < 20; i++) x += x < p ? 0.25 : -0.25;
      return x;
    });

TEST(so_does_a_search_that_a_compiler_has_reshaped) {
  static const char *const functions[] = {"sixteen_steps", "with_exits", "halving",      "golden_section",
                                          "in_thirds",     "in_vectors", "as_two_loops", "side_by_side"};
  static const char *const flags[] = {"-O2", "-O3 -ffast-math"};
  for (size_t level = 0; level < COUNT(flags); level++)
    for (size_t i = 0; i < COUNT(functions); i++)
      assert_within(slope_at(quick(program_with(reshaped, flags[level]), functions[i], reverse), point),
                    cbrt(point) / (3 * point), 1e-3);
  assert_close(slope_at(quick(program_with(reshaped, "-O2"), "with_exits", reverse), 8), 1.0 / 12);
}

TEST(unrolled_steps_that_dont_shrink_keep_their_own_derivative) {
  assert_close(slope_at(quick(program_with(reshaped, "-O2"), "walk", reverse), 2), 0.25);
}

// `logged` has an effect, so adjit can't call it again for a residual.
static const char others[] = SOURCE(
    int steps = 60; double highest = 8, history[64]; double logged(double x, int i) {
      history[i] = exp(x);
      return ((volatile double *)history)[i];
    } double search(double p) {
      double low = 0, high = highest;
      for (int i = 0; i < steps; i++) {
        const double middle = (low + high) / 2;
        if (logged(middle, i) < p)
          low = middle;
        else
          high = middle;
      }
      return low;
    } double times_p(double p) { return p * search(p); } double of_a_constant(double p) {
      return p * search(exp(1));
    } double as_an_index(double p) { return p * floor(10 * search(p)); } double discounted_count(double p) {
      double sum = 0, weight = 1;
      for (int i = 0; i < steps; i++) {
        weight /= 2;
        if (i % 4 > p) sum += weight;
      }
      return p * sum;
    } double polished(double p) {
      double x = search(p);
      return x - (exp(x) - p) / exp(x);
    } double line_search(double p) {
      double x = 0;
      for (int k = 0; k < steps / 10; k++) {
        double direction = p * exp(-x) - 1, low = 0, high = 2;
        for (int i = 0; i < 20; i++) {
          const double t = (low + high) / 2;
          if (direction * (logged(x + t * direction, i) - p) < 0)
            low = t;
          else
            high = t;
        }
        x += low * direction;
      }
      return x;
    } double at_a_jump(double p) {
      double low = 0, high = 8;
      while (high - low > 1e-12) {
        const double middle = (low + high) / 2;
        if ((middle > p ? middle : middle - 9) < 0)
          low = middle;
        else
          high = middle;
      }
      return low;
    } double ends_in_memory(double p) {
      double *ends = history;
      ends[0] = 0, ends[1] = 8;
      for (int i = 0; i < steps; i++) {
        const double middle = (ends[0] + ends[1]) / 2;
        ends[exp(middle) > p] = middle;
      }
      return ends[0];
    } double unrolled(double p) {
      double low = 0, high = 8;
      _Pragma("unroll") for (int i = 0; i < 20; i++) {
        const double middle = (low + high) / 2;
        if (logged(middle, i) < p)
          low = middle;
        else
          high = middle;
      }
      return low;
    });

TEST(a_closed_bracket_without_an_equation_fails_with_the_remedy) {
  static const char *const functions[] = {"search", "at_a_jump", "ends_in_memory", "unrolled"};
  adjit_program *program = program_with(others, "-O2 -g");
  for (size_t i = 0; i < COUNT(functions); i++) {
    double dp = 1, dy = 0;
    WHOLE(quick(program, functions[i], "Forward, Dual, Dual"), double, double, double *, double *)(point, &dp,
                                                                                                   &dy);
    assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "pass the result to adjit_root");
    assert_contains(adjit_last_error(), format("'%s' at ", functions[i]));
  }
}

// A loop for each statement, as array code has.
static const char arrays[] = SOURCE(
    int n = 2; static double sweep(double p, int mixes) {
      double low[4], high[4], middle[4];
      for (int i = 0; i < n; i++) low[i] = mixes ? p : 0, high[i] = mixes ? p + 1e-6 : 8;
      for (int step = 0; step < 20 * n; step++) {
        for (int i = 0; i < n; i++) middle[i] = (low[i] + high[i]) / 2;
        for (int i = 0; i < n; i++) low[i] = exp(middle[i]) < p + 99 * mixes ? middle[i] : low[i];
        for (int i = 0; i < n; i++)
          if (mixes ? middle[i] > 0 : exp(middle[i]) >= p) high[i] = middle[i];
      }
      return low[0];
    } double bisected(double p) { return sweep(p, 0); } double mixed(double p) { return sweep(p, 1); });

TEST(so_do_arrays_of_brackets_but_not_arrays_that_are_mixed) {
  adjit_program *program = program_with(arrays, "-O0");
  double dp = 1, dy = 0;
  WHOLE(quick(program, "bisected", "Forward, Dual, Dual"), double, double, double *, double *)(point, &dp,
                                                                                               &dy);
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "bisect one element at a time");
  assert_close(slope_at(quick(program, "mixed", reverse), point), 1);
}

TEST(a_search_that_needs_no_derivative_stays_a_constant) {
  adjit_program *program = program_of(others);
  assert_close(slope_at(quick(program, "of_a_constant", reverse), point), 1);
  assert_close(slope_at(quick(program, "as_an_index", reverse), point), 8);
  assert_close(slope_at(quick(program, "discounted_count", reverse), point), 1.0 / 15);
  assert_close(slope_at(quick(program, "polished", reverse), point), 1 / point);
  assert_within(slope_at(quick(program, "line_search", reverse), point), 1 / point, 1e-2);
  const adjit_derivative *product = quick(program, "times_p", reverse);
  *(double *)variable(program, "highest") = 0.5; // below the root
  assert_close(slope_at(product, point), 0.5);
  *(double *)variable(program, "highest") = 8;
  *(int *)variable(program, "steps") = 5;
  assert_close(slope_at(product, point), 0.75);
  assert_ok(adjit_take_status());
}
