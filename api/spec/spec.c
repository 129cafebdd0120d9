#include "api/spec/spec.h"

#include <string.h>

static const char *const mode_names[] = {[AD_PRIMAL] = "Primal",
                                         [AD_FORWARD] = "Forward",
                                         [AD_REVERSE] = "Reverse",
                                         [AD_FORWARD_SPLIT] = "ForwardSplit",
                                         [AD_REVERSE_SPLIT] = "ReverseSplit"};
static const char spaces[] = " \t\r\n\f\v";

// What an activity is applied to.
typedef enum {
  NOTHING = 1,
  INERT = 2, // has no derivative in this mode
  FORWARD_ANY = 4,
  REVERSE_VALUE = 8,
  REVERSE_POINTER = 16,
} subject;

typedef struct {
  const char *name;
  ad_activity activity;
  unsigned subjects;
} activity_word;

static const activity_word activities[] = {{"None", AD_CONST, NOTHING},
                                           {"Const", AD_CONST, ~0U},
                                           {"Active", AD_ACTIVE, REVERSE_VALUE},
                                           {"ActiveOnly", AD_ACTIVE_ONLY, REVERSE_VALUE},
                                           {"Duplicated", AD_ACTIVE, REVERSE_POINTER},
                                           {"DuplicatedOnly", AD_ACTIVE_ONLY, REVERSE_POINTER},
                                           {"Dual", AD_ACTIVE, FORWARD_ANY},
                                           {"DualOnly", AD_ACTIVE_ONLY, FORWARD_ANY}};

typedef struct {
  pool *pool;
  const char *text;
  prototype function;
  ad_spec spec;
} parser;

static _Noreturn void refuse(const parser *s, const char *cause) {
  pool_fail(s->pool, ADJIT_INVALID_ARGUMENT, "bad spec \"%.300s\": %s. The function is %s", s->text, cause,
            prototype_text(s->pool, s->function));
}

// Always at least one. A comma may end the list, as in Rust.
static jit_names split_items(pool *p, const char *text) {
  jit_names items = {0};
  do {
    text += strspn(text, spaces);
    size_t end = strcspn(text, ",");
    size_t length = end;
    while (length && strchr(spaces, text[length - 1])) length--;
    VEC_PUSH(p, items, pool_format(p, "%.*s", length < 100 ? (int)length : 100, text));
    text += end + (text[end] == ',');
  } while (text[strspn(text, spaces)]);
  return items;
}

// Not `tolower`, which depends on the host's locale.
static int folded(char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; }

static bool spells(const char *item, const char *word) {
  for (; *item; item++) {
    if (strchr(spaces, *item)) continue;
    if (folded(*item) != folded(*word)) return false;
    word++;
  }
  return !*word;
}

static const activity_word *find_activity(const char *item) {
  for (size_t i = 0; i < COUNT_OF(activities); i++)
    if (spells(item, activities[i].name)) return &activities[i];
  return NULL;
}

static ad_mode parse_mode(const parser *s, const char *item) {
  for (size_t i = 0; i < COUNT_OF(mode_names); i++)
    if (spells(item, mode_names[i])) return (ad_mode)i;
  refuse(s, pool_format(s->pool,
                        "'%s' is no mode; begin with Primal, Forward, Reverse, ForwardSplit or "
                        "ReverseSplit",
                        item));
}

static const char *width_fault(const char *item, uint64_t *width) {
  const char *digits = item + (*item == '-' || *item == '+');
  if (!*digits || digits[strspn(digits, "0123456789")]) return "is not an integer";
  for (; *digits && *width <= UINT32_MAX; digits++) *width = (10 * *width) + (uint64_t)(*digits - '0');
  if (*width == 0) return "is zero";
  if (*item == '-') return "is negative";
  if (*width > UINT32_MAX) return "does not fit in 32 bits";
  return *width > AD_MAX_WIDTH ? "is above the limit" : NULL;
}

static unsigned parse_width(const parser *s, const char *item) {
  uint64_t width = 0;
  const char *fault = width_fault(item, &width);
  if (fault)
    refuse(s, pool_format(s->pool, "the width '%s' %s; give one from 1 to %d", item, fault, AD_MAX_WIDTH));
  if (s->spec.mode == AD_PRIMAL && width != 1) refuse(s, "Primal has no derivatives, so its width must be 1");
  return (unsigned)width;
}

static bool has_width(const parser *s, jit_names items) {
  if (items.count < 2 || !*items.at[1]) return false;
  if (strchr("0123456789+-.", *items.at[1])) return true;
  return items.count == s->function.parameters.count + 3 && !find_activity(items.at[1]);
}

