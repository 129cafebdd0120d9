// Decides which steps of a loop are taped, and when snapshots are taken. A loop is taped for as long as it
// may fit. The rest runs untaped, and its snapshots are thinned out by halves whenever they fill their room.
// The replay tapes as many steps at a time as fit, and reaches them on Griewank and Walther's schedule.
#include "jit/runtime/checkpoints/journal.h"

#include <errno.h>
#include <math.h>
#include <string.h>

// Short steps are run in strips of about this much tape. Snapshots come as often as keeps the tape cached.
enum { STRIP_BYTES = 128 << 10, CACHED_BYTES = 256 << 10, LEAST_PAGE = 256, LARGEST_PAGE = 64 << 10 };

typedef struct taped_strip {
  struct taped_strip *older;
  void *frame;
} taped_strip;

struct loop_run {
  rt_loop *loop;
  taped_strip *taped;
  span *inputs;
  size_t first, end;  // of the steps that weren't taped
  size_t length;      // of a strip, in steps
  size_t tape_bytes;  // the most that a strip has taken
  size_t state_pages; // and a snapshot
  size_t longest;     // stretch between two snapshots, in strips
  size_t tape_share;  // the room that snapshots leave to the tape
};

static size_t lesser(size_t a, size_t b) { return a < b ? a : b; }
static size_t greater(size_t a, size_t b) { return a > b ? a : b; }
static size_t parts_of(size_t whole, size_t part) { return (whole + part - 1) / part; }

// NOLINTNEXTLINE(bugprone-easily-swappable-parameters): an rt_release
static void close_journal(void *context, size_t size, size_t alignment) {
  (void)size, (void)alignment;
  journal *j = context;
  blocks_drop_all(j);
  j->tape->journal = NULL;
}

static journal *open_journal(const rt_loop *loop) {
  adjit_tape *tape = current_tape();
  if (tape->journal) return tape->journal;
  journal *j = tape_keep(sizeof *j);
  if (!j) tape_fail_to_grow(tape);
  *j = (journal){.tape = tape, .page_bytes = LEAST_PAGE, .is_split = loop->is_split};
  while (j->page_bytes < LARGEST_PAGE && j->page_bytes * 2048 < tape->limit) j->page_bytes *= 2;
  adjit_rt_free_later(j, close_journal, 0, 0);
  return tape->journal = j;
}

static void end_strip(journal *j) {
  if (!j->depth) j->clock = ((j->clock >> STRIP_SHIFT) + 1) << STRIP_SHIFT;
}

// With what is kept aside for blocks, but without the rest of the journal.
static size_t tape_in_use(void) {
  const adjit_tape *tape = current_tape();
  return tape_size(tape) + (tape->journal ? tape->journal->block_bytes - tape_size(tape->kept) : 0);
}

static void start_strip(const loop_run *r, size_t first, size_t end) {
  rt_loop *loop = r->loop;
  loop->first = first;
  loop->count = end ? lesser(r->length, end - first) : r->length;
  loop->more = !end || first + loop->count < end;
  adjit_rt_save((char *)(loop + 1), loop->carried_bytes, 0);
}

// Returns the bytes that it took.
static size_t tape_strip(const loop_run *r, taped_strip **list, size_t first, size_t end) {
  const size_t before = tape_in_use();
  taped_strip *strip = adjit_rt_grow(sizeof *strip);
  start_strip(r, first, end);
  *strip = (taped_strip){*list, r->loop->record(r->loop)};
  *list = strip;
  return greater(tape_in_use(), before + 1) - before;
}

static void look_for_receives(void) {
  if (current_tape()->receives)
    adjit_rt_step_obstacle(
        "the tape would pass its limit, and a loop can't be checkpointed: a receive of MPI's is "
        "pending from one step to the next; wait for it in the step that starts it",
        false);
}

static void check_obstacle(const journal *j) {
  if (j->obstacle) adjit_rt_fail(ADJIT_LIMIT, j->obstacle);
}

static void advance_strip(journal *j, const loop_run *r, size_t first, size_t end) {
  const uint64_t start = j->clock;
  const tape_mark *mark = tape_take_mark();
  start_strip(r, first, end);
  j->depth++, j->is_untaped = true;
  r->loop->advance(r->loop);
  look_for_receives();
  j->depth--, j->is_untaped = false;
  check_obstacle(j);
  blocks_end_strip(j, start);
  end_strip(j);
  tape_return_to(mark);
}

// What is taped now is lost to the snapshots, so a loop of unknown length is given a quarter of the room.
static bool is_worth_taping(const loop_run *r, size_t room_at_first, size_t step_bytes) {
  const size_t room = tape_room(), used = room_at_first - lesser(room, room_at_first), total = r->loop->total;
  if (total && (total - r->first == 1 || total - r->first <= room / 8 * 7 / step_bytes)) return true;
  return used + (step_bytes * r->length) <= room_at_first / (total ? 32 : 4);
}

