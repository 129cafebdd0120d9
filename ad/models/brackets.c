// How far a loop has narrowed its bracket: see ad/solvers/correct.c, which makes these calls.
#include "ad/models/model.h"

#include <math.h>

typedef struct {
  double first, last; // how far its ends moved in one iteration
  uint64_t ways;      // a bit each for having gone down, stayed, and gone up
  uint64_t moves;
  double least, most; // of the points that an unrolled loop has tried
} progress;

// A move that rounding may have swallowed shows no way.
MODEL(void, adjit_bracket_note, progress *p, double move, double drift, double x) {
  move = stop_gradient(move);
  p->first = p->first > 0 && isfinite(p->first) ? p->first : move;
  p->last = move > 0 ? move : p->last;
  p->ways |= (uint64_t)(move > 1e-13 * fabs(x)) << (1 + (drift > 0) - (drift < 0));
  p->moves += move > 0;
}

// An unrolled loop shows only the points that it tries, from about the third on. One may be the last again.
// `before` is NaN at first.
MODEL(void, adjit_bracket_try, progress *p, double x, double before) {
  x = stop_gradient(x), before = stop_gradient(before);
  p->least = isnan(before) ? x : fmin(p->least, x);
  p->most = isnan(before) ? x : fmax(p->most, x);
  p->first = fmax(p->first, 8 * fabs(x - before));
  p->last = fmax(p->last / 2, fabs(x - before));
  p->ways = (uint64_t)(x - p->least > 8 * p->last) | (uint64_t)(p->most - x > 8 * p->last) << 2;
}

// A line search may shrink a long way towards 0, but stops while its bracket is as wide as its step is long.
INLINE bool has_shrunk(const progress *p, double x) {
  return p->first > 0 && p->last <= p->first / 500 && (p->last <= fabs(x) / 32 || p->last <= 1e-7 * p->first);
}

// A bracket that only ever went one way has run into its end, which is the result.
MODEL(bool, adjit_bracket_is_closed, const progress *p, double x) {
  return p->ways & (p->ways - 1) && has_shrunk(p, x);
}

// How close to `x` a solution must be for the loop to have found it. An extremum is located less sharply than
// a root. A loop that interpolates has a derivative of its own, which is replaced only where the two should
// agree.
MODEL(double, adjit_bracket_reach, const progress *p, double x, bool is_extremum, bool interpolates,
      bool is_sole) {
  const double size = fabs(stop_gradient(x)), sharpness = is_extremum ? 1e-6 : 1e-9;
  if (interpolates) return is_sole && p->moves > 1 ? sharpness * size : -1;
  if (has_shrunk(p, x)) return (4 * p->last) + (1e-5 * size) + (sharpness * p->first);
  return is_sole && !is_extremum ? sharpness * size : -1;
}
