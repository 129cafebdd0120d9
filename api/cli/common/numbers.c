// Keeps and prints numbers and arrays of any scalar type.
#include "api/cli/common/numbers.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool numbers_are_real(numbers n) {
  return n.kind == ADJIT_KIND_FLOAT || n.kind == ADJIT_KIND_DOUBLE || n.kind == ADJIT_KIND_LONG_DOUBLE;
}

numbers numbers_zeros(numbers like, size_t position) {
  like.at = allocate_guarded(like.count * like.size, position);
  return like;
}

void numbers_set(numbers n, size_t index, long double value) {
  if (n.kind == ADJIT_KIND_FLOAT) ((float *)n.at)[index] = (float)value;
  if (n.kind == ADJIT_KIND_DOUBLE) ((double *)n.at)[index] = (double)value;
  if (n.kind == ADJIT_KIND_LONG_DOUBLE) ((long double *)n.at)[index] = value;
  if (n.kind != ADJIT_KIND_INTEGER) return;
  uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
  memcpy((char *)n.at + (index * n.size), &bits, n.size);
}

static long double get(numbers n, size_t index) {
  if (n.kind == ADJIT_KIND_FLOAT) return ((float *)n.at)[index];
  return n.kind == ADJIT_KIND_DOUBLE ? ((double *)n.at)[index] : ((long double *)n.at)[index];
}

static long double read_back(adjit_kind kind, const char *text) {
  if (kind == ADJIT_KIND_FLOAT) return strtof(text, NULL);
  return kind == ADJIT_KIND_DOUBLE ? strtod(text, NULL) : strtold(text, NULL);
}

enum { LONGEST_REAL = 64 };

static const char *spell(numbers n, size_t index, char text[LONGEST_REAL]) {
  long double value = get(n, index);
  if (isnan(value)) return "nan";
  for (int digits = n.kind == ADJIT_KIND_FLOAT ? FLT_DIG : DBL_DIG; digits <= LDBL_DECIMAL_DIG; digits++) {
    snprintf(text, LONGEST_REAL, "%.*Lg", digits, value);
    if (read_back(n.kind, text) == value && (digits >= DBL_DIG || !strstr(text, "e+"))) break;
  }
  return text;
}

void numbers_print(numbers n) {
  char text[LONGEST_REAL];
  if (n.is_array) putchar('[');
  for (size_t i = 0; i < n.count; i++) printf("%s%s", i ? ", " : "", spell(n, i, text));
  puts(n.is_array ? "]" : "");
}

void numbers_print_json(const char *key, numbers n) {
  char text[LONGEST_REAL];
  if (n.is_array) json_open(key, '[');
  for (size_t i = 0; i < n.count; i++)
    (isfinite(get(n, i)) ? json_literal : json_string)(n.is_array ? NULL : key, spell(n, i, text));
  if (n.is_array) json_close(']');
}
