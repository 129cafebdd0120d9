// Takes a rule's additions out of its spec, and leaves the rest to spec.c.
#include "api/spec/rule_spec.h"

#include "api/spec/spec.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  pool *pool;
  const char *text;
  prototype function;
  const char *at;
} parser;

static _Noreturn void refuse(const parser *s, const char *cause) {
  pool_fail(s->pool, ADJIT_INVALID_ARGUMENT, "bad spec \"%.300s\": %s. The function is %s", s->text, cause,
            prototype_text(s->pool, s->function));
}

// Without spaces, and in small letters whatever the locale.
static char *plain(pool *p, const char *text, size_t length) {
  char *made = pool_alloc(p, length + 1, 1), *end = made;
  for (const char *c = text; c < text + length; c++)
    if (!strchr(" \t\r\n\f\v", *c)) *end++ = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
  return made;
}

static void expect(const parser *s, bool found) {
  if (!found)
    refuse(s, "an extent is written as (double[3]) or (const float[2 * %0 * %1]), where %0 is the first "
              "parameter; its elements are double, float or char");
}

static void parse_factor(parser *s, ad_rule_parameter *extent) {
  const bool is_parameter = text_skip(&s->at, "%");
  expect(s, *s->at >= '0' && *s->at <= '9');
  char *end = NULL;
  const unsigned long long number = strtoull(s->at, &end, 10);
  s->at = end;
  if (!is_parameter) {
    if (number > UINT32_MAX || number * extent->count > UINT32_MAX)
      refuse(s, "the constant in an extent does not fit in 32 bits");
    extent->count *= (uint32_t)number;
    return;
  }
  if (number >= s->function.parameters.count || !ir_is_integer(s->function.parameters.at[number].type))
    refuse(s, pool_format(s->pool, "%%%llu is no integer parameter; they count from 0", number));
  if (extent->factor_count == AD_MAX_FACTORS)
    refuse(s, pool_format(s->pool, "an extent may name at most %d parameters", AD_MAX_FACTORS));
  extent->factors[extent->factor_count++] = (unsigned)number;
}

static void parse_extent(parser *s, size_t index, ad_rule_parameter *extent) {
  if (index >= s->function.parameters.count || !ir_is_pointer(s->function.parameters.at[index].type))
    refuse(s, "only a pointer parameter can have an extent");
  expect(s, text_skip(&s->at, "("));
  extent->read_only = text_skip(&s->at, "const");
  extent->element = text_skip(&s->at, "double[")  ? 8
                    : text_skip(&s->at, "float[") ? 4
                                                  : text_skip(&s->at, "char[");
  expect(s, extent->element);
  if (extent->active && extent->element == 1)
    refuse(s, "the elements of an active extent are double or float");
  extent->count = 1;
  do parse_factor(s, extent);
  while (text_skip(&s->at, "*"));
  expect(s, text_skip(&s->at, "])") && !*s->at);
}

// The words that may end a spec. Null for any other.
static bool *flag_named(const char *word, ad_rule *rule) {
  return strcmp(word, "pure") == 0 ? &rule->pure : strcmp(word, "sole") == 0 ? &rule->sole : NULL;
}

// Returns the entry's spec, and lists what follows each of its items.
static const char *take_apart(pool *p, const char *text, jit_names *extents, ad_rule *rule) {
  const char *spec = "";
  while (*plain(p, text, strlen(text))) {
    const size_t length = strcspn(text, ","), word = strcspn(text, ",(");
    const char *rest = text + length + (text[length] == ',');
    const char *next = plain(p, rest, strlen(rest));
    bool *flag = flag_named(plain(p, text, length), rule);
    if (flag && (!*next || flag_named(next, rule))) {
      *flag = true;
    } else {
      spec = pool_format(p, "%s%s%.*s", spec, extents->count ? "," : "", (int)word, text);
      VEC_PUSH(p, *extents, plain(p, text + word, length - word));
    }
    text = rest;
  }
  return spec;
}

void rule_spec_parse(pool *p, const char *text, prototype function, ad_rule *rule) {
  parser s = {p, text, function, ""};
  jit_names extents = {0};
  const ad_spec spec = spec_parse(p, take_apart(p, text, &extents, rule), function);
  if (spec.mode == AD_PRIMAL) refuse(&s, "a rule gives a derivative, so its mode cannot be Primal");
  const size_t count = function.parameters.count;
  ad_rule_parameter *parameters = POOL_ARRAY(p, ad_rule_parameter, count + 1);
  for (size_t i = 0; i <= count; i++) {
    const ad_activity activity = i < count ? spec.parameters[i] : spec.result;
    if (activity == AD_ACTIVE_ONLY) refuse(&s, "a rule must give all the function's outputs, so drop 'Only'");
    parameters[i].active = activity == AD_ACTIVE;
  }
  for (size_t item = 0, first = extents.count - count - 1; item < extents.count; item++) {
    const size_t index = item < first ? count : item - first;
    if (*(s.at = extents.at[item])) parse_extent(&s, index, &parameters[index]);
  }
  rule->mode = spec.mode;
  rule->width = spec.width;
  rule->parameters = parameters;
  rule->parameter_count = count + 1;
}
