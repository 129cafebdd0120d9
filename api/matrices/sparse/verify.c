// Finds the entries that a pattern lacks, whatever their size. Such an entry lands in the slot of its colour,
// where it may spoil another.
//
// Each seeded element has a code, and no code of one colour is part of another. So a missing entry's code has
// a bit that the line's own entry of that colour lacks. The marks of base/abi/sparsity.h carry all these bits
// through the evaluation itself. A marked dependence may still cancel, so a proof decides, with a further run
// for each bit. That also serves a function whose derivative can't carry marks.
#include "api/matrices/sparse/pattern.h"
#include "api/matrices/sparse/sparse.h"
#include "base/abi/sparsity.h"

#include <math.h>
#include <string.h>

// Within a colour, each element in doubt gets a class of its own, and the others share one. Gives the most
// classes that a colour has. All are in doubt if `doubted` is null.
static size_t classify(pool *p, sparse_colouring c, const bool *doubted, uint32_t *class_of) {
  uint32_t *counts = POOL_ARRAY(p, uint32_t, c.colours), *shared = POOL_ARRAY(p, uint32_t, c.colours),
           most = 1;
  for (size_t j = 0; j < c.elements; j++) {
    const uint32_t colour = c.of[j];
    const bool alone = !doubted || doubted[j];
    if (!alone && !shared[colour]) shared[colour] = ++counts[colour];
    class_of[j] = (alone ? ++counts[colour] : shared[colour]) - 1;
    if (counts[colour] > most) most = counts[colour];
  }
  return most;
}

static uint64_t next_with_as_many_bits(uint64_t code) {
  const uint64_t carried = code + (code & -code);
  return carried | ((code ^ carried) >> (2 + __builtin_ctzll(code)));
}

// All codes have equally many bits set, which takes little more than log2(classes) of them.
static sparse_codes codes_for(pool *p, sparse_colouring c, const bool *doubted) {
  uint32_t *class_of = POOL_ARRAY(p, uint32_t, c.elements);
  const size_t classes = classify(p, c, doubted, class_of);
  uint64_t *codes = POOL_ARRAY(p, uint64_t, classes);
  for (unsigned bits = 1;; bits++) {
    codes[0] = (UINT64_C(1) << ((bits + 1) / 2)) - 1;
    for (size_t i = 1; i < classes; i++)
      codes[i] = codes[i - 1] >> bits ? codes[i - 1] : next_with_as_many_bits(codes[i - 1]);
    if (!(codes[classes - 1] >> bits)) return (sparse_codes){class_of, codes, bits};
  }
}

sparse_codes sparse_codes_of(pool *p, sparse_colouring c) { return codes_for(p, c, NULL); }

static uint64_t bits_of(double mark) {
  uint64_t bits = 0;
  memcpy(&bits, &mark, sizeof bits);
  return bits;
}

// A product may have turned a zero into -0, whose sign then shows in a sum.
void sparse_prepare_marks(adjit_sparse *s, sparse_codes codes) {
  const size_t lines = evaluation_products(&s->evaluation).count, lanes = s->evaluation.width - s->per_pass;
  const uint64_t empty = s->marks.fit_floats ? NARROW_MARK_BASE : WIDE_MARK_BASE, sign = bits_of(-0.0);
  for (size_t j = 0; j < evaluation_seeds(&s->evaluation).count; j++) {
    const size_t place = s->colour_of[j] % s->per_pass % s->marks.per_lane;
    const size_t shift = (s->marks.fit_floats ? NARROW_MARK_SHIFT : 0) + (place * codes.bits);
    const uint64_t mark = empty | codes.of_class[codes.class_of[j]] << shift;
    memcpy(&s->marks.of[j], &mark, sizeof mark);
  }
  for (size_t k = 0; k < s->passes * lines * lanes; k++) s->marks.allowed[k] = sign;
  for (size_t i = 0; i < lines; i++)
    PATTERN_EACH (k, s->lines, i) {
      const size_t j = s->lines.seeds[k], pass = s->colour_of[j] / s->per_pass;
      const size_t lane = s->colour_of[j] % s->per_pass / s->marks.per_lane;
      s->marks.allowed[(((pass * lanes) + lane) * lines) + i] |= bits_of(s->marks.of[j]);
    }
}

