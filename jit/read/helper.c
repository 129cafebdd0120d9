// The host must not notice a helper. `fork` would run its libraries' handlers, which stop thread pools and
// may wait for work in progress, and would send it SIGCHLD. A bare `clone` does neither, and the host's
// `wait` doesn't see such a child. But it copies any lock that another thread holds, `malloc`'s included, so
// a helper that hangs is replaced, and only the failure of one that `fork` made is blamed on the errand.
#include "jit/read/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Each attempt has twice the patience of the last, as a helper may only be waiting for a busy processor.
enum { BARE_ATTEMPTS = 4, ATTEMPTS = 10, FIRST_PATIENCE_MS = 50 };

typedef enum { ANSWERED, CRASHED, HUNG, NOT_STARTED } fate;

typedef struct {
  jit_helper_job job;
  int ends[2];
  pid_t process;
  int patience_ms; // for as long as it uses no CPU time
} helper;

typedef struct {
  adjit_status status;
  size_t size; // of the answer or the message that follows
} heading;

static void send_all(int pipe, const void *bytes, size_t size) {
  for (const char *next = bytes; size;) {
    const ssize_t sent = write(pipe, next, size);
    if (sent < 0 && errno != EINTR) _exit(EXIT_FAILURE);
    if (sent > 0) next += sent, size -= (size_t)sent;
  }
}

static _Noreturn void reply(const helper *h, adjit_status status, jit_answer answer) {
  send_all(h->ends[1], &(heading){status, answer.size}, sizeof(heading));
  send_all(h->ends[1], answer.bytes, answer.size);
  _exit(EXIT_SUCCESS);
}

static void work(pool *p, void *context) {
  const helper *h = context;
  reply(h, ADJIT_OK, h->job.work(p, h->job.context));
}

static void leave_at_once(void) { _exit(EXIT_FAILURE); }

static size_t mapped_bytes(void) {
  char text[64] = "";
  const int file = open("/proc/self/statm", O_RDONLY);
  if (file < 0 || read(file, text, sizeof text - 1) <= 0) return 0;
  return strtoull(text, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

// However the helper ends, it runs none of the host's handlers, flushes none of its files, and prints
// nothing.
static _Noreturn void help(helper *h) {
  const size_t mapped = mapped_bytes(), memory = mapped + h->job.bytes;
  sigset_t none;
  sigemptyset(&none);
  for (int number = 1; number < NSIG; number++) (void)signal(number, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  (void)atexit(leave_at_once);
  prctl(PR_SET_DUMPABLE, 0);
  setrlimit(RLIMIT_CPU, &(struct rlimit){h->job.seconds, h->job.seconds});
  if (mapped) setrlimit(RLIMIT_AS, &(struct rlimit){memory, memory});
  close(h->ends[0]);
  h->ends[1] = fcntl(h->ends[1], F_DUPFD, STDERR_FILENO + 1);
  close(STDOUT_FILENO);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  const adjit_status status = pool_run(work, h);
  reply(h, status, (jit_answer){error_message(), strlen(error_message())});
}

static bool start(helper *h, bool bare) {
  if (pipe2(h->ends, O_CLOEXEC) != 0) return false;
  sigset_t all, blocked;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &blocked);
  h->process = bare ? (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L) : fork();
  if (!h->process) help(h);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  close(h->ends[1]);
  h->ends[1] = -1;
  return h->process > 0;
}

static void dismiss(void *context) {
  helper *h = context;
  if (h->ends[0] >= 0) close(h->ends[0]);
  if (h->process > 0 && waitpid(h->process, NULL, WNOHANG | __WALL) == 0) { // or else it is gone
    kill(h->process, SIGKILL);
    while (waitpid(h->process, NULL, __WALL) < 0 && errno == EINTR) {
    }
  }
  h->ends[0] = -1;
  h->process = 0;
}

// Where the system can't tell, the time of day stands in, and the helper is never taken to hang.
static struct timespec time_used(const helper *h) {
  clockid_t clock = CLOCK_MONOTONIC;
  struct timespec time = {0};
  if (clock_getcpuclockid(h->process, &clock) != 0 || clock_gettime(clock, &time) != 0)
    clock_gettime(CLOCK_MONOTONIC, &time);
  return time;
}

static fate receive(const helper *h, void *bytes, size_t size) {
  struct timespec before = {0};
  for (char *next = bytes; size;) {
    const int ready = poll(&(struct pollfd){h->ends[0], POLLIN, 0}, 1, h->patience_ms);
    if (ready == 0) {
      const struct timespec now = time_used(h);
      if (now.tv_sec == before.tv_sec && now.tv_nsec == before.tv_nsec) return HUNG;
      before = now;
      continue;
    }
    const ssize_t got = ready > 0 ? read(h->ends[0], next, size) : ready;
    if (got == 0 || (got < 0 && errno != EINTR)) return CRASHED;
    if (got > 0) next += got, size -= (size_t)got;
  }
  return ANSWERED;
}

static fate attempt(pool *p, helper *h, bool bare, jit_answer *answer) {
  dismiss(h);
  if (!start(h, bare)) return NOT_STARTED;
  heading head = {0};
  fate result = receive(h, &head, sizeof head);
  if (result != ANSWERED) return result;
  char *bytes = pool_alloc(p, head.size + 1, 1);
  result = receive(h, bytes, head.size);
  if (result == ANSWERED && head.status != ADJIT_OK) pool_fail(p, head.status, "%s", bytes);
  *answer = (jit_answer){bytes, head.size};
  return result;
}

jit_helper_outcome jit_helper_run(pool *p, jit_helper_job job, jit_answer *answer) {
  helper *h = POOL_NEW(p, helper);
  *h = (helper){job, {-1, -1}, 0, FIRST_PATIENCE_MS};
  pool_defer(p, dismiss, h);
  bool bare = true, has_crashed = false;
  for (int count = 1; count <= ATTEMPTS; count++, h->patience_ms *= 2) {
    const fate result = attempt(p, h, bare, answer);
    has_crashed |= result == CRASHED;
    if (result == ANSWERED) return JIT_HELPER_ANSWERED;
    if (!bare && result != HUNG) return has_crashed ? JIT_HELPER_CRASHED : JIT_HELPER_UNAVAILABLE;
    bare &= result == HUNG && count < BARE_ATTEMPTS;
  }
  return JIT_HELPER_CRASHED;
}
