// The beginning and the end of an entry: which tape is current, and what is undone when the entry fails,
// throws or is left by the host's `longjmp`.
#include "jit/runtime/tape/stack.h"
#include "jit/runtime/tape/state.h"

#include <malloc.h>
#include <string.h>

// The link is past the frame's first word, so that a cancelled thread runs the entry's own cleanup before it.
_Static_assert(sizeof(uint64_t) + sizeof(jump_link) <= sizeof(rt_watch),
               "the entry's frame has room for the link");

_Thread_local struct tape_thread tape_thread;

rt_head *adjit_rt_tape(void) { return (rt_head *)tape_thread.current; }
bool tape_is_current(void) { return tape_thread.current != NULL; }
uint64_t tape_identity(void) { return root_of(tape_thread.current)->identity; }

adjit_status tape_take_status(void) {
  adjit_status status = tape_thread.status;
  tape_thread.status = ADJIT_OK;
  return status;
}

void tape_put_back_status(adjit_status status) { tape_thread.status = status; }

void tape_on_failure(void (*hook)(void)) {
  if (tape_thread.current) tape_thread.current->on_failure = hook;
}

static void run_failure_hook(void) {
  if (tape_thread.current->on_failure) tape_thread.current->on_failure();
}

static adjit_status take_own_tape(adjit_tape **taken) {
  adjit_tape *tape = tape_thread.own;
  while (tape && !tape_try_to_occupy(tape)) tape = tape->spare;
  *taken = tape;
  return tape ? ADJIT_OK : tape_add_own(taken);
}

static adjit_status take_given_tape(adjit_tape *tape, adjit_part part, uint64_t identity) {
  if (!tape) return error_set(ADJIT_INVALID_ARGUMENT, "the tape is NULL; make one with adjit_tape_create");
  if (tape->busy) return error_set(ADJIT_INVALID_ARGUMENT, "the tape is in use by another call");
  if (part != ADJIT_RECORD && tape->identity != identity)
    return error_set(ADJIT_INVALID_ARGUMENT,
                     "the tape %s; call this derivative's ADJIT_RECORD entry on it first",
                     tape->identity ? "was recorded by another derivative" : "holds no recording");
  atomic_store_explicit(&tape->busy, true, memory_order_relaxed);
  return ADJIT_OK;
}

static void start_replay(const adjit_tape *tape) {
  const bool first = tape->part == ADJIT_RECORD;
  for (const note *n = tape->undone; n; n = n->older)
    memcpy(first ? n->copy : n->block, first ? n->block : n->copy, n->size);
  shadow_map_clear(tape->shadow_maps);
}

static inline void make_current(adjit_tape *tape) {
  tape->allocation_failed = false;
  tape->on_failure = NULL;
  tape->outer = tape_thread.current;
  tape->outer_stack_limit = tape_limit_stack();
  tape_thread.current = tape;
}

static void restore_outer(const adjit_tape *tape) {
  tape_exchange_stack_limit(tape->outer_stack_limit);
  tape_thread.current = tape->outer;
}

// After a failure the memory goes too, as it may be all that the process had.
static inline void end_entry(adjit_tape *tape, bool succeeded) {
  jump_watch_end(&tape->watch);
  restore_outer(tape);
  if (tape->held.count || tape->branches_hold) tape_settle_held(tape, !succeeded);
  if (tape->part == ADJIT_WHOLE || !succeeded) tape_empty(tape);
  if (!succeeded || tape->unwanted) tape_shrink(tape);
  atomic_store_explicit(&tape->busy, false, memory_order_release);
}

// Ends an entry whose frame is gone, and those that began within it. A branch ends with its parent.
static void abandon(void *context) {
  adjit_tape *tape = context;
  while (tape_thread.current != tape->outer) {
    run_failure_hook();
    if (tape_thread.current->parent)
      restore_outer(tape_thread.current);
    else
      end_entry(tape_thread.current, false);
  }
}

// A jump on a coroutine's stack, or one that isn't libc's, goes unseen until another entry takes the frame.
static void abandon_entry_at(const rt_watch *place) {
  adjit_tape *tape = tape_thread.current;
  while (tape && tape->place != place) tape = tape->outer;
  if (tape) abandon(tape);
}

rt_head *adjit_rt_enter(adjit_tape *tape, int32_t part, uint64_t identity, rt_watch *place) {
  abandon_entry_at(place);
  adjit_status status =
      part == ADJIT_WHOLE ? take_own_tape(&tape) : take_given_tape(tape, (adjit_part)part, identity);
  if (status != ADJIT_OK || !tape) {
    tape_thread.status = status;
    return NULL;
  }
  if (part == ADJIT_RECORD) tape_empty(tape);
  if (part == ADJIT_REPLAY) start_replay(tape);
  tape->identity = identity;
  tape->part = (adjit_part)part;
  tape->place = place;
  make_current(tape);
  jump_watch_begin(&tape->watch, (jump_link *)&place->words[1], abandon, tape);
  return &tape->head;
}

// `malloc` would keep the function's freed blocks from a process that has just run short.
void adjit_rt_leave(int32_t succeeded) {
  end_entry(tape_thread.current, succeeded);
  if (!succeeded && (tape_thread.status == ADJIT_OUT_OF_MEMORY || tape_thread.status == ADJIT_LIMIT))
    malloc_trim(0);
}

void adjit_rt_reject(const char *message) {
  tape_thread.status = error_set(ADJIT_INVALID_ARGUMENT, "%s", message);
}

void adjit_rt_fail(int32_t status, const char *message) {
  tape_thread.status = error_set((adjit_status)status, "%s", message);
  run_failure_hook();
  _longjmp(tape_thread.current->head.exit, 1);
}

void tape_fail_at_limit(const char *predicate) {
  error_set(ADJIT_LIMIT, "the derivative of '%s' %s", root_of(tape_thread.current)->head.function, predicate);
  adjit_rt_fail(ADJIT_LIMIT, error_message());
}

adjit_status tape_run_branch(adjit_tape *branch, void (*work)(void *), void *context) {
  const adjit_status before = tape_thread.status;
  make_current(branch);
  if (_setjmp(branch->head.exit) != 0) {
    const adjit_status status = tape_thread.status;
    tape_thread.status = before;
    restore_outer(branch);
    return status;
  }
  work(context);
  restore_outer(branch);
  return ADJIT_OK;
}