// A NaN proves nothing, as a rule may make one of 0 × ∞. `covered` has a bit for each lane that the pattern
// accounts for.
static void require_zeros(pool *p, const adjit_sparse *s, size_t line, unsigned covered, bool weighted) {
  const double *slots = evaluation_products(&s->evaluation).at + (line * s->evaluation.width);
  for (size_t lane = 0; lane < s->per_pass; lane++) {
    if (covered >> lane & 1 || !(fabs(slots[lane]) > 0)) continue;
    pool_fail(p, ADJIT_INVALID_ARGUMENT,
              "'%s': %s %zu has a derivative of %s outside the pattern; add the entry, or detect the pattern "
              "again at this point",
              s->name, s->evaluation.how == REVERSE ? "column" : "row", line,
              weighted ? pool_format(p, "the order of %.0e", slots[lane])
                       : pool_format(p, "%g", slots[lane]));
  }
}

static unsigned lane_bit(const adjit_sparse *s, size_t lane) { return lane < s->per_pass ? 1U << lane : 0; }

// An entry in a slot that the pattern leaves empty needs no proof. Otherwise this notes the seeded elements
// whose entries may be spoilt. A Hessian's missing entry may show only in its mirror
// image's slot, where the line is the seed.
static void doubt_line(pool *p, const adjit_sparse *s, size_t pass, size_t line, bool **doubted) {
  unsigned covered = 0;
  PATTERN_EACH (k, s->lines, line)
    covered |= lane_bit(s, sparse_lane(s, s->colour_of[s->lines.seeds[k]], pass));
  require_zeros(p, s, line, covered, false);
  if (!*doubted) *doubted = POOL_ARRAY(p, bool, evaluation_seeds(&s->evaluation).count);
  PATTERN_EACH (k, s->lines, line) (*doubted)[s->lines.seeds[k]] = true;
  if (s->evaluation.how == FORWARD_OVER_REVERSE) (*doubted)[line] = true;
}

void sparse_check_marks(pool *p, const adjit_sparse *s, size_t pass, bool **doubted) {
  const packed_lanes products = evaluation_products(&s->evaluation);
  const size_t width = s->evaluation.width, lanes = width - s->per_pass;
  for (size_t lane = 0; lane < lanes; lane++) {
    const uint64_t *allowed = s->marks.allowed + (((pass * lanes) + lane) * products.count);
    const double *marks = products.at + s->per_pass + lane;
    for (size_t i = 0; i < products.count; i++)
      if (bits_of(marks[i * width]) & ~allowed[i]) doubt_line(p, s, pass, i, doubted);
  }
}

// Multiples of the golden ratio keep any two weights apart, and the power keeps a stencil from cancelling
// them.
static const double *weights_for(pool *p, size_t count) {
  const double golden_ratio = 0.6180339887498949;
  double *weights = POOL_ARRAY(p, double, count);
  for (size_t j = 0; j < count; j++) {
    const double turns = (double)j * golden_ratio;
    weights[j] = exp2(2 * (floor(turns) - turns));
  }
  return weights;
}

// One run of a proof seeds the elements of one pass whose codes have one bit.
typedef struct {
  sparse_codes codes;
  const double *weights;
  unsigned bit;
  size_t pass;
} trial;

// The lane in which an element is seeded, or else a number beyond those of colours.
static size_t lane_in(const adjit_sparse *s, trial t, size_t j) {
  return t.codes.of_class[t.codes.class_of[j]] >> t.bit & 1 ? sparse_lane(s, s->colour_of[j], t.pass)
                                                            : SIZE_MAX;
}

// It asks only whether a slot is exactly zero, so it needs no tolerance.
static void run_trial(pool *p, adjit_sparse *s, trial t) {
  const packed_lanes seeds = evaluation_seeds(&s->evaluation), products = evaluation_products(&s->evaluation);
  const size_t width = s->evaluation.width;
  memset(seeds.at, 0, seeds.count * width * sizeof(double));
  for (size_t j = 0; j < seeds.count; j++) {
    const size_t lane = lane_in(s, t, j);
    if (lane < s->per_pass) seeds.at[(j * width) + lane] = t.weights[j];
  }
  pool_check(p, evaluation_run(&s->evaluation, s->derivative));
  for (size_t i = 0; i < products.count; i++) {
    unsigned covered = 0;
    PATTERN_EACH (k, s->lines, i) covered |= lane_bit(s, lane_in(s, t, s->lines.seeds[k]));
    require_zeros(p, s, i, covered, true);
  }
}

void sparse_prove(pool *p, adjit_sparse *s, const bool *doubted) {
  s->is_seeded = false;
  const sparse_colouring c = {s->colour_of, evaluation_seeds(&s->evaluation).count, s->colours};
  trial t = {.codes = codes_for(p, c, doubted), .weights = weights_for(p, c.elements)};
  for (; t.bit < t.codes.bits; t.bit++)
    for (t.pass = 0; t.pass < s->passes; t.pass++) run_trial(p, s, t);
}
