// Saves bytes before their first overwriting since the latest snapshot, and puts them back.
#include "jit/runtime/checkpoints/journal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(performance-no-int-to-ptr): the key was an address
static char *place_of(const piece *p) { return (char *)p->key; }
static const char *contents_of(const piece *p) { return (const char *)(p + 1); }

// Steps tend to overwrite what those before them did. Saving that a page at a time spares scattered stores
// most of their calls.
static const span *save_bytes(journal *j, char *start, size_t bytes, int32_t flags) {
  enum { PAGE = 4096 };
  uintptr_t low = (uintptr_t)start, high = low + bytes;
  const span *known = span_find(&j->covered, low);
  if (known && high <= known->high) return known;
  const span *likely = span_find(&j->likely, low);
  if (likely && high <= likely->high) {
    const uintptr_t first = low / PAGE * PAGE, end = ((high - 1) / PAGE * PAGE) + PAGE;
    low = first > likely->low ? first : likely->low;
    high = end < likely->high ? end : likely->high;
  }
  return span_cover(j, &j->covered, low, high - low, &j->top->saved, start - ((uintptr_t)start - low),
                    (uint32_t)flags & ~(uint32_t)RT_PADDED);
}

// Its bytes are in blocks that were alive at its snapshot, and so still exist.
static void expect_again(journal *j, const piece_log *log) {
  span_clear(j, &j->likely);
  LOG_EACH(p, log)
  if (!(p->flags & OF_RECALLED_BLOCK)) span_cover(j, &j->likely, p->key, p->bytes, NULL, NULL, 0);
}

void adjit_rt_save(char *start, size_t bytes, int32_t flags) {
  adjit_rt_save_nest(start, bytes, flags, 1, 0, 1, 0);
}

// Makes one range of a loop's stores, if they leave no gaps or the gaps may be saved too.
static void join_stores(char **start, size_t *bytes, int32_t flags, size_t *count, int64_t stride) {
  enum { WORTHWHILE_GAP = 64 };
  const size_t step = (size_t)llabs(stride);
  if (step > *bytes + (flags & RT_PADDED ? WORTHWHILE_GAP : 0)) return;
  if (stride < 0) *start -= step * (*count - 1);
  *bytes += step * (*count - 1);
  *count = 1;
}

void adjit_rt_save_nest(char *start, size_t bytes, int32_t flags, size_t count, int64_t stride, size_t rows,
                        int64_t pitch) {
  journal *j = running_journal();
  if (!j || !start || !bytes || !count || !rows) return;
  join_stores(&start, &bytes, flags, &count, stride);
  join_stores(&start, &bytes, flags, &rows, pitch);
  join_stores(&start, &bytes, flags, &count, stride);
  journal_lock(j);
  const span *last = NULL;
  for (size_t row = 0; row < rows; row++)
    for (size_t i = 0; i < count; i++) {
      char *at = start + ((int64_t)row * pitch) + ((int64_t)i * stride);
      if (!last || (uintptr_t)at < last->low || (uintptr_t)at + bytes > last->high)
        last = save_bytes(j, at, bytes, flags);
    }
  journal_unlock(j);
}

void adjit_rt_save_near(char *start, size_t bytes, int32_t flags, rt_window *window) {
  journal *j = running_journal();
  *window = (rt_window){.length = UINTPTR_MAX};
  if (!j) return;
  journal_lock(j);
  const span *around = save_bytes(j, start, bytes, flags);
  *window = (rt_window){around->low, around->high - around->low - bytes + 1, 0};
  journal_unlock(j);
}

void adjit_rt_new_local(char *start, size_t bytes) {
  journal *j = running_journal();
  if (!j) return;
  journal_lock(j);
  span_cover(j, &j->covered, (uintptr_t)start, bytes, NULL, NULL, 0);
  journal_unlock(j);
}

void snapshot_take(journal *j, size_t step) {
  if (j->top && !j->has_gone_back) expect_again(j, &j->top->saved);
  j->has_gone_back = false;
  const piece *last = j->calls.open;
  if (!j->is_repeating && last)
    j->next_call =
        (log_cursor){j->calls.last, (size_t)((const char *)last - j->calls.last->bytes), last->bytes};
  snapshot *fresh = journal_take(j, sizeof *fresh);
  *fresh = (snapshot){j->top, {step, j->clock, j->next_call}, .is_repetition = j->is_replaying};
  j->top = fresh;
  span_clear(j, &j->covered);
}

// A variable that was saved only in case it changed may be read-only.
static void put_back(const piece_log *log) {
  LOG_EACH(p, log)
  if (memcmp(place_of(p), contents_of(p), p->bytes) != 0) memcpy(place_of(p), contents_of(p), p->bytes);
}

// As a `double`, an address or a count is subnormal or a NaN.
static bool holds_number(const char *bytes, size_t count) {
  for (size_t at = 0; at + sizeof(double) <= count; at += sizeof(double)) {
    double word = 0;
    memcpy(&word, bytes + at, sizeof word);
    if (isnormal(word)) return true;
  }
  return false;
}

// The caller's shadows have no second copy in which the pointers could wait.
static void check_for_adjoints(const piece_log *log) {
  LOG_EACH(p, log)
  if (p->flags & RT_AMONG_ADJOINTS &&
      (holds_number(place_of(p), p->bytes) || holds_number(contents_of(p), p->bytes)))
    tape_fail_at_limit(
        "would pass the tape's limit, and a loop can't be checkpointed: the same bytes of the "
        "caller's hold a pointer at one time and an active number at another; keep the two apart");
}

static void drop_snapshot(journal *j, snapshot *s) {
  log_clear(j, &s->saved);
  journal_give(j, s, sizeof *s);
}

moment snapshot_undo(journal *j) {
  snapshot *top = j->top;
  const moment when = top->when;
  check_for_adjoints(&top->saved);
  put_back(&top->saved);
  expect_again(j, &top->saved);
  j->has_gone_back = true;
  j->top = top->older;
  j->clock = when.clock;
  j->next_call = when.calls;
  if (top->is_repetition || !j->is_split) drop_snapshot(j, top); // or else the next replay needs it too
  return when;
}

void snapshot_merge(journal *j, snapshot *newer) {
  snapshot *older = newer->older;
  span *known = NULL;
  blocks_cover(j, &known, older->when.clock, newer->when.clock);
  LOG_EACH(p, &older->saved) span_cover(j, &known, p->key, p->bytes, NULL, NULL, 0);
  LOG_EACH(p, &newer->saved)
  span_cover(j, &known, p->key, p->bytes, &older->saved, contents_of(p), p->flags);
  span_clear(j, &known);
  drop_snapshot(j, newer);
}

// The next replay starts from the same snapshots, so in split mode the function's own memory matters too.
void snapshot_keep_final(journal *j) {
  span *known = NULL;
  if (!j->is_split) blocks_cover_doomed(j, &known);
  for (const snapshot *s = j->top; s; s = s->older) LOG_EACH(p, &s->saved)
  if (j->is_split || p->flags & RT_CALLERS)
    span_cover(j, &known, p->key, p->bytes, &j->final, place_of(p), 0);
  span_clear(j, &known);
}

// A repetition that fails leaves snapshots of its own.
void snapshot_restore_final(journal *j) {
  for (const snapshot *s = j->top; s && s->is_repetition; s = s->older) put_back(&s->saved);
  put_back(&j->final);
  log_clear(j, &j->final);
}
