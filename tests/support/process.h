// For tests of what adjit does to its host's stacks and memory.
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

static inline long resident_mib(void) {
  char text[128] = "";
  FILE *file = fopen64("/proc/self/statm", "r");
  if (!file || !fgets(text, sizeof text, file)) abort();
  fclose(file);
  return strtol(strchr(text, ' '), NULL, 10) * sysconf(_SC_PAGESIZE) / MIB;
}

#endif
