// Reads a function's arguments from a command line and from the files that it names.
#include "api/cli/common/numbers.h"
#include "api/cli/readers/readers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const option argument_options[] = {
    {"--decimal", "MARK", "the decimal mark, . or , in a file that leaves it in doubt"}, {0}};

static const struct {
  const char *prefix;
  adjit_kind kind;
  size_t size;
} element_types[] = {{"f64:", ADJIT_KIND_DOUBLE, sizeof(double)},
                     {"f32:", ADJIT_KIND_FLOAT, sizeof(float)},
                     {"f80:", ADJIT_KIND_LONG_DOUBLE, sizeof(long double)},
                     {"i8:", ADJIT_KIND_INTEGER, 1},
                     {"i16:", ADJIT_KIND_INTEGER, 2},
                     {"i32:", ADJIT_KIND_INTEGER, 4},
                     {"i64:", ADJIT_KIND_INTEGER, 8}};
static const char spaces[] = " \t\r\n";

static bool take_prefix(const char **text, const char *prefix) {
  bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
  if (found) *text += strlen(prefix);
  return found;
}

static numbers choose_element(const char **text, const adjit_type *type, size_t position) {
  if (type->holds & (1U << ADJIT_KIND_POINTER))
    quit(EXIT_FAILURE, "argument %zu points to pointers, which a command line can't give", position);
  numbers shown = {0};
  for (size_t i = 0; i < COUNT_OF(element_types); i++) {
    numbers n = {.kind = element_types[i].kind, .size = element_types[i].size, .is_array = true};
    bool is_integer = n.kind == ADJIT_KIND_INTEGER;
    if (take_prefix(text, element_types[i].prefix)) {
      if (!type->holds || type->holds & (1U << n.kind)) return n;
      quit(EXIT_USAGE, "argument %zu: the function doesn't use it as an array of that type", position);
    }
    bool fits =
        !type->holds || (type->holds == 1U << n.kind && (!is_integer || n.size == type->integer_size));
    if (fits && !shown.size) shown = n;
  }
  if (shown.size) return shown;
  quit(EXIT_USAGE,
       "argument %zu holds numbers of several types; if it is an array, give its type, as in %s:%s", position,
       type->holds == 1U << ADJIT_KIND_INTEGER ? "i32" : "f64", *text);
}

static char *trimmed(char *text) {
  size_t length = strlen(text);
  while (length && strchr(spaces, text[length - 1])) text[--length] = '\0';
  return text + strspn(text, spaces);
}

static bool read_inline(const char *text, element e, array *a) {
  char *list = trimmed(text_of("%s", text));
  if (*list == '[' && list[strlen(list) - 1] == ']') {
    list[strlen(list) - 1] = '\0';
    list = trimmed(list + 1);
  }
  *a = (array){.values = calloc(strlen(list) + 1, sizeof(long double))};
  if (!a->values) return array_fail(a, "out of memory");
  for (char *rest = *list ? list : NULL; rest; a->count++) {
    const char *item = trimmed(strsep(&rest, ","));
    const char *fault = element_parse(e, item, &a->values[a->count]);
    if (fault) return array_fail(a, "'%s' %s", item, fault);
  }
  return true;
}

static bool exists(const char *path) { return strcmp(path, "-") == 0 || access(path, F_OK) == 0; }

static bool looks_like_path(const char *path) {
  const char *suffix = suffix_of(path);
  return exists(path) || (*suffix && isalpha((unsigned char)suffix[1]) && !strchr(path, ','));
}

static char decimal_mark(const command_line *line) {
  const char *mark = option_value(line, "--decimal");
  if (mark && strcmp(mark, ".") != 0 && strcmp(mark, ",") != 0)
    quit(EXIT_USAGE, "--decimal takes a point or a comma, not '%s'", mark);
  return (char)(mark ? *mark : 0);
}

// A word is a file only if it isn't numbers.
static array read_array(const command_line *line, const char *text, element e, size_t position) {
  array a;
  const first_row first = take_prefix(&text, "header:")     ? FIRST_ROW_HEADER
                          : take_prefix(&text, "noheader:") ? FIRST_ROW_DATA
                                                            : FIRST_ROW_UNKNOWN;
  bool is_marked = take_prefix(&text, "@") || first != FIRST_ROW_UNKNOWN;
  if (!is_marked && read_inline(text, e, &a)) return a;
  char *path = text_of("%s", text);
  char *columns = exists(path) ? NULL : strrchr(path, ':');
  if (columns) *columns++ = '\0';
  if (!is_marked && !looks_like_path(path)) quit(EXIT_USAGE, "argument %zu: %s", position, a.error);
  size_t size = 0;
  const char *bytes = read_file(path, &size);
  if (is_npy(bytes, size) && (columns || first == FIRST_ROW_HEADER))
    quit(EXIT_USAGE, "argument %zu: a .npy file is taken whole", position);
  if (is_npy(bytes, size) ? (loaded_fortran() ? read_npy_as_stored : read_npy)(bytes, size, e, &a)
                          : read_table(bytes, size, e, (table_hints){columns, decimal_mark(line), first}, &a))
    return a;
  quit(EXIT_FAILURE, "argument %zu: %s: %s", position, path, a.error);
}

