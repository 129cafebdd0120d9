// Shadows for memory whose extent nobody knows, such as a buffer that a constructor allocated. A shadow map
// covers a whole mapping of the process, and costs only the pages that are touched.
#ifndef JIT_RUNTIME_TAPE_SHADOW_MAP_H
#define JIT_RUNTIME_TAPE_SHADOW_MAP_H

#include "base/thread_stack.h"

#include <adjit.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct shadow_map shadow_map;

bool tape_is_mapped(address_range);
// The range is empty if the address isn't mapped, or on failure, which sets no message.
adjit_status tape_mapping_of(uintptr_t address, address_range *);

// Adds a map to the list if need be, unless the width is 0. The shadow is null if there is none.
adjit_status shadow_map_find(shadow_map **, const char *primal, size_t width, char **shadow);
bool shadow_map_holds(const shadow_map *, const void *shadow);
void shadow_map_clear(const shadow_map *);
// Exchanges their contents with a second set, which starts as zeros. False if the kernel can't.
bool shadow_map_swap(shadow_map *);
void shadow_map_release(shadow_map **);

#endif
