// The tape, and the other support that generated code calls. Uses nothing of LLVM.
#ifndef JIT_RUNTIME_TAPE_TAPE_H
#define JIT_RUNTIME_TAPE_TAPE_H

#include <adjit.h>
#include <stdbool.h>
#include <stddef.h>

adjit_status tape_create(adjit_tape **);
void tape_destroy(adjit_tape *);      // takes null
void tape_start_small(adjit_tape *);  // for one of very many
size_t tape_size(const adjit_tape *); // the bytes that its recording occupies

// Frees the memory that any thread's own tapes keep for this derivative, or for all if that is 0. Returns
// whether there was any. A tape that another derivative is using gives it up when that entry ends.
bool tape_reclaim(uint64_t identity);

// Memory on the current tape, for code that must not be jumped over. Null if there is no tape, or no memory.
void *tape_allocate(size_t bytes);
bool tape_is_current(void);
uint64_t tape_identity(void); // of the derivative that is using the current tape

// Reads and clears this thread's failure in an entry. Its message is `error_message()`.
adjit_status tape_take_status(void);
void tape_put_back_status(adjit_status);

// If the running entry or branch fails or is jumped over, `hook` is called first, while its tape is current.
void tape_on_failure(void (*hook)(void));

// The bytes that the current tape's limit still allows.
size_t tape_room(void);

// A branch is the tape of one thread of a team. It is part of the current tape, and shares its limit. These
// are good until the next call; the current tape stands still until `tape_join`.
adjit_tape *const *tape_branch(size_t count);
// Makes the branch current on this thread, and catches a failure.
adjit_status tape_run_branch(adjit_tape *, void (*work)(void *), void *context);
void tape_join(void);

#endif