static bool holds_floats(LLVMTypeRef type) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMHalfTypeKind:
  case LLVMBFloatTypeKind:
  case LLVMFloatTypeKind:
  case LLVMDoubleTypeKind:
  case LLVMX86_FP80TypeKind:
  case LLVMFP128TypeKind: return true;
  case LLVMVectorTypeKind:
  case LLVMArrayTypeKind: return holds_floats(LLVMGetElementType(type));
  case LLVMStructTypeKind:
    for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++)
      if (holds_floats(LLVMStructGetTypeAtIndex(type, i))) return true;
    return false;
  default: return false;
  }
}

static subject subject_of(const ad_spec *spec, LLVMTypeRef type) {
  bool pointer = LLVMGetTypeKind(type) == LLVMPointerTypeKind;
  if (LLVMGetTypeKind(type) == LLVMVoidTypeKind) return NOTHING;
  if (spec->mode == AD_PRIMAL || (!pointer && !holds_floats(type))) return INERT;
  if (!ad_mode_is_reverse(spec->mode)) return FORWARD_ANY;
  return pointer ? REVERSE_POINTER : REVERSE_VALUE;
}

static const char *choices_for(pool *p, subject what) {
  const char *list = "";
  for (size_t i = 0; i < COUNT_OF(activities); i++)
    if (activities[i].subjects & what)
      list = pool_format(p, "%s%s%s", list, *list ? ", " : "", activities[i].name);
  return list;
}

static ad_activity parse_activity(const parser *s, const char *item, LLVMTypeRef type, const char *role) {
  const activity_word *word = find_activity(item);
  subject what = subject_of(&s->spec, type);
  if (word && (word->subjects & what)) return word->activity;
  const char *fault =
      word ? pool_format(s->pool, "cannot be %s in %s mode", word->name, mode_names[s->spec.mode])
           : pool_format(s->pool, "is given '%s', which is no activity", item);
  bool floatless = word && what == INERT && s->spec.mode != AD_PRIMAL;
  refuse(s,
         pool_format(s->pool, "%s, of type %s, %s%s; it takes: %s", role, jit_type_text(s->pool, type), fault,
                     floatless ? ", as it holds no floating-point value" : "", choices_for(s->pool, what)));
}

ad_spec spec_parse(pool *p, const char *text, prototype function) {
  size_t count = function.parameters.count;
  ad_activity *parameters = POOL_ARRAY(p, ad_activity, count);
  parser s = {p, text, function, {.width = 1, .parameters = parameters}};
  jit_names items = split_items(p, text);
  s.spec.mode = parse_mode(&s, items.at[0]);
  size_t first = 1;
  if (has_width(&s, items)) s.spec.width = parse_width(&s, items.at[first++]);
  size_t given = items.count - first;
  if (s.spec.mode == AD_PRIMAL && !given) return s.spec;
  if (given != count + 1)
    refuse(&s, pool_format(p,
                           "it has %zu activit%s, but needs %zu: one for each of the %zu IR parameter%s, and "
                           "one for the result",
                           given, given == 1 ? "y" : "ies", count + 1, count, count == 1 ? "" : "s"));
  for (size_t i = 0; i < count; i++) {
    LLVMTypeRef type = function.parameters.at[i].type;
    parameters[i] = parse_activity(&s, items.at[first + i], type, pool_format(p, "parameter %zu", i + 1));
    // A value is no output, so there is nothing for the caller to do without.
    if (parameters[i] == AD_ACTIVE_ONLY && LLVMGetTypeKind(type) != LLVMPointerTypeKind)
      parameters[i] = AD_ACTIVE;
  }
  s.spec.result = parse_activity(&s, items.at[first + count], function.result, "the result");
  return s.spec;
}

static const char *activity_text(const ad_spec *spec, ad_activity activity, LLVMTypeRef type) {
  for (size_t i = 0; i < COUNT_OF(activities); i++)
    if (activities[i].activity == activity && (activities[i].subjects & subject_of(spec, type)))
      return activities[i].name;
  return "Const";
}

const char *spec_text(pool *p, const ad_spec *spec, prototype function) {
  const char *text = pool_format(p, "%s, %u", mode_names[spec->mode], spec->width);
  for (size_t i = 0; i < function.parameters.count; i++)
    text = pool_format(p, "%s, %s", text,
                       activity_text(spec, spec->parameters[i], function.parameters.at[i].type));
  return pool_format(p, "%s, %s", text, activity_text(spec, spec->result, function.result));
}

parsed_specs request_parse(pool *p, derivative_request r, LLVMValueRef function) {
  parsed_specs c = {.specs = POOL_ARRAY(p, ad_spec, r.specs.count),
                    .differentiated = prototype_of(p, function, r.function)};
  c.last = &c.specs[r.specs.count - 1];
  for (size_t i = 0; i < r.specs.count; i++) {
    if (i) c.differentiated = prototype_of_entry(p, c.differentiated, &c.specs[i - 1], ADJIT_WHOLE);
    c.specs[i] = spec_parse(p, r.specs.at[i], c.differentiated);
  }
  return c;
}
