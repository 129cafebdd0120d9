// Decides whether two sweeps of an entry's arrays touch a byte in common, and in which order. Each question
// is an equation in the loops' indices, so the time doesn't grow with the length of contiguous arrays, of
// interleaved ones, or of a matrix's blocks.
#include "base/abi/overlaps.h"

#include "base/abi/runtime.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
  const rt_footprint *footprint;
  const rt_sweep *sweeps;
  const rt_access *accesses;
  const int64_t *words;
} overlap_job;

// One access, or all of a sweep's together, at its addresses in this call.
typedef struct {
  const rt_sweep *sweep;
  int32_t flags, position;
  int64_t start, size, counts[RT_MAX_LOOPS], steps[RT_MAX_LOOPS];
} overlap_box;

// Asks for a sum of multiples of the steps, each by less than its count, from `low` to `high`.
typedef struct {
  int64_t low, high;
  int size;
  struct {
    int64_t step, count;
  } terms[2 * RT_MAX_LOOPS]; // the steps are positive, and descend
} overlap_equation;

typedef struct {
  int64_t low, high;
} overlap_hull;

// No real access goes beyond these, but one that a failure forestalls may.
static const int64_t first_address = 4096, last_address = INT64_C(1) << 52;

static void add_unknown(overlap_equation *e, int64_t step, int64_t count) {
  if (!step || count < 2) return;
  if (step < 0) {
    step = -step;
    e->low += step * (count - 1);
    e->high += step * (count - 1);
  }
  int at = 0;
  while (at < e->size && e->terms[at].step > step) at++;
  if (at < e->size && e->terms[at].step == step) {
    e->terms[at].count += count - 1;
    return;
  }
  for (int i = e->size++; i > at; i--) e->terms[i] = e->terms[i - 1];
  e->terms[at].step = step;
  e->terms[at].count = count;
}

