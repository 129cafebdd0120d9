// What finding a shadow by its primal's address asks of the kernel. This program stands in for three of
// libc's functions, to count their calls and to play an older kernel.
#include "jit/runtime/tape/shadow_map.h"
#include "tests/support/support.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096 };
static int opened, synced;
static bool kernel_is_old;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved
FILE *fopen(const char *restrict path, const char *restrict mode) {
  opened++;
  return fopen64(path, mode);
}

int msync(void *address, size_t size, int flags) {
  synced++;
  return (int)syscall(SYS_msync, address, size, flags);
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  errno = ENOTTY;
  return kernel_is_old ? -1 : (int)syscall(SYS_ioctl, file, request, argument);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static char *pages(size_t count) {
  char *memory = mmap(NULL, count * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(memory != MAP_FAILED);
  return memory;
}

static char *find(shadow_map **maps, uintptr_t address) {
  char *shadow = NULL;
  assert_ok(shadow_map_find(maps, (const char *)address, 1, &shadow)); // NOLINT(performance-no-int-to-ptr)
  return shadow;
}

TEST(sentinels_and_known_mappings_cost_no_system_call) {
  static double variables[2];
  shadow_map *maps = NULL;
  const char *first = find(&maps, (uintptr_t)&variables[0]);
  opened = synced = 0;
  assert_ptr_equal(find(&maps, (uintptr_t)&variables[1]), first + sizeof(double));
  const uintptr_t sentinels[] = {0, 1, 8, UINTPTR_MAX, UINTPTR_MAX - 7, 0xdeadbeefdeadbeef};
  for (size_t i = 0; i < COUNT(sentinels); i++) assert_null(find(&maps, sentinels[i]));
  assert_int_equal(opened + synced, 0);
  shadow_map_release(&maps);
}

TEST(a_dangling_pointer_opens_no_file_and_gets_a_shadow_once_it_is_mapped_again) {
  shadow_map *maps = NULL;
  char *around = pages(3), *hole = around + PAGE;
  assert_int_equal(munmap(hole, PAGE), 0);
  opened = 0;
  assert_null(find(&maps, (uintptr_t)hole + 8));
  assert_int_equal(opened, 0);
  assert_ptr_equal(mmap(hole, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), hole);
  assert_non_null(find(&maps, (uintptr_t)hole + 8));
  shadow_map_release(&maps);
  munmap(around, 3L * PAGE);
}

TEST(adjacent_writable_mappings_count_as_one_on_any_kernel) {
  char *around = pages(5), *low = around + PAGE, *middle = low + PAGE;
  assert_int_equal(mprotect(low, 3L * PAGE, PROT_READ | PROT_WRITE), 0);
  assert_int_equal(madvise(middle, PAGE, MADV_DONTDUMP), 0); // which makes three mappings of them
  for (int old = 0; old < 2; old++) {
    address_range run;
    kernel_is_old = old;
    assert_ok(tape_mapping_of((uintptr_t)middle + 1, &run));
    assert_int_equal(run.low, (uintptr_t)low);
    assert_int_equal(run.high, (uintptr_t)low + (3L * PAGE));
  }
  kernel_is_old = false;
  munmap(around, 5L * PAGE);
}
