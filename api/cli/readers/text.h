// The text of a table, cut into rows and cells.
#ifndef API_CLI_READERS_TEXT_H
#define API_CLI_READERS_TEXT_H

#include "api/cli/readers/readers.h"

// UTF-8 with '\n' for every line end, and ASCII for typographic spaces, digits and signs. The caller frees
// it. Null after a failure.
char *text_decode(const char *bytes, size_t size, array *failure);
// Blanks out the brackets if the text is a list, as Python, NumPy and JSON print one, and says whether it is.
bool text_unwrap_list(char *text);

typedef struct {
  const char *at; // without its quotes and the blanks around it
  int length;
  bool quoted;
} cell;

// A place in a row, which ends at a line end outside quotes.
typedef struct {
  const char *at;
  size_t line;    // from 1
  char separator; // ' ' stands for any run of blanks
  bool ended;
} cursor;

// False at the end of the row.
bool next_cell(cursor *, cell *);
// From anywhere in a row to the start of the next. False at the end of the text.
bool next_row(cursor *);

enum { LONGEST_NUMBER = 400 };
// Spells the cell for element_parse, with a point for a decimal comma and an e for Fortran's d.
void spell_number(cell, char text[LONGEST_NUMBER + 1]);
bool is_number(cell);

#endif
