#include "api/embed/argument_map.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  pool *pool;
  const char *whole, *at;
  argument_map mapping;
  jit_names names; // of the closure's parameters
} reader;

static _Noreturn void refuse(const reader *r, const char *problem) {
  pool_fail(r->pool, ADJIT_INVALID_ARGUMENT, "the closure's \"%.500s\", at character %td: %s", r->whole,
            r->at - r->whole, problem);
}

static char peek(reader *r) {
  while (isspace((unsigned char)*r->at)) r->at++;
  return *r->at;
}

static bool accept(reader *r, const char *token) {
  const bool found = peek(r) && text_starts_with(r->at, token);
  if (found) r->at += strlen(token);
  return found;
}

static void expect(reader *r, const char *token) {
  if (!accept(r, token)) refuse(r, pool_format(r->pool, "expected `%s`", token));
}

// Empty if no word comes next.
static const char *word(reader *r) {
  int length = 0;
  for (peek(r); isalnum((unsigned char)r->at[length]) || r->at[length] == '_';) length++;
  r->at += length;
  return pool_format(r->pool, "%.*s", length, r->at - length);
}

static const struct {
  const char *spellings;
  abi_class type;
} c_types[] = {{"void", {ABI_VOID, 0}},
               {"float", {ABI_FLOAT, sizeof(float)}},
               {"double", {ABI_FLOAT, sizeof(double)}},
               {"short,int16_t", {ABI_SIGNED, sizeof(short)}},
               {"unsigned short,uint16_t", {ABI_INTEGER, sizeof(short)}},
               {"int,int32_t", {ABI_SIGNED, sizeof(int)}},
               {"unsigned,unsigned int,uint32_t", {ABI_INTEGER, sizeof(int)}},
               {"long,long int,long long,int64_t,ptrdiff_t,ssize_t", {ABI_SIGNED, sizeof(long)}},
               {"unsigned long,unsigned long long,uint64_t,size_t", {ABI_INTEGER, sizeof(long)}}};

static const abi_class *c_type(const char *spelling) {
  for (size_t i = 0; i < COUNT_OF(c_types); i++)
    if (text_list_has(c_types[i].spellings, ',', spelling)) return &c_types[i].type;
  return NULL;
}

// A C declaration, whose name is optional. What a pointer points to doesn't matter.
static abi_class declaration(reader *r, const char **name) {
  const char *spelling = "", *before = "";
  bool is_pointer = false;
  for (*name = "";;) {
    for (; accept(r, "*"); *name = "") is_pointer = true;
    const char *next = word(r);
    if (!*next) break;
    if (text_list_has("const restrict", ' ', next)) continue;
    before = spelling;
    spelling = pool_format(r->pool, "%s%s%s", before, *before ? " " : "", next);
    *name = next;
  }
  if (is_pointer) return (abi_class){ABI_POINTER, sizeof(void *)};
  const abi_class *type = c_type(spelling);
  if (type) *name = "";
  if (!type && !text_list_has("char short int long float double", ' ', *name)) type = c_type(before);
  if (!type)
    refuse(r, "expected a pointer, float, double, or an integer type such as int, unsigned or size_t");
  return *type;
}

static size_t find(const reader *r, const char *name) {
  size_t index = 0;
  while (index < r->names.count && (!*name || strcmp(r->names.at[index], name) != 0)) index++;
  return index;
}

static void read_signature(reader *r) {
  const char *name = NULL;
  r->mapping.result = declaration(r, &name);
  expect(r, "(");
  for (bool more = peek(r) != ')'; more; more = accept(r, ",")) {
    const abi_class type = declaration(r, &name);
    if (type.kind == ABI_VOID && !r->names.count) break;
    if (type.kind == ABI_VOID) refuse(r, "a parameter cannot be void");
    if (find(r, name) < r->names.count) refuse(r, "two parameters have this name");
    VEC_PUSH(r->pool, r->mapping.parameters, type);
    VEC_PUSH(r->pool, r->names, name);
  }
  expect(r, ")");
  if (peek(r)) refuse(r, "expected the end");
}