static numbers read_argument(const command_line *line, const char *text, const adjit_type *type,
                             size_t position) {
  numbers n = {.kind = type->kind, .size = type->size};
  if (type->kind == ADJIT_KIND_POINTER) n = choose_element(&text, type, position);
  if (!numbers_are_real(n) && (n.kind != ADJIT_KIND_INTEGER || n.size > sizeof(uint64_t)))
    quit(EXIT_FAILURE, "argument %zu has the type %s, which a command line can't give", position, type->text);
  if (n.is_array && take_prefix(&text, "zeros:")) {
    n.count = count_in(text, text_of("argument %zu: zeros:N", position), UINT32_MAX);
    return numbers_zeros(n, position);
  }
  size_t bits = type->kind == ADJIT_KIND_INTEGER ? strtoul(type->text + 1, NULL, 10) : 8 * n.size;
  array a = read_array(line, text, (element){n.kind, (unsigned)bits}, position);
  n.count = a.count;
  n = numbers_zeros(n, position);
  for (size_t i = 0; i < n.count; i++) numbers_set(n, i, a.values[i]);
  free(a.values);
  if (!n.is_array && n.count != 1)
    quit(EXIT_USAGE, "argument %zu is one %s, but '%s' is an array", position, type->text, text);
  return n;
}

static _Noreturn void quit_with_signature(const adjit_signature *signature, const invocation *call) {
  size_t count = adjit_signature_count(signature);
  const char *types = "";
  for (size_t i = 0; i < count; i++)
    types = text_of("%s%s%s", types, i ? ", " : "", adjit_signature_parameter(signature, i)->text);
  quit(EXIT_USAGE, "%s(%s) takes %zu argument%s, not %zu", call->function, types, count,
       count == 1 ? "" : "s", call->count);
}

// Returns whether there is any.
static bool find_outputs(const invocation *call, const adjit_signature *signature) {
  adjit_operand *known = allocate(call->count + 1, sizeof *known);
  unsigned *roles = allocate(call->count + 1, sizeof *roles), all = 0;
  for (size_t i = 0; i <= call->count; i++)
    known[i] =
        (adjit_operand){.floating = call->operands[i].active,
                        .is_array = call->operands[i].value.is_array,
                        .written = i < call->count && adjit_signature_parameter(signature, i)->written};
  check(adjit_default_roles(known, call->count, roles));
  for (size_t i = 0; i <= call->count; i++) {
    call->operands[i].is_output = roles[i] & ADJIT_ROLE_OUTPUT;
    all |= roles[i];
  }
  return all & ADJIT_ROLE_OUTPUT;
}

invocation invocation_read(const command_line *line) {
  invocation call = {.program = load_program(line, line->words.at, 1),
                     .function = line->words.at[1],
                     .count = line->words.count - 2,
                     .operands = allocate(line->words.count, sizeof(operand))};
  const adjit_signature *signature = describe(call.program, call.function);
  if (call.count != adjit_signature_count(signature)) quit_with_signature(signature, &call);
  const adjit_type *type = adjit_signature_result(signature);
  operand *result = &call.operands[call.count];
  result->value = numbers_zeros((numbers){.kind = type->kind, .size = type->size, .count = 1}, 0);
  result->active = numbers_are_real(result->value);
  for (size_t i = 0; i < call.count; i++) {
    const adjit_type *parameter = adjit_signature_parameter(signature, i);
    const char *text = line->words.at[i + 2];
    bool is_constant = take_prefix(&text, "const:");
    operand *o = &call.operands[i];
    o->value = read_argument(line, text, parameter, i + 1);
    o->active = !is_constant && numbers_are_real(o->value);
  }
  if (!find_outputs(&call, signature))
    quit(EXIT_FAILURE, "%s returns %s and writes no array of floating-point numbers, so it has no gradient",
         call.function, type->text);
  return call;
}

static const char *activity_in(const char *mode, bool is_active, bool is_pointer) {
  if (!is_active) return "Const";
  if (strncasecmp(mode, "Forward", strlen("Forward")) == 0) return "Dual";
  return is_pointer ? "Duplicated" : "Active";
}

const char *invocation_spec(const invocation *call, const char *mode) {
  const char *spec = mode;
  for (size_t i = 0; i <= call->count; i++)
    spec = text_of("%s, %s", spec,
                   activity_in(mode, call->operands[i].active, call->operands[i].value.is_array));
  return spec;
}

void **invocation_arguments(const invocation *call) {
  void **arguments = (void **)allocate(call->count, sizeof *arguments);
  for (size_t i = 0; i < call->count; i++) {
    numbers *value = &call->operands[i].value;
    arguments[i] = value->is_array ? (void *)&value->at : value->at;
  }
  return arguments;
}
