// Shadows for memory whose extent nobody knows, such as a buffer that a constructor allocated. A mirror
// shadows a whole mapping of the process, and costs only the pages that are touched.
#ifndef JIT_RUNTIME_TAPE_SHADOW_MAP_H
#define JIT_RUNTIME_TAPE_SHADOW_MAP_H

#include "base/thread_stack.h"

#include <adjit.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct tape_mirror tape_mirror;

// The range is empty if the address isn't mapped, or on failure, which sets no message.
adjit_status tape_mapping_of(uintptr_t address, address_range *);

// Adds a mirror to the list if need be, unless the width is 0. The shadow is null if there is none.
adjit_status tape_mirror_find(tape_mirror **, const char *primal, size_t width, char **shadow);
bool tape_mirror_holds(const tape_mirror *, const void *shadow);
void tape_mirror_clear(const tape_mirror *);
void tape_mirror_release(tape_mirror **);

#endif
