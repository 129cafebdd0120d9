// What a table's rows hold, and what separates their cells.
#include "api/cli/readers/table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLED_ROWS = 200 };

bool equals(cell c, const char *text, size_t length) {
  return (size_t)c.length == length && strncasecmp(c.at, text, length) == 0;
}

// A spreadsheet's, such as #DIV/0!
static bool is_error(const char *at) {
  size_t capitals = *at == '#' ? strspn(at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0") : 0;
  return capitals && (at[1 + capitals] == '!' || at[1 + capitals] == '?' || strncmp(at, "#N/A", 4) == 0);
}

// A mistyped or missing number must not pass for a header.
static bool is_label(cell c) {
  static const char *const missing[] = {"NA", "N/A", "null", "none", "-", "?", "."};
  for (size_t i = 0; i < sizeof missing / sizeof *missing; i++)
    if (equals(c, missing[i], strlen(missing[i]))) return false;
  return c.length && !is_error(c.at) && !is_number(c) &&
         !isdigit((unsigned char)c.at[strspn(c.at, "+-.,'$(<~")]);
}

row_statistics statistics_of(cursor row) {
  row_statistics s = {0};
  cell c;
  for (size_t column = 0; next_cell(&row, &c); column++) {
    if (!column) s.first = c;
    if (!c.length) continue;
    s.width = column + 1;
    s.filled++;
    s.numbers += is_number(c);
    s.labels += is_label(c);
    s.dashes += equals(c, "-", 1);
    s.quoted += c.quoted;
    s.last = c;
  }
  return s;
}

static bool is_comment(cursor row) {
  const char *at = row.at + strspn(row.at, " \t");
  return *at == '#' ? !is_error(at) : *at == '%' || strncmp(at, "//", 2) == 0;
}

bool skip_row(cursor *row) {
  row->ended |= is_comment(*row); // whose quotes mean nothing
  return next_row(row);
}

// In a single column, pandas writes a missing value as "".
static bool is_filled(cursor row) {
  size_t count = 0;
  cell c = {0};
  for (; next_cell(&row, &c); count++)
    if (c.length) return true;
  return count == 1 && c.quoted;
}

bool find_row(cursor *row) {
  while (is_comment(*row) || !is_filled(*row))
    if (!skip_row(row)) return false;
  return true;
}

// The separator that best cuts the rows into numbers. Of equals, the one that is least likely to be text
// wins.
char choose_separator(const char *text, table_hints hints) {
  if (strncmp(text, "sep=", 4) == 0 && text[4] && strchr(";\t|,", text[4])) return text[4];
  char best = '\t';
  size_t most = 0;
  for (const char *candidate = hints.decimal == ',' ? ";\t| " : ";\t|, "; *candidate; candidate++) {
    size_t score = 0;
    EACH_ROW (row, ((cursor){.at = text, .separator = *candidate})) {
      if (row.line > SAMPLED_ROWS && score) break;
      row_statistics s = statistics_of(row);
      bool is_cut = s.numbers && (s.width > 1 || s.first.at[s.first.length + s.first.quoted] == *candidate);
      if (is_cut && (*candidate != ' ' || s.width > 1)) score += s.numbers == s.filled ? 2 : 1;
    }
    if (score > most) best = *candidate;
    if (score > most) most = score;
  }
  return best;
}

bool is_digits(cell c) { return c.length && !c.quoted && strspn(c.at, "0123456789") == (size_t)c.length; }

bool is_integer(cell c, unsigned long value) {
  c.quoted = false;
  return is_digits(c) && strtoul(c.at, NULL, 10) == value;
}

cursor names_in(cursor row) {
  if (is_comment(row)) row.at += strspn(row.at, " \t#%/");
  return row;
}
