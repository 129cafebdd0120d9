// The starts of strings.
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <string.h>

static inline bool text_starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Moves `*text` past the prefix, if it has that.
static inline bool text_skip(const char **text, const char *prefix) {
  const bool found = text_starts_with(*text, prefix);
  if (found) *text += strlen(prefix);
  return found;
}

static inline bool text_list_has(const char *list, char separator, const char *word) {
  size_t length = strlen(word);
  for (const char *at = list; length && (at = strstr(at, word)); at++)
    if ((at == list || at[-1] == separator) && (!at[length] || at[length] == separator)) return true;
  return false;
}

#endif
