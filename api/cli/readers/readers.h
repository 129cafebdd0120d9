// Arrays from the bytes of a file. These functions read nothing but their arguments, and never end the
// process.
#ifndef API_CLI_READERS_READERS_H
#define API_CLI_READERS_READERS_H

#include <adjit.h>

// What each number must become.
typedef struct {
  adjit_kind kind;
  unsigned bits; // of an integer, from 1 to 64; the IR doesn't say whether it is signed
} element;

typedef struct {
  long double *values; // row by row, each exact in its element's type; the caller frees them
  size_t count;
  char error[400]; // why a reader returned false; then `values` is null
} array;

bool is_npy(const char *bytes, size_t size);
bool read_npy(const char *bytes, size_t size, element, array *);
// In the file's own order, which may be Fortran's.
bool read_npy_as_stored(const char *bytes, size_t size, element, array *);

// What a first row of numbers is.
typedef enum { FIRST_ROW_UNKNOWN, FIRST_ROW_HEADER, FIRST_ROW_DATA } first_row;

typedef struct {
  const char *columns; // names, numbers from 1 or ranges such as 2-5 and 2-, with commas; null for all
  char decimal;        // '.' or ',', or 0 if the file must show it
  first_row first;
} table_hints;

// CSV and its relatives.
bool read_table(const char *bytes, size_t size, element, table_hints, array *);

// These return null, or what is wrong as the rest of a sentence: "is out of range".
const char *element_parse(element, const char *text, long double *value);
const char *element_convert(element, long double *value);

// Frees the values, and returns false.
bool array_fail(array *, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
