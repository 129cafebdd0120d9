// The commonest slip on a command line is a length that exceeds its array. That must not give a number.
#include "api/cli/common/cli.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FENCE_BYTES = 1 << 20 };

typedef struct fence {
  struct fence *older;
  uintptr_t start;
  char message[96];
} fence;

static fence *fences;

void *allocate_guarded(size_t bytes, size_t position) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t room = (bytes + page) / page * page;
  char *memory = mmap(NULL, room + FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory, room, PROT_READ | PROT_WRITE) != 0)
    quit(EXIT_FAILURE, "out of memory");
  fence *added = allocate(1, sizeof *added);
  *added = (fence){.older = fences, .start = (uintptr_t)memory + room};
  snprintf(added->message, sizeof added->message, "adjit: the function went past the end of argument %zu\n",
           position);
  fences = added;
  return memory + room - bytes;
}

static void report(int signal, siginfo_t *facts, void *unused) {
  (void)unused;
  const char *message =
      signal == SIGFPE ? "adjit: the function divided an integer by zero\n" : "adjit: the function crashed\n";
  for (const fence *f = fences; f; f = f->older)
    if ((uintptr_t)facts->si_addr - f->start < FENCE_BYTES) message = f->message;
  ssize_t written = write(STDERR_FILENO, message, strlen(message));
  (void)written; // there is nobody left to tell
  _exit(EXIT_FAILURE);
}

void report_crashes(void) {
  struct sigaction action = {.sa_sigaction = report, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGFPE, &action, NULL);
}
