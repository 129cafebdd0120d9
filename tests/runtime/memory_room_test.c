// A tape must stop before the kernel would kill the process. Texts stand for the files of /proc and of
// cgroups.
#include "jit/runtime/tape/available_memory.h"
#include "tests/support/gradients.h"
#include "tests/support/process.h"

// Pairs of a path and its text, in which "%ld" is what the process has gained since the pretence began.
static const char *const *pretended;
static long resident_at_first;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
FILE *fopen(const char *restrict path, const char *restrict mode) {
  static _Thread_local char text[1024];
  if (!pretended) return fopen64(path, mode);
  for (const char *const *pair = pretended; *pair; pair += 2) {
    if (strcmp(pair[0], path) != 0) continue;
    const long gained = resident_mib() - resident_at_first;
    return fmemopen(text, (size_t)snprintf(text, sizeof text, pair[1], gained > 0 ? gained * MIB : 0), "r");
  }
  return NULL;
}

#define FILES(...) ((const char *[]){__VA_ARGS__, NULL})
#define MACHINE                                                                                              \
  "/proc/meminfo", "MemTotal: 16777216 kB\nMemFree: 1 kB\nMemAvailable: 8388608 kB\nSwapFree: 0 kB\n"
#define WITH_SWAP "/proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\nSwapFree: 1048576 kB\n"
#define VERSION_2                                                                                            \
  "/proc/self/cgroup", "0::/job/step\n", "/proc/self/mountinfo",                                             \
      "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"

// The reserve is 8 MiB and a 32nd of the limit, up to 256 MiB.
static size_t mib_of_room(const char *const *files) {
  pretended = files;
  const size_t room = memory_available();
  pretended = NULL;
  return room / MIB;
}

TEST(the_room_is_what_the_machine_has_available_with_its_swap) {
  assert_int_equal(mib_of_room(FILES(WITH_SWAP)), 8192 + 1024 - 256);
  assert_true(mib_of_room(FILES("/proc/meminfo", "nonsense")) > UINT32_MAX);
}

TEST(an_ancestors_limit_counts_and_cached_files_do_not) {
  assert_int_equal(
      mib_of_room(FILES(WITH_SWAP, VERSION_2, "/cg/job/step/memory.max", "max\n", "/cg/job/memory.max",
                        "1073741824\n", "/cg/job/memory.current", "943718400\n", "/cg/job/memory.stat",
                        "anon 1\ninactive_file 104857600\nactive_file 10485760\n", "/cg/job/memory.swap.max",
                        "2097152\n", "/cg/job/memory.swap.current", "1048576\n")),
      1024 - 900 + 100 + 10 + 1 - 40);
}

TEST(a_container_finds_its_group_of_version_1_at_the_mount_point) {
  assert_int_equal(
      mib_of_room(
          FILES(MACHINE, "/proc/self/cgroup", "5:cpu:/other\n4:blkio,memory:/docker/a/b\n0::/\n",
                "/proc/self/mountinfo", "33 32 0:30 /docker/a /c\\040g rw - cgroup cgroup rw,blkio,memory\n",
                "/c g/b/memory.limit_in_bytes", "9223372036854771712\n", "/c g/memory.limit_in_bytes",
                "9223372036854771712\n", "/c g/memory.usage_in_bytes", "314572800\n", "/c g/memory.stat",
                "hierarchical_memory_limit 536870912\ntotal_inactive_file 10485760\n")),
      512 - 300 + 10 - 24);
}

typedef struct {
  const adjit_derivative *derivative;
  long n;
  adjit_status status;
  char message[512];
} attempt;

static void *try_call(void *context) {
  attempt *a = context;
  double lanes[2][64] = {{1}, {1}};
  a->status = adjit_call(a->derivative, ADJIT_WHOLE, NULL,
                         ARGUMENTS(&a->n, VALUE(double, 1), POINTER(lanes[0]), POINTER(lanes[1])));
  snprintf(a->message, sizeof a->message, "%s", adjit_last_error());
  return NULL;
}

static void try_in_64_mib(attempt *attempts, size_t count) {
  resident_at_first = resident_mib();
  pretended =
      FILES(MACHINE, VERSION_2, "/cg/job/memory.max", "67108864\n", "/cg/job/memory.current", "%ld\n");
  on_threads(try_call, attempts, count, sizeof *attempts);
  pretended = NULL;
}

TEST(tapes_that_grow_at_once_stop_short_of_the_limit_and_give_their_memory_back) {
  const adjit_derivative *d = compile(program_of(SOURCE(double f(long n, double x) {
                                        double y = 1;
                                        while (n-- && y < 2) y *= x;
                                        return y;
                                      })),
                                      "f", "Reverse, Const, Active, Active");
  attempt attempts[3];
  for (size_t i = 0; i < COUNT(attempts); i++) attempts[i] = (attempt){.derivative = d, .n = 16L * MIB};
  try_in_64_mib(attempts, COUNT(attempts));
  for (size_t i = 0; i < COUNT(attempts); i++) {
    assert_int_equal(attempts[i].status, ADJIT_LIMIT);
    assert_contains(attempts[i].message, "adjit_options_set_tape_limit");
  }
  attempts->n = MIB;
  try_in_64_mib(attempts, 1);
  assert_ok(attempts->status);
}

TEST(so_does_a_wide_shadow_on_the_heap) {
  attempt a = {.n = MIB / 4,
               .derivative = compile(program_of(SOURCE(double f(long n, double x) {
                                       double *all = malloc(n * sizeof *all);
                                       for (long i = 0; i < n; i++) all[i] = x * i;
                                       x = all[n / 2] * all[n / 3];
                                       free(all);
                                       return x;
                                     })),
                                     "f", "Forward, 64, Const, Dual, Dual")};
  try_in_64_mib(&a, 1);
  assert_int_equal(a.status, ADJIT_LIMIT);
  assert_contains(a.message, "smaller width");
}
