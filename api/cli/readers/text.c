#include "api/cli/readers/text.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 29 }; // so that a cell's length fits an int

// Leaves UTF-8 in `text`, which has twice the room. False if that stops short of the end.
static bool convert(const char *bytes, size_t size, char *text) {
  const bool has_utf16_mark =
      size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
  iconv_t converter = iconv_open("UTF-8", has_utf16_mark ? "UTF-16" : "UTF-8");
  if ((intptr_t)converter == -1) return false;
  char *from = (char *)bytes, *to = text;
  size_t room = 2 * size;
  iconv(converter, &from, &size, &to, &room);
  iconv_close(converter);
  return !size && text + strlen(text) == to;
}

static size_t last_line_of(const char *text) {
  size_t line = 1;
  for (; *text; text++) line += *text == '\n';
  return line;
}

static void simplify(char *text) {
  static const char *const changes[][2] = {{"\r\r\n", "\n"},     {"\r\n", "\n"},        {"\r", "\n"},
                                           {"\xef\xbb\xbf", ""}, {"\xc2\xa0", " "},     {"\xe2\x80\xaf", " "},
                                           {"\xe2\x80\x8b", ""}, {"\xe2\x88\x92", "-"}, {"\x1a", ""}};
  char *to = text;
  for (const char *from = text; *from;) {
    if (strncmp(from, "\xef\xbc", 2) == 0 && (unsigned char)from[2] - 0x81U < 0x3f) { // a full-width form
      *to++ = (char)((unsigned char)from[2] - 0x60);
      from += 3;
      continue;
    }
    size_t i = 0, count = isprint((unsigned char)*from) ? 0 : sizeof changes / sizeof *changes;
    while (i < count && strncmp(from, changes[i][0], strlen(changes[i][0])) != 0) i++;
    const char *replacement = i < count ? changes[i][1] : from;
    from += i < count ? strlen(changes[i][0]) : 1;
    if (*replacement) *to++ = *replacement;
  }
  *to = '\0';
}

bool text_unwrap_list(char *text) {
  if (text[strspn(text, " \t\n")] != '[') return false;
  while ((text = strpbrk(text, "[]"))) *text = ' ';
  return true;
}

char *text_decode(const char *bytes, size_t size, array *failure) {
  char *text = size < MOST_BYTES ? calloc((2 * size) + 1, 1) : NULL;
  if (!text) {
    array_fail(failure, "it is too large to read as text; save it as .npy");
    return NULL;
  }
  const bool is_whole = convert(bytes, size, text);
  simplify(text);
  if (is_whole) return text;
  if (strncmp(text, "PK", 2) == 0)
    array_fail(failure, "it is an archive, such as .npz or .xlsx; save it as CSV in UTF-8, or as .npy");
  else
    array_fail(failure, "line %zu is not text in UTF-8 or UTF-16; save it as CSV in UTF-8, or as .npy",
               last_line_of(text));
  free(text);
  return NULL;
}

// The quote that closes a cell which opens at `at`, or null if it isn't a quoted one.
static const char *closing_quote(const char *at, const char *blanks, char separator) {
  if (*at != '"') return NULL;
  while ((at = strchr(at + 1, '"')) && at[1] == '"') at++;
  if (!at) return NULL;
  size_t gap = strspn(at + 1, blanks);
  char next = at[1 + gap];
  return !next || next == '\n' || next == separator || (gap && separator == ' ') ? at : NULL;
}

bool next_cell(cursor *c, cell *found) {
  const char *blanks = c->separator == '\t' ? " " : " \t";
  const char stops[] = {'\n', c->separator, c->separator == ' ' ? '\t' : '\0', '\0'};
  const char *start = c->at + strspn(c->at, blanks);
  if (c->ended || (c->separator == ' ' && (!*start || *start == '\n'))) return false;
  const char *quote = closing_quote(start, blanks, c->separator);
  const char *end = quote ? quote : start + strcspn(start, stops);
  for (const char *at = start; at < end; at++) c->line += *at == '\n';
  c->at = end + strcspn(end, stops);
  c->ended = !*c->at || *c->at == '\n';
  c->at += !c->ended;
  start += quote != NULL;
  while (start < end && isspace((unsigned char)*start)) start++;
  while (start < end && isspace((unsigned char)end[-1])) end--;
  *found = (cell){start, (int)(end - start), quote != NULL};
  return true;
}

bool next_row(cursor *c) {
  for (cell skipped; next_cell(c, &skipped);) continue;
  c->at += strcspn(c->at, "\n");
  if (!*c->at) return false;
  *c = (cursor){.at = c->at + 1, .line = c->line + 1, .separator = c->separator};
  return true;
}

void spell_number(cell c, char text[LONGEST_NUMBER + 1]) {
  int length = c.length <= LONGEST_NUMBER ? c.length : 0;
  memcpy(text, c.at, (size_t)length);
  text[length] = '\0';
  char *mark = text + strspn(text, "+-0123456789");
  if (*mark == ',') *mark = '.';
  mark += strspn(mark, ".0123456789");
  if (*mark == 'd' || *mark == 'D') *mark = 'e';
}

bool is_number(cell c) {
  char text[LONGEST_NUMBER + 1];
  char *end = NULL;
  spell_number(c, text);
  double value = strtod(text, &end);
  (void)value;
  return end != text && !*end;
}
