// Finds the entries that a pattern lacks. Such an entry lands in the slot of its colour. If the pattern has
// nothing there, the slot isn't zero, which is conclusive. Otherwise it spoils another entry, and the probe
// then differs from the sum of the line's weighted entries.
//
// Rounding makes those differ too, so the probe only raises a suspicion. A proof decides, with further runs
// that leave some seeds out. It asks only whether a slot is exactly zero, so it needs no tolerance.
#include "api/matrices/sparse/pattern.h"
#include "api/matrices/sparse/sparse.h"

#include <float.h>
#include <math.h>
#include <string.h>

// A line's tolerance starts at the first, and grows only with rounding errors that a proof has vouched for.
// The second is reached by arithmetic in floats.
static const float least_tolerance = 16 * (float)DBL_EPSILON, most_tolerance = 64 * FLT_EPSILON;

// Multiples of the golden ratio keep any two weights apart, and the power keeps a stencil from cancelling
// them.
void sparse_prepare_probe(adjit_sparse *s) {
  const double golden_ratio = 0.6180339887498949;
  for (size_t j = 0; j < evaluation_seeds(&s->evaluation).count; j++) {
    const double turns = (double)j * golden_ratio;
    s->weights[j] = exp2(2 * (floor(turns) - turns));
  }
  for (size_t i = 0; i < evaluation_products(&s->evaluation).count; i++) s->tolerances[i] = least_tolerance;
}

// A NaN proves nothing, as a rule may make one of 0 × ∞.
static void require_zero(pool *p, const adjit_sparse *s, size_t slot, bool weighted) {
  const double product = evaluation_products(&s->evaluation).at[slot];
  if (!(fabs(product) > 0)) return;
  pool_fail(
      p, ADJIT_INVALID_ARGUMENT,
      "'%s': %s %zu has a derivative of %s outside the pattern; add the entry, or detect the pattern again "
      "at this point",
      s->name, s->evaluation.how == REVERSE ? "column" : "row", slot / s->evaluation.width,
      weighted ? pool_format(p, "the order of %.0e", product) : pool_format(p, "%g", product));
}

void sparse_check_uncovered(pool *p, const adjit_sparse *s, size_t pass) {
  const packed_lanes products = evaluation_products(&s->evaluation);
  for (size_t word = 0; word < s->words; word++)
    for (uint64_t bits = ~s->covered[(pass * s->words) + word]; bits; bits &= bits - 1) {
      const size_t slot = (word * SLOTS_IN_WORD) + (size_t)__builtin_ctzll(bits);
      if (slot < products.count * s->evaluation.width && products.at[slot] != 0)
        require_zero(p, s, slot, false);
    }
}

typedef struct {
  size_t line;
  double error; // relative to the size of the line's terms
} suspect;
typedef VEC(suspect) suspects;

// An infinity or a NaN hides the rest of its line, so that line is suspect too.
static suspects find_suspects(pool *p, const adjit_sparse *s, const double *values) {
  const packed_lanes products = evaluation_products(&s->evaluation);
  const double *probe = products.at + sparse_lane(s, s->colours, s->passes - 1);
  suspects found = {0};
  for (size_t i = 0; i < products.count; i++) {
    double sum = 0, size = 0;
    PATTERN_EACH (k, s->lines, i) {
      const double term = values[s->lines.entries ? s->lines.entries[k] : k] * s->weights[s->lines.seeds[k]];
      sum += term;
      size += fabs(term);
    }
    const double error = fabs(probe[i * s->evaluation.width] - sum);
    if (!(error <= s->tolerances[i] * size) || isinf(size)) VEC_PUSH(p, found, ((suspect){i, error / size}));
  }
  return found;
}

// The seeded elements whose entries may be spoilt. A Hessian's missing entry may show only in its mirror
// image's slot, where the suspect line is the seed.
static const bool *seeds_in_doubt(pool *p, const adjit_sparse *s, suspects lines) {
  const size_t count = evaluation_seeds(&s->evaluation).count;
  bool *doubted = memset(POOL_ARRAY(p, bool, count), s->wants_proof, count);
  VEC_EACH (one, lines) {
    PATTERN_EACH (k, s->lines, one.line) doubted[s->lines.seeds[k]] = true;
    if (s->evaluation.how == FORWARD_OVER_REVERSE) doubted[one.line] = true;
  }
  return doubted;
}

