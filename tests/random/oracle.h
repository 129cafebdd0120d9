// C++ that compiles the C file PROGRAM with dual numbers in place of `double`, and shares nothing with adjit.
// It also judges the point: no comparison can be trusted near a tie, or where values are huge.
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool unreliable;
static long operations;
static double noise; // stands for the rounding that another order of evaluation would give

struct dual {
  double value, tangent;
  dual() = default;
  constexpr dual(double value, double tangent = 0) : value(value), tangent(tangent) {}
  explicit operator long() const;
};

static dual chain(double value, double by_a, dual a, double by_b = 0, dual b = 0) {
  const double tangent = by_a * a.tangent + by_b * b.tangent;
  unreliable |= !(fabs(value) < 1e5 && fabs(tangent) < 1e5);
  const double factor = 1 + noise * (double)(++operations * 7919 % 13 - 6);
  return {value * factor, tangent * factor};
}

static bool is_tie(dual a, dual b) { return fabs(a.value - b.value) < 1e-7 + 1e3 * noise; }

static bool operator<(dual a, dual b) {
  unreliable |= is_tie(a, b);
  return a.value < b.value;
}

// A tie is harmless here if both sides move together.
static dual choose(bool first, dual a, dual b) {
  unreliable |= is_tie(a, b) && fabs(a.tangent - b.tangent) > 1e-12;
  return first ? a : b;
}

static bool operator>(dual a, dual b) { return b < a; }
static dual operator-(dual a) { return {-a.value, -a.tangent}; }
static dual operator+(dual a, dual b) { return chain(a.value + b.value, 1, a, 1, b); }
static dual operator-(dual a, dual b) { return chain(a.value - b.value, 1, a, -1, b); }
static dual operator*(dual a, dual b) { return chain(a.value * b.value, b.value, a, a.value, b); }
static dual operator/(dual a, dual b) {
  return chain(a.value / b.value, 1 / b.value, a, -a.value / (b.value * b.value), b);
}
static void operator+=(dual &a, dual b) { a = a + b; }
static void operator-=(dual &a, dual b) { a = a - b; }
static void operator*=(dual &a, dual b) { a = a * b; }
static dual fmin(dual a, dual b) { return choose(a.value < b.value, a, b); }
static dual fmax(dual a, dual b) { return choose(a.value > b.value, a, b); }
static dual fabs(dual a) { return fmax(a, -a); }
static dual fma(dual a, dual b, dual c) { return a * b + c; }
static dual sin(dual a) { return chain(sin(a.value), cos(a.value), a); }
static dual cos(dual a) { return chain(cos(a.value), -sin(a.value), a); }
static dual exp(dual a) { return chain(exp(a.value), exp(a.value), a); }
static dual log(dual a) { return chain(log(a.value), 1 / a.value, a); }
static dual sqrt(dual a) { return chain(sqrt(a.value), 0.5 / sqrt(a.value), a); }
static dual tanh(dual a) { return chain(tanh(a.value), 1 - tanh(a.value) * tanh(a.value), a); }

static dual adjit_stop_gradient(dual a) { return a.value; }

dual::operator long() const {
  unreliable |= is_tie(value, round(value));
  return (long)value;
}

#define double dual
#define OTHER dual
#include PROGRAM
#undef double

// Each returns the number of outputs, which it leaves at the start of `memory`.
static long call(dual (*kernel)(long, long, const dual *, const dual *), long n, long m, long, dual *memory,
                 long second) {
  *memory = kernel(n, m, memory, memory + second);
  return 1;
}

static long call(void (*map)(const dual *, dual *), long, long, long length, dual *memory, long second) {
  map(memory, memory + second);
  return length;
}

struct entry {
  long output, by;
  double slope;
};

// `inputs` starts with x, and y or the data start at `second`. The outputs of a map are the whole memory.
// Gives them and their nonzero derivatives by the first `count` inputs, and returns the number of those.
// Returns -1 if the point is unreliable, or if errors the size of `rounding` move the results by more than
// `allowed`.
extern "C" int oracle(long n, long m, long length, long second, long count, const double *inputs,
                      double rounding, double allowed, double *values, entry *entries) {
  enum { MAX_OPERATIONS = 30000 };
  dual memory[length], noisy[length];
  for (long i = 0; i < length; i++) noisy[i] = dual(inputs[i], i < count ? cos((double)i) : 0);
  unreliable = false, operations = 0, noise = rounding;
  const long outputs = call(f, n, m, length, noisy, second);
  int found = 0;
  for (long by = 0; by < count && !unreliable && operations < MAX_OPERATIONS; by++) {
    for (long i = 0; i < length; i++) memory[i].value = inputs[i], memory[i].tangent = i == by;
    operations = 0, noise = 0;
    call(f, n, m, length, memory, second);
    for (long i = 0; i < outputs; i++) {
      values[i] = memory[i].value;
      noisy[i].tangent -= cos((double)by) * memory[i].tangent;
      if (memory[i].tangent) entries[found++] = {i, by, memory[i].tangent};
    }
  }
  double error = 0;
  for (long i = 0; i < outputs; i++)
    error = hypot(error, hypot(noisy[i].value - values[i], noisy[i].tangent));
  return !unreliable && operations < MAX_OPERATIONS && error <= allowed ? found : -1;
}