static size_t number(reader *r) {
  char *end = NULL;
  errno = 0;
  const size_t value = isdigit((unsigned char)peek(r)) ? strtoul(r->at, &end, 10) : 0;
  if (!end || errno) refuse(r, "expected a number");
  r->at = end;
  return value;
}

static size_t parameter(reader *r) {
  const size_t index = find(r, word(r));
  if (index == r->names.count) refuse(r, "expected the name of one of the signature's parameters");
  return index;
}

static place read_place(reader *r, abi_class wanted) {
  if (abi_is_integer(wanted) && isdigit((unsigned char)peek(r)))
    return (place){PLACE_NUMBER, .number = number(r)};
  const size_t index = parameter(r);
  const abi_class given = r->mapping.parameters.at[index];
  if (accept(r, "@")) {
    if (given.kind != ABI_POINTER) refuse(r, "only a pointer has members");
    return (place){PLACE_MEMBER, index, number(r)};
  }
  if (abi_is_integer(wanted) ? !abi_is_integer(given) : given.kind != wanted.kind)
    refuse(r, pool_format(r->pool, "'%s' doesn't fit here, where the entry needs %s", r->names.at[index],
                          abi_is_integer(wanted)       ? "an integer"
                          : wanted.kind == ABI_FLOAT   ? "a float or a double"
                          : wanted.kind == ABI_POINTER ? "a pointer"
                                                       : "a type that only a constant can have"));
  return (place){PLACE_PARAMETER, index, 0};
}

static argument_source read_source(reader *r, abi_class type) {
  argument_source made = {.type = type};
  const char *start = r->at, *first = word(r);
  made.is_constant = strcmp(first, "_") == 0;
  if (made.is_constant) return made;
  if (c_type(first) && c_type(first)->kind == ABI_FLOAT) {
    if (type.kind != ABI_POINTER) refuse(r, "an array doesn't fit here, where the entry needs no pointer");
    made.element = c_type(first)->size;
    expect(r, "[");
    do {
      if (made.factor_count == ARGUMENT_MOST_FACTORS) refuse(r, "there are too many factors");
      made.factors[made.factor_count++] = read_place(r, (abi_class){ABI_INTEGER, sizeof(size_t)});
    } while (accept(r, "*"));
    expect(r, "]");
  } else {
    r->at = start;
  }
  made.from = read_place(r, type);
  return made;
}

static void read_result(reader *r) {
  argument_map *w = &r->mapping;
  w->stores_result = accept(r, "->");
  if (w->stores_result) w->result_place = parameter(r);
  if (w->stores_result &&
      (w->parameters.at[w->result_place].kind != ABI_POINTER || w->entry_result.kind == ABI_VOID))
    refuse(r, "`->` needs an entry that has a result, and a pointer to store it through");
  if (peek(r))
    refuse(r, pool_format(r->pool, "expected the end, as the entry takes %zu arguments", w->sources.count));
  const bool same = w->result.size == w->entry_result.size &&
                    (w->result.kind == w->entry_result.kind ||
                     (abi_is_integer(w->result) && abi_is_integer(w->entry_result)));
  const bool both_floats = w->result.kind == ABI_FLOAT && w->entry_result.kind == ABI_FLOAT;
  if (w->result.kind != ABI_VOID && !same && !both_floats)
    refuse(r, "the signature's result must be void, or of the type that the entry returns");
}

argument_map argument_map_parse(pool *p, const char *signature, const char *arguments, abi_classes entry) {
  reader r = {p, signature, signature, .mapping.entry_result = entry.at[0]};
  read_signature(&r);
  r.whole = r.at = arguments;
  for (size_t i = 1; i < entry.count; i++) {
    if (i > 1 && !accept(&r, ","))
      refuse(&r, pool_format(p, "expected `,`, as the entry takes %zu arguments", entry.count - 1));
    VEC_PUSH(p, r.mapping.sources, read_source(&r, entry.at[i]));
  }
  read_result(&r);
  return r.mapping;
}
