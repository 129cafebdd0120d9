// No one step suits every function. The first is relative to the input, and mostly confirms the derivative.
// Finer ones follow where the function is rough at that scale, and coarser ones where rounding hides its
// slope.
//
// Three steps in a row make an estimate. Its *noise* is the most by which their samples depart from a smooth
// curve, whether from truncation, cancellation or a kink, and its uncertainty is that noise over the step.
#include "api/matrices/differences.h"

#include <float.h>
#include <math.h>

enum { SAMPLES = 4, WINDOW = 3, MOST_FINER = 32, MOST_COARSER = 4 };
// The ratio is irrational, so that no period and no grid of rounding suits two steps.
static const double first_step = 1e-4, coarsest_step = 1.0 / 32, ratio = 4.123105625617661;

// Of one output, at one step or over a window of them.
typedef struct {
  double slope, step;
  double noise, rounding; // of the samples: what was seen, and the least that their size allows
  double drift;           // of the slope, if the input were off by a few roundings
  bool flat;              // no sample differs from the centre
} estimate;

struct differencer {
  pool *pool;
  sampled_function f;
  double x;
  const double *claimed;
  double *samples[SAMPLES]; // at -2, -1, 1 and 2 steps
  estimate *steps[WINDOW];  // the latest, the coarsest first
  estimate *best;
  double *last_noise; // of the window before
};

static double scale_of(double x) { return isnormal(x) ? fabs(x) : 1; }
double differences_first_step(double x) { return first_step * scale_of(x); }

differencer *differencer_create(pool *p, sampled_function f) {
  differencer *d = POOL_NEW(p, differencer);
  *d = (differencer){.pool = p,
                     .f = f,
                     .best = POOL_ARRAY(p, estimate, f.outputs),
                     .last_noise = POOL_ARRAY(p, double, f.outputs)};
  for (size_t k = 0; k < SAMPLES; k++) d->samples[k] = POOL_ARRAY(p, double, f.outputs);
  for (size_t k = 0; k < WINDOW; k++) d->steps[k] = POOL_ARRAY(p, estimate, f.outputs);
  return d;
}

static double uncertainty_of(estimate e) { return (((4 * e.noise) + e.rounding) / e.step) + e.drift; }
static bool is_rough(estimate e) { return e.noise > 16 * e.rounding; }
static bool is_clear(estimate e) { return uncertainty_of(e) < fabs(e.slope) / 4; }
static bool allows(estimate e, double slope) { return fabs(slope - e.slope) <= uncertainty_of(e); }
static bool confirms(estimate e, double slope) {
  return allows(e, slope) && fabs(slope - e.slope) <= 1e-7 * fabs(slope) && (!is_rough(e) || is_clear(e));
}
static bool overlap(estimate a, estimate b) {
  return fabs(a.slope - b.slope) <= uncertainty_of(a) + uncertainty_of(b);
}
static bool improves(estimate e, estimate best) {
  return isnan(best.slope) || (overlap(e, best) && uncertainty_of(e) < uncertainty_of(best));
}

// Central and of the fourth order, or at the edge of the function's domain one-sided and of the second.
static estimate estimate_at_step(const differencer *d, size_t output, double step) {
  const double centre = d->f.centre[output];
  double rise[SAMPLES], size = fabs(centre);
  estimate e = {.step = step, .flat = true};
  for (size_t k = 0; k < SAMPLES; k++) {
    rise[k] = d->samples[k][output] - centre;
    if (isfinite(rise[k])) size = fmax(size, fabs(d->samples[k][output]));
    e.flat &= rise[k] == 0;
  }
  const bool left = isfinite(rise[0] + rise[1]), right = isfinite(rise[2] + rise[3]);
  if (left && right) {
    e.slope = ((rise[2] - rise[1]) - ((rise[3] - rise[0]) / 8)) / (1.5 * step);
    e.noise = fabs(((rise[0] + rise[3]) / 4) - (rise[1] + rise[2]));
    e.drift = 8 * d->f.epsilon * fabs(d->x / step) * fabs((rise[1] + rise[2]) / step);
  } else {
    const double near = rise[left ? 1 : 2], far = rise[left ? 0 : 3];
    e.slope = ((2 * near) - (far / 2)) / (left ? -step : step);
    e.noise = fabs(far - (2 * near));
  }
  // An output that never moves may be what is left of larger numbers that cancel.
  e.rounding = (2 * d->f.epsilon * (e.flat ? 4 * fmax(size, 1) : size)) + (4 * DBL_TRUE_MIN);
  if (!isfinite(e.slope)) e.slope = NAN;
  return e;
}

// Moves the window on by one step.
static void sample(differencer *d, double wanted) {
  static const double multiples[SAMPLES] = {-2, -1, 1, 2};
  const double step = (fabs(d->x) + wanted) - fabs(d->x); // which the input can take exactly
  for (size_t k = 0; k < SAMPLES; k++)
    d->f.run(d->pool, d->f.context, d->x + (multiples[k] * step), d->samples[k]);
  estimate *reused = d->steps[0];
  for (size_t k = 0; k + 1 < WINDOW; k++) d->steps[k] = d->steps[k + 1];
  d->steps[WINDOW - 1] = reused;
  for (size_t i = 0; i < d->f.outputs; i++) reused[i] = estimate_at_step(d, i, step);
}

