#include "ad/llvm/templates.h"

#include "base/llvm/names.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *template_demangle(pool *p, LLVMValueRef function) {
  const char *name = value_name(function);
  return strchr(name, '.') ? NULL : name_demangle(p, name);
}

template_arguments template_of(pool *p, const char *type, const char *name, const char **rest) {
  template_arguments arguments = {0};
  if (!text_skip(&type, name) || !text_skip(&type, "<")) return arguments;
  int depth = 0;
  for (const char *at = type; *at; at++) {
    depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
    if (depth > 0 || (depth == 0 && *at != ',')) continue;
    type += strspn(type, " ");
    VEC_PUSH(p, arguments, pool_format(p, "%.*s", (int)(at - type), type));
    type = at + 1;
    if (depth == 0) continue;
    if (rest) *rest = type;
    return arguments;
  }
  return (template_arguments){0};
}

// The class may also appear in the type of the result, which comes first.
template_arguments template_of_member(pool *p, const char *function, const char *class_name,
                                      const char *member, const char **rest) {
  for (const char *at = function; (at = strstr(at, class_name)); at++) {
    const template_arguments arguments = template_of(p, at, class_name, rest);
    if (arguments.count && text_skip(rest, "::") && text_skip(rest, member) &&
        (**rest == '<' || **rest == '('))
      return arguments;
  }
  return (template_arguments){0};
}

long template_number(template_arguments arguments, size_t index) {
  const char *text = arguments.at[index];
  if (*text == '(') text = strchr(text, ')') + 1; // an enumerator's type
  return text_starts_with(text, "true") ? 1 : strtol(text, NULL, 10);
}
