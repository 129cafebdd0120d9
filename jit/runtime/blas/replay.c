// Takes the steps, or their transposes, for every lane.
#include "base/abi/runtime.h"
#include "jit/runtime/blas/steps.h"

#include <math.h>

typedef struct {
  const rt_blas_site *site;
  int64_t spare;
  char *companions[ALL_OPERANDS];
} replayer;

// The first lane of a derivative.
static matrix locate(replayer *r, matrix x) {
  const int64_t width = r->site->width;
  if (x.operand >= RT_BLAS_OPERANDS && !r->companions[x.operand])
    r->companions[x.operand] =
        blas_zeros(r->site, block_of(x, 0, 0, x.operand == SPARE_MATRIX ? r->spare : 1, width)).base;
  x.base = r->companions[x.operand];
  x.start *= width, x.down *= width, x.across *= width;
  return x;
}

static matrix lane_of(matrix x, int64_t lane) {
  x.start += lane;
  return x;
}

// A step treats all columns alike, so lanes that lie between the columns are just more of them.
static bool has_lanes_as_columns(matrix x, int64_t width) {
  return x.part == FULL && (x.columns == 1 || x.across == width);
}

static matrix with_lanes_as_columns(matrix x, int64_t width) {
  x.columns *= width;
  x.across = 1;
  return x;
}

static void take_step(const rt_blas_site *c, const blas_step *step, matrix to, matrix from) {
  const matrix source = c->reverse ? to : from, target = c->reverse ? from : to,
               primal = c->reverse ? transposed(step->primal) : step->primal;
  const bool clears = step->kind == STEP_SCALE && step->factor == 0;
  if (!clears && blas_is_zero(c, source)) return; // which also keeps it zero, whatever the primal holds
  switch (step->kind) {
  case STEP_SCALE: blas_scale(c, to, step->factor); break;
  case STEP_ADD: blas_add(c, target, step->factor, source); break;
  case STEP_PRODUCT: blas_add_varied_product(c, target, step->factor, primal, source); break;
  case STEP_ALONG: {
    void *scalar = element_at(c, from, 0, 0);
    if (c->reverse)
      write_real(c, scalar, read_real(c, scalar) + blas_inner_product(c, to, step->primal));
    else
      blas_add(c, to, read_real(c, scalar), primal);
    break;
  }
  case STEP_SOLVE:
  case STEP_TRIANGLE: blas_apply_triangle(c, to, primal, step->kind == STEP_SOLVE); break;
  case STEP_UNDEFINED: // going forwards, it isn't known yet whether anything will use it
    if (c->reverse) adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE, c->singular);
    blas_scale(c, to, NAN);
    break;
  case STEP_BRACKET: break;
  case STEP_SWAP:
    blas_swap_rows(c, to, (const int32_t *)primal.base, step->primal.rows,
                   (step->factor < 0) != !!c->reverse);
  }
}

static void take_lanes(replayer *r, const blas_step *step) {
  const rt_blas_site *c = r->site;
  matrix to = locate(r, step->to), from = locate(r, step->from);
  if (!to.base || !from.base) return;
  const bool entrywise = step->kind == STEP_SCALE || step->kind == STEP_ADD;
  if (entrywise && !has_lanes_as_columns(to, c->width)) to = transposed(to), from = transposed(from);
  const bool together =
      step->kind != STEP_ALONG && has_lanes_as_columns(to, c->width) && has_lanes_as_columns(from, c->width);
  if (together) to = with_lanes_as_columns(to, c->width), from = with_lanes_as_columns(from, c->width);
  char *mark = adjit_rt_tape()->top;
  for (int64_t lane = 0; lane < (together ? 1 : c->width); lane++) {
    take_step(c, step, lane_of(to, lane), lane_of(from, lane));
    adjit_rt_rewind(mark);
  }
}

static bool is_zero_in_all_lanes(replayer *r, matrix x) {
  x = locate(r, x);
  for (int64_t lane = 0; x.base && lane < r->site->width; lane++)
    if (!blas_is_zero(r->site, lane_of(x, lane))) return false;
  return true;
}

static void take_steps(replayer *r, const blas_step *last) {
  const bool reverse = r->site->reverse;
  const blas_step *first = reverse ? last : last->next, *step = first;
  bool enclosed = false, idle = false;
  do {
    if (step->kind == STEP_BRACKET) {
      enclosed = !enclosed;
      idle = enclosed && is_zero_in_all_lanes(r, step->to);
    } else if (!idle) {
      take_lanes(r, step);
    }
    step = reverse ? step->previous : step->next;
  } while (step != first);
}

// The steps of a small routine lie among their matrices, and are read in an order that no processor foresees.
static void prefetch_steps(const blas_step *last) {
  enum { LINE = 64, SPAN = 4096 };
  for (uintptr_t back = 0; back < SPAN; back += LINE)
    __builtin_prefetch((const void *)((uintptr_t)(last + 1) - back)); // NOLINT(performance-no-int-to-ptr)
}

void adjit_rt_blas_replay(const rt_blas_recording *recording, void *a, void *b, void *c, void *alpha,
                          void *beta, void *result) {
  replayer r = {recording->site, recording->spare, {a, b, c, alpha, beta, result}};
  char *mark = r.site->once ? recording->mark : adjit_rt_tape()->top;
  if (recording->last && !r.site->once) prefetch_steps(recording->last);
  if (recording->last) take_steps(&r, recording->last);
  adjit_rt_rewind(mark);
}
