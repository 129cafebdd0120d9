#include "tests/support/support.h"

#include <stdlib.h>
#include <sys/resource.h>

static struct CMUnitTest tests[256];
static size_t test_count;

void add_test(const char *name, void (*test)(void **)) {
  if (test_count == COUNT(tests)) abort();
  tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = test, .teardown_func = destroy_all};
}

// A limit on the clock would fail a right program on a busy machine. Each child inherits one of its own.
static void limit_cpu_time(void) {
  enum { SECONDS = 600 };
  struct rlimit limit;
  if (getrlimit(RLIMIT_CPU, &limit) || limit.rlim_cur <= SECONDS) return;
  limit.rlim_cur = SECONDS;
  setrlimit(RLIMIT_CPU, &limit);
}

int main(int argc, char **argv) {
  setenv("ADJIT_VERIFY", "1", true);
  limit_cpu_time();
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  return !test_count || _cmocka_run_group_tests(argv[0], tests, test_count, NULL, NULL) != 0;
}
