// What generated code and the tape's runtime agree on. ad/ emits calls of these functions by name, and
// jit/ defines them. Between `enter` and `leave` a thread has a current tape, which the others work on.
// Those that can't do their job end the entry that is running, as `adjit_rt_fail` does.
#ifndef BASE_ABI_RUNTIME_H
#define BASE_ABI_RUNTIME_H

#include <adjit.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

// The start of every adjit_tape. Generated code allocates by moving `top`, as long as it stays below `limit`.
typedef struct {
  char *top, *limit;
  void *frame;          // a recording's outermost residuals
  jmp_buf exit;         // set by the entry that is running
  void *member;         // the thread's place in a team, if the tape is its own there
  uint64_t shadows;     // a digest of the addresses of those that the record was given
  void *messages;       // the session of a derivative that uses MPI
  const char *function; // whose entry is running, for messages
} rt_head;

enum { RT_ALIGNMENT = 16 };

// Room in an entry's frame, by which the runtime sees the host jump over it.
typedef struct {
  uint64_t words[5];
} rt_watch;

// Makes `tape` current, or for ADJIT_WHOLE one of the thread's own. Null, with the status set, on failure.
rt_head *adjit_rt_enter(adjit_tape *tape, int32_t part, uint64_t identity, rt_watch *);
// `succeeded` is 0 after a failure or an exception, which leave no recording.
void adjit_rt_leave(int32_t succeeded);
rt_head *adjit_rt_tape(void);
_Noreturn void adjit_rt_fail(int32_t status, const char *message);
// Sets the status of an entry that turns its arguments down before it has entered.
void adjit_rt_reject(const char *message);

// Allocates. Generated code calls this only where `top` can't be moved far enough.
void *adjit_rt_grow(size_t bytes);
// Gives back everything allocated since `top` was `mark`.
void adjit_rt_rewind(char *mark);
typedef void rt_release(void *block, size_t size, size_t alignment);
// Calls `release(block, size, alignment)` when the tape is next emptied. Null and the tape's own memory
// are ignored.
void adjit_rt_free_later(void *block, rt_release *release, size_t size, size_t alignment);
// Between these two, an entry that doesn't succeed makes the same call. Any block may be let go.
void adjit_rt_hold(void *block, rt_release *release, size_t size, size_t alignment);
void adjit_rt_let_go(const void *block);
// Comes before the allocation of a shadow, and fails if it is large and filling it would kill the process.
enum { RT_LARGE_SHADOW_BYTES = 32 << 20 };
void adjit_rt_check_room(size_t bytes);
// The size of a block's shadow, which is `malloc`'s if `on_heap`, and otherwise has its size RT_ALIGNMENT
// before it.
size_t adjit_rt_block_size(char *shadow, int32_t on_heap);
// Whether a shadow is part of what `adjit_shadows_create` made, and so can't be freed.
int32_t adjit_rt_is_lent(const char *shadow);

// A second stack, for large blocks: see ad/lower/spill.c. `count` is a number of blocks.
void *adjit_rt_push(size_t bytes, size_t alignment);
void adjit_rt_pop(size_t count);
// LLVM's "probe-stack" function, which has a convention of its own: see ad/lower/stack.c.
void adjit_rt_probe(void);

// Pointers have passed through this shadow, and must be wiped before adjoints are summed there. Each order
// of derivative wipes its own.
void adjit_rt_note_pointers(void *shadow, size_t bytes, int32_t level);
void adjit_rt_wipe_pointers(int32_t level);

// Whether both words, which look like pointers, lead to memory that exists.
int32_t adjit_rt_are_addresses(uint64_t primal, uint64_t shadow);

// For replays, in memory of doubtful kinds. Sizes are the primal's, and a null shadow is a constant's. The
// first says that the bytes are one number, or that they are new. The second moves the copy's adjoints to the
// original.
void adjit_rt_note_kind(const char *shadow, size_t bytes, size_t width, int32_t is_number);
void adjit_rt_undo_copy(char *copy, char *original, size_t bytes, size_t width, const char *message);

// A replay undoes stores to this buffer, so each later one must be given it back as the record left it.
void adjit_rt_note_undone(char *block, size_t bytes);

// Shadows by address, for pointers that were in the program's variables before the call.
void adjit_rt_note_shadow(const char *primal, size_t bytes, char *shadow);
// Null if `primal` has no shadow so far, unless `create` asks for one.
char *adjit_rt_find_shadow(const char *primal, size_t width, int32_t create);

// Follows a rule that has no IR: fails if adjit_rule_allocate had no memory for it.
void adjit_rt_check_rule(void);

// The entries, by adjit_part, for a callback that is called with this type: see `is_callback` in ad/ad.h.
// `mode` is the caller's ad_mode. `active` has a bit for each parameter, and then one for the result.
const adjit_fn *adjit_rt_callback(adjit_fn, const char *type, int32_t mode, int32_t width, uint64_t active);

// Null if adjit_rt_find_shadow made this shadow.
char *adjit_rt_unless_in_shadow_map(char *shadow);

// Until the tape is emptied, growing past `bytes` fails with ADJIT_LIMIT and this message.
void adjit_rt_limit(size_t bytes, const char *message);

// A dry run of one iteration, which starts with the first two members zero. These need no tape.
enum { RT_MAX_RANGES = 32 };
typedef struct {
  size_t carries; // it has read what it didn't write
  size_t count;
  struct {
    uintptr_t low, high;
  } written[RT_MAX_RANGES];
} rt_inspection;
void adjit_rt_inspect_read(rt_inspection *, const char *start, size_t bytes);
void adjit_rt_inspect_write(rt_inspection *, const char *start, size_t bytes);

// For Enzyme's markers. This ends the entry that is running, or else the process, with the message or, if
// that is null, with the failure that an inner entry has just had.
_Noreturn void adjit_rt_escalate(const char *message);
// A tape that the program holds. `key` tells the derivative, and `shadows` is a digest of their addresses.
typedef struct rt_split rt_split;
rt_split *adjit_rt_split_open(uint64_t key, uint64_t shadows);
rt_head *adjit_rt_split_enter(rt_split *, int32_t part, uint64_t identity, rt_watch *);
adjit_fn adjit_rt_split_replay(rt_split *, uint64_t key, uint64_t shadows, uint64_t keeps);
void adjit_rt_split_close(rt_split *); // unless the last replay keeps it

// The polygamma function of the given order: 0 is digamma.
double adjit_rt_polygamma(double order, double x);

#endif
