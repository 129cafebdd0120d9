// Asks the kernel whether a file has been read, which is all that shows of code without IR and of other
// processes. The caller holds the taints' lock.
#include "jit/runtime/taint.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

// There is one for the process, as closing one takes milliseconds.
static int notifier = -1;
static pid_t notified_process;
static taint_watch *all_watches;
static int64_t own_bytes_read;

bool taint_watch_start(taint_watch *watch, const char *path) {
  if (notifier < 0 || notified_process != getpid()) notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  notified_process = getpid();
  const int id = notifier < 0 ? -1 : inotify_add_watch(notifier, path, IN_OPEN | IN_ACCESS);
  if (id > 0) *watch = (taint_watch){.next = all_watches, .id = id}, all_watches = watch;
  return id > 0;
}

// Calls that run at the same time may watch one file, and then have the same number for it.
void taint_watch_stop(taint_watch *watch) {
  bool is_shared = false;
  for (taint_watch **link = &all_watches; watch->id && *link;) {
    is_shared |= *link != watch && (*link)->id == watch->id;
    if (*link == watch)
      *link = watch->next;
    else
      link = &(*link)->next;
  }
  if (watch->id && !is_shared && notified_process == getpid()) inotify_rm_watch(notifier, watch->id);
}

void taint_watch_update(void) {
  struct inotify_event events[64]; // those of a file have no name after them
  for (ssize_t bytes = 0; all_watches && (bytes = read(notifier, events, sizeof events)) > 0;) {
    own_bytes_read += bytes;
    for (size_t i = 0; i < (size_t)bytes / sizeof *events; i++)
      for (taint_watch *watch = all_watches; watch; watch = watch->next)
        watch->reads +=
            events[i].mask & IN_Q_OVERFLOW || (watch->id == events[i].wd && !(events[i].mask & IN_IGNORED));
  }
}

int64_t taint_bytes_read(void) {
  static const char label[] = "rchar: ";
  char text[32] = "";
  const int file = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
  const ssize_t bytes = file < 0 ? 0 : read(file, text, sizeof text - 1);
  if (file >= 0) close(file);
  if (bytes <= 0 || strncmp(text, label, sizeof label - 1) != 0) return -1;
  own_bytes_read += bytes;
  return strtoll(text + sizeof label - 1, NULL, 10) - (own_bytes_read - bytes);
}