// Within a colour, each element in doubt gets a class of its own, and the others share one. Gives the most
// classes that a colour has.
static size_t classify(pool *p, const adjit_sparse *s, const bool *doubted, uint32_t *class_of) {
  uint32_t *counts = POOL_ARRAY(p, uint32_t, s->colours), *shared = POOL_ARRAY(p, uint32_t, s->colours),
           most = 0;
  for (size_t j = 0; j < evaluation_seeds(&s->evaluation).count; j++) {
    const uint32_t colour = s->colour_of[j];
    if (!doubted[j] && !shared[colour]) shared[colour] = ++counts[colour];
    class_of[j] = (doubted[j] ? ++counts[colour] : shared[colour]) - 1;
    if (counts[colour] > most) most = counts[colour];
  }
  return most;
}

// A class is seeded in the rounds whose bits its code has. All codes have equally many, so for any two
// classes some round seeds the first and not the second. That takes little more than log2(classes) rounds.
typedef struct {
  const uint32_t *class_of; // by seeded element
  const uint64_t *codes;    // by class
  unsigned rounds;
} design;

static uint64_t next_with_as_many_bits(uint64_t code) {
  const uint64_t carried = code + (code & -code);
  return carried | ((code ^ carried) >> (2 + __builtin_ctzll(code)));
}

static design design_for(pool *p, const adjit_sparse *s, suspects lines) {
  uint32_t *class_of = POOL_ARRAY(p, uint32_t, evaluation_seeds(&s->evaluation).count);
  const size_t classes = classify(p, s, seeds_in_doubt(p, s, lines), class_of);
  uint64_t *codes = POOL_ARRAY(p, uint64_t, classes);
  if (classes == 1) return (design){class_of, codes, 0};
  for (unsigned rounds = 2;; rounds++) {
    codes[0] = (UINT64_C(1) << (rounds / 2)) - 1;
    for (size_t i = 1; i < classes; i++)
      codes[i] = codes[i - 1] >> rounds ? codes[i - 1] : next_with_as_many_bits(codes[i - 1]);
    if (!(codes[classes - 1] >> rounds)) return (design){class_of, codes, rounds};
  }
}

// The lane in which an element is seeded, or else a number beyond the width.
static size_t lane_in(const adjit_sparse *s, design d, unsigned round, size_t pass, size_t j) {
  return d.codes[d.class_of[j]] >> round & 1 ? sparse_lane(s, s->colour_of[j], pass) : SIZE_MAX;
}

static void run_round(pool *p, adjit_sparse *s, design d, unsigned round, size_t pass) {
  const packed_lanes seeds = evaluation_seeds(&s->evaluation), products = evaluation_products(&s->evaluation);
  const size_t width = s->evaluation.width;
  memset(seeds.at, 0, seeds.count * width * sizeof(double));
  for (size_t j = 0; j < seeds.count; j++) {
    const size_t lane = lane_in(s, d, round, pass, j);
    if (lane < width) seeds.at[(j * width) + lane] = s->weights[j];
  }
  pool_check(p, evaluation_run(&s->evaluation, s->derivative));
  for (size_t i = 0; i < products.count; i++) {
    double *slots = products.at + (i * width);
    PATTERN_EACH (k, s->lines, i) {
      const size_t lane = lane_in(s, d, round, pass, s->lines.seeds[k]);
      if (lane < width) slots[lane] = 0; // the pattern accounts for it
    }
    for (size_t lane = 0; lane < width; lane++)
      if (slots[lane] != 0) require_zero(p, s, (i * width) + lane, true);
  }
}

void sparse_check_probe(pool *p, adjit_sparse *s, const double *values) {
  enum { MARGIN = 16 };
  const suspects lines = find_suspects(p, s, values);
  if (!lines.count && !s->wants_proof) return;
  const design d = design_for(p, s, lines);
  for (unsigned round = 0; round < d.rounds; round++)
    for (size_t pass = 0; pass * s->evaluation.width < s->colours; pass++) run_round(p, s, d, round, pass);
  s->wants_proof = false;
  VEC_EACH (one, lines)
    if (one.error <= most_tolerance)
      s->tolerances[one.line] = fminf(MARGIN * (float)one.error, most_tolerance);
}
