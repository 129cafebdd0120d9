// The plan of a dense Jacobian, and the loop over its unit vectors. The caller makes each pass, so this
// serves an entry of any order, a replay and a map alike.
#include "api/matrices/arrays.h"

#include <string.h>

adjit_status adjit_plan_jacobian(size_t n, size_t m, bool may_rerun, adjit_plan *plan) {
  REQUIRE(plan);
  if (plan->direction == ADJIT_ANY_DIRECTION)
    plan->direction = n <= REVERSE_COST * m ? ADJIT_FORWARD : ADJIT_REVERSE;
  const size_t vectors = plan->direction == ADJIT_FORWARD ? n : m;
  if (!plan->width)
    for (plan->width = 1; plan->width < vectors && plan->width < 1U << WIDEST_LOG2;) plan->width *= 2;
  // Whole passes need no tape in forward mode, and can be checkpointed in reverse.
  plan->split |= vectors > plan->width && !may_rerun;
  return ADJIT_OK;
}

static bool is_forward(const adjit_passes *s) { return s->plan.direction == ADJIT_FORWARD; }
static bool is_seeded(const adjit_passes *s, const adjit_block *b) {
  return is_forward(s) ? b->is_input : b->is_output;
}
static bool is_gathered(const adjit_passes *s, const adjit_block *b) {
  return is_forward(s) ? b->is_output : b->is_input;
}

static bool is_float_size(size_t size) {
  return size == sizeof(float) || size == sizeof(double) || size == sizeof(long double);
}

static long double load(const void *from, size_t size) {
  if (size == sizeof(float)) return *(const float *)from;
  return size == sizeof(double) ? *(const double *)from : *(const long double *)from;
}

static void store(void *to, size_t size, long double value) {
  if (size == sizeof(float))
    *(float *)to = (float)value;
  else if (size == sizeof(double))
    *(double *)to = (double)value;
  else
    *(long double *)to = value;
}

// The elements of all the seeded blocks, and of all the gathered ones.
typedef struct {
  size_t seeded, gathered;
} extents;

static adjit_status measure(const adjit_passes *s, extents *total) {
  if (!s->plan.width || (s->plan.direction != ADJIT_FORWARD && s->plan.direction != ADJIT_REVERSE))
    return error_set(ADJIT_INVALID_ARGUMENT,
                     "the plan has no direction or no width; use adjit_plan_jacobian");
  if (s->matrix && !is_float_size(s->element_size))
    return error_set(ADJIT_INVALID_ARGUMENT, "no floating-point type has the matrix's %zu bytes",
                     s->element_size);
  for (size_t i = 0; i < s->block_count; i++) {
    const adjit_block *b = &s->blocks[i];
    if ((b->is_input || b->is_output) && b->count && (!b->companion || !is_float_size(b->element_size)))
      return error_set(ADJIT_INVALID_ARGUMENT,
                       "block %zu, counting from 0, must hold floating-point numbers and have a companion",
                       i);
    total->seeded += is_seeded(s, b) ? b->count : 0;
    total->gathered += is_gathered(s, b) ? b->count : 0;
  }
  return ADJIT_OK;
}

// Where a pass's products go in the matrix. The steps are in bytes.
typedef struct {
  char *start;
  size_t element_step, lane_step, lanes;
} band;

static void copy_doubles(band to, const double *from, size_t count, size_t width) {
  for (size_t i = 0; i < count; i++)
    for (size_t lane = 0; lane < to.lanes; lane++)
      *(double *)(to.start + (i * to.element_step) + (lane * to.lane_step)) = from[(i * width) + lane];
}

static void convert(const adjit_passes *s, band to, const adjit_block *b) {
  for (size_t i = 0; i < b->count; i++)
    for (size_t lane = 0; lane < to.lanes; lane++)
      store(to.start + (i * to.element_step) + (lane * to.lane_step), s->element_size,
            load((char *)b->companion + (((i * s->plan.width) + lane) * b->element_size), b->element_size));
}

static void gather(const adjit_passes *s, extents total, size_t first) {
  const size_t size = s->element_size, width = s->plan.width, left = total.seeded - first;
  const bool lanes_adjoin = is_forward(s) != s->by_columns;
  band to = {.element_step = lanes_adjoin ? total.seeded * size : size,
             .lane_step = lanes_adjoin ? size : total.gathered * size,
             .lanes = left < width ? left : width};
  to.start = (char *)s->matrix + (first * to.lane_step);
  for (const adjit_block *b = s->blocks; b < s->blocks + s->block_count; b++) {
    if (!is_gathered(s, b)) continue;
    if (size == sizeof(double) && b->element_size == size)
      copy_doubles(to, b->companion, b->count, width);
    else
      convert(s, to, b);
    to.start += b->count * to.element_step;
  }
}

// Each lane gets a unit vector, from number `first` on.
static void seed(const adjit_passes *s, size_t first) {
  const size_t width = s->plan.width;
  size_t start = 0; // of the block, among the seeded elements
  for (const adjit_block *b = s->blocks; b < s->blocks + s->block_count; b++) {
    if (first && !s->plan.split && b->values && b->initial)
      memcpy(b->values, b->initial, b->count * b->element_size);
    if (!b->companion) continue;
    memset(b->companion, 0, b->count * width * b->element_size);
    if (!is_seeded(s, b)) continue;
    for (size_t lane = 0; lane < width; lane++) {
      const size_t i = first + lane - start; // which wraps if the element lies before the block
      if (i < b->count)
        store((char *)b->companion + (((i * width) + lane) * b->element_size), b->element_size, 1);
    }
    start += b->count;
  }
}

adjit_status adjit_passes_advance(adjit_passes *passes) {
  REQUIRE(passes);
  REQUIRE(passes->blocks);
  if (passes->finished) return ADJIT_OK;
  extents total = {0};
  TRY(measure(passes, &total));
  const size_t next = passes->begun * passes->plan.width;
  if (passes->begun && passes->matrix) gather(passes, total, next - passes->plan.width);
  passes->finished = passes->begun && next >= total.seeded;
  if (passes->finished) return ADJIT_OK;
  seed(passes, next);
  passes->begun++;
  return ADJIT_OK;
}
