// Remembers which bytes of memory, and which files, hold active numbers that have no shadow: see
// base/abi/taint.h.
#include "jit/runtime/taint.h"

#include "jit/runtime/tape/state.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LINE_BYTES = 64, FORMS = 2 };

typedef struct taint_record {
  int64_t level;
  taint_key key;
  // For each form. A line of memory has a bit for each byte, and a file has a bit for itself.
  uint64_t bits[FORMS];
  // What a handle is linked to.
  rt_medium medium;
  const char *address;
  int64_t size;
  char *name;       // a unit's, which `address` points to
  taint_key mapped; // the file that a mapping shows
  // For a file that has been tainted.
  struct taint_record *next; // such file, or mapping
  const void *writer; // the one FILE that did so; null once that is closed, or the record for any other
  bool is_listed, may_be_read_unseen;
  int watch;     // inotify's, if positive
  bool was_read; // by anyone, since the watch began
} taint_record;

// Those of one call of an entry.
typedef struct taint_records {
  struct taint_records *next;
  const adjit_tape *tape;
  void *tree;
  int32_t in_memory;   // every taint that memory has ever had
  uintptr_t low, high; // and between which addresses
  int32_t exported;    // every taint that has gone to a command, or to a file that another may read unseen
  taint_record *files, *mappings;
  bool has_spawned, has_copied;
  int notifier;  // inotify's descriptor, for a call that may start a process; or negative
  int64_t start; // of the call, by the clock of the file system
  const char *breach;
  bool incomplete; // for want of memory
} taint_records;

// One operation on the records of one order.
typedef struct {
  taint_records *all;
  int32_t level;
  int saved_errno;
} taint_job;

static const char no_memory_for_taints[] = "there is no memory left to follow numbers through text and files";
static pthread_mutex_t taint_lock = PTHREAD_MUTEX_INITIALIZER; // a team's threads share their records
static taint_records *open_records;
// The bounds of the memory that any of those has tainted. They change under the lock and are read without it,
// as most loads and stores are far from any taint, and may be in a hot loop.
static _Atomic uintptr_t lowest = UINTPTR_MAX, highest;
static _Atomic bool has_exported_files; // the same, for whether there is any that unseen code may read

// What a loop that reads a file needs to stay away from the lock and the kernel.
static _Thread_local struct {
  uint64_t epoch;
  const void *file;
  int32_t level, taint;
} lately;

static bool is_far_from_taints(int32_t medium, const char *address, int64_t size) {
  return (medium == RT_BYTES || medium == RT_CHARACTERS) &&
         ((uintptr_t)address >= highest || (uintptr_t)address + (uintptr_t)size <= lowest);
}

static taint_records *records_of(const adjit_tape *root) {
  taint_records *all = open_records;
  while (all && all->tape != root) all = all->next;
  return all;
}

static taint_job start_job(int32_t level) {
  const adjit_tape *root = root_of((adjit_tape *)adjit_rt_tape());
  pthread_mutex_lock(&taint_lock);
  return (taint_job){records_of(root), level, errno};
}

static void end_job(taint_job job) {
  pthread_mutex_unlock(&taint_lock);
  errno = job.saved_errno;
}

static void release_record(void *record) {
  free(((taint_record *)record)->name);
  free(record);
}

static void close_records(void *records, size_t size, size_t alignment) {
  (void)size, (void)alignment;
  pthread_mutex_lock(&taint_lock);
  taint_records **link = &open_records;
  while (*link && *link != records) link = &(*link)->next;
  if (*link) *link = (*link)->next;
  taint_next_epoch();
  if (!open_records) lowest = UINTPTR_MAX, highest = 0, has_exported_files = false;
  pthread_mutex_unlock(&taint_lock);
  tdestroy(((taint_records *)records)->tree, release_record);
  if (((taint_records *)records)->notifier >= 0) close(((taint_records *)records)->notifier);
  free(records);
}

