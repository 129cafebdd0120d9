#include "jit/cache/disk.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENDING ".adjit"
enum { DEFAULT_MAX_BYTES = 256 << 20, KEY_DIGITS = 2 * sizeof(jit_digest) };

// Whoever can write a file here can run code in this process.
static bool is_private(const struct stat *facts) {
  return facts->st_uid == geteuid() && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

static int open_folder(const jit_disk *disk) {
  struct stat facts;
  int folder = disk && disk->folder ? open(disk->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  if (folder < 0 || (fstat(folder, &facts) == 0 && is_private(&facts))) return folder;
  close(folder);
  errno = EPERM;
  return -1;
}

static void make_folders(char *path) {
  for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(path, S_IRWXU);
  }
  mkdir(path, S_IRWXU);
}

adjit_status jit_disk_open(jit_disk *disk, const char *folder, size_t max_bytes) {
  char *path = strdup(folder);
  if (!path) return error_out_of_memory();
  make_folders(path);
  free(path);
  *disk = (jit_disk){realpath(folder, NULL), max_bytes ? max_bytes : DEFAULT_MAX_BYTES};
  int opened = open_folder(disk), cause = errno;
  if (opened >= 0) {
    close(opened);
    return ADJIT_OK;
  }
  jit_disk_close(disk);
  if (cause == ENOMEM) return error_out_of_memory();
  char text[128];
  return error_set(ADJIT_INVALID_ARGUMENT, "'%s' cannot hold the cache: %s", folder,
                   cause == EPERM
                       ? "other users could put code in it; give a folder that only you can write to"
                       : strerror_r(cause, text, sizeof text));
}

adjit_status jit_disk_copy(jit_disk *to, const jit_disk *from) {
  *to = (jit_disk){from->folder ? strdup(from->folder) : NULL, from->max_bytes};
  return from->folder && !to->folder ? error_out_of_memory() : ADJIT_OK;
}

void jit_disk_close(jit_disk *disk) {
  free(disk->folder);
  *disk = (jit_disk){0};
}

typedef struct {
  char text[KEY_DIGITS + 32];
} file_name;

// A thread has a name of its own for a file that it is writing.
static file_name name_of(const jit_digest *key, bool unfinished) {
  file_name name;
  (void)snprintf(name.text, sizeof name.text, "%s" ENDING, jit_digest_digits(key).text);
  if (unfinished) (void)snprintf(strchr(name.text, '\0'), 16, ".%d", (int)gettid());
  return name;
}

static bool is_ours(const char *name) {
  return strspn(name, "0123456789abcdef") == KEY_DIGITS && text_starts_with(name + KEY_DIGITS, ENDING);
}

// Also marks the file as used.
static int open_file(const jit_disk *disk, const jit_digest *key, size_t *size) {
  int folder = open_folder(disk);
  if (folder < 0) return -1;
  int file = openat(folder, name_of(key, false).text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  close(folder);
  if (file < 0) return -1;
  struct stat facts;
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) || !is_private(&facts) ||
      (size_t)facts.st_size > disk->max_bytes) {
    close(file);
    return -1;
  }
  futimens(file, NULL);
  *size = (size_t)facts.st_size;
  return file;
}

bool jit_disk_has(const jit_disk *disk, const jit_digest *key) {
  int file = open_file(disk, key, &(size_t){0});
  return file >= 0 && close(file) == 0;
}

jit_bytes jit_disk_read(const jit_disk *disk, const jit_digest *key) {
  size_t size = 0;
  int file = open_file(disk, key, &size);
  if (file < 0) return (jit_bytes){0};
  char *bytes = malloc(size + 1);
  ssize_t got = bytes ? read(file, bytes, size) : 0;
  close(file);
  return (jit_bytes){bytes, got > 0 ? (size_t)got : 0};
}

typedef struct {
  const char *name;
  size_t size;
  struct timespec used;
} file_facts;

static int latest_first(const void *left, const void *right) {
  const struct timespec *a = &((const file_facts *)left)->used, *b = &((const file_facts *)right)->used;
  if (a->tv_sec != b->tv_sec) return a->tv_sec > b->tv_sec ? -1 : 1;
  return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

typedef struct {
  int folder;
  DIR *listing;
  size_t max_bytes;
} eviction;

// What a killed writer left counts like any other file, and so goes in its turn.
static void evict(pool *p, void *context) {
  const eviction *e = context;
  VEC(file_facts) files = {0};
  struct stat facts;
  for (const struct dirent *item; (item = readdir(e->listing));)
    if (is_ours(item->d_name) && fstatat(e->folder, item->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0)
      VEC_PUSH(p, files,
               ((file_facts){pool_format(p, "%s", item->d_name), (size_t)facts.st_size, facts.st_mtim}));
  if (files.count) qsort(files.at, files.count, sizeof *files.at, latest_first);
  size_t room = e->max_bytes;
  VEC_EACH (file, files) {
    if (file.size <= room)
      room -= file.size;
    else
      unlinkat(e->folder, file.name, 0);
  }
}

static void write_file(int folder, const jit_digest *key, jit_bytes bytes) {
  const file_name unfinished = name_of(key, true);
  unlinkat(folder, unfinished.text, 0);
  int file = openat(folder, unfinished.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  bool whole = write(file, bytes.at, bytes.size) == (ssize_t)bytes.size;
  whole &= close(file) == 0;
  if (!whole || renameat(folder, unfinished.text, folder, name_of(key, false).text) != 0)
    unlinkat(folder, unfinished.text, 0);
}

// Passing the process's limit would raise SIGXFSZ.
static bool may_write(size_t size) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

void jit_disk_write(const jit_disk *disk, const jit_digest *key, jit_bytes bytes) {
  if (!disk || !disk->folder) return;
  mkdir(disk->folder, S_IRWXU); // the user may have emptied the cache by removing it
  int folder = open_folder(disk);
  if (folder < 0) return;
  if (bytes.size <= disk->max_bytes && may_write(bytes.size)) write_file(folder, key, bytes);
  eviction e = {folder, fdopendir(folder), disk->max_bytes};
  if (!e.listing) {
    close(folder);
    return;
  }
  pool_run(evict, &e);
  closedir(e.listing);
}