static int64_t common_divisor(int64_t a, int64_t b) {
  while (b) {
    const int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// With the terms from `first` on.
// NOLINTNEXTLINE(misc-no-recursion): once for each term
static bool has_solution(const overlap_equation *e, int first, int64_t low, int64_t high) {
  if (high < 0 || first == e->size) return low <= 0 && high >= 0;
  const int64_t step = e->terms[first].step;
  int64_t rest = 0, divisor = step;
  for (int i = first + 1; i < e->size; i++) {
    rest += e->terms[i].step * (e->terms[i].count - 1);
    divisor = common_divisor(divisor, e->terms[i].step);
  }
  if (high - (high % divisor) < low) return false;
  for (int64_t i = low > rest ? (low - rest + step - 1) / step : 0;
       i < e->terms[first].count && i * step <= high; i++)
    if (has_solution(e, first + 1, low - (i * step), high - (i * step))) return true;
  return false;
}

// Within one iteration of the `same` outermost loops. With `later`, `b` is in a later one of the next loop.
static bool boxes_meet(const overlap_box *a, const overlap_box *b, int same, bool later) {
  overlap_equation e = {.low = b->start - a->start - a->size + 1, .high = b->start - a->start + b->size - 1};
  int next = 0;
  for (; next < same; next++) add_unknown(&e, a->steps[next] - b->steps[next], a->counts[next]);
  if (later && a->counts[next] < 2) return false;
  if (later && a->steps[next] == b->steps[next]) {
    e.low += b->steps[next];
    e.high += b->steps[next];
    add_unknown(&e, -b->steps[next], b->counts[next] - 1);
    next++;
  }
  for (int i = next; i < a->sweep->depth; i++) add_unknown(&e, a->steps[i], a->counts[i]);
  for (int i = next; i < b->sweep->depth; i++) add_unknown(&e, -b->steps[i], b->counts[i]);
  return has_solution(&e, 0, e.low, e.high);
}

static bool comes_first(const overlap_box *a, const overlap_box *b) {
  if ((a->flags | b->flags) & RT_ANY_ORDER) return boxes_meet(a, b, 0, false);
  int same = 0;
  for (; same < a->sweep->depth && same < b->sweep->depth &&
         a->sweep->loops[same].id == b->sweep->loops[same].id;
       same++)
    if (boxes_meet(a, b, same, true)) return true;
  return a->position < b->position && boxes_meet(a, b, same, false);
}

static bool is_address(int64_t word) { return word >= first_address && word < last_address; }

// Null pointers stand for arrays that are left out.
static bool is_swept(const overlap_job *job, const rt_sweep *s, bool in_shadow) {
  const int64_t *words = job->words;
  return words[s->reached] && is_address(words[s->base]) && is_address(words[s->start]) &&
         (!in_shadow || (s->flags & RT_IN_SHADOW && is_address(words[s->shadow])));
}

static overlap_box box_of(const overlap_job *job, const rt_sweep *s, rt_access access, bool in_shadow) {
  const int64_t *words = job->words, scale = in_shadow ? job->footprint->width : 1;
  const int64_t from_base = words[s->start] + access.offset - words[s->base];
  overlap_box box = {s, access.flags, access.position,
                     words[in_shadow ? s->shadow : s->base] + (from_base * scale),
                     .size = access.size * scale};
  for (int i = 0; i < s->depth; i++) {
    const int64_t count = words[s->loops[i].count], step = words[s->loops[i].step];
    int64_t span = 0;
    const bool is_real = count > 1 && !__builtin_mul_overflow(count, step, &span) &&
                         span < last_address / scale && span > -last_address / scale;
    box.counts[i] = count > 1 ? count : 1;
    box.steps[i] = is_real || s->is_guess ? step * scale : 0;
  }
  return box;
}

static rt_access whole_of(const rt_sweep *s) { return (rt_access){s->low, s->high - s->low, s->flags, 0}; }

static overlap_hull hull_of(const overlap_box *box) {
  overlap_hull hull = {box->start, box->start + box->size};
  for (int i = 0; i < box->sweep->depth; i++)
    *(box->steps[i] < 0 ? &hull.low : &hull.high) += box->steps[i] * (box->counts[i] - 1);
  return hull;
}

// It takes in the array's start, by which two guesses are compared.
static void extend_hull(overlap_hull *hull, const overlap_job *job, const rt_sweep *s, bool in_shadow) {
  if (!is_swept(job, s, in_shadow)) return;
  const overlap_box box = box_of(job, s, whole_of(s), in_shadow);
  const int64_t base = job->words[in_shadow ? s->shadow : s->base];
  const overlap_hull own = hull_of(&box);
  if (!hull->high) *hull = (overlap_hull){base, base + 1};
  if (own.low < hull->low) hull->low = own.low;
  if (own.high > hull->high) hull->high = own.high;
}

// The memory that two sweeps are compared in.
typedef enum { BOTH_PRIMALS, BOTH_SHADOWS, SHADOW_AND_PRIMAL } overlap_kind;

// Arrays that start together are one, so a guess then stands for each of its elements. Otherwise it counts
// only if its array starts within the other, as a pointer may just mark where an array ends.
static bool accesses_conflict(const overlap_job *job, overlap_kind kind, const rt_sweep *s, rt_access first,
                              const rt_sweep *t, rt_access second, bool are_whole) {
  enum { MANY_ELEMENTS = 1 << 20 };
  const int64_t *words = job->words;
  const bool s_is_active = words[s->shadow], t_is_active = words[t->shadow];
  if (kind == SHADOW_AND_PRIMAL ? !rt_shadow_matters(first.flags, second.flags, job->footprint->reverse)
                                : !rt_order_matters(first.flags, s_is_active, second.flags, t_is_active))
    return false;
  if (kind == BOTH_SHADOWS && !(first.flags & second.flags & RT_IN_SHADOW)) return false;
  overlap_box a = box_of(job, s, first, kind != BOTH_PRIMALS),
              b = box_of(job, t, second, kind == BOTH_SHADOWS);
  const int64_t a_base = words[kind == BOTH_PRIMALS ? s->base : s->shadow],
                b_base = words[kind == BOTH_SHADOWS ? t->shadow : t->base];
  if (a_base == b_base) {
    if (s->is_guess) a.counts[0] = MANY_ELEMENTS;
    if (t->is_guess) b.counts[0] = MANY_ELEMENTS;
  } else if ((s->is_guess && a_base <= hull_of(&b).low) || (t->is_guess && b_base <= hull_of(&a).low)) {
    return false;
  }
  return are_whole || kind == SHADOW_AND_PRIMAL ? boxes_meet(&a, &b, 0, false) : comes_first(&a, &b);
}

static bool are_alike(const overlap_job *job, const rt_sweep *s, const rt_sweep *t) {
  const int64_t *words = job->words;
  return is_address(words[s->shadow]) && is_address(words[t->shadow]) &&
         words[s->shadow] - words[t->shadow] == (words[s->base] - words[t->base]) * job->footprint->width;
}

static bool sweeps_conflict(const overlap_job *job, overlap_kind kind, const rt_sweep *s, const rt_sweep *t) {
  if (!is_swept(job, s, kind != BOTH_PRIMALS) || !is_swept(job, t, kind == BOTH_SHADOWS) ||
      (kind != SHADOW_AND_PRIMAL && are_alike(job, s, t)) ||
      !accesses_conflict(job, kind, s, whole_of(s), t, whole_of(t), true))
    return false;
  const rt_access *first = job->accesses + s->first_access, *second = job->accesses + t->first_access;
  for (int i = 0; i < s->accesses; i++)
    for (int j = 0; j < t->accesses; j++)
      if (accesses_conflict(job, kind, s, first[i], t, second[j], false)) return true;
  return false;
}

static void reject_sweeps(const overlap_job *job, overlap_kind kind, const rt_sweep *s, const rt_sweep *t) {
  static const char *const causes[] = {
      "are the same Const memory, at least in part, and active values are stored through one and read "
      "through "
      "the other; make both active, with shadows that overlap alike",
      "are the same memory, at least in part, which is written, but only one of them is active; make both "
      "active, with shadows that overlap alike, or pass a copy",
      "overlap either in their memory or in their shadows, and one is written; let them overlap alike in "
      "both or "
      "neither"};
  const char *function = (const char *)(job->accesses + job->footprint->accesses),
             *cause = causes[(job->words[s->shadow] != 0) + (job->words[t->shadow] != 0)];
  const int a = s->parameter + 1, b = t->parameter + 1;
  char subject[96], message[1024];
  if (kind == SHADOW_AND_PRIMAL) {
    (void)snprintf(subject, sizeof subject, "the shadow of parameter %d is the memory of parameter %d,", a,
                   b);
    cause = "at least in part; give the shadow memory of its own, or make the parameter Const";
  } else if (a == b) {
    (void)snprintf(subject, sizeof subject, "two arrays that parameter %d leads to", a);
  } else {
    (void)snprintf(subject, sizeof subject, "parameters %d and %d", a < b ? a : b, a < b ? b : a);
  }
  (void)snprintf(message, sizeof message, "cannot call the derivative of '%.600s': %s %s", function, subject,
                 cause);
  adjit_rt_reject(message);
}

static bool rejects_arrays(const overlap_job *job, overlap_kind kind, int first, int second) {
  const rt_sweep *end = job->sweeps + job->footprint->sweeps;
  for (const rt_sweep *s = job->sweeps; s < end; s++)
    for (const rt_sweep *t = job->sweeps; s->array == first && t < end; t++)
      if (t->array == second && sweeps_conflict(job, kind, s, t)) {
        reject_sweeps(job, kind, s, t);
        return true;
      }
  return false;
}

static bool hulls_meet(overlap_hull a, overlap_hull b) { return a.low < b.high && b.low < a.high; }

int32_t adjit_rt_reject_overlaps(const rt_footprint *footprint, const int64_t *words) {
  const rt_sweep *sweeps = (const rt_sweep *)(footprint + 1);
  const overlap_job job = {footprint, sweeps, (const rt_access *)(sweeps + footprint->sweeps), words};
  const int count = footprint->arrays;
  overlap_hull primals[RT_MAX_ARRAYS], shadows[RT_MAX_ARRAYS];
  for (int i = 0; i < count; i++) primals[i] = shadows[i] = (overlap_hull){0};
  for (const rt_sweep *s = sweeps; s < sweeps + footprint->sweeps; s++) {
    extend_hull(&primals[s->array], &job, s, false);
    extend_hull(&shadows[s->array], &job, s, true);
  }
  for (int i = 0; i < count; i++)
    for (int j = 0; j < count; j++)
      if ((hulls_meet(shadows[i], primals[j]) && rejects_arrays(&job, SHADOW_AND_PRIMAL, i, j)) ||
          (i != j && hulls_meet(primals[i], primals[j]) && rejects_arrays(&job, BOTH_PRIMALS, i, j)) ||
          (i != j && hulls_meet(shadows[i], shadows[j]) && rejects_arrays(&job, BOTH_SHADOWS, i, j)))
        return 1;
  return 0;
}
