// NumPy's .npy format, versions 1 to 3: a mark, a header that is a Python dictionary, and the elements.
#include "api/cli/readers/readers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_AXES = 64, LONGEST_HEADER = 4096 };
static const char mark[] = "\x93NUMPY";

typedef struct {
  char kind; // as NumPy's: f, i, u or b. A complex number counts as two floats.
  size_t size, parts;
  bool big_endian, fortran_order;
  size_t shape[MOST_AXES], axes, count;
} layout;

bool is_npy(const char *bytes, size_t size) {
  return size >= sizeof mark - 1 && memcmp(bytes, mark, sizeof mark - 1) == 0;
}

// The text after the key's colon, or "".
static const char *value_of(const char *header, const char *key) {
  const char *at = strstr(header, key);
  return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool read_type(const char *type, layout *l) {
  if (!*type || !strchr("<>|=", *type) || !type[1]) return false;
  l->big_endian = *type == '>';
  l->parts = type[1] == 'c' ? 2 : 1;
  l->kind = (char)(type[1] == 'c' ? 'f' : type[1]);
  l->size = strtoul(type + 2, NULL, 10) / l->parts;
  if (l->kind == 'f') return l->size == 2 || l->size == 4 || l->size == 8 || l->size == 16;
  return strchr("iub", l->kind) && (l->size == 1 || l->size == 2 || l->size == 4 || l->size == 8);
}

static bool read_shape(const char *at, layout *l) {
  if (*at++ != '(') return false;
  for (l->count = 1; *(at += strspn(at, ", L")) != ')'; l->axes++) {
    char *end = NULL;
    if (l->axes == MOST_AXES || *at < '0' || *at > '9') return false;
    l->shape[l->axes] = strtoull(at, &end, 10);
    if (__builtin_mul_overflow(l->count, l->shape[l->axes], &l->count)) return false;
    at = end;
  }
  return true;
}

static long double half_precision(uint64_t bits) {
  int exponent = (int)(bits >> 10 & 31);
  long double fraction = bits & 1023;
  long double size = exponent ? ldexpl(fraction + 1024, exponent - 25) : ldexpl(fraction, -24);
  if (exponent == 31) size = fraction ? NAN : INFINITY;
  return bits >> 15 ? -size : size;
}

static long double number_at(const char *bytes, const layout *l) {
  union {
    char bytes[sizeof(long double)];
    uint64_t integer;
    float single;
    double twice;
    long double extended;
  } n = {{0}};
  for (size_t i = 0; i < l->size; i++) n.bytes[i] = bytes[l->big_endian ? l->size - 1 - i : i];
  if (l->kind == 'f' && l->size == 2) return half_precision(n.integer);
  if (l->kind == 'f') return l->size == 4 ? n.single : l->size == 8 ? n.twice : n.extended;
  bool negative = l->kind == 'i' && n.bytes[l->size - 1] & 0x80;
  return (long double)n.integer - (negative ? ldexpl(1, 8 * (int)l->size) : 0);
}

// Where the file has the element that comes at `index` row by row.
static size_t position_of(size_t index, const layout *l) {
  if (!l->fortran_order) return index;
  size_t position = 0;
  for (size_t axis = l->axes; axis--; index /= l->shape[axis])
    position = (position * l->shape[axis]) + (index % l->shape[axis]);
  return position;
}

static bool read_elements(const char *bytes, size_t size, const layout *l, element e, array *a) {
  if (size % (l->size * l->parts) || size / (l->size * l->parts) != l->count)
    return array_fail(a, "its header promises %zu elements of %zu bytes, but %zu bytes follow", l->count,
                      l->size * l->parts, size);
  a->count = l->count * l->parts;
  a->values = calloc(a->count + 1, sizeof *a->values);
  if (!a->values) return array_fail(a, "out of memory");
  for (size_t i = 0; i < a->count; i++) {
    size_t position = (position_of(i / l->parts, l) * l->parts) + (i % l->parts);
    long double given = a->values[i] = number_at(bytes + (position * l->size), l);
    const char *fault = element_convert(e, &a->values[i]);
    if (fault) return array_fail(a, "element %zu, %Lg, %s", i, given, fault);
  }
  return true;
}

static bool read_file_as(const char *bytes, size_t size, element e, bool by_rows, array *a) {
  enum { VERSION = sizeof mark - 1, LENGTH = VERSION + 2 };
  *a = (array){0};
  if (!is_npy(bytes, size) || size < LENGTH + 4) return array_fail(a, "it is no .npy file, or is truncated");
  if (bytes[VERSION] < 1 || bytes[VERSION] > 3)
    return array_fail(a, "it has version %d of the .npy format, and adjit reads 1 to 3", bytes[VERSION]);
  uint32_t length = 0;
  size_t start = LENGTH + (bytes[VERSION] == 1 ? 2 : 4);
  memcpy(&length, bytes + LENGTH, start - LENGTH);
  if (length > size - start) return array_fail(a, "it is truncated within its header");
  char header[LONGEST_HEADER + 1] = "";
  memcpy(header, bytes + start, length < LONGEST_HEADER ? length : LONGEST_HEADER);

  const char *type = value_of(header, "descr");
  const char *order = value_of(header, "fortran_order");
  layout l = {.fortran_order = by_rows && *order == 'T'};
  if (*type && !read_type(type, &l))
    return array_fail(a, "its elements, of type '%.*s', aren't plain numbers; save it after .astype(float)",
                      *type == '[' ? 1 : (int)strcspn(type, "'\""), type);
  if (!*type || (*order != 'T' && *order != 'F') || !read_shape(value_of(header, "shape"), &l))
    return array_fail(a, "its header is damaged");
  return read_elements(bytes + start + length, size - start - length, &l, e, a);
}

bool read_npy(const char *bytes, size_t size, element e, array *a) {
  return read_file_as(bytes, size, e, true, a);
}

bool read_npy_as_stored(const char *bytes, size_t size, element e, array *a) {
  return read_file_as(bytes, size, e, false, a);
}
