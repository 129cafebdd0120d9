// Tells pointers from pairs of `float`s whose bits look like one, by whether they lead anywhere.
#include "base/abi/runtime.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

// Being mapped isn't enough, as sanitizers and virtual machines reserve gigabytes that nobody may touch.
// The kernel reads the mask before it finds that the request is none that it knows.
static bool is_readable(uint64_t address) {
  const int saved = errno, no_request = -1;
  const uint64_t mask = address & -sizeof mask;
  const bool readable =
      mask && syscall(SYS_rt_sigprocmask, no_request, mask, NULL, sizeof mask) && errno != EFAULT;
  errno = saved;
  return readable;
}

static bool is_valid_pointer(uint64_t word) {
  enum { SMALL_REGION_BITS = 12, LARGE_REGION_BITS = 24, UNBOXED_BITS = 48, REMEMBERED = 1024 };
  // The regions in which an address has been found, so that a pointer costs no system call after the first.
  // Below 4 GiB, where a `float` beside a zero lands, each is only a page.
  static _Atomic uint64_t regions[REMEMBERED];
  const uint64_t address = word & ((UINT64_C(1) << UNBOXED_BITS) - 1);
  const unsigned bits = address >> 32 ? LARGE_REGION_BITS : SMALL_REGION_BITS;
  const uint64_t region = (address >> bits << bits) | 1;
  _Atomic uint64_t *known = &regions[(address >> bits) % REMEMBERED];
  if (atomic_load_explicit(known, memory_order_relaxed) == region) return true;
  if (!is_readable(address) && !is_readable(address - 1)) return false; // it may point just past its array
  atomic_store_explicit(known, region, memory_order_relaxed);
  return true;
}

int32_t adjit_rt_are_addresses(uint64_t primal, uint64_t shadow) {
  return is_valid_pointer(primal) && is_valid_pointer(shadow);
}
