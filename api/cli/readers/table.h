// What the steps of reading a table share.
#ifndef API_CLI_READERS_TABLE_H
#define API_CLI_READERS_TABLE_H

#include "api/cli/readers/text.h"

enum { QUOTED_BYTES = 40 };
#define SHOWN(cell) ((cell).length < QUOTED_BYTES ? (cell).length : QUOTED_BYTES), (cell).at

typedef struct {
  size_t width;                                   // up to the last cell that isn't empty
  size_t filled, numbers, labels, dashes, quoted; // how many cells are that
  cell first, last;
} row_statistics;

typedef struct {
  element element;
  table_hints hints;
  array *result;
  cursor start, data; // the first row, and the first of numbers
  cursor header;      // the row before that, if `names.width` isn't 0
  row_statistics names;
  size_t rows, width;
  size_t *chosen, chosen_count; // columns
  cell *cells;                  // of one row
} table;

// rows.c

bool equals(cell, const char *text, size_t length); // in any case
bool is_digits(cell);
bool is_integer(cell, unsigned long value);
row_statistics statistics_of(cursor row);
bool skip_row(cursor *row);
// Moves on to a row that is neither blank nor a comment, unless it is at one.
bool find_row(cursor *row);
#define EACH_ROW(row, from)                                                                                  \
  for (cursor row = (from); row.at && find_row(&row); row.at = next_row(&row) ? row.at : NULL)

// The cells of a row above the numbers, which may be a comment, as NumPy writes its header.
cursor names_in(cursor row);
char choose_separator(const char *text, table_hints);

// header.c

// Sets `data`, `header`, `names`, `rows` and `width`.
bool find_data(table *);
// Whether the row's numbers are 0, 1, 2 and so on, after any labels.
bool is_numbered(cursor row, row_statistics);

// columns.c

// Whether a column holds the rows' numbers, starting with `first`.
bool counts_rows(const table *, size_t column, unsigned long first);
// Fills `chosen`, which the caller frees.
bool choose_columns(table *);

#endif