static const snapshot *top_snapshot(void) {
  return current_tape()->journal ? current_tape()->journal->top : NULL;
}

// Returns whether any steps are left. Those must go untaped if a loop within one has needed snapshots.
static bool tape_first_steps(loop_run *r) {
  const size_t room = tape_room(), strip_bytes = r->loop->has_inner ? 0 : lesser(STRIP_BYTES, room / 256);
  const snapshot *top = top_snapshot();
  adjit_tape *tape = current_tape();
  for (r->length = 1;;) {
    const size_t step_bytes = parts_of(tape_strip(r, &r->taped, r->first, r->loop->total), r->loop->count);
    r->end = r->first += r->loop->count;
    if (!r->loop->more) return false;
    r->length = greater(1, lesser(4 * r->length, strip_bytes / step_bytes));
    r->tape_bytes = step_bytes * r->length;
    look_for_receives();
    if (tape->obstacle) tape->limit_message = tape->obstacle;
    if (!tape->obstacle && (top_snapshot() != top || !is_worth_taping(r, room, step_bytes))) return true;
  }
}

// Returns the pages that the snapshots may have. A replay needs no more if it can tape each stretch whole.
static size_t share_room(const journal *j, loop_run *r) {
  const size_t room = tape_room();
  r->tape_share = r->loop->has_inner ? room / 4 * 3 : lesser(room, greater(room / 2, 2 * r->tape_bytes));
  if (r->longest && !r->loop->has_inner && r->longest * r->tape_bytes <= room / 8 * 5)
    r->tape_share = greater(r->tape_share, room / 8 * 7);
  return j->pages_made + ((room - r->tape_share) / j->page_bytes);
}

// The loops within a step take what room they find, so such steps are taped one at a time.
static size_t strips_at_once(const loop_run *r) {
  return r->loop->has_inner ? 1 : greater(1, r->tape_share / 4 * 3 / r->tape_bytes);
}

// Keeps every second one of those after `base`. Returns whether there were any.
static bool thin_out(journal *j, const snapshot *base) {
  bool is_odd = false;
  if (j->top == base) return false;
  for (const snapshot *s = j->top; s != base; s = s->older) is_odd = !is_odd;
  for (snapshot **link = &j->top; *link != base; is_odd = !is_odd) {
    snapshot *s = *link;
    if (is_odd) *link = s->older, snapshot_merge(j, s);
    if (!is_odd) link = &s->older;
  }
  blocks_drop_unseen(j, base->when.clock);
  return true;
}

static void run_untaped(journal *j, loop_run *r) {
  const size_t most_pages = share_room(j, r);
  if (!j->depth) j->inputs = &r->inputs;
  end_strip(j);
  snapshot_take(j, r->first);
  const snapshot *base = j->top;
  for (size_t spacing = 1, since = 0;;) {
    advance_strip(j, r, r->end, r->loop->total);
    r->end += r->loop->count;
    r->state_pages = greater(r->state_pages, j->top->saved.pages);
    r->longest = greater(r->longest, ++since);
    if (!r->loop->more) break;
    const size_t worthwhile = greater(CACHED_BYTES, 4 * j->top->saved.pages * j->page_bytes) / r->tape_bytes;
    if (since < greater(spacing, lesser(worthwhile, strips_at_once(r)))) continue;
    const bool is_full = j->pages_used + r->state_pages + (j->dead_bytes / j->page_bytes) > most_pages;
    if (is_full) spacing = 2 * since;
    if (is_full && !thin_out(j, base)) continue;
    if (is_full) r->longest *= 2;
    snapshot_take(j, r->end);
    since = 0;
  }
  j->needed_before = j->clock;
}

loop_run *adjit_rt_loop_run(rt_loop *loop) {
  const journal *j = running_journal();
  if (j && j->is_untaped) {
    start_strip(&(loop_run){loop, .length = SIZE_MAX}, 0, loop->total);
    loop->advance(loop);
    return NULL;
  }
  loop_run *r = adjit_rt_grow(sizeof *r);
  *r = (loop_run){.loop = loop, .state_pages = 1};
  const char *outer = atomic_exchange(&current_tape()->obstacle, NULL);
  if (tape_first_steps(r)) run_untaped(open_journal(loop), r);
  if (outer) current_tape()->obstacle = outer;
  loop->count = r->end;
  return r;
}

static void swap_noted_shadows(const adjit_tape *tape) {
  for (note *n = tape->pointers; n; n = n->older) {
    if (!n->copy) n->copy = memset(adjit_rt_grow(n->size), 0, n->size);
    swap_bytes(n->block, n->copy, n->size);
  }
  for (size_t i = 0; i < tape->branch_count; i++) swap_noted_shadows(tape->branches[i]);
}

