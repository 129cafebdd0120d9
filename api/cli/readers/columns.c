// Which of a table's columns are read: those that are listed, or all that hold data.
#include "api/cli/readers/table.h"

#include <stdlib.h>
#include <string.h>

bool counts_rows(const table *t, size_t column, unsigned long first) {
  EACH_ROW (row, t->data) {
    cursor rest = row;
    cell c = {0};
    for (size_t i = 0; i <= column && next_cell(&rest, &c); i++) continue;
    if (!is_integer(c, first++)) return false;
  }
  return true;
}

// Looks in every row above the numbers, as a row of units may follow the names.
static size_t column_named(const table *t, const char *name, size_t length, size_t *matches) {
  size_t found = 0;
  for (cursor row = t->start; row.at < t->data.at; skip_row(&row)) {
    cursor names = names_in(row);
    if (statistics_of(names).width != t->width) continue;
    cell c;
    for (size_t column = 0; next_cell(&names, &c); column++)
      if (length && equals(c, name, length) && (!*matches || column != found)) found = column, ++*matches;
  }
  return found;
}

// "2-4", or "2-" up to the last column. False for any other text.
static bool choose_range(table *t, const char *name, size_t length) {
  const size_t digits = strspn(name, "0123456789"),
               more = strspn(name + digits + (name[digits] == '-'), "0123456789");
  if (!digits || name[digits] != '-' || digits + 1 + more != length) return false;
  const size_t first = strtoul(name, NULL, 10), last = more ? strtoul(name + digits + 1, NULL, 10) : t->width;
  if (!first || first > last || last > t->width) return false;
  for (size_t column = first - 1; column < last; column++) t->chosen[t->chosen_count++] = column;
  return true;
}

static bool choose_listed(table *t) {
  for (const char *name = t->hints.columns;; name += strcspn(name, ",") + 1) {
    size_t length = strcspn(name, ","), matches = 0;
    size_t column = column_named(t, name, length, &matches);
    if (is_digits((cell){name, (int)length, false})) {
      column = strtoul(name, NULL, 10) - 1;
      matches = column < t->width;
    }
    if (matches == 1)
      t->chosen[t->chosen_count++] = column;
    else if (!choose_range(t, name, length))
      return array_fail(t->result, "it has %s '%.*s'; give a name from its header, or a number from 1 to %zu",
                        matches ? "several columns" : "no column", (int)length, name, t->width);
    if (!name[length]) return true;
  }
}

static void mark_filled(table *t, cursor row) {
  cell c;
  for (size_t column = 0; column < t->width && next_cell(&row, &c); column++)
    if (c.length) t->chosen[column] = true;
}

// "Unnamed: 0" is what pandas makes of an empty name when it reads its own file.
static size_t unnamed_cells(cursor row) {
  size_t count = 0;
  for (cell c; next_cell(&row, &c) && (!c.length || strncmp(c.at, "Unnamed: ", strlen("Unnamed: ")) == 0);)
    count++;
  return count;
}

// The first columns hold row labels if no row of names has one for them. A row of units may lack some too.
static size_t unnamed_columns(const table *t) {
  size_t count = t->names.width == t->width ? t->width - 1 : 0;
  EACH_ROW (row, t->start) {
    if (row.at == t->data.at) break;
    if (statistics_of(row).width == t->width && unnamed_cells(row) < count) count = unnamed_cells(row);
  }
  return count;
}

// Of the columns that have names, only those that libraries give their indices. Times count from 0 too.
static bool may_be_index(const table *t, size_t column) {
  static const char *const names[] = {"index", "idx", "level_0", "...1"};
  if (t->names.width != t->width || column + 1 == t->width) return false;
  if (t->names.labels && is_numbered(t->header, t->names) && column < t->width - t->names.numbers)
    return true;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    size_t matches = 0;
    if (column_named(t, names[i], strlen(names[i]), &matches) == column && matches) return true;
  }
  return false;
}

// All but the columns that are empty throughout, and those that hold row labels.
static bool choose_all(table *t) {
  const size_t first = unnamed_columns(t);
  if (may_be_index(t, first))
    return array_fail(t->result,
                      "column %zu may be data, or an index of the rows; write FILE:%zu- to leave it out, or "
                      "FILE:%zu- to read it",
                      first + 1, first + 2, first + 1);
  if (t->names.width == t->width) mark_filled(t, t->header);
  EACH_ROW (row, t->data) mark_filled(t, row);
  for (size_t column = first; column < t->width; column++)
    if (t->chosen[column] || t->width == 1) t->chosen[t->chosen_count++] = column;
  return true;
}

bool choose_columns(table *t) {
  size_t items = 1; // in the list, each of which may be a range
  for (const char *at = t->hints.columns; at && *at; at++) items += *at == ',';
  t->chosen = calloc(items * t->width, sizeof *t->chosen);
  if (!t->chosen) return array_fail(t->result, "out of memory");
  return t->hints.columns ? choose_listed(t) : choose_all(t);
}
