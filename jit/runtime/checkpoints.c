// The binomial schedule of Griewank and Walther, which reverses a loop from a fixed number of snapshots with
// the fewest repeated steps.
#include "base/abi/runtime.h"
#include "jit/runtime/tape/tape.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct snapshot {
  struct snapshot *older, *newer; // a newer one may be spare
  size_t step;                    // the state is that before this step
  char bytes[];
} snapshot;

typedef struct {
  rt_segment segment;
  const rt_buffer *buffers;
  size_t buffer_count, bytes;
  snapshot *latest;
  size_t unreversed; // the steps before this one
  size_t spare;      // how many more snapshots there is room for
  bool started;
} schedule;

static void transfer(const schedule *s, bool save) {
  char *at = s->latest->bytes;
  for (const rt_buffer *b = s->buffers; b < s->buffers + s->buffer_count; b++) {
    if (!b->start) continue;
    memcpy(save ? at : b->start, save ? b->start : at, b->bytes);
    at += b->bytes;
  }
}

static void take_snapshot(schedule *s, size_t step) {
  snapshot *next = s->latest ? s->latest->newer : NULL;
  if (!next) {
    next = adjit_rt_grow(sizeof *next + s->bytes);
    *next = (snapshot){.older = s->latest};
    if (s->latest) s->latest->newer = next;
  }
  next->step = step;
  s->latest = next;
  transfer(s, true);
}

rt_segment *adjit_rt_checkpoints(const rt_buffer *buffers, size_t count, size_t steps) {
  schedule *s = adjit_rt_grow(sizeof *s);
  *s = (schedule){.buffers = buffers, .buffer_count = count, .unreversed = steps};
  for (size_t i = 0; i < count; i++) s->bytes += buffers[i].start ? buffers[i].bytes : 0;
  take_snapshot(s, 0);
  return &s->segment;
}

// With c snapshots and r repetitions, C(c + r, c) steps can be reversed.
static size_t steps_to_next_snapshot(size_t steps, size_t snapshots) {
  double reach = 1, repetitions = 0; // of one repetition fewer than `steps` needs
  while (reach * ((double)snapshots + repetitions + 1) / (repetitions + 1) < (double)steps) {
    reach = reach * ((double)snapshots + repetitions + 1) / (repetitions + 1);
    repetitions += 1;
  }
  const double rest = (double)steps - (reach * (double)snapshots / ((double)snapshots + repetitions));
  return (size_t)(fmin(fmax(fmin(reach, rest), 1), (double)(steps - 1)) + 0.5);
}

// Half of what is left stays free for the step that is being reversed. Snapshots that spill out of the cache
// cost more than they save, once there are enough for three repetitions.
static size_t count_snapshots(const schedule *s) {
  enum { CACHE_BYTES = 1 << 20 };
  const size_t each = sizeof(snapshot) + s->bytes + RT_ALIGNMENT, room = tape_room() / 2 / each;
  const size_t enough = (size_t)cbrt(6 * (double)s->unreversed),
               wanted = enough > CACHE_BYTES / each ? enough : CACHE_BYTES / each;
  return wanted < room ? wanted : room;
}

void adjit_rt_next_segment(rt_segment *segment) {
  schedule *s = (schedule *)segment;

  if (!s->started) s->spare = count_snapshots(s);
  if (s->started && !segment->reverses) {
    take_snapshot(s, segment->first + segment->count);
    s->spare--;
  } else {
    for (; s->latest->step >= s->unreversed; s->spare++) s->latest = s->latest->older;
    transfer(s, false);
  }
  s->started = true;
  const size_t steps = s->unreversed - s->latest->step;
  segment->first = s->latest->step;
  segment->reverses = steps == 1 || !s->spare;
  segment->count = segment->reverses ? steps - 1 : steps_to_next_snapshot(steps, s->spare + 1);
  s->unreversed -= segment->reverses;
  segment->more = s->unreversed > 0;
}