// Where pointers and adjoints share a shadow's bytes, the ones that aren't in use are kept aside.
static void show_adjoints(journal *j, bool adjoints) {
  if (j->shows_adjoints == adjoints) return;
  j->shows_adjoints = adjoints;
  swap_noted_shadows(j->tape);
  blocks_swap_mixed(j);
  if (j->has_mixed_maps && !shadow_map_swap(j->tape->shadow_maps))
    tape_fail_at_limit("would pass the tape's limit, and the kernel can't move the pages of a shadow, as its "
                       "checkpoints need; raise the limit, or use Linux 5.7 or later");
}

static void replay_strips(journal *j, const loop_run *r, const taped_strip *strip) {
  for (; strip; strip = strip->older) {
    if (j) j->is_idle = true, show_adjoints(j, true);
    r->loop->replay(strip->frame);
  }
}

// Tapes and replays the steps up to `end`. Should they take more tape than those before, it starts afresh
// where the room ends. Returns the first step that it has replayed.
static size_t reverse_steps(journal *j, loop_run *r, size_t first, size_t end, uint64_t *start) {
  const tape_mark *mark = tape_take_mark();
  taped_strip *taped = NULL;
  *start = j->clock;
  for (size_t at = first, used = 0; at < end; at += r->length) {
    if (taped && used + r->tape_bytes > r->tape_share) {
      tape_return_to(mark);
      blocks_drop_unseen(j, *start);
      mark = tape_take_mark(), taped = NULL, first = at, used = 0, *start = j->clock;
    }
    j->needed_before = j->clock;
    j->depth++;
    const size_t bytes = tape_strip(r, &taped, at, end);
    j->depth--;
    end_strip(j);
    used += bytes, r->tape_bytes = greater(r->tape_bytes, bytes);
  }
  j->depth++;
  replay_strips(j, r, taped);
  j->depth--;
  tape_return_to(mark);
  return first;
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

// Runs on from the top snapshot, taking others, until the steps up to `end` can be taped at once. Batches
// count from there, so only the first is short.
static size_t approach(journal *j, loop_run *r, size_t at, size_t end, size_t most_pages) {
  const size_t batch = strips_at_once(r) * r->length;
  const size_t last = at + (parts_of(end - at, r->length) * r->length); // as if the last strip were whole
  while (last - at > batch) {
    const size_t batches = parts_of(last - at, batch), own = j->top->saved.pages,
                 used = j->pages_used - own + r->state_pages + (j->dead_bytes / j->page_bytes),
                 spare = (most_pages - lesser(used, most_pages)) / r->state_pages;
    const size_t left = spare ? batches - steps_to_next_snapshot(batches, spare + 1) : 1,
                 goal = last - (batch * left);
    for (; at < goal; at += r->length) advance_strip(j, r, at, end);
    r->state_pages = greater(r->state_pages, j->top->saved.pages);
    if (spare) snapshot_take(j, at);
  }
  return at;
}

static moment go_back(journal *j) {
  j->is_idle = false;
  j->needed_before = 0;
  show_adjoints(j, false);
  return snapshot_undo(j);
}

// It leaves memory as it was before the first of those steps.
static void reverse_untaped(journal *j, loop_run *r) {
  const size_t most_pages = share_room(j, r);
  if (!j->depth) j->inputs = &r->inputs;
  moment from = go_back(j);
  for (size_t end = r->end; end > r->first;) {
    uint64_t start = 0;
    blocks_seek(j, j->clock);
    snapshot_take(j, from.step);
    end = reverse_steps(j, r, approach(j, r, from.step, end, most_pages), end, &start);
    from = go_back(j);
    blocks_drop_replayed(j, start);
    if (from.step == end && end > r->first) from = go_back(j);
  }
  j->is_idle = true;
  show_adjoints(j, true);
}

void adjit_rt_loop_replay(loop_run *r) {
  journal *j = current_tape()->journal;
  const int error = errno;
  if (r->end > r->first) reverse_untaped(j, r);
  errno = error;
  replay_strips(j, r, r->taped);
}

static void close_after_failure(void) {
  journal *j = current_tape()->journal;
  snapshot_restore_final(j);
  if (j->on_failure) j->on_failure();
}

void adjit_rt_loops_open(int32_t flags, int32_t level) {
  journal *j = current_tape()->journal;
  if (!j && flags & RT_WIPES) adjit_rt_wipe_pointers(level);
  if (!j) return;
  check_obstacle(j);
  j->has_mixed_maps = flags & RT_MIXED_MAPS;
  j->final_top = j->top;
  j->replayed_from = UINT64_MAX;
  j->is_replaying = j->is_repeating = j->is_idle = true;
  snapshot_keep_final(j);
  j->on_failure = j->tape->on_failure;
  tape_on_failure(close_after_failure);
  show_adjoints(j, true);
}

void adjit_rt_loops_close(void) {
  journal *j = current_tape()->journal;
  if (!j) return;
  if (j->is_split) show_adjoints(j, false);
  tape_on_failure(j->on_failure);
  snapshot_restore_final(j);
  j->top = j->final_top;
}
