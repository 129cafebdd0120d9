// For tests/core/exceptions_test.c. With -DHOST it is a library without bitcode that throws, and otherwise a
// program that calls that library.
#include <exception>

// NOLINTBEGIN(misc-*,cert-err*,performance-enum-size): every kind of throw, between two files

struct Tagged {
  long tag = 3;
};

struct Refusal : std::exception, virtual Tagged {
  const char *what() const noexcept override { return "refused"; }
};

enum Kind : long { NOTHING, CLASS, INTEGER, ADDRESS, STORED, UNEXPECTED };

extern "C" long risk(Kind);

#ifdef HOST

extern "C" long risk(Kind kind) {
  static Refusal lasting;
  if (kind == CLASS) throw Refusal();
  if (kind == INTEGER) throw 5;
  if (kind == ADDRESS) throw &lasting;
  if (kind == STORED) std::rethrow_exception(std::make_exception_ptr(7));
  if (kind == UNEXPECTED) throw 'c';
  return 2;
}

extern "C" int exceptions_left() { return std::uncaught_exceptions() + (std::current_exception() ? 1 : 0); }

extern "C" int caught_from(double (*entry)(Kind, double, double *, double *)) {
  double dx = 0, seed = 1;
  try {
    entry(UNEXPECTED, 1, &dx, &seed);
  } catch (char thrown) {
    return thrown;
  }
  return 0;
}

#else

extern "C" {
long destroyed;
}

namespace {
struct Counted {
  ~Counted() { destroyed++; }
};

[[gnu::noinline]] double scaled(Kind kind, double x) {
  const Counted counted;
  return static_cast<double>(risk(kind)) * x * x * x;
}
} // namespace

// x³ times 2, 3, 5, 30 or 7.
extern "C" double catching(Kind kind, double x) {
  const double cube = x * x * x;
  try {
    try {
      return scaled(kind, x);
    } catch (...) {
      destroyed += 10;
      throw;
    }
  } catch (const Tagged &base) {
    return static_cast<double>(base.tag) * cube;
  } catch (const Tagged *base) {
    return 10 * static_cast<double>(base->tag) * cube;
  } catch (int number) {
    return number * cube;
  }
}

extern "C" double through_pointer(long (*callback)(Kind), double x) {
  try {
    return static_cast<double>(callback(INTEGER)) * x;
  } catch (int number) {
    return number * x * x;
  }
}

extern "C" double passing(Kind kind, double x) { return scaled(kind, x); }

extern "C" double of_array(Kind kind, const double *x) { return scaled(kind, *x); }

#endif
// NOLINTEND(misc-*,cert-err*,performance-enum-size)
