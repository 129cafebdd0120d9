// Errors, memory and files for a command that ends at its first error.
#include "api/cli/common/cli.h"

#include <errno.h>
#include <ftw.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void quit(int code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("adjit: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(code);
}

static int exit_code(adjit_status status) {
  switch (status) {
  case ADJIT_INVALID_ARGUMENT: return EXIT_USAGE;
  case ADJIT_NOT_DIFFERENTIABLE: return EXIT_REFUSED;
  case ADJIT_NO_DEVICE: return EXIT_NO_DEVICE;
  default: return EXIT_FAILURE;
  }
}

void check(adjit_status status) {
  if (status != ADJIT_OK) quit(exit_code(status), "%s", adjit_last_error());
}

typedef struct block {
  struct block *older;
  alignas(max_align_t) char bytes[];
} block;

void *allocate(size_t count, size_t size) {
  static block *newest;
  block *added = count < SIZE_MAX / 2 / size ? calloc(1, sizeof *added + ((count + 1) * size)) : NULL;
  if (!added) quit(EXIT_FAILURE, "out of memory");
  added->older = newest;
  newest = added;
  return added->bytes;
}

char *text_of(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = allocate(length, 1);
  va_start(arguments, format);
  vsnprintf(text, length + 1, format, arguments);
  va_end(arguments);
  return text;
}

void append(word_list *list, const char *word) {
  if ((list->count & (list->count - 1)) == 0) { // full at each power of two
    const char **larger = (const char **)allocate((2 * list->count) + 1, sizeof *larger);
    for (size_t i = 0; i < list->count; i++) larger[i] = list->at[i];
    list->at = larger;
  }
  list->at[list->count++] = word;
}

const char *suffix_of(const char *path) {
  const char *dot = strrchr(path, '.');
  return dot && !strchr(dot, '/') ? dot : "";
}

char *read_file(const char *path, size_t *size) {
  FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
  if (!file) quit(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
  struct stat facts;
  size_t room = 4096 + (fstat(fileno(file), &facts) == 0 ? (size_t)facts.st_size : 0);
  char *bytes = allocate(room, 1);
  *size = 0;
  while (!feof(file) && !ferror(file)) {
    if (*size == room) bytes = memcpy(allocate(room *= 2, 1), bytes, *size);
    *size += fread(bytes + *size, 1, room - *size, file);
  }
  if (ferror(file)) quit(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
  if (file != stdin) fclose(file);
  return bytes;
}

static bool put_and_close(FILE *file, const void *bytes, size_t size) {
  if (!file) return false;
  bool written = fwrite(bytes, 1, size, file) == size;
  return fclose(file) == 0 && written;
}

void write_file(const char *path, const void *bytes, size_t size) {
  struct stat facts;
  bool written = false;
  if (strcmp(path, "-") == 0) {
    written = fwrite(bytes, 1, size, stdout) == size;
  } else if (lstat(path, &facts) == 0 &&
             !S_ISREG(facts.st_mode)) { // a link, a pipe or a device must stay one
    written = put_and_close(fopen(path, "wb"), bytes, size);
  } else {
    const char *buffer = text_of("%s.%d.part", path, getpid());
    written = put_and_close(fopen(buffer, "wbx"), bytes, size) && rename(buffer, path) == 0;
    int error = errno;
    if (!written) unlink(buffer);
    errno = error;
  }
  if (!written) quit(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

static char *scratch;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

void remove_scratch_folder(void) {
  if (scratch) nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  scratch = NULL;
}

const char *scratch_folder(void) {
  if (scratch) return scratch;
  const char *parent = getenv("TMPDIR");
  if (!parent || !*parent) parent = "/tmp";
  scratch = mkdtemp(text_of("%s/adjit-XXXXXX", parent));
  if (!scratch) quit(EXIT_FAILURE, "cannot make a folder in %s: %s; set $TMPDIR", parent, strerror(errno));
  atexit(remove_scratch_folder);
  return scratch;
}
