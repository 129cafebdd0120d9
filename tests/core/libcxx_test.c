// C++ that is compiled against libc++. Each function here is `double name(double x)`.
#include "tests/support/support.h"

#include <dlfcn.h>

static const char reverse[] = "Reverse, Active, Active";
static const double point = 0.3;

static adjit_program *with_libcxx(const char *source, const char *level) {
  assert_non_null(dlopen("libc++.so.1", RTLD_NOW | RTLD_GLOBAL));
  return program_with(source, format("-xc++ -std=c++17 -stdlib=libc++ %s", level));
}

static double slope_of(adjit_program *program, const char *function) {
  const double slope = slope_at(compile(program, function, reverse), point);
  assert_ok(adjit_take_status());
  return slope;
}

// clang-format off
static const char library[] = "#include <algorithm>\n#include <cstring>\n#include <memory>\n#include <string>\n" SOURCE(
  struct Part { std::string name; double mass; };
  extern "C" double named(double x) {
    Part parts[] = {{"a", x}, {"a name that is too long to be kept in place", x * x}};
    std::string &s = parts[0].name;
    for (int i = 0; i < 13; i++) s += std::to_string(i * 10);
    s.insert(1, s, 25, 3).erase(4, 20).replace(0, 1, 2, 'b').push_back('!');
    s.resize(s.size() + 1, '?');
    parts[1].name = "<" + s;
    return (parts[1].name == "<bb01200110120!?" ? 5 : 0) * parts[0].mass + s.at(2) * parts[1].mass;
  }
  extern "C" double carried(double x) {
    const double numbers[] = {x, x * x, 7 * x, 1};
    std::string bytes(reinterpret_cast<const char *>(numbers), sizeof(double));
    bytes.append(reinterpret_cast<const char *>(numbers + 1), 3 * sizeof(double));
    double back[2];
    bytes.copy(reinterpret_cast<char *>(back), sizeof back, sizeof(double));
    return back[0] * back[1];
  }
  extern "C" double sorted(double x) {
    double v[] = {3 * x, x * x, -x, 1, 2 * x};
    std::sort(v, v + 5);
    return v[0] + 10 * v[1] + 100 * v[2] + 1000 * v[3];
  }
  extern "C" double shared(double x) {
    const auto first = std::make_shared<double>(x);
    const std::weak_ptr<double> weak = first;
    return *weak.lock() * *first;
  });

static const char streams[] = "#include <sstream>\n" SOURCE(
  extern "C" double logged(double x) {
    const double k = std::stod("2.5");
    std::ostringstream log;
    log << "x = " << x << 3;
    return k * x;
  }
  extern "C" double through_string(double x) { return std::stod(" " + std::to_string(x)); }
  extern "C" double through_its_string(double x) {
    std::ostringstream stream;
    stream << x;
    return atof(stream.str().c_str());
  }
  extern "C" double through_both(double x) {
    double back[2] = {0, 1};
    std::istringstream(std::to_string(x)) >> back[x > 1];
    return back[0] * back[1];
  });
// clang-format on

TEST(strings_sorting_and_shared_pointers_keep_derivatives) {
  static const char *const levels[] = {"-O0", "-O2"};
  for (size_t i = 0; i < COUNT(levels); i++) {
    adjit_program *program = with_libcxx(library, levels[i]);
    assert_close(slope_of(program, "named"), 5 + ('0' * 2 * point));
    assert_close(slope_of(program, "carried"), 7 * 3 * point * point);
    assert_close(slope_of(program, "sorted"), -1 + (10 * 2 * point) + (100 * 2) + (1000 * 3));
    assert_close(slope_of(program, "shared"), 2 * point);
  }
}

TEST(an_active_number_may_be_written_to_a_stream_but_not_read_back) {
  static const char *const functions[] = {"through_string", "through_its_string", "through_both"};
  adjit_program *program = with_libcxx(streams, "-O2");
  assert_close(slope_of(program, "logged"), 2.5);
  for (size_t i = 0; i < COUNT(functions); i++) {
    WHOLE(compile(program, functions[i], reverse), double, double, double *, double *)(point, &(double){0},
                                                                                       &(double){1});
    assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "reads back an active number");
  }
}
