#include "base/llvm/names.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  size_t size;
  const char *start;
} string_view;

// LLVM brings C++'s runtime along, so adjit needn't link it. Both return a block from malloc, or null.
#define IMPORTED __attribute__((weak, visibility("default")))
IMPORTED char *demangle_cxx(const char *, char *, size_t *, int *) __asm__("__cxa_demangle");
IMPORTED char *
    demangle_rust(string_view) __asm__("_ZN4llvm12rustDemangleESt17basic_string_viewIcSt11char_traitsIcEE");

static const char *adopt(pool *p, char *text) {
  if (text) pool_defer(p, free, text);
  return text;
}

const char *name_demangle(pool *p, const char *symbol) {
  return demangle_cxx && text_starts_with(symbol, "_Z") ? adopt(p, demangle_cxx(symbol, NULL, NULL, NULL))
                                                        : NULL;
}

// flang writes names in lower case, after a capital for a module, a submodule, a host, a procedure or a
// variable. Its other capitals mark what the source has no name for.
static const char *demangle_fortran(pool *p, const char *symbol) {
  const char *name = NULL;
  if (!text_skip(&symbol, "_Q")) return NULL;
  while (*symbol) {
    if (!strchr("MSFPE", *symbol++)) return NULL;
    const int length = (int)strspn(symbol, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (length) name = pool_format(p, "%s%s%.*s", name ? name : "", name ? "::" : "", length, symbol);
    symbol += length;
  }
  return name;
}

// Rust's older symbols are C++'s, with a hash for a last part.
static const char *without_hash(pool *p, const char *name) {
  enum { DIGITS = 16 };
  const char *last = strrchr(name, ':');
  const bool is_hash = last && last > name && last[1] == 'h' &&
                       strspn(last + 2, "0123456789abcdef") == DIGITS && !last[2 + DIGITS];
  return is_hash ? pool_format(p, "%.*s", (int)(last - 1 - name), name) : name;
}

static const char *without_templates(pool *p, const char *name) {
  char *brief = pool_alloc(p, strlen(name) + 1, 1), *end = brief;
  unsigned depth = 0;
  for (const char *at = name; *at; at++) {
    depth -= depth && *at == '>';
    if (!depth) *end++ = *at;
    depth += *at == '<';
  }
  return depth ? name : brief; // the name of an operator has upset the count
}

const char *name_in_source(pool *p, const char *symbol) {
  enum { LONG = 120 };
  if (*symbol != '_') return symbol;
  const char *stem = pool_format(p, "%.*s", (int)strcspn(symbol, "."), symbol); // LLVM adds endings
  const char *name = name_demangle(p, text_starts_with(symbol, "_ZN") && strchr(symbol, '$') ? symbol : stem);
  if (!name) name = demangle_fortran(p, stem);
  if (!name && demangle_rust && text_starts_with(stem, "_R"))
    name = adopt(p, demangle_rust((string_view){strlen(stem), stem}));
  if (!name) return symbol;
  return strlen(name) > LONG ? without_templates(p, name) : without_hash(p, name);
}

const char *name_all_in_source(pool *p, const char *message) {
  const char *open = strstr(message, "'_"), *close = open ? strchr(open + 1, '\'') : NULL;
  if (!close) return message;
  const char *symbol = pool_format(p, "%.*s", (int)(close - open - 1), open + 1);
  return pool_format(p, "%.*s'%s'%s", (int)(open - message), message, name_in_source(p, symbol),
                     name_all_in_source(p, close + 1));
}
