// Finds the memory or the file behind each medium. It knows the layouts of libstdc++'s and flang's objects,
// which their ABIs fix.
#include "base/text.h"
#include "jit/runtime/taint.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

// In words: std::streambuf's areas, the FILE and the buffer of std::filebuf, the FILE behind std::cout, and
// std::ios's buffer.
enum { GET_START = 1, GET_END = 3, PUT_START = 4, PUT_NEXT = 5 };
enum { FILEBUF_FILE = 13, FILEBUF_START = 19, FILEBUF_SIZE = 20, SYNCHRONISED_FILE = 8, IOS_STREAMBUF = 29 };

static const char *pointer_in(const void *object, ptrdiff_t word) {
  return ((const char *const *)object)[word];
}
static int64_t number_in(const void *object, ptrdiff_t word) { return ((const int64_t *)object)[word]; }

static taint_place place_in_memory(const char *start, int64_t size) {
  return (taint_place){.memory = {start, start && size > 0 ? (size_t)size : 0}};
}

static taint_place place_of_text(const char *text, int64_t room) {
  if (!text || room <= 0) return (taint_place){0};
  const int64_t length = (int64_t)strnlen(text, (size_t)room);
  return place_in_memory(text, length + (length < room));
}

static taint_place place_of_numeral(const char *text, int64_t room) {
  int64_t length = 0;
  while (length < room && isspace((unsigned char)text[length])) length++;
  while (length < room && text[length] &&
         (isalnum((unsigned char)text[length]) || strchr("+-.", text[length])))
    length++;
  return place_in_memory(text, length);
}

// From the lowest element to the highest.
static taint_place place_described(const char *descriptor) {
  enum { ELEMENT_BYTES = 1, RANK_BYTE = 20, DIMENSIONS = 3, EXTENT = 1, STRIDE = 2 };
  int64_t low = 0, high = number_in(descriptor, ELEMENT_BYTES);
  for (ptrdiff_t i = 0; i < descriptor[RANK_BYTE]; i++) {
    const int64_t extent = number_in(descriptor, DIMENSIONS + (3 * i) + EXTENT),
                  span = (extent - 1) * number_in(descriptor, DIMENSIONS + (3 * i) + STRIDE);
    if (extent <= 0) return (taint_place){0};
    *(span < 0 ? &low : &high) += span;
  }
  return pointer_in(descriptor, 0) ? place_in_memory(pointer_in(descriptor, 0) + low, high - low)
                                   : (taint_place){0};
}

static taint_key key_of_file(const struct stat *facts, long generation) {
  return (taint_key){TAINT_FILE,
                     {facts->st_dev, facts->st_ino, (uint64_t)generation},
                     S_ISFIFO(facts->st_mode) ? INT64_MAX : taint_nanoseconds(facts->st_mtim),
                     .is_regular = S_ISREG(facts->st_mode),
                     .is_empty = S_ISREG(facts->st_mode) && !facts->st_size};
}

// A terminal doesn't give back what it is sent. The two ends of a connection have nothing in common to show.
// A deleted file's number goes to the next one, which differs in its generation.
static taint_key ask_for_key(int descriptor) {
  struct stat facts;
  long generation = 0;
  if (fstat(descriptor, &facts) != 0 || S_ISCHR(facts.st_mode)) return (taint_key){.kind = TAINT_NOTHING};
  if (S_ISSOCK(facts.st_mode)) return (taint_key){.kind = TAINT_SOCKETS};
  if (S_ISREG(facts.st_mode) && ioctl(descriptor, FS_IOC_GETVERSION, &generation) != 0) generation = 0;
  return key_of_file(&facts, generation);
}

static _Atomic uint64_t descriptors_epoch = 1;
uint64_t taint_epoch(void) { return descriptors_epoch; }
void taint_next_epoch(void) { descriptors_epoch++; }

static taint_key key_of_descriptor(int descriptor) {
  enum { SLOTS = 16 };
  static struct {
    uint64_t epoch;
    taint_key key;
  } known[SLOTS];
  const unsigned slot = (unsigned)descriptor % SLOTS;
  const uint64_t epoch = descriptors_epoch;
  known[slot].key.is_empty = false;
  if (known[slot].epoch != epoch || known[slot].key.descriptor != descriptor) {
    known[slot].key = ask_for_key(descriptor);
    known[slot].key.descriptor = descriptor;
    known[slot].epoch = epoch;
  }
  return known[slot].key;
}

// Opening the file would release the process's locks on it, so a file that is known by its name is taken to
// be of every generation.
static taint_key key_of_name(const char *name) {
  struct stat facts;
  if (stat(name, &facts) != 0 || S_ISCHR(facts.st_mode)) return (taint_key){.kind = TAINT_NOTHING};
  return key_of_file(&facts, 0);
}

static taint_place place_of_file(const void *file) {
  const int descriptor = file ? fileno((FILE *)file) : -1;
  return descriptor < 0 ? (taint_place){.handle = file}
                        : (taint_place){.keys = {key_of_descriptor(descriptor)}, .file = file};
}

// A scratch file has no name, and a unit that isn't connected gets its default one when it is first used.
static int name_of_unit(int unit, const char *padded, char name[static RT_NAME_BYTES + 1]) {
  int length = RT_NAME_BYTES;
  while (length && padded[length - 1] == ' ') length--;
  if (text_starts_with(padded, "UNDEFINED ")) length = 0;
  (void)(length ? snprintf(name, RT_NAME_BYTES + 1, "%.*s", length, padded)
                : snprintf(name, RT_NAME_BYTES + 1, "fort.%d", unit));
  return length;
}

