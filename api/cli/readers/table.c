// Numbers from CSV and its relatives. The file shows its separator, its decimal mark and its header. Where
// two readings would give different numbers, it is refused with the line that is in doubt.
#include "api/cli/readers/table.h"

#include <stdlib.h>
#include <string.h>

#define CHOOSE_COLUMNS "; write FILE:2- if the first column only labels the rows, or else FILE:1-"

// "1,5" is two integers or one and a half. A header, a blank after the comma or a point tells which.
static bool may_be_decimal_commas(const table *t) {
  if (t->start.separator != ',' || t->width != 2 || t->names.width > 1 || t->rows < 2) return false;
  if (t->hints.decimal || t->element.kind == ADJIT_KIND_INTEGER) return false;
  EACH_ROW (row, t->data) {
    row_statistics s = statistics_of(row);
    if (s.width == 2 &&
        (s.numbers != 2 || s.last.quoted || s.last.at[-1] != ',' ||
         !is_number((cell){s.first.at, (int)(s.last.at + s.last.length - s.first.at), false})))
      return false;
  }
  return true;
}

static bool check_shape(table *t) {
  if (may_be_decimal_commas(t)) {
    EACH_ROW (row, t->data) {
      row_statistics s = statistics_of(row);
      if (s.width == 2)
        return array_fail(t->result,
                          "line %zu: '%.*s,%.*s' may be two numbers or one; give --decimal . or --decimal ,",
                          row.line, SHOWN(s.first), SHOWN(s.last));
    }
  }
  // Words with blanks between them may be a title. R's write.table gives its row labels no name, or even a
  // cell.
  const bool labelled = (t->names.width > 1 || t->names.first.quoted) && t->names.width + 1 == t->width &&
                        (statistics_of(t->data).first.quoted || counts_rows(t, 0, 0) || counts_rows(t, 0, 1));
  bool is_header = t->start.separator == ' ' ? t->names.first.quoted || t->names.numbers : t->names.width > 1;
  if (is_header && t->names.width > t->width) t->width = t->names.width;
  if (labelled && t->hints.columns) return true;
  if (labelled || (is_header && (t->names.width > 1 || t->names.first.quoted)))
    EACH_ROW (row, t->data)
      if (statistics_of(row).width > t->names.width)
        return array_fail(t->result, "line %zu has %zu cells, but the header on line %zu names %zu%s",
                          row.line, statistics_of(row).width, t->header.line, t->names.width,
                          labelled ? CHOOSE_COLUMNS : "");
  return true;
}

typedef struct {
  cell cell;
  size_t line; // 0 if there is none
} occurrence;

typedef struct {
  occurrence point, comma;
  bool surely_decimal; // some comma can't be one between thousands
} marks;

static void note_marks(marks *m, cell c, size_t line) {
  const char *comma = memchr(c.at, ',', (size_t)c.length);
  if (!m->point.line && memchr(c.at, '.', (size_t)c.length)) m->point = (occurrence){c, line};
  if (!comma) return;
  if (!m->comma.line) m->comma = (occurrence){c, line};
  const char *digits = c.at + strspn(c.at, "+-");
  m->surely_decimal |=
      *digits == '0' || comma == digits || comma - digits > 3 || c.at + c.length - comma != 4;
}

static bool check_marks(const table *t, marks m) {
  occurrence wrong = t->hints.decimal == ',' ? m.point : m.comma;
  if (t->hints.decimal && wrong.line)
    return array_fail(t->result, "line %zu: '%.*s' doesn't have '%c' as its decimal mark", wrong.line,
                      SHOWN(wrong.cell), t->hints.decimal);
  if (m.point.line && m.comma.line)
    return array_fail(t->result,
                      "line %zu has '%.*s', but line %zu has '%.*s'; use one decimal mark, and none "
                      "between thousands",
                      m.comma.line, SHOWN(m.comma.cell), m.point.line, SHOWN(m.point.cell));
  if (m.comma.line && !m.surely_decimal && !t->hints.decimal && t->start.separator != ';')
    return array_fail(t->result,
                      "line %zu: the comma in '%.*s' may mark decimals or thousands; give --decimal , "
                      "or remove it",
                      m.comma.line, SHOWN(m.comma.cell));
  return true;
}

static const char *remedy_for_text(const table *t, size_t line) {
  if (t->chosen_count == 1) return "";
  return line == t->data.line && !t->names.width
             ? "; if that line is a header, write header:FILE, and to take some columns only, FILE:2,3"
             : "; to take some columns only, write FILE:2,3 or FILE:NAME";
}

static bool read_row(table *t, cursor row, marks *m) {
  size_t count = 0, line = row.line;
  while (count < t->width && next_cell(&row, &t->cells[count])) count++;
  if (count < t->width)
    return array_fail(t->result, "line %zu has %zu cell%s, but the table has %zu columns", line, count,
                      count == 1 ? "" : "s", t->width);
  for (size_t i = 0; i < t->chosen_count; i++) {
    cell c = t->cells[t->chosen[i]];
    if (!c.length) return array_fail(t->result, "line %zu: column %zu is empty", line, t->chosen[i] + 1);
    char text[LONGEST_NUMBER + 1];
    spell_number(c, text);
    const char *fault = element_parse(t->element, text, &t->result->values[t->result->count++]);
    if (fault)
      return array_fail(t->result, "line %zu: '%.*s' %s%s", line, SHOWN(c), fault,
                        is_number(c) ? "" : remedy_for_text(t, line));
    note_marks(m, c, line);
  }
  return true;
}

static bool read_rows(table *t, size_t size) {
  t->cells = calloc(t->width, sizeof *t->cells);
  if (!t->cells) return array_fail(t->result, "out of memory");
  // A row is read only if it has all its cells, so a ragged table can't ask for more rows than this.
  size_t rows = t->rows < (size / t->width) + 1 ? t->rows : (size / t->width) + 1;
  t->result->values = calloc((rows * t->chosen_count) + 1, sizeof(long double));
  if (!t->result->values) return array_fail(t->result, "out of memory");
  marks m = {0};
  EACH_ROW (row, t->data)
    if (!read_row(t, row, &m)) return false;
  return check_marks(t, m);
}

bool read_table(const char *bytes, size_t size, element e, table_hints hints, array *result) {
  *result = (array){0};
  char *text = text_decode(bytes, size, result);
  if (!text) return false;
  if (text_unwrap_list(text) && hints.first == FIRST_ROW_UNKNOWN) hints.first = FIRST_ROW_DATA;
  table t = {.element = e,
             .width = 1,
             .hints = hints,
             .result = result,
             .start = {.at = text, .line = 1, .separator = choose_separator(text, hints)}};
  bool read = find_data(&t) && check_shape(&t) && choose_columns(&t) && read_rows(&t, strlen(text));
  free(t.chosen);
  free(t.cells);
  free(text);
  return read;
}
