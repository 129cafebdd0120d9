// Shows what a function without IR has overwritten, by a copy of the memory from before the call.
#ifndef BASE_ABI_OVERWRITES_H
#define BASE_ABI_OVERWRITES_H

#include <stdint.h>

typedef struct rt_copy rt_copy;

// Null if there are no bytes, or no memory there, as for an empty array. A failure frees the copy.
rt_copy *adjit_rt_copy_take(const char *start, int64_t bytes, int64_t element);
// The offset of the first element from `offset` on that has `changed`, or that hasn't; or else the size.
int64_t adjit_rt_copy_find(const rt_copy *, int64_t offset, int32_t changed);
void adjit_rt_copy_drop(rt_copy *);

#endif
