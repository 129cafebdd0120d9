// Compiled libstdc++ throws, and the function catches: by type, as anything, and after a rethrow.
// x: 0.9 1.4
// x: 0.3 2.2
// outputs: 7
#include <fstream>
#include <locale>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

namespace {
struct Doubler {
  double &total;
  ~Doubler() { total *= 2; }
};

struct Carrier : std::runtime_error {
  explicit Carrier(double value) : std::runtime_error("carrier"), number(value) {}
  double number;
};

[[gnu::noinline]] double setting(const char *path, double &total) {
  const Doubler doubler{total};
  std::ifstream in;
  in.exceptions(std::ios::failbit);
  in.open(path);
  return 1;
}

[[gnu::noinline]] double passed_on(double x, double &total) {
  try {
    return std::locale("no such locale") == std::locale::classic() ? x : 0;
  } catch (...) {
    total += x * x;
    throw;
  }
}

[[gnu::noinline]] double squared_through(size_t count, double x) {
  const std::vector<double> room(count, x);
  const double *volatile last = &room.back();
  return *last * x;
}

[[gnu::noinline]] double either(double x, std::string &text) {
  if (x > 0.5) throw Carrier(x * x);
  text.insert(text.size() + 1, "past the end");
  return x;
}
} // namespace

extern "C" void f(const double *x, double *y) {
  y[0] = x[0] * x[1];
  try {
    y[1] = setting("/no/such/file", y[0]);
  } catch (const std::logic_error &) {
    y[1] = x[0];
  } catch (const std::ios::failure &) {
    y[1] = y[0] * x[1];
  }
  try {
    y[2] += passed_on(x[0], y[2]);
  } catch (const std::runtime_error &error) {
    y[2] *= error.what()[0] ? x[1] : 1;
  }
  for (const size_t count : {size_t{1} << 50U, size_t{3}}) {
    try {
      y[3] += squared_through(count, x[1]);
    } catch (const std::bad_alloc &) {
      y[3] += x[0];
    }
  }
  std::string text = x[0] > 0.5 ? "12" : "twelve";
  try {
    y[4] = either(x[0], text);
  } catch (const Carrier &carrier) {
    y[4] = carrier.number;
  } catch (const std::exception &error) {
    y[4] = error.what()[0] ? x[0] * x[1] : 0;
  }
  try {
    y[5] = std::stoi(text) * x[0];
  } catch (const std::invalid_argument &) {
    y[5] = x[1] * x[1];
  }
  try {
    y[6] = x[0] * static_cast<double>(text.substr(3).size() + text.at(4));
  } catch (...) {
    y[6] = x[0] / x[1];
  }
}
