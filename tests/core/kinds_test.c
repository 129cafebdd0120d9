// Memory in which the analysis can't keep integers, pointers and floats apart, so that the run decides.
#include "tests/support/support.h"

#include <stdbool.h>
#include <sys/mman.h>

TEST(a_decoded_pointer_fails_the_entry_only_when_it_is_followed) {
  const char *const bodies[] = {
    SOURCE(kept.word = (uintptr_t)&a ^ (uintptr_t)&b; kept.word ^= (uintptr_t)&b;),
    SOURCE(kept.word = (uintptr_t)&a >> 3; kept.word <<= 3;)
  };
  for (size_t i = 0; i < COUNT(bodies); i++) {
    const char *source = format("#include <stdint.h>\n"
                                "double f(double x) { double a = x * x, b = 3 * x;"
                                "volatile union { uintptr_t word; double *pointer; } kept; %s"
                                "return x > 0 ? *kept.pointer : a + b; }",
                                bodies[i]);
    const adjit_derivative *d = compile(program_of(source), "f", "Reverse, Active, Active");
    assert_close(slope_at(d, -2), -1);
    WHOLE(d, double, double, double *, double *)(2, VALUE(double, 0), VALUE(double, 1));
    assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "encoded in an integer");
  }
}

typedef struct {
  size_t sizes[2];
  float *data;
  float loss;
  int count;
} net;

TEST(the_callers_struct_takes_integer_products_among_its_floats_and_pointers) {
  adjit_program *program = program_of(SOURCE(
      typedef struct {
        size_t sizes[2];
        float *data;
        float loss;
        int count;
      } net;
      void f(net * n, size_t rows, int layers) {
        for (int i = 0; i < layers; i++) n->sizes[i] = rows * n->count * (i + 1);
        n->loss = n->data[0] * n->data[1];
      }));
  float data[] = {3, 5}, d_data[2] = {0};
  net n = {{1, 2}, data, 0, 7}, d_n = {{1, 2}, d_data, 1, 7}; // a shadow's integers may be anything
  WHOLE(compile(program, "f", "Reverse, Duplicated, Const, Const, None"), void, net *, net *, size_t,
        int)(&n, &d_n, 1000, 2);
  assert_ok(adjit_take_status());
  assert_int_equal(n.sizes[1], 14000);
  assert_close(d_data[0], 5);
  assert_close(d_data[1], 3);
}

typedef union {
  float pair[2];
  float *pointer;
} either;

TEST(a_float_beside_a_zero_is_not_taken_for_the_callers_pointer) {
  adjit_program *program = program_of(SOURCE(
      typedef union {
        float pair[2];
        float *pointer;
      } either;
      __attribute__((noinline)) void assign(either * to, const either *from) { *to = *from; } //
      float f(either * e, int points) {
        assign(&e[1], &e[0]);
        return points ? *e[1].pointer * *e[1].pointer : e[1].pair[0] * e[1].pair[0];
      }));
  float (*df)(either *, either *, int, float *) = WHOLE(
      compile(program, "f", "Reverse, Duplicated, Const, Active"), float, either *, either *, int, float *);
  either e[2] = {{{-3, 0}}}, d_e[2] = {0};
  // As a sanitizer does, unless it has already, reserve the addresses that these floats look like.
  const either seed = {{-2, 0}};
  assert_true(mmap(seed.pointer, 1 << 24, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  d_e[1].pair[0] = -2; // a seed
  df(e, d_e, false, VALUE(float, 1));
  assert_ok(adjit_take_status());
  assert_close(d_e[0].pair[0], -8);
  float x = 4, dx = 0;
  e[0].pointer = &x, d_e[0].pointer = &dx;
  df(e, d_e, true, VALUE(float, 1));
  assert_ok(adjit_take_status());
  assert_close(dx, 8);
}

TEST(debug_information_keeps_aligned_pairs_of_floats_from_being_summed_as_doubles) {
  static const char *const types[] = {"struct __attribute__((aligned(8))) { float a, b; }",
                                      "float __attribute__((vector_size(8)))", "double"};
  for (size_t i = 0; i < COUNT(types); i++) {
    const char *source =
        format("typedef %s T; void f(long n, const T *x, T *y) { memcpy(y, x, n * sizeof *x); }", types[i]);
    union {
      float pair[2];
      double whole;
    } x = {{5, 6}}, y, dx = {{1, 1}}, dy = {{3, 3}};
    const double sum = dx.whole + dy.whole;
    const adjit_status status = adjit_call(
        compile(program_with(source, "-O2 -g"), "f", "Reverse, Const, Duplicated, Duplicated, None"),
        ADJIT_WHOLE, NULL, ARGUMENTS(VALUE(long, 1), POINTER(&x), POINTER(&dx), POINTER(&y), POINTER(&dy)));
    if (i + 1 < COUNT(types)) {
      assert_fails(status, ADJIT_NOT_DIFFERENTIABLE, "their own type");
      continue;
    }
    assert_ok(status);
    assert_close(dx.whole, sum);
  }
}