void taint_path_of(taint_key file, char path[static RT_NAME_BYTES + 1]) {
  if (file.unit_name)
    name_of_unit(file.descriptor, file.unit_name, path);
  else
    (void)snprintf(path, RT_NAME_BYTES + 1, "/proc/self/fd/%d", file.descriptor);
}

static taint_place place_of_unit(int64_t unit, const char *padded) {
  enum { ERROR_UNIT = 0, INPUT_UNIT = 5, OUTPUT_UNIT = 6 };
  char name[RT_NAME_BYTES + 1];
  const int length = name_of_unit((int)unit, padded, name);
  const int standard = unit == INPUT_UNIT    ? STDIN_FILENO
                       : unit == OUTPUT_UNIT ? STDOUT_FILENO
                       : unit == ERROR_UNIT  ? STDERR_FILENO
                                             : -1;
  const bool is_named = length || standard < 0;
  taint_key file = is_named ? key_of_name(name) : key_of_descriptor(standard);
  if (is_named) file.descriptor = (int)unit, file.unit_name = padded;
  return (taint_place){.keys = {file, {TAINT_UNIT, .numbers = {(uint64_t)unit}}}};
}

// The names come from the C++ ABI's type_info, whose own type says whether a single base follows the name.
static bool derives_from(const void *object, const char *prefix) {
  for (const char *type = pointer_in(pointer_in(object, 0), -1); type; type = pointer_in(type, 2)) {
    if (text_starts_with(pointer_in(type, 1), prefix)) return true;
    const char *kind = pointer_in(pointer_in(type, 0), -1);
    if (!kind || !strstr(pointer_in(kind, 1), "__si_class_type_info")) break;
  }
  return false;
}

static taint_place place_of_areas(const void *buffer) {
  const char *start = pointer_in(buffer, pointer_in(buffer, PUT_START) ? PUT_START : GET_START),
             *put = pointer_in(buffer, PUT_NEXT), *got = pointer_in(buffer, GET_END);
  return place_in_memory(
      start,
      (int64_t)(((uintptr_t)put > (uintptr_t)got ? (uintptr_t)put : (uintptr_t)got) - (uintptr_t)start));
}

// A class of the program's own may keep its contents anywhere, so all such count as one file. Its two areas
// may be far apart, so just one of them is looked at.
static taint_place place_of_stranger(const void *buffer) {
  const bool reads = pointer_in(buffer, GET_START) != NULL;
  const int first = reads ? GET_START : PUT_START, last = reads ? GET_END : PUT_NEXT;
  taint_place place =
      place_in_memory(pointer_in(buffer, first), number_in(buffer, last) - number_in(buffer, first));
  place.keys[0].kind = TAINT_STRANGERS;
  return place;
}

static taint_place place_of_streambuf(const void *buffer) {
  taint_place place = {0};
  if (!buffer) return place;
  if (derives_from(buffer, "NSt7__cxx1115basic_stringbufI")) {
    place = place_of_areas(buffer);
  } else if (derives_from(buffer, "N9__gnu_cxx18stdio_sync_filebufI")) {
    place = place_of_file(pointer_in(buffer, SYNCHRONISED_FILE));
  } else if (derives_from(buffer, "St13basic_filebufI")) {
    place = place_of_file(pointer_in(buffer, FILEBUF_FILE));
    place.memory = place_in_memory(pointer_in(buffer, FILEBUF_START), number_in(buffer, FILEBUF_SIZE)).memory;
    place.is_buffer = true;
  } else {
    place = place_of_stranger(buffer);
  }
  return place;
}

// Every stream has std::ios as a virtual base, whose offset is in its table.
static const void *streambuf_of(const char *stream) {
  return pointer_in(stream + number_in(pointer_in(stream, 0), -3), IOS_STREAMBUF);
}

taint_place taint_locate(rt_medium medium, const char *address, int64_t size) {
  if (medium == RT_DESCRIPTOR) return (taint_place){.keys = {key_of_descriptor((int)size)}};
  if (medium == RT_CLOSED_UNIT) return (taint_place){.keys = {{TAINT_UNIT, .numbers = {(uint64_t)size}}}};
  if (medium == RT_OWN_STREAMBUFS) return (taint_place){.keys = {{.kind = TAINT_STRANGERS}}};
  if (!address) return (taint_place){0};
  switch (medium) {
  case RT_BYTES:
  case RT_CHARACTERS: return place_in_memory(address, size);
  case RT_TEXT: return place_of_text(address, size);
  case RT_NUMERAL: return place_of_numeral(address, size);
  case RT_OBJECT: return place_in_memory(address, 1);
  case RT_BLOCK: return place_in_memory(address, (int64_t)malloc_usable_size((void *)address));
  case RT_STRING: return place_in_memory(pointer_in(address, 0), number_in(address, 1) + 1);
  case RT_MESSAGE: return place_of_text(pointer_in(address, 1), INT64_MAX);
  case RT_ENVIRONMENT: return place_of_text(getenv(address), INT64_MAX);
  case RT_DESCRIBED: return place_described(address);
  case RT_GROWING: // NOLINTBEGIN(performance-no-int-to-ptr): this medium has two addresses
    return size ? place_in_memory(pointer_in(address, 0), number_in((const void *)size, 0))
                : place_of_text(pointer_in(address, 0), INT64_MAX); // NOLINTEND(performance-no-int-to-ptr)
  case RT_FILE: return place_of_file(address);
  case RT_STREAM: return place_of_streambuf(streambuf_of(address));
  case RT_STREAMBUF: return place_of_streambuf(address);
  case RT_UNIT: return place_of_unit(size, address);
  default: return (taint_place){.handle = address};
  }
}
