// How far a planar arm's tip is from its goal in many poses, with a small class for rigid motions.
// sizes: 2000 7 0
// x: 14 0.2 1
// data: 18000 -1 1
#include <cmath>
#include <span>

namespace {
struct Motion {
  double c = 1, s = 0, x = 0, y = 0; // NOLINT(misc-non-private-member-variables-in-classes)
  Motion operator*(const Motion &m) const {
    return {(c * m.c) - (s * m.s), (s * m.c) + (c * m.s), x + (c * m.x) - (s * m.y),
            y + (s * m.x) + (c * m.y)};
  }
};

Motion joint(double angle, double length) {
  const double c = std::cos(angle), s = std::sin(angle);
  return {c, s, length * c, length * s};
}
} // namespace

extern "C" double f(long poses, long joints, long, const double *x, const double *data) {
  const std::span<const double> lengths(x, joints), offsets(x + joints, joints);
  double total = 0;
  for (long p = 0; p < poses; p++) {
    const std::span<const double> pose(data + (p * (joints + 2)), joints + 2);
    Motion tip;
    for (size_t j = 0; j < lengths.size(); j++) tip = tip * joint(pose[j] + offsets[j], lengths[j]);
    total += std::hypot(tip.x - pose[joints], tip.y - pose[joints + 1]);
  }
  return total;
}
