// The maths functions that adjit supplies to kernels, against the host's library.
#include "tests/support/support.h"

#define SYMBOL_PREFIX "device_"
#include "gpu/embedded/maths.c" // NOLINT(bugprone-suspicious-include): only kernels link it

static const double numbers[] = {0,    -0.0, 5e-324, 1e-200, 0.3,  -0.5,     1,        -1,        -1.5,
                                 -2.5, 3,    7.25,   -41,    1e17, -1.7e308, INFINITY, -INFINITY, NAN};
#define EACH(x) for (const double *x = numbers; x < numbers + COUNT(numbers); x++)

static void assert_same(double got, double wanted) {
  if (isnan(wanted) ? !isnan(got) : got != wanted || !signbit(got) != !signbit(wanted))
    fail_msg("%a is not %a", got, wanted);
}

TEST(numbers_are_taken_apart_exactly) {
  EACH(x) {
    int ours = 0, theirs = 0;
    double part = 0, whole = 0;
    assert_same(device_frexp(*x, &ours), frexp(*x, &theirs));
    assert_int_equal(ours, theirs);
    assert_same(device_modf(*x, &part), modf(*x, &whole));
    assert_same(part, whole);
    assert_same(device_significand(*x), significand(*x));
    assert_same(device_nextup(*x), nextup(*x));
    assert_same(device_nextdownf((float)*x), nextdownf((float)*x));
    assert_same(device_lgamma_r(*x, &ours), lgamma_r(*x, &theirs));
    assert_int_equal(ours, theirs);
    assert_same(device_scalbln(*x, 1L << 32), scalbln(*x, 1L << 32));
  }
}

TEST(functions_of_two_numbers_are_exact) {
  EACH(x) EACH(y) {
    int ours = 0, theirs = 0;
    const double rest = remquo(*x, *y, &theirs);
    assert_same(device_remquo(*x, *y, &ours), rest);
    if (!isnan(rest)) assert_int_equal(ours % 8, theirs % 8);
    assert_same(device_scalb(*x, *y), scalb(*x, *y));
    if (*x == 0 && *y == 0) continue; // either zero will do
    assert_same(device_fminmag(*x, *y), fminmag(*x, *y));
    assert_same(device_fmaxmag(*x, *y), fmaxmag(*x, *y));
  }
}

TEST(bessel_functions_have_any_order) {
  static const int orders[] = {-3, -2, -1, 0, 1, 2, 3, 10, 50, 300};
  static const double places[] = {0,    1e-9, 0.5, 1.9, 2.404825557695773, 3.8317059702075125,
                                  9.99, 49.5, 299, 1e4};
  for (const int *n = orders; n < orders + COUNT(orders); n++) {
    for (const double *x = places; x < places + COUNT(places); x++) {
      const double j = jn(*n, *x), y = yn(*n, *x);
      assert_within(device_jn(*n, *x), j, 1e-15);
      assert_within(device_jn(*n, -*x), jn(*n, -*x), 1e-15);
      if (*x < abs(*n) && isnormal(j)) assert_within(device_jn(*n, *x) / j, 1, 1e-13);
      if (isinf(y))
        assert_same(device_yn(*n, *x), y);
      else
        assert_within(device_yn(*n, *x), y, 1e-13);
    }
  }
}