static estimate estimate_over_window(const differencer *d, size_t output) {
  estimate e = d->steps[0][output];
  for (size_t k = 1; k < WINDOW; k++) {
    const estimate coarse = d->steps[k - 1][output], fine = d->steps[k][output];
    e.noise = fmax(e.noise, fmax(fine.noise, fabs(coarse.slope - fine.slope) * coarse.step));
    if (isnan(fine.slope)) e.slope = NAN;
  }
  return e;
}

// A feature that is narrower than the first step makes its estimate wrong altogether, so a finer one may
// overrule it. But where the noise vanishes all at once, the step has come to lie between two kinks or two
// roundings, which says nothing about the slope across them.
static bool replaces(estimate finer, estimate best, double last_noise, double claimed) {
  const bool sudden = !is_rough(finer) && last_noise > 4096 * finer.rounding;
  if (improves(finer, best)) return !sudden || allows(finer, claimed);
  return !sudden && !overlap(finer, best) && (allows(finer, claimed) || (is_clear(finer) && !is_clear(best)));
}

// Returns whether a still finer step may help.
static bool take_finer(differencer *d, size_t i) {
  const estimate e = estimate_over_window(d, i);
  estimate *best = &d->best[i];
  const double last_noise = d->last_noise[i];
  d->last_noise[i] = isnan(e.slope) ? 0 : e.noise;
  if (confirms(*best, d->claimed[i])) return false;
  if (isnan(e.slope)) return true;
  if (replaces(e, *best, last_noise, d->claimed[i]))
    *best = e;
  else
    best->noise = fmax(best->noise, e.noise); // what a finer step shows is there at a coarser one too
  return is_rough(e) && !confirms(*best, d->claimed[i]);
}

// Whether the function may have rounded away what the derivative claims, as exp(x) - 1 does a step of 1e-18.
static bool may_be_blind(const differencer *d, estimate e, double claimed) {
  return !allows(e, claimed) && (e.flat || fabs(claimed - e.slope) * e.step < 8 * d->f.epsilon);
}

// The function may not survive far from the point, so these steps are taken only where they are needed.
static bool wants_coarser(const differencer *d, size_t i) {
  const estimate best = d->best[i];
  const double claimed = d->claimed[i];
  if (isnan(best.slope) || confirms(best, claimed)) return false;
  return uncertainty_of(best) > 1e-6 * (1 + fabs(claimed)) || may_be_blind(d, best, claimed);
}

// A coarser step helps only while its noise is still that of rounding.
static void take_coarser(differencer *d, size_t i) {
  estimate e = estimate_over_window(d, i), *best = &d->best[i];
  if (isnan(e.slope) || !wants_coarser(d, i)) return;
  const bool quiet = e.noise <= 16 * fmax(best->noise, best->rounding);
  e.noise = fmax(e.noise, best->noise);
  if (overlap(e, *best) ? quiet && improves(e, *best)
                        : may_be_blind(d, *best, d->claimed[i]) && allows(e, d->claimed[i]))
    *best = e;
}

// The latest step was `step`.
static void try_finer(differencer *d, double step) {
  bool wanted = true;
  for (size_t taken = 1; wanted && taken < MOST_FINER && (step /= ratio) > DBL_EPSILON * fabs(d->x);
       taken++) {
    sample(d, step);
    wanted = taken + 1 < WINDOW;
    for (size_t i = 0; taken + 1 >= WINDOW && i < d->f.outputs; i++) wanted |= take_finer(d, i);
  }
}

static void try_coarser(differencer *d, double step) {
  bool wanted = false;
  for (size_t i = 0; i < d->f.outputs; i++) wanted |= wants_coarser(d, i);
  for (size_t taken = 1; wanted && taken < MOST_COARSER + WINDOW; taken++) {
    sample(d, step);
    step /= ratio;
    for (size_t i = 0; taken >= WINDOW && i < d->f.outputs; i++) take_coarser(d, i);
  }
}

void differences_at(differencer *d, double x, const double *claimed, difference *found) {
  const double scale = scale_of(x);
  d->x = x;
  d->claimed = claimed;
  sample(d, first_step * scale);
  bool confirmed = true;
  for (size_t i = 0; i < d->f.outputs; i++) {
    const estimate e = d->steps[WINDOW - 1][i];
    d->best[i] = confirms(e, claimed[i]) ? e : (estimate){.slope = NAN}; // one step can't tell its own noise
    d->last_noise[i] = 0;
    confirmed &= !isnan(d->best[i].slope);
  }
  if (!confirmed) {
    try_finer(d, first_step * scale);
    try_coarser(d, coarsest_step * scale);
    if (scale < 0.1) try_coarser(d, first_step); // a small input needn't have a small scale
  }
  for (size_t i = 0; i < d->f.outputs; i++)
    found[i] = (difference){d->best[i].slope, uncertainty_of(d->best[i])};
}

double difference_error(difference d, double derivative) {
  const double excess = fabs(derivative - d.slope) - d.uncertainty;
  if (!isfinite(derivative) || isnan(excess)) return INFINITY;
  return excess > 0 ? excess / (fabs(d.slope) + fmin(1, fmax(fabs(d.slope), fabs(derivative)))) : 0;
}
