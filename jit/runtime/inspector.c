// Follows a dry run of one iteration, to see whether it reads any scratch memory that it hasn't written.
#include "base/abi/runtime.h"

void adjit_rt_inspect_read(rt_inspection *seen, const char *start, size_t bytes) {
  const uintptr_t low = (uintptr_t)start, high = low + bytes;
  for (size_t i = 0; i < seen->count; i++)
    if (seen->written[i].low <= low && low <= high && high <= seen->written[i].high) return;
  seen->carries |= bytes > 0;
}

// A range that there is no room for is forgotten, which errs on the safe side.
void adjit_rt_inspect_write(rt_inspection *seen, const char *start, size_t bytes) {
  uintptr_t low = (uintptr_t)start, high = low + bytes;
  for (size_t i = seen->count; i-- > 0;) {
    if (seen->written[i].high < low || high < seen->written[i].low) continue;
    if (seen->written[i].low < low) low = seen->written[i].low;
    if (seen->written[i].high > high) high = seen->written[i].high;
    seen->written[i] = seen->written[--seen->count];
  }
  if (seen->count == RT_MAX_RANGES) return;
  seen->written[seen->count].low = low;
  seen->written[seen->count++].high = high;
}