// A callback, or an inner order, shares those of its caller.
void adjit_rt_taint_open(void) {
  taint_next_epoch();
  taint_job job = start_job(0);
  end_job(job);
  if (job.all) return;
  taint_records *fresh = calloc(1, sizeof *fresh);
  if (!fresh) adjit_rt_fail(ADJIT_OUT_OF_MEMORY, no_memory_for_taints);
  adjit_rt_free_later(fresh, close_records, 0, 0);
  struct timespec now = {0};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  job = start_job(0);
  *fresh = (taint_records){.next = open_records,
                           .notifier = -1,
                           .start = taint_nanoseconds(now),
                           .tape = root_of((adjit_tape *)adjit_rt_tape())};
  if (!job.all) open_records = fresh;
  end_job(job);
}

// A file's generation, its third number, is 0 if it isn't known, and then matches any.
static int compare_records(const void *first, const void *second) {
  const taint_record *a = first, *b = second;
  if (a->level != b->level) return a->level < b->level ? -1 : 1;
  if (a->key.kind != b->key.kind) return a->key.kind < b->key.kind ? -1 : 1;
  const bool both = a->key.numbers[2] && b->key.numbers[2];
  return memcmp(a->key.numbers, b->key.numbers, (both ? 3 : 2) * sizeof *a->key.numbers);
}

static taint_record *record_of(taint_job job, taint_key key, bool create) {
  const taint_record wanted = {.level = job.level, .key = key};
  if (key.kind == TAINT_NOTHING) return NULL;
  taint_record **found = (taint_record **)tfind(&wanted, &job.all->tree, compare_records);
  if (found || !create) return found ? *found : NULL;
  taint_record *fresh = malloc(sizeof *fresh);
  if (fresh) *fresh = wanted;
  if (fresh && tsearch(fresh, &job.all->tree, compare_records)) return fresh;
  free(fresh);
  job.all->incomplete = true;
  return NULL;
}

static int32_t taint_within(const taint_record *record, uint64_t mask) {
  int32_t taint = 0;
  for (int i = 0; record && i < FORMS; i++) taint |= record->bits[i] & mask ? 1 << i : 0;
  return taint;
}

static void set_within(taint_record *record, uint64_t mask, int32_t taint) {
  for (int i = 0; record && i < FORMS; i++)
    record->bits[i] = (record->bits[i] & ~mask) | (taint & 1 << i ? mask : 0);
}

// Returns the taint that the range had, and gives it a new one unless that is negative.
static int32_t exchange_taint(taint_job job, taint_range range, int32_t taint) {
  taint_records *all = job.all;
  uintptr_t start = (uintptr_t)range.start, end = start + range.size;
  if (taint > 0 && range.size) {
    if (!all->in_memory || start < all->low) all->low = start;
    if (end > all->high) all->high = end;
    if (start < lowest) lowest = start;
    if (end > highest) highest = end;
    all->in_memory |= taint;
  }
  if (start < all->low) start = all->low;
  if (end > all->high) end = all->high;
  int32_t had = 0;
  for (size_t count = 0; start < end; start += count) {
    const size_t first = start % LINE_BYTES;
    count = end - start < LINE_BYTES - first ? end - start : LINE_BYTES - first;
    const uint64_t mask = UINT64_MAX >> (LINE_BYTES - count) << first;
    taint_record *line = record_of(job, (taint_key){TAINT_LINE, .numbers = {start / LINE_BYTES}}, taint > 0);
    had |= taint_within(line, mask);
    if (taint >= 0) set_within(line, mask, taint);
  }
  return had;
}

