// Hessian-vector products of the benchmark's kernels, against differences of their gradients.
#include "tests/support/support.h"

#include <glob.h>
#include <stdlib.h>

// The three numbers after a key in the kernel's opening comment.
static void read_setting(const char *source, const char *key, double numbers[3]) {
  char *at = strstr(source, key);
  assert_non_null(at);
  at += strlen(key);
  for (int i = 0; i < 3; i++) numbers[i] = strtod(at, &at);
}

static double *uniform(const double count_low_high[3], unsigned short generator[3]) {
  double *values = zeros((size_t)count_low_high[0], sizeof *values);
  for (size_t i = 0; i < (size_t)count_low_high[0]; i++)
    values[i] = count_low_high[1] + ((count_low_high[2] - count_low_high[1]) * erand48(generator));
  return values;
}

// The norm of the difference between the two, over that of the product.
static double relative_error(const char *path) {
  static const double step = 1e-7; // short, so that no kernel's kinks come between the two gradients
  const char *source = run((const char *[]){"cat", path, NULL}, "").output;
  double sizes[3];
  double x_setting[3];
  double data_setting[3];
  read_setting(source, "// sizes:", sizes);
  read_setting(source, "// x:", x_setting);
  read_setting(source, "// data:", data_setting);
  unsigned short generator[3] = {1, 2, 3};
  size_t n = (size_t)x_setting[0];
  double *x = uniform(x_setting, generator);
  const double *vector = uniform((double[]){x_setting[0], -1, 1}, generator);
  void **arguments =
      ARGUMENTS(VALUE(long, (long)sizes[0]), VALUE(long, (long)sizes[1]), VALUE(long, (long)sizes[2]),
                POINTER(x), POINTER(uniform(data_setting, generator)));
  adjit_array_function *f = array_function(program_of(source), "f", 3, ADJIT_RESULT);

  double *product = zeros(n, sizeof(double));
  double *ahead = zeros(n, sizeof(double));
  double *behind = zeros(n, sizeof(double));
  assert_ok(adjit_hessian_vector(f, arguments, n, vector, product));
  for (size_t i = 0; i < n; i++) x[i] += step * vector[i];
  assert_ok(adjit_gradient(f, arguments, n, NULL, ahead));
  for (size_t i = 0; i < n; i++) x[i] -= 2 * step * vector[i];
  assert_ok(adjit_gradient(f, arguments, n, NULL, behind));
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < n; i++) {
    error = hypot(error, product[i] - ((ahead[i] - behind[i]) / (2 * step)));
    norm = hypot(norm, product[i]);
  }
  return error / norm;
}

TEST(hessian_vector_products_of_all_kernels_agree_with_differences_of_gradients) {
  glob_t kernels;
  assert_int_equal(glob(ADJIT_SOURCE_DIR "/tests/bench/*.c", 0, NULL, &kernels), 0);
  assert_true(kernels.gl_pathc >= 12);
  int wrong = 0;
  for (size_t i = 0; i < kernels.gl_pathc; i++) {
    double error = relative_error(kernels.gl_pathv[i]);
    print_message("%s: %.1e\n", strrchr(kernels.gl_pathv[i], '/') + 1, error);
    wrong += !(error < 1e-5);
  }
  globfree(&kernels);
  assert_int_equal(wrong, 0);
}
