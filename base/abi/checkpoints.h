// What generated code and the runtime agree on for checkpointing: see docs/internals/checkpoints.md. Until a
// loop takes its first snapshot, the functions for stores, blocks and calls note nothing.
#ifndef BASE_ABI_CHECKPOINTS_H
#define BASE_ABI_CHECKPOINTS_H

#include "base/abi/runtime.h"

// One run of a loop. The values that its steps use follow it in memory, and the carried ones come first.
typedef struct rt_loop {
  // These two make `count` steps from step `first`, or stop where the loop does and clear `more`.
  void (*advance)(struct rt_loop *);
  void *(*record)(struct rt_loop *); // returns a frame
  void (*replay)(void *frame);
  size_t total;         // of its steps; 0 if that isn't known
  size_t carried_bytes; // of the values that the steps change
  size_t is_split;      // so it may be replayed many times
  size_t has_inner;     // loops that are checkpointed too, and take less tape where there is less room
  size_t first, count, more;
} rt_loop;

// Runs the loop, and leaves the number of its steps in `count`. The result is for the replay.
typedef struct loop_run loop_run;
loop_run *adjit_rt_loop_run(rt_loop *);
void adjit_rt_loop_replay(loop_run *);
// The root's replay is between these two. The first stands for adjit_rt_wipe_pointers, if that is needed.
enum { RT_WIPES = 1, RT_MIXED_MAPS = 2 }; // the second: a shadow map's bytes may hold pointers and adjoints
void adjit_rt_loops_open(int32_t flags, int32_t level);
void adjit_rt_loops_close(void);

// Of bytes that are about to be overwritten.
enum {
  RT_CALLERS = 1,        // the caller must get them back after a replay
  RT_PADDED = 2,         // the gaps between them may be saved too
  RT_AMONG_ADJOINTS = 4, // they are pointers in a shadow of the caller's, where a number may come instead
};
void adjit_rt_save(char *start, size_t bytes, int32_t flags);
// The same for the stores of two loops, the inner of which comes first.
void adjit_rt_save_nest(char *start, size_t bytes, int32_t flags, size_t count, int64_t stride, size_t rows,
                        int64_t pitch);
// The same, and tells where else that many bytes may be stored without a call: up to `length` from `low`.
typedef struct {
  uintptr_t low, length, shift;
} rt_window;
void adjit_rt_save_near(char *start, size_t bytes, int32_t flags, rt_window *);
// For an aligned load from the memory of a record's caller: within the window, add `shift` to the address.
void adjit_rt_input_near(const char *address, rt_window *);
// A local variable begins, so its bytes have nothing to be taken back to.
void adjit_rt_new_local(char *start, size_t bytes);

typedef enum {
  RT_LIBRARYS_BLOCK,
  RT_PRIMAL_BLOCK,
  RT_ZEROED_BLOCK,
  RT_SHADOW_OF_NUMBERS, // which only a replay touches
  RT_SHADOW_OF_POINTERS,
  RT_MIXED_SHADOW, // the same bytes hold pointers in a record, and adjoints in a replay
} rt_block_role;
// The block that this allocation gave before, if it must give it again. If null, allocate and call the next.
void *adjit_rt_block_recall(size_t bytes, int32_t role);
void adjit_rt_block_made(void *block, size_t bytes, int32_t role); // zeroes a shadow
// A shadow of zeros, which lasts as long as the replay needs it.
void *adjit_rt_block_shadow(void *block, size_t bytes, int32_t role);
// Takes the place of `release`, or if `later` of adjit_rt_free_later.
void adjit_rt_block_free(void *block, rt_release *, size_t size, size_t alignment, int32_t later);
// Takes the place of `realloc`. The two functions are the program's.
typedef void *rt_resize(void *block, size_t bytes);
void *adjit_rt_block_resize(void *block, size_t bytes, rt_resize *, rt_release *, int32_t is_private);

// Around a call of libstdc++ that may free a string's buffer, or give it another; and after one that makes a
// buffer.
void adjit_rt_string_lend(char *string, int32_t flags, int32_t exists);
void adjit_rt_string_return(const char *string);
void adjit_rt_string_buffer(char *buffer, size_t capacity);

// What follows can't be repeated, nor, if it `harms`, can any step before it. A loop that is still being
// taped stays so. For any other the entry fails with ADJIT_LIMIT and the message, unless the step never ends.
void adjit_rt_step_obstacle(const char *message, int32_t harms);
// A call with effects is made only if this is 0. `callee` numbers the function.
int32_t adjit_rt_step_repeats(void);
// For the rest of the runtime: whether this is a step that may be repeated; and that it has begun (1) or
// ended
// (-1) a receive, which it mustn't leave to the next.
int32_t adjit_rt_step_may_repeat(void);
void adjit_rt_step_count_receives(int change);
// Logs one of its results, or in a repeated step fills it in.
void adjit_rt_step_result(int32_t callee, char *value, size_t bytes);
// Around a call that may write there. The second logs what it has written, or writes that again.
char *adjit_rt_step_watch(char *start, size_t bytes, int32_t flags);
void adjit_rt_step_changes(int32_t callee, char *start, size_t bytes, char *watch);

#endif