// Whether it is UTF-8 with no control characters but the usual ones. A last null byte may end it.
static bool looks_like_text(taint_range range) {
  int owed = 0;
  for (size_t i = 0; i < range.size; i++) {
    const unsigned char byte = (unsigned char)range.start[i];
    if ((byte >> 6 == 2) != (owed > 0)) return false;
    if (byte < ' ' && !(byte ? strchr("\a\b\t\n\f\r\033", byte) != NULL : i + 1 == range.size)) return false;
    owed = owed ? owed - 1 : (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
  }
  return !owed;
}

// A FILE in memory that was opened before the call has no link, and counts as one file with all such.
static taint_place follow_link(taint_job job, taint_place place) {
  if (!place.handle) return place;
  const taint_key key = {TAINT_HANDLE, .numbers = {(uintptr_t)place.handle}};
  const taint_record *link = record_of(job, key, false);
  if (!link || !link->medium) return (taint_place){.keys = {{.kind = TAINT_STRANGERS}}};
  return link->medium == RT_GROWING ? (taint_place){.keys = {key}}
                                    : taint_locate(link->medium, link->address, link->size);
}

// Only the kernel can tell whether another process has read a file. One that can't be watched counts as read.
static void watch_file(const taint_records *all, taint_record *file, taint_key key) {
  char path[RT_NAME_BYTES + 1];
  if (!file->may_be_read_unseen || !key.is_regular) return;
  taint_path_of(key, path);
  file->watch = inotify_add_watch(all->notifier, path, IN_OPEN | IN_ACCESS);
}

// Of the files that another process may have read.
static int32_t taint_exported(taint_job job) {
  struct inotify_event event; // that of a file has no name after it
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the descriptor does not block
  while (job.all->notifier >= 0 && read(job.all->notifier, &event, sizeof event) > 0)
    for (taint_record *file = job.all->files; file; file = file->next)
      file->was_read |= event.mask & IN_Q_OVERFLOW || (file->watch == event.wd && !(event.mask & IN_IGNORED));
  int32_t taint = job.all->exported;
  for (const taint_record *file = job.all->files; file; file = file->next)
    if (file->level == job.level && file->may_be_read_unseen &&
        (file->watch <= 0 || file->was_read || job.all->has_copied))
      taint |= taint_within(file, 1);
  return taint;
}

// Nothing shows what such code reads, so it is taken to read every file.
static int32_t taint_of_unseen_code(taint_job job) {
  int32_t taint = 0;
  for (const taint_record *file = job.all->files; file; file = file->next)
    if (file->level == job.level && file->may_be_read_unseen && file->key.is_regular)
      taint |= taint_within(file, 1);
  return taint;
}

// A file that is found empty has lost its numbers, unless some may still be in a buffer or another process.
static taint_record *file_of(taint_job job, taint_key key, bool create) {
  taint_record *file = record_of(job, key, create);
  if (file && key.is_empty && !file->writer && !job.all->has_spawned) set_within(file, 1, 0);
  return file;
}

// Another process may have put what it was given in any pipe, or in any file that has changed during the
// call.
static int32_t taint_of_files(taint_job job, taint_place place) {
  const bool may_be_output = job.all->has_spawned && place.keys[0].modified >= job.all->start;
  return (may_be_output ? taint_exported(job) : 0) | taint_within(file_of(job, place.keys[0], false), 1) |
         taint_within(record_of(job, place.keys[1], false), 1);
}

static int32_t taint_of_place(taint_job job, taint_place place, bool may_be_numbers) {
  if (place.is_buffer) return taint_of_files(job, place);
  return taint_of_files(job, place) | exchange_taint(job, place.memory, -1) |
         (may_be_numbers && !looks_like_text(place.memory) ? RT_AS_BYTES : 0);
}

static taint_place place_of_vector(const char *vectors, int64_t index) {
  const struct iovec *vector = (const struct iovec *)vectors + index;
  return taint_locate(RT_BYTES, vector->iov_base, (int64_t)vector->iov_len);
}

int32_t adjit_rt_taint_of(int32_t level, int32_t medium, const char *address, int64_t size,
                          int32_t may_be_numbers) {
  if (!may_be_numbers && is_far_from_taints(medium, address, size)) return 0;
  if (medium == RT_UNSEEN_CODE && !has_exported_files) return 0;
  const uint64_t epoch = taint_epoch();
  const bool is_file = medium == RT_FILE && !may_be_numbers;
  if (is_file && lately.file == address && lately.epoch == epoch && lately.level == level)
    return lately.taint;
  const taint_job job = start_job(level);
  if (job.all->has_spawned) taint_next_epoch(); // it now matters when each file last changed
  int32_t taint = 0;
  if (medium == RT_ANY_MEMORY)
    taint = job.all->in_memory;
  else if (medium == RT_UNSEEN_CODE)
    taint = taint_of_unseen_code(job);
  else if (medium == RT_VECTORS)
    for (int64_t i = 0; i < size; i++)
      taint |= taint_of_place(job, place_of_vector(address, i), may_be_numbers);
  else if (job.all->tree || job.all->exported || may_be_numbers)
    taint =
        taint_of_place(job, follow_link(job, taint_locate((rt_medium)medium, address, size)), may_be_numbers);
  if (is_file && address && fileno((FILE *)address) >= 0)
    lately.epoch = epoch, lately.file = address, lately.level = level, lately.taint = taint;
  end_job(job);
  return taint;
}

static bool is_descriptor(taint_key key, int descriptor) {
  const taint_key other = taint_locate(RT_DESCRIPTOR, NULL, descriptor).keys[0];
  return key.numbers[0] == other.numbers[0] && key.numbers[1] == other.numbers[1];
}

// A file's buffer is marked as a whole, so its ends show whether that need be done again for each number.
static bool is_marked(taint_job job, taint_range buffer, int32_t taint) {
  return buffer.size && exchange_taint(job, (taint_range){buffer.start, 1}, -1) == taint &&
         exchange_taint(job, (taint_range){buffer.start + buffer.size - 1, 1}, -1) == taint;
}

static void list_file(taint_job job, taint_record *file, taint_key key) {
  file->is_listed = true;
  file->next = job.all->files;
  job.all->files = file;
  file->may_be_read_unseen = !is_descriptor(key, STDOUT_FILENO) && !is_descriptor(key, STDERR_FILENO);
  if (file->may_be_read_unseen && key.is_regular) has_exported_files = true;
  if (job.all->notifier >= 0) watch_file(job.all, file, key);
}

static void taint_file(taint_job job, taint_record *file, taint_key key, int32_t taint, const void *writer) {
  const bool is_new = taint & ~taint_within(file, 1);
  set_within(file, 1, taint | taint_within(file, 1));
  file->writer = writer && (!file->writer || file->writer == writer) ? writer : file;
  if (is_new) taint_next_epoch();
  if (key.kind != TAINT_FILE || !is_new) return;
  if (!file->is_listed) list_file(job, file, key);
  for (const taint_record *mapping = job.all->mappings; mapping; mapping = mapping->next)
    if (mapping->level == job.level && record_of(job, mapping->mapped, false) == file)
      exchange_taint(job, (taint_range){mapping->address, (size_t)mapping->size}, taint_within(file, 1));
}

static void set_place(taint_job job, taint_place place, int32_t taint) {
  for (int i = 0; i < 2; i++) {
    taint_record *file = file_of(job, place.keys[i], taint != 0);
    if (file && taint) taint_file(job, file, place.keys[i], taint, place.is_buffer ? NULL : place.file);
  }
  if (place.is_buffer) taint = taint_of_files(job, place);
  if (!place.is_buffer || !is_marked(job, place.memory, taint)) exchange_taint(job, place.memory, taint);
}

static void flush_link(taint_job job, const void *handle, bool closes) {
  taint_record *link = record_of(job, (taint_key){TAINT_HANDLE, .numbers = {(uintptr_t)handle}}, false);
  if (link && link->medium == RT_GROWING)
    set_place(job, taint_locate(RT_GROWING, link->address, link->size), taint_within(link, 1));
  if (link && closes) link->medium = RT_NOWHERE;
}

// Returns whether the memory that it went to is the program's own.
static bool set_medium(taint_job job, rt_medium medium, const char *address, int64_t size, int32_t taint) {
  const taint_place named = taint_locate(medium, address, size);
  if (medium == RT_FLUSHED_FILE || medium == RT_CLOSED_FILE) {
    flush_link(job, address, medium == RT_CLOSED_FILE);
    for (taint_record *file = job.all->files; file && medium == RT_CLOSED_FILE; file = file->next)
      if (file->writer == address) file->writer = NULL;
    return false;
  }
  if (medium == RT_CLOSED_UNIT) {
    set_within(record_of(job, named.keys[0], false), 1, 0);
    return false;
  }
  const taint_place place = follow_link(job, named);
  set_place(job, place, named.handle ? taint | taint_of_place(job, place, false) : taint);
  return (named.handle && place.memory.size) || place.keys[0].kind == TAINT_STRANGERS;
}

int32_t adjit_rt_taint_set(int32_t level, int32_t medium, const char *address, int64_t size, int32_t taint) {
  if (!taint && is_far_from_taints(medium, address, size)) return 0;
  if (medium == RT_OPENED_FILES || medium == RT_PROCESS || medium == RT_KERNEL_COPY) taint_next_epoch();
  if (medium == RT_OPENED_FILES) return 0;
  const taint_job job = start_job(level);
  bool lent = false;
  job.all->has_copied |= medium == RT_KERNEL_COPY;
  job.all->has_spawned |= medium == RT_PROCESS || medium == RT_KERNEL_COPY;
  if (medium == RT_PROCESS || medium == RT_KERNEL_COPY)
    job.all->exported |= taint;
  else if (medium == RT_READERS)
    job.all->notifier = job.all->notifier < 0 ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : job.all->notifier;
  else if (medium == RT_VECTORS)
    for (int64_t i = 0; i < size; i++) set_place(job, place_of_vector(address, i), taint);
  else if (medium != RT_ANY_MEMORY && (job.all->tree || job.all->exported || taint))
    lent = set_medium(job, (rt_medium)medium, address, size, taint);
  end_job(job);
  return lent ? taint : 0;
}

static void link_mapping(taint_job job, taint_record *link, taint_range range, int64_t descriptor) {
  link->mapped = taint_locate(RT_DESCRIPTOR, NULL, descriptor).keys[0];
  link->address = range.start;
  link->size = range.start == MAP_FAILED ? 0 : (int64_t)range.size;
  if (link->is_listed) return;
  link->is_listed = true;
  link->next = job.all->mappings;
  job.all->mappings = link;
}

void adjit_rt_taint_link(int32_t level, int32_t medium, const char *address, int64_t size,
                         const void *handle) {
  const taint_job job = start_job(level);
  taint_record *link = record_of(job, (taint_key){TAINT_HANDLE, .numbers = {(uintptr_t)handle}}, true);
  if (link && medium == RT_UNIT) {
    if (!link->name) link->name = malloc(RT_NAME_BYTES);
    job.all->incomplete |= !link->name;
    address = link->name ? memcpy(link->name, address, RT_NAME_BYTES) : NULL;
  }
  if (link && medium == RT_MAPPING) {
    link_mapping(job, link, (taint_range){handle, (uintptr_t)address}, size);
  } else if (link) {
    link->medium = (rt_medium)medium;
    link->address = address;
    link->size = size;
    set_within(link, 1, 0);
  }
  end_job(job);
}

void adjit_rt_taint_use(int32_t taint, const char *message) {
  if (!taint) return;
  const taint_job job = start_job(0);
  if (!job.all->breach) job.all->breach = message;
  end_job(job);
}

void adjit_rt_taint_check(void) {
  const taint_job job = start_job(0);
  const taint_records found = job.all ? *job.all : (taint_records){0};
  end_job(job);
  if (found.breach) adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE, found.breach);
  if (found.incomplete) adjit_rt_fail(ADJIT_OUT_OF_MEMORY, no_memory_for_taints);
}
