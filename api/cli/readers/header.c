// Where a table's numbers begin. A first row that may as well be names as data is refused.
#include "api/cli/readers/table.h"

#include <stdlib.h>
#include <string.h>

// How many cells count up from `first` to the row's end, after `skipped` others; 0 if they don't.
static size_t counting_cells(cursor row, size_t skipped, unsigned long first) {
  const size_t width = statistics_of(row).width;
  cell c;
  for (size_t column = 0; column < width && next_cell(&row, &c); column++)
    if (column >= skipped && !is_integer(c, first + column - skipped)) return 0;
  return width > skipped ? width - skipped : 0;
}

// pandas calls columns 0, 1, 2 if they have no names, after cells for its index, which are empty or hold its
// names.
bool is_numbered(cursor row, row_statistics s) {
  return s.numbers + s.labels == s.filled && counting_cells(row, s.width - s.numbers, 0);
}

static row_statistics statistics_of_next(cursor row) {
  return skip_row(&row) && find_row(&row) ? statistics_of(row) : (row_statistics){0};
}

// With a label in front it could be a row of data, unless the next row has none.
static bool is_numbered_header(cursor row, row_statistics s) {
  return s.width > s.numbers && is_numbered(row, s) && (!s.labels || !statistics_of_next(row).labels);
}

static bool is_heading(const table *t, cursor row, row_statistics s) {
  if (s.labels && s.labels + s.dashes == s.filled) return true; // in a row of units, a dash stands for none
  if (t->names.numbers || t->hints.first == FIRST_ROW_DATA) return false;
  if (t->hints.first == FIRST_ROW_HEADER) return t->names.width < s.width;
  return t->names.width < s.width && is_numbered_header(row, s);
}

static bool lacks_fraction(cell c) { return c.length && strspn(c.at, "+-0123456789") == (size_t)c.length; }

// Whether the first row has bare integers, and the others come from a program that writes none. Such a
// program shows by a needless zero, as in 3.0, but integers that count, as years do, are telling enough.
static bool is_written_apart(const table *t, row_statistics s) {
  bool telling = counting_cells(t->data, 0, strtoul(s.first.at, NULL, 10));
  EACH_ROW (row, t->data) {
    const bool is_first = row.at == t->data.at;
    cell c;
    for (cursor rest = row; next_cell(&rest, &c);) {
      if (c.length && lacks_fraction(c) != is_first) return false;
      telling |= !is_first && c.length && c.at[c.length - 1] == '0';
    }
  }
  return telling;
}

static bool has_names(const table *t, size_t width) {
  for (cursor row = t->start; row.at < t->data.at; skip_row(&row))
    if (statistics_of(names_in(row)).width == width) return true;
  return t->names.width > width;
}

// pandas writes all of a column's numbers alike, where a list such as 0, 0.5, 1 has a fraction only if it
// needs one.
static bool is_written_freely(const table *t) {
  bool has_kind[2] = {false, false};
  EACH_ROW (row, t->data)
    if (row.at != t->data.at && statistics_of(row).numbers)
      has_kind[lacks_fraction(statistics_of(row).first)] = true;
  return has_kind[false] && has_kind[true];
}

// Whether the first row of numbers may be names: it counts as pandas does, or isn't written as the next are.
static bool may_be_header(const table *t) {
  const row_statistics s = statistics_of(t->data), next = statistics_of_next(t->data);
  if (t->rows < 2 || has_names(t, s.width)) return false;
  if (is_numbered(t->data, s)) return t->width > 1 || !is_written_freely(t);
  if (s.numbers != s.filled) return false;
  return (!s.first.length && (next.first.quoted || is_digits(next.first))) ||
         (s.quoted == s.filled && !next.quoted) || (s.width > 1 && t->rows > 2 && is_written_apart(t, s));
}

static bool check_first_row(const table *t) {
  if (t->hints.first != FIRST_ROW_UNKNOWN || !may_be_header(t)) return true;
  const cell row = {t->data.at, (int)strcspn(t->data.at, "\n"), false};
  return array_fail(
      t->result,
      "line %zu: '%.*s' may be data, or a header of numbers such as pandas writes; put header: or "
      "noheader: in front of the file's name",
      t->data.line, SHOWN(row));
}

bool find_data(table *t) {
  EACH_ROW (row, t->start) {
    row_statistics s = statistics_of(row);
    if (!t->rows && !s.filled && statistics_of_next(row).labels)
      continue; // a blank line under a title, as ""
    // pandas puts the index's name on a short row of its own when the columns have one too.
    if (!t->rows && is_heading(t, row, s)) {
      if (s.width >= t->names.width || t->start.separator == ' ' || t->names.first.length)
        t->header = row, t->names = s;
      continue;
    }
    if (!t->rows++) t->data = row;
    if (s.width > t->width) t->width = s.width;
  }
  return t->rows ? check_first_row(t) : array_fail(t->result, "it holds no numbers");
}
