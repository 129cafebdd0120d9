#include "jit/runtime/tape/available_memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static size_t minus(size_t a, size_t b) { return a > b ? a - b : 0; }
static size_t plus(size_t a, size_t b) { return a + smaller(b, SIZE_MAX - a); }

// The whole of a file, to be freed, or null.
static char *read_text(const char *folder, const char *name) {
  char *path = NULL, *text = NULL;
  if (asprintf(&path, "%s/%s", folder, name) < 0) return NULL;
  FILE *file = fopen(path, "rce");
  free(path);
  if (!file) return NULL;
  const bool has_text = getdelim(&text, &(size_t){0}, '\0', file) > 0;
  (void)fclose(file);
  if (!has_text) free(text);
  return has_text ? text : NULL;
}

// The number on the line that starts with `key`. A limit that reads "max" is none.
static size_t number_after(const char *text, const char *key, size_t otherwise) {
  const char *line = text ? strstr(text, key) : NULL;
  while (line && line != text && line[-1] != '\n') line = strstr(line + 1, key);
  if (!line) return otherwise;
  char *end = NULL;
  const size_t number = strtoull(line + strlen(key), &end, 10);
  return end == line + strlen(key) ? otherwise : number;
}

static size_t read_number(const char *folder, const char *name, size_t otherwise) {
  char *text = read_text(folder, name);
  const size_t number = number_after(text, "", otherwise);
  free(text);
  return number;
}

static size_t less_reserve(size_t unused, size_t total) {
  enum { LEAST = 8 << 20, MOST = 256 << 20, SHARE = 32 };
  return minus(unused, smaller(LEAST + (total / SHARE), MOST));
}

// The kernel drops cached files, and swaps, before it kills. Version 2 limits swap by itself.
static size_t room_in_version_2(const char *group, size_t swap) {
  const size_t limit = read_number(group, "memory.max", SIZE_MAX);
  if (limit == SIZE_MAX) return limit;
  char *stat = read_text(group, "memory.stat");
  const size_t cache = number_after(stat, "active_file ", 0) + number_after(stat, "inactive_file ", 0);
  free(stat);
  swap = smaller(swap, minus(read_number(group, "memory.swap.max", SIZE_MAX),
                             read_number(group, "memory.swap.current", 0)));
  return less_reserve(plus(minus(limit, minus(read_number(group, "memory.current", 0), cache)), swap), limit);
}

// Version 1 limits memory and swap together, and shows the limits of ancestors that a container can't see.
static size_t room_in_version_1(const char *group, size_t swap) {
  char *stat = read_text(group, "memory.stat");
  const size_t cache =
      number_after(stat, "total_active_file ", 0) + number_after(stat, "total_inactive_file ", 0);
  const size_t limit =
      number_after(stat, "hierarchical_memory_limit ", read_number(group, "memory.limit_in_bytes", SIZE_MAX));
  const size_t with_swap = number_after(stat, "hierarchical_memsw_limit ", SIZE_MAX);
  free(stat);
  const size_t used = minus(read_number(group, "memory.usage_in_bytes", 0), cache);
  const size_t used_with_swap = minus(read_number(group, "memory.memsw.usage_in_bytes", 0), cache);
  return less_reserve(smaller(plus(minus(limit, used), swap), minus(with_swap, used_with_swap)), limit);
}

static bool lists_memory(char *options) {
  while (options)
    if (strcmp(strsep(&options, ","), "memory") == 0) return true;
  return false;
}

typedef struct {
  const char *path; // within its hierarchy
  bool is_version_2;
} cgroup;

// Each line is "number:controllers:path". Version 2 lists none, and has memory unless version 1 does.
static cgroup find_cgroup(char *lines) {
  cgroup found = {0};
  while (lines) {
    char *line = strsep(&lines, "\n");
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (line && !*controllers) found = (cgroup){line, true};
    if (line && lists_memory(controllers)) return (cgroup){line, false};
  }
  return found;
}

// mountinfo writes a space or a backslash as a backslash and three octal digits.
static void unescape(char *text) {
  for (; (text = strchr(text, '\\')) && strlen(text) > 3; text++) {
    *text = (char)strtol((char[]){text[1], text[2], text[3], '\0'}, NULL, 8);
    memmove(text + 1, text + 4, strlen(text + 4) + 1);
  }
}

// The least room in the group and in its ancestors, up to the mount point.
static size_t room_under(const char *mount, const char *path, bool is_version_2, size_t swap) {
  char *group = NULL;
  if (asprintf(&group, "%s%s", mount, strcmp(path, "/") ? path : "") < 0) return SIZE_MAX;
  size_t room = SIZE_MAX;
  for (char *end = group + strlen(group); end; end = strrchr(group + strlen(mount), '/')) {
    *end = '\0';
    room = smaller(room, (is_version_2 ? room_in_version_2 : room_in_version_1)(group, swap));
  }
  free(group);
  return room;
}

// The line is "id parent device root mount ... - type source options". A container's mount has its own group
// for a root.
static size_t room_by_mount(char *line, cgroup group, size_t swap) {
  const char *type = group.is_version_2 ? " - cgroup2 " : " - cgroup ";
  if (!strstr(line, type) || !(group.is_version_2 || lists_memory(strrchr(line, ' ') + 1))) return SIZE_MAX;
  char *root = NULL;
  for (int field = 0; field < 4; field++) root = strsep(&line, " ");
  char *mount = strsep(&line, " ");
  if (!root || !mount) return SIZE_MAX;
  unescape(root);
  unescape(mount);
  const size_t length = strcmp(root, "/") ? strlen(root) : 0;
  if (strncmp(group.path, root, length) != 0 || (group.path[length] && group.path[length] != '/'))
    return SIZE_MAX;
  return room_under(mount, group.path + length, group.is_version_2, swap);
}

static size_t room_in_cgroups(size_t swap) {
  char *groups = read_text("/proc/self", "cgroup"), *mounts = read_text("/proc/self", "mountinfo");
  const cgroup group = find_cgroup(groups);
  size_t room = SIZE_MAX;
  for (char *rest = group.path ? mounts : NULL; rest;)
    room = smaller(room, room_by_mount(strsep(&rest, "\n"), group, swap));
  free(groups);
  free(mounts);
  return room;
}

size_t memory_available(void) {
  enum { KIB = 1024 };
  const int saved = errno; // the function may be about to read it
  char *facts = read_text("/proc", "meminfo");
  const size_t swap = number_after(facts, "SwapFree:", 0) * KIB,
               total = number_after(facts, "MemTotal:", 0) * KIB;
  const size_t available = number_after(facts, "MemAvailable:", SIZE_MAX / KIB) * KIB;
  free(facts);
  const size_t room = smaller(less_reserve(plus(available, swap), total), room_in_cgroups(swap));
  errno = saved;
  return room;
}

// Others may be taking memory meanwhile, so a long block is checked again after each step.
bool memory_commit(char *start, size_t size) {
  enum { LARGE = 4 << 20, STEP = 32 << 20, PAGE = 4096 };
  static atomic_size_t unchecked, being_touched;
  if (atomic_fetch_add(&unchecked, size) + size < LARGE) return true;
  for (size_t done = 0; done < size; done += STEP) {
    const size_t step = smaller(size - done, STEP), by_others = atomic_fetch_add(&being_touched, step);
    const bool fits = minus(memory_available(), by_others) >= size - done;
    for (size_t at = done; fits && at < done + step; at += PAGE) ((volatile char *)start)[at] = 0;
    being_touched -= step;
    if (!fits) return false;
  }
  unchecked = 0;
  return true;
}
