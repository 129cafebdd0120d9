#include "tests/support/support.h"

#include <stdlib.h>

static struct CMUnitTest tests[256];
static size_t test_count;

void add_test(const char *name, void (*test)(void **)) {
  if (test_count == COUNT(tests)) abort();
  tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = test, .teardown_func = destroy_all};
}

int main(int argc, char **argv) {
  setenv("ADJIT_VERIFY", "1", true);
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  return !test_count || _cmocka_run_group_tests(argv[0], tests, test_count, NULL, NULL) != 0;
}
